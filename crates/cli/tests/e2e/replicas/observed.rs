//! Two hubs on one Postgres tell one story of a task: in its trace, and in their figures.

use a2ax_client::{Client, Credentials};
use a2ax_proto::Message;
use rustix::process::{Signal, kill_process};

use super::{cluster::Cluster, eventually};
use crate::{
    collector::{Collector, Span, named, outline},
    support::{
        home,
        served::{Served, at_home},
    },
};

fn client(hub: &Served) -> Client {
    Client::builder(&hub.url).credentials(Credentials::new().bearer("secret")).build().unwrap()
}

async fn metrics_count(hub: &Served, tasks: u32) {
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    let url = format!("{}/metrics", hub.root().trim_end_matches('/'));
    eventually("the count of tasks", async || {
        let metrics = http.get(&url).bearer_auth("secret").send().await.unwrap().text().await.unwrap();
        metrics.contains(&format!("a2ax_tasks_total{{agent=\"mock\"}} {tasks}\n")).then_some(())
    })
    .await;
}

#[tokio::test]
async fn replicas_agree_on_the_figures_and_one_goes_on_with_the_others_trace() {
    let cluster = Cluster::start().await;
    let collector = Collector::start().await;
    let agent = Served::start(&home(), &["mock"]).await;
    let start = async |name| {
        let mut hub = at_home(&home(), &["serve", "--listen", "127.0.0.1:0", "--store", &cluster.url()]);
        hub.args(["--upstream", &format!("mock={}", agent.url), "--token", "olga=secret", "--operator", "olga"]);
        Served::spawn(collector.receive_from(&mut hub, name)).await
    };
    let first = start("first").await;
    let second = start("second").await;

    let paused = client(&first).send_message("ask").await.unwrap().task().unwrap().clone();
    client(&second).send_message(Message { task_id: Some(paused.id), ..Message::user("yes") }).await.unwrap();
    client(&first).send_message("say hello").await.unwrap();
    metrics_count(&first, 2).await;
    metrics_count(&second, 2).await;

    let spans = collector.until(|spans| !named(spans, "second: invoke_agent mock").is_empty()).await;
    let answered = "  second: wait\n  second: SendMessage\n    second: invoke_agent mock\n";
    assert!(outline(&spans).contains(answered), "{}", outline(&spans));

    // Only the second hub can see this task end, since the first leaves it at once.
    let running = client(&first).start("slow 3").await.unwrap().task().unwrap().clone();
    kill_process(first.pid(), Signal::TERM).unwrap();
    let is_resumed = |span: &Span| span.get("a2ax.run.resumed").as_deref() == Some("true");
    let spans = collector.until(|spans| spans.iter().any(is_resumed)).await;
    let resumed = spans.iter().find(|span| is_resumed(span)).unwrap();
    assert_eq!((&*resumed.service, resumed.get("a2a.task.id")), ("second", Some(running.id)));
    assert_eq!(resumed.parent_among(&spans).unwrap().label(), "first: SendMessage");
    metrics_count(&second, 3).await;
}
