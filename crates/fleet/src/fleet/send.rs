//! Sends a first message in a way that is safe to cancel.
//!
//! What dropping the send does depends on its [`Flight`]. If the message has not left, it never
//! will, and an open payment prompt is withdrawn. If it may have left, a background task waits for
//! the agent to name its task, and writes that to the ledger.

use std::{future::poll_fn, sync::Arc, task::Poll, time::Duration};

use a2ax_client::{Error as CallError, Watch, rt::timeout};
use a2ax_proto::{Event, SendMessage};
use futures_util::StreamExt;
use tokio::sync::OwnedSemaphorePermit;

use super::{Agent, Fleet, Sent, Shared, WatchUntil, in_flight::Flight};
use crate::{
    AgentState, Error, TaskHandle,
    journal::MessageSummary,
    task::{Command, Opened, TaskActorHandle},
    timeline::Kind,
};

/// How long a dropped send waits for the agent to name its task. Without a bound, an agent that hangs
/// would keep one connection open for each call that timed out.
const DROPPED_SEND_WAITS: Duration = Duration::from_secs(600);

/// A send that is under way.
pub(crate) struct Outgoing {
    shared: Arc<Shared>,
    /// Set until the ledger has the task.
    unrecorded: Option<Unrecorded>,
    /// Set once the task's actor has taken over the watch.
    actor: Option<Arc<TaskActorHandle>>,
}

/// A message whose task is not in the ledger yet.
struct Unrecorded {
    agent: Arc<Agent>,
    summary: MessageSummary,
    watch: Watch,
    stream: Option<OwnedSemaphorePermit>,
    flight: Flight,
    first_event: Option<Event>,
}

impl Outgoing {
    /// Nothing is sent until [`finish`](Self::finish) is polled.
    pub fn new(shared: Arc<Shared>, agent: Arc<Agent>, send: SendMessage) -> Self {
        let summary = MessageSummary::of(&send.message);
        let (options, stream) = shared.watch_options(&agent, WatchUntil::Settled);
        let watch = options.send(&agent.client, send);
        let unrecorded = Unrecorded { agent, summary, watch, stream, flight: Flight::default(), first_event: None };
        Self { shared, unrecorded: Some(unrecorded), actor: None }
    }

    /// Delivers the message and records its task. If this future is dropped, another call goes on
    /// from where it stopped.
    pub async fn finish(&mut self, fleet: &Fleet) -> Result<Sent, Error> {
        if let Some(actor) = &self.actor {
            actor.ask(Command::Open).await?;
            return Ok(Sent::Task(TaskHandle::new(fleet.clone(), actor.clone())));
        }
        let recorded = self.unrecorded.as_mut().ok_or(Error::Stopped)?.record(&self.shared).await;
        let Unrecorded { agent, watch, stream, first_event, .. } = self.unrecorded.take().ok_or(Error::Stopped)?;
        recorded?;
        match first_event {
            Some(Event::Message(message)) => Ok(Sent::Message(Box::new(message))),
            Some(Event::Task(task)) => {
                let actor = self.actor.insert(self.shared.actor(agent, &task.id));
                actor.ask(Command::Follow(Box::new(Opened { task, watch, stream }))).await?;
                Ok(Sent::Task(TaskHandle::new(fleet.clone(), actor.clone())))
            }
            _ => Err(Error::Stopped),
        }
    }

    /// Notes that the caller no longer waits. Returns whether the agent may have the message.
    pub fn abandon(&mut self) -> bool {
        if let Some(unrecorded) = &mut self.unrecorded {
            unrecorded.flight.is_abandoned = true;
        }
        self.unrecorded.take_if(|unrecorded| unrecorded.flight.is_withdrawn());
        self.unrecorded.is_some() || self.actor.is_some()
    }
}

impl Drop for Outgoing {
    fn drop(&mut self) {
        self.abandon();
        let Some(mut unrecorded) = self.unrecorded.take() else { return };
        // Nobody will follow this stream, so another task may have its place.
        unrecorded.stream = None;
        // This holds no `Fleet`, so an agent that never answers cannot keep the fleet alive.
        let shared = self.shared.clone();
        self.shared.spawn(async move {
            let recorded = timeout(DROPPED_SEND_WAITS, unrecorded.record(&shared)).await;
            if let Err(error) = recorded.unwrap_or(Err(Error::StoppedWaiting)) {
                tracing::warn!(agent = unrecorded.agent.name, "a send was dropped, and then failed: {error}");
            }
        });
    }
}

impl Unrecorded {
    /// Waits for the agent's first event and writes it to the ledger. Safe to cancel and to repeat.
    async fn record(&mut self, shared: &Shared) -> Result<(), Error> {
        if self.first_event.is_none() {
            let event = self.next_event().await?;
            shared.timeline.record(&self.agent.name, event.task_id(), Kind::Send);
            self.first_event = Some(event);
        }
        let ledger = &shared.broker.ledger;
        match &self.first_event {
            Some(Event::Task(task)) => {
                let remembered = ledger.remember(self.summary.began(&self.agent.name, task)).await;
                remembered.map_err(|cause| Error::NotRemembered { task_id: task.id.clone(), cause })
            }
            Some(Event::Message(answer)) => {
                // Only the context id would be lost, which is no reason to withhold the answer.
                if let Err(error) = ledger.remember(self.summary.answered(&self.agent.name, answer)).await {
                    tracing::warn!("a conversation could not be remembered: {error}");
                }
                Ok(())
            }
            _ => Err(Error::Stopped),
        }
    }

    async fn next_event(&mut self) -> Result<Event, Error> {
        let event = poll_fn(|context| {
            let polled = self.flight.track(|| self.watch.poll_next_unpin(context));
            // The try that was under way when the send was dropped has been turned away. No other may follow.
            if polled.is_pending() && self.flight.is_withdrawn() {
                return Poll::Ready(None);
            }
            polled
        });
        let event = event.await.ok_or(Error::Stopped)?;
        // The card is fetched before the monitor sees any call, so it has not heard of a failure there.
        let is_out_of_reach = event.as_ref().is_err_and(|error| {
            matches!(error, CallError::Blocked { .. })
                || error.is_silence()
                || AgentState::after(&event) == AgentState::Closed
        });
        if is_out_of_reach && self.agent.health.state() != AgentState::after(&event) {
            return Ok(self.agent.health.observe(async { event }).await?);
        }
        Ok(event?)
    }
}
