//! Asks the user in the host's own dialog, which MCP calls elicitation.
//!
//! Up to the revision 2025-11-25, a server sends the host a request in the middle of a call. From
//! 2026-07-28 it ends the call with that request, and the host repeats the call with the response. Either
//! way the response comes from the host, in a field that the model cannot write.

use a2ax_fleet::{Approval, Decision, Question};
use a2ax_proto::{approval::Need, plain_text};
use rmcp::{
    RoleServer,
    model::{
        ClientResult, ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction, ElicitationSchema,
        EnumSchema, InputRequest, InputRequiredResult, InputResponses, ProtocolVersion, ServerRequest,
    },
    service::RequestContext,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Asked, results::one_line};

/// The name of the one request in a round trip.
const REQUEST_KEY: &str = "approval";
const DECISION: &str = "decision";
const APPROVE: &str = "approve";
const DENY: &str = "deny";
const REASON: &str = "reason";
const ANSWER: &str = "answer";

/// The host's dialog, during one call.
pub(crate) struct Dialog<'a> {
    context: &'a RequestContext<RoleServer>,
    /// Whether the host's response to a request in the middle of a call would find no way back to that call.
    is_stateless: bool,
    /// What the last round trip left with the host: the id of an approval to confirm, or a [`ShownQuestion`].
    state: Option<String>,
    response: Option<ElicitResult>,
}

/// An agent's question that was put to the user. It needs no signature, since it is only looked up among the
/// caller's own tasks.
#[derive(Serialize, Deserialize)]
pub(crate) struct ShownQuestion {
    pub task_id: String,
    pub question_id: String,
    has_calls: bool,
}

/// What came of asking.
pub(crate) enum UserChoice {
    Approve,
    Deny(String),
    /// The host has no dialog, or the user closed it. The approval stays in the inbox.
    Undecided,
    /// The host must be given this, and will then repeat the call.
    AfterRoundTrip(Box<InputRequiredResult>),
}

impl<'a> Dialog<'a> {
    pub fn new(
        context: &'a RequestContext<RoleServer>,
        is_stateless: bool,
        state: Option<String>,
        responses: Option<InputResponses>,
    ) -> Self {
        let response = responses.and_then(|mut responses| responses.remove(REQUEST_KEY));
        let response = response.and_then(|response| serde_json::from_value(response).ok());
        Self { context, is_stateless, state, response }
    }

    /// Whether the host repeats a call that has already had its effect.
    pub fn is_repeat(&self) -> bool {
        self.state.is_some() || self.response.is_some()
    }

    /// The round trip that puts a task's question to the user, if the host has those and the user may answer. A
    /// request for authorization or payment gets none, because MCP forbids a form to ask for a secret.
    pub fn put_question(&self, agent: &str, task_id: &str, asked: &Asked) -> Option<Box<InputRequiredResult>> {
        let Asked { question, id, is_for_operator } = asked;
        let question_id = id.clone()?;
        if *is_for_operator || question.need() != Need::InputRequired || !self.has_forms() || !self.has_round_trips() {
            return None;
        }
        let has_calls = !question.calls.is_empty();
        let words = opening(agent, question);
        let request = if has_calls { decision_form(words) } else { answer_form(words) };
        let shown = ShownQuestion { task_id: task_id.to_owned(), question_id, has_calls };
        Some(round_trip(request, json!(shown).to_string()))
    }

    /// If this call is the repeat after [`Dialog::put_question`]: the question, and what the user decided if anything.
    pub fn answered_question(&self) -> Option<(ShownQuestion, Option<Decision>)> {
        let shown: ShownQuestion = serde_json::from_str(self.state.as_ref()?).ok()?;
        let decision = match &self.response {
            Some(response) if shown.has_calls => match choice_in(response) {
                UserChoice::Approve => Some(Decision::approve()),
                UserChoice::Deny(reason) => Some(Decision::Deny(reason)),
                UserChoice::Undecided | UserChoice::AfterRoundTrip(_) => None,
            },
            Some(response) => answer_in(response).map(Decision::allow),
            None => None,
        };
        Some((shown, decision))
    }

