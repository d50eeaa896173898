//! A card's text as string literals and as lines for a comment.

const COMMENT_WIDTH: usize = 100;

/// Characters that end a line in some language, cannot be seen, or reorder the code around them.
fn is_hidden(letter: char) -> bool {
    letter.is_control()
        || matches!(letter, '\u{ad}' | '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}' | '\u{fffd}')
        || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{e0000}'..='\u{e007f}')
}

fn push_visibly(out: &mut String, letter: char) {
    if is_hidden(letter) { out.extend(letter.escape_unicode()) } else { out.push(letter) }
}

/// A literal that means exactly this text, in TypeScript and in Rust alike.
pub fn quoted(text: &str) -> String {
    let mut literal = String::from('"');
    for letter in text.chars() {
        match letter {
            '"' | '\\' | '\n' | '\r' | '\t' => literal.extend(letter.escape_default()),
            _ => push_visibly(&mut literal, letter),
        }
    }
    literal + "\""
}

/// Wrapped lines without hidden characters, and an empty one between paragraphs. Each language
/// still has to escape its own comment syntax.
pub fn comment_lines(paragraphs: impl Iterator<Item = String>) -> Vec<String> {
    let lines_of = |paragraph: String| paragraph.split('\n').flat_map(wrapped).collect::<Vec<_>>();
    paragraphs.map(lines_of).filter(|lines| !lines.is_empty()).collect::<Vec<_>>().join(&String::new())
}

fn wrapped(text: &str) -> Vec<String> {
    let mut lines = Vec::<String>::new();
    for word in text.split_whitespace() {
        let mut visible = String::new();
        for letter in word.chars() {
            push_visibly(&mut visible, letter);
        }
        match lines.last_mut() {
            Some(line) if line.chars().count() + visible.chars().count() < COMMENT_WIDTH => {
                line.extend([" ", &visible]);
            }
            _ => lines.push(visible),
        }
    }
    lines
}

/// Each line after the comment's margin.
pub fn with_margin(margin: &str, lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| format!("{margin} {line}").trim_end().to_owned() + "\n").collect()
}
