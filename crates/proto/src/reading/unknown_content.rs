//! Content in a shape that A2A does not have. It is given as text if it plainly is text, and as JSON
//! otherwise, so that it is never passed over in silence.

use crate::{Fields, Json};

/// Where other protocols, and SDKs that dump their own objects, keep text.
const TEXT_KEYS: [&str; 8] = ["text", "content", "markdown", "value", "output", "result", "response", "answer"];
/// The ends of keys that servers add for their own bookkeeping.
const BOOKKEEPING: [&str; 14] = [
    "id",
    "ids",
    "created",
    "createdat",
    "updated",
    "updatedat",
    "modified",
    "time",
    "timestamp",
    "version",
    "usage",
    "kind",
    "type",
    "index",
];

pub(super) fn text_in(unknown: &Fields) -> Option<String> {
    if unknown.is_empty() {
        return None;
    }
    let direct = |fields: &Fields| TEXT_KEYS.iter().find_map(|key| fields.parse::<String>(key));
    // a2a-sdk 0.3 for Python wraps a part in `root`, which a careless server passes on.
    let text = direct(unknown).or_else(|| direct(&unknown.parse("root")?));
    text.filter(|text| !text.is_empty())
}

/// The members that may be content, as one JSON object.
pub(super) fn content_in(unknown: &Fields) -> Option<String> {
    let content: Fields = unknown
        .iter()
        .filter(|(key, value)| may_be_content(key, value))
        .map(|(key, value)| (key, value.clone()))
        .collect();
    (!content.is_empty()).then(|| Json::of(&content).to_string())
}

fn may_be_content(key: &str, value: &Json) -> bool {
    let is_empty = matches!(value.as_str(), "null" | "\"\"" | "[]" | "{}");
    if TEXT_KEYS.contains(&key) {
        return !is_empty;
    }
    let plain_key = key.to_ascii_lowercase().replace(['_', '-'], "");
    let is_bookkeeping = BOOKKEEPING.iter().any(|ending| plain_key.ends_with(ending));
    !is_empty && !is_bookkeeping && value.as_str().starts_with(['"', '[', '{'])
}

/// @voltagent/a2a-server 2.0 completes a task whose model stopped for a tool that needs approval, and
/// says so only here.
pub(super) fn early_finish(metadata: &Fields) -> Option<String> {
    const KEY: &str = "finishReason";
    let reason = metadata.parse::<String>(KEY).filter(|reason| reason != "stop")?;
    Some(Json::of(&Fields::from_iter([(KEY, reason.as_str())])).to_string())
}
