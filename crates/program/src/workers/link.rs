//! The runs that one worker has, and the lines that go to and from each over their one channel.

use std::{collections::HashMap, convert::Infallible, io, pin::pin, sync::Arc};

use a2ax_server::Held;
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufWriter},
    sync::{
        Notify, OwnedSemaphorePermit, Semaphore,
        mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel},
    },
};
use tokio_util::sync::CancellationToken;

use crate::protocol::json_lines::{BadLine, Line, MAX_LINE_BYTES};

/// Backpressure: the channel is not read while this much waits for the runs to write it to their tasks.
const MAX_WAITING_BYTES: usize = 256 * 1024;
/// A parsed line takes about this much memory beside its text.
const LINE_OVERHEAD: usize = size_of::<Line>();
const WRITE_BYTES: usize = 64 * 1024;

/// The server's side of one worker.
pub(super) struct Link {
    concurrency: usize,
    runs: Mutex<Runs>,
    outbox: UnboundedSender<Outgoing>,
    /// Canceled once it takes no more runs.
    retired: CancellationToken,
    /// Wakes [`Link::spent`].
    run_left: Notify,
    /// Wakes the runs that wait for any of the pool's workers.
    room: Arc<Notify>,
}

#[derive(Default)]
struct Runs {
    last_number: u64,
    /// The runs that the worker has not ended. One has no inbox if the server has given up waiting for that.
    open: HashMap<u64, Option<UnboundedSender<Delivery>>>,
    given_up: usize,
}

/// A line that a worker has written for a run.
pub(super) struct Delivery {
    /// Boxed, because each run's inbox sets aside room for many.
    pub line: Box<Result<Line, BadLine>>,
    is_end: bool,
    _waiting: Option<OwnedSemaphorePermit>,
}

/// The lines that wait to be written to a worker. A run adds only a few, so its concurrency bounds them.
pub(super) struct Outbox(UnboundedReceiver<Outgoing>);

struct Outgoing {
    line: Vec<u8>,
    /// The message that the line was made from, which counts toward the server's memory until it is written.
    _message: Option<Box<dyn Send + Sync>>,
}

/// One run's place in a worker.
pub(super) struct Assignment {
    link: Arc<Link>,
    number: u64,
    inbox: UnboundedReceiver<Delivery>,
    has_started: bool,
    has_ended: bool,
    /// Whether it was told to stop, and has written nothing since.
    is_silent: bool,
}

/// What must be readable of a line for only its run to fail.
#[derive(Deserialize)]
struct Envelope {
    run: u64,
    end: Option<bool>,
}

impl Link {
    pub fn new(concurrency: usize, room: Arc<Notify>) -> (Arc<Self>, Outbox) {
        let (outbox, lines) = unbounded_channel();
        let retired = CancellationToken::new();
        let link = Self { concurrency, runs: Mutex::default(), outbox, retired, run_left: Notify::new(), room };
        (Arc::new(link), Outbox(lines))
    }

    /// A place for a run, unless the worker is full or retired.
    pub fn try_assign(self: &Arc<Self>) -> Option<Assignment> {
        let mut runs = self.runs.lock();
        if runs.open.len() >= self.concurrency || self.is_retired() {
            return None;
        }
        let (deliveries, inbox) = unbounded_channel();
        runs.last_number += 1;
        let number = runs.last_number;
        runs.open.insert(number, Some(deliveries));
        Some(Assignment { link: self.clone(), number, inbox, has_started: false, has_ended: false, is_silent: false })
    }

    /// Gives the worker no more runs. Those that it has go on.
    pub fn retire(&self) {
        self.retired.cancel();
        self.run_left.notify_waiters();
    }

    pub fn is_retired(&self) -> bool {
        self.retired.is_cancelled()
    }

    pub async fn retired(&self) {
        self.retired.cancelled().await;
    }

    /// Resolves once the worker is of no more use. Says whether that is because it is stuck, with every place
    /// taken by a run that it was told to end.
    pub async fn spent(&self) -> bool {
        loop {
            // Subscribe before checking, or a change between the two would be missed.
            let run_left = pin!(self.run_left.notified());
            {
                let runs = self.runs.lock();
                let is_stuck = runs.given_up >= self.concurrency;
                if is_stuck || (self.is_retired() && runs.open.len() == runs.given_up) {
                    return is_stuck;
                }
            }
            run_left.await;
        }
    }

    /// Tells the runs of a retired worker that no more lines will come.
    pub fn cut_off(&self) {
        *self.runs.lock() = Runs::default();
    }

