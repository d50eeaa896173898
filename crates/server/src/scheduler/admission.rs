//! Decides whether the queue has room for a message.

use std::sync::Arc;

use a2ax_proto::ProtocolError;
use a2ax_store::{Depth, Depths, Line, Priority, Scope, Turn};
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::{OwnedRwLockReadGuard, RwLock};

use crate::{
    Limits, Principal,
    calls::{shutting_down, store_failure},
    quota::rate_limited,
    server::Core,
};

/// A caller may have this many times as much waiting as is still free. So one takes at most nine tenths of a
/// limit, the next nine tenths of the rest, and so on.
const SHARE_PER_FREE: u64 = 9;

/// For each agent, the messages that are on their way into the queue, which the store may not count yet.
#[derive(Default)]
pub(super) struct Arrivals(Mutex<HashMap<Arc<str>, Arc<Entrance>>>);

#[derive(Default)]
struct Entrance {
    /// Each arriving message holds a read lock. The write lock thus waits until the store counts them all.
    door: Arc<RwLock<()>>,
    arriving: Mutex<HashMap<Line, Depth>>,
}

/// A message's room in the queue. Keep it until the message is committed.
pub(crate) struct Admitted {
    entrance: Arc<Entrance>,
    line: Line,
    bytes: u64,
    _door: OwnedRwLockReadGuard<()>,
}

