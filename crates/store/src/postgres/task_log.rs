//! The SQL that reads task logs.

use std::sync::Arc;

use a2ax_proto::TaskState;
use tokio_postgres::Row;

use super::{
    columns,
    pool::{Pool, params},
};
use crate::{
    Batch, Entry, Error, Page, PageCursor, PausedPage, PausedQuery, Query, Scope, Seq, Snapshot, TaskKey, rows,
};

pub(super) async fn load(pool: &Pool, task: &TaskKey) -> Result<Option<Snapshot>, Error> {
    let sql = "WITH head AS (SELECT id, context FROM a2ax.tasks WHERE scope || name = $1)
               SELECT 0 AS last, context AS body FROM head
               UNION ALL SELECT last, body FROM a2ax.entries WHERE task = (SELECT id FROM head) ORDER BY last";
    let mut found = pool.stream(sql, params![columns::task(task)]).await?;
    let Some(head) = found.next().await? else { return Ok(None) };
    let mut snapshot = Snapshot::new(&*task.id, &*columns::text(&head, "body")?);
    while let Some(row) = found.next().await? {
        rows::decode(row.try_get("body")?)?.for_each(|entry| snapshot.apply(entry));
    }
    Ok(Some(snapshot))
}

/// As many rows as fit a bound, since each read costs a round trip.
pub(super) async fn read(pool: &Pool, task: &TaskKey, after: Seq) -> Result<Option<Batch>, Error> {
    let sql = "SELECT last, body FROM a2ax.tasks LEFT JOIN LATERAL (
                   SELECT last, body, sum(octet_length(body)) OVER (ORDER BY last) - octet_length(body) AS before
                   FROM a2ax.entries WHERE task = tasks.id AND last > $2 ORDER BY last LIMIT 64
               ) AS next ON before < $3
               WHERE scope || name = $1 ORDER BY last";
    let found =
        pool.query(sql, params![columns::task(task), columns::signed(after), columns::signed(rows::ROW_BYTES)]).await?;
    let Some(last) = found.last().ok_or(Error::Gone)?.try_get::<_, Option<i64>>("last")? else { return Ok(None) };
    let mut entries = Vec::new();
    for row in &found {
        entries.extend(rows::decode(row.try_get("body")?)?);
    }
    Ok(Some(Batch { after: last.unsigned_abs().saturating_sub(entries.len() as Seq), entries: Arc::from(entries) }))
}

pub(super) async fn list(pool: &Pool, scope: &Scope, query: &Query) -> Result<Page, Error> {
    let place = match (&query.context_id, query.state) {
        (Some(_), _) => "sha256(scope || context) = sha256($1 || $3)",
        (None, None | Some(TaskState::Completed)) => "scope = $1",
        (None, Some(_)) => "scope || int8send(state) = $1 || int8send($4) AND state <> 3",
    };
    // The arithmetic keeps the planner from guessing that few tasks match, and reading them all.
    let wanted = "coalesce(state = $4, true) AND state + $5::int > 0";
    let matching = format!("FROM a2ax.tasks WHERE {place} AND updated >= $2 AND {wanted}");
    let total = match (&query.context_id, query.since) {
        _ if !query.counted => "SELECT 0::bigint".to_owned(),
        (None, None) => {
            format!("SELECT coalesce(sum(tasks), 0)::bigint FROM a2ax.counts WHERE scope = $1 AND {wanted}")
        }
        _ => format!("SELECT count(*) {matching}"),
    };
    let sql = format!(
        "SELECT * FROM ({total}) AS counted (total) LEFT JOIN (
             SELECT id, seq, name, context, updated {matching} AND (updated, name) < ($6, $7)
             ORDER BY updated DESC, name DESC LIMIT (SELECT $8)
         ) AS page ON true ORDER BY updated DESC, name DESC"
    );
    let (updated, name) = query.after.as_ref().map_or((i64::MAX, ""), |after| (after.updated, &after.id));
    let given = params![
        columns::scope(scope),
        query.since_microsecond(),
        query.context_id.as_deref().map(str::as_bytes),
        query.state.map(|state| state as i64),
        query.hidden,
        updated,
        name.as_bytes(),
        columns::signed(query.limit.saturating_add(1)),
    ];
    let mut heads = pool.query(&sql, given).await?;
    let total = heads.first().map_or(Ok(0), |row| columns::unsigned(row, "total"))?;
    heads.retain(|row| row.try_get::<_, i64>("id").is_ok());

    let page = &heads[..query.limit.min(heads.len())];
    let mut folded = fold(pool, page, query.artifacts, query.max_size).await?.into_iter();
    let mut matches = Vec::new();
    for head in &heads {
        // Those that were not read are past the page's end, and only show that there is more.
        if let Some(snapshot) = folded.next().unwrap_or_else(|| Some(Snapshot::default())) {
            matches
                .push((PageCursor { updated: head.try_get("updated")?, id: columns::text(head, "name")? }, snapshot));
        }
    }
    let limit = query.limit.min(matches.len().saturating_sub(heads.len() - page.len()));
    Query { limit, ..query.clone() }.fill(total, matches, Ok)
}

