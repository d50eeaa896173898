//! The topic of one task, as a page shows it.

use std::{cell::RefCell, collections::HashMap, rc::Rc, time::Duration};

use a2ax_client::rt::sleep;
use a2ax_fleet::{Approval, AuditEntry, Fleet, Need, SentFilter, SentTask, TaskHandle, timeline::Kind};
use a2ax_proto::{Artifact, ErrorKind, Message, ProtocolError, Role, Task, TaskState, reading::Reading};
use futures_util::{
    FutureExt, StreamExt,
    stream::{self, LocalBoxStream},
};

use super::{entry, failed, paced};
use crate::{
    failure::Failure,
    view::{
        self, CALLER,
        messages::{MessageKind, MessageList},
        parts::headline,
        tool_calls::ToolCalls,
        wire,
    },
};

const RETRY_AFTER: Duration = Duration::from_secs(5);
/// How far back in the audit a task's decisions are looked for.
const AUDIT_ENTRIES: usize = 1000;

/// Keeps the task watched, and opens it again after a failure.
pub fn entries(fleet: Fleet, agent: String, task_id: String) -> LocalBoxStream<'static, String> {
    let tries = stream::iter([()]).chain(stream::repeat(RETRY_AFTER).then(sleep));
    let results = tries.flat_map(move |()| open(fleet.clone(), agent.clone(), task_id.clone()).flatten_stream());
    let entries = stream::unfold(Some(results.boxed_local()), async |results| {
        let mut results = results?;
        Some(match results.next().await? {
            Ok(entry) => (entry, Some(results)),
            Err(failure) if failure.is_task_gone() => (failed(failure), None),
            Err(failure) => (failed(failure), Some(results)),
        })
    });
    entries.boxed_local()
}

/// The same for a task whose agent and id must first be looked up.
pub fn entries_of(
    fleet: Fleet,
    lookup: impl Future<Output = Result<(String, String), Failure>> + 'static,
) -> LocalBoxStream<'static, String> {
    let found = lookup.map(|found| match found {
        Ok((agent, task_id)) => entries(fleet, agent, task_id),
        Err(failure) => stream::iter([failed(failure)]).boxed_local(),
    });
    found.flatten_stream().boxed_local()
}

pub async fn sent_task(fleet: Fleet, task_id: String) -> Result<(String, String), Failure> {
    let filter = SentFilter { id_prefix: Some(task_id.clone()), ..SentFilter::default() };
    let sent = fleet.ledger().sent(filter).await?.into_iter().find(|sent| sent.id == task_id);
    sent.map(|sent| (sent.agent, sent.id)).ok_or_else(|| not_found("no such task was sent from here; name its agent"))
}

/// The task that an approval belongs to, whether or not that is still open.
pub async fn task_of_approval(fleet: Fleet, id: String) -> Result<(String, String), Failure> {
    let known = match fleet.ledger().approval(&id).await? {
        Some(approval) => Some((approval.agent, approval.task_id)),
        None => {
            let audit = fleet.approvals().audit(None, AUDIT_ENTRIES).await?;
            audit.into_iter().find(|entry| entry.approval_id == id).map(|entry| (entry.agent, entry.task_id))
        }
    };
    let Some((agent, Some(task_id))) = known else { return Err(not_found("no task has had that approval")) };
    Ok((agent, task_id))
}

fn not_found(why: &str) -> Failure {
    a2ax_client::Error::Unsendable(ProtocolError::new(ErrorKind::TaskNotFound, why)).into()
}

async fn open(fleet: Fleet, agent: String, task_id: String) -> LocalBoxStream<'static, Result<String, Failure>> {
    let handle = match fleet.task(&agent, &task_id).await {
        Ok(handle) => handle,
        Err(error) => return stream::iter([Err(error.into())]).boxed_local(),
    };
    let changes = handle.changes().map(|change| change.map_err(Failure::from)).boxed_local();
    let last_read = Rc::default();
    let view = move || task_view(fleet.clone(), handle.clone(), Rc::clone(&last_read)).map(entry).boxed_local();
    paced(changes, Box::new(view))
}

/// What the ledger has on a task. A storage may be slow, so it is read only when the task's stage has changed.
struct Recorded {
    stage: Stage,
    sent: Option<SentTask>,
    /// Its agent's entries, newest first.
    audit: Vec<AuditEntry>,
}

/// All of a task that changes along with its entries in the ledger.
#[derive(PartialEq)]
struct Stage {
    state: TaskState,
    user_messages: usize,
    approval: Option<Approval>,
}

impl Recorded {
    async fn read(fleet: &Fleet, handle: &TaskHandle, stage: Stage) -> Result<Self, Failure> {
        let (agent, id) = (handle.agent(), handle.id());
        let filter = SentFilter { agent: Some(agent.into()), id_prefix: Some(id.clone()), ..SentFilter::default() };
        let sent = fleet.ledger().sent(filter).await?.into_iter().find(|sent| sent.id == id);
        let mut audit = fleet.approvals().audit(None, AUDIT_ENTRIES).await?;
        audit.retain(|entry| entry.agent == agent);
        Ok(Self { stage, sent, audit })
    }
}

