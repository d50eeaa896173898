//! What an answer to a paused task does: whether it is for this pause, and what the host's rules make of it.

use a2ax_proto::{
    ErrorKind, Message, ProtocolError,
    approval::{AuditEntry, PAUSE_KEY, Pause},
};
use a2ax_store::{Entry, Input, Snapshot};

use crate::{
    Call,
    host::{Decided, Effect, HostDecision, Ruling},
};

pub(super) enum Checked {
    /// The message goes to the agent, and is committed with this entry.
    Send(Option<Box<AuditEntry>>),
    /// The message is a denial that the agent cannot be sent.
    Cancel(Box<HostDecision>),
}

/// Checks an answer to a task that can take one, and puts it into the form in which it is committed.
pub(super) async fn check(call: &Call, paused: &Snapshot, answer: &mut Message) -> Result<Checked, ProtocolError> {
    check_pause(paused, answer)?;
    let approval = call.hosted.open_approval(paused);
    let audit = match (&call.decision, &call.hosted.host.rules, approval) {
        (Some(decision), _, approval) => decision.audit_for(approval.as_ref())?,
        (None, Some(rules), Some(approval)) => {
            let Ruling { audit, effect } = rules.check_answer(&approval, call.caller.actor(), answer).await?;
            match effect {
                Effect::Send(resolved) => replace_content(answer, resolved),
                Effect::Cancel(reason) => {
                    return Ok(Checked::Cancel(Box::new(HostDecision { audit, reason: Some(reason) })));
                }
            }
            audit
        }
        (None, ..) => return Ok(Checked::Send(None)),
    };
    let mut decided = Decided::audited_as(&audit);
    if answer.metadata.get(Input::WITHHELD).is_some() {
        decided.detail = None;
    }
    // Only an agent that can refuse takes its answer in a later write, to which the entry can be deferred.
    decided.is_retry =
        call.hosted.options.replies && refused_decision(paused).is_some_and(|earlier| decided.repeats(&earlier));
    decided.mark(answer);
    Ok(Checked::Send(if decided.is_retry { None } else { Some(Box::new(audit)) }))
}

/// Refuses an answer that names another pause. The name means nothing beyond this server, so it is removed.
fn check_pause(paused: &Snapshot, answer: &mut Message) -> Result<(), ProtocolError> {
    let Some(named) = answer.metadata.remove(PAUSE_KEY) else { return Ok(()) };
    if named.parse::<String>().ok() == Pause::of(&paused.task).token() {
        return Ok(());
    }
    let why = "this answer is for a question that the task no longer asks; read the task, and answer its new one";
    Err(ProtocolError::new(ErrorKind::UnsupportedOperation, why))
}

/// The answer keeps its ids, by which its sender finds it again.
fn replace_content(answer: &mut Message, mut resolved: Message) {
    resolved.metadata.remove(PAUSE_KEY);
    answer.parts = resolved.parts;
    answer.metadata.merge(resolved.metadata);
    for uri in resolved.extensions {
        if !answer.extensions.contains(&uri) {
            answer.extensions.push(uri);
        }
    }
}

/// The last decision about the task's pause, if the agent did not take it.
fn refused_decision(paused: &Snapshot) -> Option<Decided> {
    let Some(Entry::Refused(_)) = paused.verdict() else { return None };
    Decided::of(&paused.input.as_ref()?.message)
}
