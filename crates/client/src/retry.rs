//! When a failed call is made again, and after how long.

use std::time::Duration;

use a2ax_proto::ErrorKind;
use http::StatusCode;

use crate::{
    Backoff, Error, Notice,
    rt::{self, Instant},
};

/// The longest wait between the tries of a send that is in doubt.
const SLOWEST_PURSUIT: Duration = Duration::from_secs(2);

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

/// How long a call is kept up, beside the number of its retries. A watch puts this in its send's context.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Persistence {
    /// For its retries.
    #[default]
    Retries,
    /// An idempotent call that may have run is repeated for this long, to learn its outcome.
    InDoubtFor(Duration),
    /// For its retries, but HTTP 429 ends it at once, because its caller has a queue to wait in.
    UntilBusy,
}

/// A try that may have run, and when the first such try failed.
struct Doubt {
    error: Error,
    since: Instant,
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
        persistence: Persistence,
        notify: &(dyn Fn(&Notice) + Send + Sync),
        call: impl Fn() -> F,
    ) -> Result<T, Error> {
        let mut backoff = Backoff::doubling(self.first_delay, self.max_delay);
        let mut attempt = 0;
        let mut doubt: Option<Doubt> = None;
        loop {
            attempt += 1;
            let error = match call().await {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            if error.may_have_run() {
                let since = doubt.map_or_else(Instant::now, |earlier| earlier.since);
                doubt = Some(Doubt { error: error.clone(), since });
            }
            let is_busy = matches!(&error, Error::Http(failure) if failure.status == StatusCode::TOO_MANY_REQUESTS);
            let delay = match (persistence, &doubt) {
                (Persistence::UntilBusy, None) if is_busy => None,
                (Persistence::InDoubtFor(patience), Some(doubt)) if idempotent == Idempotent::Yes => {
                    self.delay_in_doubt(&error, patience.saturating_sub(doubt.since.elapsed()), &mut backoff)
                }
                _ => self.delay_after(attempt, &error, idempotent, &mut backoff),
            };
            let Some(delay) = delay else {
                // "Could not connect" would claim that nothing ran, when an earlier try may have.
                let hides_the_doubt = match persistence {
                    Persistence::Retries => error.is_transient(),
                    _ => error.is_transient() || !matches!(error, Error::Refused(_)),
                };
                // So would a refused credential, which may have been good for the earlier try.
                let is_shut_out =
                    matches!(error.kind(), Some(ErrorKind::Unauthenticated | ErrorKind::PermissionDenied));
                return match doubt {
                    Some(doubt) if hides_the_doubt || is_shut_out => Err(doubt.error),
                    _ => Err(error),
                };
            };
            notify(&Notice::Retrying { attempt, delay, error });
            rt::sleep(delay).await;
        }
    }

    /// A proxy answers 404 while the agent behind it is being replaced, so that is waited out too.
    fn delay_in_doubt(&self, error: &Error, time_left: Duration, backoff: &mut Backoff) -> Option<Duration> {
        let is_unrouted = matches!(error, Error::Http(_)) && error.kind() == Some(ErrorKind::MethodNotFound);
        let may_pass = is_unrouted || (error.is_transient() && !matches!(error, Error::TimedOut(_)));
        if self.retries == 0 || !may_pass || time_left.is_zero() {
            return None;
        }
        let delay = backoff.next_delay().min(SLOWEST_PURSUIT).min(time_left);
        let asked_for = error.retry_after().unwrap_or_default();
        (asked_for <= time_left).then_some(delay.max(asked_for))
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
        let delay = jittered.max(error.retry_after().unwrap_or_default());
        (delay <= self.max_delay).then_some(delay)
    }
}
