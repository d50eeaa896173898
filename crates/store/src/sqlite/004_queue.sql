-- A task's place in the queue, from when it gets one until its lease is released. The lease of a task that waits is 3.
CREATE TABLE queue (
    position INTEGER PRIMARY KEY, -- the order of arrival
    task INTEGER NOT NULL UNIQUE,
    agent TEXT NOT NULL,
    line INTEGER NOT NULL,        -- stands for the caller
    priority INTEGER NOT NULL,    -- the lower goes first
    due INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    since INTEGER,                -- when it began to wait; null while it has a run
    behind INTEGER NOT NULL,      -- 1 while its conversation has an earlier row
    conversation BLOB,
    ticket BLOB NOT NULL
) STRICT;
CREATE INDEX queue_fronts ON queue (agent, priority, line, due) WHERE since IS NOT NULL AND behind = 0;
CREATE INDEX queue_by_age ON queue (agent, since) WHERE since IS NOT NULL;
CREATE INDEX queue_by_conversation ON queue (conversation) WHERE conversation IS NOT NULL;

-- How much waits for each agent, and in each of its lines. The triggers keep them, without rows of zero.
CREATE TABLE queue_agents (
    agent TEXT PRIMARY KEY,
    tasks INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    attended INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE TABLE queue_lines (
    agent TEXT NOT NULL,
    line INTEGER NOT NULL,
    tasks INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    PRIMARY KEY (agent, line)
) STRICT, WITHOUT ROWID;

-- Inserting into this view is the one way in which the two tables above change.
CREATE VIEW queue_changes (agent, line, tasks, bytes, since) AS SELECT '', 0, 0, 0, 0 WHERE false;
CREATE TRIGGER queue_count INSTEAD OF INSERT ON queue_changes WHEN new.since IS NOT NULL BEGIN
    INSERT INTO queue_agents VALUES (new.agent, new.tasks, new.bytes, new.since)
    ON CONFLICT DO UPDATE SET tasks = tasks + excluded.tasks, bytes = bytes + excluded.bytes;
    INSERT INTO queue_lines VALUES (new.agent, new.line, new.tasks, new.bytes)
    ON CONFLICT DO UPDATE SET tasks = tasks + excluded.tasks, bytes = bytes + excluded.bytes;
    DELETE FROM queue_agents WHERE agent = new.agent AND tasks = 0;
    DELETE FROM queue_lines WHERE agent = new.agent AND line = new.line AND tasks = 0;
END;

CREATE TRIGGER queue_joined AFTER INSERT ON queue BEGIN
    INSERT INTO queue_changes VALUES (new.agent, new.line, 1, new.bytes, new.since);
END;
CREATE TRIGGER queue_moved AFTER UPDATE OF line, bytes, since ON queue BEGIN
    INSERT INTO queue_changes VALUES (new.agent, new.line, 1, new.bytes, new.since);
    INSERT INTO queue_changes VALUES (old.agent, old.line, -1, -old.bytes, old.since);
END;
CREATE TRIGGER queue_left AFTER DELETE ON queue BEGIN
    INSERT INTO queue_changes VALUES (old.agent, old.line, -1, -old.bytes, old.since);
    UPDATE queue SET behind = 0
    WHERE position = (SELECT min(position) FROM queue WHERE conversation = old.conversation) AND behind = 1;
END;
