-- What keeps a turn, a page and a context cheap, whatever came before.

-- A list merges the newest tasks of each state, so that it never walks over those of another.
DROP INDEX tasks_by_time;
DROP INDEX tasks_by_state;
CREATE INDEX tasks_by_state ON tasks (state, scope, updated, name);
DROP INDEX tasks_by_context;
CREATE INDEX tasks_by_context ON tasks (scope, context, updated, state);
CREATE INDEX scopes_by_caller ON scopes (caller);
CREATE INDEX repeats_by_time ON repeats (at);

-- How many tasks there are, so that a listing need not count them. Triggers keep it.
CREATE TABLE counts (
    scope INTEGER NOT NULL,
    state INTEGER NOT NULL,
    tasks INTEGER NOT NULL,
    PRIMARY KEY (scope, state)
) STRICT, WITHOUT ROWID;
INSERT INTO counts SELECT scope, state, count(*) FROM tasks GROUP BY state, scope;

CREATE TRIGGER count_inserted AFTER INSERT ON tasks BEGIN
    INSERT INTO counts VALUES (new.scope, new.state, 1) ON CONFLICT DO UPDATE SET tasks = tasks + 1;
END;
CREATE TRIGGER count_updated AFTER UPDATE OF state ON tasks WHEN new.state <> old.state BEGIN
    UPDATE counts SET tasks = tasks - 1 WHERE scope = old.scope AND state = old.state;
    INSERT INTO counts VALUES (new.scope, new.state, 1) ON CONFLICT DO UPDATE SET tasks = tasks + 1;
END;
CREATE TRIGGER count_deleted AFTER DELETE ON tasks BEGIN
    UPDATE counts SET tasks = tasks - 1 WHERE scope = old.scope AND state = old.state;
END;
CREATE TRIGGER count_scope_deleted AFTER DELETE ON scopes BEGIN
    DELETE FROM counts WHERE scope = old.id;
END;

-- The paused tasks, with the names of their scopes, which an index on tasks cannot hold. Triggers keep it.
DROP INDEX tasks_paused;
CREATE TABLE paused (
    task INTEGER PRIMARY KEY,
    agent TEXT NOT NULL,
    tenant TEXT NOT NULL,
    caller TEXT NOT NULL,
    name TEXT NOT NULL,
    state INTEGER NOT NULL,
    updated INTEGER NOT NULL
) STRICT;
INSERT INTO paused SELECT tasks.id, agent, tenant, caller, name, state, updated
FROM tasks CROSS JOIN scopes ON scopes.id = scope WHERE state IN (6, 8);
CREATE INDEX paused_by_time ON paused (updated, name);
CREATE INDEX paused_by_agent ON paused (agent, updated, name);
CREATE INDEX paused_by_caller ON paused (caller, updated, name);
CREATE INDEX paused_for_auth ON paused (updated, name) WHERE state = 8;

CREATE TRIGGER pause_inserted AFTER INSERT ON tasks WHEN new.state IN (6, 8) BEGIN
    INSERT INTO paused SELECT new.id, agent, tenant, caller, new.name, new.state, new.updated
    FROM scopes WHERE id = new.scope;
END;
CREATE TRIGGER pause_updated AFTER UPDATE OF state, updated ON tasks
WHEN old.state IN (6, 8) OR new.state IN (6, 8) BEGIN
    DELETE FROM paused WHERE task = old.id;
    INSERT INTO paused SELECT new.id, agent, tenant, caller, new.name, new.state, new.updated
    FROM scopes WHERE id = new.scope AND new.state IN (6, 8);
END;
CREATE TRIGGER pause_deleted AFTER DELETE ON tasks WHEN old.state IN (6, 8) BEGIN
    DELETE FROM paused WHERE task = old.id;
END;

-- A record outlives its tasks, and so their row in scopes.
CREATE TABLE conversations (
    agent TEXT NOT NULL,
    tenant TEXT NOT NULL,
    caller TEXT NOT NULL,
    context TEXT NOT NULL,
    state BLOB, -- JSON
    updated INTEGER NOT NULL,
    PRIMARY KEY (agent, tenant, caller, context)
) STRICT, WITHOUT ROWID;
