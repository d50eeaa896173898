//! [`Queue`] in memory.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::Hash,
    sync::Arc,
};

use a2ax_proto::Timestamp;
use foldhash::HashMap;

use super::{Memory, state::State};
use crate::{
    Append, Backlog, Depth, Depths, Error, FrontQuery, Lease, Line, Priority, Queue, Standing, StoreFuture, TaskKey,
    Turn, Waiting, queue::time_of,
};

/// The order of arrival.
type Position = u64;

/// The tasks that have a place in the queue.
#[derive(Default)]
pub(super) struct Places {
    by_task: HashMap<TaskKey, Place>,
    conversations: HashMap<[u8; 16], BTreeMap<Position, TaskKey>>,
    backlogs: HashMap<Arc<str>, AgentBacklog>,
    last_position: Position,
}

struct Place {
    position: Position,
    turn: Turn,
    /// Unset while the task has a run.
    waiting_since: Option<i64>,
    is_behind: bool,
}

/// The indexes of one agent's waiting tasks.
#[derive(Default)]
struct AgentBacklog {
    depth: Depth,
    lines: HashMap<Line, Depth>,
    by_age: BTreeSet<(i64, Position)>,
    /// Those that are not behind, by when they are due.
    fronts: BTreeMap<(Priority, Line, i64, Position), TaskKey>,
    attended: i64,
}

impl Queue for Memory {
    fn backlogs(&self) -> StoreFuture<'_, Vec<Backlog>> {
        let summary = |(agent, backlog): (&Arc<str>, &AgentBacklog)| {
            Some(Backlog {
                agent: agent.clone(),
                depth: backlog.depth,
                oldest: time_of(backlog.by_age.first()?.0),
                first_priority: backlog.fronts.keys().next().map(|key| key.0),
                attended: backlog.attended,
            })
        };
        self.with(|state| Ok(state.places.backlogs.iter().filter_map(summary).collect()))
    }

    fn depths(&self, agent: Arc<str>, line: Line) -> StoreFuture<'_, Depths> {
        self.with(|state| {
            let Some(backlog) = state.places.backlogs.get(&agent) else { return Ok(Depths::default()) };
            Ok(Depths { agent: backlog.depth, line: backlog.lines.get(&line).copied().unwrap_or_default() })
        })
    }

    fn fronts(&self, query: FrontQuery) -> StoreFuture<'_, Vec<Waiting>> {
        self.with(|state| state.fronts(&query))
    }

    fn standing<'a>(&'a self, task: &'a TaskKey) -> StoreFuture<'a, Option<Standing>> {
        let standing = |place: &Place| Standing {
            is_behind: place.is_behind,
            is_waiting: place.waiting_since.is_some(),
            ticket: place.turn.ticket.clone(),
        };
        self.with(|state| Ok(state.places.by_task.get(task).map(standing)))
    }

    fn attend(&self, agents: Vec<Arc<str>>, now: Timestamp) -> StoreFuture<'_, ()> {
        self.with(|state| {
            for agent in &agents {
                if let Some(backlog) = state.places.backlogs.get_mut(agent) {
                    backlog.attended = now.as_microsecond().max(backlog.attended + 1);
                }
            }
            Ok(())
        })
    }

    fn outlives_the_process(&self) -> bool {
        false
    }
}

impl State {
    fn fronts(&self, query: &FrontQuery) -> Result<Vec<Waiting>, Error> {
        let Some(AgentBacklog { fronts, .. }) = self.places.backlogs.get(&query.agent) else { return Ok(Vec::new()) };
        let priority = query.priority;
        let next_line = |after| {
            let next = fronts.range((priority, after, i64::MAX, Position::MAX)..).next();
            Ok(next.filter(|(key, _)| key.0 == priority).map(|(key, _)| key.1))
        };
        let front = |line| {
            let now = query.now.as_microsecond();
            let due = fronts.range((priority, line, i64::MIN, 0)..=(priority, line, now, Position::MAX));
            Ok(due.take(query.limit).filter_map(|(_, task)| self.waiting(task)).collect())
        };
        query.walk(next_line, front)
    }

