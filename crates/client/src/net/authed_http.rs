//! Sends one HTTP request with the credentials, follows its redirects and reports it to the wire tap.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering},
};

use a2ax_proto::{AgentCard, Request, codec::Malformed};
use bytes::Bytes;
use http::{HeaderMap, Method, StatusCode, header};
use url::Url;

use super::{
    Exchange, Http, Incoming, KEYS_REQUEST, Tap, Voucher, WithoutCertificate, WithoutProxy, tap::ExchangeReporter,
};
use crate::{
    Error, address,
    auth::{Attached, Authenticator, Unauthorized},
    locate::Conversation,
};

const MAX_REDIRECTS: usize = 5;
const CARD_REQUEST: &str = "GetAgentCard";

/// Every request to an agent passes through here. It is the only place that attaches credentials.
pub(crate) struct AuthedHttp {
    pub inner: Arc<dyn Http>,
    pub auth: Authenticator,
    pub tap: Option<Tap>,
    pub exchanges: AtomicU32,
}

/// Whether a request may carry the credentials, the client certificate among them.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Identity {
    Shown,
    Withheld,
}

/// A request before the credentials are attached.
pub(crate) struct Outgoing<'a> {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub http2: bool,
    /// What the tap calls it.
    pub name: &'static str,
    /// The A2A call that it carries, or `None` for a card or a file. On a host that the credentials
    /// are not for, a call is refused, while a card or a file is fetched without them.
    pub call: Option<&'a Request>,
    /// Whether the address is a link in an agent's output. Behind a hub, the agent that chose it is
    /// not the party that the credentials are for.
    pub is_linked: bool,
    /// Says where an API key goes and who issues tokens.
    pub card: Option<&'a AgentCard>,
    /// Gives the session header, and takes the one in the reply.
    pub conversation: Option<Conversation>,
    /// Names the party for whom it is made. With one, it is refused on a host that credentials could not go to.
    pub voucher: Option<Arc<dyn Voucher>>,
}

impl<'a> Outgoing<'a> {
    pub fn get(name: &'static str, url: Url, card: Option<&'a AgentCard>) -> Self {
        Self {
            method: Method::GET,
            url,
            headers: HeaderMap::new(),
            body: Bytes::new(),
            http2: false,
            name,
            call: None,
            is_linked: false,
            card,
            conversation: None,
            voucher: None,
        }
    }
}

impl AuthedHttp {
    pub async fn send(&self, mut request: Outgoing<'_>) -> Result<Incoming, Error> {
        let mut redirects = 0;
        let mut renewed = false;
        let mut first_url = None;
        loop {
            let mut url = request.url.clone();
            let mut headers = request.headers.clone();
            if let Some(voucher) = &request.voucher {
                self.auth.check_destination(&url)?;
                voucher.vouch(request.call, &mut headers)?;
            }
            let identity = self.identity_for(&request);
            let attached = match identity {
                Identity::Shown => self.auth.attach(&mut url, &mut headers, request.card, &*self.inner).await?,
                Identity::Withheld => Attached::NoToken,
            };
            // The card is usually public, so only its request is worth making without the token.
            if let Attached::ScopesUnknown(refusal) = &attached
                && request.name != CARD_REQUEST
            {
                return Err(refusal.clone());
            }
            let conversation = request.conversation.as_ref();
            let session_headers = conversation.map(|one| one.attach(&url, &mut headers)).unwrap_or_default();
            let mut authorization = None;
            if identity == Identity::Shown {
                let Outgoing { method, body, .. } = &request;
                let complete = Unauthorized { method, url: &url, headers: &headers, body, http: &self.inner };
                let added = self.auth.authorize(complete).await?;
                authorization = added.get(header::AUTHORIZATION).cloned();
                headers.extend(added);
            }
            let reply = self.exchange(&request, &url, headers, identity).await?;
            if let Some(conversation) = conversation {
                conversation.take_session(&url, first_url.as_ref(), &session_headers, &reply.headers);
            }
            if !renewed && is_unauthenticated(&reply) && authorization.is_some_and(|sent| self.auth.refused(&sent)) {
                renewed = true;
                continue;
            }
            match attached {
                Attached::Token(token) if !renewed && is_unauthenticated(&reply) => {
                    self.auth.forget(&token);
                    renewed = true;
                    continue;
                }
                Attached::ScopesUnknown(refusal) if matches!(reply.status.as_u16(), 401 | 403) => return Err(refusal),
                _ => {}
            }
            match redirect(&request, &reply) {
                Some(next) if redirects < MAX_REDIRECTS => {
                    check_steering(&request.url, &next)?;
                    first_url.get_or_insert(request.url);
                    request.url = next;
                    redirects += 1;
                }
                _ => return Ok(reply),
            }
        }
    }

