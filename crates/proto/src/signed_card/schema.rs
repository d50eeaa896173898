//! The fields of a card in A2A 1.0's protobuf schema, and which of them a signature covers when they are empty.

use serde_json::{Map, Value};

use self::{
    Presence::{Always, UnlessDefault},
    Shape::{Any, ListOf, MapOf, Message},
};

#[derive(Clone, Copy)]
enum Shape {
    /// A scalar, a list or map of them, or free JSON. It is kept whole.
    Any,
    Message(&'static [Field]),
    ListOf(&'static Shape),
    MapOf(&'static Shape),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Presence {
    /// It is required, marked `optional` or a message, so it counts whenever it is there.
    Always,
    /// `""`, `false`, `[]` and `{}` mean that it is not set.
    UnlessDefault,
}

type Field = (&'static str, Presence, Shape);

const CARD: Shape = Message(&[
    ("name", Always, Any),
    ("description", Always, Any),
    ("supportedInterfaces", Always, ListOf(&INTERFACE)),
    ("provider", Always, Message(&[("url", Always, Any), ("organization", Always, Any)])),
    ("version", Always, Any),
    ("documentationUrl", Always, Any),
    ("capabilities", Always, CAPABILITIES),
    ("securitySchemes", UnlessDefault, MapOf(&SCHEME)),
    ("securityRequirements", UnlessDefault, ListOf(&REQUIREMENT)),
    ("defaultInputModes", Always, Any),
    ("defaultOutputModes", Always, Any),
    ("skills", Always, ListOf(&SKILL)),
    ("iconUrl", Always, Any),
]);

const INTERFACE: Shape = Message(&[
    ("url", Always, Any),
    ("protocolBinding", Always, Any),
    ("tenant", UnlessDefault, Any),
    ("protocolVersion", Always, Any),
]);

const CAPABILITIES: Shape = Message(&[
    ("streaming", Always, Any),
    ("pushNotifications", Always, Any),
    ("extensions", UnlessDefault, ListOf(&EXTENSION)),
    ("extendedAgentCard", Always, Any),
]);

const EXTENSION: Shape =
    Message(&[("uri", UnlessDefault, Any), DESCRIPTION, ("required", UnlessDefault, Any), ("params", Always, Any)]);

const SKILL: Shape = Message(&[
    ("id", Always, Any),
    ("name", Always, Any),
    ("description", Always, Any),
    ("tags", Always, Any),
    ("examples", UnlessDefault, Any),
    ("inputModes", UnlessDefault, Any),
    ("outputModes", UnlessDefault, Any),
    ("securityRequirements", UnlessDefault, ListOf(&REQUIREMENT)),
]);

const REQUIREMENT: Shape = Message(&[("schemes", UnlessDefault, MapOf(&Message(&[("list", UnlessDefault, Any)])))]);

const SCHEME: Shape = Message(&[
    ("apiKeySecurityScheme", Always, Message(&[DESCRIPTION, ("location", Always, Any), ("name", Always, Any)])),
    (
        "httpAuthSecurityScheme",
        Always,
        Message(&[DESCRIPTION, ("scheme", Always, Any), ("bearerFormat", UnlessDefault, Any)]),
    ),
    (
        "oauth2SecurityScheme",
        Always,
        Message(&[DESCRIPTION, ("flows", Always, FLOWS), ("oauth2MetadataUrl", UnlessDefault, Any)]),
    ),
    ("openIdConnectSecurityScheme", Always, Message(&[DESCRIPTION, ("openIdConnectUrl", Always, Any)])),
    ("mtlsSecurityScheme", Always, Message(&[DESCRIPTION])),
]);

const FLOWS: Shape = Message(&[
    (
        "authorizationCode",
        Always,
        Message(&[
            ("authorizationUrl", Always, Any),
            TOKEN_URL,
            REFRESH_URL,
            SCOPES,
            ("pkceRequired", UnlessDefault, Any),
        ]),
    ),
    ("clientCredentials", Always, Message(&[TOKEN_URL, REFRESH_URL, SCOPES])),
    ("deviceCode", Always, Message(&[("deviceAuthorizationUrl", Always, Any), TOKEN_URL, REFRESH_URL, SCOPES])),
    // The deprecated flows have no required fields.
    (
        "implicit",
        Always,
        Message(&[("authorizationUrl", UnlessDefault, Any), REFRESH_URL, ("scopes", UnlessDefault, Any)]),
    ),
    ("password", Always, Message(&[("tokenUrl", UnlessDefault, Any), REFRESH_URL, ("scopes", UnlessDefault, Any)])),
]);

const DESCRIPTION: Field = ("description", UnlessDefault, Any);
const TOKEN_URL: Field = ("tokenUrl", Always, Any);
const REFRESH_URL: Field = ("refreshUrl", UnlessDefault, Any);
const SCOPES: Field = ("scopes", Always, Any);

/// The card without the fields that the schema lacks, and without those that are not set.
pub(super) fn known_fields(card: &Value) -> Value {
    project(card, CARD)
}

fn project(value: &Value, shape: Shape) -> Value {
    match (shape, value) {
        (Message(fields), Value::Object(given)) => {
            let mut kept = Map::new();
            for &(name, presence, shape) in fields {
                // ProtoJSON reads a field by its name in the schema too.
                let Some(member) = given.get(name).or_else(|| given.get(&snake_case(name))) else { continue };
                let is_set = !member.is_null() && (presence == Always || !is_default(member));
                if is_set {
                    kept.insert(name.to_owned(), project(member, shape));
                }
            }
            Value::Object(kept)
        }
        (ListOf(shape), Value::Array(items)) => items.iter().map(|item| project(item, *shape)).collect(),
        (MapOf(shape), Value::Object(entries)) => {
            Value::Object(entries.iter().map(|(key, entry)| (key.clone(), project(entry, *shape))).collect())
        }
        // A value of the wrong type stays in the payload, so it passes only if it was signed so.
        _ => value.clone(),
    }
}

fn is_default(value: &Value) -> bool {
    match value {
        Value::Bool(is_on) => !is_on,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
        Value::Null | Value::Number(_) => false,
    }
}

fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    for letter in name.chars() {
        if letter.is_ascii_uppercase() {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase());
    }
    snake
}
