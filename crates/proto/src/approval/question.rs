//! What a paused task asks: its words, its data and the tool calls that wait.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{
    Decision, Need,
    terms::{self, AnyTerms, kagent, langgraph},
};
use crate::{
    Artifact, Content, Json, Message, Part, Role, Task, TaskState, json,
    reading::{Framework, Purpose, Reading},
};

/// What a paused task asks, whichever framework its agent is written in. Nothing in it is cut.
///
/// Its `Display` is its words, with a line for each call. That is never blank.
///
/// # Examples
///
/// ```
/// use a2ax_proto::{
///     Task, TaskState,
///     approval::{Decision, DecisionKind, Question, ToolCall},
/// };
///
/// let call = ToolCall::new("1", "deploy", r#"{"target":"prod"}"#.parse()?);
/// let mut task = Task { status: TaskState::InputRequired.into(), ..Task::default() };
/// task.status.message = Some(Question::asking("Ready.", [call]));
///
/// let question = Question::of(&task).ok_or("the task is not paused")?;
/// assert_eq!(question.to_string(), "Ready.\nRun deploy with {\"target\":\"prod\"}?");
/// assert_eq!(question.resolve(Decision::allow("no"))?.kind, DecisionKind::Denied);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Question {
    /// The agent's words, with a line that names each attached file. Empty only if there are calls or data.
    pub text: String,
    /// The data that came with them, such as an amount.
    pub data: Vec<Json>,
    /// The names of the files that came with them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// The tool calls that wait for the decision.
    pub calls: Vec<ToolCall>,
    /// What the caller had asked for, if the task's history has it.
    pub request: Option<String>,
    /// How the agent wants to be answered.
    pub(super) terms: AnyTerms,
    pub(super) wants_authorization: bool,
    pub(super) is_inferred: bool,
    pub(super) has_other_asks: bool,
}

/// A call of a tool that waits for a decision.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ToolCall {
    /// Names it within its question. LangGraph's calls are numbered from `1`.
    pub id: String,
    /// The tool. If a Strands agent does not name the tool, this is the name of its interrupt.
    pub name: String,
    /// Its arguments, if the agent sent them.
    pub arguments: Option<Json>,
}

/// Which decisions can be said to the agent that asks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Abilities {
    /// It can be approved.
    pub approve: bool,
    /// A denial can be sent to the agent. Any question can be denied, but otherwise no answer is sent.
    pub decline: bool,
    /// An approval can change a call's arguments.
    pub edit: bool,
}

/// What an agent that asks about tool calls takes, beside an approval or a denial.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Accepts {
    /// An approval with changed arguments, which the agent must then use.
    pub edits: bool,
    /// Any other answer, in words, data or files.
    pub answers: bool,
}

impl ToolCall {
    /// A call with these arguments, which should be a JSON object.
    pub fn new(id: impl Into<String>, name: impl Into<String>, arguments: Json) -> Self {
        Self { id: id.into(), name: name.into(), arguments: Some(arguments) }
    }
}

impl Question {
    /// What the task asks, if it is paused. It needs the task's history and artifacts.
    pub fn of(task: &Task) -> Option<Self> {
        let mut question = Self::read(&Reading::of(task))?;
        // langgraph-api 0.16 gives its interrupts only once. A "yes" in their place would fail the task.
        let is_langgraph = Framework::of_task(&task.id, &task.context_id) == Some(Framework::LangGraph);
        if question.is_inferred && is_langgraph {
            question.terms = AnyTerms::Unknown;
        }
        let mut from_caller = task.history.iter().filter(|message| message.role == Role::User);
        // langgraph-api 0.16 gives a task the history of its whole conversation.
        let request =
            if is_langgraph { from_caller.rfind(|message| !message.words().is_empty()) } else { from_caller.next() };
        question.request = request.map(Message::answer).filter(|request| !request.is_empty());
        Some(question)
    }

    /// The message with which an agent asks whether it may make these calls, in the shape of kagent's extension.
    /// [`Decision::of_answer`](super::Decision::of_answer) reads the reply.
    pub fn asking(text: impl Into<String>, calls: impl IntoIterator<Item = ToolCall>) -> Message {
        Self::asking_with(text, calls, Accepts::default())
    }

