//! Verifies a card against the keys that the user gave, and keeps keys that are published at an address up to date.

mod key_set;
mod signatures;

use std::{
    fmt,
    sync::{Arc, Mutex},
    time::Duration,
};

use a2ax_proto::{AgentCard, signed_card::ServedCard};
use futures_util::future::BoxFuture;
use http::{HeaderValue, header};
use url::{Host, Url};

use self::key_set::KeySet;
use crate::{
    Error, address,
    discovery::CardCheck,
    lock,
    net::{AuthedHttp, KEYS_REQUEST, Outgoing},
    rt::{Instant, timeout},
    single_flight::SingleFlight,
};

/// How long fetched keys are used before their address is asked again.
const FRESH_FOR: Duration = Duration::from_secs(300);
/// How long they are used while their address is down.
const USABLE_FOR: Duration = Duration::from_secs(24 * 3600);
/// How long their address may take to answer.
const FETCH_TIME: Duration = Duration::from_secs(10);

/// The public keys that an agent's card must be signed with. Nothing in a card, such as `jku`, adds to them.
///
/// Clones share the keys that were fetched.
///
/// # Examples
///
/// ```
/// use a2ax_client::{CardKeys, Client};
///
/// let keys = CardKeys::at("https://keys.example.com/cards.json")?;
/// let client = Client::builder("https://agent.example.com").verify_cards(keys).build()?;
/// # Ok::<(), a2ax_client::Error>(())
/// ```
#[derive(Clone)]
pub struct CardKeys {
    source: Source,
    fetch_time: Duration,
}

#[derive(Clone)]
enum Source {
    Given(Arc<KeySet>),
    Published(Arc<Published>),
}

struct Published {
    url: Url,
    fetched: Mutex<Option<(Instant, Arc<KeySet>)>>,
    fetch: SingleFlight<Result<Arc<KeySet>, Error>>,
}

impl CardKeys {
    /// The size of the largest file or reply with keys.
    pub const MAX_BYTES: usize = 1 << 20;

    /// Reads a JWKS, one JWK, or PEM text with one or more public keys.
    ///
    /// # Errors
    ///
    /// [`Error::Setting`] if it holds no public key for signatures of a kind that a2ax knows.
    pub fn parse(text: &[u8]) -> Result<Self, Error> {
        let keys = KeySet::parse(text).map_err(|why| Error::Setting(why.to_string()))?;
        Ok(Self { source: Source::Given(Arc::new(keys)), fetch_time: FETCH_TIME })
    }

    /// The keys that are published at this address, in any form that [`CardKeys::parse`] reads. They are fetched
    /// without credentials, and again when a card does not verify or they are five minutes old.
    ///
    /// # Errors
    ///
    /// [`Error::Setting`] unless the address is `https`, or `http` on loopback, and has no user.
    pub fn at(address: &str) -> Result<Self, Error> {
        let url = Url::parse(address.trim());
        let url = url.map_err(|why| Error::Setting(format!("the address of the card's keys is not a URL: {why}")))?;
        if url.authority().contains('@') {
            return Err(Error::Setting("the address of the card's keys can have no user or password".into()));
        }
        let is_secure = url.scheme() == "https" || (url.scheme() == "http" && is_loopback(&url));
        if !is_secure {
            return Err(Error::Setting("the card's keys must come over https, or from a file".into()));
        }
        let published = Published { url, fetched: Mutex::new(None), fetch: SingleFlight::new() };
        Ok(Self { source: Source::Published(Arc::new(published)), fetch_time: FETCH_TIME })
    }

    /// For a client with this timeout. The fetch must give up before the call does, or known keys could not take over.
    pub(crate) fn within(&self, timeout: Duration) -> Self {
        Self { source: self.source.clone(), fetch_time: FETCH_TIME.min(timeout / 2) }
    }

    /// Whether they are only as good as the certificate of the server that publishes them.
    pub(crate) fn rely_on_tls(&self) -> bool {
        matches!(&self.source, Source::Published(published) if published.url.scheme() == "https")
    }

    async fn covered_card(&self, served: &[u8], http: &AuthedHttp) -> Result<AgentCard, Error> {
        let card = ServedCard::read(served).map_err(|why| Error::UnverifiedCard(why.to_string()))?;
        if card.signatures().is_empty() {
            return Err(Error::UnverifiedCard("it is not signed".into()));
        }
        let verify =
            |keys: &KeySet| signatures::verify(&card, keys).map_err(|why| Error::UnverifiedCard(why.to_string()));
        match &self.source {
            Source::Given(keys) => verify(keys),
            Source::Published(published) => {
                if let Some(keys) = published.younger_than(FRESH_FOR)
                    && let Ok(card) = verify(&keys)
                {
                    return Ok(card);
                }
                // The signer may have rotated its key.
                match published.fetch.run(published.refresh(http, self.fetch_time)).await {
                    Ok(keys) => verify(&keys),
                    Err(error) if error.is_transient() => {
                        published.younger_than(USABLE_FOR).and_then(|keys| verify(&keys).ok()).ok_or(error)
                    }
                    Err(error) => Err(error),
                }
            }
        }
    }
}

impl CardCheck for CardKeys {
    fn verify<'a>(&'a self, served: &'a [u8], http: &'a AuthedHttp) -> BoxFuture<'a, Result<AgentCard, Error>> {
        Box::pin(self.covered_card(served, http))
    }
}

impl fmt::Debug for CardKeys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.source {
            Source::Given(_) => f.write_str("CardKeys(given)"),
            Source::Published(published) => write!(f, "CardKeys({})", address::shown(&published.url)),
        }
    }
}

impl Published {
    fn younger_than(&self, age: Duration) -> Option<Arc<KeySet>> {
        lock(&self.fetched).as_ref().filter(|(at, _)| at.elapsed() < age).map(|(_, keys)| keys.clone())
    }

    async fn refresh(&self, http: &AuthedHttp, within: Duration) -> Result<Arc<KeySet>, Error> {
        let downloaded = timeout(within, self.download(http)).await.unwrap_or(Err(Error::TimedOut(within)));
        let fetched = downloaded.map(Arc::new).map_err(|cause| Error::CardKeys {
            address: address::shown(&self.url),
            why: cause.to_string(),
            transient: cause.is_transient(),
        });
        match &fetched {
            Ok(keys) => *lock(&self.fetched) = Some((Instant::now(), keys.clone())),
            Err(error) if error.is_transient() => {}
            // The publisher has answered, and no longer with these keys.
            Err(_) => *lock(&self.fetched) = None,
        }
        fetched
    }

    /// A redirect is not followed, since it could lead away from TLS.
    async fn download(&self, http: &AuthedHttp) -> Result<KeySet, Error> {
        let mut request = Outgoing::get(KEYS_REQUEST, self.url.clone(), None);
        request.headers.insert(header::ACCEPT, HeaderValue::from_static("application/json, */*"));
        let mut reply = http.send_bare(request).await?;
        if !reply.status.is_success() {
            return Err(Error::Http(reply.into_failure().await));
        }
        let body = reply.bytes("the reply", CardKeys::MAX_BYTES).await?;
        KeySet::parse(&body).map_err(|why| Error::Setting(why.to_string()))
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(ip)) => ip.is_loopback(),
        Some(Host::Ipv6(ip)) => ip.is_loopback(),
        None => false,
    }
}
