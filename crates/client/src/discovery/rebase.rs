//! Turns the address that a card states into one that works from here.

use a2ax_proto::{AgentCard, AgentInterface, Binding};
use url::Url;

use super::{card_urls::base_of, order::has_same_path};
use crate::address::{below, is_local, is_named_localhost, is_web, is_wildcard, with_scheme};

/// Points every interface of a card at `host`, which may have a port. Schemes and paths stay.
/// Its signatures go, since they are not over the card that results.
pub fn override_host(card: &mut AgentCard, host: &str) {
    card.signatures.clear();
    for interface in &mut card.supported_interfaces {
        interface.url = match interface.url.split_once("://") {
            Some((scheme, rest)) => {
                format!("{scheme}://{host}{}", rest.find(['/', '?']).map_or("", |path| &rest[path..]))
            }
            None if interface.url.starts_with('/') => format!("{host}{}", interface.url),
            None => host.to_owned(),
        };
    }
}

/// The address as stated, if it is a whole one. gRPC's `host:port` takes `default_scheme`.
pub(super) fn absolute(interface: &AgentInterface, default_scheme: &str) -> Option<Url> {
    let stated = interface.url.trim();
    let grpc = interface.binding() == Some(Binding::Grpc);
    let url = match stated.split_once("://") {
        Some(("grpc", rest)) => with_scheme("http", rest),
        Some(("grpcs", rest)) => with_scheme("https", rest),
        Some(("dns", rest)) => with_scheme(default_scheme, rest.trim_start_matches('/')),
        Some(_) => Url::parse(stated),
        // Go servers print their listen address so.
        None if stated.starts_with(':') => with_scheme(default_scheme, &format!("0.0.0.0{stated}")),
        None if stated.starts_with(['/', '.']) => return None,
        None if grpc || stated.split('/').next()?.contains(['.', ':']) => with_scheme(default_scheme, stated),
        None => return None,
    };
    url.ok().filter(is_web)
}

/// Whether an address in a card from `source` cannot be called from here. A card's `localhost` is the
/// agent's own machine or container, which the address that served the card is known to reach.
pub(super) fn is_unusable(url: &Url, source: &Url) -> bool {
    is_wildcard(url) || (is_local(url) && !is_local(source)) || (is_named_localhost(url) && url.host() != source.host())
}

/// Moves an unusable address to where the card came from.
pub(super) fn onto_source(stated: &Url, source: &Url) -> Url {
    let mut url = base_of(source);
    if stated.path() != "/" || stated.query().is_some() {
        url.set_path(stated.path());
        url.set_query(stated.query());
    }
    url
}

/// Moves an unusable address to the host that the card came from, and keeps only its port.
pub(super) fn onto_source_host(stated: &Url, source: &Url) -> Url {
    let mut url = source.clone();
    url.set_path("");
    url.set_query(None);
    // This fails only for URLs without a host.
    let _ = url.set_port(stated.port_or_known_default());
    url
}

/// Resolves an empty or relative address. `None` if it is neither.
pub(super) fn relative(stated: &str, source: &Url) -> Option<Url> {
    let base = base_of(source);
    let url = if stated.trim().is_empty() { base } else { below(&base, "/").join(stated.trim()).ok()? };
    (url.origin() == source.origin()).then_some(url)
}

/// Adds the query of the address that the user `named` to an interface on the same origin. Bedrock
/// AgentCore picks an agent's version by `?qualifier=`, which the card does not repeat.
///
/// Where both give a parameter, the user's wins only at the very path that they named. At another
/// it may be that path's own signature.
pub(super) fn keep_query(url: &mut Url, named: &Url) {
    let Some(given) = named.query() else { return };
    if url.origin() != named.origin() {
        return;
    }
    let stated = url.query().unwrap_or_default();
    let (winning, other) = if has_same_path(url, &base_of(named)) { (given, stated) } else { (stated, given) };
    // The pairs stay as they were written, since a signature may cover their exact bytes.
    let mut pairs: Vec<_> = winning.split('&').collect();
    let names: Vec<_> = pairs.iter().map(|pair| pair.split('=').next()).collect();
    pairs.extend(other.split('&').filter(|pair| !names.contains(&pair.split('=').next())));
    pairs.retain(|pair| !pair.is_empty());
    let query = pairs.join("&");
    url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
}
