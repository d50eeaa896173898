//! The grants of `a2ax login`: one private file for each address, renewed under a lock.
//!
//! Issuers rotate refresh tokens, and end the whole grant if they see an old one again. So a file is the only copy of
//! its grant. It is read for each request, and whoever renews it holds its lock from reading to writing.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use a2ax_client::{
    Authorizer, Client, Error as CallError, Unauthorized,
    login::{Grant, Login, LoginError, addresses_of},
    net::Http,
    rt::{self, Instant},
};
use aws_lc_rs::digest::{SHA256, digest};
use futures_util::future::BoxFuture;
use http::{HeaderMap, HeaderValue, header::AUTHORIZATION};
use serde::{Deserialize, Serialize};
use tokio::sync::RwLock;
use url::Url;

use crate::{Error, folders};

/// Longer than one request to an issuer may take.
const LOCK_PATIENCE: Duration = Duration::from_secs(25);
const LOCK_POLL: Duration = Duration::from_millis(20);
/// An agent that refuses a new token too is not helped by another.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(30);
/// How long a process that is about to end waits for an issuer.
const LAST_WAIT: Duration = Duration::from_secs(5);

/// Each renewal holds this for reading while an issuer may be rotating its token.
static RENEWALS: RwLock<()> = RwLock::const_new(());

/// A folder of grants.
///
/// # Examples
///
/// ```no_run
/// use a2ax_client::{Client, Credentials, login::Login};
/// use a2ax_config::grants::Grants;
///
/// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
/// let (grants, agent) = (Grants::of_user()?, "https://agent.example.com".parse()?);
/// if grants.find(&agent)?.is_none() {
///     let login = Login::default();
///     let grant = login.run(&Client::new(agent.as_str())?, |prompt| eprintln!("Open {}", prompt.url)).await?;
///     grants.save(&agent, &login, grant).await?;
/// }
/// let credentials = Credentials::new().authorizer(grants.authorizer(&agent));
/// let client = Client::builder(agent.as_str()).credentials(credentials).build()?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Grants {
    folder: PathBuf,
}

/// One file. The settings outlast a grant that has ended, so that the next sign-in needs none.
#[derive(Serialize, Deserialize)]
struct Stored {
    settings: Login,
    grant: Option<Grant>,
}

/// A grant that has been removed from this machine.
#[non_exhaustive]
pub struct SignedOut {
    /// The address that it was for.
    pub agent: String,
    /// Whether its issuer has ended it too, or why that failed.
    pub revoked: Result<bool, CallError>,
}

impl Grants {
    /// Those of the `a2ax` command, in the state folder.
    ///
    /// # Errors
    ///
    /// Fails if there is no state folder.
    pub fn of_user() -> Result<Self, Error> {
        Ok(Self::in_folder(folders::state()?.join("grants")))
    }

