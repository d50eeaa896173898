//! The I/O of a forwarded run. It does what the states of [`machine`](super::machine) wait for.
//!
//! The client's futures are large and deeply nested, so they are `boxed`. That keeps a waiting run small,
//! and the proof that it is `Send` within the compiler's recursion limit.

mod deliver;
mod follow;
mod ignored;
mod outcome;
mod place;

use std::{pin::pin, sync::Arc, time::Duration};

use a2ax_client::{Client, Error, Watch, locate::Conversation, watch::WatchOptions};
use a2ax_proto::{Event, GetTask, Task, TaskState, reading::Purpose};
use a2ax_server::{
    AgentError, Held, Outcome, Run, Stopped,
    relay::{RelayRun, Undelivered},
};
use a2ax_store::Input;
use futures_util::FutureExt;
use tokio::time::{Instant, sleep, timeout};

use self::place::Placement;
use super::{
    Forwarder,
    address::Address,
    checkpoint::UpstreamCheckpoint,
    failure::is_an_outage,
    machine::{Attempt, FollowStart, ForwardEnding, InputStatus, RunFacts, SendState, UpstreamSend},
    outgoing,
    room::{self, Meter},
};

/// How long a run waits for the agent's answer to a cancel.
const CANCEL_WAIT: Duration = Duration::from_secs(5);
/// A caller hears nothing until the agent has chosen between a task and a direct reply. After this
/// long they get a task anyway, before a proxy or their own client gives up on the silence.
const TASK_AFTER: Duration = Duration::from_secs(20);
/// How many of the newest messages to ask for when reading the agent's task.
const RECENT_HISTORY: u32 = 100;

/// One message's way to the upstream, and the way back of all that it leads to.
pub(super) struct ForwardedRun<'a> {
    forwarder: &'a Forwarder,
    run: &'a Run,
    /// The caller's message, until the agent has it. The run itself may have only its ids.
    input: Option<Held<Arc<Input>>>,
    /// Whether that message holds a tool's result.
    has_tool_result: bool,
    meter: Meter,
    delivery: UpstreamSend<'a>,
    /// Holds the current session, which the agent's host may set in any reply.
    conversation: Conversation,
    placement: Placement,
    /// When the caller gets a task, if the agent has said nothing by then.
    task_due: Instant,
}

impl<'a> ForwardedRun<'a> {
    pub fn new(forwarder: &'a Forwarder, run: &'a Run, input: Held<Arc<Input>>) -> Self {
        let is_in_history = run.is_resumed() && run.task().history.contains(&run.input().for_history());
        let info = RunFacts {
            ours: run.task(),
            turn: run.history().count(),
            is_resumed: run.is_resumed(),
            input: if is_in_history { InputStatus::Handled } else { InputStatus::Pending },
            patience: forwarder.patience,
            framework: forwarder.framework(),
            may_choose_streaming: forwarder.streaming.is_none(),
        };
        let checkpoint = UpstreamCheckpoint::read(run.checkpoint());
        let mut placement = Placement::default();
        if checkpoint.sent.is_some() {
            let addresses = &forwarder.addresses;
            placement.occupancy = addresses.occupy(&addresses.of_task(&checkpoint));
        }
        Self {
            forwarder,
            run,
            has_tool_result: input.message.parts.iter().any(|part| part.purpose() == Purpose::ToolUse),
            input: Some(input),
            meter: room::meter(run.output_room()),
            conversation: checkpoint.conversation(),
            delivery: UpstreamSend::new(info, checkpoint),
            placement,
            task_due: Instant::now() + TASK_AFTER,
        }
    }

    pub async fn run(&mut self) -> Result<Outcome, AgentError> {
        let result = self.deliver_and_follow().await;
        if let Ok(outcome) = &result {
            self.note_if_ignored(outcome).boxed().await;
        }
        if self.run.was_failed() {
            self.abandon().await;
        }
        let state = result.as_ref().ok().and_then(Outcome::state);
        if self.run.is_guarded() && matches!(state, Some(TaskState::Completed | TaskState::Rejected)) {
            self.record_settled_task()?;
        }
        result
    }

    async fn deliver_and_follow(&mut self) -> Result<Outcome, AgentError> {
        let run = self.run;
        let mut watch = None;
        let mut state = UpstreamSend::start(run.message());
        loop {
            let next = match state {
                SendState::Done(ForwardEnding::NotSent(cause) | ForwardEnding::Busy(cause))
                    if self.may_fail_over(&cause) =>
                {
                    Ok(SendState::Locating)
                }
                // Its caller can no longer be told to send it again, so it waits out an outage as running tasks do.
                SendState::Done(ForwardEnding::NotSent(cause)) if run.was_queued() && is_an_outage(&cause) => {
                    Ok(SendState::Done(ForwardEnding::Busy(cause)))
                }
                SendState::Done(ending) => {
                    match ending {
                        ForwardEnding::TaskNotFound => run.note_undelivered(Undelivered::TaskGone),
                        ForwardEnding::InDoubt(_) | ForwardEnding::CutOffWhileSending => {
                            run.note_undelivered(Undelivered::InDoubt)
                        }
                        ForwardEnding::NotSent(_) | ForwardEnding::Refused(_) => self.restore_record().boxed().await?,
                        ForwardEnding::Busy(_) => {
                            // The message's next run, or a cancel, must not think that it has left.
                            self.delivery.forget_first_message();
                            self.save_checkpoint().boxed().await?;
                            self.restore_record().boxed().await?;
                        }
                        ForwardEnding::Ask(_) | ForwardEnding::NeedAuth(_) => self.record_unsettled_task()?,
                        _ => {}
                    }
                    return self.outcome(ending);
                }
                SendState::Follow(handover) => {
                    self.placement.withdraw_proposals();
                    self.input = None;
                    match self.follow_confirmed(handover, watch.take()).await {
                        Ok(result) => return result,
                        Err(stopped) => {
                            let state = self.delivery.on_confirmation_lost(stopped.into());
                            self.deliver(state, &mut watch).boxed().await
                        }
                    }
                }
                // The critical section. A resumed run could not tell whether the message had left, so a
                // shutdown waits until the send's result is saved. Nor does a cancel interrupt it.
                SendState::SavingIntent => run.uninterrupted(self.deliver(state, &mut watch)).await,
                _ => run.unless_stopped(self.deliver(state, &mut watch)).await?,
            };
            state = next?;
        }
    }

