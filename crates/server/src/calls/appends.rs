//! A stream for a client that adds every chunk to its text, even one that replaces the artifact. Pure.
//!
//! ag2 1.2 and agno 3.1 do, so an agent that ends with its whole text would be heard twice. Other clients
//! need that whole text.

use std::collections::HashMap;

use a2ax_proto::{Event, Part, SendMessage};

/// AG2 writes its message's UUID without hyphens, and names the output modes that it accepts. Another
/// client that does both loses nothing, as the chunks add up to the same text.
pub(super) fn is_from_ag2(send: &SendMessage) -> bool {
    let id = &send.message.message_id;
    id.len() == 32 && uuid::Uuid::try_parse(id).is_ok() && !send.configuration.accepted_output_modes.is_empty()
}

/// The text that each artifact has had in this stream.
#[derive(Default)]
pub(super) struct Appends(HashMap<String, String>);

impl Appends {
    /// Turns a replacement that only continues the text into a chunk with the rest.
    pub fn adapt(&mut self, event: Event) -> Event {
        let Event::Artifact(mut chunk) = event else { return event };
        let texts: Option<String> = chunk.artifact.parts.iter().map(Part::as_text).collect();
        let Some(text) = texts else {
            self.0.remove(&chunk.artifact.artifact_id);
            return Event::Artifact(chunk);
        };
        let known = self.0.entry(chunk.artifact.artifact_id.clone()).or_default();
        if chunk.append {
            known.push_str(&text);
            return Event::Artifact(chunk);
        }
        if !known.is_empty()
            && let Some(rest) = text.strip_prefix(known.as_str())
        {
            chunk.artifact.parts = vec![Part::text(rest)];
            chunk.append = true;
        }
        *known = text;
        Event::Artifact(chunk)
    }
}
