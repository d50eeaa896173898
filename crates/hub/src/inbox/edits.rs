//! An approval as it would be with the arguments that a decision changes, so that a policy can be asked about those.

use a2ax_proto::{
    ErrorKind, Json, Message, Part, ProtocolError,
    approval::{Approval, Decision, DecisionKind, Question},
};

/// `None` if the decision changes nothing.
///
/// # Errors
///
/// If an answer in the framework's own terms approves, and may change arguments that the hub cannot read.
pub(super) fn edited(approval: &Approval, decision: &Decision) -> Result<Option<Approval>, ProtocolError> {
    if !approval.asked.abilities().edit {
        return Ok(None);
    }
    let arguments = match decision {
        Decision::Allow(answer) => match as_approval(&approval.asked, answer)? {
            Some(Decision::Approve { arguments }) => arguments,
            _ => return Ok(None),
        },
        Decision::Approve { arguments } => arguments.clone(),
        _ => return Ok(None),
    };
    if arguments.is_empty() {
        return Ok(None);
    }
    let mut edited = approval.clone();
    for call in &mut edited.asked.calls {
        if let Some(changed) = arguments.get(&call.id) {
            call.arguments = Some(changed.clone());
        }
    }
    edited.question = edited.asked.to_string();
    Ok(Some(edited))
}

/// The [`Decision::Approve`] that tells the agent the same as this answer, if the answer approves.
fn as_approval(asked: &Question, answer: &Message) -> Result<Option<Decision>, ProtocolError> {
    let approving = |decision: Decision| {
        let resolution = asked.resolve(decision).ok()?;
        if resolution.kind == DecisionKind::Approved { resolution.message } else { None }
    };
    let Some(sent) = approving(Decision::Allow(answer.clone())) else { return Ok(None) };
    for candidate in [Decision::approve(), Decision::of_answer(answer)] {
        let is_an_approval = matches!(candidate, Decision::Approve { .. });
        if is_an_approval && approving(candidate.clone()).is_some_and(|encoded| says_the_same(&sent, &encoded)) {
            return Ok(Some(candidate));
        }
    }
    let why = "this answer may change a call's arguments, which the hub must check against its rules; \
               answer with a plain yes, or give the new arguments in the hub's inbox";
    Err(ProtocolError::new(ErrorKind::PermissionDenied, why))
}

fn says_the_same(sent: &Message, encoded: &Message) -> bool {
    let data =
        |message: &Message| message.parts.iter().filter_map(Part::as_data).map(Json::canonical).collect::<Vec<_>>();
    let is_sent = |(key, value): (&str, &Json)| sent.metadata.get(key).map(Json::canonical) == Some(value.canonical());
    data(sent) == data(encoded) && encoded.metadata.iter().all(is_sent)
}
