//! What an agent answers when it does not stream.

use serde::ser::SerializeMap;

use crate::{
    AgentCard, Fields, Message, Part, PushConfig, Task,
    wire::{Members, WriteObject, reads, reads_through, serde_as_v1},
};

/// The answer to an operation that does not stream.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Response {
    /// From a send, a get or a cancel.
    Task(Task),
    /// From a send that the agent answered without a task.
    Message(Message),
    /// From listing tasks.
    Tasks(TaskPage),
    /// From creating or getting a push config.
    PushConfig(PushConfig),
    /// From listing push configs.
    PushConfigs(PushConfigPage),
    /// From getting the extended card.
    Card(Box<AgentCard>),
    /// From deleting a push config.
    Empty,
}

/// One page of tasks, newest status first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TaskPage {
    /// The tasks.
    pub tasks: Vec<Task>,
    /// Asks for the next page. Unset on the last.
    pub next_page_token: Option<String>,
    /// The page size that the agent used.
    pub page_size: u32,
    /// How many tasks match, on all pages.
    pub total_size: u32,
}

/// One page of a task's push configs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PushConfigPage {
    /// The configs.
    pub configs: Vec<PushConfig>,
    /// Asks for the next page. Unset on the last.
    pub next_page_token: Option<String>,
}

impl Response {
    /// Visits every part that it holds.
    pub fn for_each_part(&mut self, visit: &mut impl FnMut(&mut Part)) {
        match self {
            Self::Task(task) => task.for_each_part(visit),
            Self::Message(message) => message.for_each_part(visit),
            Self::Tasks(page) => {
                for task in &mut page.tasks {
                    task.for_each_part(visit);
                }
            }
            _ => {}
        }
    }
}

/// A page of tasks or of push configs, as read.
#[derive(Default)]
struct PageMembers {
    tasks: Option<Vec<Task>>,
    configs: Option<Vec<PushConfig>>,
    next_page_token: Option<String>,
    page_size: u32,
    total_size: u32,
    extra: Fields,
}

reads!(PageMembers, "a page" {
    tasks: "tasks",
    configs: "configs",
    next_page_token: "nextPageToken" | "next_page_token",
    page_size: "pageSize" | "page_size",
    total_size: "totalSize" | "total_size",
    ..extra
});

/// ProtoJSON omits an empty list, so a missing list means an empty page. If the object has unknown
/// members instead, it is probably not a page at all.
fn items<T>(list: Option<Vec<T>>, extra: &Fields) -> Result<Vec<T>, &'static str> {
    match list {
        Some(list) => Ok(list),
        None if extra.is_empty() => Ok(Vec::new()),
        None => Err("not a page of results"),
    }
}

impl TryFrom<PageMembers> for TaskPage {
    type Error = &'static str;

    fn try_from(members: PageMembers) -> Result<Self, Self::Error> {
        let PageMembers { next_page_token, page_size, total_size, .. } = members;
        Ok(Self { tasks: items(members.tasks, &members.extra)?, next_page_token, page_size, total_size })
    }
}

impl TryFrom<PageMembers> for PushConfigPage {
    type Error = &'static str;

    fn try_from(members: PageMembers) -> Result<Self, Self::Error> {
        Ok(Self { configs: items(members.configs, &members.extra)?, next_page_token: members.next_page_token })
    }
}

reads_through!(TaskPage, PageMembers);
reads_through!(PushConfigPage, PageMembers);

impl WriteObject for TaskPage {
    fn write_members<M: SerializeMap>(&self, out: &mut Members<M>) -> Result<(), M::Error> {
        out.required("tasks", &self.tasks)?;
        out.required("nextPageToken", self.next_page_token.as_deref().unwrap_or_default())?;
        out.required("pageSize", &self.page_size)?;
        out.required("totalSize", &self.total_size)
    }
}

impl WriteObject for PushConfigPage {
    fn write_members<M: SerializeMap>(&self, out: &mut Members<M>) -> Result<(), M::Error> {
        out.required("configs", &self.configs)?;
        out.optional("nextPageToken", &self.next_page_token)
    }
}

serde_as_v1!(TaskPage, PushConfigPage);
