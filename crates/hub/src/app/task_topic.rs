//! The topic of one task, which a feed follows through the task's log.

use std::future::pending;

use a2ax_proto::{ErrorKind, ProtocolError};
use a2ax_store::{LogNotifier, Seq};

use super::{task_view::TaskView, wire};
use crate::{Hub, HubUser};

/// A feed takes no further task once it holds this much.
const FEED_BYTES: usize = 32 << 20;

pub struct TaskTopic {
    name: TaskName,
    /// Unset until the task is found.
    open: Option<OpenTask>,
    /// The last entry that the reader has. Unset after an error, so that the next success is sent.
    sent_seq: Option<Seq>,
}

/// How a page names a task.
pub enum TaskName {
    Task { agent: String, task_id: String },
    Approval { id: String },
}

struct OpenTask {
    view: TaskView,
    notifier: LogNotifier,
}

impl TaskTopic {
    pub fn new(name: TaskName) -> Self {
        Self { name, open: None, sent_seq: None }
    }

    /// Resolves once the log is known to reach past what the reader has.
    pub async fn changed(&mut self) {
        match (&mut self.open, self.sent_seq) {
            (Some(open), Some(sent_seq)) => open.notifier.passed(sent_seq).await,
            _ => pending().await,
        }
    }

    /// About the bytes that it holds.
    pub fn size(&self) -> usize {
        self.open.as_ref().map_or(0, |open| open.view.snapshot().size)
    }

    /// The task, if it has changed since the last call. `task_bytes` is the size of the feed's tasks before it.
    pub async fn read_if_changed(
        &mut self,
        hub: &Hub,
        user: &HubUser,
        task_bytes: usize,
    ) -> Result<Option<wire::Task>, ProtocolError> {
        let previous_seq = self.sent_seq.take();
        if task_bytes > FEED_BYTES {
            self.open = None;
            let why = format!("this feed's other tasks pass the limit of {FEED_BYTES} bytes; watch fewer at once");
            return Err(ProtocolError::new(ErrorKind::TooLarge, why));
        }
        let OpenTask { view, .. } = match &mut self.open {
            Some(open) => open,
            unset => {
                let key = match &self.name {
                    TaskName::Task { agent, task_id } => hub.find_task(user, agent, task_id).await?,
                    TaskName::Approval { id } => hub.find_task_of_approval(user, id).await?,
                };
                let notifier = hub.store().watch(&key);
                unset.insert(OpenTask { view: TaskView::new(key), notifier })
            }
        };
        view.catch_up(&**hub.store()).await?;
        self.sent_seq = Some(view.snapshot().seq);
        if self.sent_seq == previous_seq {
            return Ok(None);
        }
        let prompt = if view.snapshot().task.status.state.is_paused() {
            hub.inbox(user.clone()).prompt((view.key().clone(), view.snapshot().clone()))
        } else {
            None
        };
        Ok(Some(view.to_wire(prompt.map(Into::into))))
    }
}
