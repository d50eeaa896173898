//! Fingerprints of content that stay the same however an agent chunks or re-serializes it.

use std::fmt;

use a2ax_proto::{Content, Fields, Json, Message, Part};
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor},
};

/// FNV-1a. Positions are stored, so this must never change, and it can be continued at any byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Digest(u64);

impl Default for Digest {
    fn default() -> Self {
        Self(0xcbf2_9ce4_8422_2325)
    }
}

/// UTF-8 never holds this byte, so it sets other content apart from text.
const NOT_TEXT: u8 = 0xff;

impl Digest {
    pub fn of_message(message: &Message) -> Self {
        // Some agents give no ids, or always the same one.
        message.parts.iter().fold(Self::default().bytes(message.message_id.as_bytes()), Self::part)
    }

    pub fn of_fields(fields: &Fields) -> Self {
        fields
            .iter()
            .map(|(key, value)| Self::default().bytes(key.as_bytes()).json(value))
            .fold(Self::default(), Self::plus)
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

    /// Digests the value and not its spelling, because agents that store protobuf reorder keys and turn `1` into `1.0`.
    fn json(self, json: &Json) -> Self {
        let mut input = serde_json::Deserializer::from_str(json.as_str());
        Continued(self).deserialize(&mut input).unwrap_or_else(|_| self.bytes(json.as_str().as_bytes()))
    }

    fn then(self, other: Self) -> Self {
        self.bytes(&other.0.to_le_bytes())
    }

    /// Adds a member of an object. The order of the members does not change the result.
    fn plus(self, member: Self) -> Self {
        Self(self.0.wrapping_add(Self::default().then(member).0))
    }
}

/// Continues a digest over a JSON value as it is read. A parsed tree could take a hundred times the memory.
struct Continued(Digest);

impl<'de> DeserializeSeed<'de> for Continued {
    type Value = Digest;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Digest, D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Continued {
    type Value = Digest;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E: Error>(self) -> Result<Digest, E> {
        Ok(self.0.bytes(b"n"))
    }

    fn visit_bool<E: Error>(self, truth: bool) -> Result<Digest, E> {
        Ok(self.0.bytes(&[b'b', u8::from(truth)]))
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Digest, E> {
        self.visit_f64(number as f64)
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<Digest, E> {
        self.visit_f64(number as f64)
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<Digest, E> {
        Ok(self.0.bytes(&number.to_le_bytes()))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Digest, E> {
        Ok(self.0.bytes(text.as_bytes()).bytes(&[NOT_TEXT]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Digest, A::Error> {
        let mut digest = self.0.bytes(b"[");
        while let Some(further) = items.next_element_seed(Self(digest))? {
            digest = further;
        }
        Ok(digest.bytes(b"]"))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Digest, A::Error> {
        let mut sum = Digest::default();
        while let Some(key) = members.next_key::<String>()? {
            sum = sum.plus(members.next_value_seed(Self(Digest::default().bytes(key.as_bytes())))?);
        }
        Ok(self.0.then(sum))
    }
}
