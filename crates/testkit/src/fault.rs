use a2ax_proto::Operation;
use http::StatusCode;

/// Something that goes wrong between client and server. It strikes the next call, unless told
/// otherwise. Faults take their turns in the order in which they were added, and the agent works on
/// through all of them.
#[derive(Clone, Debug)]
#[must_use]
pub struct Fault {
    pub(crate) effect: Effect,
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

    /// A proxy answers with this status, and the server hears nothing.
    pub fn status(status: StatusCode) -> Self {
        Self::new(Effect::Status(status))
    }

    /// The server gets the call, and the connection breaks before its reply.
    pub fn lose_reply() -> Self {
        Self::new(Effect::LoseReply)
    }

    /// A stream breaks after this many events. Calls that do not stream are spared.
    pub fn cut_after(events: usize) -> Self {
        Self::new(Effect::CutAfter(events)).on_streams()
    }

    /// Strikes this many calls.
    pub fn times(self, times: usize) -> Self {
        Self { times, ..self }
    }

    /// Strikes every call.
    pub fn always(self) -> Self {
        self.times(usize::MAX)
    }

    /// Strikes only these operations.
    pub fn on(self, operations: impl IntoIterator<Item = Operation>) -> Self {
        Self { operations: operations.into_iter().collect(), ..self }
    }

    /// Strikes only the operations that stream.
    pub fn on_streams(self) -> Self {
        self.on(Operation::all().filter(|operation| operation.is_streaming()))
    }

    fn new(effect: Effect) -> Self {
        Self { effect, times: 1, operations: Operation::all().collect() }
    }

    pub(crate) fn strike(&mut self, operation: Operation) -> Option<Effect> {
        self.times = self.times.checked_sub(1).filter(|_| self.operations.contains(&operation))?;
        Some(self.effect)
    }
}
