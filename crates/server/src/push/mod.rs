//! Delivers tasks' events to webhooks, each from its own stored cursor: in order, at least once,
//! and without the agent ever waiting.

mod approvals;
mod failures;
mod ssrf;
mod stalls;
mod turns;

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use a2ax_proto::{Event, Fields, Json, PushConfig, Task, Timestamp, Version, codec::Codec};
use a2ax_store::{Delivery, DeliveryProgress, Entry, Error, Seq};
pub(crate) use approvals::{ApprovalWebhook, is_placeholder};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{HeaderMap, HeaderValue, Request, StatusCode, header};
use parking_lot::RwLock;
pub(crate) use ssrf::{AllowList, network};
use tokio::{
    sync::{Mutex, Notify, Semaphore},
    time::Instant,
};
use url::Url;

use self::{failures::Step, ssrf::Resolver, stalls::StalledHosts, turns::Turns};
use crate::{outgoing_client, server::Core, with_causes};

const AT_ONCE: usize = 256;
const TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_BACKOFF: Duration = Duration::from_secs(600);
/// After this long a delivery saves its cursor and lets others have their turn.
const TURN: Duration = Duration::from_secs(1);
const MAX_CONFIG_BYTES: usize = 16 * 1024;

/// A function that posts pushes in place of the HTTP client.
pub(crate) type PushTransport = Box<dyn Fn(Request<Bytes>) -> BoxFuture<'static, StatusCode> + Send + Sync>;

pub(crate) struct Pusher {
    pub backoff: Duration,
    pub due: Arc<Notify>,
    allowed: Arc<AllowList>,
    slots: Arc<Semaphore>,
    stalls: StalledHosts,
    turns: Mutex<Turns>,
    transport: Option<PushTransport>,
    approvals: RwLock<Option<Arc<ApprovalWebhook>>>,
    /// Made on first use, because that reads the system's certificates.
    client: OnceLock<Result<reqwest::Client, Arc<reqwest::Error>>>,
}

/// Why a push config cannot be used. Its owner sees the text.
#[derive(Debug, thiserror::Error)]
pub(crate) enum InvalidWebhook {
    #[error("a push config must be at most {MAX_CONFIG_BYTES} bytes long")]
    TooLarge,
    #[error("a push config's url must be an http or https address")]
    NotHttp,
    #[error("a push config's url is read back, so put its credentials in authentication")]
    CredentialsInUrl,
    #[error("this agent pushes only to public addresses and to those that its operator allows")]
    NotAllowed,
    #[error("a push config's token and credentials must fit in an HTTP header")]
    NotAHeader,
}

