//! Reads the body of a chat completion, and refuses by name what an agent cannot honour. Pure.

use a2ax_proto::{Fields, Json, Part};
use serde::de::DeserializeOwned;

use super::{content, error::ChatError};

#[derive(Debug)]
pub(super) struct ChatRequest {
    pub model: String,
    pub chat: Chat,
    pub stream: bool,
    pub include_usage: bool,
    /// The end user, as the body names them.
    pub user: Option<String>,
}

#[derive(Debug, Default)]
pub(super) struct Chat {
    /// The system and developer messages.
    pub instructions: Vec<String>,
    pub earlier: Vec<ChatMessage>,
    /// The user's new message.
    pub last: ChatMessage,
}

#[derive(Debug, Default)]
pub(super) struct ChatMessage {
    pub speaker: Speaker,
    pub text: String,
    pub files: Vec<Part>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Speaker {
    #[default]
    User,
    Assistant,
    /// A tool that another model called, before the chat came to this agent.
    Tool,
}

/// A member that asks for something that an agent cannot be made to do.
struct Unsupported {
    name: &'static str,
    /// The values that ask for nothing, as canonical JSON.
    harmless: &'static [&'static str],
    why: &'static str,
}

const OWN_TOOLS: &str = "an agent calls its own tools, and never the caller's";
const NO_TOKENS: &str = "an agent's model is out of the hub's reach";

const UNSUPPORTED: [Unsupported; 12] = [
    Unsupported { name: "n", harmless: &["1"], why: "an agent gives one answer; send one request for each" },
    Unsupported { name: "tool_choice", harmless: &[r#""none""#, r#""auto""#], why: OWN_TOOLS },
    Unsupported { name: "function_call", harmless: &[r#""none""#, r#""auto""#], why: OWN_TOOLS },
    Unsupported { name: "web_search_options", harmless: &[], why: OWN_TOOLS },
    Unsupported {
        name: "response_format",
        harmless: &[r#"{"type":"text"}"#],
        why: "an agent chooses the form of its answer; ask for it in the message",
    },
    Unsupported { name: "modalities", harmless: &["[]", r#"["text"]"#], why: "answers are text" },
    Unsupported { name: "audio", harmless: &[], why: "answers are text" },
    Unsupported { name: "stop", harmless: &["[]", r#""""#], why: "an agent's answer is given whole" },
    Unsupported { name: "logprobs", harmless: &["false"], why: NO_TOKENS },
    Unsupported { name: "top_logprobs", harmless: &["0"], why: NO_TOKENS },
    Unsupported { name: "logit_bias", harmless: &["{}"], why: NO_TOKENS },
    Unsupported { name: "moderation", harmless: &[], why: "the hub does not moderate" },
];

impl Unsupported {
    fn is_asked_for(&self, body: &Fields) -> bool {
        const LONGER_THAN_ANY_HARMLESS: usize = 256;
        let Some(value) = body.get(self.name).filter(|value| value.as_str() != "null") else { return false };
        value.as_str().len() > LONGER_THAN_ANY_HARMLESS || !self.harmless.contains(&value.canonical().as_str())
    }
}

impl ChatRequest {
    pub fn read(mut body: Fields) -> Result<Self, ChatError> {
        let model = take(&mut body, "", "model", "a string")?;
        let model = model.ok_or_else(|| ChatError::invalid("model", "is missing; GET /v1/models lists the agents"))?;
        if let Some(asked) = UNSUPPORTED.iter().find(|member| member.is_asked_for(&body)) {
            return Err(ChatError::unsupported(asked.name, asked.why));
        }
        let mut options: Fields = take(&mut body, "", "stream_options", "an object")?.unwrap_or_default();
        let user: Option<String> = take(&mut body, "", "user", "a string")?;
        Ok(Self {
            model,
            stream: take(&mut body, "", "stream", "true or false")?.unwrap_or(false),
            include_usage: take(&mut options, "stream_options.", "include_usage", "true or false")?.unwrap_or(false),
            user: user.or(take(&mut body, "", "safety_identifier", "a string")?),
            chat: Chat::read(take(&mut body, "", "messages", "a list of objects")?.unwrap_or_default())?,
        })
    }
}

impl Chat {
    fn read(messages: Vec<Fields>) -> Result<Self, ChatError> {
        let mut chat = Self::default();
        // Only the new message's faults count. An app keeps a refused message in its history.
        let mut newest: Option<(usize, Option<ChatError>)> = None;
        for (index, mut message) in messages.into_iter().enumerate() {
            let path = format!("messages[{index}].");
            let role: Option<String> = take(&mut message, &path, "role", "a string")?;
            let content::Content { text, files, fault } = content::read(message.remove("content"), &path)?;
            let speaker = match role.as_deref().unwrap_or_default() {
                "system" | "developer" => {
                    chat.instructions.extend(Some(text).filter(|text| !text.trim().is_empty()));
                    continue;
                }
                "user" => Speaker::User,
                "assistant" => Speaker::Assistant,
                "tool" | "function" => Speaker::Tool,
                _ => {
                    let fault = "must be system, developer, user, assistant or tool";
                    return Err(ChatError::invalid(&format!("{path}role"), fault));
                }
            };
            chat.earlier.push(ChatMessage { speaker, text, files });
            newest = Some((index, fault));
        }
        let (Some(last), Some((index, fault))) = (chat.earlier.pop(), newest) else {
            return Err(ChatError::invalid("messages", "must hold a message from the user"));
        };
        if last.speaker != Speaker::User {
            let why =
                "the last message must be the user's, since an agent takes no tool's result and continues no text";
            return Err(ChatError::unsupported(&format!("messages[{index}].role"), why));
        }
        if let Some(fault) = fault {
            return Err(fault);
        }
        if last.text.trim().is_empty() && last.files.is_empty() {
            return Err(ChatError::invalid(&format!("messages[{index}].content"), "is empty"));
        }
        Ok(Self { last, ..chat })
    }
}

/// Takes a member out of the object at `path`. A null counts as missing.
pub(super) fn take<T: DeserializeOwned>(
    object: &mut Fields,
    path: &str,
    name: &str,
    shape: &str,
) -> Result<Option<T>, ChatError> {
    let read = |value: Json| serde_json::from_str(value.as_str());
    let value = object.remove(name).map_or(Ok(None), read);
    value.map_err(|_| ChatError::invalid(&format!("{path}{name}"), &format!("must be {shape}")))
}
