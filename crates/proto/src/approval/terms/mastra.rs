//! Mastra's terms (@mastra/server 1.82): it asks with a `suspendPayload`, and resumes with the answer's first
//! data part, or else with its text, read as JSON if it is that.

use serde::{Deserialize, Serialize};

use super::{AnyTerms, Edits, Terms, approved_or_denied, data_in, member, object, only_text, wrong_shape, yes_in};
use crate::{
    Fields, Json, Message, Part,
    approval::{Abilities, CannotDecide, DecisionKind, Question, ToolCall},
};

/// What Mastra says if the author says nothing.
const STOCK_TEXT: &str = "Additional input is required to continue this task.";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::approval) enum Suspension {
    /// A tool with `requireApproval`.
    Approval,
    /// An author's own `suspend`, with the JSON Schema of the answer. The tool goes on whatever the answer is.
    Own { schema: Option<Json> },
}

pub(super) fn read(message: &Message) -> Option<Question> {
    let mut question = Question::plain(message);
    let at = question.data.iter().position(|data| member::<Json>(data, "suspendPayload").is_some())?;
    let data = question.data.remove(at);
    let payload: Json = member(&data, "suspendPayload")?;
    let members: Fields = payload.parse().unwrap_or_default();
    if question.text == STOCK_TEXT {
        question.text.clear();
    }

    let call_id = members.parse::<String>("toolCallId");
    let own_payload = members.get("suspendPayload");
    let is_approval = call_id.is_some() && own_payload.is_none();
    match members.parse::<String>("toolName") {
        Some(name) => {
            let arguments = members.get("args").cloned();
            question.calls.push(ToolCall { id: call_id.unwrap_or_default(), name, arguments });
            if let Some(own_payload) = own_payload {
                question.show(own_payload.clone());
            }
        }
        None => question.show(payload),
    }
    question.terms =
        AnyTerms::Mastra(if is_approval { Suspension::Approval } else { Suspension::Own { schema: schema_in(&data) } });
    Some(question)
}

/// The schema is usually JSON in a string.
fn schema_in(data: &Json) -> Option<Json> {
    let schema = member::<Option<Json>>(data, "resumeSchema")??;
    match schema.parse::<String>() {
        Ok(text) => text.parse().ok(),
        Err(_) => Some(schema),
    }
}

/// The object that Mastra would resume with, if the answer gives one.
fn resume_object(answer: &Message) -> Option<Json> {
    let value = data_in(answer).next().cloned().or_else(|| only_text(answer)?.parse().ok())?;
    value.is_object().then_some(value)
}

impl Terms for Suspension {
    fn abilities(&self) -> Abilities {
        match self {
            Self::Approval => Abilities { approve: true, decline: true, edit: false },
            Self::Own { schema } => Abilities { approve: yes_in(schema.as_ref()).is_some(), ..Abilities::default() },
        }
    }

    fn approve(&self, _: &Edits) -> Result<Message, CannotDecide> {
        let yes = match self {
            Self::Approval => object([("approved", Json::of(&true))]),
            Self::Own { schema } => yes_in(schema.as_ref()).ok_or(CannotDecide::NoApproval)?,
        };
        if yes.is_object() {
            return Ok(Message::user(Part::data(yes)));
        }
        // In A2A 0.3 only an object can be data.
        Ok(Message::user(yes.parse::<String>().unwrap_or_else(|_| yes.to_string())))
    }

    fn decline(&self, reason: &str) -> Option<Message> {
        let mut refusal = vec![("approved", Json::of(&false))];
        if !reason.is_empty() {
            refusal.push(("reason", reason.into()));
        }
        (*self == Self::Approval).then(|| Message::user(Part::data(object(refusal))))
    }

    fn classify(&self, answer: &Message) -> Result<Option<DecisionKind>, CannotDecide> {
        let Some(value) = resume_object(answer) else { return Ok(None) };
        Ok(Some(match self {
            Self::Approval => approved_or_denied(member(&value, "approved").ok_or(CannotDecide::NotADecision)?),
            Self::Own { schema } if yes_in(schema.as_ref()) == Some(value) => DecisionKind::Approved,
            Self::Own { .. } => DecisionKind::Answered,
        }))
    }

    fn answer(&self, _: &Message) -> Result<Option<Message>, CannotDecide> {
        match self {
            Self::Approval => Err(CannotDecide::NotADecision),
            Self::Own { schema: Some(schema) } if member::<String>(schema, "type").as_deref() == Some("object") => {
                Err(wrong_shape(format!("data of the JSON Schema {schema}")))
            }
            Self::Own { .. } => Ok(None),
        }
    }
}
