//! Finds the answer of a completed task in its messages, when no artifact has text.

use super::{Purpose, Transcript, boundaries};
use crate::{Artifact, Message, Part};

/// Closing words that say nothing of their own. langgraph-api 0.16 completes every stored task with the first.
const STOCK_CLOSINGS: [&str; 9] = [
    "task completed successfully",
    "task completed",
    "task complete",
    "completed",
    "complete",
    "finished",
    "success",
    "done",
    "ok",
];

/// What a task's artifacts hold other than text. A later variant outranks an earlier one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Output {
    /// Nothing for the caller.
    #[default]
    Nothing,
    /// Files, but no data.
    Files,
    /// Data.
    Data,
}

impl Output {
    /// What this artifact holds.
    pub fn of(artifact: &Artifact) -> Self {
        if !artifact.has_content() {
            Self::Nothing
        } else if super::parts::content_in(&artifact.parts).any(|part| part.as_data().is_some()) {
            Self::Data
        } else {
            Self::Files
        }
    }
}

impl Transcript {
    /// The answer in the agent's messages, for a task that completes with the message `closing` and has
    /// no text in an artifact. If the artifacts hold data, only `closing` counts. If they hold files,
    /// streamed text counts too. Plain notes count only if they hold nothing.
    pub fn answer(&self, closing: Option<&Message>, output: Output) -> Vec<Part> {
        let closing_words = closing.map(Message::words).unwrap_or_default();
        let is_langgraph_closing = self.may_be_langgraph && closing_words.eq_ignore_ascii_case(STOCK_CLOSINGS[0]);
        if !closing_words.is_empty() && !is_langgraph_closing {
            return vec![Part::text(self.ending_with(&closing_words))];
        }
        if output == Output::Data {
            return Vec::new();
        }
        if let Some(last) = self.passages().last()
            && (is_langgraph_closing || self.has_whole_messages)
        {
            return vec![Part::text(&last.text)];
        }
        if self.has_tokens() {
            return vec![Part::text(self.text())];
        }
        let closing_parts = closing.iter().flat_map(|closing| closing.parts_for(Purpose::Content));
        let mut parts: Vec<Part> = closing_parts.filter(|part| part.as_data().is_some()).cloned().collect();
        if !parts.is_empty() || output == Output::Files {
            return parts;
        }
        if !self.passages().is_empty() {
            parts.push(Part::text(self.text()));
        }
        parts.extend(self.data.iter().cloned().map(Part::data));
        if parts.is_empty() {
            // An ADK agent can end on a tool's result, without a word of its own.
            parts.extend(self.tool_use.clone().map(Part::data));
        }
        parts
    }

    /// The closing words are the answer, unless they are only the last token, or a stock phrase after tokens.
    fn ending_with(&self, closing: &str) -> String {
        let Some(last) = self.passages().last() else { return closing.to_owned() };
        let streamed = last.text.trim();
        let words = closing.trim();
        if words.starts_with(streamed) && last.pieces > 1 {
            return closing.to_owned();
        }
        let plain = words.trim_end_matches(['.', '!']);
        let is_stock = STOCK_CLOSINGS.iter().any(|stock| stock.eq_ignore_ascii_case(plain));
        let goes_on_a_sentence =
            boundaries::starts_like_a_token(closing) || (boundaries::starts_in_lower_case(closing) && !is_stock);
        if last.pieces == 1 && boundaries::names_an_activity(streamed) && !goes_on_a_sentence {
            return closing.to_owned();
        }
        let is_spaced = boundaries::is_between_tokens(&last.text, closing) && !words.starts_with(streamed);
        let goes_on = !boundaries::is_phrase(words) || boundaries::starts_in_lower_case(words);
        let ends_a_word = !is_stock
            && !boundaries::is_phrase(words)
            && last.text.ends_with(char::is_alphanumeric)
            && (boundaries::starts_in_lower_case(closing) || boundaries::starts_with_closing_mark(closing));
        if last.is_streamed && self.newest_piece().trim() == words && !is_spaced {
            // The final status has kept the message of the one before it.
            self.text()
        } else if (is_spaced && goes_on) || (last.is_streamed && ends_a_word) {
            self.text() + closing
        } else if is_stock && self.has_tokens() {
            self.text() + "\n" + closing
        } else {
            closing.to_owned()
        }
    }
}
