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

INSERT INTO a2ax.a2ax_migrations VALUES (1, '2027-01-04 14:26:25.78108+00');
INSERT INTO a2ax.a2ax_migrations VALUES (2, '2027-01-04 14:26:25.78108+00');
INSERT INTO a2ax.a2ax_migrations VALUES (3, '2027-01-04 14:26:25.78108+00');
INSERT INTO a2ax.a2ax_migrations VALUES (4, '2027-01-04 14:26:25.78108+00');
INSERT INTO a2ax.a2ax_migrations VALUES (5, '2027-01-04 14:26:25.78108+00');
INSERT INTO a2ax.a2ax_migrations VALUES (6, '2027-01-04 14:26:25.78108+00');
INSERT INTO a2ax.a2ax_migrations VALUES (7, '2027-01-04 14:26:25.78108+00');

INSERT INTO a2ax.audit VALUES (1, '\x7b22736571223a302c226174223a22323032372d30312d30345431343a32363a32372e3731393530393630385a222c226167656e74223a2268656c706572222c227461736b4964223a2230316132653131382d323664332d373966302d383330662d383962643230366636303630222c22617070726f76616c4964223a2230316132653131382d323664332d373966302d383330662d3839626432303666363036302e31373939303732373836313937303432222c226e656564223a22696e7075742d7265717569726564222c227175657374696f6e223a2252656164792e5c6e52756e206465706c6f792077697468207b5c227461726765745c223a5c2270726f645c227d3f222c2263616c6c73223a5b7b226964223a2231222c226e616d65223a226465706c6f79222c22617267756d656e7473223a7b22746172676574223a2270726f64227d7d5d2c226f7574636f6d65223a22617070726f766564222c226279223a22616e61222c2264657461696c223a227965735c6e7b5c22747970655c223a5c22746f6f6c5f617070726f76616c5f726573706f6e73655c222c5c22617070726f76616c735c223a5b7b5c2269645c223a5c22315c222c5c22617070726f7665645c223a747275652c5c22617267735c223a7b5c227461726765745c223a5c22746573745c227d7d5d7d227d');

INSERT INTO a2ax.conversations VALUES (1799072785973069, '\x0b8df7d6cec68373f14563c02450f835a74b961d06c938ae78823493f591de22', '\x68656c706572', '\x', '\x616e61', '\x6e6f746573', '\x7b227361766564223a7b226e6f746564223a2022706c756d732066726f6d205a5c753030666372696368227d7d');
INSERT INTO a2ax.conversations VALUES (1799072786059760, '\x52b1ef8ccdf04b82da1dbc5372e6ea51ba77e9845747db44b82c1322c8af970c', '\x68656c706572', '\x', '\x616e61', '\x30316132653131382d323634632d373131662d396462652d383466386561383933656566', '\x7b227361766564223a7b226e6f746564223a20227065617273227d7d');
INSERT INTO a2ax.conversations VALUES (1799072786065228, '\xc93fb806c9a3f7801822c88b5385cbf09bc932d02f212faf4853473603a9c2c7', '\x68656c706572', '\x', '\x616e61', '\x1f636861743a3435656634383235646661646433303763363433633032333638313365326430', '\x7b226f6e65223a7b22636f6e746578744964223a2230316132653131382d323634632d373131662d396462652d383466386561383933656566227d7d');
INSERT INTO a2ax.conversations VALUES (1799072786111747, '\x3f3d262e9f51408aeeb86ad1cff0fc6c604adca463a7e7a52416e80ab20182ab', '\x68656c706572', '\x', '\x616e61', '\x1f636861743a3938303938363437326536653565393963376462303938313365343231393162', '\x7b226f6e65223a7b22636f6e746578744964223a2230316132653131382d323639352d373538652d386332322d323664663561343464616665222c227175657374696f6e223a7b227461736b4964223a2230316132653131382d323639352d373231612d386434662d373465303134323131303033222c227061757365223a2231373939303732373836313039303331222c2270726f6d7074223a223466653566346563376161656136373238386363623964373031663134643631222c226f7574707574223a5b5d7d7d7d');
INSERT INTO a2ax.conversations VALUES (1799072786113511, '\xc6c77c1a8160e7a2264330f7c21837bf98c2ccd1abd0f0ab82bf7cdf1f82f84d', '\x68656c706572', '\x', '\x616e61', '\x1f636861743a6261373865373062323833613536323033643062616462666336343436383665', '\x7b226f6e65223a7b22636f6e746578744964223a2230316132653131382d323639352d373538652d386332322d323664663561343464616665222c227175657374696f6e223a7b227461736b4964223a2230316132653131382d323639352d373231612d386434662d373465303134323131303033222c227061757365223a2231373939303732373836313039303331222c2270726f6d7074223a223466653566346563376161656136373238386363623964373031663134643631222c226f7574707574223a5b5d7d7d7d');

