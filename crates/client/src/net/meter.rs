//! Lets a client's owner bound the memory of the replies that many calls read at once.

use std::{sync::Arc, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};

use super::Pulse;
use crate::{Client, rt};

const BEAT_EVERY: Duration = Duration::from_secs(1);

/// Is asked before each piece of a reply is kept, and applies backpressure by waiting. One serves one
/// call or watch at a time.
pub trait ReplyMeter: Send + Sync {
    /// Resolves once there is room for this many bytes more.
    fn add(&self, bytes: usize) -> BoxFuture<'_, ()>;

    /// All that was read so far has been handed on: another call begins, or a watch is asked for more.
    fn clear(&self);
}

/// How a call's context carries its meter.
#[derive(Clone)]
pub(crate) struct Meter(pub Arc<dyn ReplyMeter>);

impl Meter {
    /// The wait is not the agent's silence, so `pulse` beats meanwhile.
    pub async fn add(&self, bytes: usize, pulse: Option<&Pulse>) {
        let mut room = self.0.add(bytes);
        if (&mut room).now_or_never().is_some() {
            return;
        }
        while Box::pin(rt::timeout(BEAT_EVERY, &mut room)).await.is_err() {
            if let Some(pulse) = pulse {
                pulse.beat();
            }
        }
    }
}

impl Client {
    /// The same client, which reads replies only as fast as `meter` allows.
    #[must_use]
    pub fn metered(&self, meter: Arc<dyn ReplyMeter>) -> Self {
        self.with_context(|context| {
            context.values.insert(Meter(meter));
        })
    }
}
