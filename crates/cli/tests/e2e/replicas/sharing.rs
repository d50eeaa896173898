//! One promise at a time, as a user of two servers would see it.

use std::{path::Path, sync::atomic::Ordering, time::Duration};

use a2ax_client::{Client, Retry};
use a2ax_proto::{Binding, ErrorKind, Event, ListTasks, Message, Task, TaskState};
use futures_util::{StreamExt, future::join_all};
use rustix::process::{Signal, kill_process};
use tempfile::tempdir;

use super::{
    cluster::Cluster,
    eventually,
    hubs::{Door, FORWARDED, LOCAL, Surroundings},
    lossy::lossy,
};
use crate::support::{a2ax, served::Served};

async fn mock(home: &Path, store: &str) -> Served {
    Served::start(home, &["mock", "--store", store]).await
}

async fn begin(client: &Client, text: &str) -> String {
    client.start(text).await.unwrap().task().unwrap().id.clone()
}

async fn end_of(client: &Client, id: &str) -> Task {
    eventually("a task's end", async || client.get_task(id).await.ok().filter(|task| task.status.state.is_terminal()))
        .await
}

async fn two_servers_act_as_one(url: &str) {
    let home = tempdir().unwrap();
    let servers = join_all([0, 1].map(|_| mock(home.path(), url))).await;
    let (a, b) = (servers[0].client(), servers[1].client());

    let asked = a.send("ask").await.unwrap().task().unwrap().clone();
    assert_eq!(b.get_task(&*asked.id).await.unwrap(), asked);
    assert_eq!(b.list_tasks(ListTasks::default()).await.unwrap().tasks, std::slice::from_ref(&asked));
    let on_a = a.subscribe_to_task(&asked.id).await.unwrap();
    assert_eq!(b.send(Message { task_id: Some(asked.id), ..Message::user("yes") }).await.unwrap().answer(), "got yes");
    let events: Vec<_> = on_a.map(Result::unwrap).collect().await;
    assert!(events.iter().any(|event| matches!(event, Event::Artifact(chunk) if chunk.artifact.text() == "got yes")));

    let mut running = a.send_streaming_message("slow 3600").await.unwrap();
    let id = running.next().await.unwrap().unwrap().task_id().unwrap().to_owned();
    assert_eq!(b.cancel_task(&*id).await.unwrap().status.state, TaskState::Canceled);
    let last = running.map(Result::unwrap).collect::<Vec<_>>().await.pop().unwrap();
    assert_eq!(last.status().unwrap().state, TaskState::Canceled);

    for _ in 0..20 {
        let message = Message::user("count");
        let (on_a, on_b) = tokio::join!(a.send(message.clone()), b.send(message));
        assert_eq!(on_a.unwrap(), on_b.unwrap());
    }
    let counted = join_all([&a, &b].map(async |client| client.send("count").await.unwrap().answer())).await;
    assert_eq!(counted.iter().map(|count| count.parse::<u32>().unwrap()).sum::<u32>(), 20 + 2);
}

#[tokio::test]
async fn a_task_begun_on_one_is_read_answered_and_canceled_on_the_other() {
    two_servers_act_as_one(&Cluster::start().await.url()).await;
}

#[tokio::test]
async fn the_same_holds_behind_pgbouncer() {
    two_servers_act_as_one(&Cluster::start().await.bounce().await).await;
}