INSERT INTO a2ax.counts VALUES ('\x27ca1734abecb62a38738d32390b6e6e', 3, 14, 2);
INSERT INTO a2ax.counts VALUES ('\x27ca1734abecb62a38738d32390b6e6e', 0, 14, 0);
INSERT INTO a2ax.counts VALUES ('\x27ca1734abecb62a38738d32390b6e6e', 2, 14, 0);
INSERT INTO a2ax.counts VALUES ('\x27ca1734abecb62a38738d32390b6e6e', 6, 14, 2);
INSERT INTO a2ax.counts VALUES ('\x27ca1734abecb62a38738d32390b6e6e', 0, 24, 0);
INSERT INTO a2ax.counts VALUES ('\x27ca1734abecb62a38738d32390b6e6e', 2, 24, 1);
INSERT INTO a2ax.counts VALUES ('\x27ca1734abecb62a38738d32390b6e6e', 1, 24, 3);
INSERT INTO a2ax.counts VALUES ('\x27ca1734abecb62a38738d32390b6e6e', 6, 24, -1);

INSERT INTO a2ax.entries VALUES (1, 1, 432603681464580164, false, '\x5b7b22696e707574223a7b226d657373616765223a7b226d6573736167654964223a2233353065386637362d333235632d343930612d626539622d636530343566613135313639222c22636f6e746578744964223a226e6f746573222c227461736b4964223a2230316132653131382d323565322d376138312d386131342d666130633032383737366561222c22726f6c65223a22524f4c455f55534552222c227061727473223a5b7b2274657874223a22706c756d732066726f6d205ac3bc72696368227d5d7d7d7d5d');
INSERT INTO a2ax.entries VALUES (1, 2, 432603681464580165, false, '\x5b7b22737461747573223a7b227461736b4964223a2230316132653131382d323565322d376138312d386131342d666130633032383737366561222c22636f6e746578744964223a226e6f746573222c22737461747573223a7b227374617465223a225441534b5f53544154455f574f524b494e47222c2274696d657374616d70223a22323032372d30312d30345431343a32363a32352e3931353537355a227d7d7d5d');
INSERT INTO a2ax.entries VALUES (1, 3, 432603681464580166, false, '\x5b7b226172746966616374223a7b227461736b4964223a2230316132653131382d323565322d376138312d386131342d666130633032383737366561222c22636f6e746578744964223a226e6f746573222c226172746966616374223a7b2261727469666163744964223a2230646238643133612d613430362d343937652d393963652d613063356432643737663165222c226e616d65223a226f7574707574222c227061727473223a5b7b2274657874223a224e6f7465642e227d5d7d2c226d65746164617461223a7b2275726e3a613261783a6174223a313739393037323738353936313837387d7d7d5d');
INSERT INTO a2ax.entries VALUES (1, 5, 432603681464580167, false, '\x5b7b226172746966616374223a7b227461736b4964223a2230316132653131382d323565322d376138312d386131342d666130633032383737366561222c22636f6e746578744964223a226e6f746573222c226172746966616374223a7b2261727469666163744964223a2230646238643133612d613430362d343937652d393963652d613063356432643737663165222c227061727473223a5b7b2274657874223a22227d5d7d2c22617070656e64223a747275652c226c6173744368756e6b223a747275657d7d2c7b22737461747573223a7b227461736b4964223a2230316132653131382d323565322d376138312d386131342d666130633032383737366561222c22636f6e746578744964223a226e6f746573222c22737461747573223a7b227374617465223a225441534b5f53544154455f434f4d504c45544544222c2274696d657374616d70223a22323032372d30312d30345431343a32363a32352e3937333030385a227d7d7d5d');
INSERT INTO a2ax.entries VALUES (2, 2, 432603681464580168, false, '\x5b7b22696e707574223a7b226d657373616765223a7b226d6573736167654964223a2238326339366564382d393233302d343065372d613432382d636137613438396265613635222c22636f6e746578744964223a2230316132653131382d323634632d373131662d396462652d383466386561383933656566222c227461736b4964223a2230316132653131382d323634632d376364652d393266632d643462376337346130386131222c22726f6c65223a22524f4c455f55534552222c227061727473223a5b7b2274657874223a227065617273227d5d7d7d7d2c7b22737461747573223a7b227461736b4964223a2230316132653131382d323634632d376364652d393266632d643462376337346130386131222c22636f6e746578744964223a2230316132653131382d323634632d373131662d396462652d383466386561383933656566222c22737461747573223a7b227374617465223a225441534b5f53544154455f574f524b494e47222c2274696d657374616d70223a22323032372d30312d30345431343a32363a32352e3939363332305a227d7d7d5d');
INSERT INTO a2ax.entries VALUES (2, 3, 432603681464580169, false, '\x5b7b226172746966616374223a7b227461736b4964223a2230316132653131382d323634632d376364652d393266632d643462376337346130386131222c22636f6e746578744964223a2230316132653131382d323634632d373131662d396462652d383466386561383933656566222c226172746966616374223a7b2261727469666163744964223a2230656662353331362d613031312d343736382d383537362d386161396161313336343138222c226e616d65223a226f7574707574222c227061727473223a5b7b2274657874223a224e6f7465642e227d5d7d2c226d65746164617461223a7b2275726e3a613261783a6174223a313739393037323738363034393931357d7d7d5d');
INSERT INTO a2ax.entries VALUES (2, 5, 432603681464580170, false, '\x5b7b226172746966616374223a7b227461736b4964223a2230316132653131382d323634632d376364652d393266632d643462376337346130386131222c22636f6e746578744964223a2230316132653131382d323634632d373131662d396462652d383466386561383933656566222c226172746966616374223a7b2261727469666163744964223a2230656662353331362d613031312d343736382d383537362d386161396161313336343138222c227061727473223a5b7b2274657874223a22227d5d7d2c22617070656e64223a747275652c226c6173744368756e6b223a747275657d7d2c7b22737461747573223a7b227461736b4964223a2230316132653131382d323634632d376364652d393266632d643462376337346130386131222c22636f6e746578744964223a2230316132653131382d323634632d373131662d396462652d383466386561383933656566222c22737461747573223a7b227374617465223a225441534b5f53544154455f434f4d504c45544544222c2274696d657374616d70223a22323032372d30312d30345431343a32363a32362e3035393638355a227d7d7d5d');
INSERT INTO a2ax.entries VALUES (3, 2, 432603681464580171, false, '\x5b7b22696e707574223a7b226d657373616765223a7b226d6573736167654964223a2231363263346239332d393331622d343635362d393937642d336565626466346439383431222c22636f6e746578744964223a2230316132653131382d323639352d373538652d386332322d323664663561343464616665222c227461736b4964223a2230316132653131382d323639352d373231612d386434662d373465303134323131303033222c22726f6c65223a22524f4c455f55534552222c227061727473223a5b7b2274657874223a226465706c6f79227d5d7d7d7d2c7b22737461747573223a7b227461736b4964223a2230316132653131382d323639352d373231612d386434662d373465303134323131303033222c22636f6e746578744964223a2230316132653131382d323639352d373538652d386332322d323664663561343464616665222c22737461747573223a7b227374617465223a225441534b5f53544154455f574f524b494e47222c2274696d657374616d70223a22323032372d30312d30345431343a32363a32362e3036393131365a227d7d7d5d');
INSERT INTO a2ax.entries VALUES (3, 4, 432603681464580172, false, '\x5b7b22636865636b706f696e74223a2261736b6564227d2c7b22737461747573223a7b227461736b4964223a2230316132653131382d323639352d373231612d386434662d373465303134323131303033222c22636f6e746578744964223a2230316132653131382d323639352d373538652d386332322d323664663561343464616665222c22737461747573223a7b227374617465223a225441534b5f53544154455f494e5055545f5245515549524544222c226d657373616765223a7b226d6573736167654964223a2235613730333338622d356366652d346637302d623166622d383463613262613630356139222c22636f6e746578744964223a2230316132653131382d323639352d373538652d386332322d323664663561343464616665222c227461736b4964223a2230316132653131382d323639352d373231612d386434662d373465303134323131303033222c22726f6c65223a22524f4c455f4147454e54222c227061727473223a5b7b2274657874223a2252656164792e5c6e52756e206465706c6f792077697468207b5c227461726765745c223a205c2270726f645c227d3f227d5d2c226d65746164617461223a7b2268747470733a2f2f6b6167656e742e6465762f657874656e73696f6e732f6869746c2f7631223a7b2274797065223a22746f6f6c5f617070726f76616c5f72657175657374222c2268696e74223a2252656164792e222c22746f6f6c73223a5b7b226964223a2231222c2263616c6c5f6964223a2231222c226e616d65223a226465706c6f79222c2261726773223a7b22746172676574223a202270726f64227d7d5d2c2261636365707473223a7b226564697473223a747275652c22616e7377657273223a66616c73657d7d7d2c22657874656e73696f6e73223a5b2268747470733a2f2f6b6167656e742e6465762f657874656e73696f6e732f6869746c2f7631225d7d2c2274696d657374616d70223a22323032372d30312d30345431343a32363a32362e3130393033315a227d7d7d5d');
INSERT INTO a2ax.entries VALUES (4, 1, 432603681464580173, false, '\x5b7b22696e707574223a7b226d657373616765223a7b226d6573736167654964223a2232353766626534382d313237382d346437612d613863652d656137333439346237386666222c22636f6e746578744964223a22616e737765726564222c227461736b4964223a2230316132653131382d323664332d373966302d383330662d383962643230366636303630222c22726f6c65223a22524f4c455f55534552222c227061727473223a5b7b2274657874223a226465706c6f79227d5d7d7d7d5d');
INSERT INTO a2ax.entries VALUES (4, 2, 432603681464580174, false, '\x5b7b22737461747573223a7b227461736b4964223a2230316132653131382d323664332d373966302d383330662d383962643230366636303630222c22636f6e746578744964223a22616e737765726564222c22737461747573223a7b227374617465223a225441534b5f53544154455f574f524b494e47222c2274696d657374616d70223a22323032372d30312d30345431343a32363a32362e3133333830345a227d7d7d5d');
INSERT INTO a2ax.entries VALUES (4, 4, 432603681464580175, false, '\x5b7b22636865636b706f696e74223a2261736b6564227d2c7b22737461747573223a7b227461736b4964223a2230316132653131382d323664332d373966302d383330662d383962643230366636303630222c22636f6e746578744964223a22616e737765726564222c22737461747573223a7b227374617465223a225441534b5f53544154455f494e5055545f5245515549524544222c226d657373616765223a7b226d6573736167654964223a2265393433313639662d376339342d343339652d613638382d376231373062383934653130222c22636f6e746578744964223a22616e737765726564222c227461736b4964223a2230316132653131382d323664332d373966302d383330662d383962643230366636303630222c22726f6c65223a22524f4c455f4147454e54222c227061727473223a5b7b2274657874223a2252656164792e5c6e52756e206465706c6f792077697468207b5c227461726765745c223a205c2270726f645c227d3f227d5d2c226d65746164617461223a7b2268747470733a2f2f6b6167656e742e6465762f657874656e73696f6e732f6869746c2f7631223a7b2274797065223a22746f6f6c5f617070726f76616c5f72657175657374222c2268696e74223a2252656164792e222c22746f6f6c73223a5b7b226964223a2231222c2263616c6c5f6964223a2231222c226e616d65223a226465706c6f79222c2261726773223a7b22746172676574223a202270726f64227d7d5d2c2261636365707473223a7b226564697473223a747275652c22616e7377657273223a66616c73657d7d7d2c22657874656e73696f6e73223a5b2268747470733a2f2f6b6167656e742e6465762f657874656e73696f6e732f6869746c2f7631225d7d2c2274696d657374616d70223a22323032372d30312d30345431343a32363a32362e3139373034325a227d7d7d5d');
INSERT INTO a2ax.entries VALUES (5, 1, 2785363831169028383, false, '\x5b7b22696e707574223a7b226d657373616765223a7b226d6573736167654964223a2262653033666430302d393961322d346237612d616634382d383838656561386566353533222c22636f6e746578744964223a2268656c64222c227461736b4964223a2230316132653131382d326262662d376461652d616136312d633164303839653765343838222c22726f6c65223a22524f4c455f55534552222c227061727473223a5b7b2274657874223a22686f6c64227d5d7d7d7d5d');
INSERT INTO a2ax.entries VALUES (5, 2, 2785363831169028384, false, '\x5b7b22737461747573223a7b227461736b4964223a2230316132653131382d326262662d376461652d616136312d633164303839653765343838222c22636f6e746578744964223a2268656c64222c22737461747573223a7b227374617465223a225441534b5f53544154455f574f524b494e47222c2274696d657374616d70223a22323032372d30312d30345431343a32363a32372e3431353738305a227d7d7d5d');
INSERT INTO a2ax.entries VALUES (5, 4, 2785363831169028385, false, '\x5b7b226172746966616374223a7b227461736b4964223a2230316132653131382d326262662d376461652d616136312d633164303839653765343838222c22636f6e746578744964223a2268656c64222c226172746966616374223a7b2261727469666163744964223a2233353831623964332d333534642d343536382d383137612d333766623862366265633564222c226e616d65223a226f7574707574222c227061727473223a5b7b2274657874223a22626567756e2c20227d5d7d2c226d65746164617461223a7b2275726e3a613261783a6174223a313739393037323738373437313734387d7d7d2c7b22636865636b706f696e74223a2268616c66776179227d5d');
INSERT INTO a2ax.entries VALUES (6, 2, 2785363831169028386, false, '\x5b7b22696e707574223a7b226d657373616765223a7b226d6573736167654964223a2266373731633234322d353832632d343039642d383930652d313839396336623433623134222c22636f6e746578744964223a22717565756564222c227461736b4964223a2230316132653131382d326339322d373936342d383634352d396139366135313666373730222c22726f6c65223a22524f4c455f55534552222c227061727473223a5b7b2274657874223a226669727374227d5d7d7d7d2c7b22737461747573223a7b227461736b4964223a2230316132653131382d326339322d373936342d383634352d396139366135313666373730222c22636f6e746578744964223a22717565756564222c22737461747573223a7b227374617465223a225441534b5f53544154455f5355424d4954544544222c2274696d657374616d70223a22323032372d30312d30345431343a32363a32372e3630333036385a227d7d7d5d');
INSERT INTO a2ax.entries VALUES (7, 2, 2785363831169028387, false, '\x5b7b22696e707574223a7b226d657373616765223a7b226d6573736167654964223a2263323765333838662d326431662d346166332d613034362d316230376131313632613830222c22636f6e746578744964223a22717565756564222c227461736b4964223a2230316132653131382d326363302d376535342d613430332d313861373735643061626436222c22726f6c65223a22524f4c455f55534552222c227061727473223a5b7b2274657874223a227365636f6e64227d5d7d7d7d2c7b22737461747573223a7b227461736b4964223a2230316132653131382d326363302d376535342d613430332d313861373735643061626436222c22636f6e746578744964223a22717565756564222c22737461747573223a7b227374617465223a225441534b5f53544154455f5355424d4954544544222c2274696d657374616d70223a22323032372d30312d30345431343a32363a32372e3634383639345a227d7d7d5d');
INSERT INTO a2ax.entries VALUES (4, 6, 2785363831169028388, false, '\x5b7b22696e707574223a7b226d657373616765223a7b226d6573736167654964223a2239666630633030642d376139612d343737632d396230372d393437633732633261356131222c22636f6e746578744964223a22616e737765726564222c227461736b4964223a2230316132653131382d323664332d373966302d383330662d383962643230366636303630222c22726f6c65223a22524f4c455f55534552222c227061727473223a5b7b2274657874223a22796573227d5d2c226d65746164617461223a7b2268747470733a2f2f6b6167656e742e6465762f657874656e73696f6e732f6869746c2f7631223a7b2274797065223a22746f6f6c5f617070726f76616c5f726573706f6e7365222c22617070726f76616c73223a5b7b226964223a2231222c22617070726f766564223a747275652c2261726773223a7b22746172676574223a2274657374227d7d5d7d2c2275726e3a613261783a64656369646564223a7b226f7574636f6d65223a22617070726f766564222c226279223a22616e61222c2264657461696c223a227965735c6e7b5c22747970655c223a5c22746f6f6c5f617070726f76616c5f726573706f6e73655c222c5c22617070726f76616c735c223a5b7b5c2269645c223a5c22315c222c5c22617070726f7665645c223a747275652c5c22617267735c223a7b5c227461726765745c223a5c22746573745c227d7d5d7d227d7d2c22657874656e73696f6e73223a5b2268747470733a2f2f6b6167656e742e6465762f657874656e73696f6e732f6869746c2f7631225d7d2c227265636569766564223a22323032372d30312d30345431343a32363a32372e3731393532303734395a227d7d2c7b22737461747573223a7b227461736b4964223a2230316132653131382d323664332d373966302d383330662d383962643230366636303630222c22636f6e746578744964223a22616e737765726564222c22737461747573223a7b227374617465223a225441534b5f53544154455f5355424d4954544544222c2274696d657374616d70223a22323032372d30312d30345431343a32363a32372e3732313239315a227d7d7d5d');

