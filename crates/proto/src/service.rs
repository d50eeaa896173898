//! The one seam between the layers that make, wrap and answer calls.

use std::{fmt, sync::Arc};

use futures_core::{future::BoxFuture, stream::BoxStream};

use crate::{Event, Request, Response};

/// Anything that answers A2A requests: a transport to a remote agent, a server's core, or a layer
/// around either. Dropping the future, or the stream that it gives, abandons the call.
pub trait Service: Send + Sync {
    /// How a call fails.
    type Error;

    /// Makes one call.
    fn call(&self, context: Context, request: Request) -> BoxFuture<'_, Result<Reply<Self::Error>, Self::Error>>;
}

impl<S: Service + ?Sized> Service for Arc<S> {
    type Error = S::Error;

    fn call(&self, context: Context, request: Request) -> BoxFuture<'_, Result<Reply<S::Error>, S::Error>> {
        (**self).call(context, request)
    }
}

/// What travels beside a [`Request`].
#[derive(Clone, Debug, Default)]
pub struct Context {
    /// The tenant that the call is for.
    pub tenant: Option<String>,
    /// The URIs of the extensions that the caller asks for.
    pub extensions: Vec<String>,
    /// Further headers, such as `traceparent`.
    pub headers: http::HeaderMap,
    /// Typed values that one layer leaves for another.
    pub values: http::Extensions,
}

/// Events as they arrive. An error is the last item.
pub type EventStream<E> = BoxStream<'static, Result<Event, E>>;

/// What a call gives back.
#[expect(clippy::large_enum_variant, reason = "the large case is the common one")]
pub enum Reply<E> {
    /// The answer to an operation that does not stream.
    Single(Response),
    /// The answer to one that does.
    Stream(EventStream<E>),
}

impl<E> fmt::Debug for Reply<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Single(response) => response.fmt(f),
            Self::Stream(_) => f.write_str("Stream"),
        }
    }
}
