//! What a program is told about its message: the line that a program in JSON lines reads, and the one that starts
//! a worker's run.

use std::collections::BTreeMap;

use a2ax_proto::{Content, Fields, Json, Message, Part, Role, approval::Decision};
use a2ax_server::{AgentError, Run};
use base64::{display::Base64Display, prelude::BASE64_STANDARD};
use serde::{Serialize, Serializer};

use crate::attachments::Attachment;

/// How many earlier turns a program gets unless it asks for another number.
pub(crate) const DEFAULT_TURNS: usize = 20;
/// The most that it can ask for.
pub const MAX_TURNS: usize = 100;

/// What came before a message in its conversation.
pub(crate) struct Conversation {
    pub messages: Vec<Said>,
    state: Option<Json>,
}

#[derive(Serialize)]
pub(crate) struct Said {
    role: &'static str,
    text: String,
}

/// What a program reads that is started for one message. It has every key, so that a script need not test for any.
/// New keys go last, since a shell script may match on their order.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Request<'a> {
    task_id: &'a str,
    context_id: &'a str,
    caller: &'a str,
    text: String,
    data: Vec<&'a Json>,
    files: &'a [Attachment<'a>],
    history: Vec<Said>,
    state: Option<&'a Json>,
    attempt: u32,
    decision: Option<Decided>,
    message: &'a Message,
    metadata: &'a Fields,
    conversation: &'a [Said],
    conversation_state: Option<&'a Json>,
}

/// What a worker reads. It leaves out what is empty, since a worker's speed is mostly that of its JSON parser.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Start<'a> {
    run: u64,
    task_id: &'a str,
    context_id: &'a str,
    context_key: String,
    caller: &'a str,
    attempt: u32,
    text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    data: Vec<&'a Json>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<InlineFile<'a>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    conversation: &'a [Said],
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    follow_up: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    decision: Option<Decided>,
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<&'a Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    conversation_state: Option<&'a Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tenant: Option<&'a str>,
    #[serde(skip_serializing_if = "Fields::is_empty")]
    metadata: &'a Fields,
    #[serde(skip_serializing_if = "Fields::is_empty")]
    message_metadata: &'a Fields,
    #[serde(skip_serializing_if = "Option::is_none")]
    traceparent: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct InlineFile<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    media_type: Option<&'a str>,
    #[serde(flatten)]
    content: FileContent<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum FileContent<'a> {
    #[serde(serialize_with = "as_base64")]
    Bytes(&'a [u8]),
    Url(&'a str),
}

/// What the message decides about the calls that the program asked about.
#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
enum Decided {
    Approved { arguments: BTreeMap<String, Json> },
    Denied { reason: String },
    Answered,
}

impl From<Decision> for Decided {
    fn from(decision: Decision) -> Self {
        match decision {
            Decision::Approve { arguments } => Self::Approved { arguments },
            Decision::Deny(reason) => Self::Denied { reason },
            Decision::Allow(_) | Decision::Pay | Decision::Ask => Self::Answered,
        }
    }
}

impl Conversation {
    pub async fn read(run: &Run, turns: usize) -> Result<Self, AgentError> {
        let (turns, state) = tokio::try_join!(run.earlier_turns(turns), run.conversation_state())?;
        let mut messages = Vec::new();
        for turn in turns {
            messages.push(Said { role: "user", text: turn.message });
            if !turn.reply.is_empty() {
                messages.push(Said { role: "agent", text: turn.reply });
            }
        }
        Ok(Self { messages, state })
    }
}

impl<'a> InlineFile<'a> {
    fn of(part: &'a Part) -> Option<Self> {
        let content = match &part.content {
            Content::Raw(bytes) => FileContent::Bytes(bytes),
            Content::Url(url) => FileContent::Url(url),
            Content::Text(_) | Content::Data(_) | Content::Unknown => return None,
        };
        Some(Self { name: part.filename.as_deref(), media_type: part.media_type.as_deref(), content })
    }
}

fn as_base64<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&Base64Display::new(bytes, &BASE64_STANDARD))
}

/// The line for a program that is started for one message. `history_turns` bounds its `history`.
pub(crate) fn request(
    run: &Run,
    files: &[Attachment<'_>],
    conversation: &Conversation,
    history_turns: Option<usize>,
) -> serde_json::Result<Vec<u8>> {
    line(&Request {
        task_id: &run.task().id,
        context_id: &run.task().context_id,
        caller: &run.caller().id,
        text: run.text(),
        data: data(run),
        files,
        history: history(run, history_turns.unwrap_or(usize::MAX)),
        state: run.checkpoint(),
        attempt: run.attempt(),
        decision: run.decision().map(Decided::from),
        message: run.message(),
        metadata: &run.input().metadata,
        conversation: &conversation.messages,
        conversation_state: conversation.state.as_ref(),
    })
}

/// The line that starts a worker's run of this number.
pub(crate) fn start(number: u64, run: &Run, conversation: &Conversation) -> serde_json::Result<Vec<u8>> {
    line(&Start {
        run: number,
        task_id: &run.task().id,
        context_id: &run.task().context_id,
        context_key: run.context_key(),
        caller: &run.caller().id,
        attempt: run.attempt(),
        text: run.text(),
        data: data(run),
        files: run.message().parts.iter().filter_map(InlineFile::of).collect(),
        conversation: &conversation.messages,
        follow_up: run.is_follow_up(),
        decision: run.decision().map(Decided::from),
        state: run.checkpoint(),
        conversation_state: conversation.state.as_ref(),
        tenant: run.tenant(),
        metadata: &run.input().metadata,
        message_metadata: &run.message().metadata,
        traceparent: run.trace_headers().get("traceparent").and_then(|value| value.to_str().ok()),
    })
}

fn data(run: &Run) -> Vec<&Json> {
    run.message().parts.iter().filter_map(Part::as_data).collect()
}

/// The task's messages, from the start of its last `turns` turns.
fn history(run: &Run, mut turns: usize) -> Vec<Said> {
    let mut history = Vec::new();
    for message in run.history().rev() {
        if turns == 0 {
            break;
        }
        let is_users = message.role == Role::User;
        history.push(Said { role: if is_users { "user" } else { "agent" }, text: message.text_as_lines() });
        turns -= usize::from(is_users);
    }
    history.reverse();
    history
}

fn line(value: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    let mut line = Vec::with_capacity(512);
    serde_json::to_writer(&mut line, value)?;
    line.push(b'\n');
    Ok(line)
}