INSERT INTO a2ax.figure_totals VALUES ('\xe81d3b0e9d82feaaf5f6e55bdff24731d7eee08632ffa63801e6397290c5d20a', '\x68656c706572', '{"0": 2, "1000": 2, "2024": 1, "2025": 1, "2200": 125793, "3024": 1, "3026": 1, "3200": 146693}');

INSERT INTO a2ax.figures VALUES (60, 1799072760, '\x27ca1734abecb62a38738d32390b6e6e', '\x68656c706572', '\x', '\x616e61', '{"0": 2, "1000": 2, "2024": 1, "2025": 1, "2200": 125793, "3024": 1, "3026": 1, "3200": 146693}');
INSERT INTO a2ax.figures VALUES (3600, 1799071200, '\x27ca1734abecb62a38738d32390b6e6e', '\x68656c706572', '\x', '\x616e61', '{"0": 2, "1000": 2, "2024": 1, "2025": 1, "2200": 125793, "3024": 1, "3026": 1, "3200": 146693}');
INSERT INTO a2ax.figures VALUES (86400, 1799020800, '\x27ca1734abecb62a38738d32390b6e6e', '\x68656c706572', '\x', '\x616e61', '{"0": 2, "1000": 2, "2024": 1, "2025": 1, "2200": 125793, "3024": 1, "3026": 1, "3200": 146693}');

