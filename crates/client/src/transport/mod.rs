//! The [`Service`] that reaches a remote agent: it finds the endpoint, retries, and corrects the
//! version if the card was wrong about it.

pub(crate) mod agno;
mod double_base64;
mod exchange;
#[cfg(feature = "grpc")]
mod grpc;
mod langgraph;
mod sse;

use std::{
    sync::{Arc, Mutex, OnceLock, atomic::AtomicU32},
    time::Duration,
};

use a2ax_proto::{
    AgentCard, Context, DEDUPE_EXTENSION, ErrorKind, Reply, Request, SHORTEST_UNIQUE_ID, Service, Version, codec::Codec,
};
pub use agno::ContextId;
pub(crate) use exchange::{Patient, VERSION_HEADER};
use futures_util::future::BoxFuture;
use url::Url;

use crate::{
    Endpoint, Error, Limits, Notice, Retry,
    discovery::{self, Discovery, Found, Preferences},
    lock,
    net::Link,
    single_flight::SingleFlight,
};

pub(crate) type Notify = Arc<dyn Fn(&Notice) + Send + Sync>;

pub(crate) struct Transport {
    /// The address that the user gave.
    pub address: Url,
    /// `None` if that address is the endpoint itself.
    pub discovery: Option<Discovery>,
    pub preferences: Preferences,
    pub link: Arc<Link>,
    pub retry: Retry,
    pub limits: Limits,
    pub timeout: Duration,
    pub notify: Notify,
    pub route: Routing,
}

/// What a transport has learned of the way to its agent.
#[derive(Default)]
pub(crate) struct Routing {
    current: Mutex<Option<Arc<Route>>>,
    conversations: Mutex<agno::Conversations>,
}

/// An endpoint, the card that it was chosen from, and what calls to it have shown.
pub(crate) struct Route {
    found: Option<Arc<Found>>,
    endpoint: Endpoint,
    spoken: OnceLock<Version>,
    /// The longest history that the agent is not known to refuse.
    longest_history: AtomicU32,
    encodes_twice: OnceLock<bool>,
    probing: SingleFlight<Result<bool, Error>>,
}

impl Route {
    pub fn card(&self) -> Option<&AgentCard> {
        self.found.as_ref().map(|found| &*found.card)
    }

    pub fn codec(&self) -> Codec {
        let listed = self.endpoint.codec;
        self.spoken.get().and_then(|version| Codec::new(listed.binding(), *version)).unwrap_or(listed)
    }

    pub fn is_agno(&self) -> bool {
        agno::is_at(&self.endpoint.url, self.endpoint.codec.binding())
    }

    pub fn endpoint(&self) -> Endpoint {
        Endpoint { codec: self.codec(), ..self.endpoint.clone() }
    }
}

impl Transport {
    pub async fn card(&self, force: bool) -> Result<Arc<Found>, Error> {
        let skipped = || Error::Setting("there is no card, because an endpoint was given in place of discovery".into());
        let discovery = self.discovery.as_ref().ok_or_else(skipped)?;
        let fetch = self.retry.run(true, &*self.notify, || discovery.card(&self.link, force));
        Box::pin(fetch).await.map_err(|error| self.link.scrub(error))
    }

    /// Calls go by the last card fetched, however old, so that a poll is one request.
    pub async fn route(&self) -> Result<Arc<Route>, Error> {
        let found = match &self.discovery {
            Some(discovery) => match discovery.latest() {
                None => Some(self.card(false).await?),
                latest => latest,
            },
            None => None,
        };
        let mut current = lock(&self.route.current);
        let identity = |found: &Option<Arc<Found>>| found.as_ref().map(Arc::as_ptr);
        if let Some(route) = current.as_ref().filter(|route| identity(&route.found) == identity(&found)) {
            return Ok(route.clone());
        }
        let (endpoint, notices) = match &found {
            Some(found) => discovery::choose(found, &self.address, &self.preferences)?,
            None => (discovery::direct(self.address.clone(), &self.preferences)?, Vec::new()),
        };
        let route = Route {
            found,
            endpoint,
            spoken: OnceLock::new(),
            longest_history: AtomicU32::new(u32::MAX),
            encodes_twice: OnceLock::new(),
            probing: SingleFlight::new(),
        };
        let route = current.insert(Arc::new(route)).clone();
        drop(current);
        notices.iter().for_each(&*self.notify);
        Ok(route)
    }

    /// An agent that does not know the method has run nothing, so the other version is safe to try.
    async fn call_in_either_version(
        self: &Arc<Self>,
        route: &Arc<Route>,
        context: &Context,
        request: &Request,
    ) -> Result<Reply<Error>, Error> {
        let codec = route.codec();
        let refusal = match self.exchange(route, codec, context, request).await {
            Err(error)
                if is_wrong_version(&error) && self.preferences.version.is_none() && route.spoken.get().is_none() =>
            {
                error
            }
            result => {
                if result.is_ok() {
                    route.spoken.get_or_init(|| codec.version());
                }
                return result;
            }
        };
        let (claimed, used) =
            (codec.version(), if codec.version() == Version::V1_0 { Version::V0_3 } else { Version::V1_0 });
        let Some(other) = Codec::new(codec.binding(), used) else { return Err(refusal) };
        match Box::pin(self.exchange(route, other, context, request)).await {
            Err(error) if is_wrong_version(&error) || matches!(error, Error::Unsendable(_)) => Err(refusal),
            result => {
                if matches!(result, Ok(_) | Err(Error::Refused(_))) && route.spoken.set(used).is_ok() {
                    (self.notify)(&Notice::VersionSwitched { claimed, used });
                }
                result
            }
        }
    }
}

fn is_wrong_version(error: &Error) -> bool {
    matches!(error.kind(), Some(ErrorKind::MethodNotFound | ErrorKind::VersionNotSupported))
}

/// A [`Transport`] as a [`Service`]. Streams outlive the call, so they share the transport.
pub(crate) struct Remote(pub Arc<Transport>);

impl Service for Remote {
    type Error = Error;

    fn call(&self, context: Context, request: Request) -> BoxFuture<'_, Result<Reply<Error>, Error>> {
        Box::pin(async move {
            let transport = &self.0;
            let route = transport.route().await?;
            let ignores_repeats = route.card().is_some_and(|card| card.has_extension(DEDUPE_EXTENSION));
            let may_resend = |id: &str| transport.retry.resend || (ignores_repeats && id.len() >= SHORTEST_UNIQUE_ID);
            let repeatable =
                request.is_idempotent() || request.message().is_some_and(|sent| may_resend(&sent.message_id));
            transport
                .retry
                .run(repeatable, &*transport.notify, || transport.call_minding_history(&route, &context, &request))
                .await
        })
    }
}
