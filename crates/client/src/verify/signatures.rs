//! Decides whether a card's signatures hold, and what they cover.

use a2ax_proto::{
    AgentCard,
    codec::Malformed,
    signed_card::{Form, ServedCard, Signature},
};
use aws_lc_rs::signature::ParsedPublicKey;
use serde::{Deserialize, de::IgnoredAny};

use super::key_set::{KeySet, from_base64url, is_accepted};

/// The one that covers the most comes first.
const FORMS: [Form; 4] = [Form::Raw, Form::Spec, Form::Sdk, Form::SdkWithoutSchemes];

/// Why a card's signatures do not hold. Text from the card is cut short and escaped.
#[derive(Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("its signature is not a valid JWS")]
    Damaged,
    #[error("its signature uses the algorithm {0:?}, which is not accepted")]
    Algorithm(String),
    #[error("its signature needs a JWS extension (`crit`) that a2ax does not know")]
    Critical,
    #[error("it is signed with {}, which is not among the given keys", key_named(.0))]
    UnknownKey(Option<String>),
    #[error("it was altered after it was signed, or is signed with another key")]
    NoMatch,
    #[error("it was altered after the key {0:?} signed it")]
    Altered(String),
    #[error("what its signature covers is not a card: {0}")]
    NotACard(Malformed),
}

/// Whatever else a header says about keys (`jku`, `jwk`, `x5u`, `x5c`) is not read.
#[derive(Deserialize)]
struct Header {
    alg: String,
    kid: Option<String>,
    crit: Option<IgnoredAny>,
}

/// A signature, and the keys that could have made it.
struct Attempt<'a> {
    protected: &'a str,
    signature: Vec<u8>,
    keys: Vec<&'a ParsedPublicKey>,
    /// The key's id, if the given keys have one of that id.
    known_id: Option<String>,
}

/// The card as far as a signature covers it. One valid signature is enough, and the one that covers the most counts.
pub(super) fn verify(card: &ServedCard, keys: &KeySet) -> Result<AgentCard, Refusal> {
    let mut attempts = Vec::new();
    let mut first_refusal = None;
    for signature in card.signatures() {
        match Attempt::new(signature, keys) {
            Ok(attempt) => attempts.push(attempt),
            Err(refusal) => first_refusal = first_refusal.or(Some(refusal)),
        }
    }
    if attempts.is_empty() {
        return Err(first_refusal.unwrap_or(Refusal::Damaged));
    }
    for payload in card.payloads(&FORMS) {
        let encoded = payload.encoded();
        if attempts.iter().any(|attempt| attempt.is_over(&encoded)) {
            return payload.card().map_err(Refusal::NotACard);
        }
    }
    Err(attempts.into_iter().find_map(|attempt| attempt.known_id).map_or(Refusal::NoMatch, Refusal::Altered))
}

impl<'a> Attempt<'a> {
    fn new(given: &'a Signature, keys: &'a KeySet) -> Result<Self, Refusal> {
        let header = from_base64url(&given.protected).ok_or(Refusal::Damaged)?;
        let header: Header = serde_json::from_slice(&header).map_err(|_| Refusal::Damaged)?;
        if !is_accepted(&header.alg) {
            return Err(Refusal::Algorithm(format!("{:.20}", header.alg)));
        }
        if header.crit.is_some() {
            return Err(Refusal::Critical);
        }
        let candidates = keys.candidates(&header.alg, header.kid.as_deref());
        if candidates.is_empty() {
            return Err(Refusal::UnknownKey(header.kid.map(|id| format!("{id:.100}"))));
        }
        Ok(Self {
            protected: &given.protected,
            signature: from_base64url(&given.signature).ok_or(Refusal::Damaged)?,
            keys: candidates,
            known_id: header.kid.filter(|id| keys.has(id)),
        })
    }

    fn is_over(&self, encoded_payload: &str) -> bool {
        let input = format!("{}.{encoded_payload}", self.protected);
        self.keys.iter().any(|key| key.verify_sig(input.as_bytes(), &self.signature).is_ok())
    }
}

fn key_named(id: &Option<String>) -> String {
    id.as_ref().map_or_else(|| "a key without an id".into(), |id| format!("the key {id:?}"))
}