    /// Follows the agent's task. The outer error says that the checkpoint which names it may not have been stored.
    async fn follow_confirmed(
        &self,
        handover: FollowStart,
        watch: Option<Watch>,
    ) -> Result<Result<Outcome, AgentError>, Stopped> {
        let was_just_sent = matches!(handover, FollowStart::Sent(_));
        let mut following = pin!(self.run.unless_stopped(self.follow(handover, watch)));
        let mut ended = None;
        if was_just_sent {
            // What has arrived already joins the checkpoint's commit.
            ended = following.as_mut().now_or_never();
            // A task that has completed leaves nothing for a cancel or a resumed run to look for.
            let has_completed =
                matches!(&ended, Some(Ok(Ok(outcome))) if outcome.state() == Some(TaskState::Completed));
            if !has_completed {
                self.run.uninterrupted(self.run.flush()).await?;
            }
        }
        let ended = match ended {
            Some(ended) => ended,
            None => following.await,
        };
        Ok(ended.unwrap_or_else(|stopped| Err(stopped.into())))
    }

    /// Cancels the agent's task, because the hub is failing its own.
    async fn abandon(&self) {
        if let Some(id) = &self.delivery.checkpoint.task_id {
            let checkpoint = self.checkpoint_of(id);
            let abandoning = self.forwarder.abandon_task(&self.run.caller().id, &checkpoint, Some(&self.meter));
            let asked = timeout(CANCEL_WAIT, abandoning).boxed().await;
            if asked.is_err() {
                self.abandon_later(&Error::TimedOut(CANCEL_WAIT));
            }
        }
    }

    /// The same for an agent that is out of reach for now.
    fn abandon_later(&self, cause: &Error) {
        if let Some(id) = &self.delivery.checkpoint.task_id {
            self.forwarder.cancel_later(&self.run.caller().id, &self.checkpoint_of(id), cause);
        }
    }

    /// What it takes to find this task of the agent's again.
    fn checkpoint_of(&self, task_id: &str) -> UpstreamCheckpoint {
        UpstreamCheckpoint {
            task_id: Some(task_id.to_owned()),
            session: self.conversation.locator().session,
            ..self.delivery.checkpoint.clone()
        }
    }

    /// Writes events to the log. Gives the run's outcome if one of them settles the task.
    async fn relay(&self, events: Vec<Event>) -> Result<Option<Outcome>, AgentError> {
        for event in events {
            // Before a task exists, a message would count as a direct reply.
            if matches!(event, Event::Message(_)) {
                self.run.accept();
            }
            self.record_pause_in(&event)?;
            if let Some(outcome) = self.run.relay(event).await? {
                return Ok(Some(outcome));
            }
        }
        Ok(None)
    }

    async fn read_task(&self, id: &str) -> Result<Task, Error> {
        let get = GetTask { id: id.to_owned(), history_length: Some(RECENT_HISTORY) };
        self.client().get_task(get).boxed().await.inspect_err(|cause| self.address().note_failure(cause))
    }

    async fn read_task_when_due(&self, id: &str, retry: &Attempt) -> Result<Task, Error> {
        self.meter.clear();
        wait_until_due(retry).await;
        self.read_task(id).await
    }

    /// Made anew for each call, since a reload may have changed the address or the credentials.
    fn client(&self) -> Client {
        let caller = &self.run.caller().id;
        let client = self.forwarder.addresses.client_for(&self.address(), caller, Some(self.run.message()));
        outgoing::client_for(client, self.run).within(&self.conversation).metered(self.meter.clone())
    }

    fn address(&self) -> Arc<Address> {
        self.forwarder.addresses.of_task(&self.delivery.checkpoint)
    }

    fn watch_options(&self) -> WatchOptions {
        WatchOptions {
            patience: self.forwarder.patience,
            max_silence: self.forwarder.patience,
            // The run does that itself, so that a cancel, a reload or a restart can come in between.
            waits_to_send: false,
            streaming: self.forwarder.should_stream(),
            ..WatchOptions::default()
        }
    }
}

async fn wait_until_due(retry: &Attempt) {
    if !retry.delay().is_zero() {
        sleep(retry.delay()).boxed().await;
    }
}
