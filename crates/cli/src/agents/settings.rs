//! The user's `config.toml`, and a project's file of agents.

use std::{
    collections::BTreeMap,
    fmt,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Entry, Profile, registry};
use crate::{
    args::{Connection, bound, length_of_time},
    compose::Input,
    failure::{Exit, Failure},
    home,
    toml_error::without_values,
};

const MAX_PROJECT_BYTES: usize = 4 << 20;

/// What `config set` starts the file with.
pub const TEMPLATE: &str = "\
# Settings of a2ax. Flags, an agent's own settings and a project's file come before these.

# Bounds connecting and each short call, never a stream or a long task. 0 is no bound.
timeout = \"30s\"

# How often a failed call is repeated when that is safe.
retries = 3

# How long a card stays fresh in `agent list`, `chat` and `mcp`. 0 fetches it every time.
card_ttl = \"5m\"
";

/// A length of time, written as `30s` or as a number of seconds.
#[derive(Clone, Copy)]
pub struct Period(pub Duration);

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub timeout: Option<Period>,
    pub retries: Option<u32>,
    pub card_ttl: Option<Period>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Project {
    timeout: Option<Period>,
    retries: Option<u32>,
    card_ttl: Option<Period>,
    agents: BTreeMap<String, Profile>,
}

pub fn path() -> Result<PathBuf, Failure> {
    Ok(home::config_folder()?.join("config.toml"))
}

impl Settings {
    pub const CARD_TTL: Duration = Duration::from_secs(300);
    pub const DEFAULT: Self = Self {
        timeout: Some(Period(Duration::from_secs(30))),
        retries: Some(3),
        card_ttl: Some(Period(Self::CARD_TTL)),
    };

    pub fn own() -> Result<Self, Failure> {
        // Without a home there are no settings, and `-u` still works.
        let Ok(path) = path() else { return Ok(Self::default()) };
        home::read(&path)?.map_or(Ok(Self::default()), |text| parse(&text, &path))
    }

    pub fn or(self, other: Self) -> Self {
        Self {
            timeout: self.timeout.or(other.timeout),
            retries: self.retries.or(other.retries),
            card_ttl: self.card_ttl.or(other.card_ttl),
        }
    }

    pub fn fill(self, given: Connection) -> Connection {
        Connection {
            timeout: given.timeout.or(self.timeout.map(|period| bound(period.0))),
            retries: given.retries.or(self.retries),
            card_ttl: given.card_ttl.or(self.card_ttl.map(|period| period.0)),
            ..given
        }
    }
}

pub fn project(path: &Path) -> Result<(Settings, Vec<Entry>), Failure> {
    let text = Input::up_to(MAX_PROJECT_BYTES).text_file(path)?;
    let Project { timeout, retries, card_ttl, agents } = parse(&text, path)?;
    let mut entries: Vec<Entry> = Vec::new();
    for (name, profile) in agents {
        let wrong = |why: &str| mistake(format_args!("{}, agent {name:?}", path.display()), why);
        registry::check_name(&name).map_err(|failure| wrong(&failure.message))?;
        if entries.iter().any(|entry| entry.is_named(&name)) {
            return Err(wrong("another agent's name differs from it only in case"));
        }
        let profile = profile.in_project(path.parent().unwrap_or(path)).map_err(|why| wrong(&why))?;
        entries.push(Entry { name, profile, project: Some(path.to_owned()), ..Entry::default() });
    }
    Ok((Settings { timeout, retries, card_ttl }, entries))
}

/// The line is named but not shown, since it may hold a secret.
pub fn parse<T: de::DeserializeOwned>(text: &str, path: &Path) -> Result<T, Failure> {
    toml_edit::de::from_str(text).map_err(|error| {
        let line = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default().split('\n').count();
        mistake(
            format_args!("{}, line {line}", path.display()),
            &without_values(error.message()).replace("field", "key"),
        )
    })
}

fn mistake(place: impl fmt::Display, why: &str) -> Failure {
    Failure::new(Exit::Usage, "config", format_args!("{place}: {why}"), "correct the file")
}

impl Serialize for Period {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.as_secs() {
            seconds @ 60.. if self.0.as_millis().is_multiple_of(60_000) => {
                serializer.collect_str(&format_args!("{}m", seconds / 60))
            }
            _ => serializer.collect_str(&format_args!("{}s", self.0.as_secs_f64())),
        }
    }
}

impl<'de> Deserialize<'de> for Period {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let given = serde_json::Value::deserialize(deserializer)?;
        length_of_time(&given.as_str().map_or_else(|| given.to_string(), str::to_owned))
            .map(Self)
            .map_err(de::Error::custom)
    }
}
