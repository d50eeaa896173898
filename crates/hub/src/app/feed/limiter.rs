//! Bounds the number of feeds that one caller has open.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use a2ax_proto::{ErrorKind, ProtocolError};
use parking_lot::Mutex;

const FEEDS_PER_CALLER: usize = 64;

/// A caller's permits are clones of one `Arc`, whose reference count is the number of their open feeds.
#[derive(Clone, Default)]
pub struct FeedLimiter(Arc<Mutex<HashMap<Arc<str>, Weak<()>>>>);

/// Counts as one open feed until it is dropped.
pub(super) struct FeedPermit {
    _counter: Arc<()>,
}

impl FeedLimiter {
    pub(super) fn acquire(&self, caller: &Arc<str>) -> Result<FeedPermit, ProtocolError> {
        let mut counters = self.0.lock();
        counters.retain(|_, counter| counter.strong_count() > 0);
        let counter = counters.get(caller).and_then(Weak::upgrade).unwrap_or_default();
        if Arc::strong_count(&counter) > FEEDS_PER_CALLER {
            let why = format!("a caller may have {FEEDS_PER_CALLER} feeds open; close some pages");
            return Err(ProtocolError::new(ErrorKind::RateLimited, why));
        }
        counters.insert(caller.clone(), Arc::downgrade(&counter));
        Ok(FeedPermit { _counter: counter })
    }
}
