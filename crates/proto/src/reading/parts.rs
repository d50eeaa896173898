//! What each part of a message or an artifact is for, and which parts belong together.

use std::borrow::Cow;

use super::{boundaries::continues_the_text, unknown_content};
use crate::{Artifact, Content, Json, Message, Part};

/// Why an agent sent a part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Purpose {
    /// It is meant for the caller.
    Content,
    /// It is the model's reasoning.
    Thought,
    /// It reports the call of a tool, or what the tool gave.
    ToolUse,
}

/// google-adk 2.17 marks parts with these keys, and kagent with its own prefix.
const THOUGHT_KEYS: [&str; 3] = ["adk_thought", "kagent_thought", "thought"];
/// agno 3.1 marks each token's message as `content` or `reasoning` with this key.
pub(super) const AGNO_CATEGORY_KEY: &str = "agno_content_category";
pub(super) const TYPE_KEYS: [&str; 2] = ["adk_type", "kagent_type"];
const TOOL_TYPES: [&str; 4] = ["function_call", "function_response", "executable_code", "code_execution_result"];
/// Kinds of part that A2A does not have, and that models' own APIs do.
const THOUGHT_KINDS: [&str; 3] = ["thought", "thinking", "reasoning"];

/// No file of these types has its own first bytes in its middle, so they start another file.
const FILE_SIGNATURES: [&[u8]; 6] = [b"PK\x03\x04", b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"%PDF-", b"RIFF"];

impl Part {
    /// Whether it is content, a thought or the use of a tool.
    pub fn purpose(&self) -> Purpose {
        let is_marked_thought = THOUGHT_KEYS.iter().any(|key| self.metadata.parse(key) == Some(true));
        let kind = ["kind", "type"].iter().find_map(|key| self.extra.parse::<String>(key));
        if is_marked_thought || kind.is_some_and(|kind| THOUGHT_KINDS.contains(&kind.as_str())) {
            return Purpose::Thought;
        }
        let marked_type = TYPE_KEYS.iter().find_map(|key| self.metadata.parse::<String>(key));
        let is_marked_tool = marked_type.is_some_and(|name| TOOL_TYPES.contains(&name.as_str()));
        if is_marked_tool || self.as_data().is_some_and(is_langgraph_tool_results) {
            return Purpose::ToolUse;
        }
        Purpose::Content
    }

    /// Its text, also if that is in a shape that A2A does not have.
    pub fn words(&self) -> Option<Cow<'_, str>> {
        match &self.content {
            Content::Text(text) => Some(text.into()),
            Content::Unknown => unknown_content::text_in(&self.extra).map(Cow::Owned),
            _ => None,
        }
    }

    /// Whether it is text with nothing attached, so that more text can be added to it.
    pub(crate) fn is_bare_text(&self) -> bool {
        self.as_text().is_some() && self.filename.is_none() && self.metadata.is_empty() && self.extra.is_empty()
    }

    pub(crate) fn is_file(&self) -> bool {
        match self.content {
            Content::Raw(_) | Content::Url(_) => true,
            Content::Text(_) | Content::Data(_) => self.filename.is_some(),
            Content::Unknown => false,
        }
    }

    fn may_share_text_with(&self, next: &Self) -> bool {
        self.as_text().is_some()
            && next.as_text().is_some()
            && self.filename == next.filename
            && (next.media_type.is_none() || next.media_type == self.media_type)
            && self.purpose() == next.purpose()
    }

    fn is_continued_by(&self, next: &Self) -> bool {
        let (Content::Raw(_), Content::Raw(more)) = (&self.content, &next.content) else {
            return self.may_share_text_with(next);
        };
        self.filename.is_some()
            && self.filename == next.filename
            && self.metadata == next.metadata
            && (next.media_type.is_none() || next.media_type == self.media_type)
            && !FILE_SIGNATURES.iter().any(|signature| more.starts_with(signature))
    }
}

/// langgraph-api 0.16 reports what tools gave as `{"tool_results": [{"toolCallId": …}]}`.
fn is_langgraph_tool_results(data: &Json) -> bool {
    let members = data.as_str().strip_prefix('{').unwrap_or_default().trim_start();
    members.starts_with("\"tool_results\"") && members.contains("\"toolCallId\"")
}

