//! Strands' terms (strands-agents 1.72): it lists its interrupts in a data part, and wants an
//! `interruptResponse` for each and no other part.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{
    AnyTerms, Edits, Terms, YES, data_in, kind_of_own_answer, member, most_allowing, object, only_value, wrong_shape,
};
use crate::{
    Json, Message, Part, Role,
    approval::{Abilities, CannotDecide, DecisionKind, Question, ToolCall},
};

const RESPONSE_KEY: &str = "interruptResponse";
/// How the text starts in which Strands lists the same interrupts.
const STOCK_TEXT: &str = "Agent requires input:\n";
const HUMAN_IN_THE_LOOP: &str = "strands:human-in-the-loop";
const STEERING_PREFIX: &str = "steering_input_";
/// This one is raised in a tool, but only passes on the model's question.
const HANDOFF: &str = "strands:handoff-to-user";
/// An interrupt's id says where it was raised. These are in or before a tool.
const TOOL_PLACES: [&str; 4] = ["v1:tool_call", "v1:before_tool_call", "v1:before_tools", "v1:middleware_execute_tool"];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::approval) struct Interrupts(Vec<Interrupt>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Interrupt {
    id: String,
    /// Whether Strands' own code reads the response, so that `false` is known to refuse the call.
    is_built_in: bool,
    /// Whether it guards a call of a tool that it does not name. The task's history does not show the call either.
    #[serde(default)]
    hides_its_tool: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    interrupt_id: String,
    #[serde(default)]
    name: String,
    reason: Option<Json>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Response {
    interrupt_id: String,
    response: Json,
}

pub(super) fn read(message: &Message) -> Option<Question> {
    let mut question = Question::plain(message);
    let listed_in = |data: &Json| member::<Vec<Listed>>(data, "interrupts").filter(|listed| !listed.is_empty());
    let (at, listed) = question.data.iter().enumerate().find_map(|(at, data)| Some((at, listed_in(data)?)))?;
    question.data.remove(at);
    if question.text.starts_with(STOCK_TEXT) {
        question.text.clear();
    }
    let interrupts = listed.into_iter().map(|interrupt| read_interrupt(interrupt, &mut question)).collect();
    question.terms = AnyTerms::Strands(Interrupts(interrupts));
    Some(question)
}

fn read_interrupt(Listed { interrupt_id: id, name, reason }: Listed, question: &mut Question) -> Interrupt {
    let is_before_a_call = id.contains("v1:before_tool_call:");
    let prompt = reason.as_ref().and_then(|reason| reason.parse::<String>().ok());
    if name == HUMAN_IN_THE_LOOP
        && let Some((words, tool, arguments)) = prompt.as_deref().and_then(call_in_prompt)
    {
        question.say(words);
        question.calls.push(ToolCall::new(id.clone(), tool, arguments));
        return Interrupt { id, is_built_in: true, hides_its_tool: false };
    }

    let steered_tool = if is_before_a_call { name.strip_prefix(STEERING_PREFIX) } else { None };
    let guards_a_call = name != HANDOFF && TOOL_PLACES.iter().any(|place| id.contains(place));
    if guards_a_call {
        let name = steered_tool.unwrap_or(&name).to_owned();
        question.calls.push(ToolCall { id: id.clone(), name, arguments: None });
    } else {
        question.has_other_asks = true;
    }
    match reason {
        Some(reason) => question.show(reason),
        None if guards_a_call => {}
        None => question.say(&name),
    }
    Interrupt {
        id,
        is_built_in: steered_tool.is_some() || name == HUMAN_IN_THE_LOOP,
        hides_its_tool: guards_a_call && steered_tool.is_none(),
    }
}

/// Splits `Approve "TOOL" — WHY?\n  Input: JSON`. The JSON has no line break, so it cannot fake the last one.
fn call_in_prompt(prompt: &str) -> Option<(&str, &str, Json)> {
    let (words, input) = prompt.rsplit_once("\n  Input: ")?;
    let (tool, _) = words.strip_prefix("Approve \"")?.split_once('"')?;
    Some((words, tool, input.parse().ok()?))
}

impl Interrupts {
    fn respond(&self, response: &Json) -> Message {
        let part = |interrupt: &Interrupt| {
            let response = object([("interruptId", Json::of(&interrupt.id)), ("response", response.clone())]);
            Part::data(object([(RESPONSE_KEY, response)]))
        };
        Message::new(Role::User, self.0.iter().map(part))
    }

    fn wrong_shape(&self) -> CannotDecide {
        let ids: Vec<&str> = self.0.iter().map(|interrupt| interrupt.id.as_str()).collect();
        let shape = r#"{"interruptResponse": {"interruptId": ID, "response": …}}"#;
        wrong_shape(format!("the data {shape} for each of the ids {ids:?}, and no text"))
    }
}

impl Terms for Interrupts {
    fn abilities(&self) -> Abilities {
        Abilities { approve: true, decline: self.0.iter().all(|interrupt| interrupt.is_built_in), edit: false }
    }

    fn approve(&self, _: &Edits) -> Result<Message, CannotDecide> {
        Ok(self.respond(&YES.into()))
    }

    /// Steering takes any text for a yes, so the refusal is `false` and carries no reason.
    fn decline(&self, _: &str) -> Option<Message> {
        self.abilities().decline.then(|| self.respond(&Json::of(&false)))
    }

    fn classify(&self, answer: &Message) -> Result<Option<DecisionKind>, CannotDecide> {
        let responses: Vec<Json> = data_in(answer).filter_map(|data| member(data, RESPONSE_KEY)).collect();
        if !responses.is_empty() && responses.len() != answer.parts.len() {
            return Err(self.wrong_shape());
        }
        let interrupts: HashMap<_, _> = self.0.iter().map(|interrupt| (&interrupt.id, interrupt)).collect();
        let mut kinds = Vec::new();
        for response in responses {
            let Response { interrupt_id, response } = response.parse().map_err(|_| self.wrong_shape())?;
            let interrupt = interrupts.get(&interrupt_id).ok_or_else(|| self.wrong_shape())?;
            let refuses = interrupt.is_built_in && response == Json::of(&false);
            kinds.push(if refuses { DecisionKind::Denied } else { kind_of_own_answer(&response) });
        }
        Ok(most_allowing(&kinds))
    }

    fn unnamed_calls(&self) -> Vec<&str> {
        self.0.iter().filter(|interrupt| interrupt.hides_its_tool).map(|interrupt| interrupt.id.as_str()).collect()
    }

    fn answer(&self, answer: &Message) -> Result<Option<Message>, CannotDecide> {
        match &self.0[..] {
            [only] if !only.is_built_in => Ok(Some(self.respond(&only_value(answer)?))),
            _ if self.abilities().decline => Err(CannotDecide::NotADecision),
            _ => Err(self.wrong_shape()),
        }
    }
}
