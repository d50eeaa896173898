//! The one thread that writes. Whatever is waiting when it wakes goes into one transaction, so
//! that many tasks share a sync.

use std::{sync::mpsc, thread::JoinHandle};

use rusqlite::{Connection, TransactionBehavior};
use tokio::sync::oneshot;

use crate::Error;

/// Bounds the wait of the first write in a group.
const MAX_GROUP: usize = 1024;

pub(super) struct Writer {
    jobs: Option<mpsc::Sender<Box<dyn Job>>>,
    thread: Option<JoinHandle<()>>,
}

trait Job: Send {
    /// May be called again after a rollback.
    fn run(&mut self, db: &Connection) -> Result<(), Error>;
    fn finish(self: Box<Self>, commit: Result<(), Error>);
}

struct Write<S, T> {
    state: S,
    run: fn(&Connection, &S) -> Result<T, Error>,
    then: fn(S, &Result<T, Error>),
    value: Option<Result<T, Error>>,
    reply: oneshot::Sender<Result<T, Error>>,
}

impl<S: Send, T: Send> Job for Write<S, T> {
    fn run(&mut self, db: &Connection) -> Result<(), Error> {
        match self.value.insert((self.run)(db, &self.state)) {
            // A caller's mistake is found before anything is written, and must not undo the group.
            Ok(_) | Err(Error::TooManyWebhooks) => Ok(()),
            Err(error) => Err(error.clone()),
        }
    }

    fn finish(self: Box<Self>, commit: Result<(), Error>) {
        let Self { state, then, value, reply, .. } = *self;
        let result = commit.and_then(|()| value.ok_or_else(stopped)?);
        then(state, &result);
        reply.send(result).ok();
    }
}

fn stopped() -> Error {
    Error::Failed("its writer has stopped".into())
}

impl Writer {
    pub fn start(mut db: Connection) -> std::io::Result<Self> {
        let (jobs, queue) = mpsc::channel::<Box<dyn Job>>();
        let thread = std::thread::Builder::new().name("a2ax-sqlite".into()).spawn(move || {
            while let Ok(first) = queue.recv() {
                let mut group: Vec<_> = std::iter::once(first).chain(queue.try_iter()).take(MAX_GROUP).collect();
                match commit(&mut db, &mut group) {
                    // One write that is too big for the disk should not take the others with it.
                    Err(_) if group.len() > 1 => group.into_iter().for_each(|mut job| {
                        let alone = commit(&mut db, std::slice::from_mut(&mut job));
                        job.finish(alone);
                    }),
                    together => group.into_iter().for_each(|job| job.finish(together.clone())),
                }
            }
        })?;
        Ok(Self { jobs: Some(jobs), thread: Some(thread) })
    }

    /// Queues `run`, and gives its value once that is durable. `then` sees the result first, in
    /// the order of the commits, whether or not anyone still waits.
    pub fn write<S: Send + 'static, T: Send + 'static>(
        &self,
        state: S,
        run: fn(&Connection, &S) -> Result<T, Error>,
        then: fn(S, &Result<T, Error>),
    ) -> impl Future<Output = Result<T, Error>> + use<S, T> {
        let (reply, result) = oneshot::channel();
        if let Some(jobs) = &self.jobs {
            jobs.send(Box::new(Write { state, run, then, value: None, reply })).ok();
        }
        async { result.await.map_err(|_| stopped())? }
    }
}

fn commit(db: &mut Connection, group: &mut [Box<dyn Job>]) -> Result<(), Error> {
    let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    group.iter_mut().try_for_each(|job| job.run(&transaction))?;
    Ok(transaction.commit()?)
}

/// The file's lock must outlast the last write.
impl Drop for Writer {
    fn drop(&mut self) {
        self.jobs = None;
        self.thread.take().map(JoinHandle::join);
    }
}
