//! The digests by which a history, a request and an artifact are known again. They are stored, so the bytes that are
//! hashed must never change.

use a2ax_proto::{Content, Part};
use aws_lc_rs::digest::{Context, SHA256};

use super::request::{ChatMessage, Speaker};

/// Hashes a sequence of values so that no other sequence gives the same bytes.
#[derive(Clone)]
pub(super) struct Digest(Context);

impl Digest {
    /// `purpose` keeps the digests of different things apart.
    pub fn new(purpose: &str) -> Self {
        let mut digest = Self(Context::new(&SHA256));
        digest.add(purpose);
        digest
    }

    pub fn add(&mut self, value: impl AsRef<[u8]>) {
        let bytes = value.as_ref();
        self.0.update(&(bytes.len() as u64).to_le_bytes());
        self.0.update(bytes);
    }

    pub fn add_part(&mut self, part: &Part) {
        match &part.content {
            Content::Text(text) | Content::Url(text) => self.add(text),
            Content::Raw(bytes) => self.add(bytes),
            Content::Data(data) => self.add(data.as_str()),
            _ => self.add(""),
        }
    }

    /// Covers only what apps send back unchanged: not files, which some drop, nor messages without words.
    pub fn add_words(&mut self, message: &ChatMessage) {
        let words = message.own_words();
        if !words.is_empty() {
            self.add(match message.speaker {
                Speaker::User => "user",
                Speaker::Assistant => "assistant",
                Speaker::Tool => "tool",
            });
            self.add(words);
        }
    }

    pub fn bytes(self) -> [u8; 16] {
        self.0.finish().as_ref().first_chunk().copied().unwrap_or_default()
    }

    pub fn hex(self) -> String {
        format!("{:032x}", u128::from_be_bytes(self.bytes()))
    }
}
