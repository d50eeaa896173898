//! What chat apps add to a chat: prompts of their own, and wrappers around what was said. Pure.
//!
//! The prompts are the defaults of Open WebUI 0.12 and of LibreChat. An app whose prompts were changed marks them
//! with a header.

use a2ax_proto::plain_text::excerpt;
use http::StatusCode;
use serde_json::json;

use super::{
    error::ChatError,
    request::{Chat, ChatMessage, Speaker},
};

/// Open WebUI puts this and the passages of attached documents before the newest message, and only before that one.
const RETRIEVAL: &str = "### Task:\nRespond to the user query using the provided context";

const LIBRECHAT_TITLES: [&str; 3] = [
    "Provide a concise, 5-word-or-less title for the conversation",
    "Analyze this conversation and provide:\n1. The detected language",
    "Please generate a concise title (max 40 characters) for a conversation",
];

/// Open WebUI's prompts for an emoji, for merging answers and for choosing a tool.
const OTHER_PROMPTS: [&str; 3] = [
    "Your task is to reflect the speaker's likely facial expression",
    "You have been provided with a set of responses from various models",
    "Available Tools: [",
];

const TITLE_CHARACTERS: usize = 48;

/// A prompt that an app sends for itself, to the model that the person has chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum AppPrompt {
    Title,
    TitleInJson,
    /// It wants a list under this name, such as tags, and does without if the list is empty.
    List(&'static str),
    Other,
}

impl AppPrompt {
    /// `task` is the app's own name for what it asks, if it gives one.
    pub fn of(chat: &Chat, task: Option<&str>) -> Option<Self> {
        let Some(task) = task else { return Self::recognize(chat) };
        Some(match task {
            "title_generation" => Self::TitleInJson,
            "tags_generation" => Self::List("tags"),
            "follow_up_generation" => Self::List("follow_ups"),
            "query_generation" => Self::List("queries"),
            _ => Self::Other,
        })
    }

    fn recognize(chat: &Chat) -> Option<Self> {
        let text = chat.last.text.trim_start();
        let starts_as = |text: &str, starts: &[&str]| starts.iter().any(|start| text.starts_with(start));
        if starts_as(text, &LIBRECHAT_TITLES) {
            return Some(Self::Title);
        }
        if starts_as(text, &OTHER_PROMPTS) || chat.instructions.iter().any(|text| starts_as(text, &OTHER_PROMPTS)) {
            return Some(Self::Other);
        }
        if !text.starts_with("### Task:") || text.starts_with(RETRIEVAL) {
            return None;
        }
        let (wish, _) = text.split_once("<chat_history>")?;
        let names = |member: &str| wish.contains(&format!("\"{member}\""));
        if names("title") {
            return Some(Self::TitleInJson);
        }
        Some(["tags", "follow_ups", "queries"].into_iter().find(|list| names(list)).map_or(Self::Other, Self::List))
    }

    /// What the hub says in the agent's place.
    pub fn reply(self, chat: &Chat) -> Result<String, ChatError> {
        match self {
            Self::Title => Ok(title(&chat.last.text)),
            Self::TitleInJson => Ok(json!({ "title": title(&chat.last.text) }).to_string()),
            Self::List(name) => Ok(json!({ name: [] }).to_string()),
            Self::Other => {
                let why = "this is a chat app's own prompt, which an agent would take for a request; \
                           give the app another model for its own tasks";
                Err(ChatError::new(StatusCode::BAD_REQUEST, "app_prompt", why))
            }
        }
    }
}

/// The start of the first message that the prompt quotes.
fn title(prompt: &str) -> String {
    let quoted = prompt.split_once("<chat_history>").map_or(prompt, |(_, quoted)| quoted);
    let first = quoted.lines().find_map(|line| line.strip_prefix("USER: ").or_else(|| line.strip_prefix("User: ")));
    excerpt(first.filter(|line| !line.trim().is_empty()).unwrap_or("Chat"), TITLE_CHARACTERS)
}

impl ChatMessage {
    /// Apps keep an empty message for a reply that failed.
    pub fn is_reply(&self) -> bool {
        self.speaker == Speaker::Assistant && !self.own_words().is_empty()
    }

    /// What was said, without what an app wraps it in: retrieved passages, or a reply's reasoning.
    pub fn own_words(&self) -> &str {
        let text = self.text.trim();
        let after = match self.speaker {
            Speaker::User if text.starts_with(RETRIEVAL) => text.rsplit_once("</context>"),
            Speaker::Assistant if text.starts_with("<think>") => text.split_once("</think>"),
            Speaker::Assistant if text.starts_with("<details type=\"reasoning\"") => text.split_once("</details>"),
            _ => None,
        };
        after.map_or(text, |(_, words)| words.trim_start())
    }
}
