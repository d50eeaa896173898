//! The order in which a card's interfaces are tried.

use std::cmp::Reverse;

use a2ax_proto::{AgentInterface, Binding, Version, codec::Codec};
use url::Url;

/// Bounds the requests that one failing call makes, however many interfaces the card lists.
const MAX_CANDIDATES: usize = 8;

/// An interface that a2ax can call.
pub(super) struct Candidate<'a> {
    pub interface: &'a AgentInterface,
    /// The version that the card gives it, which a pinned one may differ from.
    pub listed: Version,
    pub codec: Codec,
    pub url: Url,
    /// Whether `url` differs from the address that the card states.
    pub rebased: bool,
}

impl Candidate<'_> {
    pub fn is_unlisted(&self) -> bool {
        self.codec.version() != self.listed
    }
}

/// Takes the candidates in the card's order, and gives those worth trying, the best first.
///
/// The JSON bindings keep the card's order, as section 8.3.2 of the spec asks, and within a binding the
/// newest version comes first. An interface at the address that the user `named` comes before all that.
pub(super) fn best_first<'a>(mut candidates: Vec<Candidate<'a>>, named: &Url) -> Vec<Candidate<'a>> {
    if !candidates.iter().all(Candidate::is_unlisted) {
        candidates.retain(|candidate| !candidate.is_unlisted());
    }
    // Never downgrade to HTTP: the card's order, or anyone who can break a TLS connection, would expose the call.
    let is_secure = |candidate: &Candidate<'_>| candidate.url.scheme() == "https";
    if named.scheme() == "https" && candidates.iter().any(is_secure) {
        candidates.retain(is_secure);
    }
    let mut bindings = Vec::new();
    for candidate in &candidates {
        if !bindings.contains(&candidate.codec.binding()) {
            bindings.push(candidate.codec.binding());
        }
    }
    candidates.sort_by_key(|candidate| {
        let is_named = named.path() != "/" && has_same_path(&candidate.url, named);
        // a2a-sdk 0.3 encodes files twice there, and not every agent that does can be recognized.
        let may_garble_files = candidate.codec == Codec::Rest(Version::V0_3);
        let place_of_binding = bindings.iter().position(|binding| *binding == candidate.codec.binding());
        // gRPC cannot carry all that JSON can, and many proxies cannot carry gRPC.
        let is_grpc = candidate.codec.binding() == Binding::Grpc;
        (!is_named, may_garble_files, is_grpc, place_of_binding, Reverse(candidate.listed))
    });
    if candidates.first().is_some_and(is_secure) {
        candidates.retain(is_secure);
    }
    candidates.truncate(MAX_CANDIDATES);
    candidates
}

pub(super) fn has_same_path(one: &Url, other: &Url) -> bool {
    one.path().trim_end_matches('/') == other.path().trim_end_matches('/')
}
