//! The client as one watch uses it, with the watch's options applied.

use a2ax_proto::{GetTask, Task};

use super::{WatchOptions, quirks};
use crate::{Client, Error, Notice, transport::Route};

pub(super) struct Calls {
    pub client: Client,
    streaming: Option<bool>,
    history_length: Option<u32>,
}

impl Calls {
    pub fn new(client: Client, options: &WatchOptions) -> Self {
        Self { client, streaming: options.streaming, history_length: options.history_length }
    }

    pub async fn read(&self, task_id: &str) -> Result<Task, Error> {
        let route = self.client.transport.route().await?;
        self.read_on(&route, task_id).await
    }

    /// Reads a task, for a caller that has looked the route up already.
    pub async fn read_on(&self, route: &Route, task_id: &str) -> Result<Task, Error> {
        let history_length = self.history_length.or(quirks::whole_history_length(route.codec().version()));
        let task = self.client.get_task(GetTask { id: task_id.to_owned(), history_length }).await?;
        if task.id != task_id {
            return Err(Error::unexpected("it holds another task than was asked for"));
        }
        Ok(quirks::join_artifacts_by_id(task))
    }

    pub fn may_stream(&self, route: &Route) -> bool {
        self.streaming.unwrap_or_else(|| route.card().is_some_and(|card| card.capabilities.streaming))
    }

    pub async fn may_subscribe(&self) -> Result<bool, Error> {
        let route = self.client.transport.route().await?;
        Ok(self.may_stream(&route) && quirks::is_safe_to_subscribe(route.codec().version()))
    }

    pub fn notify(&self, notice: &Notice) {
        (self.client.transport.notify)(notice);
    }
}
