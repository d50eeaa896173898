//! `a2ax chat`: one conversation with one agent, a line at a time.

use std::{
    io::{self, IsTerminal},
    time::Duration,
};

use a2ax_client::{Outcome, Watch};
use a2ax_config::{
    attachments::attachments,
    folders,
    ledger::{Choice, Meant},
};
use a2ax_fleet::{Pause, Thread};
use a2ax_proto::{Message, TaskState};
use clap::Parser;
use rustyline::{DefaultEditor, error::ReadlineError};
use tokio::time::timeout;

use crate::{
    args::{self, ChatReply, Draft},
    compose,
    connect::Agent,
    failure::{Exit, Failure},
    interrupt::bounded,
    output::{Live, Output, Show},
    screen::excerpt,
};

/// How long a canceled turn waits for the agent to name the task that is to be canceled.
const NAMES_TASK_WITHIN: Duration = Duration::from_secs(3);
const HELP: &str = "Ctrl-C cancels a turn or a question, /new starts another conversation, /quit or Ctrl-D leaves";
const HOW_TO_DECIDE: &str = "/approve, /deny [REASON], or /reply with TEXT, --data, --file or --arguments";

struct Chat<'a> {
    agent: Agent,
    output: &'a Output,
    thread: Thread,
    /// The question on the screen.
    shown: Pause,
    /// Whether the next line may be a credential, which the history must not keep.
    wants_authorization: bool,
}

pub async fn run(given: args::Chat, output: &Output) -> Result<Exit, Failure> {
    let agent = Agent::addressed(&given.connection, output)?;
    let deadline = agent.deadline;
    let thread = Thread { task_id: None, context_id: given.context_id };
    let mut chat = Chat { agent, output, thread, shown: Pause::default(), wants_authorization: false };
    let is_typed = io::stdin().is_terminal();
    let opening = async {
        let agent = &chat.agent;
        let name = if agent.has_card() { agent.client.card().await?.name.clone() } else { "the agent".into() };
        if is_typed {
            output.aside(&format!("Talking with {}. {HELP}.", excerpt(&name, 60)));
        }
        if given.continuing {
            chat.thread = agent.thread(output).await?;
        }
        chat.show_task().await
    };
    bounded(deadline, opening).await?;

    let mut editor = DefaultEditor::new().map_err(broken_input)?;
    // A history that cannot be read or written is no reason not to talk, so those errors are ignored.
    let history = folders::state().ok().map(|folder| folder.join("chat-history"));
    let history = history.filter(|path| is_typed && folders::open_private(path).is_ok());
    if let Some(path) = &history {
        let _ = editor.load_history(path);
    }
    let mut exit = Exit::Done;
    loop {
        let prompt = match chat.thread.task_id {
            _ if !is_typed => "",
            Some(_) => "? ",
            None => "> ",
        };
        let reading = tokio::task::spawn_blocking(move || (editor.readline(prompt), editor));
        let reading = async { reading.await.map_err(broken_input) };
        // At a terminal the editor gets Ctrl-C as a key.
        let (line, returned) = if is_typed { reading.await } else { bounded(None, reading).await }?;
        editor = returned;
        let line = match line {
            Ok(line) => line,
            Err(ReadlineError::Interrupted) => {
                if let Err(failure) = chat.cancel().await {
                    output.report(failure);
                }
                continue;
            }
            Err(ReadlineError::Eof) => break,
            Err(error) => return Err(broken_input(error)),
        };
        match line.trim_start_matches('\u{feff}').trim() {
            "" => {}
            "/quit" | "/exit" => break,
            "/help" => output.aside(&format!("{HELP}\nat a question: {HOW_TO_DECIDE}")),
            "/new" => chat.thread = Thread::default(),
            text => {
                if !chat.wants_authorization
                    && editor.add_history_entry(text).unwrap_or(false)
                    && let Some(path) = &history
                {
                    let _ = editor.append_history(path);
                }
                exit = match chat.turn(text).await {
                    // A script's later lines would build on a turn that did not happen.
                    Err(failure) if !is_typed || failure.exit == Exit::Done => return Err(failure),
                    Err(failure) if failure.exit == Exit::Interrupted => {
                        output.aside(format!("{}\n{}", failure.message, failure.hint).trim_end());
                        failure.exit
                    }
                    Err(failure) if failure.code == "not_open" => {
                        let exit = output.report(failure);
                        bounded(deadline, chat.show_task()).await.map_or_else(|why| output.report(why), |()| exit)
                    }
                    result => result.unwrap_or_else(|failure| output.report(failure)),
                };
            }
        }
    }
    if let Some(id) = &chat.thread.task_id {
        output.aside(&format!(
            "the question is still open; answer with: {} TEXT",
            chat.agent.way_back.command("reply", id)
        ));
    }
    Ok(if is_typed { Exit::Done } else { exit })
}

fn broken_input(error: impl std::fmt::Display) -> Failure {
    Failure::io(format_args!("cannot read the input: {error}"), "type or pipe UTF-8 text")
}

