//! Signs the cards that this server serves, in each form that a client may check.

use std::collections::HashMap;

use a2ax_proto::{
    Json,
    signed_card::{Form, Payload, ServedCard},
};
use aws_lc_rs::digest::{SHA256, digest};
use parking_lot::Mutex;
use serde_json::json;
use url::Url;

use crate::{AgentError, SigningKeys, signing_keys::Jws};

/// Where the public keys are. They are not at `jwks.json`, where a card's key could pass for one that signs tokens.
pub(super) const KEYS_PATH: &str = "/.well-known/agent-card-keys.json";
/// The SDKs' form comes first, because @a2a-js/sdk 1.3 prints each signature that it tries in vain.
const FORMS: [Form; 3] = [Form::Sdk, Form::Spec, Form::Raw];
/// Tenants and extended cards make the number of cards unbounded.
const MAX_REMEMBERED: usize = 1024;

pub(crate) struct CardSigner {
    pub keys: SigningKeys,
    /// By the digest of the unsigned card. Anybody can ask for a card, and signing costs more than serving it.
    remembered: Mutex<HashMap<Vec<u8>, Vec<Json>>>,
}

impl CardSigner {
    pub fn new(keys: SigningKeys) -> Self {
        Self { keys, remembered: Mutex::default() }
    }

    /// The signatures for a card that is served as this JSON. A card that cannot be signed gets none, so that only
    /// clients that verify refuse it.
    pub(super) fn signatures(&self, unsigned: &Json, base: &Url) -> Vec<Json> {
        let id = digest(&SHA256, unsigned.as_str().as_bytes()).as_ref().to_vec();
        if let Some(known) = self.remembered.lock().get(&id) {
            return known.clone();
        }
        let signatures = self.sign(unsigned, base).unwrap_or_else(|error| {
            tracing::error!(cause = error.to_string(), "a card cannot be signed, and is served without a signature");
            Vec::new()
        });
        let mut remembered = self.remembered.lock();
        if remembered.len() >= MAX_REMEMBERED {
            remembered.clear();
        }
        remembered.entry(id).or_insert(signatures).clone()
    }

    /// Every key signs, so that during a rotation a client may have either.
    fn sign(&self, unsigned: &Json, base: &Url) -> Result<Vec<Json>, AgentError> {
        let jku = format!("{}{KEYS_PATH}", base.as_str().trim_end_matches('/'));
        let card = ServedCard::read(unsigned.as_str().as_bytes())?;
        let mut signatures = Vec::new();
        for payload in card.payloads(&FORMS).iter().map(Payload::encoded) {
            for key in self.keys.all() {
                let Jws { protected, signature } = key.sign("JOSE", Some(&jku), &payload)?;
                signatures.push(json!({ "protected": protected, "signature": signature }).into());
            }
        }
        Ok(signatures)
    }
}
