use std::{
    io::{self, IsTerminal},
    time::Duration,
};

use a2ax_client::{Outcome, Watch};
use a2ax_fleet::{Pause, Thread};
use a2ax_proto::{Message, TaskState};
use rustyline::{DefaultEditor, error::ReadlineError};
use tokio::time::timeout;

use crate::{
    agents::Directory,
    args::Connection,
    connect::Agent,
    failure::{Exit, Failure},
    follow::bounded,
    home,
    output::{Live, Output, excerpt},
    save,
};

/// How long a canceled turn waits for the agent to name the task that is to be canceled.
const NAMES_TASK_WITHIN: Duration = Duration::from_secs(3);
const HELP: &str = "Ctrl-C cancels a turn or a question, /new starts another conversation, /quit or Ctrl-D leaves";

struct Chat<'a> {
    agent: Agent,
    output: &'a Output,
    thread: Thread,
    /// The question on the screen.
    shown: Option<Pause>,
    /// Whether the next line may be a credential, which the history must not keep.
    wants_authorization: bool,
}

pub async fn run(
    continuing: bool,
    context_id: Option<String>,
    given: &Connection,
    output: &Output,
) -> Result<Exit, Failure> {
    let agent = Agent::connect(&Directory::load(given)?.addressed(given)?, output)?;
    let mut chat =
        Chat { agent, output, thread: Thread { task_id: None, context_id }, shown: None, wants_authorization: false };
    let is_typed = io::stdin().is_terminal();
    bounded(given.deadline, chat.open(continuing, is_typed)).await?;

    let history = home::state_folder().ok().map(|folder| folder.join("chat-history")).filter(|_| is_typed);
    let history = history.filter(|path| home::open_private(path).is_ok());
    let mut editor = DefaultEditor::new().map_err(broken_input)?;
    // A history that cannot be read or written is no reason not to talk.
    history.iter().for_each(|path| drop(editor.load_history(path)));
    let mut exit = Exit::Done;
    loop {
        let prompt = if !is_typed {
            ""
        } else if chat.thread.task_id.is_some() {
            "? "
        } else {
            "> "
        };
        let reading = tokio::task::spawn_blocking(move || (editor.readline(prompt), editor));
        let reading = async { reading.await.map_err(broken_input) };
        // At a terminal the editor gets Ctrl-C as a key.
        let (line, returned) = if is_typed { reading.await } else { bounded(None, reading).await }?;
        editor = returned;
        let line = match line {
            Ok(line) => line,
            Err(ReadlineError::Interrupted) => {
                chat.cancel().await.err().into_iter().for_each(|failure| _ = output.report(failure));
                continue;
            }
            Err(ReadlineError::Eof) => break,
            Err(error) => return Err(broken_input(error)),
        };
        match line.trim_start_matches('\u{feff}').trim() {
            "" => {}
            "/quit" | "/exit" => break,
            "/help" => output.aside(HELP),
            "/new" => chat.thread = Thread::default(),
            text => {
                if !chat.wants_authorization && editor.add_history_entry(text).unwrap_or(false) {
                    history.iter().for_each(|path| drop(editor.append_history(path)));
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
                        bounded(given.deadline, chat.show_task()).await.map_or_else(|why| output.report(why), |()| exit)
                    }
                    result => result.unwrap_or_else(|failure| output.report(failure)),
                };
            }
        }
    }
    if let Some(id) = &chat.thread.task_id {
        output.aside(&format!("the question is still open; answer with: {} TEXT", chat.agent.command("reply", id)));
    }
    Ok(if is_typed { Exit::Done } else { exit })
}

fn broken_input(error: impl std::fmt::Display) -> Failure {
    Failure::new(Exit::Error, "io", format_args!("cannot read the input: {error}"), "type or pipe UTF-8 text")
}

