//! Reads a connection URL, with the TLS settings that libpq has and tokio-postgres lacks.

use std::{env, fmt, io, net::IpAddr, sync::Arc, time::Duration};

use percent_encoding::percent_decode_str;
use rustls::{
    CertificateError, ClientConfig, RootCertStore,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tokio_postgres::{
    Config,
    config::{Host, SslMode, TargetSessionAttrs},
};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::error::Redacted;
use crate::{Cause, Error, error::BoxError};

const DEFAULT_POOL_SIZE: usize = 8;
const DEFAULT_PORT: u16 = 5432;
/// How long a connection may be idle before TCP keepalives check that its other end is still there.
const KEEPALIVE_IDLE: Duration = Duration::from_secs(10);

/// Where a database is and how to connect to it. It is displayed without its secrets.
#[derive(Clone)]
pub struct Address {
    pub(super) config: Config,
    pub(super) tls: MakeRustlsConnect,
    pub(super) pool_size: usize,
}

/// The URL's parameters that are read here. The rest are tokio-postgres's.
#[derive(Default)]
struct OwnParameters {
    mode: Option<String>,
    roots: Option<String>,
    certificate: Option<String>,
    key: Option<String>,
    pool_size: Option<String>,
}

impl Address {
    /// Reads a `postgres://` URL and the files that it names. Without a password in it, that in
    /// `PGPASSWORD` is used.
    ///
    /// TLS is required unless every host is on this machine or `sslmode` says otherwise. Whenever
    /// it is used, the certificate and the host's name are checked.
    ///
    /// # Errors
    ///
    /// [`Error::Connect`] if the URL is not valid, or if a file that it names cannot be used.
    pub fn parse(url: &str) -> Result<Self, Error> {
        Self::read(url).map_err(|error| Error::Connect { place: "Postgres".into(), cause: Cause::new(error) })
    }

    fn read(url: &str) -> Result<Self, BoxError> {
        let url = url.trim_start_matches('\u{feff}').trim();
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        if !["postgres", "postgresql"].contains(&&*scheme.to_ascii_lowercase()) {
            return Err("its URL must look like postgres://USER:PASSWORD@HOST/DATABASE".into());
        }
        let (base, query) = rest.split_once('?').unwrap_or((rest, ""));
        let authority = base.split('/').next().unwrap_or_default();
        // Parts of a password with these characters would be taken for a host or a parameter, and
        // would then show in messages.
        if authority.matches('@').count() > 1 || (!authority.contains('@') && rest.contains('@')) {
            return Err(
                "percent-encode the @, / and ? in its URL's password and parameters, as %40, %2F and %3F".into()
            );
        }
        let (own, others) = OwnParameters::split_from(query);
        let mut config: Config = format!("postgres://{base}?{others}").parse().map_err(Redacted)?;
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return Err("its URL names no host".into());
        }
        if config.get_password().is_none()
            && let Ok(password) = env::var("PGPASSWORD")
        {
            config.password(password);
        }
        if config.get_application_name().is_none() {
            config.application_name("a2ax");
        }
        if config.get_hosts().len() > 1 {
            config.target_session_attrs(TargetSessionAttrs::ReadWrite);
            // The timeout is for each host. It is short, so that one that is down leaves time for the next.
            config.connect_timeout(config.get_connect_timeout().copied().unwrap_or(Duration::from_secs(1)));
        }
        config.keepalives_idle(config.get_keepalives_idle().min(KEEPALIVE_IDLE));
        config.keepalives_interval(config.get_keepalives_interval().unwrap_or(KEEPALIVE_IDLE / 4));

        let mode = own.ssl_mode(&config)?;
        config.ssl_mode(mode);
        let pool_size = match &own.pool_size {
            Some(given) => given.parse().ok().filter(|size| (1..=1000).contains(size)),
            None => Some(DEFAULT_POOL_SIZE),
        };
        let pool_size = pool_size.ok_or("pool_size must be from 1 to 1000")?;
        Ok(Self { config, tls: MakeRustlsConnect::new(own.tls(mode)?), pool_size })
    }

    /// The error for a database that cannot be used, with a hint if the URL can mend it.
    pub(super) fn cannot_use(&self, cause: Cause) -> Error {
        let cause = match tls_hint(&cause) {
            Some(hint) => Cause::new(WithHint { cause, hint }),
            None => cause,
        };
        Error::Connect { place: self.to_string(), cause }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{cause}; {hint}")]
struct WithHint {
    #[source]
    cause: Cause,
    hint: &'static str,
}

fn tls_hint(cause: &Cause) -> Option<&'static str> {
    let source = cause.source()?;
    let tls_error = source.downcast_ref::<io::Error>().and_then(|error| error.get_ref()?.downcast_ref());
    if let Some(rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer)) = tls_error {
        return Some("name its CA with ?sslrootcert=FILE");
    }
    // tokio-postgres 0.7 reports this as a plain string, with no type or code to match.
    if source.to_string() == "server does not support TLS" {
        return Some("on a network that you trust, add ?sslmode=disable");
    }
    None
}

