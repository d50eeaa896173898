//! From the address that a user gave to the agent's card, and from the card to an endpoint.

mod card_urls;
mod endpoint;
mod order;
mod rebase;

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use a2ax_proto::{AgentCard, Bytes};
#[cfg(feature = "login")]
pub(crate) use card_urls::base_of;
pub use endpoint::Endpoint;
pub(crate) use endpoint::{Choice, Preferences, choose, direct};
use futures_util::future::BoxFuture;
use http::{HeaderValue, StatusCode, header};
pub use rebase::override_host;
use url::Url;

use crate::{
    CardTry, Error, Limits, address, lock,
    net::{AuthedHttp, Incoming, Outgoing},
    rt::{self, Instant},
    single_flight::SingleFlight,
};

/// Checks a card's signatures. It is a trait so that the WebAssembly module needs no cryptography.
pub(crate) trait CardCheck: Send + Sync {
    /// The card as far as a valid signature covers it.
    fn verify<'a>(&'a self, served: &'a [u8], http: &'a AuthedHttp) -> BoxFuture<'a, Result<AgentCard, Error>>;
}

/// A card, and where it came from.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FetchedCard {
    /// If cards are verified, only what the signature covers.
    pub card: Arc<AgentCard>,
    pub source: Url,
    /// The card as it was served.
    pub body: Bytes,
    /// Whether it was at the host's root although the user gave a path.
    pub from_origin: bool,
}

/// Whether a cached card will do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CachePolicy {
    UseIfFresh,
    /// The server is asked even if the card is fresh.
    Revalidate,
}

/// One agent's card, kept for as long as its server says.
pub(crate) struct Discovery {
    address: Url,
    /// How long a card is fresh if its server does not say.
    default_max_age: Duration,
    limits: Limits,
    timeout: Duration,
    pub check: Option<Arc<dyn CardCheck>>,
    cached: Mutex<Option<Cached>>,
    fetch: SingleFlight<Result<Arc<FetchedCard>, Error>>,
}

#[derive(Clone)]
struct Cached {
    found: Arc<FetchedCard>,
    etag: Option<HeaderValue>,
    fetched_at: Instant,
    max_age: Duration,
}

impl Discovery {
    pub fn new(
        address: Url,
        default_max_age: Duration,
        limits: Limits,
        timeout: Duration,
        check: Option<Arc<dyn CardCheck>>,
    ) -> Self {
        Self { address, default_max_age, limits, timeout, check, cached: Mutex::new(None), fetch: SingleFlight::new() }
    }

    /// The last card that was fetched, however old.
    pub fn latest(&self) -> Option<Arc<FetchedCard>> {
        lock(&self.cached).as_ref().map(|cached| cached.found.clone())
    }

    /// The card, from the cache or from the server.
    pub async fn card(&self, http: &AuthedHttp, policy: CachePolicy) -> Result<Arc<FetchedCard>, Error> {
        let cached = lock(&self.cached).clone();
        if policy == CachePolicy::UseIfFresh
            && let Some(cached) = &cached
            && cached.fetched_at.elapsed() < cached.max_age
        {
            return Ok(cached.found.clone());
        }
        let fetch = async {
            let mut latest = self.search(http, cached.as_ref()).await.inspect_err(|error| {
                // Calls take the last card however old it is, and its key may be one that was withdrawn.
                if matches!(error, Error::UnverifiedCard(_) | Error::CardKeys { .. }) {
                    *lock(&self.cached) = None;
                }
            })?;
            // Routing compares cards by pointer, so an unchanged card keeps its `Arc`.
            if let Some(unchanged) = cached.as_ref().filter(|cached| cached.found == latest.found) {
                latest.found = unchanged.found.clone();
            }
            Ok(lock(&self.cached).insert(latest).found.clone())
        };
        self.fetch.run(fetch).await
    }

    /// Whether someone without the credentials or the address's query gets the last card too.
    pub async fn is_public(&self, http: &AuthedHttp) -> Result<bool, Error> {
        // A card that was fetched with a client certificate always counts as private.
        if http.auth.has_certificate {
            return Ok(false);
        }
        let Some(found) = self.latest() else { return Ok(false) };
        if http.auth.is_empty() && self.address.query().is_none() {
            return Ok(true);
        }
        let mut url = found.source.clone();
        url.set_query(None);
        let ask = async {
            let mut reply = http.send_bare(request_for(url, None)).await?;
            match reply.status.as_u16() {
                200 => {
                    let body = reply.bytes("the reply", self.limits.max_body).await?;
                    // The same card gets other signatures each time that it is signed.
                    let unsigned = |body: &[u8]| {
                        let card: AgentCard = self.limits.card_bounds().read(body).ok()?;
                        Some(AgentCard { signatures: Vec::new(), ..card })
                    };
                    Ok(unsigned(&body).is_some_and(|card| Some(card) == unsigned(&found.body)))
                }
                408 | 429 | 500.. => Err(Error::Http(reply.into_failure().await)),
                _ => Ok(false),
            }
        };
        rt::timeout(self.timeout, ask).await.map_err(|_| Error::TimedOut(self.timeout))?
    }

