//! Keeps an agent's text from steering the terminal.

use std::borrow::Cow;

use console::{Alignment, measure_text_width, pad_str};

/// Control characters, and those that reorder the text around them.
pub fn is_unsafe_on_screen(letter: char) -> bool {
    (letter.is_control() && !matches!(letter, '\n' | '\t'))
        || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Carriage returns are dropped, since most are half of a line ending. The rest leave a mark.
pub fn for_screen(text: &str) -> Cow<'_, str> {
    if text.contains(is_unsafe_on_screen) {
        text.replace('\r', "").replace(is_unsafe_on_screen, "\u{fffd}").into()
    } else {
        text.into()
    }
}

/// The same JSON value, with those characters escaped. JSON itself escapes only the ASCII ones.
pub fn json_for_screen(json: &str) -> Cow<'_, str> {
    if !json.contains(is_unsafe_on_screen) {
        return json.into();
    }
    let pieces = json.split_inclusive(is_unsafe_on_screen).map(|piece| match piece.chars().next_back() {
        Some(last) if is_unsafe_on_screen(last) => {
            format!("{}\\u{:04x}", &piece[..piece.len() - last.len_utf8()], u32::from(last))
        }
        _ => piece.to_owned(),
    });
    pieces.collect::<String>().into()
}

/// One line of at most `width` characters.
pub fn excerpt(text: &str, width: usize) -> String {
    let mut letters = text.trim().chars().map(|letter| if letter.is_whitespace() { ' ' } else { letter });
    let start: String = letters.by_ref().take(width).collect();
    for_screen(&start).into_owned() + if letters.next().is_some() { "…" } else { "" }
}

/// Aligned columns. A cell cannot start a row of its own, or widen every other without end.
pub fn table(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    const WIDEST_COLUMN: usize = 60;
    let rows: Vec<Vec<_>> =
        rows.into_iter().map(|row| row.iter().map(|cell| excerpt(cell, usize::MAX)).collect()).collect();
    let width =
        |column| rows.iter().filter_map(|row| row.get(column)).map(|cell: &String| measure_text_width(cell)).max();
    let widths: Vec<usize> = (0..).map_while(width).map(|width| width.min(WIDEST_COLUMN)).collect();
    let line = |row: &Vec<String>| {
        let cells: Vec<_> =
            row.iter().zip(&widths).map(|(cell, width)| pad_str(cell, *width, Alignment::Left, None)).collect();
        format!("{}\n", cells.join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}
