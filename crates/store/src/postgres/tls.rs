//! libpq's TLS parameters: whether to encrypt, and how much of the server's certificate to check.

use std::{io, sync::Arc};

use a2ax_tls::{CertificateRefusal, ServerCertificate, constrains_names};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
    version::TLS13,
};
use tokio_postgres::config::SslMode;

use super::url::Parameters;
use crate::{Cause, error::BoxError};

/// How much of the server's certificate is checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Check {
    Nothing,
    Authority,
    AuthorityAndName,
}

pub(super) struct Tls {
    pub mode: SslMode,
    pub check: Check,
    /// The file of trusted certificates. Without one, the system's are trusted.
    roots: Option<String>,
    certificate: Option<String>,
    key: Option<String>,
    sends_name: bool,
    needs_tls13: bool,
}

impl Tls {
    pub fn take_from(parameters: &mut Parameters, usual_mode: &str) -> Result<Self, &'static str> {
        let roots = parameters.take("sslrootcert");
        let by_roots = match roots.as_deref() {
            None => Check::Nothing,
            // Anyone can get a certificate from a public authority, so only the name tells servers apart.
            Some("system") => Check::AuthorityAndName,
            Some(_) => Check::Authority,
        };
        let (mode, check) = match parameters.take_word("sslmode").as_deref().unwrap_or(usual_mode) {
            "disable" => (SslMode::Disable, Check::Nothing),
            "allow" | "prefer" => (SslMode::Prefer, by_roots),
            "require" => (SslMode::Require, by_roots),
            "verify-ca" if by_roots == Check::Authority => (SslMode::Require, Check::Authority),
            "verify-ca" | "verify-full" => (SslMode::Require, Check::AuthorityAndName),
            _ => return Err("sslmode must be disable, prefer, require, verify-ca or verify-full"),
        };
        Ok(Self {
            mode,
            check,
            roots: roots.filter(|roots| roots != "system"),
            certificate: parameters.take("sslcert"),
            key: parameters.take("sslkey"),
            sends_name: parameters.take("sslsni").as_deref() != Some("0"),
            needs_tls13: parameters.take_word("ssl_min_protocol_version").as_deref() == Some("tlsv1.3"),
        })
    }

    /// Reads the files that the parameters name.
    pub fn config(&self) -> Result<ClientConfig, BoxError> {
        let provider = Arc::new(crypto::aws_lc_rs::default_provider());
        let mut verifier = Verifier {
            check: self.check,
            given: Vec::new(),
            roots: RootCertStore::empty(),
            algorithms: provider.signature_verification_algorithms,
        };
        match &self.roots {
            _ if self.check == Check::Nothing => {}
            Some(path) => {
                verifier.given = pem(path, "certificate")?;
                verifier.roots.add_parsable_certificates(verifier.given.clone());
            }
            None => {
                verifier.roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            }
        }
        let versions = if self.needs_tls13 { &[&TLS13] } else { rustls::DEFAULT_VERSIONS };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(versions)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match &self.certificate {
            Some(path) => {
                let key = pem::<PrivateKeyDer<'_>>(self.key.as_ref().unwrap_or(path), "private key")?.remove(0);
                let with_key = builder.with_client_auth_cert(pem(path, "certificate")?, key);
                with_key.map_err(FileError::KeyMismatch)?
            }
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        config.enable_sni = self.sends_name;
        Ok(config)
    }
}

#[derive(Debug)]
struct Verifier {
    check: Check,
    /// The certificates in `sslrootcert`.
    given: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// Whether the user's own file vouches for a certificate that webpki would not even read: a self-signed
    /// one that calls itself an authority, or one of version 1. Postgres's manual makes both kinds.
    fn vouches_for(&self, der: &CertificateDer<'_>, certificate: &ServerCertificate<'_>) -> bool {
        let signed_it = |authority| certificate.is_signed_by(authority, &self.algorithms);
        self.given.iter().any(|given| given == der) || (certificate.is_version_1() && self.given.iter().any(signed_it))
    }

