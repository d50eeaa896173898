//! One agent as one tool, for whichever SDK calls the model.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use a2ax_client::rt::timeout;
use a2ax_proto::{AgentCard, Message, Task};
use parking_lot::Mutex;
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{BadChoice, Choice, ShownCall, ToolSession, Wait};
use crate::{ApprovalState, Error, Fleet, Sent, TaskHandle, Turn, TurnStatus, cache::Key, clipped, fleet::Outgoing};

const MAX_NAME_CHARS: usize = 64;
const MAX_DESCRIPTION_CHARS: usize = 1000;
const MAX_ERROR_CHARS: usize = 500;
/// How many unfinished tasks a model can come back to.
const MAX_OPEN_TASKS: usize = 256;
/// How long a dropped call waits for the agent to name its task and to take the cancel.
const CANCEL_GRACE: Duration = Duration::from_secs(60);

/// An agent, described for a model, with a call that is bounded in time and size.
///
/// # Examples
///
/// ```
/// use a2ax_fleet::{Fleet, ToolResult};
/// use a2ax_testkit::Script;
/// use serde_json::json;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
/// let agent = Script::echo().named("Echo").in_process()?;
/// let fleet = Fleet::builder().client("echo", agent.client_builder()).build()?;
///
/// // Give the model `tool.name`, `tool.description` and `tool.schema`.
/// let tool = fleet.tool("echo").await?;
/// assert_eq!(tool.name, "ask_echo");
///
/// let result = tool.call(json!({"message": "hello"})).await;
/// assert_eq!(result, ToolResult::Answer { text: "echo: hello".into() });
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct AgentTool {
    /// Letters, digits, `_` and `-`, as model providers require.
    pub name: String,
    /// The card's description and skills.
    pub description: String,
    /// The JSON Schema of the arguments.
    pub schema: Value,
    /// How long a call waits. The task goes on, and the model can come back to it. 60 seconds.
    pub timeout: Duration,
    /// The most characters of an answer or a question. 20,000.
    pub max_chars: usize,
    /// Keeps all calls in this conversation.
    pub context_id: Option<String>,
    /// The ids that the agent gave in place of `context_id`, as an open a2ax server does.
    issued_contexts: Arc<Mutex<HashMap<String, String>>>,
    agent: String,
    session: ToolSession,
    /// The unfinished tasks that this tool started, oldest first. A model may name only these, so
    /// it cannot answer a question that was meant for a person.
    open: Arc<Mutex<VecDeque<TaskHandle>>>,
}

/// What to tell the model. Its JSON has a `status` field that names the case.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "status", rename_all = "snake_case")]
#[non_exhaustive]
pub enum ToolResult {
    /// The agent's answer.
    Answer {
        /// Ends in `…` if it was cut.
        text: String,
    },
    /// The agent needs to know something. Call again with the task's id and the answer.
    Question {
        /// What it asks.
        question: String,
        /// The task.
        task_id: String,
    },
    /// The agent wants to run tools. Call again with the task's id and a decision, or with the id alone
    /// once a person has decided.
    Approval {
        /// What it asks.
        question: String,
        /// What it would run.
        tool_calls: Vec<ShownCall>,
        /// The task.
        task_id: String,
    },
    /// The agent is still working. Call again with the task's id alone.
    Working {
        /// The task.
        task_id: String,
    },
    /// The call or the task failed.
    Error {
        /// Why.
        error: String,
    },
}

// Each field is described as one type that may be left out, since some providers refuse a list of types.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct Arguments {
    /// What to ask of the agent, or the answer to its question.
    #[schemars(with = "String", default, skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    /// Only to answer a question, or, without a message, to wait for a task that is still working.
    #[schemars(with = "String", default, skip_serializing_if = "Option::is_none")]
    task_id: Option<String>,
    /// Only with a task_id, for an agent that asks to run tools. The message is then the reason to decline.
    #[schemars(with = "Choice", default, skip_serializing_if = "Option::is_none")]
    decision: Option<Choice>,
    /// Only to approve with changes: all the new arguments of a call, under the call's id.
    #[schemars(with = "Map<String, Value>", default, skip_serializing_if = "Option::is_none")]
    arguments: Option<Map<String, Value>>,
}

