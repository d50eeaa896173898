//! The tools' results. Everything in them that an agent wrote is bounded.

use std::fmt::Display;

use a2ax_client::Outcome;
use a2ax_fleet::{Decision, Error, Turn, TurnStatus, tool::ShownCall};
use a2ax_proto::{ErrorKind, TaskState};
use rmcp::model::InputRequiredResult;
use serde::Serialize;
use serde_json::json;

use crate::{Asked, Listing, TaskListing};

const MAX_ID_CHARS: usize = 500;
const MAX_ERROR_CHARS: usize = 1000;
const MAX_NAME_CHARS: usize = 100;
const MAX_FILES: usize = 20;

/// Gives the names of an outcome's files.
pub type FileNames = fn(&Outcome) -> Vec<String>;

/// The result of any tool.
#[derive(Serialize)]
#[serde(untagged)]
pub enum ToolOutput {
    Agents(AgentList),
    One(Box<AgentResult>),
    Many {
        results: Vec<AgentResult>,
    },
    Tasks {
        tasks: Vec<TaskListing>,
    },
    Canceled {
        agent: String,
        task_id: String,
        status: String,
    },
    /// No result yet. The host shows its dialog, and then repeats the call.
    #[serde(skip)]
    AskUser(Box<InputRequiredResult>),
}

/// The result of `a2a_agents`.
#[derive(Serialize)]
pub struct AgentList {
    agents: Vec<Listing>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
}

/// What came of a call to one agent.
#[derive(Default, Serialize)]
pub struct AgentResult {
    #[serde(skip_serializing_if = "Option::is_none")]
    agent: Option<String>,
    status: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    task_id: Option<String>,
    #[serde(flatten)]
    question: Option<Question>,
    #[serde(flatten)]
    content: Option<Content>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    /// What the user did in a dialog that the model has not seen.
    #[serde(skip_serializing_if = "Option::is_none")]
    user: Option<String>,
    /// What the model should do now.
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<&'static str>,
    /// Whether MCP's `isError` is set. A cancel is no error.
    #[serde(skip)]
    is_error: bool,
}

#[derive(Serialize)]
struct Question {
    question: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    question_id: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    question_truncated: bool,
    /// The task's state, which says whether it wants input or authorization.
    needs: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<ShownCall>,
}

/// What the agent has produced so far.
#[derive(Serialize)]
struct Content {
    text: String,
    #[serde(flatten)]
    truncation: Option<Truncation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    context_id: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<String>,
}

#[derive(Serialize)]
struct Truncation {
    truncated: bool,
    total_chars: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_offset: Option<usize>,
}

/// The part of an answer to give, in characters.
#[derive(Clone, Copy)]
pub struct Page {
    pub offset: usize,
    pub length: usize,
}

impl ToolOutput {
    /// A call that was refused before it reached any agent.
    pub fn refusal(why: impl Display) -> Self {
        Self::One(Box::new(AgentResult::error(why)))
    }

    pub fn is_error(&self) -> bool {
        match self {
            Self::Agents(_) | Self::Tasks { .. } | Self::Canceled { .. } | Self::AskUser(_) => false,
            Self::One(result) => result.is_error,
            Self::Many { results } => results.iter().all(|result| result.is_error),
        }
    }
}

impl AgentList {
    /// The agents that mention `search`, as many as fit in `max_chars` but at least one.
    pub fn of(all: Vec<Listing>, search: &str, max_chars: usize) -> Self {
        let search = search.to_lowercase();
        let mut agents = Vec::new();
        let mut size = 0;
        let mut left_out = 0;
        for agent in all {
            let text = json!(agent).to_string();
            if !text.to_lowercase().contains(&search) {
                continue;
            }
            size += text.len();
            if size <= max_chars || agents.is_empty() {
                agents.push(agent);
            } else {
                left_out += 1;
            }
        }
        let next = (left_out > 0).then(|| format!("{left_out} more did not fit; narrow the list with search"));
        Self { agents, next }
    }
}

impl AgentResult {
    /// One of several agents that could not be called. `name` is as the model gave it.
    pub fn refusal(name: &str, why: impl Display) -> Self {
        Self { agent: Some(one_line(name, MAX_NAME_CHARS)), ..Self::error(why) }
    }

    /// `asked` is the turn's question, if it ended in one.
    pub fn of(agent: &str, turn: &Turn, asked: &Asked, page: Page, file_names: FileNames) -> Self {
        let mut result = match turn.status() {
            TurnStatus::Completed(outcome) => Self {
                status: TaskState::Completed.to_string(),
                content: Some(Content::of(outcome, &outcome.answer(), page, file_names)),
                ..Self::default()
            },
            TurnStatus::Question { outcome, task, .. } => {
                let next = next_step(asked);
                let Asked { question: asked, id: question_id, .. } = asked;
                let answer = outcome.answer();
                // The calls get up to a third of the room, so that the words and the answer so far have some too.
                let for_calls = if asked.calls.is_empty() { 0 } else { page.length / 3 };
                let room = page.length - for_calls;
                let mut question = Question::of(&asked.all_text(), task.status.state, &answer, room);
                question.tool_calls = ShownCall::list(&asked.calls, for_calls);
                let rest = Page { length: room - question.question.chars().count(), ..page };
                question.question_id.clone_from(question_id);
                Self {
                    status: "question".into(),
                    question: Some(question),
                    content: Some(Content::of(outcome, &answer, rest, file_names)),
                    next: Some(next),
                    ..Self::default()
                }
            }
            TurnStatus::Working { .. } => Self {
                status: TaskState::Working.to_string(),
                next: Some("call a2a_task with this task_id; do not send again"),
                ..Self::default()
            },
            TurnStatus::Ended { outcome, task } => Self {
                status: task.status.state.to_string(),
                content: Some(Content::of(outcome, &outcome.answer(), page, file_names)),
                error: task.reason().map(|reason| one_line(&reason, MAX_ERROR_CHARS)),
                is_error: task.status.state != TaskState::Canceled,
                ..Self::default()
            },
            TurnStatus::Error(error) => Self::error(explain(&error)),
        };
        result.agent = Some(agent.to_owned());
        result.task_id = turn.task_id.as_deref().map(|id| one_line(id, MAX_ID_CHARS));
        result
    }

