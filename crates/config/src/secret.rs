//! Where a credential is: in the setting itself, in a variable or in a file.

use std::{
    borrow::Cow,
    env, fmt, io,
    path::{Path, PathBuf},
};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser::SerializeMap};
use serde_json::Value;

use crate::text;

/// A credential, or the place to read it from each time that a client is built.
///
/// It is written as text, as `{ env = "NAME" }` or as `{ file = "PATH" }`. The registry takes all three. A hub's
/// file takes no literal, and a project's file takes only a variable. `Debug` never shows a literal.
///
/// # Examples
///
/// ```
/// use a2ax_config::Secret;
///
/// let secret: Secret = serde_json::from_str(r#"{"env": "REVIEW_TOKEN"}"#)?;
/// assert_eq!(secret, Secret::Env("REVIEW_TOKEN".into()));
/// assert_eq!(Secret::Literal(" hunter2\n".into()).read()?, "hunter2");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Secret {
    /// The secret itself.
    Literal(String),
    /// The name of an environment variable that holds it.
    Env(String),
    /// A file that holds it.
    File(PathBuf),
}

/// Why a [`Secret`] cannot be read. The text never holds the secret.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SecretError {
    /// The name is not quoted, because it may be the secret itself.
    #[error("a variable's name may hold only letters, digits and _")]
    InvalidVariableName,
    /// The variable has no value.
    #[error("the variable {0} is not set, or is not UTF-8")]
    UnsetVariable(String),
    /// The variable is blank.
    #[error("the variable {0} is empty")]
    EmptyVariable(String),
    /// The file cannot be read as text.
    #[error("cannot read {}: {source}", path.display())]
    UnreadableFile {
        /// The file.
        path: PathBuf,
        /// Why not.
        source: io::Error,
    },
    /// The file is blank.
    #[error("the file {} is empty", .0.display())]
    EmptyFile(PathBuf),
}

impl Secret {
    /// The secret's value, without the white space around it.
    ///
    /// # Errors
    ///
    /// Fails if the variable or the file is missing or blank.
    pub fn read(&self) -> Result<String, SecretError> {
        self.check()?;
        match self {
            Self::Literal(value) => Ok(value.trim().to_owned()),
            Self::Env(name) => {
                let name = name.trim();
                let value = env::var(name).ok().ok_or_else(|| SecretError::UnsetVariable(name.to_owned()))?;
                unless_blank(&value).ok_or_else(|| SecretError::EmptyVariable(name.to_owned()))
            }
            Self::File(path) => {
                let unreadable = |source| SecretError::UnreadableFile { path: path.clone(), source };
                let value = text::read(path).map_err(unreadable)?;
                unless_blank(&value).ok_or_else(|| SecretError::EmptyFile(path.clone()))
            }
        }
    }

    /// Checks what can be checked without reading the secret.
    pub(crate) fn check(&self) -> Result<(), SecretError> {
        let Self::Env(name) = self else { return Ok(()) };
        let name = name.trim();
        if name.is_empty() || !name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_') {
            return Err(SecretError::InvalidVariableName);
        }
        Ok(())
    }

    /// Makes a relative path start from this folder.
    pub(crate) fn rebase(&mut self, folder: &Path) {
        if let Self::File(path) = self {
            *path = folder.join(&*path);
        }
    }

    /// Goes through a JSON value, because serde's own errors would quote what they found.
    pub(crate) fn from_value(value: Value) -> Option<Self> {
        let table = match value {
            Value::String(text) => return Some(Self::Literal(text)),
            Value::Object(table) if table.len() == 1 => table,
            _ => return None,
        };
        let (kind, place) = table.iter().next()?;
        let place = place.as_str()?.trim();
        match kind.as_str() {
            "env" => Some(Self::Env(place.to_owned())),
            "file" => Some(Self::File(place.into())),
            _ => None,
        }
    }
}

/// What a file is told whose secret has the wrong form.
pub(crate) const HOW_TO_WRITE_A_SECRET: &str =
    r#"a secret must be { env = "NAME" } or, in a hub's file, { file = "PATH" }, so that it stays out of this file"#;

fn unless_blank(value: &str) -> Option<String> {
    let value = value.trim_start_matches('\u{feff}').trim();
    if value.is_empty() { None } else { Some(value.to_owned()) }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Literal(_) => f.write_str("Literal([redacted])"),
            Self::Env(name) => f.debug_tuple("Env").field(name).finish(),
            Self::File(path) => f.debug_tuple("File").field(path).finish(),
        }
    }
}

impl Serialize for Secret {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        fn table<S: Serializer>(serializer: S, kind: &str, place: &impl Serialize) -> Result<S::Ok, S::Error> {
            let mut table = serializer.serialize_map(Some(1))?;
            table.serialize_entry(kind, place)?;
            table.end()
        }
        match self {
            Self::Literal(value) => serializer.serialize_str(value),
            Self::Env(name) => table(serializer, "env", name),
            Self::File(path) => table(serializer, "file", path),
        }
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_value(Value::deserialize(deserializer)?).ok_or_else(|| de::Error::custom(HOW_TO_WRITE_A_SECRET))
    }
}

/// The schema leaves out a literal, which no file that people edit may hold.
impl JsonSchema for Secret {
    fn schema_name() -> Cow<'static, str> {
        "Secret".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "title": "secret",
            "type": "object",
            "properties": {
                "env": {"description": "The environment variable that holds the secret.", "type": "string"},
                "file": {"description": "The file that holds the secret.", "type": "string"},
            },
            "additionalProperties": false,
            "minProperties": 1,
            "maxProperties": 1,
        })
    }
}
