use super::{DEFAULT_MAX_DEPTH, Malformed, from_json};
use crate::json;

/// What a reply may cost to read, whatever its size: a few bytes of it can become hundreds in memory.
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

    /// The same into a tree of values, where nothing stays text, so that every item counts.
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
