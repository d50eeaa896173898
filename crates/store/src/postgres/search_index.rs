//! [`SearchIndex`] in Postgres, on a `tsvector` with a GIN index. `007_search.sql` has most of it.

use tokio_postgres::Row;

use super::{
    Postgres, columns,
    pool::{Pool, params},
    task_index::first_rows,
};
use crate::{
    ChangeFeed, ConversationCursor, ConversationQuery, ConversationSummary, Error, Exchange, Grain, Match, PageCursor,
    Scope, SearchIndex, SearchQuery, StoreFuture,
    search::{BACKLOG_MARKS, BATCH_MARKS, Document, Draft, SMALL_LOG_BYTES},
    state_column,
};

/// What [`exchange_in`] needs of a task.
const EXCHANGE: &str = "agent, tenant, caller, name, state, updated, seq";

impl SearchIndex for Postgres {
    fn search(&self, query: SearchQuery) -> StoreFuture<'_, Vec<Match>> {
        Box::pin(search(&self.pool, query))
    }

    fn conversations(&self, query: ConversationQuery) -> StoreFuture<'_, Vec<ConversationSummary>> {
        Box::pin(conversations(&self.pool, query))
    }

    fn turns<'a>(
        &'a self,
        scope: &'a Scope,
        context_id: &'a str,
        after: Option<PageCursor>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Exchange>> {
        Box::pin(async move {
            let ordered = format!(
                "SELECT {EXCHANGE} FROM a2ax.tasks
                 WHERE sha256(scope || context) = sha256($1 || $2) AND (updated, name) < ($3, $4)
                 ORDER BY updated DESC, name DESC"
            );
            let (updated, name) = PageCursor::upper_bound(after.as_ref());
            let given = params![
                columns::scope_key(scope),
                context_id.as_bytes(),
                updated,
                name.as_bytes(),
                columns::signed(limit)
            ];
            self.pool.query(&first_rows(&ordered, "$5"), given).await?.iter().map(exchange_in).collect()
        })
    }

    fn has_backlog(&self) -> StoreFuture<'_, bool> {
        Box::pin(async {
            let sql = "SELECT FROM a2ax.search_marks ORDER BY task LIMIT 1 OFFSET $1";
            Ok(!self.pool.query(sql, params![columns::signed(BACKLOG_MARKS)]).await?.is_empty())
        })
    }

    fn take_marked(&self) -> StoreFuture<'_, Vec<Draft>> {
        Box::pin(async {
            let me = *self.lease.id().await;
            let taken = self.pool.query("SELECT a2ax.take_search_lease($1)", params![me]).await?;
            match taken.first().map(|row| row.try_get(0)).transpose()?.flatten() {
                Some(true) => marked_tasks(&self.pool).await,
                Some(false) => {
                    // Another replica is changing the index, and may leave some marks to this one.
                    self.changes().note();
                    Ok(Vec::new())
                }
                None => Ok(Vec::new()),
            }
        })
    }

    fn save_documents(&self, documents: Vec<Document>) -> StoreFuture<'_, ()> {
        Box::pin(async move {
            let me = *self.lease.id().await;
            let numbers = |pick: fn(&Document) -> i64| Vec::from_iter(documents.iter().map(pick));
            let endings = documents.iter().map(|document| document.ending.as_ref());
            let given = params![
                me,
                numbers(|document| document.position),
                Vec::from_iter(documents.iter().map(|document| document.key.id.as_bytes())),
                numbers(|document| columns::signed(document.seq)),
                numbers(|document| document.created),
                numbers(|document| document.updated),
                Vec::from_iter(documents.iter().map(|document| document.is_final)),
                Vec::from_iter(documents.iter().map(Document::spelled_terms)),
                Vec::from_iter(endings.clone().map(|ending| Some(ending?.at.as_second()))),
                Vec::from_iter(endings.map(|ending| Some(ending?.figures.encode()))),
                Vec::from(Grain::ALL.map(Grain::seconds)),
                Vec::from(Grain::ALL.map(|grain| grain.first_kept(None))),
            ];
            self.pool
                .query("SELECT a2ax.save_documents($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)", given)
                .await?;
            Ok(())
        })
    }
}

fn exchange_in(row: &Row) -> Result<Exchange, Error> {
    Ok(Exchange {
        key: columns::task_in(row)?,
        state: state_column::decode(row.try_get("state")?).visible(),
        updated: row.try_get("updated")?,
        seq: columns::unsigned(row, "seq")?,
    })
}

