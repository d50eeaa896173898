//! Keeps strangers who share the anonymous identity apart.
//!
//! Two of them may choose the same id, because both count from 1 or have pasted the same example. So among
//! them, only ids that this server has issued lead to a task or a conversation.

use a2ax_proto::{Message, ProtocolError};
use a2ax_store::ConversationUpdate;
use uuid::Uuid;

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

/// Whether a context id may have been issued. A store can hold others, which clients chose while only its own
/// machine could call, or under 0.1.0. The UUIDs among those go on, since that release told clients to use random ids.
pub(super) fn looks_issued(context_id: &str) -> bool {
    Uuid::try_parse(context_id).is_ok()
}

/// What lets a context be known as issued after its tasks have been removed.
pub(crate) fn record_of_context(call: &Call) -> Option<ConversationUpdate> {
    call.caller.is_shared().then_some(ConversationUpdate::Touch)
}

async fn was_issued(call: &Call, context_id: &str) -> Result<bool, ProtocolError> {
    if !looks_issued(context_id) {
        return Ok(false);
    }
    call.core.store.has_context(&call.scope, context_id).await.map_err(store_failure)
}
