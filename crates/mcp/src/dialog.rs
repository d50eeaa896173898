//! Asks the user about a tool call in the host's own dialog, which MCP calls elicitation.
//!
//! Up to the revision 2025-11-25, a server sends the host a request in the middle of a call. From
//! 2026-07-28 it ends the call with that request, and the host repeats the call with the response. Either
//! way the response comes from the host, in a field that the model cannot write.

use a2ax_fleet::{Approval, Decision};
use a2ax_proto::plain_text;
use rmcp::{
    RoleServer,
    model::{
        ClientResult, ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction, ElicitationSchema,
        EnumSchema, InputRequest, InputRequiredResult, InputResponses, ProtocolVersion, ServerRequest,
    },
    service::RequestContext,
};

use crate::results::one_line;

/// The name of the one request in a round trip.
const REQUEST_KEY: &str = "approval";
const DECISION: &str = "decision";
const APPROVE: &str = "approve";
const DENY: &str = "deny";
const REASON: &str = "reason";

/// The host's dialog, during one call.
pub(crate) struct Dialog<'a> {
    context: &'a RequestContext<RoleServer>,
    /// If this call is a repeat: the id of the approval that the user was shown, and their response.
    answered: Option<(String, ElicitResult)>,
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
        request_state: Option<String>,
        responses: Option<InputResponses>,
    ) -> Self {
        let response = responses.and_then(|mut responses| responses.remove(REQUEST_KEY));
        let response = response.and_then(|response| serde_json::from_value(response).ok());
        Self { context, answered: request_state.zip(response) }
    }

    /// Asks whether the model's `proposed` decision on an approval may go to the agent.
    pub async fn ask(&self, agent: &str, approval: &Approval, proposed: &Decision) -> UserChoice {
        if let Some((shown, response)) = &self.answered
            && *shown == approval.id
        {
            return choice_in(response);
        }
        let elicitation = self.context.client_capabilities().and_then(|host| host.elicitation);
        if !elicitation.is_some_and(|modes| modes.supports_form()) {
            return UserChoice::Undecided;
        }
        let request = form(words(agent, approval, proposed));
        if self.context.protocol_version().is_some_and(|version| version >= ProtocolVersion::V_2026_07_28) {
            let requests = [(REQUEST_KEY.to_owned(), InputRequest::Elicitation(request))];
            let round_trip = InputRequiredResult::new(Some(requests.into()), Some(approval.id.clone()));
            return UserChoice::AfterRoundTrip(Box::new(round_trip));
        }
        match self.context.peer.send_request(ServerRequest::ElicitRequest(request)).await {
            Ok(ClientResult::ElicitResult(response)) => choice_in(&response),
            _ => UserChoice::Undecided,
        }
    }
}

/// The decision has no default, so that a host which accepts a form unread approves nothing.
fn form(message: String) -> ElicitRequest {
    let requested_schema = ElicitationSchema::builder()
        .required_enum_schema(DECISION, EnumSchema::builder(vec![APPROVE.into(), DENY.into()]).build())
        .optional_string_with(REASON, |reason| reason.description("Why you deny it, which the agent may be told"))
        .build_unchecked();
    ElicitRequest::new(ElicitRequestParams::FormElicitationParams { meta: None, message, requested_schema })
}

/// All that the user would approve. Nothing is cut, and nothing that the agent or the model wrote can pass for a call.
fn words(agent: &str, approval: &Approval, proposed: &Decision) -> String {
    let agent = one_line(agent, usize::MAX);
    let mut lines = vec![format!("The agent {agent} asks: {}", plain_text::question(&approval.asked))];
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
