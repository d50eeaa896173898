//! Reads public keys from a JWKS or from PEM text.

use a2ax_proto::tidy_pem;
use aws_lc_rs::{
    encoding::AsDer,
    signature::{self, ParsedPublicKey, RsaPublicKeyComponents, VerificationAlgorithm},
};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use rustls::pki_types::pem::{PemObject, SectionKind};
use serde::Deserialize;
use serde_json::Value;

use super::CardKeys;

const MAX_KEYS: usize = 64;

/// The JWS algorithms that are accepted. `none` and HMAC are not: anybody who has the key could sign with it.
static ALGORITHMS: [(&str, &dyn VerificationAlgorithm); 11] = [
    ("ES256", &signature::ECDSA_P256_SHA256_FIXED),
    ("ES384", &signature::ECDSA_P384_SHA384_FIXED),
    ("ES512", &signature::ECDSA_P521_SHA512_FIXED),
    ("EdDSA", &signature::ED25519),
    ("Ed25519", &signature::ED25519),
    ("RS256", &signature::RSA_PKCS1_2048_8192_SHA256),
    ("RS384", &signature::RSA_PKCS1_2048_8192_SHA384),
    ("RS512", &signature::RSA_PKCS1_2048_8192_SHA512),
    ("PS256", &signature::RSA_PSS_2048_8192_SHA256),
    ("PS384", &signature::RSA_PSS_2048_8192_SHA384),
    ("PS512", &signature::RSA_PSS_2048_8192_SHA512),
];

pub(super) struct KeySet(Vec<Key>);

struct Key {
    /// A key from PEM has none.
    id: Option<String>,
    /// The key, once for each algorithm that it can be used with.
    uses: Vec<(&'static str, ParsedPublicKey)>,
}

/// No variant quotes the text, which may be a private key that was given by mistake.
#[derive(Debug, thiserror::Error)]
pub(super) enum KeySetError {
    #[error("it is larger than {} MiB", CardKeys::MAX_BYTES >> 20)]
    TooLarge,
    #[error("it holds more than {MAX_KEYS} keys")]
    TooMany,
    #[error("it is not valid JSON at line {0}")]
    Syntax(usize),
    #[error("one of its PEM blocks is damaged")]
    Damaged,
    #[error("it holds a private key; give only the public one, as `openssl pkey -in KEY -pubout` prints it")]
    Private,
    #[error("it holds a certificate; give its key, as `openssl x509 -in CERT -pubkey -noout` prints it")]
    Certificate,
    #[error(
        "it holds no EC, Ed25519 or RSA public key for signatures, as a JWKS or as PEM with BEGIN PUBLIC KEY, in UTF-8"
    )]
    NoKey,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Jwk {
    kty: String,
    kid: Option<String>,
    alg: Option<String>,
    #[serde(rename = "use")]
    usage: Option<String>,
    key_ops: Option<Vec<String>>,
    crv: String,
    x: String,
    y: String,
    n: String,
    e: String,
}

pub(super) fn is_accepted(algorithm: &str) -> bool {
    ALGORITHMS.iter().any(|(name, _)| *name == algorithm)
}

/// Some signers pad their base64url, although JOSE says not to.
pub(super) fn from_base64url(text: &str) -> Option<Vec<u8>> {
    URL_SAFE_NO_PAD.decode(text.trim_end_matches('=')).ok()
}

impl KeySet {
    pub fn parse(text: &[u8]) -> Result<Self, KeySetError> {
        if text.len() > CardKeys::MAX_BYTES {
            return Err(KeySetError::TooLarge);
        }
        let text = tidy_pem(text);
        let keys = if text.trim_ascii_start().starts_with(b"{") { from_jwks(&text)? } else { from_pem(&text)? };
        if keys.is_empty() { Err(KeySetError::NoKey) } else { Ok(Self(keys)) }
    }

    /// Whether one of the keys has this id.
    pub fn has(&self, id: &str) -> bool {
        self.0.iter().any(|key| key.id.as_deref() == Some(id))
    }

