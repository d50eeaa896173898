//! The upstream's events as the hub's log gets them: filtered, and then normalized. Pure.

use a2ax_proto::{
    Event, Task,
    reading::{Framework, Transcript},
};

use super::{checkpoint::UpstreamCheckpoint, event_filter::EventFilter, normalizer::Normalizer, task_ids::TaskIds};

pub(super) struct IncomingEvents<'a> {
    pub filter: EventFilter<'a>,
    pub normalizer: Normalizer,
}

impl<'a> IncomingEvents<'a> {
    /// For a run that adds to the hub's task `ours`.
    pub fn new(
        ours: &'a Task,
        checkpoint: &UpstreamCheckpoint,
        ids: TaskIds<'a>,
        framework: Option<Framework>,
    ) -> Self {
        let task_id = checkpoint.task_id.as_deref().unwrap_or_default();
        let context_id = checkpoint.context_id.as_deref().unwrap_or_default();
        Self {
            filter: EventFilter::new(ours, checkpoint.inherited, ids),
            normalizer: Normalizer::new(ours, Transcript::new(task_id, context_id), framework),
        }
    }

    /// What to write to the log for events that came together.
    pub fn prepare(&mut self, events: Vec<Event>) -> Vec<Event> {
        self.normalizer.normalize(self.filter.filter(events))
    }
}
