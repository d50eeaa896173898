//! A mock agent's tasks, with their subscribers and webhooks.

use std::collections::BTreeMap;

use a2ax_proto::{
    ErrorKind, Event, Json, ListTasks, Message, ProtocolError, PushConfig, PushConfigPage, Request, Response,
    SendMessage, StatusUpdate, Task, TaskPage, TaskState, Timestamp, approval::Decision, new_id,
};
use futures_util::{
    StreamExt,
    stream::{self, LocalBoxStream},
};
use indexmap::IndexMap;
use serde::Serialize;
use tokio::sync::mpsc;

use crate::{call::json, host::MockHost};

/// They end when their task pauses or ends.
pub type Events = LocalBoxStream<'static, Event>;

pub struct Tasks {
    host: MockHost,
    /// Oldest first.
    by_id: IndexMap<String, Entry>,
}

#[derive(Default)]
struct Entry {
    task: Task,
    /// A new task is shown only with its executor's first write, which may be a direct reply instead.
    is_shown: bool,
    subscribers: Vec<mpsc::UnboundedSender<Event>>,
    webhooks: Vec<PushConfig>,
}

/// What the executor is told of a message.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Arrival<'a> {
    task: &'a Task,
    message: &'a Message,
    text: String,
    is_answer: bool,
    decision: Option<CallDecision>,
}

#[derive(Default, Serialize)]
struct CallDecision {
    approved: bool,
    arguments: BTreeMap<String, Json>,
    reason: String,
}

impl From<Decision> for CallDecision {
    fn from(decision: Decision) -> Self {
        match decision {
            Decision::Approve { arguments } => Self { approved: true, arguments, ..Self::default() },
            Decision::Deny(reason) => Self { reason, ..Self::default() },
            _ => Self::default(),
        }
    }
}

impl Entry {
    fn listen(&mut self) -> Events {
        let (sender, mut events) = mpsc::unbounded_channel();
        if self.is_shown {
            let _ = sender.send(Event::Task(self.task.clone()));
        }
        self.subscribers.push(sender);
        stream::poll_fn(move |context| events.poll_recv(context)).boxed_local()
    }

    fn add_webhook(&mut self, config: PushConfig) -> PushConfig {
        let id = config.id.clone().or_else(|| Some(new_id()));
        let config = PushConfig { id, task_id: Some(self.task.id.clone()), ..config };
        self.webhooks.retain(|known| known.id != config.id);
        self.webhooks.push(config.clone());
        config
    }

    fn publish(&mut self, host: &MockHost, event: &Event) {
        self.subscribers.retain(|subscriber| subscriber.send(event.clone()).is_ok());
        for webhook in &self.webhooks {
            host.push(&json(webhook), &json(event));
        }
    }
}

fn status(state: TaskState) -> Event {
    Event::Status(StatusUpdate { status: state.into(), ..StatusUpdate::default() })
}

fn not_found(what: &str) -> ProtocolError {
    ProtocolError::new(ErrorKind::TaskNotFound, format!("the mock has no such {what}"))
}

impl Tasks {
    pub fn new(host: MockHost) -> Self {
        Self { host, by_id: IndexMap::new() }
    }

    pub fn all(&self) -> impl DoubleEndedIterator<Item = &Task> {
        self.by_id.values().filter(|entry| entry.is_shown).map(|entry| &entry.task)
    }

    pub fn push_configs(&self) -> impl Iterator<Item = &PushConfig> {
        self.by_id.values().flat_map(|entry| &entry.webhooks)
    }

    fn entry(&mut self, id: &str) -> Result<&mut Entry, ProtocolError> {
        self.by_id.get_mut(id).ok_or_else(|| not_found("task"))
    }

    /// Takes a message, and has the executor run for it.
    pub fn send(&mut self, send: SendMessage) -> Result<Events, ProtocolError> {
        let mut message = send.message;
        let is_answer = message.task_id.is_some();
        let id = message.task_id.get_or_insert_with(new_id).clone();
        if !is_answer {
            let context_id = message.context_id.clone().unwrap_or_else(new_id);
            let task = Task { id: id.clone(), context_id, status: TaskState::Submitted.into(), ..Task::default() };
            self.by_id.insert(id.clone(), Entry { task, ..Entry::default() });
        }
        let task = &mut self.entry(&id)?.task;
        if is_answer && !task.status.state.is_paused() {
            let why = format!("the task is {}, and waits for no answer", task.status.state);
            return Err(ProtocolError::new(ErrorKind::UnsupportedOperation, why));
        }
        message.context_id = Some(task.context_id.clone());
        let decision = task.status.message.as_ref().and_then(|asked| Decision::of_answer_to(asked, &message));
        // The task is unfinished, and the message names it.
        let _ = task.apply(Event::Message(message.clone()));
        let decision = decision.map(Into::into);
        let arrival = json(&Arrival { task, message: &message, text: message.text(), is_answer, decision });
        if is_answer {
            self.write(&id, status(TaskState::Working))?;
        }
        self.host.run(&arrival);
        let entry = self.entry(&id)?;
        if let Some(config) = send.configuration.push {
            entry.add_webhook(config);
        }
        Ok(entry.listen())
    }

