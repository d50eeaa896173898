//! Tasks of many turns, and what is kept of refused messages and superseded state.

use std::sync::Arc;

use a2ax_proto::{ErrorKind::*, TaskState::*, *};
use a2ax_server::{Limits, Outcome};
use a2ax_store::{Sqlite, Store};
use a2ax_testkit::Harness;
use futures_util::future::join_all;
use tempfile::TempDir;

use crate::support::*;

async fn sqlite() -> (TempDir, Arc<dyn Store>) {
    let folder = tempfile::tempdir().unwrap();
    let store = Sqlite::open(folder.path().join("tasks.db")).await.unwrap();
    (folder, Arc::new(store))
}

fn small_tasks() -> Limits {
    Limits { task_bytes: 150_000, ..Limits::default() }
}

#[tokio::test]
async fn the_agent_gets_the_whole_history_and_the_caller_as_much_as_they_ask_for() {
    let counting = agent(async |run| Ok(Outcome::ask(run.history().count().to_string())));
    let agent = Harness::start(counting).unwrap();
    let task = send(agent.client(), "go").await;
    for turn in 1..30 {
        let mut answer = SendMessage::from(to(&task, "more"));
        answer.configuration.history_length = [None, Some(0), Some(3), Some(20)][turn % 4];
        let reply = send(agent.client(), answer.clone()).await;

        let mut stored = agent.tasks().await.unwrap().remove(0);
        stored.trim_history(answer.configuration.history_length);
        assert_eq!(reply.question(), Some((turn * 2).to_string()));
        assert_eq!(reply, stored);
    }
}

#[tokio::test]
async fn only_the_last_saved_state_counts_toward_the_limit() {
    let saving = agent(async |run| {
        let before = run.checkpoint().map_or(Ok(String::new()), Json::parse)?;
        for _ in 0..2 {
            run.save(Json::new(&run.text().repeat(100_000))?).await?;
        }
        Ok(Outcome::ask(format!("after {before:.1}?")))
    });
    let (_folder, store) = sqlite().await;
    let agent = Harness::setup(saving).store(store).server(|server| server.limits(small_tasks())).start().unwrap();
    let task = send(agent.client(), "0").await;
    for turn in 1..10 {
        let asked = send(agent.client(), to(&task, &turn.to_string())).await;
        assert_eq!(asked.question(), Some(format!("after {}?", turn - 1)));
    }
    let too_large = send(agent.client(), to(&task, "xx")).await;
    assert!(too_large.reason().unwrap().contains("150000 bytes for one task"));
}

#[tokio::test(flavor = "multi_thread")]
async fn refused_messages_are_not_kept_and_every_sender_gets_the_refusal() {
    let mut picky = agent(async |run| {
        if run.text().len() < 100 {
            return Ok(Outcome::ask("more?"));
        }
        // Several commits, so that a sender may be behind when the log is erased.
        for step in 0..3 {
            run.save(Json::new(&step)?).await?;
        }
        Ok(Outcome::refuse(ProtocolError::new(ContentTypeNotSupported, "too long")))
    });
    picky.traits.replies = true;
    let (_folder, store) = sqlite().await;
    let agent = Harness::setup(picky).store(store).server(|server| server.limits(small_tasks())).start().unwrap();
    let client = client(&agent, CODECS[0], None);
    let long = "x".repeat(100_000);

    for refused in join_all((0..20).map(|_| client.send_message(&*long))).await {
        assert_eq!(refusal(refused), ContentTypeNotSupported);
    }
    let task = send(&client, "go").await;
    let all = a2ax_store::Query { hidden: true, ..Default::default() };
    let scope = agent.store().find("default".into(), task.id.as_str().into()).await.unwrap().unwrap().scope;
    assert_eq!(agent.store().list(&scope, all).await.unwrap().total, 1);

    // Two of these would pass the task's limit. The same id is no duplicate, since its key is forgotten.
    let answer = to(&task, &long);
    for _ in 0..3 {
        assert_eq!(refusal(client.send_message(answer.clone()).await), ContentTypeNotSupported);
    }
    let asked = send(&client, to(&task, "short")).await;
    assert_eq!(asked.status.state, InputRequired);
    assert_eq!(Vec::from_iter(asked.history.iter().map(Message::text)), ["go", "more?", "short"]);
}
