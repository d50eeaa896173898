-- What some agents need beside an id to find a task or a conversation. Only the newest rows are kept.
CREATE TABLE locators (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    agent  TEXT NOT NULL,
    key    TEXT NOT NULL,
    json   TEXT NOT NULL,
    UNIQUE (agent, key)
) STRICT;
