//! The span of one A2A call, on the side that answers it or on the side that makes it.

use a2ax_proto::{Context, Event, Reply, Request, Response, TaskState};
use futures_util::StreamExt;
use tracing::{Span, field::Empty};

use super::{TARGET, context_in, inject, record_error, set_parent};
use crate::Call;

/// A span is made before its request is checked, so an id in it may have any length.
const ID_CHARACTERS: usize = 128;

/// A call in progress. Its span ends when this is dropped, which for a stream is when that ends.
#[derive(Debug)]
pub struct CallSpan {
    span: Span,
    task_id: Option<String>,
    context_id: Option<String>,
    states: States,
}

/// The states that a reply has shown. The conventions record one only if it is the only one.
#[derive(Clone, Copy, Debug)]
enum States {
    None,
    One(TaskState),
    Several,
}

fn shortened(id: &str) -> String {
    id.chars().take(ID_CHARACTERS).collect()
}

impl CallSpan {
    /// For a call that this process makes within `parent`, to an agent at this host and port. The call's
    /// `context` then names the new span as the agent's parent.
    pub fn client(parent: &Span, host: &str, port: u16, context: &mut Context, request: &Request) -> Self {
        let call = parent.in_scope(|| Self::new("client", request));
        call.span.record("server.address", host);
        call.span.record("server.port", i64::from(port));
        inject(&call.span, &mut context.headers);
        call
    }

    /// For a call that this server answers.
    pub(crate) fn server(call: &mut Call, request: &Request) -> Self {
        let new = Self::new("server", request);
        new.span.record("gen_ai.agent.name", call.agent());
        new.span.record("a2a.tenant", call.tenant());
        new.span.record("a2a.protocol.version", call.version.as_str());
        if let Some(parent) = context_in(&call.trace_headers) {
            set_parent(&new.span, &parent, None);
        }
        call.span = new.span.clone();
        new
    }

    fn new(kind: &str, request: &Request) -> Self {
        let method = request.operation().name();
        let message = request.message();
        let span = tracing::trace_span!(
            target: TARGET,
            "call",
            otel.name = method,
            otel.kind = kind,
            otel.status_code = Empty,
            a2a.method.name = method,
            a2a.message.id = message.map(|message| shortened(&message.message_id)),
            a2a.task.id = Empty,
            a2a.task.state = Empty,
            a2a.tenant = Empty,
            a2a.protocol.version = Empty,
            gen_ai.agent.name = Empty,
            gen_ai.conversation.id = Empty,
            server.address = Empty,
            server.port = Empty,
            "error.type" = Empty,
        );
        let context_id = message.and_then(|message| message.context_id.as_deref()).map(shortened);
        Self { span, task_id: request.task_id().map(shortened), context_id, states: States::None }
    }

    /// Records the call's result, and passes it on. `error_type` names the kind of an error in one word.
    ///
    /// # Errors
    ///
    /// That of `result`.
    pub fn finish<E: 'static>(
        mut self,
        result: Result<Reply<E>, E>,
        error_type: fn(&E) -> &'static str,
    ) -> Result<Reply<E>, E> {
        match result.inspect_err(|error| record_error(&self.span, error_type(error)))? {
            Reply::Single(response) => {
                match &response {
                    Response::Task(task) => self.note(Some(&task.id), Some(&task.context_id), Some(task.status.state)),
                    Response::Message(reply) => self.note(None, reply.context_id.as_deref(), None),
                    _ => {}
                }
                Ok(Reply::Single(response))
            }
            Reply::Stream(events) => {
                let note = move |item: &Result<Event, E>| match item {
                    Ok(event) => self.note(event.task_id(), event.context_id(), event.status().map(|now| now.state)),
                    Err(error) => record_error(&self.span, error_type(error)),
                };
                Ok(Reply::Stream(events.inspect(note).boxed()))
            }
        }
    }

    fn note(&mut self, task_id: Option<&str>, context_id: Option<&str>, state: Option<TaskState>) {
        self.task_id = self.task_id.take().or_else(|| task_id.map(shortened));
        self.context_id = self.context_id.take().or_else(|| context_id.map(shortened));
        self.states = match (self.states, state) {
            (States::None, Some(state)) => States::One(state),
            (States::One(earlier), Some(state)) if state != earlier => States::Several,
            (same, _) => same,
        };
    }
}

impl Drop for CallSpan {
    fn drop(&mut self) {
        self.span.record("a2a.task.id", self.task_id.as_deref());
        self.span.record("gen_ai.conversation.id", self.context_id.as_deref());
        if let States::One(state) = self.states {
            self.span.record("a2a.task.state", state.wire_name());
        }
        // A span that has been entered ends when it was last left.
        self.span.in_scope(|| ());
    }
}