    /// The keys that could have made a signature with this algorithm and key id.
    pub fn candidates(&self, algorithm: &str, id: Option<&str>) -> Vec<&ParsedPublicKey> {
        let named = self.0.iter().filter(|key| key.id.is_none() || id.is_none() || key.id.as_deref() == id);
        named.flat_map(|key| &key.uses).filter(|(name, _)| *name == algorithm).map(|(_, key)| key).collect()
    }
}

impl Key {
    /// `bytes` is a `SubjectPublicKeyInfo` or a bare point. It parses only for the algorithms of its own kind and
    /// curve, so a signature's header cannot have it read as another kind.
    fn new(id: Option<String>, bytes: &[u8], only_for: Option<&str>) -> Option<Self> {
        let allowed = ALGORITHMS.iter().filter(|(name, _)| only_for.is_none_or(|only| only == *name));
        let uses: Vec<_> = allowed
            .filter_map(|(name, algorithm)| Some((*name, ParsedPublicKey::new(*algorithm, bytes).ok()?)))
            .collect();
        (!uses.is_empty()).then_some(Self { id, uses })
    }
}

fn from_pem(text: &[u8]) -> Result<Vec<Key>, KeySetError> {
    let mut keys = Vec::new();
    for (index, section) in <(SectionKind, Vec<u8>)>::pem_slice_iter(text).enumerate() {
        if index == MAX_KEYS {
            return Err(KeySetError::TooMany);
        }
        match section.map_err(|_| KeySetError::Damaged)? {
            (SectionKind::PublicKey, der) => keys.extend(Key::new(None, &der, None)),
            (SectionKind::PrivateKey | SectionKind::EcPrivateKey | SectionKind::RsaPrivateKey, _) => {
                return Err(KeySetError::Private);
            }
            (SectionKind::Certificate, _) => return Err(KeySetError::Certificate),
            _ => {}
        }
    }
    Ok(keys)
}

fn from_jwks(text: &[u8]) -> Result<Vec<Key>, KeySetError> {
    let document: Value = serde_json::from_slice(text).map_err(|error| KeySetError::Syntax(error.line()))?;
    let listed = document["keys"].as_array().map_or(std::slice::from_ref(&document), Vec::as_slice);
    if listed.len() > MAX_KEYS {
        return Err(KeySetError::TooMany);
    }
    if listed.iter().any(|jwk| jwk.get("d").is_some()) {
        return Err(KeySetError::Private);
    }
    // Each key is read on its own, so that one of an unknown kind does not spoil the rest.
    Ok(listed.iter().filter_map(|jwk| Jwk::deserialize(jwk).ok()?.into_key()).collect())
}

impl Jwk {
    fn into_key(self) -> Option<Key> {
        let is_for_signatures = self.usage.as_deref().is_none_or(|usage| usage == "sig")
            && self.key_ops.as_ref().is_none_or(|operations| operations.iter().any(|one| one == "verify"));
        if !is_for_signatures {
            return None;
        }
        let bytes = match (self.kty.as_str(), self.crv.as_str()) {
            ("EC", "P-256" | "P-384" | "P-521") => {
                const UNCOMPRESSED_POINT: u8 = 4;
                [vec![UNCOMPRESSED_POINT], from_base64url(&self.x)?, from_base64url(&self.y)?].concat()
            }
            ("OKP", "Ed25519") => from_base64url(&self.x)?,
            ("RSA", _) => {
                let components = RsaPublicKeyComponents { n: unsigned(&self.n)?, e: unsigned(&self.e)? };
                components.as_der().ok()?.as_ref().to_vec()
            }
            _ => return None,
        };
        Key::new(self.kid, &bytes, self.alg.as_deref())
    }
}

/// Java's libraries put a zero byte before a modulus (RFC 7518, section 6.3.1.1).
fn unsigned(text: &str) -> Option<Vec<u8>> {
    Some(from_base64url(text)?.into_iter().skip_while(|byte| *byte == 0).collect())
}
