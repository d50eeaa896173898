//! An agent as a tool for a language model, whichever SDK calls the model.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use a2ax_proto::{AgentCard, Message, TaskState, reading::Reading};
use futures_util::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{ApprovalState, Error, Fleet, Pause, Sent, TaskHandle, clipped, error::understood};

const MAX_NAME_CHARS: usize = 64;
const MAX_DESCRIPTION_CHARS: usize = 1000;
const MAX_ERROR_CHARS: usize = 500;
/// How many unfinished tasks a model can come back to.
const OPEN_TASKS: usize = 256;
/// How long a dropped call waits for the agent to name its task and to take the cancel.
const CANCEL_GRACE: Duration = Duration::from_secs(60);

/// An agent, described for a model, with a call that is bounded in time and size.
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
    fleet: Fleet,
    agent: String,
    /// A model may name only these, so it cannot answer a question that was meant for a person.
    open: Arc<Mutex<VecDeque<Open>>>,
}

/// A task, and the question of it that the model was last told.
type Open = (TaskHandle, Option<Pause>);

/// A call that is under way. If it is dropped before it is over, its task is canceled.
struct Call {
    fleet: Fleet,
    /// A message whose task the agent has yet to name. Only its reply says what to cancel.
    sending: Option<BoxFuture<'static, Result<Sent, Error>>>,
    task: Option<Open>,
}

impl Call {
    async fn send(&mut self, agent: String, message: Message) -> Result<Sent, Error> {
        let fleet = self.fleet.clone();
        let sending = self.sending.insert(async move { fleet.send(&agent, message).await }.boxed());
        let sent = sending.await;
        self.sending = None;
        sent
    }

    /// Ends the call, and leaves its task running.
    fn finish(mut self) -> Option<Open> {
        self.sending = None;
        self.task.take()
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        let sending = match (self.sending.take(), self.task.take()) {
            (Some(sending), _) => sending,
            (None, Some((task, _))) => async { Ok(Sent::Task(task)) }.boxed(),
            (None, None) => return,
        };
        self.fleet.shared.spawn(async move {
            let canceled = tokio::time::timeout(CANCEL_GRACE, cancel(sending)).await;
            if let Err(error) = canceled.unwrap_or(Err(Error::StoppedWaiting)) {
                tracing::warn!("a tool's call was dropped, and its task could not be canceled: {error}");
            }
        });
    }
}

async fn cancel(sending: BoxFuture<'static, Result<Sent, Error>>) -> Result<(), Error> {
    let Sent::Task(task) = sending.await? else { return Ok(()) };
    let id = task.id();
    let canceled = task.cancel().await;
    // An answer may have been on its way, and fasta2a goes on in a new task after one.
    if task.id() != id {
        return task.cancel().await.map(drop);
    }
    canceled.map(drop)
}

/// What to tell the model. Its JSON has a `status` field that names the case.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "status", rename_all = "snake_case")]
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

#[derive(Deserialize)]
struct Arguments {
    message: Option<String>,
    task_id: Option<String>,
}

impl AgentTool {
    pub(crate) fn new(fleet: Fleet, agent: &str, card: &AgentCard) -> Self {
        let given = if card.name.chars().any(|letter| letter.is_ascii_alphanumeric()) { &card.name } else { agent };
        let words = given
            .split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-')
            .filter(|word| !word.is_empty());
        let name = ["ask"]
            .into_iter()
            .chain(words)
            .collect::<Vec<_>>()
            .join("_")
            .to_ascii_lowercase()
            .chars()
            .take(MAX_NAME_CHARS)
            .collect();
        let skills = card.skills.iter().filter(|skill| skill.description != card.description);
        let skills: String = skills.map(|skill| format!("\n- {}: {}", skill.name, skill.description)).collect();
        let schema = json!({
            "type": "object",
            "properties": {
                "message": {"type": "string", "description": "What to ask of the agent, or the answer to its question."},
                "task_id": {"type": "string", "description": "Only to answer a question, or, without a message, to wait for a task that is still working."},
            },
            "additionalProperties": false,
        });
        Self {
            name,
            description: clipped(format!("{}{skills}", card.description), MAX_DESCRIPTION_CHARS),
            schema,
            timeout: Duration::from_secs(60),
            max_chars: 20_000,
            context_id: None,
            fleet,
            agent: agent.to_owned(),
            open: Arc::default(),
        }
    }