    /// Those in a folder of your own, which is made when the first is saved.
    pub fn in_folder(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into() }
    }

    /// The grant for the agent at this address, or for the nearest path above it.
    ///
    /// # Errors
    ///
    /// Fails if its file cannot be read.
    pub fn find(&self, agent: &Url) -> Result<Option<Grant>, Error> {
        Ok(nearest(&self.paths(agent))?.map(|(_, grant)| grant))
    }

    /// The settings of the last sign-in for this agent, unless the user has signed out since.
    pub fn last_settings(&self, agent: &Url) -> Option<Login> {
        self.paths(agent).iter().find_map(|path| read(path).ok()?).map(|stored| stored.settings)
    }

    /// Every grant that can be read, by its address.
    ///
    /// # Errors
    ///
    /// Fails if the folder cannot be read.
    pub fn list(&self) -> Result<Vec<Grant>, Error> {
        let mut grants: Vec<_> = self.files()?.iter().filter_map(|path| read(path).ok()??.grant).collect();
        grants.sort_by(|one, other| one.agent.cmp(&other.agent));
        Ok(grants)
    }

    /// Keeps the grant that a sign-in at `agent` gave, in place of any that would hide it there.
    ///
    /// # Errors
    ///
    /// Fails if a file cannot be written.
    pub async fn save(&self, agent: &Url, settings: &Login, grant: Grant) -> Result<(), Error> {
        let path = self.path(&grant.agent);
        let held = lock(&path).await?;
        write(&path, &Stored { settings: settings.clone(), grant: Some(grant) })?;
        drop(held);
        let paths = self.paths(agent);
        let place = paths.iter().position(|one| *one == path).unwrap_or(0);
        for nearer in &paths[..place] {
            remove(nearer).await?;
        }
        Ok(())
    }

    /// Removes every grant that serves this client's agent, and asks each one's issuer to end it.
    ///
    /// # Errors
    ///
    /// Fails if a file cannot be removed. An issuer's failure is in the result, since the grant is gone all the same.
    pub async fn sign_out(&self, client: &Client) -> Result<Vec<SignedOut>, Error> {
        let mut signed_out = Vec::new();
        for path in self.paths(&client.url_below(&[])) {
            if let Some(grant) = remove(&path).await? {
                signed_out.push(SignedOut { revoked: grant.revoke(client).await, agent: grant.agent });
            }
        }
        Ok(signed_out)
    }

    /// Removes every file, with the settings of grants that have ended. It tells no issuer.
    ///
    /// # Errors
    ///
    /// Fails if a file cannot be removed.
    pub async fn clear(&self) -> Result<(), Error> {
        for path in self.files()? {
            remove(&path).await?;
        }
        Ok(())
    }

    /// Gives each request the agent's current token. It follows a later sign-in or sign-out.
    pub fn authorizer(&self, agent: &Url) -> Arc<dyn Authorizer> {
        Arc::new(SignedIn { paths: self.paths(agent), refused: Mutex::default() })
    }

    fn files(&self) -> Result<Vec<PathBuf>, Error> {
        let entries = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(Error::read(&self.folder))?,
        };
        let paths = entries.flatten().map(|entry| entry.path());
        Ok(paths.filter(|path| path.extension().is_some_and(|extension| extension == "json")).collect())
    }

    /// Where this agent's grant may be, the nearest first.
    fn paths(&self, agent: &Url) -> Vec<PathBuf> {
        addresses_of(agent).iter().map(|address| self.path(address)).collect()
    }

    fn path(&self, address: &str) -> PathBuf {
        let digest = digest(&SHA256, address.as_bytes());
        let name: String = digest.as_ref()[..16].iter().map(|byte| format!("{byte:02x}")).collect();
        self.folder.join(name).with_extension("json")
    }
}

/// Waits up to five seconds for the renewals that are under way. A process that ends in the middle of one loses the grant.
pub async fn renewals_finished() {
    drop(rt::timeout(LAST_WAIT, RENEWALS.write()).await);
}

struct SignedIn {
    paths: Vec<PathBuf>,
    refused: Mutex<Option<RefusedToken>>,
}

/// The last token that was replaced because the agent refused it.
struct RefusedToken {
    token: String,
    at: Instant,
}

impl SignedIn {
    fn last_refused(&self) -> MutexGuard<'_, Option<RefusedToken>> {
        self.refused.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn grant_for(&self, url: &Url, http: &Arc<dyn Http>) -> Result<Option<Grant>, CallError> {
        let Some((path, grant)) = nearest(&self.paths).map_err(storage)? else { return Ok(None) };
        grant.check(url)?;
        let was_refused = self.last_refused().as_ref().is_some_and(|last| last.token == grant.access_token());
        if !grant.is_due() && !was_refused {
            return Ok(Some(grant));
        }
        // A task of its own goes on if this call is dropped, so a rotated token is always saved.
        let renewal = rt::spawn(renew(path.to_owned(), grant.access_token().to_owned(), http.clone()));
        let renewed = match renewal.await.map_err(|why| LoginError::Storage(format!("a renewal broke off: {why}")))? {
            Ok(renewed) => renewed,
            Err(error @ CallError::Login(LoginError::Ended { .. } | LoginError::Storage(_))) => return Err(error),
            Err(error) if was_refused || grant.has_expired() => return Err(error),
            // The issuer is failing, and the token is good for a little longer.
            Err(_) => Some(grant),
        };
        // A new sign-in may have taken the file's place meanwhile.
        if let Some(grant) = &renewed {
            grant.check(url)?;
        }
        Ok(renewed)
    }
}

