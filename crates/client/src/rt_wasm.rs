//! The clock and the executor in WebAssembly, which are JavaScript's. It has the items of `rt.rs`.
//!
//! There is one thread, so what belongs to JavaScript stays in a thread-local table, and the futures are `Send`.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    pin::{Pin, pin},
    task::{Context, Poll, Waker},
    time::Duration,
};

use futures_util::future::{AbortHandle, Either, abortable, select};
use tokio::sync::oneshot;
use wasm_bindgen::prelude::*;
/// A reading of the monotonic clock. `Instant::now()` takes one.
pub use web_time::Instant;

/// `setTimeout` takes a longer delay for none at all.
const LONGEST_TIMER_MILLIS: f64 = i32::MAX as f64;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_name = setTimeout)]
    fn set_timeout(callback: &Closure<dyn Fn()>, millis: f64) -> JsValue;
    #[wasm_bindgen(js_name = clearTimeout)]
    fn clear_timeout(timer: &JsValue);
}

/// A deadline, and a number that tells equal ones apart.
type SleepKey = (Instant, u64);

/// All sleeps share one JavaScript timer, since most are dropped long before they are due.
struct Timers {
    sleeping: BTreeMap<SleepKey, Waker>,
    last_number: u64,
    /// The timer, and when it fires.
    armed: Option<(JsValue, Instant)>,
    on_timer: Closure<dyn Fn()>,
}

thread_local! {
    static TIMERS: RefCell<Timers> = RefCell::new(Timers {
        sleeping: BTreeMap::new(),
        last_number: 0,
        armed: None,
        on_timer: Closure::new(wake_due),
    });
}

impl Timers {
    /// Makes the timer fire by the first deadline. Without any it is cleared, so that Node.js can exit.
    fn arm(&mut self) {
        let first = self.sleeping.first_key_value().map(|((deadline, _), _)| *deadline);
        if let (Some(first), Some((_, fires_at))) = (first, &self.armed)
            && *fires_at <= first
        {
            return;
        }
        if let Some((timer, _)) = self.armed.take() {
            clear_timeout(&timer);
        }
        if let Some(first) = first {
            let millis = first.saturating_duration_since(Instant::now()).as_secs_f64() * 1000.0;
            self.armed = Some((set_timeout(&self.on_timer, millis.ceil().min(LONGEST_TIMER_MILLIS)), first));
        }
    }
}

fn wake_due() {
    let due = TIMERS.with_borrow_mut(|timers| {
        let later = timers.sleeping.split_off(&(Instant::now(), u64::MAX));
        let due = std::mem::replace(&mut timers.sleeping, later);
        timers.armed = None;
        timers.arm();
        due
    });
    for waker in due.into_values() {
        waker.wake();
    }
}

struct Sleep {
    /// Unset if it is too far off for an `Instant`.
    deadline: Option<Instant>,
    /// Set once it is in the table.
    number: Option<u64>,
}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let Some(deadline) = self.deadline else { return Poll::Pending };
        if deadline <= Instant::now() {
            return Poll::Ready(());
        }
        // The waker is dropped outside the borrow, since that may drop a task and its own sleeps.
        let _replaced = TIMERS.with_borrow_mut(|timers| {
            timers.last_number += 1;
            let number = *self.number.get_or_insert(timers.last_number);
            let replaced = timers.sleeping.insert((deadline, number), context.waker().clone());
            timers.arm();
            replaced
        });
        Poll::Pending
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        let Some(key) = self.deadline.zip(self.number) else { return };
        let _removed = TIMERS.with_borrow_mut(|timers| {
            let removed = timers.sleeping.remove(&key);
            timers.arm();
            removed
        });
    }
}

/// Waits for `duration`, counted from this call.
pub fn sleep(duration: Duration) -> impl Future<Output = ()> + Send + Unpin {
    Sleep { deadline: Instant::now().checked_add(duration), number: None }
}

/// Waits until `deadline`.
pub fn sleep_until(deadline: Instant) -> impl Future<Output = ()> + Send {
    Sleep { deadline: Some(deadline), number: None }
}

/// Runs `future` for at most `limit`, counted from this call. `Duration::MAX` means no limit.
///
/// # Errors
///
/// [`Elapsed`] if the time runs out first. A future that is ready at once wins even with a limit of zero.
pub fn timeout<F: Future>(limit: Duration, future: F) -> impl Future<Output = Result<F::Output, Elapsed>> {
    let elapsed = sleep(limit);
    async move {
        match select(pin!(future), elapsed).await {
            Either::Left((output, _)) => Ok(output),
            Either::Right(_) => Err(Elapsed),
        }
    }
}

/// The time limit of [`timeout`] ran out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the time limit ran out")]
#[non_exhaustive]
pub struct Elapsed;

/// Runs `future` in the background.
pub fn spawn<T: Send + 'static>(future: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
    let (future, abort) = abortable(future);
    let (sender, output) = oneshot::channel();
    wasm_bindgen_futures::spawn_local(async move {
        if let Ok(value) = future.await {
            let _ = sender.send(value);
        }
    });
    JoinHandle { output, abort }
}

/// JavaScript's event loop.
#[derive(Clone, Debug)]
pub struct Runtime(());

impl Runtime {
    /// There always is one.
    pub fn current() -> Option<Self> {
        Some(Self(()))
    }

    /// Runs `future` in the background.
    pub fn spawn<T: Send + 'static>(&self, future: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
        spawn(future)
    }
}

/// A spawned future. Awaiting the handle gives its output, and dropping the handle leaves it running.
#[derive(Debug)]
pub struct JoinHandle<T> {
    output: oneshot::Receiver<T>,
    abort: AbortHandle,
}

impl<T> JoinHandle<T> {
    /// Drops the spawned future the next time that it waits. This does nothing once it has finished.
    pub fn abort(&self) {
        self.abort.abort();
    }
}

impl<T> Future for JoinHandle<T> {
    type Output = Result<T, JoinError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.output).poll(context).map_err(|_| JoinError(()))
    }
}

/// A spawned future gave no output, because it was aborted.
#[derive(Debug, thiserror::Error)]
#[error("the task was aborted")]
pub struct JoinError(());
