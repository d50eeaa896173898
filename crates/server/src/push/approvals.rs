//! Posts each new approval to the host's own webhook, through the queue that delivers callers' pushes.
//!
//! The write that pauses a task also gives it a placeholder webhook, so the post is owed from the moment that the
//! approval exists. The placeholder has a cursor and a claim like any webhook, but no URL: that secret stays in memory.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use a2ax_proto::{PushConfig, Timestamp, Version, approval::Approval};
use a2ax_store::{Append, Delivery, DeliveryProgress, Entry, Error, HOST_WEBHOOK_ID, Seq, TaskKey, Webhook};
use http::{HeaderMap, Request, StatusCode, Uri, header};
use tokio::{
    sync::Mutex,
    time::{Instant, timeout},
};

use super::{PushError, Pusher, TIMEOUT, TURN, retry_after};
use crate::{http::is_loopback, outgoing_client, server::Core, with_causes};

/// A post waits this long, so that what a rule or the caller decides at once bothers nobody.
const SETTLING_TIME: Duration = Duration::from_secs(1);
/// Shorter than for callers' webhooks, because a person is waited for.
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
/// These take more than a day.
const ATTEMPTS: u32 = 1500;
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);

type WriteBody = Box<dyn Fn(&TaskKey, &Approval) -> Vec<u8> + Send + Sync>;

/// Where approvals are posted, and in what form.
pub(crate) struct ApprovalWebhook {
    url: Uri,
    body: WriteBody,
    /// When the next post may be made. The lock is held during a post, so a burst goes out one by one and
    /// stops at the first refusal.
    not_before: Mutex<Instant>,
    /// Made on first use, because that reads the system's certificates.
    client: OnceLock<Result<reqwest::Client, Arc<reqwest::Error>>>,
}

/// How a turn ended.
enum Turn {
    /// Nothing is owed up to the cursor.
    Done,
    /// Nothing is wrong, but there is more to look at after this long.
    Wait(Duration),
    /// A post may be owed, and could not be made. The next try comes after the backoff, or this long if that is more.
    BackOff(Duration),
}

pub(crate) fn is_placeholder(id: Option<&str>) -> bool {
    id == Some(HOST_WEBHOOK_ID)
}

impl Pusher {
    /// The webhook to commit with this write, if it pauses its task and approvals are posted.
    pub fn placeholder_for(&self, append: &Append) -> Option<Box<Webhook>> {
        let (state, _) = append.status()?;
        if !state.is_paused() || self.approvals.read().is_none() {
            return None;
        }
        let config = PushConfig { id: Some(HOST_WEBHOOK_ID.into()), ..PushConfig::default() };
        Some(Box::new(Webhook { config, version: Version::V1_0 }))
    }

    pub fn set_approval_webhook(&self, webhook: Option<ApprovalWebhook>) {
        *self.approvals.write() = webhook.map(Arc::new);
    }
}

/// Posts the task's approval if it is new and still open.
pub(super) async fn take_turn(core: &Core, delivery: &mut Delivery) -> DeliveryProgress {
    // Errors are not logged here, since the server reports a store that fails.
    let turn = post_if_new(core, delivery).await.unwrap_or(Turn::BackOff(Duration::ZERO));
    match turn {
        Turn::Done => {
            delivery.failures = 0;
            DeliveryProgress::Release
        }
        Turn::Wait(wait) => retry_after(wait),
        Turn::BackOff(at_least) => {
            let backoff = core.pusher.backoff.saturating_mul(2_u32.saturating_pow(delivery.failures));
            delivery.failures = delivery.failures.saturating_add(1);
            retry_after(backoff.min(LONGEST_BACKOFF).max(at_least))
        }
    }
}