impl Authorizer for SignedIn {
    fn authorize<'a>(&'a self, request: Unauthorized<'a>) -> BoxFuture<'a, Result<HeaderMap, CallError>> {
        Box::pin(async move {
            let mut headers = HeaderMap::new();
            // An API key may have this header, if the card says so.
            if request.headers.contains_key(AUTHORIZATION) {
                return Ok(headers);
            }
            if let Some(grant) = self.grant_for(request.url, request.http).await? {
                let mut value = HeaderValue::try_from(format!("Bearer {}", grant.access_token()))
                    .map_err(|_| LoginError::Storage("the issuer's token holds a control character".into()))?;
                value.set_sensitive(true);
                headers.insert(AUTHORIZATION, value);
            }
            Ok(headers)
        })
    }

    fn has_credential(&self) -> bool {
        matches!(nearest(&self.paths), Ok(Some(_)))
    }

    fn refused(&self, authorization: &HeaderValue) -> bool {
        let Some(token) = authorization.to_str().ok().and_then(|value| value.strip_prefix("Bearer ")) else {
            return false;
        };
        let Ok(Some((_, grant))) = nearest(&self.paths) else { return false };
        if grant.access_token() != token {
            return true;
        }
        let mut last = self.last_refused();
        let is_too_soon = |last: &RefusedToken| last.token != token && last.at.elapsed() < PAUSE_AFTER_REFUSAL;
        if !grant.is_renewable() || last.as_ref().is_some_and(is_too_soon) {
            return false;
        }
        *last = Some(RefusedToken { token: token.to_owned(), at: Instant::now() });
        true
    }
}

/// Replaces the token `stale`, unless someone else has. Gives `None` after a sign-out.
async fn renew(path: PathBuf, stale: String, http: Arc<dyn Http>) -> Result<Option<Grant>, CallError> {
    let _lock =
        lock(&path).await.map_err(|error| CallError::Token { why: error.to_string(), transient: true, cause: None })?;
    let Some(Stored { settings, grant: Some(mut grant) }) = read(&path).map_err(storage)? else { return Ok(None) };
    if grant.access_token() != stale && !grant.has_expired() {
        return Ok(Some(grant));
    }
    let _under_way = RENEWALS.read().await;
    let renewed = grant.renew(&*http).await;
    let grant = match &renewed {
        Ok(()) => Some(grant),
        Err(CallError::Login(LoginError::Ended { .. })) => None,
        Err(error) => return Err(error.clone()),
    };
    let stored = Stored { settings, grant };
    write(&path, &stored).map_err(storage)?;
    renewed.map(|()| stored.grant)
}

fn storage(error: Error) -> CallError {
    LoginError::Storage(error.to_string()).into()
}

/// A grant that has ended hides those above it, which may be another person's.
fn nearest(paths: &[PathBuf]) -> Result<Option<(&Path, Grant)>, Error> {
    for path in paths {
        if let Some(stored) = read(path)? {
            return Ok(stored.grant.map(|grant| (path.as_path(), grant)));
        }
    }
    Ok(None)
}

/// The parser's error is left out, because it may quote a token.
fn read(path: &Path) -> Result<Option<Stored>, Error> {
    let damaged = |_: serde_json::Error| {
        Error::read(path)(io::Error::new(io::ErrorKind::InvalidData, "the grant in it is damaged"))
    };
    folders::read(path)?.map(|text| serde_json::from_str(&text).map_err(damaged)).transpose()
}

fn write(path: &Path, stored: &Stored) -> Result<(), Error> {
    let text = serde_json::to_string_pretty(stored).map_err(io::Error::other);
    text.and_then(|text| folders::replace(path, &text)).map_err(Error::write(path))
}

/// Removes a file, even a damaged one, and gives its grant.
async fn remove(path: &Path) -> Result<Option<Grant>, Error> {
    if !path.exists() {
        return Ok(None);
    }
    let _lock = lock(path).await?;
    let grant = read(path).ok().flatten().and_then(|stored| stored.grant);
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Error::write(path)(error)),
        _ => Ok(grant),
    }
}

/// Polls, because a thread that waits for the lock could be neither bounded nor dropped.
async fn lock(path: &Path) -> Result<File, Error> {
    let file = folders::open_private(&path.with_extension("lock")).map_err(Error::write(path))?;
    let started = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) if started.elapsed() < LOCK_PATIENCE => rt::sleep(LOCK_POLL).await,
            Err(TryLockError::WouldBlock) => {
                return Err(Error::write(path)(io::Error::other("another process keeps it locked")));
            }
            Err(TryLockError::Error(error)) => return Err(Error::write(path)(error)),
        }
    }
}
