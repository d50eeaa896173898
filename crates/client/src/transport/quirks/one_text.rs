//! Agents whose model sees only one text part of a message: langgraph-api 0.16 the last, and
//! @voltagent/a2a-server 2.0 the first.

use a2ax_proto::{Part, Request, reading::Framework};

use super::voltagent;
use crate::transport::Route;

/// The request with its texts in one part, a line each, if the agent would otherwise lose some.
pub(in crate::transport) fn join_texts(route: &Route, request: &Request) -> Option<Request> {
    let message = request.message()?;
    if message.parts.iter().filter_map(Part::as_text).count() < 2 {
        return None;
    }
    let is_langgraph = route.card().and_then(Framework::of_card) == Some(Framework::LangGraph);
    if !is_langgraph && !voltagent::may_serve(route) {
        return None;
    }
    let mut joined = request.clone();
    let (Request::SendMessage(send) | Request::SendStreamingMessage(send)) = &mut joined else { return None };
    send.message.parts.retain(|part| part.as_text().is_none());
    send.message.parts.insert(0, Part::text(message.text_as_lines()));
    Some(joined)
}