/// What admission needs to know of a message.
#[derive(Clone, Copy)]
struct Applicant {
    priority: Priority,
    bytes: u64,
    /// Whether its caller stands for everybody, as on a server without authentication.
    is_everybody: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum NoRoom {
    AgentsTasks,
    AgentsBytes,
    CallersTasks,
    CallersBytes,
}

/// Whether a message fits beside those that wait.
fn check(limits: &Limits, Depths { agent, line }: Depths, applicant: Applicant) -> Result<(), NoRoom> {
    let has_a_share = !applicant.is_everybody && line.tasks > 0;
    let fits = |limit: usize, all: u64, own: u64, more: u64, [over_limit, over_share]: [NoRoom; 2]| {
        let free = (limit as u64).checked_sub(all + more).ok_or(over_limit)?;
        if has_a_share && own + more > free.saturating_mul(SHARE_PER_FREE) { Err(over_share) } else { Ok(()) }
    };
    // An answer makes no new task, and a flood of new ones must not keep the paused ones from finishing.
    if applicant.priority == Priority::New {
        fits(limits.queued, agent.tasks, line.tasks, 1, [NoRoom::AgentsTasks, NoRoom::CallersTasks])?;
    }
    fits(limits.queued_bytes, agent.bytes, line.bytes, applicant.bytes, [NoRoom::AgentsBytes, NoRoom::CallersBytes])
}

impl NoRoom {
    fn refusal(self, limits: &Limits) -> ProtocolError {
        let who = match self {
            Self::AgentsTasks | Self::AgentsBytes => "this agent has reached",
            Self::CallersTasks | Self::CallersBytes => "you have reached your share of",
        };
        rate_limited(match self {
            Self::AgentsTasks | Self::CallersTasks => format!("{who} the limit of {} queued messages", limits.queued),
            Self::AgentsBytes | Self::CallersBytes => {
                format!("{who} the limit of {} queued bytes", limits.queued_bytes)
            }
        })
    }
}

/// Makes room for a turn, or gives the error that turns its message away.
pub(super) async fn admit(core: &Core, scope: &Scope, turn: &Turn) -> Result<Admitted, ProtocolError> {
    let would_be_lost = !super::starts_runs(core) && !core.store.outlives_the_process();
    if would_be_lost || core.lifecycle.closed.is_cancelled() {
        return Err(shutting_down().with_nothing_ran());
    }
    let is_everybody = Principal::new(scope.caller.clone()).is_anonymous();
    let applicant = Applicant { priority: turn.priority, bytes: turn.bytes, is_everybody };
    let stored_with_room = async || {
        let stored = core.store.depths(scope.agent.clone(), turn.line).await.map_err(store_failure)?;
        check(&core.limits, stored, applicant).map(|()| stored).map_err(|no_room| no_room.refusal(&core.limits))
    };
    let entrance = core.scheduler.arrivals.0.lock().entry(scope.agent.clone()).or_default().clone();

    let door = entrance.door.clone().read_owned().await;
    let (admitted, arriving) = entrance.enter(turn, door);
    let stored = stored_with_room().await?;
    let at_most = Depths { agent: stored.agent + arriving.agent, line: stored.line + arriving.line };
    if check(&core.limits, at_most, applicant).is_ok() {
        return Ok(admitted);
    }

    // Some of the other arrivals may be counted twice by now, or may never be committed. So near a limit,
    // messages enter one at a time.
    drop(admitted);
    let door = entrance.door.clone().write_owned().await;
    stored_with_room().await?;
    let (admitted, _) = entrance.enter(turn, door.downgrade());
    Ok(admitted)
}

impl Entrance {
    /// Counts a message as arriving, and gives what was arriving before it.
    fn enter(self: &Arc<Self>, turn: &Turn, door: OwnedRwLockReadGuard<()>) -> (Admitted, Depths) {
        let mut arriving = self.arriving.lock();
        let agent = arriving.values().fold(Depth::default(), |sum, depth| sum + *depth);
        let own = arriving.entry(turn.line).or_default();
        let before = Depths { agent, line: *own };
        *own = *own + Depth { tasks: 1, bytes: turn.bytes };
        (Admitted { entrance: self.clone(), line: turn.line, bytes: turn.bytes, _door: door }, before)
    }
}

impl Drop for Admitted {
    fn drop(&mut self) {
        let mut arriving = self.entrance.arriving.lock();
        let Some(own) = arriving.get_mut(&self.line) else { return };
        own.tasks -= 1;
        own.bytes -= self.bytes;
        if own.tasks == 0 {
            arriving.remove(&self.line);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{NoRoom::*, *};

    #[test]
    fn a_message_needs_room_in_the_limits_and_in_its_callers_share() {
        let limits = Limits { queued: 100, queued_bytes: 1000, ..Limits::default() };
        let new = Applicant { priority: Priority::New, bytes: 1, is_everybody: false };
        let answer = Applicant { priority: Priority::Begun, ..new };
        let anonymous = Applicant { is_everybody: true, ..new };
        // The tasks and bytes of the agent, then those of the caller.
        let cases = [
            ((89, 89), (89, 89), new, Ok(())),
            ((90, 90), (90, 90), new, Err(CallersTasks)),
            ((98, 98), (8, 8), new, Ok(())),
            ((99, 99), (9, 9), new, Err(CallersTasks)),
            ((99, 99), (0, 0), new, Ok(())),
            ((100, 100), (0, 0), new, Err(AgentsTasks)),
            ((99, 99), (99, 99), anonymous, Ok(())),
            ((100, 100), (100, 100), anonymous, Err(AgentsTasks)),
            ((100, 100), (90, 90), answer, Ok(())),
            ((1, 800), (1, 800), Applicant { bytes: 100, ..new }, Ok(())),
            ((1, 800), (1, 800), Applicant { bytes: 101, ..new }, Err(CallersBytes)),
            ((1, 800), (0, 0), Applicant { bytes: 200, ..new }, Ok(())),
            ((1, 800), (0, 0), Applicant { bytes: 201, ..answer }, Err(AgentsBytes)),
        ];
        for (agent, line, applicant, expected) in cases {
            let depth = |(tasks, bytes)| Depth { tasks, bytes };
            let depths = Depths { agent: depth(agent), line: depth(line) };
            assert_eq!(check(&limits, depths, applicant), expected, "{depths:?}");
        }
    }
}
