//! Drives a [`Follower`].

use std::time::Duration;

use a2ax_client::{Watch, watch::Position};
use a2ax_proto::Event;
use a2ax_server::{AgentError, Outcome};
use futures_util::FutureExt;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::{CANCEL_WAIT, ForwardedRun};
use crate::forward::{
    failure::is_recoverable,
    machine::{FollowStart, FollowState, Follower, ForwardEnding, WatchBatch, WatchStatus},
};

/// How long a run waits with its agent for authorization. That can take days, so `auth_poll` does the rest.
const AUTH_WAIT: Duration = Duration::from_secs(60);
const SLOWEST_AUTH_POLL: Duration = Duration::from_secs(10);
/// How long a progress note is held to see whether the task completes with it, which makes it the answer.
const NOTE_WAIT: Duration = Duration::from_millis(100);
/// How long a cancel that nobody here asked for is held, so that a replica that did ask can record who it was.
const OTHER_REPLICA_WAIT: Duration = Duration::from_secs(1);
/// A batch waits for no further event once it has this many.
const MAX_BATCH: usize = 100;

impl ForwardedRun<'_> {
    /// Follows the agent's task until the run ends. `sent` is the watch that the send opened.
    pub(super) async fn follow(&self, handover: FollowStart, sent: Option<Watch>) -> Result<Outcome, AgentError> {
        use FollowState::*;
        let watch = match &handover {
            FollowStart::Sent(_) => sent,
            FollowStart::Read(_, position) => {
                Some(self.watch_options().resume(&self.client(), Position::clone(position)))
            }
            FollowStart::Reattach { .. } => None,
        };
        let (mut follower, mut state) = Follower::start(&self.delivery, handover, self.forwarder.framework());
        let mut watch = watch.unwrap_or_else(|| self.subscribe(&follower));
        // Registered only when needed, since many tasks have ended by their first event.
        let mut cancels = None;
        let listen = || self.forwarder.cancels.listen(&self.run.task().id);
        loop {
            state = match state {
                Opening(events) => {
                    if let Some(outcome) = self.relay(events).await? {
                        return Ok(outcome);
                    }
                    self.run.accept();
                    follower.on_opened()
                }
                Reattaching => {
                    self.run.accept();
                    follower.on_reattached(Instant::now())
                }
                Listening => {
                    cancels.get_or_insert_with(listen);
                    tokio::select! {
                        biased;
                        batch = next_batch(&mut watch, follower.may_end_on_a_note()) => follower.on_batch(batch),
                        () = async { Box::pin(sleep(AUTH_WAIT)).await }, if follower.awaits_auth() => {
                            follower.on_auth_wait_over()
                        }
                    }
                }
                CheckingCancel(batch) => {
                    let answer = timeout(CANCEL_WAIT, cancels.get_or_insert_with(listen).was_granted()).await;
                    let was_granted = answer.unwrap_or_default();
                    follower.on_cancel_checked(batch, was_granted)
                }
                YieldingToCancel(batch) => {
                    Box::pin(sleep(OTHER_REPLICA_WAIT)).await;
                    follower.on_yielded(batch)
                }
                ReadingStoredAnswer(batch) => {
                    let theirs = self.client().get_task(follower.position().task_id()).boxed().await;
                    follower.on_stored_answer(batch, theirs)
                }
                Relaying(batch) => match self.relay(batch.events).await? {
                    Some(outcome) => return Ok(outcome),
                    None => follower.on_relayed(batch.watch, Instant::now),
                },
                Reconnecting(retry) => {
                    let theirs = self.read_task_when_due(follower.position().task_id(), &retry).await;
                    follower.on_reconnect_attempt(retry, theirs, Instant::now())
                }
                AwaitingNewQuestion(retry) => {
                    let theirs = self.read_task_when_due(follower.position().task_id(), &retry).await;
                    follower.on_question_read(retry, theirs, Instant::now())
                }
                Subscribing => {
                    watch = self.subscribe(&follower);
                    follower.on_subscribed()
                }
                Abandoning(cause) => {
                    self.abandon().await;
                    follower.on_abandoned(cause)
                }
                Done(ending) => {
                    if let ForwardEnding::LostContact(cause) = &*ending
                        && is_recoverable(cause)
                    {
                        self.abandon_later(cause);
                    }
                    return self.outcome(*ending);
                }
            };
        }
    }

    fn subscribe(&self, follower: &Follower<'_>) -> Watch {
        let mut options = self.watch_options();
        if follower.awaits_auth() {
            options.through_pauses = true;
            options.max_poll_interval = SLOWEST_AUTH_POLL;
        }
        options.resume(&self.client(), follower.position().clone())
    }
}

/// The next event, and those that belong with it.
///
/// A message takes along an event that has already arrived, which may be the status that it explains.
/// If the task `may_end_on_a_note`, a progress note waits a moment for what follows it.
async fn next_batch(watch: &mut Watch, may_end_on_a_note: bool) -> WatchBatch {
    let mut events = Vec::new();
    let mut note_deadline = None;
    let mut next = Some(watch.next().await);
    while let Some(received) = next.take() {
        let event = match received {
            Ok(Some(event)) => event,
            Ok(None) => return WatchBatch { events, watch: WatchStatus::Ended },
            Err(cause) => return WatchBatch { events, watch: WatchStatus::Failed(cause) },
        };
        if events.len() < MAX_BATCH {
            if may_end_on_a_note && is_a_note(&event) {
                let deadline = *note_deadline.get_or_insert_with(|| Instant::now() + NOTE_WAIT);
                next = Box::pin(timeout_at(deadline, watch.next())).await.ok();
            } else if matches!(event, Event::Message(_)) {
                next = watch.next().now_or_never();
            }
        }
        events.push(event);
    }
    WatchBatch { events, watch: WatchStatus::Open }
}

fn is_a_note(event: &Event) -> bool {
    let running = event.status().filter(|status| !status.state.is_settled());
    running.and_then(|status| status.message.as_ref()).is_some_and(|message| !message.looks_like_a_token())
}
