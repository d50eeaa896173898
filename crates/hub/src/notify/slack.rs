//! Writes an approval as a Slack message, in which an agent's or a caller's text stays text.
//!
//! Such text goes only into `plain_text` blocks. Each has a label in bold above it, which the text cannot imitate.

use a2ax_proto::approval::{Approval, Need};
use serde_json::{Value, json};

// Slack refuses a whole message if a section passes 3,000 characters. It has also been seen to refuse one whose blocks
// pass about 13,000 together (slackapi/bolt-js#2509). These bounds count the bytes of escaped text, and stay below both.
const NAME_BYTES: usize = 150;
const REQUEST_BYTES: usize = 1000;
const WORDS_BYTES: usize = 2000;
const DATA_BYTES: usize = 1000;
const CALL_BYTES: usize = 1000;
const MAX_CALLS: usize = 5;

const ZERO_WIDTH_SPACE: char = '\u{200b}';

/// Text that is escaped for Slack and fits its bound.
struct Inert {
    text: String,
    is_cut: bool,
}

pub(super) fn message(approval: &Approval, caller: &str, link: &str) -> Value {
    let asked = &approval.asked;
    let wish = match approval.need {
        Need::AuthRequired => "asks for authorization",
        Need::X402Payment => "asks for a payment",
        _ if asked.calls.is_empty() => "has a question",
        _ => "asks for approval",
    };
    // An agent's name has only letters, digits, `-`, `_` and `.`, and the operator chose it.
    let title = format!("{:.NAME_BYTES$} {wish}", approval.agent);
    let link = format!("<{}|Open it in the dashboard>", link.replace('&', "&amp;").replace('|', "%7C"));

    let mut blocks = vec![markup(&format!("*{title}*"))];
    add_field(&mut blocks, "Caller", caller, NAME_BYTES);
    add_field(&mut blocks, "Request", asked.request.as_deref().unwrap_or_default(), REQUEST_BYTES);
    add_field(&mut blocks, "Question", &asked.text, WORDS_BYTES);
    // The data of a request for authorization can hold an OAuth client's secret, as Google ADK's does.
    if approval.need != Need::AuthRequired {
        let data: Vec<_> = asked.data.iter().map(|data| data.as_str()).collect();
        add_field(&mut blocks, "Data", &data.join("\n"), DATA_BYTES);
        add_calls(&mut blocks, approval);
    }
    blocks.push(markup(&link));
    blocks.push(note(&format!("Approval {}", approval.id)));

    // `text` is for a phone's notification, and for receivers without blocks. They read it as markup, so it has
    // none of the agent's words.
    json!({"text": format!("{title}. {link}"), "blocks": blocks, "unfurl_links": false, "unfurl_media": false})
}

fn add_calls(blocks: &mut Vec<Value>, approval: &Approval) {
    let calls = &approval.asked.calls;
    for (number, call) in (1..=MAX_CALLS).zip(calls) {
        let label = match calls.len() {
            1 => "Tool call".to_owned(),
            count => format!("Tool call {number} of {count}"),
        };
        let text = match &call.arguments {
            Some(arguments) => format!("{} {}", call.name, arguments.as_str()),
            None => call.name.clone(),
        };
        add_field(blocks, &label, &text, CALL_BYTES);
    }
    if calls.len() > MAX_CALLS {
        blocks.push(note(&format!("*Tool calls not shown here: {}*", calls.len() - MAX_CALLS)));
    }
}

/// Adds nothing for blank text, since Slack refuses an empty block.
fn add_field(blocks: &mut Vec<Value>, label: &str, text: &str, max_bytes: usize) {
    let Inert { text, is_cut } = inert(text.trim(), max_bytes);
    if text.is_empty() {
        return;
    }
    let mark = if is_cut { " (cut short; the dashboard has all of it)" } else { "" };
    blocks.push(note(&format!("*{label}*{mark}")));
    blocks.push(json!({"type": "section", "text": {"type": "plain_text", "text": text, "emoji": false}}));
}

fn markup(own_text: &str) -> Value {
    json!({"type": "section", "text": {"type": "mrkdwn", "text": own_text, "verbatim": true}})
}

fn note(own_text: &str) -> Value {
    json!({"type": "context", "elements": [{"type": "mrkdwn", "text": own_text, "verbatim": true}]})
}

/// Escapes text, and cuts it between two characters' escapes if it passes the bound.
fn inert(given: &str, max_bytes: usize) -> Inert {
    let mut text = String::new();
    for (at, character) in given.char_indices() {
        let before = text.len();
        push_escaped(&mut text, character, &given[at + character.len_utf8()..]);
        if text.len() > max_bytes {
            text.truncate(before);
            text.push('…');
            return Inert { text, is_cut: true };
        }
    }
    Inert { text, is_cut: false }
}

fn push_escaped(text: &mut String, character: char, rest: &str) {
    match character {
        '&' => text.push_str("&amp;"),
        '<' => text.push_str("&lt;"),
        '>' => text.push_str("&gt;"),
        // Slack's apps make links of addresses even in plain text (slackapi/java-slack-sdk#1069), so these two
        // break up URLs and host names.
        ':' if rest.starts_with("//") => text.push_str("[:]"),
        '.' if rest.starts_with(char::is_alphabetic) => text.extend(['.', ZERO_WIDTH_SPACE]),
        '\n' | '\t' => text.push(character),
        '\r' => {}
        // Bidirectional controls could make an argument read as another.
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => text.push(char::REPLACEMENT_CHARACTER),
        _ if character.is_control() => text.push(char::REPLACEMENT_CHARACTER),
        _ => text.push(character),
    }
}
