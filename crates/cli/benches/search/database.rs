//! A store, which is filled by copying the models' rows in turn, their documents among them.
//!
//! Each copy gets two terms of its own, as its id and its context would give it.

use std::{path::Path, sync::Arc};

use a2ax_store::{Postgres, Sqlite, Store};
use tempfile::TempDir;

use crate::{
    cluster::Cluster,
    corpus::{MODELS, SMALL_TASKS, time_of},
};

const FIRST_COPY: usize = SMALL_TASKS + MODELS + 1;

pub enum Database {
    Sqlite(TempDir),
    Postgres(Cluster),
}

impl Database {
    pub async fn new(kind: &str) -> Self {
        if kind == "sqlite" {
            return Self::Sqlite(tempfile::tempdir().unwrap());
        }
        let mut cluster = Cluster::stopped().await;
        // These spare the filling its checkpoints.
        let settings = "max_wal_size = '8GB'\nshared_buffers = '256MB'\nmaintenance_work_mem = '256MB'\n";
        cluster.write("data/postgresql.auto.conf", settings);
        cluster.resume().await;
        Self::Postgres(cluster)
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Sqlite(_) => "SQLite",
            Self::Postgres(_) => "Postgres",
        }
    }

    pub async fn open(&self) -> Arc<dyn Store> {
        match self {
            Self::Sqlite(folder) => Arc::new(Sqlite::open(folder.path().join("hub.db")).await.unwrap()),
            Self::Postgres(cluster) => Arc::new(Postgres::connect(&cluster.url()).await.unwrap()),
        }
    }

    /// Makes its writes leave no marks. In SQLite each still runs its statement, which then writes nothing.
    pub async fn stop_marking(&self) {
        drop(self.open().await);
        match self {
            Self::Sqlite(folder) => {
                let sql = "DROP TABLE search_marks; CREATE TABLE search_marks (task, seq, CHECK (false))";
                rusqlite::Connection::open(folder.path().join("hub.db")).unwrap().execute_batch(sql).unwrap();
            }
            Self::Postgres(cluster) => {
                cluster.run("DROP TRIGGER mark_inserted ON a2ax.tasks; DROP TRIGGER mark_updated ON a2ax.tasks").await;
            }
        }
    }

    /// The newest `backlog` tasks are only marked.
    pub async fn copy_models(&self, tasks: usize, backlog: usize) {
        let indexed = tasks - backlog;
        match self {
            Self::Sqlite(folder) => {
                let path = folder.path().join("hub.db");
                tokio::task::spawn_blocking(move || copy_in_sqlite(&path, tasks, indexed)).await.unwrap();
            }
            Self::Postgres(cluster) => copy_in_postgres(cluster, tasks, indexed).await,
        }
    }
}

/// The row id of the model of the row `n`, and the time of that row.
fn model_and_time() -> (String, String) {
    (format!("{SMALL_TASKS} + 1 + n % {MODELS}"), format!("{} + n * 1000000", time_of(0).as_microsecond()))
}

fn copy_in_sqlite(path: &Path, tasks: usize, indexed: usize) {
    let (model, time) = model_and_time();
    let script = format!(
        "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -262144; BEGIN;
         CREATE TEMP TABLE numbers (n INTEGER PRIMARY KEY);
         WITH RECURSIVE up (n) AS (SELECT {FIRST_COPY} UNION ALL SELECT n + 1 FROM up WHERE n < {tasks})
         INSERT INTO numbers SELECT n FROM up;
         CREATE VIRTUAL TABLE temp.words USING fts5vocab (main, search_terms, instance);
         CREATE TEMP TABLE models (id INTEGER PRIMARY KEY, scope, state, seq, body, terms);
         INSERT INTO models SELECT id, scope, state, seq, body, terms FROM tasks JOIN entries ON task = id JOIN (
             SELECT doc, group_concat(term, ' ') AS terms FROM words WHERE term NOT GLOB '[23]*' GROUP BY doc
         ) ON doc = id;

         INSERT INTO tasks (id, scope, name, context, state, updated, seq, lease)
         SELECT n, scope, printf('%036d', n), printf('%036d', n), state, {time}, seq, 0
         FROM numbers CROSS JOIN models ON id = {model};
         INSERT INTO entries (task, last, skippable, body) SELECT n, seq, 0, body FROM numbers CROSS JOIN models ON id = {model};
         DELETE FROM counts;
         INSERT INTO counts SELECT scope, state, count(*) FROM tasks GROUP BY state, scope;

         INSERT INTO search_marks SELECT id, seq FROM tasks WHERE id > {indexed};
         DELETE FROM numbers WHERE n > {indexed};
         INSERT INTO threads (id, scope, context, agent, caller, first, updated, turns)
         SELECT n, scope, context, agent, caller, n, updated, 1
         FROM numbers CROSS JOIN tasks ON tasks.id = n CROSS JOIN scopes ON scopes.id = scope;
         INSERT INTO search_documents (task, seq, created, final, thread) SELECT n, 3, {time}, 1, n FROM numbers;
         REPLACE INTO search_blocks SELECT task >> 12, min(created), max(created) FROM search_documents GROUP BY 1;
         INSERT INTO search_terms (rowid, terms)
         SELECT n, terms || ' 2' || hex(randomblob(6)) || ' 3' || hex(randomblob(6))
         FROM numbers CROSS JOIN models ON id = {model};
         COMMIT; PRAGMA main.journal_mode = WAL"
    );
    rusqlite::Connection::open(path).unwrap().execute_batch(&script).unwrap();
}

