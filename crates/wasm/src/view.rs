//! A fleet's approvals and messages in the shapes that a hub gives a page.

#[path = "view_from.rs"]
mod from;
#[path = "../../hub/src/app/messages.rs"]
pub mod messages;
#[path = "../../hub/src/app/parts.rs"]
#[allow(dead_code)]
pub mod parts;
#[path = "../../hub/src/app/tool_calls.rs"]
#[allow(dead_code)]
pub mod tool_calls;
#[path = "../../hub/src/app/wire.rs"]
#[allow(dead_code)]
pub mod wire;
pub use from::timeline_entries;

use a2ax_fleet::{Approval, ApprovalState, TaskHandle, x402::Challenge};
use a2ax_proto::{Message, Part, Role};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Serialize;

use crate::failure::ChallengeView;

/// A fleet has one caller, and this is its name wherever a hub would give one.
pub const CALLER: &str = "application";

#[derive(Serialize)]
pub struct ApprovalView {
    #[serde(flatten)]
    prompt: wire::Prompt,
    challenge: Option<ChallengeView>,
}

impl From<Approval> for ApprovalView {
    fn from(approval: Approval) -> Self {
        Self { challenge: Challenge::of(&approval).map(Into::into), prompt: prompt(approval) }
    }
}

pub fn prompt(approval: Approval) -> wire::Prompt {
    wire::Prompt::new(approval, CALLER.into(), true)
}

/// The task's approval, if a person can decide it.
pub fn open_approval(task: &TaskHandle) -> Option<Approval> {
    task.approval().filter(|approval| matches!(approval.state, ApprovalState::Pending | ApprovalState::Unknown))
}

/// Files come along, since there is no server to fetch them from.
pub fn inline_parts(contents: Vec<&[Part]>) -> Vec<wire::Part> {
    parts::wire_parts(contents, |_, file| wire::FileSource::Base64(BASE64_STANDARD.encode(file.bytes())))
}

pub fn message(message: &Message, order: usize) -> wire::Message {
    wire::Message {
        id: message.message_id.clone(),
        from_user: message.role == Role::User,
        state: None,
        withheld: false,
        decided: None,
        parts: inline_parts(message.contents()),
        order: order as u64,
        at: None,
    }
}