    /// A reply that only the user may give. `how` is what they can do without a dialog.
    pub fn needs_person(agent: &str, turn: &Turn, how: &str) -> Self {
        let why = format!(
            "only the user can approve this, and has not; ask them to {how}, and then call a2a_task, or decline it"
        );
        let task_id = turn.task_id.as_deref().map(|id| one_line(id, MAX_ID_CHARS));
        Self { agent: Some(agent.to_owned()), task_id, ..Self::error(why) }
    }

    /// Tells the model what to do now.
    pub fn then(self, next: &'static str) -> Self {
        Self { next: Some(next), ..self }
    }

    /// Adds what the user made of the agent's question, or the model might ask again for what they have denied.
    pub fn after_dialog(self, decision: Option<&Decision>) -> Self {
        let user = match decision {
            Some(_) if self.status == "error" => "responded in a dialog, but that may have had no effect".to_owned(),
            Some(Decision::Allow(answer)) => format!("was asked by the agent, and answered: {}", answer.text()),
            Some(Decision::Deny(reason)) => format!("was asked about a tool call, and denied it. {reason}"),
            Some(_) => "was asked about a tool call, and approved it".to_owned(),
            None => "was asked by the agent, and gave no answer".to_owned(),
        };
        Self { user: Some(one_line(&user, MAX_ERROR_CHARS)), ..self }
    }

    fn error(why: impl Display) -> Self {
        let error = one_line(&why.to_string(), MAX_ERROR_CHARS);
        Self { status: "error".into(), error: Some(error), is_error: true, ..Self::default() }
    }
}

fn next_step(asked: &Asked) -> &'static str {
    if asked.is_for_operator {
        "only an operator of the hub can answer; tell the user, and call a2a_task later"
    } else if asked.question.calls.is_empty() {
        "call a2a_reply with this task_id; ask the user if the decision is theirs"
    } else {
        "call a2a_reply with this task_id and a decision; the user may be asked to confirm an approval"
    }
}

/// An error's text, with the tool that helps if there is one.
fn explain(error: &Error) -> String {
    match error {
        Error::NotOpen => format!("{error}; call a2a_task to see where it stands"),
        Error::NotShown => format!("{error}; call a2a_task first"),
        Error::Denied(record) => format!("the user denied this: {}", record.note.as_deref().unwrap_or_default()),
        Error::Call(cause) if cause.kind() == Some(ErrorKind::Unauthenticated) => {
            format!("{error}; the user must sign in with `a2ax login`, or give the agent a credential")
        }
        _ => error.to_string(),
    }
}

impl Question {
    /// Leaves up to half of `room` for the answer so far, or paging through that would never advance.
    fn of(whole: &str, state: TaskState, answer: &str, room: usize) -> Self {
        let for_answer = answer.chars().take(room.div_ceil(2)).count();
        let question: String = whole.chars().take(room - for_answer).collect();
        Self {
            question_truncated: question.len() < whole.len(),
            question,
            question_id: None,
            needs: state.to_string(),
            tool_calls: Vec::new(),
        }
    }
}

impl Content {
    fn of(outcome: &Outcome, answer: &str, page: Page, file_names: FileNames) -> Self {
        let total_chars = answer.chars().count();
        let end = page.offset.saturating_add(page.length);
        // A direct answer is not kept, so there is nothing to page through.
        let next_offset = outcome.task().map(|_| end);
        Self {
            text: answer.chars().skip(page.offset).take(page.length).collect(),
            truncation: (end < total_chars).then_some(Truncation { truncated: true, total_chars, next_offset }),
            context_id: outcome.context_id().map(|id| one_line(id, MAX_ID_CHARS)),
            files: file_names(outcome).iter().take(MAX_FILES).map(|name| one_line(name, MAX_NAME_CHARS)).collect(),
        }
    }
}

/// The names that the agent gave its files.
pub fn given_file_names(outcome: &Outcome) -> Vec<String> {
    let files = outcome.reading().files();
    let names = files.iter().map(|file| file.first.filename.as_deref().or(file.artifact_name).unwrap_or("file"));
    names.map(str::to_owned).collect()
}

/// One line of at most `limit` characters, which a host can show on a terminal as it is.
pub fn one_line(text: &str, limit: usize) -> String {
    let mut letters = text.trim().chars().map(|letter| match letter {
        _ if letter.is_whitespace() => ' ',
        _ if letter.is_control() => char::REPLACEMENT_CHARACTER,
        // These reorder the text around them.
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => char::REPLACEMENT_CHARACTER,
        _ => letter,
    });
    let mut line: String = letters.by_ref().take(limit).collect();
    if letters.next().is_some() {
        line.push('…');
    }
    line
}
