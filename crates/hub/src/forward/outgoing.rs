//! A caller's message as the upstream gets it.
//!
//! Every id in it is one that the hub looked up in the caller's own tasks or made itself. That is
//! what isolates callers from each other, although the upstream sees them all as one.

use a2ax_client::{Client, locate::Locator};
use a2ax_proto::{DEDUPE_EXTENSION, Fields, Message, Role, SendConfiguration, SendMessage, TaskState, new_id};
use a2ax_server::{
    AgentError, Run,
    host::{Decided, left_a_question_behind},
    relay::RelayRun,
};

use super::{checkpoint::UpstreamCheckpoint, task_ids::TaskReference};

/// Each reference costs a read of a whole task.
pub(super) const MAX_REFERENCES: usize = 64;

/// Adds the caller's extensions and trace headers to the client, and none of their other headers.
pub(super) fn client_for(client: Client, run: &Run) -> Client {
    if run.input().extensions.is_empty() && run.trace_headers().is_empty() {
        return client;
    }
    client.with_context(|context| {
        context.extensions.extend(run.input().extensions.iter().filter(|uri| *uri != DEDUPE_EXTENSION).cloned());
        context.headers.extend(run.trace_headers().clone());
    })
}

/// A fresh id for the caller's message.
///
/// Message ids are idempotency keys, so an agent that deduplicates would give a caller another's task
/// if they passed unchanged. A UUID stays a UUID, and any other id keeps its start, which may mean
/// something to the agent.
pub(super) fn message_id(run: &Run) -> String {
    let callers_id = &run.message().message_id;
    match uuid::Uuid::try_parse(callers_id) {
        Ok(_) => new_id(),
        Err(_) => format!("{callers_id:.200}-{}", new_id()),
    }
}

/// The agent's context id and session for the conversation. If the caller left the context id to
/// the hub, the hub leaves it to the agent. After a question that was left behind, the agent gets a new
/// conversation, since in the old one it would refuse the message or take it for the answer.
pub(super) async fn locator(run: &Run) -> Result<Locator, AgentError> {
    let mut locator = Locator::default();
    if run.opens_context() {
        return Ok(locator);
    }
    // The newest exchange has the ids, unless it was refused or has only just begun.
    for limit in [1, 100] {
        let others = run.conversation_outline(limit).await?;
        for other in &others {
            let checkpoint = UpstreamCheckpoint::read(other.checkpoint.as_ref());
            locator.session = locator.session.or(checkpoint.session);
            // A task that was cut short may have asked a question that the hub never saw, or lost a denial.
            let was_cut_short = matches!(other.task.status.state, TaskState::Canceled | TaskState::Failed);
            if left_a_question_behind(&other.task) || (run.is_guarded() && was_cut_short) {
                locator.context_id = Some(derived_context_id(run, uuid::Uuid::try_parse(&other.task.id)?.as_u128())?);
                return Ok(locator);
            }
            if checkpoint.context_id.is_some() {
                locator.context_id = checkpoint.context_id;
                return Ok(locator);
            }
        }
        if others.is_empty() {
            break;
        }
    }
    locator.context_id = Some(derived_context_id(run, 0)?);
    Ok(locator)
}

/// A context id that comes from the caller's and from their identity, as a UUID because some agents take
/// nothing else. Runs that open a conversation at once agree on it, and each `salt` gives another.
fn derived_context_id(run: &Run, salt: u128) -> Result<String, AgentError> {
    let key = uuid::Uuid::try_parse(&run.context_key())?.as_u128() ^ salt;
    Ok(uuid::Builder::from_random_bytes(key.to_be_bytes()).into_uuid().to_string())
}

/// The tasks that the message refers to. One that is not this caller's with this agent is left out,
/// exactly like one that does not exist.
pub(super) async fn references(run: &Run) -> Result<Vec<TaskReference>, AgentError> {
    let mut found = Vec::new();
    for our_id in &run.message().reference_task_ids {
        if let Some(ours) = run.find_task(our_id).await?
            && let Some(their_id) = UpstreamCheckpoint::read(ours.checkpoint.as_ref()).task_id
        {
            found.push(TaskReference { our_id: our_id.clone(), their_id });
        }
    }
    Ok(found)
}

/// The request for the message that the checkpoint records as sent.
pub(super) fn request(
    run: &Run,
    checkpoint: &UpstreamCheckpoint,
    references: &[TaskReference],
) -> Result<SendMessage, AgentError> {
    let sent = checkpoint.sent.as_ref().ok_or("the checkpoint records no message")?;
    let input = run.input();
    // The agent does not learn who the hub's callers and operators are.
    let mut metadata = input.message.metadata.clone();
    metadata.remove(Decided::KEY);
    Ok(SendMessage {
        message: Message {
            message_id: sent.message_id.clone(),
            // In any other role it would come back in the history as something that the agent said.
            role: Role::User,
            task_id: checkpoint.task_id.clone(),
            context_id: checkpoint.context_id.clone(),
            reference_task_ids: references.iter().map(|reference| reference.their_id.clone()).collect(),
            extra: without_ids(&input.message.extra),
            parts: input.message.parts.clone(),
            metadata,
            extensions: input.message.extensions.clone(),
        },
        configuration: SendConfiguration {
            accepted_output_modes: input.accepted_output_modes.clone(),
            ..SendConfiguration::default()
        },
        metadata: input.metadata.clone(),
        extra: without_ids(&input.extra),
    })
}

/// Unknown fields pass, but not those that some agent would read as an id: Go matches names in any
/// letter case, and older versions of A2A had `id` and `sessionId`.
fn without_ids(unknown: &Fields) -> Fields {
    const NAMES: [&str; 10] = [
        "id",
        "sessionid",
        "taskid",
        "contextid",
        "messageid",
        "referencetaskids",
        "message",
        "request",
        "tenant",
        "configuration",
    ];
    // Upper case first, since Go also takes the long s and the Kelvin sign for s and k.
    let folded = |name: &str| name.to_uppercase().to_lowercase().replace(['_', '-'], "");
    let harmless = unknown.iter().filter(|(name, _)| !NAMES.contains(&&*folded(name)));
    harmless.map(|(name, value)| (name, value.clone())).collect()
}
