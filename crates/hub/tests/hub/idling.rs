//! The one worker for rules is woken by a pause, reads each pause once, and catches up at a bounded pace.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use a2ax_hub::{Member, Roster, Rules};
use a2ax_proto::{
    Message, Operation, StatusUpdate, TaskState, TaskStatus, Timestamp,
    approval::{Approval, Decision},
    new_id,
};
use a2ax_store::{Append, Entry, Expect, Input, Lease, Memory, Scope, Sqlite, Store, TaskKey};
use a2ax_testkit::Script;
use tokio::time::{Instant, sleep};

use crate::rig::*;

const HOUR: Duration = Duration::from_secs(3600);

fn asker(rules: Rules) -> Member {
    Member::local(Script::new().ask("Well?").chunk("done")).approvals(rules)
}

/// Stores a task of Ana's that paused this long ago.
async fn paused_earlier(store: &dyn Store, agent: &str, age: Duration) -> TaskKey {
    let key = Scope::new(agent, "", "ana").task(new_id());
    let timestamp = Timestamp::from_microsecond((Timestamp::now() - age).as_microsecond()).ok();
    let status = TaskStatus { timestamp, ..TaskState::InputRequired.into() };
    let entries = [
        Entry::Input(Arc::new(Input { message: Message::user("go"), ..Input::default() })),
        Entry::Status(StatusUpdate {
            task_id: key.id.to_string(),
            context_id: "c".into(),
            status,
            ..Default::default()
        }),
    ];
    store
        .append(Append::new(key.clone(), Expect::New { context_id: "c".into() }, entries, Lease::Release))
        .await
        .unwrap();
    key
}

async fn state_of(store: &dyn Store, key: &TaskKey) -> TaskState {
    store.load(key).await.unwrap().unwrap().task.status.state
}

#[tokio::test(start_paused = true)]
async fn new_rules_see_each_old_pause_once_at_a_bounded_pace_and_a_new_one_at_once() {
    let rig = Rig::of(asker(Rules::default())).await;
    for _ in 0..1000 {
        paused_earlier(&**rig.hub.store(), "agent", HOUR).await;
    }
    let asked = Arc::new(AtomicUsize::new(0));
    let count = asked.clone();
    let counting = Rules::default().approving_policy(move |_: Approval| {
        count.fetch_add(1, Relaxed);
        async { Decision::Ask }
    });

    rig.hub.reload(Roster::new(access()).agent("agent", asker(counting))).await.unwrap();

    sleep(Duration::from_millis(100)).await;
    assert!((1..500).contains(&asked.load(Relaxed)), "{asked:?}");
    sleep(HOUR / 6).await;
    assert_eq!(asked.load(Relaxed), 1000);

    // The second is committed long after its time, as during an outage of the store, so no cursor would find it.
    rig.send("ana", "go").await;
    paused_earlier(&**rig.hub.store(), "agent", HOUR).await;
    sleep(Duration::from_millis(1)).await;
    assert_eq!(asked.load(Relaxed), 1002);
    sleep(HOUR / 6).await;
    assert_eq!(asked.load(Relaxed), 1002);
}

#[tokio::test(start_paused = true)]
async fn a_policy_that_hangs_holds_up_neither_another_agent_nor_its_own_expiry() {
    let store: Arc<dyn Store> = Arc::new(Memory::new());
    for _ in 0..300 {
        paused_earlier(&*store, "stuck", HOUR).await;
    }
    let hanging = Rules::default().approving_policy(|_: Approval| std::future::pending()).expire_after(2 * HOUR);
    let approving = Rules::default().approving_policy(async |_| Decision::approve());
    let roster = Roster::new(access()).agent("stuck", asker(hanging)).agent("agent", asker(approving));
    let rig = Rig::start(roster, store.clone()).await;
    sleep(Duration::from_secs(10)).await;
    let began = Instant::now();

    let approved = Scope::new("agent", "", "ana").task(rig.send("ana", "go").await.id);
    let expired = paused_earlier(&*store, "stuck", 3 * HOUR).await;

    until(async || state_of(&*store, &approved).await == TaskState::Completed).await;
    until(async || state_of(&*store, &expired).await == TaskState::Canceled).await;
    assert!(began.elapsed() < Duration::from_secs(1));
}

#[tokio::test]
async fn each_agent_has_its_own_expiry_across_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let store: Arc<dyn Store> = Arc::new(Sqlite::open(folder.path().join("hub.db")).await.unwrap());
    let stays = paused_earlier(&*store, "patient", 2 * HOUR).await;
    let mut expire = vec![paused_earlier(&*store, "hasty", HOUR - Duration::from_secs(1)).await];
    expire.extend(futures_util::future::join_all((0..150).map(|_| paused_earlier(&*store, "hasty", 2 * HOUR))).await);
    let after = |expiry| asker(Rules::default().expire_after(expiry));
    let roster = Roster::new(access()).agent("hasty", after(HOUR)).agent("patient", after(3 * HOUR));

    let _rig = Rig::start(roster, store.clone()).await;

    for key in &expire {
        until(async || state_of(&*store, key).await == TaskState::Canceled).await;
    }
    assert_eq!(state_of(&*store, &stays).await, TaskState::InputRequired);
}

#[tokio::test(start_paused = true)]
async fn many_tasks_that_wait_for_authorization_are_polled_at_a_bounded_rate() {
    let agent = mock();
    let rig = Rig::of(upstream(&agent)).await;
    for _ in 0..400 {
        rig.send("ana", "auth").await;
    }
    sleep(Duration::from_secs(90)).await;
    let reads = || agent.calls().iter().filter(|call| call.request.operation() == Operation::GetTask).count();
    let before = reads();

    sleep(Duration::from_secs(30)).await;

    assert!((300..=601).contains(&(reads() - before)), "{}", reads() - before);
}

#[tokio::test(start_paused = true)]
async fn one_agents_many_pauses_do_not_delay_the_polls_of_another() {
    let crowded = mock();
    let quiet = mock();
    let roster = Roster::new(access()).agent("agent", upstream(&crowded)).agent("other", upstream(&quiet));
    let rig = Rig::start(roster, Arc::new(Memory::new())).await;
    for _ in 0..400 {
        rig.send("ana", "auth").await;
    }
    rig.builder("ana", "/agents/other").build().unwrap().send("auth").await.unwrap();
    sleep(Duration::from_secs(91)).await;
    let reads = || quiet.calls().iter().filter(|call| call.request.operation() == Operation::GetTask).count();
    let before = reads();

    sleep(Duration::from_secs(60)).await;

    assert_eq!(reads() - before, 4);
}

#[tokio::test(start_paused = true)]
async fn a_burst_of_late_pauses_that_the_worker_cannot_keep_up_with_still_expires() {
    let rig = Rig::of(asker(Rules::default().expire_after(HOUR))).await;
    let store = &**rig.hub.store();
    sleep(Duration::from_secs(2)).await;

    let oldest = paused_earlier(store, "agent", 2 * HOUR).await;
    for _ in 0..1100 {
        paused_earlier(store, "agent", HOUR / 2).await;
    }

    until(async || state_of(store, &oldest).await == TaskState::Canceled).await;
}
