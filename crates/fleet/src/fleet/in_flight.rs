//! Tracks whether the agent may have a message, from what the client reports while it sends.

use std::cell::Cell;

use a2ax_client::{
    Notice,
    net::{Exchange, Phase},
};

tokio::task_local! {
    /// The flight of the send that is being polled, which the client's listeners change. It is not in
    /// the call's `Context`, because those listeners get none.
    static FLIGHT: Cell<Flight>;
}

/// How far a message has come, and whether its sender still waits.
#[derive(Clone, Copy, Default)]
pub(super) struct Flight {
    progress: Progress,
    pub is_abandoned: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Progress {
    /// The agent does not have it: it has not been sent, or each try was turned away.
    #[default]
    NotSent,
    /// A try is under way, which may still be turned away.
    Sending,
    /// The agent may have it, whatever becomes of later tries.
    MayHaveArrived,
}

impl Flight {
    /// Whether nobody waits for a message that the agent does not have. It must then never be sent.
    pub fn is_withdrawn(self) -> bool {
        self.is_abandoned && self.progress == Progress::NotSent
    }

    /// Runs one poll of the send, and takes in what the client reports meanwhile.
    pub fn track<T>(&mut self, poll: impl FnOnce() -> T) -> T {
        FLIGHT.sync_scope(Cell::new(*self), || {
            let polled = poll();
            *self = FLIGHT.with(Cell::get);
            polled
        })
    }
}

/// A call that is no part of a first send has no flight, and changes nothing.
fn update(next: impl FnOnce(Progress) -> Progress) {
    let _ = FLIGHT.try_with(|flight| {
        let before = flight.get();
        if before.progress != Progress::MayHaveArrived {
            flight.set(Flight { progress: next(before.progress), ..before });
        }
    });
}

/// A fleet's clients call this for each request on the wire.
pub(super) fn on_wire(exchange: &Exchange, phase: Phase) {
    if !matches!(phase, Phase::Sent { .. }) {
        return;
    }
    update(|progress| match progress {
        Progress::NotSent if exchange.message_id.is_none() => Progress::NotSent,
        _ if exchange.message_id.is_some() => Progress::Sending,
        // A read follows the send. If that fails, the failure says nothing of the message.
        _ => Progress::MayHaveArrived,
    });
}

/// A fleet's clients call this for each notice.
pub(super) fn on_notice(notice: &Notice) {
    if let Notice::Retrying { error, .. } = notice {
        update(|progress| match progress {
            Progress::Sending if error.may_have_run() => Progress::MayHaveArrived,
            _ => Progress::NotSent,
        });
    }
}

/// Gets the `payment` for a request that the agent refused with a 402. Returns `None`, and drops
/// the payment's future, if the send has been abandoned.
#[cfg(feature = "x402")]
pub(crate) async fn pay_unless_abandoned<T>(payment: impl Future<Output = T>) -> Option<T> {
    update(|_| Progress::NotSent);
    let mut payment = Box::pin(payment);
    // No waker is needed for the check, since the task that takes over a dropped send polls it at once.
    std::future::poll_fn(|context| match FLIGHT.try_with(Cell::get) {
        Ok(flight) if flight.is_abandoned => std::task::Poll::Ready(None),
        _ => payment.as_mut().poll(context).map(Some),
    })
    .await
}
