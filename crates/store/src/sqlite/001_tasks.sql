CREATE TABLE scopes (
    id INTEGER PRIMARY KEY,
    agent TEXT NOT NULL,
    tenant TEXT NOT NULL,
    caller TEXT NOT NULL,
    UNIQUE (agent, tenant, caller)
) STRICT;

-- What a write checks and a listing filters by. The task itself is the fold of its entries.
CREATE TABLE tasks (
    id INTEGER PRIMARY KEY,
    scope INTEGER NOT NULL,
    name TEXT NOT NULL,
    context TEXT NOT NULL,
    state INTEGER NOT NULL,   -- the protobuf number; 0 until callers can see the task
    updated INTEGER NOT NULL, -- the time of the status; all times are Unix microseconds
    seq INTEGER NOT NULL,
    lease INTEGER NOT NULL    -- 0 free, 1 held, 2 abandoned
) STRICT;
CREATE UNIQUE INDEX tasks_by_name ON tasks (scope, name);
CREATE INDEX tasks_by_time ON tasks (scope, updated, name, state);
CREATE INDEX tasks_by_context ON tasks (scope, context);
-- Most tasks end up completed, and tasks_by_time finds those well enough.
CREATE INDEX tasks_by_state ON tasks (state, scope, updated, name) WHERE state <> 3;
CREATE INDEX tasks_paused ON tasks (updated, name, scope) WHERE state IN (6, 8);
CREATE INDEX tasks_by_lease ON tasks (lease) WHERE lease <> 0;

-- A row is a run of consecutive entries, as a JSON array.
CREATE TABLE entries (
    task INTEGER NOT NULL,
    last INTEGER NOT NULL,
    skippable INTEGER NOT NULL, -- 1 if it holds artifacts and nothing else
    body BLOB NOT NULL
) STRICT;
CREATE UNIQUE INDEX entries_in_order ON entries (task, last, skippable);

CREATE TABLE repeats (
    digest BLOB PRIMARY KEY,
    task INTEGER NOT NULL,
    name TEXT NOT NULL, -- row ids are used again once a task is purged
    at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE webhooks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    task INTEGER NOT NULL,
    name TEXT NOT NULL,
    version TEXT NOT NULL,
    config BLOB NOT NULL,
    cursor INTEGER NOT NULL,
    failures INTEGER NOT NULL DEFAULT 0,
    due INTEGER, -- null while the cursor is at the end of the log
    claimed INTEGER NOT NULL DEFAULT 0,
    UNIQUE (task, name)
) STRICT;
CREATE INDEX webhooks_by_due ON webhooks (claimed, due) WHERE due IS NOT NULL;

-- Retention leaves it alone.
CREATE TABLE audit (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    json TEXT NOT NULL
) STRICT;
