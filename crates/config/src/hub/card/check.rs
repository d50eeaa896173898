//! Finds the mistakes in a card file that is to be served.
//!
//! The parser of cards is lenient, since it must take whatever agents publish, and it keeps unknown
//! keys, since vendors add their own. Without this check, `skils` would pass for a vendor's field.

use std::collections::{BTreeMap, HashSet};

use a2ax_proto::AgentCard;
use serde_json::{json, value::RawValue};

use super::without_position;
use crate::{Mistake, text};

/// The objects of a card that its author fills in. The server writes the addresses and security.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Object {
    Card,
    Skill,
    Capabilities,
    Extension,
    Provider,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    Scalar,
    List,
    Object,
}

impl Shape {
    fn of(value: &RawValue) -> Self {
        match value.get().as_bytes().first() {
            Some(b'[') => Self::List,
            Some(b'{') => Self::Object,
            _ => Self::Scalar,
        }
    }
}

impl Object {
    fn keys(self) -> &'static [(&'static str, Shape)] {
        use Shape::{List, Object, Scalar};
        match self {
            Self::Card => &[
                ("name", Scalar),
                ("description", Scalar),
                ("version", Scalar),
                ("documentationUrl", Scalar),
                ("iconUrl", Scalar),
                ("provider", Object),
                ("capabilities", Object),
                ("defaultInputModes", List),
                ("defaultOutputModes", List),
                ("skills", List),
            ],
            Self::Skill => &[
                ("id", Scalar),
                ("name", Scalar),
                ("description", Scalar),
                ("tags", List),
                ("examples", List),
                ("inputModes", List),
                ("outputModes", List),
            ],
            Self::Capabilities => &[("extensions", List)],
            Self::Extension => &[("uri", Scalar), ("description", Scalar), ("required", Scalar), ("params", Object)],
            Self::Provider => &[("organization", Scalar), ("url", Scalar)],
        }
    }

    /// The kind of object that is under this key, alone or in a list.
    fn inner(self, key: &str) -> Option<(Self, Shape)> {
        match (self, key) {
            (Self::Card, "skills") => Some((Self::Skill, Shape::List)),
            (Self::Card, "capabilities") => Some((Self::Capabilities, Shape::Object)),
            (Self::Card, "provider") => Some((Self::Provider, Shape::Object)),
            (Self::Capabilities, "extensions") => Some((Self::Extension, Shape::List)),
            _ => None,
        }
    }

    /// What it is called, and the key that callers name it by.
    fn identity(self) -> Option<(&'static str, &'static str)> {
        match self {
            Self::Skill => Some(("skill", "id")),
            Self::Extension => Some(("extension", "uri")),
            _ => None,
        }
    }

    /// Checks one member by parsing a card that has only this member, a name and an address.
    fn read(self, key: &str, value: &RawValue) -> serde_json::Result<AgentCard> {
        let member = format!("{}: {value}", json!(key));
        let members = match self {
            Self::Card => member,
            Self::Skill => format!(r#""skills": [{{{member}}}]"#),
            Self::Capabilities => format!(r#""capabilities": {{{member}}}"#),
            Self::Extension => format!(r#""capabilities": {{"extensions": [{{{member}}}]}}"#),
            Self::Provider => format!(r#""provider": {{{member}}}"#),
        };
        serde_json::from_str(&format!(r#"{{{members}, "name": "any", "url": "/"}}"#))
    }
}

type Members<'a> = BTreeMap<String, &'a RawValue>;

/// Each mistake with its line, in the order of the text, which must be a JSON object.
pub fn mistakes(text: &str) -> Vec<Mistake> {
    let mut checker = Checker { text, identities: HashSet::new(), mistakes: Vec::new() };
    if let Ok(card) = serde_json::from_str(text) {
        checker.check(Object::Card, card);
    }
    checker.mistakes.sort();
    checker.mistakes
}

struct Checker<'a> {
    text: &'a str,
    identities: HashSet<(&'static str, String)>,
    mistakes: Vec<Mistake>,
}

impl<'a> Checker<'a> {
    fn check(&mut self, object: Object, whole: &'a RawValue) {
        let Ok(members) = serde_json::from_str::<Members<'a>>(whole.get()) else {
            return self.note(whole, "expected an object in braces".into());
        };
        for (key, value) in &members {
            self.check_member(object, key, value, &members);
        }
        let Some((noun, key)) = object.identity() else { return };
        let identity = members.get(key).and_then(|value| serde_json::from_str::<String>(value.get()).ok());
        match identity.filter(|identity| !identity.trim().is_empty()) {
            None => self.note(whole, format!("this {noun} has no {key:?}")),
            Some(identity) => {
                if !self.identities.insert((noun, identity.clone())) {
                    self.note(whole, format!("another {noun} has the {key} {identity:?} too"));
                }
            }
        }
    }

    fn check_member(&mut self, object: Object, key: &str, value: &'a RawValue, members: &Members<'_>) {
        if let Some(meant) = misspelled(object, key, Shape::of(value), members) {
            return self.note(value, format!("unknown key {key:?}; did you mean {meant:?}?"));
        }
        match object.inner(key).filter(|(_, shape)| *shape == Shape::of(value)) {
            Some((inner, Shape::List)) => {
                for item in serde_json::from_str::<Vec<&RawValue>>(value.get()).unwrap_or_default() {
                    self.check(inner, item);
                }
            }
            Some((inner, _)) => self.check(inner, value),
            None => {
                if let Err(error) = object.read(key, value) {
                    self.note(value, format!("{key:?}: {}", without_position(&error)));
                }
            }
        }
    }

    /// A borrowed `RawValue` is a slice of the text, so its address gives its place.
    fn note(&mut self, at: &RawValue, message: String) {
        let offset = at.get().as_ptr().addr().saturating_sub(self.text.as_ptr().addr());
        self.mistakes.push(Mistake { line: text::line_at(self.text, offset), message });
    }
}

/// The key of A2A that was meant: one that is spelled almost alike, takes this shape of value, and
/// is missing. Any other unknown key is a vendor's.
fn misspelled(object: Object, key: &str, shape: Shape, members: &Members<'_>) -> Option<&'static str> {
    const LONG_KEY: usize = 8;
    let is_known = object.keys().iter().any(|(known, _)| is_spelling_of(key, known));
    if is_known || key.starts_with(['_', '$', '@']) {
        return None;
    }
    let letters = key.trim().to_lowercase().replace(['_', '-'], "");
    for (known, known_shape) in object.keys() {
        let allowed_typos = if known.len() >= LONG_KEY { 2 } else { 1 };
        let is_alike = !key.starts_with("x-") && strsim::osa_distance(&letters, &known.to_lowercase()) <= allowed_typos;
        let is_missing = !members.keys().any(|present| is_spelling_of(present, known));
        if is_alike && is_missing && shape == *known_shape {
            return Some(known);
        }
    }
    None
}

/// The parser takes each key in snake_case too.
fn is_spelling_of(key: &str, known: &str) -> bool {
    key == known || key == heck::AsSnakeCase(known).to_string()
}
