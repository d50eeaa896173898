//! One stream of server-sent events: a snapshot of some topics, and then patches.
//!
//! Nothing is queued. A reader that is slow gets fewer, larger patches, and a hub that nobody
//! watches does no work.

use std::{
    collections::HashMap,
    convert::Infallible,
    future::pending,
    sync::{Arc, Weak},
    time::Duration,
};

use a2ax_proto::{ErrorKind, ProtocolError};
use axum::{
    Extension,
    body::Body,
    extract::State,
    response::{IntoResponse, Response},
};
use futures_util::{
    FutureExt, StreamExt,
    stream::{self, FuturesUnordered},
};
use http::{header, request::Parts};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until, timeout_at};

use super::{
    SignedIn,
    board::Board,
    overview,
    patch::diff,
    task_view::TaskTopic,
    wire::{Entry, Problem, Topic},
};
use crate::{ApiError, Hub, HubUser};

const MAX_TOPICS: usize = 100;
const FEEDS_PER_CALLER: usize = 64;
/// How often the store is asked about lists. A task's own log says when it has news.
const LOOK_EVERY: Duration = Duration::from_millis(400);
const LEAST_REST: Duration = Duration::from_millis(30);
/// A feed rests this many times as long as it has worked, so large values only slow their readers.
const REST_PER_WORK: u32 = 4;
const MOST_REST: Duration = Duration::from_secs(5);
/// How often a feed shows that it lives, and checks its credential again.
const HEARTBEAT: Duration = Duration::from_secs(15);

/// The open feeds of each caller, as the holders of one token.
#[derive(Clone, Default)]
pub struct FeedLimiter(Arc<Mutex<HashMap<Arc<str>, Weak<()>>>>);

