//! Records in a run's entries the times that a log would otherwise lack, for a host that measures its runs.

use a2ax_proto::Timestamp;
use a2ax_store::Entry;

/// The marks that a run has yet to make. By default it makes none.
#[derive(Default)]
pub(super) struct TimeMarks {
    /// When the run began, if its task shows as queued until its first status.
    start: Option<Timestamp>,
    awaits_output: bool,
}

impl TimeMarks {
    pub fn new(shows_as_queued: bool) -> Self {
        Self { start: shows_as_queued.then(Timestamp::now), awaits_output: true }
    }

    pub fn put_on(&mut self, entry: &mut Entry) {
        let at = match entry {
            Entry::Status(_) => self.start.take(),
            Entry::Artifact(chunk) if self.awaits_output && chunk.artifact.has_content() => self.output_begins(),
            Entry::Replied(_) if self.awaits_output => self.output_begins(),
            _ => None,
        };
        if let Some(at) = at {
            entry.mark_time(at);
        }
    }

    fn output_begins(&mut self) -> Option<Timestamp> {
        self.awaits_output = false;
        Some(Timestamp::now())
    }
}
