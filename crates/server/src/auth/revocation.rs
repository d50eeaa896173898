//! Notices that the credential of a request that is still open has been removed or has expired.

use std::{
    future::pending,
    sync::{Arc, Weak},
    task::Poll,
    time::Duration,
};

use a2ax_proto::{ErrorKind, EventStream, ProtocolError, Timestamp};
use futures_util::{FutureExt, StreamExt, stream};
use http::{HeaderMap, HeaderValue, request::Parts};
use tokio::{sync::watch, time::sleep};

use super::{Auth, Principal, jwt::CLOCK_SKEW_SECONDS};
use crate::{Call, Server, VerifiedCaller, server::Core};

/// How soon a verifier that could not tell is asked again.
const ASK_AGAIN: Duration = Duration::from_secs(5);

/// A request's credential, and what accepted it last.
struct Credential {
    headers: HeaderMap,
    accepted_by: Weak<Auth>,
    current: watch::Receiver<Arc<Auth>>,
}

impl Server {
    /// Resolves once a request that [`Server::identify`] has accepted would no longer be. That is when its JWT
    /// expires, or when [new credentials](Server::set_auth) refuse it or give a caller who is not `still_allowed`.
    /// A route that streams should end then.
    pub fn revoked<F: Fn(&Principal) -> bool + Send + Sync + 'static>(
        &self,
        caller: &VerifiedCaller,
        request: &Parts,
        still_allowed: F,
    ) -> impl Future<Output = ()> + Send + use<F> {
        Credential::of(&self.0, caller, &request.headers).revoked(time_left(caller.principal()), still_allowed)
    }
}

/// Ends a call's stream when its credential is revoked.
pub(crate) fn until_revoked(
    call: &Call,
    headers: &HeaderMap,
    events: EventStream<ProtocolError>,
) -> EventStream<ProtocolError> {
    let credential = Credential::of(&call.core, &call.caller, headers);
    let revoked = credential.revoked(time_left(call.caller.principal()), may_repeat(call)).boxed();
    let mut open = Some((revoked, events));
    let guarded = stream::poll_fn(move |context| {
        let Some((revoked, events)) = &mut open else { return Poll::Ready(None) };
        if revoked.poll_unpin(context).is_pending() {
            return events.poll_next_unpin(context);
        }
        open = None;
        Poll::Ready(Some(Err(cut_off())))
    });
    guarded.boxed()
}

/// Withholds the answer to a call whose credential was removed while it waited.
pub(crate) async fn check_again(call: &Call, headers: &HeaderMap) -> Result<(), ProtocolError> {
    if is_same(call.caller.accepted_by(), &call.core.auth.borrow()) {
        return Ok(());
    }
    let auth = call.core.auth();
    match Box::pin(auth.verify(headers)).await {
        Ok(caller) if may_repeat(call)(&caller) => Ok(()),
        _ => Err(cut_off()),
    }
}

/// Not `Unauthenticated`, which would tell a client that its message has not run. After this one a client
/// subscribes again, with a fresh token if it can get one.
fn cut_off() -> ProtocolError {
    let why = "the credential of this call is no longer valid; its task goes on, and a valid credential can read it";
    ProtocolError::new(ErrorKind::Unavailable, why)
}

/// Tells whether a caller could make this call too.
fn may_repeat(call: &Call) -> impl Fn(&Principal) -> bool + Send + Sync + use<> {
    let scope = call.scope.clone();
    move |caller| caller.id == scope.caller && caller.may_use(&scope.agent, scope.tenant())
}

/// How long a caller's token is still accepted, if its claims have an expiry.
fn time_left(caller: &Principal) -> Option<Duration> {
    let expires_at = caller.claims.parse::<f64>("exp")?;
    // A token is accepted up to the end of its last second.
    let refused_from = expires_at + (CLOCK_SKEW_SECONDS + 1) as f64;
    let seconds = refused_from - Timestamp::now().as_millisecond() as f64 / 1000.0;
    Duration::try_from_secs_f64(seconds.max(0.0)).ok()
}

fn is_same(accepted_by: &Weak<Auth>, auth: &Arc<Auth>) -> bool {
    accepted_by.as_ptr() == Arc::as_ptr(auth)
}

impl Credential {
    fn of(core: &Core, caller: &VerifiedCaller, request: &HeaderMap) -> Self {
        let mut headers = HeaderMap::new();
        if !caller.principal().is_anonymous() {
            // The values are copied, because a clone would keep the connection's whole read buffer alive.
            for (name, value) in request {
                if let Ok(value) = HeaderValue::from_bytes(value.as_bytes()) {
                    headers.append(name.clone(), value);
                }
            }
        }
        Self { headers, accepted_by: caller.accepted_by().clone(), current: core.auth.subscribe() }
    }

    async fn revoked(self, time_left: Option<Duration>, still_allowed: impl Fn(&Principal) -> bool) {
        match time_left {
            Some(time_left) => {
                Box::pin(tokio::time::timeout(time_left, self.refused(still_allowed))).await.unwrap_or(())
            }
            None => self.refused(still_allowed).await,
        }
    }

    /// Checks the credential against each new [`Auth`], until one refuses it.
    async fn refused(mut self, still_allowed: impl Fn(&Principal) -> bool) {
        loop {
            let auth = self.current.borrow_and_update().clone();
            if !is_same(&self.accepted_by, &auth) {
                // Boxed, so that an idle stream holds no room for a verifier or a timer.
                match Box::pin(auth.verify(&self.headers)).await {
                    Ok(caller) if still_allowed(&caller) => self.accepted_by = Arc::downgrade(&auth),
                    Err(error) if error.kind == ErrorKind::Unavailable => {
                        Box::pin(sleep(ASK_AGAIN)).await;
                        continue;
                    }
                    _ => return,
                }
            }
            drop(auth);
            if self.current.changed().await.is_err() {
                return pending().await;
            }
        }
    }
}
