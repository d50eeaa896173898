//! Evens agents out, so that a client that knows no framework finds the answer in the artifacts, and
//! nothing else there. Pure.

use std::collections::HashSet;

use a2ax_proto::{
    Artifact, ArtifactUpdate, Event, Json, Message, Part, Role, StatusUpdate, Task, TaskState, TaskStatus, new_id,
    reading::{CONTINUES_KEY, Heard, IN_ARTIFACT_KEY, Output, Purpose, Reading, Transcript},
};

/// The name of the artifact for an answer that the agent gave outside any.
const ANSWER: &str = "answer";

#[derive(Default)]
pub(super) struct Normalizer {
    /// What the agent has said in this turn, for as long as that may be the answer.
    transcript: Transcript,
    /// The same as the agent has stored it, if the hub may have missed some of it.
    stored: Option<Transcript>,
    has_text: bool,
    output: Output,
    /// Whether the agent's words are its answer even beside files, as Agno's are.
    pub has_no_notes: bool,
    /// The artifacts that have reached the caller.
    begun: HashSet<String>,
    /// ADK gives its thoughts again in the chunk that ends an artifact.
    thoughts: String,
    /// The question in the newest artifact.
    question: Option<String>,
    last_token: Option<Message>,
}

impl Normalizer {
    /// For a turn that adds to the hub's task `ours`. `transcript` is that of the agent's task.
    pub fn new(ours: &Task, transcript: Transcript) -> Self {
        Self {
            transcript,
            has_text: ours.artifacts.iter().any(|artifact| !artifact.answer_text().is_empty()),
            output: ours.artifacts.iter().map(Output::of).max().unwrap_or_default(),
            begun: ours.artifacts.iter().map(|artifact| artifact.artifact_id.clone()).collect(),
            question: ours.artifacts.last().and_then(Artifact::question),
            ..Self::default()
        }
    }

