//! The tasks that were sent from here.

use std::{collections::HashMap, env, path::PathBuf, sync::Arc};

use a2ax_client::{
    Client, Outcome, Retry,
    locate::{Locator, LocatorStore},
};
use a2ax_fleet::{Journal, Pause, SentFilter, SentTask, SqliteLedger, Thread};
use a2ax_proto::{Event, Message, TaskState};
use futures_util::{StreamExt, future::BoxFuture, stream};
use tokio::{
    sync::OnceCell,
    time::{Instant, timeout_at},
};

use crate::{
    agents::{
        Directory, Target, ambient,
        health::{A_MOMENT, CONCURRENT_CHECKS},
        reference_to, trusted,
    },
    args::{Connection, Freshness},
    connect::Agent,
    failure::{Exit, Failure},
    follow::passing,
    home,
    output::Output,
};

/// How many of the newest tasks a list checks unless it is told to check them all.
const CHECKED_BY_DEFAULT: usize = 50;

fn path() -> Result<PathBuf, Failure> {
    Ok(home::state_folder()?.join("ledger.db"))
}

pub async fn journal() -> Result<Journal, Failure> {
    Ok(Journal::new(Arc::new(SqliteLedger::open(path()?).await.map_err(a2ax_fleet::Error::from)?)))
}

/// Who the audit names.
pub fn user() -> String {
    env::var("USER").or_else(|_| env::var("USERNAME")).unwrap_or_else(|_| "user".into())
}

/// One agent's part of the ledger. A call goes on even if it cannot be remembered, and says so.
pub struct Memory {
    key: String,
    /// Whether it is unregistered, and is sent secrets from the environment.
    earns_trust: bool,
    journal: OnceCell<Option<Journal>>,
    output: Output,
}

impl Memory {
    pub fn new(target: &Target, output: &Output) -> Result<Self, Failure> {
        let auth = &target.connection.auth;
        let earns_trust = target.name.is_none() && auth.clone().typed_only() != *auth;
        Ok(Self { key: target.key()?, earns_trust, journal: OnceCell::new(), output: output.clone() })
    }

    async fn open(&self) -> Option<&Journal> {
        self.journal.get_or_init(|| async { self.or_warn(journal().await) }).await.as_ref()
    }

    /// Only a send makes the ledger.
    async fn existing(&self) -> Option<&Journal> {
        if path().is_ok_and(|path| path.exists()) { self.open().await } else { None }
    }

    fn or_warn<T>(&self, result: Result<T, impl Into<Failure>>) -> Option<T> {
        result.map_err(|why| self.output.note(&format!("tasks are not remembered: {}", why.into().message))).ok()
    }

    pub async fn before_sending(
        &self,
        message: &Message,
        shown: Option<&Pause>,
        client: &Client,
    ) -> Result<(), Failure> {
        let Some(task_id) = &message.task_id else { return Ok(()) };
        let Some(journal) = self.existing().await else { return Ok(()) };
        match journal.before_answer(&self.key, task_id, shown, client).await {
            Err(taken @ a2ax_fleet::Error::NotOpen) => Err(taken.into()),
            noted => {
                self.or_warn(noted);
                Ok(())
            }
        }
    }

    pub async fn sent(&self, message: &Message, opening: &Event) {
        if self.earns_trust {
            self.or_warn(trusted::add(&self.key));
        }
        if let Some(journal) = self.open().await {
            self.or_warn(journal.sent(&self.key, message, opening, &user()).await);
        }
    }

    pub async fn saw(&self, outcome: &Outcome, after_turn: bool) {
        if let Some((journal, task)) = self.existing().await.zip(outcome.task()) {
            self.or_warn(journal.saw(&self.key, task, after_turn).await);
        }
    }

    pub async fn thread(&self, client: &Client) -> Result<Thread, Failure> {
        let thread = journal().await?.thread(&self.key, client).await?;
        match &thread {
            _ if self.output.is_json() => {}
            Thread { task_id: Some(id), .. } => self.output.aside(&format!("answering task {id}")),
            Thread { context_id: None, .. } => self.output.aside("there is nothing to continue, so this starts anew"),
            _ => {}
        }
        Ok(thread)
    }
}

impl LocatorStore for Memory {
    fn find<'a>(&'a self, key: &'a str) -> BoxFuture<'a, Option<Locator>> {
        Box::pin(async move { self.existing().await?.locators(&self.key).find(key).await })
    }

    fn keep<'a>(&'a self, keys: &'a [String], locator: &'a Locator) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            if let Some(journal) = self.open().await {
                journal.locators(&self.key).keep(keys, locator).await;
            }
        })
    }
}

