//! Where a card may be, given what a user typed.

use url::Url;

use crate::address::below;

const WELL_KNOWN: [&str; 2] = ["/.well-known/agent-card.json", "/.well-known/agent.json"];
/// Where 0.3 HTTP+JSON, and Vertex AI with it, keeps the card.
const VENDOR_PATH: &str = "/v1/card";
/// How the address of an agent on Microsoft Foundry ends, and where its cards are below that.
const FOUNDRY_BASE: &str = "/protocols/a2a";
const FOUNDRY_CARDS: [&str; 2] = ["/agentCard/v1.0", "/agentCard/v0.3"];

pub(super) struct CardUrl {
    pub url: Url,
    /// Whether it is at the host's root although the user gave a path.
    pub from_origin: bool,
}

/// The addresses to try, the most specific first.
pub(super) fn to_try(address: &Url) -> Vec<CardUrl> {
    let own = |url| CardUrl { url, from_origin: false };
    let path = address.path().to_ascii_lowercase();
    if path.ends_with(".json") || path.ends_with(VENDOR_PATH) {
        return vec![own(address.clone())];
    }
    let is_foundry = path.trim_end_matches('/').ends_with(FOUNDRY_BASE);
    let foundry_cards: &[&str] = if is_foundry { &FOUNDRY_CARDS } else { &[] };
    let relative = WELL_KNOWN.iter().chain(foundry_cards).map(|name| below(address, name));
    let mut places: Vec<_> = relative.chain([address.clone(), below(address, VENDOR_PATH)]).map(own).collect();
    if address.path() != "/" {
        places.extend(
            WELL_KNOWN.iter().filter_map(|name| address.join(name).ok()).map(|url| CardUrl { url, from_origin: true }),
        );
    }
    places
}

/// The agent's base, as far as the address of its card tells.
pub(crate) fn base_of(source: &Url) -> Url {
    let path = source.path();
    let known = WELL_KNOWN.iter().chain(&FOUNDRY_CARDS).chain([&VENDOR_PATH]).find_map(|name| path.strip_suffix(name));
    let folder = || path.ends_with(".json").then(|| path.rsplit_once('/').map_or("", |(folder, _)| folder));
    let mut base = source.clone();
    base.set_path(known.or_else(folder).unwrap_or(path));
    base
}
