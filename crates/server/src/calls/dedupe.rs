//! A message's idempotency key, which is the same whichever binding carried it.
//!
//! Keys are stored, so the bytes that are hashed must never change.

use a2ax_proto::{Content, Fields, Json, SendMessage};
use a2ax_store::{IdempotencyKey, Scope};
use aws_lc_rs::digest::{Context, SHA256};

use crate::{Call, background::ago};

/// The key by which a duplicate of this message is recognized, unless it must not be de-duplicated.
pub(super) fn idempotency_key(call: &Call, send: &SendMessage) -> Option<IdempotencyKey> {
    let window = call.core.dedupe_window?;
    if let Some(key) = call.idempotency_key {
        return Some(IdempotencyKey { since: key.since.max(ago(window)), ..key });
    }
    // Two strangers may send the same message under the same id, and must not get each other's task. The id of a
    // task or a context tells them apart, since only those that this server issued are left in their messages.
    let may_be_a_strangers =
        call.caller.is_shared() && send.message.task_id.is_none() && send.message.context_id.is_none();
    if may_be_a_strangers {
        return None;
    }
    Some(IdempotencyKey { digest: digest(&call.scope, send), since: ago(window) })
}

/// Hashes a sequence of values so that no other sequence gives the same bytes.
pub(crate) struct Hasher(Context);

impl Hasher {
    pub fn of(scope: &Scope) -> Self {
        let mut hash = Self(Context::new(&SHA256));
        hash.text(&scope.agent);
        hash.text(&scope.tenant);
        hash.text(&scope.caller);
        hash
    }

    pub fn text(&mut self, text: &str) {
        self.value(b't', text.as_bytes());
    }

    pub fn finish(self) -> [u8; 16] {
        self.0.finish().as_ref().first_chunk().copied().unwrap_or_default()
    }

    fn value(&mut self, tag: u8, bytes: &[u8]) {
        self.0.update(&(bytes.len() as u64 * 256 + u64::from(tag)).to_le_bytes());
        self.0.update(bytes);
    }

    /// gRPC reorders keys and makes every number a float, so the hash must depend on neither.
    fn json(&mut self, json: &Json) {
        self.value(b'j', json.canonical().as_bytes());
    }

    fn fields(&mut self, tag: u8, fields: &Fields) {
        let mut members: Vec<_> = fields.iter().collect();
        members.sort_unstable_by_key(|(key, _)| *key);
        for (key, value) in members {
            self.value(tag, key.as_bytes());
            self.json(value);
        }
    }
}

/// Covers what the agent is asked, and not how the caller wants to hear back.
fn digest(scope: &Scope, SendMessage { message, metadata, .. }: &SendMessage) -> [u8; 16] {
    let mut hash = Hasher::of(scope);
    hash.text(&message.message_id);
    match &message.task_id {
        // A follow-up's context is its task's, whether or not it says so.
        Some(task) => hash.value(b'T', task.as_bytes()),
        None => hash.value(b'C', message.context_id.as_deref().unwrap_or_default().as_bytes()),
    }
    for part in &message.parts {
        match &part.content {
            Content::Text(text) => hash.text(text),
            Content::Raw(bytes) => hash.value(b'r', bytes),
            Content::Url(url) => hash.value(b'u', url.as_bytes()),
            Content::Data(data) => hash.json(data),
            Content::Unknown => hash.fields(b'x', &part.extra),
        }
        // 0.3 over HTTP+JSON has labels on files only.
        if let Content::Raw(_) | Content::Url(_) = part.content {
            hash.value(b'n', part.filename.as_deref().unwrap_or_default().as_bytes());
            hash.value(b'y', part.media_type.as_deref().unwrap_or_default().as_bytes());
        }
        hash.fields(b'p', &part.metadata);
    }
    for id in &message.reference_task_ids {
        hash.value(b'R', id.as_bytes());
    }
    hash.fields(b'm', &message.metadata);
    hash.fields(b'M', metadata);
    hash.finish()
}
