//! [`Workers`]: copies of a program that stay up, and the run that hands one of them a message.
//!
//! | File | Its job |
//! |---|---|
//! | `pool` | Chooses a worker for a run, and keeps each place filled |
//! | `process` | Starts one worker, and ends it |
//! | `channel` | The socket or pipe on which it connects |
//! | `hello` | Its first line |
//! | `link` | Its runs, and the lines that go to and from each |
//! | `sources` | Notices that its source has changed |

mod channel;
mod hello;
mod link;
mod pool;
mod process;
mod sources;

use std::{io, num::NonZeroUsize, path::PathBuf, process::ExitStatus, sync::Arc, time::Duration};

use a2ax_server::{Agent, AgentCard, AgentError, AgentOptions, Outcome, RolledBack, Run, Stopped};
use tokio::time::timeout;
use tokio_util::sync::DropGuard;

pub use self::hello::Introduction;
use self::{link::Assignment, pool::Pool};
use crate::{
    Command,
    protocol::{
        Exit, Relayed,
        input::{self, Conversation, DEFAULT_TURNS},
        json_lines::{self, LineWriter},
    },
};

/// How long a worker gets to end a run that is canceled. It is within the time that a server gives a stopped run.
const CANCEL_TIME: Duration = Duration::from_secs(4);

/// How many workers there are, and when they are replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WorkerOptions {
    /// How many copies of the program run. One by default.
    pub count: NonZeroUsize,
    /// Whether they are replaced when a source file in their working folder changes. Off by default.
    pub reload: bool,
}

impl Default for WorkerOptions {
    fn default() -> Self {
        Self { count: NonZeroUsize::MIN, reload: false }
    }
}

/// Why a worker has not started. What it printed is on the server's standard error.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// Its process or its channel cannot be made, or the channel has failed.
    #[error("cannot start the worker: {0}")]
    Io(#[from] io::Error),
    /// It has ended too early.
    #[error("the worker ended before it was ready ({0})")]
    Exited(ExitStatus),
    /// It keeps running, but has said nothing.
    #[error("the worker did not connect to A2A_WORKER and say hello within {} seconds", process::START_TIME.as_secs())]
    Silent,
    /// Its first line is wrong in this way.
    #[error("the worker's first line is not a valid hello: {0}")]
    Hello(String),
    /// This folder cannot be watched for changes.
    #[error("cannot watch {} for changes: {cause}", folder.display())]
    Watch {
        /// The folder.
        folder: PathBuf,
        /// Why not.
        cause: String,
    },
}

/// Serves a program that stays up, and takes many messages at once. Clones share their workers.
///
/// The program speaks the protocol of the manual's `workers.md`. One that dies is started again, and only its own
/// runs are cut off, under the command's [attempts](Command::attempts). The workers end when the last clone is
/// dropped, even if the server is killed.
///
/// # Examples
///
/// ```no_run
/// use a2ax_program::{Command, WorkerOptions, Workers};
/// use a2ax_server::{AgentError, Auth, Listener, Server};
///
/// # async fn example() -> Result<(), AgentError> {
/// let workers = Workers::start(Command::new("python3", ["app.py"])?, WorkerOptions::default()).await?;
/// let server = Server::builder(workers.clone(), Auth::tokens([("ada", "her-secret")])).build()?;
/// server.serve(Listener::bind("127.0.0.1:8080").await?, std::future::pending()).await;
/// workers.stop().await;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Workers {
    pool: Arc<Pool>,
    introduction: Introduction,
    card: AgentCard,
    options: AgentOptions,
    turns: usize,
    _stop_when_dropped: Arc<DropGuard>,
}

impl Workers {
    /// Starts the workers, and waits until each has said hello. The command's [mode](Command::mode) does not matter.
    ///
    /// # Errors
    ///
    /// Fails if one of them does not start. The others are ended then.
    pub async fn start(command: Command, options: WorkerOptions) -> Result<Self, StartError> {
        let pool = Arc::new(Pool::new(command, options.count));
        let stop_when_dropped = Arc::new(pool.stopping.clone().drop_guard());
        let hello = pool.fill(options.reload).await?;
        let command = &pool.command;
        let capacity = hello.concurrency.saturating_mul(options.count).get();
        let max_runs = command.options.max_runs.unwrap_or(usize::MAX).min(capacity);
        let own = command.card();
        Ok(Self {
            card: if hello.introduction.is_empty() { own } else { hello.introduction.card(&own) },
            options: AgentOptions { max_runs: Some(max_runs), ..command.options.clone() },
            turns: command.turns.or(hello.turns).unwrap_or(DEFAULT_TURNS),
            introduction: hello.introduction,
            pool,
            _stop_when_dropped: stop_when_dropped,
        })
    }

    /// What the first worker said of itself.
    pub fn introduction(&self) -> &Introduction {
        &self.introduction
    }

    /// Replaces the card, which is otherwise made from the [introduction](Workers::introduction).
    #[must_use]
    pub fn with_card(self, card: AgentCard) -> Self {
        Self { card, ..self }
    }

    /// How many of the workers take runs now.
    pub fn up(&self) -> usize {
        self.pool.up()
    }

    /// Ends the workers, and waits until they have exited. Call it after the server's shutdown, since it cuts off
    /// their runs.
    pub async fn stop(&self) {
        self.pool.stop().await;
    }

    /// Writes a run's lines to its task, until its end or its worker's.
    async fn relay(
        &self,
        run: &Run,
        artifacts: RolledBack,
        assignment: &mut Assignment,
    ) -> Result<(Relayed, Exit), AgentError> {
        let mut writer = LineWriter::new(run, artifacts, self.pool.command.working_folder());
        while let Some(delivery) = assignment.next().await {
            let wants_sync = matches!(&*delivery.line, Ok(line) if line.sync == Some(true));
            writer.write(*delivery.line).await?;
            if wants_sync {
                run.flush().await?;
                assignment.tell("synced");
            }
        }
        let cut_off = || Exit::Interrupted("the worker stopped while this task was running".into());
        Ok((writer.finish(), if assignment.has_ended() { Exit::Clean } else { cut_off() }))
    }
}

impl Agent for Workers {
    fn card(&self) -> AgentCard {
        self.card.clone()
    }

    fn traits(&self) -> AgentOptions {
        self.options.clone()
    }

    async fn run(&self, mut run: Run) -> Result<Outcome, AgentError> {
        let artifacts = run.roll_back().await?;
        let conversation = Conversation::read(&run, self.turns).await?;
        let Some(mut assignment) = self.pool.assign(&run).await? else {
            return Ok(run.try_again("no worker is running"));
        };
        let start = input::start(assignment.number(), &run, &conversation)?;
        drop(conversation);
        assignment.start(start, run.take_input());

        let finished = tokio::select! {
            biased;
            finished = self.relay(&run, artifacts, &mut assignment) => finished,
            () = run.stopped() => Err(Stopped.into()),
        };
        match finished {
            Ok((relayed, exit)) => relayed.conclude(&run, exit, self.options.attempts).await,
            Err(error) => {
                if timeout(CANCEL_TIME, assignment.cancel()).await.is_err() {
                    assignment.abandon(&run.task().id);
                }
                json_lines::outcome_of(error)
            }
        }
    }
}
