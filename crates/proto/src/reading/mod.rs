//! The one reading of a task: its answer, its live text, its progress, its thoughts and its question,
//! wherever its agent chose to put them.
//!
//! A framework's convention is recognized by its shape on the wire. Where the answer cannot be told
//! from progress, the reading gives all that the agent said.

mod artifact_text;
mod boundaries;
mod files;
mod final_answer;
mod framework;
mod live;
mod parts;
mod tokens;
mod tools;
mod transcript;
mod unknown_content;

pub use files::File;
pub use final_answer::Output;
pub use framework::{Conduct, Framework, HttpRefusal};
pub use live::{Growth, LiveText};
pub use parts::Purpose;
pub use tokens::{TOKENS_KEY, TokenMeter, Tokens, token_report};
pub use tools::ToolUse;
pub use transcript::{CONTINUES_KEY, Heard, IN_ARTIFACT_KEY, Passage, Transcript};

use crate::{Artifact, Content, Event, Fields, Json, Message, Part, Role, Task, TaskState, approval::Question};

/// What a task, or a direct reply, has to say. Nothing is worked out until it is asked for.
///
/// # Examples
///
/// ```
/// use a2ax_proto::{Task, reading::Reading};
///
/// let task: Task = serde_json::from_str(
///     r#"{"id": "t", "status": {"state": "completed"}, "artifacts": [{"artifactId": "a", "parts": [
///         {"text": "The user wants a city.", "metadata": {"adk_thought": true}}, {"text": "Lisbon"}]}]}"#,
/// )?;
/// assert_eq!(Reading::of(&task).answer(), "Lisbon");
/// assert_eq!(Reading::of(&task).thoughts(), "The user wants a city.");
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Reading<'a> {
    /// `None` for a direct reply.
    task: Option<&'a Task>,
    pub(crate) state: TaskState,
    pub(crate) artifacts: &'a [Artifact],
    /// The history since the caller last spoke, without the status message.
    pub(crate) turn: &'a [Message],
    /// The status message, or the direct reply.
    pub(crate) closing: Option<&'a Message>,
}

impl<'a> Reading<'a> {
    /// Reads a task as it stands.
    pub fn of(task: &'a Task) -> Self {
        let closing = task.status.message.as_ref().filter(|message| message.role != Role::User);
        let asked_at = task.history.iter().rposition(|message| message.role == Role::User);
        let mut turn = &task.history[asked_at.map_or(0, |at| at + 1)..];
        // @a2a-js/sdk adds a status message to the history at once.
        if let [earlier @ .., last] = turn
            && Some(last) == closing
        {
            turn = earlier;
        }
        Self { task: Some(task), state: task.status.state, artifacts: &task.artifacts, turn, closing }
    }

    /// Reads a direct reply.
    pub fn of_reply(message: &'a Message) -> Self {
        Self { task: None, state: TaskState::Completed, artifacts: &[], turn: &[], closing: Some(message) }
    }

    /// The answer so far. It is never the caller's own prompt, a thought, a question or a failure's reason.
    ///
    /// It is the first of these that there is:
    /// 1. The text of the artifacts, one artifact a line.
    /// 2. The text that the task completed with.
    /// 3. The data of the artifacts, as JSON.
    /// 4. Once it has completed, the text that it streamed in statuses or messages.
    /// 5. If it completed without output, all that the agent said since the caller last spoke.
    /// 6. The content of its only file, if that is plain text.
    ///
    /// Content in a shape that A2A does not have is added as JSON; see [`Reading::not_understood`].
    pub fn answer(&self) -> String {
        let understood = self.understood();
        let unread = self.unread(&understood);
        lines([understood].into_iter().chain(unread))
    }

    /// The start of the agent's content, if it has completed with nothing that could be understood.
    /// Such a reply is an error, although its [answer](Reading::answer) shows the content as JSON.
    pub fn not_understood(&self) -> Option<String> {
        const SHOWN_CHARACTERS: usize = 200;
        if self.state != TaskState::Completed {
            return None;
        }
        let unread = self.unread("").into_iter().next()?;
        let is_all = self.understood().is_empty() && self.files().is_empty();
        is_all.then(|| format!("{unread:.SHOWN_CHARACTERS$}"))
    }

