//! The challenges of x402, versions 1 and 2, as approvals.
//!
//! a2ax holds no keys and pays nothing. It shows the challenge to the policy or a person, and asks the
//! application's [`Payer`] for a payment if that is approved. A call that met an HTTP 402 is then made
//! once more, and a task that paused for the payment gets it in a message.

pub(crate) mod in_task;
mod paid_tasks;
mod paywall;

use std::fmt;

use a2ax_client::Error;
use a2ax_proto::{Fields, Json, codec};
use base64::{Engine, prelude::BASE64_STANDARD};
use futures_util::future::BoxFuture;
use http::StatusCode;
pub(crate) use paywall::Payments;

use crate::{Approval, Need};

/// What an agent asks to be paid for a call or a task.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Challenge {
    /// 1 or 2.
    pub version: u8,
    /// The ways to pay; any one will do.
    pub offers: Vec<Offer>,
    /// The challenge as it came, for whatever signs the payment.
    pub json: Json,
}

/// One way to pay.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Offer {
    /// Such as `exact`.
    pub scheme: String,
    /// Such as `base-sepolia` or `eip155:84532`.
    pub network: String,
    /// Decimal digits, in the asset's smallest unit.
    pub amount: String,
    /// The token or currency.
    pub asset: String,
    /// The payee.
    pub pay_to: String,
}

/// The application's way to pay. Any `Fn(Challenge) -> impl Future<Output = Result<Option<String>,
/// String>>` is one.
pub trait Payer: Send + Sync + 'static {
    /// Called once a payment is approved. Gives the payment header's value, which is the signed
    /// payload's JSON in base64; `None` to repeat the call without one because it was paid some other
    /// way; or why it cannot pay.
    fn pay(&self, challenge: Challenge) -> BoxFuture<'_, Result<Option<String>, String>>;
}

impl<P, F> Payer for P
where
    P: Fn(Challenge) -> F + Send + Sync + 'static,
    F: Future<Output = Result<Option<String>, String>> + Send + 'static,
{
    fn pay(&self, challenge: Challenge) -> BoxFuture<'_, Result<Option<String>, String>> {
        Box::pin(self(challenge))
    }
}

impl Challenge {
    /// The challenge of a payment's approval.
    pub fn of(approval: &Approval) -> Option<Self> {
        if approval.need != Need::X402Payment {
            return None;
        }
        // A paused task's challenge is the last of its question's data.
        let json = approval.asked.data.last().or(approval.details.as_ref())?;
        Self::read(json.as_str().as_bytes())
    }

    /// The challenge in a 402 reply. Version 2 puts it in a header, and version 1 in the body.
    pub(crate) fn in_error(error: &Error) -> Option<Self> {
        let Error::Http(failure) = error else { return None };
        if failure.status != StatusCode::PAYMENT_REQUIRED {
            return None;
        }
        let header = failure.headers.get("payment-required").and_then(|value| BASE64_STANDARD.decode(value).ok());
        header.and_then(|json| Self::read(&json)).or_else(|| Self::read(&failure.body))
    }

    /// One unreadable offer voids the challenge. The payer sees all offers, so the approver must be shown them all.
    fn read(bytes: &[u8]) -> Option<Self> {
        let json: Json = codec::from_json(bytes, codec::DEFAULT_MAX_DEPTH).ok()?;
        let members: Fields = json.parse().ok()?;
        let version = members.parse("x402Version").filter(|version| matches!(version, 1 | 2))?;
        let offers: Vec<Fields> = members.parse("accepts")?;
        let offers: Vec<_> = offers.iter().map(|offer| Offer::read(offer, version)).collect::<Option<_>>()?;
        (!offers.is_empty()).then_some(Self { version, offers, json })
    }
}

impl Offer {
    fn read(offer: &Fields, version: u8) -> Option<Self> {
        let amount: String = offer.parse(if version == 1 { "maxAmountRequired" } else { "amount" })?;
        if amount.is_empty() || !amount.bytes().all(|digit| digit.is_ascii_digit()) {
            return None;
        }
        Some(Self {
            scheme: offer.parse("scheme")?,
            network: offer.parse("network")?,
            amount,
            asset: offer.parse("asset")?,
            pay_to: offer.parse("payTo")?,
        })
    }
}

/// `Pay AMOUNT of ASSET on NETWORK to PAYEE`, for each offer.
impl fmt::Display for Challenge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, Offer { amount, asset, network, pay_to, .. }) in self.offers.iter().enumerate() {
            let opening = if position == 0 { "Pay" } else { ", or" };
            write!(f, "{opening} {amount} of {asset} on {network} to {pay_to}")?;
        }
        Ok(())
    }
}
