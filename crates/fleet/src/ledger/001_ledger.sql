CREATE TABLE sent (
    number     INTEGER PRIMARY KEY AUTOINCREMENT,
    agent      TEXT NOT NULL,
    id         TEXT NOT NULL,
    context_id TEXT NOT NULL,
    state      INTEGER NOT NULL, -- the protobuf enum's number
    finished   INTEGER NOT NULL,
    preview    TEXT NOT NULL,
    sent_at    INTEGER NOT NULL, -- microseconds since the Unix epoch
    UNIQUE (id, agent)
) STRICT;
CREATE INDEX sent_by_agent ON sent (agent, number);
CREATE INDEX sent_unfinished ON sent (number) WHERE NOT finished;

-- One row for each task that is paused, as far as is known.
CREATE TABLE approvals (
    agent    TEXT NOT NULL,
    task_id  TEXT NOT NULL,
    id       TEXT NOT NULL UNIQUE,
    revision INTEGER NOT NULL,
    opened   INTEGER, -- when it was created, and null once it is closed
    json     TEXT NOT NULL,
    PRIMARY KEY (agent, task_id)
) STRICT;
CREATE INDEX approvals_open ON approvals (opened, id) WHERE opened IS NOT NULL;

CREATE TABLE audit (
    seq  INTEGER PRIMARY KEY AUTOINCREMENT,
    json TEXT NOT NULL
) STRICT;
