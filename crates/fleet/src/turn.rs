//! A message and the wait for its outcome, to one agent or to many at once.

use std::pin::pin;

use a2ax_client::Outcome;
use a2ax_proto::{Event, SendMessage, TaskState, new_id};
use futures_util::{FutureExt, StreamExt, future::join_all};

use crate::{Error, Fleet, Sent};

/// What came of one message.
#[derive(Clone, Debug)]
pub struct Turn {
    /// The task, if the agent named one. After an error it may still be running.
    pub task_id: Option<String>,
    /// The direct answer, or the task once it has ended in any way or paused.
    pub result: Result<Outcome, Error>,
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
        let mut task_id = None;
        progress(Progress::Sending);
        let waiting = async {
            let task = match sending.await? {
                Sent::Message(message) => return Ok(Outcome::Message(*message)),
                Sent::Task(task) => task,
            };
            task_id = Some(task.id());
            let (mut events, mut settled) = (task.subscribe(), pin!(task.settled()));
            loop {
                tokio::select! {
                    biased;
                    settled = &mut settled => return settled.map(Outcome::Task),
                    // If the events break off, the wait says why.
                    Some(Ok(event)) = events.next() => progress(Progress::Event(&event)),
                }
            }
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
        progress(Progress::Ended(&turn));
        turn
    }

    /// The answer, if the agent gave one directly or completed its task.
    pub fn answer(&self) -> Option<String> {
        let is_done = |outcome: &&Outcome| outcome.task().is_none_or(|task| task.status.state == TaskState::Completed);
        self.result.as_ref().ok().filter(is_done).map(Outcome::answer)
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
        let (message, until, progress) = (message.into(), until.shared(), &progress);
        let turns = agents.iter().enumerate().map(|(at, agent)| {
            // Agents behind one gateway would take a shared id for a repeat.
            let mut own = message.clone();
            own.message.message_id = new_id();
            Turn::of(self.send(agent.as_ref(), own), until.clone(), move |news| progress(at, news))
        });
        join_all(turns.collect::<Vec<_>>()).await
    }
}
