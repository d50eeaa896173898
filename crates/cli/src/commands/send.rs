use a2ax_client::{Outcome, watch::WatchOptions};

use crate::{
    args::Draft,
    compose,
    connect::Agent,
    failure::{Exit, Failure},
    follow::{Follow, bounded},
    output::{Format, Output},
    save,
};

pub async fn send(agent: &Agent, draft: &Draft, task_id: Option<String>, output: &Output) -> Result<Exit, Failure> {
    let message = compose::message(draft, task_id.clone(), agent.limits)?;
    if draft.return_immediately {
        let outcome = bounded(agent.deadline, async { Ok(agent.client.start(message).await?) }).await?;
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
        each_event: draft.stream,
        history_length: draft.history_length,
        save_in: draft.save.as_deref(),
    };
    follow.run(options.send(&agent.client, message), task_id.as_deref()).await
}
