//! Turns a task's events into the assistant's reply: its answer and its question as content, and its progress and
//! thoughts as reasoning. Pure.

use std::{borrow::Cow, mem};

use a2ax_proto::{
    Content, Event, Message, Part, Task, TaskState,
    approval::{Need, Pause, Question},
    plain_text,
    reading::{File, Growth, LiveText, Purpose, Reading, TokenMeter, Tokens},
};

use super::{
    error::ChatError,
    question::{ASKS_FOR_A_CREDENTIAL, ShownOutput, ShownQuestion, details},
};

const STARTED_AGAIN: &str = "*The agent has replaced the text above with this:*";
const HOW_TO_DECIDE: &str = "Reply **yes** to approve, or **no** to decline.";
const FOR_AN_OPERATOR: &str = "An operator has to decide this. Once one has, send any message to see the outcome.";

/// What a reply depends on, beside its events.
#[derive(Default)]
pub(super) struct Occasion {
    /// Whether content is given as it comes. Otherwise only the final answer is.
    pub is_live: bool,
    /// Why the user's message was not sent, if it was not.
    pub notice: Option<&'static str>,
    pub is_denial: bool,
    pub is_for_operators: bool,
    /// The question before this reply.
    pub after: Option<ShownQuestion>,
    /// See [`ShownQuestion::prompt`].
    pub prompt: Option<String>,
}

/// What has been added to a reply.
#[derive(Debug, Default)]
pub(super) struct Delta {
    pub reasoning: String,
    pub content: String,
}

#[derive(Default)]
pub(super) struct AssistantReply {
    occasion: Occasion,
    task: Task,
    direct_reply: Option<Message>,
    /// What earlier replies have shown of this task.
    shown: ShownOutput,
    live: LiveText,
    meter: TokenMeter,
    content: String,
    /// Where in the content the text begins that the agent is writing, once it has begun.
    passage: Option<Passage>,
    /// Set once the agent has taken text back, which a stream cannot. The rest then waits for the end.
    is_held: bool,
    /// How much of the content has been taken.
    taken: usize,
    reasoning: String,
    last_note: String,
    is_thinking: bool,
}

#[derive(Clone, Copy)]
struct Passage {
    start: usize,
    /// See [`LiveText::is_tentative`].
    is_tentative: bool,
}

impl AssistantReply {
    pub fn new(occasion: Occasion) -> Self {
        let content = occasion.notice.unwrap_or_default().to_owned();
        Self { occasion, content, live: LiveText::eager(), ..Self::default() }
    }

    /// The task so far. For a direct reply it has only the context's id.
    pub fn task(&self) -> &Task {
        &self.task
    }

    pub fn is_settled(&self) -> bool {
        self.direct_reply.is_some() || self.task.status.state.is_settled()
    }

    pub fn content(&self) -> &str {
        &self.content
    }

    pub fn tokens(&self) -> Tokens {
        self.meter.total().unwrap_or_default()
    }

    pub fn add(&mut self, text: &str) {
        self.content.push_str(text);
    }

    pub fn take(&mut self) -> Delta {
        let start = mem::replace(&mut self.taken, self.content.len());
        Delta { reasoning: mem::take(&mut self.reasoning), content: self.content[start..].to_owned() }
    }

    pub fn advance(&mut self, event: Event) {
        match event {
            Event::Task(task) => self.open(task),
            Event::Message(message) => {
                self.meter.read_message(&message);
                self.think(&Reading::of_reply(&message).thoughts());
                self.task.context_id = message.context_id.clone().unwrap_or_default();
                self.direct_reply = Some(message);
            }
            update => {
                let growth = self.live.advance(&update);
                self.listen(&update);
                self.stream(growth);
                // A server's own events always apply.
                self.task.apply(update).ok();
            }
        }
    }

