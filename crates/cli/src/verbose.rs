//! `-v`: every request and reply on stderr, in a2acli's layout, with the secrets taken out.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use a2ax_client::{
    Client, ClientBuilder, Error, Interceptor, Next, address,
    net::{Exchange, Phase},
};
use a2ax_proto::{
    Context, Event, Fields, Json, Message, Operation, Part, PushConfig, Reply, Request, Response, Role, Task, Version,
    codec::Codec,
};
use futures_util::{StreamExt, future::BoxFuture};

use crate::output::Output;

#[derive(Clone)]
struct Log {
    output: Output,
    /// Knows the secrets, tokens that it has yet to fetch included.
    client: Arc<OnceLock<Client>>,
    /// The request, held until the wire tap reports its URL, since that line is printed first.
    request: Arc<Mutex<Option<(Operation, Json)>>>,
}

/// Has `build` make a client that logs if the user asked for that.
pub fn build<E>(
    builder: ClientBuilder,
    output: &Output,
    build: impl FnOnce(ClientBuilder) -> Result<Client, E>,
) -> Result<Client, E> {
    if !output.verbose {
        return build(builder);
    }
    let log = Log { output: output.clone(), client: Arc::default(), request: Arc::default() };
    let slot = log.client.clone();
    let client = build(builder.interceptor(log.clone()).on_wire(move |exchange, phase| log.wire(exchange, phase)))?;
    Ok(slot.get_or_init(|| client).clone())
}

/// An agent's refusal may quote the request, as pydantic's errors do.
pub fn without_secrets_of(webhook: Option<&PushConfig>, mut text: String) -> String {
    let Some(webhook) = webhook else { return text };
    let credentials = webhook.authentication.as_ref().and_then(|authentication| authentication.credentials.as_ref());
    for secret in [Some(&webhook.url), webhook.token.as_ref(), credentials].into_iter().flatten() {
        text = text.replace(secret, "…");
    }
    text
}

impl Log {
    fn line(&self, mut text: String) {
        if let Some(client) = self.client.get() {
            text = client.redact(text);
        }
        self.output.log(&jiff::ZonedDateTime::now().strftime("[%m/%d/%Y %H:%M:%S%.3f]").to_string(), &text);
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
                params(&context, &request).map(|json| (operation, json));
            let webhook = match &request {
                Request::SendMessage(send) | Request::SendStreamingMessage(send) => send.configuration.push.clone(),
                Request::CreatePushConfig(config) => Some(config.clone()),
                _ => None,
            };
            let refused = |error: &Error| self.line(without_secrets_of(webhook.as_ref(), format!("ERROR {error}")));
            match next.call(context, request).await.inspect_err(refused)? {
                Reply::Single(response) => {
                    self.result(Ok(shown(operation, &response)));
                    Ok(Reply::Single(response))
                }
                Reply::Stream(events) => {
                    let log = self.clone();
                    let logged = events.inspect(move |event| log.result(event.as_ref().map(shown_event)));
                    Ok(Reply::Stream(logged.boxed()))
                }
            }
        })
    }
}

/// The request as A2A 1.0, whatever the agent speaks.
fn params(context: &Context, request: &Request) -> Option<Json> {
    let mut request = request.clone();
    match &mut request {
        Request::CreatePushConfig(config) => redact(config),
        Request::SendMessage(send) | Request::SendStreamingMessage(send) => {
            if let Some(webhook) = &mut send.configuration.push {
                redact(webhook);
            }
            if send.message.task_id.is_some() {
                withhold(&mut send.message);
            }
        }
        _ => {}
    }
    let wire = Codec::JsonRpc(Version::V1_0).encode_request(1, context.tenant.as_deref(), &request).ok()?;
    serde_json::from_slice::<Fields>(&wire.body).ok()?.remove("params")
}

fn shown(operation: Operation, response: &Response) -> String {
    let mut response = response.clone();
    match &mut response {
        Response::Task(task) => withhold_history(task),
        Response::Tasks(page) => {
            for task in &mut page.tasks {
                withhold_history(task);
            }
        }
        Response::PushConfig(config) => redact(config),
        Response::PushConfigs(page) => {
            for config in &mut page.configs {
                redact(config);
            }
        }
        _ => {}
    }
    let mut json = Vec::new();
    let encoded = Codec::Rest(Version::V1_0).encode_response(&Json::default(), operation, &response, &mut json);
    encoded.map_or_else(|error| error.message, |()| String::from_utf8_lossy(&json).into_owned())
}

fn shown_event(event: &Event) -> String {
    let mut event = event.clone();
    match &mut event {
        Event::Task(task) => withhold_history(task),
        Event::Message(message) if message.role == Role::User => withhold(message),
        _ => {}
    }
    serde_json::to_string(&event).unwrap_or_default()
}

/// Any answer may be a credential, and a history does not say which messages were answers.
fn withhold_history(task: &mut Task) {
    for message in &mut task.history {
        if message.role == Role::User {
            withhold(message);
        }
    }
}

fn withhold(message: &mut Message) {
    message.parts = vec![Part::text("[withheld]")];
}

fn redact(config: &mut PushConfig) {
    let url = config.url.parse().map(|url| address::shown(&url)).unwrap_or_default();
    *config = PushConfig { url, ..std::mem::take(config).without_secrets() };
}
