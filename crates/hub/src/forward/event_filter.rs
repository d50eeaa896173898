//! Turns the agent's events into those that the hub's task still lacks. Pure.

use std::collections::{HashMap, HashSet};

use a2ax_client::watch::Position;
use a2ax_proto::{Artifact, Event, Message, Role, StatusUpdate, Task, TaskState, TaskStatus};

use super::normalizer::Normalizer;

pub(super) struct EventFilter {
    /// What the agent has said in earlier runs, by id and text. Snapshots bring it all again.
    said: HashSet<(String, String)>,
    /// The ids of the artifacts that earlier tasks of the agent's left.
    inherited: HashSet<String>,
    /// The hub's ids for the agent's tasks that this one may mention.
    hub_ids: HashMap<String, String>,
    working: bool,
    pub normalizer: Normalizer,
}

impl EventFilter {
    pub fn new(ours: &Task, inherited: usize, hub_ids: HashMap<String, String>) -> Self {
        let messages = ours.history.iter().chain(&ours.status.message).filter(|message| message.role != Role::User);
        // The hub gives an id to a message that came without one.
        let marks = |message: &Message| [(message.message_id.clone(), message.text()), (String::new(), message.text())];
        Self {
            said: messages.flat_map(marks).collect(),
            inherited: ours.artifacts.iter().take(inherited).map(|artifact| artifact.artifact_id.clone()).collect(),
            hub_ids,
            working: ours.status.state == TaskState::Working,
            normalizer: Normalizer::default(),
        }
    }

    /// Where a watch of the agent's task stands if it has delivered `ours`.
    pub fn position(&self, ours: &Task, task_id: &str, status: TaskStatus) -> Position {
        let artifacts = ours.artifacts.iter().skip(self.inherited.len()).map(|artifact| {
            let plain = artifact.artifact_id.strip_suffix(&self.suffix()).filter(|id| self.inherited.contains(*id));
            Artifact { artifact_id: plain.unwrap_or(&artifact.artifact_id).to_owned(), ..artifact.clone() }
        });
        // The hub's times are its own.
        let status = TaskStatus { timestamp: None, ..status };
        let (id, metadata) = (task_id.to_owned(), ours.metadata.clone());
        Position::of(&Task { id, status, metadata, artifacts: artifacts.collect(), ..Task::default() })
    }

    /// A snapshot as the events that lead to it from `ours`. The last is its status.
    pub fn unfold(&self, ours: &Task, mut snapshot: Task) -> Vec<Event> {
        let (status, metadata) = (std::mem::take(&mut snapshot.status), std::mem::take(&mut snapshot.metadata));
        let history = std::mem::take(&mut snapshot.history);
        let task_id = snapshot.id.clone();
        let mut events = self.position(ours, &task_id, TaskStatus::default()).chunks_until(snapshot);
        let is_in_status = |message: &Message| status.message.as_ref().is_some_and(|own| mark(own) == mark(message));
        // langgraph-api 0.16 gives the history of the whole conversation.
        let is_own = |message: &Message| message.task_id.as_ref().is_none_or(|id| *id == task_id);
        events.extend(
            history.into_iter().filter(|message| is_own(message) && !is_in_status(message)).map(Event::Message),
        );
        events.push(Event::Status(StatusUpdate { status, metadata, ..StatusUpdate::default() }));
        events
    }

    /// Translates events that came together, and drops those that say nothing new.
    pub fn pass(&mut self, events: Vec<Event>) -> Vec<Event> {
        let mut passed: Vec<Event> = Vec::with_capacity(events.len());
        for event in events {
            match event {
                Event::Message(message) if message.role == Role::User || self.has_seen(&message) => {}
                Event::Message(message) => {
                    self.working = true;
                    passed.push(Event::Message(self.with_hub_ids(message)));
                }
                Event::Artifact(mut chunk) => {
                    // Its own id would overwrite what the caller already has.
                    if self.inherited.contains(&chunk.artifact.artifact_id) {
                        chunk.artifact.artifact_id += &self.suffix();
                    }
                    passed.push(Event::Artifact(chunk));
                }
                Event::Status(update) => self.pass_status(update, &mut passed),
                snapshot @ Event::Task(_) => passed.push(snapshot),
            }
        }
        self.normalizer.even(passed)
    }

    fn pass_status(&mut self, mut update: StatusUpdate, passed: &mut Vec<Event>) {
        let (state, message) = (update.status.state, update.status.message.take());
        // A token is often just like an earlier one, if the agent gives them no ids of their own.
        let is_news = |message: &Message| {
            !self.has_seen(message) || (message.message_id.is_empty() && message.looks_like_a_token())
        };
        let message = message.filter(|message| state.is_settled() || is_news(message));
        update.status.message = message.map(|message| self.with_hub_ids(message));
        // fasta2a keeps its question or reason only in the history, where few clients look.
        let wants_words = state.is_paused() || matches!(state, TaskState::Failed | TaskState::Rejected);
        if let Some(Event::Message(words)) =
            passed.pop_if(|last| wants_words && update.status.message.is_none() && matches!(last, Event::Message(_)))
        {
            update.status.message = Some(words);
        }
        let is_bare = update.status.message.is_none() && update.metadata.is_empty() && update.extra.is_empty();
        if state.is_settled() || !is_bare || !self.working {
            passed.push(Event::Status(update));
        }
        self.working = !state.is_settled();
    }

    pub fn has_seen(&self, message: &Message) -> bool {
        !self.said.is_empty() && self.said.contains(&mark(message))
    }

    /// Ids that the caller could not use are left out.
    pub fn with_hub_ids(&self, mut message: Message) -> Message {
        let known = message.reference_task_ids.iter().filter_map(|id| self.hub_ids.get(id).cloned());
        message.reference_task_ids = known.collect();
        message
    }

    fn suffix(&self) -> String {
        format!("~{}", self.inherited.len())
    }
}

fn mark(message: &Message) -> (String, String) {
    (message.message_id.clone(), message.text())
}
