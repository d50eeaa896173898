//! Group commit. One thread does all writing, and puts every write that is waiting into one
//! transaction, so that many tasks share a sync.

use std::{sync::mpsc, thread::JoinHandle};

use rusqlite::{Connection, TransactionBehavior};
use tokio::sync::oneshot;

use crate::Error;

/// The most writes in one transaction. It bounds how long the first of them waits.
const MAX_GROUP: usize = 1024;

/// The handle of the thread. The fields are `None` only while it is dropped.
pub(super) struct Writer {
    jobs: Option<mpsc::Sender<Box<dyn Job>>>,
    thread: Option<JoinHandle<()>>,
}

/// A [`Write`] of any type.
trait Job: Send {
    /// Makes the write within a transaction. It is called again if that is rolled back.
    fn run(&mut self, db: &Connection) -> Result<(), Error>;
    /// Reports the write's result, given that of its transaction.
    fn finish(self: Box<Self>, commit: Result<(), Error>);
}

struct Write<A, T> {
    arguments: A,
    run: fn(&Connection, &A) -> Result<T, Error>,
    on_finish: fn(A, &Result<T, Error>),
    /// What `run` last returned.
    result: Option<Result<T, Error>>,
    reply: oneshot::Sender<Result<T, Error>>,
}

impl<A: Send, T: Send> Job for Write<A, T> {
    fn run(&mut self, db: &Connection) -> Result<(), Error> {
        match self.result.insert((self.run)(db, &self.arguments)) {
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
    pub fn start(db: Connection) -> std::io::Result<Self> {
        let (jobs, queue) = mpsc::channel();
        let thread = std::thread::Builder::new().name("a2ax-sqlite".into()).spawn(move || work(db, &queue))?;
        Ok(Self { jobs: Some(jobs), thread: Some(thread) })
    }

    /// Queues `run`, and returns its result once that is durable. `on_finish` sees the result first,
    /// in the order of the commits, even if the future was dropped.
    pub fn write<A: Send + 'static, T: Send + 'static>(
        &self,
        arguments: A,
        run: fn(&Connection, &A) -> Result<T, Error>,
        on_finish: fn(A, &Result<T, Error>),
    ) -> impl Future<Output = Result<T, Error>> + use<A, T> {
        let (reply, result) = oneshot::channel();
        if let Some(jobs) = &self.jobs {
            jobs.send(Box::new(Write { arguments, run, on_finish, result: None, reply })).ok();
        }
        async { result.await.map_err(|_| stopped())? }
    }
}

fn work(mut db: Connection, queue: &mpsc::Receiver<Box<dyn Job>>) {
    while let Ok(first) = queue.recv() {
        let mut group: Vec<_> = std::iter::once(first).chain(queue.try_iter()).take(MAX_GROUP).collect();
        let together = commit(&mut db, &mut group);
        // One write that is too big for the disk must not fail the others, so each is retried alone.
        let retry_alone = together.is_err() && group.len() > 1;
        for mut job in group {
            let result = if retry_alone { commit(&mut db, std::slice::from_mut(&mut job)) } else { together.clone() };
            job.finish(result);
        }
    }
}

fn commit(db: &mut Connection, group: &mut [Box<dyn Job>]) -> Result<(), Error> {
    let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for job in group {
        job.run(&transaction)?;
    }
    Ok(transaction.commit()?)
}

/// Waits for the queued writes, because the file's lock must outlast the last of them.
impl Drop for Writer {
    fn drop(&mut self) {
        self.jobs = None;
        if let Some(thread) = self.thread.take() {
            thread.join().ok();
        }
    }
}
