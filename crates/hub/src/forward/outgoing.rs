//! A caller's message as the agent gets it. Every id in it is one that the hub looked up in the
//! caller's own tasks or made itself, which is what keeps callers apart.

use a2ax_client::{Client, locate::Locator};
use a2ax_proto::{DEDUPE_EXTENSION, Message, Role, SendConfiguration, SendMessage};
use a2ax_server::{AgentError, Run};

use super::checkpoint::UpstreamCheckpoint;

/// Each costs a read of a whole task.
pub(super) const MAX_REFERENCES: usize = 64;

/// The client for this run, with the caller's extensions and trace and none of their other headers.
pub(super) fn client_for(client: &Client, run: &Run) -> Client {
    client.with_context(|context| {
        context.extensions.extend(run.input().extensions.iter().filter(|uri| *uri != DEDUPE_EXTENSION).cloned());
        context.headers.extend(run.trace_headers().clone());
    })
}

/// The agent's id and session for the conversation. Without an id the agent chooses, as the caller did.
pub(super) async fn locator(run: &Run) -> Result<Locator, AgentError> {
    let mut locator = Locator::default();
    if run.opens_context() {
        return Ok(locator);
    }
    // The newest exchange knows, unless it was turned down or has only just begun.
    for limit in [1, 100] {
        let others = run.conversation_outline(limit).await?;
        for other in &others {
            let link = UpstreamCheckpoint::read(other.checkpoint.as_ref());
            locator.session = locator.session.or(link.session);
            if link.context_id.is_some() {
                return Ok(Locator { context_id: link.context_id, ..locator });
            }
        }
        if others.is_empty() {
            break;
        }
    }
    // The caller chose the id. Some agents take only UUIDs.
    let key = uuid::Uuid::try_parse(&run.context_key())?.into_bytes();
    let context_id = uuid::Builder::from_random_bytes(key).into_uuid().to_string();
    Ok(Locator { context_id: Some(context_id), ..locator })
}

/// The tasks that the message refers to, each by the agent's id and the hub's. One that is not this
/// caller's with this agent is left out, exactly like one that never was.
pub(super) async fn references(run: &Run) -> Result<Vec<(String, String)>, AgentError> {
    let mut found = Vec::new();
    for ours in &run.message().reference_task_ids {
        let theirs =
            run.find_task(ours).await?.and_then(|task| UpstreamCheckpoint::read(task.checkpoint.as_ref()).task_id);
        found.extend(theirs.map(|theirs| (theirs, ours.clone())));
    }
    Ok(found)
}

pub(super) fn request(
    run: &Run,
    link: &UpstreamCheckpoint,
    message_id: &str,
    references: &[(String, String)],
) -> SendMessage {
    let input = run.input();
    SendMessage {
        message: Message {
            message_id: message_id.to_owned(),
            // In any other role it would come back in the history as something that the agent said.
            role: Role::User,
            task_id: link.task_id.clone(),
            context_id: link.context_id.clone(),
            reference_task_ids: references.iter().map(|(theirs, _)| theirs.clone()).collect(),
            extra: without_ids(&input.message.extra),
            ..input.message.clone()
        },
        configuration: SendConfiguration {
            accepted_output_modes: input.accepted_output_modes.clone(),
            ..SendConfiguration::default()
        },
        metadata: input.metadata.clone(),
        extra: without_ids(&input.extra),
    }
}

/// Unknown fields pass, but not those that some agent would read as an id: Go matches names in any
/// letter case, and older versions of A2A had `id` and `sessionId`.
fn without_ids(unknown: &a2ax_proto::Fields) -> a2ax_proto::Fields {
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
