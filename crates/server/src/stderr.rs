//! The process's standard error, written so that a reader who stalls holds nobody up.
//!
//! Text goes into a bounded queue, which a thread of its own writes out. What finds the queue full is dropped and
//! counted, and a warning gives the count once the reader is back.

use std::{
    io::{self, PipeReader, PipeWriter, Read, Write},
    mem,
    sync::{Arc, LazyLock, mpsc},
    thread,
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex, MutexGuard};

const CAPACITY: usize = 1 << 20;
/// Child processes get only a part of the queue, so that a noisy one cannot crowd out the server's own log.
const CAPACITY_FOR_CHILDREN: usize = CAPACITY / 4;
/// A reader who makes no room in this long has stalled.
const PATIENCE: Duration = Duration::from_secs(1);
/// Lets a busy server's lines gather. Waking for each would cost a twentieth of a forwarded send.
const LINGER: Duration = Duration::from_millis(2);
const PIECE_BYTES: usize = 16 * 1024;

static QUEUE: LazyLock<Arc<Queue>> = LazyLock::new(|| Queue::start(io::stderr(), report_dropped));
static CHILDRENS_PIPE: Mutex<Option<ChildrensPipe>> = Mutex::new(None);

struct ChildrensPipe {
    writer: PipeWriter,
    /// Is disconnected once every writer is closed, and all that they wrote is in the queue.
    relayed: mpsc::Receiver<()>,
}

/// Standard error as a writer that never blocks. Each `write` is kept or dropped whole.
///
/// # Examples
///
/// ```
/// use std::io::Write;
///
/// use a2ax_server::stderr::{self, NonBlocking};
///
/// // For a log, give `NonBlocking::default` to `tracing_subscriber`'s `with_writer`.
/// NonBlocking.write_all(b"starting\n")?;
/// stderr::flush();
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct NonBlocking;

impl Write for NonBlocking {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        QUEUE.push(text);
        Ok(text.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Waits until the queue is written out, or its reader has stalled. Call it before the process exits.
pub fn flush() {
    // A child's last words, such as a traceback, may still be in the pipe.
    let pipe = CHILDRENS_PIPE.lock().take();
    if let Some(ChildrensPipe { writer, relayed }) = pipe {
        drop(writer);
        relayed.recv_timeout(PATIENCE / 2).ok();
    }
    drop(QUEUE.wait_for_room(0));
}

/// A standard error for a child process. The child waits for a reader who is slow, but not for one who has stalled.
///
/// # Errors
///
/// If the process has no file descriptor or thread left.
pub fn for_child() -> io::Result<PipeWriter> {
    let mut shared = CHILDRENS_PIPE.lock();
    if let Some(pipe) = &*shared {
        return pipe.writer.try_clone();
    }
    let (reader, writer) = io::pipe()?;
    let (relaying, relayed) = mpsc::channel();
    thread::Builder::new().name("a2ax-child-log".into()).spawn(move || {
        QUEUE.relay(reader);
        drop(relaying);
    })?;
    shared.insert(ChildrensPipe { writer, relayed }).writer.try_clone()
}

fn report_dropped(lines: usize) {
    tracing::warn!(lines, "dropped lines of the log, because standard error was not being read");
}

#[derive(Default)]
struct Queue {
    state: Mutex<State>,
    filled: Condvar,
    drained: Condvar,
}

#[derive(Default)]
struct State {
    waiting: Vec<u8>,
    /// The bytes that are waiting or being written.
    unwritten: usize,
    is_mid_line: bool,
    is_stalled: bool,
    dropped_lines: usize,
}

impl State {
    fn keep(&mut self, text: &[u8]) {
        self.waiting.extend_from_slice(text);
        self.unwritten += text.len();
        self.is_mid_line = !text.ends_with(b"\n");
    }

    fn offer(&mut self, text: &[u8], capacity: usize) {
        if self.unwritten <= capacity {
            return self.keep(text);
        }
        self.dropped_lines += text.iter().filter(|byte| **byte == b'\n').count().max(1);
        if self.is_mid_line {
            self.keep(b"\n");
        }
    }
}

impl Queue {
    fn start(out: impl Write + Send + 'static, report: impl Fn(usize) + Send + 'static) -> Arc<Self> {
        let queue = Arc::<Self>::default();
        let own = queue.clone();
        // Without the thread the queue fills and drops, as for a reader who has stalled.
        thread::Builder::new().name("a2ax-log".into()).spawn(move || own.write_out(out, report)).ok();
        queue
    }

    fn push(&self, text: &[u8]) {
        self.state.lock().offer(text, CAPACITY);
        self.filled.notify_one();
    }

    fn relay(&self, mut children: PipeReader) {
        let mut piece = vec![0; PIECE_BYTES];
        loop {
            let length = match children.read(&mut piece) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Ok(0) | Err(_) => return,
                Ok(length) => length,
            };
            self.wait_for_room(CAPACITY_FOR_CHILDREN).offer(&piece[..length], CAPACITY_FOR_CHILDREN);
            self.filled.notify_one();
        }
    }

    /// Waits until no more than `capacity` bytes are unwritten, unless the reader stalls.
    fn wait_for_room(&self, capacity: usize) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        // One deadline, or a reader who only just keeps up with the server's own lines would hold this for ever.
        let deadline = Instant::now() + PATIENCE;
        while state.unwritten > capacity && !state.is_stalled {
            if self.drained.wait_until(&mut state, deadline).timed_out() {
                state.is_stalled = true;
            }
        }
        state
    }

