//! [`Statistics`] in Postgres. `a2ax.add_figures` in `007_search.sql` writes them.

use std::{collections::BTreeMap, sync::Arc};

use super::{Postgres, columns, pool::params};
use crate::{Figures, FiguresQuery, FiguresReport, Scope, Statistics, StoreFuture};

impl Statistics for Postgres {
    fn figures(&self, query: FiguresQuery) -> StoreFuture<'_, FiguresReport> {
        Box::pin(async move {
            let sql = "SELECT tenant, caller, slot, counters::text FROM a2ax.figures
                       WHERE grain = $1 AND slot >= $2 AND agent = $3 AND ($4 IS NULL OR sha256(caller) = sha256($4))";
            let caller = query.owners.caller.as_deref().map(str::as_bytes);
            let given = params![query.grain.seconds(), query.since, query.agent.as_bytes(), caller];
            let mut rows = self.pool.stream(sql, given).await?;
            let mut report = FiguresReport::default();
            while let Some(row) = rows.next().await? {
                let scope =
                    Scope::new(query.agent.clone(), columns::text(&row, "tenant")?, columns::text(&row, "caller")?);
                report.add(&query, &scope, row.try_get("slot")?, &Figures::decode(row.try_get("counters")?)?);
            }
            Ok(report)
        })
    }

    fn totals(&self) -> StoreFuture<'_, BTreeMap<Arc<str>, Figures>> {
        Box::pin(async {
            let rows = self.pool.query("SELECT agent, counters::text FROM a2ax.figure_totals", params![]).await?;
            rows.iter()
                .map(|row| Ok((columns::text(row, "agent")?, Figures::decode(row.try_get("counters")?)?)))
                .collect()
        })
    }
}
