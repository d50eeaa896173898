//! The private keys that a server signs with, and the JWKS in which it publishes their public halves.

use std::{fmt, sync::Arc};

use a2ax_proto::tidy_pem;
use aws_lc_rs::{
    error::Unspecified,
    rand::SystemRandom,
    signature::{
        ECDSA_P256_SHA256_FIXED_SIGNING, ECDSA_P384_SHA384_FIXED_SIGNING, EcdsaKeyPair, Ed25519KeyPair, KeyPair,
        RSA_PKCS1_SHA256, RsaKeyPair,
    },
};
use axum::response::{IntoResponse, Response};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use http::header;
use jsonwebtoken::{
    Algorithm, DecodingKey,
    jwk::{Jwk, PublicKeyUse, ThumbprintHash},
};
use rustls::pki_types::{PrivateKeyDer, pem::PemObject};
use serde_json::json;

/// A rotation needs two or three.
const MAX_KEYS: usize = 8;

/// The private keys of one PEM file: P-256, P-384, Ed25519 or RSA. A file holds more than one during a rotation.
///
/// A key's id is its RFC 7638 thumbprint, so replicas agree on it.
#[derive(Clone)]
pub struct SigningKeys {
    /// Never empty.
    keys: Arc<[SigningKey]>,
}

/// Why a file's keys cannot sign. No variant quotes the file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SigningKeyError {
    /// It has no private key, or only an encrypted one.
    #[error(
        "it holds no unencrypted private key in PEM form, in UTF-8; make one with \
         `openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256`"
    )]
    NoKey,
    /// One of its PEM blocks is cut short or is not base64.
    #[error("one of its PEM blocks is damaged")]
    Damaged,
    /// The key at this place, counted from 1, is of another kind.
    #[error("its key number {0} is not a P-256, P-384, Ed25519 or RSA key of 2048 to 8192 bits")]
    Unsupported(usize),
    /// It has more keys than any rotation needs.
    #[error("it holds more than {MAX_KEYS} keys; remove those that are retired")]
    TooMany,
    /// The cryptographic library failed.
    #[error("the key could not sign")]
    Failed,
}

impl SigningKeys {
    /// Reads every private key in PEM text, as PKCS #8, SEC 1 or PKCS #1.
    ///
    /// # Errors
    ///
    /// If there is none, or one cannot be used.
    pub fn from_pem(pem: &[u8]) -> Result<Self, SigningKeyError> {
        let pem = tidy_pem(pem);
        let mut keys = Vec::new();
        for (index, der) in PrivateKeyDer::pem_slice_iter(&pem).enumerate() {
            if index == MAX_KEYS {
                return Err(SigningKeyError::TooMany);
            }
            // The parser's error is left out, since it may quote the key.
            let der = der.map_err(|_| SigningKeyError::Damaged)?;
            keys.push(SigningKey::from_der(der.secret_der()).ok_or(SigningKeyError::Unsupported(index + 1))?);
        }
        if keys.is_empty() {
            return Err(SigningKeyError::NoKey);
        }
        Ok(Self { keys: keys.into() })
    }

    /// A JWT with these claims and this `typ`, signed by the first key.
    ///
    /// # Errors
    ///
    /// [`SigningKeyError::Failed`].
    pub fn jwt(&self, typ: &str, claims: &serde_json::Value) -> Result<String, SigningKeyError> {
        let key = self.keys.first().ok_or(SigningKeyError::NoKey)?;
        let payload = URL_SAFE_NO_PAD.encode(claims.to_string());
        let Jws { protected, signature } = key.sign(typ, None, &payload)?;
        Ok(format!("{protected}.{payload}.{signature}"))
    }

    /// The public halves of all the keys, as a JWKS.
    pub fn jwks(&self) -> serde_json::Value {
        json!({ "keys": self.keys.iter().map(|key| &key.public).collect::<Vec<_>>() })
    }

    /// The reply to a request for [`SigningKeys::jwks`].
    pub fn jwks_response(&self) -> Response {
        let headers = [(header::CONTENT_TYPE, "application/json"), (header::CACHE_CONTROL, "max-age=60")];
        (headers, self.jwks().to_string()).into_response()
    }

