//! Decides when the writer takes the writes that wait for it.
//!
//! A commit costs as much as a dozen small writes, and a writer that is woken for each would commit them one by one.
//! So only an idle writer is woken at once. A busy one gets its next group when the runtime has run all that was
//! ready, which takes no time if nothing else is.

use std::{sync::Arc, time::Instant};

use parking_lot::{Condvar, Mutex};
use tokio::runtime::Handle;

use crate::append::CHUNK_INTERVAL;

/// The most writes in one transaction. It bounds how long the first of them waits.
const MAX_GROUP: usize = 1024;

/// Whether a write can wait for others to share its commit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pace {
    Now,
    /// After a commit of nothing but chunks, it waits for the rest of the [`CHUNK_INTERVAL`], or for a write that cannot.
    Chunk,
}

pub(super) struct Gathering<T> {
    state: Mutex<State<T>>,
    released: Condvar,
}

struct State<T> {
    waiting: Vec<T>,
    /// Whether all of those are chunks.
    has_only_chunks: bool,
    writer: WriterState,
    release: Release,
    is_closed: bool,
}

#[derive(Clone, Copy)]
enum WriterState {
    Idle,
    /// It takes what waits at `due` at the latest, even if the runtime is too busy to release it.
    Busy {
        due: Instant,
        took_only_chunks: bool,
    },
}

/// Whether the writer may take what waits before that is due.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Release {
    No,
    Scheduled,
    Yes,
}

impl<T: Send + 'static> Gathering<T> {
    pub fn new() -> Arc<Self> {
        let state = State {
            waiting: Vec::new(),
            has_only_chunks: true,
            writer: WriterState::Idle,
            release: Release::No,
            is_closed: false,
        };
        Arc::new(Self { state: Mutex::new(state), released: Condvar::new() })
    }

    /// Drops the write if the writer has stopped.
    pub fn add(self: &Arc<Self>, write: T, pace: Pace) {
        let mut state = self.state.lock();
        if state.is_closed {
            return;
        }
        state.waiting.push(write);
        state.has_only_chunks &= pace == Pace::Chunk;
        let is_busy = match state.writer {
            WriterState::Busy { took_only_chunks: true, .. } if pace == Pace::Chunk => return,
            WriterState::Busy { .. } => true,
            WriterState::Idle => false,
        };
        if state.release != Release::No {
            return;
        }
        state.release = Release::Scheduled;
        drop(state);
        match Handle::try_current() {
            Ok(runtime) if is_busy => {
                let gathering = self.clone();
                runtime.spawn(async move {
                    tokio::task::yield_now().await;
                    gathering.release();
                });
            }
            _ => self.release(),
        }
    }

    fn release(&self) {
        let mut state = self.state.lock();
        if state.release == Release::Scheduled {
            state.release = Release::Yes;
            drop(state);
            self.released.notify_one();
        }
    }

    /// Waits for the next group. `None` once it is closed and empty.
    pub fn take(&self) -> Option<Vec<T>> {
        let mut state = self.state.lock();
        if let WriterState::Busy { due, .. } = state.writer {
            self.released.wait_while_until(&mut state, |state| state.release != Release::Yes && !state.is_closed, due);
        }
        if state.waiting.is_empty() {
            state.writer = WriterState::Idle;
            self.released.wait_while(&mut state, |state| state.waiting.is_empty() && !state.is_closed);
        }
        let length = state.waiting.len().min(MAX_GROUP);
        let group: Vec<T> = state.waiting.drain(..length).collect();
        let took_only_chunks = state.has_only_chunks;
        state.writer = WriterState::Busy { due: Instant::now() + CHUNK_INTERVAL, took_only_chunks };
        if state.waiting.is_empty() {
            state.has_only_chunks = true;
            state.release = Release::No;
        } else {
            state.release = Release::Yes;
        }
        if group.is_empty() { None } else { Some(group) }
    }

    /// Takes no more writes. Those that wait can still be taken.
    pub fn close(&self) {
        self.state.lock().is_closed = true;
        self.released.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// A writer that has just taken a write of this pace, and whose next group is not due for an hour.
    fn busy_after(pace: Pace) -> Arc<Gathering<u8>> {
        let gathering = Gathering::new();
        gathering.add(0, pace);
        assert_eq!(gathering.take(), Some(vec![0]));
        if let WriterState::Busy { due, .. } = &mut gathering.state.lock().writer {
            *due += Duration::from_secs(3600);
        }
        gathering
    }

    fn is_released(gathering: &Gathering<u8>) -> bool {
        gathering.state.lock().release == Release::Yes
    }

    #[tokio::test]
    async fn an_idle_writer_gets_even_a_chunk_at_once() {
        let gathering = Gathering::new();
        gathering.add(1, Pace::Chunk);
        assert!(is_released(&gathering));
    }

    #[tokio::test]
    async fn a_busy_writer_gets_the_writes_of_all_that_was_ready_together() {
        let gathering = busy_after(Pace::Now);
        gathering.add(1, Pace::Now);
        assert!(!is_released(&gathering));
        gathering.add(2, Pace::Chunk);
        assert_eq!(tokio::task::spawn_blocking(move || gathering.take()).await.unwrap(), Some(vec![1, 2]));
    }

    #[test]
    fn chunks_after_chunks_wait_for_a_write_that_cannot() {
        let gathering = busy_after(Pace::Chunk);
        gathering.add(1, Pace::Chunk);
        assert!(!is_released(&gathering));
        gathering.add(2, Pace::Now);
        assert_eq!(gathering.take(), Some(vec![1, 2]));
    }

    #[tokio::test]
    async fn a_runtime_that_is_blocked_holds_no_write_up_for_long() {
        let gathering = Gathering::new();
        for write in 0..3 {
            gathering.add(write, Pace::Now);
            // This blocks the runtime's only thread.
            assert_eq!(gathering.take(), Some(vec![write]));
        }
    }

    #[test]
    fn what_waits_is_still_taken_after_closing_in_groups_of_bounded_size() {
        let gathering = busy_after(Pace::Chunk);
        for _ in 0..=MAX_GROUP {
            gathering.add(1, Pace::Chunk);
        }
        gathering.close();
        gathering.add(2, Pace::Now);
        assert_eq!(gathering.take(), Some(vec![1; MAX_GROUP]));
        assert_eq!(gathering.take(), Some(vec![1]));
        assert_eq!(gathering.take(), None);
    }
}
