//! Agents as tools for a language model.
//!
//! [`AgentTool`] offers one agent to whichever SDK calls the model, and the `a2ax-mcp` crate offers
//! many over MCP. Both call agents through a [`ToolSession`], and both read the result with
//! [`Turn::status`](crate::Turn::status). They differ in the arguments and fields that a model sees,
//! and in which tasks it may name.

mod agent_tool;
mod choice;
mod session;

pub use agent_tool::{AgentTool, ToolResult};
pub use choice::{BadChoice, Choice, ShownCall};
pub use session::{ToolSession, Wait};
