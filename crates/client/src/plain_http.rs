//! HTTP requests that are not A2A calls: linked files, a gateway's own routes, and probes.

use std::sync::Mutex;

use bytes::Bytes;
use http::{HeaderValue, Method, header};
use url::{Url, form_urlencoded};

use crate::{
    Client, Error, lock,
    net::{Outgoing, check_steering},
    retry::{Idempotent, Persistence},
    rt::timeout,
};

const JSON: &str = "application/json";

impl Client {
    /// Downloads a file that a part points to, up to the output limit. Credentials go along only
    /// to the host and port in the client's address, because the agent chooses the link.
    ///
    /// # Errors
    ///
    /// [`Error::UnsafeAddress`] if a remote agent points at this machine (SSRF), and [`Error::TooLarge`]
    /// if the file is past the limit.
    pub async fn fetch_file(&self, url: &str) -> Result<Bytes, Error> {
        let file = Mutex::new(Vec::new());
        let keep = |offset, piece: &[u8]| {
            let mut file = lock(&file);
            file.truncate(offset);
            file.extend_from_slice(piece);
            Ok::<(), Error>(())
        };
        let length = self.stream_file(url, keep).await?;
        let mut file = std::mem::take(&mut *lock(&file));
        file.truncate(length);
        Ok(file.into())
    }

    /// Like [`fetch_file`](Self::fetch_file), but gives each piece to `write` with its offset, and holds none. A retry
    /// starts from offset 0 again, so cut what was written to the length that this returns.
    ///
    /// # Errors
    ///
    /// Those of [`fetch_file`](Self::fetch_file), and the first of `write`.
    pub async fn stream_file<E: From<Error>>(
        &self,
        url: &str,
        write: impl Fn(usize, &[u8]) -> Result<(), E>,
    ) -> Result<usize, E> {
        let transport = &self.transport;
        let route = transport.route().await?;
        let url = route
            .endpoint()
            .url
            .join(url)
            .map_err(|why| Error::unexpected(&format!("a file's URL is wrong: {why}")))?;
        check_steering(&transport.address, &url)?;
        let fetch = || async {
            let request = Outgoing { is_linked: true, ..Outgoing::get("GetFile", url.clone(), route.card()) };
            let reply = timeout(transport.timeout, transport.http.send(request)).await;
            let mut reply = reply.map_err(|_| Error::TimedOut(transport.timeout))??;
            if !reply.status.is_success() {
                return Err(transport.http.redact(Error::Http(reply.into_failure().await)));
            }
            reply.idle_limit = Some(transport.timeout);
            let limit = transport.limits.max_output;
            let too_large = Error::TooLarge { what: "the file", limit };
            if reply.header(header::CONTENT_LENGTH).parse().is_ok_and(|length: usize| length > limit) {
                return Err(too_large);
            }
            let mut length = 0;
            while let Some(piece) = reply.chunk().await? {
                if length + piece.len() > limit {
                    return Err(too_large);
                }
                // Another try would not help with this error, so it passes the retry as a result.
                if let Err(error) = write(length, &piece) {
                    return Ok(Err(error));
                }
                length += piece.len();
            }
            Ok(Ok(length))
        };
        transport.retry.run(Idempotent::Yes, Persistence::Retries, &*transport.notify, fetch).await?
    }

    /// Gets a path below the client's address, or posts JSON to it, with the client's credentials,
    /// TLS settings and limits. This is for a gateway's own routes, and is not A2A.
    pub async fn request(&self, path: &[&str], query: &[(&str, String)], json: Option<Bytes>) -> Result<Bytes, Error> {
        let mut url = self.url_below(path);
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        self.exchange(url, json.map(|json| (JSON, json))).await
    }

    /// Gets a document that another has named, such as a catalogue, in the same way as [`request`](Self::request).
    /// Credentials go along only to the host and port in the client's address.
    pub async fn fetch_document(&self, url: &Url) -> Result<Bytes, Error> {
        check_steering(&self.transport.address, url)?;
        self.exchange_at(url.clone(), None, true).await
    }

    /// Posts a form, such as a login, in the same way as [`request`](Self::request).
    pub async fn post_form(&self, path: &[&str], fields: &[(&str, &str)]) -> Result<Bytes, Error> {
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        self.exchange(self.url_below(path), Some(("application/x-www-form-urlencoded", form.into()))).await
    }

    /// Posts JSON to the agent's endpoint as it is, to see what the agent makes of it.
    pub async fn post_to_endpoint(&self, json: Bytes) -> Result<Bytes, Error> {
        self.exchange(self.endpoint().await?.url, Some((JSON, json))).await
    }

    /// The client's address with these segments added, each escaped. It holds no user or password.
    pub fn url_below(&self, path: &[&str]) -> Url {
        let mut url = self.transport.address.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        url
    }

    async fn exchange(&self, url: Url, body: Option<(&'static str, Bytes)>) -> Result<Bytes, Error> {
        self.exchange_at(url, body, false).await
    }

    async fn exchange_at(
        &self,
        url: Url,
        body: Option<(&'static str, Bytes)>,
        is_linked: bool,
    ) -> Result<Bytes, Error> {
        let transport = &self.transport;
        let exchange = || async {
            let mut request = Outgoing { is_linked, ..Outgoing::get("Request", url.clone(), None) };
            if let Some((media_type, body)) = &body {
                request.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(media_type));
                request.method = Method::POST;
                request.body = body.clone();
            }
            match transport.http.send(request).await? {
                mut reply if reply.status.is_success() => reply.bytes("the reply", transport.limits.max_output).await,
                reply => Err(transport.http.redact(Error::Http(reply.into_failure().await))),
            }
        };
        let attempt = || async {
            timeout(transport.timeout, exchange()).await.unwrap_or(Err(Error::TimedOut(transport.timeout)))
        };
        let idempotent = if body.is_none() { Idempotent::Yes } else { Idempotent::No };
        transport.retry.run(idempotent, Persistence::Retries, &*transport.notify, attempt).await
    }
}
