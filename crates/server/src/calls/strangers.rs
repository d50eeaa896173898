//! Keeps strangers who share the anonymous identity apart.
//!
//! Two of them may choose the same id, because both count from 1 or have pasted the same example. So among
//! them, only ids that this server has issued lead to a task or a conversation.

use a2ax_proto::{Message, ProtocolError};
use a2ax_store::ConversationUpdate;
use uuid::{Uuid, Version};

use super::store_failure;
use crate::Call;

/// Takes a context id that this server did not issue out of a stranger's message, which then opens a
/// conversation of its own. A refusal would shut out the many clients that always name a context.
pub(super) async fn drop_foreign_context(call: &Call, message: &mut Message) -> Result<(), ProtocolError> {
    if call.caller.is_shared()
        && let Some(context_id) = &message.context_id
        && !Box::pin(was_issued(call, context_id)).await?
    {
        message.context_id = None;
    }
    Ok(())
}

/// Whether a context id has the form of those that a server issues. A store may hold others, from a time when
/// only its own machine could call.
pub(super) fn looks_issued(context_id: &str) -> bool {
    Uuid::try_parse(context_id).is_ok_and(|id| id.get_version() == Some(Version::SortRand))
}

/// What lets a context be known as issued after retention has removed its tasks.
pub(crate) fn record_of_context(call: &Call) -> Option<ConversationUpdate> {
    (call.caller.is_shared() && call.core.retention.is_some()).then_some(ConversationUpdate::Touch)
}

async fn was_issued(call: &Call, context_id: &str) -> Result<bool, ProtocolError> {
    if !looks_issued(context_id) {
        return Ok(false);
    }
    call.core.store.has_context(&call.scope, context_id).await.map_err(store_failure)
}
