//! Normalizes what agents of different frameworks send, so that a client that knows none of them finds
//! the answer in the artifacts, and nothing else there. Pure.

use std::collections::HashSet;

use a2ax_proto::{
    Artifact, ArtifactUpdate, Event, Json, Message, Part, Role, StatusUpdate, Task, TaskState, TaskStatus, new_id,
    reading::{CONTINUES_KEY, Framework, Heard, IN_ARTIFACT_KEY, Output, Purpose, Reading, Transcript, token_report},
};

/// The name of the artifact for an answer that the agent gave outside any.
const ANSWER: &str = "answer";

#[derive(Default)]
pub(super) struct Normalizer {
    /// What the agent has said in this turn, for as long as that may be the answer.
    transcript: Transcript,
    /// The transcript as the agent has stored it, if the hub may have missed some of it.
    stored: Option<Transcript>,
    /// Whether an artifact holds text that counts as the answer.
    has_text: bool,
    output: Output,
    framework: Option<Framework>,
    /// The ids of the artifacts that have reached the caller.
    begun: HashSet<String>,
    /// The thoughts so far. ADK gives them again in the chunk that ends an artifact.
    thoughts: String,
    /// The question in the newest artifact.
    question: Option<String>,
    last_token: Option<Message>,
}

impl Normalizer {
    /// For a turn that adds to the hub's task `ours`. `transcript` is that of the agent's task.
    pub fn new(ours: &Task, transcript: Transcript, framework: Option<Framework>) -> Self {
        Self {
            transcript,
            has_text: ours.artifacts.iter().any(|artifact| !artifact.answer_text().is_empty()),
            output: ours.artifacts.iter().map(Output::of).max().unwrap_or_default(),
            framework,
            begun: ours.artifacts.iter().map(|artifact| artifact.artifact_id.clone()).collect(),
            question: ours.artifacts.last().and_then(Artifact::question),
            ..Self::default()
        }
    }

    /// Goes on with a turn that an earlier run began.
    pub fn resume(&mut self, ours: &Task) {
        let reading = Reading::of(ours);
        for message in reading.said() {
            self.transcript.hear(message);
        }
        self.thoughts = reading.thoughts();
    }

    /// Whether the answer would have to be made from the agent's statuses and messages.
    pub fn lacks_text(&self) -> bool {
        !self.has_text
    }

    /// Whether the next progress note could turn out to be the answer.
    pub fn may_end_on_a_note(&self) -> bool {
        self.output == Output::Nothing && !self.transcript.has_tokens()
    }

    /// Whether tokens may have been missed, and the agent's stored task has nothing to replace them.
    pub fn is_answer_lost(&self, theirs: &Task) -> bool {
        self.transcript.has_tokens() && theirs.artifacts.is_empty() && Reading::of(theirs).said().next().is_none()
    }

    /// Takes the answer from the agent's stored task, if that has any text.
    pub fn prefer_stored_answer(&mut self, theirs: &Task) {
        let transcript = Reading::of(theirs).transcript();
        self.stored = if transcript.passages().is_empty() { None } else { Some(transcript) };
    }

    /// Normalizes events that came together.
    pub fn normalize(&mut self, events: Vec<Event>) -> Vec<Event> {
        let mut normalized = Vec::with_capacity(events.len());
        for event in events {
            match event {
                Event::Artifact(chunk) => self.normalize_chunk(chunk, &mut normalized),
                Event::Message(message) => normalized.extend(self.without_repeated_text(message).map(Event::Message)),
                Event::Status(update) if update.status.state == TaskState::Completed => {
                    self.complete(update, &mut normalized);
                }
                Event::Status(update) if update.status.state.is_settled() => {
                    normalized.push(self.with_question(update));
                }
                Event::Status(update) => normalized.extend(self.normalize_progress(update)),
                snapshot @ Event::Task(_) => normalized.push(snapshot),
            }
        }
        mark_messages_that_artifacts_repeat(&mut normalized);
        normalized
    }

    /// Moves thoughts and the use of tools into a status, where progress belongs.
    fn normalize_chunk(&mut self, mut chunk: ArtifactUpdate, normalized: &mut Vec<Event>) {
        let parts = &mut chunk.artifact.parts;
        let mut progress: Vec<Part> = parts.extract_if(.., |part| part.purpose() != Purpose::Content).collect();
        let has_only_progress = parts.is_empty() && !progress.is_empty();
        let thoughts: String = progress.iter().filter_map(Part::as_text).collect();
        if !chunk.append && self.thoughts.ends_with(&thoughts) {
            progress.retain(|part| part.as_text().is_none());
        }
        if !progress.is_empty() {
            let mut message = Message::new(Role::Agent, progress);
            if has_only_progress {
                // The chunk may be dropped, and ADK reports with it the tokens that led to a tool call.
                message.metadata = token_report(&chunk.artifact.metadata);
            }
            normalized.extend(self.without_repeated_text(message).map(working));
        }
        let has_begun = self.begun.contains(&chunk.artifact.artifact_id);
        if has_only_progress {
            let changes_the_artifact = has_begun && (chunk.last_chunk || !chunk.append);
            if !changes_the_artifact {
                return;
            }
            // A2A requires at least one part in a chunk.
            chunk.artifact.parts.push(Part::text(""));
        }
        if !has_begun {
            self.begun.insert(chunk.artifact.artifact_id.clone());
        }
        self.question = chunk.artifact.question();
        if !self.has_text {
            self.has_text = !chunk.artifact.answer_text().is_empty();
            self.output = self.output.max(Output::of(&chunk.artifact));
        }
        normalized.push(Event::Artifact(chunk));
    }

