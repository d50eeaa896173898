//! An AI Catalog: the list of cards, and of further catalogues, that a host publishes.

use std::collections::{HashMap, HashSet, VecDeque};

use a2ax_client::{Client, Error, address, net::check_steering};
use a2ax_proto::{AgentCard, Timestamp};
use serde_json::Value;
use url::Url;

use super::{Listed, address_in, read, unexpected};

/// The second is the name under which Agentic Resource Discovery 0.91 publishes the same document.
const FILE_NAMES: [&str; 2] = ["ai-catalog.json", "ard.json"];
const CARD_PATH: &str = "/.well-known/agent-card.json";
const CARD: &str = "application/a2a-agent-card+json";
const CATALOG: &str = "application/ai-catalog+json";
/// These three keep catalogues that name one another, or never end, from taking time and memory without limit.
const MAX_DEPTH: usize = 4;
const MAX_FETCHES: usize = 100;
const MAX_AGENTS: usize = 10_000;

/// A catalogue whose entries are still to be looked at.
struct Document {
    /// Its links are relative to this.
    url: Url,
    /// 1 for the first.
    depth: usize,
    entries: Vec<Value>,
}

/// The agents in the catalogue of the host that `host` addresses, and in the catalogues that it holds or links to.
/// An address that ends in `.json` is the catalogue's own. The client's credentials go to that host alone.
///
/// # Errors
///
/// Fails if the host has no catalogue, or lists more than 10,000 agents. A further catalogue that cannot be read
/// is reported as one entry.
pub async fn catalog(host: &Client) -> Result<Vec<Listed>, Error> {
    let first = first_document(host).await?;
    let mut fetched = HashSet::from([first.url.clone()]);
    let mut documents = VecDeque::from([first]);
    let mut listed = Vec::new();
    while let Some(document) = documents.pop_front() {
        for entry in newest_versions(&document.entries) {
            match media_type(entry).as_str() {
                CARD => listed.push(Listed { name: name_of(entry), address: document.address_of_agent(entry) }),
                CATALOG => match document.nested(entry, host, &mut fetched).await {
                    Ok(nested) => documents.extend(nested),
                    Err(error) => listed.push(Listed { name: name_of(entry), address: Err(error) }),
                },
                _ => {}
            }
            if listed.len() > MAX_AGENTS {
                return Err(unexpected(format!("its catalogue lists more than {MAX_AGENTS} agents")));
            }
        }
    }
    Ok(listed)
}

async fn first_document(host: &Client) -> Result<Document, Error> {
    let given = host.url_below(&[]);
    if given.path().to_ascii_lowercase().ends_with(".json") {
        return Document::fetch(host, given, 1).await;
    }
    let [usual, other] = FILE_NAMES.map(|name| host.url_below(&[".well-known", name]));
    match Document::fetch(host, usual, 1).await {
        Err(error) if is_absent(&error) => Document::fetch(host, other, 1).await.map_err(|_| error),
        found => found,
    }
}

/// Many sites answer every unknown path with a page.
fn is_absent(error: &Error) -> bool {
    match error {
        Error::Http(failure) => failure.status.as_u16() == 404,
        other => matches!(other, Error::Malformed(_)),
    }
}

