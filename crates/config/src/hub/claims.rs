//! The conditions that a hub's file puts on a token's claims.

use std::{borrow::Cow, collections::BTreeMap};

use a2ax_proto::Fields;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

/// The claims that a token must all have.
#[derive(Clone, Deserialize)]
#[serde(transparent)]
pub(super) struct Claims(BTreeMap<String, Wanted>);

#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "expected text, true, false or a table of claims")]
enum Wanted {
    Text(String),
    Flag(bool),
    Inside(Claims),
}

impl Claims {
    /// Whether it, or a table in it, asks for nothing.
    pub fn has_empty_table(&self) -> bool {
        let is_empty = |wanted: &Wanted| matches!(wanted, Wanted::Inside(inner) if inner.has_empty_table());
        self.0.is_empty() || self.0.values().any(is_empty)
    }

    pub fn are_in(&self, claims: &Fields) -> bool {
        self.0.iter().all(|(name, wanted)| wanted.is_at(name, claims))
    }
}

impl Wanted {
    /// A dot in `name` leads into an object, unless it is part of a claim's name, as in Auth0's
    /// `https://app.example/roles`.
    fn is_at(&self, name: &str, claims: &Fields) -> bool {
        if claims.get(name).is_some() {
            return self.is_value_of(name, claims);
        }
        let mut splits = name.match_indices('.').map(|(dot, _)| (&name[..dot], &name[dot + 1..]));
        splits.any(|(outer, rest)| claims.parse::<Fields>(outer).is_some_and(|inner| self.is_at(rest, &inner)))
    }

    fn is_value_of(&self, name: &str, claims: &Fields) -> bool {
        match self {
            Self::Text(text) => has_text(claims, name, text),
            Self::Flag(flag) => has_text(claims, name, &flag.to_string()),
            Self::Inside(wanted) => claims.parse::<Fields>(name).is_some_and(|inner| wanted.are_in(&inner)),
        }
    }
}

/// A claim may be the value or a list with it. Only scopes are listed in one text, with spaces between. Issuers
/// differ in whether a flag is a boolean or text, so either matches either.
fn has_text(claims: &Fields, name: &str, value: &str) -> bool {
    let in_text =
        |text: String| text == value || (matches!(name, "scope" | "scp") && text.split(' ').any(|one| one == value));
    claims.parse(name).is_some_and(in_text)
        || claims.parse::<bool>(name).is_some_and(|flag| flag.to_string() == value)
        || claims.parse::<Vec<String>>(name).is_some_and(|all| all.iter().any(|one| one == value))
}

impl JsonSchema for Claims {
    fn schema_name() -> Cow<'static, str> {
        "Claims".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let value = json_schema!({"type": ["string", "boolean", "object"]});
        json_schema!({"title": "table of claims", "type": "object", "additionalProperties": value})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn claims_match_in_the_shapes_that_issuers_give_them() {
        let cases = [
            (r#"roles = "op""#, r#"{"roles": ["a", "op"]}"#, true),
            (r#"roles = "op""#, r#"{"roles": "a op"}"#, false),
            (r#"scope = "op""#, r#"{"scope": "a op"}"#, true),
            (r#"scp = "op""#, r#"{"scp": ["a", "op"]}"#, true),
            (r#"realm_access.roles = "op""#, r#"{"realm_access": {"roles": ["op"]}}"#, true),
            (r#""realm_access.roles" = "op""#, r#"{"realm_access": {"roles": ["op"]}}"#, true),
            (r#"realm_access.roles = "op""#, r#"{"realm_access": {"roles": ["user"]}, "roles": ["op"]}"#, false),
            (r#"realm_access.roles = "op""#, r#"{"realm_access": "op"}"#, false),
            (r#""resource_access.my.app.roles" = "op""#, r#"{"resource_access": {"my.app": {"roles": ["op"]}}}"#, true),
            (r#"resource_access.hub.roles = "op""#, r#"{"resource_access": {"other": {"roles": ["op"]}}}"#, false),
            (r#""https://app.example/roles" = "op""#, r#"{"https://app.example/roles": ["op"]}"#, true),
            (r#""cognito:groups" = "op""#, r#"{"cognito:groups": ["op"]}"#, true),
            ("admin = true", r#"{"admin": true}"#, true),
            ("admin = true", r#"{"admin": "true"}"#, true),
            (r#"admin = "true""#, r#"{"admin": true}"#, true),
            ("admin = true", r#"{"admin": false}"#, false),
            ("admin = false", "{}", false),
            ("a = 'x'\nb = 'y'", r#"{"a": "x"}"#, false),
        ];
        for (wanted, token, expected) in cases {
            let claims: Claims = toml::from_str(wanted).unwrap();
            assert_eq!(claims.are_in(&serde_json::from_str(token).unwrap()), expected, "{wanted} in {token}");
        }
    }
}
