//! Decides when a message's run starts, and starts it.
//!
//! Every run begins alike. It gets a [`Slot`], then its [`Claim`] is committed, and only then is its agent called.
//!
//! | File | Its job |
//! |---|---|
//! | `arrival` | Starts a new message, or queues it if `slots` has none free and `admission` has room |
//! | `dispatcher` | Takes queued messages, in the `order` of their callers |
//! | `takeover` | Goes on with a task that was queued or abandoned, from its log and its `ticket` |
//! | `requeue` | Takes a message back from its run |

mod admission;
mod arrival;
mod claim;
mod clock;
mod dispatcher;
mod order;
mod requeue;
mod slots;
mod takeover;
mod throttle;
mod ticket;
mod unserved;

use std::sync::{
    Arc, Once,
    atomic::{AtomicBool, Ordering},
};

use a2ax_store::{Appended, Error};
pub(crate) use admission::Admitted;
pub(crate) use arrival::{Arrival, arrive};
pub(crate) use claim::Claim;
use futures_util::{FutureExt, future::OptionFuture};
pub(crate) use requeue::{Cause, Requeue, has_attempts_left, requeue};
pub(crate) use slots::Slot;
pub(crate) use takeover::resume_paused;
pub(crate) use ticket::{AgentKnows, Passage, Rewind, Ticket, as_the_agent_knows, takes_turns};
use tokio::sync::oneshot;

use self::{admission::Arrivals, clock::Clock, slots::Slots};
use crate::{run::AcceptedRun, server::Core};

/// What a server knows of its own runs. All that it knows of the queue is in the store.
pub(crate) struct Scheduler {
    slots: Slots,
    arrivals: Arrivals,
    clock: Clock,
    /// Whether anything was queued, for one of its agents, when the dispatcher last looked or since.
    has_backlog: AtomicBool,
    dispatcher: Once,
}

impl Default for Scheduler {
    fn default() -> Self {
        Self {
            slots: Slots::default(),
            arrivals: Arrivals::default(),
            clock: Clock::default(),
            has_backlog: AtomicBool::new(false),
            dispatcher: Once::new(),
        }
    }
}

impl Scheduler {
    /// Tells the dispatcher that a message has been committed to the queue.
    pub fn has_queued(&self) {
        self.has_backlog.store(true, Ordering::Relaxed);
        self.slots.news().notify_one();
    }

    /// Tells the dispatcher that a conversation's turn is over, so that its next may start.
    pub fn turn_ended(&self) {
        if self.has_backlog.load(Ordering::Relaxed) {
            self.slots.news().notify_one();
        }
    }
}

/// Once this is false, messages are only queued, for another server or the next one.
fn starts_runs(core: &Core) -> bool {
    !core.lifecycle.closing.is_cancelled()
}

/// The scheduler's periodic job. Abandoned tasks get their slots before the first queued one does.
pub(crate) async fn adopt_abandoned(core: &Arc<Core>) -> Result<(), Error> {
    core.scheduler.slots.sweep();
    let adopted = takeover::adopt_abandoned(core).await;
    core.scheduler.dispatcher.call_once(|| dispatcher::spawn(core));
    adopted
}

/// Commits the claim, and starts its run if that worked. The receiver gets the result of the commit. A run
/// without a slot never calls its agent.
///
/// Both happen in a Tokio task of their own. Otherwise a caller who hangs up during the commit would
/// leave a task that nobody works on.
fn launch(claim: Claim, slot: Option<Slot>) -> oneshot::Receiver<Result<Appended, Error>> {
    let (report, reported) = oneshot::channel();
    let core = claim.core.clone();
    // Boxed, so that its memory is freed while the run goes on, which may be for hours.
    let committed = Box::pin(commit(claim, slot, report));
    core.lifecycle.runs.spawn(committed.then(|ready| OptionFuture::from(ready.map(|(run, slot)| run.start(slot)))));
    reported
}

async fn commit(
    claim: Claim,
    slot: Option<Slot>,
    report: oneshot::Sender<Result<Appended, Error>>,
) -> Option<(AcceptedRun, Option<Slot>)> {
    // Subscribe first, or a cancel right after the commit would not stop the run.
    let notifier = claim.core.store.watch(&claim.append.task);
    let seq = match claim.commit().await {
        Ok(appended @ Appended::Committed { seq, .. }) => {
            report.send(Ok(appended)).ok();
            seq
        }
        // If the write did land, this server holds the lease and no other would run the agent.
        Err(doubt @ Error::InDoubt(_)) => {
            report.send(Err(doubt)).ok();
            Box::pin(claim.resolve_doubt()).await?
        }
        not_committed => {
            // The caller may try again at once, and must then find the slot free.
            drop(slot);
            report.send(not_committed).ok();
            return None;
        }
    };
    Some((AcceptedRun::new(claim, seq, notifier), slot))
}
