//! The Rust names for calling agents, used as the manual uses them. Compiling is the check.
#![allow(dead_code, unused_imports, reason = "only the last test runs; the rest has to compile")]

use std::{future::pending, sync::Arc, time::Duration};

use a2ax::{
    AgentCard, AgentStatus, Approval, Approvals, BoxError, Cache, Client, ClientBuilder, Credentials, Decision, Error,
    Event, Fleet, Journal, Ledger, Need, Policy, Sent, SqliteLedger, StreamExt, TaskHandle, ToolResult, Updates,
    Webhook,
    cache::{Key, Tag},
    codegen::{Language, generate},
    discover,
    proto::{Json, Operation, SendMessage, new_id},
    timeline::Kind,
    x402::Challenge,
};
use serde_json::json;

async fn policy(prompt: Approval) -> Decision {
    match prompt.need {
        Need::AuthRequired => Decision::deny("no"),
        _ if prompt.agent == "staging" => Decision::allow("yes"),
        _ if Challenge::of(&prompt).is_some() => Decision::Pay,
        _ => Decision::Ask,
    }
}

fn decisions(decision: &Decision) -> bool {
    matches!(decision, Decision::Allow(_) | Decision::Deny(_))
}

async fn building_a_fleet(client: ClientBuilder) -> Result<Fleet, BoxError> {
    let wallet = async |challenge: Challenge| Ok(Some(format!("{} {}", challenge.offers[0].amount, challenge.json)));
    let fleet = Fleet::builder()
        .agent("by address", "https://agent.example")
        .client("by client", client)
        .policy(policy)
        .policy(async |prompt: Approval| match prompt.question.as_str() {
            "Use the cache?" => Decision::allow("yes"),
            _ => Decision::Ask,
        })
        .ledger(SqliteLedger::open("ledger.db").await?)
        .approvals_expire(Duration::from_secs(60))
        .on_audit(|_entry| ())
        .payments(wallet)
        .max_streams(256)
        .revalidate_every(Duration::from_secs(60))
        .watching(|options| {
            options.streaming = Some(false);
            options.min_poll_interval = Duration::from_secs(600);
        })
        .wire_log()
        .build()?;
    Ok(fleet)
}

async fn a_fleet(fleet: &Fleet) -> Result<(), BoxError> {
    for name in fleet.agents() {
        let status: AgentStatus = fleet.status(&name)?;
        println!("{} {:?} {:?} {:?}", status.state, status.attempt, status.retry_at, status.last_error);
        fleet.subscribe_status(&name)?.next().await;
        match fleet.send(&name, "hi").await?.answer().await {
            Ok(answer) => println!("{answer}"),
            Err(Error::Ended(task)) => println!("{} {}", task.status.state, task.reason().unwrap_or_default()),
            Err(other) => return Err(other.into()),
        }
    }
    fleet.recover().await?;
    fleet.revalidate().await;

    let turns = fleet.broadcast(&["scout", "worker"], "hi", pending(), |_, _| ()).await;
    assert_eq!(turns[1].answer().as_deref(), Some("hi"));
    let chain = "scout | worker".parse()?;
    let end = fleet.chain(&chain, String::new(), pending(), |_, _| ()).await?;
    assert_eq!(end.turn.answer().as_deref(), Some("hi"));
    Ok(())
}

fn a_fleet_s_errors(error: &Error) -> bool {
    matches!(
        error,
        Error::Deciding
            | Error::NotOpen
            | Error::ResumeFailed { .. }
            | Error::ResumeUnknown { .. }
            | Error::Evicted { .. }
    )
}

/// What `a2ax codegen` writes, which users have committed.
async fn generated_code(fleet: &Fleet, agent: &str, message: impl Into<SendMessage>) -> Result<Sent, Error> {
    fleet.send_skill(agent, "script", message).await
}

fn generating_code(card: &str) -> Result<bool, BoxError> {
    let card = serde_json::from_str(card)?;
    Ok(generate(&card, &Language::Rust)?.contains("pub async fn"))
}

async fn a_task_handle(fleet: &Fleet) -> Result<(), BoxError> {
    let id = fleet.send("shop", "hi").await?.task().ok_or("no task")?.id();
    let task: TaskHandle = fleet.task("shop", &id).await?;
    if let Some(question) = task.settled().await?.question() {
        println!("{question}");
        task.respond("yes").await?;
    }
    println!("{}", task.result().await?.answer());
    println!("{} {:?}", task.snapshot().missing.len(), task.outline());
    task.refresh().await?;
    task.cancel().await?;
    task.evict_artifacts();

    let mut events: Updates<_> = task.subscribe();
    let id = match events.next().await.ok_or("closed")?? {
        Event::Task(so_far) => so_far.artifacts.first().map(|first| first.artifact_id.clone()),
        Event::Artifact(chunk) => Some(chunk.artifact.artifact_id),
        Event::Status(update) if update.status.state.is_terminal() => update.status.message.map(|note| note.text()),
        _ => None,
    };
    let id = id.unwrap_or_default();
    println!("{:?}", task.read_artifact(&id).next().await.ok_or("closed")??.artifact.text());
    println!("{}", task.artifact(&id).await?.ok_or("gone")?.text());
    Ok(())
}

