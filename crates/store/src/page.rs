//! The queries and pages of the [`TaskIndex`](crate::TaskIndex), and the rules for where a page ends.

use std::sync::Arc;

use a2ax_proto::{TaskState, Timestamp};

use crate::{Error, Scope, Snapshot, TaskKey, head::HeadState, snapshot::Artifacts};

/// If fewer tasks are older than [`Query::since`], they are counted in place of the newer ones.
pub(crate) const FEW_TASKS: usize = 1000;

/// A place in a list of tasks. Cursors are ordered by time, and then by id.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PageCursor {
    /// The time of the task's status, in microseconds since the Unix epoch.
    pub updated: i64,
    /// The task's id.
    pub id: Arc<str>,
}

impl PageCursor {
    pub(crate) fn of(task: &TaskKey, updated: i64) -> Self {
        Self { updated, id: task.id.clone() }
    }

    /// The time and the id for SQL to compare with. Without a cursor, they are above every task's.
    #[cfg(any(feature = "sqlite", feature = "postgres"))]
    pub(crate) fn upper_bound(cursor: Option<&Self>) -> (i64, &str) {
        cursor.map_or((i64::MAX, ""), |cursor| (cursor.updated, &cursor.id))
    }

    /// The time and the id for SQL to compare with. Without a cursor, they are below every task's.
    #[cfg(any(feature = "sqlite", feature = "postgres"))]
    pub(crate) fn lower_bound(cursor: Option<&Self>) -> (i64, &str) {
        cursor.map_or((i64::MIN, ""), |cursor| (cursor.updated, &cursor.id))
    }
}

/// Which of a scope's tasks to list.
#[derive(Clone, Debug)]
pub struct Query {
    /// Only those of this conversation.
    pub context_id: Option<String>,
    /// Only those in this state.
    pub state: Option<TaskState>,
    /// Only those whose status is this new or newer.
    pub since: Option<Timestamp>,
    /// Only those that come after this place in the list, which is to say older ones.
    pub after: Option<PageCursor>,
    /// Whether to list the logs without a status too, such as those of direct replies.
    pub hidden: bool,
    /// Whether to read artifacts. Without them a snapshot's `seq` and `size` are too low.
    pub artifacts: bool,
    /// Whether to count the matches on all pages. With `context_id` or `since`, that can take time for each.
    pub counted: bool,
    /// At most this many.
    pub limit: usize,
    /// The page ends early rather than grow past this many bytes, but holds at least one task.
    pub max_size: usize,
    /// A page of more bytes is not read, and gives [`Error::Exceeds`] with its size.
    pub max_bytes: Option<usize>,
}

/// One page of a scope's tasks.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Page {
    /// The tasks.
    pub tasks: Vec<Snapshot>,
    /// What to give as [`Query::after`] for the next page, if there is one.
    pub next: Option<PageCursor>,
    /// How many tasks match, on all pages. Zero unless [`Query::counted`].
    pub total: u64,
}

impl Default for Query {
    fn default() -> Self {
        Self {
            context_id: None,
            state: None,
            since: None,
            after: None,
            hidden: false,
            artifacts: false,
            counted: true,
            limit: 50,
            max_size: usize::MAX,
            max_bytes: None,
        }
    }
}

impl Query {
    /// The oldest matching [`PageCursor::updated`]. A time between two microseconds is rounded up.
    pub(crate) fn since_microsecond(&self) -> i64 {
        match self.since {
            Some(since) => since.as_microsecond() + i64::from(since.subsec_nanosecond() % 1000 > 0),
            None => i64::MIN,
        }
    }

    /// A hidden task has no state, so it never matches a query for one.
    pub(crate) fn matches_hidden(&self) -> bool {
        self.hidden && self.state.is_none()
    }

    pub(crate) fn matches_state(&self, state: HeadState) -> bool {
        match state {
            HeadState::Hidden => self.matches_hidden(),
            HeadState::Visible(state) => self.state.is_none_or(|wanted| wanted == state),
        }
    }

    pub(crate) fn wanted_artifacts(&self) -> Artifacts {
        if self.artifacts { Artifacts::Read } else { Artifacts::Skip }
    }

    /// Ends the page where the matches' stored sizes say, and holds it to [`Query::max_bytes`].
    pub(crate) fn fit(&mut self, sizes: impl IntoIterator<Item = Result<usize, Error>>) -> Result<(), Error> {
        let Some(max_bytes) = self.max_bytes else { return Ok(()) };
        let mut bytes = 0_usize;
        for (index, size) in sizes.into_iter().take(self.limit).enumerate() {
            let with_task = bytes.saturating_add(size?);
            if index > 0 && with_task > self.max_size {
                self.limit = index;
                break;
            }
            bytes = with_task;
        }
        Error::check_bound(bytes, max_bytes)
    }

