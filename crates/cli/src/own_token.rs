//! The token that `a2ax serve` makes when it is given none, and that the same user's other
//! commands find by themselves.
//!
//! The server holds a lock while it runs. Without that, the token would go to whatever listens on the
//! port next. The lock is on a file of its own, since Windows lets nobody else read a locked file.

use std::{
    fs::{File, TryLockError},
    io::{self, Write},
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
};

use url::{Host, Url};

use crate::{failure::Failure, home, text};

/// A running server's token.
pub struct Held {
    pub token: String,
    pub path: PathBuf,
    _lock: File,
}

/// Where a server of this user's answers, and its token.
pub struct Found {
    pub address: String,
    pub token: String,
}

/// Reads the token for this address, or makes one. It stays the same across restarts.
pub fn hold(address: SocketAddr) -> Result<Held, Failure> {
    let path = home::server_file(address, "token")?;
    read_or_make(&path).map_err(|error| Failure::unwritable(&path, &error))
}

fn read_or_make(path: &Path) -> io::Result<Held> {
    let mut file = home::open_private(path)?;
    let mut token = read(path)?;
    if token.is_empty() {
        token = [a2ax_proto::new_id(), a2ax_proto::new_id()].concat().replace('-', "");
        writeln!(file, "{token}")?;
    }
    let lock = home::open_private(&lock_beside(path))?;
    lock.lock()?;
    Ok(Held { token, path: path.to_owned(), _lock: lock })
}

fn read(path: &Path) -> io::Result<String> {
    Ok(text::read(path)?.trim().to_owned())
}

fn lock_beside(token: &Path) -> PathBuf {
    token.with_extension("token-lock")
}

/// The token of this user's server at exactly this address, if one is running there.
pub fn find(address: &str) -> Option<Found> {
    let has_scheme = address.contains("://");
    let mut url = Url::parse(&if has_scheme { address.to_owned() } else { format!("http://{address}") }).ok()?;
    // The name also stands for ::1, where someone else may be listening.
    let by_name = url.host() == Some(Host::Domain("localhost")) && url.scheme() == "http";
    if by_name {
        url.set_ip_host(Ipv4Addr::LOCALHOST.into()).ok()?;
    }
    let ip = match url.host().filter(|_| !url.authority().contains('@'))? {
        Host::Ipv4(ip) => ip.into(),
        Host::Ipv6(ip) => ip.into(),
        Host::Domain(_) => return None,
    };
    let path = home::server_file(SocketAddr::new(ip, url.port_or_known_default()?), "token").ok()?;
    let Err(TryLockError::WouldBlock) = File::open(lock_beside(&path)).ok()?.try_lock_shared() else { return None };
    Some(Found { address: if by_name { url.into() } else { address.to_owned() }, token: read(&path).ok()? })
}
