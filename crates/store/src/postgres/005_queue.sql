-- The queue of messages that wait for a slot.
SELECT;
