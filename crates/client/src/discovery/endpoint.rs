//! The choice of address, binding and version.

use std::collections::HashSet;

use a2ax_proto::{AgentCard, AgentInterface, Binding, Version, codec::Codec};
use url::Url;

use super::{
    FetchedCard,
    order::{self, Candidate},
    rebase,
};
use crate::{Error, Notice, address, transport::quirks::agno};

/// Where and how a client talks to its agent.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Endpoint {
    /// The interface's address.
    pub url: Url,
    /// The binding and version.
    pub codec: Codec,
    /// The tenant that the interface wants named.
    pub tenant: Option<String>,
}

/// An endpoint, and the notices to give when calls begin to go there.
pub(crate) struct Choice {
    pub endpoint: Endpoint,
    pub notices: Vec<Notice>,
}

/// The user's settings that override the card.
#[derive(Clone, Debug, Default)]
pub(crate) struct Preferences {
    pub binding: Option<Binding>,
    pub version: Option<Version>,
    pub host: Option<String>,
    pub plaintext: bool,
    /// Whether calls stay at the origin that served the card.
    pub pinned: bool,
}

/// The endpoint at `url`, for an agent without a card.
pub(crate) fn direct(url: Url, wanted: &Preferences) -> Result<Choice, Error> {
    let binding = wanted.binding.unwrap_or(Binding::JsonRpc);
    // Agno's refusal of 1.0 does not say that the version is at fault.
    let likely_version = if agno::is_at(&url, binding) { Version::V0_3 } else { Version::V1_0 };
    let version = wanted.version.unwrap_or(likely_version);
    let unspoken = || Error::Setting(format!("this a2ax does not speak A2A {version} over {binding}"));
    let endpoint = Endpoint { url, codec: Codec::new(binding, version).ok_or_else(unspoken)?, tenant: None };
    Ok(Choice { endpoint, notices: Vec::new() })
}

/// The best of the card's interfaces, and those to fall back on.
pub(crate) fn choose(found: &FetchedCard, named: &Url, wanted: &Preferences) -> Result<(Choice, Vec<Choice>), Error> {
    let mut card = AgentCard { supported_interfaces: found.card.supported_interfaces.clone(), ..AgentCard::default() };
    if card.supported_interfaces.is_empty() {
        card.supported_interfaces.push(AgentInterface::new(
            "",
            wanted.binding.unwrap_or(Binding::JsonRpc),
            Version::V0_3,
        ));
    }
    // An unlisted gRPC interface shares the first interface's port, so it is of no use as a fallback.
    if wanted.binding == Some(Binding::Grpc) {
        card.supported_interfaces.extend(found.card.unlisted_grpc());
    }
    if let Some(host) = &wanted.host {
        super::override_host(&mut card, host);
    }
    let interfaces = &card.supported_interfaces;
    let http_ports: HashSet<_> = (interfaces.iter().filter(|interface| interface.binding() != Some(Binding::Grpc)))
        .filter_map(|interface| rebase::absolute(interface, "http")?.port_or_known_default())
        .collect();

    let candidates = interfaces.iter().filter_map(|interface| {
        let binding = interface.binding().filter(|binding| wanted.binding.is_none_or(|wanted| wanted == *binding))?;
        let listed = interface.version()?;
        let codec = Codec::new(binding, listed).and(Codec::new(binding, wanted.version.unwrap_or(listed)))?;
        let (url, rebased) = locate(interface, &found.source, &http_ports, wanted)?;
        Some(Candidate { interface, listed, codec, url, rebased })
    });
    let candidates = order::best_first(candidates.collect(), named);
    let mut choices = candidates.into_iter().map(|candidate| choice(candidate, found, named));
    let Some(first) = choices.next() else {
        let wanted = wanted
            .binding
            .map_or("interface that a2ax speaks".into(), |binding| format!("{binding} interface that a2ax speaks"));
        let offered =
            interfaces.iter().map(|one| format!("{} {}", one.protocol_binding, one.protocol_version)).collect();
        return Err(Error::NoInterface { wanted, offered });
    };
    Ok((first, choices.collect()))
}

fn choice(candidate: Candidate<'_>, found: &FetchedCard, named: &Url) -> Choice {
    let is_unlisted = candidate.is_unlisted();
    let Candidate { interface, codec, mut url, rebased, .. } = candidate;
    if codec.binding() != Binding::Grpc {
        rebase::keep_query(&mut url, named);
    }
    let mut notices = Vec::new();
    if found.from_origin && !lists(&found.card, named) {
        notices.push(Notice::CardFromOrigin { name: found.card.name.clone() });
    }
    if rebased {
        let stated = rebase::absolute(interface, "http");
        let stated = stated.map_or_else(|| interface.url.clone(), |url| address::shown(&url));
        notices.push(Notice::Rebased { stated, used: address::shown(&url) });
    }
    if is_unlisted {
        notices.push(Notice::VersionNotListed(codec.version()));
    }
    Choice { endpoint: Endpoint { url, codec, tenant: interface.tenant.clone() }, notices }
}

/// The address to use for an interface, and whether it differs from the one stated.
fn locate(
    interface: &AgentInterface,
    source: &Url,
    http_ports: &HashSet<u16>,
    wanted: &Preferences,
) -> Option<(Url, bool)> {
    let grpc = interface.binding() == Some(Binding::Grpc);
    let default_scheme = if wanted.plaintext { "http" } else { source.scheme() };
    let must_move =
        |stated: &Url| rebase::is_unusable(stated, source) || (wanted.pinned && stated.origin() != source.origin());
    let (mut url, rebased) = match rebase::absolute(interface, default_scheme) {
        None => (rebase::relative(&interface.url, source)?, true),
        Some(stated) if wanted.host.is_none() && must_move(&stated) => {
            // gRPC on a port of its own is not behind the port that served the card.
            let own_port = grpc && stated.port_or_known_default().is_some_and(|port| !http_ports.contains(&port));
            let url =
                if own_port { rebase::onto_source_host(&stated, source) } else { rebase::onto_source(&stated, source) };
            let is_only_another_name =
                address::is_named_localhost(&stated) && address::is_local(&url) && stated.port() == url.port();
            (url, !is_only_another_name)
        }
        Some(stated) => (stated, false),
    };
    if grpc {
        // gRPC's paths are fixed by the service's name.
        url.set_path("");
        if wanted.plaintext {
            let port = url.port_or_known_default();
            url.set_scheme("http").and_then(|()| url.set_port(port)).ok()?;
        }
    }
    Some((url, rebased))
}

/// Whether one of the card's interfaces is at or below the path of `named`.
pub(super) fn lists(card: &AgentCard, named: &Url) -> bool {
    let urls = card
        .supported_interfaces
        .iter()
        .filter_map(|one| rebase::absolute(one, "http").or_else(|| named.join(&one.url).ok()));
    let folder = |url: &Url| format!("{}/", url.path().trim_end_matches('/'));
    urls.into_iter().any(|url| folder(&url).starts_with(&folder(named)))
}
