//! The settings of a client, and how a client is put together from them.

use std::{sync::Arc, time::Duration};

use a2ax_proto::{Binding, Context, Version};

#[cfg(not(target_family = "wasm"))]
use crate::{
    CardKeys,
    net::{Network, Tls},
};
use crate::{
    Client, Credentials, Error, Interceptor, Limits, Next, Notice, Retry, address,
    auth::Authenticator,
    discovery::{CardCheck, Discovery, Preferences},
    intercept::Intercepted,
    locate::{self, LocatorStore},
    net::{AuthedHttp, Exchange, Http, Phase, Tap},
    transport::{NoticeListener, Transport, TransportService},
};

/// The settings of a [`Client`]. None is needed to reach an agent that is open to all.
///
/// # Examples
///
/// ```
/// use std::time::Duration;
///
/// use a2ax_client::{Client, Credentials, Retry, proto::Binding};
///
/// let client = Client::builder("https://agent.example.com")
///     .binding(Binding::JsonRpc)
///     .credentials(Credentials::new().bearer("secret"))
///     .timeout(Duration::from_secs(10))
///     .retry(Retry { retries: 5, ..Retry::default() })
///     .on_notice(|notice| eprintln!("{notice}"))
///     .build()?;
/// # Ok::<(), a2ax_client::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct ClientBuilder {
    address: String,
    discover: bool,
    preferences: Preferences,
    context: Context,
    credentials: Credentials,
    #[cfg(not(target_family = "wasm"))]
    tls: Tls,
    #[cfg(not(target_family = "wasm"))]
    proxied: bool,
    #[cfg(not(target_family = "wasm"))]
    card_keys: Option<CardKeys>,
    retry: Retry,
    limits: Limits,
    timeout: Duration,
    card_max_age: Duration,
    interceptors: Vec<Arc<dyn Interceptor>>,
    notify: Option<NoticeListener>,
    tap: Option<Tap>,
    http: Option<Arc<dyn Http>>,
    session_header: Option<String>,
    task_context: Option<String>,
    locators: Option<Arc<dyn LocatorStore>>,
}

impl ClientBuilder {
    pub(crate) fn new(address: String) -> Self {
        Self {
            address,
            discover: true,
            preferences: Preferences::default(),
            context: Context::default(),
            credentials: Credentials::default(),
            #[cfg(not(target_family = "wasm"))]
            tls: Tls::default(),
            #[cfg(not(target_family = "wasm"))]
            proxied: true,
            #[cfg(not(target_family = "wasm"))]
            card_keys: None,
            retry: Retry::default(),
            limits: Limits::default(),
            timeout: Duration::from_secs(30),
            card_max_age: Duration::from_secs(300),
            interceptors: Vec::new(),
            notify: None,
            tap: None,
            http: None,
            session_header: None,
            task_context: None,
            locators: None,
        }
    }

    /// Takes the address as the endpoint itself, and looks for no card.
    pub fn without_card(self) -> Self {
        Self { discover: false, ..self }
    }

    /// Uses this binding or fails. Otherwise the card's order decides, and the next is tried if one is down.
    pub fn binding(mut self, binding: Binding) -> Self {
        self.preferences.binding = Some(binding);
        self
    }

    /// Uses this version or fails. Otherwise the newest that the card lists comes first, and the
    /// other is tried if the agent turns out not to know it.
    pub fn version(mut self, version: Version) -> Self {
        self.preferences.version = Some(version);
        self
    }

    /// Calls this host, with or without a port, in place of the card's. Credentials may go there.
    pub fn override_host(mut self, host: impl Into<String>) -> Self {
        self.preferences.host = Some(host.into());
        self
    }

    /// Speaks gRPC without TLS, whatever the card says.
    pub fn plaintext(mut self) -> Self {
        self.preferences.plaintext = true;
        self
    }

    /// Names this tenant in every call, in place of the one in the card.
    pub fn tenant(mut self, tenant: impl Into<String>) -> Self {
        self.context.tenant = Some(tenant.into());
        self
    }

    /// Asks for an extension in every call.
    pub fn extension(mut self, uri: impl Into<String>) -> Self {
        self.context.extensions.push(uri.into());
        self
    }

    /// Sends these with every request, but only to the host in the address.
    pub fn credentials(self, credentials: Credentials) -> Self {
        Self { credentials, ..self }
    }

    /// Gives each conversation a session of its own in this header, for a host that is not recognised.
    pub fn session_header(self, name: impl Into<String>) -> Self {
        Self { session_header: Some(name.into()), ..self }
    }

    /// The context id for calls about a task that was sent from elsewhere, to an agent that needs it.
    pub fn task_context(self, context_id: impl Into<String>) -> Self {
        Self { task_context: Some(context_id.into()), ..self }
    }

    /// Also keeps [locators](crate::locate) here, so that later clients can reach this one's tasks.
    pub fn locators(self, store: Arc<dyn LocatorStore>) -> Self {
        Self { locators: Some(store), ..self }
    }

    /// Sets a private certificate authority or a client certificate.
    #[cfg(not(target_family = "wasm"))]
    pub fn tls(self, tls: Tls) -> Self {
        Self { tls, ..self }
    }

    /// Refuses the agent's card, and its extended card, unless one of these keys has signed it. Only what the
    /// signature covers is used.
    #[cfg(not(target_family = "wasm"))]
    pub fn verify_cards(self, keys: CardKeys) -> Self {
        Self { card_keys: Some(keys), ..self }
    }

