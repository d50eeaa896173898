//! Fingerprints of content that stay the same however an agent chunks or re-serializes it.

use a2ax_proto::{Content, Fields, Json, Message, Part};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// FNV-1a. Positions are stored, so this must never change, and it can be continued at any byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Digest(u64);

impl Default for Digest {
    fn default() -> Self {
        Self(0xcbf2_9ce4_8422_2325)
    }
}

/// No text holds this byte, so it sets other content apart.
const NOT_TEXT: u8 = 0xff;

impl Digest {
    pub fn of_message(message: &Message) -> Self {
        // Some agents give no ids, or always the same one.
        message.parts.iter().fold(Self::default().bytes(message.message_id.as_bytes()), Self::part)
    }

    pub fn of_fields(fields: &Fields) -> Self {
        Self::unordered(fields.iter().map(|(key, value)| Self::default().bytes(key.as_bytes()).json(value)))
    }

    pub fn bytes(self, bytes: &[u8]) -> Self {
        Self(bytes.iter().fold(self.0, |hash, byte| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3)))
    }

    pub fn part(self, part: &Part) -> Self {
        let other = self.bytes(&[NOT_TEXT]);
        match &part.content {
            Content::Text(text) => self.bytes(text.as_bytes()),
            Content::Raw(bytes) => other.bytes(bytes),
            Content::Url(url) => other.bytes(url.as_bytes()),
            Content::Data(data) => other.json(data),
            Content::Unknown => other.then(Self::of_fields(&part.extra)),
        }
    }

    /// Agents that store protobuf reorder keys and turn `1` into `1.0`.
    fn json(self, json: &Json) -> Self {
        serde_json::from_str(json.as_str())
            .map_or_else(|_| self.bytes(json.as_str().as_bytes()), |value| self.value(&value))
    }

    fn value(self, value: &Value) -> Self {
        match value {
            Value::Null => self.bytes(b"n"),
            Value::Bool(truth) => self.bytes(&[b'b', u8::from(*truth)]),
            Value::Number(number) => self.bytes(&number.as_f64().unwrap_or_default().to_le_bytes()),
            Value::String(text) => self.bytes(text.as_bytes()).bytes(&[NOT_TEXT]),
            Value::Array(items) => items.iter().fold(self.bytes(b"["), Self::value).bytes(b"]"),
            Value::Object(members) => self.then(Self::unordered(
                members.iter().map(|(key, value)| Self::default().bytes(key.as_bytes()).value(value)),
            )),
        }
    }

    fn then(self, other: Self) -> Self {
        self.bytes(&other.0.to_le_bytes())
    }

    fn unordered(members: impl Iterator<Item = Self>) -> Self {
        Self(members.fold(Self::default().0, |sum, member| sum.wrapping_add(Self::default().then(member).0)))
    }
}
