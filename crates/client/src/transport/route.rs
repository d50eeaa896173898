//! The ways to an agent that its card offers, and which of them calls take.

use std::sync::{Arc, Mutex, OnceLock, atomic::AtomicU32};

use a2ax_proto::{AgentCard, Context, ErrorKind, Reply, Request, Version, codec::Codec};

use super::{Transport, quirks::agno};
use crate::{
    Endpoint, Error, Notice, address,
    discovery::{self, CachePolicy, Choice, FetchedCard},
    lock,
    single_flight::SingleFlight,
};

/// What a transport has learned of the way to its agent.
#[derive(Default)]
pub(crate) struct Routing {
    /// The route that calls take comes first. Empty until the first call.
    routes: Mutex<Vec<Arc<Route>>>,
}

/// An endpoint, the card that it was chosen from, and what calls to it have shown.
pub(crate) struct Route {
    found: Option<Arc<FetchedCard>>,
    /// The notices to give when calls begin to take it.
    notices: Vec<Notice>,
    pub(super) endpoint: Endpoint,
    /// The version that a call has shown the agent to speak.
    pub(super) spoken: OnceLock<Version>,
    /// The longest history that the agent is not known to refuse.
    pub(super) longest_history: AtomicU32,
    /// Whether the agent encodes files in base64 twice, once a probe has told.
    pub(super) encodes_twice: OnceLock<bool>,
    pub(super) probing: SingleFlight<Result<bool, Error>>,
}

impl Route {
    fn new(found: Option<Arc<FetchedCard>>, choice: Choice) -> Arc<Self> {
        Arc::new(Self {
            found,
            notices: choice.notices,
            endpoint: choice.endpoint,
            spoken: OnceLock::new(),
            longest_history: AtomicU32::new(u32::MAX),
            encodes_twice: OnceLock::new(),
            probing: SingleFlight::new(),
        })
    }

    pub fn card(&self) -> Option<&AgentCard> {
        self.found.as_ref().map(|found| &*found.card)
    }

    pub fn shared_card(&self) -> Option<Arc<AgentCard>> {
        self.found.as_ref().map(|found| found.card.clone())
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

    fn is_from(&self, found: Option<&Arc<FetchedCard>>) -> bool {
        self.found.as_ref().map(Arc::as_ptr) == found.map(Arc::as_ptr)
    }
}

impl Transport {
    /// The route that calls take. It comes from the last card fetched, however old, so that a poll is one request.
    pub async fn route(&self) -> Result<Arc<Route>, Error> {
        let found = match &self.discovery {
            Some(discovery) => match discovery.latest() {
                None => Some(self.card(CachePolicy::UseIfFresh).await?),
                latest => latest,
            },
            None => None,
        };
        let mut routes = lock(&self.route.routes);
        if let Some(route) = routes.first().filter(|route| route.is_from(found.as_ref())) {
            return Ok(route.clone());
        }
        let (first, others) = match &found {
            Some(found) => discovery::choose(found, &self.address, &self.preferences)?,
            None => (discovery::direct(self.address.clone(), &self.preferences)?, Vec::new()),
        };
        let route = Route::new(found.clone(), first);
        *routes = vec![route.clone()];
        routes.extend(others.into_iter().map(|choice| Route::new(found.clone(), choice)));
        drop(routes);
        for notice in &route.notices {
            (self.notify)(notice);
        }
        Ok(route)
    }

    /// Makes a call on the current route, and then on the card's others for as long as nothing can have run.
    pub(super) async fn call_on_any_route(
        self: &Arc<Self>,
        context: &Context,
        request: &Request,
    ) -> Result<Reply<Error>, Error> {
        let current = self.route().await?;
        match self.call_minding_history(&current, context, request).await {
            Err(error) => Box::pin(self.call_on_other_routes(current, error, context, request)).await,
            reply => reply,
        }
    }

    async fn call_on_other_routes(
        self: &Arc<Self>,
        current: Arc<Route>,
        error: Error,
        context: &Context,
        request: &Request,
    ) -> Result<Reply<Error>, Error> {
        let Some(obstacle) = Obstacle::behind(&error, request) else { return Err(error) };
        let mut blocked = vec![(current, obstacle)];
        let routes = lock(&self.route.routes).clone();
        for route in routes {
            if blocked.iter().any(|(tried, obstacle)| obstacle.also_blocks(&tried.endpoint, &route.endpoint)) {
                continue;
            }
            let result = self.call_minding_history(&route, context, request).await;
            if let Some(obstacle) = result.as_ref().err().and_then(|error| Obstacle::behind(error, request)) {
                blocked.push((route, obstacle));
                continue;
            }
            // The other interface may have a store of its own, so its "not found" must not hide a transient failure.
            if result.as_ref().is_err_and(|refusal| refusal.kind() == Some(ErrorKind::TaskNotFound))
                && error.is_transient()
            {
                continue;
            }
            // A codec that cannot carry one request is still the better choice for the rest.
            if obstacle != Obstacle::Codec && matches!(result, Ok(_) | Err(Error::Refused(_))) {
                self.switch_to(&route, error);
            }
            return result;
        }
        Err(error)
    }

    fn switch_to(&self, route: &Arc<Route>, error: Error) {
        let mut routes = lock(&self.route.routes);
        // Another call may have switched already, or a new card may have replaced the routes.
        let Some(at @ 1..) = routes.iter().position(|other| Arc::ptr_eq(other, route)) else { return };
        routes[..=at].rotate_right(1);
        drop(routes);
        let used = format!("{} at {}", route.codec(), address::shown(&route.endpoint.url));
        (self.notify)(&Notice::InterfaceSwitched { error, used });
        for notice in route.notices.iter().filter(|notice| !matches!(notice, Notice::CardFromOrigin { .. })) {
            (self.notify)(notice);
        }
    }
}

/// What kept a call from the agent, so that it is safe to make elsewhere.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Obstacle {
    /// The host and port take no connection, or the credentials are not for them.
    Origin,
    /// Nothing is served at the URL.
    Address,
    /// The binding or version cannot carry the request.
    Codec,
}

impl Obstacle {
    fn behind(error: &Error, request: &Request) -> Option<Self> {
        match error {
            Error::Unreachable { .. } | Error::OtherHost { .. } => Some(Self::Origin),
            Error::Http(_) if error.kind() == Some(ErrorKind::MethodNotFound) => Some(Self::Address),
            // A gateway may have passed the request on, which does no harm only if it can be repeated.
            Error::Http(failure) if matches!(failure.status.as_u16(), 502..=504) && request.is_idempotent() => {
                Some(Self::Address)
            }
            Error::Unsendable(_) => Some(Self::Codec),
            _ => None,
        }
    }

    fn also_blocks(self, tried: &Endpoint, other: &Endpoint) -> bool {
        match self {
            Self::Origin => tried.url.origin() == other.url.origin(),
            Self::Address => tried.url == other.url,
            Self::Codec => tried.codec == other.codec,
        }
    }
}
