//! The tools' names and arguments. The doc comments in this file are the descriptions that a model reads.

use std::{sync::Arc, time::Duration};

use a2ax_fleet::tool::Choice;
use rmcp::model::{Tool, ToolAnnotations};
use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{Listing, introduction};

pub const LIST: &str = "a2a_agents";
pub const CALL: &str = "a2a_call";
pub const PARALLEL: &str = "a2a_parallel";
pub const REPLY: &str = "a2a_reply";
pub const TASK: &str = "a2a_task";
pub const TASKS: &str = "a2a_tasks";
pub const CANCEL: &str = "a2a_cancel";

/// List the agents that can be called, with what each is for.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListArguments {
    /// Only agents whose name, description or skills hold this text.
    pub search: Option<String>,
}

/// Send a message to one agent, and wait for its answer or its question.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CallArguments {
    /// A name from a2a_agents.
    pub agent: String,
    /// What to say. The agent sees nothing else.
    pub message: String,
    /// From an earlier result, to stay in that conversation.
    pub context_id: Option<String>,
    pub timeout_seconds: Option<Timeout>,
}

/// Send one message to several agents at once, and get each one's result.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ParallelArguments {
    /// Names from a2a_agents.
    pub agents: Vec<String>,
    /// What to say. The agent sees nothing else.
    pub message: String,
    pub timeout_seconds: Option<Timeout>,
}

/// Answer the question that a task asks, or decide on its tool_calls, and wait for what follows.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReplyArguments {
    /// From an earlier result.
    pub task_id: String,
    /// From the result that asked the question.
    pub question_id: Option<String>,
    /// The answer, or the reason to decline. The agent sees nothing else.
    pub message: Option<String>,
    /// For tool_calls. The user may be asked to confirm an approval.
    #[schemars(with = "Choice", default, skip_serializing_if = "Option::is_none")]
    pub decision: Option<Choice>,
    /// Only to approve with changes: all the new arguments of a call, under the call's id.
    pub arguments: Option<Map<String, Value>>,
    pub timeout_seconds: Option<Timeout>,
}

/// Wait for a task that is still working, or read more of a long answer.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskArguments {
    /// From an earlier result.
    pub task_id: String,
    /// The next_offset of an answer that was cut.
    pub offset: Option<usize>,
    pub timeout_seconds: Option<Timeout>,
}

/// List the user's newest tasks, including those begun elsewhere, such as in a chat. a2a_task reads one.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TasksArguments {
    /// Only the tasks of this agent.
    pub agent: Option<String>,
}

/// Stop a task.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CancelArguments {
    /// From an earlier result.
    pub task_id: String,
}

/// How long to wait; 50 by default. The task goes on after it.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
pub struct Timeout(f64);

impl Timeout {
    // Even a look without waiting needs time to read the task.
    const MIN_SECONDS: f64 = 1.0;
    const MAX_SECONDS: f64 = 3600.0;

    pub fn duration(self) -> Duration {
        Duration::from_secs_f64(self.0.clamp(Self::MIN_SECONDS, Self::MAX_SECONDS))
    }
}

impl Default for Timeout {
    fn default() -> Self {
        // Many hosts give up on a call after a minute.
        Self(50.0)
    }
}

/// The tools, with the `known` agents in the description of the one that calls them.
pub fn catalogue(is_stateless: bool, known: &[Listing]) -> Vec<Tool> {
    let read_only = || ToolAnnotations::new().read_only(true);
    let mut call = tool::<CallArguments>(CALL);
    call.description = call.description.map(|words| introduction::with_agents(&words, known).into());
    let mut tools = vec![
        tool::<ListArguments>(LIST).annotate(read_only()),
        call,
        tool::<ParallelArguments>(PARALLEL),
        reply_tool(is_stateless),
        tool::<TaskArguments>(TASK).annotate(read_only()),
        tool::<CancelArguments>(CANCEL),
    ];
    if is_stateless {
        tools.push(tool::<TasksArguments>(TASKS).annotate(read_only()));
    }
    tools
}

/// A session knows which question the model was shown. Without one, the model has to say.
fn reply_tool(is_stateless: bool) -> Tool {
    let mut reply = tool::<ReplyArguments>(REPLY);
    let schema = Arc::make_mut(&mut reply.input_schema);
    if is_stateless {
        schema.insert("required".into(), json!(["task_id", "question_id"]));
    } else if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.remove("question_id");
    }
    reply
}

fn tool<Arguments: JsonSchema>(name: &'static str) -> Tool {
    let mut settings = SchemaSettings::draft2020_12().with_transform(RecursiveTransform(simplify));
    settings.meta_schema = None;
    settings.inline_subschemas = true;
    let mut schema = settings.into_generator().into_root_schema_for::<Arguments>();
    let description = schema.remove("description");
    let description = description.as_ref().and_then(Value::as_str).unwrap_or_default();
    Tool::new(name, description.to_owned(), std::mem::take(schema.ensure_object()))
}

// Hosts hand a schema to model providers, and some of those refuse a list of types or Rust's number formats.
fn simplify(schema: &mut Schema) {
    schema.remove("title");
    schema.remove("format");
    let types = schema.get("type").and_then(Value::as_array);
    if let Some(only) = types.and_then(|types| types.iter().find(|name| **name != "null")).cloned() {
        schema.insert("type".into(), only);
    }
}
