//! Which proxy a request takes, by the variables that curl reads.

use std::{fmt, net::IpAddr};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderValue, Uri, uri::InvalidUri};
use ipnet::IpNet;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::net::InvalidProxy;

const SOCKS_PORT: u16 = 1080;

/// The proxies that the environment names. The default has none.
#[derive(Default)]
pub(super) struct Proxies {
    for_http: Option<Result<Proxy, InvalidProxy>>,
    for_https: Option<Result<Proxy, InvalidProxy>>,
    exceptions: Vec<NoProxyEntry>,
}

/// One proxy. Its URL may hold a password, which `Display` leaves out.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Proxy {
    pub url: Url,
    variable: &'static str,
}

/// One entry of `NO_PROXY`.
struct NoProxyEntry {
    hosts: Hosts,
    port: Option<u16>,
}

enum Hosts {
    All,
    Network(IpNet),
    /// With its subdomains.
    Domain(String),
}

impl Proxies {
    /// `variable` gives the value of an environment variable.
    pub fn read(variable: impl Fn(&str) -> Option<String>) -> Self {
        let first_filled = |names: &[&'static str]| {
            names.iter().find_map(|name| {
                let value = variable(name).filter(|value| !value.trim().is_empty())?;
                Some((*name, value))
            })
        };
        let proxy = |names: &[&'static str]| first_filled(names).map(|(name, value)| Proxy::parse(name, &value));
        // Under CGI, a request's `Proxy` header arrives as HTTP_PROXY (httpoxy).
        if variable("REQUEST_METHOD").is_some() {
            return Self::default();
        }
        let (_, exceptions) = first_filled(&["no_proxy", "NO_PROXY"]).unwrap_or_default();
        Self {
            for_http: proxy(&["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"]),
            for_https: proxy(&["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"]),
            exceptions: exceptions.split([',', ' ', '\t', '\n', '\r']).filter_map(NoProxyEntry::parse).collect(),
        }
    }

    /// `None` if the request goes direct.
    pub fn choose(&self, uri: &Uri, is_grpc: bool) -> Result<Option<&Proxy>, InvalidProxy> {
        let is_secure = uri.scheme_str() == Some("https");
        let named = if is_secure { &self.for_https } else { &self.for_http };
        let Some(named) = named else { return Ok(None) };
        let host = uri.host().unwrap_or_default();
        let port = port_of(uri);
        if self.exceptions.iter().any(|exception| exception.matches(host, port)) {
            return Ok(None);
        }
        let proxy = named.as_ref().map_err(Clone::clone)?;
        // Only a tunnel carries HTTP/2: a proxy that forwards would read it as a broken request.
        if is_grpc && proxy.forwards(uri) {
            return Ok(None);
        }
        Ok(Some(proxy))
    }
}

impl Proxy {
    fn parse(variable: &'static str, value: &str) -> Result<Self, InvalidProxy> {
        let value = value.trim();
        let (scheme, rest) = value.split_once("://").unwrap_or(("http", value));
        let scheme = scheme.to_ascii_lowercase();
        let scheme = match scheme.as_str() {
            "socks" => "socks4",
            known @ ("http" | "https" | "socks4" | "socks4a" | "socks5" | "socks5h") => known,
            _ => return Err(InvalidProxy(variable)),
        };
        let mut url = Url::parse(&format!("{scheme}://{rest}")).map_err(|_| InvalidProxy(variable))?;
        // With a `/`, `?` or `#` in the password, the user and a part of the password pass for the host and port.
        if !url.has_host() || url[url::Position::BeforePath..].contains('@') {
            return Err(InvalidProxy(variable));
        }
        if url.port_or_known_default().is_none() {
            url.set_port(Some(SOCKS_PORT)).map_err(|()| InvalidProxy(variable))?;
        }
        Ok(Self { url, variable })
    }

    /// Whether it reads a request to this address and passes it on, in place of opening a tunnel.
    pub fn forwards(&self, uri: &Uri) -> bool {
        !self.is_socks() && uri.scheme_str() == Some("http")
    }

    pub fn is_socks(&self) -> bool {
        self.url.scheme().starts_with("socks")
    }

    /// Where to connect.
    pub fn address(&self) -> Result<Uri, InvalidUri> {
        self.origin().parse()
    }

    /// Its user and password, if it has them.
    pub fn credentials(&self) -> Option<(String, String)> {
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let user = decoded(self.url.username());
        let password = decoded(self.url.password().unwrap_or_default());
        if user.is_empty() && password.is_empty() { None } else { Some((user, password)) }
    }

    /// The value of `Proxy-Authorization`.
    pub fn authorization(&self) -> Option<HeaderValue> {
        let (user, password) = self.credentials()?;
        let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
        let mut value = HeaderValue::try_from(format!("Basic {encoded}")).ok()?;
        value.set_sensitive(true);
        Some(value)
    }

    fn origin(&self) -> String {
        format!("{}://{}", self.url.scheme(), &self.url[url::Position::BeforeHost..url::Position::AfterPort])
    }
}

pub(super) fn port_of(uri: &Uri) -> u16 {
    uri.port_u16().unwrap_or(if uri.scheme_str() == Some("https") { 443 } else { 80 })
}

impl fmt::Display for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the proxy {} ({})", self.origin(), self.variable)
    }
}

