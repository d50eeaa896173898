-- What keeps a turn, a page and a context cheap, whatever came before.
SELECT;