    /// As [`Question::asking`], for an agent that takes more than an approval or a denial.
    pub fn asking_with(text: impl Into<String>, calls: impl IntoIterator<Item = ToolCall>, more: Accepts) -> Message {
        let question = Self { text: text.into(), calls: calls.into_iter().collect(), ..Self::default() };
        kagent::request(&question, more)
    }

    /// Why the task waits.
    pub fn need(&self) -> Need {
        match self.terms {
            AnyTerms::X402(_) => Need::X402Payment,
            _ if self.wants_authorization => Need::AuthRequired,
            _ => Need::InputRequired,
        }
    }

    /// Whether the task's status and artifacts asked nothing, so that this is only what the agent last said.
    /// LangGraph leaves its question out when a task is read again, so prefer an earlier reading of the same pause.
    pub fn is_inferred(&self) -> bool {
        self.is_inferred
    }

    /// Whether an approval would say yes to something that is none of its [`calls`](Self::calls).
    pub fn asks_beyond_its_calls(&self) -> bool {
        self.calls.is_empty() || self.has_other_asks
    }

    /// Which decisions can be said to the agent.
    pub fn abilities(&self) -> Abilities {
        self.terms.get().abilities()
    }

    /// Whether a framework holds its agent in this question, which is so unless a yes in words would answer it.
    /// The agent's conversation may then not go on without an answer.
    pub fn is_interrupt(&self) -> bool {
        let yes = self.resolve(Decision::approve()).ok().and_then(|resolution| resolution.message);
        let is_in_words =
            yes.is_some_and(|yes| yes.metadata.is_empty() && yes.parts.iter().all(|part| part.as_text().is_some()));
        self.need() != Need::X402Payment && !is_in_words
    }

    /// The ids of the calls that may be of any tool, because the agent gives only the name of its interrupt.
    pub fn unnamed_calls(&self) -> Vec<&str> {
        self.terms.get().unnamed_calls()
    }

    /// The question with its calls as an answer changes them, or `None` if it changes none. `answer` is the
    /// message of a [`Resolution`](super::Resolution).
    pub fn as_edited_by(&self, answer: &Message) -> Option<Self> {
        let edits = self.terms.get().edited_calls(answer, &self.calls);
        if edits.is_empty() {
            return None;
        }
        let edits: HashMap<_, _> = edits.iter().map(|call| (&call.id, call)).collect();
        let calls = self.calls.iter().map(|call| edits.get(&call.id).copied().unwrap_or(call).clone()).collect();
        Some(Self { calls, ..self.clone() })
    }

    /// The question as it would be with no file attached.
    #[must_use]
    pub fn without_files(&self) -> Self {
        let mut bare = self.clone();
        while let Some(name) = bare.files.pop() {
            let line = line_for_file(&name);
            if let Some(at) = bare.text.rfind(&line) {
                bare.text.replace_range(at..at + line.len(), "");
            }
        }
        bare
    }

    /// All that a person is shown of what the agent asks, for rules to search. The request is left out, as
    /// the caller wrote that.
    pub fn all_text(&self) -> String {
        let mut lines = self.lines();
        lines.extend(self.data.iter().map(Json::to_string));
        // A person reads `\u00e9` as `é`, so a rule has to as well.
        let arguments = self.calls.iter().filter_map(|call| call.arguments.as_ref());
        for value in arguments.chain(&self.data) {
            let escaped = json::tokens(value.as_str()).filter(|token| token.contains('\\'));
            lines.extend(escaped.filter_map(|token| serde_json::from_str::<String>(token).ok()));
        }
        lines.join("\n")
    }

    /// A question of words alone.
    pub(super) fn in_words(need: Need, text: String) -> Self {
        let terms = if need == Need::X402Payment { AnyTerms::X402(terms::x402::Payment {}) } else { AnyTerms::Plain };
        Self { text, terms, wants_authorization: need == Need::AuthRequired, ..Self::default() }
    }