impl Chat<'_> {
    async fn show_task(&mut self) -> Result<(), Failure> {
        if let Some(id) = self.thread.task_id.clone() {
            self.follow(&Outcome::Task(self.agent.client.get_task(id).await?)).await;
        }
        Ok(())
    }

    /// What a line says: a message, or a decision about the question.
    fn read(&self, line: &str) -> Result<(Message, Choice), Failure> {
        let (command, rest) = line.split_once(' ').unwrap_or((line, ""));
        let words = match command {
            "/deny" => return Ok((Message::default(), Choice::Deny(rest.trim().to_owned()))),
            "/approve" => shlex::split(&format!("--approve {rest}")),
            "/reply" => shlex::split(rest),
            _ => return Ok((Message::user(line), Choice::Answer)),
        };
        let words = words.ok_or_else(|| Failure::usage("a quote is not closed", "quote words as a shell would"))?;
        let ChatReply { text, files, data, decision } = ChatReply::try_parse_from(words)?;
        let draft = Draft { text, files, data, decision, ..Draft::default() };
        let limits = self.agent.config.limits();
        Ok((compose::message(&draft, None, limits)?.message, compose::choice(&draft.decision, limits)?))
    }

    async fn turn(&mut self, text: &str) -> Result<Exit, Failure> {
        let agent = &self.agent;
        let (typed, choice) = self.read(text)?;
        let Thread { task_id, context_id } = self.thread.clone();
        let typed = Message { task_id, context_id, ..typed };
        let meant = Meant::Shown(self.shown.clone());
        let Some(message) = bounded(agent.deadline, agent.prepare(typed, choice, &meant, self.output)).await? else {
            self.output.aside(&agent.way_back.after_unsent_denial(&self.thread.task_id.take().unwrap_or_default()));
            return Ok(Exit::Done);
        };
        let mut watch = agent.config.watch_options().send(&agent.client, message.clone().into());
        let mut live = Live::new(self.output, Show::EachEvent);
        let mut outcome = None;
        let mut is_sent = false;
        let talking = async {
            if agent.has_card() {
                agent.client.card().await?;
            }
            is_sent = true;
            while self.next(&mut watch, &message, &mut live, &mut outcome).await? {}
            Ok(())
        };
        let result = bounded(agent.deadline, talking).await;
        if result.is_ok()
            && let Some(outcome) = &outcome
        {
            live.finish(outcome)?;
            agent.journal.saw_after_turn(outcome).await;
            self.follow(outcome).await;
            return Ok(Exit::of_outcome(outcome));
        }
        let Err(failure) = result else { return Ok(Exit::Error) };
        if failure.exit == Exit::Interrupted && is_sent && outcome.is_none() {
            let _named_or_not =
                timeout(NAMES_TASK_WITHIN, self.next(&mut watch, &message, &mut live, &mut outcome)).await;
        }
        live.break_off();
        let failure = agent.after_failed(&message, failure).await;
        let task = outcome.as_ref().and_then(Outcome::task);
        let context_id = task.map(|task| task.context_id.clone()).filter(|id| !id.is_empty());
        self.thread.context_id = context_id.or(self.thread.context_id.take());
        match task {
            Some(task) if failure.exit == Exit::Interrupted => {
                self.thread.task_id = Some(task.id.clone());
                self.cancel().await.and(Err(Failure { message: "the turn was canceled".into(), ..failure }))
            }
            Some(task) => {
                self.thread.task_id = None;
                let hint =
                    format!("get back to the task with: {}", self.agent.way_back.command("get --wait", &task.id));
                Err(Failure { hint, ..failure })
            }
            None if failure.exit == Exit::Interrupted && is_sent => {
                Err(Failure { hint: "the agent named no task to cancel, and may still be working".into(), ..failure })
            }
            None if self.thread.task_id.is_some() => {
                Err(Failure { hint: format!("{}\nCtrl-C drops the question", failure.hint), ..failure })
            }
            None => Err(failure),
        }
    }

    /// Shows the next event, and says whether there was one.
    async fn next(
        &self,
        watch: &mut Watch,
        message: &Message,
        live: &mut Live<'_>,
        outcome: &mut Option<Outcome>,
    ) -> Result<bool, Failure> {
        let Some(event) = watch.next().await? else { return Ok(false) };
        let opening = outcome.is_none().then(|| event.clone());
        // The event is folded first, so that the task is known if Ctrl-C comes during the ledger's write.
        let shown = live.show(event, outcome);
        if let Some(opening) = opening {
            self.agent.journal.sent(message, &opening).await;
        }
        shown.and(Ok(true))
    }

    /// Says what the answer left out, and aims the next line at the question if there is one.
    async fn follow(&mut self, outcome: &Outcome) {
        self.output.recall(self.agent.journal.recall(outcome).await);
        let (task, context_id) = match outcome {
            Outcome::Task(task) => (Some(task), Some(task.context_id.clone())),
            Outcome::Message(message) => (None, message.context_id.clone()),
        };
        self.thread.context_id = context_id.filter(|id| !id.is_empty()).or(self.thread.context_id.take());
        self.thread.task_id = task.filter(|task| task.status.state.is_paused()).map(|task| task.id.clone());
        self.shown = task.map(Pause::of).unwrap_or_default();
        self.wants_authorization = task.is_some_and(|task| task.status.state == TaskState::AuthRequired);
        match task.filter(|task| task.status.state.is_paused() && attachments(outcome).is_empty()) {
            Some(asking) => self.output.state(asking),
            None => self.output.afterword(outcome, &self.agent.way_back),
        }
        if task.and_then(|task| self.output.question_of(task)).is_some_and(|question| !question.calls.is_empty()) {
            self.output.aside(&format!("decide with {HOW_TO_DECIDE}"));
        }
    }

    async fn cancel(&mut self) -> Result<(), Failure> {
        let Some(id) = self.thread.task_id.take() else { return Ok(()) };
        bounded(None, self.agent.cancel(&id, |_| Ok(()))).await
    }
}
