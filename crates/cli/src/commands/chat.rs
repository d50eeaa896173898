//! `a2ax chat`: one conversation with one agent, a line at a time.

use std::{
    env,
    io::{self, IsTerminal},
    time::Duration,
};

use a2ax_client::{Outcome, Watch};
use a2ax_config::{
    attachments::attachments,
    folders,
    ledger::{Choice, Meant},
};
use a2ax_fleet::{History, Pause, Thread};
use a2ax_proto::{Message, Part, Role, TaskState};
use clap::Parser;
use rustyline::{DefaultEditor, error::ReadlineError};
use tokio::time::timeout;

use crate::{
    args::{self, ChatReply, Draft},
    compose::{self, Input},
    connect::Agent,
    failure::{Exit, Failure},
    interrupt::bounded,
    output::{Live, Output, Show, describe},
    screen::excerpt,
};

/// How long a canceled turn waits for the agent to name the task that is to be canceled.
const NAMES_TASK_WITHIN: Duration = Duration::from_secs(3);
const HELP: &str = "\
/file PATH|URL  attaches a file to your next message; /send sends it without words, and /detach drops it
/history        shows the conversation so far
/new            starts another conversation
Ctrl-C          cancels a turn or a question
/quit, Ctrl-D   leaves";
const HOW_TO_DECIDE: &str = "/approve, /deny [REASON], or /reply with TEXT, --data, --file or --arguments";

struct Chat<'a> {
    agent: Agent,
    output: &'a Output,
    thread: Thread,
    /// The question on the screen.
    shown: Pause,
    /// Whether the next line may be a credential, which the history must not keep.
    wants_authorization: bool,
    attached: Attached,
    history: History,
}

/// The files that go with the next message.
struct Attached {
    files: Vec<Part>,
    /// Counts their bytes toward the limit of one request.
    input: Input,
}

impl Attached {
    fn none(agent: &Agent) -> Self {
        Self { files: Vec::new(), input: Input::up_to(agent.config.limits().max_body) }
    }
}