#[tokio::test]
async fn an_outage_gives_503_and_afterwards_every_run_goes_on() {
    let (mut cluster, home) = (Cluster::start().await, tempdir().unwrap());
    let url = cluster.url();
    let servers = join_all([0, 1].map(|_| mock(home.path(), &url))).await;
    let ids = join_all(servers.iter().map(async |server| begin(&server.client(), "chunks 400").await)).await;

    cluster.crash();
    let plain = Client::builder(&servers[0].url).binding(Binding::Rest).retry(Retry::never()).build().unwrap();
    for refused in [plain.send_message("echo hi").await.map(drop), plain.get_task(&*ids[0]).await.map(drop)] {
        assert_eq!(
            refused.unwrap_err().kind().map(ErrorKind::http_status),
            Some(axum::http::StatusCode::SERVICE_UNAVAILABLE)
        );
    }
    // Longer than a lease, so that each replica comes back to find the other's run out.
    tokio::time::sleep(Duration::from_secs(11)).await;
    cluster.resume().await;

    for id in &ids {
        assert_eq!(end_of(&plain, id).await.answer(), (0..400).map(|n| format!("{n} ")).collect::<String>());
    }
    assert_eq!(plain.send("echo back").await.unwrap().answer(), "back");
}

#[tokio::test]
async fn a_message_whose_commit_went_unheard_runs_once() {
    let (cluster, home) = (Cluster::start().await, tempdir().unwrap());
    let (url, losing) = lossy(&cluster, b"a2ax.").await;
    let server = mock(home.path(), &url).await;
    let (client, message) = (server.client(), Message::user("count"));

    losing.store(true, Ordering::SeqCst);
    assert_eq!(client.send_message(message.clone()).await.unwrap_err().kind(), Some(ErrorKind::Unavailable));
    assert_eq!(cluster.number("SELECT count(*) FROM a2ax.tasks").await, 1);
    losing.store(false, Ordering::SeqCst);

    assert_eq!(eventually("an answer", async || client.send(message.clone()).await.ok()).await.answer(), "1");
    assert_eq!(client.send("count").await.unwrap().answer(), "2");
}

#[tokio::test]
async fn sigterm_hands_a_forwarded_task_over_without_waiting_for_other_runs() {
    let (cluster, around) = (Cluster::start().await, Surroundings::start().await);
    let (a, b) = (around.hub(&cluster.url()).await, around.hub(&cluster.url()).await);
    let (on_a, on_b) = (Door::to(&a), Door::to(&b));
    let local = begin(on_a.agent(LOCAL), "local 600").await;
    begin(on_a.agent(FORWARDED), "forwarded 600").await;
    kill_process(a.pid(), Signal::TERM).unwrap();

    let both_at_work = "SELECT count(DISTINCT holder) FROM a2ax.tasks JOIN a2ax.replicas ON holder = replicas.id";
    eventually("a handover", async || (cluster.number(both_at_work).await == 2).then_some(())).await;
    assert_eq!(on_a.agent(LOCAL).get_task(&*local).await.unwrap().status.state, TaskState::Working);
    kill_process(a.pid(), Signal::TERM).unwrap();
    let ended = end_of(on_b.agent(LOCAL), &local).await.status;
    assert!(ended.message.unwrap().text().contains("shut down"));
    assert_eq!(around.runs(), ["local", "forwarded"]);
}

#[tokio::test]
async fn a_paused_task_is_answered_after_a_move_from_sqlite() {
    let (cluster, home) = (Cluster::start().await, tempdir().unwrap());
    let (file, url) = (format!("sqlite:{}", home.path().join("tasks.db").display()), cluster.url());
    let old = mock(home.path(), &file).await;
    let id = old.call(home.path(), &["send", "ask"]).await.exits(9).id();

    assert_eq!(a2ax(&["store", "copy", &file, &url]).await.exits(0).json()["tasks"], 1);
    a2ax(&["store", "copy", &file, &url]).await.exits(1).says("not empty");
    let new = mock(home.path(), &url.replace("a2ax@", "a2ax:hunter2@")).await;
    new.call(home.path(), &["task", "reply", &id, "yes", "-o", "text"]).await.exits(0).prints("got yes\n");

    let mistyped =
        a2ax(&["mock", "--store", "postgress://a2ax:hunter2@localhost/x"]).await.exits(2).says("postgres://");
    assert!(!new.greeting.contains("hunter2") && !mistyped.stderr.contains("hunter2"));
}