    /// `None` if the status only repeated the text so far.
    fn normalize_progress(&mut self, mut update: StatusUpdate) -> Option<Event> {
        if let Some(message) = update.status.message.take() {
            update.status.message = self.without_repeated_text(message);
            if update.status.message.is_none() && update.metadata.is_empty() {
                return None;
            }
        }
        Some(Event::Status(update))
    }

    /// Cuts a message that repeats the text so far down to what is new. `None` if that is nothing.
    fn without_repeated_text(&mut self, mut message: Message) -> Option<Message> {
        let thoughts = message.parts.iter().filter(|part| part.purpose() == Purpose::Thought);
        self.thoughts.extend(thoughts.filter_map(Part::as_text));
        let heard = self.transcript.hear(&message);
        if let Heard::Repeated(known_bytes) = heard
            && let [part] = &mut message.parts[..]
            && let Some(new_text) = part.as_text().and_then(|text| text.get(known_bytes..))
        {
            if new_text.is_empty() {
                return None;
            }
            *part = Part::text(new_text);
            message.metadata.insert(CONTINUES_KEY, json_true());
        }
        if matches!(heard, Heard::Token | Heard::Repeated(_)) {
            // Clients take a status that equals the one before it for a duplicate, and would lose the token.
            if self.last_token.as_ref() == Some(&message) {
                message.message_id = new_id();
            }
            self.last_token = Some(message.clone());
        }
        Some(message)
    }

    /// Gives a pause without text the question that the agent put into an artifact.
    fn with_question(&self, mut update: StatusUpdate) -> Event {
        let is_silent = update.status.message.as_ref().is_none_or(|message| message.answer().is_empty());
        if let Some(question) = &self.question
            && is_silent
            && update.status.state.is_paused()
        {
            update.status.message = Some(Message::agent(question.as_str()));
        }
        Event::Status(update)
    }

    /// Puts an answer that is in no artifact into one, ahead of the completed status.
    fn complete(&mut self, mut update: StatusUpdate, normalized: &mut Vec<Event>) {
        if let Some(artifact) = self.answer_artifact(update.status.message.as_mut()) {
            // Some clients add the text of every status to that of the artifacts, and would show it twice.
            for event in normalized.iter_mut() {
                mark_as_in_artifact(event);
            }
            let chunk = ArtifactUpdate { artifact, last_chunk: true, ..ArtifactUpdate::default() };
            normalized.push(Event::Artifact(chunk));
            self.has_text = true;
        }
        normalized.push(Event::Status(update));
    }

    /// The answer that the agent gave in messages, if any. `closing` is the completed status's message.
    fn answer_artifact(&self, closing: Option<&mut Message>) -> Option<Artifact> {
        if self.has_text {
            return None;
        }
        // Agno 3.1 sends no progress notes, so its text is its answer even beside files.
        let ignores_files = self.framework == Some(Framework::Agno) && self.output == Output::Files;
        let output = if ignores_files { Output::Nothing } else { self.output };
        let transcript = self.stored.as_ref().unwrap_or(&self.transcript);
        let parts = transcript.answer(closing.as_deref(), output);
        if parts.is_empty() {
            return None;
        }
        let mut answer = Artifact { name: Some(ANSWER.to_owned()), ..Artifact::new(new_id(), parts) };
        if let Some(closing) = closing {
            let content = closing.parts.iter().filter(|part| part.purpose() == Purpose::Content);
            let beside_text = content.filter(|part| part.words().is_none() && !answer.parts.contains(part));
            answer.parts.extend(beside_text.cloned().collect::<Vec<_>>());
            answer.metadata = closing.metadata.clone();
            answer.extensions.clone_from(&closing.extensions);
            // An artifact cannot refer to tasks, so a message that does has to be streamed too.
            if closing.reference_task_ids.is_empty() {
                closing.metadata.insert(IN_ARTIFACT_KEY, json_true());
            }
        }
        Some(answer)
    }
}

fn working(message: Message) -> Event {
    let status = TaskStatus { message: Some(message), ..TaskState::Working.into() };
    Event::Status(StatusUpdate { status, ..StatusUpdate::default() })
}

/// crewai 1.15 gives its answer both in the history and as an artifact.
fn mark_messages_that_artifacts_repeat(events: &mut [Event]) {
    if !events.iter().any(|event| matches!(event, Event::Message(_))) {
        return;
    }
    let whole_text = |event: &Event| match event {
        Event::Artifact(chunk) if !chunk.append => Some(chunk.artifact.text()),
        _ => None,
    };
    let written: HashSet<String> = events.iter().filter_map(whole_text).filter(|text| !text.is_empty()).collect();
    if written.is_empty() {
        return;
    }
    for event in events {
        if matches!(event, Event::Message(message) if written.contains(&message.text())) {
            mark_as_in_artifact(event);
        }
    }
}

/// A message with this mark joins the task's history, but is not streamed.
fn mark_as_in_artifact(event: &mut Event) {
    let message = match event {
        Event::Message(message) => Some(message),
        Event::Status(update) if update.metadata.is_empty() => update.status.message.as_mut(),
        _ => None,
    };
    if let Some(message) = message {
        message.metadata.insert(IN_ARTIFACT_KEY, json_true());
    }
}

fn json_true() -> Json {
    serde_json::Value::Bool(true).into()
}
