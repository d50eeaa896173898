//! HTTP 402 challenges of x402, versions 1 and 2, as approvals.
//!
//! a2ax holds no keys and pays nothing. It shows the challenge to the policy or a person, asks the
//! application's [`Payer`] for a payment if that is approved, and makes the call once more.

use std::{fmt, sync::Arc, time::Duration};

use a2ax_client::{Error, Interceptor, Next, rt};
use a2ax_proto::{Context, Fields, Json, Reply, Request, Timestamp, codec};
use base64::{Engine, prelude::BASE64_STANDARD};
use futures_util::future::BoxFuture;
use http::{HeaderValue, StatusCode};
use tokio::sync::oneshot;

use crate::{
    Approval, Decision, Need, Verdict,
    approvals::{AuditLine, Broker, POLICY, PendingPayment, reconcile::EXPIRED},
    fleet::pay_unless_abandoned,
};

/// The header that carries a payment, in versions 1 and 2.
const PAYMENT_HEADERS: [&str; 2] = ["x-payment", "payment-signature"];
const DROPPED: &str = "the call was dropped";

/// What an agent asks to be paid for one call.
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
    /// Called once a payment is approved. Gives the payment header's value, `None` to repeat the
    /// call without one because it was paid some other way, or why it cannot pay.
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
        Self::read(approval.details.as_ref()?.as_str().as_bytes())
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

/// Turns a 402 challenge into an approval, and repeats the call with a payment if that is approved.
pub(crate) struct Payments {
    pub agent: String,
    pub broker: Arc<Broker>,
    pub payer: Arc<dyn Payer>,
}

impl Interceptor for Payments {
    fn intercept<'a>(
        &'a self,
        mut context: Context,
        request: Request,
        next: &'a Next,
    ) -> BoxFuture<'a, Result<Reply<Error>, Error>> {
        Box::pin(async move {
            let refusal = match next.call(context.clone(), request.clone()).await {
                Err(refusal) => refusal,
                reply => return reply,
            };
            let Some(challenge) = Challenge::in_error(&refusal) else { return Err(refusal) };
            // A call without a payment is turned away before it runs. One with a payment may have
            // run and then failed to settle.
            if !request.is_idempotent() && PAYMENT_HEADERS.iter().any(|name| context.headers.contains_key(*name)) {
                return Err(with_reason(refusal, "the call carried a payment and may have run, so it is not repeated"));
            }
            let header = PAYMENT_HEADERS[usize::from(challenge.version - 1)];
            match pay_unless_abandoned(self.payment_for(challenge, &request)).await {
                Some(Ok(Some(payment))) => {
                    context.headers.insert(header, payment);
                }
                Some(Ok(None)) => {}
                Some(Err(why)) => return Err(with_reason(refusal, &why)),
                None => return Err(with_reason(refusal, DROPPED)),
            }
            next.call(context, request).await.map_err(|error| match Challenge::in_error(&error) {
                Some(_) => with_reason(error, "the payment was not accepted"),
                None => error,
            })
        })
    }
}

impl Payments {
    /// The value for the payment header, or the reason to give for not paying.
    async fn payment_for(&self, challenge: Challenge, request: &Request) -> Result<Option<HeaderValue>, String> {
        let mut approval =
            Approval::new(&self.agent, request.task_id(), Need::X402Payment, challenge.to_string(), Timestamp::now());
        approval.details = Some(challenge.json.clone());
        match self.broker.consult(&mut approval).await {
            Decision::Pay => self.audit(&approval, AuditLine::by(POLICY, Verdict::AutoAllowed, String::new())).await?,
            Decision::Deny(reason) => {
                self.audit(&approval, AuditLine::by(POLICY, Verdict::AutoDenied, reason.clone())).await?;
                return Err(format!("denied by the policy: {reason}"));
            }
            // `Allow` counts as `Ask`, so that a policy that says yes to every question spends no money.
            _ => self.ask_a_person(approval).await?,
        }
        let Some(payment) = self.payer.pay(challenge).await? else { return Ok(None) };
        let mut value = HeaderValue::try_from(payment).map_err(|_| "the payment is not a valid header value")?;
        value.set_sensitive(true);
        Ok(Some(value))
    }

    async fn ask_a_person(&self, approval: Approval) -> Result<(), String> {
        let (decided, mut decision) = oneshot::channel();
        let _withdraw = WithdrawOnDrop { broker: self.broker.clone(), id: approval.id.clone() };
        self.broker.payments.lock().push(PendingPayment { approval: approval.clone(), decided });
        self.broker.announce_open(&approval);
        let limit = self.broker.expire_after.unwrap_or(Duration::MAX);
        let decision = match rt::timeout(limit, &mut decision).await {
            Ok(decision) => decision,
            Err(_) if self.broker.take_payment(&approval.id).is_some() => {
                self.audit(&approval, AuditLine::fact(Verdict::Expired, EXPIRED)).await?;
                return Err(EXPIRED.into());
            }
            // Somebody took the payment from the list just before it expired, and is deciding it.
            Err(_) => decision.await,
        };
        decision.unwrap_or_else(|_| Err("the decision could not be recorded".into()))
    }

    async fn audit(&self, approval: &Approval, line: AuditLine<'_>) -> Result<(), String> {
        self.broker.audit_payment(approval, line).await.map_err(|error| error.to_string())
    }
}

/// Withdraws a payment's prompt if its call is dropped.
struct WithdrawOnDrop {
    broker: Arc<Broker>,
    id: String,
}

impl Drop for WithdrawOnDrop {
    fn drop(&mut self) {
        let Some(PendingPayment { approval, .. }) = self.broker.take_payment(&self.id) else { return };
        let Some(runtime) = rt::Runtime::current() else { return };
        let broker = self.broker.clone();
        runtime
            .spawn(async move { broker.audit_payment(&approval, AuditLine::fact(Verdict::Withdrawn, DROPPED)).await });
    }
}

/// The 402, with why nothing was paid as its message.
fn with_reason(mut refusal: Error, why: &str) -> Error {
    if let Error::Http(failure) = &mut refusal {
        failure.message = Some(why.to_owned());
    }
    refusal
}
