//! The user's `config.toml`: settings for every agent that has none of its own.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml_edit::DocumentMut;

use super::document::{Document, KeyPath};
use crate::{AgentConfig, Error, FileKind, Period, folders};

/// What the file holds before its first change.
const TEMPLATE: &str = "\
# Settings of a2ax. Flags, an agent's own settings and a project's file come before these.

# Bounds connecting and each short call, never a stream or a long task. 0 is no bound.
timeout = \"30s\"

# How often a failed call is repeated when that is safe.
retries = 3

# How long a card stays fresh in `agent list`, `chat` and `mcp`. 0 fetches it every time.
card_ttl = \"5m\"
";

/// The settings that can be given for all agents at once, by the user or by a project.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    /// The bound on connecting and on each short call, never on a stream or a long task. Zero is no bound.
    #[schemars(extend("default" = Settings::DEFAULT.timeout))]
    pub timeout: Option<Period>,
    /// How often a failed call is repeated when that is safe.
    #[schemars(extend("default" = Settings::DEFAULT.retries))]
    pub retries: Option<u32>,
    /// How long a card stays fresh in `agent list`, `chat` and `mcp`. Zero fetches it every time.
    #[schemars(extend("default" = Settings::DEFAULT.card_ttl))]
    pub card_ttl: Option<Period>,
}

impl Settings {
    /// What holds when nothing is set.
    pub const DEFAULT: Self = Self {
        timeout: Some(Period(Duration::from_secs(30))),
        retries: Some(3),
        card_ttl: Some(Period(Duration::from_secs(300))),
    };

    /// Where the user's settings are. The file may not exist.
    ///
    /// # Errors
    ///
    /// Fails if the user has no home folder.
    pub fn path() -> Result<PathBuf, Error> {
        Ok(folders::settings()?.join("config.toml"))
    }

    /// The user's own settings. There are none without a home folder, so that an address can still be called.
    pub(crate) fn read() -> Result<Self, Error> {
        let Ok(path) = Self::path() else { return Ok(Self::default()) };
        Self::parse(&folders::read(&path)?.unwrap_or_default(), &path)
    }

    /// Changes one of the user's settings, and keeps the comments in the file.
    pub(crate) fn write(key: &str, mut value: toml_edit::Value) -> Result<(), Error> {
        let path = Self::path()?;
        folders::rewrite(&path, |text| {
            let text = text.unwrap_or_else(|| TEMPLATE.to_owned());
            // This reports broken syntax without quoting the line, as the editor's own error would.
            Document::parse(&path, FileKind::Settings, &text)?;
            let unparsed = |error| Error::read(&path)(std::io::Error::other(error));
            let mut editor: DocumentMut = text.parse().map_err(unparsed)?;
            if let Some(old) = editor.get(key).and_then(|old| old.as_value()) {
                *value.decor_mut() = old.decor().clone();
            }
            editor[key] = value.into();
            let text = editor.to_string();
            Self::parse(&text, &path)?;
            Ok(text)
        })
    }

    fn parse(text: &str, path: &Path) -> Result<Self, Error> {
        let mut document = Document::parse(path, FileKind::Settings, text)?;
        let settings = document.read(&KeyPath::default(), |_| true);
        document.finish()?;
        Ok(settings)
    }

    pub(crate) fn of(config: &AgentConfig) -> Self {
        Self { timeout: config.timeout, retries: config.retries, card_ttl: config.card_ttl }
    }

    pub(crate) fn merge(self, fallback: Self) -> Self {
        Self {
            timeout: self.timeout.or(fallback.timeout),
            retries: self.retries.or(fallback.retries),
            card_ttl: self.card_ttl.or(fallback.card_ttl),
        }
    }

    /// Gives an agent the settings that it lacks.
    pub(crate) fn apply_defaults(self, config: AgentConfig) -> AgentConfig {
        let Self { timeout, retries, card_ttl } = Self::of(&config).merge(self);
        AgentConfig { timeout, retries, card_ttl, ..config }
    }
}
