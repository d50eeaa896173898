use a2ax_client::{Outcome, watch::WatchOptions};
use a2ax_fleet::SKILL_KEY;
use a2ax_proto::{AgentSkill, SendMessage};

use crate::{
    agents::{Directory, ambient, quoted},
    args::{Draft, Send, is_plain_address},
    compose,
    connect::Agent,
    failure::{Exit, Failure},
    follow::{Follow, bounded},
    hints::{self, Feature},
    memory,
    output::{Format, Output, excerpt},
    save, verbose,
};

const SKILLS_IN_A_HINT: usize = 20;

pub async fn run(send: Send, output: &Output) -> Result<Exit, Failure> {
    let (directory, given) = (Directory::load(&send.connection)?, &send.connection);
    let (agent, task_id) = match &send.task_id {
        Some(reference) => memory::locate(reference, &directory, given, output).await.map(|(at, id)| (at, Some(id)))?,
        None => {
            refuse_agent_in_text(&send, &directory)?;
            (Agent::connect(&directory.addressed(given)?, output)?, None)
        }
    };
    let mut message = compose::message(&send.draft, task_id, agent.limits)?;
    if send.continuing {
        let thread = bounded(agent.deadline, agent.memory.thread(&agent.client)).await?;
        (message.message.task_id, message.message.context_id) = (thread.task_id, thread.context_id);
    }
    deliver(&agent, message, &send.draft, output).await
}

/// Explains `send HOST:PORT hello`. It is not run as meant, since with `A2A_SERVER` set the same
/// words are a message.
fn refuse_agent_in_text(send: &Send, directory: &Directory) -> Result<(), Failure> {
    if send.connection.names_an_agent() || ambient().is_some() {
        return Ok(());
    }
    let Some(first) = send.draft.text.first() else { return Ok(()) };
    let flag = if directory.agents.iter().any(|entry| entry.is_named(first)) {
        "-a"
    } else if is_plain_address(first) {
        "-u"
    } else {
        return Ok(());
    };
    Err(Failure::usage("no agent is named", format_args!("write: a2ax send {flag} {} TEXT", quoted([first.as_str()]))))
}

pub async fn deliver(agent: &Agent, message: SendMessage, draft: &Draft, output: &Output) -> Result<Exit, Failure> {
    let webhook = message.configuration.push.clone();
    bounded(agent.deadline, check_against_card(agent, draft, output)).await?;
    let needed = if webhook.is_some() { Some(Feature::Push) } else { draft.stream.then_some(Feature::Streaming) };
    match send_and_follow(agent, message, draft, output).await {
        Ok(exit) => Ok(exit),
        Err(mut failure) => {
            failure.message = verbose::without_secrets_of(webhook.as_ref(), failure.message);
            Err(hints::for_agent(failure, agent, needed).await)
        }
    }
}

/// An agent ignores a skill or a webhook that it does not have, and answers as if all were well.
async fn check_against_card(agent: &Agent, draft: &Draft, output: &Output) -> Result<(), Failure> {
    let has_webhook = draft.webhook.push_url.is_some();
    if !agent.has_card || (draft.skill.is_none() && !has_webhook) {
        return Ok(());
    }
    let card = agent.client.card().await?;
    if has_webhook && !card.capabilities.push_notifications {
        output.note("the agent's card offers no push notifications, so the webhook may never be called");
    }
    let Some(wanted) = &draft.skill else { return Ok(()) };
    let mut skills = card.skills.clone();
    let is_listed = |skills: &[AgentSkill]| skills.iter().any(|skill| skill.id == *wanted);
    if card.capabilities.extended_agent_card && !is_listed(&skills) {
        // Only the extended card could say that the skill does not exist.
        let Ok(extended) = agent.client.extended_card().await else { return Ok(()) };
        skills = extended.skills;
    }
    if skills.is_empty() || is_listed(&skills) {
        return Ok(());
    }
    let mut ids: Vec<_> = skills.iter().take(SKILLS_IN_A_HINT).map(|skill| excerpt(&skill.id, 100)).collect();
    if skills.len() > ids.len() {
        ids.push("…".into());
    }
    let hint =
        format!("its skills are {}; for one that it does not list, write --metadata {SKILL_KEY}=ID", ids.join(", "));
    Err(Failure::new(Exit::Usage, "unknown_skill", format_args!("the agent has no skill {wanted:?}"), hint))
}

async fn send_and_follow(
    agent: &Agent,
    mut message: SendMessage,
    draft: &Draft,
    output: &Output,
) -> Result<Exit, Failure> {
    let sent = message.message.clone();
    message.configuration.history_length = output.history_length(draft.history_length);
    bounded(agent.deadline, agent.memory.before_sending(&sent, None, &agent.client)).await?;
    if draft.return_immediately {
        let outcome = bounded(agent.deadline, async { Ok(agent.client.start(message).await?) }).await?;
        agent.memory.sent(&sent, &outcome.clone().into()).await;
        agent.memory.saw(&outcome, false).await;
        match (&outcome, output.format) {
            // There is no answer yet, and the id is what a script needs to get it.
            (Outcome::Task(task), Format::Text) => output.line(&task.id)?,
            _ => output.outcome(&outcome)?,
        }
        output.afterword(&outcome, agent, false);
        return output.check_understood(&outcome).map(|()| Exit::Done);
    }
    if let Some(folder) = &draft.save {
        save::prepare(folder)?;
    }
    // Without a card, only the user can say that the agent streams.
    let options =
        WatchOptions { streaming: (draft.stream && !agent.has_card).then_some(true), ..agent.watching.clone() };
    let follow = Follow {
        agent,
        output,
        sent: Some(&sent),
        each_event: draft.stream,
        history_length: message.configuration.history_length,
        save_in: draft.save.as_deref(),
    };
    follow.run(options.send(&agent.client, message), sent.task_id.as_deref()).await
}
