//! The client as one watch uses it, with the watch's options applied.

use std::time::Duration;

use a2ax_proto::{GetTask, Task};

use super::{WatchOptions, quirks};
use crate::{Client, Error, Notice, net::Pulse, retry::Persistence, transport::Route};

pub(super) struct Calls {
    pub client: Client,
    /// Beats whenever a reply to one of these calls brings bytes.
    pub pulse: Pulse,
    pub max_silence: Duration,
    streaming: Option<bool>,
    history_length: Option<u32>,
}

impl Calls {
    pub fn new(client: Client, options: &WatchOptions) -> Self {
        let pulse = Pulse::default();
        let persistence =
            if options.waits_to_send { Persistence::InDoubtFor(options.patience) } else { Persistence::UntilBusy };
        let client = client.with_context(|context| {
            context.values.insert(pulse.clone());
            context.values.insert(persistence);
        });
        Self {
            client,
            pulse,
            max_silence: options.max_silence,
            streaming: options.streaming,
            history_length: options.history_length,
        }
    }

    pub async fn read(&self, task_id: &str) -> Result<Task, Error> {
        let route = self.client.transport.route().await?;
        self.read_on(&route, task_id).await
    }

    /// Reads a task, for a caller that has looked the route up already.
    pub async fn read_on(&self, route: &Route, task_id: &str) -> Result<Task, Error> {
        self.read_recent(route, task_id, None).await
    }

    /// Reads a task with this much history, or else with as much as the options say.
    pub async fn read_recent(&self, route: &Route, task_id: &str, length: Option<u32>) -> Result<Task, Error> {
        let history_length = length.or(self.history_length).or(quirks::whole_history_length(route.codec().version()));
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