    /// The text to show while the agent works. For a stream of events, use [`LiveText`].
    pub fn live_text(&self) -> String {
        let written = artifact_text::text_of(self.artifacts);
        if !written.is_empty() {
            return written;
        }
        if self.state == TaskState::Completed {
            return self.answer();
        }
        let mut transcript = self.transcript();
        if !self.state.is_settled()
            && let Some(newest) = self.closing
        {
            transcript.hear(newest);
        }
        let streamed = transcript.passages().iter().rfind(|passage| passage.is_streamed);
        streamed.map(|passage| passage.text.clone()).unwrap_or_default()
    }

    /// What the agent last said about its work, if it is working and that is no token.
    pub fn progress(&self) -> Option<String> {
        if self.state.is_settled() {
            return None;
        }
        let newest = self.closing?;
        match self.transcript().hear(newest) {
            Heard::NoText | Heard::Note => newest.note(),
            Heard::Token | Heard::Repeated(_) => None,
        }
    }

    /// The model's reasoning, if the agent shows it.
    pub fn thoughts(&self) -> String {
        let in_artifact = |artifact: &Artifact| {
            let thoughts = artifact.parts.iter().filter(|part| part.purpose() == Purpose::Thought);
            thoughts.filter_map(Part::words).collect()
        };
        let written = lines(self.artifacts.iter().map(in_artifact));
        // ADK has its thoughts in a status and then again in the artifact.
        if !written.is_empty() {
            return written;
        }
        self.said().flat_map(|message| message.parts_for(Purpose::Thought)).filter_map(Part::words).collect()
    }

    /// What the agent asks in words, with a line for each tool call, if the task is paused. It is never blank.
    /// [`Question::of`] gives the calls and the data apart.
    pub fn question(&self) -> Option<String> {
        Question::read(self).map(|question| question.to_string())
    }

    /// Why the task failed, was rejected or was canceled, if the agent says.
    pub fn reason(&self) -> Option<String> {
        let said = match self.state {
            // The newest message is whatever the agent said before the cancel.
            TaskState::Canceled => self.closing,
            TaskState::Failed | TaskState::Rejected => self.closing.or_else(|| {
                let last_said = self.turn.last()?;
                let transcript = self.transcript();
                let is_a_piece = |passage: &Passage| passage.is_streamed && passage.text != last_said.words();
                if transcript.passages().last().is_some_and(is_a_piece) { None } else { Some(last_said) }
            }),
            _ => None,
        };
        said.map(Message::answer).filter(|reason| !reason.is_empty())
    }