impl NoProxyEntry {
    fn parse(entry: &str) -> Option<Self> {
        // The last group of an IPv6 address is no port.
        if let Some(network) = network(entry) {
            return Some(Self { hosts: Hosts::Network(network), port: None });
        }
        let (host, port) = match entry.rsplit_once(':') {
            Some((host, port)) => (host, Some(port.parse().ok()?)),
            None => (entry, None),
        };
        let hosts = match network(host) {
            Some(network) => Hosts::Network(network),
            None if host == "*" => Hosts::All,
            None if host.is_empty() => return None,
            None => Hosts::Domain(host.trim_start_matches("*.").trim_matches('.').to_ascii_lowercase()),
        };
        Some(Self { hosts, port })
    }

    fn matches(&self, host: &str, port: u16) -> bool {
        if self.port.is_some_and(|only| only != port) {
            return false;
        }
        match (&self.hosts, ip_address(host)) {
            (Hosts::All, _) => true,
            (Hosts::Network(network), Some(address)) => network.contains(&address),
            (Hosts::Domain(domain), None) => {
                let before = host.trim_end_matches('.').strip_suffix(domain.as_str());
                before.is_some_and(|before| before.is_empty() || before.ends_with('.'))
            }
            _ => false,
        }
    }
}

fn network(text: &str) -> Option<IpNet> {
    text.parse().ok().or_else(|| ip_address(text).map(IpNet::from))
}

fn ip_address(host: &str) -> Option<IpAddr> {
    host.trim_start_matches('[').trim_end_matches(']').parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proxies(variables: &[(&str, &str)]) -> Proxies {
        Proxies::read(|name| {
            variables.iter().find(|(variable, _)| *variable == name).map(|(_, value)| (*value).to_owned())
        })
    }

    fn route(variables: &[(&str, &str)], url: &str) -> String {
        let is_grpc = false;
        match proxies(variables).choose(&url.parse().expect("a URL"), is_grpc) {
            Ok(Some(proxy)) => proxy.to_string(),
            Ok(None) => "direct".to_owned(),
            Err(invalid) => invalid.to_string(),
        }
    }

    #[test]
    fn no_proxy_takes_names_addresses_networks_and_ports() {
        let cases = [
            ("*", "http://agent.test", true),
            ("agent.test", "http://agent.test:81", true),
            ("other.test, .Agent.test.", "http://my.agent.test", true),
            ("other.test agent.test", "http://agent.test.", true),
            ("*.agent.test", "http://my.agent.test", true),
            ("agent.test", "http://myagent.test", false),
            ("agent.test:81", "http://agent.test:81", true),
            ("agent.test:81", "http://agent.test:82", false),
            ("agent.test:443", "https://agent.test", true),
            ("agent.test:443", "http://agent.test", false),
            ("agent.test:web", "http://agent.test", false),
            ("127.0.0.1:81", "http://127.0.0.1:81", true),
            ("127.0.0.0/8", "http://127.0.0.2", true),
            ("0.0.1", "http://127.0.0.1", false),
            ("localhost", "http://127.0.0.1", false),
            ("::1", "http://[::1]:81", true),
            ("[::1]", "http://[::1]:81", true),
            ("[::1]:81", "http://[::1]:81", true),
            ("[::1]:81", "http://[::1]:82", false),
            (",,", "http://agent.test", false),
        ];
        for (exceptions, url, is_direct) in cases {
            let chosen = route(&[("ALL_PROXY", "proxy.test:1"), ("NO_PROXY", exceptions)], url);
            assert_eq!(chosen == "direct", is_direct, "{exceptions} for {url}");
        }
    }

    #[test]
    fn the_scheme_s_variable_comes_first_then_lower_case_and_an_empty_one_is_unset() {
        let variables =
            [("http_proxy", "a.test:1"), ("HTTP_PROXY", "b.test:1"), ("https_proxy", ""), ("ALL_PROXY", "c.test:1")];
        assert_eq!(route(&variables, "http://agent.test"), "the proxy http://a.test:1 (http_proxy)");
        assert_eq!(route(&variables, "https://agent.test"), "the proxy http://c.test:1 (ALL_PROXY)");
        let under_cgi = [("HTTP_PROXY", "b.test:1"), ("REQUEST_METHOD", "GET")];
        assert_eq!(route(&under_cgi, "http://agent.test"), "direct");
    }

    #[test]
    fn a_proxy_is_shown_without_its_password() {
        let shown = |value| route(&[("ALL_PROXY", value)], "http://agent.test");
        assert_eq!(shown("SOCKS5H://me:hush@proxy.test"), "the proxy socks5h://proxy.test:1080 (ALL_PROXY)");
        assert_eq!(shown("me:hu@sh@proxy.test:3128"), "the proxy http://proxy.test:3128 (ALL_PROXY)");
        for invalid in ["ftp://me:hush@proxy.test", "http://me:123/hush@proxy.test", "socks5://"] {
            assert!(shown(invalid).starts_with("the proxy in ALL_PROXY is not"), "{invalid}");
        }
    }

    #[test]
    fn grpc_takes_only_a_tunnel() {
        let is_grpc = true;
        let is_direct = |proxy, url: &str| {
            matches!(proxies(&[("ALL_PROXY", proxy)]).choose(&url.parse().expect("a URL"), is_grpc), Ok(None))
        };
        assert!(is_direct("http://proxy.test", "http://agent.test"));
        assert!(!is_direct("http://proxy.test", "https://agent.test"));
        assert!(!is_direct("socks5://proxy.test", "http://agent.test"));
    }
}