    /// Makes a page from the matches that come after [`Query::after`], in order. It needs one more
    /// match than the page can hold, to know whether there is a next page.
    pub(crate) fn fill<T>(
        &self,
        total: u64,
        matches: impl IntoIterator<Item = (PageCursor, T)>,
        mut load: impl FnMut(T) -> Result<Snapshot, Error>,
    ) -> Result<Page, Error> {
        let mut tasks = Vec::new();
        let mut size = 0_usize;
        let mut last = None;
        for (cursor, found) in matches {
            if tasks.len() == self.limit {
                return Ok(Page { tasks, next: last, total });
            }
            let snapshot = load(found)?;
            size = size.saturating_add(snapshot.size);
            if size > self.max_size && !tasks.is_empty() {
                return Ok(Page { tasks, next: last, total });
            }
            tasks.push(snapshot);
            last = Some(cursor);
        }
        Ok(Page { tasks, next: None, total })
    }
}

/// Which paused tasks to list.
#[derive(Clone, Debug, Default)]
pub struct PausedQuery {
    /// Only this agent's.
    pub agent: Option<Arc<str>>,
    /// Only this caller's.
    pub caller: Option<Arc<str>>,
    /// Only those in this state.
    pub state: Option<TaskState>,
    /// Only the one at this place and newer ones.
    pub from: Option<PageCursor>,
    /// At most this many.
    pub limit: usize,
    /// Whether to read artifacts. Without them a snapshot's `seq` and `size` are too low.
    pub artifacts: bool,
    /// A page of more bytes is not read, and gives [`Error::Exceeds`] with its size.
    pub max_bytes: Option<usize>,
}

/// One page of paused tasks. A page of large tasks can be short although more follow.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PausedPage {
    /// The tasks.
    pub tasks: Vec<(TaskKey, Snapshot)>,
    /// What to give as [`PausedQuery::from`] for the next page, if there is one.
    pub next: Option<PageCursor>,
}

/// The paused tasks that every backend has an index of.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum PausedList {
    All,
    Agent(Arc<str>),
    Caller(Arc<str>),
    AuthRequired,
}

impl PausedList {
    /// The lists that hold a task of this scope and state.
    pub fn holding(scope: &Scope, state: HeadState) -> Vec<Self> {
        if !state.is_paused() {
            return Vec::new();
        }
        let mut lists = vec![Self::All, Self::Agent(scope.agent.clone()), Self::Caller(scope.caller.clone())];
        if state == HeadState::Visible(TaskState::AuthRequired) {
            lists.push(Self::AuthRequired);
        }
        lists
    }
}

impl PausedQuery {
    /// The list to search. The query's other conditions filter it.
    pub(crate) fn list(&self) -> PausedList {
        match (&self.caller, &self.agent, self.state) {
            (Some(caller), ..) => PausedList::Caller(caller.clone()),
            (None, Some(agent), _) => PausedList::Agent(agent.clone()),
            (None, None, Some(TaskState::AuthRequired)) => PausedList::AuthRequired,
            (None, None, _) => PausedList::All,
        }
    }

    /// A page ends with the task that takes it past this size.
    pub(crate) const PAGE_BYTES: usize = 16 << 20;

    pub(crate) fn wanted_artifacts(&self) -> Artifacts {
        if self.artifacts { Artifacts::Read } else { Artifacts::Skip }
    }

    /// Ends the page where the matches' stored sizes say, and holds it to [`PausedQuery::max_bytes`].
    pub(crate) fn fit(&mut self, sizes: impl IntoIterator<Item = Result<usize, Error>>) -> Result<(), Error> {
        let Some(max_bytes) = self.max_bytes else { return Ok(()) };
        let mut bytes = 0_usize;
        for (index, size) in sizes.into_iter().take(self.limit).enumerate() {
            bytes = bytes.saturating_add(size?);
            if bytes > Self::PAGE_BYTES {
                self.limit = index + 1;
                break;
            }
        }
        Error::check_bound(bytes, max_bytes)
    }

    /// Makes a page from the matches, in order, each with the time of its status. It needs one more
    /// match than the page can hold. `load` returns `None` for a task that was purged meanwhile.
    pub(crate) fn fill<T>(
        &self,
        matches: impl IntoIterator<Item = (i64, TaskKey, T)>,
        mut load: impl FnMut(T) -> Result<Option<Snapshot>, Error>,
    ) -> Result<PausedPage, Error> {
        let mut tasks = Vec::new();
        let mut size = 0;
        for (index, (updated, key, found)) in matches.into_iter().enumerate() {
            if index == self.limit || size > Self::PAGE_BYTES {
                return Ok(PausedPage { tasks, next: Some(PageCursor { updated, id: key.id }) });
            }
            if let Some(snapshot) = load(found)? {
                size += snapshot.size;
                tasks.push((key, snapshot));
            }
        }
        Ok(PausedPage { tasks, next: None })
    }
}