INSERT INTO a2ax.queue VALUES (5, 5, 4123706832233598900, 1, 1799072787391925, 416, NULL, false, '\x68656c706572', '\xda7a610aa00875d813117a2d9a9e1597', '\x7b226d6573736167654964223a2262653033666430302d393961322d346237612d616634382d383838656561386566353533222c22636c61696d73223a7b7d2c226167656e7473223a6e756c6c2c2274656e616e7473223a6e756c6c2c22747261636548656164657273223a5b5d2c226f70656e73436f6e74657874223a66616c73652c22646967657374223a5b38392c35322c3134362c3231392c3138312c3235332c3133382c39392c3130342c3134382c3135352c33302c38312c38312c3137322c35335d2c22756e73746172746564223a7b227061757365223a6e756c6c2c22686973746f7279223a307d2c226561726c696572417474656d707473223a302c22676976656e4261636b223a6e756c6c2c2269734162616e646f6e6564223a66616c73657d');
INSERT INTO a2ax.queue VALUES (6, 6, 4123706832233598900, 1, 1799072787602368, 489, 1799072787603069, false, '\x68656c706572', '\x0db88a9be65fa9ed20abcd23ae524c0a', '\x7b226d6573736167654964223a2266373731633234322d353832632d343039642d383930652d313839396336623433623134222c22636c61696d73223a7b7d2c226167656e7473223a6e756c6c2c2274656e616e7473223a6e756c6c2c22747261636548656164657273223a5b5b227472616365706172656e74222c2230302d30616637363531393136636434336464383434386562323131633830333139632d623761643662373136393230333333312d3031225d5d2c226f70656e73436f6e74657874223a66616c73652c22646967657374223a5b35382c37362c3133392c34332c38342c3137322c3135362c31322c3233302c37342c3138382c3139332c39392c3230332c36372c3232355d2c22756e73746172746564223a7b227061757365223a6e756c6c2c22686973746f7279223a307d2c226561726c696572417474656d707473223a302c22676976656e4261636b223a6e756c6c2c2269734162616e646f6e6564223a66616c73657d');
INSERT INTO a2ax.queue VALUES (7, 7, 4123706832233598900, 1, 1799072787648116, 421, 1799072787648695, true, '\x68656c706572', '\x0db88a9be65fa9ed20abcd23ae524c0a', '\x7b226d6573736167654964223a2263323765333838662d326431662d346166332d613034362d316230376131313632613830222c22636c61696d73223a7b7d2c226167656e7473223a6e756c6c2c2274656e616e7473223a6e756c6c2c22747261636548656164657273223a5b5d2c226f70656e73436f6e74657874223a66616c73652c22646967657374223a5b3138372c3233362c33362c3230392c3134312c3135352c3131312c3130332c3231352c3233302c3135312c3131342c37322c37342c3131392c39375d2c22756e73746172746564223a7b227061757365223a6e756c6c2c22686973746f7279223a307d2c226561726c696572417474656d707473223a302c22676976656e4261636b223a6e756c6c2c2269734162616e646f6e6564223a66616c73657d');
INSERT INTO a2ax.queue VALUES (4, 8, 4123706832233598900, 0, 1799072787719541, 1561, 1799072787721293, false, '\x68656c706572', '\xb9c8daef896635a3dcb73d7a10bf19c4', '\x7b226d6573736167654964223a2239666630633030642d376139612d343737632d396230372d393437633732633261356131222c22636c61696d73223a7b7d2c226167656e7473223a6e756c6c2c2274656e616e7473223a6e756c6c2c22747261636548656164657273223a5b5d2c226f70656e73436f6e74657874223a66616c73652c22646967657374223a5b34322c3230392c3130382c35332c34342c3231302c3139362c3131392c32302c3230322c33342c31352c3130392c3139392c3230362c3234315d2c22756e73746172746564223a7b227061757365223a7b227374617465223a225441534b5f53544154455f494e5055545f5245515549524544222c226d657373616765223a7b226d6573736167654964223a2265393433313639662d376339342d343339652d613638382d376231373062383934653130222c22636f6e746578744964223a22616e737765726564222c227461736b4964223a2230316132653131382d323664332d373966302d383330662d383962643230366636303630222c22726f6c65223a22524f4c455f4147454e54222c227061727473223a5b7b2274657874223a2252656164792e5c6e52756e206465706c6f792077697468207b5c227461726765745c223a205c2270726f645c227d3f227d5d2c226d65746164617461223a7b2268747470733a2f2f6b6167656e742e6465762f657874656e73696f6e732f6869746c2f7631223a7b2274797065223a22746f6f6c5f617070726f76616c5f72657175657374222c2268696e74223a2252656164792e222c22746f6f6c73223a5b7b226964223a2231222c2263616c6c5f6964223a2231222c226e616d65223a226465706c6f79222c2261726773223a7b22746172676574223a202270726f64227d7d5d2c2261636365707473223a7b226564697473223a747275652c22616e7377657273223a66616c73657d7d7d2c22657874656e73696f6e73223a5b2268747470733a2f2f6b6167656e742e6465762f657874656e73696f6e732f6869746c2f7631225d7d2c2274696d657374616d70223a22323032372d30312d30345431343a32363a32362e3139373034325a227d2c22686973746f7279223a317d2c226561726c696572417474656d707473223a302c22676976656e4261636b223a6e756c6c2c2269734162616e646f6e6564223a66616c73657d');

