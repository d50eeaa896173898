//! `a2ax send` and `a2ax stream`: send one message, and show what comes of it.

use a2ax_client::Outcome;
use a2ax_config::{AgentCatalog, ledger::Meant, wire_log::without_secrets_of};
use a2ax_fleet::SKILL_KEY;
use a2ax_proto::{AgentSkill, Message, SendMessage};

use crate::{
    args::{Draft, Format, Send, is_plain_address},
    compose,
    connect::{Agent, STARTED},
    failure::{Exit, Failure},
    follow::Follow,
    hints::Feature,
    interrupt::bounded,
    output::{Output, Show},
    save,
    screen::excerpt,
    way_back::quoted,
};

const SKILLS_IN_A_HINT: usize = 20;

pub async fn stream(mut send: Send, output: &Output) -> Result<Exit, Failure> {
    if send.draft.return_immediately {
        return Err(Failure::usage("a stream cannot return immediately", "use `a2ax send --async`"));
    }
    send.draft.stream = true;
    run(send, output).await
}

pub async fn run(send: Send, output: &Output) -> Result<Exit, Failure> {
    let flags = &send.connection;
    if send.draft.decision.is_given() && send.task_id.is_none() && !send.continuing {
        return Err(Failure::usage("a decision needs a question", "add --continue, or --task-id ID"));
    }
    let (agent, task_id) = match &send.task_id {
        Some(reference) => Agent::of_task(reference, flags, output).await.map(|(agent, id)| (agent, Some(id)))?,
        None => {
            let catalog = flags.catalog()?;
            refuse_agent_in_text(&send, &catalog)?;
            (Agent::connect(&catalog.addressed()?, flags.deadline, output)?, None)
        }
    };
    let mut message = compose::message(&send.draft, task_id, agent.config.limits())?;
    if send.continuing {
        let thread = bounded(agent.deadline, agent.thread(output)).await?;
        message.message.task_id = thread.task_id;
        message.message.context_id = thread.context_id;
    }
    deliver(&agent, message, &send.draft, output).await
}

/// Explains the mistake in `send HOST:PORT hello`. The first word is not just taken for the agent, since
/// with `A2A_SERVER` set the same words are a message.
fn refuse_agent_in_text(send: &Send, catalog: &AgentCatalog) -> Result<(), Failure> {
    if catalog.overrides.names_an_agent() || catalog.overrides.default_address.is_some() {
        return Ok(());
    }
    let Some(first) = send.draft.text.first() else { return Ok(()) };
    let flag = if catalog.agents.iter().any(|agent| agent.is_named(first)) {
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
    match decide_and_send(agent, message, draft, output).await {
        Ok(exit) => Ok(exit),
        Err(mut failure) => {
            failure.message = without_secrets_of(webhook.as_ref(), failure.message);
            Err(agent.explain(failure, needed).await)
        }
    }
}

/// Catches a skill or a webhook that the card lacks, since an agent would silently ignore either.
async fn check_against_card(agent: &Agent, draft: &Draft, output: &Output) -> Result<(), Failure> {
    let has_webhook = draft.webhook.push_url.is_some();
    if !agent.has_card() || (draft.skill.is_none() && !has_webhook) {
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

async fn decide_and_send(agent: &Agent, typed: SendMessage, draft: &Draft, output: &Output) -> Result<Exit, Failure> {
    let choice = compose::choice(&draft.decision, agent.config.limits())?;
    if let Some(folder) = &draft.save {
        save::prepare(folder)?;
    }
    let task_id = typed.message.task_id.clone().unwrap_or_default();
    let meant = draft.pause.clone().map_or(Meant::OpenAt(*STARTED), Meant::Key);
    let Some(sent) = bounded(agent.deadline, agent.prepare(typed.message, choice, &meant, output)).await? else {
        output.remark(&agent.way_back.after_unsent_denial(&task_id));
        let task = bounded(agent.deadline, async { Ok(agent.client.get_task(task_id).await?) }).await?;
        return output.outcome(&Outcome::Task(task)).and(Ok(Exit::Paused));
    };
    match send_and_follow(agent, SendMessage { message: sent.clone(), ..typed }, &sent, draft, output).await {
        Ok(exit) => Ok(exit),
        Err(failure) => Err(agent.after_failed(&sent, failure).await),
    }
}

async fn send_and_follow(
    agent: &Agent,
    mut message: SendMessage,
    sent: &Message,
    draft: &Draft,
    output: &Output,
) -> Result<Exit, Failure> {
    message.configuration.history_length = output.history_length(draft.history_length);
    if draft.return_immediately {
        let outcome = bounded(agent.deadline, async { Ok(agent.client.start(message).await?) }).await?;
        agent.journal.sent(sent, &outcome.clone().into()).await;
        agent.journal.saw(&outcome).await;
        match (&outcome, output.format) {
            // There is no answer yet, and the id is what a script needs to get it.
            (Outcome::Task(task), Format::Text) => output.line(&task.id)?,
            _ => output.outcome(&outcome)?,
        }
        output.afterword(&outcome, &agent.way_back);
        return output.check_understood(&outcome).map(|()| Exit::Done);
    }
    let mut options = agent.config.watch_options();
    // Without a card, only the user can say that the agent streams.
    options.streaming = (draft.stream && !agent.has_card()).then_some(true);
    let follow = Follow {
        agent,
        output,
        sent: Some(sent),
        show: if draft.stream { Show::EachEvent } else { Show::Outcome },
        history_length: message.configuration.history_length,
        save_in: draft.save.as_deref(),
    };
    follow.run(options.send(&agent.client, message), sent.task_id.as_deref()).await
}
