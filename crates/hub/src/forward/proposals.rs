//! Makes runs that open the same conversation at once agree on its address and its session.
//!
//! Neither can find those in the other's checkpoint, because neither has saved one yet.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;

/// What runs have proposed, by a key for their conversation.
#[derive(Debug)]
pub(super) struct Proposals<T>(Mutex<HashMap<String, Weak<T>>>);

impl<T> Default for Proposals<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Proposals<T> {
    /// The first proposal for this conversation that some run still holds and that `will_do`, or else this one.
    pub fn agree(&self, key: String, proposed: T, will_do: impl FnOnce(&T) -> bool) -> Arc<T> {
        let mut proposals = self.0.lock();
        if let Some(first) = proposals.get(&key).and_then(Weak::upgrade)
            && will_do(&first)
        {
            return first;
        }
        proposals.retain(|_, held| held.strong_count() > 0);
        let proposed = Arc::new(proposed);
        proposals.insert(key, Arc::downgrade(&proposed));
        proposed
    }
}
