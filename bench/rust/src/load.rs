//! A closed loop of callers. It ends at the first wrong reply.

use std::{
    cell::{Cell, RefCell},
    time::{Duration, Instant},
};

use crate::{Error, argument};

/// The first four arguments of every load generator: `ADDRESS CALLERS SECONDS CALLS`.
pub struct Load {
    pub address: String,
    callers: usize,
    time: Duration,
    calls: usize,
}

impl Load {
    pub fn from_arguments() -> Result<Self, Error> {
        Ok(Self {
            address: argument(1)?,
            callers: argument(2)?.parse()?,
            time: Duration::try_from_secs_f64(argument(3)?.parse()?)?,
            calls: argument(4)?.parse()?,
        })
    }

    /// Gives each call a text of its own to have echoed, until the time or the calls run out, and
    /// prints the count and the latencies as JSON.
    pub async fn run<C>(
        &self,
        connect: impl AsyncFn() -> Result<C, Error>,
        call: impl AsyncFn(&mut C, &str) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (started, sent, latencies) = (Instant::now(), Cell::new(0), RefCell::new(Vec::new()));
        let caller = async || {
            let mut connection = connect().await?;
            while sent.get() < self.calls && started.elapsed() < self.time {
                let text = format!("hello-{:010}-{:015}", std::process::id(), sent.replace(sent.get() + 1));
                let asked = Instant::now();
                call(&mut connection, &text).await?;
                latencies.borrow_mut().push(asked.elapsed());
            }
            Ok::<_, Error>(())
        };
        futures::future::try_join_all((0..self.callers).map(|_| caller())).await?;

        let (seconds, mut latencies) = (started.elapsed().as_secs_f64(), latencies.take());
        latencies.sort_unstable();
        let [p50, p99] = [50, 99].map(|rank| latencies.get(latencies.len() * rank / 100).map(Duration::as_secs_f64));
        println!("{}", serde_json::json!({ "calls": latencies.len(), "seconds": seconds, "p50": p50, "p99": p99 }));
        Ok(())
    }
}