/// What is wrong with a model's arguments.
#[derive(Debug, thiserror::Error)]
enum BadArguments {
    #[error(transparent)]
    Unreadable(#[from] serde_json::Error),
    #[error("give a message")]
    Empty,
    #[error("a decision needs the task_id of the task that asks")]
    NoTask,
    #[error(transparent)]
    Choice(#[from] BadChoice),
    #[error("this tool has no unfinished task with that id; leave task_id out to start one")]
    UnknownTask,
}

impl AgentTool {
    pub(crate) fn new(fleet: Fleet, agent: &str, card: &AgentCard) -> Self {
        let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
        let mut schema = settings.into_generator().into_root_schema_for::<Arguments>();
        schema.remove("$schema");
        schema.remove("title");
        Self {
            name: tool_name(card, agent),
            description: describe(card),
            schema: schema.to_value(),
            timeout: Duration::from_secs(60),
            max_chars: 20_000,
            context_id: None,
            issued_contexts: Arc::default(),
            agent: agent.to_owned(),
            session: ToolSession::new(fleet),
            open: Arc::default(),
        }
    }

    /// Lets the model approve the agent's tool calls. Otherwise it can only decline them, and a person
    /// approves them through [`Fleet::approvals`].
    #[must_use]
    pub fn let_model_approve(self) -> Self {
        Self { session: self.session.let_model_approve(), ..self }
    }

    /// Calls the agent with the model's arguments. Every failure is a result that the model can read.
    ///
    /// Dropping the future cancels the agent's task, as when the task that made the call is canceled.
    pub async fn call(&self, arguments: Value) -> ToolResult {
        let mut call = CancelOnDrop { fleet: self.session.fleet(), outgoing: None, task: None };
        let turn = self.run(arguments, &mut call).await;
        let task = call.disarm();
        let result = match turn {
            Ok(turn) => self.present(&turn, task.as_ref()).await,
            Err(error) => ToolResult::error(error),
        };
        if let Some(task) = task {
            self.keep_open(task);
        }
        result
    }

    async fn run(&self, arguments: Value, call: &mut CancelOnDrop<'_>) -> Result<Turn, BadArguments> {
        let arguments: Arguments = serde_json::from_value(arguments)?;
        let text = arguments.message.filter(|text| !text.trim().is_empty());
        let wait = Wait::at_most(self.timeout);
        let Some(task_id) = arguments.task_id.filter(|id| !id.is_empty()) else {
            if arguments.decision.is_some() {
                return Err(BadArguments::NoTask);
            }
            let text = text.ok_or(BadArguments::Empty)?;
            return Ok(self.begin(text, wait, call).await);
        };
        let task = self.open.lock().iter().find(|task| task.id() == task_id).cloned();
        let task = task.ok_or(BadArguments::UnknownTask)?;
        let decision = Choice::to_decision(arguments.decision, text, arguments.arguments)?;
        call.task = Some(task.clone());
        Ok(match decision {
            Some(decision) => self.session.reply(&task, &self.name, decision, wait).await,
            None => self.session.wait_again(task, wait).await,
        })
    }

    /// Sends a message that answers no task.
    async fn begin(&self, text: String, wait: Wait<'_>, call: &mut CancelOnDrop<'_>) -> Turn {
        let issued = self.context_id.as_ref().and_then(|given| self.issued_contexts.lock().get(given).cloned());
        let context_id = issued.or_else(|| self.context_id.clone());
        let sending = async {
            self.session.check_context(&self.agent, context_id.as_deref()).await?;
            call.send(&self.agent, Message { context_id: context_id.clone(), ..Message::user(text) }).await
        };
        let turn = self.session.wait(&self.agent, sending, wait).await;
        if let (Some(given), Ok(outcome)) = (&self.context_id, &turn.result)
            && let Some(issued) = outcome.context_id()
        {
            self.issued_contexts.lock().insert(given.clone(), issued.to_owned());
        }
        turn
    }

    async fn present(&self, turn: &Turn, task: Option<&TaskHandle>) -> ToolResult {
        match turn.status() {
            TurnStatus::Completed(outcome) => ToolResult::Answer { text: clipped(outcome.answer(), self.max_chars) },
            TurnStatus::Question { task: paused, .. } => match task.and_then(TaskHandle::approval) {
                Some(record) if record.state == ApprovalState::Denied => {
                    // The model gets the denial in place of the question, so it must not be able to answer that.
                    self.session.forget(&Key::task(&self.agent, &paused.id));
                    ToolResult::error(Error::Denied(Box::new(record)))
                }
                _ => self.present_question(paused).await,
            },
            // The handle has the newer id if the agent has moved on to another task, as fasta2a does.
            TurnStatus::Working { task_id } => {
                ToolResult::Working { task_id: task.map_or_else(|| task_id.to_owned(), TaskHandle::id) }
            }
            TurnStatus::Ended { task: ended, .. } => ToolResult::error(Error::Ended(Arc::new(ended.clone()))),
            TurnStatus::Error(error @ Error::NotShown) => {
                ToolResult::error(format_args!("{error}; give its task_id alone"))
            }
            TurnStatus::Error(error @ Error::NeedsPerson(_)) => {
                ToolResult::error(format_args!("{error}; tell the user, and later give the task_id alone"))
            }
            TurnStatus::Error(error) => ToolResult::error(error),
        }
    }

    async fn present_question(&self, task: &Task) -> ToolResult {
        let asked = self.session.question(&self.agent, task).await;
        let task_id = task.id.clone();
        if asked.calls.is_empty() {
            return ToolResult::Question { question: clipped(asked.all_text(), self.max_chars), task_id };
        }
        let half = self.max_chars / 2;
        let tool_calls = ShownCall::list(&asked.calls, half);
        ToolResult::Approval { question: clipped(asked.all_text(), half), tool_calls, task_id }
    }

    /// Lets the model come back to a task unless it has ended. Past the limit, the oldest is forgotten.
    fn keep_open(&self, task: TaskHandle) {
        let id = task.id();
        let mut open = self.open.lock();
        open.retain(|known| known.id() != id);
        if task.state().is_terminal() {
            self.session.forget(&task.key());
            return;
        }
        open.push_back(task);
        if open.len() > MAX_OPEN_TASKS
            && let Some(oldest) = open.pop_front()
        {
            self.session.forget(&oldest.key());
        }
    }
}

impl ToolResult {
    fn error(why: impl ToString) -> Self {
        Self::Error { error: clipped(why.to_string(), MAX_ERROR_CHARS) }
    }
}

/// `ask_` and the words of the card's name, or of the fleet's name for the agent if the card's has none.
fn tool_name(card: &AgentCard, agent: &str) -> String {
    let has_words = card.name.chars().any(|letter| letter.is_ascii_alphanumeric());
    let source = if has_words { &card.name } else { agent };
    let words = source.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-');
    let mut name = String::from("ask");
    for word in words.filter(|word| !word.is_empty()) {
        name.push('_');
        name.push_str(word);
    }
    name.make_ascii_lowercase();
    name.truncate(MAX_NAME_CHARS);
    name
}

fn describe(card: &AgentCard) -> String {
    let mut description = card.description.clone();
    for skill in card.skills.iter().filter(|skill| skill.description != card.description) {
        description += &format!("\n- {}: {}", skill.name, skill.description);
    }
    clipped(description, MAX_DESCRIPTION_CHARS)
}

/// Cancels a call's task if the call is dropped before it is over.
struct CancelOnDrop<'a> {
    fleet: &'a Fleet,
    /// A message whose task the agent has yet to name. Only its reply says what to cancel.
    outgoing: Option<Outgoing>,
    task: Option<TaskHandle>,
}

impl CancelOnDrop<'_> {
    async fn send(&mut self, agent: &str, mut message: Message) -> Result<Sent, Error> {
        let shared = &self.fleet.shared;
        shared.broker.redirect(agent, &mut message).await;
        let outgoing = self.outgoing.insert(Outgoing::new(shared.clone(), shared.agent(agent)?, message.into()));
        let sent = outgoing.finish(self.fleet).await;
        self.outgoing = None;
        if let Ok(Sent::Task(task)) = &sent {
            self.task = Some(task.clone());
        }
        sent
    }

