//! Explains why an agent does not work: its card, each of its interfaces, what authentication it
//! wants, and which official clients would fail on it. It also names the agent's framework.

mod answer;
mod card;
mod clients;
mod expect;
mod probe;

use std::collections::HashSet;

use a2ax_proto::{AgentCard, codec::Bounds, reading::Framework};
pub use answer::{Answer, Delivery, SEVERAL_TOKENS};
pub use clients::{Compatibility, OfficialClient};
pub use expect::{Expectations, Recognized};
pub use probe::examine;
use serde::Serialize;
use url::Url;

/// The codes of findings that may keep an official client from calling the agent.
const STOPS_CALLS: [&str; 9] = [
    "bad_address",
    "binding_name",
    "interface_down",
    "missing_field",
    "no_interfaces",
    "not_a_card",
    "unknown_version",
    "wrong_type",
    "wrong_version",
];

/// The codes of findings that stay errors even if a2ax can call the agent.
const FAILED_SENDS: [&str; 2] = ["not_understood", "send_failed"];

/// All that was found.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Report {
    /// Whether no finding is an error.
    pub ok: bool,
    /// The name in the card.
    pub name: Option<String>,
    /// The agent's framework, if its shape shows one.
    pub framework: Option<Recognized>,
    /// What is known of the card's signature. Unset if it has none, and none was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signature: Option<Signature>,
    /// Each request for the card, in order.
    pub looked_at: Vec<CardLookup>,
    /// The card's interfaces.
    pub interfaces: Vec<Interface>,
    /// Each way to authenticate that the card or the agent names.
    pub authentication: Vec<String>,
    /// How the official SDKs' clients would fare. Empty if there is no card.
    pub clients: Vec<OfficialClient>,
    /// The answer, if a message was sent and answered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer: Option<Answer>,
    /// What is wrong, the worst first.
    pub findings: Vec<Finding>,
}

/// What is known of a card's signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Signature {
    /// One of the given keys has signed it.
    Verified,
    /// It has a signature, but no keys were given.
    NotChecked,
    /// It is unsigned or altered, or signed with another key.
    Refused,
}

/// A place where the card was looked for.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CardLookup {
    /// The address, without its query's values.
    pub url: String,
    /// The HTTP status, if there was a reply.
    pub status: Option<u16>,
}

/// One of the card's interfaces.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Interface {
    /// Its address, as the card has it.
    pub url: String,
    /// Its binding.
    pub binding: String,
    /// The version that it claims.
    pub version: String,
    /// Whether it answers in that version. Unset if that could not be tried.
    pub answers: Option<bool>,
}

/// Something that is wrong, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// How bad it is.
    pub severity: Severity,
    /// A stable name for its kind.
    pub code: &'static str,
    /// What is wrong.
    pub message: String,
    /// What to do.
    pub fix: String,
}

/// How bad a [`Finding`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// a2ax cannot call the agent, or gets no answer from it.
    Error,
    /// Some callers will have trouble, as with a breach of the spec that a2ax absorbs.
    Warning,
    /// Worth knowing.
    Note,
}

/// Examines a card by itself. None of the addresses in it is contacted.
///
/// # Examples
///
/// ```
/// let report = a2ax_fleet::doctor::examine_card(br#"{"name": "Scout"}"#);
/// assert!(!report.ok);
/// assert!(report.findings.iter().any(|finding| finding.code == "no_address"));
/// ```
pub fn examine_card(card: &[u8]) -> Report {
    examine_by_itself(card, None)
}

/// Like [`examine_card`], given what [`Client::verify_card`](a2ax_client::Client::verify_card) made of it.
pub fn examine_verified_card(served: &[u8], covered: AgentCard) -> Report {
    examine_by_itself(served, Some(covered))
}

fn examine_by_itself(served: &[u8], covered: Option<AgentCard>) -> Report {
    let mut report = Report::default();
    if let Some(card) = report.read_card(served, None, covered) {
        report.framework = Framework::of_card(&card).and_then(Recognized::of);
        if card.supported_interfaces.iter().any(card::is_callable) {
            report.downgrade_errors();
        }
    }
    report.finish()
}

