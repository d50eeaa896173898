//! The token that `a2ax serve` makes when it is given none, and that the same user's other commands find
//! by themselves.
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

use crate::{Error, address::callable, folders, text};

/// A running server's token. Clients find it until this is dropped.
pub struct HeldToken {
    /// The token.
    pub token: String,
    /// The private file that holds it.
    pub path: PathBuf,
    _lock: File,
}

/// The token of a server that this user is running.
#[non_exhaustive]
pub struct FoundToken {
    /// The only address that the token may be sent to.
    pub address: String,
    /// The token.
    pub token: String,
}

/// The token of the server at one address. It is made, or read from the last run, only once it is needed.
pub struct OwnToken {
    address: SocketAddr,
    held: Option<HeldToken>,
}

impl OwnToken {
    /// For the server that is bound to this address.
    pub fn new(bound: SocketAddr) -> Self {
        Self { address: callable(bound), held: None }
    }

    /// The token, which stays the same across restarts. From now on the user's clients find it.
    ///
    /// # Errors
    ///
    /// Fails if the token's file cannot be written.
    pub fn hold(&mut self) -> Result<&str, Error> {
        let held = match self.held.take() {
            Some(held) => held,
            None => {
                let path = folders::server_file(self.address, "token")?;
                read_or_make(&path).map_err(Error::write(&path))?
            }
        };
        Ok(&self.held.insert(held).token)
    }

    /// The token and its file, if it has been needed.
    pub fn held(&self) -> Option<&HeldToken> {
        self.held.as_ref()
    }
}

fn read_or_make(path: &Path) -> io::Result<HeldToken> {
    let mut file = folders::open_private(path)?;
    let mut token = read(path)?;
    if token.is_empty() {
        token = [a2ax_proto::new_id(), a2ax_proto::new_id()].concat().replace('-', "");
        writeln!(file, "{token}")?;
    }
    let lock = folders::open_private(&lock_beside(path))?;
    lock.lock()?;
    Ok(HeldToken { token, path: path.to_owned(), _lock: lock })
}

fn read(path: &Path) -> io::Result<String> {
    Ok(text::read(path)?.trim().to_owned())
}

fn lock_beside(token: &Path) -> PathBuf {
    token.with_extension("token-lock")
}

/// The token of this user's server at exactly this address, if one is running there.
pub fn find(address: &str) -> Option<FoundToken> {
    let has_scheme = address.contains("://");
    let mut url = Url::parse(&if has_scheme { address.to_owned() } else { format!("http://{address}") }).ok()?;
    if url.authority().contains('@') {
        return None;
    }
    // `localhost` may also resolve to ::1, where someone else may be listening.
    let by_name = url.host() == Some(Host::Domain("localhost")) && url.scheme() == "http";
    if by_name {
        url.set_ip_host(Ipv4Addr::LOCALHOST.into()).ok()?;
    }
    let ip = match url.host()? {
        Host::Ipv4(ip) => ip.into(),
        Host::Ipv6(ip) => ip.into(),
        Host::Domain(_) => return None,
    };
    let path = folders::server_file(SocketAddr::new(ip, url.port_or_known_default()?), "token").ok()?;
    let Err(TryLockError::WouldBlock) = File::open(lock_beside(&path)).ok()?.try_lock_shared() else { return None };
    Some(FoundToken { address: if by_name { url.into() } else { address.to_owned() }, token: read(&path).ok()? })
}
