//! Where a database is, and the way to whichever of its servers takes writes.

use std::{
    env, fmt,
    future::pending,
    net::IpAddr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::time::timeout;
use tokio_postgres::{
    Client, Config, Socket,
    config::{Host, SslMode, TargetSessionAttrs},
    tls::MakeTlsConnect,
};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{
    error::Redacted,
    pool::CONNECT_TIMEOUT,
    tls::{self, Check, Tls},
    url::Parameters,
};
use crate::{Cause, Error, error::BoxError};

const DEFAULT_POOL_SIZE: usize = 8;
const DEFAULT_PORT: u16 = 5432;
/// Where psql looks for a server when it is given no host.
const DEFAULT_SOCKET: &str = if cfg!(target_os = "linux") { "/var/run/postgresql" } else { "/tmp" };
/// How long a connection may be idle before TCP keepalives check that its other end is still there.
const KEEPALIVE_IDLE: Duration = Duration::from_secs(10);
/// How long one of several servers may take before the next is tried, unless the URL says.
const FAILOVER_TIMEOUT: Duration = Duration::from_secs(3);
/// How long one IP address may take to accept, so that a dead one leaves time for its host's next.
const TCP_TIMEOUT: Duration = Duration::from_secs(2);
/// libpq's parameters that change nothing here. Text is always UTF-8, and there is no GSSAPI.
const WITHOUT_EFFECT: [&str; 5] = ["client_encoding", "gsslib", "krbsrvname", "load_balance_hosts", "sslcompression"];

type Connection = tokio_postgres::Connection<Socket, <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream>;

/// Where a database is and how to connect to it. It is displayed without its secrets.
#[derive(Clone)]
pub struct Address {
    /// At least one, each with a single host.
    servers: Vec<Config>,
    /// The position of the server that took the last connection.
    last_good: Arc<AtomicUsize>,
    tls: MakeRustlsConnect,
    /// Whether it is on another machine, and TLS is on but takes any certificate.
    pub(super) takes_any_certificate: bool,
    timeout_per_server: Duration,
    pub(super) pool_size: usize,
}

/// One of the URL's hosts.
struct Server {
    host: String,
    ip: Option<IpAddr>,
    port: u16,
}

impl Address {
    /// Reads a `postgres://` URL and the files that it names, as psql does. Variables such as
    /// `PGPASSWORD` give what it leaves out.
    ///
    /// Unless `sslmode` says otherwise, a host on another machine needs TLS, and its certificate
    /// and name are checked.
    ///
    /// # Errors
    ///
    /// [`Error::Connect`] if the URL is not valid, or if a file that it names cannot be used.
    pub fn parse(url: &str) -> Result<Self, Error> {
        let address = Self::read(url, |name| env::var(name).ok());
        address.map_err(|error| Error::Connect { place: "Postgres".into(), cause: Cause::new(error) })
    }

    fn read(url: &str, variable: fn(&str) -> Option<String>) -> Result<Self, BoxError> {
        let mut parameters = Parameters::of(url)?;
        let names_certificates = parameters.has("sslrootcert") || parameters.has("sslcert");
        parameters.complete_from(variable);
        let servers = take_servers(&mut parameters)?;
        let is_local = servers.iter().all(Server::is_local);
        let usual_mode = if is_local && !names_certificates { "disable" } else { "verify-full" };
        let tls = Tls::take_from(&mut parameters, usual_mode)?;
        let pool_size = match parameters.take("pool_size") {
            Some(given) => given.parse().ok().filter(|size| (1..=1000).contains(size)),
            None => Some(DEFAULT_POOL_SIZE),
        };
        let mut common = common_config(parameters)?;
        common.ssl_mode(tls.mode);
        if servers.len() > 1 {
            common.target_session_attrs(TargetSessionAttrs::ReadWrite);
        }
        let given_timeout = common.get_connect_timeout().copied();
        let usual_timeout = if servers.len() > 1 { FAILOVER_TIMEOUT } else { CONNECT_TIMEOUT };
        common.connect_timeout(given_timeout.unwrap_or(TCP_TIMEOUT));
        Ok(Self {
            servers: servers.iter().map(|server| server.config(&common)).collect(),
            tls: MakeRustlsConnect::new(tls.config()?),
            takes_any_certificate: !is_local && tls.mode != SslMode::Disable && tls.check == Check::Nothing,
            last_good: Arc::default(),
            timeout_per_server: given_timeout.unwrap_or(usual_timeout),
            pool_size: pool_size.ok_or("pool_size must be from 1 to 1000")?,
        })
    }

    /// Connects to the first server that lets it in, beginning with the one that did last time.
    /// If all are silent it never returns, so the caller sets a timeout.
    pub(super) async fn connect(&self) -> Result<(Client, Connection), tokio_postgres::Error> {
        let in_order = self.servers.iter().enumerate().cycle().skip(self.last_good.load(Relaxed));
        let mut refusal = None;
        for (position, server) in in_order.take(self.servers.len()) {
            match timeout(self.timeout_per_server, server.connect(self.tls.clone())).await {
                Ok(Ok(connected)) => {
                    self.last_good.store(position, Relaxed);
                    return Ok(connected);
                }
                Ok(Err(error)) => refusal = Some(error),
                Err(_silent) => {}
            }
        }
        match refusal {
            Some(error) => Err(error),
            None => pending().await,
        }
    }

    /// How long it can take to try every server.
    pub(super) fn connect_timeout(&self) -> Duration {
        self.timeout_per_server.saturating_mul(self.servers.len().try_into().unwrap_or(u32::MAX))
    }

    /// The error for a database that cannot be used, with a hint if the URL can mend it.
    pub(super) fn cannot_use(&self, cause: Cause) -> Error {
        let cause = match tls::explain(&cause) {
            Some(words) => Cause::new(Explained { cause, words }),
            None => cause,
        };
        Error::Connect { place: self.to_string(), cause }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{words}")]
struct Explained {
    #[source]
    cause: Cause,
    words: String,
}

fn take_servers(parameters: &mut Parameters) -> Result<Vec<Server>, &'static str> {
    let hosts = parameters.take_list("host");
    let ips = parameters.take_list("hostaddr");
    let ports = parameters.take_list("port");
    let count = hosts.len().max(ips.len()).max(1);
    if ![0, count].contains(&hosts.len()) || ![0, count].contains(&ips.len()) || ![0, 1, count].contains(&ports.len()) {
        return Err("its URL must have as many hosts as it has ports and hostaddrs");
    }
    let given = |value: Option<&String>| value.filter(|value| !value.is_empty()).cloned();
    let mut servers = Vec::new();
    for at in 0..count {
        let ip = given(ips.get(at));
        let port = given(ports.get(at).or(ports.first()));
        servers.push(Server {
            host: given(hosts.get(at)).or(ip.clone()).unwrap_or_else(|| DEFAULT_SOCKET.to_owned()),
            ip: ip.map(|ip| ip.parse()).transpose().map_err(|_| "hostaddr must be an IP address")?,
            port: port.map_or(Ok(DEFAULT_PORT), |port| port.parse()).map_err(|_| "its URL's port must be a number")?,
        });
    }
    Ok(servers)
}

/// The settings that all servers share, from the parameters that nothing else has taken.
fn common_config(mut parameters: Parameters) -> Result<Config, BoxError> {
    for name in WITHOUT_EFFECT {
        parameters.take(name);
    }
    if parameters.take_word("gssencmode").as_deref() == Some("require") {
        return Err("a2ax has no GSSAPI; leave out gssencmode, and encrypt with sslmode".into());
    }
    let target = match parameters.take_word("target_session_attrs").as_deref() {
        None | Some("any") => TargetSessionAttrs::Any,
        Some("read-write" | "primary") => TargetSessionAttrs::ReadWrite,
        Some(_) => return Err("a2ax writes, so target_session_attrs must be any, primary or read-write".into()),
    };
    let fallback_name = parameters.take("fallback_application_name");
    let keepalives_count = parameters.take("keepalives_count");

    let mut config: Config = parameters.into_rest().parse().map_err(Redacted)?;
    config.target_session_attrs(target);
    if config.get_application_name().is_none() {
        config.application_name(fallback_name.as_deref().unwrap_or("a2ax"));
    }
    if let Some(count) = keepalives_count {
        config.keepalives_retries(count.parse().map_err(|_| "keepalives_count must be a number")?);
    }
    config.keepalives_idle(config.get_keepalives_idle().min(KEEPALIVE_IDLE));
    config.keepalives_interval(config.get_keepalives_interval().unwrap_or(KEEPALIVE_IDLE / 4));
    Ok(config)
}

impl Server {
    fn is_socket(&self) -> bool {
        self.ip.is_none() && self.host.starts_with('/')
    }

    fn is_local(&self) -> bool {
        let is_loopback = self.host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        let has_local_name = self.is_socket() || is_loopback || self.host.eq_ignore_ascii_case("localhost");
        has_local_name && self.ip.is_none_or(|ip| ip.is_loopback())
    }

    fn config(&self, common: &Config) -> Config {
        let mut config = common.clone();
        config.host(&self.host).port(self.port);
        if let Some(ip) = self.ip {
            config.hostaddr(ip);
        }
        if self.is_socket() {
            config.ssl_mode(SslMode::Disable);
        }
        config
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hosts = self.servers.iter().flat_map(|server| server.get_hosts().iter().zip(server.get_ports()));
        let hosts = hosts.map(|(host, port)| match host {
            Host::Tcp(name) if name.contains(':') => format!("[{name}]:{port}"),
            Host::Tcp(name) => format!("{name}:{port}"),
            #[cfg(unix)]
            Host::Unix(folder) => format!("{}:{port}", folder.display()),
        });
        let database = self.servers.first().and_then(|server| server.get_dbname().or(server.get_user()));
        write!(f, "postgres://{}/{}", hosts.collect::<Vec<_>>().join(","), database.unwrap_or_default())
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
            assert_eq!(Address::read(url, |_| None).unwrap().servers[0].get_ssl_mode(), mode, "{url}");
        }
    }

    #[test]
    fn no_piece_of_a_password_is_ever_shown() {
        assert_eq!(
            Address::read("postgres://u:hunter2@localhost/a", |_| None).unwrap().to_string(),
            "postgres://localhost:5432/a"
        );
        for url in [
            "postgres://u:x@hunter2@localhost/a",
            "postgres://u:1/hunter2@localhost/a",
            "postgres://u:1?hunter2=x@localhost/a",
            "postgres://u:hunter2@localhost:port/a",
            "postgres://u:hunter2@localhost/a?pool_size=0",
            "postgres://u:x@y/hunter2@localhost/a",
            "postgres://u:hunter2@localhost/a?sslrootcert:ca.pem",
            "postgres:u:hunter2@localhost",
        ] {
            let error = Address::parse(url).unwrap_err().to_string();
            assert!(!error.contains("hunter2"), "{error}");
        }
    }
}
