-- Every write is one call of a function here, and so one statement. A server that freezes is
-- never inside a transaction and holds no lock, and a pooler may give each call to any backend.
-- Locks are taken in one order: repeats of new tasks, tasks, their webhooks, counts.

-- What is acknowledged must be on disk, whatever the cluster's default.
CREATE FUNCTION a2ax.durably() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
END $$;

CREATE FUNCTION a2ax.first_of(_scope bytea, _digest bytea, _since bigint) RETURNS bytea
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET jit = off AS $$
DECLARE
    found_repeat a2ax.repeats;
BEGIN
    SELECT * INTO found_repeat FROM a2ax.repeats WHERE digest = _digest;
    RETURN (SELECT name FROM a2ax.tasks
            WHERE scope || name = found_repeat.task AND found_repeat.at >= _since
              AND substr(found_repeat.task, 1, 16) = _scope);
END $$;

-- Remembers a request, or gives the task that took it before. The insert waits for a replica
-- that is writing the same request, and only the next statement can see that one's task.
CREATE FUNCTION a2ax.remember(_scope bytea, _name bytea, _digest bytea, _since bigint, _at bigint) RETURNS bytea
LANGUAGE plpgsql AS $$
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

CREATE FUNCTION a2ax.recount(_shard bigint, _scopes bytea[], _states bigint[], _changes bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO a2ax.counts
    SELECT scope, state, _shard, sum(change) FROM unnest(_scopes, _states, _changes) AS changes (scope, state, change)
    GROUP BY scope, state HAVING sum(change) <> 0 ORDER BY scope, state
    ON CONFLICT (scope, state, shard) DO UPDATE SET tasks = counts.tasks + excluded.tasks;
END $$;

-- The caller has locked the task.
CREATE FUNCTION a2ax.set_webhook(_task bigint, _cursor bigint, _name bytea, _version bytea, _config bytea)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE a2ax.webhooks SET version = _version, config = _config, failures = 0, due = due * 0
    WHERE task = _task AND name = _name;
    IF NOT FOUND THEN
        INSERT INTO a2ax.webhooks (task, cursor, name, version, config)
        VALUES (_task, _cursor, _name, _version, _config);
    END IF;
END $$;

-- Many appends in one commit, with an element of each array for each, and a row of results.
-- `_rows` says how many elements of the last three arrays are each one's.
CREATE FUNCTION a2ax.append(
    _me bigint, _max_webhooks bigint,
    _scopes bytea[], _names bytea[], _agents bytea[], _tenants bytea[], _callers bytea[], _contexts bytea[],
    _expects bigint[], _states bigint[], _updates bigint[], _leases boolean[], _ats bigint[], _marks bigint[],
    _digests bytea[], _sinces bigint[], _hooks bytea[], _versions bytea[], _configs bytea[], _audits bytea[],
    _rows bigint[], _lasts bigint[], _skippables boolean[], _bodies bytea[]
) RETURNS TABLE (outcome text, ended bigint, hooked boolean, first bytea, heard boolean)
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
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
            crowded := (SELECT count(*) >= _max_webhooks FROM a2ax.webhooks WHERE task = task_id AND name <> _hooks[i]);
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

-- Renews a server's lease, and ends those that have run out. After the database was away every
-- lease looks old, so a server judges others only once they have had time to come back as well.
CREATE FUNCTION a2ax.beat(_me bigint, _listening boolean, _lease_ms bigint) RETURNS void LANGUAGE plpgsql AS $$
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

-- Adds or replaces a webhook, or deletes it if there is no config.
CREATE FUNCTION a2ax.change_webhook(_key bytea, _name bytea, _version bytea, _config bytea, _max_webhooks bigint)
RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    head record;
BEGIN
    PERFORM a2ax.durably();
    SELECT id, seq, state INTO head FROM a2ax.tasks WHERE scope || name = _key FOR NO KEY UPDATE;
    IF NOT FOUND OR head.state = 0 THEN
        RETURN 'absent';
    ELSIF _config IS NULL THEN
        DELETE FROM a2ax.webhooks WHERE task = head.id AND name = _name;
    ELSIF (SELECT count(*) FROM a2ax.webhooks WHERE task = head.id AND name <> _name) >= _max_webhooks THEN
        RETURN 'crowded';
    ELSE
        PERFORM a2ax.set_webhook(head.id, head.seq, _name, _version, _config);
    END IF;
    RETURN 'committed';
END $$;

-- Saves a delivery's cursor. The task is locked, or an append that saw the webhook as due and
-- this, which saw it as caught up, could both commit and leave an event unpushed.
CREATE FUNCTION a2ax.advance(
    _me bigint, _key bytea, _webhook bigint, _cursor bigint, _failures bigint, _kept boolean, _rests boolean, _due bigint
) RETURNS boolean LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    ended bigint;
BEGIN
    SELECT seq INTO ended FROM a2ax.tasks WHERE scope || name = _key FOR NO KEY UPDATE;
    UPDATE a2ax.webhooks SET cursor = _cursor, failures = _failures, holder = CASE WHEN _kept THEN _me END,
        due = CASE WHEN _rests AND _cursor >= ended THEN NULL ELSE _due END
    WHERE id = _webhook AND holder = _me;
    RETURN FOUND;
END $$;

-- Removes up to `_limit` old tasks, and gives their scopes and names.
CREATE FUNCTION a2ax.purge(_before bigint, _limit bigint) RETURNS SETOF bytea
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    old record;
BEGIN
    SELECT array_agg(id) AS ids, array_agg(scope) AS scopes, array_agg(state) AS states,
        array_agg(-1::bigint) AS changes, array_agg(scope || name) AS keys
    INTO old FROM (
        SELECT found.* FROM (SELECT DISTINCT scope FROM a2ax.counts) AS known, LATERAL (
            SELECT id, scope, state, name FROM a2ax.tasks
            WHERE scope = known.scope AND updated < _before AND holder IS NULL
            LIMIT _limit FOR UPDATE SKIP LOCKED
        ) AS found LIMIT _limit
    ) AS chosen;
    DELETE FROM a2ax.entries WHERE task = ANY (old.ids);
    DELETE FROM a2ax.webhooks WHERE task = ANY (old.ids);
    DELETE FROM a2ax.tasks WHERE id = ANY (old.ids);
    PERFORM a2ax.recount(-1, old.scopes, old.states, old.changes);
    RETURN QUERY SELECT unnest(old.keys);
END $$;
