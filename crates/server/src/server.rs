//! The server, the state that its parts share, and its start and shutdown.

use std::{sync::Arc, time::Duration};

use a2ax_proto::approval::Approval;
use a2ax_store::{Append, Appended, Store, TaskKey};
use axum::Router;
use http::Uri;
use tokio::{sync::watch, time::timeout};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    Agent, Agents, Auth, Builder, ConfigError, Layer, Limits, Listener, RunObserver,
    http::Site,
    push::{ApprovalWebhook, Pusher},
    quota::Quotas,
    run::{CLEANUP_TIME, Turns},
    scheduler::Scheduler,
};

/// Serves agents. Clones are the same server.
///
/// # Examples
///
/// ```
/// use a2ax_server::{AgentError, Auth, Listener, Server};
/// use a2ax_testkit::Script;
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), AgentError> {
/// let server = Server::builder(Script::echo(), Auth::tokens([("ada", "her-secret")])).build()?;
/// let listener = Listener::bind("127.0.0.1:0").await?;
/// println!("Serving at http://{}", listener.address());
///
/// // A real server would wait for a signal here, such as `tokio::signal::ctrl_c`.
/// let stop = async {};
/// server.serve(listener, stop).await;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Server(pub(crate) Arc<Core>);

/// All that a server's requests, runs and background jobs share.
pub(crate) struct Core {
    pub store: Arc<dyn Store>,
    pub agents: Agents,
    pub auth: watch::Sender<Arc<Auth>>,
    pub limits: Limits,
    pub quotas: Quotas,
    pub scheduler: Scheduler,
    pub turns: Turns,
    /// The outermost first.
    pub layers: Vec<Box<dyn Layer>>,
    pub observers: Vec<Box<dyn RunObserver>>,
    pub pusher: Pusher,
    pub site: Site,
    pub dedupe_window: Option<Duration>,
    pub retention: Option<Duration>,
    pub drain: Duration,
    pub lifecycle: Lifecycle,
}

/// The stages that a server passes through, in order.
#[derive(Default)]
pub(crate) struct Lifecycle {
    /// What the last server left unfinished has been resumed or failed.
    pub ready: CancellationToken,
    /// It is draining: no run begins any more.
    pub closing: CancellationToken,
    /// The runs that remain must fail.
    pub grace_over: CancellationToken,
    /// Nothing more will be written, so nobody should wait.
    pub closed: CancellationToken,
    /// The runs and cancels in progress, which a shutdown waits for.
    pub runs: TaskTracker,
}

impl Lifecycle {
    pub fn is_ready(&self) -> bool {
        self.ready.is_cancelled() && !self.closing.is_cancelled()
    }
}

impl Core {
    /// Appends to the store, and wakes the pusher if that gave a webhook something to deliver.
    pub async fn append(&self, append: Append) -> Result<Appended, a2ax_store::Error> {
        let appended = self.store.append(append).await?;
        if let Appended::Committed { has_webhooks: true, .. } = appended {
            self.pusher.wake();
        }
        Ok(appended)
    }

    pub fn auth(&self) -> Arc<Auth> {
        self.auth.borrow().clone()
    }
}

impl Server {
    /// A server of one agent, which answers at the root. Its name is `default`.
    pub fn builder(agent: impl Agent, auth: Auth) -> Builder {
        Builder::new(auth).agent("default", agent).root("default")
    }

    /// Every route, to be mounted at any path with [`Router::nest_service`]. gRPC's paths are
    /// fixed, so cards offer it only when this is at the root.
    ///
    /// It can also be [merged](Router::merge) into an application, whose fallback then gets every
    /// path but A2A's. `/` is one of those, so a page there needs a route of its own. axum refuses
    /// a route that overlaps one of A2A's under other names, such as `/tasks/{number}` or `/{*path}`;
    /// nest this router beside those.
    pub fn router(&self) -> Router {
        self.router_with(Router::new())
    }

    /// Like [`Server::router`], with routes of your own that come first and allow the same origins.
    /// They can ask [`Server::identify`] who is calling.
    pub fn router_with(&self, routes: Router) -> Router {
        crate::http::router(self.0.clone(), routes)
    }

    /// Whether it has taken over what the last server left, and is not shutting down.
    pub fn is_ready(&self) -> bool {
        self.0.lifecycle.is_ready()
    }

    /// Whether its shutdown has gone past the drain, so that every stream should end.
    pub fn is_closed(&self) -> bool {
        self.0.lifecycle.closed.is_cancelled()
    }

    /// Serves until `stop` resolves, and then [shuts down](Server::shutdown). It listens until the drain is over.
    pub async fn serve(&self, listener: Listener, stop: impl Future<Output = ()>) {
        self.serve_router(listener, self.router(), stop).await;
    }

    /// Like [`Server::serve`], for an application that [`Server::router`] is part of.
    pub async fn serve_router(&self, listener: Listener, router: Router, stop: impl Future<Output = ()>) {
        self.ready().await;
        let drained = async {
            stop.await;
            self.drain().await;
        };
        listener.serve(&self.0.site, router, drained, self.close()).await;
    }

    /// Waits until the runs that the last server left unfinished have been resumed or failed.
    pub async fn ready(&self) {
        self.0.lifecycle.ready.cancelled().await;
    }

    /// Starts no more runs, and [drains](Builder::drain): runs that can resume are left for the next server at
    /// once, and the others may finish. Meanwhile reads are answered, and messages are queued if the store
    /// outlives the process. Then the runs that remain are cut off, and open streams end with an error.
    pub async fn shutdown(&self) {
        self.drain().await;
        self.close().await;
    }

    /// Has a shutdown that is under way cut the remaining runs off now.
    pub fn end_drain(&self) {
        self.0.lifecycle.grace_over.cancel();
    }

    async fn drain(&self) {
        let Core { lifecycle, drain, .. } = &*self.0;
        lifecycle.closing.cancel();
        lifecycle.runs.close();
        lifecycle.grace_over.run_until_cancelled(timeout(*drain, lifecycle.runs.wait())).await;
    }

    async fn close(&self) {
        let Core { lifecycle, store, .. } = &*self.0;
        lifecycle.grace_over.cancel();
        timeout(CLEANUP_TIME, lifecycle.runs.wait()).await.ok();
        lifecycle.closed.cancel();
        if let Err(error) = store.hand_over().await {
            tracing::error!(%error, "cannot hand the unfinished tasks over");
        }
    }

    /// For how long it [recognizes a duplicate](Builder::dedupe), if it does.
    pub fn dedupe_window(&self) -> Option<Duration> {
        self.0.dedupe_window
    }

    /// The agents, to add, replace or remove while it serves.
    pub fn agents(&self) -> &Agents {
        &self.0.agents
    }

    /// Like [`Builder::post_approvals`], while it serves. The posts that are still owed go to this URL too.
    pub fn post_approvals(&self, url: Uri, body: impl Fn(&TaskKey, &Approval) -> Vec<u8> + Send + Sync + 'static) {
        self.0.pusher.set_approval_webhook(Some(ApprovalWebhook::new(url, body)));
    }

    /// Undoes [`Server::post_approvals`].
    pub fn stop_posting_approvals(&self) {
        self.0.pusher.set_approval_webhook(None);
    }

    /// Changes who may call. Open streams whose credential `auth` refuses end at once.
    ///
    /// # Errors
    ///
    /// The first mistake in `auth`. Nothing has changed then.
    pub fn set_auth(&self, auth: Auth) -> Result<(), ConfigError> {
        auth.check()?;
        self.0.auth.send_replace(Arc::new(auth));
        Ok(())
    }
}