    fn waiting(&self, task: &TaskKey) -> Option<Waiting> {
        let Place { turn, waiting_since, .. } = self.places.by_task.get(task)?;
        Some(Waiting {
            task: task.clone(),
            seq: self.records.get(task)?.head.seq,
            line: turn.line,
            bytes: turn.bytes,
            since: time_of((*waiting_since)?),
        })
    }
}

impl Places {
    /// Makes the task's place agree with an append that is being written.
    pub fn follow(&mut self, append: &Append) {
        if self.by_task.is_empty() && append.turn.is_none() {
            return;
        }
        let task = &append.task;
        let mut place = match (self.remove(task), append.turn.as_deref()) {
            (None, None) => return,
            (None, Some(turn)) => self.join(task, turn),
            (Some(place), None) => place,
            (Some(place), Some(turn)) => {
                Place { turn: Turn { conversation: place.turn.conversation, ..turn.clone() }, ..place }
            }
        };
        if append.lease == Lease::Release {
            return self.leave(&place);
        }
        place.waiting_since = append.waiting_since();
        self.insert(task.clone(), place);
    }

    /// A place at the end of the turn's conversation.
    fn join(&mut self, task: &TaskKey, turn: &Turn) -> Place {
        self.last_position += 1;
        let mut is_behind = false;
        if let Some(conversation) = turn.conversation {
            let turns = self.conversations.entry(conversation).or_default();
            is_behind = !turns.is_empty();
            turns.insert(self.last_position, task.clone());
        }
        Place { position: self.last_position, turn: turn.clone(), waiting_since: None, is_behind }
    }

    /// Takes a turn out of its conversation, whose first turn is then not behind.
    fn leave(&mut self, place: &Place) {
        let Some(conversation) = place.turn.conversation else { return };
        let Some(turns) = self.conversations.get_mut(&conversation) else { return };
        turns.remove(&place.position);
        let Some(first) = turns.values().next().cloned() else {
            self.conversations.remove(&conversation);
            return;
        };
        if let Some(next) = self.remove(&first) {
            self.insert(first, Place { is_behind: false, ..next });
        }
    }

    fn insert(&mut self, task: TaskKey, place: Place) {
        if let Some(since) = place.waiting_since {
            let begun = || AgentBacklog { attended: since, ..AgentBacklog::default() };
            let backlog = self.backlogs.entry(task.scope.agent.clone()).or_insert_with(begun);
            let added = Depth { tasks: 1, bytes: place.turn.bytes };
            let line = backlog.lines.entry(place.turn.line).or_default();
            *line = *line + added;
            backlog.depth = backlog.depth + added;
            backlog.by_age.insert((since, place.position));
            if !place.is_behind {
                backlog.fronts.insert(place.front_key(), task.clone());
            }
        }
        self.by_task.insert(task, place);
    }

    /// Takes a place out of everything but its conversation.
    fn remove(&mut self, task: &TaskKey) -> Option<Place> {
        let place = self.by_task.remove(task)?;
        if let Some(since) = place.waiting_since
            && let Some(backlog) = self.backlogs.get_mut(&task.scope.agent)
        {
            backlog.by_age.remove(&(since, place.position));
            backlog.fronts.remove(&place.front_key());
            subtract(&mut backlog.lines, &place.turn.line, |depth| depth, place.turn.bytes);
            subtract(&mut self.backlogs, &task.scope.agent, |backlog| &mut backlog.depth, place.turn.bytes);
        }
        Some(place)
    }
}

impl Place {
    fn front_key(&self) -> (Priority, Line, i64, Position) {
        (self.turn.priority, self.turn.line, self.turn.due.as_microsecond(), self.position)
    }
}

/// Takes one task off the depth of a map's value, and removes the value if that was its last.
fn subtract<K: Eq + Hash, V>(map: &mut HashMap<K, V>, key: &K, depth_of: fn(&mut V) -> &mut Depth, bytes: u64) {
    let Some(depth) = map.get_mut(key).map(depth_of) else { return };
    depth.tasks -= 1;
    depth.bytes = depth.bytes.saturating_sub(bytes);
    if depth.tasks == 0 {
        map.remove(key);
    }
}
