//! When a failed call is made again, and after how long.

use std::time::Duration;

use a2ax_proto::Timestamp;

use crate::{Backoff, Error, Notice, rt};

/// How failed calls are repeated. Reads are, and so are sends that provably did not run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Retry {
    /// How many more tries follow the first.
    pub retries: u32,
    /// The longest wait before the first retry. It doubles with each, and half of it is random.
    pub first_delay: Duration,
    /// The longest wait. If `Retry-After` asks for more, the call fails instead.
    pub max_delay: Duration,
    /// Also repeats sends that may have arrived, with the same message id. This is safe only if
    /// the agent ignores repeats; agents whose cards say so get it without asking, for ids of 20 bytes or more.
    pub resend: bool,
}

impl Default for Retry {
    fn default() -> Self {
        Self { retries: 3, first_delay: Duration::from_millis(200), max_delay: Duration::from_secs(30), resend: false }
    }
}

impl Retry {
    /// Every call is made once.
    pub fn never() -> Self {
        Self { retries: 0, ..Self::default() }
    }

    pub(crate) async fn run<T, F: Future<Output = Result<T, Error>>>(
        &self,
        repeatable: bool,
        notify: &(dyn Fn(&Notice) + Send + Sync),
        call: impl Fn() -> F,
    ) -> Result<T, Error> {
        let mut backoff = Backoff::doubling(self.first_delay, self.max_delay);
        let mut attempt = 0;
        let mut doubtful = None;
        loop {
            attempt += 1;
            let error = match call().await {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            let Some(delay) = self.delay_after(attempt, &error, repeatable, &mut backoff) else {
                // "Could not connect" would claim that nothing ran, when an earlier try may have.
                return Err(doubtful.filter(|_| error.is_transient() && !error.may_have_run()).unwrap_or(error));
            };
            if error.may_have_run() {
                doubtful = Some(error.clone());
            }
            notify(&Notice::Retrying { attempt, delay, error });
            rt::sleep(delay).await;
        }
    }

    fn delay_after(&self, attempt: u32, error: &Error, repeatable: bool, backoff: &mut Backoff) -> Option<Duration> {
        // Repeating a timeout would multiply the bound that the user set.
        let worth_it = error.is_transient() && !matches!(error, Error::TimedOut(_));
        if attempt > self.retries || !worth_it || (error.may_have_run() && !repeatable) {
            return None;
        }
        let jittered = backoff.next_delay().mul_f64(0.5 + fastrand::f64() / 2.0);
        let delay = jittered.max(retry_after(error).unwrap_or_default());
        (delay <= self.max_delay).then_some(delay)
    }
}

/// How long the agent asked to be left alone.
pub(crate) fn retry_after(error: &Error) -> Option<Duration> {
    let Error::Http(failure) = error else { return None };
    let value = failure.headers.get(http::header::RETRY_AFTER)?.to_str().ok()?.trim();
    if let Ok(seconds) = value.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let date = Timestamp::try_from(httpdate::parse_http_date(value).ok()?).ok()?;
    Duration::try_from(Timestamp::now().duration_until(date)).ok()
}
