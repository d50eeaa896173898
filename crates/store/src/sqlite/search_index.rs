//! [`SearchIndex`] in SQLite, on FTS5.
//!
//! FTS5 gives its matches in the order of their row ids, so a page costs the same for a common word as for a rare one.

use std::{cmp::Reverse, collections::BTreeSet, sync::Arc};

use rusqlite::{Connection, OptionalExtension, Row, params};

use super::{
    Sqlite, figures,
    task_index::sql_limit,
    task_log::stored_bytes,
    task_row::{find_scope, scope_in},
    writer::Urgency,
};
use crate::{
    ConversationCursor, ConversationQuery, ConversationSummary, Error, Exchange, Match, Scope, SearchIndex,
    SearchQuery, Seq, StoreFuture,
    head::TaskHead,
    search::{BACKLOG_MARKS, BATCH_LOG_BYTES, BATCH_MARKS, Document, Draft, SMALL_LOG_BYTES, needs_mark},
    snapshot::Artifacts,
    state_column,
};

/// A row id shifted by this is its block in `search_blocks`.
const BLOCK_BITS: u32 = 12;

impl SearchIndex for Sqlite {
    fn search(&self, query: SearchQuery) -> StoreFuture<'_, Vec<Match>> {
        self.query(move |db| search(db, &query))
    }

    fn conversations(&self, query: ConversationQuery) -> StoreFuture<'_, Vec<ConversationSummary>> {
        self.query(move |db| conversations(db, &query))
    }

    fn turns<'a>(
        &'a self,
        scope: &'a Scope,
        context_id: &'a str,
        before: Option<&'a str>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Exchange>> {
        let scope = scope.clone();
        let context_id = context_id.to_owned();
        let before = before.map(str::to_owned);
        self.query(move |db| turns(db, &scope, &context_id, before.as_deref(), limit))
    }

    fn has_backlog(&self) -> StoreFuture<'_, bool> {
        self.query(|db| {
            Ok(db.prepare_cached("SELECT 1 FROM search_marks LIMIT 1 OFFSET ?")?.exists([BACKLOG_MARKS])?)
        })
    }

    fn unindexed(&self) -> StoreFuture<'_, u64> {
        self.query(|db| Ok(db.query_row("SELECT count(DISTINCT task) FROM search_marks", [], |row| row.get(0))?))
    }

    fn take_marked(&self) -> StoreFuture<'_, Vec<Draft>> {
        self.query(take_marked)
    }

    fn save_documents(&self, documents: Vec<Document>) -> StoreFuture<'_, ()> {
        // Spelled on the caller's thread, so that the one writer has less to do.
        let spelled = Vec::from_iter(documents.into_iter().map(|document| (document.spelled_terms(), document)));
        Box::pin(self.writer.write(Urgency::Ordinary, spelled, |db, spelled| save(db, spelled)))
    }
}

/// Marks the task with this row id, if its change of head needs that.
pub(super) fn mark(db: &Connection, task: i64, before: Option<TaskHead>, head: TaskHead) -> Result<(), Error> {
    if needs_mark(before, head) {
        db.prepare_cached("INSERT OR IGNORE INTO search_marks VALUES (?, ?)")?.execute(params![task, head.seq])?;
    }
    Ok(())
}

/// The exchange in a result that has a task's `name`, `state`, `updated` and `seq`.
fn exchange_in(scope: &Scope, row: &Row<'_>) -> rusqlite::Result<Exchange> {
    Ok(Exchange {
        key: scope.task(row.get::<_, Arc<str>>("name")?),
        state: state_column::decode(row.get("state")?).visible(),
        updated: row.get("updated")?,
        seq: row.get("seq")?,
    })
}

