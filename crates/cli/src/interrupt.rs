//! Ends a wait at Ctrl-C or at `--deadline`.

use std::{cell::OnceCell, time::Duration};

use crate::failure::{Exit, Failure};

/// Runs `work` until Ctrl-C or the deadline.
pub async fn bounded<T>(
    deadline: Option<Duration>,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    tokio::select! {
        biased;
        failure = interruption(deadline) => Err(failure),
        result = work => result,
    }
}

async fn interruption(deadline: Option<Duration>) -> Failure {
    tokio::select! {
        biased;
        Ok(()) = tokio::signal::ctrl_c() => Failure::new(Exit::Interrupted, "interrupted", "interrupted", ""),
        failure = deadline_passed(deadline) => failure,
    }
}

/// Waits for the deadline alone. Waiting for Ctrl-C too would install a handler, after which Ctrl-C no longer
/// ends the process while it reads standard input.
pub async fn deadline_passed(deadline: Option<Duration>) -> Failure {
    let limit = deadline.unwrap_or(Duration::MAX);
    tokio::time::sleep(limit).await;
    let message = format_args!("the deadline of {limit:?} has passed");
    Failure::new(Exit::TimedOut, "deadline", message, "allow more time with --deadline")
}

/// Tells a fleet when to stop waiting, and remembers whether that was Ctrl-C or the deadline.
#[derive(Default)]
pub struct Stop(OnceCell<Failure>);

impl Stop {
    pub async fn at(&self, deadline: Option<Duration>) {
        let why = interruption(deadline).await;
        self.0.get_or_init(|| why);
    }

    pub fn explain(&self, error: a2ax_fleet::Error) -> Failure {
        match (&error, self.0.get()) {
            (a2ax_fleet::Error::StoppedWaiting, Some(why)) => why.clone(),
            _ => error.into(),
        }
    }
}
