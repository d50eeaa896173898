-- The host's own webhook, whose name starts with the byte 1, neither needs room under the limit nor takes any.
-- This changes one condition in each of two functions, and so saves a second copy of them.
DO $$
DECLARE
    change record;
BEGIN
    FOR change IN VALUES ('a2ax.append', '_hooks[i]'), ('a2ax.change_webhook', '_name') LOOP
        EXECUTE replace(
            pg_get_functiondef(change.column1::regproc),
            'AND name <> ' || change.column2,
            format('AND name <> %1$s AND substr(name, 1, 1) <> %2$s AND substr(%1$s, 1, 1) <> %2$s',
                   change.column2, 'decode(''01'', ''hex'')'));
    END LOOP;
END $$;
