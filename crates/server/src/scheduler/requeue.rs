//! Puts the message of a run back in the queue, or says how the run ends instead.

use std::time::Duration;

use a2ax_proto::ProtocolError;
use a2ax_store::{TaskKey, Turn};

use super::{
    admission::{Admitted, admit},
    slots::Bound,
    ticket::{Passage, Ticket, conversation},
};
use crate::{AgentMessage, Outcome, agents::HostedAgent, server::Core};

const FIRST_BACKOFF: Duration = Duration::from_secs(1);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);

/// A run's request that its message be queued.
#[derive(Clone, Debug)]
pub(crate) struct Requeue {
    pub key: TaskKey,
    pub context_id: String,
    pub ticket: Ticket,
    pub passage: Passage,
    pub cause: Cause,
}

#[derive(Clone, Debug)]
pub(crate) enum Cause {
    /// The agent has not been called, because the message has no slot or it is not its turn.
    NotYet,
    /// The agent cannot take the message for `wait`. If the queue cannot either, the caller gets `refusal`.
    Busy { wait: Duration, refusal: ProtocolError },
    /// The attempt has failed. If it was the last, this is the task's reason.
    Failed(AgentMessage),
}

/// The wait before the attempt that follows this many.
pub(super) fn backoff(earlier_attempts: u32) -> Duration {
    let factor = 2_u32.saturating_pow(earlier_attempts.saturating_sub(1));
    LONGEST_BACKOFF.min(FIRST_BACKOFF.saturating_mul(factor))
}

/// Whether another attempt may follow one that had this many before it.
pub(crate) fn has_attempts_left(hosted: &HostedAgent, earlier_attempts: u32) -> bool {
    earlier_attempts.saturating_add(1) < hosted.options.attempts
}

/// The turn with which the message is to be queued, and its room there if it is new to the queue. Call it while
/// the run still has its slot.
pub(crate) async fn requeue(
    core: &Core,
    hosted: &HostedAgent,
    request: Requeue,
) -> Result<(Box<Turn>, Option<Admitted>), Outcome> {
    let Requeue { key, context_id, ticket, passage, cause } = request;
    let turn_after = |ticket: &Ticket, delay| {
        let mut turn = ticket.turn(&key.scope, passage.input_bytes);
        turn.conversation = conversation(core, hosted, &key.scope, &context_id);
        if delay > Duration::ZERO {
            turn.due = core.scheduler.clock.after(delay);
        }
        turn
    };
    let turn = match cause {
        Cause::Failed(_) if has_attempts_left(hosted, ticket.earlier_attempts) => {
            let next = ticket.for_next_attempt();
            return Ok((turn_after(&next, backoff(next.earlier_attempts)), None));
        }
        Cause::Failed(reason) => return Err(Outcome::fail(reason)),
        Cause::Busy { refusal, .. } if core.limits.queued == 0 => return Err(Outcome::refuse(refusal)),
        Cause::Busy { wait, .. } => {
            // Only a message's first refusal speaks for the whole agent. One that the agent always refuses, as
            // for its size, would otherwise hold up all the others for ever.
            if passage.given_back.is_none() {
                core.scheduler.slots.throttle(&hosted.name, wait);
                core.scheduler.slots.want(Bound::Agent(hosted.name.clone()));
            }
            turn_after(&ticket, wait)
        }
        Cause::NotYet => turn_after(&ticket, Duration::ZERO),
    };
    // A message that has been admitted once is never turned away.
    if passage.queued_at.is_some() || passage.is_rewound {
        return Ok((turn, None));
    }
    let admitted = admit(core, &key.scope, &turn).await.map_err(Outcome::refuse)?;
    Ok((turn, Some(admitted)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_backoff_doubles_up_to_a_minute() {
        let seconds = [1, 2, 3, 6, 7, u32::MAX].map(|earlier_attempts| backoff(earlier_attempts).as_secs());
        assert_eq!(seconds, [1, 2, 4, 32, 60, 60]);
    }
}