async fn post_if_new(core: &Core, delivery: &mut Delivery) -> Result<Turn, Error> {
    let first = delivery.cursor;
    let Some(paused_at) = skip_to_pause(core, delivery).await? else {
        // Waiting keeps a task that streams after its pause from costing a turn for each chunk.
        return Ok(if delivery.cursor > first { Turn::Wait(TURN) } else { Turn::Done });
    };
    if delivery.failures >= ATTEMPTS {
        tracing::error!(task = &*delivery.task.id, "cannot post an approval to the webhook; it stays in the inbox");
        delivery.cursor += 1;
        return Ok(Turn::Done);
    }
    // The absolute value bounds the wait if another replica's clock is ahead.
    let age = Timestamp::now().duration_since(paused_at).unsigned_abs();
    if age < SETTLING_TIME {
        return Ok(Turn::Wait(SETTLING_TIME - age));
    }
    let webhook = core.pusher.approvals.read().clone();
    let hosted = core.agents.get(&delivery.task.scope.agent);
    // Another replica may have them, or this one after its next reload.
    let Some((webhook, hosted)) = webhook.zip(hosted) else { return Ok(Turn::BackOff(Duration::ZERO)) };
    // A long wait here would keep a slot from callers' pushes.
    let Ok(mut not_before) = timeout(TURN, webhook.not_before.lock()).await else {
        return Ok(Turn::BackOff(Duration::ZERO));
    };
    if Instant::now() < *not_before {
        return Ok(Turn::BackOff(*not_before - Instant::now()));
    }

    let reader = core.reader_for(&delivery.task).waiting(TURN);
    let Some(snapshot) = reader.load(&delivery.task).await? else { return Ok(Turn::Done) };
    if snapshot.is_undecided() {
        // The agent may yet refuse the answer, which leaves the same approval open.
        return Ok(Turn::BackOff(Duration::ZERO));
    }
    if let Some(approval) = hosted.open_approval(&snapshot)
        && let Err(error) = webhook.post(&core.pusher, (webhook.body)(&delivery.task, &approval)).await
    {
        let cause = webhook.without_host(&with_causes(&error));
        tracing::warn!(approval = approval.id, cause, "cannot post an approval to the webhook; retrying");
        if matches!(error.answer(), Some(StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE)) {
            // The fault may lie with this approval, which must not hold the others up.
            return Ok(Turn::BackOff(Duration::ZERO));
        }
        let wait = match error {
            PushError::RetryAfter(_, asked) => asked.max(core.pusher.backoff),
            _ => core.pusher.backoff,
        };
        *not_before = Instant::now() + wait.min(LONGEST_RETRY_AFTER);
        return Ok(Turn::BackOff(wait.min(LONGEST_RETRY_AFTER)));
    }
    delivery.cursor = snapshot.seq;
    Ok(Turn::Done)
}

/// If the log's last status is a pause after the cursor, moves the cursor to just before it and gives its time.
/// Otherwise moves the cursor to the end.
async fn skip_to_pause(core: &Core, delivery: &mut Delivery) -> Result<Option<Timestamp>, Error> {
    let mut pause: Option<(Seq, Timestamp)> = None;
    let mut end = delivery.cursor;
    let reader = core.reader_for(&delivery.task).waiting(TURN);
    while let Some(batch) = reader.read(&delivery.task, end).await? {
        while let Some(entry) = batch.get(end + 1) {
            if let Entry::Status(update) = entry {
                let status = &update.status;
                pause = status.state.is_paused().then(|| (end, status.timestamp.unwrap_or_default()));
            }
            end += 1;
        }
    }
    delivery.cursor = pause.map_or(end, |(before, _)| before);
    Ok(pause.map(|(_, at)| at))
}

impl ApprovalWebhook {
    pub fn new(url: Uri, body: impl Fn(&TaskKey, &Approval) -> Vec<u8> + Send + Sync + 'static) -> Self {
        Self { url, body: Box::new(body), not_before: Mutex::new(Instant::now()), client: OnceLock::new() }
    }

    async fn post(&self, pusher: &Pusher, body: Vec<u8>) -> Result<(), PushError> {
        let (status, asked_wait) = match &pusher.transport {
            Some(transport) => {
                let request = Request::post(&self.url).header(header::CONTENT_TYPE, "application/json");
                (timeout(TIMEOUT, transport(request.body(body.into())?)).await?, None)
            }
            None => {
                let request = self.client()?.post(self.url.to_string());
                let sent = request.header(header::CONTENT_TYPE, "application/json").body(body).send().await;
                let reply = sent.map_err(|error| PushError::Send(error.without_url()))?;
                (reply.status(), asked_wait(reply.headers()))
            }
        };
        outcome(status, asked_wait)
    }

    /// The host chose this address, so it needs no guard against SSRF and may be reached through a proxy.
    fn client(&self) -> Result<&reqwest::Client, PushError> {
        let make = || {
            let mut client = outgoing_client().timeout(TIMEOUT);
            if self.url.host().is_some_and(is_loopback) {
                client = client.no_proxy();
            }
            client.build().map_err(Arc::new)
        };
        self.client.get_or_init(make).as_ref().map_err(|error| PushError::Client(error.clone()))
    }

    /// Some services put a webhook's secret into its host name, which a TLS error quotes.
    fn without_host(&self, cause: &str) -> String {
        match self.url.host() {
            Some(host) => cause.replace(&host.to_lowercase(), "[host]"),
            None => cause.to_owned(),
        }
    }
}

fn outcome(status: StatusCode, asked_wait: Option<Duration>) -> Result<(), PushError> {
    match asked_wait {
        _ if status.is_success() => Ok(()),
        Some(wait) => Err(PushError::RetryAfter(status, wait)),
        None => Err(PushError::Status(status)),
    }
}

/// Reads `Retry-After` as a number of seconds, which is how Slack sends it.
fn asked_wait(headers: &HeaderMap) -> Option<Duration> {
    let seconds = headers.get(header::RETRY_AFTER)?.to_str().ok()?.trim().parse().ok()?;
    Some(Duration::from_secs(seconds))
}
