//! The text of a task's artifacts: one artifact a line, unless each is only a token. An agent that
//! forgets to keep an artifact's id sends each token as an artifact of its own.

use super::boundaries;
use crate::Artifact;

/// What is needed of an artifact to tell whether it is a token.
#[derive(Clone, Debug, Default)]
pub(super) struct ArtifactText {
    pub name: Option<String>,
    pub parts: usize,
    pub text: String,
}

impl ArtifactText {
    pub fn of(artifact: &Artifact) -> Self {
        Self { name: artifact.name.clone(), parts: artifact.parts.len(), text: artifact.answer_text() }
    }

    pub fn is_like(&self, next: &Self) -> bool {
        self.name == next.name && self.parts == 1 && next.parts == 1
    }

    /// Whether the boundary between this piece's `text` and the next piece shows them to be tokens.
    pub fn is_token_before(&self, text: &str, next: &Self) -> bool {
        let is_one_word = self.name.is_some() && boundaries::is_inside_a_word(text, &next.text);
        // A trailing space after a whole sentence is often stray, so it is no sign of a token.
        let ends_a_sentence = boundaries::is_phrase(text) && text.trim_end().ends_with(['.', '!', '?']);
        let is_spaced = boundaries::starts_like_a_token(&next.text)
            || (boundaries::is_between_tokens(text, &next.text) && !ends_a_sentence);
        self.is_like(next) && (is_spaced || is_one_word)
    }
}

pub(super) fn text_of(artifacts: &[Artifact]) -> String {
    let mut pieces: Vec<ArtifactText> =
        artifacts.iter().map(ArtifactText::of).filter(|piece| !piece.text.is_empty()).collect();
    if let [only] = &mut pieces[..] {
        return std::mem::take(&mut only.text);
    }
    let join = |alike: &[ArtifactText]| {
        let are_tokens = alike.windows(2).any(|pair| pair[0].is_token_before(&pair[0].text, &pair[1]));
        let texts: Vec<&str> = alike.iter().map(|piece| piece.text.as_str()).collect();
        texts.join(if are_tokens { "" } else { "\n" })
    };
    pieces.chunk_by(ArtifactText::is_like).map(join).collect::<Vec<_>>().join("\n")
}