impl FeedLimiter {
    fn take(&self, caller: &Arc<str>) -> Result<Arc<()>, ProtocolError> {
        let mut all = self.0.lock();
        all.retain(|_, permit| permit.strong_count() > 0);
        let permit = all.get(caller).and_then(Weak::upgrade).unwrap_or_default();
        if Arc::strong_count(&permit) > FEEDS_PER_CALLER {
            let why = format!("a caller may have {FEEDS_PER_CALLER} feeds open; close some pages");
            return Err(ProtocolError::new(ErrorKind::RateLimited, why));
        }
        all.insert(caller.clone(), Arc::downgrade(&permit));
        Ok(permit)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Wanted {
    topics: Vec<Topic>,
}

pub(super) async fn open(
    State(hub): State<Hub>,
    Extension(limiter): Extension<FeedLimiter>,
    SignedIn(user): SignedIn,
    request: Parts,
    body: Body,
) -> Result<Response, ApiError> {
    let (Wanted { topics }, _) = hub.server().read_json(body).await?;
    if !(1..=MAX_TOPICS).contains(&topics.len()) {
        let why = format!(r#"a feed takes from 1 to {MAX_TOPICS} topics, as in {{"topics": [{{"kind": "agents"}}]}}"#);
        return Err(ProtocolError::invalid_params(why).into());
    }
    let (_permit, now) = (limiter.take(&user.caller.id)?, Instant::now());
    let slots = topics.into_iter().map(|topic| Slot { source: topic.into(), sent: Value::Null });
    let mut feed = Feed {
        hub,
        user,
        request,
        slots: slots.collect(),
        next_look: now,
        rested: now,
        next_beat: now + HEARTBEAT,
        _permit,
    };
    feed.refresh().await;
    let snapshot = event("snapshot", &Vec::from_iter(feed.slots.iter().map(|slot| &slot.sent)));
    let patches = stream::unfold(feed, async |mut feed| Some((feed.next().await?, feed)));
    let events = stream::iter([snapshot]).chain(patches).map(Ok::<_, Infallible>);
    let headers = [(header::CONTENT_TYPE, "text/event-stream"), (header::CACHE_CONTROL, "no-store, no-transform")];
    Ok((headers, [("x-accel-buffering", "no")], Body::from_stream(events)).into_response())
}

fn event(name: &str, data: &impl Serialize) -> String {
    format!("event: {name}\ndata: {}\n\n", serde_json::to_string(data).unwrap_or_default())
}

struct Feed {
    hub: Hub,
    user: HubUser,
    request: Parts,
    slots: Vec<Slot>,
    next_look: Instant,
    rested: Instant,
    next_beat: Instant,
    _permit: Arc<()>,
}

/// A topic, and the [`Entry`] that the reader has for it.
struct Slot {
    source: Source,
    sent: Value,
}

enum Source {
    Session,
    Agents,
    Board(Board),
    Task(Box<TaskTopic>),
    Approvals,
    Audit(Option<u64>),
    Timeline,
}

impl From<Topic> for Source {
    fn from(topic: Topic) -> Self {
        match topic {
            Topic::Session => Self::Session,
            Topic::Agents => Self::Agents,
            Topic::Board(filter) => Self::Board(Board::new(filter)),
            Topic::Task { agent, task_id } => Self::Task(Box::new(TaskTopic::new(agent, task_id))),
            Topic::Approvals => Self::Approvals,
            Topic::Audit { before } => Self::Audit(before),
            Topic::Timeline => Self::Timeline,
        }
    }
}

impl Source {
    /// `None` if it is known not to have changed.
    async fn value(&mut self, hub: &Hub, user: &HubUser, held: usize) -> Result<Option<Value>, ProtocolError> {
        Ok(Some(match self {
            Self::Session => json!(overview::session(user)),
            Self::Agents => json!(overview::agents(hub, user)),
            Self::Board(board) => json!(board.page(hub, user).await?),
            Self::Task(task) => return Ok(task.news(hub, user, held).await?.map(|task| json!(task))),
            Self::Approvals => json!(overview::approvals(hub, user).await?),
            Self::Audit(before) => json!(overview::audit(hub, user, *before).await?),
            Self::Timeline => json!(overview::timeline(hub, user)?),
        }))
    }
}

impl Slot {
    /// Gives the entry that it replaces, which is null at first.
    async fn refresh(&mut self, hub: &Hub, user: &HubUser, held: usize) -> Option<Value> {
        let (data, error) = match self.source.value(hub, user, held).await {
            Ok(None) => return None,
            Ok(Some(data)) => (data, None),
            Err(error) if error.kind == ErrorKind::Unavailable => (self.sent["data"].clone(), Some(error)),
            Err(error) => (Value::Null, Some(error)),
        };
        let mut entry = json!(Entry::<()> { data: None, error: error.as_ref().map(Problem::from) });
        entry["data"] = data;
        Some(std::mem::replace(&mut self.sent, entry))
    }
}

impl Feed {
    /// The next event. The stream ends when the hub stops, or the credential no longer stands for
    /// the same rights; the reader then connects again.
    async fn next(&mut self) -> Option<String> {
        loop {
            timeout_at(self.next_look, task_news(&mut self.slots)).await.ok();
            sleep_until(self.rested).await;
            if !self.hub.server().is_ready() {
                return None;
            }
            if Instant::now() >= self.next_beat {
                self.next_beat = Instant::now() + HEARTBEAT;
                return self.is_still_welcome().await.then(|| ": alive\n\n".into());
            }
            if let Some(patches) = self.refresh().await {
                return Some(patches);
            }
        }
    }

    async fn is_still_welcome(&mut self) -> bool {
        match self.hub.identify(&self.request).await {
            Ok(now) => now.caller == self.user.caller && now.operator == self.user.operator,
            Err(error) => error.kind == ErrorKind::RateLimited,
        }
    }

    /// Brings the tasks up to date, and the other topics if it is time.
    async fn refresh(&mut self) -> Option<String> {
        let (began, mut patches, mut on_tasks) = (Instant::now(), Vec::new(), Duration::ZERO);
        let (looks, mut held) = (began >= self.next_look, 0);
        for (index, slot) in self.slots.iter_mut().enumerate() {
            let since = Instant::now();
            let is_due = looks
                || if let Source::Task(task) = &mut slot.source { task.wait().now_or_never().is_some() } else { false };
            if is_due
                && let Some(before) = slot.refresh(&self.hub, &self.user, held).await
                && !before.is_null()
            {
                diff(&mut vec![index.into()], &before, &slot.sent, &mut patches);
            }
            if let Source::Task(task) = &slot.source {
                (on_tasks, held) = (on_tasks + since.elapsed(), held + task.size());
            }
        }
        let rest = |work: Duration, least| Instant::now() + (work * REST_PER_WORK).clamp(least, MOST_REST);
        self.rested = rest(on_tasks, LEAST_REST);
        if looks {
            self.next_look = rest(began.elapsed(), LOOK_EVERY);
        }
        (!patches.is_empty()).then(|| event("patch", &patches))
    }
}

async fn task_news(slots: &mut [Slot]) {
    let mut waits = FuturesUnordered::new();
    for slot in slots {
        if let Source::Task(task) = &mut slot.source {
            waits.push(task.wait());
        }
    }
    if waits.next().await.is_none() {
        pending().await
    }
}
