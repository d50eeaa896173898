//! What a write removes because it is refused or superseded.
//!
//! An erased entry leaves a stub of its own kind, so numbers stay as they are. Fencing and cursors do
//! not notice, and the log folds to the same task whether it is read before or after.

use std::sync::Arc;

use a2ax_proto::Json;

use crate::{Entry, Input, Seq, Snapshot};

/// A smaller checkpoint stays where it is. It takes no more room than a status, and erasing it would
/// add a write to every forwarded message.
const LARGE_CHECKPOINT_BYTES: usize = 512;
const STUB: &str = "null";

/// Something that an [`Append`](crate::Append) removes, in the same commit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Erase {
    /// The checkpoint with this number, which a newer one supersedes. It reads as `null` from then on.
    Checkpoint(Seq),
    /// The answer with this number, which the agent refused. It reads as this stub from then on.
    Answer(Seq, Arc<Input>),
    /// The whole log, because the agent refused its first message.
    Log,
}

impl Erase {
    /// The number of the entry to replace, and its stub.
    pub(crate) fn replacement(&self) -> Option<(Seq, Entry)> {
        match self {
            Self::Checkpoint(seq) => Some((*seq, Entry::Checkpoint(STUB.parse().ok()?))),
            Self::Answer(seq, stub) => Some((*seq, Entry::Input(stub.clone()))),
            Self::Log => None,
        }
    }
}

/// How many bytes of its task a checkpoint gives back when a newer one supersedes it.
pub fn freed_when_superseded(checkpoint: &Json) -> usize {
    let bytes = checkpoint.as_str().len();
    if bytes >= LARGE_CHECKPOINT_BYTES { bytes - STUB.len() } else { 0 }
}

/// Whether a checkpoint may be the stub of a superseded one.
#[cfg(feature = "postgres")]
pub(crate) fn is_stub(checkpoint: &Json) -> bool {
    checkpoint.as_str() == STUB
}

/// Follows a log as a run writes it, and says what each write erases.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Eraser {
    is_visible: bool,
    /// The number of the newest checkpoint, if that is large.
    checkpoint: Option<Seq>,
    /// What a refusal would erase, while the agent has yet to decide about an input.
    if_refused: Option<Erase>,
}

impl Eraser {
    /// An eraser that has followed the log as far as this snapshot, which must have its artifacts.
    pub fn after(snapshot: &Snapshot) -> Self {
        snapshot.eraser.clone()
    }

    /// Follows the entries that come after the one numbered `after`, and gives what they erase.
    pub fn follow(&mut self, after: Seq, entries: &[Entry]) -> Vec<Erase> {
        (after + 1..).zip(entries).filter_map(|(seq, entry)| self.next(seq, entry)).collect()
    }

    pub(crate) fn next(&mut self, seq: Seq, entry: &Entry) -> Option<Erase> {
        match entry {
            Entry::Input(input) if self.is_visible => self.if_refused = Some(Erase::Answer(seq, input.stub().into())),
            Entry::Input(_) => self.if_refused = Some(Erase::Log),
            Entry::Status(_) => {
                self.is_visible = true;
                self.if_refused = None;
            }
            Entry::Replied(_) => self.if_refused = None,
            Entry::Refused(_) => return self.if_refused.take(),
            Entry::Checkpoint(state) => {
                let superseded = self.checkpoint.take();
                if freed_when_superseded(state) > 0 {
                    self.checkpoint = Some(seq);
                }
                return superseded.map(Erase::Checkpoint);
            }
            _ => {}
        }
        None
    }
}
