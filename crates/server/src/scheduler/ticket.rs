//! What the queue keeps about a message beside its task's log, so that any server can start its run.
//!
//! It is stored as JSON until the run is over. Replicas of two versions may read it, so a field is never renamed.

use std::sync::Arc;

use a2ax_proto::{Fields, Task, TaskState, TaskStatus, Timestamp};
use a2ax_store::{Error, Line, Priority, Scope, Snapshot, Standing, TaskKey, Turn};
use http::{HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};

use crate::{Principal, agents::HostedAgent, calls::Hasher, relay::GivenBack, run::Origin, server::Core};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Ticket {
    /// A task that waits for authorization keeps its place when it is answered, so a ticket can outlive its message.
    message_id: String,
    claims: Fields,
    agents: Option<Vec<String>>,
    tenants: Option<Vec<String>>,
    trace_headers: Vec<(String, String)>,
    opens_context: bool,
    /// That of the message's idempotency key, which a refusal forgets.
    pub digest: Option<[u8; 16]>,
    /// The task before the message. It is unset once a run has worked on the message.
    pub unstarted: Option<Rewind>,
    pub earlier_attempts: u32,
    pub given_back: Option<GivenBack>,
    /// Its run was cut off, and a server that could not take it over has left that to another.
    pub is_abandoned: bool,
}

/// Undoes what showing a message as submitted has done to its task.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Rewind {
    /// The status that the message answers, if it is an answer.
    pause: Option<TaskStatus>,
    /// How many messages the history had.
    history: usize,
}

/// A message's way through the queue so far. The default is that of one that found a free slot.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Passage {
    pub input_bytes: usize,
    /// That of its idempotency key.
    pub digest: Option<[u8; 16]>,
    pub earlier_attempts: u32,
    pub given_back: Option<GivenBack>,
    /// When it began to wait for this run.
    pub queued_at: Option<Timestamp>,
    /// Whether callers have seen it as submitted, although its run gets the task as it was before.
    pub is_rewound: bool,
}

impl Rewind {
    pub fn to(before: &Task) -> Self {
        let pause = before.status.state.is_paused().then(|| before.status.clone());
        Self { pause, history: before.history.len() }
    }

    fn apply(&self, task: &mut Task) {
        task.history.truncate(self.history);
        task.status = self.pause.clone().unwrap_or_default();
    }
}

impl Ticket {
    /// The ticket of a message on which no run has worked, if `unstarted` is given.
    pub fn new(message_id: &str, caller: &Principal, origin: &Origin, unstarted: Option<Rewind>) -> Self {
        let mut ticket = Self {
            message_id: message_id.to_owned(),
            claims: caller.claims.clone(),
            agents: caller.agents.clone(),
            tenants: caller.tenants.clone(),
            unstarted,
            ..Self::default()
        };
        if let Origin::Message { opens_context, trace_headers } = origin {
            let as_text = |(name, value): (&HeaderName, &HeaderValue)| {
                Some((name.to_string(), str::from_utf8(value.as_bytes()).ok()?.to_owned()))
            };
            ticket.opens_context = *opens_context;
            ticket.trace_headers = trace_headers.iter().filter_map(as_text).collect();
        }
        ticket
    }

    /// A task's ticket, or an empty one if it has none.
    pub async fn load(core: &Core, task: &TaskKey) -> Result<Self, Error> {
        Ok(core.store.standing(task).await?.as_ref().map(Self::of).unwrap_or_default())
    }

    fn of(standing: &Standing) -> Self {
        serde_json::from_slice(&standing.ticket).unwrap_or_default()
    }

    /// This ticket if it is for the task's newest message, and otherwise an empty one for that.
    pub fn for_input_of(self, task: &Snapshot) -> Self {
        let message_id = task.input.as_ref().map_or("", |input| &input.message.message_id);
        if self.message_id == message_id {
            return self;
        }
        Self { message_id: message_id.to_owned(), is_abandoned: self.is_abandoned, ..Self::default() }
    }

