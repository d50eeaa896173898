//! The job of keeping webhooks and queueing their deliveries.

use std::sync::Arc;

use a2ax_proto::{PushConfig, Timestamp, Version};

use crate::{Seq, StoreFuture, TaskKey, store::Sealed};

/// How many push configs one task can have, beside the host's own.
pub const MAX_WEBHOOKS: usize = 16;

/// The id of the webhook through which a host posts a task's approvals. No caller's config can have it, because
/// of its control character. Stores hold it, so it must not change.
pub const HOST_WEBHOOK_ID: &str = "\u{1}approvals";

/// Keeps each task's webhooks. A webhook has a cursor in its task's log, and is due for delivery
/// while that cursor is behind the end.
pub trait PushQueue: Sealed {
    /// Adds a webhook, whose cursor starts at the end of the log, or replaces the one with its id.
    /// Returns false if there is no such visible task.
    ///
    /// # Errors
    ///
    /// [`TooManyWebhooks`](crate::Error::TooManyWebhooks) if the task has no room for another.
    fn put_webhook<'a>(&'a self, task: &'a TaskKey, webhook: Webhook) -> StoreFuture<'a, bool>;

    /// Removes a webhook, if the task has it. Returns false if there is no such visible task.
    fn delete_webhook<'a>(&'a self, task: &'a TaskKey, id: &'a str) -> StoreFuture<'a, bool>;

    /// A task's webhooks, oldest first, or `None` if there is no such visible task.
    fn webhooks<'a>(&'a self, task: &'a TaskKey) -> StoreFuture<'a, Option<Vec<PushConfig>>>;

    /// Claims up to `limit` webhooks that are due, the longest due first.
    fn claim_deliveries(&self, now: Timestamp, limit: usize) -> StoreFuture<'_, Vec<Delivery>>;

    /// Claims up to `limit` webhooks that are due and belong to none of these callers. The latest due come first,
    /// because a search from the other end would have to pass the whole backlog of those callers.
    fn claim_for_others(&self, now: Timestamp, callers: Vec<Arc<str>>, limit: usize) -> StoreFuture<'_, Vec<Delivery>>;

    /// Saves a delivery's cursor and failures, and releases its claim. Returns false if the webhook
    /// was deleted or this server has lost the claim.
    fn advance<'a>(&'a self, delivery: &'a Delivery, progress: DeliveryProgress) -> StoreFuture<'a, bool>;
}

/// Where a task's events are pushed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Webhook {
    /// The caller's config, secrets included. One with the same id replaces it.
    pub config: PushConfig,
    /// The version of A2A that the caller spoke, and so expects in pushes.
    pub version: Version,
}

impl Webhook {
    /// The id that tells it from its task's other webhooks.
    pub(crate) fn name(&self) -> &str {
        self.config.id.as_deref().unwrap_or_default()
    }

    /// Whether it needs room under [`MAX_WEBHOOKS`].
    pub(crate) fn is_counted(&self) -> bool {
        self.name() != HOST_WEBHOOK_ID
    }
}

/// This server's claim on a webhook that is behind its task's log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Delivery {
    /// The store's own number for the webhook.
    pub id: u64,
    /// The task.
    pub task: TaskKey,
    /// The webhook.
    pub webhook: Webhook,
    /// The last entry that needs no more pushing.
    pub cursor: Seq,
    /// How many pushes in a row have failed.
    pub failures: u32,
}

/// When a webhook is due again after its [`Delivery`] is saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeliveryProgress {
    /// As soon as it is behind its task's log.
    Release,
    /// At this time, and no sooner if entries are added meanwhile.
    RetryAt(Timestamp),
}

impl DeliveryProgress {
    /// When the webhook is due if it is still behind.
    pub(crate) fn due(self) -> Timestamp {
        match self {
            Self::Release => Timestamp::now(),
            Self::RetryAt(at) => at,
        }
    }
}