    fn open(&mut self, task: Task) {
        let is_first = self.task.id.is_empty();
        if let Some(after) = self.occasion.after.take().filter(|after| after.task_id == task.id) {
            self.shown = after.output;
        }
        self.task = task;
        let new = self.new_output().into_owned();
        if is_first {
            let reading = Reading::of(&new);
            reading.said().for_each(|message| self.meter.read_message(message));
            self.think(&reading.thoughts());
        }
        let growth = self.live.advance(&Event::Task(new));
        if is_first
            && !self.is_thinking
            && let Some(note) = Reading::of(&self.task).progress()
        {
            self.note(note);
        }
        self.stream(growth);
    }

    fn new_output(&self) -> Cow<'_, Task> {
        if self.shown.is_empty() { Cow::Borrowed(&self.task) } else { Cow::Owned(self.shown.removed_from(&self.task)) }
    }

    /// Takes the thoughts, the progress and the tokens from an update.
    fn listen(&mut self, update: &Event) {
        let mut thoughts = String::new();
        let mut has_words = false;
        let mut hear = |part: &Part, purpose: Purpose| match (purpose, part.words()) {
            (Purpose::Thought, Some(words)) => thoughts.push_str(&words),
            (Purpose::Thought, None) => {}
            _ => has_words = true,
        };
        match update {
            Event::Status(update) => {
                self.meter.read_status(update);
                if let Some(message) = &update.status.message {
                    message.parts.iter().for_each(|part| hear(part, message.purpose_of(part)));
                }
            }
            Event::Artifact(chunk) => {
                self.meter.read_chunk(chunk);
                chunk.artifact.parts.iter().for_each(|part| hear(part, part.purpose()));
            }
            _ => {}
        }
        self.think(&thoughts);
        if has_words && let Some(note) = self.live.note() {
            self.note(note.to_owned());
        }
    }

    fn think(&mut self, thoughts: &str) {
        self.is_thinking |= !thoughts.is_empty();
        self.reasoning.push_str(thoughts);
    }

    /// A note has a line of its own, whereas thoughts come token by token.
    fn note(&mut self, note: String) {
        if note == self.last_note {
            return;
        }
        if mem::take(&mut self.is_thinking) {
            self.reasoning.push('\n');
        }
        self.reasoning.push_str(note.trim_end());
        self.reasoning.push('\n');
        self.last_note = note;
    }

    /// Adds the live text's growth to the content.
    fn stream(&mut self, growth: Growth) {
        if !self.occasion.is_live || self.is_held {
            return;
        }
        if let (Growth::Restarted, Some(passage)) = (growth, self.passage) {
            // What a model says before it calls a tool is not taken back, only followed by something else.
            if !passage.is_tentative || self.rest_of(self.live.text(), passage).is_some() {
                self.is_held = true;
                return;
            }
            self.passage = None;
        }
        if self.live.text().is_empty() {
            return;
        }
        let start = match self.passage {
            Some(passage) => passage.start,
            None => self.begin_paragraph(),
        };
        self.passage = Some(Passage { start, is_tentative: self.live.is_tentative() });
        self.content.push_str(self.live.text().get(self.content.len() - start..).unwrap_or_default());
    }

    /// What `text` has beyond the passage, if it starts with that, give or take white space at its ends.
    fn rest_of<'a>(&self, text: &'a str, passage: Passage) -> Option<&'a str> {
        let written = &self.content[passage.start..];
        text.strip_prefix(written).or_else(|| text.trim_start().strip_prefix(written.trim()))
    }

    /// Gives the place at which it begins.
    fn begin_paragraph(&mut self) -> usize {
        while !self.content.is_empty() && !self.content.ends_with("\n\n") {
            self.content.push('\n');
        }
        self.content.len()
    }

    fn add_paragraph(&mut self, text: &str) {
        if !text.is_empty() {
            self.begin_paragraph();
            self.content.push_str(text);
        }
    }

    /// Completes the content of a settled task, and gives the question that it ends with, if any.
    pub fn finish(&mut self) -> Result<Option<ShownQuestion>, ChatError> {
        if let Some(message) = self.direct_reply.clone() {
            return self.add_output(&Reading::of_reply(&message)).map(|()| None);
        }
        let task = mem::take(&mut self.task);
        let question = self.add_ending(&task);
        self.task = task;
        question
    }

    fn add_ending(&mut self, task: &Task) -> Result<Option<ShownQuestion>, ChatError> {
        let state = task.status.state;
        let was_decided = self.occasion.is_denial || self.occasion.notice.is_some();
        let reason = || task.reason().map(|reason| format!(": {reason}")).unwrap_or_default();
        let failure = match state {
            TaskState::Canceled if was_decided => {
                self.add_paragraph(&format!("The task was canceled{}", reason()));
                return Ok(None);
            }
            TaskState::Canceled => Some(("task_canceled", "was canceled")),
            TaskState::Rejected => Some(("task_rejected", "was rejected")),
            TaskState::Failed => Some(("task_failed", "failed")),
            _ => None,
        };
        if let Some((code, ending)) = failure {
            let held_back = if self.occasion.notice.is_some() { "your message was not sent, because " } else { "" };
            return Err(ChatError::of_agent(code, format!("{held_back}task {} {ending}{}", task.id, reason())));
        }
        let new = if self.shown.is_empty() { None } else { Some(self.shown.removed_from(task)) };
        // An agent may end by giving its draft again as its answer.
        let has_news = |new: &&Task| state.is_paused() || !new.answer().is_empty() || !new.artifacts.is_empty();
        self.add_output(&Reading::of(new.as_ref().filter(has_news).unwrap_or(task)))?;

        let (Some(question), Some(pause)) = (Question::of(task), Pause::of(task).token()) else { return Ok(None) };
        self.add_question(&question);
        let prompt = self.occasion.prompt.take();
        Ok(Some(ShownQuestion { task_id: task.id.clone(), pause, prompt, output: ShownOutput::of(task) }))
    }

    fn add_output(&mut self, reading: &Reading<'_>) -> Result<(), ChatError> {
        if let Some(start) = reading.not_understood() {
            let message = format!("the agent answered in a shape that A2A does not have: {start}");
            return Err(ChatError::of_agent("invalid_agent_response", message));
        }
        let answer = reading.answer();
        match self.passage.map(|passage| (passage, self.rest_of(&answer, passage))) {
            Some((_, Some(rest))) => self.content.push_str(rest),
            Some((passage, None)) if !passage.is_tentative => {
                self.add_paragraph(STARTED_AGAIN);
                self.add_paragraph(&answer);
            }
            _ => self.add_paragraph(&answer),
        }
        // A question's own data is shown with it.
        if reading.question().is_none() {
            for data in reading.data_beside_text() {
                self.add_paragraph(&format!("~~~~json\n{}\n~~~~", plain_text::json(data)));
            }
        }
        for file in reading.files() {
            self.add_paragraph(&mention(&file));
        }
        Ok(())
    }

    fn add_question(&mut self, question: &Question) {
        let words = question.text.trim();
        if !self.content.trim_end().ends_with(words) {
            self.add_paragraph(words);
        }
        self.add_paragraph(&details(question).unwrap_or_default());
        if self.occasion.is_for_operators {
            self.add_paragraph(FOR_AN_OPERATOR);
        } else if !question.calls.is_empty() {
            self.add_paragraph(HOW_TO_DECIDE);
        } else if question.need() == Need::AuthRequired {
            self.add_paragraph(ASKS_FOR_A_CREDENTIAL);
        }
    }
}

/// A reply is text, so a file is named, or linked if it has an address.
fn mention(file: &File<'_>) -> String {
    let name = file.first.filename.as_deref().or(file.artifact_name).or(file.first.media_type.as_deref());
    let name = plain_text::excerpt(name.unwrap_or("unnamed"), 100).replace('`', "'");
    let is_plain_link = |url: &str| {
        (url.starts_with("https://") || url.starts_with("http://"))
            && url.chars().all(|letter| letter.is_ascii_graphic() && !"<>".contains(letter))
    };
    match &file.first.content {
        Content::Url(url) if is_plain_link(url) => format!("File `{name}`: <{url}>"),
        Content::Url(_) => format!("File `{name}` is with this task in the hub."),
        _ => format!("File `{name}` ({} bytes) is with this task in the hub.", file.size()),
    }
}
