//! Tells this replica's subscribers of other replicas' commits.
//!
//! The one source of truth is a poll of the watched tasks. A `NOTIFY` only brings the poll of some
//! tasks forward, so one that is lost, late or forged changes nothing but the delay.

use std::{
    collections::{HashMap, HashSet},
    convert::Infallible,
    future::poll_fn,
    mem,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Instant, sleep, timeout, timeout_at},
};
use tokio_postgres::AsyncMessage;

use super::{
    Address, columns,
    leases::ReplicaLease,
    pool::{CONNECT_TIMEOUT, Pool, params},
};
use crate::{Error, LogNotifier, TaskKey, notifier::LogNotifiers};

const POLL_WHILE_LISTENING: Duration = Duration::from_secs(1);
const POLL_OTHERWISE: Duration = Duration::from_millis(25);
/// The pause after a full poll is at least this many times as long as that poll took. This bounds
/// the load on the database when many tasks are watched.
const PAUSE_PER_POLL: u32 = 4;
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const RECONNECT: Duration = Duration::from_secs(1);
const RETRY_WHEN_UNSUPPORTED: Duration = Duration::from_secs(60);
/// A payload must be under 8,000 bytes, and a tag takes 17.
const TAGS_PER_PAYLOAD: usize = 400;
/// The pause between a replica's notifications. The commits meanwhile share the next one.
const NOTIFY_PAUSE: Duration = Duration::from_millis(5);

/// Stands for a task in a notification, whose payload is `SENDER TAG TAG …` in hexadecimal.
type Tag = u64;

/// FNV-1a of a task's id. Replicas of different versions must agree on it.
fn tag(id: &[u8]) -> Tag {
    id.iter().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3))
}

pub(super) struct CommitFeed {
    pub notifiers: LogNotifiers,
    pool: Pool,
    /// Marks this replica's notifications, so that it can ignore them.
    sender: String,
    listening: AtomicBool,
    /// The tasks that are watched, or were at some time since the last full poll.
    watched: Mutex<HashMap<Tag, Vec<TaskKey>>>,
    /// The tasks that other replicas have written to, which are to be polled now.
    incoming: TagQueue,
    /// The tasks that this replica has written to, which the others are to be told of.
    outgoing: TagQueue,
}

#[derive(Default)]
struct TagQueue {
    tags: Mutex<HashSet<Tag>>,
    added: Notify,
}

impl TagQueue {
    fn add(&self, tags: impl IntoIterator<Item = Tag>) {
        self.tags.lock().extend(tags);
        self.added.notify_one();
    }

    /// Waits for an `add`, and takes all the tags. There may be none.
    async fn take(&self) -> HashSet<Tag> {
        self.added.notified().await;
        mem::take(&mut self.tags.lock())
    }
}

/// Why a replica gets no notifications.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ListenError {
    /// The connection failed.
    Disconnected,
    /// The connection works, but carries no notifications.
    Unsupported,
}

impl CommitFeed {
    pub fn new(pool: Pool) -> Self {
        Self {
            notifiers: LogNotifiers::default(),
            pool,
            sender: format!("{:x}", columns::random_id()),
            listening: AtomicBool::new(false),
            watched: Mutex::default(),
            incoming: TagQueue::default(),
            outgoing: TagQueue::default(),
        }
    }

    pub fn watch(&self, task: &TaskKey) -> LogNotifier {
        let notifier = self.notifiers.watch(task);
        let mut watched = self.watched.lock();
        let same_tag = watched.entry(tag(task.id.as_bytes())).or_default();
        if !same_tag.contains(task) {
            same_tag.push(task.clone());
        }
        notifier
    }

