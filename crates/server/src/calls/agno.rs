//! A blocking reply for agno 3.1's client, which takes the agent's messages in the history for the
//! answer and reads nothing else. Pure.

use a2ax_proto::{Json, Message, Request, Role, Task};

/// Agno's client gives its request the id of its message, a UUID.
pub(crate) fn is_from_agno(request_id: &Json, request: &Request) -> bool {
    let (Request::SendMessage(send) | Request::SendStreamingMessage(send)) = request else { return false };
    let id = request_id.as_str().trim_matches('"');
    id == send.message.message_id && uuid::Uuid::try_parse(id).is_ok()
}

/// Makes the answer, or else the question or the reason, the agent's only message in the history.
pub(super) fn put_answer_in_history(task: &mut Task) {
    let said = task.question().or(task.reason()).unwrap_or_else(|| task.answer());
    if said.is_empty() {
        return;
    }
    task.history.retain(|message| message.role == Role::User);
    task.history.push(Message {
        task_id: Some(task.id.clone()),
        context_id: Some(task.context_id.clone()),
        ..Message::agent(said)
    });
}
