//! What an agent says in the statuses and messages of one turn: notes about its progress, or the
//! answer itself, token by token.

use super::{Framework, Purpose, seams};
use crate::{Json, Message, Part};

/// With this key in its metadata, a message's text continues that of the message before it.
pub const CONTINUES_KEY: &str = "urn:a2ax:continues";
/// With this key in its metadata, a message is only for the history, since an artifact has its content.
pub const IN_ARTIFACT_KEY: &str = "urn:a2ax:in-artifact";

/// langgraph-api 0.16 completes every stored task with these words, and keeps the answer in the history.
const STOCK_CLOSING: &str = "Task completed successfully";
/// A word that is no longer than this may be the first token of a name such as "GitHub".
const SHORT_WORD: usize = 4;
/// So many short pieces in a row are tokens of a script without spaces.
const UNSPACED_TOKENS: usize = 3;

/// The agent's words so far. Hearing a message takes time in proportion to that message.
#[derive(Clone, Debug, Default)]
pub struct Transcript {
    passages: Vec<Passage>,
    habit: Habit,
    /// The length of the newest piece of the newest passage.
    last_piece: usize,
    /// Whether the newest passage is known to be the answer, and the earlier ones to lead up to it.
    ends_with_answer: bool,
    /// Whether the task is named as those are that complete with [`STOCK_CLOSING`].
    has_stock_closing: bool,
    /// The data that came after the last text.
    data: Vec<Json>,
    tool_use: Option<Json>,
    heard: usize,
    is_streamed: bool,
}

/// One note, or one text that came in pieces.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Passage {
    /// All of it so far.
    pub text: String,
    /// Whether it came token by token.
    pub is_streamed: bool,
    /// How many messages were heard before its first.
    pub first_message: usize,
    pieces: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Habit {
    /// Each message is whole, as far as is known.
    #[default]
    Notes,
    /// Each message adds to the text: strands-agents 1.72 and agno 3.1.
    Tokens,
    /// Each message repeats the text so far: langgraph-api 0.16.
    TextSoFar,
}

/// What a message turned out to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Heard {
    /// It has no text for the caller.
    NoText,
    /// A whole statement, as far as is known.
    Note,
    /// A piece of a text, or its beginning.
    Token,
    /// The text again, with whatever follows this many bytes added to it.
    Repeated(usize),
}

/// What a completed turn's words come to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Spoken {
    /// Text and data.
    pub parts: Vec<Part>,
    /// Whether they are known to be the answer. If not, they may only be notes about progress.
    pub is_answer: bool,
}

impl Transcript {
    /// For a turn of the task with these ids.
    pub fn new(task_id: &str, context_id: &str) -> Self {
        let has_stock_closing = Framework::run_in(task_id, context_id).is_some();
        let transcript = Self { has_stock_closing, ..Self::default() };
        match Framework::of_task(task_id, context_id) {
            Some(Framework::LangGraph) => Self { habit: Habit::TextSoFar, ends_with_answer: true, ..transcript },
            _ => transcript,
        }
    }

    /// Its notes and texts, oldest first.
    pub fn passages(&self) -> &[Passage] {
        &self.passages
    }

    /// Takes in the agent's next message.
    pub fn hear(&mut self, message: &Message) -> Heard {
        let heard = self.take_in(message);
        self.heard += 1;
        heard
    }

    fn take_in(&mut self, message: &Message) -> Heard {
        if let Some(tool_use) = message.parts_for(Purpose::ToolUse).filter_map(Part::as_data).last() {
            self.tool_use = Some(tool_use.clone());
        }
        let piece = message.words();
        if piece.is_empty() {
            self.data.extend(message.parts_for(Purpose::Content).filter_map(Part::as_data).cloned());
            return Heard::NoText;
        }
        self.data.clear();
        if message.metadata.get(CONTINUES_KEY).is_some() && !self.passages.is_empty() {
            if self.habit == Habit::Notes {
                self.habit = Habit::TextSoFar;
            }
            self.add(&piece);
            return Heard::Token;
        }
        if message.metadata.parse::<String>("agno_content_category").is_some() {
            self.habit = Habit::Tokens;
        }
        match self.habit {
            Habit::Notes => {
                // agent-framework-a2a 1.0 gives each whole message of the model as a status, with
                // metadata that is there but empty.
                self.ends_with_answer = message.metadata.is_given() && message.metadata.is_empty();
                self.hear_after_note(&piece)
            }
            Habit::Tokens => self.hear_after_token(&piece),
            // A snapshot can bring a status again that later ones have long repeated.
            Habit::TextSoFar if !self.ends_with_answer && self.starts_with(&piece) => Heard::Repeated(piece.len()),
            Habit::TextSoFar => self.hear_repeat(&piece).unwrap_or_else(|| self.begin(&piece, Heard::Token)),
        }
    }

