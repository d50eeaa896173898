//! Lets a client's owner bound the memory of the replies that many calls read at once.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::{FutureExt, future::BoxFuture};

use super::Pulse;
use crate::{Client, rt};

const BEAT_EVERY: Duration = Duration::from_secs(1);
const LARGE_EVENT_BYTES: usize = 256 << 10;

/// Is asked before each piece of a reply is kept, and applies backpressure by waiting. One serves one
/// call or watch at a time.
pub trait ReplyMeter: Send + Sync {
    /// Resolves once there is room for this many bytes more.
    fn add(&self, bytes: usize) -> BoxFuture<'_, ()>;

    /// All that was read so far has been handed on: another call begins, or a watch is asked for more.
    fn clear(&self);
}

/// How a call's context carries its meter. Clones are the same one.
#[derive(Clone)]
pub(crate) struct Meter(Arc<Metering>);

struct Metering {
    meter: Arc<dyn ReplyMeter>,
    /// The bytes since it was last cleared.
    bytes: AtomicUsize,
    is_waiting: AtomicBool,
}

impl Meter {
    /// The wait is not the agent's silence, so `pulse` beats meanwhile.
    pub async fn add(&self, bytes: usize, pulse: Option<&Pulse>) {
        self.0.bytes.fetch_add(bytes, Relaxed);
        let mut room = self.0.meter.add(bytes);
        if (&mut room).now_or_never().is_some() {
            return;
        }
        self.0.is_waiting.store(true, Relaxed);
        while Box::pin(rt::timeout(BEAT_EVERY, &mut room)).await.is_err() {
            if let Some(pulse) = pulse {
                pulse.beat();
            }
        }
        self.0.is_waiting.store(false, Relaxed);
    }

    pub fn clear(&self) {
        self.0.bytes.store(0, Relaxed);
        self.0.is_waiting.store(false, Relaxed);
        self.0.meter.clear();
    }

    pub fn bytes(&self) -> usize {
        self.0.bytes.load(Relaxed)
    }

    /// Whether a large event is waiting for room, or has grown since the meter stood at `earlier` bytes.
    pub fn is_inside_large_event(&self, earlier: usize) -> bool {
        self.0.is_waiting.load(Relaxed) || self.bytes() > earlier.max(LARGE_EVENT_BYTES)
    }
}

impl Client {
    /// The same client, which reads replies only as fast as `meter` allows.
    #[must_use]
    pub fn metered(&self, meter: Arc<dyn ReplyMeter>) -> Self {
        let metering = Metering { meter, bytes: AtomicUsize::new(0), is_waiting: AtomicBool::new(false) };
        self.with_context(|context| {
            context.values.insert(Meter(Arc::new(metering)));
        })
    }
}
