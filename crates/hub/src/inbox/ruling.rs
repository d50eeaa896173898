//! What a decision about a pause does, and what the audit says of it. Every decision passes through here:
//! a person's in the inbox, a caller's own answer, a policy's and an expiry.

use a2ax_proto::{
    ProtocolError, Timestamp,
    approval::{Approval, Decider, Decision, Verdict},
};
use a2ax_server::host::{Effect, Ruling};

/// Who the audit says has decided, for a policy.
pub(super) const POLICY: &str = "policy";

/// A final status holds only the start of a long reason.
const REASON_CHARACTERS: usize = 4096;

/// Puts a decision into the agent's terms. A denial that has none cancels the task.
pub(super) fn of_decision(
    approval: &Approval,
    decision: Decision,
    decider: Decider,
    by: &str,
) -> Result<Ruling, ProtocolError> {
    let resolution = approval.asked.resolve(decision).map_err(|why| ProtocolError::invalid_params(why.to_string()))?;
    let verdict = resolution.verdict(decider);
    let Some(message) = resolution.message else {
        return Ok(canceling(approval, verdict, by, resolution.detail.as_deref().unwrap_or_default()));
    };
    let audit = approval.audit_entry(verdict, Some(by), resolution.detail, Timestamp::now());
    Ok(Ruling { audit, effect: Effect::Send(message) })
}

/// A denial that sends the agent no answer.
pub(super) fn canceling(approval: &Approval, verdict: Verdict, by: &str, why: &str) -> Ruling {
    let why = why.trim();
    let detail = if why.is_empty() { None } else { Some(why.to_owned()) };
    let audit = approval.audit_entry(verdict, Some(by), detail, Timestamp::now());
    Ruling { audit, effect: Effect::Cancel(denied_by(by, why)) }
}

pub(super) fn expiry(approval: &Approval) -> Ruling {
    let why = "nobody answered in time";
    let audit = approval.audit_entry(Verdict::Expired, None, Some(why.into()), Timestamp::now());
    Ruling { audit, effect: Effect::Cancel(why.into()) }
}

pub(super) fn denied_by(by: &str, why: &str) -> String {
    if why.is_empty() { format!("denied by {by}") } else { format!("denied by {by}: {why:.REASON_CHARACTERS$}") }
}
