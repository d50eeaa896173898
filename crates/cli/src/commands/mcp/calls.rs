//! What each tool does, and which agents and tasks a model may reach.

use std::{
    collections::{HashMap, HashSet},
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use a2ax_client::Outcome;
use a2ax_fleet::{ApprovalState, Error, Fleet, Pause, Progress, Sent, SentFilter, TaskHandle, Turn};
use a2ax_proto::Message;
use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::{sync::watch, time::sleep};

use super::{
    catalogue::Call,
    result::{self, Window},
};
use crate::{
    agents::{Directory, Entry, Target, is_address, label},
    args::{Connection, Freshness, Mcp},
    failure::Failure,
    memory,
    output::{Output, excerpt},
    own_token, team,
};

/// Under the minute that many hosts allow a call.
const DEFAULT_WAIT: Duration = Duration::from_secs(50);
const LONGEST_WAIT: Duration = Duration::from_secs(3600);
/// Even a look without waiting must have time to read the task.
const SHORTEST_WAIT: Duration = Duration::from_secs(1);
const MAX_PARALLEL: usize = 100;
/// Who the audit names for a model's answer.
const MODEL: &str = "mcp";

pub struct Tools {
    fleet: Fleet,
    given: Connection,
    /// The only names that are offered, if the user chose some.
    only: Option<HashSet<String>>,
    allow_any_url: bool,
    max_chars: usize,
    /// The profile that each client was made from, so that it is kept until that changes.
    enlisted: Mutex<HashMap<String, Value>>,
    /// The question of each unfinished task that the model was last told, by agent and id.
    told: Mutex<HashMap<(String, String), Pause>>,
    output: Output,
}

type News = watch::Sender<String>;

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

fn refusal(message: impl std::fmt::Display) -> Failure {
    Failure::usage(message, "")
}

impl Tools {
    pub async fn new(mcp: Mcp, output: &Output) -> Result<Self, Failure> {
        let given = mcp.shared.connection();
        let directory = Directory::load(&given)?;
        let only = mcp.agents.iter().map(|reference| Ok(directory.get(reference)?.name.clone()));
        Ok(Self {
            fleet: team::fleet(&memory::journal().await?, &directory.settings.fill(given.clone()))?,
            only: Some(only.collect::<Result<HashSet<_>, Failure>>()?).filter(|names| !names.is_empty()),
            allow_any_url: mcp.allow_any_url,
            max_chars: mcp.max_chars as usize,
            enlisted: Mutex::default(),
            told: Mutex::default(),
            output: output.clone(),
            given,
        })
    }

    pub async fn call(&self, name: &str, arguments: Value, news: &News) -> Result<Value, Failure> {
        let call = serde_json::from_value(json!({name: arguments})).map_err(refusal)?;
        // Read anew, so that an agent that is added or removed needs no restart of the host.
        let mut directory = Directory::load(&self.given)?;
        directory.agents.retain(|entry| self.only.as_ref().is_none_or(|only| only.contains(&entry.name)));
        let whole = Window { offset: 0, length: self.max_chars };
        if let Call::One { message, .. } | Call::Parallel { message, .. } | Call::Reply { message, .. } = &call
            && message.trim().is_empty()
        {
            return Err(refusal("the message is empty"));
        }
        match call {
            Call::Agents { search } => self.list(directory, &search.unwrap_or_default().to_lowercase()).await,
            Call::One { agent, message, context_id, timeout_seconds } => {
                let key = self.agent(&directory, &agent)?;
                let message = Message { context_id: context_id.filter(|id| !id.is_empty()), ..Message::user(message) };
                Ok(self.wait(&key, self.send(&key, message), timeout_seconds, whole, news).await)
            }
            Call::Parallel { agents, message, timeout_seconds } => {
                if !(1..=MAX_PARALLEL).contains(&agents.len()) {
                    return Err(refusal(format_args!("name from 1 to {MAX_PARALLEL} agents")));
                }
                let share = Window { length: (self.max_chars / agents.len()).max(1), ..whole };
                let mut seen = HashSet::new();
                let turns = Vec::from_iter(agents.iter().map(|agent| {
                    let key = self.agent(&directory, agent).and_then(|key| {
                        seen.insert(key.clone())
                            .then_some(key)
                            .ok_or_else(|| refusal("it is named twice, and called once"))
                    });
                    let message = Message::user(message.as_str());
                    async move {
                        match key {
                            Ok(key) => self.wait(&key, self.send(&key, message), timeout_seconds, share, news).await,
                            Err(failure) => result::of_error(&excerpt(agent, 100), &failure.message),
                        }
                    }
                }));
                Ok(json!({"results": join_all(turns).await}))
            }
            Call::Reply { task_id, message, timeout_seconds } => {
                let task = self.task(&directory, &task_id).await?;
                let record = self.fleet.ledger().approval_of(task.agent(), &task_id).await.map_err(Error::from)?;
                if let Some(denied) = record.filter(|record| record.state == ApprovalState::Denied) {
                    return Err(refusal(format_args!("the user denied this: {}", denied.note.unwrap_or_default())));
                }
                let told = lock(&self.told).get(&(task.agent().to_owned(), task_id)).cloned();
                let pause =
                    told.ok_or_else(|| refusal("you were shown no open question of this task; call a2a_task first"))?;
                let answering =
                    async { task.respond_to(pause, MODEL, message).await.map(|()| Sent::Task(task.clone())) };
                Ok(self.wait(task.agent(), answering, timeout_seconds, whole, news).await)
            }
            Call::Task { task_id, offset, timeout_seconds } => {
                let task = self.task(&directory, &task_id).await?;
                let window = Window { offset: offset.unwrap_or_default(), ..whole };
                Ok(self.wait(task.agent(), async { Ok(Sent::Task(task.clone())) }, timeout_seconds, window, news).await)
            }
            Call::Cancel { task_id } => {
                let task = self.task(&directory, &task_id).await?;
                Ok(
                    json!({"agent": label(task.agent()), "task_id": task_id, "status": task.cancel().await?.to_string()}),
                )
            }
        }
    }

    async fn list(&self, mut directory: Directory, search: &str) -> Result<Value, Failure> {
        directory.check_health(|_| true, Freshness::default(), &self.given).await?;
        let agents = directory.listings().map(|one| {
            let skills = Vec::from_iter(one.about.skills.iter().take(10));
            json!({"name": one.name, "status": one.status, "description": one.about.description, "skills": skills})
        });
        let mut agents: Vec<_> = agents.filter(|agent| agent.to_string().to_lowercase().contains(search)).collect();
        let (total, mut size) = (agents.len(), 0);
        let fitting = agents.iter().take_while(|agent| {
            size += agent.to_string().len();
            size <= self.max_chars
        });
        agents.truncate(fitting.count().max(1));
        let mut result = json!({"agents": agents});
        if agents.len() < total {
            result["next"] = format!("{} more did not fit; narrow the list with search", total - agents.len()).into();
        }
        Ok(result)
    }

    async fn send(&self, key: &str, message: Message) -> Result<Sent, Error> {
        match self.fleet.card(key).await {
            // An agent that was registered by its endpoint has no card to keep fresh.
            Ok(_) | Err(Error::Call(a2ax_client::Error::Setting(_))) => {}
            Err(error) => return Err(error),
        }
        // Apart from the call, so that a task that is named after the wait has ended is remembered too.
        let (fleet, key) = (self.fleet.clone(), key.to_owned());
        tokio::spawn(async move { fleet.send(&key, message).await }).await.unwrap_or(Err(Error::Stopped))
    }

    fn agent(&self, directory: &Directory, reference: &str) -> Result<String, Failure> {
        // Numbers shift, and the model was given none.
        let entry = directory.find(reference)?.filter(|_| reference.trim().parse::<usize>().is_err());
        if entry.is_none() && !(self.allow_any_url && is_address(reference)) {
            return Err(refusal("that is not a registered agent; a2a_agents lists those that can be called"));
        }
        self.enlist(&directory.target(reference, &self.given)?, entry)
    }

    /// Only a whole id will do, so a model reaches only the tasks that it was told of.
    async fn task(&self, directory: &Directory, id: &str) -> Result<TaskHandle, Failure> {
        let unknown = || refusal("there is no such task; give the task_id of an earlier result");
        let filter = SentFilter { id_prefix: Some(id.to_owned()), ..SentFilter::default() };
        let mut matches = self.fleet.journal().tasks(filter).await?;
        matches.retain(|task| task.id == id);
        if matches.len() > 1 {
            return Err(refusal(
                "several agents have a task with that id, so the user must handle it with `a2ax task`",
            ));
        }
        let target = directory.remembered(&matches.pop().ok_or_else(unknown)?.agent, &self.given)?;
        let entry = target.connection.agent.as_ref().map(|name| directory.get(name)).transpose()?;
        if entry.is_none() && !self.allow_any_url {
            return Err(unknown());
        }
        Ok(self.fleet.task(&self.enlist(&target, entry)?, id).await?)
    }

    fn enlist(&self, target: &Target, entry: Option<&Entry>) -> Result<String, Failure> {
        // The user's own server may have started or stopped since the last call.
        let own_token = own_token::find(target.connection.address()?).map(|own| own.token);
        let (key, profile) = (target.key()?, json!([entry.map(|entry| &entry.profile), own_token]));
        let mut enlisted = lock(&self.enlisted);
        if entry.is_none() || enlisted.get(&key) != Some(&profile) {
            // The token of the user's own server is for the agents that they registered.
            let connection = Connection { anonymous: entry.is_none(), ..target.connection.clone() };
            team::enlist(
                &self.fleet,
                &Target { name: target.name.clone(), connection, flags: Vec::new(), is_addressed: false },
                &self.output,
            )?;
            enlisted.insert(key.clone(), profile);
        }
        Ok(key)
    }

    async fn wait(
        &self,
        key: &str,
        sending: impl Future<Output = Result<Sent, Error>>,
        seconds: Option<f64>,
        window: Window,
        news: &News,
    ) -> Value {
        let limit = seconds.map_or(DEFAULT_WAIT, |seconds| {
            Duration::from_secs_f64(seconds.clamp(SHORTEST_WAIT.as_secs_f64(), LONGEST_WAIT.as_secs_f64()))
        });
        let name = label(key);
        let turn = Turn::of(sending, sleep(limit), |progress| {
            let said = match progress {
                Progress::Sending => "waiting".into(),
                Progress::Event(event) => event.progress(),
                Progress::Ended(_) => "done".into(),
            };
            news.send_replace(format!("{name}: {}", excerpt(&said, 200)));
        });
        let turn = turn.await;
        if let Ok(Outcome::Task(task)) = &turn.result {
            let (mut told, task_key) = (lock(&self.told), (key.to_owned(), task.id.clone()));
            match task.status.state.is_paused() {
                true => told.insert(task_key, Pause::of(task)),
                false => told.remove(&task_key),
            };
        }
        result::of_turn(&name, turn, window)
    }
}
