-- The search index, the list of conversations and the agents' figures. A background pass writes them from the logs.

-- The tasks whose documents may be out of date, each with the entry that it was marked at.
CREATE TABLE search_marks (
    task INTEGER,
    seq INTEGER,
    PRIMARY KEY (task, seq)
) STRICT, WITHOUT ROWID;
INSERT INTO search_marks SELECT id, seq FROM tasks ORDER BY id;

CREATE TABLE search_documents (
    task INTEGER PRIMARY KEY,
    seq INTEGER NOT NULL,
    created INTEGER NOT NULL,
    final INTEGER NOT NULL, -- 1 once the exchange is over
    thread INTEGER NOT NULL
) STRICT;

-- Each document's terms, which are hashes, under its task's row id.
CREATE VIRTUAL TABLE search_terms USING fts5 (
    terms, content = '', contentless_delete = 1, detail = none, tokenize = ascii
);

-- When the tasks of each 4096 row ids were made, which turns a range of times into one of row ids.
CREATE TABLE search_blocks (
    block INTEGER PRIMARY KEY,
    earliest INTEGER NOT NULL,
    latest INTEGER NOT NULL
) STRICT;

-- How many deleted documents still have their terms in the index. Only a merge removes those.
CREATE TABLE search_leftovers (documents INTEGER NOT NULL) STRICT;
INSERT INTO search_leftovers VALUES (0);

-- Each context that has documents.
CREATE TABLE threads (
    id INTEGER PRIMARY KEY,
    scope INTEGER NOT NULL,
    context TEXT NOT NULL,
    agent TEXT NOT NULL,
    caller TEXT NOT NULL,
    first INTEGER NOT NULL, -- the lowest row id that one of its tasks has had
    updated INTEGER NOT NULL,
    turns INTEGER NOT NULL,
    UNIQUE (scope, context)
) STRICT;
CREATE INDEX threads_by_time ON threads (updated);
CREATE INDEX threads_by_agent ON threads (agent, updated);
CREATE INDEX threads_by_caller ON threads (caller, updated);

-- What a scope's tasks that ended in one slot of time came to. `counters` is a JSON object of sums.
CREATE TABLE figures (
    grain INTEGER NOT NULL, -- the slot's length in seconds
    slot INTEGER NOT NULL,  -- its start, in Unix seconds
    agent TEXT NOT NULL,
    tenant TEXT NOT NULL,
    caller TEXT NOT NULL,
    counters TEXT NOT NULL,
    UNIQUE (grain, slot, agent, tenant, caller)
) STRICT;
CREATE INDEX figures_by_caller ON figures (caller, agent, grain, slot);

CREATE TABLE figure_totals (
    agent TEXT PRIMARY KEY,
    counters TEXT NOT NULL
) STRICT;

CREATE TRIGGER unindex_deleted AFTER DELETE ON tasks BEGIN
    DELETE FROM search_marks WHERE task = old.id;
    DELETE FROM search_documents WHERE task = old.id;
END;
CREATE TRIGGER document_deleted AFTER DELETE ON search_documents BEGIN
    DELETE FROM search_terms WHERE rowid = old.task;
    UPDATE search_leftovers SET documents = documents + 1;
    UPDATE threads SET turns = turns - 1 WHERE id = old.thread;
    DELETE FROM threads WHERE id = old.thread AND turns = 0;
END;
