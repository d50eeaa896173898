//! A server's settings, and the step that checks them and makes the server.

use std::{sync::Arc, time::Duration};

use a2ax_proto::approval::Approval;
use a2ax_store::{Memory, Store, TaskKey};
use bytes::Bytes;
use http::{Request, StatusCode, Uri};
use tokio::sync::watch;

use crate::{
    Agent, Agents, Auth, ConfigError, Layer, Limits, RunObserver, Server, SigningKeys, background,
    http::{CardSigner, Site},
    push::{AllowList, ApprovalWebhook, PushTransport, Pusher},
    server::Core,
};

/// Sets a [`Server`] up. [`Builder::build`] reports the first mistake.
#[must_use]
pub struct Builder {
    auth: Auth,
    agents: Agents,
    store: Option<Arc<dyn Store>>,
    limits: Limits,
    layers: Vec<Box<dyn Layer>>,
    observers: Vec<Box<dyn RunObserver>>,
    site: Site,
    push_to: AllowList,
    push_backoff: Duration,
    transport: Option<PushTransport>,
    approval_webhook: Option<ApprovalWebhook>,
    dedupe_window: Option<Duration>,
    retention: Option<Duration>,
    drain: Duration,
    mistake: Result<(), ConfigError>,
}

impl Builder {
    /// The [drain](Builder::drain) of a server that is given none.
    pub const DEFAULT_DRAIN: Duration = Duration::from_secs(600);

    /// A server without agents yet. For just one, see [`Server::builder`].
    pub fn new(auth: Auth) -> Self {
        Self {
            auth,
            agents: Agents::default(),
            store: None,
            limits: Limits::default(),
            layers: Vec::new(),
            observers: Vec::new(),
            site: Site::default(),
            push_to: AllowList::default(),
            push_backoff: Duration::from_secs(1),
            dedupe_window: Some(Duration::from_secs(3600)),
            transport: None,
            approval_webhook: None,
            retention: None,
            drain: Self::DEFAULT_DRAIN,
            mistake: Ok(()),
        }
    }

    /// Adds an agent under `/agents/NAME`.
    pub fn agent(self, name: &str, agent: impl Agent) -> Self {
        self.checking(|builder| builder.agents.insert(name, agent))
    }

    /// The agents so far, for adding one whose type is not known here.
    pub fn agents(&self) -> &Agents {
        &self.agents
    }

    /// Lets the agent of this name answer at the root too.
    pub fn root(self, name: &str) -> Self {
        self.agents.set_root(Some(name));
        self
    }

    /// Where tasks are kept. By default that is in [`Memory`], and they end with the process.
    pub fn store(self, store: impl Store) -> Self {
        self.shared_store(Arc::new(store))
    }

    /// Like [`Builder::store`], for one that is chosen at run time or used elsewhere too.
    pub fn shared_store(self, store: Arc<dyn Store>) -> Self {
        Self { store: Some(store), ..self }
    }

    /// Replaces the default limits.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// The limits so far.
    pub fn current_limits(&self) -> &Limits {
        &self.limits
    }

    /// Wraps every call in this layer. The first one added is the outermost.
    pub fn layer(mut self, layer: impl Layer) -> Self {
        self.layers.push(Box::new(layer));
        self
    }

    /// Tells this observer of every run, after the observers that were added before it.
    pub fn observer(mut self, observer: impl RunObserver) -> Self {
        self.observers.push(Box::new(observer));
        self
    }

    /// The address that cards give. By default it is the one that each card was asked for at.
    pub fn public_url(self, url: &str) -> Self {
        self.checking(|builder| builder.site.set_public_url(url))
    }

    /// Signs every card with each of these keys, and publishes their public halves at
    /// `/.well-known/agent-card-keys.json`. It needs a [public URL](Builder::public_url).
    pub fn sign_cards(mut self, keys: SigningKeys) -> Self {
        self.site.card_signer = Some(CardSigner::new(keys));
        self
    }

    /// Lists gRPC among the interfaces of each card, which the official gRPC clients need and for
    /// which Google's ADK refuses the card. gRPC is served either way, and a2ax's client finds it.
    pub fn list_grpc(mut self) -> Self {
        self.site.lists_grpc = true;
        self
    }

    /// Trusts `X-Forwarded-Proto`, `-Host` and `-Prefix` from this address or CIDR network.
    pub fn trust_proxy(self, network: &str) -> Self {
        self.checking(|builder| builder.site.trust_proxy(network))
    }

