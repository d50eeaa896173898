//! Request coalescing: concurrent callers share one fetch.

use std::sync::atomic::{AtomicU64, Ordering};

/// Lets callers who arrive while a fetch is under way share its result, a failure included.
pub(crate) struct SingleFlight<T> {
    finished: AtomicU64,
    last: tokio::sync::Mutex<Option<T>>,
}

impl<T: Clone> SingleFlight<T> {
    pub fn new() -> Self {
        Self { finished: AtomicU64::new(0), last: tokio::sync::Mutex::new(None) }
    }

    /// If the fetching caller is dropped, the next in line fetches.
    pub async fn run(&self, fetch: impl Future<Output = T>) -> T {
        let finished_before = self.finished.load(Ordering::Acquire);
        let mut last = self.last.lock().await;
        let finished_meanwhile = self.finished.load(Ordering::Acquire) != finished_before;
        if finished_meanwhile && let Some(shared) = &*last {
            return shared.clone();
        }
        let result = last.insert(fetch.await).clone();
        self.finished.fetch_add(1, Ordering::Release);
        result
    }
}
