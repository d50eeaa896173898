//! The TLS settings of a client.

use std::{fmt, sync::Arc};

use a2ax_proto::tidy_pem;
use rustls::{
    ClientConfig, RootCertStore,
    crypto::{CryptoProvider, aws_lc_rs},
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

use super::verifier::Verifier;
use crate::Error;

/// Whom to trust, and which certificate to show. The default trusts the system's roots.
#[derive(Clone, Default)]
pub struct Tls {
    trusted: Vec<CertificateDer<'static>>,
    identity: Option<Arc<Identity>>,
    unchecked: bool,
}

struct Identity {
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
}

impl Tls {
    pub(crate) fn is_unchecked(&self) -> bool {
        self.unchecked
    }

    /// Also trusts the certificates in this PEM text. Each is an authority's, or a server's own.
    ///
    /// # Errors
    ///
    /// [`Error::Setting`] if the text holds no certificate, or a damaged one.
    pub fn trust(mut self, pem: &[u8]) -> Result<Self, Error> {
        let certificates: Vec<CertificateDer<'static>> = all_in(&tidy_pem(pem));
        if certificates.is_empty() {
            return Err(Error::Setting("the CA file holds no PEM certificate in UTF-8".into()));
        }
        for (index, certificate) in certificates.iter().enumerate() {
            if RootCertStore::empty().add(certificate.clone()).is_err() {
                return Err(Error::Setting(format!("certificate {} in the CA file is damaged", index + 1)));
            }
        }
        self.trusted.extend(certificates);
        Ok(self)
    }

    /// Shows a client certificate. The chain and the key may be the same PEM text.
    ///
    /// # Errors
    ///
    /// [`Error::Setting`] if the certificate is missing, or the key is missing or encrypted.
    pub fn identity(self, chain: &[u8], key: &[u8]) -> Result<Self, Error> {
        let pem = if chain == key { tidy_pem(key) } else { tidy_pem(&[chain, key].join(&b'\n')) };
        let chain = all_in(&pem);
        match all_in(&pem).pop() {
            Some(key) if !chain.is_empty() => Ok(Self { identity: Some(Arc::new(Identity { chain, key })), ..self }),
            _ => Err(Error::Setting(
                "a client certificate needs a PEM certificate and an unencrypted PEM key, in UTF-8".into(),
            )),
        }
    }

    /// Accepts any certificate, so that anyone on the path can read and change the traffic.
    pub fn unchecked(self) -> Self {
        Self { unchecked: true, ..self }
    }

    pub(crate) fn has_identity(&self) -> bool {
        self.identity.is_some()
    }

    pub(super) fn config(&self, shows_identity: bool) -> Result<ClientConfig, rustls::Error> {
        let provider = match CryptoProvider::get_default() {
            Some(installed) => installed.clone(),
            None => Arc::new(aws_lc_rs::default_provider()),
        };
        let verifier = Verifier::new(self.trusted.clone(), self.unchecked, provider.clone());
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        match &self.identity {
            Some(identity) if shows_identity => {
                builder.with_client_auth_cert(identity.chain.clone(), identity.key.clone_key())
            }
            _ => Ok(builder.with_no_client_auth()),
        }
    }
}

/// Every PEM item of one kind, or none if the text is not PEM.
fn all_in<T: PemObject>(pem: &[u8]) -> Vec<T> {
    T::pem_slice_iter(pem).collect::<Result<_, _>>().unwrap_or_default()
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tls")
            .field("trusted", &self.trusted.len())
            .field("unchecked", &self.unchecked)
            .finish_non_exhaustive()
    }
}
