//! Works a value out again after changes, no more often than its cost allows.
//!
//! A task's view costs time in proportion to the whole task. Making one for each chunk would take quadratic time.

use std::time::Duration;

use a2ax_client::rt::{Instant, sleep_until};
use futures_util::{
    FutureExt, StreamExt,
    future::LocalBoxFuture,
    stream::{self, LocalBoxStream},
};

use crate::failure::Failure;

/// A screen shows nothing faster.
const SHORTEST_REST: Duration = Duration::from_millis(16);
const LONGEST_REST: Duration = Duration::from_secs(1);
/// The rest after a value is this many times as long as its making took.
const REST_FACTOR: u32 = 10;

type Changes = LocalBoxStream<'static, Result<(), Failure>>;
type Make = Box<dyn Fn() -> LocalBoxFuture<'static, String>>;

struct Pace {
    changes: stream::Fuse<Changes>,
    make: Make,
    last: Option<String>,
    rested_at: Instant,
    /// It ends the stream, once the value from before it has been given.
    failure: Option<Failure>,
}

/// What `make` gives after each run of `changes`, unless that is the same as before.
pub fn paced(changes: Changes, make: Make) -> LocalBoxStream<'static, Result<String, Failure>> {
    let pace = Pace { changes: changes.fuse(), make, last: None, rested_at: Instant::now(), failure: None };
    stream::try_unfold(pace, Pace::next).boxed_local()
}

impl Pace {
    async fn next(mut self) -> Result<Option<(String, Self)>, Failure> {
        loop {
            if let Some(failure) = self.failure.take() {
                return Err(failure);
            }
            let Some(change) = self.changes.next().await else { return Ok(None) };
            self.failure = change.err();
            sleep_until(self.rested_at).await;
            while let Some(change) = self.changes.next().now_or_never().flatten() {
                self.failure = self.failure.or(change.err());
            }
            let began = Instant::now();
            let value = (self.make)().await;
            self.rested_at = Instant::now() + (began.elapsed() * REST_FACTOR).clamp(SHORTEST_REST, LONGEST_REST);
            if self.last.as_ref() != Some(&value) {
                self.last = Some(value.clone());
                return Ok(Some((value, self)));
            }
        }
    }
}
