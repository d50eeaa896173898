-- What retention needs. The functions keep their signatures, so an older replica that is still running
-- follows the same rules.

CREATE INDEX conversations_by_time ON a2ax.conversations (updated);

-- Stands for the scope of a key that was copied after its task had been purged. A digest covers the scope anyway.
CREATE FUNCTION a2ax.unknown_scope() RETURNS bytea LANGUAGE sql IMMUTABLE AS $$ SELECT int8send(0) || int8send(0) $$;

-- The task that took a request, even if that has been purged since.
CREATE OR REPLACE FUNCTION a2ax.first_of(_scope bytea, _digest bytea, _since bigint) RETURNS bytea
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET jit = off AS $$
DECLARE
    found_repeat a2ax.repeats;
BEGIN
    SELECT * INTO found_repeat FROM a2ax.repeats WHERE digest = _digest;
    IF found_repeat.at >= _since AND substr(found_repeat.task, 1, 16) IN (_scope, a2ax.unknown_scope()) THEN
        RETURN substr(found_repeat.task, 17);
    END IF;
    RETURN NULL;
END $$;

-- Removes up to `_limit` old finished tasks whose webhooks have caught up, and gives their scopes and names.
CREATE OR REPLACE FUNCTION a2ax.purge(_before bigint, _limit bigint) RETURNS SETOF bytea
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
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
