use std::sync::Arc;

use a2ax_proto::{Context, Reply, Request, Service};
use futures_util::future::BoxFuture;

use crate::Error;

/// The rest of the way to the agent.
pub type Next = dyn Service<Error = Error>;

/// Sees every call, once, however often it is retried. It may change the call, look at the reply,
/// or answer by itself.
pub trait Interceptor: Send + Sync {
    /// Handles one call, usually by passing it to `next`.
    fn intercept<'a>(
        &'a self,
        context: Context,
        request: Request,
        next: &'a Next,
    ) -> BoxFuture<'a, Result<Reply<Error>, Error>>;
}

pub(crate) struct Intercepted {
    pub interceptor: Arc<dyn Interceptor>,
    pub next: Arc<Next>,
}

impl Service for Intercepted {
    type Error = Error;

    fn call(&self, context: Context, request: Request) -> BoxFuture<'_, Result<Reply<Error>, Error>> {
        self.interceptor.intercept(context, request, &*self.next)
    }
}