    /// Name constraints do not cover the common name, so it counts only under the user's own authorities,
    /// and only if none of them is constrained.
    fn takes_common_name(&self, intermediates: &[CertificateDer<'_>]) -> bool {
        !self.given.is_empty() && !self.given.iter().chain(intermediates).any(constrains_names)
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.check == Check::Nothing {
            return Ok(ServerCertVerified::assertion());
        }
        let certificate = ServerCertificate::parse(der).ok_or(CertificateError::BadEncoding)?;
        if self.vouches_for(der, &certificate) {
            certificate.check_dates_and_purpose(now)?;
        } else {
            let chain = ParsedCertificate::try_from(der).and_then(|parsed| {
                verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, intermediates, now, self.algorithms.all)
            });
            chain.map_err(|error| certificate.explain(error, name))?;
        }
        match self.check {
            Check::AuthorityAndName if self.takes_common_name(intermediates) => certificate.check_name(name)?,
            Check::AuthorityAndName => verify_server_name(&ParsedCertificate::try_from(der)?, name)?,
            Check::Nothing | Check::Authority => {}
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, der, signed, &self.algorithms)
    }

    /// This is checked even where the certificate is not, because channel binding rests on it.
    fn verify_tls13_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let certificate = ServerCertificate::parse(der).ok_or(CertificateError::BadEncoding)?;
        crypto::verify_tls13_signature_with_raw_key(message, &certificate.public_key()?, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// A failed connection in words that say what to change, if TLS is why it failed.
pub(super) fn explain(cause: &Cause) -> Option<String> {
    let source = cause.source()?;
    // tokio-postgres 0.7 reports this as a plain string, with no type or code to match.
    if source.to_string() == "server does not support TLS" {
        return Some(format!("{cause}; on a network that you trust, add ?sslmode=disable"));
    }
    let error: &Error = source.downcast_ref::<io::Error>()?.get_ref()?.downcast_ref()?;
    match (CertificateRefusal::inside(error), error) {
        (Some(refusal @ CertificateRefusal::SelfSigned), _) => {
            Some(format!("{refusal}; name it with ?sslrootcert=FILE"))
        }
        (Some(refusal), _) => Some(refusal.to_string()),
        (None, Error::InvalidCertificate(CertificateError::UnknownIssuer)) => {
            Some(format!("{cause}; name its CA with ?sslrootcert=FILE"))
        }
        (None, Error::InvalidCertificate(CertificateError::NotValidForNameContext { .. })) => {
            Some(format!("{cause}; if the CA in sslrootcert is yours alone, ?sslmode=verify-ca skips the name"))
        }
        (None, _) => None,
    }
}

#[derive(Debug, thiserror::Error)]
enum FileError {
    #[error("cannot read {path}: {source}")]
    Unreadable { path: String, source: io::Error },
    #[error("{path} holds no {what} in PEM format")]
    NoPem { path: String, what: &'static str },
    #[error("sslcert and sslkey do not fit: {0}")]
    KeyMismatch(#[source] Error),
}

/// Reads the items of one kind from a PEM file. It returns at least one.
fn pem<T: PemObject>(path: &str, what: &'static str) -> Result<Vec<T>, FileError> {
    let text = std::fs::read(path).map_err(|source| FileError::Unreadable { path: path.into(), source })?;
    match T::pem_slice_iter(&a2ax_proto::tidy_pem(&text)).collect::<Result<Vec<_>, _>>() {
        Ok(items) if !items.is_empty() => Ok(items),
        // The parser's error is left out, because it may quote a line of a private key.
        _ => Err(FileError::NoPem { path: path.into(), what }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_explicit_mode_checks_less_than_everything() {
        for (query, expected) in [
            ("", Check::AuthorityAndName),
            ("sslrootcert=f", Check::AuthorityAndName),
            ("sslmode=require", Check::Nothing),
            ("sslmode=require&sslrootcert=f", Check::Authority),
            ("sslmode=require&sslrootcert=system", Check::AuthorityAndName),
            ("sslmode=verify-ca&sslrootcert=f", Check::Authority),
            ("sslmode=verify-ca", Check::AuthorityAndName),
            ("sslmode=verify-full&sslrootcert=f", Check::AuthorityAndName),
        ] {
            let mut parameters = Parameters::of(&format!("postgres://db.example?{query}")).unwrap();
            assert_eq!(Tls::take_from(&mut parameters, "verify-full").unwrap().check, expected, "{query}");
        }
    }
}
