//! The memory store's webhooks and their queue.

use std::collections::BTreeMap;

use a2ax_proto::Timestamp;

use super::task_log::{Record, Tasks};
use crate::{Delivery, DeliveryProgress, Error, LogNotifiers, MAX_WEBHOOKS, Seq, TaskKey, Webhook};

pub(super) struct Hook {
    pub webhook: Webhook,
    id: u64,
    cursor: Seq,
    failures: u32,
    state: State,
}

impl Hook {
    pub fn is_behind(&self) -> bool {
        self.state != State::CaughtUp
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    CaughtUp,
    Due(Timestamp),
    Claimed,
}

/// The webhooks that are behind and unclaimed, by when they are due.
#[derive(Default)]
pub(super) struct Due {
    queue: BTreeMap<(Timestamp, u64), TaskKey>,
    last_id: u64,
}

pub(super) fn cost_of(Webhook { config, .. }: &Webhook) -> usize {
    let secrets = config.authentication.iter().flat_map(|given| given.credentials.iter().chain([&given.scheme]));
    let texts = config.id.iter().chain(&config.token).chain([&config.url]).chain(secrets);
    size_of::<Hook>() + texts.map(String::len).sum::<usize>() + config.extra.size()
}

impl Due {
    pub fn check_room(hooks: &[Hook], webhook: &Webhook) -> Result<(), Error> {
        let others = hooks.iter().filter(|hook| hook.webhook.config.id != webhook.config.id);
        if others.count() < MAX_WEBHOOKS { Ok(()) } else { Err(Error::TooManyWebhooks) }
    }

    pub fn put(&mut self, task: &TaskKey, record: &mut Record, webhook: Webhook) {
        record.bytes += cost_of(&webhook);
        let cursor = record.seq();
        let Some(hook) = record.hooks.iter_mut().find(|hook| hook.webhook.config.id == webhook.config.id) else {
            self.last_id += 1;
            record.hooks.push(Hook { webhook, id: self.last_id, cursor, failures: 0, state: State::CaughtUp });
            return;
        };
        record.bytes -= cost_of(&hook.webhook);
        (hook.webhook, hook.failures) = (webhook, 0);
        if let State::Due(_) = hook.state {
            self.schedule(task, hook, Timestamp::UNIX_EPOCH);
        }
    }

    pub fn wake(&mut self, task: &TaskKey, hooks: &mut [Hook], now: Timestamp) {
        hooks.iter_mut().filter(|hook| hook.state == State::CaughtUp).for_each(|hook| self.schedule(task, hook, now));
    }

    pub fn release_claims(&mut self, task: &TaskKey, hooks: &mut [Hook]) {
        let claimed = hooks.iter_mut().filter(|hook| hook.state == State::Claimed);
        claimed.for_each(|hook| self.schedule(task, hook, Timestamp::UNIX_EPOCH));
    }

    pub fn forget(&mut self, hook: &Hook) {
        if let State::Due(at) = hook.state {
            self.queue.remove(&(at, hook.id));
        }
    }

    fn schedule(&mut self, task: &TaskKey, hook: &mut Hook, at: Timestamp) {
        self.forget(hook);
        hook.state = State::Due(at);
        self.queue.insert((at, hook.id), task.clone());
    }
}

impl Tasks {
    pub fn put_webhook(&mut self, task: &TaskKey, webhook: Webhook, watchers: &LogNotifiers) -> Result<bool, Error> {
        self.make_room(cost_of(&webhook), watchers)?;
        let Some(record) = self.records.get_mut(task).filter(|record| record.is_visible()) else { return Ok(false) };
        Due::check_room(&record.hooks, &webhook)?;
        self.bytes -= record.bytes;
        self.due.put(task, record, webhook);
        self.bytes += record.bytes;
        Ok(true)
    }

    pub fn delete_webhook(&mut self, task: &TaskKey, id: &str, watchers: &LogNotifiers) -> bool {
        let Some(record) = self.records.get_mut(task).filter(|record| record.is_visible()) else { return false };
        for hook in record.hooks.extract_if(.., |hook| hook.webhook.config.id.as_deref() == Some(id)) {
            self.due.forget(&hook);
            record.bytes -= cost_of(&hook.webhook);
            self.bytes -= cost_of(&hook.webhook);
        }
        self.settle(task, watchers);
        true
    }

    pub fn claim_delivery(&mut self, now: Timestamp) -> Option<Delivery> {
        let ((_, id), task) = self.due.queue.first_entry().filter(|first| first.key().0 <= now)?.remove_entry();
        let hook = self.records.get_mut(&task)?.hooks.iter_mut().find(|hook| hook.id == id)?;
        hook.state = State::Claimed;
        Some(Delivery { id, task, webhook: hook.webhook.clone(), cursor: hook.cursor, failures: hook.failures })
    }

    pub fn advance(&mut self, delivery: &Delivery, progress: DeliveryProgress, watchers: &LogNotifiers) -> bool {
        let Some(record) = self.records.get_mut(&delivery.task) else { return false };
        let seq = record.seq();
        let claimed = |hook: &&mut Hook| hook.id == delivery.id && hook.state == State::Claimed;
        let Some(hook) = record.hooks.iter_mut().find(claimed) else { return false };
        (hook.cursor, hook.failures) = (delivery.cursor, delivery.failures);
        match progress {
            DeliveryProgress::Continue => {}
            DeliveryProgress::Release if hook.cursor >= seq => hook.state = State::CaughtUp,
            DeliveryProgress::Release => self.due.schedule(&delivery.task, hook, Timestamp::now()),
            DeliveryProgress::RetryAt(at) => self.due.schedule(&delivery.task, hook, at),
        }
        self.settle(&delivery.task, watchers);
        true
    }
}
