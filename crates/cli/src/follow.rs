//! Waits for a task while showing it, and says how to go on if the wait ends first.

use std::path::Path;

use a2ax_client::{Outcome, Watch};
use a2ax_proto::Message;

use crate::{
    connect::Agent,
    failure::{Exit, Failure},
    interrupt::bounded,
    output::{Live, Output, Show},
    save,
};

pub struct Follow<'a> {
    pub agent: &'a Agent,
    pub output: &'a Output,
    /// The message that the watch sends, if it sends one.
    pub sent: Option<&'a Message>,
    pub show: Show,
    pub history_length: Option<u32>,
    pub save_in: Option<&'a Path>,
}

impl Follow<'_> {
    /// `task_id` is the task, if that is known before the first event.
    pub async fn run(self, mut watch: Watch, task_id: Option<&str>) -> Result<Exit, Failure> {
        let Self { agent, output, .. } = self;
        let mut outcome = None;
        let mut live = Live::new(output, self.show);
        // A closed pipe must not end the command while there are files to save.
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
                if let Some(sent) = self.sent
                    && outcome.is_none()
                {
                    agent.journal.sent(sent, &event).await;
                }
                printed(live.show(event, &mut outcome))?;
            }
            let finished = outcome
                .as_mut()
                .ok_or_else(|| Failure::new(Exit::Error, "invalid_reply", "the agent sent nothing", "try again"))?;
            match self.sent {
                Some(_) => agent.journal.saw_after_turn(finished).await,
                None => agent.journal.saw(finished).await,
            }
            output.recall(agent.journal.recall(finished).await);
            if let Outcome::Task(task) = finished {
                task.trim_history(self.history_length);
            }
            printed(live.finish(finished))?;
            if let Some(given) = self.sent.and_then(|sent| sent.context_id.as_deref())
                && let Some(issued) = finished.context_id().filter(|issued| *issued != given)
            {
                output
                    .remark(&format!("the agent began a new conversation; go on with --continue, or its id {issued}"));
            }
            if let Some(folder) = self.save_in {
                let (saved, failure) = save::all(&agent.client, finished, folder).await;
                for file in saved {
                    output.aside(&format!("saved {} ({} bytes)", file.path.display(), file.bytes));
                }
                failure.map_or(Ok(()), Err)?;
                output.afterword_without_files(finished, &agent.way_back);
            } else {
                output.afterword(finished, &agent.way_back);
            }
            output.check_understood(finished)?;
            Ok(Exit::of_outcome(finished))
        };
        let result = bounded(agent.deadline, watching).await;
        live.break_off();
        let seen_id = outcome.as_ref().and_then(Outcome::task).map(|task| task.id.as_str());
        result.map_err(|failure| self.with_way_back(failure, seen_id, task_id))
    }

    fn with_way_back(&self, failure: Failure, seen_id: Option<&str>, given_id: Option<&str>) -> Failure {
        let stopped_waiting = matches!(failure.code.as_str(), "interrupted" | "deadline");
        // Before the first event, any other failure means that nothing was sent or read.
        let may_be_running = stopped_waiting || failure.code == "outcome_unknown";
        let id = if may_be_running { seen_id.or(given_id) } else { seen_id };
        let hint = match id.map(|id| self.agent.way_back.command("get --wait", id)) {
            _ if failure.code == "not_understood" => return failure,
            Some(command) if stopped_waiting => format!("the task was not canceled; get back to it with: {command}"),
            Some(command) => format!("{}\nget back to the task with: {command}", failure.hint),
            None if stopped_waiting => {
                "the agent has named no task yet, so the outcome is unknown; try `a2ax task list`".into()
            }
            None => return failure,
        };
        Failure { hint, ..failure }
    }
}
