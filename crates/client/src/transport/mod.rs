//! The [`Service`] that reaches a remote agent: it finds an endpoint that answers, retries, and
//! corrects the version if the card was wrong about it.

mod exchange;
#[cfg(feature = "grpc")]
mod grpc;
mod locating;
pub(crate) mod quirks;
mod route;
mod sse;

use std::{sync::Arc, time::Duration};

use a2ax_proto::{Context, DEDUPE_EXTENSION, ErrorKind, Reply, Request, SHORTEST_UNIQUE_ID, Service, codec::Codec};
pub(crate) use exchange::{NoTimeout, VERSION_HEADER};
use futures_util::future::BoxFuture;
use http::HeaderName;
pub(crate) use route::{Route, Routing};
use url::Url;

use crate::{
    Error, Limits, Notice, Retry,
    discovery::{CachePolicy, CardCheck, Discovery, FetchedCard, Preferences},
    locate,
    net::AuthedHttp,
    retry::{Idempotent, Persistence},
};

pub(crate) type NoticeListener = Arc<dyn Fn(&Notice) + Send + Sync>;

/// What all clones of a client share: its settings, and what it has learned of the agent.
pub(crate) struct Transport {
    /// The address that the user gave.
    pub address: Url,
    /// `None` if that address is the endpoint itself.
    pub discovery: Option<Discovery>,
    pub preferences: Preferences,
    pub http: Arc<AuthedHttp>,
    pub retry: Retry,
    pub limits: Limits,
    pub timeout: Duration,
    pub notify: NoticeListener,
    pub route: Routing,
    pub locators: locate::LocatorCache,
    /// The session header that the user named.
    pub session_header: Option<HeaderName>,
    /// The context id that the user gave for tasks that were sent from elsewhere.
    pub task_context: Option<String>,
}

impl Transport {
    pub async fn card(&self, policy: CachePolicy) -> Result<Arc<FetchedCard>, Error> {
        let skipped = || Error::Setting("there is no card, because an endpoint was given in place of discovery".into());
        let discovery = self.discovery.as_ref().ok_or_else(skipped)?;
        let fetch =
            self.retry.run(Idempotent::Yes, Persistence::Retries, &*self.notify, || discovery.card(&self.http, policy));
        Box::pin(fetch).await.map_err(|error| self.http.redact(error))
    }

    pub fn card_check(&self) -> Option<&dyn CardCheck> {
        self.discovery.as_ref()?.check.as_deref()
    }

    /// A send is idempotent if the agent takes its message id as an idempotency key, or if the user says so.
    fn idempotency_of(&self, request: &Request, route: &Route) -> Idempotent {
        let deduplicates = route.card().is_some_and(|card| card.has_extension(DEDUPE_EXTENSION));
        let may_resend = request.message().is_some_and(|message| {
            self.retry.resend || (deduplicates && message.message_id.len() >= SHORTEST_UNIQUE_ID)
        });
        if request.is_idempotent() || may_resend { Idempotent::Yes } else { Idempotent::No }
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
        let claimed = codec.version();
        let used = claimed.features().fallback;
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

/// Only a send is pursued, and only well within the time for which the card says that its id is remembered.
fn persistence_of(context: &Context, request: &Request, route: &Route) -> Persistence {
    match context.values.get::<Persistence>() {
        Some(Persistence::InDoubtFor(patience)) if request.message().is_some() => {
            let window = route.card().and_then(crate::resend_window);
            window.map_or(Persistence::Retries, |window| Persistence::InDoubtFor((*patience).min(window)))
        }
        Some(Persistence::UntilBusy) if request.message().is_some() => Persistence::UntilBusy,
        _ => Persistence::Retries,
    }
}

fn is_wrong_version(error: &Error) -> bool {
    matches!(error.kind(), Some(ErrorKind::MethodNotFound | ErrorKind::VersionNotSupported))
}

/// A [`Transport`] as a [`Service`]. Streams outlive the call, so they share the transport.
pub(crate) struct TransportService(pub Arc<Transport>);

impl Service for TransportService {
    type Error = Error;

    fn call(&self, mut context: Context, request: Request) -> BoxFuture<'_, Result<Reply<Error>, Error>> {
        Box::pin(async move {
            let transport = &self.0;
            let route = transport.route().await?;
            let idempotent = transport.idempotency_of(&request, &route);
            let located = Box::pin(transport.locate(&route, &context, &request)).await;
            context.values.insert(located.conversation.clone());
            let persistence = persistence_of(&context, &request, &route);
            let call = || transport.call_on_any_route(&context, &request);
            let result = transport.retry.run(idempotent, persistence, &*transport.notify, call).await;
            Box::pin(located.finish(result)).await
        })
    }
}