    /// Asks the other replicas to poll these tasks now.
    pub fn announce<'a>(&self, tasks: impl Iterator<Item = &'a TaskKey>) {
        self.outgoing.add(tasks.map(|task| tag(task.id.as_bytes())));
    }

    /// Tells the subscribers of a task, given as `scope || name`, that it was removed.
    pub fn removed(&self, key: &[u8]) {
        let id = key.get(columns::SCOPE_BYTES..).unwrap_or_default();
        for task in self.watched_with([tag(id)]) {
            if columns::task_key(&task) == key {
                self.notifiers.removed(&task);
            }
        }
    }

    /// Sends what is announced, apart from the writes. Postgres commits notifying transactions one at
    /// a time, so with the writes inside them, every replica would wait for every other's sync.
    pub async fn send_notifications(self: Arc<Self>) {
        loop {
            let tags: Vec<_> = self.outgoing.take().await.iter().map(|tag| format!("{tag:x}")).collect();
            if tags.is_empty() {
                continue;
            }
            let payloads = tags.chunks(TAGS_PER_PAYLOAD).map(|tags| format!("{} {}", self.sender, tags.join(" ")));
            self.notify(payloads.collect()).await.ok();
            sleep(NOTIFY_PAUSE).await;
        }
    }

    async fn notify(&self, payloads: Vec<String>) -> Result<(), Error> {
        self.pool.query("SELECT pg_notify('a2ax', payload) FROM unnest($1) AS payload", params![payloads]).await?;
        Ok(())
    }

    /// Polls all watched tasks at intervals, and in between those that a notification names. Errors
    /// are not logged here, because the lease's renewal logs an outage.
    pub async fn poll(self: Arc<Self>) {
        let mut last_full_poll = Instant::now();
        let mut pause = Duration::ZERO;
        loop {
            let interval = if self.listening.load(Ordering::Relaxed) { POLL_WHILE_LISTENING } else { POLL_OTHERWISE };
            let due = last_full_poll + interval.max(pause);
            match timeout_at(due, self.incoming.take()).await {
                // The time is checked again so that a flood of notifications cannot starve full polls.
                Ok(tags) if Instant::now() < due => {
                    self.poll_tasks(self.watched_with(tags)).await.ok();
                }
                _ => {
                    let started = Instant::now();
                    pause = match self.poll_tasks(self.all_watched()).await {
                        Ok(()) => LONGEST_PAUSE.min(started.elapsed() * PAUSE_PER_POLL),
                        Err(_) => RECONNECT,
                    };
                    last_full_poll = Instant::now();
                }
            }
        }
    }

    fn watched_with(&self, tags: impl IntoIterator<Item = Tag>) -> Vec<TaskKey> {
        let watched = self.watched.lock();
        tags.into_iter().filter_map(|tag| watched.get(&tag)).flatten().cloned().collect()
    }

    /// Forgets the tasks that have no subscriber any more, and returns the others.
    fn all_watched(&self) -> Vec<TaskKey> {
        let mut watched = self.watched.lock();
        watched.retain(|_, tasks| {
            tasks.retain(|task| self.notifiers.known_end(task).is_some());
            !tasks.is_empty()
        });
        watched.values().flatten().cloned().collect()
    }

    /// Wakes the subscribers of those of these tasks that have grown or were removed.
    async fn poll_tasks(&self, candidates: Vec<TaskKey>) -> Result<(), Error> {
        let mut tasks = Vec::new();
        let mut known_ends = Vec::new();
        for task in candidates {
            if let Some(end) = self.notifiers.known_end(&task) {
                tasks.push(task);
                known_ends.push(columns::signed(end));
            }
        }
        if tasks.is_empty() {
            return Ok(());
        }
        // A missing task counts as removed only if it was seen before. Otherwise it is about to be made.
        let sql = "SELECT place, seq FROM unnest($1, $2) WITH ORDINALITY AS watched (key, known, place)
                   LEFT JOIN LATERAL (SELECT seq FROM a2ax.tasks WHERE scope || name = key LIMIT 1) AS task ON true
                   WHERE coalesce(seq > known, known > 0)";
        let keys: Vec<_> = tasks.iter().map(columns::task_key).collect();
        for row in self.pool.query(sql, params![keys, known_ends]).await? {
            let Some(task) = tasks.get(columns::unsigned(&row, "place")? as usize - 1) else { continue };
            match row.try_get::<_, Option<i64>>("seq")? {
                Some(seq) => self.notifiers.reached(task, seq.unsigned_abs()),
                None => self.notifiers.removed(task),
            }
        }
        Ok(())
    }

    /// Listens for notifications, and reconnects whenever that fails.
    pub async fn listen(self: Arc<Self>, address: Address, lease: Arc<ReplicaLease>) {
        let mut logged_unsupported = false;
        loop {
            let Err(error) = self.listen_once(&address, &lease).await;
            if self.listening.swap(false, Ordering::Relaxed) {
                // Wakes the poll, so that it changes to the shorter interval.
                self.incoming.add([]);
                lease.stopped_listening().await;
            }
            if error == ListenError::Unsupported && !logged_unsupported {
                tracing::info!("notifications do not arrive, as behind a pooler; polling instead");
                logged_unsupported = true;
            }
            let pause = match error {
                ListenError::Disconnected => RECONNECT,
                ListenError::Unsupported => RETRY_WHEN_UNSUPPORTED,
            };
            sleep(pause).await;
        }
    }

    async fn listen_once(&self, address: &Address, lease: &ReplicaLease) -> Result<Infallible, ListenError> {
        let connected = timeout(address.connect_timeout(), address.connect()).await;
        let Ok(Ok((client, mut connection))) = connected else { return Err(ListenError::Disconnected) };
        let echo = Notify::new();
        let mut receive = pin!(async {
            while let Some(Ok(message)) = poll_fn(|context| connection.poll_message(context)).await {
                let AsyncMessage::Notification(note) = message else { continue };
                match note.payload().split_once(' ') {
                    None if note.payload() == self.sender => echo.notify_one(),
                    Some((sender, tags)) if sender != self.sender => {
                        self.notifiers.changes.note();
                        self.incoming.add(tags.split(' ').filter_map(|tag| Tag::from_str_radix(tag, 16).ok()));
                    }
                    _ => {}
                }
            }
        });
        let subscribe = async {
            match timeout(CONNECT_TIMEOUT, client.batch_execute("LISTEN a2ax")).await {
                Ok(Ok(())) => {}
                Ok(Err(error)) if !error.is_closed() => return Err(ListenError::Unsupported),
                _ => return Err(ListenError::Disconnected),
            }
            // A pooler accepts LISTEN and then delivers nothing, so only an echo proves that it works.
            self.notify(vec![self.sender.clone()]).await.map_err(|_| ListenError::Disconnected)?;
            timeout(CONNECT_TIMEOUT, echo.notified()).await.map_err(|_| ListenError::Unsupported)?;
            lease.started_listening().await;
            self.listening.store(true, Ordering::Relaxed);
            Ok(())
        };
        tokio::select! {
            () = &mut receive => return Err(ListenError::Disconnected),
            subscribed = subscribe => subscribed?,
        }
        receive.await;
        Err(ListenError::Disconnected)
    }
}
