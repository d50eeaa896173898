//! Finds the locator for a call, and remembers the one that a send's reply gives.

use std::sync::Arc;

use a2ax_proto::{Context, ErrorKind, EventStream, Reply, Request, Response};
use futures_util::{StreamExt, stream};
use http::HeaderName;

use super::{Route, Transport};
use crate::{
    Error,
    locate::{self, Conversation, Locator, Session},
};

/// The keys of one agent's and tenant's locators. They are stored, so they never change.
struct LocatorKeys {
    /// An application may give a store's agent another address, which must not get the old one's sessions.
    origin: String,
    tenant: Option<String>,
}

impl LocatorKeys {
    fn task(&self, id: &str) -> String {
        serde_json::json!(["task", self.origin, self.tenant, id]).to_string()
    }

    fn conversation(&self, id: &str) -> String {
        serde_json::json!(["conversation", self.origin, self.tenant, id]).to_string()
    }
}

/// The conversation that one call belongs to, and the ids that its reply has given.
pub(super) struct Located {
    transport: Arc<Transport>,
    pub conversation: Conversation,
    /// `None` if the caller gave the conversation, and so keeps it.
    keys: Option<LocatorKeys>,
    /// Whether the agent finds a task only with its context id.
    needs_context: bool,
    /// The header for which a call about a task had no session.
    missing_header: Option<HeaderName>,
    is_send: bool,
    /// The context id in the request.
    asked_context: Option<String>,
    /// The first ids in the reply.
    task_id: Option<String>,
    context_id: Option<String>,
}

impl Transport {
    pub(crate) fn session_header(&self, route: &Route) -> Option<HeaderName> {
        self.session_header.clone().or_else(|| locate::header_at(&route.endpoint.url))
    }

    pub(super) async fn locate(self: &Arc<Self>, route: &Route, context: &Context, request: &Request) -> Box<Located> {
        let header = self.session_header(route);
        let (conversation, keys) = match context.values.get::<Conversation>() {
            Some(given) => (given.clone(), None),
            None => {
                let origin = self.address.origin().ascii_serialization();
                let keys = LocatorKeys { origin, tenant: context.tenant.clone() };
                let locator = self.recall(&keys, request, route).await;
                (Conversation::new(locator.unwrap_or_default()), Some(keys))
            }
        };
        // Before the first try, so that every retry is in the same session.
        if let Some(header) = &header
            && starts_a_task(request)
        {
            conversation.ensure_session(header, &route.endpoint.url);
        }
        Box::new(Located {
            transport: self.clone(),
            missing_header: if conversation.has_session() { None } else { header },
            conversation,
            keys,
            needs_context: route.is_agno(),
            is_send: request.message().is_some(),
            asked_context: context_id_in(request).map(str::to_owned),
            task_id: None,
            context_id: None,
        })
    }

    /// The remembered locator for a request. The task's is preferred, since some agents
    /// give every conversation the same context id.
    async fn recall(&self, keys: &LocatorKeys, request: &Request, route: &Route) -> Option<Locator> {
        if request.task_id().is_some() && self.task_context.is_some() {
            return Some(Locator { context_id: self.task_context.clone(), session: None });
        }
        if let Some(task_id) = request.task_id()
            && let Some(locator) = self.locators.find(&keys.task(task_id)).await
        {
            return Some(locator);
        }
        let context_id = context_id_in(request)?;
        let key = keys.conversation(context_id);
        let known = self.locators.find(&key).await;
        if known.is_some() || !starts_a_task(request) {
            return known;
        }
        // The caller chose the context id, and may send its next message before this one is answered.
        let session = Session::new(&self.session_header(route)?, &route.endpoint.url);
        let new = Locator { context_id: Some(context_id.to_owned()), session: Some(session) };
        Some(self.locators.keep_first(key, new).await)
    }
}

impl Located {
    /// Passes a call's result on. A send's ids are remembered before its caller learns them.
    pub async fn finish(mut self: Box<Self>, result: Result<Reply<Error>, Error>) -> Result<Reply<Error>, Error> {
        let reply = result.map_err(|error| self.explain(error))?;
        if !self.needs_context && !self.conversation.has_session() {
            return Ok(reply);
        }
        match reply {
            Reply::Stream(events) => return Ok(Reply::Stream(self.follow(events))),
            Reply::Single(Response::Task(ref task)) => self.note(Some(&task.id), Some(&task.context_id)).await,
            Reply::Single(Response::Message(ref message)) => {
                self.note(message.task_id.as_deref(), message.context_id.as_deref()).await;
            }
            Reply::Single(_) => {}
        }
        Ok(reply)
    }

    fn follow(self: Box<Self>, events: EventStream<Error>) -> EventStream<Error> {
        let noted = stream::unfold((self, events), |(mut located, mut events)| async move {
            let event = events.next().await?;
            if let Ok(event) = &event {
                located.note(event.task_id(), event.context_id()).await;
            }
            Some((event, (located, events)))
        });
        noted.fuse().boxed()
    }

    async fn note(&mut self, task_id: Option<&str>, context_id: Option<&str>) {
        // Reading an old task must not move its context id back to that task's session. And Agno
        // may make a context id up for its answer to a cancel.
        if !self.is_send {
            return;
        }
        let names_task = set_once(&mut self.task_id, task_id);
        let names_context = set_once(&mut self.context_id, context_id);
        if !names_task && !names_context {
            return;
        }
        if let Some(context_id) = self.context_id.as_ref().or(self.asked_context.as_ref()) {
            self.conversation.set_context_id(context_id);
        }
        let Some(keys) = &self.keys else { return };
        let locator = self.conversation.locator();
        let mut found_by: Vec<_> = self.task_id.iter().map(|id| keys.task(id)).collect();
        if locator.session.is_some() {
            found_by.extend(self.context_id.iter().chain(&self.asked_context).map(|id| keys.conversation(id)));
            found_by.dedup();
        }
        self.transport.locators.keep(found_by, &locator).await;
    }

    fn explain(&self, mut error: Error) -> Error {
        if let Error::Refused(refusal) = &mut error
            && refusal.kind == ErrorKind::TaskNotFound
            && let Some(header) = &self.missing_header
        {
            refusal.message +=
                &format!("; a task that was sent from elsewhere needs its session in the header {header}");
        }
        error
    }
}

fn starts_a_task(request: &Request) -> bool {
    request.message().is_some() && request.task_id().is_none()
}

fn context_id_in(request: &Request) -> Option<&str> {
    let id = match request {
        Request::ListTasks(list) => list.context_id.as_deref(),
        _ => request.message()?.context_id.as_deref(),
    };
    id.filter(|id| !id.is_empty())
}

/// Keeps the first id that is not empty, and says whether this was it.
fn set_once(known: &mut Option<String>, id: Option<&str>) -> bool {
    let is_news = known.is_none() && id.is_some_and(|id| !id.is_empty());
    if is_news {
        *known = id.map(str::to_owned);
    }
    is_news
}
