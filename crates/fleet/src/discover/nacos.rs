//! The A2A registry of Nacos 3.1 and later, through its admin API.

use std::{collections::HashSet, time::Duration};

use a2ax_client::{Client, ClientBuilder, Credentials, Error, net::check_steering, rt::Instant};
use a2ax_proto::{AgentCard, ErrorKind, Json, ProtocolError};
use futures_util::{StreamExt, stream};
use serde::{Deserialize, de::DeserializeOwned};
use tokio::sync::Mutex;
use url::Url;

use super::{Listed, address_in, read, unexpected};

const PAGE_SIZE: usize = 100;
/// So that a server whose list never ends cannot fill memory.
const MAX_PAGES: usize = 1000;
const CONCURRENT_DETAILS: usize = 8;
const RENEW_EARLY: Duration = Duration::from_secs(60);
/// The envelope's code for a missing, wrong or expired token.
const DENIED: i64 = 10001;

/// A Nacos server. Its login goes to it alone, and never to the agents that it lists.
///
/// # Examples
///
/// ```no_run
/// use a2ax_client::Client;
/// use a2ax_fleet::discover::Nacos;
///
/// # async fn list() -> Result<(), a2ax_client::Error> {
/// let nacos = Nacos::new(Client::builder("https://nacos.example.com")).login("nacos", "secret");
/// for agent in nacos.agents().await? {
///     println!("{}: {}", agent.name, agent.address?);
/// }
/// # Ok(())
/// # }
/// ```
pub struct Nacos {
    server: ClientBuilder,
    namespace: String,
    login: Option<(String, String)>,
    session: Mutex<Option<Session>>,
}

#[derive(Clone)]
struct Session {
    client: Client,
    began: Instant,
    lasts: Duration,
    /// Rises with each login.
    number: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Token {
    access_token: String,
    token_ttl: Option<u64>,
}

#[derive(Deserialize)]
struct Envelope {
    code: i64,
    message: Option<String>,
    data: Option<Json>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    pages_available: usize,
    page_items: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    name: Option<String>,
}

impl Nacos {
    /// The server at the builder's address, with or without `/nacos`, in the namespace `public`.
    pub fn new(server: ClientBuilder) -> Self {
        Self { server, namespace: "public".into(), login: None, session: Mutex::default() }
    }