    /// Ignores the proxies that the environment names.
    #[cfg(not(target_family = "wasm"))]
    pub fn without_proxy(self) -> Self {
        Self { proxied: false, ..self }
    }

    /// Calls the scheme, host and port that served the card, whichever the card names. This is for one replica
    /// of an agent, whose card names the load balancer in front of them all.
    pub fn pinned(mut self) -> Self {
        self.preferences.pinned = true;
        self
    }

    /// Sets how failed calls are repeated.
    pub fn retry(self, retry: Retry) -> Self {
        Self { retry, ..self }
    }

    /// Sets the size limits.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Bounds connecting and each short call, never a stream or a wait for a task. The default is 30 seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// How long a card is fresh if its server does not say. The default is five minutes.
    pub fn card_max_age(self, card_max_age: Duration) -> Self {
        Self { card_max_age, ..self }
    }

    /// Adds an interceptor inside those added before it.
    pub fn interceptor(mut self, interceptor: impl Interceptor + 'static) -> Self {
        self.interceptors.push(Arc::new(interceptor));
        self
    }

    /// Adds a listener for what the client works around. Without one, notices go to `tracing`.
    pub fn on_notice(self, notify: impl Fn(&Notice) + Send + Sync + 'static) -> Self {
        let earlier = self.notify;
        let both = move |notice: &Notice| {
            if let Some(earlier) = &earlier {
                earlier(notice);
            }
            notify(notice);
        };
        Self { notify: Some(Arc::new(both)), ..self }
    }

    /// Adds a listener for every request to the agent: its method, ids, sizes, status and time.
    pub fn on_wire(self, tap: impl Fn(&Exchange, Phase) + Send + Sync + 'static) -> Self {
        let earlier = self.tap;
        let both = move |exchange: &Exchange, phase| {
            if let Some(earlier) = &earlier {
                earlier(exchange, phase);
            }
            tap(exchange, phase);
        };
        Self { tap: Some(Arc::new(both)), ..self }
    }

    /// Replaces the network, and with it the TLS settings and proxies.
    pub fn http(self, http: Arc<dyn Http>) -> Self {
        Self { http: Some(http), ..self }
    }

    /// Checks the settings. Nothing is sent until the first call.
    ///
    /// # Errors
    ///
    /// [`Error::Setting`] if the address, a host or a header is not valid, or if more than one credential
    /// would set the `Authorization` header, or if cards are to be verified where that would prove nothing.
    pub fn build(self) -> Result<Client, Error> {
        let check = self.card_check()?;
        let Self { preferences, limits, timeout, mut credentials, .. } = self;
        let parse = if preferences.plaintext { address::parse_plaintext } else { address::parse };
        let mut address = parse(&self.address)?;
        if let Some(host) = &preferences.host {
            if host.contains(['/', '@', '?', '#']) {
                return Err(Error::Setting("the host to use in place of the card's must be HOST or HOST:PORT".into()));
            }
            credentials = credentials.allow_host(host);
        }
        let session_header = self.session_header.map(|name| name.trim().parse()).transpose().map_err(|_| {
            // The error leaves the text out, because it may hold a session id.
            Error::Setting("the session header must be a header's name alone, such as X-Session-Id".into())
        })?;
        #[cfg(not(target_family = "wasm"))]
        let (has_certificate, http) = (
            self.tls.has_identity(),
            self.http.unwrap_or_else(|| Arc::new(Network::new(self.tls, self.proxied, timeout))),
        );
        #[cfg(target_family = "wasm")]
        let (has_certificate, http) = (
            false,
            self.http
                .ok_or(Error::Setting("WebAssembly has no network of its own; give the client an `Http`".into()))?,
        );
        let auth = Authenticator::new(credentials, &mut address, has_certificate)?;
        let transport = Arc::new(Transport {
            discovery: self
                .discover
                .then(|| Discovery::new(address.clone(), self.card_max_age, limits, timeout, check)),
            address,
            preferences,
            http: Arc::new(AuthedHttp { inner: http, auth, tap: self.tap, exchanges: 0.into() }),
            retry: self.retry,
            limits,
            timeout,
            notify: self.notify.unwrap_or_else(|| Arc::new(log_notice)),
            route: Default::default(),
            locators: locate::LocatorCache::new(self.locators),
            session_header,
            task_context: self.task_context,
        });
        let mut service: Arc<Next> = Arc::new(TransportService(transport.clone()));
        for interceptor in self.interceptors.into_iter().rev() {
            service = Arc::new(Intercepted { interceptor, next: service });
        }
        Ok(Client { transport, service, context: Arc::new(self.context), retention: Arc::default() })
    }

    #[cfg(not(target_family = "wasm"))]
    fn card_check(&self) -> Result<Option<Arc<dyn CardCheck>>, Error> {
        let Some(keys) = &self.card_keys else { return Ok(None) };
        if !self.discover {
            return Err(Error::Setting("there is no card to verify, because an endpoint was given".into()));
        }
        if self.tls.is_unchecked() && keys.rely_on_tls() {
            let why = "without a check of certificates, anyone on the path could replace the card's keys; give them as a file";
            return Err(Error::Setting(why.into()));
        }
        Ok(Some(Arc::new(keys.within(self.timeout))))
    }

    #[cfg(target_family = "wasm")]
    fn card_check(&self) -> Result<Option<Arc<dyn CardCheck>>, Error> {
        Ok(None)
    }
}

fn log_notice(notice: &Notice) {
    if notice.is_routine() {
        tracing::debug!("{notice}");
    } else {
        tracing::warn!("{notice}");
    }
}
