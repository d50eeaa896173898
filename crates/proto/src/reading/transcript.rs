//! What an agent says in the statuses and messages of one turn: notes about its progress, or the
//! answer itself, token by token.

use super::{Framework, Purpose, boundaries, parts::AGNO_CATEGORY_KEY};
use crate::{Json, Message, Part};

/// With this key in its metadata, a message's text continues that of the message before it.
pub const CONTINUES_KEY: &str = "urn:a2ax:continues";
/// With this key in its metadata, a message is not streamed, since an artifact has its content.
pub const IN_ARTIFACT_KEY: &str = "urn:a2ax:in-artifact";

/// After this many short pieces in a row, they count as tokens of a script without spaces.
const UNSPACED_TOKENS: usize = 5;

/// The agent's words so far. Hearing a message takes time in proportion to that message.
#[derive(Clone, Debug, Default)]
pub struct Transcript {
    passages: Vec<Passage>,
    style: Style,
    /// The length of the newest piece of the newest passage.
    last_piece: usize,
    /// How many messages it has heard.
    heard: usize,
    has_tokens: bool,
    /// Whether each passage is known to be one whole message of a model, so that the last is its answer.
    pub(super) has_whole_messages: bool,
    pub(super) may_be_langgraph: bool,
    /// The data that came after the last text.
    pub(super) data: Vec<Json>,
    pub(super) tool_use: Option<Json>,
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
    pub(super) pieces: usize,
}

/// How an agent spreads its text over messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Style {
    /// Each message is whole, as far as is known.
    #[default]
    Notes,
    /// Each message adds to the text: strands-agents 1.72.
    Tokens,
    /// Each marked message adds to the text, and one without a mark is the whole text: agno 3.1.
    MarkedTokens,
    /// Each message repeats the text so far: langgraph-api 0.16 and @voltagent/a2a-server 2.0.
    TextSoFar,
}

/// What a message turned out to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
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

impl Transcript {
    /// For a turn of the task with these ids.
    pub fn new(task_id: &str, context_id: &str) -> Self {
        let is_langgraph = Framework::of_task(task_id, context_id) == Some(Framework::LangGraph);
        Self {
            style: if is_langgraph { Style::TextSoFar } else { Style::Notes },
            has_whole_messages: is_langgraph,
            may_be_langgraph: Framework::run_in(task_id, context_id).is_some(),
            ..Self::default()
        }
    }

    /// Its notes and texts, oldest first.
    pub fn passages(&self) -> &[Passage] {
        &self.passages
    }

    /// Whether any of its text came token by token.
    pub fn has_tokens(&self) -> bool {
        self.has_tokens
    }