INSERT INTO a2ax.queue_agents VALUES (3, 2471, 1799072787608426, '\x68656c706572');

INSERT INTO a2ax.queue_lines VALUES (4123706832233598900, 3, 2471, '\x68656c706572');

INSERT INTO a2ax.queue_lock VALUES (776);

INSERT INTO a2ax.repeats VALUES (1799072785890085, '\x44cd4050a0940598a68ceca55eb91f0d', '\x27ca1734abecb62a38738d32390b6e6e30316132653131382d323565322d376138312d386131342d666130633032383737366561');
INSERT INTO a2ax.repeats VALUES (1799072785996320, '\x864007c06e67fdf0fbe5373f58e0e4de', '\x27ca1734abecb62a38738d32390b6e6e30316132653131382d323634632d376364652d393266632d643462376337346130386131');
INSERT INTO a2ax.repeats VALUES (1799072786069117, '\x731370aca78ccdffebbeabc4b47afb14', '\x27ca1734abecb62a38738d32390b6e6e30316132653131382d323639352d373231612d386434662d373465303134323131303033');
INSERT INTO a2ax.repeats VALUES (1799072786131443, '\xf10f2561f3abc8a5c291549d5bce46c3', '\x27ca1734abecb62a38738d32390b6e6e30316132653131382d323664332d373966302d383330662d383962643230366636303630');
INSERT INTO a2ax.repeats VALUES (1799072787391918, '\x593492dbb5fd8a6368949b1e5151ac35', '\x27ca1734abecb62a38738d32390b6e6e30316132653131382d326262662d376461652d616136312d633164303839653765343838');
INSERT INTO a2ax.repeats VALUES (1799072787603069, '\x3a4c8b2b54ac9c0ce64abcc163cb43e1', '\x27ca1734abecb62a38738d32390b6e6e30316132653131382d326339322d373936342d383634352d396139366135313666373730');
INSERT INTO a2ax.repeats VALUES (1799072787648695, '\xbbec24d18d9b6f67d7e69772484a7761', '\x27ca1734abecb62a38738d32390b6e6e30316132653131382d326363302d376535342d613430332d313861373735643061626436');
INSERT INTO a2ax.repeats VALUES (1799072787721293, '\x2ad16c352cd2c47714ca220f6dc7cef1', '\x27ca1734abecb62a38738d32390b6e6e30316132653131382d323664332d373966302d383330662d383962643230366636303630');

