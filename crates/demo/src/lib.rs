//! The sample agents that `a2ax demo` serves. They call no model and change nothing anywhere.

mod billing;
mod deployer;
mod researcher;
mod runner;

use std::time::Duration;

use a2ax_hub::{Hub, Member};
use a2ax_proto::{AgentCard, AgentSkill, Context, Message, Request, SendMessage, Service};
use a2ax_server::{AgentError, Principal, Run, Stopped};

/// Each sample agent with its name. This starts a task, so it needs a Tokio runtime.
///
/// # Errors
///
/// Fails if the runner's own server cannot start.
pub fn agents() -> Result<Vec<(String, Member)>, AgentError> {
    Ok(vec![
        ("researcher".into(), Member::local(researcher::Researcher)),
        ("deployer".into(), Member::local(deployer::Deployer)),
        ("billing".into(), Member::local(billing::Billing)),
        ("runner".into(), runner::on_a_flaky_network()?),
    ])
}

/// Sends each agent some of its own examples, unless the hub has tasks already.
///
/// # Errors
///
/// Fails if the store cannot be read, or an agent refuses a message.
pub async fn seed(hub: &Hub, caller: &str) -> Result<(), AgentError> {
    hub.server().ready().await;
    if !hub.store().count_by_state(None).await?.is_empty() {
        return Ok(());
    }
    let first = [
        ("deployer", deployer::STAGING),
        ("researcher", researcher::COUNT),
        ("runner", runner::FAILING),
        ("deployer", deployer::PRODUCTION),
        ("billing", billing::REFUND),
        ("runner", runner::PASSING),
        ("researcher", researcher::BRIEF),
    ];
    for (agent, text) in first {
        let mut send = SendMessage::from(Message::user(text));
        send.configuration.return_immediately = true;
        hub.server()
            .service(agent, Principal::new(caller))
            .call(Context::default(), Request::SendMessage(send))
            .await?;
    }
    Ok(())
}

fn card(name: &str, description: &str, skills: Vec<AgentSkill>) -> AgentCard {
    AgentCard { skills, ..a2ax_server::card(name, description) }
}

fn skill(id: &str, name: &str, description: &str, tag: &str, examples: &[&str]) -> AgentSkill {
    AgentSkill {
        id: id.into(),
        name: name.into(),
        description: description.into(),
        tags: vec!["sample".into(), tag.into()],
        examples: examples.iter().map(|example| example.to_string()).collect(),
        ..AgentSkill::default()
    }
}

async fn sleep(run: &Run, milliseconds: u64) -> Result<(), Stopped> {
    run.unless_stopped(tokio::time::sleep(Duration::from_millis(milliseconds))).await
}

/// Reports progress, and then waits as if it were working.
async fn step(run: &Run, doing: &str) -> Result<(), Stopped> {
    run.progress(doing).await?;
    sleep(run, 600).await
}
