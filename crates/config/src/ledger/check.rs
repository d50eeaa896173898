//! Asks the agents how their unfinished tasks stand now.

use std::{collections::HashMap, sync::Arc};

use a2ax_client::{Client, Retry};
use a2ax_fleet::{Journal, SentTask};
use a2ax_proto::TaskState;
use futures_util::{StreamExt, stream};
use tokio::time::{Instant, timeout_at};

use crate::{
    Error, Freshness, Target,
    catalog::{CONCURRENT_CHECKS, QUICK_CHECK},
};

/// How many of the newest unfinished tasks a quick check asks about.
const QUICKLY_CHECKED: usize = 50;

/// What came of each task that was asked about, by its index. The tasks of one agent may share an error.
pub type TaskChecks = HashMap<usize, Result<TaskState, Arc<Error>>>;

/// Asks about the unfinished `tasks`, and notes each answer there and in the ledger. `target_of` gives the
/// agent for a key.
pub async fn check_tasks(
    tasks: &mut [SentTask],
    journal: &Journal,
    freshness: Freshness,
    target_of: impl Fn(&str) -> Result<Target, Error>,
) -> TaskChecks {
    let most = match freshness {
        Freshness::Offline => 0,
        Freshness::Quick => QUICKLY_CHECKED,
        Freshness::Full => usize::MAX,
    };
    let connect = |key: &str| -> Result<Client, Error> {
        let mut builder = target_of(key)?.builder()?.locators(journal.locators(key));
        if freshness != Freshness::Full {
            builder = builder.retry(Retry::never());
        }
        Ok(builder.build()?)
    };
    let deadline = if freshness == Freshness::Full { None } else { Some(Instant::now() + QUICK_CHECK) };
    let mut clients = HashMap::new();
    let due = tasks.iter().enumerate().filter(|(_, task)| !task.state.is_terminal()).take(most);
    let checks = due.map(|(index, task)| {
        let client = clients.entry(&task.agent).or_insert_with(|| connect(&task.agent).map_err(Arc::new)).clone();
        async move {
            let result = match client {
                Ok(client) => check(task, journal, &client, deadline).await.map_err(Arc::new),
                Err(error) => Err(error),
            };
            (index, result)
        }
    });
    let checked: TaskChecks = stream::iter(checks).buffer_unordered(CONCURRENT_CHECKS).collect().await;
    for (index, result) in &checked {
        if let Ok(state) = result {
            tasks[*index].state = *state;
        }
    }
    checked
}

async fn check(
    task: &SentTask,
    journal: &Journal,
    client: &Client,
    deadline: Option<Instant>,
) -> Result<TaskState, Error> {
    let checking = journal.check(task, client);
    let result = match deadline {
        Some(deadline) => {
            timeout_at(deadline, checking).await.map_err(|_| a2ax_client::Error::TimedOut(QUICK_CHECK))?
        }
        None => checking.await,
    };
    Ok(result?.status.state)
}
