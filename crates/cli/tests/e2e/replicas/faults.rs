//! Three hubs under load, while they are killed, frozen and stopped and Postgres crashes.
//! `A2AX_FAULT_SEED` picks other faults and jobs.

use std::{
    cell::Cell,
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use a2ax_proto::{Event, TaskState, approval::Verdict};
use a2ax_store::{AuditLog, Entry, Postgres, Query, Scope, TaskIndex, TaskLog};
use futures_util::{StreamExt, future::join_all, stream::FuturesUnordered};
use rustix::process::{Signal, kill_process};
use tokio::time::sleep;

use super::{
    cluster::Cluster,
    eventually,
    history::{Broken, History, Told},
    hubs::{CALLER, Door, FORWARDED, LOCAL, Surroundings},
    load::{Balancer, Job, Plan},
};
use crate::support::served::Served;

const JOB_EVERY: Duration = Duration::from_millis(150);
/// On a slow machine the load eases rather than piles up.
const MAX_OPEN_JOBS: usize = 40;

type NextJob = fn(String, &mut fastrand::Rng) -> Job;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fault {
    Kill,
    Freeze,
    Terminate,
    CrashPostgres,
    /// Postgres crashes too before the others have taken over.
    KillAndCrash,
}

struct Stage<'a> {
    cluster: Cluster,
    hubs: Vec<Served>,
    around: &'a Surroundings,
    balancer: &'a Balancer,
}

impl Stage<'_> {
    /// Gives the jobs that it began on the victim, so that there was something to take over.
    async fn strike(&mut self, fault: Fault, victim: usize, round: usize, outage: Duration) -> Vec<Job> {
        if fault == Fault::CrashPostgres {
            self.crash_postgres(outage).await;
            return Vec::new();
        }
        let job = |agent| Job { key: format!("{agent}-{round}"), agent, lines: 50, plan: Plan::Finish, copies: 1 };
        let (jobs, door) = ([FORWARDED, LOCAL].map(job), Door::to(&self.hubs[victim]));
        let begin = async |job: &Job| {
            eventually("a first chunk", async || {
                let outcome = door.agent(job.agent).send_message(job.request(&self.around.webhook)).await.ok()?;
                outcome.task().filter(|task| !task.artifacts.is_empty() || task.status.state.is_terminal()).map(drop)
            })
            .await;
        };
        join_all(jobs.iter().map(begin)).await;
        let holders = format!("SELECT coalesce(max(holder), -1) FROM a2ax.tasks WHERE id IN (
                                   SELECT task FROM a2ax.entries WHERE position('\"{FORWARDED}-{round}\"' IN body) > 0)");
        let held = format!("SELECT count(*) FROM a2ax.tasks WHERE holder = {}", self.cluster.number(&holders).await);

        let signal = match fault {
            Fault::Freeze => Signal::STOP,
            Fault::Terminate => Signal::TERM,
            _ => Signal::KILL,
        };
        // A frozen one stays in the balancer, and finds requests waiting when it wakes.
        if fault != Fault::Freeze {
            self.balancer.doors.lock().unwrap()[victim] = None;
        }
        kill_process(self.hubs[victim].pid(), signal).unwrap();
        if fault == Fault::KillAndCrash {
            self.crash_postgres(outage).await;
        }
        eventually("a takeover", async || (self.cluster.number(&held).await == 0).then_some(())).await;
        if fault == Fault::Freeze {
            kill_process(self.hubs[victim].pid(), Signal::CONT).unwrap();
        } else {
            self.hubs[victim].process.wait().await.unwrap();
            self.hubs[victim] = self.around.hub(&self.cluster.url()).await;
            self.balancer.doors.lock().unwrap()[victim] = Some(Door::to(&self.hubs[victim]));
        }
        jobs.into()
    }

    async fn crash_postgres(&mut self, outage: Duration) {
        self.cluster.crash();
        sleep(outage).await;
        self.cluster.resume().await;
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn no_fault_breaks_a_promise() {
    use Fault::*;
    let seed = std::env::var("A2AX_FAULT_SEED").map_or(1, |seed| seed.parse().unwrap());
    let faults = vec![Kill, Freeze, Terminate, CrashPostgres, CrashPostgres, KillAndCrash];
    let (histories, reattached) = play(Cluster::start().await, faults, seed, Job::random).await;
    let broken: Vec<_> = histories.iter().filter(|history| !history.broken().is_empty()).collect();
    let summary: Vec<_> = broken.iter().map(|history| (&history.told.job.key, history.broken())).collect();
    assert!(broken.is_empty(), "seed {seed}: {summary:?}\nThe first of them: {:?}", broken[0]);

    let ended = |state| {
        let is = |history: &&History| history.stored[0].1.last().and_then(Event::status).unwrap().state == state;
        histories.iter().filter(is).count()
    };
    let [completed, failed, canceled] = [TaskState::Completed, TaskState::Failed, TaskState::Canceled].map(ended);
    let approved: usize = histories.iter().map(|history| history.audited_approvals).sum();
    println!(
        "{completed} completed, {failed} failed, {canceled} canceled, {approved} approved, {reattached} reattached"
    );
    assert!([completed, failed, canceled, approved, reattached].iter().all(|count| *count > 0), "a case never arose");
}

/// The fence is cut out of the test's own database, so the product needs no switch for it.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn without_the_fence_a_freeze_breaks_promises() {
    const FENCE: &str = r"head.state NOT IN \(3, 4, 5, 7\)\s+AND head.seq = coalesce\(_expects\[i\], head.seq\)";
    // The woken replica may read of the takeover before it writes, and then it harms nothing.
    for seed in 1..=5 {
        let cluster = Cluster::start().await;
        Postgres::connect(&cluster.url()).await.unwrap();
        let unfenced = format!("regexp_replace(pg_get_functiondef('a2ax.append'::regproc), '{FENCE}', 'true')");
        cluster.run(&format!("DO $$ BEGIN EXECUTE {unfenced}; END $$")).await;

        // The fence also decides between answers and cancels, which would hide what the freeze did.
        let undisturbed: NextJob = |key, random| Job { plan: Plan::Finish, ..Job::random(key, random) };
        let (histories, _) = play(cluster, vec![Fault::Freeze], seed, undisturbed).await;
        let broken: BTreeSet<_> = histories.iter().flat_map(History::broken).collect();
        println!("seed {seed}: {broken:?}");
        if broken.contains(&Broken::ChunkMissingOrDoubled) || broken.contains(&Broken::NotOneFinalState) {
            return;
        }
    }
    panic!("the checker noticed nothing");
}

