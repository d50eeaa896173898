//! [`Command`]: a program's settings, and the run that starts one process for one message.

use std::{
    ffi::OsString,
    io,
    num::NonZeroU32,
    path::{Path, PathBuf},
    process::{ExitStatus, Stdio},
};

use a2ax_server::{Agent, AgentCard, AgentError, AgentOptions, Outcome, Run, Stopped, Tenants};
use tokio::io::AsyncWriteExt;

use crate::{
    Mode,
    attachments::{self, RunFolder},
    environment,
    process::ProcessGroup,
    protocol::{
        Exit,
        input::{self, Conversation, DEFAULT_TURNS, MAX_TURNS},
        json_lines,
    },
};

const DEFAULT_MAX_RUNS: usize = 32;
/// `EX_TEMPFAIL` of sysexits.h: the exit status with which a program asks to be tried again.
const TRY_AGAIN: i32 = 75;

/// Serves a program, which is started once for each message. No shell ever sees a caller's text.
///
/// # Examples
///
/// A program that asks a question, in [JSON lines](Mode::JsonLines):
///
/// ```
/// use a2ax_program::{Command, Mode};
/// use a2ax_proto::TaskState;
/// use a2ax_testkit::Harness;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), a2ax_server::AgentError> {
/// let asks = Command::new("echo", [r#"{"ask": "Which city?"}"#])?
///     .mode(Mode::JsonLines)
///     .with_card(a2ax_server::card("Weather", "Gives the forecast for a city"))
///     .max_runs(4);
///
/// let agent = Harness::start(asks)?;
/// let outcome = agent.client().send("Will it rain?").await?;
/// assert_eq!(outcome.task().ok_or("no task")?.status.state, TaskState::InputRequired);
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Command {
    pub(crate) program: PathBuf,
    pub(crate) arguments: Vec<OsString>,
    environment: Vec<(OsString, OsString)>,
    working_folder: Option<PathBuf>,
    mode: Mode,
    pub(crate) turns: Option<usize>,
    card: AgentCard,
    /// Its `max_runs` is unset unless it was chosen.
    pub(crate) options: AgentOptions,
}

impl Command {
    /// `program` is a path, or a name to look for in `PATH`.
    ///
    /// # Errors
    ///
    /// On Unix, fails if there is no such program, if it is not executable, or if it is a script whose
    /// `#!` line has a byte-order mark or a Windows line ending.
    pub fn new(
        program: impl Into<PathBuf>,
        arguments: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> io::Result<Self> {
        let program = program.into();
        #[cfg(unix)]
        crate::executable::check(&program)?;
        let name = program.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self {
            card: a2ax_server::card(&name, format!("Runs {name} on each message")),
            program,
            arguments: arguments.into_iter().map(Into::into).collect(),
            environment: environment::defaults(),
            working_folder: None,
            mode: Mode::default(),
            turns: None,
            options: AgentOptions { one_turn_at_a_time: true, ..AgentOptions::default() },
        })
    }

