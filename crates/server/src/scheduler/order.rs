//! Who is next at an agent's slots. Pure.

use a2ax_store::{Line, Priority, Waiting};

/// Where an agent's rounds stand. Each priority has its own, or else one caller's answers would decide whose
/// new work is next.
#[derive(Clone, Copy, Default)]
pub(super) struct Rounds {
    last_lines: [Line; Priority::ALL.len()],
    /// The pass in which the agent last started a run. The agent that has waited longest chooses first.
    pub last_pass: u64,
}

impl Rounds {
    /// The line that had the last turn.
    pub fn last_line(&self, priority: Priority) -> Line {
        self.last_lines[priority as usize]
    }

    pub fn had_a_turn(&mut self, priority: Priority, line: Line, pass: u64) {
        self.last_lines[priority as usize] = line;
        self.last_pass = pass;
    }
}

/// Round robin: the first task of each line, then the second of each, and so on. `fronts` come line by line.
pub(super) fn round_robin(fronts: Vec<Waiting>) -> Vec<Waiting> {
    let mut numbered: Vec<(usize, Waiting)> = Vec::with_capacity(fronts.len());
    for waiting in fronts {
        let round = match numbered.last() {
            Some((round, previous)) if previous.line == waiting.line => round + 1,
            _ => 0,
        };
        numbered.push((round, waiting));
    }
    numbered.sort_by_key(|(round, _)| *round);
    numbered.into_iter().map(|(_, waiting)| waiting).collect()
}

#[cfg(test)]
mod tests {
    use a2ax_proto::Timestamp;
    use a2ax_store::Scope;

    use super::*;

    /// The id's first letter names its line.
    fn waiting(id: &str) -> Waiting {
        let task = Scope::new("agent", "", "caller").task(id);
        Waiting { task, seq: 2, line: Line::of([id.as_bytes()[0]; 16]), bytes: 1, since: Timestamp::UNIX_EPOCH }
    }

    #[test]
    fn callers_take_turns_and_each_keeps_their_own_order() {
        let cases = [
            ("", ""),
            ("a1 a2 a3", "a1 a2 a3"),
            ("a1 a2 a3 b1", "a1 b1 a2 a3"),
            ("c1 c2 a1 b1 b2 b3", "c1 a1 b1 c2 b2 b3"),
        ];
        for (fronts, expected) in cases {
            let order = round_robin(fronts.split_whitespace().map(waiting).collect());
            assert_eq!(order.iter().map(|next| &*next.task.id).collect::<Vec<_>>().join(" "), expected);
        }
    }
}