    /// Looks in this namespace.
    #[must_use]
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: namespace.into(), ..self }
    }

    /// Logs in, and again when the token is about to expire or is refused.
    #[must_use]
    pub fn login(self, username: impl Into<String>, password: impl Into<String>) -> Self {
        Self { login: Some((username.into(), password.into())), ..self }
    }

    /// The agents on every page. A page after the first that fails is reported as one entry.
    ///
    /// # Errors
    ///
    /// Fails if the login or the first page does, or if the list is longer than 100,000 agents.
    pub async fn agents(&self) -> Result<Vec<Listed>, Error> {
        let mut names = Vec::new();
        let mut seen = HashSet::new();
        let mut failures = Vec::new();
        let mut pages = 1;
        let mut number = 0;
        while number < pages {
            number += 1;
            let page = match self.page(number).await {
                Ok(page) => page,
                Err(error) if number == 1 => return Err(error),
                Err(error) => {
                    failures.push(Listed { name: format!("page {number}"), address: Err(error) });
                    continue;
                }
            };
            if page.pages_available > MAX_PAGES {
                return Err(Error::Setting(format!("Nacos lists more than {} agents", MAX_PAGES * PAGE_SIZE)));
            }
            pages = page.pages_available;
            for item in page.page_items {
                let name = item.name.unwrap_or_default();
                if name.is_empty() {
                    let address = Err(unexpected("it has no name"));
                    failures.push(Listed { name: format!("an entry of page {number}"), address });
                } else if seen.insert(name.clone()) {
                    names.push(name);
                }
            }
        }
        let details =
            stream::iter(names).map(|name| async move { Listed { address: self.address(&name).await, name } });
        let mut listed: Vec<_> = details.buffered(CONCURRENT_DETAILS).collect().await;
        listed.append(&mut failures);
        Ok(listed)
    }

    async fn page(&self, number: usize) -> Result<Page, Error> {
        let query = vec![
            ("pageNo", number.to_string()),
            ("pageSize", PAGE_SIZE.to_string()),
            ("search", "blur".into()),
            ("agentName", String::new()),
        ];
        self.get(&["list"], query).await
    }

    async fn address(&self, name: &str) -> Result<Url, Error> {
        let card: AgentCard = self.get(&[], vec![("agentName", name.to_owned())]).await?;
        let url = address_in(&card)?;
        // The SSRF check: a remote registry must not point its user at their own machine.
        let server = self.session(None).await?.client.url_below(&[]);
        check_steering(&server, &url)?;
        Ok(url)
    }

    async fn get<T: DeserializeOwned>(&self, path: &[&str], mut query: Vec<(&str, String)>) -> Result<T, Error> {
        query.push(("namespaceId", self.namespace.clone()));
        let mut refused = None;
        loop {
            let session = self.session(refused).await?;
            let path = route(&session.client, &[&["v3", "admin", "ai", "a2a"], path].concat());
            let reply = session.client.request(&path, &query, None).await;
            match reply.and_then(|body| open_envelope(&session.client, &body)) {
                Err(error) if is_denial(&error) && refused.is_none() && self.login.is_some() => {
                    refused = Some(session.number);
                }
                result => return result,
            }
        }
    }

    /// The current session, or a new one if that has expired or is the `refused` one. So when several
    /// calls are refused at once, only the first logs in again.
    async fn session(&self, refused: Option<u64>) -> Result<Session, Error> {
        let mut current = self.session.lock().await;
        let is_good = |session: &&Session| Some(session.number) != refused && session.began.elapsed() < session.lasts;
        if let Some(session) = current.as_ref().filter(is_good) {
            return Ok(session.clone());
        }
        let number = current.as_ref().map_or(0, |session| session.number + 1);
        let mut session =
            Session { client: self.server.clone().build()?, began: Instant::now(), lasts: Duration::MAX, number };
        if let Some((username, password)) = &self.login {
            let path = route(&session.client, &["v3", "auth", "user", "login"]);
            let reply = session.client.post_form(&path, &[("username", username), ("password", password)]).await;
            let token: Token = read(&reply.map_err(|error| without_password(password, error))?)?;
            session.client = self.server.clone().credentials(Credentials::new().bearer(token.access_token)).build()?;
            let life = token.token_ttl.map_or(Duration::MAX, Duration::from_secs);
            session.lasts = life.saturating_sub(RENEW_EARLY).max(life / 2);
        }
        Ok(current.insert(session).clone())
    }
}

/// `path` below `nacos`, unless the address already ends in that.
fn route<'a>(client: &Client, path: &[&'a str]) -> Vec<&'a str> {
    let prefix = (!client.url_below(&[]).path().ends_with("/nacos")).then_some("nacos");
    prefix.into_iter().chain(path.iter().copied()).collect()
}

fn open_envelope<T: DeserializeOwned>(client: &Client, body: &[u8]) -> Result<T, Error> {
    match read(body)? {
        Envelope { code: 0, data: Some(data), .. } => read(data.to_string().as_bytes()),
        Envelope { code, message, .. } => {
            let kind = if code == DENIED { ErrorKind::PermissionDenied } else { ErrorKind::Internal };
            let message = client.redact(format!("Nacos code {code}: {}", message.unwrap_or_default()));
            Err(Error::Refused(ProtocolError::new(kind, message)))
        }
    }
}

fn is_denial(error: &Error) -> bool {
    matches!(error.kind(), Some(ErrorKind::Unauthenticated | ErrorKind::PermissionDenied))
}

/// Drops the server's message if it quotes the password.
fn without_password(password: &str, mut error: Error) -> Error {
    if let Error::Http(failure) = &mut error {
        failure.message.take_if(|message| !password.is_empty() && message.contains(password));
    }
    error
}
