//! A mock agent for users' tests: JSON-RPC through the real codecs, with an executor in JavaScript.

mod tasks;

use std::{cell::RefCell, rc::Rc};

use a2ax_proto::{
    AgentCard, AgentInterface, Binding, Event, Json, Operation, ProtocolError, Request, Response, Version,
    approval::{Accepts, Question, ToolCall},
    codec::{Codec, DEFAULT_MAX_DEPTH, jsonrpc},
};
use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use tasks::{Events, Tasks};
use wasm_bindgen::prelude::*;

use crate::{
    call::{Stream, json, parse},
    failure::Failure,
    host::MockHost,
    intercept::params_of,
    settings::named,
};

#[wasm_bindgen]
pub struct Mock {
    card: AgentCard,
    version: Version,
    tasks: Rc<RefCell<Tasks>>,
}

#[derive(Deserialize)]
struct Settings {
    url: String,
    version: Option<String>,
    card: AgentCard,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Description {
    operation: Option<&'static str>,
    params: Json,
    is_stream: bool,
}

/// Writes the replies to one request.
#[derive(Clone)]
struct Replier {
    codec: Codec,
    id: Json,
    operation: Operation,
}

#[wasm_bindgen]
impl Mock {
    #[wasm_bindgen(constructor)]
    pub fn new(settings: &str, host: MockHost) -> Result<Self, Failure> {
        let Settings { url, version, mut card } = parse("the mock's options", settings)?;
        let version = named("version", version)?.unwrap_or(Version::V1_0);
        card.supported_interfaces = vec![AgentInterface::new(url, Binding::JsonRpc, version)];
        Ok(Self { card, version, tasks: Rc::new(RefCell::new(Tasks::new(host))) })
    }

    pub fn card(&self) -> String {
        match self.version {
            Version::V1_0 => json(&self.card),
            _ => self.card.to_json_for_all_versions().to_string(),
        }
    }

    pub fn describe(&self, request: &str) -> String {
        let call = jsonrpc::decode_request(request.as_bytes(), DEFAULT_MAX_DEPTH).call;
        let description = call.map(|(_, call)| {
            let operation = call.request.operation();
            let params = params_of(&call.request);
            Description { operation: Some(operation.name()), params, is_stream: operation.is_streaming() }
        });
        json(&description.unwrap_or_default())
    }

    pub fn respond(&self, request: &str) -> Stream {
        let incoming = jsonrpc::decode_request(request.as_bytes(), DEFAULT_MAX_DEPTH);
        let replies = incoming.call.and_then(|(version, call)| {
            let replier = Replier {
                codec: Codec::JsonRpc(version),
                id: incoming.id.clone(),
                operation: call.request.operation(),
            };
            self.serve(call.request, replier)
        });
        replies.unwrap_or_else(|error| {
            let mut body = Vec::new();
            jsonrpc::encode_error(&incoming.id, &error, &mut body);
            Stream::of(stream::iter([text(body)]))
        })
    }

    pub fn write(&self, task_id: &str, event: &str) -> Result<(), Failure> {
        let event = parse("the event", event)?;
        self.tasks.borrow_mut().write(task_id, event).map_err(|error| Failure::setting(error.message))
    }

    /// The message that asks about these tool calls.
    pub fn asking(&self, text: String, calls: &str) -> Result<String, Failure> {
        let calls: Vec<ToolCall> = parse("the calls", calls)?;
        Ok(json(&Question::asking_with(text, calls, Accepts { edits: true, answers: false })))
    }

    pub fn tasks(&self) -> String {
        json(&Vec::from_iter(self.tasks.borrow().all()))
    }

    #[wasm_bindgen(js_name = pushConfigs)]
    pub fn push_configs(&self) -> String {
        json(&Vec::from_iter(self.tasks.borrow().push_configs()))
    }
}

impl Mock {
    fn serve(&self, request: Request, replier: Replier) -> Result<Stream, ProtocolError> {
        let mut tasks = self.tasks.borrow_mut();
        let response = match request {
            Request::SendStreamingMessage(send) => return Ok(replier.stream(tasks.send(send)?)),
            Request::SubscribeToTask(id) => return Ok(replier.stream(tasks.subscribe(&id)?)),
            Request::SendMessage(send) => {
                let count = if send.configuration.return_immediately { 1 } else { usize::MAX };
                return Ok(replier.after(tasks.send(send)?, count));
            }
            Request::GetExtendedAgentCard => Response::Card(Box::new(self.card.clone())),
            request => tasks.answer(request)?,
        };
        Ok(Stream::of(stream::iter([replier.response(&response)])))
    }
}

// Only gRPC can fail to write.
impl Replier {
    fn response(&self, response: &Response) -> String {
        let mut body = Vec::new();
        let _ = self.codec.encode_response(&self.id, self.operation, response, &mut body);
        text(body)
    }

    fn stream(self, events: Events) -> Stream {
        Stream::of(events.map(move |event| {
            let mut data = Vec::new();
            let _ = self.codec.encode_event(&self.id, &event, &mut data);
            text(data)
        }))
    }

    /// Replies with what the first `count` events add up to.
    fn after(self, events: Events, count: usize) -> Stream {
        let outcome = events.take(count).fold(None, async |mut outcome, event| {
            a2ax_client::Outcome::fold(&mut outcome, event);
            outcome
        });
        Stream::of(stream::once(outcome).map(move |outcome| match outcome.map(Event::from) {
            Some(Event::Task(task)) => self.response(&Response::Task(task)),
            Some(Event::Message(message)) => self.response(&Response::Message(message)),
            _ => String::new(),
        }))
    }
}

fn text(json: Vec<u8>) -> String {
    String::from_utf8(json).unwrap_or_default()
}
