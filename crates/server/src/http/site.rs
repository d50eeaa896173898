//! Where a server is, as its callers see it, and which pages may call it.

use std::{
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use a2ax_proto::{ErrorKind, ProtocolError};
use axum::extract::{ConnectInfo, OriginalUri};
use http::{HeaderValue, header, request::Parts, uri::Authority};
use ipnet::IpNet;
use url::Url;

use super::CardSigner;
use crate::{ConfigError, Principal, budget::Holder, config_error::quoted, push::network};

/// What the listener knows about a request's connection.
#[derive(Clone, Copy)]
pub(crate) struct Peer {
    pub address: SocketAddr,
    pub tls: bool,
    /// Whether the listener takes connections from other machines.
    pub exposed: bool,
}

pub(crate) struct Site {
    pub heartbeat: Duration,
    pub origins: Vec<HeaderValue>,
    pub lists_grpc: bool,
    pub card_signer: Option<CardSigner>,
    public_url: Option<Url>,
    proxies: Vec<IpNet>,
}

impl Default for Site {
    fn default() -> Self {
        Self {
            heartbeat: Duration::from_secs(15),
            origins: Vec::new(),
            lists_grpc: false,
            card_signer: None,
            public_url: None,
            proxies: Vec::new(),
        }
    }
}

pub(crate) fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.to_canonical().is_loopback())
}

fn web_address(text: &str) -> Option<Url> {
    let is_plain = |url: &Url| url.query().is_none() && url.fragment().is_none() && !url.authority().contains('@');
    Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https") && is_plain(url))
}

/// HTTP/2 has the host in the URI, and HTTP/1 in a header.
fn host_of(request: &Parts) -> Option<&str> {
    request.uri.authority().map(Authority::as_str).or_else(|| request.headers.get(header::HOST)?.to_str().ok())
}

fn without_port(authority: &str) -> &str {
    authority.rsplit_once(':').filter(|(_, port)| !port.contains(']')).map_or(authority, |(host, _)| host)
}

impl Site {
    pub fn set_public_url(&mut self, url: &str) -> Result<(), ConfigError> {
        let mistake = || ConfigError::PublicUrl(quoted(url));
        self.public_url = Some(web_address(url).ok_or_else(mistake)?);
        Ok(())
    }

    pub fn check(&self) -> Result<(), ConfigError> {
        if self.card_signer.is_some() && self.public_url.is_none() {
            return Err(ConfigError::SigningWithoutPublicUrl);
        }
        Ok(())
    }

    pub fn trust_proxy(&mut self, proxy: &str) -> Result<(), ConfigError> {
        let mistake = || ConfigError::Proxy(quoted(proxy));
        self.proxies.push(network(proxy).ok_or_else(mistake)?);
        Ok(())
    }

    pub fn allow_origin(&mut self, origin: &str) -> Result<(), ConfigError> {
        let mistake = || ConfigError::Origin(quoted(origin));
        let url = web_address(origin).filter(|url| url.path() == "/" && !origin.contains('*')).ok_or_else(mistake)?;
        self.origins.push(url.origin().ascii_serialization().parse().map_err(|_| mistake())?);
        Ok(())
    }

    fn is_proxy(&self, address: IpAddr) -> bool {
        self.proxies.iter().any(|proxy| proxy.contains(&address.to_canonical()))
    }

