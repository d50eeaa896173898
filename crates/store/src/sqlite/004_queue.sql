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

-- How much waits for each agent, and in each of its lines. No row is zero.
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
