//! Group commit. One thread does all writing, and puts every write that is waiting into one
//! transaction, so that many tasks share a sync. It also makes room when the disk is full.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread::JoinHandle,
};

use a2ax_sqlite::{begin_write, empty_log};
use rusqlite::Connection;
use tokio::sync::oneshot;

use super::{
    counts::PendingCounts,
    gather::{Gathering, Pace},
    reserve::Reserve,
};
use crate::Error;

/// The handle of the thread.
pub(super) struct Writer {
    requests: Arc<Gathering<Request>>,
    /// `None` only while it is dropped.
    thread: Option<JoinHandle<()>>,
    /// Set by every write that fails, and at the start, when nothing is known. A check clears it.
    pub needs_check: Arc<AtomicBool>,
}

/// How much of a full disk's [`Reserve`] a write may use, from the least to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Urgency {
    /// It brings new data, and may use none.
    Ordinary,
    /// It is small and lets work end. There may be very many such, so it leaves some.
    Essential,
    /// It makes room, and may use all.
    Freeing,
}

enum Request {
    Write(Box<dyn Job>),
    EmptyLog(oneshot::Sender<Result<bool, Error>>),
}

/// A [`Write`] of any type.
trait Job: Send {
    fn urgency(&self) -> Urgency;
    /// Makes the write within a transaction. It is called again if that is rolled back.
    fn run(&mut self, db: &Connection, counts: &mut PendingCounts) -> Result<(), Error>;
    /// Reports the write's result, given that of its transaction.
    fn finish(self: Box<Self>, commit: Result<(), Error>);
}

struct Write<A, T> {
    urgency: Urgency,
    arguments: A,
    run: fn(&Connection, &mut PendingCounts, &A) -> Result<T, Error>,
    on_finish: fn(A, &Result<T, Error>),
    /// What `run` last returned.
    result: Option<Result<T, Error>>,
    reply: oneshot::Sender<Result<T, Error>>,
}

impl<A: Send, T: Send> Job for Write<A, T> {
    fn urgency(&self) -> Urgency {
        self.urgency
    }

    fn run(&mut self, db: &Connection, counts: &mut PendingCounts) -> Result<(), Error> {
        match self.result.insert((self.run)(db, counts, &self.arguments)) {
            // A caller's mistake is found before anything is written, and must not undo the group.
            Ok(_) | Err(Error::TooManyWebhooks) => Ok(()),
            Err(error) => Err(error.clone()),
        }
    }

    fn finish(self: Box<Self>, commit: Result<(), Error>) {
        let Self { arguments, on_finish, result, reply, .. } = *self;
        let result = commit.and_then(|()| result.ok_or_else(stopped)?);
        on_finish(arguments, &result);
        reply.send(result).ok();
    }
}

fn stopped() -> Error {
    Error::failed("its writer has stopped")
}

impl Writer {
    pub fn start(db: Connection, reserve: Reserve) -> std::io::Result<Self> {
        let requests = Gathering::new();
        let needs_check = Arc::new(AtomicBool::new(true));
        let worker = Worker { db, reserve, needs_check: needs_check.clone(), requests: requests.clone() };
        let thread = std::thread::Builder::new().name("a2ax-sqlite".into()).spawn(move || worker.work())?;
        Ok(Self { requests, thread: Some(thread), needs_check })
    }

    /// Queues `run`, and returns its result once that is durable.
    pub fn write<A: Send + 'static, T: Send + 'static>(
        &self,
        urgency: Urgency,
        arguments: A,
        run: fn(&Connection, &A) -> Result<T, Error>,
    ) -> impl Future<Output = Result<T, Error>> + use<A, T> {
        self.write_tasks(
            urgency,
            Pace::Now,
            (run, arguments),
            |db, counts, (run, arguments)| counts.write(db).and_then(|()| run(db, arguments)),
            |_, _| (),
        )
    }

