//! [`TaskIndex`] in Postgres.
//!
//! The table `counts` says which scopes there are. Some conditions have needless arithmetic, such as
//! `state + 0`, so that the planner uses neither an index nor its statistics for them.

use std::sync::Arc;

use a2ax_proto::{Json, TaskState, Timestamp};
use tokio_postgres::Row;

use super::{
    Postgres, columns,
    pool::{Pool, params},
};
use crate::{
    Conversation, ConversationUpdate, Error, IndexedTask, Page, PageCursor, PausedPage, PausedQuery, Query, Scope,
    Snapshot, StoreFuture, TaskGroup, TaskIndex, TaskKey,
    erase::is_stub,
    page::{FEW_TASKS, PausedList},
    rows,
    snapshot::Artifacts,
    state_column::{self, AUTH_REQUIRED, HIDDEN, INPUT_REQUIRED},
};

impl TaskIndex for Postgres {
    fn list<'a>(&'a self, scope: &'a Scope, query: Query) -> StoreFuture<'a, Page> {
        Box::pin(until_whole(move || list(&self.pool, scope, query.clone())))
    }

    fn paused(&self, query: PausedQuery) -> StoreFuture<'_, PausedPage> {
        Box::pin(until_whole(move || paused(&self.pool, query.clone())))
    }

    fn pauses(&self, query: PausedQuery) -> StoreFuture<'_, Vec<IndexedTask>> {
        Box::pin(async move {
            paused_heads(&self.pool, &PausedQuery { max_bytes: None, ..query.clone() }, query.limit)
                .await?
                .iter()
                .map(indexed_in)
                .collect()
        })
    }

    fn count_by_state(&self, caller: Option<Arc<str>>) -> StoreFuture<'_, Vec<(TaskGroup, u64)>> {
        Box::pin(count_by_state(&self.pool, caller))
    }

    fn list_summaries(
        &self,
        groups: Vec<TaskGroup>,
        after: Option<PageCursor>,
        limit: usize,
    ) -> StoreFuture<'_, Vec<IndexedTask>> {
        Box::pin(list_summaries(&self.pool, groups, after, limit))
    }

    fn find(&self, agent: Arc<str>, id: Arc<str>) -> StoreFuture<'_, Option<TaskKey>> {
        Box::pin(async move {
            let sql = "SELECT agent, tenant, caller, name FROM a2ax.tasks
                       WHERE scope || name = ANY (array(SELECT DISTINCT scope || $2 FROM a2ax.counts)) AND agent = $1";
            let rows = self.pool.query(sql, params![agent.as_bytes(), id.as_bytes()]).await?;
            rows.first().map(columns::task_in).transpose()
        })
    }

    fn conversation<'a>(&'a self, scope: &'a Scope, context_id: &'a str) -> StoreFuture<'a, Option<Conversation>> {
        Box::pin(async move {
            let sql = "SELECT state, updated FROM a2ax.conversations WHERE key = sha256($1 || $2)";
            let rows = self.pool.query(sql, params![columns::scope_key(scope), context_id.as_bytes()]).await?;
            let Some(row) = rows.first() else { return Ok(None) };
            Conversation::from_columns(row.try_get("state")?, row.try_get("updated")?).map(Some)
        })
    }

    fn update_conversation<'a>(
        &'a self,
        scope: &'a Scope,
        context_id: &'a str,
        update: ConversationUpdate,
    ) -> StoreFuture<'a, Option<Json>> {
        Box::pin(async move {
            let sql = "INSERT INTO a2ax.conversations SELECT $1, sha256($2 || $6), $3, $4, $5, $6, $7 FROM a2ax.durably()
                       ON CONFLICT (key) DO UPDATE SET updated = excluded.updated,
                           state = CASE WHEN $8 THEN excluded.state ELSE coalesce(conversations.state, excluded.state) END
                       RETURNING state";
            let now = Timestamp::now().as_microsecond();
            let key = columns::scope_key(scope);
            let [agent, tenant, caller] = [&scope.agent, &scope.tenant, &scope.caller].map(|name| name.as_bytes());
            let state = update.state().map(|state| state.as_str().as_bytes());
            let given = params![now, key, agent, tenant, caller, context_id.as_bytes(), state, update.overwrites()];
            let rows = self.pool.query(sql, given).await?;
            let Some(row) = rows.first() else { return Ok(None) };
            Ok(Conversation::from_columns(row.try_get("state")?, now)?.state)
        })
    }

    fn has_context<'a>(&'a self, scope: &'a Scope, context_id: &'a str) -> StoreFuture<'a, bool> {
        Box::pin(async move {
            // The order keeps the planner from scanning the table in the hope of an early match.
            let sql = "SELECT FROM a2ax.conversations WHERE key = sha256($1 || $2)
                       UNION ALL (SELECT FROM a2ax.tasks WHERE sha256(scope || context) = sha256($1 || $2)
                                  ORDER BY updated, name LIMIT 1)
                       LIMIT 1";
            let rows = self.pool.query(sql, params![columns::scope_key(scope), context_id.as_bytes()]).await?;
            Ok(!rows.is_empty())
        })
    }
}