pub async fn run(given: args::Chat, output: &Output) -> Result<Exit, Failure> {
    let agent = Agent::addressed(&given.connection, output)?;
    let deadline = agent.deadline;
    let thread = Thread { task_id: None, context_id: given.context_id };
    let attached = Attached::none(&agent);
    let mut chat = Chat {
        agent,
        output,
        thread,
        shown: Pause::default(),
        wants_authorization: false,
        attached,
        history: History::default(),
    };
    let is_typed = io::stdin().is_terminal();
    let opening = async {
        let agent = &chat.agent;
        let name = if agent.has_card() { agent.client.card().await?.name.clone() } else { "the agent".into() };
        if is_typed {
            output.aside(&format!("Talking with {}. /help lists the commands, and Ctrl-D leaves.", excerpt(&name, 60)));
        }
        if given.continuing {
            chat.thread = agent.thread(output).await?;
        }
        chat.read_history().await;
        if is_typed && !chat.history.entries.is_empty() && !output.is_json() {
            chat.show_history()?;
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
            "/new" => chat.start_anew(),
            "/detach" => chat.attached = Attached::none(&chat.agent),
            "/history" => chat.show_history()?,
            text => {
                if !chat.wants_authorization
                    && editor.add_history_entry(text).unwrap_or(false)
                    && let Some(path) = &history
                {
                    let _ = editor.append_history(path);
                }
                exit = match chat.take(text).await {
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
    if !chat.attached.files.is_empty() {
        let hint = "put a message or /send after /file";
        exit = output.report(Failure::usage("the attached files were not sent", hint));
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

/// A path as it is typed, or as a terminal quotes a file that is dropped on it.
fn unquoted(typed: &str) -> String {
    let is_quoted = typed.starts_with(['\'', '"']) || typed.contains("\\ ");
    let path = match shlex::split(typed).as_deref() {
        Some([word]) if is_quoted => word.clone(),
        _ => typed.to_owned(),
    };
    match (path.strip_prefix("~/"), env::home_dir()) {
        (Some(below), Some(home)) => home.join(below).to_string_lossy().into_owned(),
        _ => path,
    }
}

impl Chat<'_> {
    fn start_anew(&mut self) {
        self.thread = Thread::default();
        self.wants_authorization = false;
        self.history = History::default();
    }

    /// A conversation that cannot be read back can still go on.
    async fn read_history(&mut self) {
        let Some(context_id) = &self.thread.context_id else { return };
        match self.agent.journal.history(context_id, &self.agent.client).await {
            Ok(history) => self.history = history,
            Err(error) => self.output.note(&format!("the earlier messages cannot be shown: {error}")),
        }
    }

    fn show_history(&self) -> Result<(), Failure> {
        let History { entries, has_earlier, .. } = &self.history;
        if *has_earlier {
            self.output.aside("older messages are left out");
        } else if entries.is_empty() {
            self.output.remark("nothing has been said yet");
        }
        self.output.values(entries, || describe::history(entries))
    }

    async fn take(&mut self, line: &str) -> Result<Exit, Failure> {
        match line.split_once(char::is_whitespace).unwrap_or((line, "")) {
            ("/file", "") => Err(Failure::usage("/file names no file", "write /file PATH or /file URL")),
            ("/file", path) => {
                let file = compose::file_part(&unquoted(path.trim()), &mut self.attached.input)?;
                let name = excerpt(file.filename.as_deref().unwrap_or("the file"), 200);
                self.output.remark(&format!("{name} goes with your next message"));
                self.attached.files.push(file);
                Ok(Exit::Done)
            }
            _ => self.turn(line).await,
        }
    }

    /// Notes a message that the agent has taken, and what it made of it.
    fn record(&mut self, sent: &Message, outcome: &Outcome) {
        if self.wants_authorization {
            self.history.push_withheld();
        } else {
            self.history.push_sent(sent);
        }
        self.history.push_reply(outcome);
    }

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
            "/send" if rest.is_empty() && self.attached.files.is_empty() => {
                return Err(Failure::usage("there is nothing to send", "attach a file with /file PATH first"));
            }
            "/send" if rest.is_empty() => return Ok((Message::new(Role::User, []), Choice::Answer)),
            "/send" => return Ok((Message::user(rest), Choice::Answer)),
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
        let (mut typed, choice) = self.read(text)?;
        // An approval or a denial takes no files, so they wait for a message.
        let takes_files = choice == Choice::Answer;
        if takes_files {
            typed.parts.extend(self.attached.files.iter().cloned());
        }
        let Thread { task_id, context_id } = self.thread.clone();
        let typed = Message { task_id, context_id, ..typed };
        let meant = Meant::Shown(self.shown.clone());
        let Some(message) = bounded(agent.deadline, agent.prepare(typed, choice, &meant, self.output)).await? else {
            self.output.aside(&agent.way_back.after_unsent_denial(&self.thread.task_id.take().unwrap_or_default()));
            self.wants_authorization = false;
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
        if result.as_ref().is_err_and(|failure| failure.exit == Exit::Interrupted) && is_sent && outcome.is_none() {
            let _named_or_not =
                timeout(NAMES_TASK_WITHIN, self.next(&mut watch, &message, &mut live, &mut outcome)).await;
        }
        if let Some(outcome) = &outcome {
            self.record(&message, outcome);
            if takes_files {
                self.attached = Attached::none(&self.agent);
            }
        }
        let agent = &self.agent;
        if result.is_ok()
            && let Some(outcome) = &outcome
        {
            live.finish(outcome)?;
            agent.journal.saw_after_turn(outcome).await;
            self.follow(outcome).await;
            return Ok(Exit::of_outcome(outcome));
        }
        let Err(failure) = result else { return Ok(Exit::Error) };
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
                self.wants_authorization = false;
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
        self.wants_authorization = false;
        let history = &mut self.history;
        let record = |canceled: &Outcome| {
            history.entries.pop_if(|last| last.state.is_some_and(|state| !state.is_settled()));
            history.push_reply(canceled);
            Ok(())
        };
        bounded(None, self.agent.cancel(&id, record)).await
    }
}
