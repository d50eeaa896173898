-- The writer keeps the counts, the paused tasks and the queue's sums, because a trigger on each insert and update costs
-- more than the row itself. Deleting a task is rare, so those triggers stay.
DROP TRIGGER count_inserted;
DROP TRIGGER count_updated;
DROP TRIGGER pause_inserted;
DROP TRIGGER pause_updated;
DROP TRIGGER queue_joined;
DROP TRIGGER queue_moved;
DROP TRIGGER queue_left;
DROP VIEW queue_changes;