async fn search(pool: &Pool, query: SearchQuery) -> Result<Vec<Match>, Error> {
    let sql = format!(
        "SELECT found.* FROM unnest((SELECT a2ax.search($1::tsquery, $2, $3, $4, $5))) AS page (task),
         LATERAL (SELECT id, {EXCHANGE} FROM a2ax.tasks WHERE id = page.task LIMIT 1) AS found ORDER BY id DESC"
    );
    let created = query.created();
    let condition = query.condition().spelled(" & ", " | ");
    let before = query.before.unwrap_or(i64::MAX);
    let rows =
        pool.query(&sql, params![condition, created.start, created.end, before, columns::signed(query.limit)]).await?;
    rows.iter().map(|row| Ok(Match { position: row.try_get("id")?, exchange: exchange_in(row)? })).collect()
}

/// Merges the newest conversations of each scope, as a list of tasks does.
async fn conversations(pool: &Pool, query: ConversationQuery) -> Result<Vec<ConversationSummary>, Error> {
    let newest = "SELECT key, updated AS active, number, turns FROM a2ax.threads
                  WHERE scope = whose AND (updated, number) < ($4, $5) ORDER BY updated DESC, number DESC";
    let of_scope = first_rows(newest, "$6");
    let end = |order: &str| {
        format!(
            "SELECT {EXCHANGE}, context FROM a2ax.tasks WHERE sha256(scope || context) = page.key
             ORDER BY updated {order}, name {order} LIMIT 1"
        )
    };
    let (first, latest) = (end("ASC"), end("DESC"));
    // Each conversation gives two rows: its first exchange, and then its latest.
    let sql = format!(
        "SELECT active, number, turns, ends.* FROM (
             SELECT found.* FROM (
                 SELECT whose FROM (SELECT DISTINCT scope AS whose FROM a2ax.counts) AS scopes,
                 LATERAL (
                     SELECT agent, tenant, caller FROM a2ax.tasks WHERE scope = whose ORDER BY updated, name LIMIT 1
                 ) AS named,
                 LATERAL ({newest} LIMIT 1) AS leader
                 WHERE coalesce(caller = $1, true) AND ($2 IS NULL OR agent = ANY ($2)) AND ($3 IS NULL OR tenant = ANY ($3))
                 ORDER BY active DESC, number DESC LIMIT $6
             ) AS leaders, LATERAL ({of_scope}) AS found ORDER BY active DESC, number DESC LIMIT $6
         ) AS page, LATERAL (({first}) UNION ALL ({latest})) AS ends
         ORDER BY active DESC, number DESC, updated, name"
    );
    fn as_bytes(names: &Option<Vec<String>>) -> Option<Vec<&[u8]>> {
        names.as_ref().map(|names| names.iter().map(String::as_bytes).collect())
    }
    let owners = &query.owners;
    let upper = query.upper_bound();
    let given = params![
        owners.caller.as_deref().map(str::as_bytes),
        as_bytes(&owners.agents),
        as_bytes(&owners.tenants),
        upper.updated,
        upper.number,
        columns::signed(query.limit),
    ];
    let rows = pool.query(&sql, given).await?;
    let summaries = rows.as_chunks().0.iter().map(|[first, latest]| {
        Ok(ConversationSummary {
            cursor: ConversationCursor { updated: first.try_get("active")?, number: first.try_get("number")? },
            context_id: columns::text(first, "context")?,
            turns: columns::unsigned(first, "turns")?,
            first: exchange_in(first)?,
            latest: exchange_in(latest)?,
        })
    });
    summaries.collect()
}

async fn marked_tasks(pool: &Pool) -> Result<Vec<Draft>, Error> {
    let given = params![columns::signed(BATCH_MARKS), columns::signed(SMALL_LOG_BYTES)];
    let mut rows = pool.stream("SELECT * FROM a2ax.marked_tasks($1, $2)", given).await?;
    let mut drafts = Vec::new();
    while let Some(row) = rows.next().await? {
        let draft =
            drafts.push_mut(Draft::new(row.try_get("id")?, exchange_in(&row)?, columns::text(&row, "context")?));
        draft.add_rows(row.try_get::<_, Option<Vec<&[u8]>>>("log")?.unwrap_or_default());
    }
    Ok(drafts)
}
