//! How one JSON value differs from the one before. It knows nothing of A2A.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::Value;

/// One change. `path` leads to its place by keys and indexes, starting with the topic's index.
#[derive(Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Patch {
    #[cfg_attr(test, ts(type = "Array<string | number>"))]
    path: Vec<Value>,
    #[serde(flatten)]
    change: Change,
}

/// What a patch does at its place.
#[derive(Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum Change {
    /// Replaces the value.
    Set(#[cfg_attr(test, ts(type = "unknown"))] Value),
    /// Adds to the end of the string.
    Append(String),
    /// Builds the array anew.
    Arrange(Vec<Piece>),
}

/// A stretch of a new array.
#[derive(Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum Piece {
    /// The old items from the first index up to the second.
    Keep(usize, usize),
    /// A new item.
    Add(#[cfg_attr(test, ts(type = "unknown"))] Value),
}

/// Adds the patches that, applied in order, turn `old` into `new`.
pub fn diff(path: &mut Vec<Value>, old: &Value, new: &Value, patches: &mut Vec<Patch>) {
    let change = match (old, new) {
        _ if old == new => return,
        (Value::String(old), Value::String(new)) if new.starts_with(old) => Change::Append(new[old.len()..].into()),
        (Value::Object(old), Value::Object(new)) if old.keys().eq(new.keys()) => {
            for (old, (key, new)) in old.values().zip(new) {
                diff_at(key.as_str().into(), path, old, new, patches);
            }
            return;
        }
        (Value::Array(old), Value::Array(new)) => return diff_items(path, old, new, patches),
        _ => Change::Set(new.clone()),
    };
    patches.push(Patch { path: path.clone(), change });
}

fn diff_at(step: Value, path: &mut Vec<Value>, old: &Value, new: &Value, patches: &mut Vec<Patch>) {
    path.push(step);
    diff(path, old, new, patches);
    path.pop();
}

/// Matches each new item to an old one by its `id`, or by its index if it has none.
fn diff_items(path: &mut Vec<Value>, old: &[Value], new: &[Value], patches: &mut Vec<Patch>) {
    let places: HashMap<_, _> = old.iter().enumerate().filter_map(|(at, item)| Some((item.get("id")?, at))).collect();
    let origin = |(at, item): (usize, &Value)| match item.get("id") {
        id if old.get(at).is_some_and(|same| same.get("id") == id) => Some(at),
        id => places.get(id?).copied(),
    };
    let origins: Vec<_> = new.iter().enumerate().map(origin).collect();
    if !origins.iter().copied().eq((0..old.len()).map(Some)) {
        let mut pieces = Vec::new();
        for (origin, item) in origins.iter().zip(new) {
            match (*origin, pieces.last_mut()) {
                (Some(at), Some(Piece::Keep(_, end))) if *end == at => *end += 1,
                (Some(at), _) => pieces.push(Piece::Keep(at, at + 1)),
                (None, _) => pieces.push(Piece::Add(item.clone())),
            }
        }
        patches.push(Patch { path: path.clone(), change: Change::Arrange(pieces) });
    }
    for (at, (origin, item)) in origins.iter().zip(new).enumerate() {
        if let Some(origin) = *origin {
            diff_at(at.into(), path, &old[origin], item, patches);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The client's tests apply the same cases.
    #[test]
    fn each_shared_case_gives_its_patches() {
        let cases: Vec<Value> = serde_json::from_str(include_str!("patch_cases.json")).unwrap();
        assert!(!cases.is_empty());
        for case in cases {
            let mut patches = Vec::new();
            diff(&mut Vec::new(), &case["old"], &case["new"], &mut patches);
            assert_eq!(json!(patches), case["patches"], "{}", case["name"]);
        }
    }
}
