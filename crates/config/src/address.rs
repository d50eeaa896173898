//! Addresses as users type them: telling one from a name, comparing two, and showing one safely.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use a2ax_client::address;

/// Whether a reference to an agent is an address and not a name. An address needs a scheme, a port or a
/// path, so that a mistyped name is never taken for a host.
pub fn is_address(reference: &str) -> bool {
    reference.contains([':', '/'])
}

/// The address for a command that the user is to paste: as typed, or `URL` if it may hold a secret.
pub fn retypable(address: &str) -> &str {
    if address.contains(['@', '?', '#']) { "URL" } else { address }
}

/// Where to call a server that is bound to this address. A wildcard can only be listened on, so it becomes loopback.
pub fn callable(mut bound: SocketAddr) -> SocketAddr {
    if bound.ip().is_unspecified() {
        bound.set_ip(if bound.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    bound
}

pub(crate) fn is_same(one: &str, other: &str) -> bool {
    let normalized = |text| address::parse(text).ok().map(|url| url.as_str().trim_end_matches('/').to_owned());
    normalized(one).is_some_and(|one| Some(one) == normalized(other))
}

/// The address without its user, its password and its query's values.
pub(crate) fn shown(address: &str) -> String {
    let url = address::parse(address).map(|url| address::shown(&url));
    url.unwrap_or_default().trim_end_matches('/').to_owned()
}

/// Whether the address has a user or a password before its host.
pub(crate) fn has_user(address: &str) -> bool {
    address::parse(address).is_ok_and(|url| url.authority().contains('@'))
}
