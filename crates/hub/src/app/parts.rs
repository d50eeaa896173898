//! Messages and artifacts as a page gets them.

use a2ax_proto::{Bytes, Content, Message, Part, Timestamp, json};

use super::wire::{self, FileSource};

const HEADLINE_CHARACTERS: usize = 160;
/// Indenting can make deep data a hundred times as long.
const INDENTED_BYTES: usize = 64 << 10;

/// `source` says where the bytes of the part with an index can be had.
pub fn shown(parts: &[Part], source: impl Fn(usize, &Bytes) -> FileSource) -> Vec<wire::Part> {
    let mut all = Vec::new();
    for (index, part) in parts.iter().enumerate() {
        if let (Content::Text(more), Some(wire::Part::Text { text, media_type })) = (&part.content, all.last_mut())
            && (part.media_type.is_none() || part.media_type == *media_type)
        {
            text.push_str(more);
            continue;
        }
        let (filename, media_type) = (part.filename.clone(), part.media_type.clone());
        all.push(match &part.content {
            Content::Text(text) => wire::Part::Text { text: text.clone(), media_type },
            Content::Data(data) if data.as_str().len() > INDENTED_BYTES => wire::Part::Data { json: data.to_string() },
            Content::Data(data) => wire::Part::Data { json: json::indent(data.as_str()) },
            Content::Raw(bytes) => {
                wire::Part::File { filename, media_type, size: bytes.len(), source: source(index, bytes) }
            }
            Content::Url(url) => wire::Part::Link { filename, media_type, url: url.clone() },
            Content::Unknown => wire::Part::Unknown,
        });
    }
    all
}

/// One short line that stands for a message: its text, or else its files' names or its data.
pub fn headline(message: &Message) -> String {
    fn label(part: &Part) -> Option<&str> {
        part.filename.as_deref().or(part.as_data().map(|data| data.as_str()))
    }
    let line = |pick: fn(&Part) -> Option<&str>| -> String {
        let words = message.parts.iter().filter_map(pick).flat_map(str::split_whitespace);
        words.flat_map(|word| " ".chars().chain(word.chars())).skip(1).take(HEADLINE_CHARACTERS).collect()
    };
    Some(line(Part::as_text)).filter(|text| !text.is_empty()).unwrap_or_else(|| line(label))
}

/// The server's task ids begin with the time.
pub fn created_at(task_id: &str) -> Option<String> {
    let (seconds, nanoseconds) = uuid::Uuid::try_parse(task_id).ok()?.get_timestamp()?.to_unix();
    Some(Timestamp::new(seconds.try_into().ok()?, nanoseconds.try_into().ok()?).ok()?.to_string())
}