/// Splits `parts` into runs. `belongs` is given a run's first part, its last, and the next part.
fn runs(parts: &[Part], mut belongs: impl FnMut(&Part, &Part, &Part) -> bool) -> Vec<&[Part]> {
    let mut runs = Vec::new();
    let mut start = 0;
    for end in 1..=parts.len() {
        if parts.get(end).is_none_or(|next| !belongs(&parts[start], &parts[end - 1], next)) {
            runs.push(&parts[start..end]);
            start = end;
        }
    }
    runs
}

impl Artifact {
    /// Its text parts, joined as they are. See [`Task::answer`](crate::Task::answer) for what it means.
    pub fn text(&self) -> String {
        self.parts.iter().filter_map(Part::as_text).collect()
    }

    /// Its parts, with the chunks of one text or one file together. A stored task does not show how its
    /// parts came, so those of one name are chunks only if the artifact holds no other file.
    pub fn contents(&self) -> Vec<&[Part]> {
        let mut names = self.parts.iter().filter(|part| part.is_file()).map(|file| &file.filename);
        let first_name = names.next();
        let is_one_file = names.all(|name| Some(name) == first_name);
        runs(&self.parts, |first, _, next| (is_one_file || !first.is_file()) && first.is_continued_by(next))
    }

    /// Whether it holds the agent's question rather than output, as in langgraph-api 0.16.
    pub fn is_question(&self) -> bool {
        self.name.as_deref() == Some("Interrupt") && self.parts.iter().all(|part| part.as_data().is_some())
    }

    /// The text that it adds to the answer.
    pub fn answer_text(&self) -> String {
        if self.parts.is_empty() {
            return unknown_content::text_in(&self.extra).unwrap_or_default();
        }
        content_in(&self.parts).filter_map(Part::words).collect()
    }

    /// Whether it has anything for the caller: text, data or a file.
    pub fn has_content(&self) -> bool {
        let has_filled_part = content_in(&self.parts).any(|part| part.as_text() != Some(""));
        !self.is_question() && (has_filled_part || unknown_content::text_in(&self.extra).is_some())
    }
}

impl Message {
    /// Its text parts, joined as they are. See [`Message::answer`] for what it means.
    pub fn text(&self) -> String {
        self.parts.iter().filter_map(Part::as_text).collect()
    }

    /// Its parts, with the tokens of one text together and two statements apart.
    pub fn contents(&self) -> Vec<&[Part]> {
        let mut follows_tokens = false;
        runs(&self.parts, |first, last, next| {
            let before = last.as_text().unwrap_or_default();
            first.may_share_text_with(next)
                && continues_the_text(before, next.as_text().unwrap_or_default(), &mut follows_tokens)
        })
    }

    /// What one of its parts is for. agno 3.1 marks reasoning on the message, and not on the part.
    pub fn purpose_of(&self, part: &Part) -> Purpose {
        match self.metadata.parse::<String>(AGNO_CATEGORY_KEY).as_deref() {
            Some("reasoning") => Purpose::Thought,
            _ => part.purpose(),
        }
    }

    /// Adds another message's parts to its own. Each stays a thought or content, as it was.
    pub fn append(&mut self, mut other: Self) {
        for message in [&mut *self, &mut other] {
            let category = message.metadata.remove(AGNO_CATEGORY_KEY);
            if category.is_some_and(|category| category == Json::from("reasoning")) {
                for part in &mut message.parts {
                    part.metadata.insert("thought", Json::of(&true));
                }
            }
        }
        self.parts.extend(other.parts);
    }

    pub(crate) fn parts_for(&self, purpose: Purpose) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(move |part| self.purpose_of(part) == purpose)
    }

    /// Its text without thoughts, one statement a line.
    pub(crate) fn words(&self) -> Cow<'_, str> {
        if self.parts.is_empty() {
            return unknown_content::text_in(&self.extra).unwrap_or_default().into();
        }
        let mut pieces = self.parts_for(Purpose::Content).filter_map(Part::words).filter(|piece| !piece.is_empty());
        let mut text = pieces.next().unwrap_or_default();
        let mut follows_tokens = false;
        let mut last_start = 0;
        for piece in pieces {
            if !continues_the_text(&text[last_start..], &piece, &mut follows_tokens) {
                text.to_mut().push('\n');
            }
            last_start = text.len();
            text.to_mut().push_str(&piece);
        }
        text
    }
}

pub(super) fn content_in(parts: &[Part]) -> impl Iterator<Item = &Part> {
    parts.iter().filter(|part| part.purpose() == Purpose::Content)
}
