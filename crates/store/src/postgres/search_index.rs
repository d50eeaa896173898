//! [`SearchIndex`] in Postgres, on a `tsvector` with a GIN index. `007_search.sql` has most of it.

use tokio_postgres::Row;

use super::{
    Postgres, columns,
    pool::{Pool, params},
};
use crate::{
    ChangeFeed, ConversationCursor, ConversationQuery, ConversationSummary, Error, Exchange, Grain, Match, Scope,
    SearchIndex, SearchQuery, StoreFuture,
    search::{BACKLOG_MARKS, BATCH_LOG_BYTES, BATCH_MARKS, Document, Draft, SMALL_LOG_BYTES},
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
        before: Option<&'a str>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Exchange>> {
        Box::pin(async move {
            let sql = format!(
                "SELECT {EXCHANGE} FROM a2ax.tasks
                 WHERE sha256(scope || context) = sha256($1 || $2) AND coalesce(name < $3, true) ORDER BY name DESC LIMIT $4"
            );
            let before = before.map(str::as_bytes);
            let given = params![columns::scope_key(scope), context_id.as_bytes(), before, columns::signed(limit)];
            self.pool.query(&sql, given).await?.iter().map(exchange_in).collect()
        })
    }

    fn has_backlog(&self) -> StoreFuture<'_, bool> {
        Box::pin(async {
            let sql = "SELECT FROM a2ax.search_marks ORDER BY task LIMIT 1 OFFSET $1";
            Ok(!self.pool.query(sql, params![columns::signed(BACKLOG_MARKS)]).await?.is_empty())
        })
    }

    fn unindexed(&self) -> StoreFuture<'_, u64> {
        Box::pin(async {
            let rows =
                self.pool.query("SELECT count(DISTINCT task) AS tasks FROM a2ax.search_marks", params![]).await?;
            rows.first().map_or(Ok(0), |row| columns::unsigned(row, "tasks"))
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

async fn conversations(pool: &Pool, query: ConversationQuery) -> Result<Vec<ConversationSummary>, Error> {
    let sql = format!(
        "SELECT active, number, turns, latest.*, first.* FROM a2ax.list_threads($1, $2, $3, $4, $5, $6) AS page,
         LATERAL (SELECT {EXCHANGE}, context FROM a2ax.tasks WHERE id = page.latest LIMIT 1) AS latest,
         LATERAL (SELECT name, state, updated, seq FROM a2ax.tasks WHERE id = page.first LIMIT 1)
             AS first (first_name, first_state, first_updated, first_seq)
         ORDER BY active DESC, number DESC"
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
    rows.iter().map(conversation_in).collect()
}

fn conversation_in(row: &Row) -> Result<ConversationSummary, Error> {
    let latest = exchange_in(row)?;
    let first = Exchange {
        key: latest.key.scope.task(columns::text(row, "first_name")?),
        state: state_column::decode(row.try_get("first_state")?).visible(),
        updated: row.try_get("first_updated")?,
        seq: columns::unsigned(row, "first_seq")?,
    };
    Ok(ConversationSummary {
        cursor: ConversationCursor { updated: row.try_get("active")?, number: row.try_get("number")? },
        context_id: columns::text(row, "context")?,
        turns: columns::unsigned(row, "turns")?,
        first,
        latest,
    })
}

async fn marked_tasks(pool: &Pool) -> Result<Vec<Draft>, Error> {
    let given =
        params![columns::signed(BATCH_MARKS), columns::signed(SMALL_LOG_BYTES), columns::signed(BATCH_LOG_BYTES)];
    let mut rows = pool.stream("SELECT * FROM a2ax.marked_tasks($1, $2, $3)", given).await?;
    let mut drafts = Vec::new();
    while let Some(row) = rows.next().await? {
        let draft =
            drafts.push_mut(Draft::new(row.try_get("id")?, exchange_in(&row)?, columns::text(&row, "context")?));
        draft.add_rows(row.try_get::<_, Option<Vec<&[u8]>>>("log")?.unwrap_or_default());
    }
    Ok(drafts)
}
