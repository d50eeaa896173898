-- Derives from the tasks what the writer keeps beside them, after they were inserted in bulk.
DELETE FROM counts;
INSERT INTO counts SELECT scope, state, count(*) FROM tasks GROUP BY state, scope;

DELETE FROM paused;
INSERT INTO paused SELECT tasks.id, agent, tenant, caller, name, state, updated
FROM tasks CROSS JOIN scopes ON scopes.id = scope WHERE state IN (6, 8);

DELETE FROM queue_agents;
INSERT INTO queue_agents SELECT agent, count(*), sum(bytes), min(since) FROM queue WHERE since IS NOT NULL GROUP BY agent;

DELETE FROM queue_lines;
INSERT INTO queue_lines SELECT agent, line, count(*), sum(bytes) FROM queue WHERE since IS NOT NULL GROUP BY agent, line;