async fn copy_in_postgres(cluster: &Cluster, tasks: usize, indexed: usize) {
    let (model, time) = model_and_time();
    let copies = |last| format!("FROM generate_series({FIRST_COPY}::bigint, {last}) AS n JOIN models ON id = {model}");
    let (all, indexed_ones) = (copies(tasks), copies(indexed));
    let name = "lpad(n::text, 36, '0')::bytea";
    cluster
        .run(
            "CREATE TABLE models AS SELECT tasks.*, body,
                 array_to_tsvector(array(SELECT term FROM unnest(tsvector_to_array(terms)) AS term WHERE term !~ '^[23bg]')) AS terms
             FROM a2ax.tasks JOIN a2ax.entries ON entries.task = id JOIN a2ax.search_documents AS found ON found.task = id;
             ANALYZE models",
        )
        .await;
    // Each has a connection of its own, and so a core.
    let copy_tasks = format!(
        "SET session_replication_role = replica;
         INSERT INTO a2ax.tasks (id, updated, seq, state, scope, agent, tenant, caller, name, context)
         SELECT n, {time}, seq, state, scope, agent, tenant, caller, {name}, {name} {all};
         SELECT setval(pg_get_serial_sequence('a2ax.tasks', 'id'), {tasks});
         INSERT INTO a2ax.entries (task, last, skippable, body) SELECT n, seq, false, body {all};
         INSERT INTO a2ax.search_marks SELECT id, seq FROM a2ax.tasks WHERE id > {indexed};
         DELETE FROM a2ax.counts;
         INSERT INTO a2ax.counts SELECT scope, state, 0, count(*) FROM a2ax.tasks GROUP BY scope, state"
    );
    let copy_documents = format!(
        "INSERT INTO a2ax.search_documents (task, seq, created, final, terms)
         SELECT n, seq, {time}, true, terms || array_to_tsvector(ARRAY[
             '2' || left(md5(n::text), 12), '3' || right(md5(n::text), 12), 'b' || (n >> 12), 'g' || (n >> 16)
         ]) {indexed_ones};
         DELETE FROM a2ax.search_blocks;
         INSERT INTO a2ax.search_blocks SELECT task >> 12, min(created), max(created) FROM a2ax.search_documents GROUP BY 1;
         INSERT INTO a2ax.threads (number, first, updated, turns, key, agent, tenant, caller)
         SELECT n, n, {time}, 1, sha256(scope || {name}), agent, tenant, caller {indexed_ones} ORDER BY 5"
    );
    tokio::join!(
        run_without_indexes(cluster, &["tasks"], &copy_tasks),
        run_without_indexes(cluster, &["search_documents", "threads"], &copy_documents)
    );
    // What autovacuum would have done by the time that so many were served.
    cluster.run("VACUUM ANALYZE").await;
    cluster.run("CHECKPOINT").await;
}

/// Building an index at the end is several times faster than adding each row to it.
async fn run_without_indexes(cluster: &Cluster, tables: &[&str], sql: &str) {
    let client = cluster.client().await;
    let list = "SELECT indexname::text, indexdef FROM pg_indexes
                WHERE schemaname = 'a2ax' AND tablename::text = ANY ($1) AND indexname NOT LIKE '%_pkey'";
    let indexes = client.query(list, &[&tables]).await.unwrap();
    for index in &indexes {
        client.batch_execute(&format!("DROP INDEX a2ax.{}", index.get::<_, &str>("indexname"))).await.unwrap();
    }
    client.batch_execute("SET work_mem = '256MB'; SET jit = off").await.unwrap();
    client.batch_execute(sql).await.unwrap();
    for index in &indexes {
        client.batch_execute(index.get("indexdef")).await.unwrap();
    }
}
