//! A log of every request and reply of a client, in a2acli's layout, with the secrets taken out.

mod redaction;

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use a2ax_client::{
    Client, ClientBuilder, Error, Interceptor, Next,
    net::{Exchange, Phase},
};
use a2ax_proto::{Context, Json, Operation, Reply, Request};
use futures_util::{StreamExt, future::BoxFuture};
pub use redaction::without_secrets_of;

#[derive(Clone)]
struct Log {
    write_line: Arc<dyn Fn(&str) + Send + Sync>,
    /// Knows the secrets, tokens that it has yet to fetch included.
    client: Arc<OnceLock<Client>>,
    /// The request, held until the wire tap reports its URL, since that line is printed first.
    request: Arc<Mutex<Option<(Operation, Json)>>>,
}

/// Has `build` make a client that gives each line of its log to `write_line`.
///
/// # Errors
///
/// Fails if `build` does.
pub fn build<E>(
    builder: ClientBuilder,
    write_line: impl Fn(&str) + Send + Sync + 'static,
    build: impl FnOnce(ClientBuilder) -> Result<Client, E>,
) -> Result<Client, E> {
    let log = Log { write_line: Arc::new(write_line), client: Arc::default(), request: Arc::default() };
    let slot = log.client.clone();
    let client = build(builder.interceptor(log.clone()).on_wire(move |exchange, phase| log.wire(exchange, phase)))?;
    Ok(slot.get_or_init(|| client).clone())
}

impl Log {
    fn line(&self, mut text: String) {
        if let Some(client) = self.client.get() {
            text = client.redact(text);
        }
        (self.write_line)(&text);
    }

    fn wire(&self, exchange: &Exchange, phase: Phase) {
        let Exchange { method, url, .. } = exchange;
        match phase {
            Phase::Sent { .. } => {
                self.line(format!("→ {method} {url}"));
                let waiting = self
                    .request
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .take_if(|(sent, _)| sent.name() == *method);
                if let Some((_, params)) = waiting {
                    self.line(format!("request: {params}"));
                }
            }
            Phase::Answered { status, elapsed } => self.line(format!("← {method} {url} {status} in {elapsed:.1?}")),
            Phase::Failed { elapsed } => self.line(format!("← {method} {url} no reply in {elapsed:.1?}")),
            Phase::Ended { .. } => {}
        }
    }

    fn result(&self, result: Result<String, &Error>) {
        self.line(result.map_or_else(|error| format!("ERROR {error}"), |json| format!("response: {json}")));
    }
}

impl Interceptor for Log {
    fn intercept<'a>(
        &'a self,
        context: Context,
        request: Request,
        next: &'a Next,
    ) -> BoxFuture<'a, Result<Reply<Error>, Error>> {
        Box::pin(async move {
            let operation = request.operation();
            *self.request.lock().unwrap_or_else(PoisonError::into_inner) =
                redaction::request(&context, &request).map(|json| (operation, json));
            let webhook = match &request {
                Request::SendMessage(send) | Request::SendStreamingMessage(send) => send.configuration.push.clone(),
                Request::CreatePushConfig(config) => Some(config.clone()),
                _ => None,
            };
            let refused = |error: &Error| self.line(without_secrets_of(webhook.as_ref(), format!("ERROR {error}")));
            match next.call(context, request).await.inspect_err(refused)? {
                Reply::Single(response) => {
                    self.result(Ok(redaction::response(operation, &response)));
                    Ok(Reply::Single(response))
                }
                Reply::Stream(events) => {
                    let log = self.clone();
                    let logged = events.inspect(move |event| log.result(event.as_ref().map(redaction::event)));
                    Ok(Reply::Stream(logged.boxed()))
                }
            }
        })
    }
}
