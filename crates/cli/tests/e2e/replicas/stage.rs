//! Hubs on a store, and the faults that can strike them.

use std::{sync::Arc, time::Duration};

use a2ax_store::{Postgres, Sqlite, Store};
use futures_util::future::join_all;
use rustix::process::{Signal, kill_process};
use tokio::time::sleep;

use super::{
    cluster::Cluster,
    eventually,
    hubs::{AGENTS, Door, Surroundings},
    link::Condition,
    load::{Balancer, Job},
    small_disk::SmallDisk,
};
use crate::support::{BINARY, run, served::Served};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Kill,
    Freeze,
    Terminate,
    /// Postgres crashes, or SQLite's disk fills up.
    StoreFails,
    /// The store fails too, before the killed hub's tasks are taken over.
    KillAndStoreFails,
    AgentDown,
    AgentFreezes,
}

pub enum Storage {
    /// Shared by three hubs.
    Postgres(Cluster),
    /// Used by one hub.
    Sqlite(SmallDisk),
}

impl Storage {
    fn url(&self) -> String {
        match self {
            Self::Postgres(cluster) => cluster.url(),
            Self::Sqlite(disk) => format!("sqlite:{}/tasks.db", disk.mount.path().display()),
        }
    }

    async fn hub(&self, around: &Surroundings) -> Served {
        match self {
            Self::Postgres(_) => around.hub(&self.url()).await,
            Self::Sqlite(disk) => around.hub_by(disk.command().arg(BINARY), &self.url()).await,
        }
    }

    fn fail(&mut self) {
        match self {
            Self::Postgres(cluster) => cluster.crash(),
            Self::Sqlite(disk) => disk.fill(),
        }
    }

    async fn recover(&mut self) {
        match self {
            Self::Postgres(cluster) => cluster.resume().await,
            Self::Sqlite(disk) => disk.free(),
        }
    }
}

pub struct Stage<'a> {
    storage: Storage,
    pub hubs: Vec<Served>,
    around: &'a Surroundings,
    balancer: &'a Balancer,
}

impl<'a> Stage<'a> {
    pub async fn set(storage: Storage, around: &'a Surroundings, balancer: &'a Balancer) -> Self {
        let count = if matches!(storage, Storage::Postgres(_)) { 3 } else { 1 };
        let hubs = join_all((0..count).map(|_| storage.hub(around))).await;
        *balancer.doors.lock().unwrap() = hubs.iter().map(Door::to).collect();
        Self { storage, hubs, around, balancer }
    }

    /// Gives the jobs that it began first, so that the fault had something to strike.
    pub async fn strike(&mut self, fault: Fault, victim: usize, round: usize, outage: Duration) -> Vec<Job> {
        let jobs = self.begin_jobs(victim, round).await;
        match fault {
            Fault::Kill => self.replace(victim, Signal::KILL, None).await,
            Fault::KillAndStoreFails => self.replace(victim, Signal::KILL, Some(outage)).await,
            Fault::Terminate => self.replace(victim, Signal::TERM, None).await,
            Fault::Freeze => self.freeze(victim, outage).await,
            Fault::StoreFails => {
                self.storage.fail();
                sleep(outage).await;
                self.storage.recover().await;
            }
            Fault::AgentDown => self.disturb_agent(Condition::Down, outage).await,
            Fault::AgentFreezes => self.disturb_agent(Condition::Frozen, outage).await,
        }
        jobs
    }

    async fn begin_jobs(&self, victim: usize, round: usize) -> Vec<Job> {
        let door = Door::to(&self.hubs[victim]);
        let jobs = AGENTS.map(|agent| Job::plain(format!("{agent}-{round}"), agent, 15));
        let begin = async |job: &Job| {
            eventually("a first chunk", async || {
                let outcome = door.agent(job.agent).send_message(job.request(&self.around.webhook)).await.ok()?;
                outcome.task().filter(|task| !task.artifacts.is_empty() || task.status.state.is_terminal()).map(drop)
            })
            .await;
        };
        join_all(jobs.iter().map(begin)).await;
        jobs.into()
    }

    async fn replace(&mut self, victim: usize, signal: Signal, store_outage: Option<Duration>) {
        kill_process(self.hubs[victim].pid(), signal).unwrap();
        self.hubs[victim].process.wait().await.unwrap();
        if let Some(outage) = store_outage {
            self.storage.fail();
            sleep(outage).await;
        }
        // A hub must start on a full disk, but cannot without its database.
        let recovers_first = matches!(self.storage, Storage::Postgres(_));
        if store_outage.is_some() && recovers_first {
            self.storage.recover().await;
        }
        self.hubs[victim] = self.storage.hub(self.around).await;
        self.balancer.doors.lock().unwrap()[victim] = Door::to(&self.hubs[victim]);
        if store_outage.is_some() && !recovers_first {
            self.storage.recover().await;
        }
    }

    /// The hub stays in the balancer, and finds requests waiting when it wakes. Among replicas it wakes
    /// only after the others have taken over its tasks.
    async fn freeze(&self, victim: usize, outage: Duration) {
        kill_process(self.hubs[victim].pid(), Signal::STOP).unwrap();
        sleep(outage).await;
        if let Storage::Postgres(cluster) = &self.storage {
            let frozen_at = cluster.number("SELECT extract(epoch FROM now())::bigint + 1").await;
            let left = format!(
                "SELECT (SELECT count(*) FROM a2ax.replicas WHERE seen < to_timestamp({frozen_at}))
                      + (SELECT count(*) FROM a2ax.tasks WHERE holder NOT IN (SELECT id FROM a2ax.replicas))"
            );
            let taken_over = async || (cluster.number(&left).await == 0).then_some(());
            eventually("a takeover", taken_over).await;
        }
        kill_process(self.hubs[victim].pid(), Signal::CONT).unwrap();
    }

    async fn disturb_agent(&self, condition: Condition, outage: Duration) {
        self.around.link.set(condition);
        sleep(outage).await;
        self.around.link.set(Condition::Up);
    }

    /// The store as it stands. A SQLite file is read from a backup, since its hub has it open.
    pub async fn store(&self) -> Arc<dyn Store> {
        match &self.storage {
            Storage::Postgres(cluster) => Arc::new(Postgres::connect(&cluster.url()).await.unwrap()),
            Storage::Sqlite(disk) => {
                let copy = self.around.folder.path().join(format!("copy-{}.db", fastrand::u64(..)));
                let target = format!("sqlite:{}", copy.display());
                run(disk.command().args([BINARY, "store", "copy", &self.storage.url(), &target]), b"").await.exits(0);
                Arc::new(Sqlite::open(copy).await.unwrap())
            }
        }
    }
}