    fn hear_after_note(&mut self, piece: &str) -> Heard {
        let alone =
            if seams::ends_like_a_token(piece) && !seams::is_phrase(piece) { Heard::Token } else { Heard::Note };
        let Some(last) = self.passages.last_mut() else { return self.begin(piece, alone) };
        if is_longer_version(&last.text, piece) {
            // "Searching" and then "Searching flights" are still notes.
            if last.is_streamed || last.pieces > 1 {
                self.habit = Habit::TextSoFar;
                return self.hear_repeat(piece).unwrap_or(Heard::Note);
            }
            piece.clone_into(&mut last.text);
            last.pieces += 1;
            return Heard::Note;
        }
        if seams::is_between_tokens(&last.text, piece) || self.ends_in_unspaced_tokens(piece) {
            self.habit = Habit::Tokens;
            self.ends_with_answer = false;
            self.gather_first_tokens();
            self.add(piece);
            return Heard::Token;
        }
        let is_said_again = seams::is_phrase(piece) && self.passages.last().is_some_and(|last| last.text == piece);
        if is_said_again { Heard::Note } else { self.begin(piece, alone) }
    }

    fn hear_after_token(&mut self, piece: &str) -> Heard {
        let Some(last) = self.passages.last() else { return self.begin(piece, Heard::Token) };
        // Many agents end by giving the whole text once more.
        if last.pieces > 1 && piece.len() > self.last_piece {
            if last.text.trim_end().ends_with(piece.trim()) && seams::is_phrase(piece) && !self.is_chunked() {
                return Heard::Repeated(piece.len());
            }
            if let Some(repeated) = self.hear_repeat(piece) {
                return repeated;
            }
        }
        let before = self.newest_piece();
        let is_statement = seams::is_phrase(piece) && piece.starts_with(char::is_uppercase);
        if is_statement && !self.is_chunked() && !seams::has_white_space(before, piece) {
            self.habit = Habit::Notes;
            return self.begin(piece, Heard::Note);
        }
        self.add(piece);
        Heard::Token
    }

    /// `None` unless the piece starts with all of the newest passage.
    fn hear_repeat(&mut self, piece: &str) -> Option<Heard> {
        let known = &self.passages.last()?.text;
        let known =
            if piece == known.trim_end() { piece.len() } else { piece.starts_with(known).then_some(known.len())? };
        self.add(&piece[known..]);
        Some(Heard::Repeated(known))
    }

    fn starts_with(&self, piece: &str) -> bool {
        self.passages.last().is_some_and(|last| last.text.starts_with(piece))
    }

    fn newest_piece(&self) -> &str {
        let text = self.passages.last().map_or("", |last| &last.text);
        text.get(text.len().saturating_sub(self.last_piece)..).unwrap_or(text)
    }

    /// Whether the text comes several words at a time.
    fn is_chunked(&self) -> bool {
        seams::is_phrase(self.newest_piece())
    }

    fn ends_in_unspaced_tokens(&self, piece: &str) -> bool {
        let earlier = self.passages.iter().rev().take(UNSPACED_TOKENS);
        seams::is_unspaced_token(piece)
            && earlier.filter(|passage| seams::is_unspaced_token(&passage.text)).count() == UNSPACED_TOKENS
    }

    /// Joins the words that were taken for notes until a later seam showed them to be tokens.
    fn gather_first_tokens(&mut self) {
        let is_joined = |pair: &&[Passage]| {
            let (before, after) = (&pair[0].text, &pair[1].text);
            let is_short = before.chars().nth(SHORT_WORD).is_none();
            is_short || seams::may_be_inside_a_word(before, after) || after.trim().is_empty()
        };
        let joined = self.passages.windows(2).rev().take_while(is_joined).count();
        for later in self.passages.split_off(self.passages.len() - joined) {
            self.add(&later.text);
        }
    }

    fn begin(&mut self, piece: &str, heard: Heard) -> Heard {
        self.last_piece = piece.len();
        self.is_streamed |= heard == Heard::Token;
        self.passages.push(Passage {
            text: piece.to_owned(),
            is_streamed: heard == Heard::Token,
            first_message: self.heard,
            pieces: 1,
        });
        heard
    }

