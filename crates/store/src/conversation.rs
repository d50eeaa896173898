//! A conversation's record, which outlives the tasks of its context.

use a2ax_proto::{Json, Timestamp};

/// What a store keeps about one context of one scope.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Conversation {
    /// What was last [set](ConversationUpdate::Set), if anything.
    pub state: Option<Json>,
    /// The time of the last update.
    pub updated: Timestamp,
}

/// What an [`Append`](crate::Append) does to the record of its task's context. Each makes the record if
/// there is none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ConversationUpdate {
    /// Moves its time, and keeps its state.
    Touch,
    /// Replaces its state, which should be small. The last writer wins.
    Set(Json),
    /// Sets its state unless it has one. The first writer wins, so all who read it afterwards agree.
    SetIfUnset(Json),
}

impl ConversationUpdate {
    pub(crate) fn state(&self) -> Option<&Json> {
        match self {
            Self::Touch => None,
            Self::Set(state) | Self::SetIfUnset(state) => Some(state),
        }
    }

    pub(crate) fn overwrites(&self) -> bool {
        matches!(self, Self::Set(_))
    }
}

#[cfg(any(feature = "sqlite", feature = "postgres"))]
impl Conversation {
    pub(crate) fn from_columns(state: Option<&[u8]>, updated: i64) -> Result<Self, crate::Error> {
        let state = state.map(serde_json::from_slice).transpose()?;
        Ok(Self { state, updated: Timestamp::from_microsecond(updated).map_err(crate::Error::failed)? })
    }
}