    /// Like [`Writer::write`], for a write that changes tasks' states. `on_finish` sees the result first,
    /// in the order of the commits, even if the future was dropped.
    pub fn write_tasks<A: Send + 'static, T: Send + 'static>(
        &self,
        urgency: Urgency,
        pace: Pace,
        arguments: A,
        run: fn(&Connection, &mut PendingCounts, &A) -> Result<T, Error>,
        on_finish: fn(A, &Result<T, Error>),
    ) -> impl Future<Output = Result<T, Error>> + use<A, T> {
        let (reply, result) = oneshot::channel();
        let write = Write { urgency, arguments, run, on_finish, result: None, reply };
        self.requests.add(Request::Write(Box::new(write)), pace);
        async { result.await.map_err(|_| stopped())? }
    }

    /// Moves the write-ahead log into the file, and cuts it to nothing. False if a reader still needs it.
    pub async fn empty_log(&self) -> Result<bool, Error> {
        let (reply, result) = oneshot::channel();
        self.requests.add(Request::EmptyLog(reply), Pace::Now);
        result.await.map_err(|_| stopped())?
    }
}

/// Waits for the queued writes, because the file's lock must outlast the last of them.
impl Drop for Writer {
    fn drop(&mut self) {
        self.requests.close();
        if let Some(thread) = self.thread.take() {
            thread.join().ok();
        }
    }
}

/// What the thread owns.
struct Worker {
    db: Connection,
    reserve: Reserve,
    needs_check: Arc<AtomicBool>,
    requests: Arc<Gathering<Request>>,
}

/// After a panic, this drops each request and with it the sender of its reply, so that nobody waits for ever.
impl Drop for Worker {
    fn drop(&mut self) {
        self.requests.close();
        while self.requests.take().is_some() {}
    }
}

impl Worker {
    fn work(mut self) {
        while let Some(requests) = self.requests.take() {
            let mut group = Vec::with_capacity(requests.len());
            for request in requests {
                match request {
                    Request::Write(job) => group.push(job),
                    Request::EmptyLog(reply) => {
                        let emptied = self.make_room();
                        self.reserve.refill(&self.db);
                        reply.send(emptied).ok();
                    }
                }
            }
            if !group.is_empty() {
                self.write_group(group);
            }
        }
    }

    fn write_group(&mut self, mut group: Vec<Box<dyn Job>>) {
        let together = self.commit_making_room(&mut group);
        // One write that is too big for the disk must not fail the others, so each is retried alone.
        let retry_alone = together.is_err() && group.len() > 1;
        for mut job in group {
            let alone = std::slice::from_mut(&mut job);
            let result = if retry_alone { self.commit_making_room(alone) } else { together.clone() };
            if result.is_err() {
                self.needs_check.store(true, Ordering::Relaxed);
            }
            job.finish(result);
        }
    }

    fn commit_making_room(&mut self, group: &mut [Box<dyn Job>]) -> Result<(), Error> {
        let mut result = self.commit(group);
        if result != Err(Error::Full) {
            return result;
        }
        // While a reader holds the checkpoint up, new data must not take the room that it will need.
        if self.make_room() == Ok(true) || urgency_of(group) > Urgency::Ordinary {
            result = self.commit(group);
        }
        if result.is_err() {
            // What was rolled back still takes room in the log.
            empty_log(&self.db).ok();
        }
        self.reserve.refill(&self.db);
        result
    }

    fn make_room(&mut self) -> Result<bool, Error> {
        self.reserve.release();
        Ok(empty_log(&self.db)?)
    }

    fn commit(&mut self, group: &mut [Box<dyn Job>]) -> Result<(), Error> {
        let transaction = begin_write(&mut self.db)?;
        let mut counts = PendingCounts::default();
        for job in group.iter_mut() {
            job.run(&transaction, &mut counts)?;
        }
        counts.write(&transaction)?;
        self.reserve.cover(&transaction, urgency_of(group))?;
        Ok(transaction.commit()?)
    }
}

fn urgency_of(group: &[Box<dyn Job>]) -> Urgency {
    group.iter().map(|job| job.urgency()).min().unwrap_or(Urgency::Ordinary)
}
