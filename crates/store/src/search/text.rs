//! Folds a task's log into the text that is searched: what was asked, and what was answered. Pure.
//!
//! It holds a bounded amount however large the task is, which a [`Snapshot`](crate::Snapshot) does not.

use std::{fmt::Write, mem, ops::Range};

use a2ax_proto::{
    ArtifactUpdate, Content, Message, Part, Role, TaskState,
    reading::{Purpose, Transcript},
};
use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::{
    term::{Kind, Term},
    words::{Grams, for_each_word},
};
use crate::{Entry, Input};

/// How much is kept of the caller's messages, of the agent's output, and of its notes and tokens.
const SIDE_BYTES: usize = 1 << 20;
/// How many different words count of what was asked, and of what was answered.
const SIDE_WORDS: usize = 20_000;
const MAX_ARTIFACTS: usize = 10_000;
/// What a note costs beyond its text, so that a flood of empty ones reaches the bound too.
const NOTE_OVERHEAD: usize = 16;
const BYTES_BEFORE_MATCH: usize = 60;
const EXCERPT_BYTES: usize = 240;

/// The searchable text of a task or a direct reply. Thoughts, the use of tools, the bytes of files, and
/// answers that were withheld or refused are no part of it.
#[derive(Default)]
pub struct TaskText {
    asked: String,
    /// The newest input, until the agent takes it.
    undecided: String,
    wants_credential: bool,
    /// The messages with which the agent paused, ended or replied.
    answered: String,
    artifacts: Vec<String>,
    artifact_indexes: HashMap<String, usize>,
    artifact_bytes: usize,
    /// The notes and tokens of earlier turns, and those of this one.
    said: String,
    transcript: Transcript,
    heard_bytes: usize,
}

/// A short stretch of a task's text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Excerpt {
    /// The text, with an ellipsis where it was cut.
    pub text: String,
    /// Where the query's words are in it, in order and apart.
    pub matches: Vec<Range<usize>>,
}

impl TaskText {
    /// Folds in the log's next entry.
    pub fn apply(&mut self, entry: &Entry) {
        match entry {
            Entry::Input(input) => {
                self.undecided.clear();
                if !self.wants_credential && input.message.metadata.get(Input::WITHHELD).is_none() {
                    add_message(&mut self.undecided, &input.message);
                }
            }
            Entry::Refused(_) => self.undecided.clear(),
            Entry::Status(update) => {
                self.take_input();
                let state = update.status.state;
                self.wants_credential = state == TaskState::AuthRequired;
                // Some agents repeat the caller's message in a status, and it may be a withheld one.
                let message = update.status.message.as_ref().filter(|message| message.role != Role::User);
                match message {
                    Some(message) if state.is_settled() => add_message(&mut self.answered, message),
                    Some(message) => self.hear(message),
                    None => {}
                }
                if state.is_settled() {
                    self.end_turn();
                }
            }
            Entry::Replied(message) => {
                self.take_input();
                add_message(&mut self.answered, message);
            }
            Entry::Artifact(chunk) => self.add_chunk(chunk),
            _ => {}
        }
    }

    fn take_input(&mut self) {
        add(&mut self.asked, &mem::take(&mut self.undecided), SIDE_BYTES);
    }

    fn hear(&mut self, message: &Message) {
        let bytes = message.parts.iter().filter(|part| !matches!(part.content, Content::Raw(_))).map(Part::size);
        self.heard_bytes = self.heard_bytes.saturating_add(bytes.sum::<usize>() + NOTE_OVERHEAD);
        if self.heard_bytes <= SIDE_BYTES {
            self.transcript.hear(message);
        }
    }

    fn end_turn(&mut self) {
        self.said.push_str(&mem::take(&mut self.transcript).text());
        self.said.push('\n');
    }

    /// A chunk may end inside a word, so those of one artifact are joined as they are.
    fn add_chunk(&mut self, chunk: &ArtifactUpdate) {
        let id = &chunk.artifact.artifact_id;
        let index = match self.artifact_indexes.get(id) {
            Some(index) => *index,
            None if self.artifacts.len() == MAX_ARTIFACTS || self.artifact_bytes >= SIDE_BYTES => return,
            None => {
                self.artifact_bytes += id.len();
                self.artifact_indexes.insert(id.clone(), self.artifacts.len());
                self.artifacts.push(String::new());
                self.artifacts.len() - 1
            }
        };
        let text = &mut self.artifacts[index];
        self.artifact_bytes -= text.len();
        if !chunk.append {
            *text = String::new();
        }
        let limit = SIDE_BYTES.saturating_sub(self.artifact_bytes);
        for part in chunk.artifact.parts.iter().filter(|part| part.purpose() == Purpose::Content) {
            add_part(text, part, limit);
        }
        self.artifact_bytes += text.len();
    }