    /// Calls the agent with the model's arguments. Every failure is a result that the model can read.
    ///
    /// Dropping the future cancels the agent's task, as when the task that made the call is canceled.
    pub async fn call(&self, arguments: Value) -> ToolResult {
        let mut call = Call { fleet: self.fleet.clone(), sending: None, task: None };
        let in_time = tokio::time::timeout(self.timeout, self.run(arguments, &mut call)).await;
        let task = call.finish();
        let result = match in_time {
            Ok(result) => result,
            Err(_) => (task.as_ref().map(|(task, _)| ToolResult::Working { task_id: task.id() }))
                .ok_or("the agent did not respond in time, and may or may not have taken the message".into()),
        };
        if let Some((task, told)) = task {
            let mut open = self.open.lock();
            open.retain(|(known, _)| known.id() != task.id());
            open.extend(Some((task, told)).filter(|(task, _)| !task.state().is_terminal()));
            let excess = open.len().saturating_sub(OPEN_TASKS);
            open.drain(..excess);
        }
        result.unwrap_or_else(|error| ToolResult::Error { error: clipped(error.to_string(), MAX_ERROR_CHARS) })
    }

    async fn run(
        &self,
        arguments: Value,
        call: &mut Call,
    ) -> Result<ToolResult, Box<dyn std::error::Error + Send + Sync>> {
        let Arguments { message, task_id } = serde_json::from_value(arguments)?;
        let (message, task_id) = (message.filter(|text| !text.trim().is_empty()), task_id.filter(|id| !id.is_empty()));
        let (task, told) = match (task_id, message) {
            (None, None) => return Err("give a message".into()),
            (None, Some(text)) => {
                let message = Message { context_id: self.context_id.clone(), ..Message::user(text) };
                match call.send(self.agent.clone(), message).await? {
                    Sent::Message(message) => {
                        return Ok(ToolResult::Answer {
                            text: clipped(understood(Reading::of_reply(&message))?, self.max_chars),
                        });
                    }
                    Sent::Task(handle) => call.task.insert((handle, None)),
                }
            }
            (Some(id), answer) => {
                let known = self.open.lock().iter().find(|(known, _)| known.id() == id).cloned();
                let open = call.task.insert(
                    known.ok_or("this tool has no unfinished task with that id; leave task_id out to start one")?,
                );
                // A denial binds the model, though not the application.
                if let Some(answer) = answer.filter(|_| denial(&open.0).is_none()) {
                    let asked = open.1.clone().ok_or("the task has asked you nothing; give its task_id alone")?;
                    open.0.respond_to(asked, &self.name, answer).await?;
                }
                open
            }
        };
        let settled = task.settled().await?;
        denial(task).map_or(Ok(()), Err)?;
        match settled.question() {
            Some(question) => {
                *told = Some(Pause::of(&settled));
                Ok(ToolResult::Question { question: clipped(question, self.max_chars), task_id: settled.id })
            }
            None if settled.status.state == TaskState::Completed => {
                Ok(ToolResult::Answer { text: clipped(understood(Reading::of(&settled))?, self.max_chars) })
            }
            None => Err(Error::Ended(Arc::new(settled)).into()),
        }
    }
}

fn denial(task: &TaskHandle) -> Option<Error> {
    task.approval().filter(|record| record.state == ApprovalState::Denied).map(|record| Error::Denied(Box::new(record)))
}
