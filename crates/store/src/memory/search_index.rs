//! [`SearchIndex`] in memory. A query goes through all documents, whose number the store's bounds limit.

use std::{collections::BTreeMap, sync::Arc};

use foldhash::HashMap;

use super::{
    Memory,
    state::{Record, State},
};
use crate::{
    ConversationCursor, ConversationQuery, ConversationSummary, Exchange, Match, Scope, SearchIndex, SearchQuery, Seq,
    StoreFuture, TaskKey,
    head::TaskHead,
    search::{BACKLOG_MARKS, BATCH_MARKS, Document, Draft, Term, needs_mark},
};

/// The documents and the marks, by their tasks' positions.
#[derive(Default)]
pub(super) struct Documents {
    last_position: i64,
    /// Each with the entry that it was last marked at.
    marked: BTreeMap<i64, (TaskKey, Seq)>,
    saved: BTreeMap<i64, Document>,
}

impl Documents {
    /// Numbers a new task, and marks a task if it needs that.
    pub fn note_write(&mut self, key: &TaskKey, before: Option<TaskHead>, record: &mut Record) {
        let head = record.head;
        if before.is_none() {
            self.last_position += 1;
            record.position = self.last_position;
        }
        if needs_mark(before, head) {
            self.marked.entry(record.position).or_insert_with(|| (key.clone(), 0)).1 = head.seq;
        }
    }

    pub fn remove(&mut self, record: &Record) {
        self.marked.remove(&record.position);
        self.saved.remove(&record.position);
    }
}

impl SearchIndex for Memory {
    fn search(&self, query: SearchQuery) -> StoreFuture<'_, Vec<Match>> {
        let condition = query.condition();
        let created = query.created();
        self.with(|state| {
            let documents = state.documents.saved.range(..query.before.unwrap_or(i64::MAX)).rev();
            let matches = documents
                .filter(|(_, document)| created.contains(&document.created) && condition.holds_for(&document.terms))
                .filter_map(|(&position, document)| Some(Match { position, exchange: state.exchange(&document.key)? }));
            Ok(matches.take(query.limit).collect())
        })
    }

    fn conversations(&self, query: ConversationQuery) -> StoreFuture<'_, Vec<ConversationSummary>> {
        self.with(|state| Ok(state.list_conversations(&query)))
    }

    fn turns<'a>(
        &'a self,
        scope: &'a Scope,
        context_id: &'a str,
        before: Option<&'a str>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<Exchange>> {
        self.with(|state| {
            let mut ids = Vec::from_iter(state.index.in_context(scope, context_id).map(|cursor| &cursor.id));
            ids.retain(|id| before.is_none_or(|before| &***id < before));
            ids.sort_unstable();
            Ok(ids.into_iter().rev().take(limit).filter_map(|id| state.exchange(&scope.task(id.clone()))).collect())
        })
    }

    fn has_backlog(&self) -> StoreFuture<'_, bool> {
        self.with(|state| Ok(state.documents.marked.len() > BACKLOG_MARKS))
    }

    fn unindexed(&self) -> StoreFuture<'_, u64> {
        self.with(|state| Ok(state.documents.marked.len() as u64))
    }

    fn take_marked(&self) -> StoreFuture<'_, Vec<Draft>> {
        self.with(|state| {
            let drafts = state.documents.marked.iter().rev().take(BATCH_MARKS).filter_map(|(&position, (key, _))| {
                Some(Draft::new(position, state.exchange(key)?, state.records.get(key)?.context_id.clone()))
            });
            Ok(drafts.collect())
        })
    }

    fn save_documents(&self, documents: Vec<Document>) -> StoreFuture<'_, ()> {
        self.with(|state| {
            for document in documents {
                state.save_document(document);
            }
            Ok(())
        })
    }
}

impl State {
    fn exchange(&self, key: &TaskKey) -> Option<Exchange> {
        let head = self.records.get(key)?.head;
        Some(Exchange { key: key.clone(), state: head.state.visible(), updated: head.updated, seq: head.seq })
    }

    fn list_conversations(&self, query: &ConversationQuery) -> Vec<ConversationSummary> {
        let mut threads: HashMap<(&Scope, &Arc<str>), (ConversationCursor, u64)> = HashMap::default();
        for document in self.documents.saved.values().filter(|document| query.owners.include(&document.key.scope)) {
            let Some(record) = self.records.get(&document.key) else { continue };
            let first = ConversationCursor { updated: document.updated, number: document.position };
            let (cursor, turns) = threads.entry((&document.key.scope, &record.context_id)).or_insert((first, 0));
            cursor.updated = cursor.updated.max(document.updated);
            *turns += 1;
        }
        let mut page = Vec::from_iter(threads.into_iter().filter(|(_, (cursor, _))| *cursor < query.upper_bound()));
        page.sort_unstable_by_key(|(_, (cursor, _))| *cursor);
        let summaries = page.into_iter().rev().filter_map(|((scope, context_id), (cursor, turns))| {
            let first = self.exchange(&self.documents.saved.get(&cursor.number)?.key)?;
            let latest = self.exchange(&scope.task(self.index.in_context(scope, context_id).next()?.id.clone()))?;
            Some(ConversationSummary { cursor, context_id: context_id.clone(), turns, first, latest })
        });
        summaries.take(query.limit).collect()
    }

    fn save_document(&mut self, mut document: Document) {
        let position = document.position;
        let Some(record) = self.records.get_mut(&document.key).filter(|record| record.position == position) else {
            return;
        };
        if self.documents.marked.get(&position).is_some_and(|(_, seq)| *seq <= document.seq) {
            self.documents.marked.remove(&position);
        }
        let old = self.documents.saved.get(&position);
        if document.terms.is_empty() || old.is_some_and(|old| old.is_final || old.seq >= document.seq) {
            return;
        }
        if let Some(ending) = document.ending.take() {
            self.sums.add(&document.key.scope, &ending);
        }
        let cost = |document: &Document| size_of::<Document>() + document.terms.len() * size_of::<Term>();
        self.bytes -= record.bytes;
        record.bytes = record.bytes + cost(&document) - old.map_or(0, cost);
        self.bytes += record.bytes;
        self.documents.saved.insert(position, document);
    }
}
