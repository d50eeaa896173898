//! One queue for several replicas.

use std::sync::{Arc, Mutex};

use a2ax_client::Client;
use a2ax_proto::{Message, Task, TaskState};
use a2ax_server::{Agent, AgentCard, AgentError, AgentOptions, Outcome, Run};
use a2ax_store::Postgres;
use a2ax_testkit::Harness;
use futures_util::future::join_all;
use tempfile::tempdir;

use super::{cluster::Cluster, eventually};
use crate::support::served::Served;

/// Notes when each of its runs begins and ends. `hold` runs until it is canceled.
#[derive(Clone)]
struct Noting {
    notes: Arc<Mutex<Vec<String>>>,
    slots: usize,
}

impl Agent for Noting {
    fn card(&self) -> AgentCard {
        a2ax_server::card("noting", "Notes its runs")
    }

    fn traits(&self) -> AgentOptions {
        AgentOptions { max_runs: Some(self.slots), one_turn_at_a_time: true, ..AgentOptions::default() }
    }

    async fn run(&self, run: Run) -> Result<Outcome, AgentError> {
        if run.text() == "hold" {
            return run.unless_stopped(std::future::pending()).await?;
        }
        self.notes.lock().unwrap().push(format!("{} begins", run.text()));
        // A commit takes long enough for another run to begin meanwhile, if it could.
        run.save("halfway").await?;
        self.notes.lock().unwrap().push(format!("{} ends", run.text()));
        Ok(Outcome::answer(run.text()))
    }
}

async fn two_replicas(cluster: &Cluster, agent: &Noting) -> Vec<Harness> {
    let replica = async |_| {
        let store = Postgres::connect(&cluster.url()).await.unwrap();
        let harness = Harness::setup(agent.clone()).store(Arc::new(store)).start().unwrap();
        harness.server().ready().await;
        harness
    };
    join_all([0, 1].map(replica)).await
}

async fn start(client: &Client, message: impl Into<Message>) -> Task {
    client.start(message.into()).await.unwrap().task().unwrap().clone()
}

async fn end_of(client: &Client, task: &Task) -> Task {
    client.watch_task(&*task.id).outcome().await.unwrap().task().unwrap().clone()
}

#[tokio::test]
async fn a_replica_with_a_free_slot_takes_what_waits_at_a_busy_one() {
    let cluster = Cluster::start().await;
    let agent = Noting { notes: Arc::default(), slots: 1 };
    let replicas = two_replicas(&cluster, &agent).await;
    start(replicas[0].client(), "hold").await;

    let waited = replicas[0].client().send_message("waits").await.unwrap();

    assert_eq!(waited.answer(), "waits");
}

#[tokio::test]
async fn replicas_that_race_for_one_queue_run_each_message_once() {
    let cluster = Cluster::start().await;
    let agent = Noting { notes: Arc::default(), slots: 4 };
    let replicas = two_replicas(&cluster, &agent).await;

    let sent = join_all((0..200).map(|job| replicas[job % 2].client().send_message(job.to_string()))).await;

    for (job, outcome) in sent.into_iter().enumerate() {
        assert_eq!(outcome.unwrap().answer(), job.to_string());
    }
    assert_eq!(agent.notes.lock().unwrap().len(), 2 * 200);
    assert_eq!(cluster.number("SELECT count(*) FROM a2ax.queue").await, 0);
    assert_eq!(cluster.number("SELECT deadlocks FROM pg_stat_database WHERE datname = current_database()").await, 0);
}

#[tokio::test]
async fn a_conversations_turns_keep_their_order_across_replicas() {
    let cluster = Cluster::start().await;
    let agent = Noting { notes: Arc::default(), slots: 8 };
    let replicas = two_replicas(&cluster, &agent).await;
    let mut last = start(replicas[0].client(), "hold").await;
    let held = last.clone();
    for turn in 0..20 {
        if turn == 10 {
            replicas[1].client().cancel_task(&*held.id).await.unwrap();
        }
        let message = Message { context_id: Some(held.context_id.clone()), ..Message::user(turn.to_string()) };
        last = start(replicas[turn % 2].client(), message).await;
    }

    end_of(replicas[0].client(), &last).await;

    let expected: Vec<_> = (0..20).flat_map(|turn| [format!("{turn} begins"), format!("{turn} ends")]).collect();
    assert_eq!(*agent.notes.lock().unwrap(), expected);
}

#[cfg(unix)]
#[tokio::test]
async fn a_replica_leaves_the_tasks_of_an_agent_that_it_lacks_to_one_that_has_it() {
    let cluster = Cluster::start().await;
    let home = tempdir().unwrap();
    let upstream = Served::start(home.path(), &["mock"]).await;
    let hub = async |names: &[&str]| {
        let upstreams = names.iter().map(|name| format!("--upstream={name}={}", upstream.url));
        let flags: Vec<_> = upstreams.chain([format!("--store={}", cluster.url()), "--max-runs=2".into()]).collect();
        let arguments: Vec<_> = ["serve", "--no-auth"].into_iter().chain(flags.iter().map(String::as_str)).collect();
        Served::start(home.path(), &arguments).await
    };
    let added_agent = |hub: &Served| Client::new(format!("{}/agents/added", hub.root())).unwrap();
    let _old = hub(&["known"]).await;
    let mut new = hub(&["known", "added"]).await;
    let running = start(&added_agent(&new), "chunks 40").await;
    let queued = start(&added_agent(&new), "echo queued").await;
    assert_eq!(queued.status.state, TaskState::Submitted);

    rustix::process::kill_process(new.pid(), rustix::process::Signal::TERM).unwrap();
    new.process.wait().await.unwrap();
    let handed_on = "SELECT count(*) FROM a2ax.queue WHERE since IS NOT NULL";
    eventually("the old replica to see both", async || (cluster.number(handed_on).await == 2).then_some(())).await;
    let next = hub(&["known", "added"]).await;

    assert_eq!(end_of(&added_agent(&next), &running).await.status.state, TaskState::Completed);
    assert_eq!(end_of(&added_agent(&next), &queued).await.answer(), "queued");
}
