//! Whether an agent that does not stream can be polled.
//!
//! An early reply gives the task's id, which is what survives a dropped connection. But an agent that
//! keeps no tasks, or keeps them in the memory of one of its replicas, then never gives the result. So
//! a send blocks until the card, or an earlier task that reads back, shows that polling works.

use std::sync::{Arc, Mutex};

use a2ax_proto::{AgentCard, DEDUPE_EXTENSION, GetTask};

use crate::{Client, lock, net::Voucher};

/// Enough reads to reach another replica behind a round-robin load balancer.
const READS: usize = 4;

/// What a client has learned of its agent's store.
#[derive(Default)]
pub(crate) struct TaskRetention(Mutex<Known>);

#[derive(Clone, Default)]
enum Known {
    #[default]
    Nothing,
    /// The agent has named this task. It is read back only before the next send, so a client that
    /// sends once pays nothing for the test. That send may be for another party, so the task keeps its voucher.
    Named(String, Option<Arc<dyn Voucher>>),
    KeepsTasks,
    LosesTasks,
}

impl TaskRetention {
    pub(super) fn note_task(&self, client: &Client, id: &str) {
        let mut known = lock(&self.0);
        if matches!(*known, Known::Nothing) {
            *known = Known::Named(id.to_owned(), client.voucher());
        }
    }

    pub(super) fn note_missing_task(&self) {
        *lock(&self.0) = Known::LosesTasks;
    }

    pub(super) async fn can_be_polled(&self, client: &Client, card: Option<&AgentCard>) -> bool {
        let known = lock(&self.0).clone();
        match known {
            Known::LosesTasks => false,
            _ if card.is_some_and(promises_to_keep_tasks) => true,
            Known::KeepsTasks => true,
            Known::Nothing => false,
            Known::Named(id, voucher) => {
                let as_owner = voucher.map(|voucher| client.vouched_by(voucher));
                let reads_back = reads_back(as_owner.as_ref().unwrap_or(client), &id).await;
                // After a failure the next task is tried, since this one may only have expired.
                *lock(&self.0) = if reads_back { Known::KeepsTasks } else { Known::Nothing };
                reads_back
            }
        }
    }
}

/// Push notifications do not count, because an agent can call a webhook without keeping the task.
pub(super) fn promises_to_keep_tasks(card: &AgentCard) -> bool {
    card.capabilities.streaming || card.has_extension(DEDUPE_EXTENSION)
}

async fn reads_back(client: &Client, id: &str) -> bool {
    for _ in 0..READS {
        if client.get_task(GetTask { id: id.to_owned(), history_length: Some(0) }).await.is_err() {
            return false;
        }
    }
    true
}
