//! A message and the wait for its outcome, to one agent or to many at once.

use std::pin::pin;

use a2ax_client::Outcome;
use a2ax_proto::{Event, SendMessage, Task, TaskState, new_id};
use futures_util::{FutureExt, StreamExt, future::join_all};

use crate::{Error, Fleet, Sent, TaskHandle};

/// What came of one message.
#[derive(Clone, Debug)]
pub struct Turn {
    /// The task, if the agent named one. After an error it may still be running.
    pub task_id: Option<String>,
    /// The direct answer, or the task once it has ended in any way or paused.
    pub result: Result<Outcome, Error>,
}

/// What a [`Turn`] means to whoever sent the message.
///
/// It is exhaustive on purpose: code that shows a turn must not pass over a new case.
#[derive(Clone, Debug)]
pub enum TurnStatus<'a> {
    /// The agent answered directly, or completed its task.
    Completed(&'a Outcome),
    /// The task is paused until its question is answered.
    Question {
        /// What the agent has produced so far.
        outcome: &'a Outcome,
        /// The task.
        task: &'a Task,
        /// What it asks.
        question: String,
    },
    /// The wait ended first, and the task goes on.
    Working {
        /// The task.
        task_id: &'a str,
    },
    /// The task failed, was rejected or was canceled.
    Ended {
        /// What the agent had produced by then.
        outcome: &'a Outcome,
        /// The task.
        task: &'a Task,
    },
    /// The call failed.
    Error(Error),
}

/// How a [`Turn`] is going.
#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    /// The message is going out.
    Sending,
    /// The task has changed. The last changes may show only in the outcome.
    Event(&'a Event),
    /// It is over.
    Ended(&'a Turn),
}

impl Turn {
    /// Waits for what `sending` starts, such as [`Fleet::send`], to end or pause. If `until` comes
    /// first, the result is [`Error::StoppedWaiting`] and the task goes on.
    pub async fn of(
        sending: impl Future<Output = Result<Sent, Error>>,
        until: impl Future<Output = ()>,
        progress: impl Fn(Progress<'_>),
    ) -> Self {
        Self::wait(sending, until, Some(&progress)).await
    }

    /// The same, but without `progress` no event is copied out of the cache.
    pub(crate) async fn wait<P: Fn(Progress<'_>) + ?Sized>(
        sending: impl Future<Output = Result<Sent, Error>>,
        until: impl Future<Output = ()>,
        progress: Option<&P>,
    ) -> Self {
        if let Some(progress) = progress {
            progress(Progress::Sending);
        }
        let mut task_id = None;
        let waiting = async {
            let task = match sending.await? {
                Sent::Message(message) => return Ok(Outcome::Message(*message)),
                Sent::Task(task) => task,
            };
            task_id = Some(task.id());
            let settled = match progress {
                Some(progress) => settled_with_progress(&task, progress).await,
                None => task.settled().await,
            };
            settled.map(Outcome::Task)
        };
        let result = tokio::select! {
            biased;
            result = waiting => result,
            () = until => Err(Error::StoppedWaiting),
        };
        let result = result.and_then(|outcome| match outcome.reading().not_understood() {
            Some(content) => Err(Error::NotUnderstood(content)),
            None => Ok(outcome),
        });
        let turn = Self { task_id, result };
        if let Some(progress) = progress {
            progress(Progress::Ended(&turn));
        }
        turn
    }

    /// Whether there is an answer, a question, a task that is still working, or a failure.
    pub fn status(&self) -> TurnStatus<'_> {
        match (&self.result, &self.task_id) {
            (Ok(outcome @ Outcome::Message(_)), _) => TurnStatus::Completed(outcome),
            (Ok(outcome @ Outcome::Task(task)), _) => match task.question() {
                Some(question) => TurnStatus::Question { outcome, task, question },
                None if task.status.state == TaskState::Completed => TurnStatus::Completed(outcome),
                None if task.status.state.is_terminal() => TurnStatus::Ended { outcome, task },
                None => TurnStatus::Working { task_id: &task.id },
            },
            (Err(Error::StoppedWaiting), Some(task_id)) => TurnStatus::Working { task_id },
            (Err(Error::StoppedWaiting), None) => TurnStatus::Error(Error::NoResponse),
            (Err(error), _) => TurnStatus::Error(error.clone()),
        }
    }

    /// The answer, if the agent gave one directly or completed its task.
    pub fn answer(&self) -> Option<String> {
        match self.status() {
            TurnStatus::Completed(outcome) => Some(outcome.answer()),
            _ => None,
        }
    }
}

async fn settled_with_progress<P: Fn(Progress<'_>) + ?Sized>(task: &TaskHandle, progress: &P) -> Result<Task, Error> {
    let mut events = task.subscribe();
    let mut settled = pin!(task.settled());
    loop {
        tokio::select! {
            biased;
            settled = &mut settled => return settled,
            // An error among the events is ignored, because `settled` reports it too.
            Some(Ok(event)) = events.next() => progress(Progress::Event(&event)),
        }
    }
}

impl Fleet {
    /// Sends a message to all these agents at once, and gives each one's outcome in the same order.
    /// One that fails, or is not done by `until`, costs the others nothing. `progress` is told the
    /// agent's position.
    pub async fn broadcast(
        &self,
        agents: &[impl AsRef<str>],
        message: impl Into<SendMessage>,
        until: impl Future<Output = ()>,
        progress: impl Fn(usize, Progress<'_>),
    ) -> Vec<Turn> {
        let message = message.into();
        let until = until.shared();
        let progress = &progress;
        let turns = agents.iter().enumerate().map(|(position, agent)| {
            // The message id is an idempotency key, so a gateway would drop all copies but the first.
            let mut copy = message.clone();
            copy.message.message_id = new_id();
            Turn::of(self.send(agent.as_ref(), copy), until.clone(), move |news| progress(position, news))
        });
        join_all(turns.collect::<Vec<_>>()).await
    }
}
