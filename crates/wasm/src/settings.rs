//! The settings of an agent, a watch and a message, as `options.ts` gives them.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use a2ax_client::{Client, ClientBuilder, ClientCredentials, Credentials, Limits, Retry, watch::WatchOptions};
use a2ax_proto::{Message, PushConfig, SendMessage};
use send_wrapper::SendWrapper;
use serde::Deserialize;

use crate::{
    call::parse,
    failure::Failure,
    fetch::Fetch,
    host::{self, AgentHost},
    intercept::Scripted,
};

/// Ten years stand for no limit, and keep every deadline within an `Instant`.
const LONGEST: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub struct Millis(pub Duration);

/// A count or a size. One that 32 bits cannot hold is as good as no limit.
#[derive(Clone, Copy, Deserialize)]
#[serde(from = "u64")]
pub struct Count(pub usize);

impl TryFrom<f64> for Millis {
    type Error = &'static str;

    fn try_from(millis: f64) -> Result<Self, Self::Error> {
        let seconds = (millis / 1000.0).min(LONGEST.as_secs_f64());
        Duration::try_from_secs_f64(seconds).map(Self).map_err(|_| "a duration is negative")
    }
}

impl From<u64> for Count {
    fn from(count: u64) -> Self {
        Self(count.min(i32::MAX as u64) as usize)
    }
}

