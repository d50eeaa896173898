//! Tells an upstream who called: in a token that the hub signs, or in a plain header.
//!
//! Both are made from the id under which the task is stored. So they need no caller's credential, and are the same
//! days later, after a restart and on any replica.

use std::sync::Arc;

use a2ax_client::{Error, net::Voucher};
use a2ax_proto::{Message, Request, Timestamp, approval::Verdict, new_id};
use a2ax_server::{SigningKeys, host::Decided, host::caller_token};
use http::{HeaderMap, HeaderName, HeaderValue};
use parking_lot::{Mutex, RwLock};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::{Value, json};

const TOKEN_SECONDS: i64 = 60;
/// HTTP trims a header's spaces and joins its values with commas. Either could make one caller into another.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b',').add(b'%');

/// How an upstream learns who called. See [`Forwarder::identity`](crate::Forwarder::identity).
#[derive(Clone, Debug)]
pub struct Identity(Form);

#[derive(Clone, Debug)]
enum Form {
    Header,
    Jwt { keys: SigningKeys, issuer: Arc<str>, audience: Arc<str> },
}

impl Identity {
    /// The header of [`Identity::header`].
    pub const USER_HEADER: HeaderName = HeaderName::from_static("x-forwarded-user");
    /// The caller that the hub names when it checks, for no caller, whether an agent takes its calls.
    pub const HUB: &str = "urn:a2ax:hub";

    /// The caller's id in `X-Forwarded-User`, for an agent that only the hub can reach. Spaces, commas, percent signs
    /// and all that is not ASCII are percent-encoded.
    pub fn header() -> Self {
        Self(Form::Header)
    }

    /// A JWT in `A2AX-Caller` that is good for a minute, with the caller as `sub`. `hub_url` is its `iss`, and
    /// `audience` names the agent. Publish the keys with [`Roster::identity_keys`](crate::Roster::identity_keys).
    pub fn jwt(keys: SigningKeys, hub_url: &str, audience: &str) -> Self {
        Self(Form::Jwt { keys, issuer: hub_url.trim().trim_end_matches('/').into(), audience: audience.into() })
    }

    /// Whether the agent needs the hub's keys to check it.
    pub(super) fn is_signed(&self) -> bool {
        matches!(self.0, Form::Jwt { .. })
    }
}

/// Vouches for one caller, in the form that the upstream has at the time of each request.
pub(super) struct CallerVoucher {
    identity: Arc<RwLock<Option<Identity>>>,
    caller: Arc<str>,
    /// Who decided on the answer that is being sent.
    decided: Option<Decided>,
    /// The first part of the last token, with which all tokens of that key begin.
    token_start: Mutex<Option<String>>,
}

impl CallerVoucher {
    /// `message` is the one that the client may send.
    pub fn new(identity: Arc<RwLock<Option<Identity>>>, caller: Arc<str>, message: Option<&Message>) -> Self {
        Self { identity, caller, decided: message.and_then(Decided::of), token_start: Mutex::default() }
    }

    fn claims(&self, issuer: &str, audience: &str, call: Option<&Request>) -> Value {
        let now = Timestamp::now().as_second();
        let mut claims = json!({
            "iss": issuer,
            "sub": &*self.caller,
            "aud": audience,
            "iat": now,
            "exp": now + TOKEN_SECONDS,
            "jti": new_id(),
        });
        if let Some(decided) = &self.decided
            && call.and_then(Request::message).is_some()
        {
            claims["decision"] = json!(decided.outcome);
            // A rule's name in the audit could also be a caller's, so only a person is named.
            if matches!(decided.outcome, Verdict::Approved | Verdict::Answered | Verdict::Denied) {
                claims["approver"] = json!(decided.by);
            }
        }
        claims
    }
}

impl Voucher for CallerVoucher {
    fn vouch(&self, call: Option<&Request>, headers: &mut HeaderMap) -> Result<(), Error> {
        let Some(Identity(form)) = self.identity.read().clone() else { return Ok(()) };
        let (name, text) = match form {
            Form::Header => (Identity::USER_HEADER, utf8_percent_encode(&self.caller, ESCAPED).to_string()),
            Form::Jwt { keys, issuer, audience } => {
                let token = keys.jwt(caller_token::TYPE, &self.claims(&issuer, &audience, call));
                let token = token.map_err(|why| Error::Setting(format!("cannot use the identity key: {why}")))?;
                *self.token_start.lock() = token.split_once('.').map(|(start, _)| start.to_owned());
                (caller_token::HEADER, token)
            }
        };
        let value = HeaderValue::try_from(text);
        let mut value = value.map_err(|_| Error::Setting("the caller's name does not fit into a header".into()))?;
        value.set_sensitive(true);
        headers.insert(name, value);
        Ok(())
    }

    fn redact(&self, text: &mut String) {
        let Some(token_start) = self.token_start.lock().clone() else { return };
        let is_in_token = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '-' | '_' | '.');
        let mut pieces = text.split(&token_start);
        let mut redacted = pieces.next().unwrap_or_default().to_owned();
        for from_token_on in pieces {
            redacted += "[redacted]";
            redacted += from_token_on.trim_start_matches(is_in_token);
        }
        *text = redacted;
    }
}
