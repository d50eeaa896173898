//! The clock and the executor.
//!
//! The client and the fleet read the time, wait and spawn only through this module, and reach the
//! network only through [`Http`](crate::net::Http). The port to WebAssembly replaces those two.
//!
//! This implementation is Tokio's, so it follows Tokio's paused clock in tests. Waiting and
//! spawning panic outside a Tokio runtime.
//!
//! # Examples
//!
//! ```
//! use std::time::Duration;
//!
//! use a2ax_client::rt;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() {
//! let mut slow = rt::spawn(rt::sleep(Duration::from_secs(3600)));
//! assert!(rt::timeout(Duration::from_millis(1), &mut slow).await.is_err());
//! slow.abort();
//! assert!(slow.await.is_err());
//! # }
//! ```

use std::{
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use futures_util::TryFutureExt;
/// A reading of the monotonic clock. `Instant::now()` takes one.
#[doc(no_inline)]
pub use tokio::time::Instant;

/// Waits for `duration`, counted from this call.
pub fn sleep(duration: Duration) -> impl Future<Output = ()> + Send {
    tokio::time::sleep(duration)
}

/// Waits until `deadline`.
pub fn sleep_until(deadline: Instant) -> impl Future<Output = ()> + Send {
    tokio::time::sleep_until(deadline)
}

/// Runs `future` for at most `limit`, counted from this call. `Duration::MAX` means no limit.
///
/// # Errors
///
/// [`Elapsed`] if the time runs out first. A future that is ready at once wins even with a limit of zero.
pub fn timeout<F: Future>(limit: Duration, future: F) -> impl Future<Output = Result<F::Output, Elapsed>> {
    tokio::time::timeout(limit, future).map_err(|_| Elapsed)
}

/// The time limit of [`timeout`] ran out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the time limit ran out")]
#[non_exhaustive]
pub struct Elapsed;

/// Runs `future` in the background, on the current runtime.
pub fn spawn<T: Send + 'static>(future: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
    JoinHandle(tokio::spawn(future))
}

/// A runtime, captured so that code outside it can spawn on it: another thread, or a destructor.
#[derive(Clone, Debug)]
pub struct Runtime(tokio::runtime::Handle);

impl Runtime {
    /// The runtime that the caller is in, if there is one.
    pub fn current() -> Option<Self> {
        tokio::runtime::Handle::try_current().ok().map(Self)
    }

    /// Runs `future` in the background. If the runtime has shut down, the future is dropped.
    pub fn spawn<T: Send + 'static>(&self, future: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
        JoinHandle(self.0.spawn(future))
    }
}

/// A spawned future. Awaiting the handle gives its output, and dropping the handle leaves it running.
#[derive(Debug)]
pub struct JoinHandle<T>(tokio::task::JoinHandle<T>);

impl<T> JoinHandle<T> {
    /// Drops the spawned future the next time that it waits. This does nothing once it has finished.
    pub fn abort(&self) {
        self.0.abort();
    }
}

impl<T> Future for JoinHandle<T> {
    type Output = Result<T, JoinError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.0).poll(context).map_err(JoinError)
    }
}

/// A spawned future gave no output: it panicked or was aborted, or its runtime shut down.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct JoinError(tokio::task::JoinError);