INSERT INTO a2ax.replicas VALUES (-1, 'infinity', '2027-01-04 14:26:25.815332+00', false);

INSERT INTO a2ax.search_blocks VALUES (0, 1799072785890000, 1799072787648000);

INSERT INTO a2ax.search_documents VALUES (1, 5, 1799072785890000, true, '''1204dddbe6a58'' ''12bf575d5cae8'' ''15078d7a5bf31'' ''17771b95baecb'' ''255a17e8749f3'' ''36c71b95b9b3a'' ''47ccd2b84ca61'' ''59ce48422e8d7'' ''69c19051f1df2'' ''7000000000003'' ''b0'' ''g0''');
INSERT INTO a2ax.search_documents VALUES (2, 5, 1799072785996000, true, '''10084cf543d9c'' ''17771b95baecb'' ''2cc617bb66e38'' ''33e51db82ee8a'' ''47ccd2b84ca61'' ''59ce48422e8d7'' ''69c19051f1df2'' ''7000000000003'' ''b0'' ''g0''');
INSERT INTO a2ax.search_documents VALUES (3, 4, 1799072786069000, false, '''106f655a06482'' ''11e83a3886c8b'' ''19c0e35373b66'' ''1a81960c5d3f8'' ''1baf305f3fd81'' ''1e46051eef51b'' ''29cdb4a8e91b4'' ''3bb98f320f380'' ''47ccd2b84ca61'' ''59ce48422e8d7'' ''69c19051f1df2'' ''7000000000006'' ''b0'' ''g0''');
INSERT INTO a2ax.search_documents VALUES (4, 6, 1799072786131000, false, '''106f655a06482'' ''11e83a3886c8b'' ''17a19798102af'' ''19c0e35373b66'' ''1a81960c5d3f8'' ''1baf305f3fd81'' ''1e46051eef51b'' ''2e3f84066c62b'' ''3113961f919e0'' ''47ccd2b84ca61'' ''59ce48422e8d7'' ''69c19051f1df2'' ''7000000000001'' ''b0'' ''g0''');
INSERT INTO a2ax.search_documents VALUES (5, 4, 1799072787391000, false, '''1ad5e667fbd08'' ''1f6cc7e6d6891'' ''2adb41d519fb6'' ''304cc5fa24227'' ''47ccd2b84ca61'' ''59ce48422e8d7'' ''69c19051f1df2'' ''7000000000002'' ''b0'' ''g0''');
INSERT INTO a2ax.search_documents VALUES (6, 2, 1799072787602000, false, '''1ed7f996f9496'' ''25c70adabc756'' ''30fb41d27037c'' ''47ccd2b84ca61'' ''59ce48422e8d7'' ''69c19051f1df2'' ''7000000000001'' ''b0'' ''g0''');
INSERT INTO a2ax.search_documents VALUES (7, 2, 1799072787648000, false, '''185ef4cee8424'' ''257591412fd0d'' ''30fb41d27037c'' ''47ccd2b84ca61'' ''59ce48422e8d7'' ''69c19051f1df2'' ''7000000000001'' ''b0'' ''g0''');

