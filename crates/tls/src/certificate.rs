//! What a server's certificate says of itself: its names, its dates and its purpose.

use std::sync::Arc;

use rustls::{
    CertificateError, Error, OtherError,
    client::verify_server_name,
    crypto::WebPkiSupportedAlgorithms,
    pki_types::{CertificateDer, ServerName, SubjectPublicKeyInfoDer, UnixTime},
    server::ParsedCertificate,
};
use x509_cert::{
    Certificate, TbsCertificate, Version,
    der::{
        Decode, Encode,
        asn1::BitString,
        oid::db::{rfc4519::COMMON_NAME, rfc5280::ID_KP_SERVER_AUTH},
    },
    ext::pkix::{ExtendedKeyUsage, NameConstraints, SubjectAltName, name::GeneralName},
};

/// Why a certificate is refused, where rustls would give only the name of a rule.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CertificateRefusal {
    /// It signed itself, and the user did not name it.
    #[error("its certificate is self-signed, and is not among the trusted ones")]
    SelfSigned,
    /// It ended at this time.
    #[error("its certificate expired at {0}; make a new one")]
    Expired(String),
    /// It starts at this time.
    #[error("its certificate is not valid yet: it starts at {0}")]
    NotYetValid(String),
    /// It is for another purpose.
    #[error("its certificate is not for a server: its extendedKeyUsage lacks serverAuth")]
    NotForServers,
    /// It needs this `subjectAltName`, and has none.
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

/// A server's own certificate, of any version.
pub struct ServerCertificate<'a> {
    der: &'a CertificateDer<'a>,
    fields: TbsCertificate,
    signature: BitString,
}

impl<'a> ServerCertificate<'a> {
    /// `None` if the bytes are not a certificate.
    pub fn parse(der: &'a CertificateDer<'a>) -> Option<Self> {
        let certificate = Certificate::from_der(der).ok()?;
        Some(Self { der, fields: certificate.tbs_certificate, signature: certificate.signature })
    }

    /// Checks a certificate that the user trusts as it is. The handshake proves that the server holds its key.
    pub fn check_as_given(&self, name: &ServerName<'_>, now: UnixTime) -> Result<(), Error> {
        self.check_dates_and_purpose(now)?;
        // rustls cannot check a handshake against such a certificate.
        if self.is_version_1() {
            return Err(CertificateRefusal::no_alt_name(name).into());
        }
        self.check_name(name)
    }

    /// Checks that it is valid now, and meant for a server.
    pub fn check_dates_and_purpose(&self, now: UnixTime) -> Result<(), Error> {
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
        Ok(())
    }

    /// Checks that it names the host. As in curl and psql, the common name counts only without other names.
    pub fn check_name(&self, name: &ServerName<'_>) -> Result<(), Error> {
        if self.has_alt_names() {
            return verify_server_name(&ParsedCertificate::try_from(self.der)?, name);
        }
        if self.common_name().is_some_and(|common_name| covers(common_name, name)) {
            Ok(())
        } else {
            Err(CertificateRefusal::no_alt_name(name).into())
        }
    }

    /// Whether it is from before extensions, as `openssl x509 -req` made them until OpenSSL 3.2.
    pub fn is_version_1(&self) -> bool {
        self.fields.version != Version::V3
    }

    /// Whether this authority signed it itself, with no certificate in between.
    pub fn is_signed_by(&self, authority: &CertificateDer<'_>, algorithms: &WebPkiSupportedAlgorithms) -> bool {
        let Ok(Certificate { tbs_certificate: authority, .. }) = Certificate::from_der(authority) else { return false };
        let Ok(signed) = self.fields.to_der() else { return false };
        let key = authority.subject_public_key_info.subject_public_key.raw_bytes();
        let signature = self.signature.raw_bytes();
        authority.subject == self.fields.issuer
            && algorithms.all.iter().any(|algorithm| algorithm.verify_signature(key, &signed, signature).is_ok())
    }

    /// The key that the server must prove to hold.
    pub fn public_key(&self) -> Result<SubjectPublicKeyInfoDer<'static>, Error> {
        let der = self.fields.subject_public_key_info.to_der().map_err(|_| CertificateError::BadEncoding)?;
        Ok(der.into())
    }

    /// Puts rustls's refusal of this certificate in words that say what to change.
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
        if self.is_version_1() || (is_about_the_name && !self.has_alt_names()) {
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

/// Whether an authority may vouch only for some names. One that cannot be read counts as such.
pub fn constrains_names(authority: &CertificateDer<'_>) -> bool {
    let Ok(authority) = Certificate::from_der(authority) else { return true };
    !matches!(authority.tbs_certificate.get::<NameConstraints>(), Ok(None))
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
