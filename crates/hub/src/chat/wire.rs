//! The shapes in which OpenAI's API answers: a model, a completion, its chunks and an error.

use a2ax_proto::{Timestamp, new_id, reading::Tokens};
use axum::response::{IntoResponse, Response};
use http::{HeaderValue, StatusCode, header};
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    error::{ChatError, Retry},
    reply::Delta,
    retries::LONGEST_BACKOFF,
};

pub(super) const JSON: [(header::HeaderName, &str); 2] =
    [(header::CONTENT_TYPE, "application/json"), (header::CACHE_CONTROL, "no-store")];

pub(super) fn model(name: &str, description: &str) -> Value {
    json!({ "id": name, "object": "model", "created": 0, "owned_by": "a2ax", "description": description })
}

/// What a completion and each of its chunks have in common.
pub(super) struct Envelope {
    id: String,
    created: i64,
    model: String,
}

#[derive(Serialize)]
struct Body<'a> {
    id: &'a str,
    object: &'static str,
    created: i64,
    model: &'a str,
    choices: &'a [Choice<'a>],
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<Usage>,
}

#[derive(Default, Serialize)]
struct Choice<'a> {
    index: u8,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<Said<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    delta: Option<Said<'a>>,
    finish_reason: Option<&'static str>,
}

#[derive(Default, Serialize)]
struct Said<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    role: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    content: Option<&'a str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    reasoning_content: &'a str,
}

#[derive(Serialize)]
struct Usage {
    prompt_tokens: u64,
    completion_tokens: u64,
    total_tokens: u64,
}

impl From<Tokens> for Usage {
    fn from(Tokens { input, output }: Tokens) -> Self {
        Self { prompt_tokens: input, completion_tokens: output, total_tokens: input.saturating_add(output) }
    }
}

impl Envelope {
    pub fn new(model: String) -> Self {
        Self { id: format!("chatcmpl-{}", new_id()), created: Timestamp::now().as_second(), model }
    }

    pub fn completion(&self, whole: &Delta, tokens: Tokens) -> Vec<u8> {
        let said = Said { role: Some("assistant"), content: Some(&whole.content), reasoning_content: &whole.reasoning };
        let choice = Choice { message: Some(said), finish_reason: Some("stop"), ..Choice::default() };
        let mut out = Vec::with_capacity(512 + whole.content.len());
        self.write("chat.completion", &[choice], Some(tokens), &mut out);
        out
    }

    pub fn write_opening(&self, out: &mut Vec<u8>) {
        self.write_said(Said { role: Some("assistant"), content: Some(""), ..Said::default() }, None, out);
    }

    /// Reasoning has a chunk of its own, since apps end their display of it at the first content.
    pub fn write_delta(&self, delta: &Delta, out: &mut Vec<u8>) {
        if !delta.reasoning.is_empty() {
            self.write_said(Said { reasoning_content: &delta.reasoning, ..Said::default() }, None, out);
        }
        if !delta.content.is_empty() {
            self.write_said(Said { content: Some(&delta.content), ..Said::default() }, None, out);
        }
    }

    pub fn write_ending(&self, usage: Option<Tokens>, out: &mut Vec<u8>) {
        self.write_said(Said::default(), Some("stop"), out);
        if usage.is_some() {
            self.write_chunk(&[], usage, out);
        }
        out.extend_from_slice(b"data: [DONE]\n\n");
    }

    fn write_said(&self, said: Said<'_>, finish_reason: Option<&'static str>, out: &mut Vec<u8>) {
        self.write_chunk(&[Choice { delta: Some(said), finish_reason, ..Choice::default() }], None, out);
    }

    fn write_chunk(&self, choices: &[Choice<'_>], usage: Option<Tokens>, out: &mut Vec<u8>) {
        out.extend_from_slice(b"data: ");
        self.write("chat.completion.chunk", choices, usage, out);
        out.extend_from_slice(b"\n\n");
    }

    fn write(&self, object: &'static str, choices: &[Choice<'_>], usage: Option<Tokens>, out: &mut Vec<u8>) {
        let Self { id, created, model } = self;
        let body = Body { id, object, created: *created, model, choices, usage: usage.map(Usage::from) };
        // Strings and numbers cannot fail to be written to memory.
        serde_json::to_writer(out, &body).ok();
    }
}

impl ChatError {
    fn body(&self) -> String {
        let kind = match self.status {
            StatusCode::UNAUTHORIZED => "authentication_error",
            StatusCode::FORBIDDEN => "permission_error",
            StatusCode::FAILED_DEPENDENCY => "agent_error",
            StatusCode::TOO_MANY_REQUESTS => "rate_limit_error",
            status if status.is_server_error() => "server_error",
            _ => "invalid_request_error",
        };
        json!({ "error": { "message": self.message, "type": kind, "param": self.param, "code": self.code } })
            .to_string()
    }

    /// Ends a stream. The SDKs raise this event, whereas they take a stream that just ends for a whole answer.
    pub fn write_event(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(format!("data: {}\n\n", self.body()).as_bytes());
    }
}

impl IntoResponse for ChatError {
    fn into_response(self) -> Response {
        let should_retry = if self.retry == Retry::Never { "false" } else { "true" };
        let mut response = (self.status, JSON, [("x-should-retry", should_retry)], self.body()).into_response();
        if self.retry == Retry::Later {
            // Any sooner, the retry could be taken for that of the chat before it, if the two have the same words.
            response.headers_mut().insert(header::RETRY_AFTER, (LONGEST_BACKOFF.as_secs() + 1).into());
        }
        if self.status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
