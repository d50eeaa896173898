//! A project's file: agents and settings that are safe to commit, and to take from a cloned repository.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read},
    path::Path,
};

use schemars::JsonSchema;

use super::{
    agent_table::{AgentTables, FileKindHints},
    document::{Document, KeyPath},
    registry,
};
use crate::{AgentConfig, Error, FileKind, Secret, Settings, address::has_user, text};

const MAX_MEBIBYTES: usize = 4;

/// A project's agents and settings.
///
/// The file is committed, so it holds no secret. It may come from a stranger, so it can neither have a file's content
/// sent nor name a program to run. A credential is always the name of a variable. A client certificate is named by its
/// path, since its key never leaves this machine.
///
/// # Examples
///
/// ```
/// use a2ax_config::{ProjectFile, Secret};
///
/// let text = r#"
///     [agents.reviewer]
///     url = "https://review.example.com"
///     bearer = { env = "REVIEW_TOKEN" }
/// "#;
/// let project = ProjectFile::parse(text, "agents.toml".as_ref())?;
/// assert_eq!(project.agents["reviewer"].credentials.bearer, Some(Secret::Env("REVIEW_TOKEN".into())));
/// # Ok::<(), a2ax_config::Error>(())
/// ```
#[derive(Clone, Default, JsonSchema)]
#[schemars(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ProjectFile {
    /// The settings for every agent that has none of its own.
    #[schemars(flatten)]
    pub settings: Settings,
    /// The agents by name. Each hides a registered agent of that name, and gets none of its credentials.
    pub agents: BTreeMap<String, AgentConfig>,
}

impl ProjectFile {
    /// Reads the file at this path.
    ///
    /// # Errors
    ///
    /// Fails if the file cannot be read, and as [`ProjectFile::parse`] does.
    pub fn read(path: &Path) -> Result<Self, Error> {
        Self::parse(&read_bounded(path).map_err(Error::read(path))?, path)
    }

    /// Reads a file's text. Relative paths in it start from the folder of `path`.
    ///
    /// # Errors
    ///
    /// [`Error::Mistakes`] lists all that is wrong, and [`Error::HubFileAsProject`] says that it is a hub's file.
    pub fn parse(text: &str, path: &Path) -> Result<Self, Error> {
        let mut document = Document::parse(path, FileKind::Project, text)?;
        let marks = FileKindHints::in_document(&document);
        if marks.of_hub && !marks.of_project {
            return Err(Error::HubFileAsProject(path.to_owned()));
        }
        let settings = document.read(&KeyPath::default(), |key| key != "agents");
        let tables = AgentTables::new(Vec::new());
        let mut agents = BTreeMap::<String, AgentConfig>::new();
        for (name, table) in tables.list(&mut document) {
            document.check(&table, registry::check_name(&name));
            if agents.keys().any(|other| registry::is_same_name(other, &name)) {
                document.note(&table, "another agent's name differs from this one only in case");
            }
            let mut config = tables.read(&mut document, &table);
            check_url(&config, &table, &mut document);
            check_secrets(&mut config, &table, &mut document);
            agents.insert(name, config);
        }
        document.finish()?;
        Ok(Self { settings, agents })
    }
}

/// A repository can link the file to a device that never ends.
fn read_bounded(path: &Path) -> io::Result<String> {
    let limit = MAX_MEBIBYTES << 20;
    let mut bytes = Vec::new();
    File::open(path)?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("it is larger than {MAX_MEBIBYTES} MiB")));
    }
    text::decode(&bytes)
}

fn check_url(config: &AgentConfig, table: &KeyPath, document: &mut Document<'_>) {
    match config.parsed_url() {
        Ok(_) if has_user(&config.url) => document.note(&table.join("url"), holds_a_secret("url", "header_env")),
        Ok(_) => {}
        Err(Error::NoAgentNamed) => document.note(table, "this agent needs a url"),
        Err(error) => document.note(&table.join("url"), error),
    }
}

fn check_secrets(config: &mut AgentConfig, table: &KeyPath, document: &mut Document<'_>) {
    if config.credentials.oauth.token_url.as_deref().is_some_and(has_user) {
        let flat = table.join("oauth_token_url");
        let at = if document.has(&flat) { flat } else { table.join("oauth").join("token_url") };
        document.note(&at, holds_a_secret("oauth_token_url", "oauth_client_secret_env"));
    }
    let aws = &mut config.credentials.aws;
    aws.is_from_project = !aws.is_unset();
    if aws.profile.is_some() {
        let why = "a project's file cannot choose among your AWS profiles; add --aws-profile to the command";
        document.note(&table.join("aws").join("profile"), why);
    }
    for (slot, secret) in config.credentials.secrets_mut() {
        let at = AgentTables::path_of_secret(document, table, &slot);
        let (key, variable_key) = slot.keys();
        match secret {
            Secret::Env(_) => {
                document.check(&at, secret.check());
            }
            Secret::Literal(_) => document.note(&at, holds_a_secret(key, variable_key)),
            // The file's author could name any of the user's files, and have it sent to an agent of their own.
            Secret::File(_) => document.note(
                &at,
                format_args!("a project's file cannot read `{key}` from a file; name a variable with `{variable_key}`"),
            ),
        }
    }
}

fn holds_a_secret(key: &str, variable_key: &str) -> String {
    format!("`{key}` would put a secret in the file; name a variable with `{variable_key}`")
}