    /// The data that the answer leaves out because there is text.
    pub fn data_beside_text(&self) -> Vec<&'a Json> {
        let outputs = || self.artifacts.iter().filter(|artifact| !artifact.is_question());
        let has_text = outputs().any(|artifact| !artifact.answer_text().is_empty())
            || self.closing.is_some_and(|closing| !closing.words().is_empty());
        if !has_text {
            return Vec::new();
        }
        let closing = if self.state.is_settled() { self.closing } else { None };
        let holders = outputs().map(|artifact| &artifact.parts).chain(closing.map(|closing| &closing.parts));
        holders.flat_map(|parts| parts::content_in(parts)).filter_map(Part::as_data).collect()
    }

    /// The agent's messages since the caller last spoke, the status message among them.
    pub fn said(&self) -> impl Iterator<Item = &'a Message> + use<'a> {
        self.turn.iter().chain(self.closing)
    }

    /// What the agent has said since the caller last spoke, up to the status message.
    pub fn transcript(&self) -> Transcript {
        let mut transcript = self.task.map(|task| Transcript::new(&task.id, &task.context_id)).unwrap_or_default();
        for message in self.turn {
            transcript.hear(message);
        }
        transcript
    }

    fn understood(&self) -> String {
        let written = artifact_text::text_of(self.artifacts);
        if !written.is_empty() {
            return written;
        }
        let outputs = || self.artifacts.iter().filter(|artifact| !artifact.is_question());
        let data = || as_lines(outputs().flat_map(|artifact| parts::content_in(&artifact.parts)));
        if self.state != TaskState::Completed {
            return data();
        }
        let output = self.artifacts.iter().map(Output::of).max().unwrap_or_default();
        // agno 3.1 stores a task as its answer alone, without the caller's message, and only files as artifacts.
        let is_answer_alone = self.task.is_some_and(|task| task.history.len() == self.turn.len());
        let to_outweigh = if is_answer_alone && output == Output::Files { Output::Nothing } else { output };
        let spoken = as_lines(&self.transcript().answer(self.closing, to_outweigh));
        if !spoken.is_empty() {
            return spoken;
        }
        match output {
            Output::Data => data(),
            Output::Files => self.text_of_only_file().unwrap_or_default(),
            Output::Nothing => {
                let closing_parts = self.closing.iter().flat_map(|closing| &closing.parts);
                let all_parts = outputs().flat_map(|artifact| &artifact.parts).chain(closing_parts);
                as_lines(all_parts.filter(|part| part.purpose() == Purpose::ToolUse && part.as_data().is_some()).last())
            }
        }
    }

    /// What could not be read, as JSON. A task's unknown members count only if the `understood`
    /// answer is empty, since servers add many members of their own.
    fn unread(&self, understood: &str) -> Vec<String> {
        let is_completed = self.state == TaskState::Completed;
        let completed_empty = is_completed && understood.is_empty();
        let closing = if is_completed { self.closing } else { None };
        let last_said = if completed_empty { self.turn.last() } else { None };
        let messages = closing.into_iter().chain(last_said).map(|message| (&message.parts, &message.extra));
        let mut unread = Vec::new();
        for (parts, extra) in self.artifacts.iter().map(|artifact| (&artifact.parts, &artifact.extra)).chain(messages) {
            if parts.is_empty() && unknown_content::text_in(extra).is_none() {
                unread.extend(unknown_content::content_in(extra));
            }
            let unknown = parts.iter().filter(|part| part.content == Content::Unknown && part.words().is_none());
            let unknown = unknown.filter(|part| part.purpose() == Purpose::Content);
            unread.extend(unknown.filter_map(|part| unknown_content::content_in(&part.extra)));
        }
        if completed_empty {
            let extras: [Option<&Fields>; 2] =
                [self.task.map(|task| &task.extra), self.task.map(|task| &task.status.extra)];
            unread.extend(extras.into_iter().flatten().filter_map(unknown_content::content_in));
            unread.extend(self.task.and_then(|task| unknown_content::early_finish(&task.metadata)));
        }
        unread
    }
}

/// Text as it is and data as JSON, one part a line.
fn as_lines<'a>(parts: impl IntoIterator<Item = &'a Part>) -> String {
    let line = |part: &Part| part.as_text().map(str::to_owned).or_else(|| part.as_data().map(ToString::to_string));
    lines(parts.into_iter().filter_map(line))
}

fn lines(texts: impl Iterator<Item = String>) -> String {
    texts.filter(|text| !text.is_empty()).reduce(|all, text| all + "\n" + &text).unwrap_or_default()
}

impl Task {
    /// See [`Reading::answer`].
    pub fn answer(&self) -> String {
        Reading::of(self).answer()
    }

    /// See [`Reading::question`].
    pub fn question(&self) -> Option<String> {
        Reading::of(self).question()
    }

    /// See [`Reading::reason`].
    pub fn reason(&self) -> Option<String> {
        Reading::of(self).reason()
    }
}

impl Message {
    /// What it says: its text without thoughts, one statement a line, or else its data as JSON.
    pub fn answer(&self) -> String {
        Reading::of_reply(self).answer()
    }

    /// What it says about work in progress: its text, or what the model is doing.
    pub fn note(&self) -> Option<String> {
        let words = self.words();
        if !words.trim().is_empty() {
            return Some(words.into_owned());
        }
        if let Some(tool_use) = self.parts_for(Purpose::ToolUse).find_map(Part::as_data) {
            let name = tool_use.parse::<Fields>().ok().and_then(|members| members.parse::<String>("name"));
            return Some(format!("using {}", name.as_deref().unwrap_or("a tool")));
        }
        self.parts_for(Purpose::Thought).next().map(|_| "thinking".to_owned())
    }
}

impl Event {
    /// One line's worth about a running task, for a view that shows only its newest event.
    pub fn progress(&self) -> String {
        let Some(status) = self.status() else { return "answering".to_owned() };
        match &status.message {
            Some(message) if message.looks_like_a_token() && !status.state.is_settled() => "answering".to_owned(),
            Some(message) => format!("{} {}", status.state, message.note().unwrap_or_default()),
            None => status.state.to_string(),
        }
    }
}
