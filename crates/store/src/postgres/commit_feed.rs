//! Tells this server's watchers of other servers' commits.
//!
//! The one source of truth is a poll of the watched tasks. A notification only brings the poll
//! of some tasks forward, so one that is lost, late or made up changes nothing but the delay.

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
    pool::{CONNECT, Pool, params},
};
use crate::{Error, LogNotifier, LogNotifiers, TaskKey};

const POLL_WHILE_LISTENING: Duration = Duration::from_secs(1);
const POLL_OTHERWISE: Duration = Duration::from_millis(25);
/// However many tasks are watched, the pause is this many times as long as a poll of them all.
const REST_PER_POLL: u32 = 4;
const LONGEST_REST: Duration = Duration::from_secs(5);
const RECONNECT: Duration = Duration::from_secs(1);
const RETRY_WHEN_DEAF: Duration = Duration::from_secs(60);
/// A payload must be under 8,000 bytes, and a tag takes 17.
const TAGS_PER_PAYLOAD: usize = 400;
/// The pause between a server's notifications. The commits meanwhile share the next one.
const NOTIFY_PAUSE: Duration = Duration::from_millis(5);

pub(super) struct Feed {
    pub watchers: LogNotifiers,
    pool: Pool,
    /// Marks this server's notifications, which it has no need to hear.
    sender: String,
    listening: AtomicBool,
    /// The tasks that are watched, or were since the last full poll.
    tagged: Mutex<HashMap<u64, Vec<TaskKey>>>,
    heard: Tags,
    unsaid: Tags,
}

#[derive(Default)]
struct Tags {
    tags: Mutex<HashSet<u64>>,
    added: Notify,
}

impl Tags {
    fn add(&self, tags: impl IntoIterator<Item = u64>) {
        self.tags.lock().extend(tags);
        self.added.notify_one();
    }

    async fn take(&self) -> HashSet<u64> {
        self.added.notified().await;
        mem::take(&mut self.tags.lock())
    }
}

/// Stands for a task in a notification: FNV-1a of its id, the same in every version.
fn tag(id: &[u8]) -> u64 {
    id.iter().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3))
}

impl Feed {
    pub fn new(pool: Pool) -> Self {
        Self {
            watchers: LogNotifiers::default(),
            pool,
            sender: format!("{:x}", columns::random()),
            listening: AtomicBool::new(false),
            tagged: Mutex::default(),
            heard: Tags::default(),
            unsaid: Tags::default(),
        }
    }

    pub fn watch(&self, task: &TaskKey) -> LogNotifier {
        let watch = self.watchers.watch(task);
        let mut tagged = self.tagged.lock();
        let same_tag = tagged.entry(tag(task.id.as_bytes())).or_default();
        if !same_tag.contains(task) {
            same_tag.push(task.clone());
        }
        watch
    }

