//! The terms of x402's own A2A transport: the price and the signed payment are in messages' metadata.

use serde::{Deserialize, Serialize};

use super::{AnyTerms, Edits, Terms, member};
use crate::{
    Json, Message,
    approval::{Abilities, CannotDecide, DecisionKind, Question},
};

const REQUIRED_KEY: &str = "x402.payment.required";
const PAYLOAD_KEY: &str = "x402.payment.payload";
const STATUS_KEY: &str = "x402.payment.status";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::approval) struct Payment {}

/// One way to pay.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Offer {
    #[serde(alias = "maxAmountRequired")]
    amount: String,
    asset: String,
    network: String,
    pay_to: String,
}

pub(super) fn read(message: &Message) -> Option<Question> {
    let required = message.metadata.get(REQUIRED_KEY)?;
    let mut question = Question::plain(message);
    for offer in member::<Vec<Json>>(required, "accepts").unwrap_or_default() {
        if let Ok(Offer { amount, asset, network, pay_to }) = offer.parse() {
            question.say(&format!("Pay {amount} of {asset} on {network} to {pay_to}"));
        }
    }
    question.data.push(required.clone());
    question.terms = AnyTerms::X402(Payment {});
    Some(question)
}

impl Terms for Payment {
    fn abilities(&self) -> Abilities {
        Abilities::default()
    }

    fn approve(&self, _: &Edits) -> Result<Message, CannotDecide> {
        Err(CannotDecide::Unpaid)
    }

    fn classify(&self, answer: &Message) -> Result<Option<DecisionKind>, CannotDecide> {
        if answer.metadata.get(PAYLOAD_KEY).is_some_and(Json::is_object) {
            return Ok(Some(DecisionKind::Approved));
        }
        match answer.metadata.parse::<String>(STATUS_KEY).as_deref() {
            Some("payment-rejected") => Ok(Some(DecisionKind::Denied)),
            _ => Err(CannotDecide::Unpaid),
        }
    }
}
