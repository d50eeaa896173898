//! What each tool does.

use std::collections::HashSet;

use a2ax_client::Outcome;
use a2ax_fleet::{
    Decision, Error, Progress, Turn,
    tool::{Choice, Wait},
};
use a2ax_proto::Message;
use futures_util::future::join_all;
use serde_json::{Value, from_value};
use tokio::sync::watch;

use crate::{
    AgentRef, Agents, Asked, BoxError,
    arguments::{
        self, CallArguments, CancelArguments, ListArguments, ParallelArguments, ReplyArguments, TaskArguments,
        TasksArguments, Timeout,
    },
    dialog::{Dialog, ShownQuestion, UserChoice},
    results::{AgentList, AgentResult, FileNames, Page, ToolOutput, given_file_names, one_line},
};

const MAX_PARALLEL: usize = 100;
const MAX_LISTED_TASKS: usize = 20;
const MAX_PROGRESS_CHARS: usize = 200;

/// Holds the latest line of a call's progress.
pub(crate) type ProgressLine = watch::Sender<String>;

/// An MCP server whose tools call A2A agents.
///
/// [`serve_stdio`](Self::serve_stdio) serves it. It is also an [`rmcp::ServerHandler`], for any other transport.
pub struct Tools {
    pub(crate) agents: Box<dyn Agents>,
    max_chars: usize,
    file_names: FileNames,
}

/// What is wrong with arguments that fit their schema.
#[derive(Debug, thiserror::Error)]
enum BadArguments {
    #[error("the message is empty")]
    EmptyMessage,
    #[error("name from 1 to {MAX_PARALLEL} agents")]
    AgentCount,
    #[error("it is named twice, and called once")]
    NamedTwice,
    #[error("there is no such agent")]
    UnknownAgent,
    #[error("give the question_id of the result that asked; a2a_task shows it again")]
    NoQuestionId,
    #[error("the host repeated this call without the requestState that it was given, so nothing was sent")]
    StrayRepeat,
}

/// What a tool asks of one agent.
enum Action<'a> {
    Send(Message),
    Reply { task_id: &'a str, question_id: Option<&'a str>, decision: Decision },
    ReplyAsUser { task_id: &'a str, approval_id: &'a str, decision: Decision },
    Wait { task_id: &'a str },
}

impl Tools {
    /// Offers these agents.
    pub fn new(agents: impl Agents) -> Self {
        Self { agents: Box::new(agents), max_chars: 20_000, file_names: given_file_names }
    }

    /// The most characters of answers in one result, which parallel agents share. 20,000.
    #[must_use]
    pub fn max_chars(self, max_chars: usize) -> Self {
        Self { max_chars: max_chars.max(1), ..self }
    }

    /// How a result names an outcome's files, such as by the names that they would be saved under.
    /// By default they have the names that the agent gave them.
    #[must_use]
    pub fn file_names(self, file_names: fn(&Outcome) -> Vec<String>) -> Self {
        Self { file_names, ..self }
    }

    /// Runs the tool `name`, or returns `None` if there is no such tool.
    pub(crate) async fn run(
        &self,
        name: &str,
        arguments: Value,
        progress: &ProgressLine,
        dialog: &Dialog<'_>,
    ) -> Option<ToolOutput> {
        let output = match name {
            arguments::CALL | arguments::REPLY | arguments::TASK
                if let Some((shown, decision)) = dialog.answered_question() =>
            {
                self.go_on(shown, decision, &arguments, progress, dialog).await
            }
            arguments::CALL | arguments::PARALLEL if dialog.is_repeat() => Err(BadArguments::StrayRepeat.into()),
            arguments::LIST => self.list(arguments).await,
            arguments::CALL => self.call(arguments, progress, dialog).await,
            arguments::PARALLEL => self.parallel(arguments, progress).await,
            arguments::REPLY => self.reply(arguments, progress, dialog).await,
            arguments::TASK => self.task(arguments, progress, dialog).await,
            arguments::TASKS if self.agents.is_stateless() => self.tasks(arguments).await,
            arguments::CANCEL => self.cancel(arguments).await,
            _ => return None,
        };
        Some(output.unwrap_or_else(ToolOutput::refusal))
    }

    async fn list(&self, arguments: Value) -> Result<ToolOutput, BoxError> {
        let ListArguments { search } = from_value(arguments)?;
        let agents = self.agents.list().await?;
        Ok(ToolOutput::Agents(AgentList::of(agents, &search.unwrap_or_default(), self.max_chars)))
    }

