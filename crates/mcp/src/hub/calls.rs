//! The A2A calls that one MCP request makes on a hub. Each passes the server's layers, as any caller's does.

use std::sync::atomic::{AtomicBool, Ordering};

use a2ax_hub::{Hub, HubUser, Inbox};
use a2ax_proto::{
    CancelTask, Context, ErrorKind, EventStream, Fields, GetTask, ListTasks, Message, ProtocolError, Reply, Request,
    Response, Task, TaskPage,
};
use http::request::Parts;

pub(super) type Events = EventStream<ProtocolError>;

pub(super) struct Calls {
    pub hub: Hub,
    pub user: HubUser,
    request: Parts,
    has_sent: AtomicBool,
}

impl Calls {
    pub fn new(hub: Hub, user: HubUser, request: Parts) -> Self {
        Self { hub, user, request, has_sent: AtomicBool::new(false) }
    }

    /// The user as their model acts for them, which is never as an operator.
    pub fn model(&self) -> HubUser {
        let mut model = self.user.clone();
        model.operator = false;
        model
    }

    pub fn models_inbox(&self) -> Inbox {
        self.hub.inbox(self.model())
    }

    pub fn users_inbox(&self) -> Inbox {
        self.hub.inbox(self.user.clone())
    }

    /// Resolves once the request's credential no longer lets its caller use this agent.
    pub async fn revoked(&self, agent: &str) {
        let id = self.user.caller.id.clone();
        let agent = agent.to_owned();
        let tenant = self.tenant();
        let server = self.hub.server();
        server
            .revoked(&self.user.verified, &self.request, move |caller| {
                caller.id == id && caller.may_use(&agent, tenant.as_deref())
            })
            .await;
    }

    pub async fn send(&self, agent: &str, message: Message) -> Result<Events, ProtocolError> {
        // The request has been counted once. A broadcast must not get further messages past the rate limit.
        if self.has_sent.swap(true, Ordering::Relaxed) {
            self.hub.server().vouch_for(self.user.caller.clone())?;
        }
        self.stream(agent, Request::SendStreamingMessage(message.into())).await
    }

    pub async fn subscribe(&self, agent: &str, task_id: &str) -> Result<Events, ProtocolError> {
        self.stream(agent, Request::SubscribeToTask(task_id.to_owned())).await
    }

    pub async fn get(&self, agent: &str, task_id: &str) -> Result<Task, ProtocolError> {
        self.task(agent, Request::GetTask(GetTask { id: task_id.to_owned(), history_length: None })).await
    }

    pub async fn cancel(&self, agent: &str, task_id: &str) -> Result<Task, ProtocolError> {
        self.task(agent, Request::CancelTask(CancelTask { id: task_id.to_owned(), metadata: Fields::default() })).await
    }

    pub async fn list(&self, agent: &str, list: ListTasks) -> Result<TaskPage, ProtocolError> {
        match self.call(agent, Request::ListTasks(list)).await? {
            Reply::Single(Response::Tasks(page)) => Ok(page),
            _ => Err(wrong_reply()),
        }
    }

    async fn task(&self, agent: &str, request: Request) -> Result<Task, ProtocolError> {
        match self.call(agent, request).await? {
            Reply::Single(Response::Task(task)) => Ok(task),
            _ => Err(wrong_reply()),
        }
    }

    async fn stream(&self, agent: &str, request: Request) -> Result<Events, ProtocolError> {
        match self.call(agent, request).await? {
            Reply::Stream(events) => Ok(events),
            Reply::Single(_) => Err(wrong_reply()),
        }
    }

    /// Of the request's headers, the server passes on only those of its trace.
    async fn call(&self, agent: &str, request: Request) -> Result<Reply<ProtocolError>, ProtocolError> {
        let context = Context { tenant: self.tenant(), headers: self.request.headers.clone(), ..Context::default() };
        self.hub.server().call(self.user.verified.clone(), agent, context, request).await
    }

    /// MCP has no place to name a tenant, so a caller who is limited to one gets that one.
    fn tenant(&self) -> Option<String> {
        match self.user.caller.tenants.as_deref() {
            Some([only]) => Some(only.clone()),
            _ => None,
        }
    }
}

fn wrong_reply() -> ProtocolError {
    ProtocolError::new(ErrorKind::Internal, "a layer of this hub gave a reply that does not fit the call")
}
