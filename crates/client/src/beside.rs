//! Requests to routes that a server has beside its agents.

use bytes::Bytes;
use http::{HeaderValue, Method, header};
use tokio::time::timeout;

use crate::{Client, Error, net::Outgoing};

impl Client {
    /// Gets a path below the client's address, or posts JSON to it, with the client's credentials,
    /// TLS settings and limits. This is for a gateway's own routes, and is not A2A.
    pub async fn request(&self, path: &[&str], query: &[(&str, String)], json: Option<Bytes>) -> Result<Bytes, Error> {
        let transport = &self.transport;
        let mut url = transport.address.clone();
        url.path_segments_mut().into_iter().for_each(|mut segments| {
            segments.pop_if_empty().extend(path);
        });
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        let exchange = || async {
            let mut request = Outgoing::get("Request", url.clone(), None);
            if let Some(body) = &json {
                request.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
                (request.method, request.body) = (Method::POST, body.clone());
            }
            match transport.link.send(request).await? {
                mut reply if reply.status.is_success() => reply.bytes("the reply", transport.limits.max_output).await,
                reply => Err(transport.link.scrub(Error::Http(reply.into_failure().await))),
            }
        };
        let attempt = || async {
            timeout(transport.timeout, exchange()).await.unwrap_or(Err(Error::TimedOut(transport.timeout)))
        };
        transport.retry.run(json.is_none(), &*transport.notify, attempt).await
    }
}