    /// The agent's side. `unfinished` is what it has said in a turn that goes on.
    fn answers<'a>(&'a self, unfinished: &'a str) -> impl Iterator<Item = &'a str> {
        let artifacts = self.artifacts.iter().map(String::as_str);
        [self.answered.as_str()].into_iter().chain(artifacts).chain([self.said.as_str(), unfinished])
    }

    /// Its different words, in no order.
    pub(super) fn terms(&self) -> HashSet<Term> {
        let mut terms = HashSet::default();
        add_terms(&mut terms, [self.asked.as_str()]);
        add_terms(&mut terms, self.answers(&self.transcript.text()));
        terms
    }

    /// The stretch around the first of the query's words: in what was answered, or else in what was asked.
    pub fn excerpt(&self, query: &str) -> Option<Excerpt> {
        let mut wanted = HashSet::default();
        for_each_word(query, Grams::Longest, |word, _| {
            wanted.insert(word.to_owned());
        });
        let unfinished = self.transcript.text();
        self.answers(&unfinished).chain([self.asked.as_str()]).find_map(|text| {
            let first = matches_in(text, &wanted).into_iter().next()?;
            let text = stretch_around(text, first.start);
            Some(Excerpt { matches: matches_in(&text, &wanted), text })
        })
    }
}

fn add_terms<'a>(terms: &mut HashSet<Term>, texts: impl IntoIterator<Item = &'a str>) {
    let limit = terms.len() + SIDE_WORDS;
    for text in texts {
        for_each_word(text, Grams::All, |word, _| {
            if terms.len() < limit {
                terms.insert(Term::new(Kind::Word, word));
            }
        });
    }
}

/// The places of these words, with those that overlap joined.
fn matches_in(text: &str, wanted: &HashSet<String>) -> Vec<Range<usize>> {
    let mut matches: Vec<Range<usize>> = Vec::new();
    for_each_word(text, Grams::All, |word, mut place| {
        if wanted.contains(word) {
            while let Some(earlier) = matches.pop_if(|earlier| earlier.end >= place.start) {
                place.start = place.start.min(earlier.start);
            }
            matches.push(place);
        }
    });
    matches
}

/// One line, which starts with a whole word if it can.
fn stretch_around(text: &str, at: usize) -> String {
    let mut start = text.floor_char_boundary(at.saturating_sub(BYTES_BEFORE_MATCH));
    if start > 0 {
        start += text[start..at].find(char::is_whitespace).unwrap_or(0);
    }
    let end = text.floor_char_boundary(start + EXCERPT_BYTES);
    let line = Vec::from_iter(text[start..end].split_whitespace()).join(" ");
    let ellipsis = |left_out: &str| if left_out.trim().is_empty() { "" } else { "…" };
    format!("{}{line}{}", ellipsis(&text[..start]), ellipsis(&text[end..]))
}

fn add_message(text: &mut String, message: &Message) {
    for chunks in message.contents() {
        for part in chunks.iter().filter(|part| message.purpose_of(part) == Purpose::Content) {
            add_part(text, part, SIDE_BYTES);
        }
        add(text, "\n", SIDE_BYTES);
    }
}

fn add_part(text: &mut String, part: &Part, limit: usize) {
    if let Some(words) = part.words() {
        add(text, &words, limit);
        return;
    }
    let mut line = format!("\n{} ", part.filename.as_deref().unwrap_or_default());
    if let Some(data) = part.as_data() {
        // Parsed, because an escape such as `\n` or `\u00e9` would spoil the word that it touches.
        let fits = text.len() + data.as_str().len() <= limit;
        match fits.then(|| data.parse::<Value>()) {
            Some(Ok(value)) => spell_out(&mut line, &value),
            _ => add(&mut line, data.as_str(), limit),
        }
    }
    line.push('\n');
    add(text, &line, limit);
}

/// The parser limits the depth.
fn spell_out(line: &mut String, value: &Value) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| spell_out(line, item)),
        Value::Object(members) => {
            for (name, member) in members {
                write!(line, "{name}: ").ok();
                spell_out(line, member);
            }
        }
        Value::String(text) => line.extend([text, " "]),
        other => line.extend([&other.to_string(), " "]),
    }
}

/// Adds as much as keeps `text` within `limit` bytes.
fn add(text: &mut String, more: &str, limit: usize) {
    text.push_str(&more[..more.floor_char_boundary(limit.saturating_sub(text.len()))]);
}