fn search(db: &Connection, query: &SearchQuery) -> Result<Vec<Match>, Error> {
    let created = query.created();
    let mut select_rows = db.prepare_cached(&format!(
        "SELECT min(block) << {BLOCK_BITS}, (max(block) + 1) << {BLOCK_BITS} FROM search_blocks
         WHERE block >= (SELECT min(task) >> {BLOCK_BITS} FROM search_documents) AND latest >= ? AND earliest < ?"
    ))?;
    let rows: (Option<i64>, Option<i64>) = select_rows.query_row([created.start, created.end], |row| row.try_into())?;
    let (Some(first), Some(end)) = rows else { return Ok(Vec::new()) };
    let end = end.min(query.before.unwrap_or(i64::MAX));

    let mut select = db.prepare_cached(
        "SELECT agent, tenant, caller, name, state, updated, tasks.seq, task FROM search_terms
         CROSS JOIN search_documents ON task = search_terms.rowid
         CROSS JOIN tasks ON tasks.id = task CROSS JOIN scopes ON scopes.id = scope
         WHERE search_terms MATCH ? AND search_terms.rowid >= ? AND search_terms.rowid < ?
           AND created >= ? AND created < ?
         ORDER BY search_terms.rowid DESC",
    )?;
    let condition = query.condition().spelled(" AND ", " OR ");
    let matches = select.query_map(params![condition, first, end, created.start, created.end], |row| {
        Ok(Match { position: row.get("task")?, exchange: exchange_in(&scope_in(row)?, row)? })
    })?;
    Ok(matches.take(query.limit).collect::<Result<_, _>>()?)
}

/// Reads the caller's index, or else merges those of the agents, or else reads that of all conversations.
fn conversations(db: &Connection, query: &ConversationQuery) -> Result<Vec<ConversationSummary>, Error> {
    let (whose, names) = match (&query.owners.caller, &query.owners.agents) {
        (Some(caller), _) => ("threads.caller = ?", BTreeSet::from([Some(&**caller)])),
        (None, Some(agents)) => ("threads.agent = ?", agents.iter().map(|agent| Some(&**agent)).collect()),
        (None, None) => ("? IS NULL", BTreeSet::from([None])),
    };
    let mut select = db.prepare_cached(&format!(
        "SELECT scopes.agent, tenant, scopes.caller, updated, threads.id FROM threads CROSS JOIN scopes ON scopes.id = scope
         WHERE {whose} AND (updated, threads.id) < (?, ?) ORDER BY updated DESC, threads.id DESC"
    ))?;
    let end = query.upper_bound();
    let mut page: Vec<(ConversationCursor, Scope)> = Vec::new();
    for name in names {
        let full = page.len().saturating_add(query.limit);
        let mut rows = select.query(params![name, end.updated, end.number])?;
        while page.len() < full
            && let Some(row) = rows.next()?
        {
            let scope = scope_in(row)?;
            if query.owners.include(&scope) {
                page.push((ConversationCursor { updated: row.get(3)?, number: row.get(4)? }, scope));
            }
        }
    }
    page.sort_by_key(|(cursor, _)| Reverse(*cursor));
    page.iter().take(query.limit).map(|(cursor, scope)| summarize(db, *cursor, scope)).collect()
}

fn summarize(db: &Connection, cursor: ConversationCursor, scope: &Scope) -> Result<ConversationSummary, Error> {
    let mut select = db.prepare_cached("SELECT scope, context, first, turns FROM threads WHERE id = ?")?;
    let (scope_id, context_id, first_id, turns): (i64, Arc<str>, i64, u64) =
        select.query_row([cursor.number], |row| row.try_into())?;
    let end = |order: &str| {
        let mut select = db.prepare_cached(&format!(
            "SELECT name, state, updated, seq FROM tasks INDEXED BY tasks_by_context
             WHERE scope = ? AND context = ? ORDER BY updated {order}, name {order} LIMIT 1"
        ))?;
        select.query_row(params![scope_id, context_id], |row| exchange_in(scope, row))
    };
    let mut select =
        db.prepare_cached("SELECT name, state, updated, seq FROM tasks WHERE id = ? AND scope = ? AND context = ?")?;
    let first = select.query_row(params![first_id, scope_id, context_id], |row| exchange_in(scope, row)).optional()?;
    let first = first.map_or_else(|| end("ASC"), Ok)?;
    Ok(ConversationSummary { cursor, turns, first, latest: end("DESC")?, context_id })
}

fn turns(
    db: &Connection,
    scope: &Scope,
    context_id: &str,
    before: Option<&str>,
    limit: usize,
) -> Result<Vec<Exchange>, Error> {
    let mut select = db.prepare_cached(
        "SELECT name, state, updated, seq FROM tasks INDEXED BY tasks_by_context
         WHERE scope = ? AND context = ? AND coalesce(name < ?, true) ORDER BY name DESC LIMIT ?",
    )?;
    let given = params![find_scope(db, scope)?, context_id, before, sql_limit(limit)];
    Ok(select.query_map(given, |row| exchange_in(scope, row))?.collect::<Result<_, _>>()?)
}