/// A page's heads and its logs come from two statements, and a write in between may erase part of it.
enum Read<T> {
    Whole(T),
    Torn(T),
}

/// How often a page is read before a torn one will do.
const PAGE_ATTEMPTS: usize = 5;

async fn until_whole<T, F: Future<Output = Result<Read<T>, Error>>>(read: impl Fn() -> F) -> Result<T, Error> {
    let mut attempt = 1;
    loop {
        match read().await? {
            Read::Torn(_) if attempt < PAGE_ATTEMPTS => attempt += 1,
            Read::Whole(page) | Read::Torn(page) => return Ok(page),
        }
    }
}

/// Whether a log has gone since its head was read, or its checkpoint was superseded.
fn is_torn(folded: &[Option<Snapshot>]) -> bool {
    folded.iter().any(|found| found.as_ref().is_none_or(|found| found.checkpoint.as_ref().is_some_and(is_stub)))
}

/// Limits a query that is in the order of an index. The inner limit is hidden from the planner, so that it
/// follows the index however few rows it expects. The outer one keeps the estimated cost from growing
/// with the table, until Postgres would compile the statement on every call (JIT).
pub(super) fn first_rows(ordered: &str, limit: &str) -> String {
    format!("SELECT * FROM ({ordered} LIMIT (SELECT {limit})) AS first_rows LIMIT {limit}")
}

/// Selects a page of heads, each with the total. If the page is empty, it gives one row that has
/// only the total.
fn list_sql(query: &Query) -> String {
    // Without the arithmetic, the planner would guess that few tasks match, and read them all.
    let by_state = format!("coalesce(state = $4, true) AND state + $5::int > {HIDDEN}");
    let newest = |matching: &str| {
        let ordered = format!(
            "SELECT id, seq, name, context, updated {matching} AND updated >= $2 AND (updated, name) < ($6, $7)
             ORDER BY updated DESC, name DESC"
        );
        first_rows(&ordered, "$8")
    };
    let (total, page) = if query.context_id.is_some() {
        let matching = format!("FROM a2ax.tasks WHERE sha256(scope || context) = sha256($1 || $3) AND {by_state}");
        (format!("SELECT count(*) {matching} AND updated >= $2"), newest(&matching))
    } else {
        let groups = format!(
            "(SELECT state AS wanted, sum(tasks) AS kept FROM a2ax.counts WHERE scope = $1 AND {by_state}
              GROUP BY state HAVING sum(tasks) > 0) AS groups"
        );
        let matching = match query.since {
            None => "kept".to_owned(),
            Some(_) => format!("a2ax.count_since($1 || int8send(wanted), kept::bigint, $2, {FEW_TASKS})"),
        };
        let total = format!("SELECT coalesce(sum({matching}), 0)::bigint FROM {groups}");
        let newest = newest("FROM a2ax.tasks WHERE scope || int8send(state) = $1 || int8send(wanted)");
        let merged = "ORDER BY updated DESC, name DESC LIMIT $8";
        (total, format!("SELECT found.* FROM {groups}, LATERAL ({newest}) AS found {merged}"))
    };
    let total = if query.counted { &total } else { "SELECT 0::bigint" };
    let bytes = bytes_sql("page.id", query.max_bytes, query.wanted_artifacts());
    format!(
        "SELECT *, {bytes} FROM ({total}) AS counted (total) LEFT JOIN ({page}) AS page ON true ORDER BY updated DESC, name DESC"
    )
}

/// The column `bytes`, with the size of a task's rows if the page has a bound to hold them to.
fn bytes_sql(task: &str, max_bytes: Option<usize>, artifacts: Artifacts) -> String {
    if max_bytes.is_none() {
        return "0::bigint AS bytes".to_owned();
    }
    let wanted = if artifacts == Artifacts::Read { "true" } else { "NOT skippable" };
    format!("(SELECT coalesce(sum(octet_length(body)), 0) FROM a2ax.entries WHERE task = {task} AND {wanted}) AS bytes")
}

