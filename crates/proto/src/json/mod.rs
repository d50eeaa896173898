//! JSON that a2ax carries without interpreting, so that numbers and key order pass unchanged.

mod fields;
mod text;

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::DeserializeOwned};
use serde_json::value::RawValue;

pub use fields::Fields;
pub(crate) use text::tokens;
pub use text::{exceeds_depth, exceeds_items, indent, parse_decimal};

/// One JSON value, kept as the text it arrived in, on a single line.
#[derive(Clone, Default)]
pub struct Json(Box<RawValue>);

impl Json {
    /// Serializes any value.
    pub fn new<T: Serialize + ?Sized>(value: &T) -> serde_json::Result<Self> {
        serde_json::value::to_raw_value(value).map(Self)
    }

    /// For values whose serialization cannot fail: strings, numbers and this crate's own types.
    pub(crate) fn of<T: Serialize + ?Sized>(value: &T) -> Self {
        Self::new(value).unwrap_or_default()
    }

    /// The JSON text.
    pub fn as_str(&self) -> &str {
        self.0.get()
    }

    /// Whether this is a JSON object.
    pub fn is_object(&self) -> bool {
        self.as_str().starts_with('{')
    }

    /// Reads the value as a `T`. Whole floats read as integers, because agents that keep data in
    /// a protobuf `Struct` (a2a-sdk for Python) turn `3` into `3.0`.
    ///
    /// # Errors
    ///
    /// If the value does not have the shape of a `T`.
    pub fn parse<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_str(&text::whole_floats_as_integers(self.as_str()))
    }

    /// The same text for values that differ only in key order, white space, escapes or `3` against
    /// `3.0`. It builds no tree, which could take a hundred times the text's size.
    ///
    /// This is not RFC 8785. Stored digests depend on it, so its output must never change.
    pub fn canonical(&self) -> String {
        let mut tokens = text::tokens(self.as_str());
        let mut out = String::with_capacity(self.as_str().len());
        text::canonical(tokens.next().unwrap_or_default(), &mut tokens, crate::codec::DEFAULT_MAX_DEPTH, &mut out);
        out
    }

    fn on_one_line(raw: Box<RawValue>) -> serde_json::Result<Self> {
        // A line break inside a value would split an SSE event or a JSON line.
        match memchr::memchr2(b'\n', b'\r', raw.get().as_bytes()) {
            None => Ok(Self(raw)),
            Some(_) => RawValue::from_string(text::tokens(raw.get()).collect()).map(Self),
        }
    }
}

impl FromStr for Json {
    type Err = serde_json::Error;

    fn from_str(text: &str) -> serde_json::Result<Self> {
        serde_json::from_str(text)
    }
}

impl From<&str> for Json {
    /// A JSON string holding `text`. To read JSON text, use [`str::parse`].
    fn from(text: &str) -> Self {
        Self::of(text)
    }
}

impl From<serde_json::Value> for Json {
    fn from(value: serde_json::Value) -> Self {
        Self::of(&value)
    }
}

/// Equal when they differ only in white space.
impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        text::tokens(self.as_str()).eq(text::tokens(other.as_str()))
    }
}

impl Eq for Json {}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(out)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Self::on_one_line(Box::deserialize(input)?).map_err(serde::de::Error::custom)
    }
}
