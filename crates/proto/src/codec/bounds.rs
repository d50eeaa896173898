//! Limits on the depth and the number of items in a peer's JSON or protobuf.

use super::{DEFAULT_MAX_DEPTH, Malformed, from_json};
use crate::json;

/// Limits on parsing a reply. A size limit alone is not enough, because an item of a few bytes can take
/// hundreds in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    /// How deep its JSON may nest.
    pub depth: usize,
    /// How many items it may have. JSON's data parts stay text and do not count, but gRPC's do.
    pub items: usize,
}

impl Bounds {
    /// Room for a task with this much output, however it was cut into chunks.
    pub fn for_output(bytes: usize) -> Self {
        Self { depth: DEFAULT_MAX_DEPTH, items: (bytes / 32).max(65_536) }
    }

    /// Like [`from_json`], for what a peer has sent.
    pub fn read<T: serde::de::DeserializeOwned>(self, json: &[u8]) -> Result<T, Malformed> {
        self.check_items(json)?;
        from_json(json, self.depth)
    }

    /// Like [`read`](Self::read), but into a `serde_json::Value`. Items in data parts count here too.
    pub fn read_tree(self, json: &[u8]) -> Result<serde_json::Value, Malformed> {
        if memchr::memchr_iter(b',', json).count() > self.items {
            return Err(Malformed::Shape(format!("it passes the limit of {} JSON items", self.items)));
        }
        from_json(json, self.depth)
    }

    pub(super) fn check_items(self, json: &[u8]) -> Result<(), Malformed> {
        if json::exceeds_items(json, self.items) {
            let why = format!("it passes the limit of {} JSON items outside its data parts", self.items);
            return Err(Malformed::Shape(why));
        }
        Ok(())
    }
}

/// Room for a task with 32 MiB of output.
impl Default for Bounds {
    fn default() -> Self {
        Self::for_output(32 << 20)
    }
}
