//! One agent's client, and its watches.

use std::{cell::RefCell, rc::Rc};

use a2ax_client::{
    Outcome,
    locate::{Conversation, Locator},
    watch::WatchOptions,
};
use a2ax_fleet::Error;
use a2ax_proto::{
    Event, Message, Request,
    approval::{DecisionKind, PAUSE_KEY, Pause, Question},
    codec::{DEFAULT_MAX_DEPTH, jsonrpc},
};
use futures_util::{StreamExt, TryStreamExt, stream};
use js_sys::Uint8Array;
use serde::Serialize;
use wasm_bindgen::prelude::*;

use crate::{
    call::{Batches, Call, json, parse},
    decision,
    failure::Failure,
    host::AgentHost,
    reading::{SavedQuestion, with_reading},
    settings::{WatchSettings, client_builder, send_message},
};

#[wasm_bindgen]
pub struct Client(pub(crate) a2ax_client::Client);

#[derive(Serialize)]
struct ServedCard {
    url: String,
    text: String,
}

#[derive(Serialize)]
struct Resolution {
    kind: &'static str,
    message: Option<Message>,
}

#[wasm_bindgen]
impl Client {
    #[wasm_bindgen(constructor)]
    pub fn new(settings: &str, host: AgentHost) -> Result<Self, Failure> {
        Ok(Self(client_builder(settings, host)?.build()?))
    }

    pub fn card(&self, refresh: bool) -> Call {
        let client = self.0.clone();
        Call::new(async move {
            let card = if refresh { client.refresh_card().await? } else { client.card().await? };
            Ok(json(&*card).into())
        })
    }

    #[wasm_bindgen(js_name = servedCard)]
    pub fn served_card(&self) -> Call {
        let client = self.0.clone();
        Call::json(async move {
            let (url, body) = client.served_card().await?;
            Ok(ServedCard { url: a2ax_client::address::shown(&url), text: String::from_utf8_lossy(&body).into_owned() })
        })
    }

    /// Makes the call that a JSON-RPC request of A2A 1.0 describes, in the agent's own binding and version.
    pub fn call(&self, request: &str, context_id: Option<String>) -> Result<Call, Failure> {
        let decoded = jsonrpc::decode_request(request.as_bytes(), DEFAULT_MAX_DEPTH).call;
        let (_, call) = decoded.map_err(|why| Failure::unreadable("the request", &why.message))?;
        let client = self.within(context_id);
        Ok(Call::new(async move {
            let result = match call.request {
                Request::GetTask(get) => json(&client.get_task(get).await?),
                Request::ListTasks(filter) => json(&client.list_tasks(filter).await?),
                Request::CancelTask(cancel) => json(&client.cancel_task(cancel).await?),
                Request::CreatePushConfig(config) => json(&client.create_push_config(config).await?),
                Request::GetPushConfig(id) => json(&client.get_push_config(id).await?),
                Request::ListPushConfigs(list) => json(&client.list_push_configs(list).await?),
                Request::DeletePushConfig(id) => json(&client.delete_push_config(id).await?),
                Request::GetExtendedAgentCard => json(&client.extended_card().await?),
                Request::SendMessage(_) | Request::SendStreamingMessage(_) | Request::SubscribeToTask(_) => {
                    return Err(Failure::setting("a send or a subscription needs a watch"));
                }
            };
            Ok(result.into())
        }))
    }

    pub fn start(&self, send: &str) -> Result<Call, Failure> {
        let send = send_message(send)?;
        let client = self.0.clone();
        Ok(Call::new(async move { Ok(with_reading(&client.start(send).await?).into()) }))
    }

    pub fn watch(&self, send: &str, options: &str) -> Result<Watch, Failure> {
        Ok(Watch::new(watch_options(options)?.send(&self.0, send_message(send)?)))
    }