async fn list(pool: &Pool, scope: &Scope, mut query: Query) -> Result<Read<Page>, Error> {
    let (updated, name) = PageCursor::upper_bound(query.after.as_ref());
    let given = params![
        columns::scope_key(scope),
        query.since_microsecond(),
        query.context_id.as_deref().map(str::as_bytes),
        query.state.map(|state| state as i64),
        query.matches_hidden(),
        updated,
        name.as_bytes(),
        columns::signed(query.limit.saturating_add(1)),
    ];
    let mut heads = pool.query(&list_sql(&query), given).await?;
    let total = heads.first().map_or(Ok(0), |row| columns::unsigned(row, "total"))?;
    heads.retain(|row| row.try_get::<_, i64>("id").is_ok());
    query.fit(heads.iter().map(|head| columns::size(head, "bytes")))?;

    let on_page = &heads[..query.limit.min(heads.len())];
    let folded = fold(pool, on_page, query.wanted_artifacts(), query.max_size).await?;
    let as_read = if is_torn(&folded) { Read::Torn } else { Read::Whole };
    let mut folded = folded.into_iter();
    let mut matches = Vec::new();
    for head in &heads {
        let cursor = PageCursor { updated: head.try_get("updated")?, id: columns::text(head, "name")? };
        match folded.next() {
            Some(Some(snapshot)) => matches.push((cursor, snapshot)),
            // It was purged meanwhile. The page gets shorter, so that no unread task moves into it.
            Some(None) => query.limit -= 1,
            // It was not read because it is past the page's end, and only shows that there is more.
            None => matches.push((cursor, Snapshot::default())),
        }
    }
    query.fill(total, matches, Ok).map(as_read)
}

/// Up to `limit` heads of the matching tasks.
async fn paused_heads(pool: &Pool, query: &PausedQuery, limit: usize) -> Result<Vec<Row>, Error> {
    let is_paused = format!("state IN ({INPUT_REQUIRED}, {AUTH_REQUIRED})");
    let by_index = match query.list() {
        PausedList::All => is_paused,
        PausedList::Agent(_) => format!("{is_paused} AND sha256(agent) = sha256($3)"),
        PausedList::Caller(_) => format!("{is_paused} AND sha256(caller) = sha256($4)"),
        PausedList::AuthRequired => format!("state + 0 = {AUTH_REQUIRED}"),
    };
    let ordered = format!(
        "SELECT id, seq, agent, tenant, caller, name, context, state, updated FROM a2ax.tasks
         WHERE {by_index} AND (updated, name) >= ($1, $2)
           AND coalesce(agent = $3, true) AND coalesce(caller = $4, true) AND coalesce(state = $5, true)
         ORDER BY updated, name"
    );
    let bytes = bytes_sql("page.id", query.max_bytes, query.wanted_artifacts());
    let sql = format!("SELECT *, {bytes} FROM ({}) AS page ORDER BY updated, name", first_rows(&ordered, "$6"));
    let (updated, name) = PageCursor::lower_bound(query.from.as_ref());
    let agent = query.agent.as_deref().map(str::as_bytes);
    let caller = query.caller.as_deref().map(str::as_bytes);
    let state = query.state.map(|state| state as i64);
    Ok(pool.query(&sql, params![updated, name.as_bytes(), agent, caller, state, columns::signed(limit)]).await?)
}

async fn paused(pool: &Pool, mut query: PausedQuery) -> Result<Read<PausedPage>, Error> {
    let heads = paused_heads(pool, &query, query.limit.saturating_add(1)).await?;
    query.fit(heads.iter().map(|head| columns::size(head, "bytes")))?;
    let on_page = &heads[..query.limit.min(heads.len())];
    let folded = fold(pool, on_page, query.wanted_artifacts(), PausedQuery::PAGE_BYTES).await?;
    let as_read = if is_torn(&folded) { Read::Torn } else { Read::Whole };
    let mut folded = folded.into_iter();
    let mut matches = Vec::new();
    for head in &heads {
        matches.push((head.try_get("updated")?, columns::task_in(head)?, folded.next().flatten()));
    }
    query.fill(matches, Ok).map(as_read)
}

