use a2ax_proto::{PushConfig, Timestamp, Version};

use crate::{Seq, TaskKey};

/// How many push configs one task can have.
pub const MAX_WEBHOOKS: usize = 16;

/// Where a task's events are pushed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Webhook {
    /// The caller's config, secrets included. One with the same id replaces it.
    pub config: PushConfig,
    /// The version that the caller spoke, and so expects to be pushed.
    pub version: Version,
}

/// The claim on a webhook that is behind its task's log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Delivery {
    /// The store's own number for the webhook.
    pub id: u64,
    /// The task.
    pub task: TaskKey,
    /// The webhook.
    pub webhook: Webhook,
    /// The last entry that needs no more pushing.
    pub cursor: Seq,
    /// How often in a row pushing has failed.
    pub failures: u32,
}

/// What becomes of a [`Delivery`] when its cursor is saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeliveryProgress {
    /// The claim is kept.
    Continue,
    /// The claim is given up. The webhook is due again as soon as it is behind.
    Release,
    /// The claim is given up, and the webhook is not due before this time.
    RetryAt(Timestamp),
}
