//! Two messages may open one conversation at once, each before the other has saved its link. They
//! must still agree on the conversation's session.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use a2ax_client::locate::Session;
use parking_lot::Mutex;

/// The sessions that running turns have proposed, by their conversations' keys.
#[derive(Debug, Default)]
pub(super) struct SessionProposals(Mutex<HashMap<String, Weak<Session>>>);

impl SessionProposals {
    /// The first proposal for this conversation that some turn still holds, or else this one.
    pub fn agree(&self, context_key: String, proposed: Session) -> Arc<Session> {
        let mut held = self.0.lock();
        if let Some(first) = held.get(&context_key).and_then(Weak::upgrade) {
            return first;
        }
        held.retain(|_, session| session.strong_count() > 0);
        let proposed = Arc::new(proposed);
        held.insert(context_key, Arc::downgrade(&proposed));
        proposed
    }
}
