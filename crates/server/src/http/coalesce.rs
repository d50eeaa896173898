//! Coalesces the writes of a fast stream. Each write costs a system call, which is most of what a
//! small chunk costs.

use std::{
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use tokio::time::{Instant, Sleep, sleep};

const WINDOW: Duration = Duration::from_millis(1);
/// Enough that a short task never waits.
const WRITES_PER_WINDOW: u8 = 8;

pub(super) struct Coalescer {
    window_began: Instant,
    writes: u8,
    pause: Option<Pin<Box<Sleep>>>,
}

impl Coalescer {
    pub fn new() -> Self {
        Self { window_began: Instant::now(), writes: 0, pause: None }
    }

    /// Counts a write that had room for more.
    pub fn count(&mut self) {
        let now = Instant::now();
        if now > self.window_began + WINDOW {
            self.window_began = now;
            self.writes = 0;
        }
        self.writes += 1;
        if self.writes == WRITES_PER_WINDOW {
            self.writes = 0;
            self.pause = Some(Box::pin(sleep(WINDOW)));
        }
    }

    pub fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if let Some(pause) = &mut self.pause {
            ready!(pause.as_mut().poll(cx));
            self.pause = None;
        }
        Poll::Ready(())
    }
}
