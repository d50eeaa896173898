//! Makes runs that open the same conversation at once agree on its session.
//!
//! Neither can find the session in the other's checkpoint, because neither has saved one yet.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use a2ax_client::locate::Session;
use parking_lot::Mutex;

/// The sessions that runs have proposed, by context key.
#[derive(Debug, Default)]
pub(super) struct SessionProposals(Mutex<HashMap<String, Weak<Session>>>);

impl SessionProposals {
    /// The first proposal for this conversation that some run still holds, or else this one.
    pub fn agree(&self, context_key: String, proposed: Session) -> Arc<Session> {
        let mut proposals = self.0.lock();
        if let Some(first) = proposals.get(&context_key).and_then(Weak::upgrade) {
            return first;
        }
        proposals.retain(|_, session| session.strong_count() > 0);
        let proposed = Arc::new(proposed);
        proposals.insert(context_key, Arc::downgrade(&proposed));
        proposed
    }
}
