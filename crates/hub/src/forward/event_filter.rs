//! Reduces the upstream's events to those that the hub's task still lacks, under the hub's ids. Pure.

use std::{
    collections::{HashMap, HashSet},
    mem,
    sync::OnceLock,
};

use a2ax_client::watch::Position;
use a2ax_proto::{Artifact, Event, Message, Role, StatusUpdate, Task, TaskState, TaskStatus};

use super::task_ids::TaskIds;

/// The agent's messages that the hub's task already holds. Every snapshot brings them again.
pub(super) struct SeenMessages<'a> {
    ours: &'a Task,
    /// A message with each id. Nothing is copied, since this is built for every turn of a task.
    by_id: HashMap<&'a str, &'a Message>,
    /// Every id with its text. It is built only for an agent that repeats ids or gives none.
    exact: OnceLock<HashSet<(String, String)>>,
}

impl<'a> SeenMessages<'a> {
    pub fn of(ours: &'a Task) -> Self {
        let by_id = said_in(ours).map(|message| (message.message_id.as_str(), message)).collect();
        Self { ours, by_id, exact: OnceLock::new() }
    }

    pub fn contains(&self, message: &Message) -> bool {
        match self.by_id.get(message.message_id.as_str()) {
            Some(known) if is_same_message(known, message) => true,
            None if self.by_id.is_empty() || !message.message_id.is_empty() => false,
            _ => self.exact().contains(&id_and_text(message)),
        }
    }

    fn exact(&self) -> &HashSet<(String, String)> {
        // The id may be the hub's own, given to a message that came without one.
        let with_and_without_id = |message: &Message| [id_and_text(message), (String::new(), message.text())];
        self.exact.get_or_init(|| said_in(self.ours).flat_map(with_and_without_id).collect())
    }
}

fn said_in(ours: &Task) -> impl Iterator<Item = &Message> {
    ours.history.iter().chain(&ours.status.message).filter(|message| message.role != Role::User)
}

pub(super) struct EventFilter<'a> {
    /// The hub's task as it stood when the run began.
    ours: &'a Task,
    ids: TaskIds<'a>,
    seen: SeenMessages<'a>,
    /// The ids of the artifacts that came from earlier tasks of the agent's.
    inherited: HashSet<&'a str>,
    /// Whether the hub's task is working already, so that a bare working status adds nothing.
    is_working: bool,
}

impl<'a> EventFilter<'a> {
    /// The first `inherited` artifacts of `ours` came from earlier tasks of the agent's.
    pub fn new(ours: &'a Task, inherited: usize, ids: TaskIds<'a>) -> Self {
        Self {
            ours,
            ids,
            seen: SeenMessages::of(ours),
            inherited: ours.artifacts.iter().take(inherited).map(|artifact| artifact.artifact_id.as_str()).collect(),
            is_working: ours.status.state == TaskState::Working,
        }
    }

    pub fn has_seen(&self, message: &Message) -> bool {
        self.seen.contains(message)
    }

    /// The position of a watch on the agent's task that has delivered all that the hub's task holds.
    pub fn position(&self, their_id: &str, status: TaskStatus) -> Position {
        let artifacts = self.ours.artifacts.iter().skip(self.inherited.len());
        Position::of(&Task {
            id: their_id.to_owned(),
            // The hub stamps its own times, which would not match the agent's.
            status: TaskStatus { timestamp: None, ..status },
            metadata: self.ours.metadata.clone(),
            artifacts: artifacts.map(|artifact| self.with_their_id(artifact)).collect(),
            ..Task::default()
        })
    }

    /// The events that lead from the hub's task to a snapshot of the agent's. The last is its status.
    pub fn events_until(&self, mut theirs: Task) -> Vec<Event> {
        let status = mem::take(&mut theirs.status);
        let metadata = mem::take(&mut theirs.metadata);
        let history = mem::take(&mut theirs.history);
        let task_id = theirs.id.clone();
        let mut events = self.position(&task_id, TaskStatus::default()).chunks_until(theirs);
        for message in history {
            // langgraph-api 0.16 gives the history of the whole conversation.
            let is_of_this_task = message.task_id.as_ref().is_none_or(|id| *id == task_id);
            let is_in_status = status.message.as_ref().is_some_and(|own| is_same_message(own, &message));
            if is_of_this_task && !is_in_status {
                events.push(Event::Message(message));
            }
        }
        events.push(Event::Status(StatusUpdate { status, metadata, ..StatusUpdate::default() }));
        events
    }

    /// Filters events that came together.
    pub fn filter(&mut self, events: Vec<Event>) -> Vec<Event> {
        let mut kept = Vec::with_capacity(events.len());
        for event in events {
            match event {
                Event::Message(message) if message.role == Role::User || self.has_seen(&message) => {}
                Event::Message(message) => {
                    self.is_working = true;
                    kept.push(Event::Message(self.ids.with_hub_ids(message)));
                }
                Event::Artifact(mut chunk) => {
                    // Under the agent's id it would overwrite an artifact that the caller already has.
                    if self.inherited.contains(chunk.artifact.artifact_id.as_str()) {
                        chunk.artifact.artifact_id += &self.suffix();
                    }
                    kept.push(Event::Artifact(chunk));
                }
                Event::Status(update) => self.filter_status(update, &mut kept),
                snapshot @ Event::Task(_) => kept.push(snapshot),
            }
        }
        kept
    }

    fn filter_status(&mut self, mut update: StatusUpdate, kept: &mut Vec<Event>) {
        let state = update.status.state;
        if let Some(message) = update.status.message.take()
            && (state.is_settled() || self.is_new(&message))
        {
            update.status.message = Some(self.ids.with_hub_ids(message));
        }
        // fasta2a (0.6 and 2) keeps its question or reason only in the history, where few clients look.
        let needs_message = state.is_paused() || matches!(state, TaskState::Failed | TaskState::Rejected);
        if needs_message
            && update.status.message.is_none()
            && let Some(Event::Message(message)) = kept.pop_if(|last| matches!(last, Event::Message(_)))
        {
            update.status.message = Some(message);
        }
        let is_bare = update.status.message.is_none() && update.metadata.is_empty() && update.extra.is_empty();
        if state.is_settled() || !is_bare || !self.is_working {
            kept.push(Event::Status(update));
        }
        self.is_working = !state.is_settled();
    }

    /// A token without an id is often just like an earlier one, and is new all the same.
    fn is_new(&self, message: &Message) -> bool {
        !self.has_seen(message) || (message.message_id.is_empty() && message.looks_like_a_token())
    }

    /// Undoes the renaming that [`Self::filter`] does.
    fn with_their_id(&self, artifact: &Artifact) -> Artifact {
        let mut artifact = artifact.clone();
        if let Some(their_id) = artifact.artifact_id.strip_suffix(&self.suffix())
            && self.inherited.contains(their_id)
        {
            artifact.artifact_id = their_id.to_owned();
        }
        artifact
    }

    fn suffix(&self) -> String {
        format!("~{}", self.inherited.len())
    }
}

fn id_and_text(message: &Message) -> (String, String) {
    (message.message_id.clone(), message.text())
}

fn is_same_message(one: &Message, other: &Message) -> bool {
    one.message_id == other.message_id && one.text() == other.text()
}
