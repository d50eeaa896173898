//! The topic of one conversation: a page of its turns, each of which the feed follows through its log.

use std::mem;

use a2ax_proto::{ErrorKind, ProtocolError};
use a2ax_store::{Exchange, Scope, TaskKey};

use super::{
    summaries::{Summaries, cut_to_page},
    task_topic::{TaskName, TaskTopic},
    wire::{self, ThreadName},
};
use crate::{Hub, HubUser, inbox::store_failure};

const DEFAULT_TURNS: usize = 20;
const MAX_TURNS: usize = 50;

pub struct Thread {
    name: ThreadName,
    /// Newest first.
    turns: Vec<Turn>,
    omitted: Summaries,
}

struct Turn {
    key: TaskKey,
    topic: TaskTopic,
    /// Unset while its agent has yet to take the message, and if the feed has no room for it.
    task: Option<wire::Task>,
}

impl Thread {
    pub fn new(name: ThreadName) -> Self {
        Self { name, turns: Vec::new(), omitted: Summaries::default() }
    }

    pub fn tasks(&mut self) -> impl Iterator<Item = &mut TaskTopic> {
        self.turns.iter_mut().map(|turn| &mut turn.topic)
    }

    /// `task_bytes` is the size of the feed's tasks before this topic.
    pub async fn read(
        &mut self,
        hub: &Hub,
        user: &HubUser,
        mut task_bytes: usize,
    ) -> Result<wire::Thread, ProtocolError> {
        // After a failure it starts anew, so that no turn keeps saying that it has changed.
        let mut known = mem::take(&mut self.turns);
        let name = &self.name;
        let caller = name.caller.as_deref().unwrap_or(&user.caller.id);
        let scope = Scope::new(&*name.agent, name.tenant.as_deref().unwrap_or_default(), caller);
        let (listed, older) = list(hub, user, &scope, name).await?;

        let mut turns = Vec::new();
        let mut omitted = Vec::new();
        for exchange in listed {
            let mut turn = match known.iter().position(|turn| turn.key == exchange.key) {
                Some(index) => known.swap_remove(index),
                None => Turn::new(exchange.key.clone()),
            };
            if !turn.topic.is_current(exchange.seq, task_bytes) {
                match turn.topic.read_if_changed(hub, user, task_bytes).await {
                    Ok(changed) => turn.task = changed.or(turn.task),
                    Err(error) if error.kind == ErrorKind::TaskNotFound => turn.task = None,
                    Err(error) if error.kind == ErrorKind::TooLarge => {
                        turn.task = None;
                        omitted.push(exchange);
                    }
                    Err(error) => return Err(error),
                }
            }
            task_bytes += turn.topic.size();
            turns.push(turn);
        }
        let omitted = self.omitted.rows(hub, user, omitted).await?;
        let tasks = Vec::from_iter(turns.iter().rev().filter_map(|turn| turn.task.clone()));
        self.turns = turns;
        Ok(wire::Thread {
            agent: name.agent.clone(),
            tenant: scope.tenant().map(str::to_owned),
            caller: scope.caller.to_string(),
            context_id: name.context_id.clone(),
            turns: tasks,
            omitted: omitted.into_iter().rev().flatten().map(|hit| hit.task).collect(),
            older,
            may_send: scope.caller == user.caller.id && user.may_see(&scope),
        })
    }
}

impl Turn {
    fn new(key: TaskKey) -> Self {
        Self { topic: TaskTopic::new(TaskName::Checked(key.clone())), key, task: None }
    }
}

/// The page's turns, and the cursor of the page before. Someone else's conversation looks like one that is empty.
async fn list(
    hub: &Hub,
    user: &HubUser,
    scope: &Scope,
    name: &ThreadName,
) -> Result<(Vec<Exchange>, Option<String>), ProtocolError> {
    if !user.may_see(scope) {
        return Ok((Vec::new(), None));
    }
    let limit = name.limit.unwrap_or(DEFAULT_TURNS).clamp(1, MAX_TURNS);
    let mut turns =
        hub.store().turns(scope, &name.context_id, name.before.as_deref(), limit + 1).await.map_err(store_failure)?;
    let older = cut_to_page(&mut turns, limit).map(|oldest| oldest.key.id.to_string());
    Ok((turns, older))
}
