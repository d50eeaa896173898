//! Google ADK's terms (google-adk 2.17): it asks with function calls, and wants a function response for each.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::{AnyTerms, Edits, Terms, YES, approved_or_denied, member, most_allowing, object, only_value, wrong_shape};
use crate::{
    Fields, Json, Message, Part, Role, Task, TaskState,
    approval::{Abilities, CannotDecide, DecisionKind, Question, ToolCall},
};

const TYPE_KEY: &str = "adk_type";
const RESPONSE_TYPE: &str = "function_response";
const REQUEST_PREFIX: &str = "adk_request_";
const CONFIRMATION: &str = "adk_request_confirmation";
const INPUT: &str = "adk_request_input";
/// How the hint starts that ADK writes for a program, if the author gives none for a person.
const STOCK_HINT: &str = "Please approve or reject the tool call ";

/// What the audit says of a decision on one of the [`ignored_calls`].
pub const IGNORED_DECISION: &str = "the agent ignored the decision, and the tool did not run; \
    ADK for TypeScript takes one over A2A only with allowRemoteToolConfirmation";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::approval) struct Requests(Vec<Request>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Request {
    /// The tool may read the `payload` that it proposed, so an approval gives that back.
    Confirmation {
        id: String,
        payload: Option<Json>,
    },
    Input {
        id: String,
    },
}

#[derive(Deserialize)]
struct FunctionCall {
    #[serde(default)]
    id: String,
    name: String,
    args: Option<Json>,
}

pub(super) fn read(message: &Message) -> Option<Question> {
    let mut question = Question { text: message.words().into_owned(), ..Question::default() };
    let mut requests = Vec::new();
    let mut has_unknown = false;
    for part in &message.parts {
        let Some(data) = part.as_data() else { continue };
        if !member::<String>(data, "name").is_some_and(|name| name.starts_with(REQUEST_PREFIX)) {
            question.data.push(data.clone());
            continue;
        }
        // kagent before 1.0 passes ADK's request on under its own key, and takes no function response.
        let is_adk = part.metadata.get("kagent_type").is_none();
        let request = if is_adk { read_request(data, &mut question) } else { None };
        if request.is_none() {
            has_unknown = true;
            question.data.push(data.clone());
        }
        requests.extend(request);
    }
    if requests.is_empty() && !has_unknown {
        return None;
    }
    has_unknown |= is_ambiguous(&requests);
    question.has_other_asks |= has_unknown;
    question.terms = if has_unknown { AnyTerms::Unknown } else { AnyTerms::Adk(Requests(requests)) };
    Some(question)
}

/// Whether a confirmation and a request for input share an id, so that no response could say which one it is for.
fn is_ambiguous(requests: &[Request]) -> bool {
    let confirmations: HashSet<_> = requests.iter().filter(|one| one.is_confirmation()).map(Request::id).collect();
    requests.iter().any(|one| !one.is_confirmation() && confirmations.contains(one.id()))
}

fn read_request(data: &Json, question: &mut Question) -> Option<Request> {
    let FunctionCall { id, name, args } = data.parse().ok()?;
    let args: Fields = args?.parse().ok()?;
    if id.is_empty() {
        return None;
    }
    if name == INPUT {
        question.say(&args.parse::<String>("message").unwrap_or_default());
        question.data.extend(args.parse::<Option<Json>>("payload").flatten());
        question.has_other_asks = true;
        return Some(Request::Input { id });
    }
    if name != CONFIRMATION {
        return None;
    }
    let call: FunctionCall = args.parse("originalFunctionCall")?;
    let confirmation: Fields = args.parse("toolConfirmation").unwrap_or_default();
    let hint: String = confirmation.parse("hint").unwrap_or_default();
    if !hint.starts_with(STOCK_HINT) {
        question.say(&hint);
    }
    let payload = confirmation.parse::<Option<Json>>("payload").flatten();
    question.data.extend(payload.clone());
    let call_id = if call.id.is_empty() { id.clone() } else { call.id };
    question.calls.push(ToolCall { id: call_id, name: call.name, arguments: call.args });
    Some(Request::Confirmation { id, payload })
}

/// The ids of the calls that a task has asked about, and has then gone past without making or refusing them.
///
/// @google/adk 2.0.0 drops every confirmation that comes over A2A, unless its author has opted in, and nothing shows
/// that beforehand. It makes an artifact of each request and each tool's result, so a missing result shows it afterwards.
pub fn ignored_calls(task: &Task) -> HashSet<String> {
    // A task that was cut short may have been within the tool.
    if !matches!(task.status.state, TaskState::Completed | TaskState::InputRequired) {
        return HashSet::new();
    }
    let in_artifacts = || task.artifacts.iter().flat_map(|artifact| &artifact.parts);
    let mut ignored: HashSet<_> = in_artifacts().filter_map(call_to_confirm).collect();
    if ignored.is_empty() {
        return ignored;
    }
    for waiting in task.status.message.iter().flat_map(|asking| &asking.parts).filter_map(call_to_confirm) {
        ignored.remove(&waiting);
    }
    let in_messages = task.history.iter().chain(&task.status.message).flat_map(|message| &message.parts);
    for result in in_artifacts().chain(in_messages).filter_map(|part| data_of_type(part, RESPONSE_TYPE)) {
        ignored.remove(&member::<String>(result, "id").unwrap_or_default());
    }
    ignored
}

/// The id of the call, if the part asks to confirm one.
fn call_to_confirm(part: &Part) -> Option<String> {
    let request: FunctionCall = data_of_type(part, "function_call")?.parse().ok()?;
    if request.name != CONFIRMATION {
        return None;
    }
    let call: FunctionCall = member(&request.args?, "originalFunctionCall")?;
    Some(call.id).filter(|id| !id.is_empty())
}

fn data_of_type<'a>(part: &'a Part, wanted: &str) -> Option<&'a Json> {
    let data = part.as_data()?;
    (part.metadata.parse::<String>(TYPE_KEY)? == wanted).then_some(data)
}

