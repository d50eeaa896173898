//! The terms of kagent's human-in-the-loop extension, which a2ax's own agents ask in too. The request and the
//! response are in a message's metadata.
//!
//! a2ax adds two members, which kagent never gets: `accepts` in a request, and `args` in an approval of it.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::{AnyTerms, Edits, Terms, YES, approved_or_denied, member, object, only_text, wrong_shape};
use crate::{
    Json, Message,
    approval::{Abilities, Accepts, CannotDecide, Decision, DecisionKind, Question, ToolCall},
};

pub(in crate::approval) const EXTENSION: &str = "https://kagent.dev/extensions/hitl/v1";
const TOOL_REQUEST: &str = "tool_approval_request";
const TOOL_RESPONSE: &str = "tool_approval_response";
const ASK_REQUEST: &str = "ask_user_request";
const ASK_RESPONSE: &str = "ask_user_response";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::approval) enum Request {
    /// An agent of a2ax takes one decision for all its calls, and kagent one for each.
    Tools {
        ids: Vec<String>,
        accepts: Accepts,
        is_all_or_nothing: bool,
    },
    AskUser {
        id: String,
        questions: usize,
    },
}

#[derive(Serialize, Deserialize)]
struct Tool {
    id: String,
    #[serde(default)]
    call_id: String,
    name: String,
    args: Option<Json>,
}

#[derive(Serialize, Deserialize)]
struct ToolApproval {
    id: String,
    approved: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    rejection_reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    args: Option<Json>,
}

/// The message that asks `question`. Its text names the calls too, for clients that read no metadata.
pub(in crate::approval) fn request(question: &Question, accepts: Accepts) -> Message {
    let message = Message::agent(question.to_string());
    if question.calls.is_empty() {
        return message;
    }
    let tool = |call: &ToolCall| Tool {
        id: call.id.clone(),
        call_id: call.id.clone(),
        name: call.name.clone(),
        args: call.arguments.clone(),
    };
    let tools: Vec<Tool> = question.calls.iter().map(tool).collect();
    let mut payload =
        vec![("type", TOOL_REQUEST.into()), ("hint", Json::of(&question.text)), ("tools", Json::of(&tools))];
    if accepts != Accepts::default() {
        payload.push(("accepts", Json::of(&accepts)));
    }
    with_payload(message, object(payload))
}

pub(in crate::approval) fn read(message: &Message) -> Option<Question> {
    let payload = message.metadata.get(EXTENSION)?;
    let mut question = Question::plain(message);
    let request = match member::<String>(payload, "type").as_deref() {
        Some(TOOL_REQUEST) => read_tools(payload, &mut question),
        Some(ASK_REQUEST) => read_questions(payload, &mut question),
        _ => None,
    };
    if request.is_none() {
        question.data.push(payload.clone());
    }
    question.terms = request.map_or(AnyTerms::Unknown, AnyTerms::Kagent);
    Some(question)
}

fn read_tools(payload: &Json, question: &mut Question) -> Option<Request> {
    // If a subagent asks, its tools are the ones to decide.
    let nested = member::<Option<Json>>(payload, "nested").flatten();
    let tools: Vec<Tool> = member(nested.as_ref().unwrap_or(payload), "tools")?;
    if tools.is_empty() {
        return None;
    }
    // kagent gives a confirmation another id than its call.
    let is_all_or_nothing = tools.iter().all(|tool| tool.id == tool.call_id);
    let ids = tools.iter().map(|tool| tool.id.clone()).collect();
    question.calls.extend(tools.into_iter().map(|tool| ToolCall {
        id: tool.id,
        name: tool.name,
        arguments: tool.args,
    }));

    // The text is the hint again, in a2ax's own requests with a line for each call.
    let hint: String = member(payload, "hint").unwrap_or_default();
    let said = std::mem::replace(&mut question.text, hint);
    if said != question.text && !is_own_text(&said, question) {
        question.say(&said);
    }
    Some(Request::Tools { ids, accepts: member(payload, "accepts").unwrap_or_default(), is_all_or_nothing })
}

/// Whether `said` is what [`request`] wrote. Arguments are compared as values, since gRPC reorders their keys.
fn is_own_text(said: &str, question: &Question) -> bool {
    let Some(rest) = said.strip_prefix(&question.text) else { return false };
    let names_it = |(line, call): (&str, &ToolCall)| {
        let Some(arguments) = &call.arguments else { return false };
        let written = line.strip_prefix(&format!("Run {} with ", call.name)).and_then(|rest| rest.strip_suffix('?'));
        written.and_then(|text| text.parse::<Json>().ok()).is_some_and(|json| json.canonical() == arguments.canonical())
    };
    let lines: Vec<&str> = rest.trim_start_matches('\n').lines().collect();
    lines.len() == question.calls.len() && lines.into_iter().zip(&question.calls).all(names_it)
}

fn read_questions(payload: &Json, question: &mut Question) -> Option<Request> {
    let id = member(payload, "id")?;
    let questions: Vec<Json> = member(payload, "questions")?;
    let request = Request::AskUser { id, questions: questions.len() };
    question.data.extend(questions);
    Some(request)
}

