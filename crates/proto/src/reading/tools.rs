//! The calls of tools that an agent reports, and what the tools gave.

use super::{Purpose, parts::TYPE_KEYS};
use crate::{Fields, Json, Part};

/// google-adk 2.17 asks its questions as calls of tools whose names start so. They are no tool's work.
const ADK_QUESTION_PREFIX: &str = "adk_request_";
/// Stands for the tool of code that a model runs, which has no name of its own.
const CODE: &str = "code";

/// What one part says about one call of a tool. A call and its result come in separate parts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolUse {
    /// Ties a result to its call. It is empty if the agent gives none.
    pub id: String,
    /// The tool's name. It may be empty in a result.
    pub name: String,
    /// False if this is the call.
    pub is_result: bool,
    /// The call's arguments, or the result. A call that is still being streamed has none.
    pub value: Option<Json>,
}

impl Part {
    /// The calls and results that it reports, if its [purpose](Part::purpose) is the use of a tool.
    pub fn tool_uses(&self) -> Vec<ToolUse> {
        let Some(data) = self.as_data() else { return Vec::new() };
        if self.purpose() != Purpose::ToolUse {
            return Vec::new();
        }
        let members = members_of(data);
        let marked_type = TYPE_KEYS.iter().find_map(|key| self.metadata.parse::<String>(key));
        let code = |is_result| ToolUse { name: CODE.into(), is_result, value: Some(data.clone()), id: String::new() };
        let mut uses = match marked_type.as_deref() {
            Some("function_call") => vec![tool_use(&members, "id", "args")],
            Some("function_response") => vec![result(&members, "id", "response")],
            Some("executable_code") => vec![code(false)],
            Some("code_execution_result") => vec![code(true)],
            // langgraph-api 0.16 reports only results.
            _ => {
                let results: Vec<Fields> = members.parse("tool_results").unwrap_or_default();
                results.iter().map(|members| result(members, "toolCallId", "content")).collect()
            }
        };
        uses.retain(|tool_use| !tool_use.name.starts_with(ADK_QUESTION_PREFIX));
        uses
    }
}

/// Unlike [`Json::parse`], this leaves the members' numbers as they were written.
fn members_of(data: &Json) -> Fields {
    serde_json::from_str(data.as_str()).unwrap_or_default()
}

fn tool_use(members: &Fields, id_key: &str, value_key: &str) -> ToolUse {
    ToolUse {
        id: members.parse(id_key).unwrap_or_default(),
        name: members.parse("name").unwrap_or_default(),
        is_result: false,
        value: members.get(value_key).cloned(),
    }
}

fn result(members: &Fields, id_key: &str, value_key: &str) -> ToolUse {
    ToolUse { is_result: true, ..tool_use(members, id_key, value_key) }
}
