-- What retention needs.

CREATE INDEX conversations_by_time ON conversations (updated);

-- Rows of zeros, which are written to overwrite free pages. While it has any row, that is still to be done.
CREATE TABLE filler (zeros BLOB NOT NULL) STRICT;
-- Earlier versions left what they deleted in the free pages.
INSERT INTO filler SELECT x'' FROM pragma_freelist_count WHERE freelist_count > 0;
