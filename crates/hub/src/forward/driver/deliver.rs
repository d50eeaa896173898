//! Drives an [`UpstreamSend`](crate::forward::machine::UpstreamSend).

use std::pin::pin;

use a2ax_client::{Error, Watch};
use a2ax_proto::{Event, Json, Timestamp, reading::Framework};
use a2ax_server::{
    AgentError,
    relay::{RelayRun, Undelivered},
};
use a2ax_store::Snapshot;
use futures_util::FutureExt;
use tokio::time::{Instant, timeout_at};

use super::{ForwardedRun, RECENT_HISTORY, TASK_AFTER, wait_until_due};
use crate::forward::{
    machine::{Evidence, SendState},
    outgoing,
};

/// The longest history that A2A can ask for.
const WHOLE_HISTORY: u32 = i32::MAX.unsigned_abs();

impl ForwardedRun<'_> {
    /// Goes on from `state` until the delivery is over, or its critical section begins or ends.
    /// `watch` gets the watch of the newest send.
    pub(super) async fn deliver(
        &mut self,
        mut state: SendState,
        watch: &mut Option<Watch>,
    ) -> Result<SendState, AgentError> {
        use SendState::*;
        loop {
            state = match state {
                LoadingReferences => {
                    self.read_record_of_started_task().await?;
                    self.delivery.on_references(outgoing::references(self.run, &self.forwarder.addresses).await?)
                }
                CheckingOwnTask => self.delivery.on_own_task(self.own_task().await?.as_ref(), Instant::now()),
                Locating => self.locate().boxed().await?,
                SavingIntent => {
                    self.record_intent()?;
                    self.save_checkpoint().await?;
                    if self.has_lost_its_claim().await? { Locating } else { self.delivery.on_intent_saved() }
                }
                Sending(attempt) => {
                    if attempt.needs_stream {
                        self.forwarder.remember_that_polling_fails();
                    }
                    let watch = watch.insert(self.send()?);
                    let first = self.first_event(watch).await;
                    match &first {
                        Ok(_) => self.address().note_success(),
                        Err(cause) => self.address().note_failure(cause),
                    }
                    self.delivery.on_sent(attempt, first, Instant::now())
                }
                Confirming(theirs, evidence) => {
                    self.record_running_task()?;
                    // The task's first events can share this commit, which `follow_confirmed` then waits for.
                    // Proposals stand in for the checkpoint until it is stored, so with them it cannot wait.
                    let saved = if matches!(evidence, Evidence::Task) && !self.placement.has_proposals() {
                        self.queue_checkpoint().await
                    } else {
                        self.save_checkpoint().await
                    };
                    self.delivery.on_confirmed(theirs, evidence, saved)
                }
                CheckingForCancel { task_id, cause } => {
                    let ours = self.own_task().await?.map(|ours| ours.task.status.state);
                    self.delivery.on_cancel_checked(task_id, cause, ours)
                }
                Abandoning { task_id, cause } => {
                    let checkpoint = self.checkpoint_of(&task_id);
                    self.forwarder.abandon_task(&self.run.caller().id, &checkpoint, Some(&self.meter)).boxed().await;
                    self.delivery.on_abandoned(cause)
                }
                SavingReply(reply) => {
                    if !self.delivery.info.is_answer() {
                        self.record_settled_task()?;
                    }
                    self.save_checkpoint().await?;
                    self.delivery.on_reply_saved(reply, Instant::now())
                }
                ReadingAfterReply { task_id, reply, retry } => {
                    let theirs = self.read_task_when_due(&task_id, &retry).await;
                    self.delivery.on_read_after_reply(task_id, reply, retry, theirs, Instant::now())
                }
                RelayingReply { events, pause } => {
                    let settled = self.relay(events).await?;
                    self.delivery.on_reply_relayed(pause, settled)
                }
                RollingBack { task_id, cause } => {
                    self.save_checkpoint().await?;
                    self.delivery.on_rolled_back(task_id, cause)
                }
                CheckingRefusal { task_id, cause } => {
                    let theirs = self.read_task(&task_id).await;
                    // This counts only if the run goes on to follow a task that has ended. Otherwise it refuses.
                    self.run.note_undelivered(Undelivered::TaskGone);
                    self.delivery.on_refusal_checked(cause, theirs)
                }
                ReadingCard(retry) => {
                    wait_until_due(&retry).await;
                    if Instant::now() >= self.task_due {
                        self.give_task();
                    }
                    let card = self.client().card().boxed().await;
                    let sent_to = self.delivery.checkpoint.address.as_ref();
                    self.delivery.has_moved = sent_to.is_some_and(|id| *id != self.address().id);
                    self.delivery.on_card(retry, card, Instant::now(), Timestamp::now())
                }
                SearchingHistory { task_id, retry } => {
                    let theirs = self.read_task(&task_id).await;
                    self.delivery.on_history(retry, theirs, Instant::now())
                }
                Follow(_) | Done(_) => return Ok(state),
            };
            // Saving the intent begins the critical section in which the message leaves. A rollback ends it,
            // since the agent surely does not have the message, and so does doubt, which a resumed run takes up
            // in the same way. The caller enters and leaves that section.
            if matches!(state, SavingIntent | RollingBack { .. } | ReadingCard(_)) {
                return Ok(state);
            }
        }
    }

    async fn locate(&mut self) -> Result<SendState, AgentError> {
        let located = if self.delivery.info.is_answer() {
            self.client().endpoint().await.map(|_| None)
        } else {
            self.place().await?.map(Some)
        };
        let locator = match located {
            Ok(locator) => locator,
            Err(cause) => {
                self.address().note_failure(&cause);
                return Ok(self.delivery.on_not_located(cause));
            }
        };
        let next = self.delivery.on_located(locator, outgoing::message_id(self.run), Timestamp::now());
        self.conversation = self.delivery.checkpoint.conversation();
        self.task_due = Instant::now() + TASK_AFTER;
        Ok(next)
    }

    fn send(&self) -> Result<Watch, AgentError> {
        let input = self.input.as_ref().ok_or("the message has been delivered already")?;
        let mut request =
            outgoing::request(input, &self.delivery.checkpoint, &self.delivery.references, &self.address().id)?;
        let mut options = self.watch_options();
        // An a2ax server streams all that is new, so a long task's earlier turns need not come back with each answer.
        let is_streamed_by_a2ax =
            self.forwarder.framework() == Some(Framework::A2ax) && options.streaming != Some(false);
        if self.delivery.info.is_answer() && is_streamed_by_a2ax {
            request.configuration.history_length = Some(RECENT_HISTORY);
            // A read after a gap must still bring all that was missed.
            options.history_length = Some(WHOLE_HISTORY);
        }
        Ok(options.send(&self.client(), request))
    }

    async fn first_event(&mut self, watch: &mut Watch) -> Result<Option<Event>, Error> {
        let mut first = pin!(watch.next());
        if let Ok(first) = timeout_at(self.task_due, &mut first).await {
            return first;
        }
        self.give_task();
        first.await
    }

    fn give_task(&mut self) {
        self.run.accept();
        self.delivery.note_task_given();
    }

    async fn own_task(&self) -> Result<Option<Snapshot>, AgentError> {
        self.run.find_task(&self.run.task().id).await
    }

    pub(super) async fn save_checkpoint(&mut self) -> Result<(), AgentError> {
        self.queue_checkpoint().await?;
        Ok(self.run.flush().await?)
    }

    async fn queue_checkpoint(&mut self) -> Result<(), AgentError> {
        self.delivery.checkpoint.session = self.conversation.locator().session;
        Ok(self.run.queue_checkpoint(Json::new(&self.delivery.checkpoint)?).await?)
    }
}