/// Why a delivery failed. It goes to the log, so it holds no URL.
#[derive(Debug, thiserror::Error)]
enum PushError {
    #[error(transparent)]
    Webhook(#[from] InvalidWebhook),
    #[error(transparent)]
    Store(#[from] Error),
    #[error(transparent)]
    Encode(#[from] serde_json::Error),
    #[error(transparent)]
    Request(#[from] http::Error),
    #[error(transparent)]
    Client(Arc<reqwest::Error>),
    #[error(transparent)]
    Send(reqwest::Error),
    #[error(transparent)]
    Timeout(#[from] tokio::time::error::Elapsed),
    #[error("it answered {0}")]
    Status(StatusCode),
    #[error("it answered {0}, and asked for a wait of {1:?}")]
    RetryAfter(StatusCode, Duration),
}

impl PushError {
    /// What the webhook answered, if it did.
    fn answer(&self) -> Option<StatusCode> {
        match self {
            Self::Status(status) | Self::RetryAfter(status, _) => Some(*status),
            _ => None,
        }
    }
}

impl Pusher {
    pub fn new(allowed: AllowList, backoff: Duration, transport: Option<PushTransport>) -> Self {
        Self {
            backoff,
            due: Arc::default(),
            allowed: Arc::new(allowed),
            slots: Arc::new(Semaphore::new(AT_ONCE)),
            stalls: StalledHosts::default(),
            turns: Mutex::default(),
            transport,
            approvals: RwLock::default(),
            client: OnceLock::new(),
        }
    }

    pub fn wake(&self) {
        self.due.notify_one();
    }

    /// The address and headers for a config, or why it has none.
    pub fn check(&self, config: &PushConfig) -> Result<(Url, HeaderMap), InvalidWebhook> {
        if serde_json::to_vec(config).is_ok_and(|json| json.len() > MAX_CONFIG_BYTES) {
            return Err(InvalidWebhook::TooLarge);
        }
        let url = Url::parse(&config.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or(InvalidWebhook::NotHttp)?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(InvalidWebhook::CredentialsInUrl);
        }
        if !self.allowed.may_allow(&url) {
            return Err(InvalidWebhook::NotAllowed);
        }
        let authorization = config.authentication.as_ref().and_then(|given| {
            let scheme = if given.scheme.is_empty() { "Bearer" } else { &given.scheme };
            Some(format!("{scheme} {}", given.credentials.as_ref()?))
        });
        let mut headers = HeaderMap::new();
        for (name, secret) in [("authorization", &authorization), ("x-a2a-notification-token", &config.token)] {
            if let Some(secret) = secret {
                let mut value = HeaderValue::try_from(secret).map_err(|_| InvalidWebhook::NotAHeader)?;
                value.set_sensitive(true);
                headers.insert(name, value);
            }
        }
        Ok((url, headers))
    }

    async fn post(&self, config: &PushConfig, content_type: &'static str, body: Vec<u8>) -> Result<(), PushError> {
        // Checked again: the allow-list may have changed since the config was stored.
        let (url, mut headers) = self.check(config)?;
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
        let status = match &self.transport {
            Some(transport) => {
                let mut request = Request::post(url.as_str()).body(body.into())?;
                *request.headers_mut() = headers;
                tokio::time::timeout(TIMEOUT, transport(request)).await?
            }
            None => {
                let sent = self.client()?.post(url).headers(headers).body(body).send().await;
                sent.map_err(|error| PushError::Send(error.without_url()))?.status()
            }
        };
        if status.is_success() { Ok(()) } else { Err(PushError::Status(status)) }
    }

    fn client(&self) -> Result<&reqwest::Client, PushError> {
        let make = || {
            // A proxy would resolve names itself, and so get around the SSRF guard.
            let client = outgoing_client().no_proxy().dns_resolver(Resolver(self.allowed.clone())).timeout(TIMEOUT);
            client.pool_max_idle_per_host(16).build().map_err(Arc::new)
        };
        self.client.get_or_init(make).as_ref().map_err(|error| PushError::Client(error.clone()))
    }
}

/// Starts on the webhooks that are due. Callers who have had their share of the senders go last.
pub(crate) async fn dispatch(core: Arc<Core>) -> Result<(), Error> {
    let mut turns = core.pusher.turns.lock().await;
    let mut free = core.pusher.slots.available_permits();
    let began = Instant::now();
    let passed_over = turns.passed_over(began);
    if free > 0 && !passed_over.is_empty() {
        let others = core.store.claim_for_others(Timestamp::now(), passed_over, free).await?;
        free -= others.len();
        if free > 0 {
            turns.note_short_search(began, Instant::now());
        }
        start_all(&core, &mut turns, others).await;
    }
    if free > 0 {
        let oldest = core.store.claim_deliveries(Timestamp::now(), free).await?;
        free -= oldest.len();
        start_all(&core, &mut turns, oldest).await;
    }
    turns.is_behind = free == 0;
    Ok(())
}

async fn start_all(core: &Arc<Core>, turns: &mut Turns, deliveries: Vec<Delivery>) {
    for delivery in deliveries {
        turns.note_turn(delivery.task.scope.caller.clone());
        let slot = core.pusher.slots.clone().acquire_owned().await;
        let core = core.clone();
        tokio::spawn(async move {
            core.lifecycle.closed.run_until_cancelled(take_turn(&core, delivery)).await;
            drop(slot);
            core.pusher.wake();
        });
    }
}

async fn take_turn(core: &Core, mut delivery: Delivery) {
    let progress = if is_placeholder(delivery.webhook.config.id.as_deref()) {
        approvals::take_turn(core, &mut delivery).await
    } else {
        push_to_caller(core, &mut delivery).await
    };
    // Until this is saved the claim stays ours, and nobody else would deliver.
    while core.store.advance(&delivery, progress).await.is_err() {
        tokio::time::sleep(TURN).await;
    }
}

async fn push_to_caller(core: &Core, delivery: &mut Delivery) -> DeliveryProgress {
    let stalls = &core.pusher.stalls;
    let started = Instant::now();
    let Ok(permit) = stalls.admit(delivery) else { return retry_after(TIMEOUT) };
    match deliver(core, delivery).await {
        Ok(()) => {
            if let Some(permit) = permit {
                stalls.clear(delivery, permit);
            }
            DeliveryProgress::Release
        }
        // The webhook is not to blame, so this must not count toward dropping an event.
        Err(PushError::Store(_)) => retry_after(TURN),
        Err(error) => {
            if started.elapsed() >= TIMEOUT {
                stalls.mark(delivery);
            }
            count_failure(core, delivery, &error).await.unwrap_or_else(|_| retry_after(TURN))
        }
    }
}

/// The entry that has failed is the one after the cursor.
async fn count_failure(core: &Core, delivery: &mut Delivery, error: &PushError) -> Result<DeliveryProgress, Error> {
    let (step, failures) = failures::after(delivery.failures, error.answer());
    let task = &*delivery.task.id;
    let cause = with_causes(error);
    delivery.failures = failures;
    match step {
        Step::Retry => {
            tracing::warn!(task, cause, attempt = failures, "cannot push to a webhook; retrying");
            return Ok(retry_after(LONGEST_BACKOFF.min(core.pusher.backoff.saturating_mul(1 << (failures - 1)))));
        }
        Step::DropEvent => {
            tracing::error!(task, cause, "cannot push an event to a webhook; dropping that event");
            delivery.cursor += 1;
        }
        Step::SkipToLastStatus => {
            delivery.cursor = before_last_status(core, delivery).await?;
            tracing::error!(task, cause, "cannot push to a webhook; dropping the events before the newest status");
        }
    }
    if let Ok(None) = core.store.read_within(&delivery.task, delivery.cursor, 0).await {
        // Whatever the task writes later gets all its tries.
        delivery.failures = 0;
    }
    Ok(DeliveryProgress::Release)
}

/// The place just before the newest status that follows the entry that has failed, or else the end of the log.
async fn before_last_status(core: &Core, delivery: &Delivery) -> Result<Seq, Error> {
    let mut end = delivery.cursor + 1;
    let mut before_status = None;
    let reader = core.reader_for(&delivery.task).waiting(TURN);
    while let Some(batch) = reader.read(&delivery.task, end).await? {
        while let Some(entry) = batch.get(end + 1) {
            if let Entry::Status(_) = entry {
                before_status = Some(end);
            }
            end += 1;
        }
    }
    Ok(before_status.unwrap_or(end))
}

fn retry_after(wait: Duration) -> DeliveryProgress {
    let wait = wait.mul_f64(1.0 + fastrand::f64() / 4.0);
    DeliveryProgress::RetryAt(Timestamp::now().checked_add(wait).unwrap_or(Timestamp::MAX))
}

/// Moves the cursor on as far as one turn allows.
async fn deliver(core: &Core, delivery: &mut Delivery) -> Result<(), PushError> {
    let started = Instant::now();
    let first = delivery.cursor;
    let config = &delivery.webhook.config;
    let reader = core.reader_for(&delivery.task).waiting(TURN);
    while let Some(batch) = reader.read(&delivery.task, delivery.cursor).await? {
        while let Some(entry) = batch.get(delivery.cursor + 1) {
            // Each turn delivers at least one entry, or a slow store would keep the cursor from ever moving.
            if delivery.cursor > first && started.elapsed() > TURN {
                return Ok(());
            }
            match (delivery.webhook.version, entry) {
                (Version::V1_0, Entry::Status(_) | Entry::Artifact(_)) => {
                    post_event(core, config, entry).await?;
                    delivery.failures = 0;
                }
                // 0.3 posts the whole task, which for every chunk would take quadratic time.
                (Version::V0_3, Entry::Status(_)) => {
                    let loaded = reader.load(&delivery.task).await?;
                    let Some(snapshot) = loaded.map(Arc::unwrap_or_clone) else { return Ok(()) };
                    post_task_03(core, config, snapshot.task).await?;
                    delivery.cursor = snapshot.seq - 1;
                    delivery.failures = 0;
                }
                _ => {}
            }
            delivery.cursor += 1;
        }
    }
    delivery.failures = 0;
    Ok(())
}

/// A webhook for which a status is too large still gets its state, since that may be the task's end.
async fn post_event(core: &Core, config: &PushConfig, entry: &Entry) -> Result<(), PushError> {
    let body = serde_json::to_vec(&entry.to_event())?;
    match (core.pusher.post(config, "application/a2a+json", body).await, entry) {
        (Err(PushError::Status(StatusCode::PAYLOAD_TOO_LARGE)), Entry::Status(update)) => {
            let mut bare = update.clone();
            bare.status.message = None;
            let body = serde_json::to_vec(&Event::Status(bare))?;
            core.pusher.post(config, "application/a2a+json", body).await
        }
        (posted, _) => posted,
    }
}

/// A webhook for which the whole task is too large still gets its status.
async fn post_task_03(core: &Core, config: &PushConfig, task: Task) -> Result<(), PushError> {
    let outline = Task {
        id: task.id.clone(),
        context_id: task.context_id.clone(),
        status: task.status.clone(),
        ..Task::default()
    };
    match core.pusher.post(config, "application/json", task_json_03(task)).await {
        Err(PushError::Status(StatusCode::PAYLOAD_TOO_LARGE)) => {
            core.pusher.post(config, "application/json", task_json_03(outline)).await
        }
        posted => posted,
    }
}

/// A task as 0.3 JSON-RPC writes it, without the envelope.
fn task_json_03(task: Task) -> Vec<u8> {
    let mut reply = Vec::new();
    Codec::JsonRpc(Version::V0_3).encode_event(&Json::default(), &Event::Task(task), &mut reply).ok();
    let reply: Fields = serde_json::from_slice(&reply).unwrap_or_default();
    reply.get("result").map(|task| task.as_str().into()).unwrap_or_default()
}