impl Report {
    fn add(&mut self, severity: Severity, code: &'static str, message: impl Into<String>, fix: impl Into<String>) {
        self.findings.push(Finding { severity, code, message: message.into(), fix: fix.into() });
    }

    /// Turns errors into warnings, for an agent that a2ax can call: its faults trouble only other clients.
    fn downgrade_errors(&mut self) {
        for finding in &mut self.findings {
            if finding.severity == Severity::Error && !FAILED_SENDS.contains(&finding.code) {
                finding.severity = Severity::Warning;
            }
        }
    }

    /// `covered` is what a verified signature covers. Other clients read the whole body, so that is judged for them.
    fn read_card(&mut self, body: &[u8], source: Option<&Url>, covered: Option<AgentCard>) -> Option<AgentCard> {
        let raw = match Bounds::default().read_tree(body) {
            Ok(raw) if raw.is_object() => raw,
            other => {
                let why = other.map_or_else(|why| why.to_string(), |_| "it is not an object".into());
                self.add(Severity::Error, "not_a_card", format!("not a card: {why}"), "save one JSON object in UTF-8");
                return None;
            }
        };
        let faults = card::check_fields(&raw, self);
        self.clients = clients::assess(&raw, &faults, source);
        let base = source.and_then(|source| source.path().strip_suffix("/.well-known/agent-card.json"));
        if let Some(base) = base.filter(|base| !base.is_empty()) {
            let message = format!("given {base} without a last slash, @a2a-js/sdk looks for the card one folder up");
            self.add(Severity::Note, "last_slash", message, format!("give those clients the address with {base}/"));
        }
        if let Some(covered) = &covered {
            self.signature = Some(Signature::Verified);
            self.check_unsigned_parts(body, covered);
        }
        match covered.map_or_else(|| Bounds::default().read::<AgentCard>(body), Ok) {
            Ok(card) => {
                if !card.signatures.is_empty() {
                    self.signature = Some(Signature::NotChecked);
                    let message = "the card has a signature, which was not checked";
                    self.add(Severity::Note, "signature_not_checked", message, "give its signer's keys with --verify");
                }
                card::check_meaning(&card, source, self);
                self.name = Some(card.name.clone());
                Some(card)
            }
            Err(why) => {
                let message = format!("even a lenient client cannot read the card: {why}");
                let fix = "give it a name, an address and fields of the right types";
                self.add(Severity::Error, "not_a_card", message, fix);
                None
            }
        }
    }

    /// a2ax ignores what a signature leaves out, but other clients follow it.
    fn check_unsigned_parts(&mut self, body: &[u8], covered: &AgentCard) {
        let is_covered = |served: AgentCard| {
            let addresses: HashSet<&str> = covered.supported_interfaces.iter().map(|one| one.url.as_str()).collect();
            served.supported_interfaces.iter().all(|one| addresses.contains(one.url.as_str()))
                && served.security_schemes == covered.security_schemes
        };
        if !Bounds::default().read(body).is_ok_and(is_covered) {
            let message = "the card has an address or a security scheme that its signature does not cover";
            let fix = "a2ax ignores it, but other clients use it; check that the agent itself serves it";
            self.add(Severity::Warning, "unsigned_parts", message, fix);
        }
    }

    fn finish(mut self) -> Self {
        for client in self.clients.clone() {
            for (why, fix) in client.problems {
                let verb = if client.fares == Compatibility::Fails { "fails" } else { "may fail" };
                self.add(Severity::Warning, "client", format!("{} {verb}: {why}", client.name), fix);
            }
        }
        // It is not known which clients survive such a fault, so none is reported as working.
        if self.findings.iter().any(|finding| STOPS_CALLS.contains(&finding.code)) {
            for client in &mut self.clients {
                client.fares = client.fares.max(Compatibility::MayFail);
            }
        }
        self.findings.sort_by_key(|finding| finding.severity);
        self.ok = self.findings.iter().all(|finding| finding.severity != Severity::Error);
        self
    }
}
