//! Notes that bytes have come from an agent, even if they hold no event.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

/// Shared by a watch and the replies to its calls. A stream's keep-alives reach the watch in no other way.
#[derive(Clone, Default)]
pub(crate) struct Pulse(Arc<AtomicBool>);

impl Pulse {
    pub fn beat(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether anything has come since this was last asked.
    pub fn take(&self) -> bool {
        self.0.swap(false, Ordering::Relaxed)
    }
}
