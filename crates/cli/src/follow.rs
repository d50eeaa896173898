//! Waits for a task while showing it, and says how to go on if the wait ends first.

use std::{path::Path, time::Duration};

use a2ax_client::{Outcome, Watch};
use a2ax_proto::Message;

use crate::{
    connect::Agent,
    failure::{Exit, Failure},
    output::{Live, Output},
    save,
};

pub struct Follow<'a> {
    pub agent: &'a Agent,
    pub output: &'a Output,
    /// The message that the watch sends, if it sends one.
    pub sent: Option<&'a Message>,
    /// Whether to print each event rather than the outcome.
    pub each_event: bool,
    pub history_length: Option<u32>,
    pub save_in: Option<&'a Path>,
}

impl Follow<'_> {
    /// `task_id` is the task, if that is known before the first event.
    pub async fn run(self, mut watch: Watch, task_id: Option<&str>) -> Result<Exit, Failure> {
        let Self { agent, output, .. } = self;
        let (mut outcome, mut live) = (None, Live::new(output, self.each_event));
        // A reader who has seen enough of the text still wants the files.
        let printed = |result: Result<(), Failure>| match result {
            Err(closed) if closed.exit == Exit::Done && self.save_in.is_some() => Ok(()),
            other => other,
        };
        let watching = async {
            loop {
                let next = match live.held_until() {
                    Some(due) => tokio::time::timeout_at(due, watch.next()).await,
                    None => Ok(watch.next().await),
                };
                let Ok(next) = next else {
                    printed(live.print_ready_text())?;
                    continue;
                };
                let Some(event) = next? else { break };
                if let Some(sent) = self.sent.filter(|_| outcome.is_none()) {
                    agent.memory.sent(sent, &event).await;
                }
                printed(live.show(event, &mut outcome))?;
            }
            let mut finished = outcome
                .clone()
                .ok_or_else(|| Failure::new(Exit::Error, "invalid_reply", "the agent sent nothing", "try again"))?;
            agent.memory.saw(&finished, self.sent.is_some()).await;
            if let Outcome::Task(task) = &mut finished {
                task.trim_history(self.history_length);
            }
            printed(live.finish(&finished))?;
            if let Some(folder) = self.save_in {
                let (saved, failure) = save::all(&agent.client, &finished, folder).await;
                saved
                    .iter()
                    .for_each(|file| output.aside(&format!("saved {} ({} bytes)", file.path.display(), file.bytes)));
                failure.map_or(Ok(()), Err)?;
            }
            output.afterword(&finished, agent, self.save_in.is_some());
            output.check_understood(&finished)?;
            Ok(finished.task().map_or(Exit::Done, |task| Exit::of(task.status.state)))
        };
        let result = bounded(agent.deadline, watching).await;
        live.break_off();
        let known = outcome.as_ref().and_then(Outcome::task);
        result.map_err(|failure| {
            let stopped_waiting = matches!(failure.code.as_str(), "interrupted" | "deadline");
            // Without an event, any other failure means that nothing was sent or read.
            let named = task_id.filter(|_| stopped_waiting || failure.code == "outcome_unknown");
            let hint = match known.map(|task| task.id.as_str()).or(named) {
                _ if failure.code == "not_understood" => return failure,
                Some(id) if stopped_waiting => {
                    format!("the task was not canceled; get back to it with: {}", agent.command("get --wait", id))
                }
                Some(id) => format!("{}\nget back to the task with: {}", failure.hint, agent.command("get --wait", id)),
                None if stopped_waiting => {
                    "the agent has named no task yet, so the outcome is unknown; try `a2ax task list`".into()
                }
                None => return failure,
            };
            Failure { hint, ..failure }
        })
    }
}

/// Runs `work` until Ctrl-C or the deadline.
pub async fn bounded<T>(
    deadline: Option<Duration>,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    tokio::select! {
        biased;
        failure = interruption(deadline) => Err(failure),
        result = work => result,
    }
}

/// Waits for Ctrl-C or the deadline.
pub async fn interruption(deadline: Option<Duration>) -> Failure {
    tokio::select! {
        biased;
        Ok(()) = tokio::signal::ctrl_c() => Failure::new(Exit::Interrupted, "interrupted", "interrupted", ""),
        passed = passing(deadline) => passed,
    }
}

/// Waits for the deadline alone. Once Ctrl-C has been waited for, it no longer ends the process.
pub async fn passing(deadline: Option<Duration>) -> Failure {
    let limit = deadline.unwrap_or(Duration::MAX);
    tokio::time::sleep(limit).await;
    let message = format_args!("the deadline of {limit:?} has passed");
    Failure::new(Exit::TimedOut, "deadline", message, "allow more time with --deadline")
}