fn is_local(config: &Config) -> bool {
    let local = |host: &Host| match host {
        Host::Tcp(name) => {
            name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        }
        #[cfg(unix)]
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

impl OwnParameters {
    /// Takes them out of a query string, and returns the rest of it too.
    fn split_from(query: &str) -> (Self, String) {
        let mut own = Self::default();
        let mut others = Vec::new();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            let slot = match &*name.to_ascii_lowercase() {
                "sslmode" => &mut own.mode,
                "sslrootcert" => &mut own.roots,
                "sslcert" => &mut own.certificate,
                "sslkey" => &mut own.key,
                "pool_size" => &mut own.pool_size,
                _ => {
                    others.push(pair);
                    continue;
                }
            };
            *slot = Some(percent_decode_str(value).decode_utf8_lossy().into());
        }
        (own, others.join("&"))
    }

    fn ssl_mode(&self, config: &Config) -> Result<SslMode, &'static str> {
        match self.mode.as_deref().map(str::to_ascii_lowercase).as_deref() {
            None if is_local(config) && self.roots.is_none() && self.certificate.is_none() => Ok(SslMode::Disable),
            Some("disable") => Ok(SslMode::Disable),
            Some("allow" | "prefer") => Ok(SslMode::Prefer),
            None | Some("require" | "verify-ca" | "verify-full") => Ok(SslMode::Require),
            Some(_) => Err("sslmode must be disable, prefer, require or verify-full"),
        }
    }

    fn tls(&self, mode: SslMode) -> Result<ClientConfig, BoxError> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match self.roots.as_deref() {
            _ if mode == SslMode::Disable => Vec::new(),
            None | Some("system") => rustls_native_certs::load_native_certs().certs,
            Some(path) => pem::<CertificateDer<'_>>(path, "certificate")?,
        });
        let builder = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots);
        let mut tls = match &self.certificate {
            Some(path) => {
                let key = pem::<PrivateKeyDer<'_>>(self.key.as_ref().unwrap_or(path), "private key")?.remove(0);
                let with_key = builder.with_client_auth_cert(pem(path, "certificate")?, key);
                with_key.map_err(TlsFileError::KeyMismatch)?
            }
            None => builder.with_no_client_auth(),
        };
        tls.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(tls)
    }
}

#[derive(Debug, thiserror::Error)]
enum TlsFileError {
    #[error("cannot read {path}: {source}")]
    Unreadable { path: String, source: io::Error },
    #[error("{path} holds no {what} in PEM format")]
    NoPem { path: String, what: &'static str },
    #[error("sslcert and sslkey do not fit: {0}")]
    KeyMismatch(#[source] rustls::Error),
}

/// Reads the items of one kind from a PEM file. It returns at least one.
fn pem<T: PemObject>(path: &str, what: &'static str) -> Result<Vec<T>, TlsFileError> {
    let text = std::fs::read(path).map_err(|source| TlsFileError::Unreadable { path: path.into(), source })?;
    match T::pem_slice_iter(&a2ax_proto::tidy_pem(&text)).collect::<Result<Vec<_>, _>>() {
        Ok(items) if !items.is_empty() => Ok(items),
        // The parser's error is left out, because it may quote a line of a private key.
        _ => Err(TlsFileError::NoPem { path: path.into(), what }),
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ports = self.config.get_ports();
        let hosts = self.config.get_hosts().iter().enumerate().map(|(at, host)| {
            let port = ports.get(at).or(ports.first()).unwrap_or(&DEFAULT_PORT);
            match host {
                Host::Tcp(name) if name.contains(':') => format!("[{name}]:{port}"),
                Host::Tcp(name) => format!("{name}:{port}"),
                #[cfg(unix)]
                Host::Unix(folder) => format!("{}:{port}", folder.display()),
            }
        });
        let database = self.config.get_dbname().or(self.config.get_user()).unwrap_or_default();
        write!(f, "postgres://{}/{database}", hosts.collect::<Vec<_>>().join(","))
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tls_is_required_off_this_machine_unless_turned_off() {
        for (url, mode) in [
            ("postgres://db.example/a", SslMode::Require),
            ("postgres://localhost/a?hostaddr=192.0.2.1", SslMode::Require),
            ("postgres://localhost,db.example/a", SslMode::Require),
            ("postgres://localhost/a?sslmode=verify-full", SslMode::Require),
            (" PostgreSQL://db.example/a?SSLMODE=Disable\r\n", SslMode::Disable),
            ("postgres://[::1]/a", SslMode::Disable),
        ] {
            assert_eq!(Address::parse(url).unwrap().config.get_ssl_mode(), mode, "{url}");
        }
    }

    #[test]
    fn no_piece_of_a_password_is_ever_shown() {
        assert_eq!(
            Address::parse("postgres://u:hunter2@localhost/a").unwrap().to_string(),
            "postgres://localhost:5432/a"
        );
        for url in [
            "postgres://u:x@hunter2@localhost/a",
            "postgres://u:1/hunter2@localhost/a",
            "postgres://u:1?hunter2=x@localhost/a",
            "postgres://u:hunter2@localhost:port/a",
            "postgres://u:hunter2@localhost/a?pool_size=0",
            "postgres:u:hunter2@localhost",
        ] {
            let error = Address::parse(url).unwrap_err().to_string();
            assert!(!error.contains("hunter2"), "{error}");
        }
    }
}
