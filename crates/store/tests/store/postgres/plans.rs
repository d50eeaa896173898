//! The plans that Postgres picks for the store's statements, as `auto_explain` logs them.

use a2ax_store::{ConversationUpdate, Erase, Load, PausedQuery};

use super::*;

/// Of every ten of these tasks one is paused, one is hidden and one is in the context `long`. Each has an
/// entry, an idempotency key and a webhook that has caught up.
const CLONES: &str = "
    INSERT INTO a2ax.tasks (updated, seq, state, scope, agent, tenant, caller, name, context)
    SELECT updated + n, 1, CASE n % 10 WHEN 0 THEN 6 WHEN 1 THEN 0 ELSE 3 END, scope, agent, tenant, caller,
        md5(n::text)::bytea, CASE n % 10 WHEN 2 THEN 'long' ELSE md5(n::text)::bytea END
    FROM a2ax.tasks, generate_series(1, 20000) AS n WHERE name = 'running';
    INSERT INTO a2ax.entries SELECT id, 1, 0, false, '[\"adopted\"]' FROM a2ax.tasks WHERE seq = 1;
    INSERT INTO a2ax.repeats (at, digest, task) SELECT updated, name, scope || name FROM a2ax.tasks WHERE seq = 1;
    INSERT INTO a2ax.webhooks (task, cursor, name, version, config) SELECT id, 1, '', '', '' FROM a2ax.tasks WHERE seq = 1;
    INSERT INTO a2ax.conversations (updated, key, agent, tenant, caller, context)
    SELECT updated, sha256(scope || name), agent, tenant, caller, name FROM a2ax.tasks WHERE seq = 1;
    INSERT INTO a2ax.counts SELECT scope, state, 99, count(*) FROM a2ax.tasks WHERE seq = 1 GROUP BY scope, state";

/// Far more than any page here, and far fewer than any kind of those tasks.
const MANY_ROWS: u64 = 300;

async fn call_everything(store: &dyn Store, round: &str) {
    let bob = Scope::new("other", "", "bob");
    let task = bob.task(round);
    store.append(opening(&task, "c", status_at(AuthRequired, 9000), Lease::Release)).await.unwrap();
    for erase in [Erase::Checkpoint(2), Erase::Log] {
        let refused = opening(&bob.task(format!("{round}{erase:?}")), "c", Entry::Adopted, Lease::Release);
        let conversation = Some(ConversationUpdate::Touch);
        store.append(Append { erase: vec![erase], conversation, ..refused }).await.unwrap();
    }
    store.load_shared(&task, Load { max_bytes: 9999, ..Load::default() }).await.unwrap();
    store.conversation(&alice(), "long").await.unwrap();
    store.has_context(&alice(), "none").await.unwrap();

    let page = Query { limit: 10, ..Query::default() };
    for query in [
        Query { state: Some(Completed), ..page.clone() },
        Query { state: Some(Working), ..page.clone() },
        Query { since: Some(second(0)), ..page.clone() },
        Query { context_id: Some("long".into()), counted: false, ..page.clone() },
        page,
    ] {
        store.list(&alice(), query).await.unwrap();
    }
    let page = PausedQuery { limit: 10, ..PausedQuery::default() };
    for scope in [alice(), bob] {
        store.paused(PausedQuery { agent: Some(scope.agent), ..page.clone() }).await.unwrap();
        store.paused(PausedQuery { caller: Some(scope.caller), ..page.clone() }).await.unwrap();
    }
    store.pauses(PausedQuery { state: Some(AuthRequired), ..page.clone() }).await.unwrap();
    store.pauses(page).await.unwrap();
    let groups = store.count_by_state(None).await.unwrap().into_iter().map(|(group, _)| group).collect();
    store.list_summaries(groups, None, 10).await.unwrap();

    store.abandoned(10).await.unwrap();
    store.claim_deliveries(Timestamp::MAX, 10).await.unwrap();
    store.purge(Some(second(1)), second(1)).await.unwrap();
}

/// How many rows a line of a plan says were read or thrown away.
fn rows_in(line: &str) -> Option<u64> {
    let (_, rest) = line.split_once("actual rows=").or_else(|| line.split_once("Rows Removed by Filter: "))?;
    rest.split([' ', '.']).next()?.parse().ok()
}

#[tokio::test]
async fn no_page_or_periodic_statement_reads_many_rows_with_statistics_or_without() {
    let mut cluster = Cluster::stopped().await;
    cluster.write(
        "data/postgresql.auto.conf",
        "autovacuum = off\nshared_preload_libraries = auto_explain\nauto_explain.log_min_duration = 0\n\
         auto_explain.log_analyze = on\nauto_explain.log_timing = off\nauto_explain.log_nested_statements = on\n",
    );
    cluster.resume().await;
    let store = replica(&cluster.url()).await;
    start(&*store, "running").await;

    for (round, preparation) in [("without statistics", CLONES), ("with statistics", "ANALYZE")] {
        cluster.run(&format!("SET auto_explain.log_min_duration = -1; {preparation}")).await;
        let logged_before = cluster.log().len();
        call_everything(&*store, round).await;

        let log = cluster.log();
        let plans = Vec::from_iter(log[logged_before..].split("Query Text: "));
        assert!(plans.len() > 30, "{log}");
        let reads_many = |plan: &&str| plan.lines().filter_map(rows_in).any(|rows| rows > MANY_ROWS);
        let costly = String::from_iter(plans.into_iter().filter(reads_many));
        assert!(costly.is_empty(), "{round}:\n{costly}");
    }
}
