//! What a server's certificate says of itself: its names, its dates and its purpose.

use std::sync::Arc;

use rustls::{
    CertificateError, Error, OtherError,
    client::verify_server_name,
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};
use x509_cert::{
    Certificate, TbsCertificate, Version,
    der::{
        Decode,
        oid::db::{rfc4519::COMMON_NAME, rfc5280::ID_KP_SERVER_AUTH},
    },
    ext::pkix::{ExtendedKeyUsage, SubjectAltName, name::GeneralName},
};

/// Why a certificate is refused, where rustls would give only the name of a rule.
#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum CertificateRefusal {
    #[error("its certificate is self-signed, and is not among the trusted ones")]
    SelfSigned,
    #[error("its certificate expired at {0}; make a new one")]
    Expired(String),
    #[error("its certificate is not valid yet: it starts at {0}")]
    NotYetValid(String),
    #[error("its certificate is not for a server: its extendedKeyUsage lacks serverAuth")]
    NotForServers,
    #[error(
        "its certificate has no subjectAltName; make one that has, with `openssl req -addext subjectAltName={0}`, \
         and `-copy_extensions copy` if an authority signs it"
    )]
    NoAltName(String),
    /// The system's roots could not be loaded, as in a container that has none.
    #[error(transparent)]
    NoRoots(Error),
}

impl CertificateRefusal {
    /// The refusal that ended a handshake, if one did.
    pub fn inside(error: &Error) -> Option<&Self> {
        match error {
            Error::InvalidCertificate(CertificateError::Other(OtherError(cause))) => cause.downcast_ref(),
            _ => None,
        }
    }

    fn no_alt_name(name: &ServerName<'_>) -> Self {
        let kind = if matches!(name, ServerName::IpAddress(_)) { "IP" } else { "DNS" };
        Self::NoAltName(format!("{kind}:{}", name.to_str()))
    }
}

impl From<CertificateRefusal> for Error {
    fn from(refusal: CertificateRefusal) -> Self {
        CertificateError::Other(OtherError(Arc::new(refusal))).into()
    }
}

pub(super) struct ServerCertificate<'a> {
    der: &'a CertificateDer<'a>,
    fields: TbsCertificate,
}

impl<'a> ServerCertificate<'a> {
    pub fn parse(der: &'a CertificateDer<'a>) -> Option<Self> {
        let fields = Certificate::from_der(der).ok()?.tbs_certificate;
        Some(Self { der, fields })
    }

    /// Checks a certificate that the user trusts as it is. The handshake proves that the server holds its key.
    pub fn check_as_given(&self, name: &ServerName<'_>, now: UnixTime) -> Result<(), Error> {
        let validity = &self.fields.validity;
        if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
            return Err(CertificateRefusal::NotYetValid(validity.not_before.to_string()).into());
        }
        if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
            return Err(CertificateRefusal::Expired(validity.not_after.to_string()).into());
        }
        if !self.is_for_servers() {
            return Err(CertificateRefusal::NotForServers.into());
        }
        if self.has_alt_names() {
            return verify_server_name(&ParsedCertificate::try_from(self.der)?, name);
        }
        // As in curl, the common name counts only without other names. rustls cannot check a
        // handshake against a certificate older than version 3.
        let is_named = self.common_name().is_some_and(|common_name| covers(common_name, name));
        if is_named && self.fields.version == Version::V3 {
            Ok(())
        } else {
            Err(CertificateRefusal::no_alt_name(name).into())
        }
    }

    /// Puts the platform's refusal of this certificate in words that say what to change.
    pub fn explain(&self, error: Error, name: &ServerName<'_>) -> Error {
        if self.fields.subject == self.fields.issuer {
            return CertificateRefusal::SelfSigned.into();
        }
        let is_about_the_name = matches!(
            error,
            Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. }
            )
        );
        if self.fields.version != Version::V3 || (is_about_the_name && !self.has_alt_names()) {
            return CertificateRefusal::no_alt_name(name).into();
        }
        error
    }

    fn is_for_servers(&self) -> bool {
        match self.fields.get::<ExtendedKeyUsage>() {
            Ok(Some((_, purposes))) => purposes.0.contains(&ID_KP_SERVER_AUTH),
            Ok(None) => true,
            Err(_) => false,
        }
    }

    fn has_alt_names(&self) -> bool {
        let is_a_host = |name: &GeneralName| matches!(name, GeneralName::DnsName(_) | GeneralName::IpAddress(_));
        match self.fields.get::<SubjectAltName>() {
            Ok(Some((_, names))) => names.0.iter().any(is_a_host),
            Ok(None) => false,
            // Names that cannot be read must not let the common name count.
            Err(_) => true,
        }
    }

    /// The subject's last common name, which is the most specific.
    fn common_name(&self) -> Option<&str> {
        let attributes = self.fields.subject.0.iter().flat_map(|part| part.0.iter());
        let attribute = attributes.rev().find(|attribute| attribute.oid == COMMON_NAME)?;
        str::from_utf8(attribute.value.value()).ok()
    }
}

/// A wildcard stands for one whole label of a domain name, below at least two others.
fn covers(common_name: &str, name: &ServerName<'_>) -> bool {
    let host = name.to_str();
    let host = host.trim_end_matches('.');
    match common_name.strip_prefix("*.") {
        Some(parent) if parent.contains('.') && matches!(name, ServerName::DnsName(_)) => {
            host.split_once('.').is_some_and(|(_, rest)| rest.eq_ignore_ascii_case(parent))
        }
        _ => host.eq_ignore_ascii_case(common_name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_common_name_covers_its_host_and_a_wildcard_one_label() {
        let cases = [
            ("Agent.test", "agent.test", true),
            ("agent.test", "agent.test.", true),
            ("agent.test", "my.agent.test", false),
            ("127.0.0.1", "127.0.0.1", true),
            ("*.corp.test", "agent.corp.test", true),
            ("*.corp.test", "corp.test", false),
            ("*.corp.test", "my.agent.corp.test", false),
            ("*.test", "agent.test", false),
            ("*.0.0.1", "127.0.0.1", false),
        ];
        for (common_name, host, expected) in cases {
            let name = ServerName::try_from(host).expect("a host");
            assert_eq!(covers(common_name, &name), expected, "{common_name} for {host}");
        }
    }
}
