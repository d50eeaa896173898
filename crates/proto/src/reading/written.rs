//! The text of a task's artifacts: one artifact a line, unless each is only a token.

use super::seams::{self, Neighbours};
use crate::Artifact;

/// What [`Joiner`] needs to know of an artifact.
#[derive(Clone, Debug, Default)]
pub(super) struct Piece {
    pub name: Option<String>,
    pub parts: usize,
    pub text: String,
}

impl Piece {
    pub fn of(artifact: &Artifact) -> Self {
        Self { name: artifact.name.clone(), parts: artifact.parts.len(), text: artifact.answer_text() }
    }
}

/// Decides what goes between one artifact's text and the next one's.
#[derive(Clone, Debug, Default)]
pub(super) struct Joiner {
    neighbours: Neighbours,
    follows_tokens: bool,
}

impl Joiner {
    /// Whether `next` continues `text`, which is that of the artifact `before` it. An agent that
    /// forgets to keep the artifact's id sends each token as an artifact of its own.
    pub fn continues(&mut self, before: &Piece, text: &str, next: &Piece) -> bool {
        let are_alike = before.name == next.name && before.parts == 1 && next.parts == 1;
        if !are_alike {
            *self = Self::default();
        } else if before.name.is_some() {
            self.follows_tokens = self.neighbours.are_one_text(text, &next.text);
        } else {
            self.follows_tokens |= seams::is_between_tokens(text, &next.text);
        }
        self.follows_tokens
    }
}

pub(super) fn text_of(artifacts: &[Artifact]) -> String {
    let mut pieces = artifacts.iter().map(Piece::of).filter(|piece| !piece.text.is_empty());
    let Some(mut before) = pieces.next() else { return String::new() };
    let mut text = std::mem::take(&mut before.text);
    let mut start = 0;
    let mut joiner = Joiner::default();
    for next in pieces {
        if !joiner.continues(&before, &text[start..], &next) {
            text.push('\n');
        }
        start = text.len();
        text.push_str(&next.text);
        before = next;
    }
    text
}
