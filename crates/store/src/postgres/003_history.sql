-- What keeps a turn, a page and a context cheap, whatever came before.

-- A list merges the newest tasks of each state, so that it never walks over those of another. The
-- drop comes first, since taking its lock after a weaker one could deadlock with a running replica.
DROP INDEX a2ax.tasks_by_state;
CREATE INDEX tasks_by_state ON a2ax.tasks ((scope || int8send(state)), updated, name);
CREATE INDEX tasks_paused_by_agent ON a2ax.tasks (sha256(agent), updated, name) WHERE state IN (6, 8);
CREATE INDEX tasks_paused_by_caller ON a2ax.tasks (sha256(caller), updated, name) WHERE state IN (6, 8);
CREATE INDEX tasks_paused_for_auth ON a2ax.tasks (updated, name) WHERE state + 0 = 8;

-- How many of a group's `_kept` tasks are this new or newer. It counts the older ones if those are few.
-- Inside a list's statement, the cost of the full count would make Postgres compile every such list.
CREATE FUNCTION a2ax.count_since(_group bytea, _kept bigint, _since bigint, _few bigint) RETURNS bigint
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET jit = off AS $$
DECLARE
    older bigint;
BEGIN
    SELECT count(*) INTO older FROM (
        SELECT FROM a2ax.tasks WHERE scope || int8send(state) = _group AND updated < _since
        ORDER BY updated LIMIT (SELECT _few)
    ) AS few;
    IF older < _few THEN
        RETURN _kept - older;
    END IF;
    RETURN (SELECT count(*) FROM a2ax.tasks WHERE scope || int8send(state) = _group AND updated >= _since);
END $$;

-- A record outlives its tasks.
CREATE TABLE a2ax.conversations (
    updated bigint NOT NULL,
    key bytea PRIMARY KEY, -- sha256(scope || context)
    agent bytea NOT NULL,
    tenant bytea NOT NULL,
    caller bytea NOT NULL,
    context bytea NOT NULL,
    state bytea            -- JSON
) WITH (fillfactor = 90);

-- The rest of a group's writes, called after a2ax.append in the same statement, which has locked their
-- tasks. The first six arrays have an element for each write, and the last three one for each stub.
-- Conversations are locked last, after counts.
CREATE FUNCTION a2ax.after_append(
    _committed boolean[], _keys bytea[], _ats bigint[], _removes boolean[],
    _overwrites boolean[], -- null for a write that leaves its conversation alone
    _conversations bytea[],
    _stub_writes bigint[], _stub_seqs bigint[], _stubs bytea[]
) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    head record;
    task_id bigint;
    removed_scopes bytea[];
    removed_states bigint[];
    changes bigint[];
BEGIN
    FOR s IN 1 .. cardinality(_stubs) LOOP
        CONTINUE WHEN NOT _committed[_stub_writes[s]];
        SELECT id INTO task_id FROM a2ax.tasks WHERE scope || name = _keys[_stub_writes[s]];
        -- An older server may have put the entry in a row with others, which must stay.
        IF EXISTS (SELECT FROM a2ax.entries WHERE task = task_id AND last = _stub_seqs[s] - 1) THEN
            UPDATE a2ax.entries SET body = _stubs[s] WHERE task = task_id AND last = _stub_seqs[s];
        END IF;
    END LOOP;

    FOR i IN 1 .. cardinality(_keys) LOOP
        CONTINUE WHEN NOT (_committed[i] AND _removes[i]);
        DELETE FROM a2ax.tasks WHERE scope || name = _keys[i] RETURNING id, scope, state INTO head;
        DELETE FROM a2ax.entries WHERE task = head.id;
        DELETE FROM a2ax.webhooks WHERE task = head.id;
        removed_scopes := removed_scopes || head.scope;
        removed_states := removed_states || head.state;
        changes := changes || -1::bigint;
    END LOOP;
    IF changes IS NOT NULL THEN
        PERFORM a2ax.recount(-1, removed_scopes, removed_states, changes);
    END IF;

    FOR head IN
        SELECT found.*, given.at, given.overwrites, given.conversation
        FROM unnest(_committed, _overwrites, _keys, _ats, _conversations)
            AS given (is_committed, overwrites, task, at, conversation),
        LATERAL (
            SELECT sha256(scope || context) AS key, agent, tenant, caller, context FROM a2ax.tasks
            WHERE scope || name = given.task LIMIT 1
        ) AS found
        WHERE is_committed AND overwrites IS NOT NULL ORDER BY found.key, given.at
    LOOP
        INSERT INTO a2ax.conversations
        VALUES (head.at, head.key, head.agent, head.tenant, head.caller, head.context, head.conversation)
        ON CONFLICT (key) DO UPDATE SET updated = excluded.updated,
            state = CASE WHEN head.overwrites THEN excluded.state ELSE coalesce(conversations.state, excluded.state) END;
    END LOOP;
END $$;
