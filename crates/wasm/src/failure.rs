//! An error as JavaScript gets it. `errors.ts` picks its class.

use std::sync::Arc;

use a2ax_client::Error as CallError;
use a2ax_fleet::{Error, ledger::LedgerError, x402::Challenge};
use a2ax_proto::{Task, approval::CannotDecide};
use serde::Serialize;
use wasm_bindgen::JsValue;

use crate::call::json;

#[derive(Clone, Serialize)]
pub struct Failure(Box<Details>);

#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Details {
    class: Option<&'static str>,
    code: &'static str,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rpc_code: Option<i32>,
    may_have_run: bool,
    is_transient: bool,
    task: Option<Task>,
    challenge: Option<ChallengeView>,
}

/// An x402 challenge as JavaScript gets it.
#[derive(Clone, Serialize)]
pub struct ChallengeView {
    version: u8,
    offers: Vec<OfferView>,
    json: String,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
struct OfferView {
    scheme: String,
    network: String,
    amount: String,
    asset: String,
    pay_to: String,
}

impl From<Challenge> for ChallengeView {
    fn from(challenge: Challenge) -> Self {
        let offers = challenge.offers.into_iter().map(|offer| OfferView {
            scheme: offer.scheme,
            network: offer.network,
            amount: offer.amount,
            asset: offer.asset,
            pay_to: offer.pay_to,
        });
        Self { version: challenge.version, offers: offers.collect(), json: challenge.json.to_string() }
    }
}

impl Failure {
    pub fn setting(message: impl Into<String>) -> Self {
        Self(Box::new(Details { code: "setting", message: message.into(), ..Details::default() }))
    }

    /// Leaves out serde's place in the JSON, which the user has never seen.
    pub fn unreadable(what: &str, why: &str) -> Self {
        let why = why.rsplit_once(" at line ").map_or(why, |(why, _)| why);
        let why = if why.ends_with("hex escape") {
            "a text is cut inside a surrogate pair; call toWellFormed() on it"
        } else {
            why
        };
        Self::setting(format!("{what} cannot be used: {why}"))
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The kind of an agent's refusal, such as `TASK_NOT_FOUND`.
    pub fn reason(&self) -> Option<&'static str> {
        self.0.reason
    }

    /// Whether an agent said that it has no such task. Any other failure may pass, as with a new token.
    pub fn is_task_gone(&self) -> bool {
        self.0.class == Some("call") && self.0.reason == Some("TASK_NOT_FOUND")
    }
}

impl From<Failure> for JsValue {
    fn from(failure: Failure) -> Self {
        json(&failure).into()
    }
}

impl From<CallError> for Failure {
    fn from(error: CallError) -> Self {
        Error::from(error).into()
    }
}

impl From<LedgerError> for Failure {
    fn from(error: LedgerError) -> Self {
        Error::from(error).into()
    }
}

impl From<CannotDecide> for Failure {
    fn from(error: CannotDecide) -> Self {
        Error::from(error).into()
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        let plain = |code| Details { code, ..Details::default() };
        let approval = |code| Details { class: Some("approval"), ..plain(code) };
        let details = match error {
            Error::Call(CallError::Setting(_)) | Error::Setting(_) => plain("setting"),
            Error::Call(cause) => of_call(&cause),
            Error::Payment { challenge, cause, .. } => {
                Details { code: "payment", challenge: Some((*challenge).into()), ..of_call(&cause) }
            }
            Error::Ended(task) => Details { task: Some(Arc::unwrap_or_clone(task)), ..plain("ended") },
            Error::UnknownAgent(_) => Details { reason: Some("TASK_NOT_FOUND"), ..plain("unknown-agent") },
            Error::NotUnderstood(_) => plain("not-understood"),
            Error::Evicted(_) => plain("evicted"),
            Error::Ledger(_) | Error::NotRemembered { .. } => plain("storage"),
            Error::Denied(_) => approval("denied"),
            Error::NotPaused(_) => approval("not-paused"),
            Error::NotOpen => approval("not-open"),
            Error::CannotDecide(_) | Error::WrongKind | Error::NotPaid(_) => approval("cannot-decide"),
            Error::ResumeFailed(_) => approval("resume-failed"),
            Error::ResumeUnknown(_) => approval("resume-unknown"),
            _ => plain("other"),
        };
        Self(Box::new(Details { message, ..details }))
    }
}

fn of_call(error: &CallError) -> Details {
    let code = match error {
        CallError::NoCard { .. } => "no-card",
        CallError::NoInterface { .. } => "no-interface",
        CallError::OtherHost { .. } => "other-host",
        CallError::UnsafeAddress { .. } => "unsafe-address",
        CallError::Token { .. } => "token",
        CallError::Unsendable(_) => "unsendable",
        CallError::Unreachable { .. } => "unreachable",
        CallError::Interrupted { .. } => "interrupted",
        CallError::Blocked { .. } => "blocked",
        CallError::TimedOut(_) => "timed-out",
        CallError::Refused(_) => "refused",
        CallError::Http(_) => "http",
        CallError::TooLarge { .. } => "too-large",
        CallError::Malformed(_) => "malformed",
        CallError::OutcomeUnknown { .. } => "outcome-unknown",
        CallError::Incomplete(_) => "incomplete",
        _ => "other",
    };
    Details {
        class: Some("call"),
        code,
        status: status_of(error),
        reason: error.kind().map(|kind| kind.reason()),
        rpc_code: if let CallError::Refused(refusal) = error { Some(refusal.kind.code()) } else { None },
        may_have_run: error.may_have_run(),
        is_transient: error.is_transient(),
        ..Details::default()
    }
}

fn status_of(error: &CallError) -> Option<u16> {
    match error {
        CallError::Http(failure) => Some(failure.status.as_u16()),
        CallError::NoCard { tries, .. } => tries.first().map(|tried| tried.status.as_u16()),
        CallError::OutcomeUnknown { cause, .. } => status_of(cause),
        _ => None,
    }
}
