//! What stands between two pieces of text. A2A does not say whether a piece is a token or a whole
//! statement, so the text on both sides has to.

/// Whether there is white space between its words.
pub(super) fn is_phrase(piece: &str) -> bool {
    piece.trim().contains(char::is_whitespace)
}

/// Whether it ends as a note about work in progress does.
pub(super) fn ends_in_ellipsis(piece: &str) -> bool {
    let piece = piece.trim_end();
    let before = piece.strip_suffix("...").or(piece.strip_suffix('…'));
    before.is_some_and(|words| words.contains(char::is_alphabetic))
}

/// A note is never padded so, while a token carries the space that sets it off from the one before.
pub(super) fn starts_like_a_token(piece: &str) -> bool {
    piece.starts_with(' ') && !piece.starts_with("  ")
}

pub(super) fn ends_like_a_token(piece: &str) -> bool {
    piece.ends_with(' ') && !ends_in_ellipsis(piece)
}

/// Whether a space at the seam shows that both are cut from one text.
pub(super) fn is_between_tokens(before: &str, after: &str) -> bool {
    ends_like_a_token(before) || starts_like_a_token(after)
}

pub(super) fn has_white_space(before: &str, after: &str) -> bool {
    before.ends_with(char::is_whitespace) || after.starts_with(char::is_whitespace)
}

fn starts_with_closing_mark(piece: &str) -> bool {
    piece.starts_with([',', '.', ';', ':', '!', '?', ')', '\'', '’', '，', '。'])
}

/// Whether the seam seems to lie inside a word, as in "Lis" and "bon". Two notes of one word each
/// can look the same.
pub(super) fn may_be_inside_a_word(before: &str, after: &str) -> bool {
    if starts_with_closing_mark(after) {
        return true;
    }
    if is_phrase(before) || !before.ends_with(char::is_alphanumeric) {
        return false;
    }
    match after.chars().next() {
        Some(letter) if letter.is_alphabetic() => !letter.is_uppercase(),
        Some(digit) if digit.is_numeric() => !is_phrase(after),
        _ => false,
    }
}

/// Scripts without spaces come a few characters at a time.
pub(super) fn is_unspaced_token(piece: &str) -> bool {
    piece.chars().nth(4).is_none() && !piece.is_ascii() && !piece.contains(char::is_whitespace)
}

/// Judges the seams of pieces that came together, such as the parts of one message. Those are one
/// text unless they are clearly two statements.
#[derive(Clone, Debug, Default)]
pub(super) struct Neighbours {
    are_tokens: bool,
}

impl Neighbours {
    pub fn are_one_text(&mut self, before: &str, after: &str) -> bool {
        let are_words = !is_phrase(before) && !is_phrase(after) && !has_white_space(before, after);
        self.are_tokens |= are_words || is_between_tokens(before, after);
        let goes_on = after.starts_with(|letter: char| letter.is_alphabetic() && !letter.is_uppercase());
        self.are_tokens || goes_on || has_white_space(before, after) || starts_with_closing_mark(after)
    }
}