/// The decision in a response about tool calls.
pub(in crate::approval) fn decision_in(answer: &Message) -> Option<Decision> {
    let payload = answer.metadata.get(EXTENSION)?;
    let Some(approvals) = approvals_in(payload) else { return Some(Decision::deny("the decision is unreadable")) };
    let mut arguments = Edits::new();
    for approval in approvals {
        if !approval.approved {
            return Some(Decision::Deny(approval.rejection_reason.unwrap_or_default()));
        }
        arguments.extend(approval.args.map(|args| (approval.id, args)));
    }
    Some(Decision::Approve { arguments })
}

fn approvals_in(payload: &Json) -> Option<Vec<ToolApproval>> {
    let approvals: Vec<ToolApproval> = member(payload, "approvals")?;
    (member::<String>(payload, "type")? == TOOL_RESPONSE && !approvals.is_empty()).then_some(approvals)
}

fn with_payload(mut message: Message, payload: Json) -> Message {
    message.metadata.insert(EXTENSION, payload);
    message.extensions.push(EXTENSION.to_owned());
    message
}

/// A message needs a part, so `word` says in short what the metadata decides.
fn tool_response(word: &str, approvals: impl Iterator<Item = ToolApproval>) -> Message {
    let approvals = Json::of(&approvals.collect::<Vec<_>>());
    with_payload(Message::user(word), object([("type", TOOL_RESPONSE.into()), ("approvals", approvals)]))
}

/// One question takes the whole text, and several take a line each.
fn ask_user_response(id: &str, questions: usize, text: &str) -> Option<Message> {
    let answers: Vec<&str> = if questions == 1 { vec![text] } else { text.lines().collect() };
    if answers.len() != questions {
        return None;
    }
    let answers: Vec<Json> = answers.into_iter().map(|answer| object([("answer", Json::of(&[answer]))])).collect();
    let payload = object([("type", ASK_RESPONSE.into()), ("id", id.into()), ("answers", Json::of(&answers))]);
    Some(with_payload(Message::user(text), payload))
}

impl Terms for Request {
    fn abilities(&self) -> Abilities {
        match self {
            Self::Tools { accepts, .. } => Abilities { approve: true, decline: true, edit: accepts.edits },
            Self::AskUser { questions, .. } => Abilities { approve: *questions == 1, ..Abilities::default() },
        }
    }

    fn approve(&self, edits: &Edits) -> Result<Message, CannotDecide> {
        let approval = |id: &String| ToolApproval {
            id: id.clone(),
            approved: true,
            rejection_reason: None,
            args: edits.get(id).cloned(),
        };
        match self {
            Self::Tools { ids, .. } => Ok(tool_response(YES, ids.iter().map(approval))),
            Self::AskUser { id, questions } => ask_user_response(id, *questions, YES).ok_or(CannotDecide::NoApproval),
        }
    }

    fn decline(&self, reason: &str) -> Option<Message> {
        let Self::Tools { ids, .. } = self else { return None };
        let reason = Some(reason.to_owned()).filter(|reason| !reason.is_empty());
        let refusal = |id: &String| ToolApproval {
            id: id.clone(),
            approved: false,
            rejection_reason: reason.clone(),
            args: None,
        };
        Some(tool_response("no", ids.iter().map(refusal)))
    }

    fn classify(&self, answer: &Message) -> Result<Option<DecisionKind>, CannotDecide> {
        let Some(payload) = answer.metadata.get(EXTENSION) else { return Ok(None) };
        let Self::Tools { ids, accepts, is_all_or_nothing } = self else { return Ok(Some(DecisionKind::Answered)) };
        let unreadable = || wrong_shape("a tool_approval_response that decides each of its calls once");
        let approvals = approvals_in(payload).ok_or_else(unreadable)?;
        let decided: HashSet<&String> = approvals.iter().map(|approval| &approval.id).collect();
        if approvals.len() != ids.len() || decided != ids.iter().collect() {
            return Err(unreadable());
        }
        for ToolApproval { id, args, .. } in &approvals {
            match args {
                Some(_) if !accepts.edits => return Err(CannotDecide::NoEdits),
                Some(args) if !args.is_object() => return Err(CannotDecide::NotAnObject(id.clone())),
                _ => {}
            }
        }
        let approved = approvals.iter().filter(|approval| approval.approved).count();
        if *is_all_or_nothing && approved > 0 && approved < approvals.len() {
            return Err(wrong_shape("the same decision for all of its calls"));
        }
        Ok(Some(approved_or_denied(approved > 0)))
    }

    fn edited_calls(&self, answer: &Message, asked: &[ToolCall]) -> Vec<ToolCall> {
        let approvals = answer.metadata.get(EXTENSION).and_then(approvals_in).unwrap_or_default();
        let edits: HashMap<_, _> = approvals.into_iter().filter_map(|given| Some((given.id, given.args?))).collect();
        let edited = |call: &ToolCall| Some(ToolCall::new(&call.id, &call.name, edits.get(&call.id)?.clone()));
        asked.iter().filter_map(edited).collect()
    }

    fn answer(&self, answer: &Message) -> Result<Option<Message>, CannotDecide> {
        match self {
            Self::Tools { accepts, .. } if accepts.answers => Ok(None),
            Self::Tools { .. } => Err(CannotDecide::NotADecision),
            Self::AskUser { id, questions } => {
                let response = only_text(answer).and_then(|text| ask_user_response(id, *questions, &text));
                response.map(Some).ok_or_else(|| wrong_shape("text, with one line for each of its questions"))
            }
        }
    }
}