async fn count_by_state(pool: &Pool, caller: Option<Arc<str>>) -> Result<Vec<(TaskGroup, u64)>, Error> {
    // The counts have only a scope's hash, so its names come from one of its tasks.
    let sql = format!(
        "SELECT agent, tenant, caller, name, state, tasks FROM (
             SELECT scope, state, sum(tasks)::bigint AS tasks FROM a2ax.counts
             WHERE state > {HIDDEN} GROUP BY scope, state HAVING sum(tasks) > 0
         ) AS counted, LATERAL (
             SELECT agent, tenant, caller, name FROM a2ax.tasks
             WHERE scope = counted.scope ORDER BY updated DESC, name DESC LIMIT 1
         ) AS named WHERE coalesce(caller = $1, true)"
    );
    let mut groups = Vec::new();
    for row in pool.query(&sql, params![caller.as_deref().map(str::as_bytes)]).await? {
        if let Some(state) = visible_state_in(&row)? {
            let scope = columns::task_in(&row)?.scope;
            groups.push((TaskGroup { scope, state }, columns::unsigned(&row, "tasks")?));
        }
    }
    Ok(groups)
}

async fn list_summaries(
    pool: &Pool,
    groups: Vec<TaskGroup>,
    after: Option<PageCursor>,
    limit: usize,
) -> Result<Vec<IndexedTask>, Error> {
    let newest = "SELECT agent, tenant, caller, name, state, updated, seq FROM a2ax.tasks
                  WHERE scope || int8send(state) = whose || int8send(wanted) AND (updated, name) < ($3, $4)
                  ORDER BY updated DESC, name DESC";
    let page = first_rows(newest, "$5");
    // Only the groups whose newest tasks are the newest can be on the page, so only those are read further.
    let sql = format!(
        "SELECT found.* FROM (
             SELECT whose, wanted FROM unnest($1, $2) AS asked (whose, wanted), LATERAL ({newest} LIMIT 1) AS leader
             ORDER BY updated DESC, name DESC LIMIT $5
         ) AS leaders, LATERAL ({page}) AS found ORDER BY updated DESC, name DESC LIMIT $5"
    );
    let scopes: Vec<_> = groups.iter().map(|group| columns::scope_key(&group.scope)).collect();
    let states: Vec<_> = groups.iter().map(|group| group.state as i64).collect();
    let (updated, name) = PageCursor::upper_bound(after.as_ref());
    let found = pool.query(&sql, params![scopes, states, updated, name.as_bytes(), columns::signed(limit)]).await?;
    found.iter().map(indexed_in).collect()
}

fn indexed_in(row: &Row) -> Result<IndexedTask, Error> {
    Ok(IndexedTask {
        key: columns::task_in(row)?,
        state: visible_state_in(row)?.unwrap_or_default(),
        updated: row.try_get("updated")?,
        seq: columns::unsigned(row, "seq")?,
    })
}

fn visible_state_in(row: &Row) -> Result<Option<TaskState>, Error> {
    Ok(state_column::decode(row.try_get("state")?).visible())
}

/// Folds each task's log as far as its head reached, in one statement. A task that was purged
/// meanwhile is `None`. It stops after the task that takes the total size past `max_size`.
async fn fold(
    pool: &Pool,
    heads: &[Row],
    artifacts: Artifacts,
    max_size: usize,
) -> Result<Vec<Option<Snapshot>>, Error> {
    if heads.is_empty() {
        return Ok(Vec::new());
    }
    // `OFFSET 0` keeps the planner from flattening the subquery, so each log is read by its index.
    let sql = "SELECT place, body FROM unnest($1, $2) WITH ORDINALITY AS head (id, seq, place), LATERAL (
                   SELECT last, body FROM a2ax.entries
                   WHERE task = head.id AND last <= head.seq AND ($3 OR NOT skippable) OFFSET 0
               ) AS log ORDER BY place, last";
    let column = |name| heads.iter().map(|head| head.try_get(name)).collect::<Result<Vec<i64>, _>>();
    let mut found = pool.stream(sql, params![column("id")?, column("seq")?, artifacts == Artifacts::Read]).await?;
    let mut next = found.next().await?;
    let mut folded = Vec::new();
    let mut size = 0_usize;
    for (place, head) in (1_i64..).zip(heads) {
        if size > max_size {
            found.close_connection();
            break;
        }
        let mut snapshot = Snapshot::new(&*columns::text(head, "name")?, &*columns::text(head, "context")?);
        while let Some(row) = next.take_if(|row| row.try_get("place").is_ok_and(|of_row: i64| of_row == place)) {
            rows::fold_into(&mut snapshot, row.try_get("body")?, artifacts)?;
            next = found.next().await?;
        }
        size = size.saturating_add(snapshot.size);
        folded.push(if snapshot.seq > 0 { Some(snapshot) } else { None });
    }
    Ok(folded)
}
