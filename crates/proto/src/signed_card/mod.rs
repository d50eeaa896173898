//! What a card's signatures are over. The keys and the cryptography are with the client and the server.
//!
//! Signers agree on JWS and on RFC 8785, but not on which parts of a card go into the payload. So there are
//! several [`Form`]s, and most of them leave parts of the served card unsigned. A verifier therefore reads the
//! card from the payload that matched, and never from the bytes that were served.

mod canonical;
mod schema;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde_json::{Map, Value};

use crate::{
    AgentCard,
    codec::{DEFAULT_MAX_DEPTH, Malformed, from_json},
};

/// The size of the largest card that is signed or verified.
pub const MAX_BYTES: usize = 1 << 20;
/// The most signatures on one card. Each costs a verifier a pass over each payload.
pub const MAX_SIGNATURES: usize = 32;

/// Which parts of a card a signature covers. None covers `signatures`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// All that was served, as a2a-go signs it.
    Raw,
    /// The fields of A2A 1.0, less those that have their default value and are neither required nor `optional`.
    /// This is section 8.4 of the specification.
    Spec,
    /// The fields of A2A 1.0, less every empty value at any depth. a2a-sdk 1.4 for Python and @a2a-js/sdk 1.3 sign this.
    Sdk,
    /// The same without `securitySchemes`, which @a2a-js/sdk 1.3 loses when it signs a card of its own type
    /// (a2a-js#663). It is only for verifying: such a signature would let anybody change a card's schemes.
    SdkWithoutSchemes,
}

/// A card as it was served, taken apart into its signatures and the rest.
///
/// # Examples
///
/// ```
/// use a2ax_proto::signed_card::{Form, ServedCard};
///
/// let card = ServedCard::read(br#"{"name": "Scout", "skills": [], "url": "https://old.example"}"#)?;
/// assert_eq!(card.payload(Form::Raw).as_str(), r#"{"name":"Scout","skills":[],"url":"https://old.example"}"#);
/// assert_eq!(card.payload(Form::Spec).as_str(), r#"{"name":"Scout","skills":[]}"#);
/// assert_eq!(card.payload(Form::Sdk).as_str(), r#"{"name":"Scout"}"#);
/// # Ok::<(), a2ax_proto::codec::Malformed>(())
/// ```
#[derive(Clone, Debug)]
pub struct ServedCard {
    /// An object.
    content: Value,
    signatures: Vec<Signature>,
}

/// One of a card's signatures. Its unprotected header is left out, since anybody could have written that.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    /// The JWS protected header, in base64url.
    pub protected: String,
    /// The signature, in base64url.
    pub signature: String,
}

/// The canonical JSON that a signature is over.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Payload(String);

impl ServedCard {
    /// Reads a card's JSON.
    ///
    /// # Errors
    ///
    /// If it is no JSON object, passes [`MAX_BYTES`] or [`MAX_SIGNATURES`], or has no canonical form. A key that
    /// is given twice is refused, because two readers may each take another of its values.
    pub fn read(served: &[u8]) -> Result<Self, Malformed> {
        if served.len() > MAX_BYTES {
            return Err(Malformed::Shape(format!("a signed card can have {} MiB at most", MAX_BYTES >> 20)));
        }
        let Value::Object(mut members) = canonical::read(served)? else {
            return Err(Malformed::Shape("it is not a JSON object".into()));
        };
        let listed = members.remove("signatures").unwrap_or_default();
        let listed = listed.as_array().map(Vec::as_slice).unwrap_or_default();
        if listed.len() > MAX_SIGNATURES {
            return Err(Malformed::Shape(format!("it has more than {MAX_SIGNATURES} signatures")));
        }
        Ok(Self { content: Value::Object(members), signatures: listed.iter().map(Signature::of).collect() })
    }

    /// Its signatures. A part that one lacks is empty.
    pub fn signatures(&self) -> &[Signature] {
        &self.signatures
    }

    /// What a signature in this form is over.
    pub fn payload(&self, form: Form) -> Payload {
        let known = || schema::known_fields(&self.content);
        let as_sdk = |known: Value| canonical::write(&without_empty_values(known).unwrap_or_else(|| Map::new().into()));
        Payload(match form {
            Form::Raw => canonical::write(&self.content),
            Form::Spec => canonical::write(&known()),
            Form::Sdk => as_sdk(known()),
            Form::SdkWithoutSchemes => {
                let mut known = known();
                known["securitySchemes"] = Value::Null;
                as_sdk(known)
            }
        })
    }

    /// The payloads in these forms, without one that repeats the one before it.
    pub fn payloads(&self, forms: &[Form]) -> Vec<Payload> {
        let mut payloads: Vec<Payload> = forms.iter().map(|form| self.payload(*form)).collect();
        payloads.dedup();
        payloads
    }
}

impl Signature {
    fn of(listed: &Value) -> Self {
        let text = |key: &str| listed[key].as_str().unwrap_or_default().to_owned();
        Self { protected: text("protected"), signature: text("signature") }
    }
}

impl Payload {
    /// The JSON text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The text in base64url, as it goes into a JWS's signing input.
    pub fn encoded(&self) -> String {
        URL_SAFE_NO_PAD.encode(&self.0)
    }

    /// The card that it says, which has no signatures.
    ///
    /// # Errors
    ///
    /// If what was signed is not a card.
    pub fn card(&self) -> Result<AgentCard, Malformed> {
        from_json(self.0.as_bytes(), DEFAULT_MAX_DEPTH)
    }
}

/// Removes `null`, `""`, `[]` and `{}`, and then whatever that leaves empty.
fn without_empty_values(value: Value) -> Option<Value> {
    match value {
        Value::Null => None,
        Value::String(text) if text.is_empty() => None,
        Value::Array(items) => {
            let kept: Vec<Value> = items.into_iter().filter_map(without_empty_values).collect();
            (!kept.is_empty()).then_some(Value::Array(kept))
        }
        Value::Object(members) => {
            let keep = |(key, value): (String, Value)| Some((key, without_empty_values(value)?));
            let kept: Map<String, Value> = members.into_iter().filter_map(keep).collect();
            (!kept.is_empty()).then_some(Value::Object(kept))
        }
        scalar => Some(scalar),
    }
}
