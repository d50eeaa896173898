//! A program as an agent: it is started once for each message.

mod attachments;
mod process;
mod protocol;

use std::{
    env,
    ffi::OsString,
    io,
    path::{Path, PathBuf},
    process::Stdio,
};

use a2ax_server::{Agent, AgentCard, AgentError, AgentOptions, Outcome, Run, Stopped, Tenants};
use tokio::io::AsyncWriteExt;

use self::{
    process::ProcessGroup,
    protocol::{json_lines, text},
};

/// All that a program inherits unasked. Anything else may be one of the server's secrets.
const INHERITED: [&str; 12] = [
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "LANG",
    "LANGUAGE",
    "TZ",
    "TMPDIR",
    "TEMP",
    "SYSTEMROOT",
    "VIRTUAL_ENV",
];

/// How a program talks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// The message's text is its input, and its output is the answer.
    #[default]
    Text,
    /// It reads one JSON object and writes one a line, so it can send files and data and ask.
    JsonLines,
}

/// Serves a program. No shell ever sees a caller's text.
#[derive(Clone)]
#[must_use]
pub struct Command {
    program: PathBuf,
    arguments: Vec<OsString>,
    environment: Vec<(OsString, OsString)>,
    folder: Option<PathBuf>,
    mode: Mode,
    card: AgentCard,
    traits: AgentOptions,
}

impl Command {
    /// On Unix, fails if there is no such program, in `PATH` or at that path.
    pub fn new(
        program: impl Into<PathBuf>,
        arguments: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> io::Result<Self> {
        let program = program.into();
        #[cfg(unix)]
        check_runnable(&program)?;
        let name = program.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let is_inherited = |name: &str| INHERITED.contains(&name) || name.starts_with("LC_");
        let inherited = env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_inherited));
        // Python would otherwise hold its output back until it ends.
        let unbuffered = ("PYTHONUNBUFFERED".into(), "1".into());
        Ok(Self {
            card: a2ax_server::card(&name, format!("Runs {name} on each message")),
            program,
            arguments: arguments.into_iter().map(Into::into).collect(),
            environment: inherited.chain([unbuffered]).collect(),
            folder: None,
            mode: Mode::default(),
            traits: AgentOptions { max_runs: Some(32), ..AgentOptions::default() },
        })
    }

    /// Sets how the program talks.
    pub fn mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    /// Starts the program in this folder instead of the server's. Name the program by an absolute
    /// path then, or by its name in `PATH`.
    pub fn folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    /// Adds a variable to the program's environment.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    /// Replaces the card, which by default gives the program's file name and nothing more of it.
    pub fn with_card(self, card: AgentCard) -> Self {
        Self { card, ..self }
    }

    /// How many copies of the program can run at once. 32 by default.
    pub fn max_runs(mut self, max_runs: usize) -> Self {
        self.traits.max_runs = Some(max_runs);
        self
    }

    /// The tenants that callers may name.
    pub fn tenants(mut self, tenants: Tenants) -> Self {
        self.traits.tenants = tenants;
        self
    }

    fn process(&self, run: &Run, folder: &Path) -> tokio::process::Command {
        let mut process = tokio::process::Command::new(&self.program);
        process.args(&self.arguments).env_clear().envs(self.environment.iter().map(|(name, value)| (name, value)));
        process.env("A2A_FILES", folder).envs([
            ("A2A_TASK_ID", run.task().id.as_str()),
            ("A2A_CONTEXT_ID", &run.task().context_id),
            ("A2A_CONTEXT_KEY", &run.context_key()),
            ("A2A_CALLER", &run.caller().id),
            ("A2A_TENANT", run.tenant().unwrap_or_default()),
        ]);
        if let Some(own) = &self.folder {
            process.current_dir(own);
        }
        process.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
        process
    }
}

impl Agent for Command {
    fn card(&self) -> AgentCard {
        self.card.clone()
    }

    fn traits(&self) -> AgentOptions {
        self.traits.clone()
    }

    async fn run(&self, run: Run) -> Result<Outcome, AgentError> {
        let folder = attachments::private_folder()?;
        let group = ProcessGroup::new(folder.path())?;
        let files = attachments::save(run.message(), folder.path()).await?;
        let input = match self.mode {
            Mode::Text => run.text().into_bytes(),
            Mode::JsonLines => json_lines::request(&run, &files)?,
        };
        let mut child = group.spawn(&mut self.process(&run, folder.path()))?;
        let (mut stdin, stdout) = child.stdin.take().zip(child.stdout.take()).ok_or("the program has no pipes")?;

        // All at once: a program may write before it has read, or never read at all.
        let feed = async move {
            stdin.write_all(&input).await.ok();
            drop(stdin);
            std::future::pending().await
        };
        let read = async {
            let stdout = group.output(stdout);
            match self.mode {
                Mode::Text => text::relay(stdout, &run).await.map(|()| Outcome::done()),
                Mode::JsonLines => json_lines::relay(stdout, &run, folder.path()).await,
            }
        };
        let finished = tokio::select! {
            () = feed => Err(Stopped.into()),
            () = run.stopped() => Err(Stopped.into()),
            finished = group.finish(&mut child, read) => finished,
        };
        match finished {
            Ok((outcome, status)) if status.success() || json_lines::gives_up(&outcome) => Ok(outcome),
            Ok((_, status)) => Ok(Outcome::fail(format!("the program failed ({status})"))),
            Err(error) => {
                group.terminate(&mut child).await;
                error.downcast().map(|fault: Box<json_lines::Fault>| Outcome::fail(fault.to_string()))
            }
        }
    }
}

#[cfg(unix)]
fn check_runnable(program: &Path) -> io::Result<()> {
    use std::{io::Read, os::unix::fs::PermissionsExt};
    let is_bare = program.components().count() == 1;
    let folders =
        env::var_os("PATH").filter(|_| is_bare).map_or(vec![PathBuf::new()], |all| env::split_paths(&all).collect());
    let found: Vec<_> = folders.iter().map(|folder| folder.join(program)).filter(|path| path.is_file()).collect();
    let may_run = |path: &&PathBuf| path.metadata().is_ok_and(|file| file.permissions().mode() & 0o111 != 0);
    let why = match found.iter().find(may_run) {
        None if found.is_empty() && is_bare => "it is not in PATH; for a file in this folder, put ./ before its name",
        None if found.is_empty() => "there is no such file",
        None => "it is not executable; run chmod +x on it, or name its interpreter first",
        Some(path) => {
            let mut start = Vec::new();
            std::fs::File::open(path).and_then(|file| file.take(256).read_to_end(&mut start)).ok();
            let line = start.split(|byte| *byte == b'\n').next().unwrap_or_default();
            match line {
                [0xef, 0xbb, 0xbf, b'#', b'!', ..] => "it begins with a byte-order mark; save it without one",
                [b'#', b'!', .., b'\r'] => "it has Windows line endings; save it with LF",
                _ => return Ok(()),
            }
        }
    };
    Err(io::Error::other(format!("cannot run {}: {why}", program.display())))
}
