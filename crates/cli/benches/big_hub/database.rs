//! A hub's store, which is filled by copying tasks that the hub has really served.

use std::path::Path;

use tempfile::TempDir;

use crate::cluster::Cluster;

/// A copy's id keeps this much of its model's, and ends with its own number in hexadecimal.
const KEPT_OF_AN_ID: usize = 24;
/// Above the row ids of all models.
const FIRST_ROW: usize = 1_000_000;

pub enum Database {
    Sqlite(TempDir),
    Postgres(Cluster),
}

/// A stored task, and how often to copy it.
#[derive(Clone)]
pub struct Model {
    pub id: String,
    pub copies: usize,
}

impl Model {
    pub fn id_of_copy(&self, number: usize) -> String {
        format!("{}{number:012x}", &self.id[..KEPT_OF_AN_ID])
    }
}

impl Database {
    pub async fn new(kind: &str) -> Self {
        if kind == "sqlite" {
            return Self::Sqlite(tempfile::tempdir().unwrap());
        }
        let mut cluster = Cluster::stopped().await;
        // These spare the filling its checkpoints.
        cluster.write("data/postgresql.auto.conf", "max_wal_size = '8GB'\nshared_buffers = '256MB'\n");
        cluster.resume().await;
        Self::Postgres(cluster)
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Sqlite(_) => "SQLite",
            Self::Postgres(_) => "Postgres",
        }
    }

    pub fn address(&self) -> String {
        match self {
            Self::Sqlite(folder) => format!("sqlite:{}", folder.path().join("hub.db").display()),
            Self::Postgres(cluster) => cluster.url(),
        }
    }

    /// Its own process, if it has one.
    pub fn pid(&self) -> Option<u32> {
        match self {
            Self::Sqlite(_) => None,
            Self::Postgres(cluster) => Some(cluster.pid()),
        }
    }

    pub async fn fill(&self, models: Vec<Model>) {
        match self {
            Self::Sqlite(folder) => {
                let path = folder.path().join("hub.db");
                tokio::task::spawn_blocking(move || fill_sqlite(&path, &models)).await.unwrap();
            }
            Self::Postgres(cluster) => fill_postgres(cluster, &models).await,
        }
    }
}

/// An `INSERT` that takes each column from the row `model`, but for those that are `changed`.
fn insert(table: &str, columns: &[String], changed: &[(&str, &str)]) -> String {
    let value = |column: &String| match changed.iter().find(|(name, _)| name == column) {
        Some((_, value)) => (*value).to_owned(),
        None => format!("model.{column}"),
    };
    let values: Vec<_> = columns.iter().map(value).collect();
    format!("INSERT INTO {table} ({}) SELECT {}", columns.join(", "), values.join(", "))
}

fn fill_sqlite(path: &Path, models: &[Model]) {
    let db = rusqlite::Connection::open(path).unwrap();
    let columns = |table: &str| -> Vec<String> {
        let mut select = db.prepare("SELECT name FROM pragma_table_info(?)").unwrap();
        select.query_map([table], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    };
    db.execute_batch(
        "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -262144; BEGIN;
         CREATE TEMP TABLE models AS SELECT * FROM tasks",
    )
    .unwrap();
    let numbers = "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ?3)";
    let name = format!("substr(?1, 1, {KEPT_OF_AN_ID}) || printf('%012x', n)");
    let body = format!("CAST(replace(CAST(body AS TEXT), ?1, {name}) AS BLOB)");
    let tasks = insert("tasks", &columns("tasks"), &[("id", "?2 + n"), ("name", &name), ("context", &name)]);
    let entries = insert("entries", &columns("entries"), &[("task", "?2 + n"), ("body", &body)]);
    let statements = [
        format!("{numbers} {tasks} FROM models AS model CROSS JOIN numbers WHERE model.name = ?1"),
        format!(
            "{numbers} {entries} FROM numbers CROSS JOIN entries AS model
             WHERE model.task = (SELECT id FROM models WHERE name = ?1)"
        ),
    ];
    let mut row = FIRST_ROW;
    for model in models {
        for statement in &statements {
            db.execute(statement, (&model.id, row, model.copies)).unwrap();
        }
        row += model.copies;
    }
    db.execute_batch(include_str!("../../../store/src/sqlite/recount.sql")).unwrap();
    db.execute_batch("COMMIT; PRAGMA journal_mode = WAL").unwrap();
}

async fn fill_postgres(cluster: &Cluster, models: &[Model]) {
    let db = cluster.client().await;
    let columns = async |table: &str| -> Vec<String> {
        let sql = "SELECT column_name::text FROM information_schema.columns
                   WHERE table_schema = 'a2ax' AND table_name::text = $1 AND is_generated = 'NEVER'";
        db.query(sql, &[&table]).await.unwrap().iter().map(|row| row.get(0)).collect()
    };
    let mut plan = Vec::new();
    let mut row = FIRST_ROW;
    for Model { id, copies } in models {
        plan.push(format!("('{id}', {row}::bigint, {copies})"));
        row += copies;
    }
    let plan = plan.join(", ");
    let text_name = format!("left(old_name, {KEPT_OF_AN_ID}) || lpad(to_hex(n), 12, '0')");
    let name = format!("convert_to({text_name}, 'UTF8')");
    let body = format!("convert_to(replace(json, old_name, {text_name}), 'UTF8')");
    let tasks =
        insert("a2ax.tasks", &columns("tasks").await, &[("id", "base + n"), ("name", &name), ("context", &name)]);
    let entries = insert("a2ax.entries", &columns("entries").await, &[("task", "base + n"), ("body", &body)]);
    db.batch_execute(&format!(
        "CREATE TABLE task_models AS SELECT * FROM a2ax.tasks
         JOIN (VALUES {plan}) AS plan (old_name, base, copies) ON name = convert_to(old_name, 'UTF8');
         CREATE TABLE entry_models AS SELECT entries.*, convert_from(body, 'UTF8') AS json, old_name, base, copies
         FROM a2ax.entries JOIN task_models ON task = task_models.id"
    ))
    .await
    .unwrap();
    // Each has a connection of its own, and so a core. The copies stay out of the search index, as in SQLite.
    let copy_tasks = format!(
        "{tasks} FROM task_models AS model, generate_series(1, copies) AS n;
         SELECT setval(pg_get_serial_sequence('a2ax.tasks', 'id'), {row});
         TRUNCATE a2ax.search_marks;
         DELETE FROM a2ax.counts;
         INSERT INTO a2ax.counts SELECT scope, state, 0, count(*) FROM a2ax.tasks GROUP BY scope, state"
    );
    let copy_entries = format!("{entries} FROM entry_models AS model, generate_series(1, copies) AS n");
    tokio::join!(cluster.run(&copy_tasks), cluster.run(&copy_entries));
    // What autovacuum would have done by the time that so many were served.
    cluster.run("VACUUM ANALYZE").await;
    cluster.run("CHECKPOINT").await;
}
