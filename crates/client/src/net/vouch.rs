//! Lets a client's owner say, in each request, whom it calls for.

use std::sync::Arc;

use a2ax_proto::Request;
use http::HeaderMap;

use crate::{Client, Error};

/// Makes the headers that name the party for whom a client calls. Unlike an [`Interceptor`](crate::Interceptor) it is
/// asked again for each retry, so its tokens can be short-lived.
pub trait Voucher: Send + Sync {
    /// Adds the headers to one request. `call` is `None` for a read of a task's state that is not A2A.
    fn vouch(&self, call: Option<&Request>, headers: &mut HeaderMap) -> Result<(), Error>;

    /// Takes its tokens out of what an agent said in an error.
    fn redact(&self, text: &mut String);
}

impl Client {
    /// The same client, whose calls get `voucher`'s headers. Requests for the public card and for files do not.
    /// Like credentials, they go only to the host that was named or allowed, and never from HTTPS down to HTTP.
    #[must_use]
    pub fn vouched_by(&self, voucher: Arc<dyn Voucher>) -> Self {
        self.with_context(|context| {
            context.values.insert(voucher);
        })
    }

    pub(crate) fn voucher(&self) -> Option<Arc<dyn Voucher>> {
        self.context.values.get().cloned()
    }
}
