//! Counts what the hub reads from an upstream toward the server's memory for output.

use std::sync::Arc;

use a2ax_client::net::ReplyMeter;
use a2ax_server::OutputRoom;
use futures_util::future::BoxFuture;

pub(super) type Meter = Arc<dyn ReplyMeter>;

pub(super) fn meter(room: OutputRoom) -> Meter {
    Arc::new(Room(room))
}

struct Room(OutputRoom);

impl ReplyMeter for Room {
    fn add(&self, bytes: usize) -> BoxFuture<'_, ()> {
        Box::pin(self.0.add(bytes))
    }

    fn clear(&self) {
        self.0.clear();
    }
}
