use a2ax_client::{Outcome, watch::WatchOptions};
use a2ax_proto::SendMessage;

use crate::{
    agents::Directory,
    args::{Draft, Send},
    compose,
    connect::Agent,
    failure::{Exit, Failure},
    follow::{Follow, bounded},
    memory,
    output::{Format, Output},
    save,
};

pub async fn run(send: Send, output: &Output) -> Result<Exit, Failure> {
    let (directory, given) = (Directory::load(&send.connection)?, &send.connection);
    let (agent, task_id) = match &send.task_id {
        Some(reference) => memory::locate(reference, &directory, given, output).await.map(|(at, id)| (at, Some(id)))?,
        None => (Agent::connect(&directory.addressed(given)?, output)?, None),
    };
    let mut message = compose::message(&send.draft, task_id, agent.limits)?;
    if send.continuing {
        let thread = bounded(agent.deadline, agent.memory.thread(&agent.client)).await?;
        (message.message.task_id, message.message.context_id) = (thread.task_id, thread.context_id);
    }
    deliver(&agent, message, &send.draft, output).await
}

pub async fn deliver(agent: &Agent, message: SendMessage, draft: &Draft, output: &Output) -> Result<Exit, Failure> {
    let sent = message.message.clone();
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
        return Ok(Exit::Done);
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
        history_length: draft.history_length,
        save_in: draft.save.as_deref(),
    };
    follow.run(options.send(&agent.client, message), sent.task_id.as_deref()).await
}
