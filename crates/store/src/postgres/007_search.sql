-- The search index, the list of conversations and the agents' figures. A background pass writes them from the logs.

-- The tasks whose documents may be out of date, each with the entry that it was marked at.
CREATE TABLE a2ax.search_marks (
    task bigint NOT NULL,
    seq bigint NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 20000);

CREATE FUNCTION a2ax.mark_task() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO a2ax.search_marks VALUES (new.id, new.seq);
    RETURN NULL;
END $$;
-- These lock out writers, so no task falls between them and the marks of the old tasks.
CREATE TRIGGER mark_inserted AFTER INSERT ON a2ax.tasks
FOR EACH ROW WHEN (new.state <> 0 OR new.holder IS NULL) EXECUTE FUNCTION a2ax.mark_task();
CREATE TRIGGER mark_updated AFTER UPDATE OF state, holder ON a2ax.tasks
FOR EACH ROW WHEN (new.state <> old.state OR new.holder IS NULL OR (new.state IN (6, 8) AND new.updated <> old.updated))
EXECUTE FUNCTION a2ax.mark_task();

INSERT INTO a2ax.search_marks SELECT id, seq FROM a2ax.tasks;
CREATE INDEX search_marks_by_task ON a2ax.search_marks (task);

-- Beside its own terms, which are hashes, a document has one for its block of 4096 ids and one for its
-- group of 16 blocks. GIN gives matches in no order, and these let a search take the newest first.
CREATE TABLE a2ax.search_documents (
    task bigint PRIMARY KEY,
    seq bigint NOT NULL,
    created bigint NOT NULL,
    final boolean NOT NULL, -- whether the exchange is over
    terms tsvector NOT NULL
);
-- Every lookup reads the whole pending list, so that is kept short.
CREATE INDEX search_terms ON a2ax.search_documents USING gin (terms) WITH (gin_pending_list_limit = 512);

-- When the tasks of each block were made, which turns a range of times into one of blocks.
CREATE TABLE a2ax.search_blocks (
    block bigint PRIMARY KEY,
    earliest bigint NOT NULL,
    latest bigint NOT NULL
) WITH (fillfactor = 50);

-- The replica that is indexing a batch, if any. It only saves the others from doing the same work.
CREATE TABLE a2ax.search_lease (
    one boolean PRIMARY KEY DEFAULT true,
    holder bigint NOT NULL,
    expires timestamptz NOT NULL
);

-- Each context that has documents.
CREATE TABLE a2ax.threads (
    number bigint NOT NULL, -- the id of one of its tasks
    first bigint NOT NULL,  -- the lowest of those ids
    updated bigint NOT NULL,
    turns bigint NOT NULL,
    key bytea PRIMARY KEY,  -- sha256(scope || context)
    agent bytea NOT NULL,
    tenant bytea NOT NULL,
    caller bytea NOT NULL
);
CREATE INDEX threads_by_time ON a2ax.threads (updated, number);
CREATE INDEX threads_by_agent ON a2ax.threads (sha256(agent), updated, number);
CREATE INDEX threads_by_caller ON a2ax.threads (sha256(caller), updated, number);

-- What a scope's tasks that ended in one slot of time came to. `counters` is an object of sums.
CREATE TABLE a2ax.figures (
    grain bigint, -- the slot's length in seconds
    slot bigint,  -- its start, in Unix seconds
    scope bytea,
    agent bytea NOT NULL,
    tenant bytea NOT NULL,
    caller bytea NOT NULL,
    counters jsonb NOT NULL,
    PRIMARY KEY (grain, slot, scope)
) WITH (fillfactor = 70);
CREATE INDEX figures_by_caller ON a2ax.figures (sha256(caller), grain, slot);

CREATE TABLE a2ax.figure_totals (
    key bytea PRIMARY KEY, -- sha256(agent)
    agent bytea NOT NULL,
    counters jsonb NOT NULL
) WITH (fillfactor = 50);

CREATE FUNCTION a2ax.add_counters(_all jsonb[]) RETURNS jsonb LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN (
        SELECT jsonb_object_agg(key, total) FROM (
            SELECT key, least(sum(value::numeric), 18446744073709551615) AS total
            FROM unnest(_all) AS one, jsonb_each(one) GROUP BY key
        ) AS sums
    );
END $$;

-- Adds the figures of tasks that have ended, given in Unix seconds when. A slot before the first of its grain is skipped.
CREATE FUNCTION a2ax.add_figures(_tasks bigint[], _ends bigint[], _counters jsonb[], _grains bigint[], _firsts bigint[])
RETURNS void LANGUAGE plpgsql AS $$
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

-- Null if nothing is marked, and otherwise whether this replica may index it.
CREATE FUNCTION a2ax.take_search_lease(_me bigint) RETURNS boolean
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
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

-- The tasks of the newest `_limit` marks, each with its log if that is small, until those logs have `_batch_bytes`.
CREATE FUNCTION a2ax.marked_tasks(_limit bigint, _small_bytes bigint, _batch_bytes bigint) RETURNS TABLE (
    id bigint, agent bytea, tenant bytea, caller bytea, name bytea, context bytea,
    state bigint, updated bigint, seq bigint, log bytea[]
) LANGUAGE sql STABLE SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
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

-- Saves a batch, with an element of each array for each document. One without terms only has its marks removed.
-- Locks are taken in one order: tasks, documents, threads, blocks, figures.
CREATE FUNCTION a2ax.save_documents(
    _me bigint, _tasks bigint[], _names bytea[], _seqs bigint[], _createds bigint[], _updates bigint[],
    _finals boolean[], _terms text[], _ends bigint[], _counters text[], _grains bigint[], _firsts bigint[]
) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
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

CREATE FUNCTION a2ax.unindex_deleted() RETURNS trigger
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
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
CREATE TRIGGER unindex_deleted AFTER DELETE ON a2ax.tasks REFERENCING OLD TABLE AS deleted
FOR EACH STATEMENT EXECUTE FUNCTION a2ax.unindex_deleted();

-- The ids of the newest `_limit` matches. It takes a whole group at once if that has few, and else its blocks
-- one by one. So it never fetches more than a block's rows for a common word, and needs few lookups for a rare one.
CREATE FUNCTION a2ax.search(_query tsquery, _since bigint, _until bigint, _before bigint, _limit bigint)
RETURNS bigint[] LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET jit = off SET max_parallel_workers_per_gather = 0 SET plan_cache_mode = force_generic_plan
SET gin_fuzzy_search_limit = 0 AS $$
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

-- A page of conversations, each with the ids of its first task and of the one with the newest status. It reads the
-- caller's index, or else merges those of the agents, or else reads that of all conversations.
CREATE FUNCTION a2ax.list_threads(
    _caller bytea, _agents bytea[], _tenants bytea[], _updated bigint, _number bigint, _limit bigint
) RETURNS TABLE (active bigint, number bigint, turns bigint, first bigint, latest bigint)
LANGUAGE sql STABLE SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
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
