//! Middleware around the calls of a client.

use std::sync::Arc;

use a2ax_proto::{Context, Reply, Request, Service};
use futures_util::future::BoxFuture;

use crate::{Client, Error};

/// What an interceptor passes a call to: the interceptors after it, and then the agent.
pub type Next = dyn Service<Error = Error>;

/// Sees every call, once, however often it is retried. It may change the call, look at the reply,
/// or answer by itself.
///
/// # Examples
///
/// ```
/// use a2ax_client::{
///     Error, Interceptor, Next,
///     proto::{Context, Reply, Request},
/// };
/// use futures_util::future::BoxFuture;
///
/// /// Lets a program read tasks, but not send messages.
/// struct ReadOnly;
///
/// impl Interceptor for ReadOnly {
///     fn intercept<'a>(
///         &'a self,
///         context: Context,
///         request: Request,
///         next: &'a Next,
///     ) -> BoxFuture<'a, Result<Reply<Error>, Error>> {
///         Box::pin(async move {
///             if request.message().is_some() {
///                 return Err(Error::Setting("this client is read-only".into()));
///             }
///             next.call(context, request).await
///         })
///     }
/// }
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
/// # let agent = a2ax_testkit::Script::echo().in_process()?;
/// # let builder = agent.client_builder();
/// let client = builder.interceptor(ReadOnly).build()?;
/// assert!(matches!(client.send("hello").await, Err(Error::Setting(_))));
/// # Ok(())
/// # }
/// ```
pub trait Interceptor: Send + Sync {
    /// Handles one call, usually by passing it to `next`.
    fn intercept<'a>(
        &'a self,
        context: Context,
        request: Request,
        next: &'a Next,
    ) -> BoxFuture<'a, Result<Reply<Error>, Error>>;
}

impl Client {
    /// The same client, with one more interceptor around those that it has.
    #[must_use]
    pub fn intercepted(mut self, interceptor: impl Interceptor + 'static) -> Self {
        self.service = Arc::new(Intercepted { interceptor: Arc::new(interceptor), next: self.service });
        self
    }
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
