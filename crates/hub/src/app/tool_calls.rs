//! Pairs the calls of tools that an agent reports with their results. Pure.

use std::collections::HashMap;

use a2ax_proto::{Json, Part, Timestamp, reading::ToolUse};

use super::{parts::json_text, wire};

#[derive(Default)]
pub struct ToolCalls {
    calls: Vec<Call>,
    /// The index of the newest call with each id.
    by_id: HashMap<String, usize>,
    /// When the caller last answered a question.
    resumed: Option<Timestamp>,
}

struct Call {
    name: String,
    arguments: Option<Json>,
    result: Option<Json>,
    start: Option<Timestamp>,
    end: Option<Timestamp>,
    order: u64,
}

impl ToolCalls {
    /// Notes an answer. A call that waited for it is timed from then.
    pub fn resume(&mut self, at: Option<Timestamp>) {
        self.resumed = at;
    }

    /// Reads the parts of one of the agent's messages or chunks.
    pub fn read(&mut self, parts: &[Part], order: u64, at: Option<Timestamp>) {
        for reported in parts.iter().flat_map(Part::tool_uses) {
            let index = self.index_of(&reported).unwrap_or_else(|| self.add(&reported, order, at));
            let call = &mut self.calls[index];
            if !reported.is_result {
                call.arguments = reported.value.or(call.arguments.take());
            } else if call.result.is_none() || call.result != reported.value {
                // ADK gives a call that needs approval a first result which only says so.
                call.result = reported.value;
                call.start = call.start.map(|start| self.resumed.map_or(start, |resumed| start.max(resumed)));
                call.end = at;
            }
        }
    }

    /// The call that a report is about, unless it is a new one. Agents repeat a call, and some reuse its id.
    fn index_of(&self, reported: &ToolUse) -> Option<usize> {
        if reported.id.is_empty() {
            let index = self.calls.len().checked_sub(1)?;
            let last = &self.calls[index];
            return (reported.is_result && last.result.is_none() && last.name == reported.name).then_some(index);
        }
        let index = *self.by_id.get(&reported.id)?;
        let known = &self.calls[index];
        let is_same_call = known.name == reported.name && (known.result.is_none() || known.arguments == reported.value);
        (reported.is_result || is_same_call).then_some(index)
    }

    fn add(&mut self, reported: &ToolUse, order: u64, at: Option<Timestamp>) -> usize {
        let index = self.calls.len();
        self.by_id.insert(reported.id.clone(), index);
        let start = if reported.is_result { None } else { at };
        self.calls.push(Call { name: reported.name.clone(), arguments: None, result: None, start, end: None, order });
        index
    }

    pub fn to_wire(&self) -> Vec<wire::ToolUse> {
        let to_wire = |call: &Call| wire::ToolUse {
            name: call.name.clone(),
            arguments: call.arguments.as_ref().map(json_text),
            result: call.result.as_ref().map(json_text),
            start: call.start.map(|at| at.to_string()),
            end: call.end.map(|at| at.to_string()),
            order: call.order,
        };
        self.calls.iter().map(to_wire).collect()
    }
}
