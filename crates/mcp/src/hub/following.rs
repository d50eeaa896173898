//! Follows one of a hub's tasks until it ends, or has a question that waits for somebody.

use std::time::Duration;

use a2ax_client::Outcome;
use a2ax_fleet::{Error, Progress, Turn, tool::Wait};
use a2ax_hub::Standing;
use a2ax_proto::{ErrorKind, Event, Message, ProtocolError, Task, TaskStatus};
use futures_util::{StreamExt, future::BoxFuture};
use tokio::time::{sleep, timeout};

use super::calls::{Calls, Events};

/// How long a pause is watched before it is looked at again. Neither a refused answer nor a policy that cannot
/// carry out its decision changes the task's status.
const LOOK_AGAIN: Duration = Duration::from_secs(5);

/// How a turn begins.
pub(super) enum Start<'a> {
    Message(Box<Message>),
    /// With a task that exists, once this step has succeeded.
    Task(&'a str, BoxFuture<'a, Result<(), Error>>),
}

struct Follower<'a> {
    calls: &'a Calls,
    agent: &'a str,
    wait: Wait<'a>,
    /// Known as soon as the agent has named its task, so that a wait that ends early can give it.
    task_id: Option<String>,
}

/// Takes a turn within the wait's time, and for as long as the caller's credential holds.
pub(super) async fn take_turn(calls: &Calls, agent: &str, start: Start<'_>, wait: Wait<'_>) -> Turn {
    let mut follower = Follower { calls, agent, wait, task_id: None };
    follower.report(Progress::Sending);
    let result = tokio::select! {
        biased;
        () = calls.revoked(agent) => {
            let why = "the credential of this call is no longer valid; its task goes on";
            Err(refused(ProtocolError::new(ErrorKind::Unavailable, why)))
        }
        result = follower.run(start) => result,
        () = sleep(wait.limit) => Err(Error::StoppedWaiting),
    };
    let result = result.and_then(|outcome| match outcome.reading().not_understood() {
        Some(content) => Err(Error::NotUnderstood(content)),
        None => Ok(outcome),
    });
    Turn { task_id: follower.task_id, result }
}

/// The hub's refusal, as any of its clients would see it.
pub(super) fn refused(error: ProtocolError) -> Error {
    Error::Call(a2ax_client::Error::Refused(error))
}

impl Follower<'_> {
    async fn run(&mut self, start: Start<'_>) -> Result<Outcome, Error> {
        match start {
            Start::Message(message) => self.send(*message).await.map_err(refused),
            Start::Task(task_id, step) => {
                self.task_id = Some(task_id.to_owned());
                step.await?;
                self.settled(task_id).await.map(Outcome::Task).map_err(refused)
            }
        }
    }

    async fn send(&mut self, message: Message) -> Result<Outcome, ProtocolError> {
        let mut events = self.calls.send(self.agent, message).await?;
        let task = match events.next().await.transpose()? {
            Some(Event::Message(reply)) => return Ok(Outcome::Message(reply)),
            Some(Event::Task(task)) => task,
            _ => return Err(ProtocolError::new(ErrorKind::Internal, "the message led to no task")),
        };
        let Task { id, status, .. } = task;
        self.task_id = Some(id.clone());
        if status.state.is_settled() {
            drop(events);
        } else {
            self.follow(events, &status).await?;
        }
        self.settled(&id).await.map(Outcome::Task)
    }

    /// The whole task, once it has ended or its question is open. No task is held while it waits.
    async fn settled(&self, task_id: &str) -> Result<Task, ProtocolError> {
        let mut left_to_policy = None;
        loop {
            let task = self.calls.get(self.agent, task_id).await?;
            let status = task.status.clone();
            if status.state.is_terminal() {
                return Ok(task);
            }
            if status.state.is_paused() {
                match self.calls.models_inbox().standing(self.agent, &task).await? {
                    Standing::Answered => {}
                    Standing::UpToPolicy if left_to_policy != status.timestamp => left_to_policy = status.timestamp,
                    Standing::UpToPolicy | Standing::Open => return Ok(task),
                }
            }
            drop(task);
            let events = match self.calls.subscribe(self.agent, task_id).await {
                // The task has ended since it was read.
                Err(error) if error.kind == ErrorKind::UnsupportedOperation => {
                    return self.calls.get(self.agent, task_id).await;
                }
                events => events?,
            };
            if status.state.is_paused() {
                timeout(LOOK_AGAIN, self.follow(events, &status)).await.unwrap_or(Ok(()))?;
            } else {
                self.follow(events, &status).await?;
            }
        }
    }

    /// Reports events until the task ends, or is in another pause than `known`.
    async fn follow(&self, mut events: Events, known: &TaskStatus) -> Result<(), ProtocolError> {
        while let Some(event) = events.next().await.transpose()? {
            let is_new = |status: &TaskStatus| status.state != known.state || status.timestamp != known.timestamp;
            if event.status().is_some_and(|status| status.state.is_settled() && is_new(status)) {
                break;
            }
            self.report(Progress::Event(&event));
        }
        Ok(())
    }

    fn report(&self, news: Progress<'_>) {
        if let Some(progress) = self.wait.progress {
            progress(news);
        }
    }
}
