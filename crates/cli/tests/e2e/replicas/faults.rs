//! Hubs under load, while they are killed, frozen and stopped, their store fails and their agent comes and goes.
//! `A2AX_FAULT_SEED` picks other faults and jobs, and `A2AX_FAULT_ROUNDS` how often each fault strikes.

use std::{
    cell::Cell,
    collections::{BTreeSet, HashMap},
    env,
    time::Duration,
};

use a2ax_proto::{Event, TaskState, approval::Verdict};
use a2ax_store::{Entry, Postgres, Query, Scope, Store};
use futures_util::{StreamExt, future::join_all, stream::FuturesUnordered};
use tokio::time::sleep;

use super::{
    cluster::Cluster,
    eventually,
    history::{Broken, History, Told},
    hubs::{AGENTS, CALLER, Surroundings},
    load::{Balancer, Job, Plan},
    small_disk::SmallDisk,
    stage::{Fault, Stage, Storage},
};

const JOB_EVERY: Duration = Duration::from_millis(150);
/// On a slow machine the load eases rather than piles up.
const MAX_OPEN_JOBS: usize = 30;

type NextJob = fn(String, &mut fastrand::Rng) -> Job;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn no_fault_breaks_a_promise_on_postgres() {
    no_fault_breaks_a_promise(Storage::Postgres(Cluster::start().await)).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn no_fault_breaks_a_promise_on_sqlite() {
    no_fault_breaks_a_promise(Storage::Sqlite(SmallDisk::mount().await)).await;
}

async fn no_fault_breaks_a_promise(storage: Storage) {
    use Fault::*;
    let seed = env::var("A2AX_FAULT_SEED").map_or(1, |seed| seed.parse().unwrap());
    let rounds = env::var("A2AX_FAULT_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    let faults = [Kill, Freeze, Terminate, StoreFails, KillAndStoreFails, AgentDown, AgentFreezes].repeat(rounds);
    let (histories, reattached) = play(storage, faults, seed, Job::random).await;

    let broken: Vec<_> = histories.iter().filter(|history| !history.broken().is_empty()).collect();
    let summary: Vec<_> = broken.iter().map(|history| (&history.told.job.key, history.broken())).collect();
    assert!(broken.is_empty(), "seed {seed}: {summary:?}\nThe first of them: {:?}", broken[0]);
    for history in &histories {
        let other = histories.iter().find(|other| history.is_out_of_turn_with(other));
        assert!(other.is_none(), "seed {seed}: out of turn:\n{history:?}\n{other:?}");
    }

    let count = |is: &dyn Fn(&History) -> bool| histories.iter().filter(|history| is(history)).count();
    let ended = |state| count(&|history| history.stored[0].1.last().and_then(Event::status).unwrap().state == state);
    let cases = [
        ("completed", ended(TaskState::Completed)),
        ("failed", ended(TaskState::Failed)),
        ("canceled", ended(TaskState::Canceled)),
        ("approved", count(&|history| history.audited_approvals > 0)),
        ("queued", count(&History::was_queued)),
        ("started again", count(&|history| history.runs[0] > 1)),
        ("reattached", reattached),
    ];
    println!("{cases:?}");
    assert!(cases.iter().all(|(_, count)| *count > 0), "a case never arose");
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
        let (histories, _) = play(Storage::Postgres(cluster), vec![Fault::Freeze], seed, undisturbed).await;
        let broken: BTreeSet<_> = histories.iter().flat_map(History::broken).collect();
        println!("seed {seed}: {broken:?}");
        if broken.contains(&Broken::ChunkMissingOrDoubled) || broken.contains(&Broken::NotOneFinalState) {
            return;
        }
    }
    panic!("the checker noticed nothing");
}

/// Keeps the hubs under load through the faults, in an order that the seed picks, and [`gather`]s.
async fn play(storage: Storage, mut faults: Vec<Fault>, seed: u64, next_job: NextJob) -> (Vec<History>, usize) {
    let mut random = fastrand::Rng::with_seed(seed);
    let (around, balancer) = (Surroundings::start().await, Balancer::default());
    let mut stage = Stage::set(storage, &around, &balancer).await;

    let (striking, mut job_random) = (Cell::new(true), random.fork());
    let faults = async {
        let mut begun = Vec::new();
        random.shuffle(&mut faults);
        for (round, fault) in faults.into_iter().enumerate() {
            sleep(Duration::from_millis(random.u64(0..1000))).await;
            let victim = random.usize(0..stage.hubs.len());
            let outage = Duration::from_millis(random.u64(200..2000));
            println!("seed {seed}: {fault:?}, hub {victim}, for {outage:?}");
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

    let store = eventually("the last run and push", async || {
        let store = stage.store().await;
        is_at_rest(&*store, &around).await.then_some(store)
    });
    gather(&*store.await, &around, [begun, told].concat()).await
}

/// Whether every task has ended, those that no caller heard of too, and the webhook has heard so.
async fn is_at_rest(store: &dyn Store, around: &Surroundings) -> bool {
    for scope in AGENTS.map(|agent| Scope::new(agent, "", CALLER)) {
        let page = store.list(&scope, Query { hidden: true, limit: usize::MAX, ..Query::default() }).await.unwrap();
        for snapshot in page.tasks {
            let pushes = around.pushes(&snapshot.task.id);
            if !pushes.iter().filter_map(Event::status).any(|status| status.state.is_terminal()) {
                return false;
            }
        }
    }
    true
}

/// Puts each job beside what the store, the agents and the webhook have on it. Also counts the
/// tasks that were taken over and went on to complete.
async fn gather(store: &dyn Store, around: &Surroundings, told: Vec<Told>) -> (Vec<History>, usize) {
    let (mut stored, mut reattached) = (HashMap::<String, Vec<_>>::new(), 0);
    for scope in AGENTS.map(|agent| Scope::new(agent, "", CALLER)) {
        let page = store.list(&scope, Query { hidden: true, limit: usize::MAX, ..Query::default() }).await.unwrap();
        assert_eq!(page.total, page.tasks.len() as u64);
        for snapshot in page.tasks {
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
        let audited = |verdict| {
            audit.iter().filter(|line| line.outcome == verdict && line.task_id.as_ref() == Some(task)).count()
        };
        History {
            stored: stored.remove(key).unwrap_or_default(),
            runs: [key.clone(), format!("{key} answered")].map(|key| runs.iter().filter(|run| **run == key).count()),
            audited_approvals: audited(Verdict::Approved),
            undelivered_approvals: audited(Verdict::ResumeFailed),
            pushes: around.pushes(task),
            told,
        }
    };
    (told.into_iter().map(history).collect(), reattached)
}
