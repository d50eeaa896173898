//! Messages and artifacts as a page gets them.

use a2ax_proto::{
    Content, Json, Message, Part, Timestamp, json,
    reading::{File, Purpose},
};

use super::wire::{self, FileSource};

const HEADLINE_CHARACTERS: usize = 160;
/// Larger data is not indented, since that can make deeply nested data a hundred times as long.
const INDENTED_BYTES: usize = 64 << 10;

/// Makes one part of each run of chunks in `contents`. `source` is given the index of a run that is a
/// file, and says where a page can get its bytes.
pub fn wire_parts(contents: Vec<&[Part]>, source: impl Fn(usize, &File<'_>) -> FileSource) -> Vec<wire::Part> {
    let to_wire = |(index, chunks): (usize, &[Part])| {
        let first = chunks.first()?;
        let text = || chunks.iter().filter_map(Part::words).collect();
        let filename = first.filename.clone();
        let media_type = first.media_type.clone();
        Some(match &first.content {
            _ if first.purpose() == Purpose::Thought => wire::Part::Thought { text: text() },
            Content::Data(data) => {
                wire::Part::Data { json: json_text(data), tool: (!first.tool_uses().is_empty()).then_some(true) }
            }
            Content::Raw(_) => {
                let file = File { artifact_name: None, first, chunks };
                wire::Part::File { filename, media_type, size: file.size(), source: source(index, &file) }
            }
            Content::Url(url) => wire::Part::Link { filename, media_type, url: url.clone() },
            Content::Unknown if first.words().is_none() => wire::Part::Unknown,
            Content::Text(_) | Content::Unknown => wire::Part::Text { text: text(), media_type },
        })
    };
    contents.into_iter().enumerate().filter_map(to_wire).collect()
}

/// Data as a person reads it.
pub fn json_text(data: &Json) -> String {
    if data.as_str().len() > INDENTED_BYTES { data.to_string() } else { json::indent(data.as_str()) }
}

/// One short line that stands for a message: its text, or else the tool that it reports, its files' names or its data.
pub fn headline(message: &Message) -> String {
    fn label(part: &Part) -> Option<&str> {
        part.filename.as_deref().or(part.as_data().map(|data| data.as_str()))
    }
    let line = |pick: fn(&Part) -> Option<&str>| -> String {
        let content = message.parts.iter().filter(|part| message.purpose_of(part) != Purpose::Thought);
        let words = content.filter_map(pick).flat_map(str::split_whitespace);
        words.flat_map(|word| " ".chars().chain(word.chars())).skip(1).take(HEADLINE_CHARACTERS).collect()
    };
    let text = line(Part::as_text);
    if !text.is_empty() {
        return text;
    }
    match message.parts.iter().flat_map(Part::tool_uses).find(|used| !used.name.is_empty()) {
        Some(used) => "Using ".chars().chain(used.name.chars()).take(HEADLINE_CHARACTERS).collect(),
        None => line(label),
    }
}

/// The server's task ids are version 7 UUIDs, which hold the time of their making.
pub fn created_at(task_id: &str) -> Option<String> {
    let (seconds, nanoseconds) = uuid::Uuid::try_parse(task_id).ok()?.get_timestamp()?.to_unix();
    Some(Timestamp::new(seconds.try_into().ok()?, nanoseconds.try_into().ok()?).ok()?.to_string())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_reported_call_is_headed_by_its_tool_and_not_by_its_json() {
        let mut call = Part::data(json!({ "name": "lookup", "args": { "order": 977 } }));
        call.metadata.insert("adk_type", json!("function_call"));
        assert_eq!(headline(&Message::agent(call)), "Using lookup");
        assert_eq!(headline(&Message::agent(Part::data(json!({ "order": 977 })))), r#"{"order":977}"#);
    }
}
