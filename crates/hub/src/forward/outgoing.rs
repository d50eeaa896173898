//! A caller's message as the upstream gets it.
//!
//! Every id in it is one that the hub looked up in the caller's own tasks or made itself. That is
//! what isolates callers from each other, although the upstream may see them all as one.

use a2ax_client::Client;
use a2ax_proto::{DEDUPE_EXTENSION, Fields, Message, Role, SendConfiguration, SendMessage, new_id};
use a2ax_server::{AgentError, Run, host::Decided};
use a2ax_store::Input;

use super::{addresses::Addresses, checkpoint::UpstreamCheckpoint, spans::traced, task_ids::TaskReference};

/// Each reference costs a read of a whole task.
pub(super) const MAX_REFERENCES: usize = 64;

/// Adds the caller's extensions and trace headers to the client, and none of their other headers.
pub(super) fn client_for(client: Client, run: &Run) -> Client {
    let client = traced(client);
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

/// The tasks that the message refers to. One that is not this caller's with this agent is left out,
/// exactly like one that does not exist.
pub(super) async fn references(run: &Run, addresses: &Addresses) -> Result<Vec<TaskReference>, AgentError> {
    let mut found = Vec::new();
    for our_id in &run.message().reference_task_ids {
        let Some(ours) = run.find_task(our_id).await? else { continue };
        let checkpoint = UpstreamCheckpoint::read(ours.checkpoint.as_ref());
        let address = addresses.of_task(&checkpoint).id.clone();
        if let Some(their_id) = checkpoint.task_id {
            found.push(TaskReference { our_id: our_id.clone(), their_id, address });
        }
    }
    Ok(found)
}

/// The request for the message that the checkpoint records as sent.
pub(super) fn request(
    input: &Input,
    checkpoint: &UpstreamCheckpoint,
    references: &[TaskReference],
    address: &str,
) -> Result<SendMessage, AgentError> {
    let sent = checkpoint.sent.as_ref().ok_or("the checkpoint records no message")?;
    // Only `identity` tells an agent who the hub's callers and operators are.
    let mut metadata = input.message.metadata.clone();
    metadata.remove(Decided::KEY);
    let references_here = references.iter().filter(|reference| reference.address == address);
    Ok(SendMessage {
        message: Message {
            message_id: sent.message_id.clone(),
            // In any other role it would come back in the history as something that the agent said.
            role: Role::User,
            task_id: checkpoint.task_id.clone(),
            context_id: checkpoint.context_id.clone(),
            reference_task_ids: references_here.map(|reference| reference.their_id.clone()).collect(),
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
