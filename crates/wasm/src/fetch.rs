//! The client's `Http`, over the host's `fetch`.

use std::collections::BTreeMap;

use a2ax_client::net::{Body, BoxError, Http, SendError};
use a2ax_proto::Bytes;
use futures_util::{future::BoxFuture, stream};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use js_sys::{Promise, Uint8Array};
use send_wrapper::SendWrapper;
use serde::{Deserialize, Serialize};
use wasm_bindgen::JsCast;

use crate::{
    call::json,
    headroom,
    host::{self, AgentHost, Exchange},
};

/// JavaScript's values are not `Send`. The module has one thread, so the wrapper's check always passes.
pub struct Fetch(pub SendWrapper<AgentHost>);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct RequestHead<'a> {
    method: &'a str,
    url: String,
    headers: BTreeMap<&'a str, String>,
    has_secrets: bool,
}

/// What an exchange rejects with.
#[derive(Default, Deserialize)]
struct Rejection {
    kind: String,
    message: String,
}

/// Aborts its request if it is dropped before the end of the reply.
struct OpenExchange {
    exchange: Exchange,
    has_ended: bool,
}

impl Http for Fetch {
    fn send(&self, request: http::Request<Bytes>) -> BoxFuture<'_, Result<http::Response<Body>, SendError>> {
        Box::pin(SendWrapper::new(async move {
            let head = RequestHead {
                method: request.method().as_str(),
                url: request.uri().to_string(),
                headers: header_texts(request.headers()),
                has_secrets: has_secrets(request.headers()),
            };
            let exchange = self.0.request(&json(&head), Uint8Array::from(&request.body()[..]));
            let open = OpenExchange { exchange, has_ended: false };
            let head =
                host::text(open.exchange.head()).await.map_err(|thrown| Rejection::read(&thrown).into_error())?;
            response(&head.unwrap_or_default(), open).map_err(SendError::Interrupted)
        }))
    }
}

/// A form is a request for an OAuth2 token, whose body may hold the client's secret.
fn has_secrets(headers: &HeaderMap) -> bool {
    let is_form = headers.get(header::CONTENT_TYPE).is_some_and(|value| value == "application/x-www-form-urlencoded");
    is_form || headers.values().any(HeaderValue::is_sensitive)
}

/// Each header once, with its values joined.
pub fn header_texts(headers: &HeaderMap) -> BTreeMap<&str, String> {
    let mut texts = BTreeMap::<_, String>::new();
    for (name, value) in headers {
        let text = texts.entry(name.as_str()).or_default();
        if !text.is_empty() {
            text.push_str(if name == header::COOKIE { "; " } else { ", " });
        }
        // `fetch` takes each character for a byte.
        text.extend(value.as_bytes().iter().copied().map(char::from));
    }
    texts
}

fn response(head: &str, open: OpenExchange) -> Result<http::Response<Body>, BoxError> {
    let (status, headers): (u16, Vec<(String, String)>) = serde_json::from_str(head)?;
    let frames = stream::try_unfold(open, OpenExchange::next_frame);
    let mut response = http::Response::new(StreamBody::new(SendWrapper::new(frames)).boxed_unsync());
    *response.status_mut() = StatusCode::from_u16(status)?;
    for (name, value) in headers {
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) {
            response.headers_mut().try_append(name, value)?;
        }
    }
    Ok(response)
}

impl OpenExchange {
    async fn next_frame(mut self) -> Result<Option<(Frame<Bytes>, Self)>, BoxError> {
        let piece = match self.exchange.read().dyn_into::<Promise>() {
            Ok(pending) => host::settled(pending).await.map_err(|thrown| Rejection::read(&thrown).message)?,
            Err(ready) => ready,
        };
        if piece.is_undefined() {
            self.has_ended = true;
            return Ok(None);
        }
        // What agents send is what fills the memory.
        headroom::keep();
        let bytes = piece.unchecked_into::<Uint8Array>().to_vec();
        Ok(Some((Frame::data(bytes.into()), self)))
    }
}

impl Drop for OpenExchange {
    fn drop(&mut self) {
        if !self.has_ended {
            self.exchange.abort();
        }
    }
}

impl Rejection {
    fn read(thrown: &str) -> Self {
        serde_json::from_str(thrown).unwrap_or_else(|_| Self { message: thrown.to_owned(), ..Self::default() })
    }

    fn into_error(self) -> SendError {
        match self.kind.as_str() {
            "not-sent" => SendError::NotSent(self.message.into()),
            "blocked" => SendError::Blocked(self.message.into()),
            _ => SendError::Interrupted(self.message.into()),
        }
    }
}
