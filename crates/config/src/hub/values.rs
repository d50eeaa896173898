//! The kinds of value that only a hub's file has, and how that file's secrets are read.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

use crate::{
    Secret,
    files::{Document, KeyPath},
    secret::HOW_TO_WRITE_A_SECRET,
};

/// A value that may stand in the file as text, but can also be kept out of it as a secret.
#[derive(Clone, PartialEq)]
pub(crate) struct TextOrSecret(pub Secret);

/// One secret or a list of them. A list lets a caller use the old secret and the new one for a while.
pub(super) struct Secrets(pub Vec<Secret>);

/// Reads a secret that must not stand in the file itself. `None` means that a mistake was noted.
pub(super) fn read_secret(secret: &Secret, at: &KeyPath, document: &mut Document<'_>) -> Option<String> {
    if let Secret::Literal(_) = secret {
        document.note(at, HOW_TO_WRITE_A_SECRET);
        return None;
    }
    document.check(at, secret.read())
}

impl TextOrSecret {
    /// Text is given as it stands, with its white space.
    pub(super) fn read(&self, at: &KeyPath, document: &mut Document<'_>) -> Option<String> {
        let mut secret = match &self.0 {
            Secret::Literal(text) => return Some(text.clone()),
            other => other.clone(),
        };
        secret.rebase(document.folder());
        read_secret(&secret, at, document)
    }
}

impl<'de> Deserialize<'de> for TextOrSecret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let wrong_form = || de::Error::custom(r#"expected text in quotes, { env = "NAME" } or { file = "PATH" }"#);
        Secret::from_value(Value::deserialize(deserializer)?).map(Self).ok_or_else(wrong_form)
    }
}

impl<'de> Deserialize<'de> for Secrets {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let values = match Value::deserialize(deserializer)? {
            Value::Array(values) => values,
            one => vec![one],
        };
        let secrets: Option<Vec<_>> = values.into_iter().map(Secret::from_value).collect();
        secrets.map(Self).ok_or_else(|| de::Error::custom(HOW_TO_WRITE_A_SECRET))
    }
}

impl JsonSchema for TextOrSecret {
    fn schema_name() -> Cow<'static, str> {
        "TextOrSecret".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"title": "text or secret", "oneOf": [{"type": "string"}, generator.subschema_for::<Secret>()]})
    }
}

impl JsonSchema for Secrets {
    fn schema_name() -> Cow<'static, str> {
        "Secrets".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let forms = [generator.subschema_for::<Secret>(), generator.subschema_for::<Vec<Secret>>()];
        json_schema!({"title": "secret or list of secrets", "oneOf": forms})
    }
}
