//! [`PushQueue`] in memory.

use std::{collections::BTreeMap, sync::Arc};

use a2ax_proto::{PushConfig, Timestamp};

use super::{
    Memory,
    state::{Record, State},
};
use crate::{Delivery, DeliveryProgress, Error, MAX_WEBHOOKS, PushQueue, Seq, StoreFuture, TaskKey, Webhook};

/// A webhook with its cursor.
pub(super) struct StoredWebhook {
    webhook: Webhook,
    id: u64,
    cursor: Seq,
    failures: u32,
    state: DeliveryState,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum DeliveryState {
    CaughtUp,
    /// It is in the [`DueQueue`] under this time.
    Due(Timestamp),
    Claimed,
}

impl StoredWebhook {
    pub fn is_behind(&self) -> bool {
        self.state != DeliveryState::CaughtUp
    }
}

/// What a webhook counts toward the store's cap.
pub(super) fn webhook_cost(Webhook { config, .. }: &Webhook) -> usize {
    let secrets = config.authentication.iter().flat_map(|given| given.credentials.iter().chain([&given.scheme]));
    let texts = config.id.iter().chain(&config.token).chain([&config.url]).chain(secrets);
    size_of::<StoredWebhook>() + texts.map(String::len).sum::<usize>() + config.extra.size()
}

/// Fails unless `webhook` replaces one of a task's webhooks or there is room beside them.
pub(super) fn check_webhook_limit(stored: &[StoredWebhook], webhook: &Webhook) -> Result<(), Error> {
    let others = stored.iter().filter(|stored| stored.webhook.is_counted() && stored.webhook.name() != webhook.name());
    if !webhook.is_counted() || others.count() < MAX_WEBHOOKS { Ok(()) } else { Err(Error::TooManyWebhooks) }
}

/// The webhooks that are behind and unclaimed, by when they are due.
#[derive(Default)]
pub(super) struct DueQueue {
    /// The task of each webhook, by the webhook's due time and id.
    queue: BTreeMap<(Timestamp, u64), TaskKey>,
    last_id: u64,
}

impl DueQueue {
    /// Adds a webhook that starts at `cursor`, or replaces one. A replaced webhook keeps its own
    /// cursor, and its backoff ends.
    pub fn put(&mut self, task: &TaskKey, record: &mut Record, webhook: Webhook, cursor: Seq) {
        record.bytes += webhook_cost(&webhook);
        match record.webhooks.iter_mut().find(|stored| stored.webhook.name() == webhook.name()) {
            Some(stored) => {
                record.bytes -= webhook_cost(&stored.webhook);
                stored.webhook = webhook;
                stored.failures = 0;
                if let DeliveryState::Due(_) = stored.state {
                    self.schedule(task, stored, Timestamp::UNIX_EPOCH);
                }
            }
            None => {
                self.last_id += 1;
                let state = DeliveryState::CaughtUp;
                record.webhooks.push(StoredWebhook { webhook, id: self.last_id, cursor, failures: 0, state });
            }
        }
    }

    /// Makes the webhooks that had caught up due, because their log has grown.
    pub fn wake(&mut self, task: &TaskKey, webhooks: &mut [StoredWebhook], now: Timestamp) {
        for stored in webhooks {
            if stored.state == DeliveryState::CaughtUp {
                self.schedule(task, stored, now);
            }
        }
    }

    pub fn release_claims(&mut self, task: &TaskKey, webhooks: &mut [StoredWebhook]) {
        for stored in webhooks {
            if stored.state == DeliveryState::Claimed {
                self.schedule(task, stored, Timestamp::UNIX_EPOCH);
            }
        }
    }

    pub fn dequeue(&mut self, stored: &StoredWebhook) {
        if let DeliveryState::Due(at) = stored.state {
            self.queue.remove(&(at, stored.id));
        }
    }

    fn schedule(&mut self, task: &TaskKey, stored: &mut StoredWebhook, at: Timestamp) {
        self.dequeue(stored);
        stored.state = DeliveryState::Due(at);
        self.queue.insert((at, stored.id), task.clone());
    }

    /// Takes the webhook that has been due the longest, and returns its id and its task.
    fn pop_due(&mut self, now: Timestamp) -> Option<(u64, TaskKey)> {
        let first = self.queue.first_entry()?;
        let (due, id) = *first.key();
        if due <= now { Some((id, first.remove())) } else { None }
    }