    fn write_out(&self, mut out: impl Write, report: impl Fn(usize)) {
        loop {
            let mut state = self.state.lock();
            self.filled.wait_while(&mut state, |state| state.waiting.is_empty());
            let batch = mem::take(&mut state.waiting);
            drop(state);
            let mut rest = &batch[..];
            while !rest.is_empty() {
                let written = write_some(&mut out, rest);
                rest = &rest[written..];
                if let Some(lines) = self.note_written(written) {
                    report(lines);
                }
            }
            if batch.len() < PIECE_BYTES {
                thread::sleep(LINGER);
            }
        }
    }

    /// Gives the number of dropped lines, if there are any and the report of them will find room.
    fn note_written(&self, bytes: usize) -> Option<usize> {
        let mut state = self.state.lock();
        state.unwritten -= bytes;
        if state.unwritten < CAPACITY_FOR_CHILDREN / 2 {
            state.is_stalled = false;
        }
        self.drained.notify_all();
        let should_report = state.dropped_lines > 0 && state.unwritten < CAPACITY / 2;
        should_report.then(|| mem::take(&mut state.dropped_lines))
    }
}

/// Writes the start of `text`, and says how many bytes are done with. With standard error closed, that is all.
fn write_some(out: &mut impl Write, text: &[u8]) -> usize {
    loop {
        match out.write(&text[..text.len().min(PIECE_BYTES)]) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            // Node.js gives its children pipes that do not block.
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => thread::sleep(Duration::from_millis(10)),
            Ok(0) | Err(_) => return text.len(),
            Ok(written) => return written,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{
        io::{BufRead, BufReader},
        sync::mpsc,
    };

    use super::*;

    /// Takes a byte at a time, and so always makes progress.
    struct Trickle;

    impl Write for Trickle {
        fn write(&mut self, _: &[u8]) -> io::Result<usize> {
            thread::sleep(PATIENCE / 10);
            Ok(1)
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    #[test]
    fn a_child_does_not_wait_for_a_reader_who_never_makes_room() {
        let queue = Queue::start(Trickle, drop);
        queue.push(&vec![b'\n'; CAPACITY]);
        assert!(queue.wait_for_room(CAPACITY_FOR_CHILDREN).is_stalled);
    }

    #[test]
    fn every_line_is_either_written_whole_or_counted() -> io::Result<()> {
        let (reader, writer) = io::pipe()?;
        let (report, reports) = mpsc::channel();
        let queue = Queue::start(writer, move |lines| report.send(lines).unwrap_or(()));
        let line = format!("{}\n", "x".repeat(999));
        for _ in 0..3000 {
            queue.push(line.as_bytes());
        }

        let reading = thread::spawn(|| {
            let lines = BufReader::new(reader).lines().map_while(Result::ok);
            lines.take_while(|line| line.len() == 999).count()
        });
        let dropped = reports.recv().map_err(io::Error::other)?;
        queue.push(b"the end\n");

        assert!(dropped > 1000, "{dropped}");
        assert_eq!(reading.join().ok(), Some(3000 - dropped));
        Ok(())
    }
}
