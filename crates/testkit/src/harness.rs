//! An agent on a real server, with real clients that reach it in process.

use std::sync::Arc;

use a2ax_client::{Client, ClientBuilder, net::Http};
use a2ax_proto::{Message, StatusUpdate, Task, TaskState, TaskStatus, Timestamp};
use a2ax_server::{Agent, AgentError, Auth, Builder, Principal, Server};
use a2ax_store::{Append, Appended, Entry, Expect, Lease, Memory, Query, Scope, Store};
use axum::Router;
use bytes::Bytes;
use http::{Request, StatusCode, Uri};
use tokio::sync::{Mutex, mpsc};

use crate::{
    Call, Fault,
    network::{Disconnector, Network},
};

/// The settings of a [`Harness`] that has yet to start.
#[must_use]
pub struct Setup {
    server: Builder,
    auth: Option<Auth>,
    url: String,
    store: Arc<dyn Store>,
    pushes: mpsc::UnboundedReceiver<Request<Bytes>>,
    pub(crate) disconnector: Disconnector,
}

impl Setup {
    /// Where clients think that the agent is. `http://localhost` by default. At any address but
    /// loopback, a server without [`Setup::auth`] lists tasks only by context.
    pub fn url(self, url: impl Into<String>) -> Self {
        Self { url: url.into(), ..self }
    }

    /// Who may call. Anybody by default.
    pub fn auth(self, auth: Auth) -> Self {
        Self { auth: Some(auth), ..self }
    }

    /// Where tasks are kept. In a new [`Memory`] by default.
    pub fn store(self, store: Arc<dyn Store>) -> Self {
        Self { store, ..self }
    }

    /// Changes any other setting of the server. After [`Builder::push_with`], pushes no longer reach
    /// [`Harness::next_push`].
    pub fn server(self, change: impl FnOnce(Builder) -> Builder) -> Self {
        Self { server: change(self.server), ..self }
    }

    /// Starts the server. It needs a Tokio runtime, whose clock may be paused.
    ///
    /// # Errors
    ///
    /// Fails if the URL is not valid, or if the server refuses its settings.
    pub fn start(self) -> Result<Harness, AgentError> {
        let Self { url, store, disconnector, .. } = self;
        let server = self.server.public_url(&url).shared_store(store.clone()).build()?;
        if let Some(auth) = self.auth {
            server.set_auth(auth)?;
        }
        let base = url.parse::<Uri>()?.path().trim_end_matches('/').to_owned();
        let router = if base.is_empty() { server.router() } else { Router::new().nest_service(&base, server.router()) };
        let network =
            Arc::new(Network { router, base, disconnector, faults: Default::default(), calls: Default::default() });
        let client = Client::builder(&url).http(network.clone()).build()?;
        Ok(Harness { server, client, url, store, network, pushes: Mutex::new(self.pushes) })
    }
}

/// An agent on a real server, reached without sockets.
///
/// # Examples
///
/// ```
/// use a2ax_testkit::{Fault, Harness, Mock};
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
/// let agent = Harness::start(Mock::default())?;
/// agent.inject(Fault::cut_after(2));
///
/// // The client recovers from the broken stream without sending the message again.
/// assert_eq!(agent.client().send("chunks 3").await?.answer(), "0 1 2 ");
/// assert_eq!(agent.messages_received(), 1);
/// # Ok(())
/// # }
/// ```
pub struct Harness {
    server: Server,
    client: Client,
    url: String,
    store: Arc<dyn Store>,
    network: Arc<Network>,
    pushes: Mutex<mpsc::UnboundedReceiver<Request<Bytes>>>,
}

impl Harness {
    /// Serves the agent with default settings.
    ///
    /// # Errors
    ///
    /// Fails as [`Setup::start`] does.
    pub fn start(agent: impl Agent) -> Result<Self, AgentError> {
        Self::setup(agent).start()
    }

    /// Begins the settings for serving the agent.
    pub fn setup(agent: impl Agent) -> Setup {
        let (deliver, pushes) = mpsc::unbounded_channel();
        let server = Server::builder(agent, Auth::anonymous()).push_with(move |push| {
            deliver.send(push).ok();
            async { StatusCode::OK }
        });
        Setup {
            server,
            auth: None,
            url: "http://localhost".into(),
            store: Arc::new(Memory::new()),
            pushes,
            disconnector: Disconnector::default(),
        }
    }

    /// A client with default settings.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// A builder for another client of this agent, with settings of its own.
    pub fn client_builder(&self) -> ClientBuilder {
        Client::builder(&self.url).http(self.http())
    }

    /// The network, for clients that something else builds.
    pub fn http(&self) -> Arc<dyn Http> {
        self.network.clone()
    }

    /// Where clients think that the agent is.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The server.
    pub fn server(&self) -> &Server {
        &self.server
    }

    /// The server's store, with its tasks and push configs.
    pub fn store(&self) -> &Arc<dyn Store> {
        &self.store
    }

    /// Adds a fault, which affects the calls that follow.
    pub fn inject(&self, fault: Fault) -> &Self {
        self.network.faults.lock().push(fault);
        self
    }

    /// Removes the faults that are not used up yet.
    pub fn heal(&self) {
        self.network.faults.lock().clear();
    }

    /// Breaks every call and stream that is open now.
    pub fn drop_connections(&self) {
        self.network.disconnector.disconnect_all();
    }

    /// Every call so far, oldest first, the failed ones too.
    pub fn calls(&self) -> Vec<Call> {
        self.network.calls.lock().clone()
    }

    /// How many messages have reached the server, counting duplicates.
    pub fn messages_received(&self) -> usize {
        self.network.calls.lock().iter().filter(|call| call.delivered && call.request.message().is_some()).count()
    }

    /// Waits for the next request that the server makes to a webhook. None leaves the process.
    pub async fn next_push(&self) -> Option<Request<Bytes>> {
        self.pushes.lock().await.recv().await
    }

    /// The anonymous caller's tasks, newest first, read from the store without a call.
    pub async fn tasks(&self) -> Result<Vec<Task>, AgentError> {
        let all = Query { artifacts: true, limit: usize::MAX, ..Query::default() };
        Ok(self.store.list(&anonymous_scope(), all).await?.tasks.into_iter().map(|found| found.task).collect())
    }

    /// Puts one of the anonymous caller's unfinished tasks into a state, as if its agent had. Its
    /// run, if any, stops.
    ///
    /// # Errors
    ///
    /// Fails if there is no such task, or if it has finished.
    pub async fn set_task_state(&self, id: &str, state: TaskState, note: Option<&str>) -> Result<(), AgentError> {
        let key = anonymous_scope().task(id);
        let Task { id, context_id, .. } = self.store.load(&key).await?.ok_or("there is no such task")?.task;
        let status =
            TaskStatus { message: note.map(Message::agent), timestamp: Some(Timestamp::now()), ..state.into() };
        let entry = Entry::Status(StatusUpdate { task_id: id, context_id, status, ..StatusUpdate::default() });
        match self.store.append(Append::new(key, Expect::Unfinished, [entry], Lease::Release)).await? {
            Appended::Committed { .. } => Ok(()),
            _ => Err("the task has finished".into()),
        }
    }
}

fn anonymous_scope() -> Scope {
    Scope::new("default", "", Principal::anonymous().id)
}
