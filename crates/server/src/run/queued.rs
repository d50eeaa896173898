//! What the queue means for a run: the checks before its agent is called, how it gives its message back, and
//! how it ends once callers have seen that message as submitted.

use std::time::Duration;

use a2ax_proto::{ProtocolError, TaskState, TaskStatus, Timestamp};
use a2ax_store::Entry;
use serde::{Deserialize, Serialize};

use super::{Origin, Run, phase::RunPhase, writer::RunWriter};
use crate::{
    AgentError, AgentMessage, Outcome,
    agents::HostedAgent,
    outcome::{Ending, status},
    scheduler::{self, Admitted, Cause, Requeue, Rewind, Slot, Ticket},
    server::Core,
};

/// How often and since when a message has been [given back](super::relay::RelayRun::give_back).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GivenBack {
    /// At least one.
    pub times: u32,
    /// The first time.
    pub since: Timestamp,
}

impl Run {
    /// Which attempt at its message this is, from 1. See [`AgentOptions::attempts`](crate::AgentOptions::attempts).
    pub fn attempt(&self) -> u32 {
        self.0.passage.earlier_attempts.saturating_add(1)
    }

    /// The outcome of an attempt that has failed for a reason that may pass. The message is queued, and after a
    /// backoff its next attempt [resumes](Run::is_resumed). If this was the last one, the task fails with `reason`.
    pub fn try_again(&self, reason: impl Into<AgentMessage>) -> Outcome {
        self.requeue(self.ticket(), Cause::Failed(reason.into()))
    }

    pub(super) fn requeue_as_busy(&self, wait: Duration, refusal: ProtocolError) -> Outcome {
        let mut ticket = self.ticket();
        let earlier = ticket.given_back.unwrap_or(GivenBack { times: 0, since: Timestamp::now() });
        ticket.given_back = Some(GivenBack { times: earlier.times.saturating_add(1), ..earlier });
        self.requeue(ticket, Cause::Busy { wait, refusal })
    }

    fn ticket(&self) -> Ticket {
        let run = &*self.0;
        let lacks_own_message = !self.is_resumed() || run.passage.is_rewound || run.writer.phase().is_undecided();
        let unstarted = lacks_own_message.then(|| Rewind::to(self.task()));
        let mut ticket = Ticket::new(&self.message().message_id, &run.caller, &run.origin, unstarted);
        ticket.digest = run.passage.digest;
        ticket.earlier_attempts = run.passage.earlier_attempts;
        ticket.given_back = run.passage.given_back;
        ticket
    }

    fn requeue(&self, ticket: Ticket, cause: Cause) -> Outcome {
        let key = self.0.key.clone();
        let context_id = self.task().context_id.clone();
        Outcome::of(Ending::Queue(Box::new(Requeue { key, context_id, ticket, passage: self.0.passage, cause })))
    }
}

/// What must be checked between the commit of a message and the call of its agent. Only then can the checks see
/// every message that came earlier, on whichever replica.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Checks {
    /// Whether the host's rules allow a new task in the context.
    pub context: bool,
    /// Whether the earlier turns of the conversation are over.
    pub turn: bool,
    /// The run is only for these checks, and queues its message if that passes them.
    lacks_slot: bool,
}

impl Checks {
    pub fn of(core: &Core, hosted: &HostedAgent, origin: &Origin, is_answer: bool) -> Self {
        if matches!(origin, Origin::Message { opens_context: true, .. }) {
            return Self::default();
        }
        Self {
            context: !is_answer && hosted.context_guard().is_some(),
            turn: scheduler::takes_turns(core, hosted),
            lacks_slot: false,
        }
    }

    pub fn any(self) -> bool {
        self.context || self.turn || self.lacks_slot
    }

    /// The checks that a run's message has yet to pass.
    pub(super) fn before(core: &Core, hosted: &HostedAgent, run: &Run, slot: Option<&Slot>) -> Self {
        let phase = run.0.writer.phase();
        if run.0.passage.is_rewound || !phase.is_undecided() {
            return Self::default();
        }
        Self { lacks_slot: slot.is_none(), ..Self::of(core, hosted, &run.0.origin, phase == RunPhase::Answering) }
    }

    /// The outcome with which the run ends if its agent must not be called now.
    pub(super) async fn make(
        self,
        core: &Core,
        hosted: &HostedAgent,
        run: &Run,
    ) -> Result<Option<Outcome>, AgentError> {
        if self.context
            && let Some(rules) = hosted.context_guard()
            && let Some(refusal) = rules.check_context(run).await?
        {
            return Ok(Some(Outcome::refuse(refusal)));
        }
        let mut must_wait = self.lacks_slot;
        if self.turn && !must_wait {
            let standing = run.read_patiently(|| core.store.standing(&run.0.key)).await?;
            must_wait = standing.is_some_and(|standing| standing.is_behind);
        }
        Ok(must_wait.then(|| run.requeue(run.ticket(), Cause::NotYet)))
    }
}

/// A message that callers have seen as submitted, and that its agent may not have taken yet.
pub(super) struct Submitted {
    /// The status that it answers, if it is an answer.
    pause: Option<TaskStatus>,
}

impl Submitted {
    pub fn of(run: &Run) -> Option<Box<Self>> {
        let status = &run.task().status;
        let pause = || status.state.is_paused().then(|| status.clone());
        run.0.passage.is_rewound.then(|| Box::new(Self { pause: pause() }))
    }

    /// The last entries for an ending that would otherwise leave the task submitted for ever.
    pub fn last_entries(&self, ending: &Ending) -> Option<Vec<Entry>> {
        let saying = |state, words: AgentMessage| Entry::Status(status(state, Some(words)));
        Some(match (ending, &self.pause) {
            // For an answer, a reply completes the task as it always does.
            (Ending::Reply(message), None) => vec![saying(TaskState::Completed, message.clone().into())],
            (Ending::Refuse(error), None) => vec![saying(TaskState::Failed, error.message.as_str().into())],
            // The question is asked again, as a new message, since its last answer is in the history now.
            (Ending::Refuse(error), Some(pause)) => {
                let why = format!("the agent did not take the answer: {}", error.message);
                let mut again = status(pause.state, pause.message.clone().map(Into::into));
                if let Some(question) = &mut again.status.message {
                    question.message_id.clear();
                }
                vec![saying(TaskState::Working, why.into()), Entry::Status(again), Entry::Refused(error.clone())]
            }
            _ => return None,
        })
    }
}

/// Says that a run has left its message to the queue. It holds the message's room there until that is committed.
pub(super) struct Requeued {
    _room: Option<Admitted>,
}

/// Ends the run by queueing its message. If the queue does not take it, gives the outcome to end with instead.
pub(super) async fn requeue(
    core: &Core,
    hosted: &HostedAgent,
    writer: &RunWriter,
    request: Requeue,
) -> Result<Box<Requeued>, Outcome> {
    let is_still_submitted = request.passage.is_rewound && writer.phase().is_undecided();
    let (turn, room) = scheduler::requeue(core, hosted, request).await?;
    let entry = if is_still_submitted { Entry::Adopted } else { Entry::Status(status(TaskState::Submitted, None)) };
    writer.end_with(vec![entry], Some(turn), None);
    Ok(Box::new(Requeued { _room: room }))
}
