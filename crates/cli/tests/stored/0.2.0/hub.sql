SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

CREATE SCHEMA a2ax;

CREATE FUNCTION a2ax.add_counters(_all jsonb[]) RETURNS jsonb
    LANGUAGE plpgsql IMMUTABLE
    AS $$
BEGIN
    RETURN (
        SELECT jsonb_object_agg(key, total) FROM (
            SELECT key, least(sum(value::numeric), 18446744073709551615) AS total
            FROM unnest(_all) AS one, jsonb_each(one) GROUP BY key
        ) AS sums
    );
END $$;

CREATE FUNCTION a2ax.add_figures(_tasks bigint[], _ends bigint[], _counters jsonb[], _grains bigint[], _firsts bigint[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    -- The counters are summed by the minute first, which is the finest grain, so each task's are read once.
    WITH minutes AS (
        SELECT scope, agent, tenant, caller, ended - ended % 60 AS minute, a2ax.add_counters(array_agg(counters)) AS counters
        FROM unnest(_tasks, _ends, _counters) AS given (task, ended, counters),
            LATERAL (SELECT scope, agent, tenant, caller FROM a2ax.tasks WHERE id = task LIMIT 1) AS head
        GROUP BY 1, 2, 3, 4, 5
    ), totals AS (
        INSERT INTO a2ax.figure_totals AS known
        SELECT sha256(agent), agent, a2ax.add_counters(array_agg(counters)) FROM minutes GROUP BY agent ORDER BY agent
        ON CONFLICT (key) DO UPDATE SET counters = a2ax.add_counters(ARRAY[known.counters, excluded.counters])
    )
    INSERT INTO a2ax.figures AS known
    SELECT grain, minute - minute % grain, scope, agent, tenant, caller, a2ax.add_counters(array_agg(counters))
    FROM minutes, unnest(_grains, _firsts) AS kept (grain, first) WHERE minute >= first
    GROUP BY 1, 2, 3, 4, 5, 6 ORDER BY 1, 2, 3
    ON CONFLICT (grain, slot, scope) DO UPDATE SET counters = a2ax.add_counters(ARRAY[known.counters, excluded.counters]);
END $$;

CREATE FUNCTION a2ax.advance(_me bigint, _key bytea, _webhook bigint, _cursor bigint, _failures bigint, _kept boolean, _rests boolean, _due bigint) RETURNS boolean
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
    ended bigint;
BEGIN
    SELECT seq INTO ended FROM a2ax.tasks WHERE scope || name = _key FOR NO KEY UPDATE;
    UPDATE a2ax.webhooks SET cursor = _cursor, failures = _failures, holder = CASE WHEN _kept THEN _me END,
        due = CASE WHEN _rests AND _cursor >= ended THEN NULL ELSE _due END
    WHERE id = _webhook AND holder = _me;
    RETURN FOUND;
END $$;

CREATE FUNCTION a2ax.after_append(_committed boolean[], _keys bytea[], _ats bigint[], _removes boolean[], _overwrites boolean[], _conversations bytea[], _stub_writes bigint[], _stub_seqs bigint[], _stubs bytea[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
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

CREATE FUNCTION a2ax.append(_me bigint, _max_webhooks bigint, _scopes bytea[], _names bytea[], _agents bytea[], _tenants bytea[], _callers bytea[], _contexts bytea[], _expects bigint[], _states bigint[], _updates bigint[], _leases boolean[], _ats bigint[], _marks bigint[], _digests bytea[], _sinces bigint[], _hooks bytea[], _versions bytea[], _configs bytea[], _audits bytea[], _rows bigint[], _lasts bigint[], _skippables boolean[], _bodies bytea[]) RETURNS TABLE(outcome text, ended bigint, hooked boolean, first bytea, heard boolean)
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
DECLARE
    head record;
    fits boolean;
    crowded boolean;
    task_id bigint;
    begun bigint;
    next_holder bigint;
    last_row bigint := 0;
    counted_scopes bytea[];
    counted_states bigint[];
    changes bigint[];
BEGIN
    PERFORM a2ax.durably();
    -- One that was given up for dead must be known again before it takes a lease.
    IF NOT EXISTS (SELECT FROM a2ax.replicas WHERE id = _me) THEN
        INSERT INTO a2ax.replicas (id) VALUES (_me) ON CONFLICT DO NOTHING;
    END IF;

    FOR i IN 1 .. cardinality(_names) LOOP
        last_row := last_row + _rows[i];
        ended := NULL;
        first := NULL;
        SELECT id, seq, state INTO head FROM a2ax.tasks
        WHERE scope || name = _scopes[i] || _names[i] FOR NO KEY UPDATE;
        task_id := head.id;
        -- This is the fence. A takeover is an entry too, so the old holder expects the wrong end.
        fits := CASE WHEN _contexts[i] IS NOT NULL THEN task_id IS NULL
                     ELSE task_id IS NOT NULL AND head.state NOT IN (3, 4, 5, 7)
                          AND head.seq = coalesce(_expects[i], head.seq) END;

        IF task_id IS NOT NULL AND (NOT fits OR _expects[i] IS NULL) THEN
            ended := (SELECT max(last) FILTER (WHERE mark = _marks[i]) FROM a2ax.entries
                      WHERE task = task_id AND last > coalesce(_expects[i], 0));
        END IF;
        crowded := false;
        IF _hooks[i] IS NOT NULL THEN
            crowded := (SELECT count(*) >= _max_webhooks FROM a2ax.webhooks WHERE task = task_id AND name <> _hooks[i] AND substr(name, 1, 1) <> decode('01', 'hex') AND substr(_hooks[i], 1, 1) <> decode('01', 'hex'));
        END IF;
        IF ended IS NULL AND _sinces[i] IS NOT NULL THEN
            first := CASE WHEN fits AND NOT crowded
                          THEN a2ax.remember(_scopes[i], _names[i], _digests[i], _sinces[i], _ats[i])
                          ELSE a2ax.first_of(_scopes[i], _digests[i], _sinces[i]) END;
            IF first = _names[i] AND task_id IS NULL THEN
                RAISE serialization_failure USING MESSAGE = 'an earlier try of this write has just landed';
            END IF;
        END IF;
        outcome := CASE WHEN ended IS NOT NULL THEN 'committed' WHEN first IS NOT NULL THEN 'repeated'
                        WHEN NOT fits THEN 'conflict' WHEN crowded THEN 'crowded' ELSE 'committed' END;

        IF outcome = 'committed' AND ended IS NULL THEN
            begun := coalesce(head.seq, 0);
            ended := begun + _lasts[last_row];
            next_holder := CASE WHEN _leases[i] THEN _me END;
            IF task_id IS NULL THEN
                INSERT INTO a2ax.tasks (updated, seq, holder, state, scope, agent, tenant, caller, name, context)
                VALUES (coalesce(_updates[i], _ats[i]), ended, next_holder, coalesce(_states[i], 0),
                        _scopes[i], _agents[i], _tenants[i], _callers[i], _names[i], _contexts[i])
                RETURNING id INTO task_id;
                counted_scopes := counted_scopes || _scopes[i];
                counted_states := counted_states || coalesce(_states[i], 0);
                changes := changes || 1::bigint;
            ELSE
                UPDATE a2ax.tasks SET seq = ended, holder = next_holder,
                    state = coalesce(_states[i], state), updated = coalesce(_updates[i], updated)
                WHERE id = task_id;
                IF _states[i] <> head.state THEN
                    counted_scopes := counted_scopes || ARRAY[_scopes[i], _scopes[i]];
                    counted_states := counted_states || ARRAY[head.state, _states[i]];
                    changes := changes || ARRAY[-1, 1]::bigint[];
                END IF;
            END IF;
            FOR r IN last_row - _rows[i] + 1 .. last_row LOOP
                INSERT INTO a2ax.entries VALUES (task_id, begun + _lasts[r], _marks[i], _skippables[r], _bodies[r]);
            END LOOP;
            IF _digests[i] IS NOT NULL AND _sinces[i] IS NULL THEN
                DELETE FROM a2ax.repeats WHERE digest = _digests[i];
            END IF;
            IF _hooks[i] IS NOT NULL THEN
                PERFORM a2ax.set_webhook(task_id, begun, _hooks[i], _versions[i], _configs[i]);
            END IF;
            IF _audits[i] IS NOT NULL THEN
                INSERT INTO a2ax.audit (json) VALUES (_audits[i]);
            END IF;
        END IF;

        hooked := false;
        IF outcome = 'committed' AND (head.id IS NOT NULL OR _hooks[i] IS NOT NULL) THEN
            hooked := EXISTS (SELECT FROM a2ax.webhooks WHERE task = task_id);
            IF hooked THEN
                UPDATE a2ax.webhooks SET due = _ats[i] WHERE task = task_id AND due IS NULL;
            END IF;
        END IF;
        -- Asked last, to see as many as can be of the replicas that have just begun to listen.
        IF i = cardinality(_names) THEN
            heard := EXISTS (SELECT FROM a2ax.replicas WHERE listening AND id <> _me);
        END IF;
        RETURN NEXT;
    END LOOP;
    IF changes IS NOT NULL THEN
        PERFORM a2ax.recount(_me % 32, counted_scopes, counted_states, changes);
    END IF;
END $$;

CREATE FUNCTION a2ax.attend(_agents bytea[], _now bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM a2ax.lock_queue();
    UPDATE a2ax.queue_agents SET attended = greatest(_now, attended + 1) WHERE agent = ANY (_agents);
END $$;

CREATE FUNCTION a2ax.backlogs() RETURNS TABLE(agent bytea, tasks bigint, bytes bigint, attended bigint, oldest bigint, first_priority bigint)
    LANGUAGE sql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET jit TO 'off'
    AS $$
    SELECT known.agent, known.tasks, known.bytes, known.attended,
        (SELECT since FROM a2ax.queue WHERE sha256(queue.agent) = sha256(known.agent) AND since IS NOT NULL
         ORDER BY since LIMIT 1),
        (SELECT priority FROM a2ax.queue WHERE queue.agent = known.agent AND since IS NOT NULL AND NOT behind
         ORDER BY priority LIMIT 1)
    FROM a2ax.queue_agents AS known
$$;

CREATE FUNCTION a2ax.beat(_me bigint, _listening boolean, _lease_ms bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    lease interval := _lease_ms * interval '1 millisecond';
    since timestamptz;
BEGIN
    INSERT INTO a2ax.replicas (id, listening) VALUES (_me, _listening)
    ON CONFLICT (id) DO UPDATE SET seen = excluded.seen, listening = _listening, in_touch_since =
        CASE WHEN replicas.seen < excluded.seen - lease / 2 THEN excluded.seen ELSE replicas.in_touch_since END
    RETURNING in_touch_since INTO since;
    IF since < clock_timestamp() - lease / 2 THEN
        DELETE FROM a2ax.replicas
        WHERE id IN (SELECT id FROM a2ax.replicas WHERE seen < clock_timestamp() - lease FOR UPDATE SKIP LOCKED);
    END IF;
END $$;

CREATE FUNCTION a2ax.change_webhook(_key bytea, _name bytea, _version bytea, _config bytea, _max_webhooks bigint) RETURNS text
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
    head record;
BEGIN
    PERFORM a2ax.durably();
    SELECT id, seq, state INTO head FROM a2ax.tasks WHERE scope || name = _key FOR NO KEY UPDATE;
    IF NOT FOUND OR head.state = 0 THEN
        RETURN 'absent';
    ELSIF _config IS NULL THEN
        DELETE FROM a2ax.webhooks WHERE task = head.id AND name = _name;
    ELSIF (SELECT count(*) FROM a2ax.webhooks WHERE task = head.id AND name <> _name AND substr(name, 1, 1) <> decode('01', 'hex') AND substr(_name, 1, 1) <> decode('01', 'hex')) >= _max_webhooks THEN
        RETURN 'crowded';
    ELSE
        PERFORM a2ax.set_webhook(head.id, head.seq, _name, _version, _config);
    END IF;
    RETURN 'committed';
END $$;

CREATE FUNCTION a2ax.count_joined() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM a2ax.count_waiting(agent, line, count(*), sum(bytes)::bigint, min(since))
    FROM joined WHERE since IS NOT NULL GROUP BY agent, line;
    RETURN NULL;
END $$;

CREATE FUNCTION a2ax.count_moved() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF new.since IS NOT NULL THEN
        PERFORM a2ax.count_waiting(new.agent, new.line, 1, new.bytes, new.since);
    END IF;
    IF old.since IS NOT NULL THEN
        PERFORM a2ax.count_waiting(old.agent, old.line, -1, -old.bytes, old.since);
    END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION a2ax.count_since(_group bytea, _kept bigint, _since bigint, _few bigint) RETURNS bigint
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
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

CREATE FUNCTION a2ax.count_waiting(_agent bytea, _line bigint, _tasks bigint, _bytes bigint, _since bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO a2ax.queue_agents AS known VALUES (_tasks, _bytes, _since, _agent)
    ON CONFLICT (agent) DO UPDATE SET tasks = known.tasks + _tasks, bytes = known.bytes + _bytes;
    INSERT INTO a2ax.queue_lines AS known VALUES (_line, _tasks, _bytes, _agent)
    ON CONFLICT (agent, line) DO UPDATE SET tasks = known.tasks + _tasks, bytes = known.bytes + _bytes;
    IF _tasks < 0 THEN
        DELETE FROM a2ax.queue_agents WHERE agent = _agent AND tasks = 0;
        DELETE FROM a2ax.queue_lines WHERE agent = _agent AND line = _line AND tasks = 0;
    END IF;
END $$;

CREATE FUNCTION a2ax.durably() RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
END $$;

CREATE FUNCTION a2ax.first_of(_scope bytea, _digest bytea, _since bigint) RETURNS bytea
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
    found_repeat a2ax.repeats;
BEGIN
    SELECT * INTO found_repeat FROM a2ax.repeats WHERE digest = _digest;
    IF found_repeat.at >= _since AND substr(found_repeat.task, 1, 16) IN (_scope, a2ax.unknown_scope()) THEN
        RETURN substr(found_repeat.task, 17);
    END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION a2ax.follow_lease() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
DECLARE
    now_held_by bigint := (SELECT holder FROM a2ax.tasks WHERE id = new.id);
    left_conversation bytea;
BEGIN
    PERFORM a2ax.lock_queue();
    IF now_held_by IS NULL THEN
        DELETE FROM a2ax.queue WHERE task = new.id RETURNING conversation INTO left_conversation;
        IF left_conversation IS NOT NULL THEN
            UPDATE a2ax.queue SET behind = false WHERE behind AND task = (
                SELECT task FROM a2ax.queue WHERE conversation = left_conversation ORDER BY position LIMIT 1
            );
        END IF;
    ELSIF now_held_by <> -1 THEN
        UPDATE a2ax.queue SET since = NULL WHERE task = new.id;
    END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION a2ax.list_threads(_caller bytea, _agents bytea[], _tenants bytea[], _updated bigint, _number bigint, _limit bigint) RETURNS TABLE(active bigint, number bigint, turns bigint, first bigint, latest bigint)
    LANGUAGE sql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
    WITH visible AS NOT MATERIALIZED (
        SELECT * FROM a2ax.threads WHERE (updated, number) < (_updated, _number)
            AND (_agents IS NULL OR agent = ANY (_agents)) AND (_tenants IS NULL OR tenant = ANY (_tenants))
    ), page AS (
        (SELECT * FROM visible WHERE sha256(caller) = sha256(_caller) ORDER BY updated DESC, number DESC LIMIT _limit)
        UNION ALL
        SELECT found.* FROM (SELECT DISTINCT unnest(_agents) AS name WHERE _caller IS NULL) AS wanted, LATERAL (
            SELECT * FROM visible WHERE sha256(agent) = sha256(name) ORDER BY updated DESC, number DESC LIMIT _limit
        ) AS found
        UNION ALL
        (SELECT * FROM visible WHERE _caller IS NULL AND _agents IS NULL ORDER BY updated DESC, number DESC LIMIT _limit)
        ORDER BY updated DESC, number DESC LIMIT _limit
    )
    SELECT updated, number, turns,
        coalesce(
            (SELECT id FROM a2ax.tasks WHERE id = page.first),
            (SELECT id FROM a2ax.tasks WHERE sha256(scope || context) = page.key ORDER BY updated, name LIMIT 1)
        ),
        (SELECT id FROM a2ax.tasks WHERE sha256(scope || context) = page.key ORDER BY updated DESC, name DESC LIMIT 1)
    FROM page
$$;

CREATE FUNCTION a2ax.lock_queue() RETURNS void
    LANGUAGE plpgsql
    SET jit TO 'off'
    AS $$
BEGIN
    UPDATE a2ax.queue_lock SET writer = txid_current() WHERE writer <> txid_current();
END $$;

CREATE FUNCTION a2ax.mark_task() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO a2ax.search_marks VALUES (new.id, new.seq);
    RETURN NULL;
END $$;

CREATE FUNCTION a2ax.marked_tasks(_limit bigint, _small_bytes bigint, _batch_bytes bigint) RETURNS TABLE(id bigint, agent bytea, tenant bytea, caller bytea, name bytea, context bytea, state bigint, updated bigint, seq bigint, log bytea[])
    LANGUAGE sql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
    WITH sized AS MATERIALIZED (
        SELECT *, (SELECT sum(octet_length(body)) FROM a2ax.entries WHERE task = id) AS bytes
        FROM a2ax.tasks WHERE id = ANY (array(SELECT task FROM a2ax.search_marks ORDER BY task DESC LIMIT _limit))
    ), summed AS (
        SELECT *, sum(bytes) FILTER (WHERE bytes <= _small_bytes) OVER (ORDER BY id DESC) AS so_far FROM sized
    )
    SELECT id, agent, tenant, caller, name, context, state, updated, seq,
        CASE WHEN bytes <= _small_bytes THEN array(SELECT body FROM a2ax.entries WHERE task = id ORDER BY last) END
    FROM summed WHERE coalesce(so_far, 0) <= _batch_bytes ORDER BY id DESC
$$;

CREATE FUNCTION a2ax.purge(_before bigint, _limit bigint) RETURNS SETOF bytea
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
    old record;
BEGIN
    SELECT array_agg(id) AS ids, array_agg(scope) AS scopes, array_agg(state) AS states,
        array_agg(-1::bigint) AS changes, array_agg(scope || name) AS keys,
        array_agg(sha256(scope || context)) AS contexts, array_agg(updated) AS times
    INTO old FROM (
        SELECT found.*
        FROM (SELECT DISTINCT scope, state FROM a2ax.counts WHERE state IN (0, 3, 4, 5, 7)) AS known, LATERAL (
            SELECT id, scope, state, name, context, updated FROM a2ax.tasks
            WHERE scope || int8send(state) = known.scope || int8send(known.state) AND updated < _before
              AND holder IS NULL AND (SELECT count(due) FROM a2ax.webhooks WHERE task = tasks.id) = 0
            LIMIT _limit FOR UPDATE SKIP LOCKED
        ) AS found LIMIT _limit
    ) AS chosen;
    -- On an open server a context counts as issued while it has a task or a record, and 0.1.0 made no records.
    INSERT INTO a2ax.conversations (updated, key, agent, tenant, caller, context)
    SELECT updated, sha256(scope || context), agent, tenant, caller, context FROM a2ax.tasks
    WHERE id = ANY (old.ids) AND caller = 'anonymous'::bytea ON CONFLICT DO NOTHING;
    DELETE FROM a2ax.entries WHERE task = ANY (old.ids);
    DELETE FROM a2ax.webhooks WHERE task = ANY (old.ids);
    DELETE FROM a2ax.tasks WHERE id = ANY (old.ids);
    PERFORM a2ax.recount(-1, old.scopes, old.states, old.changes);
    -- A conversation was in use until its last task ended. One that is locked is being given a newer time.
    UPDATE a2ax.conversations SET updated = greatest(updated, (
        SELECT max(at) FROM unnest(old.contexts, old.times) AS removed (context_key, at) WHERE context_key = key
    ))
    WHERE key = ANY (array(SELECT key FROM a2ax.conversations WHERE key = ANY (old.contexts) FOR UPDATE SKIP LOCKED));
    RETURN QUERY SELECT unnest(old.keys);
END $$;

CREATE FUNCTION a2ax.queue_fronts(_agent bytea, _priority bigint, _after bigint, _except bigint[], _now bigint, _limit bigint) RETURNS TABLE(agent bytea, tenant bytea, caller bytea, name bytea, seq bigint, line bigint, bytes bigint, since bigint)
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
#variable_conflict use_column
DECLARE
    at_line bigint;
    lines bigint := 0;
BEGIN
    FOR lap IN 1 .. 2 LOOP
        at_line := CASE lap WHEN 1 THEN _after ELSE -1 END;
        WHILE lines < _limit LOOP
            SELECT line INTO at_line FROM a2ax.queue
            WHERE agent = _agent AND priority = _priority AND line > at_line AND since IS NOT NULL AND NOT behind
            ORDER BY line LIMIT 1;
            EXIT WHEN at_line IS NULL OR (lap = 2 AND at_line > _after);
            CONTINUE WHEN at_line = ANY (_except);
            RETURN QUERY
            SELECT head.*, front.line, front.bytes, front.since FROM (
                SELECT task, line, bytes, since FROM a2ax.queue
                WHERE agent = _agent AND priority = _priority AND line = at_line AND due <= _now
                    AND since IS NOT NULL AND NOT behind
                ORDER BY due, position LIMIT _limit
            ) AS front, LATERAL (
                SELECT agent, tenant, caller, name, seq FROM a2ax.tasks WHERE id = front.task LIMIT 1
            ) AS head;
            IF FOUND THEN
                lines := lines + 1;
            END IF;
        END LOOP;
    END LOOP;
END $$;

CREATE FUNCTION a2ax.recount(_shard bigint, _scopes bytea[], _states bigint[], _changes bigint[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO a2ax.counts
    SELECT scope, state, _shard, sum(change) FROM unnest(_scopes, _states, _changes) AS changes (scope, state, change)
    GROUP BY scope, state HAVING sum(change) <> 0 ORDER BY scope, state
    ON CONFLICT (scope, state, shard) DO UPDATE SET tasks = counts.tasks + excluded.tasks;
END $$;

CREATE FUNCTION a2ax.remember(_scope bytea, _name bytea, _digest bytea, _since bigint, _at bigint) RETURNS bytea
    LANGUAGE plpgsql
    AS $$
DECLARE
    first bytea;
BEGIN
    LOOP
        INSERT INTO a2ax.repeats VALUES (_at, _digest, _scope || _name) ON CONFLICT DO NOTHING;
        EXIT WHEN FOUND;
        first := a2ax.first_of(_scope, _digest, _since);
        EXIT WHEN first IS NOT NULL;
        DELETE FROM a2ax.repeats WHERE digest = _digest AND a2ax.first_of(_scope, _digest, _since) IS NULL;
    END LOOP;
    RETURN first;
END $$;

CREATE FUNCTION a2ax.save_documents(_me bigint, _tasks bigint[], _names bytea[], _seqs bigint[], _createds bigint[], _updates bigint[], _finals boolean[], _terms text[], _ends bigint[], _counters text[], _grains bigint[], _firsts bigint[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
    locked bigint[];
    finished bigint[];
BEGIN
    -- If a crash loses this commit, the marks are back too.
    PERFORM set_config('synchronous_commit', 'off', true);
    -- This keeps a task from being purged meanwhile, and not from being written to.
    locked := array(
        SELECT found.id FROM unnest(_tasks, _names) AS given (task, name), LATERAL (
            SELECT id FROM a2ax.tasks WHERE id = given.task AND name = given.name FOR KEY SHARE SKIP LOCKED
        ) AS found
    );
    WITH given AS (
        SELECT * FROM unnest(_tasks, _seqs, _createds, _updates, _finals, _terms)
            AS given (task, seq, created, updated, final, terms)
        WHERE task = ANY (locked) AND terms <> ''
    ), saved AS (
        INSERT INTO a2ax.search_documents AS known
        SELECT task, seq, created, final,
            array_to_tsvector(string_to_array(terms, ' ') || ARRAY['b' || (task >> 12), 'g' || (task >> 16)])
        FROM given ORDER BY task
        ON CONFLICT (task) DO UPDATE
        SET seq = excluded.seq, created = excluded.created, final = excluded.final, terms = excluded.terms
        WHERE known.seq < excluded.seq AND NOT known.final
        RETURNING task, final, xmax = 0 AS is_new
    ), listed AS (
        INSERT INTO a2ax.threads AS known
        SELECT min(task), min(task), max(_updates[array_position(_tasks, task)]), count(*) FILTER (WHERE is_new),
            key, agent, tenant, caller
        FROM saved, LATERAL (
            SELECT sha256(scope || context) AS key, agent, tenant, caller FROM a2ax.tasks WHERE id = task LIMIT 1
        ) AS head
        GROUP BY key, agent, tenant, caller ORDER BY key
        ON CONFLICT (key) DO UPDATE SET first = least(known.first, excluded.first),
            updated = greatest(known.updated, excluded.updated), turns = known.turns + excluded.turns
    )
    SELECT array_agg(task) INTO finished FROM saved WHERE final;

    INSERT INTO a2ax.search_blocks AS known
    SELECT task >> 12, min(created), max(created) FROM unnest(_tasks, _createds) AS given (task, created)
    GROUP BY 1 ORDER BY 1
    ON CONFLICT (block) DO UPDATE
    SET earliest = least(known.earliest, excluded.earliest), latest = greatest(known.latest, excluded.latest);

    -- A final document is saved only once, so its task counts only once.
    PERFORM a2ax.add_figures(array_agg(task), array_agg(ended), array_agg(counters::jsonb), _grains, _firsts)
    FROM unnest(_tasks, _ends, _counters) AS given (task, ended, counters) WHERE task = ANY (finished);

    DELETE FROM a2ax.search_marks WHERE task = ANY (locked) AND seq <= _seqs[array_position(_tasks, task)];
    DELETE FROM a2ax.search_lease WHERE one AND holder = _me;
END $$;

CREATE FUNCTION a2ax.search(_query tsquery, _since bigint, _until bigint, _before bigint, _limit bigint) RETURNS bigint[]
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    SET max_parallel_workers_per_gather TO '0'
    SET plan_cache_mode TO 'force_generic_plan'
    SET gin_fuzzy_search_limit TO '0'
    AS $$
DECLARE
    few CONSTANT bigint := 500;
    first_block bigint;
    at_block bigint;
    group_start bigint;
    within tsquery;
    fetched bigint;
    matches bigint[];
    page bigint[] := '{}';
    may_be_rare boolean := true;
BEGIN
    SELECT min(block), max(block) INTO first_block, at_block FROM a2ax.search_blocks
    WHERE block BETWEEN (SELECT min(task) >> 12 FROM a2ax.search_documents) AND _before >> 12
      AND latest >= _since AND earliest < _until;
    WHILE at_block >= first_block AND cardinality(page) < _limit LOOP
        group_start := at_block & ~15;
        within := _query && ('g' || (at_block >> 4))::tsquery;
        SELECT count(*), array_agg(task ORDER BY task DESC)
            FILTER (WHERE task < _before AND created >= _since AND created < _until)
        INTO fetched, matches FROM (SELECT task, created FROM a2ax.search_documents WHERE terms @@ within LIMIT few) AS hits;
        -- If the newest group has none, all groups together often have few. One lookup then takes half the time of theirs.
        IF may_be_rare AND fetched = 0 AND group_start > first_block THEN
            SELECT count(*), array_agg(task ORDER BY task DESC)
                FILTER (WHERE task < _before AND created >= _since AND created < _until)
            INTO fetched, matches FROM (SELECT task, created FROM a2ax.search_documents WHERE terms @@ _query LIMIT few) AS hits;
            IF fetched < few THEN
                RETURN coalesce(matches[1:least(_limit, few)], '{}');
            END IF;
        ELSIF fetched < few THEN
            page := page || matches;
        ELSE
            WHILE at_block >= greatest(group_start, first_block) AND cardinality(page) < _limit LOOP
                within := _query && ('b' || at_block)::tsquery;
                page := page || array(
                    SELECT task FROM a2ax.search_documents
                    WHERE terms @@ within AND task + 0 < _before AND created >= _since AND created < _until
                    ORDER BY task + 0 DESC LIMIT _limit
                );
                at_block := at_block - 1;
            END LOOP;
        END IF;
        may_be_rare := false;
        at_block := group_start - 1;
    END LOOP;
    RETURN page[1:least(_limit, cardinality(page))];
END $$;

CREATE FUNCTION a2ax.set_webhook(_task bigint, _cursor bigint, _name bytea, _version bytea, _config bytea) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    UPDATE a2ax.webhooks SET version = _version, config = _config, failures = 0, due = due * 0
    WHERE task = _task AND name = _name;
    IF NOT FOUND THEN
        INSERT INTO a2ax.webhooks (task, cursor, name, version, config)
        VALUES (_task, _cursor, _name, _version, _config);
    END IF;
END $$;

CREATE FUNCTION a2ax.take_place(_key bytea, _seq bigint, _line bigint, _priority bigint, _due bigint, _bytes bigint, _since bigint, _conversation bytea, _ticket bytea) RETURNS boolean
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
DECLARE
    head record;
BEGIN
    UPDATE a2ax.tasks SET placed = true, holder = CASE WHEN _since IS NULL THEN holder ELSE -1 END
    WHERE scope || name = _key AND seq = _seq RETURNING id, agent INTO head;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    PERFORM a2ax.lock_queue();
    INSERT INTO a2ax.queue (task, line, priority, due, bytes, since, agent, conversation, ticket, behind)
    VALUES (head.id, _line, _priority, _due, _bytes, _since, head.agent, _conversation, _ticket,
            EXISTS (SELECT FROM a2ax.queue WHERE conversation = _conversation))
    ON CONFLICT (task) DO UPDATE
    SET line = _line, priority = _priority, due = _due, bytes = _bytes, since = _since, ticket = _ticket;
    RETURN true;
END $$;

CREATE FUNCTION a2ax.take_search_lease(_me bigint) RETURNS boolean
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
    IF (SELECT max(task) FROM a2ax.search_marks) IS NULL THEN
        RETURN NULL;
    END IF;
    PERFORM set_config('synchronous_commit', 'off', true);
    INSERT INTO a2ax.search_lease AS lease (holder, expires) VALUES (_me, clock_timestamp() + interval '10 seconds')
    ON CONFLICT (one) DO UPDATE SET holder = _me, expires = excluded.expires
    WHERE lease.holder = _me OR lease.expires < clock_timestamp();
    RETURN FOUND;
END $$;

CREATE FUNCTION a2ax.unindex_deleted() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
    ids bigint[] := array(SELECT id FROM deleted);
    unindexed bigint[];
    thread record;
BEGIN
    DELETE FROM a2ax.search_marks WHERE task = ANY (ids);
    WITH removed AS (DELETE FROM a2ax.search_documents WHERE task = ANY (ids) RETURNING task)
    SELECT array_agg(task) INTO unindexed FROM removed;
    FOR thread IN
        SELECT sha256(scope || context) AS key, count(*) AS turns FROM deleted WHERE id = ANY (unindexed)
        GROUP BY 1 ORDER BY 1
    LOOP
        UPDATE a2ax.threads SET turns = turns - thread.turns WHERE key = thread.key;
        DELETE FROM a2ax.threads WHERE key = thread.key AND turns = 0;
    END LOOP;
    RETURN NULL;
END $$;

CREATE FUNCTION a2ax.unknown_scope() RETURNS bytea
    LANGUAGE sql IMMUTABLE
    AS $$ SELECT int8send(0) || int8send(0) $$;

SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE a2ax.a2ax_migrations (
    version bigint NOT NULL,
    at timestamp with time zone DEFAULT now()
);

CREATE TABLE a2ax.audit (
    seq bigint NOT NULL,
    json bytea NOT NULL
);

ALTER TABLE a2ax.audit ALTER COLUMN seq ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME a2ax.audit_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE a2ax.conversations (
    updated bigint NOT NULL,
    key bytea NOT NULL,
    agent bytea NOT NULL,
    tenant bytea NOT NULL,
    caller bytea NOT NULL,
    context bytea NOT NULL,
    state bytea
)
WITH (fillfactor='90');

CREATE TABLE a2ax.counts (
    scope bytea NOT NULL,
    state bigint NOT NULL,
    shard bigint NOT NULL,
    tasks bigint NOT NULL
)
WITH (fillfactor='50');

CREATE TABLE a2ax.entries (
    task bigint NOT NULL,
    last bigint NOT NULL,
    mark bigint,
    skippable boolean NOT NULL,
    body bytea NOT NULL
);

CREATE TABLE a2ax.figure_totals (
    key bytea NOT NULL,
    agent bytea NOT NULL,
    counters jsonb NOT NULL
)
WITH (fillfactor='50');

CREATE TABLE a2ax.figures (
    grain bigint NOT NULL,
    slot bigint NOT NULL,
    scope bytea NOT NULL,
    agent bytea NOT NULL,
    tenant bytea NOT NULL,
    caller bytea NOT NULL,
    counters jsonb NOT NULL
)
WITH (fillfactor='70');

CREATE TABLE a2ax.queue (
    task bigint NOT NULL,
    "position" bigint NOT NULL,
    line bigint NOT NULL,
    priority bigint NOT NULL,
    due bigint NOT NULL,
    bytes bigint NOT NULL,
    since bigint,
    behind boolean NOT NULL,
    agent bytea NOT NULL,
    conversation bytea,
    ticket bytea NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='2000');

CREATE TABLE a2ax.queue_agents (
    tasks bigint NOT NULL,
    bytes bigint NOT NULL,
    attended bigint NOT NULL,
    agent bytea NOT NULL
)
WITH (fillfactor='50');

CREATE TABLE a2ax.queue_lines (
    line bigint NOT NULL,
    tasks bigint NOT NULL,
    bytes bigint NOT NULL,
    agent bytea NOT NULL
)
WITH (fillfactor='50');

CREATE TABLE a2ax.queue_lock (
    writer bigint NOT NULL
);

ALTER TABLE a2ax.queue ALTER COLUMN "position" ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME a2ax.queue_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE a2ax.repeats (
    at bigint NOT NULL,
    digest bytea NOT NULL,
    task bytea NOT NULL
);

CREATE TABLE a2ax.replicas (
    id bigint NOT NULL,
    seen timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    in_touch_since timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    listening boolean DEFAULT false NOT NULL
);

CREATE TABLE a2ax.search_blocks (
    block bigint NOT NULL,
    earliest bigint NOT NULL,
    latest bigint NOT NULL
)
WITH (fillfactor='50');

CREATE TABLE a2ax.search_documents (
    task bigint NOT NULL,
    seq bigint NOT NULL,
    created bigint NOT NULL,
    final boolean NOT NULL,
    terms tsvector NOT NULL
);

CREATE TABLE a2ax.search_lease (
    one boolean DEFAULT true NOT NULL,
    holder bigint NOT NULL,
    expires timestamp with time zone NOT NULL
);

CREATE TABLE a2ax.search_marks (
    task bigint NOT NULL,
    seq bigint NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='20000');

CREATE TABLE a2ax.tasks (
    id bigint NOT NULL,
    updated bigint NOT NULL,
    seq bigint NOT NULL,
    holder bigint,
    state bigint NOT NULL,
    scope bytea NOT NULL,
    agent bytea NOT NULL,
    tenant bytea NOT NULL,
    caller bytea NOT NULL,
    name bytea NOT NULL,
    context bytea NOT NULL,
    placed boolean
)
WITH (fillfactor='90', autovacuum_vacuum_scale_factor='0.02');

ALTER TABLE a2ax.tasks ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME a2ax.tasks_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE a2ax.threads (
    number bigint NOT NULL,
    first bigint NOT NULL,
    updated bigint NOT NULL,
    turns bigint NOT NULL,
    key bytea NOT NULL,
    agent bytea NOT NULL,
    tenant bytea NOT NULL,
    caller bytea NOT NULL
);

CREATE TABLE a2ax.webhooks (
    id bigint NOT NULL,
    task bigint NOT NULL,
    cursor bigint NOT NULL,
    failures bigint DEFAULT 0 NOT NULL,
    due bigint,
    holder bigint,
    name bytea NOT NULL,
    version bytea NOT NULL,
    config bytea NOT NULL
);

ALTER TABLE a2ax.webhooks ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME a2ax.webhooks_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

INSERT INTO a2ax.a2ax_migrations VALUES (1, '2027-01-04 14:26:24.780841+00');
INSERT INTO a2ax.a2ax_migrations VALUES (2, '2027-01-04 14:26:24.780841+00');
INSERT INTO a2ax.a2ax_migrations VALUES (3, '2027-01-04 14:26:24.780841+00');
INSERT INTO a2ax.a2ax_migrations VALUES (4, '2027-01-04 14:26:24.780841+00');
INSERT INTO a2ax.a2ax_migrations VALUES (5, '2027-01-04 14:26:24.780841+00');
INSERT INTO a2ax.a2ax_migrations VALUES (6, '2027-01-04 14:26:24.780841+00');
INSERT INTO a2ax.a2ax_migrations VALUES (7, '2027-01-04 14:26:24.780841+00');

INSERT INTO a2ax.audit VALUES (1, '\x7b22736571223a302c226174223a22323032372d30312d30345431343a32363a32332e3539343331313330385a222c226167656e74223a226d6f636b222c227461736b4964223a2230316132653131382d316338662d373566322d393462382d623965613739353862346335222c22617070726f76616c4964223a2230316132653131382d316338662d373566322d393462382d6239656137393538623463352e31373939303732373833353231313531222c226e656564223a22696e7075742d7265717569726564222c227175657374696f6e223a2277686174206e6578743f222c2263616c6c73223a5b5d2c226f7574636f6d65223a22616e737765726564222c226279223a22616e61222c2264657461696c223a22796573227d');
INSERT INTO a2ax.audit VALUES (2, '\x7b22736571223a302c226174223a22323032372d30312d30345431343a32363a32332e37373037393839325a222c226167656e74223a226d6f636b222c227461736b4964223a2230316132653131382d316432622d373130642d393662352d323630666435653630633265222c22617070726f76616c4964223a2230316132653131382d316432622d373130642d393662352d3236306664356536306332652e31373939303732373833363733313732222c226e656564223a22696e7075742d7265717569726564222c227175657374696f6e223a2277686174206e6578743f222c2263616c6c73223a5b5d2c226f7574636f6d65223a2264656e696564222c226279223a22626f222c2264657461696c223a226e6f7420746f646179227d');
INSERT INTO a2ax.audit VALUES (3, '\x7b22736571223a302c226174223a22323032372d30312d30345431343a32363a32332e3836353431363933375a222c226167656e74223a226d6f636b222c227461736b4964223a2230316132653131382d316461642d376361612d393365362d656564396261353966336639222c22617070726f76616c4964223a2230316132653131382d316461642d376361612d393365362d6565643962613539663366392e31373939303732373833383037333838222c226e656564223a22617574682d7265717569726564222c227175657374696f6e223a22706c65617365207369676e20696e222c2263616c6c73223a5b5d2c226f7574636f6d65223a22616e737765726564222c226279223a22626f222c2264657461696c223a6e756c6c7d');

INSERT INTO a2ax.conversations VALUES (1799072783117377, '\x42b235394ddcaa8d64977f424f797f4ca9c68360707aab1a15e0451986814c00', '\x6d6f636b', '\x', '\x616e61', '\x30316132653131382d316166372d376466372d613963652d366262353630383063653537', '\x7b22636f6e746578744964223a2230316132653131382d316230352d373339382d393734622d383531373065386137373631222c2261646472657373223a22687474703a2f2f3132372e302e302e313a32373030312f227d');
INSERT INTO a2ax.conversations VALUES (1799072783197321, '\x794611f6028e4e8ff4ad56c36530d1720e6b00655c1fcdb4e4eac0556c43d65c', '\x6d6f636b', '\x', '\x616e61', '\x30316132653131382d316234642d373935332d393232622d363664643231323139613964', '\x7b22636f6e746578744964223a2230316132653131382d316235352d376636632d626132612d386364353838393464306135222c2261646472657373223a22687474703a2f2f3132372e302e302e313a32373030312f227d');
INSERT INTO a2ax.conversations VALUES (1799072783329393, '\x41c3ca46c58bde25f48e0831e1f6297f91ee0c54a83cbb41dd1b1e169446aaec', '\x6d6f636b', '\x', '\x616e61', '\x30316132653131382d316263642d376265622d626564302d353866333263356130623033', '\x7b22636f6e746578744964223a2230316132653131382d316264352d373133662d383631612d333164636466323036666336222c2261646472657373223a22687474703a2f2f3132372e302e302e313a32373030312f227d');
INSERT INTO a2ax.conversations VALUES (1799072783393366, '\xd46b0470d880a02176da3349989753539b2f89a8fd4dbe634e6be9c23efeadfe', '\x6d6f636b', '\x', '\x616e61', '\x30316132653131382d316331332d373062382d396361342d383332306235306238633164', '\x7b22636f6e746578744964223a2230316132653131382d316331392d376338312d613239392d303463383834303132306162222c2261646472657373223a22687474703a2f2f3132372e302e302e313a32373030312f227d');
INSERT INTO a2ax.conversations VALUES (1799072783457070, '\x1aa3abd04f848ec186ff248ed30d78d2491ce62d54da1c6091bb703f7568a84a', '\x6d6f636b', '\x', '\x616e61', '\x30316132653131382d316335352d376230612d613664352d356539663333393362376161', '\x7b22636f6e746578744964223a2230316132653131382d316335642d373737352d616164662d393733316435343438393034222c2261646472657373223a22687474703a2f2f3132372e302e302e313a32373030312f227d');
INSERT INTO a2ax.conversations VALUES (1799072783607249, '\x2430c89071a32d7a844d078f1f207b0fcde8a22de89fdc8bf2aeb902eee0d2d8', '\x6d6f636b', '\x', '\x616e61', '\x30316132653131382d316338662d376535632d623536322d643363306136386261643365', '\x7b22636f6e746578744964223a2230316132653131382d316339332d376266372d623334332d656134353763653233636562222c2261646472657373223a22687474703a2f2f3132372e302e302e313a32373030312f227d');
INSERT INTO a2ax.conversations VALUES (1799072783881276, '\xb3e4e949328bfaa9fc0b1f1421685e7c1151f988bdd4ed824c247498ab0e6297', '\x6d6f636b', '\x', '\x616e61', '\x30316132653131382d316461642d373633302d626563312d323930336236343235653832', '\x7b22636f6e746578744964223a2230316132653131382d316462352d373463612d613637622d643865323035346636366361222c2261646472657373223a22687474703a2f2f3132372e302e302e313a32373030312f227d');
INSERT INTO a2ax.conversations VALUES (1799072783985203, '\x508b7edfe2626b187ad4578ef09f00a54a9aeb5d478ba6478e98b0d8352a96ed', '\x6d6f636b', '\x', '\x616e61', '\x30316132653131382d316535642d373833392d383066312d383637393964303263626234', '\x7b22636f6e746578744964223a2230316132653131382d316536332d373861622d393964382d623539376131623337383361222c2261646472657373223a22687474703a2f2f3132372e302e302e313a32373030312f222c22756e736574746c6564223a7b226964223a2230316132653131382d316535642d376664382d623037622d303739396433326533616339222c226973496e74657272757074223a66616c73657d7d');
INSERT INTO a2ax.conversations VALUES (1799072783673209, '\xf2c55951be8284569549b329e0b99b9645a6b18f5b53906e27a594f34b1ccbe4', '\x6d6f636b', '\x', '\x626f', '\x30316132653131382d316432622d373061332d616666662d383463306235663663366334', '\x7b22636f6e746578744964223a2230316132653131382d316432652d376665382d626337332d616532656531646433636261222c2261646472657373223a22687474703a2f2f3132372e302e302e313a32373030312f222c22756e736574746c6564223a7b226964223a2230316132653131382d316432622d373130642d393662352d323630666435653630633265222c226973496e74657272757074223a66616c73657d7d');
INSERT INTO a2ax.conversations VALUES (1799072783921193, '\x739ca73b7c33880c8f312ef8dc365cde260b3ba44abeab421d6e3586f2a64c62', '\x6d6f636b', '\x', '\x626f', '\x30316132653131382d316531662d373135652d623537302d653762366630313338386461', '\x7b22636f6e746578744964223a2230316132653131382d316532332d373833332d616434342d393464303362663735663062222c2261646472657373223a22687474703a2f2f3132372e302e302e313a32373030312f222c22756e736574746c6564223a7b226964223a2230316132653131382d316531662d373063362d623334382d396463643233653763323331222c226973496e74657272757074223a66616c73657d7d');

INSERT INTO a2ax.counts VALUES ('\x109c84fcaf6a7d6170444a4ae0c9809b', 5, 0, 1);
INSERT INTO a2ax.counts VALUES ('\xb5c9f3af9a1d6a740d8f57983d647cb6', 6, 0, 1);
INSERT INTO a2ax.counts VALUES ('\xb5c9f3af9a1d6a740d8f57983d647cb6', 7, 0, 1);
INSERT INTO a2ax.counts VALUES ('\xb5c9f3af9a1d6a740d8f57983d647cb6', 0, 0, 1);
INSERT INTO a2ax.counts VALUES ('\xb5c9f3af9a1d6a740d8f57983d647cb6', 3, 0, 5);
INSERT INTO a2ax.counts VALUES ('\xb5c9f3af9a1d6a740d8f57983d647cb6', 4, 0, 1);
INSERT INTO a2ax.counts VALUES ('\x109c84fcaf6a7d6170444a4ae0c9809b', 8, 0, 1);

INSERT INTO a2ax.entries VALUES (1, 1, NULL, false, '\x5b7b22696e707574223a7b226d657373616765223a7b226d6573736167654964223a2238343064646236312d333661352d343634312d613731332d323538346662643835336335222c22636f6e746578744964223a2230316132653131382d316166372d376466372d613963652d366262353630383063653537222c227461736b4964223a2230316132653131382d316166372d373939332d386535302d303130383762333331393337222c22726f6c65223a22524f4c455f55534552222c227061727473223a5b7b2274657874223a226563686f204772c3bcc39f652c20e4b896e7958c227d2c7b2264617461223a7b227a223a393030373139393235343734303939332c2261223a312e31307d7d5d2c226d65746164617461223a7b226b223a2276227d7d7d7d5d');
INSERT INTO a2ax.entries VALUES (1, 2, NULL, false, '\x5b7b22636865636b706f696e74223a7b22636f6e746578744964223a6e756c6c2c2261646472657373223a22687474703a2f2f3132372e302e302e313a32373030312f222c227461736b4964223a6e756c6c2c22696e68657269746564223a302c2273656e74223a7b227475726e223a302c226d6573736167654964223a2239323266663862392d616138372d343963382d396264362d346139383330306438303461222c226174223a22323032372d30312d30345431343a32363a32332e3130353235353833345a222c2261727269766564223a66616c73657d7d7d5d');
INSERT INTO a2ax.entries VALUES (1, 3, NULL, false, '\x5b7b22636865636b706f696e74223a7b22636f6e746578744964223a2230316132653131382d316230352d373339382d393734622d383531373065386137373631222c2261646472657373223a22687474703a2f2f3132372e302e302e313a32373030312f222c227461736b4964223a2230316132653131382d316230352d373832342d623561352d393933623431373531653430222c22696e68657269746564223a302c2273656e74223a7b227475726e223a302c226d6573736167654964223a2239323266663862392d616138372d343963382d396264362d346139383330306438303461222c226174223a22323032372d30312d30345431343a32363a32332e3130353235353833345a222c2261727269766564223a747275657d7d7d5d');
INSERT INTO a2ax.entries VALUES (1, 6, NULL, false, '\x5b7b22737461747573223a7b227461736b4964223a2230316132653131382d316166372d373939332d386535302d303130383762333331393337222c22636f6e746578744964223a2230316132653131382d316166372d376466372d613963652d366262353630383063653537222c22737461747573223a7b227374617465223a225441534b5f53544154455f574f524b494e47222c2274696d657374616d70223a22323032372d30312d30345431343a32363a32332e3132313131305a227d7d7d2c7b226172746966616374223a7b227461736b4964223a2230316132653131382d316166372d373939332d386535302d303130383762333331393337222c22636f6e746578744964223a2230316132653131382d316166372d376466372d613963652d366262353630383063653537222c226172746966616374223a7b2261727469666163744964223a2265313436346330632d666337372d343961622d383432642d353932363865333239353938222c226e616d65223a226f7574222c227061727473223a5b7b2274657874223a224772c3bcc39f652c20e4b896e7958c227d2c7b2264617461223a7b227a223a393030373139393235343734303939332c2261223a312e31307d7d5d7d2c226c6173744368756e6b223a747275652c226d65746164617461223a7b2275726e3a613261783a6174223a313739393037323738333132313136377d7d7d2c7b22737461747573223a7b227461736b4964223a2230316132653131382d316166372d373939332d386535302d303130383762333331393337222c22636f6e746578744964223a2230316132653131382d316166372d376466372d613963652d366262353630383063653537222c22737461747573223a7b227374617465223a225441534b5f53544154455f434f4d504c45544544222c2274696d657374616d70223a22323032372d30312d30345431343a32363a32332e3132313230315a227d7d7d5d');
INSERT INTO a2ax.entries VALUES (2, 1, NULL, false, '\x5b7b22696e707574223a7b226d657373616765223a7b226d6573736167654964223a2233363430363166342d386335622d343031322d393064622d353038663063663262346530222c22636f6e746578744964223a2230316132653131382d316234642d373935332d393232622d363664643231323139613964222c227461736b4964223a2230316132653131382d316234642d373631642d613737392d643233303833393365343137222c22726f6c65223a22524f4c455f55534552222c227061727473223a5b7b2274657874223a2266696c65227d5d7d7d7d5d');
INSERT INTO a2ax.entries VALUES (2, 2, NULL, false, '\x5b7b22636865636b706f696e74223a7b22636f6e746578744964223a6e756c6c2c2261646472657373223a22687474703a2f2f3132372e302e302e313a32373030312f222c227461736b4964223a6e756c6c2c22696e68657269746564223a302c2273656e74223a7b227475726e223a302c226d6573736167654964223a2262623863666438622d656131652d346666302d396438612d653437333366313637373139222c226174223a22323032372d30312d30345431343a32363a32332e3138353132383238385a222c2261727269766564223a66616c73657d7d7d5d');
INSERT INTO a2ax.entries VALUES (2, 3, NULL, false, '\x5b7b22636865636b706f696e74223a7b22636f6e746578744964223a2230316132653131382d316235352d376636632d626132612d386364353838393464306135222c2261646472657373223a22687474703a2f2f3132372e302e302e313a32373030312f222c227461736b4964223a2230316132653131382d316235352d373831372d383963652d363262303733393834663763222c22696e68657269746564223a302c2273656e74223a7b227475726e223a302c226d6573736167654964223a2262623863666438622d656131652d346666302d396438612d653437333366313637373139222c226174223a22323032372d30312d30345431343a32363a32332e3138353132383238385a222c2261727269766564223a747275657d7d7d5d');
INSERT INTO a2ax.entries VALUES (2, 6, NULL, false, '\x5b7b22737461747573223a7b227461736b4964223a2230316132653131382d316234642d373631642d613737392d643233303833393365343137222c22636f6e746578744964223a2230316132653131382d316234642d373935332d393232622d363664643231323139613964222c22737461747573223a7b227374617465223a225441534b5f53544154455f574f524b494e47222c2274696d657374616d70223a22323032372d30312d30345431343a32363a32332e3230313038375a227d7d7d2c7b226172746966616374223a7b227461736b4964223a2230316132653131382d316234642d373631642d613737392d643233303833393365343137222c22636f6e746578744964223a2230316132653131382d316234642d373935332d393232622d363664643231323139613964222c226172746966616374223a7b2261727469666163744964223a2265343862373931312d303935382d346162642d616535352d313237383762383938376561222c226e616d65223a226f7574222c227061727473223a5b7b22726177223a2241414543417751464267634943516f4c4441304f4478415245684d554652595847426b6147787764486838674953496a4a43556d4a7967704b6973734c5334764d4445794d7a51314e6a63344f546f375044302b50304242516b4e4552555a4853456c4b5330784e546b395155564a54564656575631685a576c746358563566594746695932526c5a6d646f615770726247317562334278636e4e3064585a3365486c3665337839666e2b4167594b44684957476834694a696f754d6a5936506b4a47536b3553566c7065596d5a71626e4a32656e3643686f714f6b7061616e714b6d717136797472712b7773624b7a744c573274376935757275387662362f774d484377385446787366497963724c7a4d334f7a3944523074505531646258324e6e6132397a6433742f6734654c6a354f586d352b6a70367576733765377638504879382f5431397666342b6672372f50332b2f773d3d222c2266696c656e616d65223a22626c6f622e62696e222c226d6564696154797065223a226170706c69636174696f6e2f6f637465742d73747265616d227d2c7b2264617461223a7b226e223a317d7d5d7d2c226c6173744368756e6b223a747275652c226d65746164617461223a7b2275726e3a613261783a6174223a313739393037323738333230313133317d7d7d2c7b22737461747573223a7b227461736b4964223a2230316132653131382d316234642d373631642d613737392d643233303833393365343137222c22636f6e746578744964223a2230316132653131382d316234642d373935332d393232622d363664643231323139613964222c22737461747573223a7b227374617465223a225441534b5f53544154455f434f4d504c45544544222c2274696d657374616d70223a22323032372d30312d30345431343a32363a32332e3230313137315a227d7d7d5d');
INSERT INTO a2ax.entries VALUES (3, 1, NULL, false, '\x5b7b22696e707574223a7b226d657373616765223a7b226d6573736167654964223a2235353430343638662d333338322d343564302d613131302d373765343334613363363937222c22636f6e746578744964223a2230316132653131382d316166372d376466372d613963652d366262353630383063653537222c227461736b4964223a2230316132653131382d316239332d376364312d613561372d383733356430323764613837222c22726f6c65223a22524f4c455f55534552222c227061727473223a5b7b2274657874223a22627572737420313220313030227d5d7d7d7d5d');
INSERT INTO a2ax.entries VALUES (3, 2, NULL, false, '\x5b7b22636865636b706f696e74223a7b22636f6e746578744964223a2230316132653131382d316230352d373339382d393734622d383531373065386137373631222c2261646472657373223a22687474703a2f2f3132372e302e302e313a32373030312f222c227461736b4964223a6e756c6c2c22696e68657269746564223a302c2273656e74223a7b227475726e223a302c226d6573736167654964223a2233643363383436352d346265652d343061362d623738302d393739643432346464643933222c226174223a22323032372d30312d30345431343a32363a32332e32353332333032345a222c2261727269766564223a66616c73657d7d7d5d');
INSERT INTO a2ax.entries VALUES (3, 3, NULL, false, '\x5b7b22636865636b706f696e74223a7b22636f6e746578744964223a2230316132653131382d316230352d373339382d393734622d383531373065386137373631222c2261646472657373223a22687474703a2f2f3132372e302e302e313a32373030312f222c227461736b4964223a2230316132653131382d316239392d373730642d613732622d343461366139353134303239222c22696e68657269746564223a302c2273656e74223a7b227475726e223a302c226d6573736167654964223a2233643363383436352d346265652d343061362d623738302d393739643432346464643933222c226174223a22323032372d30312d30345431343a32363a32332e32353332333032345a222c2261727269766564223a747275657d7d7d5d');
INSERT INTO a2ax.entries VALUES (3, 4, NULL, false, '\x5b7b22737461747573223a7b227461736b4964223a2230316132653131382d316239332d376364312d613561372d383733356430323764613837222c22636f6e746578744964223a2230316132653131382d316166372d376466372d613963652d366262353630383063653537222c22737461747573223a7b227374617465223a225441534b5f53544154455f574f524b494e47222c2274696d657374616d70223a22323032372d30312d30345431343a32363a32332e3236393038345a227d7d7d5d');
INSERT INTO a2ax.entries VALUES (3, 16, NULL, true, '\x5b7b226172746966616374223a7b227461736b4964223a2230316132653131382d316239332d376364312d613561372d383733356430323764613837222c22636f6e746578744964223a2230316132653131382d316166372d376466372d613963652d366262353630383063653537222c226172746966616374223a7b2261727469666163744964223a2264343933666434622d613462312d346130652d386662652d393636306639333661383465222c226e616d65223a226f7574222c227061727473223a5b7b2274657874223a2230303030303030307878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878227d5d7d2c226d65746164617461223a7b2275726e3a613261783a6174223a313739393037323738333236393132357d7d7d2c7b226172746966616374223a7b227461736b4964223a2230316132653131382d316239332d376364312d613561372d383733356430323764613837222c22636f6e746578744964223a2230316132653131382d316166372d376466372d613963652d366262353630383063653537222c226172746966616374223a7b2261727469666163744964223a2264343933666434622d613462312d346130652d386662652d393636306639333661383465222c227061727473223a5b7b2274657874223a2230303030303030317878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878227d5d7d2c22617070656e64223a747275657d7d2c7b226172746966616374223a7b227461736b4964223a2230316132653131382d316239332d376364312d613561372d383733356430323764613837222c22636f6e746578744964223a2230316132653131382d316166372d376466372d613963652d366262353630383063653537222c226172746966616374223a7b2261727469666163744964223a2264343933666434622d613462312d346130652d386662652d393636306639333661383465222c227061727473223a5b7b2274657874223a2230303030303030327878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878227d5d7d2c22617070656e64223a747275657d7d2c7b226172746966616374223a7b227461736b4964223a2230316132653131382d316239332d376364312d613561372d383733356430323764613837222c22636f6e746578744964223a2230316132653131382d316166372d376466372d613963652d366262353630383063653537222c226172746966616374223a7b2261727469666163744964223a2264343933666434622d613462312d346130652d386662652d393636306639333661383465222c227061727473223a5b7b2274657874223a2230303030303030337878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878227d5d7d2c22617070656e64223a747275657d7d2c7b226172746966616374223a7b227461736b4964223a2230316132653131382d316239332d376364312d613561372d383733356430323764613837222c22636f6e746578744964223a2230316132653131382d316166372d376466372d613963652d366262353630383063653537222c226172746966616374223a7b2261727469666163744964223a2264343933666434622d613462312d346130652d386662652d393636306639333661383465222c227061727473223a5b7b2274657874223a2230303030303030347878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878227d5d7d2c22617070656e64223a747275657d7d2c7b226172746966616374223a7b227461736b4964223a2230316132653131382d316239332d376364312d613561372d383733356430323764613837222c22636f6e746578744964223a2230316132653131382d316166372d376466372d613963652d366262353630383063653537222c226172746966616374223a7b2261727469666163744964223a2264343933666434622d613462312d346130652d386662652d393636306639333661383465222c227061727473223a5b7b2274657874223a2230303030303030357878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878227d5d7d2c22617070656e64223a747275657d7d2c7b226172746966616374223a7b227461736b4964223a2230316132653131382d316239332d376364312d613561372d383733356430323764613837222c22636f6e746578744964223a2230316132653131382d316166372d376466372d613963652d366262353630383063653537222c226172746966616374223a7b2261727469666163744964223a2264343933666434622d613462312d346130652d386662652d393636306639333661383465222c227061727473223a5b7b2274657874223a2230303030303030367878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878227d5d7d2c22617070656e64223a747275657d7d2c7b226172746966616374223a7b227461736b4964223a2230316132653131382d316239332d376364312d613561372d383733356430323764613837222c22636f6e746578744964223a2230316132653131382d316166372d376466372d613963652d366262353630383063653537222c226172746966616374223a7b2261727469666163744964223a2264343933666434622d613462312d346130652d386662652d393636306639333661383465222c227061727473223a5b7b2274657874223a2230303030303030377878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878227d5d7d2c22617070656e64223a747275657d7d2c7b226172746966616374223a7b227461736b4964223a2230316132653131382d316239332d376364312d613561372d383733356430323764613837222c22636f6e746578744964223a2230316132653131382d316166372d376466372d613963652d366262353630383063653537222c226172746966616374223a7b2261727469666163744964223a2264343933666434622d613462312d346130652d386662652d393636306639333661383465222c227061727473223a5b7b2274657874223a2230303030303030387878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878227d5d7d2c22617070656e64223a747275657d7d2c7b226172746966616374223a7b227461736b4964223a2230316132653131382d316239332d376364312d613561372d383733356430323764613837222c22636f6e746578744964223a2230316132653131382d316166372d376466372d613963652d366262353630383063653537222c226172746966616374223a7b2261727469666163744964223a2264343933666434622d613462312d346130652d386662652d393636306639333661383465222c227061727473223a5b7b2274657874223a2230303030303030397878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878227d5d7d2c22617070656e64223a747275657d7d2c7b226172746966616374223a7b227461736b4964223a2230316132653131382d316239332d376364312d613561372d383733356430323764613837222c22636f6e746578744964223a2230316132653131382d316166372d376466372d613963652d366262353630383063653537222c226172746966616374223a7b2261727469666163744964223a2264343933666434622d613462312d346130652d386662652d393636306639333661383465222c227061727473223a5b7b2274657874223a2230303030303031307878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878227d5d7d2c22617070656e64223a747275657d7d2c7b226172746966616374223a7b227461736b4964223a2230316132653131382d316239332d376364312d613561372d383733356430323764613837222c22636f6e746578744964223a2230316132653131382d316166372d376466372d613963652d366262353630383063653537222c226172746966616374223a7b2261727469666163744964223a2264343933666434622d613462312d346130652d386662652d393636306639333661383465222c227061727473223a5b7b2274657874223a2230303030303031317878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878787878227d5d7d2c22617070656e64223a747275652c226c6173744368756e6b223a747275657d7d5d');
INSERT INTO a2ax.entries VALUES (3, 17, NULL, false, '\x5b7b22737461747573223a7b227461736b4964223a2230316132653131382d316239332d376364312d613561372d383733356430323764613837222c22636f6e746578744964223a2230316132653131382d316166372d376466372d613963652d366262353630383063653537222c22737461747573223a7b227374617465223a225441534b5f53544154455f434f4d504c45544544222c2274696d657374616d70223a22323032372d30312d30345431343a32363a32332e3236393232305a227d7d7d5d');
INSERT INTO a2ax.entries VALUES (4, 1, NULL, false, '\x5b7b22696e707574223a7b226d657373616765223a7b226d6573736167654964223a2238303565303264322d323031312d343830642d626332332d363762653137393862623366222c22636f6e746578744964223a2230316132653131382d316263642d376265622d626564302d353866333263356130623033222c227461736b4964223a2230316132653131382d316263642d373937612d613535632d636239393434653430636331222c22726f6c65223a22524f4c455f55534552222c227061727473223a5b7b2274657874223a226661696c227d5d7d7d7d5d');
INSERT INTO a2ax.entries VALUES (4, 2, NULL, false, '\x5b7b22636865636b706f696e74223a7b22636f6e746578744964223a6e756c6c2c2261646472657373223a22687474703a2f2f3132372e302e302e313a32373030312f222c227461736b4964223a6e756c6c2c22696e68657269746564223a302c2273656e74223a7b227475726e223a302c226d6573736167654964223a2233326464643430662d383836642d346333302d626362382d623035646339373033613939222c226174223a22323032372d30312d30345431343a32363a32332e3331333038363636315a222c2261727269766564223a66616c73657d7d7d5d');
INSERT INTO a2ax.entries VALUES (4, 3, NULL, false, '\x5b7b22636865636b706f696e74223a7b22636f6e746578744964223a2230316132653131382d316264352d373133662d383631612d333164636466323036666336222c2261646472657373223a22687474703a2f2f3132372e302e302e313a32373030312f222c227461736b4964223a2230316132653131382d316264352d373265612d623830332d343130663233306366313762222c22696e68657269746564223a302c2273656e74223a7b227475726e223a302c226d6573736167654964223a2233326464643430662d383836642d346333302d626362382d623035646339373033613939222c226174223a22323032372d30312d30345431343a32363a32332e3331333038363636315a222c2261727269766564223a747275657d7d7d5d');
INSERT INTO a2ax.entries VALUES (4, 5, NULL, false, '\x5b7b22737461747573223a7b227461736b4964223a2230316132653131382d316263642d373937612d613535632d636239393434653430636331222c22636f6e746578744964223a2230316132653131382d316263642d376265622d626564302d353866333263356130623033222c22737461747573223a7b227374617465223a225441534b5f53544154455f574f524b494e47222c2274696d657374616d70223a22323032372d30312d30345431343a32363a32332e3333333039325a227d7d7d2c7b22737461747573223a7b227461736b4964223a2230316132653131382d316263642d373937612d613535632d636239393434653430636331222c22636f6e746578744964223a2230316132653131382d316263642d376265622d626564302d353866333263356130623033222c22737461747573223a7b227374617465223a225441534b5f53544154455f4641494c4544222c226d657373616765223a7b226d6573736167654964223a2238656466626130342d303432352d343266312d383963362d653334386230353036653562222c22636f6e746578744964223a2230316132653131382d316263642d376265622d626564302d353866333263356130623033222c227461736b4964223a2230316132653131382d316263642d373937612d613535632d636239393434653430636331222c22726f6c65223a22524f4c455f4147454e54222c227061727473223a5b7b2274657874223a226661696c6564206f6e2072657175657374227d5d7d2c2274696d657374616d70223a22323032372d30312d30345431343a32363a32332e3333333135305a227d7d7d5d');
INSERT INTO a2ax.entries VALUES (5, 1, NULL, false, '\x5b7b22696e707574223a7b226d657373616765223a7b226d6573736167654964223a2265326337393461652d346161632d343230622d386334632d306537373663383339383938222c22636f6e746578744964223a2230316132653131382d316331332d373062382d396361342d383332306235306238633164222c227461736b4964223a2230316132653131382d316331332d373832362d613038662d313430623934316161623665222c22726f6c65223a22524f4c455f55534552222c227061727473223a5b7b2274657874223a2272656a656374227d5d7d7d7d5d');
INSERT INTO a2ax.entries VALUES (5, 2, NULL, false, '\x5b7b22636865636b706f696e74223a7b22636f6e746578744964223a6e756c6c2c2261646472657373223a22687474703a2f2f3132372e302e302e313a32373030312f222c227461736b4964223a6e756c6c2c22696e68657269746564223a302c2273656e74223a7b227475726e223a302c226d6573736167654964223a2232383730346566652d643935322d343330662d393733332d376638376363646437303339222c226174223a22323032372d30312d30345431343a32363a32332e3338313039303339385a222c2261727269766564223a66616c73657d7d7d5d');
INSERT INTO a2ax.entries VALUES (5, 3, NULL, false, '\x5b7b22636865636b706f696e74223a7b22636f6e746578744964223a2230316132653131382d316331392d376338312d613239392d303463383834303132306162222c2261646472657373223a22687474703a2f2f3132372e302e302e313a32373030312f222c227461736b4964223a2230316132653131382d316331392d376362622d393635342d313264363233643437376361222c22696e68657269746564223a302c2273656e74223a7b227475726e223a302c226d6573736167654964223a2232383730346566652d643935322d343330662d393733332d376638376363646437303339222c226174223a22323032372d30312d30345431343a32363a32332e3338313039303339385a222c2261727269766564223a747275657d7d7d5d');
INSERT INTO a2ax.entries VALUES (5, 5, NULL, false, '\x5b7b22737461747573223a7b227461736b4964223a2230316132653131382d316331332d373832362d613038662d313430623934316161623665222c22636f6e746578744964223a2230316132653131382d316331332d373062382d396361342d383332306235306238633164222c22737461747573223a7b227374617465223a225441534b5f53544154455f574f524b494e47222c2274696d657374616d70223a22323032372d30312d30345431343a32363a32332e3339373037385a227d7d7d2c7b22737461747573223a7b227461736b4964223a2230316132653131382d316331332d373832362d613038662d313430623934316161623665222c22636f6e746578744964223a2230316132653131382d316331332d373062382d396361342d383332306235306238633164222c22737461747573223a7b227374617465223a225441534b5f53544154455f52454a4543544544222c226d657373616765223a7b226d6573736167654964223a2236313563363130322d373739662d343034312d386365622d386561666564626662356332222c22636f6e746578744964223a2230316132653131382d316331332d373062382d396361342d383332306235306238633164222c227461736b4964223a2230316132653131382d316331332d373832362d613038662d313430623934316161623665222c22726f6c65223a22524f4c455f4147454e54222c227061727473223a5b7b2274657874223a2272656a6563746564206f6e2072657175657374227d5d7d2c2274696d657374616d70223a22323032372d30312d30345431343a32363a32332e3339373133365a227d7d7d5d');
INSERT INTO a2ax.entries VALUES (6, 1, NULL, false, '\x5b7b22696e707574223a7b226d657373616765223a7b226d6573736167654964223a2235343136613466382d323765362d343234622d393535352d656635356239633437323863222c22636f6e746578744964223a2230316132653131382d316335352d376230612d613664352d356539663333393362376161222c227461736b4964223a2230316132653131382d316335352d376166332d626638392d656663396430306366623334222c22726f6c65223a22524f4c455f55534552222c227061727473223a5b7b2274657874223a22736179206469726563746c79227d5d7d7d7d5d');
INSERT INTO a2ax.entries VALUES (6, 2, NULL, false, '\x5b7b22636865636b706f696e74223a7b22636f6e746578744964223a6e756c6c2c2261646472657373223a22687474703a2f2f3132372e302e302e313a32373030312f222c227461736b4964223a6e756c6c2c22696e68657269746564223a302c2273656e74223a7b227475726e223a302c226d6573736167654964223a2239633464323435392d343331302d346634332d386439652d663034353030366566336662222c226174223a22323032372d30312d30345431343a32363a32332e3434393130373733325a222c2261727269766564223a66616c73657d7d7d5d');
INSERT INTO a2ax.entries VALUES (6, 3, NULL, false, '\x5b7b22636865636b706f696e74223a7b22636f6e746578744964223a2230316132653131382d316335642d373737352d616164662d393733316435343438393034222c2261646472657373223a22687474703a2f2f3132372e302e302e313a32373030312f222c227461736b4964223a6e756c6c2c22696e68657269746564223a302c2273656e74223a7b227475726e223a302c226d6573736167654964223a2239633464323435392d343331302d346634332d386439652d663034353030366566336662222c226174223a22323032372d30312d30345431343a32363a32332e3434393130373733325a222c2261727269766564223a66616c73657d7d7d5d');
INSERT INTO a2ax.entries VALUES (6, 4, NULL, false, '\x5b7b227265706c696564223a7b226d6573736167654964223a2231306266623365392d626536622d343562302d386666312d393136356337323131386264222c22636f6e746578744964223a2230316132653131382d316335352d376230612d613664352d356539663333393362376161222c22726f6c65223a22524f4c455f4147454e54222c227061727473223a5b7b2274657874223a226469726563746c79227d5d2c226d65746164617461223a7b2275726e3a613261783a6174223a313739393037323738333436313037307d7d7d5d');
INSERT INTO a2ax.entries VALUES (7, 1, NULL, false, '\x5b7b22696e707574223a7b226d657373616765223a7b226d6573736167654964223a2264623563623931362d653938312d346132372d393237332d323731333035363337666133222c22636f6e746578744964223a2230316132653131382d316338662d376535632d623536322d643363306136386261643365222c227461736b4964223a2230316132653131382d316338662d373566322d393462382d623965613739353862346335222c22726f6c65223a22524f4c455f55534552222c227061727473223a5b7b2274657874223a2261736b227d5d7d7d7d5d');
INSERT INTO a2ax.entries VALUES (7, 2, NULL, false, '\x5b7b22636865636b706f696e74223a7b22636f6e746578744964223a6e756c6c2c2261646472657373223a22687474703a2f2f3132372e302e302e313a32373030312f222c227461736b4964223a6e756c6c2c22696e68657269746564223a302c2273656e74223a7b227475726e223a302c226d6573736167654964223a2230396330626131392d373462322d343336612d383837382d323635383339613861656438222c226174223a22323032372d30312d30345431343a32363a32332e3530353038303234395a222c2261727269766564223a66616c73657d7d7d5d');
INSERT INTO a2ax.entries VALUES (7, 3, NULL, false, '\x5b7b22636865636b706f696e74223a7b22636f6e746578744964223a2230316132653131382d316339332d376266372d623334332d656134353763653233636562222c2261646472657373223a22687474703a2f2f3132372e302e302e313a32373030312f222c227461736b4964223a2230316132653131382d316339332d376661322d383836632d393232393734303935353165222c22696e68657269746564223a302c2273656e74223a7b227475726e223a302c226d6573736167654964223a2230396330626131392d373462322d343336612d383837382d323635383339613861656438222c226174223a22323032372d30312d30345431343a32363a32332e3530353038303234395a222c2261727269766564223a747275657d7d7d5d');
INSERT INTO a2ax.entries VALUES (7, 5, NULL, false, '\x5b7b22737461747573223a7b227461736b4964223a2230316132653131382d316338662d373566322d393462382d623965613739353862346335222c22636f6e746578744964223a2230316132653131382d316338662d376535632d623536322d643363306136386261643365222c22737461747573223a7b227374617465223a225441534b5f53544154455f574f524b494e47222c2274696d657374616d70223a22323032372d30312d30345431343a32363a32332e3532313038335a227d7d7d2c7b22737461747573223a7b227461736b4964223a2230316132653131382d316338662d373566322d393462382d623965613739353862346335222c22636f6e746578744964223a2230316132653131382d316338662d376535632d623536322d643363306136386261643365222c22737461747573223a7b227374617465223a225441534b5f53544154455f494e5055545f5245515549524544222c226d657373616765223a7b226d6573736167654964223a2233393362393534342d363130632d343433632d383336342d373264353464666134613566222c22636f6e746578744964223a2230316132653131382d316338662d376535632d623536322d643363306136386261643365222c227461736b4964223a2230316132653131382d316338662d373566322d393462382d623965613739353862346335222c22726f6c65223a22524f4c455f4147454e54222c227061727473223a5b7b2274657874223a2277686174206e6578743f227d5d7d2c2274696d657374616d70223a22323032372d30312d30345431343a32363a32332e3532313135315a227d7d7d5d');
INSERT INTO a2ax.entries VALUES (7, 6, NULL, false, '\x5b7b22696e707574223a7b226d657373616765223a7b226d6573736167654964223a2263373437356465372d313539612d346431392d383639342d346565633664386534366238222c22636f6e746578744964223a2230316132653131382d316338662d376535632d623536322d643363306136386261643365222c227461736b4964223a2230316132653131382d316338662d373566322d393462382d623965613739353862346335222c22726f6c65223a22524f4c455f55534552222c227061727473223a5b7b2274657874223a22796573227d5d2c226d65746164617461223a7b2275726e3a613261783a64656369646564223a7b226f7574636f6d65223a22616e737765726564222c226279223a22616e61222c2264657461696c223a22796573227d7d7d2c227265636569766564223a22323032372d30312d30345431343a32363a32332e3539343332313235375a227d7d5d');
INSERT INTO a2ax.entries VALUES (7, 7, NULL, false, '\x5b7b22636865636b706f696e74223a7b22636f6e746578744964223a2230316132653131382d316339332d376266372d623334332d656134353763653233636562222c2261646472657373223a22687474703a2f2f3132372e302e302e313a32373030312f222c227461736b4964223a2230316132653131382d316339332d376661322d383836632d393232393734303935353165222c22696e68657269746564223a302c2273656e74223a7b227475726e223a322c226d6573736167654964223a2236633431363661632d303336342d343162312d383963382d303732396432396434383335222c226174223a22323032372d30312d30345431343a32363a32332e3539373231393235345a222c2261727269766564223a66616c73657d7d7d5d');
INSERT INTO a2ax.entries VALUES (7, 8, NULL, false, '\x5b7b22636865636b706f696e74223a7b22636f6e746578744964223a2230316132653131382d316339332d376266372d623334332d656134353763653233636562222c2261646472657373223a22687474703a2f2f3132372e302e302e313a32373030312f222c227461736b4964223a2230316132653131382d316339332d376661322d383836632d393232393734303935353165222c22696e68657269746564223a302c2273656e74223a7b227475726e223a322c226d6573736167654964223a2236633431363661632d303336342d343162312d383963382d303732396432396434383335222c226174223a22323032372d30312d30345431343a32363a32332e3539373231393235345a222c2261727269766564223a747275657d7d7d5d');
INSERT INTO a2ax.entries VALUES (7, 11, NULL, false, '\x5b7b22737461747573223a7b227461736b4964223a2230316132653131382d316338662d373566322d393462382d623965613739353862346335222c22636f6e746578744964223a2230316132653131382d316338662d376535632d623536322d643363306136386261643365222c22737461747573223a7b227374617465223a225441534b5f53544154455f574f524b494e47222c2274696d657374616d70223a22323032372d30312d30345431343a32363a32332e3630393035325a227d7d7d2c7b226172746966616374223a7b227461736b4964223a2230316132653131382d316338662d373566322d393462382d623965613739353862346335222c22636f6e746578744964223a2230316132653131382d316338662d376535632d623536322d643363306136386261643365222c226172746966616374223a7b2261727469666163744964223a2238623738633163622d326662342d343236332d383538362d386163373935373134653239222c226e616d65223a226f7574222c227061727473223a5b7b2274657874223a22676f7420796573227d5d7d2c226c6173744368756e6b223a747275652c226d65746164617461223a7b2275726e3a613261783a6174223a313739393037323738333630393039337d7d7d2c7b22737461747573223a7b227461736b4964223a2230316132653131382d316338662d373566322d393462382d623965613739353862346335222c22636f6e746578744964223a2230316132653131382d316338662d376535632d623536322d643363306136386261643365222c22737461747573223a7b227374617465223a225441534b5f53544154455f434f4d504c45544544222c2274696d657374616d70223a22323032372d30312d30345431343a32363a32332e3630393132355a227d7d7d5d');
INSERT INTO a2ax.entries VALUES (8, 1, NULL, false, '\x5b7b22696e707574223a7b226d657373616765223a7b226d6573736167654964223a2262333233363938372d336239372d343031362d383838322d326230393639316636633134222c22636f6e746578744964223a2230316132653131382d316432622d373061332d616666662d383463306235663663366334222c227461736b4964223a2230316132653131382d316432622d373130642d393662352d323630666435653630633265222c22726f6c65223a22524f4c455f55534552222c227061727473223a5b7b2274657874223a2261736b227d5d7d7d7d5d');
INSERT INTO a2ax.entries VALUES (8, 2, NULL, false, '\x5b7b22636865636b706f696e74223a7b22636f6e746578744964223a6e756c6c2c2261646472657373223a22687474703a2f2f3132372e302e302e313a32373030312f222c227461736b4964223a6e756c6c2c22696e68657269746564223a302c2273656e74223a7b227475726e223a302c226d6573736167654964223a2230376665383531362d656631362d346434392d626230322d346238383432643634306632222c226174223a22323032372d30312d30345431343a32363a32332e3636313039383735385a222c2261727269766564223a66616c73657d7d7d5d');
INSERT INTO a2ax.entries VALUES (8, 3, NULL, false, '\x5b7b22636865636b706f696e74223a7b22636f6e746578744964223a2230316132653131382d316432652d376665382d626337332d616532656531646433636261222c2261646472657373223a22687474703a2f2f3132372e302e302e313a32373030312f222c227461736b4964223a2230316132653131382d316432652d373633392d623765352d656231646665646462383231222c22696e68657269746564223a302c2273656e74223a7b227475726e223a302c226d6573736167654964223a2230376665383531362d656631362d346434392d626230322d346238383432643634306632222c226174223a22323032372d30312d30345431343a32363a32332e3636313039383735385a222c2261727269766564223a747275657d7d7d5d');
INSERT INTO a2ax.entries VALUES (8, 5, NULL, false, '\x5b7b22737461747573223a7b227461736b4964223a2230316132653131382d316432622d373130642d393662352d323630666435653630633265222c22636f6e746578744964223a2230316132653131382d316432622d373061332d616666662d383463306235663663366334222c22737461747573223a7b227374617465223a225441534b5f53544154455f574f524b494e47222c2274696d657374616d70223a22323032372d30312d30345431343a32363a32332e3637333039395a227d7d7d2c7b22737461747573223a7b227461736b4964223a2230316132653131382d316432622d373130642d393662352d323630666435653630633265222c22636f6e746578744964223a2230316132653131382d316432622d373061332d616666662d383463306235663663366334222c22737461747573223a7b227374617465223a225441534b5f53544154455f494e5055545f5245515549524544222c226d657373616765223a7b226d6573736167654964223a2262346364343538642d663931652d346163642d386366362d633263326164393462396339222c22636f6e746578744964223a2230316132653131382d316432622d373061332d616666662d383463306235663663366334222c227461736b4964223a2230316132653131382d316432622d373130642d393662352d323630666435653630633265222c22726f6c65223a22524f4c455f4147454e54222c227061727473223a5b7b2274657874223a2277686174206e6578743f227d5d7d2c2274696d657374616d70223a22323032372d30312d30345431343a32363a32332e3637333137325a227d7d7d5d');
INSERT INTO a2ax.entries VALUES (8, 6, NULL, false, '\x5b7b22737461747573223a7b227461736b4964223a2230316132653131382d316432622d373130642d393662352d323630666435653630633265222c22636f6e746578744964223a2230316132653131382d316432622d373061332d616666662d383463306235663663366334222c22737461747573223a7b227374617465223a225441534b5f53544154455f43414e43454c4544222c226d657373616765223a7b226d6573736167654964223a2239333036633335352d323761302d343731342d396538632d393133616536363562363236222c22636f6e746578744964223a2230316132653131382d316432622d373061332d616666662d383463306235663663366334222c227461736b4964223a2230316132653131382d316432622d373130642d393662352d323630666435653630633265222c22726f6c65223a22524f4c455f4147454e54222c227061727473223a5b7b2274657874223a2264656e69656420627920626f3a206e6f7420746f646179227d5d2c226d65746164617461223a7b2275726e3a613261783a64656369646564223a7b226f7574636f6d65223a2264656e696564222c226279223a22626f222c2264657461696c223a226e6f7420746f646179227d7d7d2c2274696d657374616d70223a22323032372d30312d30345431343a32363a32332e3737303933395a227d7d7d5d');
INSERT INTO a2ax.entries VALUES (9, 1, NULL, false, '\x5b7b22696e707574223a7b226d657373616765223a7b226d6573736167654964223a2262636332393230652d333161382d346636662d623931662d663033333232343863623963222c22636f6e746578744964223a2230316132653131382d316461642d373633302d626563312d323930336236343235653832222c227461736b4964223a2230316132653131382d316461642d376361612d393365362d656564396261353966336639222c22726f6c65223a22524f4c455f55534552222c227061727473223a5b7b2274657874223a2261757468227d5d7d7d7d5d');
INSERT INTO a2ax.entries VALUES (9, 2, NULL, false, '\x5b7b22636865636b706f696e74223a7b22636f6e746578744964223a6e756c6c2c2261646472657373223a22687474703a2f2f3132372e302e302e313a32373030312f222c227461736b4964223a6e756c6c2c22696e68657269746564223a302c2273656e74223a7b227475726e223a302c226d6573736167654964223a2264323739306531642d363431622d346664312d613330322d623165323431326638646164222c226174223a22323032372d30312d30345431343a32363a32332e3739333037383438325a222c2261727269766564223a66616c73657d7d7d5d');
INSERT INTO a2ax.entries VALUES (9, 3, NULL, false, '\x5b7b22636865636b706f696e74223a7b22636f6e746578744964223a2230316132653131382d316462352d373463612d613637622d643865323035346636366361222c2261646472657373223a22687474703a2f2f3132372e302e302e313a32373030312f222c227461736b4964223a2230316132653131382d316462352d373565342d613134322d616634376638613632303562222c22696e68657269746564223a302c2273656e74223a7b227475726e223a302c226d6573736167654964223a2264323739306531642d363431622d346664312d613330322d623165323431326638646164222c226174223a22323032372d30312d30345431343a32363a32332e3739333037383438325a222c2261727269766564223a747275657d7d7d5d');
INSERT INTO a2ax.entries VALUES (9, 6, NULL, false, '\x5b7b22737461747573223a7b227461736b4964223a2230316132653131382d316461642d376361612d393365362d656564396261353966336639222c22636f6e746578744964223a2230316132653131382d316461642d373633302d626563312d323930336236343235653832222c22737461747573223a7b227374617465223a225441534b5f53544154455f574f524b494e47222c2274696d657374616d70223a22323032372d30312d30345431343a32363a32332e3830373333395a227d7d7d2c2277616974696e67222c7b22737461747573223a7b227461736b4964223a2230316132653131382d316461642d376361612d393365362d656564396261353966336639222c22636f6e746578744964223a2230316132653131382d316461642d373633302d626563312d323930336236343235653832222c22737461747573223a7b227374617465223a225441534b5f53544154455f415554485f5245515549524544222c226d657373616765223a7b226d6573736167654964223a2237623433643666662d646330322d343532612d613562312d323963663238393065663961222c22636f6e746578744964223a2230316132653131382d316461642d373633302d626563312d323930336236343235653832222c227461736b4964223a2230316132653131382d316461642d376361612d393365362d656564396261353966336639222c22726f6c65223a22524f4c455f4147454e54222c227061727473223a5b7b2274657874223a22706c65617365207369676e20696e227d5d7d2c2274696d657374616d70223a22323032372d30312d30345431343a32363a32332e3830373338385a227d7d7d5d');
INSERT INTO a2ax.entries VALUES (9, 7, NULL, false, '\x5b7b22696e707574223a7b226d657373616765223a7b226d6573736167654964223a2261623134633335632d396430362d346638662d623338322d653966663564636436376132222c22636f6e746578744964223a2230316132653131382d316461642d373633302d626563312d323930336236343235653832222c227461736b4964223a2230316132653131382d316461642d376361612d393365362d656564396261353966336639222c22726f6c65223a22524f4c455f55534552222c227061727473223a5b7b2274657874223a2261206f6e652d74696d6520636f6465227d5d2c226d65746164617461223a7b2275726e3a613261783a7769746868656c64223a747275652c2275726e3a613261783a64656369646564223a7b226f7574636f6d65223a22616e737765726564222c226279223a22626f222c2264657461696c223a6e756c6c7d7d7d2c227265636569766564223a22323032372d30312d30345431343a32363a32332e3836353536373633395a227d7d5d');
INSERT INTO a2ax.entries VALUES (9, 8, NULL, false, '\x5b7b22636865636b706f696e74223a7b22636f6e746578744964223a2230316132653131382d316462352d373463612d613637622d643865323035346636366361222c2261646472657373223a22687474703a2f2f3132372e302e302e313a32373030312f222c227461736b4964223a2230316132653131382d316462352d373565342d613134322d616634376638613632303562222c22696e68657269746564223a302c2273656e74223a7b227475726e223a322c226d6573736167654964223a2231373438343562622d663238382d343232632d396465312d613062356161313339386135222c226174223a22323032372d30312d30345431343a32363a32332e3836393330373737335a222c2261727269766564223a66616c73657d7d7d5d');
INSERT INTO a2ax.entries VALUES (9, 9, NULL, false, '\x5b7b22636865636b706f696e74223a7b22636f6e746578744964223a2230316132653131382d316462352d373463612d613637622d643865323035346636366361222c2261646472657373223a22687474703a2f2f3132372e302e302e313a32373030312f222c227461736b4964223a2230316132653131382d316462352d373565342d613134322d616634376638613632303562222c22696e68657269746564223a302c2273656e74223a7b227475726e223a322c226d6573736167654964223a2231373438343562622d663238382d343232632d396465312d613062356161313339386135222c226174223a22323032372d30312d30345431343a32363a32332e3836393330373737335a222c2261727269766564223a747275657d7d7d5d');
INSERT INTO a2ax.entries VALUES (9, 12, NULL, false, '\x5b7b22737461747573223a7b227461736b4964223a2230316132653131382d316461642d376361612d393365362d656564396261353966336639222c22636f6e746578744964223a2230316132653131382d316461642d373633302d626563312d323930336236343235653832222c22737461747573223a7b227374617465223a225441534b5f53544154455f574f524b494e47222c2274696d657374616d70223a22323032372d30312d30345431343a32363a32332e3838353130395a227d7d7d2c7b226172746966616374223a7b227461736b4964223a2230316132653131382d316461642d376361612d393365362d656564396261353966336639222c22636f6e746578744964223a2230316132653131382d316461642d373633302d626563312d323930336236343235653832222c226172746966616374223a7b2261727469666163744964223a2232646133646639302d323630642d343739612d616466332d346162383461646561373765222c226e616d65223a226f7574222c227061727473223a5b7b2274657874223a22676f742061206f6e652d74696d6520636f6465227d5d7d2c226c6173744368756e6b223a747275652c226d65746164617461223a7b2275726e3a613261783a6174223a313739393037323738333838353134337d7d7d2c7b22737461747573223a7b227461736b4964223a2230316132653131382d316461642d376361612d393365362d656564396261353966336639222c22636f6e746578744964223a2230316132653131382d316461642d373633302d626563312d323930336236343235653832222c22737461747573223a7b227374617465223a225441534b5f53544154455f434f4d504c45544544222c2274696d657374616d70223a22323032372d30312d30345431343a32363a32332e3838353137375a227d7d7d5d');
INSERT INTO a2ax.entries VALUES (10, 1, NULL, false, '\x5b7b22696e707574223a7b226d657373616765223a7b226d6573736167654964223a2236656264663162372d373936302d343838342d613034662d313364303038623338376336222c22636f6e746578744964223a2230316132653131382d316531662d373135652d623537302d653762366630313338386461222c227461736b4964223a2230316132653131382d316531662d373063362d623334382d396463643233653763323331222c22726f6c65223a22524f4c455f55534552222c227061727473223a5b7b2274657874223a2261757468227d5d7d7d7d5d');
INSERT INTO a2ax.entries VALUES (10, 2, NULL, false, '\x5b7b22636865636b706f696e74223a7b22636f6e746578744964223a6e756c6c2c2261646472657373223a22687474703a2f2f3132372e302e302e313a32373030312f222c227461736b4964223a6e756c6c2c22696e68657269746564223a302c2273656e74223a7b227475726e223a302c226d6573736167654964223a2264613133386637652d306361342d343531642d623839302d646265653638333730333036222c226174223a22323032372d30312d30345431343a32363a32332e3930353131333830365a222c2261727269766564223a66616c73657d7d7d5d');
INSERT INTO a2ax.entries VALUES (10, 3, NULL, false, '\x5b7b22636865636b706f696e74223a7b22636f6e746578744964223a2230316132653131382d316532332d373833332d616434342d393464303362663735663062222c2261646472657373223a22687474703a2f2f3132372e302e302e313a32373030312f222c227461736b4964223a2230316132653131382d316532332d373466652d623230332d363563306433653334643832222c22696e68657269746564223a302c2273656e74223a7b227475726e223a302c226d6573736167654964223a2264613133386637652d306361342d343531642d623839302d646265653638333730333036222c226174223a22323032372d30312d30345431343a32363a32332e3930353131333830365a222c2261727269766564223a747275657d7d7d5d');
INSERT INTO a2ax.entries VALUES (10, 6, NULL, false, '\x5b7b22737461747573223a7b227461736b4964223a2230316132653131382d316531662d373063362d623334382d396463643233653763323331222c22636f6e746578744964223a2230316132653131382d316531662d373135652d623537302d653762366630313338386461222c22737461747573223a7b227374617465223a225441534b5f53544154455f574f524b494e47222c2274696d657374616d70223a22323032372d30312d30345431343a32363a32332e3932313130375a227d7d7d2c2277616974696e67222c7b22737461747573223a7b227461736b4964223a2230316132653131382d316531662d373063362d623334382d396463643233653763323331222c22636f6e746578744964223a2230316132653131382d316531662d373135652d623537302d653762366630313338386461222c22737461747573223a7b227374617465223a225441534b5f53544154455f415554485f5245515549524544222c226d657373616765223a7b226d6573736167654964223a2264663262643965632d643431652d343834382d396235322d366430653235356138386336222c22636f6e746578744964223a2230316132653131382d316531662d373135652d623537302d653762366630313338386461222c227461736b4964223a2230316132653131382d316531662d373063362d623334382d396463643233653763323331222c22726f6c65223a22524f4c455f4147454e54222c227061727473223a5b7b2274657874223a22706c65617365207369676e20696e227d5d7d2c2274696d657374616d70223a22323032372d30312d30345431343a32363a32332e3932313137315a227d7d7d5d');
INSERT INTO a2ax.entries VALUES (11, 1, NULL, false, '\x5b7b22696e707574223a7b226d657373616765223a7b226d6573736167654964223a2262323434616166642d383262362d346130622d393461612d313239656566353464646465222c22636f6e746578744964223a2230316132653131382d316535642d373833392d383066312d383637393964303263626234222c227461736b4964223a2230316132653131382d316535642d376664382d623037622d303739396433326533616339222c22726f6c65223a22524f4c455f55534552222c227061727473223a5b7b2274657874223a2261736b227d5d7d7d7d5d');
INSERT INTO a2ax.entries VALUES (11, 2, NULL, false, '\x5b7b22636865636b706f696e74223a7b22636f6e746578744964223a6e756c6c2c2261646472657373223a22687474703a2f2f3132372e302e302e313a32373030312f222c227461736b4964223a6e756c6c2c22696e68657269746564223a302c2273656e74223a7b227475726e223a302c226d6573736167654964223a2265383861373762622d333663652d343332612d626234382d626231353061646330303265222c226174223a22323032372d30312d30345431343a32363a32332e3936393130313634335a222c2261727269766564223a66616c73657d7d7d5d');
INSERT INTO a2ax.entries VALUES (11, 3, NULL, false, '\x5b7b22636865636b706f696e74223a7b22636f6e746578744964223a2230316132653131382d316536332d373861622d393964382d623539376131623337383361222c2261646472657373223a22687474703a2f2f3132372e302e302e313a32373030312f222c227461736b4964223a2230316132653131382d316536332d376436332d626439332d346630323961366133376562222c22696e68657269746564223a302c2273656e74223a7b227475726e223a302c226d6573736167654964223a2265383861373762622d333663652d343332612d626234382d626231353061646330303265222c226174223a22323032372d30312d30345431343a32363a32332e3936393130313634335a222c2261727269766564223a747275657d7d7d5d');
INSERT INTO a2ax.entries VALUES (11, 5, NULL, false, '\x5b7b22737461747573223a7b227461736b4964223a2230316132653131382d316535642d376664382d623037622d303739396433326533616339222c22636f6e746578744964223a2230316132653131382d316535642d373833392d383066312d383637393964303263626234222c22737461747573223a7b227374617465223a225441534b5f53544154455f574f524b494e47222c2274696d657374616d70223a22323032372d30312d30345431343a32363a32332e3938353038335a227d7d7d2c7b22737461747573223a7b227461736b4964223a2230316132653131382d316535642d376664382d623037622d303739396433326533616339222c22636f6e746578744964223a2230316132653131382d316535642d373833392d383066312d383637393964303263626234222c22737461747573223a7b227374617465223a225441534b5f53544154455f494e5055545f5245515549524544222c226d657373616765223a7b226d6573736167654964223a2263623633336438302d653432332d343332362d623230642d666161663534396330363461222c22636f6e746578744964223a2230316132653131382d316535642d373833392d383066312d383637393964303263626234222c227461736b4964223a2230316132653131382d316535642d376664382d623037622d303739396433326533616339222c22726f6c65223a22524f4c455f4147454e54222c227061727473223a5b7b2274657874223a2277686174206e6578743f227d5d7d2c2274696d657374616d70223a22323032372d30312d30345431343a32363a32332e3938353136365a227d7d7d5d');
INSERT INTO a2ax.entries VALUES (10, 7, 2356882586700770732, false, '\x5b2261646f70746564225d');

INSERT INTO a2ax.figure_totals VALUES ('\xec864fe99b539704b8872ac591067ef22d836a8d942087f2dba274b301ebe6e5', '\x6d6f636b', '{"0": 9, "1": 2, "1000": 9, "2016": 1, "2017": 4, "2018": 1, "2019": 1, "2200": 131204, "3016": 1, "3017": 3, "3018": 1, "3019": 2, "3021": 2, "3200": 208071}');

INSERT INTO a2ax.figures VALUES (60, 1799072760, '\x109c84fcaf6a7d6170444a4ae0c9809b', '\x6d6f636b', '\x', '\x626f', '{"0": 1, "1000": 1, "2016": 1, "2200": 14172, "3016": 1, "3200": 14172}');
INSERT INTO a2ax.figures VALUES (60, 1799072760, '\xb5c9f3af9a1d6a740d8f57983d647cb6', '\x6d6f636b', '\x', '\x616e61', '{"0": 8, "1": 2, "1000": 8, "2017": 4, "2018": 1, "2019": 1, "2200": 117032, "3017": 3, "3018": 1, "3019": 2, "3021": 2, "3200": 193899}');
INSERT INTO a2ax.figures VALUES (3600, 1799071200, '\x109c84fcaf6a7d6170444a4ae0c9809b', '\x6d6f636b', '\x', '\x626f', '{"0": 1, "1000": 1, "2016": 1, "2200": 14172, "3016": 1, "3200": 14172}');
INSERT INTO a2ax.figures VALUES (3600, 1799071200, '\xb5c9f3af9a1d6a740d8f57983d647cb6', '\x6d6f636b', '\x', '\x616e61', '{"0": 8, "1": 2, "1000": 8, "2017": 4, "2018": 1, "2019": 1, "2200": 117032, "3017": 3, "3018": 1, "3019": 2, "3021": 2, "3200": 193899}');
INSERT INTO a2ax.figures VALUES (86400, 1799020800, '\x109c84fcaf6a7d6170444a4ae0c9809b', '\x6d6f636b', '\x', '\x626f', '{"0": 1, "1000": 1, "2016": 1, "2200": 14172, "3016": 1, "3200": 14172}');
INSERT INTO a2ax.figures VALUES (86400, 1799020800, '\xb5c9f3af9a1d6a740d8f57983d647cb6', '\x6d6f636b', '\x', '\x616e61', '{"0": 8, "1": 2, "1000": 8, "2017": 4, "2018": 1, "2019": 1, "2200": 117032, "3017": 3, "3018": 1, "3019": 2, "3021": 2, "3200": 193899}');

INSERT INTO a2ax.queue_lock VALUES (0);

INSERT INTO a2ax.repeats VALUES (1799072783095431, '\x056137d9cb02fa4987f9a1144341b313', '\xb5c9f3af9a1d6a740d8f57983d647cb630316132653131382d316166372d373939332d386535302d303130383762333331393337');
INSERT INTO a2ax.repeats VALUES (1799072783252015, '\x14efdf74d8b4da3d10031b31e5462a45', '\xb5c9f3af9a1d6a740d8f57983d647cb630316132653131382d316239332d376364312d613561372d383733356430323764613837');
INSERT INTO a2ax.repeats VALUES (1799072783379690, '\x1654c1e53387d2c02b36cf4d849bba83', '\xb5c9f3af9a1d6a740d8f57983d647cb630316132653131382d316331332d373832362d613038662d313430623934316161623665');
INSERT INTO a2ax.repeats VALUES (1799072783903666, '\x40b2d8f17dae7394f1e958fa727319a5', '\x109c84fcaf6a7d6170444a4ae0c9809b30316132653131382d316531662d373063362d623334382d396463643233653763323331');
INSERT INTO a2ax.repeats VALUES (1799072783965770, '\x4c09c72ee0236804b8cd97e793d895f0', '\xb5c9f3af9a1d6a740d8f57983d647cb630316132653131382d316535642d376664382d623037622d303739396433326533616339');
INSERT INTO a2ax.repeats VALUES (1799072783181152, '\x6326eaa34ba0193a227fb229a269fe75', '\xb5c9f3af9a1d6a740d8f57983d647cb630316132653131382d316234642d373631642d613737392d643233303833393365343137');
INSERT INTO a2ax.repeats VALUES (1799072783659261, '\x6a4ba56fed7f7ff845b92813d4683446', '\x109c84fcaf6a7d6170444a4ae0c9809b30316132653131382d316432622d373130642d393662352d323630666435653630633265');
INSERT INTO a2ax.repeats VALUES (1799072783445592, '\x938678596a4d63889e36733be1805cd9', '\xb5c9f3af9a1d6a740d8f57983d647cb630316132653131382d316335352d376166332d626638392d656663396430306366623334');
INSERT INTO a2ax.repeats VALUES (1799072783309633, '\xb58cab8ad19e13e245ca5f5d610dd4d1', '\xb5c9f3af9a1d6a740d8f57983d647cb630316132653131382d316263642d373937612d613535632d636239393434653430636331');
INSERT INTO a2ax.repeats VALUES (1799072783789647, '\xcdee66f47574568fc4e4fa280cedc583', '\xb5c9f3af9a1d6a740d8f57983d647cb630316132653131382d316461642d376361612d393365362d656564396261353966336639');
INSERT INTO a2ax.repeats VALUES (1799072783594325, '\xd1586fe01c76e495c1fed1d2b7f3aa35', '\xb5c9f3af9a1d6a740d8f57983d647cb630316132653131382d316338662d373566322d393462382d623965613739353862346335');
INSERT INTO a2ax.repeats VALUES (1799072783865571, '\xf79690c7be1d491c7f2b17ccb0978fd9', '\xb5c9f3af9a1d6a740d8f57983d647cb630316132653131382d316461642d376361612d393365362d656564396261353966336639');
INSERT INTO a2ax.repeats VALUES (1799072783503395, '\xf7c2a1dd68b1e4d2f8b762715ec6ceff', '\xb5c9f3af9a1d6a740d8f57983d647cb630316132653131382d316338662d373566322d393462382d623965613739353862346335');

INSERT INTO a2ax.replicas VALUES (-1, 'infinity', '2027-01-04 14:26:24.808289+00', false);

INSERT INTO a2ax.search_blocks VALUES (0, 1799072783095000, 1799072783965000);

INSERT INTO a2ax.search_documents VALUES (1, 6, 1799072783095000, true, '''11cf7fc963621'' ''12b1b6d095569'' ''138d018e9ff75'' ''140e58db1167d'' ''18c1b678a0bdc'' ''1ac4c8601359f'' ''1dc4c860143ef'' ''1e56026047164'' ''1f74c8602b50e'' ''247af3f8ecc98'' ''3549b571b0947'' ''4eda2c42c2905'' ''59ce48422e8d7'' ''69c19051f1df2'' ''7000000000003'' ''b0'' ''g0''');
INSERT INTO a2ax.search_documents VALUES (2, 6, 1799072783181000, true, '''11178f02ac0f3'' ''11819134fde6a'' ''1ac4c8601359f'' ''1b39bc2918db9'' ''1e34c86015712'' ''2199b239f6d17'' ''39e08b59894b4'' ''4eda2c42c2905'' ''59ce48422e8d7'' ''69c19051f1df2'' ''7000000000003'' ''b0'' ''g0''');
INSERT INTO a2ax.search_documents VALUES (3, 17, 1799072783251000, true, '''16ce228250d0a'' ''19407b4ba0bf2'' ''1b718181cd614'' ''1f4592fca41e3'' ''2d34407a4eadd'' ''3549b571b0947'' ''4eda2c42c2905'' ''59ce48422e8d7'' ''69c19051f1df2'' ''7000000000003'' ''b0'' ''g0''');
INSERT INTO a2ax.search_documents VALUES (4, 5, 1799072783309000, true, '''143b8bc5b21f5'' ''15807b5566bc0'' ''166791679162c'' ''18946b42343c7'' ''2c438a20623cc'' ''3fc4451c6b0e7'' ''4eda2c42c2905'' ''59ce48422e8d7'' ''69c19051f1df2'' ''7000000000004'' ''b0'' ''g0''');
INSERT INTO a2ax.search_documents VALUES (5, 5, 1799072783379000, true, '''143b8bc5b21f5'' ''15807b5566bc0'' ''1d068c1096025'' ''1d63b8dfc1640'' ''216371ffc250d'' ''3b129557fc0ee'' ''4eda2c42c2905'' ''59ce48422e8d7'' ''69c19051f1df2'' ''7000000000007'' ''b0'' ''g0''');
INSERT INTO a2ax.search_documents VALUES (6, 4, 1799072783445000, true, '''18a195cd557cd'' ''1c44b47c8ea2b'' ''2082615532c63'' ''387d5ea83a4bc'' ''4eda2c42c2905'' ''59ce48422e8d7'' ''69c19051f1df2'' ''7000000000003'' ''b0'' ''g0''');
INSERT INTO a2ax.search_documents VALUES (7, 11, 1799072783503000, true, '''16718fabc083a'' ''16cbaa0251519'' ''17a19798102af'' ''1a219057228cb'' ''1c5f64f2658e7'' ''226afe6d67dbd'' ''3ea84bb3705b1'' ''4eda2c42c2905'' ''59ce48422e8d7'' ''69c19051f1df2'' ''7000000000003'' ''b0'' ''g0''');
INSERT INTO a2ax.search_documents VALUES (8, 6, 1799072783659000, true, '''1324e0a572de0'' ''13907b54dd298'' ''14b07b54df072'' ''1597d0674f60f'' ''16cbaa0251519'' ''1a219057228cb'' ''1c5f64f2658e7'' ''1d619258ebe10'' ''24019a51c4a2b'' ''3bdd5287f34e9'' ''4eda2c42c2905'' ''59ce48422e8d7'' ''63907b54dd298'' ''7000000000005'' ''b0'' ''g0''');
INSERT INTO a2ax.search_documents VALUES (9, 12, 1799072783789000, true, '''11791194b4fa1'' ''13807b55c4309'' ''16718fabc083a'' ''17a84260a2a88'' ''17f18e637ed6b'' ''185ef2e9f8dd0'' ''19dd3e132a6fc'' ''1aa1921ca46a7'' ''1dc4c860143ef'' ''2373454f0f12d'' ''37410196f8a7c'' ''4eda2c42c2905'' ''59ce48422e8d7'' ''69c19051f1df2'' ''7000000000003'' ''b0'' ''g0''');
INSERT INTO a2ax.search_documents VALUES (10, 7, 1799072783903000, false, '''13807b55c4309'' ''17a84260a2a88'' ''17f18e637ed6b'' ''19dd3e132a6fc'' ''2b7c282afe5f2'' ''327b8a6dcb49f'' ''4eda2c42c2905'' ''59ce48422e8d7'' ''63907b54dd298'' ''7000000000008'' ''b0'' ''g0''');
INSERT INTO a2ax.search_documents VALUES (11, 5, 1799072783965000, false, '''16cbaa0251519'' ''1a219057228cb'' ''1c5f64f2658e7'' ''2fc7eda567b85'' ''35787b31be07b'' ''4eda2c42c2905'' ''59ce48422e8d7'' ''69c19051f1df2'' ''7000000000006'' ''b0'' ''g0''');

INSERT INTO a2ax.tasks VALUES (1, 1799072783121201, 6, NULL, 3, '\xb5c9f3af9a1d6a740d8f57983d647cb6', '\x6d6f636b', '\x', '\x616e61', '\x30316132653131382d316166372d373939332d386535302d303130383762333331393337', '\x30316132653131382d316166372d376466372d613963652d366262353630383063653537', NULL);
INSERT INTO a2ax.tasks VALUES (2, 1799072783201171, 6, NULL, 3, '\xb5c9f3af9a1d6a740d8f57983d647cb6', '\x6d6f636b', '\x', '\x616e61', '\x30316132653131382d316234642d373631642d613737392d643233303833393365343137', '\x30316132653131382d316234642d373935332d393232622d363664643231323139613964', NULL);
INSERT INTO a2ax.tasks VALUES (3, 1799072783269220, 17, NULL, 3, '\xb5c9f3af9a1d6a740d8f57983d647cb6', '\x6d6f636b', '\x', '\x616e61', '\x30316132653131382d316239332d376364312d613561372d383733356430323764613837', '\x30316132653131382d316166372d376466372d613963652d366262353630383063653537', NULL);
INSERT INTO a2ax.tasks VALUES (4, 1799072783333150, 5, NULL, 4, '\xb5c9f3af9a1d6a740d8f57983d647cb6', '\x6d6f636b', '\x', '\x616e61', '\x30316132653131382d316263642d373937612d613535632d636239393434653430636331', '\x30316132653131382d316263642d376265622d626564302d353866333263356130623033', NULL);
INSERT INTO a2ax.tasks VALUES (5, 1799072783397136, 5, NULL, 7, '\xb5c9f3af9a1d6a740d8f57983d647cb6', '\x6d6f636b', '\x', '\x616e61', '\x30316132653131382d316331332d373832362d613038662d313430623934316161623665', '\x30316132653131382d316331332d373062382d396361342d383332306235306238633164', NULL);
INSERT INTO a2ax.tasks VALUES (6, 1799072783445592, 4, NULL, 0, '\xb5c9f3af9a1d6a740d8f57983d647cb6', '\x6d6f636b', '\x', '\x616e61', '\x30316132653131382d316335352d376166332d626638392d656663396430306366623334', '\x30316132653131382d316335352d376230612d613664352d356539663333393362376161', NULL);
INSERT INTO a2ax.tasks VALUES (7, 1799072783609125, 11, NULL, 3, '\xb5c9f3af9a1d6a740d8f57983d647cb6', '\x6d6f636b', '\x', '\x616e61', '\x30316132653131382d316338662d373566322d393462382d623965613739353862346335', '\x30316132653131382d316338662d376535632d623536322d643363306136386261643365', NULL);
INSERT INTO a2ax.tasks VALUES (8, 1799072783770939, 6, NULL, 5, '\x109c84fcaf6a7d6170444a4ae0c9809b', '\x6d6f636b', '\x', '\x626f', '\x30316132653131382d316432622d373130642d393662352d323630666435653630633265', '\x30316132653131382d316432622d373061332d616666662d383463306235663663366334', NULL);
INSERT INTO a2ax.tasks VALUES (9, 1799072783885177, 12, NULL, 3, '\xb5c9f3af9a1d6a740d8f57983d647cb6', '\x6d6f636b', '\x', '\x616e61', '\x30316132653131382d316461642d376361612d393365362d656564396261353966336639', '\x30316132653131382d316461642d373633302d626563312d323930336236343235653832', NULL);
INSERT INTO a2ax.tasks VALUES (11, 1799072783985166, 5, NULL, 6, '\xb5c9f3af9a1d6a740d8f57983d647cb6', '\x6d6f636b', '\x', '\x616e61', '\x30316132653131382d316535642d376664382d623037622d303739396433326533616339', '\x30316132653131382d316535642d373833392d383066312d383637393964303263626234', NULL);
INSERT INTO a2ax.tasks VALUES (10, 1799072783921171, 7, 0, 8, '\x109c84fcaf6a7d6170444a4ae0c9809b', '\x6d6f636b', '\x', '\x626f', '\x30316132653131382d316531662d373063362d623334382d396463643233653763323331', '\x30316132653131382d316531662d373135652d623537302d653762366630313338386461', NULL);

INSERT INTO a2ax.threads VALUES (6, 6, 1799072783445592, 1, '\x1aa3abd04f848ec186ff248ed30d78d2491ce62d54da1c6091bb703f7568a84a', '\x6d6f636b', '\x', '\x616e61');
INSERT INTO a2ax.threads VALUES (7, 7, 1799072783609125, 1, '\x2430c89071a32d7a844d078f1f207b0fcde8a22de89fdc8bf2aeb902eee0d2d8', '\x6d6f636b', '\x', '\x616e61');
INSERT INTO a2ax.threads VALUES (4, 4, 1799072783333150, 1, '\x41c3ca46c58bde25f48e0831e1f6297f91ee0c54a83cbb41dd1b1e169446aaec', '\x6d6f636b', '\x', '\x616e61');
INSERT INTO a2ax.threads VALUES (1, 1, 1799072783269220, 2, '\x42b235394ddcaa8d64977f424f797f4ca9c68360707aab1a15e0451986814c00', '\x6d6f636b', '\x', '\x616e61');
INSERT INTO a2ax.threads VALUES (11, 11, 1799072783985166, 1, '\x508b7edfe2626b187ad4578ef09f00a54a9aeb5d478ba6478e98b0d8352a96ed', '\x6d6f636b', '\x', '\x616e61');
INSERT INTO a2ax.threads VALUES (10, 10, 1799072783921171, 1, '\x739ca73b7c33880c8f312ef8dc365cde260b3ba44abeab421d6e3586f2a64c62', '\x6d6f636b', '\x', '\x626f');
INSERT INTO a2ax.threads VALUES (2, 2, 1799072783201171, 1, '\x794611f6028e4e8ff4ad56c36530d1720e6b00655c1fcdb4e4eac0556c43d65c', '\x6d6f636b', '\x', '\x616e61');
INSERT INTO a2ax.threads VALUES (9, 9, 1799072783885177, 1, '\xb3e4e949328bfaa9fc0b1f1421685e7c1151f988bdd4ed824c247498ab0e6297', '\x6d6f636b', '\x', '\x616e61');
INSERT INTO a2ax.threads VALUES (5, 5, 1799072783397136, 1, '\xd46b0470d880a02176da3349989753539b2f89a8fd4dbe634e6be9c23efeadfe', '\x6d6f636b', '\x', '\x616e61');
INSERT INTO a2ax.threads VALUES (8, 8, 1799072783770939, 1, '\xf2c55951be8284569549b329e0b99b9645a6b18f5b53906e27a594f34b1ccbe4', '\x6d6f636b', '\x', '\x626f');

INSERT INTO a2ax.webhooks VALUES (1, 1, 6, 0, NULL, NULL, '\x30316132653131382d316166372d373939332d386535302d303130383762333331393337', '\x312e30', '\x7b227461736b4964223a2230316132653131382d316166372d373939332d386535302d303130383762333331393337222c226964223a2230316132653131382d316166372d373939332d386535302d303130383762333331393337222c2275726c223a22687474703a2f2f3132372e302e302e313a32373030342f686f6f6b227d');

SELECT pg_catalog.setval('a2ax.audit_seq_seq', 3, true);

SELECT pg_catalog.setval('a2ax.queue_position_seq', 1, false);

SELECT pg_catalog.setval('a2ax.tasks_id_seq', 11, true);

SELECT pg_catalog.setval('a2ax.webhooks_id_seq', 1, true);

ALTER TABLE ONLY a2ax.a2ax_migrations
    ADD CONSTRAINT a2ax_migrations_pkey PRIMARY KEY (version);

ALTER TABLE ONLY a2ax.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (seq);

ALTER TABLE ONLY a2ax.conversations
    ADD CONSTRAINT conversations_pkey PRIMARY KEY (key);

ALTER TABLE ONLY a2ax.counts
    ADD CONSTRAINT counts_pkey PRIMARY KEY (scope, state, shard);

ALTER TABLE ONLY a2ax.entries
    ADD CONSTRAINT entries_pkey PRIMARY KEY (task, last);

ALTER TABLE ONLY a2ax.figure_totals
    ADD CONSTRAINT figure_totals_pkey PRIMARY KEY (key);

ALTER TABLE ONLY a2ax.figures
    ADD CONSTRAINT figures_pkey PRIMARY KEY (grain, slot, scope);

ALTER TABLE ONLY a2ax.queue_agents
    ADD CONSTRAINT queue_agents_pkey PRIMARY KEY (agent);

ALTER TABLE ONLY a2ax.queue_lines
    ADD CONSTRAINT queue_lines_pkey PRIMARY KEY (agent, line);

ALTER TABLE ONLY a2ax.queue
    ADD CONSTRAINT queue_pkey PRIMARY KEY (task);

ALTER TABLE ONLY a2ax.repeats
    ADD CONSTRAINT repeats_pkey PRIMARY KEY (digest);

ALTER TABLE ONLY a2ax.replicas
    ADD CONSTRAINT replicas_pkey PRIMARY KEY (id);

ALTER TABLE ONLY a2ax.search_blocks
    ADD CONSTRAINT search_blocks_pkey PRIMARY KEY (block);

ALTER TABLE ONLY a2ax.search_documents
    ADD CONSTRAINT search_documents_pkey PRIMARY KEY (task);

ALTER TABLE ONLY a2ax.search_lease
    ADD CONSTRAINT search_lease_pkey PRIMARY KEY (one);

ALTER TABLE ONLY a2ax.tasks
    ADD CONSTRAINT tasks_pkey PRIMARY KEY (id);

ALTER TABLE ONLY a2ax.threads
    ADD CONSTRAINT threads_pkey PRIMARY KEY (key);

ALTER TABLE ONLY a2ax.webhooks
    ADD CONSTRAINT webhooks_pkey PRIMARY KEY (id);

CREATE INDEX conversations_by_time ON a2ax.conversations USING btree (updated);

CREATE INDEX figures_by_caller ON a2ax.figures USING btree (sha256(caller), grain, slot);

CREATE INDEX queue_by_age ON a2ax.queue USING btree (sha256(agent), since) WHERE (since IS NOT NULL);

CREATE INDEX queue_by_conversation ON a2ax.queue USING btree (conversation, "position") WHERE (conversation IS NOT NULL);

CREATE INDEX queue_fronts ON a2ax.queue USING btree (agent, priority, line, due, "position") WHERE ((since IS NOT NULL) AND (NOT behind));

CREATE INDEX repeats_by_time ON a2ax.repeats USING btree (at);

CREATE INDEX search_marks_by_task ON a2ax.search_marks USING btree (task);

CREATE INDEX search_terms ON a2ax.search_documents USING gin (terms) WITH (gin_pending_list_limit='512');

CREATE INDEX tasks_by_context ON a2ax.tasks USING btree (sha256((scope || context)), updated, name);

CREATE INDEX tasks_by_holder ON a2ax.tasks USING btree (holder) WHERE (holder IS NOT NULL);

CREATE UNIQUE INDEX tasks_by_name ON a2ax.tasks USING btree (((scope || name)));

CREATE INDEX tasks_by_state ON a2ax.tasks USING btree (((scope || int8send(state))), updated, name);

CREATE INDEX tasks_by_time ON a2ax.tasks USING btree (scope, updated, name);

CREATE INDEX tasks_paused ON a2ax.tasks USING btree (updated, name) WHERE (state = ANY (ARRAY[(6)::bigint, (8)::bigint]));

CREATE INDEX tasks_paused_by_agent ON a2ax.tasks USING btree (sha256(agent), updated, name) WHERE (state = ANY (ARRAY[(6)::bigint, (8)::bigint]));

CREATE INDEX tasks_paused_by_caller ON a2ax.tasks USING btree (sha256(caller), updated, name) WHERE (state = ANY (ARRAY[(6)::bigint, (8)::bigint]));

CREATE INDEX tasks_paused_for_auth ON a2ax.tasks USING btree (updated, name) WHERE ((state + 0) = 8);

CREATE INDEX threads_by_agent ON a2ax.threads USING btree (sha256(agent), updated, number);

CREATE INDEX threads_by_caller ON a2ax.threads USING btree (sha256(caller), updated, number);

CREATE INDEX threads_by_time ON a2ax.threads USING btree (updated, number);

CREATE INDEX webhooks_by_due ON a2ax.webhooks USING btree (due) WHERE (due IS NOT NULL);

CREATE INDEX webhooks_by_task ON a2ax.webhooks USING btree (task);

CREATE TRIGGER count_joined AFTER INSERT ON a2ax.queue REFERENCING NEW TABLE AS joined FOR EACH STATEMENT EXECUTE FUNCTION a2ax.count_joined();

CREATE TRIGGER count_moved AFTER DELETE OR UPDATE OF line, bytes, since ON a2ax.queue FOR EACH ROW EXECUTE FUNCTION a2ax.count_moved();

CREATE CONSTRAINT TRIGGER follow_lease AFTER UPDATE OF holder ON a2ax.tasks DEFERRABLE INITIALLY DEFERRED FOR EACH ROW WHEN ((old.placed AND ((old.holder = '-1'::integer) OR (new.holder IS NULL)))) EXECUTE FUNCTION a2ax.follow_lease();

CREATE TRIGGER mark_inserted AFTER INSERT ON a2ax.tasks FOR EACH ROW WHEN (((new.state <> 0) OR (new.holder IS NULL))) EXECUTE FUNCTION a2ax.mark_task();

CREATE TRIGGER mark_updated AFTER UPDATE OF state, holder ON a2ax.tasks FOR EACH ROW WHEN (((new.state <> old.state) OR (new.holder IS NULL) OR ((new.state = ANY (ARRAY[(6)::bigint, (8)::bigint])) AND (new.updated <> old.updated)))) EXECUTE FUNCTION a2ax.mark_task();

CREATE TRIGGER unindex_deleted AFTER DELETE ON a2ax.tasks REFERENCING OLD TABLE AS deleted FOR EACH STATEMENT EXECUTE FUNCTION a2ax.unindex_deleted();