impl Document {
    async fn fetch(host: &Client, url: Url, depth: usize) -> Result<Self, Error> {
        let body = host.fetch_document(&url).await?;
        let without_bom = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body);
        Self::new(read(without_bom)?, url, depth)
    }

    fn new(mut catalog: Value, url: Url, depth: usize) -> Result<Self, Error> {
        match catalog.get_mut("entries").map(Value::take) {
            Some(Value::Array(entries)) => Ok(Self { url, depth, entries }),
            _ => Err(unexpected(format!("{} is no AI Catalog, since it has no list of entries", address::shown(&url)))),
        }
    }

    /// The catalogue that an entry holds or links to, or `None` if that has been fetched before.
    async fn nested(&self, entry: &Value, host: &Client, fetched: &mut HashSet<Url>) -> Result<Option<Self>, Error> {
        let link = self.link(entry)?;
        if link.as_ref().is_some_and(|url| fetched.contains(url)) {
            return Ok(None);
        }
        if self.depth >= MAX_DEPTH {
            return Err(unexpected(format!("catalogues are read only {MAX_DEPTH} levels deep")));
        }
        let Some(url) = link else {
            return Self::new(entry["data"].clone(), self.url.clone(), self.depth + 1).map(Some);
        };
        if fetched.len() >= MAX_FETCHES {
            return Err(unexpected(format!("only {MAX_FETCHES} catalogues are fetched")));
        }
        fetched.insert(url.clone());
        Self::fetch(host, url, self.depth + 1).await.map(Some)
    }

    /// The agent's own address, or that of its card if the card is in an unusual place.
    fn address_of_agent(&self, entry: &Value) -> Result<Url, Error> {
        if let Some(mut url) = self.link(entry)? {
            if let Some(base) = url.path().strip_suffix(CARD_PATH).map(str::to_owned) {
                url.set_path(&base);
            }
            return Ok(url);
        }
        let card: AgentCard = read(entry["data"].to_string().as_bytes())?;
        let url = address_in(&card)?;
        check_steering(&self.url, &url)?;
        Ok(url)
    }

    /// Where an entry points, or `None` if it holds its content.
    fn link(&self, entry: &Value) -> Result<Option<Url>, Error> {
        let Some(link) = entry["url"].as_str().filter(|link| !link.trim().is_empty()) else {
            return if entry["data"].is_object() { Ok(None) } else { Err(unexpected("it has neither url nor data")) };
        };
        let url = self.url.join(link).map_err(|why| unexpected(format!("its url is wrong: {why}")))?;
        // The SSRF check: a remote catalogue must not point its user at their own machine.
        check_steering(&self.url, &url)?;
        Ok(Some(url))
    }
}

/// Without parameters, and in lower case. Early drafts of the format call the field `mediaType`.
fn media_type(entry: &Value) -> String {
    let given = entry["type"].as_str().or(entry["mediaType"].as_str()).unwrap_or_default();
    given.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

/// The end of its URN, which outlasts a change of its title, or else that title.
fn name_of(entry: &Value) -> String {
    let identifier = entry["identifier"].as_str();
    let in_urn = identifier.filter(|identifier| identifier.starts_with("urn:")).and_then(|urn| urn.rsplit(':').next());
    let mut names = [in_urn, entry["displayName"].as_str(), identifier].into_iter().flatten();
    names.find(|name| !name.trim().is_empty()).unwrap_or("unnamed").to_owned()
}

/// The entries in their order, with only the newest of those that are versions of one thing.
fn newest_versions(entries: &[Value]) -> Vec<&Value> {
    let mut kept: Vec<&Value> = Vec::new();
    let mut places = HashMap::new();
    for entry in entries {
        let place = match entry["identifier"].as_str() {
            Some(identifier) => *places.entry((identifier, media_type(entry))).or_insert(kept.len()),
            None => kept.len(),
        };
        match kept.get_mut(place) {
            Some(other) if recency(entry) > recency(other) => *other = entry,
            Some(_) => {}
            None => kept.push(entry),
        }
    }
    kept
}

/// Orders by the version's numbers, then a release after its pre-releases, and then by the time of the last change.
fn recency(entry: &Value) -> (Vec<u64>, bool, Option<Timestamp>) {
    let version = entry["version"].as_str().unwrap_or_default().trim_start_matches('v');
    let version = version.split('+').next().unwrap_or_default();
    let numbers = version.split(['.', '-']).take(3).map_while(|number| number.parse().ok()).collect();
    (numbers, !version.contains('-'), entry["updatedAt"].as_str().and_then(|time| time.parse().ok()))
}
