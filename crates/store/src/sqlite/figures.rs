//! [`Statistics`] in SQLite.

use std::{collections::BTreeMap, sync::Arc};

use foldhash::HashMap;
use rusqlite::{Connection, OptionalExtension, ToSql, params};

use super::{Sqlite, task_row::scope_in};
use crate::{Error, Figures, FiguresQuery, FiguresReport, Grain, Scope, Statistics, StoreFuture, search::Document};

impl Statistics for Sqlite {
    fn figures(&self, query: FiguresQuery) -> StoreFuture<'_, FiguresReport> {
        self.query(move |db| {
            let whose = if query.owners.caller.is_some() { "caller = ?" } else { "? IS NULL" };
            let mut select = db.prepare_cached(&format!(
                "SELECT agent, tenant, caller, slot, counters FROM figures
                 WHERE grain = ? AND slot >= ? AND agent = ? AND {whose}"
            ))?;
            let mut rows =
                select.query(params![query.grain.seconds(), query.since, query.agent, query.owners.caller])?;
            let mut report = FiguresReport::default();
            while let Some(row) = rows.next()? {
                report.add(&query, &scope_in(row)?, row.get(3)?, &Figures::decode(&row.get::<_, String>(4)?)?);
            }
            Ok(report)
        })
    }

    fn totals(&self) -> StoreFuture<'_, BTreeMap<Arc<str>, Figures>> {
        self.query(|db| {
            let mut select = db.prepare_cached("SELECT agent, counters FROM figure_totals")?;
            let totals =
                select.query_and_then([], |row| Ok((row.get(0)?, Figures::decode(&row.get::<_, String>(1)?)?)))?;
            totals.collect()
        })
    }
}

/// Adds the figures of the documents that are final. None of them may have been saved as final before.
pub(super) fn add<'a>(db: &Connection, documents: impl Iterator<Item = &'a Document>) -> Result<(), Error> {
    let mut totals: HashMap<&str, Figures> = HashMap::default();
    let mut slots: HashMap<(i64, i64, &Scope), Figures> = HashMap::default();
    for document in documents {
        let Some(ending) = &document.ending else { continue };
        let scope = &document.key.scope;
        totals.entry(&scope.agent).or_default().add(&ending.figures);
        for (grain, slot) in ending.slots() {
            slots.entry((grain.seconds(), slot, scope)).or_default().add(&ending.figures);
        }
    }
    for (agent, figures) in totals {
        let select = "SELECT counters FROM figure_totals WHERE agent = ?";
        add_to_row(db, select, "REPLACE INTO figure_totals VALUES (?, ?)", params![agent], figures)?;
    }
    for ((grain, slot, scope), figures) in slots {
        let select = "SELECT counters FROM figures WHERE (grain, slot, agent, tenant, caller) = (?, ?, ?, ?, ?)";
        let upsert = "INSERT INTO figures VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET counters = ?6";
        add_to_row(db, select, upsert, params![grain, slot, scope.agent, scope.tenant, scope.caller], figures)?;
    }
    Ok(())
}

/// `select` takes the key, and `upsert` the key and then the counters.
fn add_to_row(db: &Connection, select: &str, upsert: &str, key: &[&dyn ToSql], mut sum: Figures) -> Result<(), Error> {
    let stored: Option<String> = db.prepare_cached(select)?.query_row(key, |row| row.get(0)).optional()?;
    if let Some(stored) = stored {
        sum.add(&Figures::decode(&stored)?);
    }
    db.prepare_cached(upsert)?.execute(&*[key, params![sum.encode()]].concat())?;
    Ok(())
}

/// Deletes up to so many rows of a grain before a slot, and says how many.
pub(super) fn delete_before(db: &Connection, &(grain, slot, limit): &(Grain, i64, usize)) -> Result<usize, Error> {
    let sql = "DELETE FROM figures WHERE rowid IN (SELECT rowid FROM figures WHERE grain = ? AND slot < ? LIMIT ?)";
    Ok(db.prepare_cached(sql)?.execute(params![grain.seconds(), slot, limit])?)
}