    /// All that was said, except leading notes that are plainly about progress.
    pub fn text(&self) -> String {
        let is_progress = |passage: &&Passage| !passage.is_streamed && boundaries::ends_in_ellipsis(&passage.text);
        let leading_notes = self.passages.iter().take_while(is_progress).count();
        let said = &self.passages[leading_notes.min(self.passages.len().saturating_sub(1))..];
        let mut text = String::new();
        for (at, passage) in said.iter().enumerate() {
            let Some(next) = said.get(at + 1) else { return text + &passage.text };
            // The tokens "1" and "10" are not "10".
            let is_a_number = passage.text.chars().all(char::is_numeric);
            if at + 2 == said.len() && !is_a_number && is_longer_version(&passage.text, &next.text) {
                continue;
            }
            text.push_str(&passage.text);
            let are_notes = !passage.is_streamed && !next.is_streamed;
            let is_joined = are_notes && boundaries::seem_to_be_one_text(&passage.text, &next.text);
            if !is_joined && !boundaries::has_white_space(&text, &next.text) {
                text.push('\n');
            }
        }
        text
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
            if self.style == Style::Notes {
                self.gather_versions();
            }
            self.add(&piece);
            return Heard::Token;
        }
        if message.metadata.get(AGNO_CATEGORY_KEY).is_some() {
            self.style = Style::MarkedTokens;
            return self.add_or_begin(&piece);
        }
        match self.style {
            Style::Notes => {
                let heard = self.hear_after_note(&piece);
                // agent-framework-a2a 1.0 gives each whole message of the model as a status, with
                // metadata that is there but empty.
                let is_whole_message = message.metadata.is_given() && message.metadata.is_empty();
                self.has_whole_messages = is_whole_message && self.style == Style::Notes && !self.may_end_in_tokens();
                heard
            }
            Style::Tokens => self.hear_after_token(&piece),
            Style::MarkedTokens if self.newest_text().trim_end().ends_with(piece.trim()) => {
                Heard::Repeated(piece.len())
            }
            Style::MarkedTokens => self.hear_repeat(&piece).unwrap_or_else(|| self.begin(&piece, Heard::Note)),
            // A snapshot can deliver an old status again, whose text is a prefix of what is known.
            Style::TextSoFar if !self.has_whole_messages && self.newest_text().starts_with(&*piece) => {
                Heard::Repeated(piece.len())
            }
            Style::TextSoFar => self.hear_repeat(&piece).unwrap_or_else(|| self.begin(&piece, Heard::Token)),
        }
    }

    fn hear_after_note(&mut self, piece: &str) -> Heard {
        let is_spaced_word = boundaries::ends_like_a_token(piece) && piece.split_whitespace().count() == 1;
        let alone = if is_spaced_word { Heard::Token } else { Heard::Note };
        let Some(last) = self.passages.last() else { return self.begin(piece, alone) };
        if is_longer_version(&last.text, piece) {
            // Two in a row may be the notes "Searching" and "Searching flights", or the tokens "1" and "10".
            if !last.is_streamed && !self.ends_in_a_longer_version() {
                return self.begin(piece, Heard::Note);
            }
            self.gather_versions();
            return self.hear_repeat(piece).unwrap_or(Heard::Note);
        }
        if last.text == piece && (boundaries::is_phrase(piece) || self.ends_in_a_longer_version()) && !last.is_streamed
        {
            return Heard::Note;
        }
        if boundaries::is_between_tokens(&last.text, piece)
            || boundaries::is_punctuation(piece)
            || self.ends_in_unspaced_tokens(piece)
        {
            self.gather_first_tokens();
            self.add(piece);
            return Heard::Token;
        }
        self.begin(piece, alone)
    }

    fn hear_after_token(&mut self, piece: &str) -> Heard {
        let Some(last) = self.passages.last() else { return self.begin(piece, Heard::Token) };
        let is_among_single_words = boundaries::is_phrase(piece) && !boundaries::is_phrase(self.newest_piece());
        // Many agents end by giving the whole text once more, or its last sentences.
        if last.pieces > 1 && piece.len() > self.last_piece {
            if is_among_single_words && last.text.trim_end().ends_with(piece.trim()) {
                return Heard::Repeated(piece.len());
            }
            if let Some(repeated) = self.hear_repeat(piece) {
                return repeated;
            }
        }
        if is_among_single_words && piece.starts_with(char::is_uppercase) && boundaries::ends_in_ellipsis(piece) {
            self.style = Style::Notes;
            return self.begin(piece, Heard::Note);
        }
        self.add(piece);
        Heard::Token
    }

    /// `None` unless the piece starts with all of the newest passage.
    fn hear_repeat(&mut self, piece: &str) -> Option<Heard> {
        let known = &self.passages.last()?.text;
        if piece == known || piece == known.trim_end() {
            return Some(Heard::Repeated(piece.len()));
        }
        let news = piece.strip_prefix(known)?;
        self.add(news);
        Some(Heard::Repeated(piece.len() - news.len()))
    }

    fn newest_text(&self) -> &str {
        self.passages.last().map_or("", |last| &last.text)
    }

    pub(super) fn newest_piece(&self) -> &str {
        let text = self.newest_text();
        text.get(text.len().saturating_sub(self.last_piece)..).unwrap_or(text)
    }

    fn ends_in_a_longer_version(&self) -> bool {
        matches!(&self.passages[..], [.., earlier, later] if is_longer_version(&earlier.text, &later.text))
    }

    fn may_end_in_tokens(&self) -> bool {
        matches!(&self.passages[..], [.., before, after] if boundaries::seem_to_be_one_text(&before.text, &after.text))
    }

    fn ends_in_unspaced_tokens(&self, piece: &str) -> bool {
        let earlier = self.passages.iter().rev().take(UNSPACED_TOKENS);
        boundaries::is_unspaced_token(piece)
            && earlier.filter(|passage| boundaries::is_unspaced_token(&passage.text)).count() == UNSPACED_TOKENS
    }

    /// The newest notes have turned out to be growing versions of one text. Keeps only the longest.
    fn gather_versions(&mut self) {
        self.style = Style::TextSoFar;
        while self.ends_in_a_longer_version() {
            let shorter = self.passages.remove(self.passages.len() - 2);
            if let Some(longer) = self.passages.last_mut() {
                longer.first_message = shorter.first_message;
            }
        }
    }

    /// The newest notes have turned out to be the first tokens of one text. Joins them.
    fn gather_first_tokens(&mut self) {
        self.style = Style::Tokens;
        let is_joined = |pair: &&[Passage]| {
            let before = &pair[0].text;
            let after = &pair[1].text;
            // "Thinking" is a note before "Do ", but "Git" is a token before "Hub".
            let is_note = before.chars().nth(5).is_some() && after.starts_with(char::is_uppercase);
            !is_note && !boundaries::ends_in_ellipsis(before)
        };
        let joined = self.passages.windows(2).rev().take_while(is_joined).count();
        for later in self.passages.split_off(self.passages.len() - joined) {
            self.add(&later.text);
        }
    }

    fn add_or_begin(&mut self, token: &str) -> Heard {
        if !self.passages.last().is_some_and(|last| last.is_streamed) {
            return self.begin(token, Heard::Token);
        }
        self.add(token);
        Heard::Token
    }

    fn begin(&mut self, piece: &str, heard: Heard) -> Heard {
        let is_streamed = heard == Heard::Token;
        self.last_piece = piece.len();
        self.has_tokens |= is_streamed;
        self.passages.push(Passage { text: piece.to_owned(), is_streamed, first_message: self.heard, pieces: 1 });
        heard
    }

    fn add(&mut self, piece: &str) {
        self.last_piece = piece.len();
        self.has_tokens = true;
        if let Some(last) = self.passages.last_mut() {
            last.text.push_str(piece);
            last.is_streamed = true;
            last.pieces += 1;
        }
    }
}

/// Whether `later` is `earlier` with more text. Added dots, as in "Waiting." then "Waiting..", do not count.
fn is_longer_version(earlier: &str, later: &str) -> bool {
    let Some(more) = later.strip_prefix(earlier) else { return false };
    let is_waiting = more.chars().all(|letter| letter == '.') && earlier.ends_with('.');
    !more.is_empty() && !is_waiting
}

impl Message {
    /// Whether its text has a space at its edge, as a token has and a whole statement has not.
    pub fn looks_like_a_token(&self) -> bool {
        let words = self.words();
        boundaries::starts_like_a_token(&words) || boundaries::ends_like_a_token(&words)
    }
}