/// The agent and the whole id of the task that the user means.
pub async fn locate(
    reference: &str,
    directory: &Directory,
    given: &Connection,
    output: &Output,
) -> Result<(Agent, String), Failure> {
    let is_last = reference.eq_ignore_ascii_case(Journal::LAST);
    let may_be_qualified = reference.contains('@') && path().is_ok_and(|path| path.exists());
    let qualified = if may_be_qualified { qualified(&journal().await?, reference).await? } else { Vec::new() };
    if given.names_an_agent() || (ambient().is_some() && !is_last && qualified.is_empty()) {
        let agent = Agent::connect(&directory.addressed(given)?, output)?;
        if !qualified.is_empty() {
            let own = qualified.into_iter().find(|task| task.agent == agent.memory.key);
            let other = || Failure::usage(format_args!("{reference:?} is another agent's task"), "leave out -a and -u");
            return own.map(|task| (agent, task.id)).ok_or_else(other);
        }
        let Some(journal) = agent.memory.existing().await else {
            return if is_last { Err(unknown(reference)) } else { Ok((agent, reference.to_owned())) };
        };
        let found = journal.find(reference, Some(&agent.memory.key)).await;
        let is_a_guess = !is_last && !matches!(&found, Ok(found) if found.as_ref().is_none_or(|it| it.id == reference));
        // It may also be the whole id of a task that was sent from elsewhere, as `1` is beside `12`.
        let is_whole = tokio::select! {
            is_whole = async { is_a_guess && agent.client.get_task(reference).await.is_ok() } => is_whole,
            passed = passing(agent.deadline) => return Err(passed),
        };
        if is_whole {
            return Ok((agent, reference.to_owned()));
        }
        match found? {
            Some(task) => return Ok((agent, task.id)),
            None if is_last => return Err(unknown(reference)),
            None if given.names_an_agent() || journal.find(reference, None).await?.is_none() => {
                return Ok((agent, reference.to_owned()));
            }
            None => {}
        }
    }
    let task = find(&journal().await?, reference).await?;
    Ok((Agent::connect(&sender(&task.agent, directory, given)?, output)?, task.id))
}

/// The agent that a remembered task went to, for a command that did not name it.
pub fn sender(key: &str, directory: &Directory, given: &Connection) -> Result<Target, Failure> {
    let typed = Connection { auth: given.auth.clone().typed_only(), ..given.clone() };
    let target = directory.remembered(key, &typed)?;
    // Secrets in the environment are for the agent in the environment, or else for one that was sent some with `-u`.
    let takes_ambient = match ambient() {
        Some(_) => directory.addressed(given).and_then(|target| target.key()).is_ok_and(|ambient| ambient == key),
        None => target.name.is_none() && trusted::has(key)?,
    };
    if takes_ambient { directory.remembered(key, given) } else { Ok(target) }
}

pub async fn find(journal: &Journal, reference: &str) -> Result<SentTask, Failure> {
    let mut matches = qualified(journal, reference).await?;
    match matches.len() {
        0 => journal.find(reference, None).await?.ok_or_else(|| unknown(reference)),
        1 => Ok(matches.remove(0)),
        _ => Err(a2ax_fleet::Error::Ambiguous { reference: reference.to_owned(), matches }.into()),
    }
}

/// The tasks that `ID@AGENT` can mean, with any whose id only looks like that. Either half may hold an `@`.
async fn qualified(journal: &Journal, reference: &str) -> Result<Vec<SentTask>, Failure> {
    let Some((start, _)) = reference.split_once('@') else { return Ok(Vec::new()) };
    let mut alike = journal.tasks(SentFilter { id_prefix: Some(start.to_owned()), ..SentFilter::default() }).await?;
    let is_meant = |task: &SentTask| reference_to(&task.agent, &task.id) == reference;
    let any_is_meant = alike.iter().any(is_meant);
    alike.retain(|task| is_meant(task) || (any_is_meant && task.id == reference));
    Ok(alike)
}

fn unknown(reference: &str) -> Failure {
    let message = format!("no task that was sent from here matches {reference:?}");
    let hint = "`a2ax pending --all` lists them; for another, give its whole id and add -u URL or -a NAME";
    Failure::new(Exit::Usage, "unknown_task", message, hint)
}

/// Asks the agents about unfinished tasks, and notes their answers in `tasks` and in the ledger.
/// Gives, by position, what came of each that was asked about.
pub async fn check(
    tasks: &mut [SentTask],
    journal: &Journal,
    freshness: Freshness,
    connect: impl Fn(&str) -> Result<Target, Failure>,
) -> HashMap<usize, Result<TaskState, Failure>> {
    let most = match freshness {
        Freshness { offline: true, .. } => 0,
        Freshness { refresh: true, .. } => usize::MAX,
        _ => CHECKED_BY_DEFAULT,
    };
    let build = |key: &str| -> Result<Client, Failure> {
        let builder = connect(key)?.connection.builder()?.locators(journal.locators(key));
        Ok(if freshness.refresh { builder } else { builder.retry(Retry::never()) }.build()?)
    };
    let (mut clients, until) = (HashMap::new(), Instant::now() + A_MOMENT);
    let due = tasks.iter().enumerate().filter(|(_, task)| !task.state.is_terminal()).take(most);
    let checks = due.map(|(at, task)| {
        let client = clients.entry(&task.agent).or_insert_with(|| build(&task.agent)).clone();
        let checking = async move { Ok(journal.check(task, &client?).await?.status.state) };
        let late = || Err(a2ax_client::Error::TimedOut(A_MOMENT).into());
        async move {
            (
                at,
                if freshness.refresh {
                    checking.await
                } else {
                    timeout_at(until, checking).await.unwrap_or_else(|_| late())
                },
            )
        }
    });
    let checked: HashMap<_, _> = stream::iter(checks).buffer_unordered(CONCURRENT_CHECKS).collect().await;
    for (at, state) in checked.iter().filter_map(|(at, state)| Some((at, state.as_ref().ok()?))) {
        tasks[*at].state = *state;
    }
    checked
}