    /// Ends the call, and leaves its task running.
    fn disarm(mut self) -> Option<TaskHandle> {
        self.outgoing = None;
        self.task.take()
    }
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        // Both futures keep the fleet alive, so the cancel goes out even if the fleet is dropped with the call.
        if let Some(task) = self.task.take() {
            spawn_cancel(self.fleet, async { Ok(Sent::Task(task)) });
        } else if let Some(mut outgoing) = self.outgoing.take()
            && outgoing.abandon()
        {
            let fleet = self.fleet.clone();
            spawn_cancel(self.fleet, async move { outgoing.finish(&fleet).await });
        }
    }
}

fn spawn_cancel(fleet: &Fleet, sending: impl Future<Output = Result<Sent, Error>> + Send + 'static) {
    fleet.shared.spawn(async move {
        let canceled = timeout(CANCEL_GRACE, cancel(sending)).await;
        if let Err(error) = canceled.unwrap_or(Err(Error::StoppedWaiting)) {
            tracing::warn!("a tool's call was dropped, and its task could not be canceled: {error}");
        }
    });
}

async fn cancel(sending: impl Future<Output = Result<Sent, Error>>) -> Result<(), Error> {
    let Sent::Task(task) = sending.await? else { return Ok(()) };
    let id = task.id();
    let canceled = task.cancel().await;
    // An answer may have been on its way, and fasta2a goes on in a new task after one.
    if task.id() != id {
        return task.cancel().await.map(drop);
    }
    canceled.map(drop)
}
