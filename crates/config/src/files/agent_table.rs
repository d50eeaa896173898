//! Reads the `[agents.NAME]` tables that a project's file and a hub's file both have.

use super::document::{Document, KeyPath};
use crate::{
    AgentConfig, CredentialsConfig,
    agent::{CredentialKeys, SecretSlot},
    schema::keys_of,
};

/// The keys that only one of the two files has. They show when a file was given to the wrong command.
pub(crate) struct FileKindHints {
    pub of_project: bool,
    pub of_hub: bool,
}

impl FileKindHints {
    pub fn in_document(document: &Document<'_>) -> Self {
        let agents = KeyPath::of("agents");
        let names = document.keys(&agents);
        let at_top = |keys: &[&str]| keys.iter().any(|key| document.has(&KeyPath::of(key)));
        let in_an_agent = |key: &str| names.iter().any(|name| document.has(&agents.join(name).join(key)));
        Self {
            of_project: at_top(&["timeout", "retries", "card_ttl"]) || in_an_agent("url"),
            of_hub: at_top(&["server", "tls", "limits", "jwt", "notifications", "callers", "operators"])
                || in_an_agent("upstream")
                || in_an_agent("command"),
        }
    }
}

/// Reads an [`AgentConfig`] from each table.
///
/// A table is read in groups of keys. serde's `flatten` would read it at once, but it buffers the values, and so
/// forgets which key a mistake is in.
pub(crate) struct AgentTables {
    connection_keys: Vec<String>,
    credential_keys: Vec<String>,
    /// The keys that this kind of file has beside those of an `AgentConfig`.
    other_keys: Vec<String>,
}

impl AgentTables {
    pub fn new(other_keys: Vec<String>) -> Self {
        Self { connection_keys: keys_of::<AgentConfig>(), credential_keys: keys_of::<CredentialKeys>(), other_keys }
    }

    pub fn is_connection_key(&self, key: &str) -> bool {
        self.connection_keys.iter().any(|known| known == key)
    }

    /// Each agent's name and table. Unknown keys in them are noted as mistakes.
    pub fn list(&self, document: &mut Document<'_>) -> Vec<(String, KeyPath)> {
        let agents = KeyPath::of("agents");
        if document.has(&agents) && !document.is_table(&agents) {
            document.note(&agents, "expected a table for each agent, as in [agents.NAME]");
        }
        let mut tables = Vec::new();
        for name in document.keys(&agents) {
            let table = agents.join(&name);
            if document.is_table(&table) {
                self.note_unknown_keys(document, &table);
                tables.push((name, table));
            } else {
                document.note(&table, "expected a table, as in [agents.NAME]");
            }
        }
        tables
    }

    /// The connection settings in one table, with relative paths starting from the file's folder.
    pub fn read(&self, document: &mut Document<'_>, table: &KeyPath) -> AgentConfig {
        let is_credential = |key: &str| self.credential_keys.iter().any(|known| known == key);
        let mut config: AgentConfig = document.read(table, |key| self.is_connection_key(key) && !is_credential(key));
        config.credentials = document.read::<CredentialsConfig>(table, is_credential);
        config.rebase(document.folder());
        config
    }

    /// Where a secret is written, in whichever of its spellings the table uses.
    pub fn path_of_secret(document: &Document<'_>, table: &KeyPath, slot: &SecretSlot) -> KeyPath {
        let (key, variable_key) = slot.keys();
        let mut spellings = vec![table.join(key), table.join(variable_key)];
        match slot {
            SecretSlot::Header(name) => spellings = spellings.iter().map(|path| path.join(name)).collect(),
            SecretSlot::OAuthClientSecret => spellings.push(table.join("oauth").join("client_secret")),
            SecretSlot::Bearer | SecretSlot::ApiKey => {}
        }
        spellings.into_iter().find(|path| document.has(path)).unwrap_or_else(|| table.join(key))
    }

    fn note_unknown_keys(&self, document: &mut Document<'_>, table: &KeyPath) {
        const MOST_TYPOS: usize = 2;
        for key in document.keys(table) {
            let known = self.connection_keys.iter().chain(&self.other_keys);
            let nearest = known.map(|known| (strsim::osa_distance(known, &key), known)).min();
            let message = match nearest {
                Some((0, _)) => continue,
                Some((..=MOST_TYPOS, meant)) => format!("unknown key `{key}`; did you mean `{meant}`?"),
                _ => format!("unknown key `{key}`"),
            };
            document.note_unknown_key(table, &key, message);
        }
    }
}