    /// Sets how the program talks.
    pub fn mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    /// Starts the program in this folder instead of the server's. Name the program by an absolute
    /// path then, or by its name in `PATH`.
    pub fn folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { working_folder: Some(folder.into()), ..self }
    }

    /// Adds a variable to the program's environment.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    /// Gives the program all of the server's variables, apart from those that start with `A2AX_`.
    pub fn inherit_env(mut self) -> Self {
        self.environment.splice(..0, environment::all_but_the_servers());
        self
    }

    /// How many of its conversation's earlier turns the program gets, up to [`MAX_TURNS`]. The default is 20.
    ///
    /// It also bounds the `history` in [JSON lines](Mode::JsonLines), which is otherwise the whole task's.
    pub fn turns(self, turns: usize) -> Self {
        Self { turns: Some(turns.min(MAX_TURNS)), ..self }
    }

    /// Replaces the card. The default one gives the program's file name, but not its path or arguments.
    pub fn with_card(self, card: AgentCard) -> Self {
        Self { card, ..self }
    }

    /// How many copies of the program can run at once. The default is 32.
    pub fn max_runs(mut self, max_runs: usize) -> Self {
        self.options.max_runs = Some(max_runs);
        self
    }

    /// Whether a message waits for the earlier ones of its conversation, so that two copies of the program never
    /// work on one conversation's state. It does by default.
    pub fn one_turn_at_a_time(mut self, one_turn_at_a_time: bool) -> Self {
        self.options.one_turn_at_a_time = one_turn_at_a_time;
        self
    }

    /// How often the program may be started for one message. The default is 1, so nothing runs twice.
    ///
    /// A program that is cut off, or exits with 75, is started again after a backoff, with the state that it last
    /// saved. What it wrote after that state is [taken back](Run::roll_back).
    pub fn attempts(mut self, attempts: NonZeroU32) -> Self {
        self.options.attempts = attempts.get();
        self
    }

    /// The tenants that callers may name.
    pub fn tenants(mut self, tenants: Tenants) -> Self {
        self.options.tenants = tenants;
        self
    }

    pub(crate) fn working_folder(&self) -> &Path {
        self.working_folder.as_deref().unwrap_or(Path::new("."))
    }

    /// The process as it is for every run, and for a worker.
    pub(crate) fn process(&self) -> tokio::process::Command {
        let mut process = tokio::process::Command::new(&self.program);
        process.args(&self.arguments).env_clear().envs(self.environment.iter().map(|(name, value)| (name, value)));
        if let Some(folder) = &self.working_folder {
            process.current_dir(folder);
        }
        process.kill_on_drop(true);
        process
    }

    fn spawn(&self, group: &ProcessGroup, run: &Run, folder: &RunFolder) -> io::Result<tokio::process::Child> {
        let mut process = self.process();
        process.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(a2ax_server::stderr::for_child()?);
        environment::describe_run(&mut process, run, folder);
        group.spawn(&mut process)
    }

    /// Fills the run's folder, and gives what the program reads.
    async fn input(&self, run: &Run, conversation: Conversation, folder: &RunFolder) -> io::Result<Vec<u8>> {
        let files = attachments::save(run.message(), &folder.files).await?;
        tokio::fs::write(&folder.conversation, serde_json::to_vec(&conversation.messages)?).await?;
        Ok(match self.mode {
            Mode::Text => run.text().into_bytes(),
            Mode::JsonLines => input::request(run, &files, &conversation, self.turns)?,
        })
    }
}

fn exit_of(status: ExitStatus) -> Exit {
    let reason = format!("the program failed ({status})");
    match status.code() {
        Some(0) => Exit::Clean,
        Some(TRY_AGAIN) => Exit::Interrupted(reason),
        _ => Exit::Failed(reason),
    }
}

impl Agent for Command {
    fn card(&self) -> AgentCard {
        self.card.clone()
    }

    fn traits(&self) -> AgentOptions {
        AgentOptions { max_runs: self.options.max_runs.or(Some(DEFAULT_MAX_RUNS)), ..self.options.clone() }
    }

    async fn run(&self, mut run: Run) -> Result<Outcome, AgentError> {
        let artifacts = run.roll_back().await?;
        let conversation = Conversation::read(&run, self.turns.unwrap_or(DEFAULT_TURNS)).await?;
        let folder = RunFolder::new()?;
        let group = ProcessGroup::new(folder.path())?;
        let input = self.input(&run, conversation, &folder).await?;
        let mut child = self.spawn(&group, &run, &folder)?;
        let message = run.take_input();
        let mut stdin = child.stdin.take().ok_or("the program has no standard input")?;
        let stdout = child.stdout.take().ok_or("the program has no standard output")?;

        // Writing and reading go on together, since a program may write before it has read, or never
        // read at all. Doing one after the other would deadlock on a full pipe.
        let write = async move {
            stdin.write_all(&input).await.ok();
            // The program may work for long, and the server needs neither any more.
            drop((stdin, input, message));
            std::future::pending().await
        };
        let read = self.mode.relay(group.output(stdout), &run, artifacts, &folder.files);
        let finished = tokio::select! {
            never = write => never,
            () = run.stopped() => Err(Stopped.into()),
            finished = group.finish(&mut child, read) => finished,
        };
        match finished {
            Ok((relayed, status)) => relayed.conclude(&run, exit_of(status), self.options.attempts).await,
            Err(error) => {
                group.terminate(&mut child).await;
                json_lines::outcome_of(error)
            }
        }
    }
}