INSERT INTO a2ax.tasks VALUES (1, 1799072785973008, 5, NULL, 3, '\x27ca1734abecb62a38738d32390b6e6e', '\x68656c706572', '\x', '\x616e61', '\x30316132653131382d323565322d376138312d386131342d666130633032383737366561', '\x6e6f746573', true);
INSERT INTO a2ax.tasks VALUES (2, 1799072786059685, 5, NULL, 3, '\x27ca1734abecb62a38738d32390b6e6e', '\x68656c706572', '\x', '\x616e61', '\x30316132653131382d323634632d376364652d393266632d643462376337346130386131', '\x30316132653131382d323634632d373131662d396462652d383466386561383933656566', true);
INSERT INTO a2ax.tasks VALUES (3, 1799072786109031, 4, NULL, 6, '\x27ca1734abecb62a38738d32390b6e6e', '\x68656c706572', '\x', '\x616e61', '\x30316132653131382d323639352d373231612d386434662d373465303134323131303033', '\x30316132653131382d323639352d373538652d386332322d323664663561343464616665', true);
INSERT INTO a2ax.tasks VALUES (6, 1799072787603068, 2, -1, 1, '\x27ca1734abecb62a38738d32390b6e6e', '\x68656c706572', '\x', '\x616e61', '\x30316132653131382d326339322d373936342d383634352d396139366135313666373730', '\x717565756564', true);
INSERT INTO a2ax.tasks VALUES (7, 1799072787648694, 2, -1, 1, '\x27ca1734abecb62a38738d32390b6e6e', '\x68656c706572', '\x', '\x616e61', '\x30316132653131382d326363302d376535342d613430332d313861373735643061626436', '\x717565756564', true);
INSERT INTO a2ax.tasks VALUES (4, 1799072787721291, 6, -1, 1, '\x27ca1734abecb62a38738d32390b6e6e', '\x68656c706572', '\x', '\x616e61', '\x30316132653131382d323664332d373966302d383330662d383962643230366636303630', '\x616e737765726564', true);
INSERT INTO a2ax.tasks VALUES (5, 1799072787415780, 4, 0, 2, '\x27ca1734abecb62a38738d32390b6e6e', '\x68656c706572', '\x', '\x616e61', '\x30316132653131382d326262662d376461652d616136312d633164303839653765343838', '\x68656c64', true);