    /// Lets pages of this origin, such as `https://app.example`, call from a browser.
    pub fn allow_origin(self, origin: &str) -> Self {
        self.checking(|builder| builder.site.allow_origin(origin))
    }

    /// How often a quiet stream gets a heartbeat. 15 seconds by default.
    pub fn heartbeat(mut self, every: Duration) -> Self {
        self.site.heartbeat = every;
        self
    }

    /// Lets webhooks be at this host name, address or CIDR network although it is not public.
    pub fn allow_push_to(self, host: &str) -> Self {
        self.checking(|builder| builder.push_to.add(host))
    }

    /// The wait after a webhook's first failure, which doubles from there. One second by default.
    pub fn push_backoff(self, push_backoff: Duration) -> Self {
        Self { push_backoff, ..self }
    }

    /// Hands each push to this function instead of the network, as a test or an egress queue
    /// would. Checking what the URL's host resolves to is then up to it.
    pub fn push_with<F>(self, post: impl Fn(Request<Bytes>) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = StatusCode> + Send + 'static,
    {
        Self { transport: Some(Box::new(move |request| Box::pin(post(request)))), ..self }
    }

    /// Posts each new approval of the agents that have [rules](crate::host::ApprovalRules) to `url`, as the JSON
    /// that `body` writes. A post is retried until it is taken or the approval closes, also after a restart.
    /// The URL is never logged or stored.
    pub fn post_approvals(
        self,
        url: Uri,
        body: impl Fn(&TaskKey, &Approval) -> Vec<u8> + Send + Sync + 'static,
    ) -> Self {
        Self { approval_webhook: Some(ApprovalWebhook::new(url, body)), ..self }
    }

    /// For how long a message's idempotency key is kept, so that a duplicate gets the first one's outcome.
    /// One hour by default; with `None` every message runs.
    pub fn dedupe(self, window: Option<Duration>) -> Self {
        Self { dedupe_window: window, ..self }
    }

    /// Removes a task this long after it has finished, once its pushes are delivered, and cancels one that
    /// has been paused for this long. By default tasks stay.
    pub fn retention(self, keep_for: Duration) -> Self {
        Self { retention: Some(keep_for), ..self }
    }

    /// How long a [shutdown](Server::shutdown) lets runs finish that cannot resume. Ten minutes by default.
    pub fn drain(self, drain: Duration) -> Self {
        Self { drain, ..self }
    }

    /// Applies a setting that may be wrong, and keeps the first mistake for [`Builder::build`].
    fn checking(mut self, set: impl FnOnce(&mut Self) -> Result<(), ConfigError>) -> Self {
        let result = set(&mut self);
        Self { mistake: self.mistake.and(result), ..self }
    }

    /// The first mistake in the names, addresses, credentials and limits given so far.
    pub fn check(&self) -> Result<(), ConfigError> {
        self.mistake.clone()?;
        self.limits.check()?;
        self.site.check()?;
        let durations = [Some(self.site.heartbeat), Some(self.push_backoff), self.dedupe_window, self.retention];
        if durations.contains(&Some(Duration::ZERO)) {
            return Err(ConfigError::ZeroDuration);
        }
        self.auth.check()
    }

    /// Makes the server and starts its background jobs: taking over unfinished tasks, push and retention.
    ///
    /// # Errors
    ///
    /// What [`Builder::check`] finds, or [`ConfigError::NoRuntime`] outside a Tokio runtime.
    pub fn build(self) -> Result<Server, ConfigError> {
        self.check()?;
        if tokio::runtime::Handle::try_current().is_err() {
            return Err(ConfigError::NoRuntime);
        }
        let core = Arc::new(Core {
            store: self.store.unwrap_or_else(|| Arc::new(Memory::new())),
            agents: self.agents,
            auth: watch::Sender::new(Arc::new(self.auth)),
            quotas: crate::quota::Quotas::new(&self.limits),
            limits: self.limits,
            scheduler: Default::default(),
            turns: Default::default(),
            layers: self.layers,
            observers: self.observers,
            pusher: Pusher::new(self.push_to, self.push_backoff, self.transport),
            site: self.site,
            dedupe_window: self.dedupe_window,
            retention: self.retention,
            drain: self.drain,
            lifecycle: Default::default(),
        });
        core.pusher.set_approval_webhook(self.approval_webhook);
        background::start(&core);
        Ok(Server(core))
    }
}
