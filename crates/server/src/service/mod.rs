//! The one service behind every way into a server.
//!
//! Each way in, whether an HTTP binding, [`Server::call`] or a host's decision, makes a [`Call`] and
//! gives it to [`dispatch`]. That passes it through the [`Layer`]s to the operations in `calls`.

mod call;
mod caller;

use std::sync::Arc;

use a2ax_proto::{Context, ProtocolError, Reply, Request, Service, Version};
pub use call::Call;
pub use caller::VerifiedCaller;
use futures_util::future::BoxFuture;

use crate::{
    Principal, Server,
    budget::Holder,
    calls,
    server::Core,
    trace::{self, CallSpan},
};

/// The reply to a call, or the error that its caller gets.
pub type CallFuture<'a> = BoxFuture<'a, Result<Reply<ProtocolError>, ProtocolError>>;

/// Wraps every call to a server's agents, however it arrived. It can look at the call, change the
/// request or the reply, or refuse. The caller has been verified and rate limited by then.
///
/// # Examples
///
/// ```
/// use a2ax_proto::{ErrorKind, ProtocolError, Request};
/// use a2ax_server::{Call, CallFuture, Layer, Next};
/// use a2ax_testkit::{Harness, Script};
///
/// struct NoMessages;
///
/// impl Layer for NoMessages {
///     fn call<'a>(&'a self, call: &'a mut Call, request: Request, next: Next<'a>) -> CallFuture<'a> {
///         if request.message().is_none() {
///             return next.call(call, request);
///         }
///         let why = format!("{} takes no messages today", call.agent());
///         Box::pin(async { Err(ProtocolError::new(ErrorKind::PermissionDenied, why)) })
///     }
/// }
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), a2ax_server::AgentError> {
/// let agent = Harness::setup(Script::echo()).server(|server| server.layer(NoMessages)).start()?;
/// assert!(agent.client().send("hi").await.is_err());
/// # Ok(())
/// # }
/// ```
pub trait Layer: Send + Sync + 'static {
    /// Answers the call, usually by way of `next`.
    fn call<'a>(&'a self, call: &'a mut Call, request: Request, next: Next<'a>) -> CallFuture<'a>;
}

/// The remaining layers, and the server's operations behind them.
#[derive(Clone, Copy)]
pub struct Next<'a>(&'a [Box<dyn Layer>]);

impl<'a> Next<'a> {
    /// Passes the call on.
    pub fn call(self, call: &'a mut Call, request: Request) -> CallFuture<'a> {
        match self.0.split_first() {
            Some((layer, rest)) => layer.call(call, request, Self(rest)),
            None => calls::answer(call, request),
        }
    }
}

/// Answers a call through all the layers. Without layers or spans this adds no allocation.
pub(crate) fn dispatch<'a>(core: &'a Core, call: &'a mut Call, request: Request) -> CallFuture<'a> {
    let layers = Next(&core.layers);
    if !trace::is_enabled() {
        return layers.call(call, request);
    }
    let span = CallSpan::server(call, &request);
    Box::pin(async move { span.finish(layers.call(call, request).await, |error| error.kind.reason()) })
}

impl Server {
    /// Calls the agent of this name in process, for a request that [`Server::identify`] has verified.
    /// This is how a route of your own reaches an agent.
    ///
    /// A route whose requests have no message id can put an [`IdempotencyKey`](a2ax_store::IdempotencyKey) of its own
    /// into the context's `values`. Its digest must cover the agent and the caller. With a `since` of `Timestamp::MAX`
    /// the message is never taken for a duplicate, and later ones are duplicates of it.
    pub async fn call(
        &self,
        caller: VerifiedCaller,
        agent: &str,
        context: Context,
        request: Request,
    ) -> Result<Reply<ProtocolError>, ProtocolError> {
        let holder = Holder::Caller(caller.actor().id.clone());
        let mut call = Call::new(&self.0, caller, holder, Some(agent), context.tenant.as_deref(), Version::V1_0)?;
        call.activate_extensions(context.extensions.iter().map(String::as_str));
        call.copy_trace_headers(&context.headers);
        call.idempotency_key = context.values.get().copied();
        dispatch(&self.0, &mut call, request).await
    }

    /// The agent of this name as an in-process service, for a caller whom you [vouch
    /// for](Server::vouch_for). Each call counts toward that caller's request rate.
    pub fn service(&self, agent: &str, caller: Principal) -> impl Service<Error = ProtocolError> + use<> {
        InProcess { server: self.clone(), agent: agent.to_owned(), caller: caller.into() }
    }
}

struct InProcess {
    server: Server,
    agent: String,
    caller: Arc<Principal>,
}

impl Service for InProcess {
    type Error = ProtocolError;

    fn call(&self, context: Context, request: Request) -> CallFuture<'_> {
        Box::pin(async move {
            let caller = self.server.vouch_for(self.caller.clone())?;
            self.server.call(caller, &self.agent, context, request).await
        })
    }
}
