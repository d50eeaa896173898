//! Drives an [`UpstreamSend`](crate::forward::machine::UpstreamSend).

use std::{pin::pin, sync::Arc, time::Duration};

use a2ax_client::{Error, Watch, locate::Session};
use a2ax_proto::{Event, Json, Timestamp};
use a2ax_server::{
    AgentError,
    relay::{RelayRun, Undelivered},
};
use a2ax_store::Snapshot;
use futures_util::FutureExt;
use tokio::time::{Instant, timeout};

use super::{ForwardedRun, wait_until_due};
use crate::forward::{machine::SendState, outgoing};

/// A caller hears nothing until the agent has chosen between a task and a direct reply. After this
/// long they get a task anyway, before a proxy or their own client gives up on the silence.
const TASK_AFTER: Duration = Duration::from_secs(20);

/// What the driver holds from one state of a delivery to the next.
#[derive(Default)]
pub(super) struct SendResources {
    /// Keeps this run's proposal alive until the checkpoint, where later runs look, has the session.
    proposed_session: Option<Arc<Session>>,
    /// The watch of the newest send.
    watch: Option<Watch>,
}

impl SendResources {
    pub fn into_watch(self) -> Option<Watch> {
        self.watch
    }
}

impl ForwardedRun<'_> {
    /// Goes on from `state` until the delivery is over, or its critical section begins or ends.
    pub(super) async fn deliver(
        &mut self,
        mut state: SendState,
        resources: &mut SendResources,
    ) -> Result<SendState, AgentError> {
        use SendState::*;
        loop {
            state = match state {
                LoadingReferences => self.delivery.on_references(outgoing::references(self.run).await?),
                CheckingOwnTask => self.delivery.on_own_task(self.own_task().await?.as_ref(), Instant::now()),
                Locating => self.locate(resources).boxed().await?,
                SavingIntent => {
                    self.save_checkpoint().await?;
                    self.delivery.on_intent_saved()
                }
                Sending(attempt) => {
                    if attempt.needs_stream {
                        self.forwarder.remember_that_polling_fails();
                    }
                    let request = outgoing::request(self.run, &self.delivery.checkpoint, &self.delivery.references)?;
                    let watch = resources.watch.insert(self.watch_options().send(&self.client(), request));
                    let first = self.first_event(watch).await;
                    self.delivery.on_sent(attempt, first, Instant::now())
                }
                Confirming(theirs, evidence) => {
                    let saved = self.save_checkpoint().await;
                    self.delivery.on_confirmed(theirs, evidence, saved)
                }
                CheckingForCancel { task_id, cause } => {
                    let ours = self.own_task().await?.map(|ours| ours.task.status.state);
                    self.delivery.on_cancel_checked(task_id, cause, ours)
                }
                Abandoning { task_id, cause } => {
                    self.forwarder.abandon_task(&task_id, &self.conversation).boxed().await;
                    self.delivery.on_abandoned(cause)
                }
                SavingReply(reply) => {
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
                    let card = self.client().card().boxed().await;
                    self.delivery.on_card(retry, card, Instant::now(), Timestamp::now())
                }
                SearchingHistory { task_id, retry } => {
                    let theirs = self.read_task(&task_id).await;
                    self.delivery.on_history(retry, theirs, Instant::now())
                }
                Follow(_) | Done(_) => return Ok(state),
            };
            // Saving the intent begins the critical section in which the message leaves. A rollback ends it,
            // since the agent surely does not have the message. The caller enters and leaves that section.
            if matches!(state, SavingIntent | RollingBack { .. }) {
                return Ok(state);
            }
        }
    }

    async fn locate(&mut self, resources: &mut SendResources) -> Result<SendState, AgentError> {
        match self.forwarder.client().new_session().await {
            Ok(Some(session)) => {
                resources.proposed_session = Some(self.forwarder.sessions.agree(self.run.context_key(), session));
            }
            Ok(None) => {}
            Err(cause) => return Ok(self.delivery.on_not_located(cause)),
        }
        let mut locator = None;
        if !self.delivery.info.is_answer() {
            let mut known = outgoing::locator(self.run).await?;
            known.session = known.session.or_else(|| resources.proposed_session.as_deref().cloned());
            locator = Some(known);
        }
        let next = self.delivery.on_located(locator, outgoing::message_id(self.run), Timestamp::now());
        self.conversation = self.delivery.checkpoint.conversation();
        Ok(next)
    }

    async fn first_event(&mut self, watch: &mut Watch) -> Result<Option<Event>, Error> {
        let mut first = pin!(watch.next());
        if let Ok(first) = timeout(TASK_AFTER, &mut first).await {
            return first;
        }
        self.run.accept();
        self.delivery.note_task_given();
        first.await
    }

    async fn own_task(&self) -> Result<Option<Snapshot>, AgentError> {
        self.run.find_task(&self.run.task().id).await
    }

    async fn save_checkpoint(&mut self) -> Result<(), AgentError> {
        self.delivery.checkpoint.session = self.conversation.locator().session;
        Ok(self.run.save(Json::new(&self.delivery.checkpoint)?).await?)
    }
}
