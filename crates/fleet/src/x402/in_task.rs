//! The message that pays a paused task, as the standalone flow of x402's A2A extension defines it.

use a2ax_proto::{
    Json, Message,
    approval::{DecisionKind, Resolution},
    codec,
};
use base64::{Engine, prelude::BASE64_STANDARD};

const STATUS_KEY: &str = "x402.payment.status";
const PAYLOAD_KEY: &str = "x402.payment.payload";
const SUBMITTED: &str = "payment-submitted";

/// The decision to pay. Its message gets the payment once the approval is claimed.
pub(crate) fn unsigned_payment() -> Resolution {
    let mut message = Message::user("Here is the payment.");
    message.metadata.insert(STATUS_KEY, SUBMITTED);
    Resolution { kind: DecisionKind::Approved, message: Some(message), detail: None }
}

pub(crate) fn is_payment(message: &Message) -> bool {
    message.metadata.parse::<String>(STATUS_KEY).as_deref() == Some(SUBMITTED)
}

pub(crate) fn is_unsigned(message: &Message) -> bool {
    is_payment(message) && message.metadata.get(PAYLOAD_KEY).is_none()
}

pub(crate) fn attach(message: &mut Message, payload: Json) {
    message.metadata.insert(PAYLOAD_KEY, payload);
}

/// The JSON in what a payer gave, which is in base64 as it would be in a header.
pub(crate) fn payload(payment: Option<String>) -> Result<Json, &'static str> {
    let payment = payment.ok_or("the payer gave no payment, and this task takes one only in a message")?;
    let bytes = BASE64_STANDARD.decode(payment).unwrap_or_default();
    let payload: Option<Json> = codec::from_json(&bytes, codec::DEFAULT_MAX_DEPTH).ok();
    payload.filter(Json::is_object).ok_or("the payer's payment is not a JSON object in base64")
}