    async fn call(
        &self,
        arguments: Value,
        progress: &ProgressLine,
        dialog: &Dialog<'_>,
    ) -> Result<ToolOutput, BoxError> {
        let CallArguments { agent, message, context_id, timeout_seconds } = from_value(arguments)?;
        check_message(&message)?;
        let agent = self.find(agent).await?;
        let message = Message { context_id: context_id.filter(|id| !id.is_empty()), ..Message::user(message) };
        let turn = self.take_turn(&agent, Action::Send(message), timeout_seconds, progress).await;
        Ok(self.result_or_dialog(&agent, &turn, dialog).await)
    }

    async fn parallel(&self, arguments: Value, progress: &ProgressLine) -> Result<ToolOutput, BoxError> {
        let ParallelArguments { agents: names, message, timeout_seconds } = from_value(arguments)?;
        check_message(&message)?;
        if !(1..=MAX_PARALLEL).contains(&names.len()) {
            return Err(BadArguments::AgentCount.into());
        }
        let share = Page { offset: 0, length: (self.max_chars / names.len()).max(1) };
        let mut keys = HashSet::new();
        let mut calls = Vec::new();
        for (name, mut found) in names.iter().zip(self.agents.find(&names).await) {
            if found.as_ref().is_ok_and(|agent| !keys.insert(agent.key.clone())) {
                found = Err(BadArguments::NamedTwice.into());
            }
            let send = Action::Send(Message::user(message.as_str()));
            calls.push(async move {
                match found {
                    Ok(agent) => self.act(&agent, send, timeout_seconds, share, progress).await,
                    Err(why) => AgentResult::refusal(name, why),
                }
            });
        }
        Ok(ToolOutput::Many { results: join_all(calls).await })
    }

    async fn reply(
        &self,
        arguments: Value,
        progress: &ProgressLine,
        dialog: &Dialog<'_>,
    ) -> Result<ToolOutput, BoxError> {
        let ReplyArguments { task_id, question_id, message, decision, arguments, timeout_seconds } =
            from_value(arguments)?;
        let proposed = Choice::to_decision(decision, message, arguments)?.ok_or(BadArguments::EmptyMessage)?;
        if self.agents.is_stateless() && question_id.is_none() {
            return Err(BadArguments::NoQuestionId.into());
        }
        let agent = self.agents.find_by_task(&task_id).await?;
        let reply =
            Action::Reply { task_id: &task_id, question_id: question_id.as_deref(), decision: proposed.clone() };
        let mut turn = self.take_turn(&agent, reply, timeout_seconds, progress).await;
        if let Err(Error::NeedsPerson(approval)) = &turn.result {
            progress.send_replace(format!("{}: waiting for the user", agent.name));
            let decision = match dialog.ask(&agent.name, approval, &proposed).await {
                UserChoice::Approve => Some(proposed),
                UserChoice::Deny(reason) => Some(Decision::Deny(reason)),
                UserChoice::Undecided => None,
                UserChoice::AfterRoundTrip(request) => return Ok(ToolOutput::AskUser(request)),
            };
            if let Some(decision) = decision {
                let reply = Action::ReplyAsUser { task_id: &task_id, approval_id: &approval.id, decision };
                turn = self.take_turn(&agent, reply, timeout_seconds, progress).await;
            }
        }
        Ok(self.result_or_dialog(&agent, &turn, dialog).await)
    }

    /// Goes on with a call that ended by putting a question to the user. What the call sent is not sent again.
    async fn go_on(
        &self,
        shown: ShownQuestion,
        decision: Option<Decision>,
        arguments: &Value,
        progress: &ProgressLine,
        dialog: &Dialog<'_>,
    ) -> Result<ToolOutput, BoxError> {
        let timeout = from_value(arguments["timeout_seconds"].clone())?;
        let task_id = &shown.task_id;
        let agent = self.agents.find_by_task(task_id).await?;
        let Some(decision) = decision else {
            let result = self.act(&agent, Action::Wait { task_id }, timeout, self.page_at(0), progress).await;
            return Ok(ToolOutput::One(Box::new(result.after_dialog(None))));
        };
        let reply = Action::ReplyAsUser { task_id, approval_id: &shown.question_id, decision: decision.clone() };
        let turn = self.take_turn(&agent, reply, timeout, progress).await;
        Ok(match self.result_or_dialog(&agent, &turn, dialog).await {
            ToolOutput::One(result) => ToolOutput::One(Box::new(result.after_dialog(Some(&decision)))),
            next_question => next_question,
        })
    }

    async fn task(
        &self,
        arguments: Value,
        progress: &ProgressLine,
        dialog: &Dialog<'_>,
    ) -> Result<ToolOutput, BoxError> {
        let TaskArguments { task_id, offset, timeout_seconds } = from_value(arguments)?;
        let agent = self.agents.find_by_task(&task_id).await?;
        let turn = self.take_turn(&agent, Action::Wait { task_id: &task_id }, timeout_seconds, progress).await;
        Ok(match offset {
            None | Some(0) => self.result_or_dialog(&agent, &turn, dialog).await,
            Some(offset) => ToolOutput::One(Box::new(self.result_of(&agent, &turn, self.page_at(offset)).await)),
        })
    }

