//! Counts each caller's request rate, and the bytes in buffered requests and replies, against the [`Limits`].

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use a2ax_proto::{ErrorKind, ProtocolError};
use bytes::Bytes;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{Limits, Principal, slices::SLICE_BYTES};

const SECOND: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Quotas {
    /// For each caller, the time at which their token bucket will be full again.
    rates: Mutex<HashMap<Arc<str>, Instant>>,
    request_bytes: Arc<AtomicUsize>,
    reply_bytes: Arc<AtomicUsize>,
}

/// A body's part of [`Limits::total_request_bytes`] or [`Limits::total_reply_bytes`], until it is dropped.
pub(crate) struct ByteReservation {
    total: Arc<AtomicUsize>,
    bytes: usize,
}

/// A reply that gives its reservation back when the connection has let go of its bytes.
struct ReservedReply {
    bytes: Vec<u8>,
    _reservation: ByteReservation,
}

impl AsRef<[u8]> for ReservedReply {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

pub(crate) fn rate_limited(why: String) -> ProtocolError {
    ProtocolError::new(ErrorKind::RateLimited, format!("{why}; try again shortly"))
}

impl Quotas {
    /// Counts a request toward its caller's rate. A caller may use a whole second's allowance in a burst.
    pub fn count_request(&self, limits: &Limits, caller: &Principal) -> Result<(), ProtocolError> {
        let Some(rate) = limits.requests_per_second else { return Ok(()) };
        let now = Instant::now();
        let mut rates = self.rates.lock();
        let full_at = rates.entry(caller.id.clone()).or_insert(now);
        let next = now.max(*full_at) + SECOND / rate;
        if next > now + SECOND {
            return Err(rate_limited(format!("you are over the limit of {rate} requests a second")));
        }
        *full_at = next;
        Ok(())
    }

    /// An empty reservation for a request's body, to be grown as the body arrives.
    pub fn reserve_request(&self) -> ByteReservation {
        ByteReservation { total: self.request_bytes.clone(), bytes: 0 }
    }

    /// Counts a large reply for as long as its bytes live. A reply on its own always fits, so that no
    /// task is too large to read. The refusal is not a 429, which would say that nothing has run.
    pub fn reserve_reply(&self, limits: &Limits, bytes: Vec<u8>) -> Result<Bytes, ProtocolError> {
        if bytes.len() <= SLICE_BYTES {
            return Ok(bytes.into());
        }
        let limit = limits.total_reply_bytes;
        let others = self.reply_bytes.fetch_add(bytes.len(), Relaxed);
        let reservation = ByteReservation { total: self.reply_bytes.clone(), bytes: bytes.len() };
        if others > 0 && others + bytes.len() > limit {
            let why =
                format!("this server has reached the limit of {limit} bytes in replies at once; try again shortly");
            return Err(ProtocolError::new(ErrorKind::Unavailable, why));
        }
        Ok(Bytes::from_owner(ReservedReply { bytes, _reservation: reservation }))
    }

    /// Forgets the callers whose bucket is full.
    pub fn sweep(&self) {
        let now = Instant::now();
        self.rates.lock().retain(|_, full_at| *full_at > now);
    }
}

impl ByteReservation {
    pub fn grow_to(&mut self, bytes: usize, limits: &Limits) -> Result<(), ProtocolError> {
        let more = bytes - self.bytes;
        self.bytes = bytes;
        let limit = limits.total_request_bytes;
        if self.total.fetch_add(more, Relaxed) + more > limit {
            let why = format!("this server has reached the limit of {limit} bytes in requests at once");
            return Err(rate_limited(why));
        }
        Ok(())
    }
}

impl Drop for ByteReservation {
    fn drop(&mut self) {
        self.total.fetch_sub(self.bytes, Relaxed);
    }
}
