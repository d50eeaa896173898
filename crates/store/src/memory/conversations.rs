//! Conversations' records in memory.

use std::{collections::BTreeSet, sync::Arc};

use a2ax_proto::Timestamp;
use foldhash::HashMap;

use crate::{Conversation, ConversationUpdate, Scope};

/// The records that were updated last. There is room for more of them than of finished tasks, so that
/// they outlive those.
pub(super) struct Conversations {
    max_records: usize,
    state_bytes: usize,
    records: HashMap<Key, Conversation>,
    by_time: BTreeSet<(Timestamp, Key)>,
}

/// The agent, the tenant, the caller and the context's id.
type Key = [Arc<str>; 4];

const LEAST_ROOM: usize = 20_000;
const MAX_STATE_BYTES: usize = 256 << 20;

fn key(scope: &Scope, context_id: Arc<str>) -> Key {
    [scope.agent.clone(), scope.tenant.clone(), scope.caller.clone(), context_id]
}

fn state_bytes(record: &Conversation) -> usize {
    record.state.as_ref().map_or(0, |state| state.as_str().len())
}

impl Conversations {
    pub fn new(max_finished_tasks: usize) -> Self {
        let max_records = max_finished_tasks.saturating_mul(2).max(LEAST_ROOM);
        Self { max_records, state_bytes: 0, records: HashMap::default(), by_time: BTreeSet::new() }
    }

    pub fn get(&self, scope: &Scope, context_id: &str) -> Option<&Conversation> {
        self.records.get(&key(scope, context_id.into()))
    }

    pub fn update(&mut self, scope: &Scope, context_id: Arc<str>, update: &ConversationUpdate, at: Timestamp) {
        let key = key(scope, context_id);
        let mut state = update.state().cloned();
        if let Some(old) = self.records.remove(&key) {
            self.by_time.remove(&(old.updated, key.clone()));
            self.state_bytes -= state_bytes(&old);
            if !update.overwrites() {
                state = old.state.or(state);
            }
        }
        let record = Conversation { state, updated: at };
        self.state_bytes += state_bytes(&record);
        self.records.insert(key.clone(), record);
        self.by_time.insert((at, key));
        while (self.records.len() > self.max_records || self.state_bytes > MAX_STATE_BYTES)
            && let Some((_, oldest)) = self.by_time.pop_first()
        {
            self.state_bytes -= self.records.remove(&oldest).as_ref().map_or(0, state_bytes);
        }
    }
}