    /// Puts a submitted task back to how it was before its message, if no agent has taken that. Says whether it did.
    pub fn rewind(&self, task: &mut Task) -> bool {
        let Some(rewind) = &self.unstarted else { return false };
        if task.status.state != TaskState::Submitted {
            return false;
        }
        rewind.apply(task);
        true
    }

    /// The ticket for the attempt after this one.
    pub fn for_next_attempt(self) -> Self {
        Self { earlier_attempts: self.earlier_attempts.saturating_add(1), unstarted: None, is_abandoned: false, ..self }
    }

    pub fn caller(&self, scope: &Scope) -> Arc<Principal> {
        let mut caller = Principal::new(scope.caller.clone());
        caller.claims = self.claims.clone();
        caller.agents = self.agents.clone();
        caller.tenants = self.tenants.clone();
        Arc::new(caller)
    }

    /// The origin of a run that is the first to work on the message.
    pub fn origin(&self) -> Origin {
        let as_header = |(name, value): &(String, String)| {
            Some((HeaderName::try_from(name).ok()?, HeaderValue::from_bytes(value.as_bytes()).ok()?))
        };
        let trace_headers: HeaderMap = self.trace_headers.iter().filter_map(as_header).collect();
        Origin::Message { opens_context: self.opens_context, trace_headers }
    }

    /// The turn of a message that is due now, and that no conversation holds up.
    pub fn turn(&self, scope: &Scope, input_bytes: usize) -> Box<Turn> {
        let is_new = self.unstarted.as_ref().is_some_and(|rewind| rewind.pause.is_none()) && !self.is_abandoned;
        // Nothing in a ticket can fail to be written as JSON.
        let ticket = serde_json::to_vec(self).unwrap_or_default();
        Box::new(Turn {
            line: Line::of(Hasher::of(&Scope { tenant: Arc::default(), ..scope.clone() }).finish()),
            priority: if is_new { Priority::New } else { Priority::Begun },
            conversation: None,
            due: Timestamp::now(),
            bytes: (input_bytes + ticket.len()) as u64,
            ticket,
        })
    }
}

/// What the agent knows of a task whose newest message may still be waiting for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AgentKnows {
    /// The task's first message is in the queue.
    Nothing,
    /// It may know the task as it is given.
    TheTask,
}

/// Puts a task whose answer is submitted, but not yet taken by its agent, back into the pause that the agent is in.
pub(crate) async fn as_the_agent_knows(core: &Core, key: &TaskKey, task: &mut Snapshot) -> Result<AgentKnows, Error> {
    if task.task.status.state != TaskState::Submitted {
        return Ok(AgentKnows::TheTask);
    }
    let Some(standing) = core.store.standing(key).await? else { return Ok(AgentKnows::TheTask) };
    let ticket = Ticket::of(&standing).for_input_of(task);
    match &ticket.unstarted {
        Some(rewind) if rewind.pause.is_some() => rewind.apply(&mut task.task),
        Some(_) if standing.is_waiting && !ticket.is_abandoned => return Ok(AgentKnows::Nothing),
        _ => {}
    }
    Ok(AgentKnows::TheTask)
}

/// Whether the turns of this agent's conversations wait for each other. Without a queue they have nowhere to wait.
pub(crate) fn takes_turns(core: &Core, hosted: &HostedAgent) -> bool {
    hosted.options.one_turn_at_a_time && core.limits.queued > 0
}

/// What [`Turn::conversation`] is for a task in this context.
pub(crate) fn conversation(core: &Core, hosted: &HostedAgent, scope: &Scope, context_id: &str) -> Option<[u8; 16]> {
    if !takes_turns(core, hosted) {
        return None;
    }
    let mut hash = Hasher::of(scope);
    hash.text(context_id);
    Some(hash.finish())
}
