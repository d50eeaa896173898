-- Derives from the tasks what the writer keeps beside them, after they were inserted in bulk.
DELETE FROM counts;
INSERT INTO counts SELECT scope, state, count(*) FROM tasks GROUP BY state, scope;

DELETE FROM paused;
INSERT INTO paused SELECT tasks.id, agent, tenant, caller, name, state, updated
FROM tasks CROSS JOIN scopes ON scopes.id = scope WHERE state IN (6, 8);