    /// Takes the latest due webhooks of all but these callers.
    fn take_for_others(&mut self, now: Timestamp, callers: &[Arc<str>], limit: usize) -> Vec<(u64, TaskKey)> {
        let due = self.queue.range(..=(now, u64::MAX)).rev();
        let others = due.filter(|(_, task)| !callers.contains(&task.scope.caller));
        let places: Vec<_> = others.map(|(place, _)| *place).take(limit).collect();
        places.into_iter().filter_map(|(due, id)| Some((id, self.queue.remove(&(due, id))?))).collect()
    }
}

impl PushQueue for Memory {
    fn put_webhook<'a>(&'a self, task: &'a TaskKey, webhook: Webhook) -> StoreFuture<'a, bool> {
        self.with(|state| state.put_webhook(task, webhook))
    }

    fn delete_webhook<'a>(&'a self, task: &'a TaskKey, id: &'a str) -> StoreFuture<'a, bool> {
        self.with(|state| Ok(state.delete_webhook(task, id)))
    }

    fn webhooks<'a>(&'a self, task: &'a TaskKey) -> StoreFuture<'a, Option<Vec<PushConfig>>> {
        self.with(|state| {
            let record = state.records.get(task).filter(|record| record.is_visible());
            Ok(record.map(|record| record.webhooks.iter().map(|stored| stored.webhook.config.clone()).collect()))
        })
    }

    fn claim_deliveries(&self, now: Timestamp, limit: usize) -> StoreFuture<'_, Vec<Delivery>> {
        self.with(|state| Ok(std::iter::from_fn(|| state.claim_delivery(now)).take(limit).collect()))
    }

    fn claim_for_others(&self, now: Timestamp, callers: Vec<Arc<str>>, limit: usize) -> StoreFuture<'_, Vec<Delivery>> {
        self.with(|state| {
            let taken = state.due.take_for_others(now, &callers, limit);
            Ok(taken.into_iter().filter_map(|(id, task)| state.claim_webhook(id, task)).collect())
        })
    }

    fn advance<'a>(&'a self, delivery: &'a Delivery, progress: DeliveryProgress) -> StoreFuture<'a, bool> {
        self.with(|state| Ok(state.advance(delivery, progress)))
    }
}

impl State {
    fn put_webhook(&mut self, task: &TaskKey, webhook: Webhook) -> Result<bool, Error> {
        self.make_room(webhook_cost(&webhook))?;
        let Some(record) = self.records.get_mut(task).filter(|record| record.is_visible()) else { return Ok(false) };
        check_webhook_limit(&record.webhooks, &webhook)?;
        let end = record.head.seq;
        self.bytes -= record.bytes;
        self.due.put(task, record, webhook, end);
        self.bytes += record.bytes;
        Ok(true)
    }

    fn delete_webhook(&mut self, task: &TaskKey, id: &str) -> bool {
        let Some(record) = self.records.get_mut(task).filter(|record| record.is_visible()) else { return false };
        for stored in record.webhooks.extract_if(.., |stored| stored.webhook.name() == id) {
            let cost = webhook_cost(&stored.webhook);
            record.bytes -= cost;
            self.bytes -= cost;
            self.due.dequeue(&stored);
        }
        self.recheck_awaiting_push(task);
        true
    }

    fn claim_delivery(&mut self, now: Timestamp) -> Option<Delivery> {
        let (id, task) = self.due.pop_due(now)?;
        self.claim_webhook(id, task)
    }

    fn claim_webhook(&mut self, id: u64, task: TaskKey) -> Option<Delivery> {
        let stored = self.records.get_mut(&task)?.webhooks.iter_mut().find(|stored| stored.id == id)?;
        stored.state = DeliveryState::Claimed;
        Some(Delivery { id, task, webhook: stored.webhook.clone(), cursor: stored.cursor, failures: stored.failures })
    }

    fn advance(&mut self, delivery: &Delivery, progress: DeliveryProgress) -> bool {
        let Some(record) = self.records.get_mut(&delivery.task) else { return false };
        let Some(stored) = record.webhooks.iter_mut().find(|stored| stored.id == delivery.id) else { return false };
        if stored.state != DeliveryState::Claimed {
            return false;
        }
        stored.cursor = delivery.cursor;
        stored.failures = delivery.failures;
        if progress == DeliveryProgress::Release && stored.cursor >= record.head.seq {
            stored.state = DeliveryState::CaughtUp;
        } else {
            self.due.schedule(&delivery.task, stored, progress.due());
        }
        self.recheck_awaiting_push(&delivery.task);
        true
    }
}
