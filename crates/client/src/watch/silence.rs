//! Tells a frozen agent from a slow one, while a send waits for its first event.
//!
//! No task is known yet, so the agent is asked for one that does not exist. Any answer shows that it is alive.
//! Once there is a task, the machine does the same with reads of it.

use std::{pin::pin, time::Duration};

use a2ax_proto::{Context, GetTask, Request, Service, new_id};
use futures_util::{
    FutureExt,
    future::{Either, select},
};

use super::calls::Calls;
use crate::{
    Error,
    rt::{self, Instant},
    transport::TransportService,
};

/// An agent is asked this many times within the limit on its silence, and no more than once a second.
const PROBES: u32 = 4;
const QUICKEST_PROBE: Duration = Duration::from_secs(1);

impl Calls {
    /// Waits for `send`, unless the agent gives no sign of life for all of `max_silence`.
    pub(super) async fn unless_frozen<T>(&self, send: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        match select(pin!(send), pin!(self.until_frozen())).await {
            Either::Left((result, _)) => result,
            Either::Right(((), _)) => Err(Error::TimedOut(self.max_silence)),
        }
    }

    async fn until_frozen(&self) {
        let interval = (self.max_silence / PROBES).max(QUICKEST_PROBE);
        // Silence counts from the first probe that fails, since the agent may have been well until just before it.
        let mut silent_since = None;
        loop {
            rt::sleep(interval).await;
            let asked_at = Instant::now();
            if self.pulse.take() || self.answers_a_probe().boxed().await || self.pulse.take() {
                silent_since = None;
            } else if silent_since.get_or_insert(asked_at).elapsed() >= self.max_silence {
                return;
            }
        }
    }

    async fn answers_a_probe(&self) -> bool {
        // It goes past the interceptors, one of which might pay for it.
        let agent = TransportService(self.client.transport.clone());
        let request = Request::GetTask(GetTask { id: new_id(), history_length: Some(0) });
        let failure = match agent.call(Context::clone(&self.client.context), request).await.err() {
            // Agno cannot be asked for a task without a context id.
            Some(Error::Setting(_) | Error::Unsendable(_)) => self.client.refresh_card().await.err(),
            failure => failure,
        };
        !failure.is_some_and(|error| error.is_silence())
    }
}
