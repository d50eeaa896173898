//! The job of keeping the messages that wait for a run, and the order of each conversation's turns.

use std::{ops::Add, sync::Arc};

use a2ax_proto::Timestamp;

use crate::{Error, Seq, StoreFuture, TaskKey, store::Sealed};

/// Reads the queue. Only appends change it, so it always agrees with the logs.
///
/// An append with a [`Turn`] gives its task a place, which the task keeps until its lease is released. The
/// task waits there while its lease is [`Lease::Queue`](crate::Lease::Queue). A server takes it as it takes an
/// abandoned one, by appending at its last entry's number, and only one server can do so.
///
/// No method's cost grows with the number of tasks that wait.
pub trait Queue: Sealed {
    /// One item for each agent that has waiting tasks.
    fn backlogs(&self) -> StoreFuture<'_, Vec<Backlog>>;

    /// How much waits for an agent, in all and in one line.
    fn depths(&self, agent: Arc<str>, line: Line) -> StoreFuture<'_, Depths>;

    /// The tasks at the fronts of an agent's lines that are due and not behind another turn. They are ordered
    /// by line, as the query says, and then by when they became due.
    fn fronts(&self, query: FrontQuery) -> StoreFuture<'_, Vec<Waiting>>;

    /// A task's place, if it has one.
    fn standing<'a>(&'a self, task: &'a TaskKey) -> StoreFuture<'a, Option<Standing>>;

    /// Records that a live server serves these agents, which changes their [`Backlog::attended`].
    fn attend(&self, agents: Vec<Arc<str>>, now: Timestamp) -> StoreFuture<'_, ()>;

    /// Whether what waits is still there when this process has ended.
    fn outlives_the_process(&self) -> bool {
        true
    }
}

/// Names the line in which one caller's tasks wait for an agent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Line(pub(crate) i64);

impl Line {
    /// Comes before every line.
    pub(crate) const BEFORE_ALL: Self = Self(-1);

    /// The line of the caller whose id has this hash.
    pub fn of(hash: [u8; 16]) -> Self {
        Self((u128::from_be_bytes(hash) >> 65) as i64)
    }
}

/// Which tasks go first. The SQL backends store the discriminants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Priority {
    /// Work that has begun, such as the answer to a question.
    Begun = 0,
    /// A task's first message.
    New = 1,
}

impl Priority {
    /// All of them, in the order in which they go.
    pub const ALL: [Self; 2] = [Self::Begun, Self::New];

    #[cfg(any(feature = "sqlite", feature = "postgres"))]
    pub(crate) fn from_stored(number: i64) -> Self {
        if number == Self::Begun as i64 { Self::Begun } else { Self::New }
    }
}

/// What the queue keeps about one message. A task that has a place already keeps its position, and its
/// conversation, and takes the rest from this.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Turn {
    /// Where it waits.
    pub line: Line,
    /// What it goes before.
    pub priority: Priority,
    /// A hash of the scope and the context, if it must wait until the earlier turns with that hash are over.
    pub conversation: Option<[u8; 16]>,
    /// It is not taken before this time.
    pub due: Timestamp,
    /// What it counts toward a [`Depth`].
    pub bytes: u64,
    /// What its run needs beside the log. The store does not read it.
    pub ticket: Vec<u8>,
}

/// An amount of waiting work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Depth {
    /// How many tasks.
    pub tasks: u64,
    /// The sum of their [`Turn::bytes`].
    pub bytes: u64,
}

impl Add for Depth {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { tasks: self.tasks.saturating_add(other.tasks), bytes: self.bytes.saturating_add(other.bytes) }
    }
}

/// What waits for an agent, and the part of it that is in one line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Depths {
    /// Of all callers.
    pub agent: Depth,
    /// Of the one caller.
    pub line: Depth,
}

/// The tasks that wait for one agent.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Backlog {
    /// The agent's name.
    pub agent: Arc<str>,
    /// How much waits.
    pub depth: Depth,
    /// When the one that has waited longest began to wait.
    pub oldest: Timestamp,
    /// The first priority that has a task which is not behind an earlier turn of its conversation.
    pub first_priority: Option<Priority>,
    /// Changes when a server [attends](Queue::attend) to the agent, and when its backlog begins anew.
    pub attended: i64,
}

/// Selects the tasks that may start next.
#[derive(Clone, Debug)]
pub struct FrontQuery {
    /// Whose tasks.
    pub agent: Arc<str>,
    /// Which of them.
    pub priority: Priority,
    /// The lines after this one come first. The others follow, ending with this one.
    pub after: Line,
    /// The lines to leave out.
    pub except: Vec<Line>,
    /// Tasks that are due later are left out.
    pub now: Timestamp,
    /// The most lines, and the most tasks of each line.
    pub limit: usize,
}

/// A task that may start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Waiting {
    /// The task.
    pub task: TaskKey,
    /// Its last entry's number. Appending there takes it.
    pub seq: Seq,
    /// Its line.
    pub line: Line,
    /// Its [`Turn::bytes`].
    pub bytes: u64,
    /// When it began to wait.
    pub since: Timestamp,
}

/// A task's place in the queue.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Standing {
    /// Whether an earlier turn of its conversation is not over yet.
    pub is_behind: bool,
    /// Whether it waits there, rather than having a run.
    pub is_waiting: bool,
    /// Its newest [`Turn::ticket`].
    pub ticket: Vec<u8>,
}

impl FrontQuery {
    /// Answers the query from an index, as the function `a2ax.queue_fronts` does in Postgres. `next_line` gives
    /// the first line after another that has tasks which are not behind, and `front` gives a line's due tasks.
    pub(crate) fn walk(
        &self,
        mut next_line: impl FnMut(Line) -> Result<Option<Line>, Error>,
        mut front: impl FnMut(Line) -> Result<Vec<Waiting>, Error>,
    ) -> Result<Vec<Waiting>, Error> {
        let mut found = Vec::new();
        let mut lines = 0;
        for (mut previous, last) in [(self.after, Line(i64::MAX)), (Line::BEFORE_ALL, self.after)] {
            while lines < self.limit
                && let Some(line) = next_line(previous)?
                && line <= last
            {
                previous = line;
                if self.except.contains(&line) {
                    continue;
                }
                let tasks = front(line)?;
                lines += usize::from(!tasks.is_empty());
                found.extend(tasks);
            }
        }
        Ok(found)
    }
}

/// The time that a backend has stored as Unix microseconds.
pub(crate) fn time_of(microseconds: i64) -> Timestamp {
    Timestamp::from_microsecond(microseconds).unwrap_or(Timestamp::MAX)
}
