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

/// Whether it starts with exactly one space, as a model's token does. An indented note, a list item
/// and a padded percentage also start with a space, and do not count.
pub(super) fn starts_like_a_token(piece: &str) -> bool {
    let Some(rest) = piece.strip_prefix(' ') else { return false };
    let is_item = is_phrase(rest) && !rest.starts_with(char::is_alphanumeric);
    !rest.starts_with(' ') && !is_item && !rest.ends_with('%')
}

pub(super) fn ends_like_a_token(piece: &str) -> bool {
    piece.ends_with(' ') && !ends_in_ellipsis(piece)
}

/// Whether a space at the boundary shows that both are cut from one text.
pub(super) fn is_between_tokens(before: &str, after: &str) -> bool {
    // "Calling a tool: " and "Querying the database" are two notes.
    let is_padded_note = is_phrase(before) && before.ends_with(": ") && after.starts_with(char::is_uppercase);
    (ends_like_a_token(before) && !is_padded_note) || starts_like_a_token(after)
}

pub(super) fn has_white_space(before: &str, after: &str) -> bool {
    before.ends_with(char::is_whitespace) || after.starts_with(char::is_whitespace)
}

pub(super) fn starts_with_closing_mark(piece: &str) -> bool {
    piece.starts_with([',', '.', ';', ':', '!', '?', ')', '\'', '’', '，', '。'])
}

/// Whether it starts with a letter that no sentence starts with, or one of a script without cases.
pub(super) fn starts_in_lower_case(piece: &str) -> bool {
    piece.starts_with(|letter: char| letter.is_alphabetic() && !letter.is_uppercase())
}

/// Whether it is one word of at least so many letters, as a note can be.
fn is_word(piece: &str, letters: usize) -> bool {
    let word = piece.trim_end_matches(['.', '!', ' ']);
    word.chars().all(char::is_alphabetic) && word.chars().count() >= letters
}

/// Whether two pieces with no white space between them seem to be cut from one text, as "Lis" and
/// "bon" do. Two short notes can look the same.
pub(super) fn seem_to_be_one_text(before: &str, after: &str) -> bool {
    if ends_in_ellipsis(before) || ends_in_ellipsis(after) {
        return false;
    }
    if starts_with_closing_mark(after) || before.ends_with(['$', '(', '[', '/', '-', '_', '=', '@']) {
        return true;
    }
    match (is_phrase(before), is_phrase(after)) {
        (true, _) => false,
        (false, true) => before.ends_with(char::is_alphabetic) && !is_word(before, 5) && starts_in_lower_case(after),
        (false, false) => {
            let are_words = is_word(before, 5) && is_word(after, 4);
            let are_percentages = before.ends_with('%') && after.ends_with('%');
            !are_words && !are_percentages
        }
    }
}

/// Whether two pieces without a space between them are clearly one text: a short capitalized start
/// and the rest of its word, or anything followed by a lone closing mark.
pub(super) fn is_inside_a_word(before: &str, after: &str) -> bool {
    let are_letters = |piece: &str| piece.chars().all(char::is_alphabetic);
    let is_a_start = before.starts_with(char::is_uppercase) && are_letters(before) && before.chars().count() <= 4;
    let is_a_rest = after.starts_with(char::is_lowercase) && are_letters(after);
    (is_a_start && is_a_rest) || (starts_with_closing_mark(after) && after.chars().count() == 1)
}

/// Whether it starts as "Thinking" and "Looking it up" do.
pub(super) fn names_an_activity(piece: &str) -> bool {
    piece.split_whitespace().next().is_some_and(|word| word.len() > 5 && word.ends_with("ing"))
}

/// Whether it is a few punctuation marks, which must be a token. Dots alone may be a progress indicator.
pub(super) fn is_punctuation(piece: &str) -> bool {
    piece.len() <= 3 && piece.chars().all(|mark| mark.is_ascii_punctuation()) && piece.contains(|mark| mark != '.')
}

/// Whether it looks like a token of a script without spaces, such as Chinese: a few characters, not all ASCII.
pub(super) fn is_unspaced_token(piece: &str) -> bool {
    piece.chars().nth(5).is_none() && !piece.is_ascii() && !piece.contains(char::is_whitespace)
}

/// Whether the boundary between two parts of one message lies inside a text. It does unless they are
/// clearly two statements. `follows_tokens` says whether an earlier boundary of the message showed tokens.
pub(super) fn continues_the_text(before: &str, after: &str, follows_tokens: &mut bool) -> bool {
    *follows_tokens |= is_between_tokens(before, after);
    let are_words = !is_phrase(before) && !is_phrase(after);
    *follows_tokens
        || are_words
        || has_white_space(before, after)
        || starts_in_lower_case(after)
        || seem_to_be_one_text(before, after)
}
