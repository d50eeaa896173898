//! Text that was cut inside a character.
//!
//! JavaScript counts a string in UTF-16 units, so a chunk may end with the high surrogate of an
//! emoji and the next begin with the low one. JSON can spell such a half as an escape, but a Rust
//! string cannot hold it. The whole character goes to the later part, so that no text which has been
//! delivered ever changes, and a half that is never completed becomes U+FFFD.
//!
//! None of this runs until the ordinary reader has refused a reply.

use std::{mem, ops::RangeInclusive};

use crate::{Content, Event, Message, Part, Task};

pub(super) const REPLACEMENT: char = char::REPLACEMENT_CHARACTER;
const HIGH: RangeInclusive<u16> = 0xD800..=0xDBFF;
const LOW: RangeInclusive<u16> = 0xDC00..=0xDFFF;
/// Added to a surrogate, it gives a character that can stand in for it.
const STAND_IN_OFFSET: u32 = 0xF_0000;
const ESCAPE_BYTES: usize = r"\ud83d".len();

/// Two parsable copies of JSON that has lone surrogates, which replace them in different ways. The
/// values read from the two differ exactly where a surrogate was, so a U+FFFD that the agent really
/// sent is never mistaken for one.
pub(super) struct ReadableCopies {
    /// Has U+FFFD for each lone surrogate.
    pub replaced: Vec<u8>,
    /// Has a private-use character for each, from which the surrogate can be recovered.
    pub marked: Vec<u8>,
}

impl ReadableCopies {
    /// `None` if the JSON has no lone surrogate.
    pub fn of(json: &[u8]) -> Option<Self> {
        let mut copies = Self { replaced: Vec::new(), marked: Vec::new() };
        let mut copied = 0;
        let mut at = 0;
        while let Some(found) = json.get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
            at += found;
            match escaped_unit(json, at) {
                Some(unit) if HIGH.contains(&unit) && is_low_escape(json, at + ESCAPE_BYTES) => at += 2 * ESCAPE_BYTES,
                Some(unit) if HIGH.contains(&unit) || LOW.contains(&unit) => {
                    let stand_in = char::from_u32(STAND_IN_OFFSET + u32::from(unit))?;
                    for (copy, character) in [(&mut copies.replaced, REPLACEMENT), (&mut copies.marked, stand_in)] {
                        copy.extend_from_slice(&json[copied..at]);
                        copy.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
                    }
                    at += ESCAPE_BYTES;
                    copied = at;
                }
                // The escaped character may be another backslash.
                _ => at += 2,
            }
        }
        if copied == 0 {
            return None;
        }
        copies.replaced.extend_from_slice(&json[copied..]);
        copies.marked.extend_from_slice(&json[copied..]);
        Some(copies)
    }
}

fn escaped_unit(json: &[u8], at: usize) -> Option<u16> {
    let digits = json.get(at..at + ESCAPE_BYTES)?.strip_prefix(br"\u")?;
    u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

fn is_low_escape(json: &[u8], at: usize) -> bool {
    escaped_unit(json, at).is_some_and(|unit| LOW.contains(&unit))
}

/// A part's text, split into a lone low surrogate at its start, a lone high surrogate at its end, and
/// the valid text between them. It is empty for a part that is not text.
#[derive(Default)]
pub(super) struct PartText {
    pub low: Option<u16>,
    pub text: String,
    pub high: Option<u16>,
}

impl PartText {
    fn new(mut text: String, marked: &str) -> Self {
        let low = half(text.chars().next(), marked.chars().next(), LOW);
        let high = half(text.chars().next_back(), marked.chars().next_back(), HIGH);
        if low.is_some() {
            text.remove(0);
        }
        if high.is_some() {
            text.pop();
        }
        Self { low, text, high }
    }

    pub fn is_empty(&self) -> bool {
        self.low.is_none() && self.text.is_empty() && self.high.is_none()
    }

    /// Makes one character of `high` and the half that this piece begins with.
    pub fn complete(&mut self, high: u16) {
        let Some(low) = self.low.take() else { return };
        self.text.insert_str(0, &String::from_utf16_lossy(&[high, low]));
    }

    fn into_text(mut self) -> String {
        if self.low.is_some() {
            self.text.insert(0, REPLACEMENT);
        }
        if self.high.is_some() {
            self.text.push(REPLACEMENT);
        }
        self.text
    }
}

fn half(replaced: Option<char>, marked: Option<char>, kind: RangeInclusive<u16>) -> Option<u16> {
    if replaced == marked {
        return None;
    }
    let unit = u32::from(marked?).checked_sub(STAND_IN_OFFSET)?;
    u16::try_from(unit).ok().filter(|unit| kind.contains(unit))
}

/// A value whose texts can be repaired.
pub(super) trait HasParts {
    fn visit_parts(&mut self, visit: &mut impl FnMut(&mut Part));
}

impl HasParts for Event {
    fn visit_parts(&mut self, visit: &mut impl FnMut(&mut Part)) {
        self.for_each_part(visit);
    }
}

impl HasParts for Task {
    fn visit_parts(&mut self, visit: &mut impl FnMut(&mut Part)) {
        self.for_each_part(visit);
    }
}

impl HasParts for Message {
    fn visit_parts(&mut self, visit: &mut impl FnMut(&mut Part)) {
        self.for_each_part(visit);
    }
}

/// Takes the texts out of a value, a piece for each part, and joins the halves that are neighbours.
/// `marked` is the same value as read from [`ReadableCopies::marked`].
pub(super) fn take_pieces<T: HasParts>(value: &mut T, mut marked: T) -> Vec<PartText> {
    let texts = take_texts(value).into_iter().zip(take_texts(&mut marked));
    let mut pieces: Vec<_> = texts.map(|(text, marked)| PartText::new(text, &marked)).collect();
    let mut previous: Option<&mut PartText> = None;
    for piece in pieces.iter_mut().filter(|piece| !piece.is_empty()) {
        if piece.low.is_some()
            && let Some(high) = previous.and_then(|previous| previous.high.take())
        {
            piece.complete(high);
        }
        previous = Some(piece);
    }
    pieces
}

fn take_texts(value: &mut impl HasParts) -> Vec<String> {
    let mut texts = Vec::new();
    value.visit_parts(&mut |part| match &mut part.content {
        Content::Text(text) => texts.push(mem::take(text)),
        _ => texts.push(String::new()),
    });
    texts
}

/// Undoes [`take_pieces`]. The halves that are left become U+FFFD.
pub(super) fn put_pieces(value: &mut impl HasParts, pieces: Vec<PartText>) {
    let mut pieces = pieces.into_iter();
    value.visit_parts(&mut |part| {
        let piece = pieces.next().unwrap_or_default();
        if let Content::Text(text) = &mut part.content {
            *text = piece.into_text();
        }
    });
}
