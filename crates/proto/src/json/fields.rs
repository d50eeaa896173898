//! The members of a JSON object, each kept as raw JSON.

use std::fmt;

use indexmap::IndexMap;
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{DeserializeOwned, MapAccess, Visitor},
};

use super::Json;

/// The bytes that a member takes beside its key and value: its slot in the map and two allocations.
const MEMBER_OVERHEAD: usize = 100;

/// The members of a JSON object in their original order: metadata, or fields that a2ax does not
/// know and passes on.
#[derive(Clone, Default)]
pub struct Fields(
    // Boxed because nearly every part has two of these and both are empty.
    Option<Box<IndexMap<String, Json>>>,
);

impl Fields {
    /// Whether there are no members.
    pub fn is_empty(&self) -> bool {
        self.0.as_ref().is_none_or(|members| members.is_empty())
    }

    /// Whether the sender wrote the object at all, if only as `{}`.
    pub(crate) fn is_given(&self) -> bool {
        self.0.is_some()
    }

    /// One member's value.
    pub fn get(&self, key: &str) -> Option<&Json> {
        self.0.as_ref()?.get(key)
    }

    /// One member's value, if it is there and reads as a `T`.
    pub fn parse<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        self.get(key)?.parse().ok()
    }

    /// Sets a member. One that exists keeps its place.
    pub fn insert(&mut self, key: impl Into<String>, value: impl Into<Json>) {
        self.0.get_or_insert_default().insert(key.into(), value.into());
    }

    /// Takes a member out.
    pub fn remove(&mut self, key: &str) -> Option<Json> {
        self.0.as_mut()?.shift_remove(key)
    }

    /// Sets every member of `other`.
    pub fn merge(&mut self, other: Self) {
        match (&mut self.0, other.0) {
            (Some(members), Some(more)) => members.extend(*more),
            (members @ None, more) => *members = more,
            (Some(_), None) => {}
        }
    }

    /// The members, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Json)> {
        self.0.iter().flat_map(|members| members.iter()).map(|(key, value)| (key.as_str(), value))
    }

    /// About the bytes that it holds.
    #[inline]
    pub fn size(&self) -> usize {
        let Some(members) = &self.0 else { return 0 };
        members.iter().map(|(key, value)| MEMBER_OVERHEAD + key.len() + value.as_str().len()).sum()
    }
}

impl<K: Into<String>, V: Into<Json>> FromIterator<(K, V)> for Fields {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(members: I) -> Self {
        let mut fields = Self::default();
        for (key, value) in members {
            fields.insert(key, value);
        }
        fields
    }
}

impl PartialEq for Fields {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl Eq for Fields {}

impl fmt::Debug for Fields {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

impl Serialize for Fields {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Members;

        impl<'de> Visitor<'de> for Members {
            type Value = Fields;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Fields, A::Error> {
                let mut members = IndexMap::new();
                while let Some((key, value)) = map.next_entry()? {
                    members.insert(key, value);
                }
                Ok(Fields(Some(Box::new(members))))
            }
        }

        input.deserialize_map(Members)
    }
}