async fn task_view(
    fleet: Fleet,
    handle: TaskHandle,
    last_read: Rc<RefCell<Option<Recorded>>>,
) -> Result<wire::Task, Failure> {
    let task = handle.snapshot().task;
    let user_messages = task.history.iter().filter(|message| message.role == Role::User).count();
    let stage = Stage { state: task.status.state, user_messages, approval: handle.approval() };
    let recorded = match last_read.take() {
        Some(recorded) if recorded.stage == stage => recorded,
        _ => Recorded::read(&fleet, &handle, stage).await?,
    };
    let view = view_of(&fleet, &handle, &task, &recorded);
    last_read.replace(Some(recorded));
    Ok(view)
}

fn view_of(fleet: &Fleet, handle: &TaskHandle, task: &Task, recorded: &Recorded) -> wire::Task {
    let Recorded { sent, audit, .. } = recorded;
    let agent = handle.agent().to_owned();
    let reading = Reading::of(task);
    let answer = if task.status.state.is_settled() { reading.answer() } else { reading.live_text() };
    let text_in_artifacts = if task.artifacts.iter().any(Artifact::has_content) { answer.as_str() } else { "" };
    // A2A does not say when an artifact came, so they all stand just before the status message.
    let artifacts = task.artifacts.iter().map(|artifact| wire::Artifact {
        id: artifact.artifact_id.clone(),
        name: artifact.name.clone(),
        description: artifact.description.clone(),
        parts: view::inline_parts(artifact.contents()),
        order: task.history.len() as u64,
    });
    let title = task.history.first().map(headline).or_else(|| sent.as_ref().map(|sent| sent.preview.clone()));
    wire::Task {
        id: task.id.clone(),
        tenant: None,
        caller: CALLER.into(),
        context_id: task.context_id.clone(),
        state: task.status.state.into(),
        direct: false,
        title: title.unwrap_or_default(),
        messages: messages(task, audit).finish(text_in_artifacts),
        artifacts: artifacts.collect(),
        answer: Some(answer),
        steps: steps(fleet, &agent, task),
        activity: wire::Activity { tool_calls: tool_calls(task), ..wire::Activity::default() },
        prompt: view::open_approval(handle).filter(|_| task.status.state.is_paused()).map(view::prompt),
        created_at: sent.as_ref().map(|sent| sent.sent_at.to_string()),
        agent,
    }
}

fn messages(task: &Task, audit: &[AuditEntry]) -> MessageList {
    // An answer has its approval's id. The audit has the newest first, and that must be the one that stays.
    let decisions: HashMap<_, _> = audit.iter().rev().map(|entry| (entry.approval_id.as_str(), entry)).collect();
    let decision_in = |message: &Message| decisions.get(message.message_id.as_str()).copied();
    let mut list = MessageList::default();
    for (index, message) in task.history.iter().enumerate() {
        // The agent's last words before an answer were its question.
        let answer = task.history.get(index + 1).filter(|next| next.role == Role::User && message.role != Role::User);
        let is_turn = message.role == Role::User || answer.is_some();
        if task.status.message.as_ref() == Some(message) && !is_turn {
            // @a2a-js/sdk has the status message in the history too.
            continue;
        }
        let state = answer.map(|answer| match decision_in(answer) {
            Some(entry) if entry.need == Need::AuthRequired => TaskState::AuthRequired,
            _ => TaskState::InputRequired,
        });
        let kind = if is_turn { MessageKind::Turn } else { MessageKind::Progress };
        list.add(message, kind, || shown(message, index, state, decision_in(message)));
    }
    if let Some(message) = &task.status.message {
        let kind = if task.status.state.is_settled() { MessageKind::Turn } else { MessageKind::Progress };
        list.add(message, kind, || shown(message, task.history.len() + 1, Some(task.status.state), None));
    }
    list
}

fn shown(message: &Message, order: usize, state: Option<TaskState>, decision: Option<&AuditEntry>) -> wire::Message {
    let mut shown = view::message(message, order);
    shown.state = state.map(Into::into);
    shown.withheld = message.metadata.get(Message::WITHHELD_KEY).is_some()
        || decision.is_some_and(|entry| entry.need != Need::InputRequired);
    if shown.withheld {
        shown.parts.clear();
    }
    shown.decided = decision.map(|entry| wire::Decided {
        prompt_id: Some(entry.approval_id.clone()),
        outcome: entry.outcome.into(),
        by: entry.by.clone(),
        detail: entry.detail.clone(),
    });
    shown
}

/// In the order of `view_of`, and without times, since A2A keeps none.
fn tool_calls(task: &Task) -> Vec<wire::ToolUse> {
    let mut calls = ToolCalls::default();
    for (order, message) in task.history.iter().enumerate().filter(|(_, message)| message.role != Role::User) {
        calls.read(&message.parts, order as u64, None);
    }
    let after_history = task.history.len() as u64;
    for artifact in &task.artifacts {
        calls.read(&artifact.parts, after_history, None);
    }
    if let Some(message) = &task.status.message {
        calls.read(&message.parts, after_history + 1, None);
    }
    calls.to_wire()
}

/// The states that the timeline still has, or else the present one.
fn steps(fleet: &Fleet, agent: &str, task: &Task) -> Vec<wire::Step> {
    let mut steps = Vec::new();
    for entry in fleet.timeline().entries() {
        if let Kind::TaskStatus { state } = entry.kind
            && entry.agent == agent
            && entry.task_id.as_ref() == Some(&task.id)
        {
            steps.push(wire::Step::State { state: state.into(), at: Some(entry.at.to_string()) });
        }
    }
    if steps.is_empty() {
        let at = task.status.timestamp.map(|at| at.to_string());
        steps.push(wire::Step::State { state: task.status.state.into(), at });
    }
    steps
}