    /// Asks whether the model's `proposed` decision on an approval may go to the agent.
    pub async fn ask(&self, agent: &str, approval: &Approval, proposed: &Decision) -> UserChoice {
        if let Some(response) = &self.response
            && self.state.as_ref() == Some(&approval.id)
        {
            return choice_in(response);
        }
        if !self.has_forms() {
            return UserChoice::Undecided;
        }
        let request = decision_form(words(agent, approval, proposed));
        if self.has_round_trips() {
            return UserChoice::AfterRoundTrip(round_trip(request, approval.id.clone()));
        }
        if self.is_stateless {
            return UserChoice::Undecided;
        }
        match self.context.peer.send_request(ServerRequest::ElicitRequest(request)).await {
            Ok(ClientResult::ElicitResult(response)) => choice_in(&response),
            _ => UserChoice::Undecided,
        }
    }

    fn has_forms(&self) -> bool {
        let elicitation = self.context.client_capabilities().and_then(|host| host.elicitation);
        elicitation.is_some_and(|modes| modes.supports_form())
    }

    fn has_round_trips(&self) -> bool {
        self.context.protocol_version().is_some_and(|version| version >= ProtocolVersion::V_2026_07_28)
    }
}

fn round_trip(request: ElicitRequest, state: String) -> Box<InputRequiredResult> {
    let requests = [(REQUEST_KEY.to_owned(), InputRequest::Elicitation(request))];
    Box::new(InputRequiredResult::new(Some(requests.into()), Some(state)))
}

fn answer_form(message: String) -> ElicitRequest {
    let requested_schema = ElicitationSchema::builder()
        .required_string_with(ANSWER, |answer| answer.description("Your answer, which goes to the agent"))
        .build_unchecked();
    ElicitRequest::new(ElicitRequestParams::FormElicitationParams { meta: None, message, requested_schema })
}

/// The decision has no default, so that a host which accepts a form unread approves nothing.
fn decision_form(message: String) -> ElicitRequest {
    let requested_schema = ElicitationSchema::builder()
        .required_enum_schema(DECISION, EnumSchema::builder(vec![APPROVE.into(), DENY.into()]).build())
        .optional_string_with(REASON, |reason| reason.description("Why you deny it, which the agent may be told"))
        .build_unchecked();
    ElicitRequest::new(ElicitRequestParams::FormElicitationParams { meta: None, message, requested_schema })
}

/// All that the user would approve. Nothing is cut, and nothing that the agent or the model wrote can pass for a call.
fn words(agent: &str, approval: &Approval, proposed: &Decision) -> String {
    let mut lines = vec![opening(agent, &approval.asked)];
    match proposed {
        Decision::Approve { arguments } => {
            for call in &approval.asked.calls {
                if let Some(changed) = arguments.get(&call.id) {
                    let name = one_line(&call.name, usize::MAX);
                    lines.push(format!(
                        "The model has changed the arguments of {name} to: {}",
                        plain_text::json(changed)
                    ));
                }
            }
        }
        Decision::Allow(answer) => {
            lines.push(format!("The model would reply: {}", plain_text::json(&answer.text().as_str().into())))
        }
        _ => {}
    }
    lines.join("\n")
}

fn opening(agent: &str, question: &Question) -> String {
    format!("The agent {} asks: {}", one_line(agent, usize::MAX), plain_text::question(question))
}

/// A form that is declined, closed or left blank answers nothing, and the question stays open.
fn answer_in(response: &ElicitResult) -> Option<&str> {
    let answer = response.content.as_ref()?.get(ANSWER)?.as_str()?;
    let is_given = matches!(response.action, ElicitationAction::Accept) && !answer.trim().is_empty();
    is_given.then_some(answer)
}

fn choice_in(response: &ElicitResult) -> UserChoice {
    let field = |name: &str| response.content.as_ref()?.get(name)?.as_str();
    match (&response.action, field(DECISION)) {
        (ElicitationAction::Accept, Some(APPROVE)) => UserChoice::Approve,
        (ElicitationAction::Accept, Some(DENY)) | (ElicitationAction::Decline, _) => {
            UserChoice::Deny(field(REASON).unwrap_or_default().to_owned())
        }
        _ => UserChoice::Undecided,
    }
}