    /// Goes on with a turn that an earlier run began.
    pub fn recall(&mut self, ours: &Task) {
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

    /// Whether the next whole statement could turn out to be the answer.
    pub fn may_end_on_a_note(&self) -> bool {
        self.output == Output::Nothing && !self.transcript.has_tokens()
    }

    /// Takes the answer from the agent's stored task, if that has any words. Says whether the answer can
    /// be had whole, which it cannot if tokens may have been missed and the agent has not kept them.
    pub fn trust(&mut self, theirs: &Task) -> bool {
        let reading = Reading::of(theirs);
        let transcript = reading.transcript();
        self.stored = (!transcript.passages().is_empty()).then_some(transcript);
        !self.transcript.has_tokens() || !theirs.artifacts.is_empty() || reading.said().next().is_some()
    }

    /// Evens out events that came together.
    pub fn even(&mut self, events: Vec<Event>) -> Vec<Event> {
        let mut evened = Vec::with_capacity(events.len());
        for event in events {
            match event {
                Event::Artifact(chunk) => self.even_chunk(chunk, &mut evened),
                Event::Message(message) => evened.extend(self.even_words(message).map(Event::Message)),
                Event::Status(update) if update.status.state == TaskState::Completed => {
                    self.complete(update, &mut evened)
                }
                Event::Status(update) if update.status.state.is_settled() => evened.push(self.with_question(update)),
                Event::Status(mut update) => {
                    let had_words = update.status.message.is_some();
                    update.status.message = update.status.message.and_then(|message| self.even_words(message));
                    if !had_words || update.status.message.is_some() || !update.metadata.is_empty() {
                        evened.push(Event::Status(update));
                    }
                }
                snapshot @ Event::Task(_) => evened.push(snapshot),
            }
        }
        mark_repeated_words(&mut evened);
        evened
    }

    /// Moves thoughts and the use of tools into a status, where progress belongs.
    fn even_chunk(&mut self, mut chunk: ArtifactUpdate, evened: &mut Vec<Event>) {
        let parts = &mut chunk.artifact.parts;
        let mut asides: Vec<Part> = parts.extract_if(.., |part| part.purpose() != Purpose::Content).collect();
        let has_only_asides = parts.is_empty() && !asides.is_empty();
        let thoughts: String = asides.iter().filter_map(Part::as_text).collect();
        if !chunk.append && self.thoughts.ends_with(&thoughts) {
            asides.retain(|part| part.as_text().is_none());
        }
        if !asides.is_empty() {
            evened.extend(self.even_words(Message::new(Role::Agent, asides)).map(working));
        }
        let has_begun = self.begun.contains(&chunk.artifact.artifact_id);
        if has_only_asides {
            let changes_the_artifact = has_begun && (chunk.last_chunk || !chunk.append);
            if !changes_the_artifact {
                return;
            }
            // A chunk must hold something.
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
        evened.push(Event::Artifact(chunk));
    }

    /// Cuts a message that repeats the text so far down to what is new. `None` if that is nothing.
    fn even_words(&mut self, mut message: Message) -> Option<Message> {
        let thoughts = message.parts.iter().filter(|part| part.purpose() == Purpose::Thought);
        self.thoughts.extend(thoughts.filter_map(Part::as_text));
        let heard = self.transcript.hear(&message);
        if let (Heard::Repeated(known), [part]) = (heard, &mut message.parts[..])
            && let Some(news) = part.as_text().and_then(|text| text.get(known..))
        {
            if news.is_empty() {
                return None;
            }
            *part = Part::text(news);
            message.metadata.insert(CONTINUES_KEY, yes());
        }
        if matches!(heard, Heard::Token | Heard::Repeated(_)) {
            // A status that is just like the one before it would count as that one again.
            if self.last_token.as_ref() == Some(&message) {
                message.message_id = new_id();
            }
            self.last_token = Some(message.clone());
        }
        Some(message)
    }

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

    /// Puts an answer that is in no artifact into one. The messages that it is made of are marked if they
    /// have not been sent yet, since some clients add the text of every status to that of the artifacts.
    fn complete(&mut self, mut update: StatusUpdate, evened: &mut Vec<Event>) {
        let transcript = self.stored.as_ref().unwrap_or(&self.transcript);
        let output = if self.has_no_notes && self.output == Output::Files { Output::Nothing } else { self.output };
        let parts = if self.has_text { Vec::new() } else { transcript.answer(update.status.message.as_ref(), output) };
        if parts.is_empty() {
            return evened.push(Event::Status(update));
        }
        let mut answer = Artifact { name: Some(ANSWER.to_owned()), ..Artifact::new(new_id(), parts) };
        if let Some(closing) = &mut update.status.message {
            let content = closing.parts.iter().filter(|part| part.purpose() == Purpose::Content);
            let beside_text = content.filter(|part| part.words().is_none() && !answer.parts.contains(part));
            answer.parts.extend(beside_text.cloned().collect::<Vec<_>>());
            answer.metadata = closing.metadata.clone();
            answer.extensions.clone_from(&closing.extensions);
            // An artifact cannot refer to tasks, so a message that does has to be streamed too.
            if closing.reference_task_ids.is_empty() {
                closing.metadata.insert(IN_ARTIFACT_KEY, yes());
            }
        }
        evened.iter_mut().for_each(keep_to_the_history);
        evened.push(Event::Artifact(ArtifactUpdate {
            artifact: answer,
            last_chunk: true,
            ..ArtifactUpdate::default()
        }));
        evened.push(Event::Status(update));
        self.has_text = true;
    }
}

fn working(message: Message) -> Event {
    let status = TaskStatus { message: Some(message), ..TaskState::Working.into() };
    Event::Status(StatusUpdate { status, ..StatusUpdate::default() })
}

/// crewai 1.15 gives its answer in the history and as an artifact.
fn mark_repeated_words(events: &mut [Event]) {
    if events.len() < 2 {
        return;
    }
    let whole_text = |event: &Event| match event {
        Event::Artifact(chunk) if !chunk.append => Some(chunk.artifact.text()),
        _ => None,
    };
    let written: HashSet<String> = events.iter().filter_map(whole_text).filter(|text| !text.is_empty()).collect();
    for event in events {
        if matches!(event, Event::Message(message) if written.contains(&message.text())) {
            keep_to_the_history(event);
        }
    }
}

fn keep_to_the_history(event: &mut Event) {
    let message = match event {
        Event::Message(message) => Some(message),
        Event::Status(update) if update.metadata.is_empty() => update.status.message.as_mut(),
        _ => None,
    };
    if let Some(message) = message {
        message.metadata.insert(IN_ARTIFACT_KEY, yes());
    }
}

fn yes() -> Json {
    serde_json::Value::Bool(true).into()
}