fn take_marked(db: &Connection) -> Result<Vec<Draft>, Error> {
    let mut select = db.prepare_cached(
        "SELECT agent, tenant, caller, name, state, updated, seq, context, task
         FROM (SELECT DISTINCT task FROM search_marks ORDER BY task DESC LIMIT ?)
         CROSS JOIN tasks ON tasks.id = task CROSS JOIN scopes ON scopes.id = scope ORDER BY task DESC",
    )?;
    let mut select_log = db.prepare_cached("SELECT body FROM entries WHERE task = ? ORDER BY last")?;
    let mut drafts = Vec::new();
    let mut marked = select.query([BATCH_MARKS])?;
    let mut batch_bytes = 0;
    while batch_bytes < BATCH_LOG_BYTES
        && let Some(row) = marked.next()?
    {
        let task = row.get("task")?;
        let draft = drafts.push_mut(Draft::new(task, exchange_in(&scope_in(row)?, row)?, row.get("context")?));
        let bytes = stored_bytes(db, task, 0, Artifacts::Read)?;
        if bytes <= SMALL_LOG_BYTES {
            batch_bytes += bytes;
            draft.add_rows(select_log.query_map([task], |row| row.get(0))?.collect::<Result<Vec<Vec<u8>>, _>>()?);
        }
    }
    Ok(drafts)
}

fn save(db: &Connection, documents: &[(String, Document)]) -> Result<(), Error> {
    let mut saved = Vec::new();
    for (terms, document) in documents {
        if save_row(db, document)? {
            saved.push((terms, document));
        }
    }
    figures::add(db, saved.iter().map(|(_, document)| *document))?;
    // The terms come last and together, because FTS5 writes a segment whenever another statement takes a savepoint.
    let mut insert = db.prepare_cached("INSERT OR REPLACE INTO search_terms (rowid, terms) VALUES (?, ?)")?;
    for (terms, document) in saved {
        insert.execute(params![document.position, terms])?;
    }
    Ok(())
}

/// Writes all of a document but its terms. False if it is not to be saved.
fn save_row(db: &Connection, document: &Document) -> Result<bool, Error> {
    let task = document.position;
    // A purged task's row id is used again, so the name is compared too.
    let mut select = db.prepare_cached(
        "SELECT search_documents.seq, final FROM tasks LEFT JOIN search_documents ON task = id
         WHERE id = ? AND name = ?",
    )?;
    let found: Option<(Option<Seq>, Option<bool>)> =
        select.query_row(params![task, document.key.id], |row| row.try_into()).optional()?;
    let Some((old_seq, was_final)) = found else { return Ok(false) };
    db.prepare_cached("DELETE FROM search_marks WHERE task = ? AND seq <= ?")?.execute(params![task, document.seq])?;
    if document.terms.is_empty() || was_final == Some(true) || old_seq >= Some(document.seq) {
        return Ok(false);
    }

    let mut upsert_thread = db.prepare_cached(
        "INSERT INTO threads (scope, context, agent, caller, first, updated, turns)
         SELECT scope, context, ?4, ?5, ?1, ?2, 1 FROM tasks WHERE id = ?1
         ON CONFLICT DO UPDATE SET first = min(first, ?1), updated = max(updated, ?2), turns = turns + ?3 RETURNING id",
    )?;
    let scope = &document.key.scope;
    let given = params![task, document.updated, old_seq.is_none(), scope.agent, scope.caller];
    let thread: i64 = upsert_thread.query_row(given, |row| row.get(0))?;
    let mut upsert = db.prepare_cached(
        "INSERT INTO search_documents (task, seq, created, final, thread) VALUES (?1, ?2, ?3, ?4, ?5)
         ON CONFLICT DO UPDATE SET seq = ?2, created = ?3, final = ?4",
    )?;
    upsert.execute(params![task, document.seq, document.created, document.is_final, thread])?;
    let mut widen_block = db.prepare_cached(
        "INSERT INTO search_blocks VALUES (?1, ?2, ?2)
         ON CONFLICT DO UPDATE SET earliest = min(earliest, ?2), latest = max(latest, ?2)",
    )?;
    widen_block.execute([task >> BLOCK_BITS, document.created])?;
    Ok(true)
}