pub(super) async fn paused(pool: &Pool, query: &PausedQuery) -> Result<PausedPage, Error> {
    let sql = "SELECT id, seq, agent, tenant, caller, name, context, updated FROM a2ax.tasks
               WHERE state IN (6, 8) AND (updated, name) >= ($1, $2)
                 AND coalesce(agent = $3, true) AND coalesce(caller = $4, true)
               ORDER BY updated, name LIMIT $5";
    let (updated, name) = query.from.as_ref().map_or((i64::MIN, ""), |from| (from.updated, &from.id));
    let [agent, caller] = [&query.agent, &query.caller].map(|name| name.as_deref().map(str::as_bytes));
    let limit = columns::signed(query.limit.saturating_add(1));
    let heads = pool.query(sql, params![updated, name.as_bytes(), agent, caller, limit]).await?;
    let page = &heads[..query.limit.min(heads.len())];
    let mut folded = fold(pool, page, false, PausedQuery::PAGE_BYTES).await?.into_iter();
    let matches =
        heads.iter().map(|head| Ok((head.try_get("updated")?, columns::task_in(head)?, folded.next().flatten())));
    query.fill(matches.collect::<Result<Vec<_>, Error>>()?, Ok)
}

/// Only rows that add up to nothing go, so this changes no count whatever is written meanwhile.
pub(super) async fn forget_empty_scopes(pool: &Pool) -> Result<(), Error> {
    let sql = "WITH locked AS (
                   SELECT scope, state, shard, tasks FROM a2ax.counts
                   WHERE scope IN (SELECT scope FROM a2ax.counts GROUP BY scope HAVING sum(tasks) = 0)
                   FOR UPDATE SKIP LOCKED
               ), summed AS (SELECT *, sum(tasks) OVER (PARTITION BY scope, state) AS together FROM locked)
               DELETE FROM a2ax.counts
               WHERE (scope, state, shard) IN (SELECT scope, state, shard FROM summed WHERE together = 0)";
    Ok(pool.query(sql, params![]).await.map(drop)?)
}

/// The tasks in `heads` as they were when those were read, or `None` for one that was purged
/// since. It stops after the task that takes their size past `max_size`.
async fn fold(pool: &Pool, heads: &[Row], artifacts: bool, max_size: usize) -> Result<Vec<Option<Snapshot>>, Error> {
    if heads.is_empty() {
        return Ok(Vec::new());
    }
    let sql = "SELECT place, body FROM unnest($1, $2) WITH ORDINALITY AS head (id, seq, place), LATERAL (
                   SELECT last, body FROM a2ax.entries
                   WHERE task = head.id AND last <= head.seq AND ($3 OR NOT skippable) OFFSET 0
               ) AS log ORDER BY place, last";
    let column = |name| heads.iter().map(|head| head.try_get(name)).collect::<Result<Vec<i64>, _>>();
    let mut found = pool.stream(sql, params![column("id")?, column("seq")?, artifacts]).await?;
    let (mut folded, mut size, mut next) = (Vec::new(), 0_usize, found.next().await?);
    for (place, head) in (1_i64..).zip(heads) {
        if size > max_size {
            found.hang_up();
            break;
        }
        let mut snapshot = Snapshot::new(&*columns::text(head, "name")?, &*columns::text(head, "context")?);
        while let Some(row) = next.take_if(|row| row.try_get("place").is_ok_and(|of: i64| of == place)) {
            let wanted = |entry: &Entry| artifacts || !matches!(entry, Entry::Artifact(_));
            rows::decode(row.try_get("body")?)?.filter(wanted).for_each(|entry| snapshot.apply(entry));
            next = found.next().await?;
        }
        size = size.saturating_add(snapshot.size);
        folded.push((snapshot.seq > 0).then_some(snapshot));
    }
    Ok(folded)
}
