//! What an index holds of a word or a name: a short hash.
//!
//! So a term has one length and one alphabet, whatever it stands for, and an index holds no readable word.
//! Terms are stored, so they must never change.

use std::fmt;

use a2ax_proto::TaskState;

/// Among ten million different words, one search in thirty million meets a collision.
const HASH_BITS: u32 = 48;

/// A kind and a hash. It is written as 13 hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Term(u64);

/// Keeps terms apart, so that no word can pass for a caller's name.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Word = 1,
    Id = 2,
    Context = 3,
    Agent = 4,
    Tenant = 5,
    Caller = 6,
    State = 7,
}

impl Term {
    /// No document has it.
    pub const NONE: Self = Self(0);

    /// The hash is FNV-1a, with its high bits folded in.
    pub(super) fn new(kind: Kind, text: &str) -> Self {
        let mut hash: u64 = 0xcbf2_9ce4_8422_2325;
        for byte in text.bytes() {
            hash = (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
        }
        let folded = (hash ^ (hash >> HASH_BITS)) & ((1 << HASH_BITS) - 1);
        Self((kind as u64) << HASH_BITS | folded)
    }

    pub(super) fn state(state: TaskState) -> Self {
        Self((Kind::State as u64) << HASH_BITS | state as u64)
    }
}

impl fmt::Display for Term {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:013x}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terms_stay_as_they_are_stored() {
        // FNV-1a's published hash of "foobar" is 85944171f73967e8.
        assert_eq!(Term::new(Kind::Word, "foobar").to_string(), "14171f739e27c");
        assert_eq!(Term::new(Kind::Caller, "foobar").to_string(), "64171f739e27c");
        assert_eq!(Term::state(TaskState::Completed).to_string(), "7000000000003");
    }
}