    /// Has the other servers look at these tasks.
    pub fn announce<'a>(&self, tasks: impl Iterator<Item = &'a TaskKey>) {
        self.unsaid.add(tasks.map(|task| tag(task.id.as_bytes())));
    }

    /// Tells the watchers of a task, given as `scope || name`, that it was removed.
    pub fn removed(&self, key: &[u8]) {
        let same_tag = self.tagged.lock().get(&tag(key.get(columns::SCOPE_BYTES..).unwrap_or_default())).cloned();
        let removed = same_tag.into_iter().flatten().filter(|task| columns::task(task) == key);
        removed.for_each(|task| self.watchers.failed(&task, &Error::Gone));
    }

    /// Notifies apart from the writes. Postgres commits notifying transactions one at a time, so
    /// with the writes inside them, every replica would wait for every other's sync.
    pub async fn speak(self: Arc<Self>) {
        loop {
            let tags: Vec<_> = self.unsaid.take().await.iter().map(|tag| format!("{tag:x}")).collect();
            let payloads = tags.chunks(TAGS_PER_PAYLOAD).map(|tags| format!("{} {}", self.sender, tags.join(" ")));
            if !tags.is_empty() {
                self.notify(payloads.collect()).await.ok();
                sleep(NOTIFY_PAUSE).await;
            }
        }
    }

    async fn notify(&self, payloads: Vec<String>) -> Result<(), Error> {
        self.pool.query("SELECT pg_notify('a2ax', payload) FROM unnest($1) AS payload", params![payloads]).await?;
        Ok(())
    }

    pub async fn poll(self: Arc<Self>) {
        let (mut polled, mut rest) = (Instant::now(), Duration::ZERO);
        loop {
            let pause = if self.listening.load(Ordering::Relaxed) { POLL_WHILE_LISTENING } else { POLL_OTHERWISE };
            let due = polled + pause.max(rest);
            match timeout_at(due, self.heard.take()).await {
                Ok(tags) if Instant::now() < due => {
                    let named = |tagged: &HashMap<_, Vec<_>>| {
                        tags.iter().filter_map(|tag| tagged.get(tag)).flatten().cloned().collect()
                    };
                    let tasks = named(&self.tagged.lock());
                    self.look_at(tasks).await.ok();
                }
                _ => {
                    let started = Instant::now();
                    // The lease reports a database that is away.
                    let looked = self.look_at(self.all_watched()).await;
                    rest = looked.map_or(RECONNECT, |()| LONGEST_REST.min(started.elapsed() * REST_PER_POLL));
                    polled = Instant::now();
                }
            }
        }
    }

    fn all_watched(&self) -> Vec<TaskKey> {
        let mut tagged = self.tagged.lock();
        tagged.retain(|_, tasks| {
            tasks.retain(|task| self.watchers.reached(task).is_some());
            !tasks.is_empty()
        });
        tagged.values().flatten().cloned().collect()
    }

    async fn look_at(&self, tasks: Vec<TaskKey>) -> Result<(), Error> {
        let watched = tasks.into_iter().filter_map(|task| Some((columns::signed(self.watchers.reached(&task)?), task)));
        let (known, tasks): (Vec<_>, Vec<_>) = watched.unzip();
        if tasks.is_empty() {
            return Ok(());
        }
        // A task that is missing and was never seen is about to be made.
        let sql = "SELECT place, seq FROM unnest($1, $2) WITH ORDINALITY AS watched (key, known, place)
                   LEFT JOIN LATERAL (SELECT seq FROM a2ax.tasks WHERE scope || name = key LIMIT 1) AS task ON true
                   WHERE coalesce(seq > known, known > 0)";
        let keys: Vec<_> = tasks.iter().map(columns::task).collect();
        for row in self.pool.query(sql, params![keys, known]).await? {
            let Some(task) = tasks.get(columns::unsigned(&row, "place")? as usize - 1) else { continue };
            match row.try_get::<_, Option<i64>>("seq")? {
                Some(seq) => self.watchers.committed(task, seq.unsigned_abs(), None),
                None => self.watchers.failed(task, &Error::Gone),
            }
        }
        Ok(())
    }

    pub async fn listen(self: Arc<Self>, address: Address, lease: Arc<ReplicaLease>) {
        let mut said_deaf = false;
        loop {
            let Err(silence) = self.hear(&address, &lease).await;
            if self.listening.swap(false, Ordering::Relaxed) {
                self.heard.add([]);
                lease.set_listening(false).await;
            }
            if silence == Silence::Deaf && !mem::replace(&mut said_deaf, true) {
                tracing::info!("notifications do not arrive, as behind a pooler; polling instead");
            }
            sleep(if silence == Silence::Deaf { RETRY_WHEN_DEAF } else { RECONNECT }).await;
        }
    }

    async fn hear(&self, address: &Address, lease: &ReplicaLease) -> Result<Infallible, Silence> {
        let connected = timeout(CONNECT, address.config.connect(address.tls.clone())).await;
        let (client, mut connection) = connected.ok().and_then(Result::ok).ok_or(Silence::Lost)?;
        let echo = Notify::new();
        let mut receive = pin!(async {
            while let Some(Ok(message)) = poll_fn(|context| connection.poll_message(context)).await {
                let AsyncMessage::Notification(note) = message else { continue };
                match note.payload().split_once(' ') {
                    None if note.payload() == self.sender => echo.notify_one(),
                    Some((sender, tags)) if sender != self.sender => {
                        self.heard.add(tags.split(' ').filter_map(|tag| u64::from_str_radix(tag, 16).ok()));
                    }
                    _ => {}
                }
            }
        });
        // A pooler accepts LISTEN and then delivers nothing, so only an echo proves that it works.
        let prove = async {
            let accepted = timeout(CONNECT, client.batch_execute("LISTEN a2ax")).await.map_err(|_| Silence::Lost)?;
            accepted.map_err(|error| if error.is_closed() { Silence::Lost } else { Silence::Deaf })?;
            self.notify(vec![self.sender.clone()]).await.map_err(|_| Silence::Lost)?;
            timeout(CONNECT, echo.notified()).await.map_err(|_| Silence::Deaf)?;
            lease.set_listening(true).await;
            self.listening.store(true, Ordering::Relaxed);
            Ok(())
        };
        tokio::select! {
            () = &mut receive => return Err(Silence::Lost),
            proven = prove => proven?,
        }
        receive.await;
        Err(Silence::Lost)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Silence {
    /// The connection failed.
    Lost,
    /// The connection works, but carries no notifications.
    Deaf,
}