    /// The question without its request.
    pub(crate) fn read(reading: &Reading<'_>) -> Option<Self> {
        if !reading.state.is_paused() {
            return None;
        }
        let in_status = reading.closing.map(Self::in_message).filter(|question| !question.is_blank());
        let in_artifact = match reading.state {
            TaskState::InputRequired => reading.artifacts.last().and_then(langgraph::read),
            _ => None,
        };
        let mut question = match (in_status, in_artifact) {
            (Some(said), Some(interrupt)) if said.terms == AnyTerms::Plain => interrupt.with_status(said),
            (Some(question), _) | (None, Some(question)) => question,
            (None, None) => Self { is_inferred: true, ..Self::in_history(reading) },
        };
        question.wants_authorization = reading.state == TaskState::AuthRequired;
        if question.is_blank() {
            let wanted = if question.wants_authorization { "authorization" } else { "input" };
            question.text = format!("The agent waits for {wanted}, and has not said more.");
        }
        Some(question)
    }

    pub(super) fn in_message(message: &Message) -> Self {
        let mut question = terms::read(message);
        if question.is_blank() {
            question.text = message.answer();
        }
        for file in message.parts_for(Purpose::Content).filter(|part| part.is_file()) {
            question.say(&line_for_file(name_of(file)));
            question.files.push(name_of(file).to_owned());
        }
        question
    }

    /// The words and data of a message, as if no framework had written it.
    pub(super) fn plain(message: &Message) -> Self {
        let content = message.parts_for(Purpose::Content);
        let data = content.filter_map(Part::as_data).cloned().collect();
        Self { text: message.words().into_owned(), data, ..Self::default() }
    }

    /// Adds a line to its words.
    pub(super) fn say(&mut self, words: &str) {
        if !self.text.is_empty() && !words.is_empty() {
            self.text.push('\n');
        }
        self.text.push_str(words);
    }

    /// Adds a value that the agent's author chose: a string to its words, and anything else to its data.
    pub(super) fn show(&mut self, value: Json) {
        match value.parse::<Option<String>>() {
            Ok(words) => self.say(&words.unwrap_or_default()),
            Err(_) => self.data.push(value),
        }
    }

    /// fasta2a keeps its question only in the history.
    fn in_history(reading: &Reading<'_>) -> Self {
        match reading.transcript().passages().last() {
            Some(last) if last.is_streamed => Self { text: last.text.clone(), ..Self::default() },
            _ => reading.turn.last().map(Self::in_message).unwrap_or_default(),
        }
    }

    /// Adds what the status says, unless that is a hub's copy of this very question.
    fn with_status(mut self, said: Self) -> Self {
        if said.text != self.to_string() {
            self.say(&said.text);
        }
        self.data.extend(said.data);
        self.files.extend(said.files);
        self
    }

    fn is_blank(&self) -> bool {
        self.text.trim().is_empty() && self.data.is_empty() && self.calls.is_empty()
    }

    fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if !self.text.trim().is_empty() {
            lines.push(self.text.clone());
        }
        for ToolCall { name, arguments, .. } in &self.calls {
            lines.push(match arguments {
                Some(arguments) => format!("Run {name} with {arguments}?"),
                None => format!("Allow {name}?"),
            });
        }
        lines
    }
}

fn line_for_file(name: &str) -> String {
    format!("Attached: {name}")
}

/// Of a URL this gives only the last segment of its path, since the rest may hold a password or a signature.
fn name_of(file: &Part) -> &str {
    let in_url = match &file.content {
        Content::Url(url) if !url.starts_with("data:") => {
            let after_scheme = url.split_once("://").map_or(url.as_str(), |(_, rest)| rest);
            after_scheme.split(['?', '#']).next().and_then(|address| Some(address.rsplit_once('/')?.1))
        }
        _ => None,
    };
    let names = [file.filename.as_deref(), in_url, file.media_type.as_deref()];
    names.into_iter().flatten().find(|name| !name.is_empty()).unwrap_or("a file")
}

/// Its words with a line for each call, or else its data.
impl std::fmt::Display for Question {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut lines = self.lines();
        if lines.is_empty() {
            lines.extend(self.data.iter().map(Json::to_string));
        }
        f.write_str(&lines.join("\n"))
    }
}

impl Artifact {
    /// What it asks, if it [is a question](Artifact::is_question).
    pub fn question(&self) -> Option<String> {
        langgraph::read(self).map(|question| question.to_string())
    }
}
