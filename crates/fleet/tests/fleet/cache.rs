use std::sync::{Arc, Mutex};

use a2ax_client::Outcome;
use a2ax_fleet::{
    Cache, Error,
    cache::{Key, Limits, Tag, Value},
};
use a2ax_proto::{Artifact, ArtifactUpdate, Event, TaskState};
use a2ax_server::{Agent, AgentCard, AgentError, Run};
use a2ax_testkit::{Fault, Gate, Script};
use futures_util::{FutureExt, TryStreamExt};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

use crate::*;

async fn finished(fleet: &Fleet) -> (TaskHandle, Key) {
    let task = start(fleet).await;
    let artifact = Key::artifact("a", &task.id(), &task.result().await.unwrap().artifacts[0].artifact_id);
    (task, artifact)
}

#[tokio::test(start_paused = true)]
async fn an_equal_write_tells_nobody_and_renews_the_age() {
    let agent = Script::new().chunk("a").chunk("b").in_process().unwrap();
    let fleet = fleet(&agent);
    fleet.card("a").await.unwrap();
    let (task, artifact) = finished(&fleet).await;
    task.refresh().await.unwrap();
    let keys = [Key::card("a"), task.key(), artifact];
    let mut subscriptions = keys.clone().map(|key| fleet.cache().subscribe(key));
    assert!(subscriptions.iter_mut().all(|updates| updates.next().now_or_never().unwrap().unwrap().is_some()));
    pass(31).await;
    assert_eq!(keys.each_ref().map(|key| fleet.cache().info(key).unwrap().stale), [true, false, false]);

    fleet.refresh_card("a").await.unwrap();
    task.refresh().await.unwrap();
    assert!(subscriptions.iter_mut().all(|updates| updates.next().now_or_never().is_none()));
    assert!(keys.iter().all(|key| fleet.cache().info(key).unwrap().age.is_zero()));
}

#[tokio::test(start_paused = true)]
async fn invalidating_marks_and_tells_without_removing_and_revalidating_fetches_what_is_in_use() {
    let agent = Script::echo().in_process().unwrap();
    let fleet =
        builder(&agent).client("b", agent.client_builder()).revalidate_every(Duration::from_secs(10)).build().unwrap();
    let ((held, artifact), unheld) = (finished(&fleet).await, finished(&fleet).await.0.key());
    fleet.card("b").await.unwrap();
    let mut updates = fleet.cache().subscribe(artifact.clone()).skip(1);
    assert!(updates.next().now_or_never().is_none());

    fleet.cache().invalidate(Tag::Agent("a".into()));
    assert!(updates.next().await.unwrap().unwrap().stale && fleet.cache().get(&artifact).is_some());
    assert!(!updates.next().await.unwrap().unwrap().stale);
    assert_eq!(
        [held.key(), unheld, Key::card("b")].map(|key| fleet.cache().info(&key).unwrap().stale),
        [false, true, false]
    );
}

#[tokio::test(start_paused = true)]
async fn an_evicted_artifact_is_named_fetched_again_or_an_error_but_never_empty() {
    let agent = Script::echo().in_process().unwrap();
    let fleet = fleet(&agent);
    let (task, key) = finished(&fleet).await;
    let Key::Artifact(.., id) = &key else { unreachable!() };
    assert_eq!(task.detach_artifact(id).unwrap().text(), "echo: go");
    assert_eq!((task.snapshot().task.artifacts.len(), task.snapshot().missing), (0, vec![id.clone()]));
    assert!(fleet.cache().get(&key).is_none() && fleet.cache().info(&key).unwrap().evicted);
    assert_eq!(task.result().await.unwrap().answer(), "echo: go");

    agent.inject(Fault::unreachable().always());
    assert!(
        task.result().await.is_err()
            && task.artifact(id).await.is_err()
            && task.read_artifact(id).try_next().await.is_err()
    );
    agent.heal();
    assert_eq!(task.read_artifact(id).try_next().await.unwrap().unwrap().artifact.text(), "echo: go");
    assert!(task.snapshot().missing.is_empty() && task.artifact("no such").await.unwrap().is_none());
}

#[tokio::test(start_paused = true)]
async fn a_reader_whose_artifact_is_evicted_as_it_grows_gets_an_error_and_no_tail() {
    let gate = Gate::new();
    let agent = Script::new().chunk("head").wait(&gate).chunk("tail").in_process().unwrap();
    let task = start(&fleet(&agent)).await;
    pass(1).await;
    let mut chunks = task.read_artifact(&task.outline().missing[0]);
    chunks.try_next().await.unwrap();
    task.evict_artifacts();
    gate.open();
    assert!(matches!(chunks.try_next().await, Err(Error::Evicted(_))));
    assert_eq!(task.result().await.unwrap().answer(), "headtail");
}

