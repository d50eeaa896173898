//! The network faults that a test can inject.

use a2ax_proto::Operation;
use http::StatusCode;

/// Something that goes wrong between client and server. By default it affects only the next call.
/// Faults are used up in the order in which they were injected, and none of them stops the agent.
///
/// # Examples
///
/// ```
/// use a2ax_proto::Operation;
/// use a2ax_testkit::Fault;
///
/// let two_failed_reads = Fault::unreachable().on([Operation::GetTask]).times(2);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Fault {
    effect: Effect,
    times: usize,
    operations: Vec<Operation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    Unreachable,
    Status(StatusCode),
    LoseReply,
    CutAfter(usize),
}

impl Fault {
    /// No connection can be made.
    pub fn unreachable() -> Self {
        Self::new(Effect::Unreachable)
    }

    /// A proxy answers with this status, and the server never gets the call.
    pub fn status(status: StatusCode) -> Self {
        Self::new(Effect::Status(status))
    }

    /// The server gets the call, and the connection breaks before its reply.
    pub fn lose_reply() -> Self {
        Self::new(Effect::LoseReply)
    }

    /// A stream breaks after this many events. Calls that do not stream are not affected.
    pub fn cut_after(events: usize) -> Self {
        Self::new(Effect::CutAfter(events)).on_streams()
    }

    /// Affects this many calls.
    pub fn times(self, times: usize) -> Self {
        Self { times, ..self }
    }

    /// Affects every call.
    pub fn always(self) -> Self {
        self.times(usize::MAX)
    }

    /// Affects only these operations.
    pub fn on(self, operations: impl IntoIterator<Item = Operation>) -> Self {
        Self { operations: operations.into_iter().collect(), ..self }
    }

    /// Affects only the operations that stream.
    pub fn on_streams(self) -> Self {
        self.on(Operation::all().filter(|operation| operation.is_streaming()))
    }

    fn new(effect: Effect) -> Self {
        Self { effect, times: 1, operations: Operation::all().collect() }
    }

    /// Uses the fault once, if it applies to this operation and is not used up.
    pub(crate) fn trigger(&mut self, operation: Operation) -> Option<Effect> {
        if self.times == 0 || !self.operations.contains(&operation) {
            return None;
        }
        self.times -= 1;
        Some(self.effect)
    }
}
