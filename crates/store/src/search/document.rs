//! A marked task on its way into the index: first a draft that reads its log, and then a document.

use std::sync::Arc;

use a2ax_proto::{TaskState, Timestamp};

use super::{
    TaskText,
    term::{Kind, Term},
};
use crate::{Batch, Entry, Exchange, Figures, Seq, Tally, TaskKey, figures::Ending, tally::time_in};

/// A marked task, with as much of its log as has been read.
pub struct Draft {
    position: i64,
    exchange: Exchange,
    context_id: Arc<str>,
    /// The last entry folded in.
    read: Seq,
    has_reply: bool,
    text: TaskText,
    tally: Tally,
}

/// What the index keeps of a task, as of one entry.
pub struct Document {
    /// The task's number in the order of arrival, which in a database is its row id.
    pub(crate) position: i64,
    pub(crate) key: TaskKey,
    pub(crate) seq: Seq,
    /// In microseconds since the Unix epoch, like `updated`.
    pub(crate) created: i64,
    pub(crate) updated: i64,
    /// Whether the exchange is over, so that no later document will replace this one.
    pub(crate) is_final: bool,
    /// What it adds to its agent's figures, if it is final.
    pub(crate) ending: Option<Ending>,
    /// Sorted. Empty if the log has neither a task nor a reply, and saving it only removes its marks.
    pub(crate) terms: Vec<Term>,
}

impl Draft {
    pub(crate) fn new(position: i64, exchange: Exchange, context_id: Arc<str>) -> Self {
        let tally = Tally::new(&exchange.key.id);
        Self { position, exchange, context_id, read: 0, has_reply: false, text: TaskText::default(), tally }
    }

    pub(super) fn key(&self) -> &TaskKey {
        &self.exchange.key
    }

    /// The entry to read on after, unless the log has been read as far as it reached when it was taken.
    pub(super) fn unread_after(&self) -> Option<Seq> {
        (self.read < self.exchange.seq).then_some(self.read)
    }

    pub(super) fn add_batch(&mut self, batch: &Batch) {
        while let Some(entry) = self.unread_after().and_then(|after| batch.get(after + 1)) {
            self.add(entry);
        }
    }

    /// Folds in the rows of a small log. One that cannot be decoded is left to the next read, which reports it.
    #[cfg(any(feature = "sqlite", feature = "postgres"))]
    pub(crate) fn add_rows(&mut self, bodies: impl IntoIterator<Item = impl AsRef<[u8]>>) {
        for entries in bodies.into_iter().map_while(|body| crate::rows::decode(body.as_ref()).ok()) {
            entries.for_each(|entry| self.add(&entry));
        }
    }

    fn add(&mut self, entry: &Entry) {
        self.read += 1;
        self.has_reply |= matches!(entry, Entry::Replied(_));
        self.text.apply(entry);
        self.tally.apply(entry);
    }

    pub(super) fn finish(self) -> Document {
        let Exchange { key, state, updated, seq } = self.exchange;
        let state = state.or(self.has_reply.then_some(TaskState::Completed));
        let mut terms = Vec::new();
        if let Some(state) = state {
            terms.extend(self.text.terms());
            terms.extend([
                Term::new(Kind::Id, &key.id),
                Term::new(Kind::Context, &self.context_id),
                Term::new(Kind::Agent, &key.scope.agent),
                Term::new(Kind::Tenant, &key.scope.tenant),
                Term::new(Kind::Caller, &key.scope.caller),
                Term::state(state),
            ]);
            terms.sort_unstable();
        }
        let created = time_in(&key.id).map_or(updated, Timestamp::as_microsecond);
        let is_final = state.is_some_and(TaskState::is_terminal);
        let ending = is_final.then(|| {
            let measured = self.tally.figures();
            let has_failed = matches!(state, Some(TaskState::Failed | TaskState::Rejected));
            let at = measured.map(|measured| measured.ended).or(Timestamp::from_microsecond(updated).ok());
            Ending { at: at.unwrap_or_default(), figures: Figures::of_task(has_failed, measured) }
        });
        Document { position: self.position, key, seq, created, updated, is_final, ending, terms }
    }
}

#[cfg(any(feature = "sqlite", feature = "postgres"))]
impl Document {
    /// Its terms, with spaces between them.
    pub(crate) fn spelled_terms(&self) -> String {
        use std::fmt::Write;
        let mut text = String::new();
        for term in &self.terms {
            let space = if text.is_empty() { "" } else { " " };
            write!(text, "{space}{term}").ok();
        }
        text
    }
}
