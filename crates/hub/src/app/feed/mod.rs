//! The feed: one stream of server-sent events, with a snapshot of some topics and then patches.
//!
//! Nothing is queued, so backpressure needs no buffer: a slow reader gets fewer, larger patches. A hub
//! that nobody watches does no work, and one in which nothing changes does next to none.

mod limiter;
mod pace;
mod subscription;

use std::{convert::Infallible, future::pending, time::Duration};

use a2ax_proto::{ErrorKind, ProtocolError};
use axum::{
    Extension,
    body::Body,
    extract::State,
    response::{
        IntoResponse, Response,
        sse::{Event, Sse},
    },
};
use futures_util::{
    StreamExt,
    stream::{self, FuturesUnordered},
};
use http::{header, request::Parts};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep_until, timeout_at};

pub(super) use self::limiter::FeedLimiter;
use self::{limiter::FeedPermit, pace::Pace, subscription::Subscription};
use super::{
    SignedIn,
    patch::{Patch, diff},
    wire::Topic,
};
use crate::{ApiError, Hub, HubUser};

const MAX_TOPICS: usize = 100;
/// How often a feed looks for topics to read again. A task's own log says at once when it has changed.
const POLL_INTERVAL: Duration = Duration::from_millis(400);
/// A feed pauses this many times as long as it has worked, so large values slow only their own readers.
const PAUSE_PER_WORK: u32 = 4;
const MIN_PAUSE: Duration = Duration::from_millis(30);
const MAX_PAUSE: Duration = Duration::from_secs(5);
/// How often a feed shows that it is alive, and checks its credential again.
const HEARTBEAT: Duration = Duration::from_secs(15);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct FeedRequest {
    topics: Vec<Topic>,
}

pub(super) async fn open(
    State(hub): State<Hub>,
    Extension(limiter): Extension<FeedLimiter>,
    SignedIn(user): SignedIn,
    request: Parts,
    body: Body,
) -> Result<Response, ApiError> {
    let (FeedRequest { topics }, _) = hub.server().read_json(body).await?;
    if !(1..=MAX_TOPICS).contains(&topics.len()) {
        let why = format!(r#"a feed takes from 1 to {MAX_TOPICS} topics, as in {{"topics": [{{"kind": "agents"}}]}}"#);
        return Err(ProtocolError::invalid_params(why).into());
    }
    let revoked = revoked(&hub, &user, &request);
    let now = Instant::now();
    let mut feed = Feed {
        _permit: limiter.acquire(&user.caller.id)?,
        hub,
        user,
        request,
        subscriptions: topics.into_iter().map(Subscription::new).collect(),
        next_poll: now,
        paused_until: now,
        next_heartbeat: now + HEARTBEAT,
    };
    feed.refresh().await;
    let snapshot = json_event("snapshot", &Vec::from_iter(feed.subscriptions.iter().map(Subscription::entry)));
    let later = stream::unfold(feed, async |mut feed| Some((feed.next().await?, feed)));
    let events = stream::iter([snapshot]).chain(later).take_until(revoked).map(Ok::<_, Infallible>);
    // Both ask a proxy to pass each event on at once.
    let headers = [(header::CACHE_CONTROL.as_str(), "no-store, no-transform"), ("x-accel-buffering", "no")];
    Ok((headers, Sse::new(events)).into_response())
}

/// Resolves when a reload or the time has taken away any of the user's rights.
fn revoked(hub: &Hub, user: &HubUser, request: &Parts) -> impl Future<Output = ()> + Send + use<> {
    let before = user.clone();
    let own_hub = hub.clone();
    hub.server().revoked(&user.verified, request, move |caller| {
        *caller == *before.caller && (own_hub.roster().access.is_operator)(caller) == before.operator
    })
}

fn json_event(name: &str, data: &impl Serialize) -> Event {
    Event::default().event(name).data(serde_json::to_string(data).unwrap_or_default())
}

struct Feed {
    hub: Hub,
    user: HubUser,
    /// The request that opened the feed. Its credential is checked again at each heartbeat, because a verifier
    /// may change its mind unasked, as when an issuer withdraws a key.
    request: Parts,
    subscriptions: Vec<Subscription>,
    next_poll: Instant,
    paused_until: Instant,
    next_heartbeat: Instant,
    _permit: FeedPermit,
}

impl Feed {
    /// The next event. The stream ends when the hub stops, or the credential no longer stands for
    /// the same rights; the reader then connects again.
    async fn next(&mut self) -> Option<Event> {
        loop {
            timeout_at(self.next_poll, any_task_changed(&mut self.subscriptions)).await.ok();
            sleep_until(self.paused_until).await;
            if self.hub.server().is_closed() {
                return None;
            }
            if Instant::now() >= self.next_heartbeat {
                self.next_heartbeat = Instant::now() + HEARTBEAT;
                return self.has_the_same_rights().await.then(|| Event::default().comment("alive"));
            }
            let patches = self.refresh().await;
            if !patches.is_empty() {
                return Some(json_event("patch", &patches));
            }
        }
    }

    async fn has_the_same_rights(&mut self) -> bool {
        match self.hub.identify(&self.request).await {
            Ok(user) => user.caller == self.user.caller && user.operator == self.user.operator,
            // A rate limit says nothing against the credential.
            Err(error) => error.kind == ErrorKind::RateLimited,
        }
    }

    /// Brings the tasks that have changed up to date, and the topics that may have, if a poll is due.
    async fn refresh(&mut self) -> Vec<Patch> {
        let began = Instant::now();
        let is_poll_due = began >= self.next_poll;
        // Read before the topics, so that a change meanwhile is not taken as seen.
        let changes = self.hub.store().changes().count();
        let mut patches = Vec::new();
        let mut time_on_tasks = Duration::ZERO;
        let mut task_bytes = 0;
        for (index, subscription) in self.subscriptions.iter_mut().enumerate() {
            let since = Instant::now();
            if (is_poll_due && subscription.pace.is_due(changes, since)) || subscription.has_changed() {
                let patches_before = patches.len();
                if let Some(before) = subscription.refresh(&self.hub, &self.user, task_bytes).await
                    && !before.is_null()
                {
                    diff(&mut vec![index.into()], &before, subscription.entry(), &mut patches);
                }
                if patches.len() == patches_before {
                    subscription.pace.rest(changes, since, Instant::now());
                } else {
                    subscription.pace = Pace::default();
                }
            }
            let tasks = subscription.tasks();
            if !tasks.is_empty() {
                time_on_tasks += since.elapsed();
                task_bytes += tasks.iter().map(|task| task.size()).sum::<usize>();
            }
        }
        self.paused_until = after_pause(time_on_tasks, MIN_PAUSE);
        if is_poll_due {
            self.next_poll = after_pause(began.elapsed(), POLL_INTERVAL);
        }
        patches
    }
}

fn after_pause(worked: Duration, at_least: Duration) -> Instant {
    Instant::now() + (worked * PAUSE_PER_WORK).clamp(at_least, MAX_PAUSE)
}

/// Never resolves for a feed without tasks.
async fn any_task_changed(subscriptions: &mut [Subscription]) {
    let mut changes = FuturesUnordered::new();
    for task in subscriptions.iter_mut().flat_map(Subscription::tasks) {
        changes.push(task.changed());
    }
    if changes.next().await.is_none() {
        pending().await
    }
}