    /// Tries each address where the card may be, starting where it was last found.
    async fn search(&self, http: &AuthedHttp, cached: Option<&Cached>) -> Result<Cached, Error> {
        let mut places = card_urls::to_try(&self.address);
        if let Some(Cached { found, .. }) = cached {
            places.retain(|place| place.url != found.source);
            places.insert(0, card_urls::CardUrl { url: found.source.clone(), from_origin: found.from_origin });
        }
        let mut tries = Vec::new();
        let mut denial = None;
        let may_hide_a_card = |one: &CardTry| matches!(one.status.as_u16(), 401 | 403 | 500..);
        for place in places {
            let is_first = tries.is_empty();
            let to_revalidate = if is_first { cached } else { None };
            let asked = rt::timeout(self.timeout, self.ask(http, &place, to_revalidate)).await;
            let tried = match asked.map_err(|_| Error::TimedOut(self.timeout))?? {
                // A refusal or an outage may have hidden the right card, so this one may be another agent's.
                CardLookup::Card(Cached { found, .. })
                    if found.from_origin
                        && tries.iter().any(may_hide_a_card)
                        && !endpoint::lists(&found.card, &self.address) =>
                {
                    place.tried(StatusCode::OK, "a card that does not list this address")
                }
                CardLookup::Card(card) => return Ok(card),
                CardLookup::Other(tried) => tried,
                CardLookup::Denied(error, status) => {
                    if is_first {
                        denial = Some(error);
                    }
                    place.tried(status, format!("HTTP {status}"))
                }
            };
            tries.push(tried);
        }
        Err(denial.unwrap_or(Error::NoCard { address: address::shown(&self.address), tries }))
    }

    async fn ask(
        &self,
        http: &AuthedHttp,
        place: &card_urls::CardUrl,
        cached: Option<&Cached>,
    ) -> Result<CardLookup, Error> {
        let mut request = request_for(place.url.clone(), cached.map(|cached| &*cached.found.card));
        if let Some(etag) = cached.and_then(|cached| cached.etag.clone()) {
            request.headers.insert(header::IF_NONE_MATCH, etag);
        }
        let mut reply = http.send(request).await?;

        let status = reply.status;
        let etag = reply.headers.get(header::ETAG).cloned();
        let fetched_at = Instant::now();
        let max_age = max_age(&reply);
        if status == StatusCode::NOT_MODIFIED
            && let Some(cached) = cached
        {
            // The card is the same, but the keys may not be.
            let found = match &self.check {
                Some(check) => {
                    let card = Arc::new(check.verify(&cached.found.body, http).await?);
                    Arc::new(FetchedCard { card, ..FetchedCard::clone(&cached.found) })
                }
                None => cached.found.clone(),
            };
            return Ok(CardLookup::Card(Cached {
                found,
                fetched_at,
                max_age: max_age.unwrap_or(cached.max_age),
                ..cached.clone()
            }));
        }
        if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            return Ok(CardLookup::Denied(Error::Http(reply.into_failure().await), status));
        }
        if status == StatusCode::TOO_MANY_REQUESTS {
            return Err(Error::Http(reply.into_failure().await));
        }
        if !status.is_success() {
            let may_be_from_proxy = reply.suspected_proxy().is_some();
            return Ok(CardLookup::Other(CardTry { may_be_from_proxy, ..place.tried(status, reply.shown_status()) }));
        }
        if reply.has_media_type("text/event-stream") {
            return Ok(CardLookup::Other(place.tried(status, "an event stream, not a card")));
        }
        let body = match reply.bytes("the reply", self.limits.max_body).await {
            Ok(body) => body,
            Err(error @ Error::TooLarge { .. }) => {
                return Ok(CardLookup::Other(CardTry { is_too_large: true, ..place.tried(status, error.to_string()) }));
            }
            Err(error) => return Err(error),
        };
        if body.trim_ascii_start().starts_with(b"<") {
            return Ok(CardLookup::Other(place.tried(status, "an HTML page, not a card")));
        }
        let card = match self.limits.card_bounds().read(&body) {
            Ok(card) => card,
            Err(why) => return Ok(CardLookup::Other(place.tried(status, format!("not a card: {why}")))),
        };
        let card = Arc::new(match &self.check {
            Some(check) => check.verify(&body, http).await?,
            None => card,
        });
        let found = Arc::new(FetchedCard { card, body, source: reply.url, from_origin: place.from_origin });
        Ok(CardLookup::Card(Cached { found, etag, fetched_at, max_age: max_age.unwrap_or(self.default_max_age) }))
    }
}

fn request_for(url: Url, known: Option<&AgentCard>) -> Outgoing<'_> {
    let mut request = Outgoing::get("GetAgentCard", url, known);
    request.headers.insert(header::ACCEPT, HeaderValue::from_static("application/json"));
    request.headers.insert(crate::transport::VERSION_HEADER, HeaderValue::from_static("1.0"));
    request
}

/// What one address gave.
enum CardLookup {
    Card(Cached),
    /// HTTP 401 or 403.
    Denied(Error, StatusCode),
    /// Anything else.
    Other(CardTry),
}

impl card_urls::CardUrl {
    /// The record of having found something other than a card here.
    fn tried(&self, status: StatusCode, found: impl Into<String>) -> CardTry {
        let url = address::shown(&self.url);
        CardTry { url, status, found: found.into(), is_too_large: false, may_be_from_proxy: false }
    }
}

/// How much longer a reply is fresh, by its `Cache-Control` and `Age` headers.
fn max_age(reply: &Incoming) -> Option<Duration> {
    let directives = reply.header(header::CACHE_CONTROL).to_ascii_lowercase();
    let seconds = directives.split(',').map(str::trim).filter_map(|directive| match directive {
        "no-cache" | "no-store" => Some(0),
        _ => directive.strip_prefix("max-age=")?.trim_matches('"').parse().ok(),
    });
    let lifetime: u64 = seconds.min()?;
    let age = reply.header(header::AGE).parse().unwrap_or(0);
    Some(Duration::from_secs(lifetime.saturating_sub(age)))
}
