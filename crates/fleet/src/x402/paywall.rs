//! Turns an HTTP 402 into an approval, and repeats the call with a payment.

use std::{sync::Arc, time::Duration};

use a2ax_client::{Error, Interceptor, Next, rt};
use a2ax_proto::{Context, Reply, Request, Timestamp};
use futures_util::future::BoxFuture;
use http::HeaderValue;
use tokio::sync::{Mutex, oneshot};

use super::{
    Challenge, Payer,
    paid_tasks::{Paid, PaidTasks},
};
use crate::{
    Approval, Decision, Need, Verdict,
    approvals::{AuditLine, Broker, POLICY, PendingPayment, reconcile::EXPIRED},
    fleet::pay_unless_abandoned,
};

/// The header that carries a payment, in versions 1 and 2.
const PAYMENT_HEADERS: [&str; 2] = ["x-payment", "payment-signature"];
const DROPPED: &str = "the call was dropped";
const NOT_ACCEPTED: &str = "the payment was not accepted";
const PAID_ALREADY: &str = "the task has been paid for, and the agent wants another payment for reading it";

pub(crate) struct Payments {
    agent: String,
    broker: Arc<Broker>,
    payer: Arc<dyn Payer>,
    paid: PaidTasks,
    /// Held while a read is paid for, so that two reads of one task at once make one payment.
    paying_to_read: Mutex<()>,
}

impl Interceptor for Payments {
    fn intercept<'a>(
        &'a self,
        mut context: Context,
        mut request: Request,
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
            if let Some(task_id) = task_read_by(&request) {
                return self.read_behind_paywall(task_id, challenge, refusal, context, &request, next).await;
            }
            let paid = match pay_unless_abandoned(self.payment_for(challenge.clone(), &request)).await {
                Some(Ok(paid)) => paid,
                Some(Err(why)) => return Err(with_reason(refusal, &why)),
                None => return Err(with_reason(refusal, DROPPED)),
            };
            present(&paid, &challenge, &mut context).map_err(|why| with_reason(refusal, why))?;
            // Middleware charges by verb and path, so it would charge for each poll. A send that blocks needs none.
            if let Request::SendMessage(send) = &mut request {
                send.configuration.return_immediately = false;
            }
            let is_a_send = request.message().is_some();
            let reply = next.call(context, request).await.map_err(|error| if_challenged(error, NOT_ACCEPTED))?;
            Ok(if is_a_send { self.paid.clone().note_reply(reply, paid).await } else { reply })
        })
    }
}

impl Payments {
    pub fn new(agent: &str, broker: Arc<Broker>, payer: Arc<dyn Payer>) -> Self {
        let paid = PaidTasks { ledger: broker.ledger.clone(), agent: agent.to_owned() };
        Self { agent: agent.to_owned(), broker, payer, paid, paying_to_read: Mutex::default() }
    }

    /// Repeats a read with the task's one payment, which is made now if there has been none. A paywall
    /// can settle a payment only once, so showing it again costs nothing.
    async fn read_behind_paywall(
        &self,
        task_id: &str,
        challenge: Challenge,
        refusal: Error,
        mut context: Context,
        request: &Request,
        next: &Next,
    ) -> Result<Reply<Error>, Error> {
        let refuse = |why: String| with_reason(refusal.clone(), &why);
        let mut earlier = self.paid.find(task_id).await.map_err(refuse)?;
        let mut only_payer = None;
        if earlier.is_none() {
            only_payer = Some(self.paying_to_read.lock().await);
            earlier = self.paid.find(task_id).await.map_err(refuse)?;
        }
        if let Some(paid) = earlier {
            drop(only_payer);
            present(&paid, &challenge, &mut context).map_err(|why| refuse(why.into()))?;
            return next.call(context, request.clone()).await.map_err(|error| if_challenged(error, PAID_ALREADY));
        }
        let paying = pay_unless_abandoned(self.payment_for(challenge.clone(), request)).await;
        let paid = paying.unwrap_or_else(|| Err(DROPPED.into())).map_err(refuse)?;
        present(&paid, &challenge, &mut context).map_err(|why| refuse(why.into()))?;
        let reply = next.call(context, request.clone()).await;
        // Any other failure may have come after the payment was settled.
        let is_turned_down = reply.as_ref().is_err_and(|error| Challenge::in_error(error).is_some());
        if !is_turned_down {
            self.paid.note(task_id, &paid).await;
        }
        reply.map_err(|error| if_challenged(error, NOT_ACCEPTED))
    }

    /// The payment, or the reason to give for not paying.
    async fn payment_for(&self, challenge: Challenge, request: &Request) -> Result<Paid, String> {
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
        Ok(Paid { payment: self.payer.pay(challenge).await? })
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

/// The task that a request only reads.
fn task_read_by(request: &Request) -> Option<&str> {
    match request {
        Request::GetTask(_) | Request::SubscribeToTask(_) => request.task_id(),
        _ => None,
    }
}

/// Puts a payment in the header that the challenge's version names.
fn present(paid: &Paid, challenge: &Challenge, context: &mut Context) -> Result<(), &'static str> {
    let Some(payment) = &paid.payment else { return Ok(()) };
    let mut value = HeaderValue::try_from(payment).map_err(|_| "the payment is not a valid header value")?;
    value.set_sensitive(true);
    context.headers.insert(PAYMENT_HEADERS[usize::from(challenge.version - 1)], value);
    Ok(())
}

/// Gives another challenge this reason, and leaves any other error as it is.
fn if_challenged(error: Error, why: &str) -> Error {
    if Challenge::in_error(&error).is_some() { with_reason(error, why) } else { error }
}

/// The 402, with why nothing was paid as its message.
fn with_reason(mut refusal: Error, why: &str) -> Error {
    if let Error::Http(failure) = &mut refusal {
        failure.message = Some(why.to_owned());
    }
    refusal
}