    async fn tasks(&self, arguments: Value) -> Result<ToolOutput, BoxError> {
        let TasksArguments { agent } = from_value(arguments)?;
        let agent = match agent.filter(|name| !name.is_empty()) {
            Some(name) => Some(self.find(name).await?),
            None => None,
        };
        Ok(ToolOutput::Tasks { tasks: self.agents.tasks(agent.as_ref(), MAX_LISTED_TASKS).await? })
    }

    async fn cancel(&self, arguments: Value) -> Result<ToolOutput, BoxError> {
        let CancelArguments { task_id } = from_value(arguments)?;
        let agent = self.agents.find_by_task(&task_id).await?;
        let state = self.agents.cancel(&agent, &task_id).await?;
        Ok(ToolOutput::Canceled { agent: agent.name, task_id, status: state.to_string() })
    }

    async fn act(
        &self,
        agent: &AgentRef,
        action: Action<'_>,
        timeout: Option<Timeout>,
        page: Page,
        progress: &ProgressLine,
    ) -> AgentResult {
        let turn = self.take_turn(agent, action, timeout, progress).await;
        self.result_of(agent, &turn, page).await
    }

    async fn find(&self, name: String) -> Result<AgentRef, BoxError> {
        self.agents.find(&[name]).await.pop().ok_or(BadArguments::UnknownAgent)?
    }

    /// The turn's result, unless it ended in a question that can be put to the user.
    async fn result_or_dialog(&self, agent: &AgentRef, turn: &Turn, dialog: &Dialog<'_>) -> ToolOutput {
        let asked = self.asked_in(agent, turn).await;
        match turn.task_id.as_ref().and_then(|task_id| dialog.put_question(&agent.name, task_id, &asked)) {
            Some(round_trip) => ToolOutput::AskUser(round_trip),
            None => ToolOutput::One(Box::new(self.result_with(agent, turn, &asked, self.page_at(0)))),
        }
    }

    async fn result_of(&self, agent: &AgentRef, turn: &Turn, page: Page) -> AgentResult {
        self.result_with(agent, turn, &self.asked_in(agent, turn).await, page)
    }

    fn result_with(&self, agent: &AgentRef, turn: &Turn, asked: &Asked, page: Page) -> AgentResult {
        match &turn.result {
            Err(Error::NeedsPerson(approval)) => {
                AgentResult::needs_person(&agent.name, turn, &self.agents.how_to_approve(approval))
            }
            Err(Error::StoppedWaiting) if turn.task_id.is_none() && self.agents.is_stateless() => {
                let result = AgentResult::of(&agent.name, turn, asked, page, self.file_names);
                result.then("it may be running, so do not send again; a2a_tasks lists its task once the agent responds")
            }
            _ => AgentResult::of(&agent.name, turn, asked, page, self.file_names),
        }
    }

    async fn asked_in(&self, agent: &AgentRef, turn: &Turn) -> Asked {
        match &turn.result {
            Ok(Outcome::Task(task)) if task.status.state.is_paused() => self.agents.question(agent, task).await,
            _ => Asked::default(),
        }
    }

    async fn take_turn(
        &self,
        agent: &AgentRef,
        action: Action<'_>,
        timeout: Option<Timeout>,
        progress: &ProgressLine,
    ) -> Turn {
        let report = |news: Progress<'_>| {
            let text = match news {
                Progress::Sending => "waiting".into(),
                Progress::Event(event) => event.progress(),
                Progress::Ended(_) => "done".into(),
            };
            progress.send_replace(format!("{}: {}", agent.name, one_line(&text, MAX_PROGRESS_CHARS)));
        };
        let wait = Wait::at_most(timeout.unwrap_or_default().duration()).with_progress(&report);
        match action {
            Action::Send(message) => self.agents.send(agent, message, wait).await,
            Action::Reply { task_id, question_id, decision } => {
                self.agents.reply(agent, task_id, question_id, decision, wait).await
            }
            Action::ReplyAsUser { task_id, approval_id, decision } => {
                self.agents.reply_as_user(agent, task_id, approval_id, decision, wait).await
            }
            Action::Wait { task_id } => self.agents.wait(agent, task_id, wait).await,
        }
    }

    fn page_at(&self, offset: usize) -> Page {
        Page { offset, length: self.max_chars }
    }
}

fn check_message(message: &str) -> Result<(), BadArguments> {
    if message.trim().is_empty() { Err(BadArguments::EmptyMessage) } else { Ok(()) }
}