/// Keeps three hubs under load through the faults, in an order that the seed picks, and [`gather`]s.
async fn play(cluster: Cluster, mut faults: Vec<Fault>, seed: u64, next_job: NextJob) -> (Vec<History>, usize) {
    let mut random = fastrand::Rng::with_seed(seed);
    let (url, around, balancer) = (cluster.url(), Surroundings::start().await, Balancer::default());
    let hubs = join_all((0..3).map(|_| around.hub(&url))).await;
    *balancer.doors.lock().unwrap() = [0, 1, 2].map(|at| Some(Door::to(&hubs[at])));
    let mut stage = Stage { cluster, hubs, around: &around, balancer: &balancer };

    let (striking, mut job_random) = (Cell::new(true), random.fork());
    let faults = async {
        let mut begun = Vec::new();
        random.shuffle(&mut faults);
        for (round, fault) in faults.into_iter().enumerate() {
            sleep(Duration::from_millis(random.u64(500..2000))).await;
            let (victim, outage) = (random.usize(0..3), Duration::from_millis(random.u64(0..2000)));
            println!("seed {seed}: {fault:?}, replica {victim}");
            begun.extend(stage.strike(fault, victim, round, outage).await);
        }
        striking.set(false);
        join_all(begun.into_iter().map(|job| job.run(&balancer, &around.webhook))).await
    };
    let load = async {
        let (mut open, mut told, mut pace) = (FuturesUnordered::new(), Vec::new(), tokio::time::interval(JOB_EVERY));
        pace.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        while striking.get() {
            tokio::select! {
                Some(done) = open.next() => told.push(done),
                _ = pace.tick(), if open.len() < MAX_OPEN_JOBS => {
                    let job = next_job(format!("job-{}", told.len() + open.len()), &mut job_random);
                    open.push(job.run(&balancer, &around.webhook));
                }
            }
        }
        told.extend(open.collect::<Vec<_>>().await);
        told
    };
    let (begun, told) = tokio::join!(faults, load);

    let unfinished = "SELECT (SELECT count(holder) FROM a2ax.tasks) + (SELECT count(due) FROM a2ax.webhooks)";
    eventually("the last run and push", async || (stage.cluster.number(unfinished).await == 0).then_some(())).await;
    gather(&url, &around, [begun, told].concat()).await
}

/// Puts each job beside what the store, the agents and the webhook have on it. Also counts the
/// tasks that were taken over and went on to complete.
async fn gather(url: &str, around: &Surroundings, told: Vec<Told>) -> (Vec<History>, usize) {
    let store = Postgres::connect(url).await.unwrap();
    let (mut stored, mut reattached) = (HashMap::<String, Vec<_>>::new(), 0);
    for scope in [FORWARDED, LOCAL].map(|agent| Scope::new(agent, "", CALLER)) {
        let page = store.list(&scope, Query { hidden: true, limit: usize::MAX, ..Query::default() }).await.unwrap();
        assert_eq!(page.total, page.tasks.len() as u64);
        // One that never became visible was turned down, and its message was sent again.
        for snapshot in page.tasks.into_iter().filter(|snapshot| snapshot.is_visible()) {
            let (key, mut log) = (scope.task(&*snapshot.task.id), Vec::new());
            while let Some(batch) = store.read(&key, log.len() as u64).await.unwrap() {
                log.extend(batch.entries.iter().cloned());
            }
            reattached +=
                usize::from(snapshot.task.status.state == TaskState::Completed && log.contains(&Entry::Adopted));
            let events = log.iter().filter_map(Entry::to_event).collect();
            stored.entry(snapshot.task.history[0].message_id.clone()).or_default().push((snapshot.task.id, events));
        }
    }
    let (runs, audit) = (around.runs(), store.audit(None, usize::MAX).await.unwrap());
    let history = |told: Told| {
        let (key, task) = (&told.job.key, &told.views[0].id);
        let approvals =
            audit.iter().filter(|line| line.outcome == Verdict::Approved && line.task_id.as_ref() == Some(task));
        History {
            stored: stored.remove(key).unwrap_or_default(),
            runs: [key.clone(), format!("{key} answered")].map(|key| runs.iter().filter(|run| **run == key).count()),
            audited_approvals: approvals.count(),
            pushes: around.pushes(task),
            told,
        }
    };
    (told.into_iter().map(history).collect(), reattached)
}