    /// What a trusted proxy says in a header. It adds its own value last; any before it came from the caller.
    fn forwarded<'a>(&self, request: &'a Parts, name: &str) -> Option<&'a str> {
        if !self.is_proxy(peer_address(request)?) {
            return None;
        }
        let value = request.headers.get_all(name).iter().next_back()?;
        value.to_str().ok()?.rsplit(',').next().map(str::trim)
    }

    /// Whose share a connection from this address counts toward.
    pub fn holder_at(&self, address: IpAddr) -> Holder {
        if self.is_proxy(address) { Holder::Everyone } else { Holder::at(address) }
    }

    /// Whose share a request counts toward. Only their addresses tell anonymous callers apart.
    pub fn holder_of(&self, caller: &Principal, request: &Parts) -> Holder {
        if caller.is_anonymous()
            && let Some(peer) = peer_address(request)
        {
            let behind_proxy = self.forwarded(request, "x-forwarded-for").and_then(|address| address.parse().ok());
            return self.holder_at(behind_proxy.unwrap_or(peer));
        }
        Holder::Caller(caller.id.clone())
    }

    /// The address that the router is mounted at.
    pub fn base(&self, request: &Parts) -> Result<Url, ProtocolError> {
        if let Some(url) = &self.public_url {
            return Ok(url.clone());
        }
        let peer = request.extensions.get::<Peer>();
        let forwarded = |name| self.forwarded(request, name);
        let secure = peer.is_some_and(|peer| peer.tls) || request.uri.scheme_str() == Some("https");
        let scheme = forwarded("x-forwarded-proto").unwrap_or(if secure { "https" } else { "http" });
        let host = forwarded("x-forwarded-host").or_else(|| host_of(request)).unwrap_or("localhost");
        let prefix = forwarded("x-forwarded-prefix").unwrap_or_default().trim_end_matches('/');
        let whole = request.extensions.get::<OriginalUri>().map_or("", |uri| uri.path());
        let mount = whole.strip_suffix(request.uri.path()).unwrap_or(whole);
        let url =
            host.parse::<Authority>().ok().and_then(|_| web_address(&format!("{scheme}://{host}{prefix}{mount}")));
        url.ok_or_else(|| ProtocolError::new(ErrorKind::InvalidRequest, "the Host header is not a host"))
    }

    /// Whether a request comes from no page, from one of the server's own, or from a listed origin.
    pub fn allows_origin(&self, request: &Parts) -> bool {
        let Some(origin) = request.headers.get(header::ORIGIN) else { return true };
        let host = origin.to_str().ok().and_then(|origin| Some(origin.split_once("://")?.1));
        self.origins.contains(origin)
            || self.public_url.as_ref().is_some_and(|url| *origin == url.origin().ascii_serialization())
            || (host.is_some() && host == host_of(request))
    }

    /// Keeps web pages away from a server that asks for no credential: those that post to it (CSRF), and
    /// those that point their own name at its address (DNS rebinding).
    pub fn guard_open_server(&self, request: &Parts) -> Result<(), ProtocolError> {
        let refuse = |why: &str| Err(ProtocolError::new(ErrorKind::PermissionDenied, why));
        let is_public_host = |host: &str| self.public_host().is_some_and(|own| own.eq_ignore_ascii_case(host));
        let is_own = |host: &str| is_loopback(host) || is_public_host(host);
        if !is_exposed(request) && !host_of(request).map(without_port).is_none_or(is_own) {
            return refuse("this agent has no authentication and answers only to localhost and its public URL");
        }
        if !self.allows_origin(request) {
            return refuse("this agent has no authentication and takes no calls from pages of other origins");
        }
        Ok(())
    }

    /// Whether other machines can call the server, directly or through a proxy.
    pub fn is_reachable_from_elsewhere(&self, request: &Parts) -> bool {
        is_exposed(request) || !self.proxies.is_empty() || self.public_host().is_some_and(|host| !is_loopback(host))
    }

    fn public_host(&self) -> Option<&str> {
        self.public_url.as_ref()?.host_str()
    }
}

fn peer_address(request: &Parts) -> Option<IpAddr> {
    match request.extensions.get::<Peer>() {
        Some(peer) => Some(peer.address.ip()),
        None => Some(request.extensions.get::<ConnectInfo<SocketAddr>>()?.0.ip()),
    }
}

fn is_exposed(request: &Parts) -> bool {
    request.extensions.get::<Peer>().is_some_and(|peer| peer.exposed)
}
