//! Sends a first message in a way that is safe to cancel.
//!
//! What dropping the send does depends on its [`Delivery`]. If the message has not left, it never
//! will, and an open payment prompt is withdrawn. If it may have left, a background task waits for
//! the agent to name its task, and writes that to the ledger.

use std::{cell::Cell, future::poll_fn, sync::Arc};

use a2ax_client::{Interceptor, Next, Watch};
use a2ax_proto::{Context, Event, Operation, Reply, Request, SendMessage};
use futures_util::{StreamExt, future::BoxFuture};
use tokio::sync::OwnedSemaphorePermit;

use super::{Agent, Fleet, Sent, Shared, WatchUntil};
use crate::{
    Error, TaskHandle,
    journal::MessageSummary,
    task::{Command, Opened, TaskActorHandle},
    timeline::Kind,
};

tokio::task_local! {
    /// The delivery of the send that is being polled. Interceptors read and change it. It is not in
    /// the call's `Context`, because a value there costs allocations for every call.
    static DELIVERY: Cell<Delivery>;
}

/// How far a message has come.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Delivery {
    /// The agent does not have it: it has not been sent yet, or was refused until it is paid for.
    NotSent,
    /// The agent may have it.
    MayHaveLeft,
    /// The agent may have it, and the caller no longer waits. Nothing may be paid for it.
    Abandoned,
}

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
    delivery: Delivery,
    first_event: Option<Event>,
}

impl Outgoing {
    /// Nothing is sent until [`finish`](Self::finish) is polled.
    pub fn new(shared: Arc<Shared>, agent: Arc<Agent>, send: SendMessage) -> Self {
        let summary = MessageSummary::of(&send.message);
        let (options, stream) = shared.watch_options(&agent, WatchUntil::Settled);
        let watch = options.send(&agent.client, send);
        let unrecorded = Unrecorded { agent, summary, watch, stream, delivery: Delivery::NotSent, first_event: None };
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
                actor.ask(Command::Follow(Opened { task, watch, stream })).await?;
                Ok(Sent::Task(TaskHandle::new(fleet.clone(), actor.clone())))
            }
            _ => Err(Error::Stopped),
        }
    }

    /// Notes that the caller no longer waits. Returns whether the agent may have the message.
    pub fn abandon(&mut self) -> bool {
        self.unrecorded.take_if(|unrecorded| unrecorded.delivery == Delivery::NotSent);
        if let Some(unrecorded) = &mut self.unrecorded {
            unrecorded.delivery = Delivery::Abandoned;
        }
        self.unrecorded.is_some() || self.actor.is_some()
    }
}

impl Drop for Outgoing {
    fn drop(&mut self) {
        self.abandon();
        let Some(mut unrecorded) = self.unrecorded.take() else { return };
        // This holds no `Fleet`, so an agent that never answers cannot keep the fleet alive.
        let shared = self.shared.clone();
        self.shared.spawn(async move {
            if let Err(error) = unrecorded.record(&shared).await {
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
            DELIVERY.sync_scope(Cell::new(self.delivery), || {
                let polled = self.watch.poll_next_unpin(context);
                self.delivery = DELIVERY.with(Cell::get);
                polled
            })
        });
        Ok(event.await.ok_or(Error::Stopped)??)
    }
}

/// Notes when a message leaves. It sits inside the payment interceptor, so it sees a paid repeat too.
pub(super) struct DeliveryTracker;

impl Interceptor for DeliveryTracker {
    fn intercept<'a>(
        &'a self,
        context: Context,
        request: Request,
        next: &'a Next,
    ) -> BoxFuture<'a, Result<Reply<a2ax_client::Error>, a2ax_client::Error>> {
        set_delivery(&request, Delivery::MayHaveLeft);
        next.call(context, request)
    }
}

fn set_delivery(request: &Request, next: Delivery) {
    if !matches!(request.operation(), Operation::SendMessage | Operation::SendStreamingMessage) {
        return;
    }
    // A call that is no part of an `Outgoing` has no delivery to track.
    let _ = DELIVERY.try_with(|delivery| {
        if delivery.get() != Delivery::Abandoned {
            delivery.set(next);
        }
    });
}

/// Gets the `payment` for a request that the agent refused with a 402. Returns `None`, and drops
/// the payment's future, if the send has been abandoned.
#[cfg(feature = "x402")]
pub(crate) async fn pay_unless_abandoned<T>(request: &Request, payment: impl Future<Output = T>) -> Option<T> {
    set_delivery(request, Delivery::NotSent);
    let mut payment = Box::pin(payment);
    // No waker is needed for the check, since the task that takes over a dropped send polls it at once.
    poll_fn(|context| match DELIVERY.try_with(Cell::get) {
        Ok(Delivery::Abandoned) => std::task::Poll::Ready(None),
        _ => payment.as_mut().poll(context).map(Some),
    })
    .await
}
