//! Remembers which tasks have been paid for, so that reading one is never paid for again.

use std::sync::Arc;

use a2ax_client::Error;
use a2ax_proto::{Reply, Response};
use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};

use crate::Ledger;

/// What was paid for a task.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Paid {
    /// The payment header's value, unless it was paid some other way.
    pub payment: Option<String>,
}

/// One agent's paid tasks. They are among the ledger's locators, since a payment too is something that the
/// agent needs beside an id, and so they outlast a restart.
#[derive(Clone)]
pub(super) struct PaidTasks {
    pub ledger: Arc<dyn Ledger>,
    pub agent: String,
}

impl PaidTasks {
    pub async fn find(&self, task_id: &str) -> Result<Option<Paid>, String> {
        let json = self.ledger.locator(&self.agent, &key(task_id)).await.map_err(|error| error.to_string())?;
        json.map(|json| serde_json::from_str(&json)).transpose().map_err(|error| error.to_string())
    }

    pub async fn note(&self, task_id: &str, paid: &Paid) {
        let json = serde_json::json!(paid).to_string();
        if let Err(error) = self.ledger.keep_locator(&self.agent, &[key(task_id)], &json).await {
            tracing::warn!(task_id, "a payment could not be remembered: {error}");
        }
    }

    /// Notes the task that a paid message began, before anything can read it.
    pub async fn note_reply(self, reply: Reply<Error>, paid: Paid) -> Reply<Error> {
        let events = match reply {
            Reply::Stream(events) => events,
            Reply::Single(response) => {
                if let Response::Task(task) = &response {
                    self.note(&task.id, &paid).await;
                }
                return Reply::Single(response);
            }
        };
        let noting = stream::unfold((events, Some((self, paid))), |(mut events, mut unnoted)| async move {
            let event = events.next().await?;
            if let Some(task_id) = event.as_ref().ok().and_then(|event| event.task_id())
                && let Some((tasks, paid)) = unnoted.take()
            {
                tasks.note(task_id, &paid).await;
            }
            Some((event, (events, unnoted)))
        });
        Reply::Stream(noting.fuse().boxed())
    }
}

fn key(task_id: &str) -> String {
    format!("x402 payment of {task_id}")
}