    pub fn subscribe(&mut self, id: &str) -> Result<Events, ProtocolError> {
        let entry = self.entry(id)?;
        if entry.task.status.state.is_terminal() {
            return Err(ProtocolError::new(ErrorKind::UnsupportedOperation, "the task has ended"));
        }
        Ok(entry.listen())
    }

    /// Applies an event and publishes it. One for a task that has ended is dropped.
    pub fn write(&mut self, id: &str, mut event: Event) -> Result<(), ProtocolError> {
        let entry = self.by_id.get_mut(id).ok_or_else(|| not_found("task"))?;
        let context_id = entry.task.context_id.clone();
        match &mut event {
            Event::Message(_) if entry.is_shown => {
                return Err(ProtocolError::invalid_params("a direct reply must be the executor's first write"));
            }
            Event::Message(reply) => {
                reply.context_id = Some(context_id);
                entry.publish(&self.host, &event);
                self.by_id.shift_remove(id);
                return Ok(());
            }
            Event::Status(update) => {
                update.task_id = id.to_owned();
                update.context_id = context_id;
                update.status.timestamp = Some(Timestamp::now());
            }
            Event::Artifact(chunk) => {
                chunk.task_id = id.to_owned();
                chunk.context_id = context_id;
                chunk.append &= entry.task.artifacts.by_id(&chunk.artifact.artifact_id).is_some();
            }
            Event::Task(_) => return Err(ProtocolError::invalid_params("an executor writes updates, not tasks")),
        }
        if !entry.is_shown {
            entry.is_shown = true;
            entry.publish(&self.host, &Event::Task(entry.task.clone()));
        }
        if entry.task.apply(event.clone()).is_ok() {
            entry.publish(&self.host, &event);
        }
        if event.status().is_some_and(|status| status.state.is_settled()) {
            entry.subscribers.clear();
        }
        Ok(())
    }

    /// Answers a call that needs no waiting.
    pub fn answer(&mut self, request: Request) -> Result<Response, ProtocolError> {
        let task_id = request.task_id().unwrap_or_default().to_owned();
        Ok(match request {
            Request::ListTasks(filter) => Response::Tasks(self.list(&filter)),
            Request::GetTask(get) => {
                let mut task = self.entry(&task_id)?.task.clone();
                task.trim_history(get.history_length);
                Response::Task(task)
            }
            Request::CancelTask(_) => {
                if self.entry(&task_id)?.task.status.state.is_terminal() {
                    return Err(ProtocolError::new(ErrorKind::TaskNotCancelable, "the task has ended"));
                }
                self.write(&task_id, status(TaskState::Canceled))?;
                self.host.stop(&task_id);
                Response::Task(self.entry(&task_id)?.task.clone())
            }
            Request::CreatePushConfig(config) => Response::PushConfig(self.entry(&task_id)?.add_webhook(config)),
            Request::GetPushConfig(wanted) => {
                let found = self.entry(&task_id)?.webhooks.iter().find(|known| known.id.as_ref() == Some(&wanted.id));
                Response::PushConfig(found.ok_or_else(|| not_found("push config"))?.clone())
            }
            Request::ListPushConfigs(_) => {
                let configs = self.entry(&task_id)?.webhooks.clone();
                Response::PushConfigs(PushConfigPage { configs, next_page_token: None })
            }
            Request::DeletePushConfig(unwanted) => {
                self.entry(&task_id)?.webhooks.retain(|known| known.id.as_ref() != Some(&unwanted.id));
                Response::Empty
            }
            other => return Err(ProtocolError::new(ErrorKind::UnsupportedOperation, other.operation().name())),
        })
    }

    /// All that match are on one page, the newest first.
    fn list(&self, filter: &ListTasks) -> TaskPage {
        let matches = |task: &&Task| {
            filter.context_id.as_ref().is_none_or(|id| *id == task.context_id)
                && filter.status.is_none_or(|state| state == task.status.state)
        };
        let tasks: Vec<_> = self.all().rev().filter(matches).cloned().collect();
        let size = tasks.len().try_into().unwrap_or(u32::MAX);
        TaskPage { tasks, next_page_token: None, page_size: size, total_size: size }
    }
}
