//! Decides whether a server's certificate is trusted.

use std::sync::{Arc, OnceLock};

use a2ax_tls::{CertificateRefusal, ServerCertificate};
use rustls::{
    DigitallySignedStruct, Error, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{self, CryptoProvider},
    pki_types::{CertificateDer, ServerName, UnixTime},
};

/// Takes a certificate that the user gave, or one that leads to a given authority or a root of the system.
#[derive(Debug)]
pub(super) struct Verifier {
    given: Vec<CertificateDer<'static>>,
    unchecked: bool,
    provider: Arc<CryptoProvider>,
    /// Made on first use: loading the system's roots takes longer than a whole local call, and
    /// fails in a container that has none.
    platform: OnceLock<rustls_platform_verifier::Verifier>,
}

impl Verifier {
    pub fn new(given: Vec<CertificateDer<'static>>, unchecked: bool, provider: Arc<CryptoProvider>) -> Self {
        Self { given, unchecked, provider, platform: OnceLock::new() }
    }

    fn platform(&self) -> Result<&rustls_platform_verifier::Verifier, Error> {
        if let Some(platform) = self.platform.get() {
            return Ok(platform);
        }
        let platform = if self.given.is_empty() {
            rustls_platform_verifier::Verifier::new(self.provider.clone())?
        } else {
            rustls_platform_verifier::Verifier::new_with_extra_roots(self.given.clone(), self.provider.clone())?
        };
        Ok(self.platform.get_or_init(|| platform))
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.unchecked {
            return Ok(ServerCertVerified::assertion());
        }
        // `openssl req -x509` marks its certificate as an authority, which webpki never takes from
        // a server. One that the user gave byte for byte needs no chain.
        if self.given.iter().any(|given| given == end_entity)
            && let Some(certificate) = ServerCertificate::parse(end_entity)
        {
            certificate.check_as_given(name, now)?;
            return Ok(ServerCertVerified::assertion());
        }
        let platform = self.platform().map_err(CertificateRefusal::NoRoots)?;
        let verdict = platform.verify_server_cert(end_entity, intermediates, name, ocsp_response, now);
        verdict.map_err(|error| match ServerCertificate::parse(end_entity) {
            Some(certificate) => certificate.explain(error, name),
            None => error,
        })
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.unchecked {
            return Ok(HandshakeSignatureValid::assertion());
        }
        crypto::verify_tls12_signature(message, certificate, signed, &self.provider.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.unchecked {
            return Ok(HandshakeSignatureValid::assertion());
        }
        crypto::verify_tls13_signature(message, certificate, signed, &self.provider.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