    /// Hands each line to its run until the channel cannot be used, and says why that is.
    pub async fn read_from(&self, mut channel: impl AsyncBufRead + Unpin) -> String {
        let waiting = Arc::new(Semaphore::new(MAX_WAITING_BYTES));
        let mut bytes = Vec::new();
        loop {
            if let Err(error) = read_line(&mut channel, &mut bytes).await {
                return format!("its channel has failed: {error}");
            }
            if bytes.len() >= MAX_LINE_BYTES {
                return "it wrote a line that passes the limit of 32 MiB".into();
            }
            if !bytes.ends_with(b"\n") {
                return "it has closed its channel".into();
            }
            if bytes.trim_ascii().is_empty() {
                continue;
            }
            let size = MAX_WAITING_BYTES.min(bytes.len() + LINE_OVERHEAD);
            let permit = waiting.clone().acquire_many_owned(size as u32).await.ok();
            let line = Line::parse(&bytes);
            let envelope = match &line {
                Ok(line) => line.run.map(|run| Envelope { run, end: line.end }),
                Err(_) => serde_json::from_slice(&bytes).ok(),
            };
            let Some(Envelope { run, end }) = envelope else {
                return "it wrote a line that is not a JSON object with the number of a `run`".into();
            };
            self.deliver(run, Delivery { line: Box::new(line), is_end: end == Some(true), _waiting: permit });
        }
    }

    /// A line for a run that is over is dropped.
    fn deliver(&self, number: u64, delivery: Delivery) {
        // The place is freed first, since the run's slot on the server is free as soon as it has its end.
        let inbox =
            if delivery.is_end { self.free(number) } else { self.runs.lock().open.get(&number).cloned().flatten() };
        if let Some(inbox) = inbox {
            inbox.send(delivery).ok();
        }
    }

    fn free(&self, number: u64) -> Option<UnboundedSender<Delivery>> {
        let mut runs = self.runs.lock();
        let inbox = runs.open.remove(&number)?;
        runs.given_up -= usize::from(inbox.is_none());
        drop(runs);
        self.room.notify_waiters();
        if self.is_retired() {
            self.run_left.notify_waiters();
        }
        inbox
    }

    /// The run keeps its place, since the worker may still be busy with it.
    fn give_up_on(&self, number: u64) {
        let runs = &mut *self.runs.lock();
        if runs.open.get_mut(&number).and_then(Option::take).is_some() {
            runs.given_up += 1;
            self.run_left.notify_waiters();
        }
    }
}

/// Reads up to a line break, the end of the channel or the limit for a line, in place of the last line.
pub(super) async fn read_line(channel: impl AsyncBufRead + Unpin, line: &mut Vec<u8>) -> io::Result<()> {
    line.clear();
    line.shrink_to(MAX_WAITING_BYTES);
    channel.take(MAX_LINE_BYTES as u64).read_until(b'\n', line).await.map(drop)
}

impl Outbox {
    /// If a write fails, the worker has closed its channel. Its reader finds that out, after the last lines.
    pub async fn write_to(mut self, channel: impl AsyncWrite + Unpin) -> Infallible {
        self.write_all(BufWriter::with_capacity(WRITE_BYTES, channel)).await.ok();
        std::future::pending().await
    }

    async fn write_all(&mut self, mut channel: impl AsyncWrite + Unpin) -> io::Result<()> {
        while let Some(outgoing) = self.0.recv().await {
            channel.write_all(&outgoing.line).await?;
            if self.0.is_empty() {
                // Runs that were accepted in one commit start together, and their lines then share a write.
                tokio::task::yield_now().await;
            }
            if self.0.is_empty() {
                channel.flush().await?;
            }
        }
        Ok(())
    }
}

impl Assignment {
    pub fn number(&self) -> u64 {
        self.number
    }

    pub fn start(&mut self, line: Vec<u8>, message: Held<impl Send + Sync + 'static>) {
        self.has_started = true;
        self.link.outbox.send(Outgoing { line, _message: Some(Box::new(message)) }).ok();
    }

    /// Writes the line in which this key is true.
    pub fn tell(&self, key: &'static str) {
        let line = format!("{{\"run\":{},\"{key}\":true}}\n", self.number).into_bytes();
        self.link.outbox.send(Outgoing { line, _message: None }).ok();
    }

    /// The run's next line. There is none after its end, or once its worker is gone.
    pub async fn next(&mut self) -> Option<Delivery> {
        if self.has_ended {
            return None;
        }
        let delivery = self.inbox.recv().await?;
        self.has_ended = delivery.is_end;
        Some(delivery)
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Tells the worker to stop the run, and waits until it has.
    pub async fn cancel(&mut self) {
        if !self.has_ended {
            self.tell("cancel");
            self.is_silent = true;
        }
        while self.next().await.is_some() {
            self.is_silent = false;
        }
    }

    /// Stops waiting for the end of a canceled run. A worker that has not even answered the cancel is stuck, as in an
    /// endless loop, and would hold up every later run too.
    pub fn abandon(self, task: &str) {
        if self.is_silent {
            tracing::error!(task, "a worker does not answer a cancel, so a new one takes its place");
            self.link.retire();
        } else {
            tracing::warn!(task, "the worker has not ended a run that was canceled");
        }
    }
}

impl Drop for Assignment {
    fn drop(&mut self) {
        if !self.has_started {
            self.link.free(self.number);
        } else if !self.has_ended {
            self.link.give_up_on(self.number);
        }
    }
}
