//! Connects to the one agent that a command is for.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use a2ax_client::{Client, ClientBuilder, Outcome};
use a2ax_config::{
    AgentConfig, Target,
    ledger::{self, AgentJournal, Choice, Meant},
};
use a2ax_fleet::Thread;
use a2ax_proto::{Message, TaskState, Timestamp};

use crate::{
    args::ConnectionFlags,
    failure::{Exit, Failure},
    hints::{self, Feature},
    interrupt::deadline_passed,
    output::Output,
    verbose,
    way_back::WayBack,
};

/// When the command was given. A reply is for the question that was open then.
pub static STARTED: LazyLock<Timestamp> = LazyLock::new(Timestamp::now);

/// The agent that a command addresses.
pub struct Agent {
    pub client: Client,
    pub config: AgentConfig,
    pub deadline: Option<Duration>,
    pub journal: Arc<AgentJournal>,
    pub way_back: WayBack,
}

impl Agent {
    pub fn connect(target: &Target, deadline: Option<Duration>, output: &Output) -> Result<Self, Failure> {
        let notices = output.clone();
        let builder = target.builder()?.on_notice(move |notice| notices.notice("", notice));
        let notes = output.clone();
        let warn = move |error| notes.note(&format!("tasks are not remembered: {error}"));
        let journal = Arc::new(AgentJournal::new(target, warn)?);
        let client = verbose::build(builder.locators(journal.clone()), output, ClientBuilder::build)?;
        Ok(Self { client, config: target.config.clone(), deadline, journal, way_back: WayBack::to(target)? })
    }

    /// The agent that the flags or `A2A_SERVER` name.
    pub fn addressed(flags: &ConnectionFlags, output: &Output) -> Result<Self, Failure> {
        Self::connect(&flags.catalog()?.addressed()?, flags.deadline, output)
    }

    /// The agent and the whole id of the task that the user means.
    pub async fn of_task(reference: &str, flags: &ConnectionFlags, output: &Output) -> Result<(Self, String), Failure> {
        let location = ledger::locate_task(&flags.catalog()?, reference).await?;
        let agent = Self::connect(&location.target, flags.deadline, output)?;
        let is_whole_id = location.may_be_whole_id
            && tokio::select! {
                task = agent.client.get_task(reference) => task.is_ok(),
                failure = deadline_passed(agent.deadline) => return Err(failure),
            };
        Ok((agent, if is_whole_id { reference.to_owned() } else { location.id? }))
    }

    pub fn has_card(&self) -> bool {
        !self.config.endpoint
    }

    /// Finds where `--continue` goes on, and says so.
    pub async fn thread(&self, output: &Output) -> Result<Thread, Failure> {
        let thread = self.journal.thread(&self.client).await?;
        match &thread {
            Thread { task_id: Some(id), .. } => output.remark(&format!("answering task {id}")),
            Thread { context_id: None, .. } => output.remark("there is nothing to continue, so this starts anew"),
            _ => {}
        }
        Ok(thread)
    }

    /// Records a decision, shows what it is about, and gives the message to send, if there is one.
    pub async fn prepare(
        &self,
        typed: Message,
        choice: Choice,
        meant: &Meant,
        output: &Output,
    ) -> Result<Option<Message>, Failure> {
        let context_id = if typed.task_id.is_none() { typed.context_id.clone() } else { None };
        let prepared = self.journal.prepare(typed, choice, meant, &self.client).await?;
        if context_id.is_some() && prepared.message.as_ref().is_some_and(|message| message.context_id != context_id) {
            output.remark("the agent still waits in a question that was denied, so this goes to a new conversation");
        }
        // A chat has just shown it.
        if !matches!(meant, Meant::Shown(_)) {
            output.deciding(&prepared.question);
        }
        Ok(prepared.message)
    }

    /// Notes that a prepared message met this failure, and says so if its question is open again.
    pub async fn after_failed(&self, sent: &Message, mut failure: Failure) -> Failure {
        if self.journal.failed(sent, failure.call_error.as_deref()).await {
            failure.message = format!("the decision was not delivered: {}", failure.message);
        }
        failure
    }

    /// Cancels a task, gives the agent's reply to `show`, and fails unless the task has stopped.
    pub async fn cancel(&self, id: &str, show: impl FnOnce(&Outcome) -> Result<(), Failure>) -> Result<(), Failure> {
        let task = self.client.cancel_task(id.to_owned()).await?;
        let state = task.status.state;
        let outcome = Outcome::Task(task);
        self.journal.saw(&outcome).await;
        show(&outcome)?;
        if state == TaskState::Canceled {
            return Ok(());
        }
        let message = format!("the agent took the request, but the task is still {state}");
        let hint = format!("see whether it stops with: {}", self.way_back.command("get --wait", id));
        Err(Failure::new(Exit::Error, "not_canceled", message, hint))
    }

    /// Improves a failed call's hint with what is known of this agent. `needed` is what the command relied on.
    pub async fn explain(&self, mut failure: Failure, needed: Option<Feature>) -> Failure {
        if let Some(error) = &failure.call_error {
            let better = hints::for_agent(error, &self.client, &self.config, needed).await;
            // The command may have added lines of its own to the general hint.
            failure.hint = failure.hint.replacen(&hints::for_call(error), &better, 1);
            if let Some(login) = self.way_back.login() {
                failure.hint = failure.hint.replace("`a2ax login`", &format!("`{login}`"));
            }
        }
        failure
    }
}
