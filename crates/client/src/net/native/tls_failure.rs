//! Tells from an error's causes how TLS failed, so that nobody has to match rustls's words.

use a2ax_tls::CertificateRefusal;
use rustls::{AlertDescription, CertificateError};

use super::causes;
use crate::Error;

/// How a TLS handshake failed. See [`Error::tls_failure`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TlsFailure {
    /// The port speaks something else, such as plain HTTP.
    NotTls,
    /// The server's certificate does not lead to a trusted one.
    Untrusted,
    /// The server's certificate is for other names.
    WrongName,
    /// The server's certificate has expired, or is not valid yet.
    OutOfDate,
    /// The server's certificate has no `subjectAltName`, or is not meant for a server.
    Unsuitable,
    /// The server wants a client certificate, or does not trust the one that it was shown.
    ClientCertificateRefused,
}

impl Error {
    /// How TLS failed on the way to the agent or to its OAuth2 issuer, if that is why the call failed.
    pub fn tls_failure(&self) -> Option<TlsFailure> {
        match self {
            Self::Unreachable { cause, .. } | Self::Interrupted { cause, .. } => causes(&**cause).find_map(classify),
            Self::OutcomeUnknown { cause, .. } | Self::Token { cause: Some(cause), .. } => cause.tls_failure(),
            _ => None,
        }
    }
}

fn classify(error: &(dyn std::error::Error + 'static)) -> Option<TlsFailure> {
    if let Some(refusal) = error.downcast_ref::<CertificateRefusal>() {
        return Some(match refusal {
            CertificateRefusal::SelfSigned | CertificateRefusal::NoRoots(_) => TlsFailure::Untrusted,
            CertificateRefusal::Expired(_) | CertificateRefusal::NotYetValid(_) => TlsFailure::OutOfDate,
            CertificateRefusal::NotForServers | CertificateRefusal::NoAltName(_) => TlsFailure::Unsuitable,
        });
    }
    match error.downcast_ref::<rustls::Error>() {
        Some(rustls::Error::InvalidMessage(_)) => Some(TlsFailure::NotTls),
        Some(rustls::Error::InvalidCertificate(why)) => Some(classify_certificate(why)),
        _ => is_client_certificate_alert(error).then_some(TlsFailure::ClientCertificateRefused),
    }
}

/// In TLS 1.3 these alerts come after the handshake, and h2 0.4 keeps only the text of an I/O error.
/// So the error is compared with what rustls would print.
fn is_client_certificate_alert(error: &dyn std::error::Error) -> bool {
    let text = error.to_string();
    let alerts = [
        AlertDescription::CertificateRequired,
        AlertDescription::BadCertificate,
        AlertDescription::UnknownCA,
        AlertDescription::CertificateUnknown,
    ];
    alerts.into_iter().any(|alert| text == rustls::Error::AlertReceived(alert).to_string())
}

fn classify_certificate(why: &CertificateError) -> TlsFailure {
    match why {
        CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => TlsFailure::WrongName,
        CertificateError::Expired
        | CertificateError::ExpiredContext { .. }
        | CertificateError::NotValidYet
        | CertificateError::NotValidYetContext { .. } => TlsFailure::OutOfDate,
        CertificateError::InvalidPurpose | CertificateError::InvalidPurposeContext { .. } => TlsFailure::Unsuitable,
        _ => TlsFailure::Untrusted,
    }
}