    /// Whether a key is in both. One key must not serve two purposes.
    pub fn shares_a_key_with(&self, other: &Self) -> bool {
        self.keys.iter().any(|key| other.keys.iter().any(|theirs| theirs.public == key.public))
    }

    pub(crate) fn all(&self) -> &[SigningKey] {
        &self.keys
    }
}

/// Shows only the ids.
impl fmt::Debug for SigningKeys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.keys.iter().flat_map(|key| &key.public.common.key_id)).finish()
    }
}

/// A JWS without its payload. Both parts are base64url.
pub(crate) struct Jws {
    pub protected: String,
    pub signature: String,
}

pub(crate) struct SigningKey {
    pair: Pair,
    algorithm: Algorithm,
    public: Jwk,
}

impl SigningKey {
    fn from_der(der: &[u8]) -> Option<Self> {
        let (pair, algorithm) = Pair::from_der(der)?;
        let mut public = Jwk::from_decoding_key(&pair.public_key(), Some(algorithm)).ok()?;
        public.common.key_id = Some(public.thumbprint(ThumbprintHash::SHA256).ok()?);
        public.common.public_key_use = Some(PublicKeyUse::Signature);
        Some(Self { pair, algorithm, public })
    }

    /// Signs a payload that is base64url already. `jku` tells where the public key is published.
    pub fn sign(&self, typ: &str, jku: Option<&str>, payload: &str) -> Result<Jws, SigningKeyError> {
        let mut header = json!({ "alg": self.algorithm, "kid": self.public.common.key_id, "typ": typ });
        if let Some(jku) = jku {
            header["jku"] = jku.into();
        }
        let protected = URL_SAFE_NO_PAD.encode(header.to_string());
        let signature = self.pair.sign(format!("{protected}.{payload}").as_bytes());
        let signature = URL_SAFE_NO_PAD.encode(signature.map_err(|_| SigningKeyError::Failed)?);
        Ok(Jws { protected, signature })
    }
}

/// jsonwebtoken's own keys take neither SEC 1 nor RSA in PKCS #8, and are parsed again for each signature.
enum Pair {
    Ecdsa(EcdsaKeyPair),
    Ed25519(Ed25519KeyPair),
    Rsa(RsaKeyPair),
}

impl Pair {
    fn from_der(der: &[u8]) -> Option<(Self, Algorithm)> {
        let curves = [
            (&ECDSA_P256_SHA256_FIXED_SIGNING, Algorithm::ES256),
            (&ECDSA_P384_SHA384_FIXED_SIGNING, Algorithm::ES384),
        ];
        for (curve, algorithm) in curves {
            if let Ok(pair) = EcdsaKeyPair::from_private_key_der(curve, der) {
                return Some((Self::Ecdsa(pair), algorithm));
            }
        }
        if let Ok(pair) = Ed25519KeyPair::from_pkcs8(der) {
            return Some((Self::Ed25519(pair), Algorithm::EdDSA));
        }
        let pair = RsaKeyPair::from_pkcs8(der).or_else(|_| RsaKeyPair::from_der(der)).ok()?;
        Some((Self::Rsa(pair), Algorithm::RS256))
    }

    fn public_key(&self) -> DecodingKey {
        match self {
            Self::Ecdsa(pair) => DecodingKey::from_ec_der(pair.public_key().as_ref()),
            Self::Ed25519(pair) => DecodingKey::from_ed_der(pair.public_key().as_ref()),
            Self::Rsa(pair) => DecodingKey::from_rsa_der(pair.public_key().as_ref()),
        }
    }

    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Unspecified> {
        match self {
            Self::Ecdsa(pair) => Ok(pair.sign(&SystemRandom::new(), message)?.as_ref().to_vec()),
            Self::Ed25519(pair) => Ok(pair.try_sign(message)?.as_ref().to_vec()),
            Self::Rsa(pair) => {
                let mut signature = vec![0; pair.public_modulus_len()];
                pair.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message, &mut signature)?;
                Ok(signature)
            }
        }
    }
}
