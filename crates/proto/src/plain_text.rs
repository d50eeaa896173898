//! An agent's text and questions for a screen, where nothing that it wrote may pass for another line or go unseen.

use std::borrow::Cow;

use crate::{
    Json,
    approval::{Question, ToolCall},
};

/// Control characters, and those that reorder the text around them.
pub fn is_unsafe_on_screen(letter: char) -> bool {
    (letter.is_control() && !matches!(letter, '\n' | '\t'))
        || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Those, and the characters that break a line or show as nothing: Unicode's default ignorable code points.
fn is_hidden(letter: char) -> bool {
    letter.is_control()
        || matches!(
            letter,
            '\u{ad}'
                | '\u{34f}'
                | '\u{61c}'
                | '\u{115f}'..='\u{1160}'
                | '\u{17b4}'..='\u{17b5}'
                | '\u{180b}'..='\u{180f}'
                | '\u{200b}'..='\u{200f}'
                | '\u{2028}'..='\u{202e}'
                | '\u{2060}'..='\u{206f}'
                | '\u{3164}'
                | '\u{fe00}'..='\u{fe0f}'
                | '\u{feff}'
                | '\u{ffa0}'
                | '\u{fff0}'..='\u{fffb}'
                | '\u{1bca0}'..='\u{1bca3}'
                | '\u{1d173}'..='\u{1d17a}'
                | '\u{e0000}'..='\u{e0fff}'
        )
}

/// The text without the characters that are unsafe on a screen. Carriage returns are dropped, since most are
/// half of a line ending. The rest leave a mark.
pub fn for_screen(text: &str) -> Cow<'_, str> {
    if text.contains(is_unsafe_on_screen) {
        text.replace('\r', "").replace(is_unsafe_on_screen, "\u{fffd}").into()
    } else {
        text.into()
    }
}

/// One line of at most `width` characters.
pub fn excerpt(text: &str, width: usize) -> String {
    let mut letters = text.trim().chars().map(|letter| if letter.is_whitespace() { ' ' } else { letter });
    let start: String = letters.by_ref().take(width).collect();
    for_screen(&start).into_owned() + if letters.next().is_some() { "…" } else { "" }
}

/// The same JSON value, with the characters that are unsafe on a screen escaped. JSON itself escapes only the
/// ASCII ones.
pub fn json_for_screen(json: &str) -> Cow<'_, str> {
    if json.contains(is_unsafe_on_screen) { escaped(json, is_unsafe_on_screen).into() } else { json.into() }
}

/// The question's words, followed by its [`details`] if it [`has_more_than_words`]. Each further line of the words
/// starts with a bar.
pub fn question(question: &Question) -> String {
    let mut lines = question.text.trim().split(['\n', '\u{2028}', '\u{2029}']);
    let first = lines.next().unwrap_or_default();
    let mut text = match (first, question.calls.len()) {
        ("", 0) => "the agent asks about this data".to_owned(),
        ("", 1) => "a tool call waits for a decision".to_owned(),
        ("", calls) => format!("{calls} tool calls wait for a decision"),
        _ => words(first),
    };
    for line in lines {
        text += &format!("\n  | {}", words(line));
    }
    if has_more_than_words(question) {
        text += &format!("\n{}", details(question).join("\n"));
    }
    text
}

/// Whether the question has data or tool calls.
pub fn has_more_than_words(question: &Question) -> bool {
    !question.data.is_empty() || !question.calls.is_empty()
}

/// An indented line each for the request, the data and the tool calls. Nothing is cut. The calls come last, so
/// that no text can push them off a screen.
pub fn details(question: &Question) -> Vec<String> {
    let request = question.request.iter().map(|request| format!("  request: {}", escaped(request.trim(), is_hidden)));
    let data = question.data.iter().map(|data| format!("  data: {}", json(data)));
    request.chain(data).chain(calls(&question.calls)).collect()
}

/// An indented line for each call. Several are numbered from 1.
pub fn calls(calls: &[ToolCall]) -> Vec<String> {
    let line = |(at, call): (usize, &ToolCall)| {
        let place = if calls.len() > 1 { format!(" {} of {}", at + 1, calls.len()) } else { String::new() };
        let arguments = call.arguments.as_ref().map_or("(the agent did not say with what arguments)".into(), json);
        format!("  call{place}: {} {arguments}", name(&call.name))
    };
    calls.iter().enumerate().map(line).collect()
}

/// A name that could pass for a name with arguments is quoted.
fn name(name: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_-.:/".contains(letter);
    if !name.is_empty() && name.chars().all(is_plain) { name.to_owned() } else { json(&name.into()) }
}

/// The value on one line, with every character that could go unseen escaped.
pub fn json(value: &Json) -> String {
    // A raw tab in JSON is white space between tokens, where an escape would be wrong.
    escaped(&value.as_str().replace('\t', " "), is_hidden)
}

fn words(line: &str) -> String {
    escaped(line.trim_end_matches('\r'), is_unsafe_on_screen)
}

/// Writes the chosen characters as JSON would.
fn escaped(text: &str, is_chosen: fn(char) -> bool) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        if !is_chosen(letter) {
            shown.push(letter);
        } else if letter == '\n' {
            shown += "\\n";
        } else {
            for unit in letter.encode_utf16(&mut [0; 2]) {
                shown += &format!("\\u{unit:04x}");
            }
        }
    }
    shown
}