/// Overwrites a default with a duration that was given.
pub fn set(duration: &mut Duration, given: Option<Millis>) {
    if let Some(Millis(given)) = given {
        *duration = given;
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
struct AgentSettings {
    url: String,
    token: Option<String>,
    has_token_function: bool,
    api_key: Option<String>,
    api_key_header: Option<String>,
    headers: BTreeMap<String, String>,
    oauth2: Option<OAuthSettings>,
    allow_hosts: Vec<String>,
    override_host: Option<String>,
    discover: Option<bool>,
    binding: Option<String>,
    version: Option<String>,
    tenant: Option<String>,
    extensions: Vec<String>,
    session_header: Option<String>,
    timeout_ms: Option<Millis>,
    card_max_age_ms: Option<Millis>,
    retry: RetrySettings,
    max_body_bytes: Option<Count>,
    max_output_bytes: Option<Count>,
    /// How many the host has.
    interceptors: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct OAuthSettings {
    client_id: String,
    client_secret: String,
    token_url: Option<String>,
    #[serde(default)]
    scopes: Vec<String>,
    audience: Option<String>,
    resource: Option<String>,
    auth_method: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
struct RetrySettings {
    retries: Option<Count>,
    first_delay_ms: Option<Millis>,
    max_delay_ms: Option<Millis>,
    resend: bool,
}

/// Applies a builder's method for each value that was given.
fn with<B, T>(builder: B, given: impl IntoIterator<Item = T>, method: impl Fn(B, T) -> B) -> B {
    given.into_iter().fold(builder, method)
}

pub fn client_builder(settings: &str, host: AgentHost) -> Result<ClientBuilder, Failure> {
    let given: AgentSettings = parse("the agent's options", settings)?;
    let host = SendWrapper::new(host);

    let mut credentials = Credentials::new();
    credentials = with(credentials, given.token, Credentials::bearer);
    if given.has_token_function {
        let host = host.clone();
        credentials = credentials.bearer_from(move || {
            let token = host::text(host.token());
            SendWrapper::new(async move { Ok(token.await?.ok_or("it gave no text")?) })
        });
    }
    credentials = with(credentials, given.api_key, Credentials::api_key);
    credentials = with(credentials, given.api_key_header, Credentials::api_key_header);
    credentials = with(credentials, given.headers, |credentials, (name, value)| credentials.header(name, value));
    credentials = with(credentials, given.oauth2.map(OAuthSettings::into_client).transpose()?, Credentials::oauth2);
    credentials = with(credentials, given.allow_hosts, Credentials::allow_host);

    let mut limits = Limits::default();
    limits.max_body = given.max_body_bytes.map_or(limits.max_body, |Count(bytes)| bytes);
    limits.max_output = given.max_output_bytes.map_or(limits.max_output, |Count(bytes)| bytes);

    let mut builder = Client::builder(given.url)
        .http(Arc::new(Fetch(host.clone())))
        .credentials(credentials)
        .limits(limits)
        .retry(given.retry.into_retry());
    if given.discover == Some(false) {
        builder = builder.without_card();
    }
    builder = with(builder, named("binding", given.binding)?, ClientBuilder::binding);
    builder = with(builder, named("version", given.version)?, ClientBuilder::version);
    builder = with(builder, given.override_host, ClientBuilder::override_host);
    builder = with(builder, given.tenant, ClientBuilder::tenant);
    builder = with(builder, given.extensions, ClientBuilder::extension);
    builder = with(builder, given.session_header, ClientBuilder::session_header);
    builder = with(builder, given.timeout_ms, |builder, Millis(limit)| builder.timeout(limit));
    builder = with(builder, given.card_max_age_ms, |builder, Millis(age)| builder.card_max_age(age));
    for index in 0..given.interceptors {
        builder = builder.interceptor(Scripted { host: host.clone(), index });
    }
    Ok(builder.on_notice(move |notice| host.notice(&notice.to_string())))
}

/// Reads the name of a binding or a version.
pub fn named<T: std::str::FromStr<Err: ToString>>(what: &str, name: Option<String>) -> Result<Option<T>, Failure> {
    let parsed = name.map(|name| name.parse::<T>()).transpose();
    parsed.map_err(|why| Failure::unreadable(&format!("the {what}"), &why.to_string()))
}

impl OAuthSettings {
    fn into_client(self) -> Result<ClientCredentials, Failure> {
        let mut client = ClientCredentials::new(self.client_id, self.client_secret);
        client = with(client, self.token_url, ClientCredentials::token_url);
        client = with(client, self.scopes, ClientCredentials::scope);
        client = with(client, self.audience, ClientCredentials::audience);
        client = with(client, self.resource, ClientCredentials::resource);
        Ok(with(client, named("authMethod", self.auth_method)?, ClientCredentials::auth_method))
    }
}

impl RetrySettings {
    fn into_retry(self) -> Retry {
        let mut retry = Retry { resend: self.resend, ..Retry::default() };
        retry.retries = self.retries.map_or(retry.retries, |Count(retries)| retries as u32);
        set(&mut retry.first_delay, self.first_delay_ms);
        set(&mut retry.max_delay, self.max_delay_ms);
        retry
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct WatchSettings {
    streaming: Option<bool>,
    min_poll_ms: Option<Millis>,
    max_poll_ms: Option<Millis>,
    patience_ms: Option<Millis>,
    max_silence_ms: Option<Millis>,
}

impl WatchSettings {
    pub fn apply_to(&self, options: &mut WatchOptions) {
        options.streaming = self.streaming;
        set(&mut options.min_poll_interval, self.min_poll_ms);
        set(&mut options.max_poll_interval, self.max_poll_ms);
        set(&mut options.patience, self.patience_ms);
        set(&mut options.max_silence, self.max_silence_ms);
        // Without a wait between polls, a watch would never let the event loop run.
        options.min_poll_interval = options.min_poll_interval.max(Duration::from_millis(1));
        options.max_poll_interval = options.max_poll_interval.max(options.min_poll_interval);
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SendSettings {
    message: Message,
    task_id: Option<String>,
    tenant: Option<String>,
    #[serde(default)]
    accepted_output_modes: Vec<String>,
    history_length: Option<u32>,
    push: Option<PushConfig>,
}

pub fn send_message(text: &str) -> Result<SendMessage, Failure> {
    let given: SendSettings = parse("the message", text)?;
    if given.tenant.is_some() {
        return Err(Failure::setting("every call about a task needs its tenant, so set it in the agent's options"));
    }
    let mut send = SendMessage::from(given.message);
    send.message.task_id = given.task_id.filter(|id| !id.is_empty()).or(send.message.task_id);
    send.configuration.accepted_output_modes = given.accepted_output_modes;
    send.configuration.history_length = given.history_length;
    send.configuration.push = given.push;
    Ok(send)
}
