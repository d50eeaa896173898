//! JSON Schemas of the files that people write, so that an editor can complete and check them.
//!
//! They are made from the types that read the files, and each doc comment becomes a description.

use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::Value;

use crate::ProjectFile;

/// The schema of a project's file.
///
/// # Examples
///
/// ```
/// let schema = a2ax_config::schema::project();
/// assert_eq!(schema["properties"]["retries"]["default"], 3);
/// ```
pub fn project() -> Value {
    let mut schema = generate::<ProjectFile>("A project's file for a2ax", |schema| {
        if schema.get("title").is_some_and(|title| title == "secret") {
            remove_property(schema.pointer_mut("/properties"), "file");
        }
    });
    if let Some(agent) = schema.pointer_mut("/properties/agents/additionalProperties") {
        agent["required"] = ["url"].into();
    }
    schema
}

/// The schema of a hub's file.
#[cfg(feature = "hub")]
pub fn hub() -> Value {
    let mut schema = generate::<crate::hub::HubFile>("A hub's file for a2ax", |_| ());
    if let Some(agent) = schema.pointer_mut("/properties/agents/additionalProperties") {
        for key in crate::hub::KEYS_NOT_FOR_UPSTREAMS {
            remove_property(agent.get_mut("properties"), key);
        }
        agent["oneOf"] = serde_json::json!([{"required": ["upstream"]}, {"required": ["command"]}]);
    }
    schema
}

/// The keys that a table of this type takes.
pub(crate) fn keys_of<T: JsonSchema>() -> Vec<String> {
    let schema = schemars::schema_for!(T);
    let properties = schema.get("properties").and_then(Value::as_object);
    properties.into_iter().flatten().map(|(key, _)| key.clone()).collect()
}

/// The schema is in draft 7 and has no references, so that the simplest validator can use it.
fn generate<T: JsonSchema>(title: &str, adjust: fn(&mut Schema)) -> Value {
    let mut settings = SchemaSettings::draft07();
    settings.inline_subschemas = true;
    let settings = settings.with_transform(RecursiveTransform(for_toml)).with_transform(RecursiveTransform(adjust));
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.insert("title".into(), title.into());
    schema.remove("description");
    schema.to_value()
}

/// TOML has no null, so an optional key is one that may be absent. A description becomes one line.
fn for_toml(schema: &mut Schema) {
    if let Some(Value::Array(forms)) = schema.get("anyOf")
        && let [Value::Object(present), absent] = forms.as_slice()
        && absent["type"] == "null"
    {
        let present = present.clone();
        schema.remove("anyOf");
        for (keyword, value) in present {
            schema.ensure_object().entry(keyword).or_insert(value);
        }
    }
    if let Some(Value::Array(types)) = schema.get_mut("type") {
        types.retain(|name| name != "null");
        if let [only] = types.as_slice() {
            let only = only.clone();
            schema.insert("type".into(), only);
        }
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if schema.get("default").is_some_and(|default| default.is_null() || default.is_object()) {
        schema.remove("default");
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
    // These name Rust's integer types, which validators do not know.
    schema.remove("format");
}

fn remove_property(properties: Option<&mut Value>, key: &str) {
    if let Some(Value::Object(properties)) = properties {
        properties.remove(key);
    }
}