INSERT INTO a2ax.threads VALUES (1, 1, 1799072785973008, 1, '\x0b8df7d6cec68373f14563c02450f835a74b961d06c938ae78823493f591de22', '\x68656c706572', '\x', '\x616e61');
INSERT INTO a2ax.threads VALUES (2, 2, 1799072786059685, 1, '\x52b1ef8ccdf04b82da1dbc5372e6ea51ba77e9845747db44b82c1322c8af970c', '\x68656c706572', '\x', '\x616e61');
INSERT INTO a2ax.threads VALUES (3, 3, 1799072786109031, 1, '\xf623adb14712ac7f46c8486f393fdf2f949c49a3688218ca22dbbe70a5899465', '\x68656c706572', '\x', '\x616e61');
INSERT INTO a2ax.threads VALUES (5, 5, 1799072787415780, 1, '\x2911a4c126c7ac32d86127726372a7080134958b20978c7d92a4a9808bc7b546', '\x68656c706572', '\x', '\x616e61');
INSERT INTO a2ax.threads VALUES (6, 6, 1799072787648694, 2, '\x56e1fd17437f4b7f89bb49e293864fc96851292f8eea318affb730577b831e3c', '\x68656c706572', '\x', '\x616e61');
INSERT INTO a2ax.threads VALUES (4, 4, 1799072787721291, 1, '\xb53b9030ea9c5f392415c2e0b1ea5aa034ec440b0cabec6ced9da27f11130e8d', '\x68656c706572', '\x', '\x616e61');

INSERT INTO a2ax.webhooks VALUES (1, 3, 3, 1, 1799072788226096, NULL, '\x01617070726f76616c73', '\x312e30', '\x7b226964223a225c7530303031617070726f76616c73222c2275726c223a22227d');
INSERT INTO a2ax.webhooks VALUES (2, 4, 3, 1, 1799072788585300, NULL, '\x01617070726f76616c73', '\x312e30', '\x7b226964223a225c7530303031617070726f76616c73222c2275726c223a22227d');

SELECT pg_catalog.setval('a2ax.audit_seq_seq', 1, true);

SELECT pg_catalog.setval('a2ax.queue_position_seq', 8, true);

SELECT pg_catalog.setval('a2ax.tasks_id_seq', 7, true);

SELECT pg_catalog.setval('a2ax.webhooks_id_seq', 2, true);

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