    #[wasm_bindgen(js_name = watchTask)]
    pub fn watch_task(&self, task_id: String, context_id: Option<String>, options: &str) -> Result<Watch, Failure> {
        Ok(Watch::new(watch_options(options)?.task(&self.within(context_id), task_id)))
    }

    pub fn resolve(
        &self,
        task_id: String,
        context_id: Option<String>,
        saved: Option<String>,
        decision: &str,
    ) -> Result<Call, Failure> {
        let decision = decision::read(decision)?;
        let saved: Option<SavedQuestion> = saved.map(|saved| parse("the saved question", &saved)).transpose()?;
        let client = self.within(context_id);
        Ok(Call::json(async move {
            let task = client.get_task(task_id).await?;
            let asked_now = Question::of(&task).ok_or(Error::NotPaused(task.status.state))?;
            let pause = Pause::of(&task);
            let asked = match saved {
                Some(saved) if saved.is_open_in(&task) => saved.asked,
                Some(_) => return Err(Error::NotOpen.into()),
                None => asked_now,
            };
            let mut resolution = asked.resolve(decision)?;
            if let Some(message) = &mut resolution.message {
                message.task_id = Some(task.id);
                message.context_id = Some(task.context_id).filter(|id| !id.is_empty());
                if let Some(token) = pause.token() {
                    message.metadata.insert(PAUSE_KEY, token.as_str());
                }
            }
            let kind = match resolution.kind {
                DecisionKind::Approved => "approved",
                DecisionKind::Answered => "answered",
                DecisionKind::Denied => "denied",
            };
            Ok(Resolution { kind, message: resolution.message })
        }))
    }

    #[wasm_bindgen(js_name = fetchFile)]
    pub fn fetch_file(&self, url: String) -> Call {
        let client = self.0.clone();
        Call::new(async move { Ok(Uint8Array::from(&client.fetch_file(&url).await?[..]).into()) })
    }

    /// The client for calls about a task whose context the caller names.
    fn within(&self, context_id: Option<String>) -> a2ax_client::Client {
        match context_id.filter(|id| !id.is_empty()) {
            Some(id) => self.0.within(&Conversation::new(Locator { context_id: Some(id), session: None })),
            None => self.0.clone(),
        }
    }
}

fn watch_options(text: &str) -> Result<WatchOptions, Failure> {
    let mut options = WatchOptions::default();
    parse::<WatchSettings>("the options", text)?.apply_to(&mut options);
    Ok(options)
}

/// A watch, with what its events have added up to.
#[wasm_bindgen]
#[derive(Clone)]
pub struct Watch {
    events: Batches<Event>,
    outcome: Rc<RefCell<Option<Outcome>>>,
}

#[wasm_bindgen]
impl Watch {
    pub fn next(&self) -> Call {
        let watch = self.clone();
        Call::new(async move {
            let Some(events) = watch.events.next().await? else { return Ok(JsValue::UNDEFINED) };
            let text = json(&events);
            watch.fold(events);
            Ok(text.into())
        })
    }

    pub fn finish(&self) -> Call {
        let watch = self.clone();
        Call::new(async move {
            while let Some(events) = watch.events.next().await? {
                watch.fold(events);
            }
            Ok(watch
                .outcome()
                .ok_or(Failure::setting("the watch has failed or was left before its first event"))?
                .into())
        })
    }

    pub fn outcome(&self) -> Option<String> {
        self.outcome.borrow().as_ref().map(with_reading)
    }

    /// Ends the watch, and keeps its outcome.
    pub fn stop(&mut self) {
        self.events = Batches::new(stream::empty().boxed_local());
    }
}

impl Watch {
    fn new(watch: a2ax_client::Watch) -> Self {
        Self { events: Batches::new(watch.map_err(Failure::from).boxed_local()), outcome: Rc::default() }
    }

    fn fold(&self, events: Vec<Event>) {
        for event in events {
            Outcome::fold(&mut self.outcome.borrow_mut(), event);
        }
    }
}