    fn identity_for(&self, request: &Outgoing<'_>) -> Identity {
        // A call never goes without the credentials: `attach` refuses it if the host is wrong.
        if request.call.is_some() {
            return Identity::Shown;
        }
        let is_trusted =
            self.auth.check(&request.url).is_ok() && (!request.is_linked || self.auth.was_named(&request.url));
        if is_trusted { Identity::Shown } else { Identity::Withheld }
    }

    /// One request without the credentials, and without following a redirect.
    pub async fn send_bare(&self, request: Outgoing<'_>) -> Result<Incoming, Error> {
        self.exchange(&request, &request.url, request.headers.clone(), Identity::Withheld).await
    }

    /// Takes the credentials out of what an agent said in an error.
    pub fn redact(&self, mut error: Error) -> Error {
        redact_with(&mut error, |text| self.auth.redact(text));
        error
    }

    async fn exchange(
        &self,
        request: &Outgoing<'_>,
        url: &Url,
        headers: HeaderMap,
        identity: Identity,
    ) -> Result<Incoming, Error> {
        let mut wire = http::Request::new(request.body.clone());
        *wire.method_mut() = request.method.clone();
        *wire.uri_mut() =
            url.as_str().parse().map_err(|why| Error::Setting(format!("cannot request that address: {why}")))?;
        *wire.headers_mut() = headers;
        if identity == Identity::Withheld {
            wire.extensions_mut().insert(WithoutCertificate);
        }
        // Keys come without TLS only from this machine. A proxy could answer with keys of its own.
        if request.name == KEYS_REQUEST && url.scheme() == "http" {
            wire.extensions_mut().insert(WithoutProxy);
        }
        if request.http2 {
            *wire.version_mut() = http::Version::HTTP_2;
        }
        let mut reporter = self.tap.clone().map(|tap| {
            let exchange = Exchange {
                number: self.exchanges.fetch_add(1, Ordering::Relaxed).wrapping_add(1),
                method: request.name,
                url: address::shown(&request.url),
                task_id: request.call.and_then(Request::task_id).map(str::to_owned),
                message_id: request.call.and_then(Request::message).map(|message| message.message_id.clone()),
            };
            Box::new(ExchangeReporter::start(tap, exchange, request.body.len()))
        });
        let (head, body) = self.inner.send(wire).await.map_err(|error| error.at(&request.url))?.into_parts();
        if let Some(reporter) = &mut reporter {
            reporter.answered(head.status);
        }
        let mut reply = Incoming::new(request.url.clone(), head, body);
        reply.reporter = reporter;
        Ok(reply)
    }
}

/// Lets `redact` change all that an agent said in an error.
pub(crate) fn redact_with(error: &mut Error, redact: impl Fn(&mut String)) {
    match error {
        Error::Refused(refusal) => {
            redact(&mut refusal.message);
            for detail in &mut refusal.details {
                let mut text = detail.as_str().to_owned();
                redact(&mut text);
                *detail = text.parse().unwrap_or_default();
            }
        }
        Error::Http(failure) => {
            if let Some(message) = &mut failure.message {
                redact(message);
            }
        }
        Error::Malformed(Malformed::Shape(why)) => redact(why),
        Error::NoCard { tries, .. } => {
            for one in tries {
                redact(&mut one.found);
            }
        }
        _ => {}
    }
}

fn is_unauthenticated(reply: &Incoming) -> bool {
    reply.status == StatusCode::UNAUTHORIZED || reply.headers.get("grpc-status").is_some_and(|status| status == "16")
}

/// Where to go next, if the reply is a redirect that is safe to follow.
///
/// Only 307 and 308 promise that a call has not run and may be repeated as it is.
fn redirect(request: &Outgoing<'_>, reply: &Incoming) -> Option<Url> {
    let is_read = request.method == Method::GET;
    let follows = matches!(reply.status.as_u16(), 307 | 308) || (is_read && matches!(reply.status.as_u16(), 301..=303));
    if !follows {
        return None;
    }
    let location = reply.headers.get(header::LOCATION)?.to_str().ok()?;
    let next = reply.url.join(location).ok()?;
    // A POST that is not A2A stays on its origin, because its body may hold a password that no host check covers.
    (is_read || request.call.is_some() || next.origin() == request.url.origin()).then_some(next)
}

/// The SSRF check for an address, `to`, that the server at `from` has named in a redirect or a link.
///
/// # Errors
///
/// [`Error::UnsafeAddress`] if `to` is not HTTP or HTTPS, or is [local](address::is_local) while `from` is not.
pub fn check_steering(from: &Url, to: &Url) -> Result<(), Error> {
    let why = if !address::is_web(to) {
        "it is not an http or https address"
    } else if address::is_local(to) && !address::is_local(from) {
        "a remote agent may not point to this machine"
    } else {
        return Ok(());
    };
    let address = if address::is_web(to) { address::shown(to) } else { format!("a {}: URL", to.scheme()) };
    Err(Error::UnsafeAddress { address, why })
}