impl Chat<'_> {
    async fn open(&mut self, continuing: bool, greet: bool) -> Result<(), Failure> {
        let name = if self.agent.has_card { self.agent.client.card().await?.name.clone() } else { "the agent".into() };
        if greet {
            self.output.aside(&format!("Talking with {}. {HELP}.", excerpt(&name, 60)));
        }
        if continuing {
            self.thread = self.agent.memory.thread(&self.agent.client).await?;
        }
        self.show_task().await
    }

    async fn show_task(&mut self) -> Result<(), Failure> {
        if let Some(id) = self.thread.task_id.clone() {
            self.follow(&Outcome::Task(self.agent.client.get_task(id).await?));
        }
        Ok(())
    }

    async fn turn(&mut self, text: &str) -> Result<Exit, Failure> {
        let (agent, Thread { task_id, context_id }) = (&self.agent, self.thread.clone());
        let message = Message { task_id, context_id, ..Message::user(text) };
        let mut watch = agent.watching.clone().send(&agent.client, message.clone().into());
        let (mut live, mut outcome, mut is_sent) = (Live::new(self.output, true), None, false);
        let talking = async {
            if agent.has_card {
                agent.client.card().await?;
            }
            agent.memory.before_sending(&message, self.shown.as_ref(), &agent.client).await?;
            is_sent = true;
            while self.next(&mut watch, &message, &mut live, &mut outcome).await? {}
            Ok(())
        };
        let result = bounded(agent.deadline, talking).await;
        if let (Ok(()), Some(outcome)) = (&result, &outcome) {
            live.finish(outcome)?;
            agent.memory.saw(outcome, true).await;
            self.follow(outcome);
            return Ok(outcome.task().map_or(Exit::Done, |task| Exit::of(task.status.state)));
        }
        let Err(failure) = result else { return Ok(Exit::Error) };
        if failure.exit == Exit::Interrupted && is_sent && outcome.is_none() {
            let _named_or_not =
                timeout(NAMES_TASK_WITHIN, self.next(&mut watch, &message, &mut live, &mut outcome)).await;
        }
        live.break_off();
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
                let hint = format!("get back to the task with: {}", self.agent.command("get --wait", &task.id));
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

    /// Shows the next event. False at the end.
    async fn next(
        &self,
        watch: &mut Watch,
        message: &Message,
        live: &mut Live<'_>,
        outcome: &mut Option<Outcome>,
    ) -> Result<bool, Failure> {
        let Some(event) = watch.next().await? else { return Ok(false) };
        let opening = outcome.is_none().then(|| event.clone());
        // Folded first, so that Ctrl-C during the write below knows the task.
        let shown = live.show(event, outcome);
        if let Some(opening) = opening {
            self.agent.memory.sent(message, &opening).await;
        }
        shown.and(Ok(true))
    }

    /// Says what the answer left out, and aims the next line at the question if there is one.
    fn follow(&mut self, outcome: &Outcome) {
        let (task, context_id) = match outcome {
            Outcome::Task(task) => (Some(task), Some(task.context_id.clone())),
            Outcome::Message(message) => (None, message.context_id.clone()),
        };
        self.thread.context_id = context_id.filter(|id| !id.is_empty()).or(self.thread.context_id.take());
        self.thread.task_id = task.filter(|task| task.status.state.is_paused()).map(|task| task.id.clone());
        self.shown = task.map(Pause::of);
        self.wants_authorization = task.is_some_and(|task| task.status.state == TaskState::AuthRequired);
        match task.filter(|task| task.status.state.is_paused() && save::attachments(outcome).is_empty()) {
            Some(asking) => self.output.state(asking),
            None => self.output.afterword(outcome, &self.agent, false),
        }
    }

    async fn cancel(&mut self) -> Result<(), Failure> {
        let Some(id) = self.thread.task_id.take() else { return Ok(()) };
        let task = bounded(None, async { Ok(self.agent.client.cancel_task(id.clone()).await?) }).await?;
        let state = task.status.state;
        self.agent.memory.saw(&Outcome::Task(task), false).await;
        if state == TaskState::Canceled {
            return Ok(());
        }
        let hint = format!("see whether it stops with: {}", self.agent.command("get --wait", &id));
        Err(Failure::new(Exit::Error, "not_canceled", format_args!("the task is still {state}"), hint))
    }
}