async fn approvals(fleet: &Fleet) -> Result<(), BoxError> {
    let inbox: Approvals = fleet.approvals();
    let prompt = inbox.prompts().next().await.ok_or("closed")??;
    println!("{} {}", prompt.agent, prompt.question);
    inbox.list().await?;
    inbox.approve(&prompt.id, "ada", "yes").await?;
    inbox.deny(&prompt.id, "ada", "no").await?;
    inbox.pay(&prompt.id, "ada").await?;
    for entry in inbox.audit(None, 10).await? {
        println!("{} {:?}", entry.outcome, entry.question);
        println!("{} {}", entry.by.unwrap_or_default(), entry.detail.unwrap_or_default());
    }
    Ok(())
}

async fn the_cache(cache: Cache, key: Key, tag: Tag, limits: a2ax::cache::Limits) -> Result<(), BoxError> {
    println!("{} {:?} {:?}", limits.max_bytes, limits.stale_after, limits.keep_unused);
    cache.invalidate(tag);
    let _patch = cache.patch(&key, |_task| ());
    cache.subscribe(key).next().await;
    cache.hydrate(cache.dehydrate());
    cache.partition("ada").persist(async |_saved| Ok::<(), BoxError>(())).await
}

fn the_timeline(fleet: &Fleet) {
    for entry in fleet.timeline().entries() {
        if let Kind::Status { state } = entry.kind {
            println!("{state}");
        }
        if let Kind::Stream { change } = entry.kind {
            println!("{change}");
        }
        if let Kind::Wire { dir, method, status, .. } = entry.kind {
            println!("{dir} {method} {}", status.map(|status| format!("{status}")).unwrap_or_default());
        }
        println!("{}", entry.kind == Kind::Push);
    }
}

async fn a_webhook(fleet: &Fleet) -> Result<axum::Router, BoxError> {
    let webhook = Webhook::new(fleet, "batch", &new_id())?;
    let mut message = SendMessage::from("hi");
    message.configuration.push = Some(webhook.config("https://app.example/"));
    fleet.send("batch", message).await?;
    Ok(webhook.router())
}

async fn an_agent_as_a_tool(fleet: &Fleet) -> Result<String, BoxError> {
    let tool = fleet.tool("travel").await?;
    println!("{} {} {}", tool.name, tool.description, tool.schema);
    if let ToolResult::Question { question, task_id } = tool.call(json!({"message": "hi"})).await {
        tool.call(json!({"task_id": task_id, "message": question})).await;
    }
    Ok(serde_json::to_string(&tool.call(json!({})).await)?)
}

async fn the_doctor(agent: ClientBuilder) -> Result<String, BoxError> {
    Ok(serde_json::to_string(&a2ax::doctor::examine(agent, None).await?)?)
}

async fn a_client(agent: a2ax::client::Client) -> Result<(), a2ax_client::Error> {
    use a2ax_client::{Client, Error, Watch, proto::Event};

    let mut watch: Watch = Client::new(String::new())?.watch(String::new());
    let _waker = watch.waker();
    while let Some(event) = watch.next().await? {
        // The manual matches without a wildcard.
        match event {
            Event::Task(task) => println!("{} {:?}", task.status.state, task.answer()),
            Event::Status(update) => println!("{}", update.status.state),
            Event::Artifact(chunk) => println!("{:?}", chunk.artifact.text()),
            Event::Message(message) => println!("{:?}", message.text()),
        }
    }
    let outcome = agent.send("hi").await?;
    println!("{} {:?}", outcome.answer(), outcome.question());
    agent.start("hi").await?;
    agent.watch_task("id").next().await?;
    agent.send_message("hi").await?;
    agent.list_tasks(Default::default()).await?;
    match agent.get_task("id").await {
        Err(error @ (Error::OutcomeUnknown { .. } | Error::Incomplete { .. })) => println!("{:?}", error.kind()),
        other => println!("{:?}", other.err().and_then(|error| error.kind())),
    }
    Ok(())
}

fn resuming_a_watch(client: &Client, task: &a2ax::Task) -> Result<a2ax::client::Watch, BoxError> {
    use a2ax::client::watch::{Position, WatchOptions};

    let stored = serde_json::to_string(&Position::of(task))?;
    Ok(WatchOptions::default().resume(client, serde_json::from_str(&stored)?))
}

fn building_a_client(
    address: &String,
    interceptor: impl a2ax::client::Interceptor + 'static,
    http: Arc<dyn a2ax::client::net::Http>,
) -> Result<Client, BoxError> {
    let builder = Client::builder(address).credentials(Credentials::new().bearer(new_id()));
    Ok(builder.interceptor(interceptor).on_wire(|_, _| ()).on_notice(|_| ()).http(http).build()?)
}

fn the_model(task: &str, chunk: &str, json: &Json) -> Result<i64, Box<dyn std::error::Error>> {
    use a2ax_proto::{Event, Service, Task, codec};

    let mut task: Task = serde_json::from_str(task)?;
    let chunk: Event = serde_json::from_str(chunk)?;
    task.apply(chunk)?;
    assert_eq!(task.answer(), "hi");
    Ok(json.parse()?)
}

#[tokio::test]
async fn the_timeline_is_traced_under_its_documented_target() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::DEBUG).with_writer(log.reopen().unwrap());
    let _default = tracing::subscriber::set_default(subscriber.finish());

    let agent = a2ax::testkit::Script::echo().in_process().unwrap();
    let fleet = Fleet::builder().client("echo", agent.client_builder()).build().unwrap();
    fleet.send("echo", "hi").await.unwrap().answer().await.unwrap();

    let log = std::fs::read_to_string(log.path()).unwrap();
    assert!(log.contains(" a2ax::timeline: "), "{log}");
}