    fn add(&mut self, piece: &str) {
        self.last_piece = piece.len();
        self.is_streamed = true;
        if let Some(last) = self.passages.last_mut() {
            last.text.push_str(piece);
            last.is_streamed = true;
            last.pieces += 1;
        }
    }

    /// Whether any of its text came token by token.
    pub fn is_streamed(&self) -> bool {
        self.is_streamed
    }

    /// All that was said, except notes that are plainly about progress.
    pub fn text(&self) -> String {
        let is_progress = |passage: &&Passage| !passage.is_streamed && seams::ends_in_ellipsis(&passage.text);
        let leading_notes = self.passages.iter().take_while(is_progress).count();
        let mut text = String::new();
        let mut before: Option<&Passage> = None;
        for passage in &self.passages[leading_notes.min(self.passages.len().saturating_sub(1))..] {
            let is_joined = before.is_none_or(|before| {
                let are_notes = !before.is_streamed && !passage.is_streamed;
                text.ends_with('\n') || (are_notes && seams::may_be_inside_a_word(&before.text, &passage.text))
            });
            if !is_joined {
                text.push('\n');
            }
            text.push_str(&passage.text);
            before = Some(passage);
        }
        text
    }

    /// The answer that the words hold, as parts, for a task that completes with `closing` and has no
    /// text in an artifact. `has_output` says whether an artifact holds data or a file. Then words that may
    /// only be notes about progress are no answer.
    pub fn into_answer(self, closing: Option<&Message>, has_output: bool) -> Vec<Part> {
        let spoken = self.conclude(closing);
        if spoken.is_answer || !has_output { spoken.parts } else { Vec::new() }
    }

    pub(super) fn conclude(mut self, closing: Option<&Message>) -> Spoken {
        let answer = |text: String| Spoken { parts: vec![Part::text(text)], is_answer: true };
        let last_words = closing.map(Message::words).unwrap_or_default();
        let is_stock = last_words == STOCK_CLOSING && (self.has_stock_closing || !self.passages.is_empty());
        if !last_words.is_empty() && !is_stock {
            return answer(self.end_with(&last_words));
        }
        if (self.ends_with_answer || (is_stock && self.has_stock_closing))
            && let Some(last) = self.passages.pop()
        {
            return answer(last.text);
        }
        if self.is_streamed() {
            return answer(self.text());
        }
        let closing_data = closing.iter().flat_map(|closing| closing.parts_for(Purpose::Content));
        let mut parts: Vec<Part> = closing_data.filter(|part| part.as_data().is_some()).cloned().collect();
        if !parts.is_empty() {
            return Spoken { parts, is_answer: false };
        }
        if !self.passages.is_empty() {
            parts.push(Part::text(self.text()));
        }
        parts.extend(self.data.into_iter().map(Part::data));
        if parts.is_empty() {
            // An ADK agent can end on a tool's result, without a word of its own.
            parts.extend(self.tool_use.map(Part::data));
        }
        Spoken { parts, is_answer: false }
    }

    /// The closing words are the answer, unless tokens came before them that they do not repeat.
    fn end_with(&mut self, closing: &str) -> String {
        let Some(last) = self.passages.last() else { return closing.to_owned() };
        let (streamed, words) = (last.text.trim(), closing.trim());
        let is_last_token = !self.is_streamed() && seams::starts_like_a_token(closing);
        let repeats_them = last.is_streamed && last.pieces > 1 && words.contains(streamed);
        let is_their_end = streamed.ends_with(words);
        let is_their_last_sentence = is_their_end && words.len() > self.last_piece && seams::is_phrase(words);
        if (!self.is_streamed() && !is_last_token) || self.ends_with_answer || repeats_them || is_their_last_sentence {
            return closing.to_owned();
        }
        if closing.starts_with(&last.text) {
            self.hear_repeat(closing);
        } else if seams::has_white_space(&last.text, closing)
            || (!is_their_end && !closing.starts_with(char::is_uppercase))
        {
            self.add(closing);
        } else if !is_their_end {
            self.begin(closing, Heard::Note);
        }
        self.text()
    }
}

/// Whether `later` says all that `earlier` does, and more.
fn is_longer_version(earlier: &str, later: &str) -> bool {
    // The tokens "1" and "10" are not "10".
    let has_words = earlier.contains(char::is_alphabetic);
    has_words && later.strip_prefix(earlier).is_some_and(|more| !more.trim_matches('.').is_empty())
}

impl Message {
    /// Whether its text has a space at its edge, as a token has and a whole statement has not.
    pub fn looks_like_a_token(&self) -> bool {
        let words = self.words();
        seams::starts_like_a_token(&words) || seams::ends_like_a_token(&words)
    }
}
