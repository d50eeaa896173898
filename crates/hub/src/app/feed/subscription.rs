//! One topic of a feed: where its value comes from, and what the reader has of it.

use a2ax_proto::{ErrorKind, ProtocolError};
use futures_util::FutureExt;
use serde_json::{Value, json};

use super::pace::Pace;
use crate::{
    Hub, HubUser,
    app::{
        board::Board,
        conversations::Conversations,
        figures, overview,
        search::Search,
        task_topic::{TaskName, TaskTopic},
        thread::Thread,
        wire::{Entry, FiguresFilter, Problem, Topic},
    },
};

pub(super) struct Subscription {
    pub pace: Pace,
    source: Source,
    /// The [`Entry`] that the reader has, as JSON. It is null before the first refresh.
    entry: Value,
}

enum Source {
    Session,
    Agents,
    Queues,
    Board(Board),
    Search(Box<Search>),
    Conversations(Conversations),
    Thread(Box<Thread>),
    Figures(FiguresFilter),
    Task(Box<TaskTopic>),
    Approvals,
    Audit { before: Option<u64> },
    Timeline,
}

impl Subscription {
    pub fn new(topic: Topic) -> Self {
        let source = match topic {
            Topic::Session => Source::Session,
            Topic::Agents => Source::Agents,
            Topic::Queues => Source::Queues,
            Topic::Board(filter) => Source::Board(Board::new(filter)),
            Topic::Search(filter) => Source::Search(Box::new(Search::new(filter))),
            Topic::Conversations(filter) => Source::Conversations(Conversations::new(filter)),
            Topic::Conversation(name) => Source::Thread(Box::new(Thread::new(name))),
            Topic::Figures(filter) => Source::Figures(filter),
            Topic::Task { agent, task_id } => Source::Task(Box::new(TaskTopic::new(TaskName::Task { agent, task_id }))),
            Topic::Approval { id } => Source::Task(Box::new(TaskTopic::new(TaskName::Approval { id }))),
            Topic::Approvals => Source::Approvals,
            Topic::Audit { before } => Source::Audit { before },
            Topic::Timeline => Source::Timeline,
        };
        Self { pace: Pace::default(), source, entry: Value::Null }
    }

    pub fn entry(&self) -> &Value {
        &self.entry
    }

    /// The tasks whose logs it follows.
    pub fn tasks(&mut self) -> Vec<&mut TaskTopic> {
        match &mut self.source {
            Source::Task(task) => vec![task],
            Source::Thread(thread) => thread.tasks().collect(),
            _ => Vec::new(),
        }
    }

    /// Whether the topic is known to have changed without reading it, as only one with tasks can be.
    pub fn has_changed(&mut self) -> bool {
        self.tasks().into_iter().any(|task| task.changed().now_or_never().is_some())
    }

    /// Reads the topic again, and gives the entry that this replaces. `None` if nothing has changed.
    ///
    /// `task_bytes` is the size of the tasks that come before this topic in the feed.
    pub async fn refresh(&mut self, hub: &Hub, user: &HubUser, task_bytes: usize) -> Option<Value> {
        let (data, error) = match self.source.read(hub, user, task_bytes).await.transpose()? {
            Ok(data) => (data, None),
            // A page goes on showing the old data while the store is down.
            Err(error) if error.kind == ErrorKind::Unavailable => (self.entry["data"].clone(), Some(error)),
            Err(error) => (Value::Null, Some(error)),
        };
        // The data is moved in afterwards, since `json!` would copy it.
        let mut entry = json!(Entry::<()> { data: None, error: error.as_ref().map(Problem::from) });
        entry["data"] = data;
        Some(std::mem::replace(&mut self.entry, entry))
    }
}

impl Source {
    /// `None` if the value is known not to have changed.
    async fn read(&mut self, hub: &Hub, user: &HubUser, task_bytes: usize) -> Result<Option<Value>, ProtocolError> {
        Ok(Some(match self {
            Self::Session => json!(overview::session(user)),
            Self::Agents => json!(overview::agents(hub, user)),
            Self::Queues => json!(overview::queues(hub, user).await?),
            Self::Board(board) => json!(board.page(hub, user).await?),
            Self::Search(search) => json!(search.page(hub, user).await?),
            Self::Conversations(conversations) => json!(conversations.page(hub, user).await?),
            Self::Thread(thread) => json!(thread.read(hub, user, task_bytes).await?),
            Self::Figures(filter) => json!(figures::read(hub, user, filter).await?),
            Self::Task(task) => return Ok(task.read_if_changed(hub, user, task_bytes).await?.map(|task| json!(task))),
            Self::Approvals => json!(overview::approvals(hub, user).await?),
            Self::Audit { before } => json!(overview::audit(hub, user, *before).await?),
            Self::Timeline => json!(overview::timeline(hub, user)?),
        }))
    }
}
