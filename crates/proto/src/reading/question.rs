//! Questions that frameworks put in data, in words.

use serde::Deserialize;

use crate::{Artifact, Json, Message, Part};

/// One part of LangGraph's "Interrupt" artifact.
#[derive(Deserialize)]
struct Interrupt {
    value: Json,
}

/// The value that LangChain's `HumanInTheLoopMiddleware` interrupts with.
#[derive(Deserialize)]
struct ActionRequests {
    action_requests: Vec<ToolCall>,
}

/// @mastra/server 1.82 sends this beside a sentence that is always the same.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Suspended {
    suspend_payload: Json,
}

#[derive(Deserialize)]
struct ToolCall {
    #[serde(alias = "toolName")]
    name: String,
    args: Json,
}

impl ToolCall {
    fn question(&self) -> String {
        format!("Run {} with {}?", self.name, self.args)
    }
}

impl Artifact {
    /// What it asks, if it [is a question](Artifact::is_question).
    pub fn question(&self) -> Option<String> {
        let words = |data: &Json| {
            let value = data.parse::<Interrupt>().map_or_else(|_| data.clone(), |interrupt| interrupt.value);
            match value.parse::<ActionRequests>() {
                Ok(asked) => asked.action_requests.iter().map(ToolCall::question).collect::<Vec<_>>().join("\n"),
                Err(_) => in_words(&value),
            }
        };
        self.is_question()
            .then(|| self.parts.iter().filter_map(Part::as_data).map(words).collect::<Vec<_>>().join("\n"))
    }
}

pub(super) fn asked_in(message: &Message) -> String {
    let mut question = message.answer();
    let suspended = message.parts.iter().filter_map(Part::as_data).filter_map(|data| data.parse::<Suspended>().ok());
    for Suspended { suspend_payload } in suspended {
        let asked =
            suspend_payload.parse::<ToolCall>().map_or_else(|_| in_words(&suspend_payload), |call| call.question());
        question = format!("{question}\n{asked}");
    }
    question
}

fn in_words(value: &Json) -> String {
    value.parse().unwrap_or_else(|_| value.to_string())
}