impl Request {
    fn id(&self) -> &str {
        match self {
            Self::Confirmation { id, .. } | Self::Input { id } => id,
        }
    }

    fn is_confirmation(&self) -> bool {
        matches!(self, Self::Confirmation { .. })
    }

    fn respond(&self, response: Json) -> Part {
        let name = if self.is_confirmation() { CONFIRMATION } else { INPUT };
        let mut part = Part::data(object([("id", self.id().into()), ("name", name.into()), ("response", response)]));
        part.metadata.insert(TYPE_KEY, RESPONSE_TYPE);
        part
    }

    fn approval(&self) -> Part {
        let Self::Confirmation { payload, .. } = self else { return self.respond(object([("result", YES.into())])) };
        let mut response = vec![("confirmed", Json::of(&true))];
        response.extend(payload.clone().map(|payload| ("payload", payload)));
        self.respond(object(response))
    }
}

impl Terms for Requests {
    fn abilities(&self) -> Abilities {
        Abilities { approve: true, decline: self.0.iter().all(Request::is_confirmation), edit: false }
    }

    fn approve(&self, _: &Edits) -> Result<Message, CannotDecide> {
        Ok(Message::new(Role::User, self.0.iter().map(Request::approval)))
    }

    /// A confirmation has no place for a reason.
    fn decline(&self, _: &str) -> Option<Message> {
        let refusal = |request: &Request| request.respond(object([("confirmed", Json::of(&false))]));
        self.abilities().decline.then(|| Message::new(Role::User, self.0.iter().map(refusal)))
    }

    fn classify(&self, answer: &Message) -> Result<Option<DecisionKind>, CannotDecide> {
        let unreadable =
            || wrong_shape("a function response with the id of its request, and `confirmed` true or false");
        let requests: HashMap<_, _> = self.0.iter().map(|request| (request.id(), request)).collect();
        let mut kinds = Vec::new();
        for part in &answer.parts {
            if part.metadata.parse::<String>(TYPE_KEY).as_deref() != Some(RESPONSE_TYPE) {
                continue;
            }
            let data = part.as_data().ok_or_else(unreadable)?;
            let id: String = member(data, "id").ok_or_else(unreadable)?;
            if requests.get(id.as_str()).ok_or_else(unreadable)?.is_confirmation() {
                kinds.push(approved_or_denied(is_confirmed(data).ok_or_else(unreadable)?));
            } else {
                kinds.push(DecisionKind::Answered);
            }
        }
        Ok(most_allowing(&kinds))
    }

    fn answer(&self, answer: &Message) -> Result<Option<Message>, CannotDecide> {
        match &self.0[..] {
            [request @ Request::Input { .. }] => {
                let value = only_value(answer)?;
                let response = if value.is_object() { value } else { object([("result", value)]) };
                Ok(Some(Message::user(request.respond(response))))
            }
            all if all.iter().all(Request::is_confirmation) => Err(CannotDecide::NotADecision),
            _ => Err(wrong_shape("a function response for each of its requests")),
        }
    }
}

fn is_confirmed(function_response: &Json) -> Option<bool> {
    if member::<String>(function_response, "name")? != CONFIRMATION {
        return None;
    }
    let response: Fields = member(function_response, "response")?;
    // ADK's own web page wraps the confirmation once more, as JSON text.
    let Some(wrapped) = response.get("response") else { return response.parse("confirmed") };
    if response.iter().count() > 1 {
        return None;
    }
    match wrapped.parse::<String>() {
        Ok(text) => member(&text.parse().ok()?, "confirmed"),
        Err(_) => member(wrapped, "confirmed"),
    }
}
