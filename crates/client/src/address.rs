//! Addresses as users type them and cards state them.

use std::net::IpAddr;

use url::{Host, Url};

use crate::Error;

/// Reads a URL, or `host:port`. The latter is `http` for a local host, and otherwise `https`.
///
/// # Errors
///
/// [`Error::Setting`] if the text is neither, or its scheme is not `http` or `https`.
pub fn parse(text: &str) -> Result<Url, Error> {
    parse_with(text, is_local)
}

/// Like [`parse`], but `host:port` is always `http`.
///
/// # Errors
///
/// As for [`parse`].
pub fn parse_plaintext(text: &str) -> Result<Url, Error> {
    parse_with(text, |_| true)
}

fn parse_with(text: &str, takes_http: fn(&Url) -> bool) -> Result<Url, Error> {
    let text = text.trim();
    // The text is not repeated in the error: it may hold a password.
    let invalid = |why: &dyn std::fmt::Display| Error::Setting(format!("the address is not a URL or host:port: {why}"));
    let parsed = if text.contains("://") {
        Url::parse(text)
    } else if text.starts_with(['/', '.']) {
        return Err(invalid(&"it looks like a path"));
    } else {
        with_scheme("http", text).and_then(|url| if takes_http(&url) { Ok(url) } else { with_scheme("https", text) })
    };
    match parsed {
        Ok(url) if is_web(&url) => Ok(url),
        Ok(url) => Err(invalid(&format_args!("its scheme is {}, not http or https", url.scheme()))),
        Err(error) => Err(invalid(&error)),
    }
}

pub(crate) fn with_scheme(scheme: &str, rest: &str) -> Result<Url, url::ParseError> {
    Url::parse(&format!("{scheme}://{rest}"))
}

pub(crate) fn is_web(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

fn ip(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(ip) => Some(ip.into()),
        Host::Ipv6(ip) => Some(ip.to_canonical()),
        Host::Domain(_) => None,
    }
}

/// Whether the host is `0.0.0.0` or `[::]`, which is an address to listen on and not to call.
pub fn is_wildcard(url: &Url) -> bool {
    ip(url).is_some_and(|ip| ip.is_unspecified())
}

pub(crate) fn is_named_localhost(url: &Url) -> bool {
    url.domain().is_some_and(|name| name.trim_end_matches('.').rsplit('.').next() == Some("localhost"))
}

/// Whether it means this machine, or the link-local range of a cloud's metadata service.
pub fn is_local(url: &Url) -> bool {
    is_named_localhost(url)
        || ip(url).is_some_and(|ip| match ip {
            IpAddr::V4(ip) => ip.is_loopback() || ip.is_unspecified() || ip.is_link_local(),
            IpAddr::V6(ip) => ip.is_loopback() || ip.is_unspecified() || ip.is_unicast_link_local(),
        })
}

/// Whether `url` is on the host that the user called `named`, on any port.
pub(crate) fn is_on_host(url: &Url, named: &str) -> bool {
    let host = url.host_str().unwrap_or_default();
    host.trim_end_matches('.') == named.trim_end_matches('.')
        || (named == "localhost" && matches!(host, "127.0.0.1" | "[::1]"))
}

/// Appends `path`, which is percent-encoded already, to the path of `base`. The query stays.
pub(crate) fn below(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    if !path.is_empty() {
        url.set_path(&format!("{}{path}", base.path().trim_end_matches('/')));
    }
    url
}

/// The address for errors and logs, without the user, the password and the query's values.
pub fn shown(url: &Url) -> String {
    let name = |pair: &str| pair.split_once('=').map_or("…".to_owned(), |(name, _)| format!("{name}=…"));
    let query = url.query().map(|query| format!("?{}", query.split('&').map(name).collect::<Vec<_>>().join("&")));
    let host_and_path = &url[url::Position::BeforeHost..url::Position::AfterPath];
    [url.scheme(), "://", host_and_path, query.as_deref().unwrap_or_default()].concat()
}
