//! Tool calls as a model sees them, and its decision as it spells it.

use a2ax_proto::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Decision, ToolCall, clipped};

const MAX_NAME_CHARS: usize = 200;

/// A model's word on the tool calls that an agent asks about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
// A comment on a variant would turn the schema's plain `enum` into a `oneOf`, which some providers refuse.
#[expect(missing_docs)]
pub enum Choice {
    Approve,
    Decline,
}

/// Why a model's arguments are not one decision.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BadChoice {
    /// Changed arguments came without an approval.
    #[error("arguments go only with the decision approve")]
    StrayArguments,
    /// An approval came with words, which the agent would not get.
    #[error("an approval takes no message; leave it out, or change the call's arguments")]
    StrayMessage,
}

/// A tool call, cut to fit a model's result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ShownCall {
    /// Names it when its arguments are changed.
    pub id: String,
    /// The tool.
    pub name: String,
    /// Its arguments, if the agent sent them and they fit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Json>,
    /// Whether its arguments, or further calls, did not fit.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
}

impl Choice {
    /// The decision in a model's arguments, or `None` if they hold none. `arguments` has new ones by call id.
    ///
    /// # Errors
    ///
    /// [`BadChoice`] if the three do not go together.
    pub fn to_decision(
        choice: Option<Self>,
        message: Option<String>,
        arguments: Option<Map<String, Value>>,
    ) -> Result<Option<Decision>, BadChoice> {
        let message = message.filter(|text| !text.trim().is_empty());
        let arguments = arguments.unwrap_or_default();
        match choice {
            Some(Self::Approve) if message.is_some() => Err(BadChoice::StrayMessage),
            Some(Self::Approve) => {
                let arguments = arguments.into_iter().map(|(id, changed)| (id, changed.into())).collect();
                Ok(Some(Decision::Approve { arguments }))
            }
            _ if !arguments.is_empty() => Err(BadChoice::StrayArguments),
            Some(Self::Decline) => Ok(Some(Decision::Deny(message.unwrap_or_default()))),
            None => Ok(message.map(Decision::allow)),
        }
    }
}

impl ShownCall {
    /// As many of the calls as fit in about `room` characters, but at least one.
    pub fn list(calls: &[ToolCall], mut room: usize) -> Vec<Self> {
        let mut shown: Vec<Self> = Vec::new();
        for call in calls {
            if room == 0
                && let Some(last) = shown.last_mut()
            {
                last.truncated = true;
                break;
            }
            let id = clipped(call.id.clone(), MAX_NAME_CHARS);
            let name = clipped(call.name.clone(), MAX_NAME_CHARS);
            room = room.saturating_sub(1 + id.len() + name.len());
            let size = call.arguments.as_ref().map_or(0, |arguments| arguments.as_str().len());
            let truncated = size > room;
            let arguments = if truncated { None } else { call.arguments.clone() };
            if !truncated {
                room -= size;
            }
            shown.push(Self { id, name, arguments, truncated });
        }
        shown
    }
}
