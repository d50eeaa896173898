//! The text of a task's artifacts: one artifact a line, unless each is only a token. An agent that
//! forgets to keep an artifact's id sends each token as an artifact of its own.

use super::seams;
use crate::Artifact;

/// What is needed of an artifact to tell whether it is a token.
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

    pub fn is_like(&self, next: &Self) -> bool {
        self.name == next.name && self.parts == 1 && next.parts == 1
    }

    /// Whether the seam between this piece's `text` and the next piece shows them to be tokens.
    pub fn is_token_before(&self, text: &str, next: &Self) -> bool {
        // Two numbers are far more often two results than one.
        let has_letters = text.contains(char::is_alphabetic) || seams::starts_with_closing_mark(&next.text);
        let is_one_word = has_letters
            && !seams::is_phrase(text)
            && !seams::has_white_space(text, &next.text)
            && !next.text.starts_with(char::is_uppercase)
            && seams::seem_to_be_one_text(text, &next.text);
        self.is_like(next) && (seams::is_between_tokens(text, &next.text) || (self.name.is_some() && is_one_word))
    }
}

pub(super) fn text_of(artifacts: &[Artifact]) -> String {
    let mut pieces: Vec<Piece> = artifacts.iter().map(Piece::of).filter(|piece| !piece.text.is_empty()).collect();
    if let [only] = &mut pieces[..] {
        return std::mem::take(&mut only.text);
    }
    let join = |alike: &[Piece]| {
        let are_tokens = alike.windows(2).any(|pair| pair[0].is_token_before(&pair[0].text, &pair[1]));
        let texts: Vec<&str> = alike.iter().map(|piece| piece.text.as_str()).collect();
        texts.join(if are_tokens { "" } else { "\n" })
    };
    pieces.chunk_by(Piece::is_like).map(join).collect::<Vec<_>>().join("\n")
}
