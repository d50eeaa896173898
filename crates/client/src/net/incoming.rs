//! Reads the body of an HTTP reply, within limits on its size and its silence.

use std::time::Duration;

use a2ax_proto::codec::rest;
use bytes::{Bytes, BytesMut};
use http::{HeaderMap, StatusCode, header};
use http_body_util::BodyExt;
use url::Url;

use super::{Body, BoxError, ForwardedBy, Meter, Pulse, SendError, tap::ExchangeReporter};
use crate::{Error, HttpFailure, address, rt};

const MAX_ERROR_BYTES: usize = 256 << 10;
const MAX_QUOTED_BYTES: usize = 300;

/// A reply whose body has yet to be read.
pub(crate) struct Incoming {
    /// Where it came from, after redirects.
    pub url: Url,
    pub status: StatusCode,
    /// The trailers are added to them once the body has been read.
    pub headers: HeaderMap,
    /// How long the body may stall.
    pub idle_limit: Option<Duration>,
    /// Told of each piece of the body.
    pub pulse: Option<Pulse>,
    /// Asked for room for each piece of the body.
    pub meter: Option<Meter>,
    body: Body,
    forwarded_by: Option<ForwardedBy>,
    pub(super) reporter: Option<Box<ExchangeReporter>>,
}

impl Incoming {
    pub fn new(url: Url, mut head: http::response::Parts, body: Body) -> Self {
        let forwarded_by = head.extensions.remove();
        Self {
            url,
            status: head.status,
            headers: head.headers,
            idle_limit: None,
            pulse: None,
            meter: None,
            body,
            forwarded_by,
            reporter: None,
        }
    }

    /// The status for an error's text, with the proxy if the status may be the proxy's own.
    pub fn shown_status(&self) -> String {
        match self.suspected_proxy() {
            Some(proxy) => format!("HTTP {} through {proxy}", self.status),
            None => format!("HTTP {}", self.status),
        }
    }

    /// A proxy that forwards plain HTTP reports its own failures and refusals as replies.
    /// tinyproxy 1.11 answers a wrong password with 401.
    pub fn suspected_proxy(&self) -> Option<&str> {
        let ForwardedBy(proxy) = self.forwarded_by.as_ref()?;
        matches!(self.status.as_u16(), 401 | 403 | 500 | 502..=504).then_some(proxy)
    }

    pub fn header(&self, name: header::HeaderName) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    pub fn has_media_type(&self, prefix: &str) -> bool {
        self.header(header::CONTENT_TYPE).get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
    }

    /// The next piece of the body, or `None` at its end.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Error> {
        loop {
            let frame = match self.idle_limit {
                Some(limit) => rt::timeout(limit, self.body.frame()).await.map_err(|_| Error::TimedOut(limit))?,
                None => self.body.frame().await,
            };
            let Some(frame) = frame else { return Ok(None) };
            match frame.map_err(|cause| self.interrupted(cause))?.into_data() {
                Ok(data) => {
                    if let Some(reporter) = &mut self.reporter {
                        reporter.received(data.len());
                    }
                    if let Some(pulse) = &self.pulse {
                        pulse.beat();
                    }
                    if let Some(meter) = &self.meter {
                        meter.add(data.len(), self.pulse.as_ref()).await;
                    }
                    return Ok(Some(data));
                }
                Err(frame) => self.headers.extend(frame.into_trailers().unwrap_or_default()),
            }
        }
    }

    /// The whole body. Reading stops as soon as it is past `limit`, and `what` names it in that error.
    pub async fn bytes(&mut self, what: &'static str, limit: usize) -> Result<Bytes, Error> {
        if self.header(header::CONTENT_LENGTH).parse().is_ok_and(|length: usize| length > limit) {
            return Err(Error::TooLarge { what, limit });
        }
        let mut body = BytesMut::new();
        while let Some(chunk) = self.chunk().await? {
            if body.len() + chunk.len() > limit {
                return Err(Error::TooLarge { what, limit });
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body.freeze())
    }

    /// Reads a reply whose status is an error. The status stands even if its body cannot be read.
    pub async fn into_failure(mut self) -> Box<HttpFailure> {
        let body = self.bytes("", MAX_ERROR_BYTES).await.unwrap_or_default();
        let quotable = |text: &&str| !text.is_empty() && text.len() <= MAX_QUOTED_BYTES && !text.starts_with('<');
        let plain = || str::from_utf8(&body).ok().map(str::trim).filter(quotable).map(str::to_owned);
        let moved = self.redirect_target().map(|target| format!("see {}", address::shown(&target)));
        let message =
            moved.or_else(|| rest::decode_error(self.status, &body).map(|error| error.message)).or_else(plain);
        let address = match self.suspected_proxy() {
            Some(proxy) => format!("{} through {proxy}", address::shown(&self.url)),
            None => address::shown(&self.url),
        };
        let may_be_from_proxy = self.suspected_proxy().is_some();
        Box::new(HttpFailure { address, status: self.status, message, headers: self.headers, body, may_be_from_proxy })
    }

    fn redirect_target(&self) -> Option<Url> {
        if !self.status.is_redirection() {
            return None;
        }
        self.url.join(self.header(header::LOCATION)).ok()
    }

    pub fn interrupted(&self, cause: impl Into<BoxError>) -> Error {
        SendError::Interrupted(cause.into()).at(&self.url)
    }
}
