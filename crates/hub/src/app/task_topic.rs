//! The topic of one task, which a feed follows through the task's log.

use std::{future::pending, time::Duration};

use a2ax_proto::{Content, ErrorKind, Part, ProtocolError};
use a2ax_server::Reader;
use a2ax_store::{LogNotifier, Seq, TaskKey};

use super::{task_view::TaskView, wire};
use crate::{Hub, HubUser};

/// A feed takes no further task once it holds this much.
const FEED_BYTES: usize = 32 << 20;
/// A larger task is kept only while it runs.
const KEPT_BYTES: usize = 256 << 10;
/// It is short, because the feed's other topics wait too. The next poll tries again.
const MEMORY_WAIT: Duration = Duration::from_secs(1);

pub struct TaskTopic {
    name: TaskName,
    /// Unset until the task is found.
    open: Option<OpenTask>,
    /// The last entry that the reader has. Unset after an error, so that the next success is sent.
    sent_seq: Option<Seq>,
}

/// How a page names a task.
pub enum TaskName {
    Task {
        agent: Option<String>,
        task_id: String,
    },
    Approval {
        id: String,
    },
    /// The user is known to have the right to see it.
    Checked(TaskKey),
}

struct OpenTask {
    view: TaskView,
    notifier: LogNotifier,
    reader: Reader,
    /// The task's size when it was last read.
    size: usize,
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
        self.open.as_ref().map_or(0, |open| open.size)
    }

    /// Whether a read would find nothing new in a log that ends at `seq`, and the feed still has room for the task.
    pub fn is_current(&self, seq: Seq, task_bytes: usize) -> bool {
        self.sent_seq >= Some(seq) && task_bytes <= FEED_BYTES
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
        let open = match &mut self.open {
            Some(open) => open,
            unset => {
                let key = match &self.name {
                    TaskName::Task { agent: Some(agent), task_id } => hub.find_task(user, agent, task_id).await?,
                    TaskName::Task { agent: None, task_id } => hub.find_task_by_id(user, task_id).await?,
                    TaskName::Checked(key) => key.clone(),
                    TaskName::Approval { id } => hub.find_task_of_approval(user, id).await?,
                };
                let notifier = hub.store().watch(&key);
                let reader = hub.server().reader(&user.caller.id).waiting(MEMORY_WAIT);
                unset.insert(OpenTask { view: TaskView::new(key), notifier, reader, size: 0 })
            }
        };
        if let Some(seq) = previous_seq
            && open.size > KEPT_BYTES
            && let Ok(None) = hub.store().read_within(open.view.key(), seq, 0).await
        {
            self.sent_seq = previous_seq;
            return Ok(None);
        }
        if let Err(error) = open.view.catch_up(&open.reader).await {
            open.forget_view();
            return Err(error);
        }
        let view = &open.view;
        open.size = view.snapshot().size;
        self.sent_seq = Some(view.snapshot().seq);
        if self.sent_seq == previous_seq {
            return Ok(None);
        }
        let state = view.snapshot().task.status.state;
        let prompt = if state.is_paused() {
            hub.inbox(user.clone()).prompt((view.key().clone(), view.snapshot().clone()))
        } else {
            None
        };
        let task = view.to_wire(prompt.map(Into::into));
        if state.is_settled() && open.size > KEPT_BYTES {
            open.forget_view();
        } else {
            // The other copies are gone, and a page may stay open for hours.
            open.reader.keep(open.size);
        }
        Ok(Some(task))
    }
}

impl OpenTask {
    /// Frees the view, to be read again when the task changes. The feed keeps what the page has, which is all but files.
    fn forget_view(&mut self) {
        let task = &self.view.snapshot().task;
        let in_messages = task.history.iter().chain(&task.status.message).flat_map(|message| &message.parts);
        let parts = in_messages.chain(task.artifacts.iter().flat_map(|artifact| &artifact.parts));
        let shown_bytes: usize = parts.filter(|part| !matches!(part.content, Content::Raw(_))).map(Part::size).sum();
        self.reader.keep(if shown_bytes > KEPT_BYTES { shown_bytes } else { 0 });
        self.view = TaskView::new(self.view.key().clone());
    }
}