#[tokio::test(start_paused = true)]
async fn the_cache_stays_within_its_bytes_and_gives_up_unheld_tasks_first() {
    let (agent, max_bytes) = (Script::new().chunk("x".repeat(100_000)).in_process().unwrap(), 1_000_000);
    let fleet = builder(&agent).cache(Cache::new(Limits { max_bytes, ..Limits::default() })).build().unwrap();
    let mut held = vec![finished(&fleet).await.0];
    for _ in 0..30 {
        finished(&fleet).await;
        pass(1).await;
        assert!(fleet.cache().bytes() <= max_bytes);
    }
    assert!(held[0].snapshot().missing.is_empty());
    for _ in 0..30 {
        held.push(finished(&fleet).await.0);
        assert!(fleet.cache().bytes() <= max_bytes);
    }
    assert_eq!((held[0].snapshot().missing.len(), held[0].result().await.unwrap().answer().len()), (1, 100_000));

    drop(held);
    pass(400).await;
    assert_eq!((fleet.cache().entries(), fleet.cache().bytes()), (vec![], 0));
}

#[tokio::test(start_paused = true)]
async fn clearing_keeps_a_held_task_and_partitions_see_nothing_of_each_other() {
    let (agent, cache) = (Script::echo().in_process().unwrap(), Cache::default());
    let [ada, bob] = ["ada", "bob"].map(|name| builder(&agent).cache(cache.partition(name)).build().unwrap());
    let ((held, artifact), _, (other, _)) = (finished(&ada).await, finished(&ada).await.1, finished(&bob).await);
    pass(1).await;
    assert!(bob.cache().get(&held.key()).is_none());
    ada.cache().clear_where(|_| true);
    assert_eq!(
        Vec::from_iter(ada.cache().entries().into_iter().map(|info| (info.key, info.evicted))),
        [(held.key(), false), (artifact, true)]
    );
    assert!(other.snapshot().missing.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_patch_shows_until_it_is_rolled_back_or_the_agent_speaks() {
    let gate = Gate::new();
    let agent = Script::new().wait(&gate).chunk("done").in_process().unwrap();
    let fleet = fleet(&agent);
    let task = start(&fleet).await;
    pass(1).await;
    let patch = || fleet.cache().patch(&task.key(), |task| task.status.state = TaskState::Canceled).unwrap();
    let (shown, real) = (|| task.snapshot().task.status.state, task.state());
    let first = patch();
    assert_eq!(shown(), TaskState::Canceled);
    first.rollback();
    assert_eq!(shown(), real);
    let second = patch();
    gate.open();
    task.result().await.unwrap();
    assert_eq!(shown(), TaskState::Completed);
    second.rollback();
    assert_eq!(shown(), TaskState::Completed);
}

#[tokio::test(start_paused = true)]
async fn a_saved_cache_comes_back_with_its_ages_and_evictions() {
    let agent = Script::echo().in_process().unwrap();
    let fleet = fleet(&agent);
    let saves = Arc::new(Mutex::new(Vec::new()));
    let log = saves.clone();
    tokio::spawn(fleet.cache().clone().persist(move |saved| {
        std::future::ready(serde_json::to_string(&saved).map(|json| log.lock().unwrap().push(json)))
    }));
    fleet.card("a").await.unwrap();
    let ((_, kept), (task, evicted)) = (finished(&fleet).await, finished(&fleet).await);
    task.evict_artifacts();
    pass(40).await;
    assert_eq!(saves.lock().unwrap().len(), 1);

    let (from_json, direct) = (Cache::default(), Cache::default());
    from_json.hydrate(serde_json::from_str(&saves.lock().unwrap()[0]).unwrap());
    assert!(matches!(from_json.get(&kept), Some(Value::Artifact(artifact)) if artifact.text() == "echo: go"));
    assert!(from_json.info(&evicted).unwrap().evicted);
    direct.hydrate(fleet.cache().dehydrate());
    assert!(direct.info(&Key::card("a")).is_some_and(|card| card.stale && card.age >= Duration::from_secs(40)));
}

/// Writes chunks of several artifacts, a millisecond apart.
struct Scribbler(Vec<(u8, String, bool)>);

impl Agent for Scribbler {
    fn card(&self) -> AgentCard {
        a2ax_server::card("scribbler", "")
    }

    async fn run(&self, run: Run) -> Result<a2ax_server::Outcome, AgentError> {
        for (id, text, append) in &self.0 {
            let artifact = Artifact::new(id.to_string(), [text.as_str().into()]);
            run.relay(Event::Artifact(ArtifactUpdate { artifact, append: *append, ..Default::default() })).await?;
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        Ok(a2ax_server::Outcome::done())
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(0xa2a), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_subscriber_folds_to_the_agent_s_task_however_it_dawdles(
        chunks in vec((0..4_u8, "[a-z]{1,2}", prop::bool::weighted(0.8)), 1..30),
        steps in vec((0..8_u64, prop::bool::weighted(0.2)), 0..20),
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let (folded, stored) = runtime.block_on(async {
            let agent = Harness::start(Scribbler(chunks)).unwrap();
            let task = start(&fleet(&agent)).await;
            let (mut events, mut outcome, mut steps) = (task.subscribe(), None, steps.into_iter());
            while let Some(event) = events.try_next().await.unwrap() {
                Outcome::fold(&mut outcome, event);
                let (millis, refresh) = steps.next().unwrap_or_default();
                tokio::time::sleep(Duration::from_millis(millis)).await;
                if refresh {
                    task.refresh().await.unwrap();
                }
            }
            (outcome.unwrap().answer(), agent.tasks().await.unwrap()[0].answer())
        });
        prop_assert_eq!(folded, stored);
    }
}
