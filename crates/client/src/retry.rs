//! When a failed call is made again, and after how long.

use std::time::Duration;

use a2ax_proto::Timestamp;

use crate::{Backoff, Error, Notice, rt};

/// How failed calls are repeated. Reads are, and so are sends that provably did not run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Retry {
    /// How many more tries follow the first.
    pub retries: u32,
    /// The longest wait before the first retry. It doubles with each, and half of it is jitter.
    pub first_delay: Duration,
    /// The longest wait. If `Retry-After` asks for more, the call fails instead.
    pub max_delay: Duration,
    /// Also repeats sends that may have arrived, with the same message id. This is safe only if
    /// the agent takes that id as an idempotency key. It is always done for an agent whose card says so,
    /// if the id has 20 bytes or more.
    pub resend: bool,
}

/// Whether a call does no harm if the agent gets it twice.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Idempotent {
    Yes,
    /// It is repeated only if it provably did not run.
    No,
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

    /// Makes a call, and repeats it for as long as that is safe and may help.
    pub(crate) async fn run<T, F: Future<Output = Result<T, Error>>>(
        &self,
        idempotent: Idempotent,
        notify: &(dyn Fn(&Notice) + Send + Sync),
        call: impl Fn() -> F,
    ) -> Result<T, Error> {
        let mut backoff = Backoff::doubling(self.first_delay, self.max_delay);
        let mut attempt = 0;
        let mut may_have_run = None;
        loop {
            attempt += 1;
            let error = match call().await {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            let Some(delay) = self.delay_after(attempt, &error, idempotent, &mut backoff) else {
                // "Could not connect" would claim that nothing ran, when an earlier try may have.
                return match may_have_run {
                    Some(earlier) if error.is_transient() && !error.may_have_run() => Err(earlier),
                    _ => Err(error),
                };
            };
            if error.may_have_run() {
                may_have_run = Some(error.clone());
            }
            notify(&Notice::Retrying { attempt, delay, error });
            rt::sleep(delay).await;
        }
    }

    fn delay_after(
        &self,
        attempt: u32,
        error: &Error,
        idempotent: Idempotent,
        backoff: &mut Backoff,
    ) -> Option<Duration> {
        // Repeating a timeout would multiply the bound that the user set.
        let worth_it = error.is_transient() && !matches!(error, Error::TimedOut(_));
        let is_safe = idempotent == Idempotent::Yes || !error.may_have_run();
        if attempt > self.retries || !worth_it || !is_safe {
            return None;
        }
        let jittered = backoff.next_delay().mul_f64(0.5 + fastrand::f64() / 2.0);
        let delay = jittered.max(retry_after(error).unwrap_or_default());
        (delay <= self.max_delay).then_some(delay)
    }
}

/// The delay that the reply's `Retry-After` header asks for.
pub(crate) fn retry_after(error: &Error) -> Option<Duration> {
    let Error::Http(failure) = error else { return None };
    let value = failure.headers.get(http::header::RETRY_AFTER)?.to_str().ok()?.trim();
    if let Ok(seconds) = value.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let date = Timestamp::try_from(httpdate::parse_http_date(value).ok()?).ok()?;
    Duration::try_from(Timestamp::now().duration_until(date)).ok()
}
