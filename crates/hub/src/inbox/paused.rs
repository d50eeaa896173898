//! One pause, and the two ways to end it. Each is one append at the place in the log where the pause
//! is, with its line of the audit, so the first decision wins on every replica.

use std::sync::Arc;

use a2ax_proto::{
    Context, ErrorKind, Message, ProtocolError, Reply, Request, Response, Role, SendMessage, Service, StatusUpdate,
    Task, TaskState, TaskStatus, Timestamp,
    approval::{Approval, Need, Verdict},
};
use a2ax_server::Principal;
use a2ax_store::{Append, Appended, Entry, Expect, Input, Lease, PageCursor, Snapshot, TaskKey};

use super::{Rules, unstored};
use crate::Hub;

/// The audit outlives its tasks, so it keeps only the start of long texts.
const AUDITED_CHARACTERS: usize = 4096;

/// Marks an answer that came through the inbox.
#[derive(Clone)]
pub(crate) struct Decided {
    pub approval_id: String,
    pub verdict: Verdict,
    pub by: Arc<str>,
}

pub(super) struct Paused {
    pub key: TaskKey,
    /// Without artifacts.
    pub snapshot: Snapshot,
    pub approval: Approval,
}

/// An approval is a view of its task. Its id is the task's place among the paused, so it names this
/// one pause and finds it again.
pub(crate) fn approval_of(agent: &str, task: &Task) -> Option<Approval> {
    let approval = Approval::of_pause(agent, task, task.status.timestamp?)?;
    Some(Approval { id: id_at(&position_of(task)), question: shortened(&approval.question), ..approval })
}

pub(crate) fn position_of(task: &Task) -> PageCursor {
    PageCursor { updated: task.status.timestamp.unwrap_or_default().as_microsecond(), id: task.id.as_str().into() }
}

pub(crate) fn id_at(position: &PageCursor) -> String {
    format!("{}.{}", position.id, position.updated)
}

pub(crate) fn position_in(id: &str) -> Option<PageCursor> {
    let (task, time) = id.rsplit_once('.')?;
    Some(PageCursor { updated: time.parse().ok()?, id: task.into() })
}

pub(crate) fn shortened(text: &str) -> String {
    format!("{text:.AUDITED_CHARACTERS$}")
}

/// The same for one that was decided, one that never was, and someone else's.
pub(crate) fn no_longer_waiting() -> ProtocolError {
    ProtocolError::new(ErrorKind::TaskNotFound, "no such approval is waiting; someone may have decided it already")
}

impl Paused {
    /// `None` while an answer is on its way to the agent.
    pub fn new(key: TaskKey, snapshot: Snapshot, rules: &Rules) -> Option<Self> {
        let mut approval = approval_of(&key.scope.agent, &snapshot.task).filter(|_| !snapshot.undecided)?;
        approval.expires_at = rules.expiry.and_then(|expiry| approval.created_at.checked_add(expiry).ok());
        if let Some(Entry::Refused(refusal)) = snapshot.verdict.as_deref() {
            approval.note = Some(refusal.message.clone());
        }
        Some(Self { key, snapshot, approval })
    }

    /// Sends the answer as the task's owner would, and waits until the agent has taken it.
    pub async fn answer(
        &self,
        hub: &Hub,
        verdict: Verdict,
        by: Arc<str>,
        answer: Message,
    ) -> Result<Task, ProtocolError> {
        let (scope, asked) = (&self.key.scope, self.snapshot.input.clone().unwrap_or_default());
        let mut send = SendMessage::from(Message {
            message_id: a2ax_proto::new_id(),
            task_id: Some(self.key.id.to_string()),
            context_id: None,
            role: Role::User,
            ..answer
        });
        if self.approval.need == Need::AuthRequired {
            // It may be an operator's credential, which is not the caller's to read.
            send.message.metadata.insert(Input::WITHHELD, serde_json::Value::Bool(true));
        }
        send.configuration.return_immediately = true;
        send.configuration.accepted_output_modes = asked.accepted_output_modes.clone();
        let tenant = scope.tenant().map(str::to_owned);
        let mut context = Context { tenant, extensions: asked.extensions.clone(), ..Context::default() };
        context.values.insert(Decided { approval_id: self.approval.id.clone(), verdict, by: by.clone() });
        let owner = hub.server().service(&scope.agent, Principal::new(scope.caller.clone()));
        match owner.call(context, Request::SendMessage(send)).await? {
            Reply::Single(Response::Task(task)) => {
                tracing::info!(agent = &*scope.agent, approval = self.approval.id, %verdict, by = &*by, "decided");
                Ok(for_decider(task))
            }
            _ => Err(ProtocolError::new(ErrorKind::Internal, "the answer led to no task")),
        }
    }

    /// Cancels the task. The agent is told afterwards, and has no say in it.
    pub async fn end(&self, hub: &Hub, verdict: Verdict, by: Option<&str>, why: &str) -> Result<Task, ProtocolError> {
        let current = hub.store().load(&self.key).await.map_err(unstored)?;
        let is_same = |now: &Snapshot| !now.undecided && id_at(&position_of(&now.task)) == self.approval.id;
        let mut current = current.filter(is_same).ok_or_else(no_longer_waiting)?;
        let (now, why) = (Timestamp::now(), Some(shortened(why.trim())).filter(|why| !why.is_empty()));
        let words = [by.map(|by| format!("denied by {by}")), why.clone()].into_iter().flatten();
        let entry = canceled(&current.task, words.collect::<Vec<_>>().join(": "), now);
        let audit = Some(Box::new(self.approval.audit_entry(verdict, by, why, now)));
        let append =
            Append { audit, ..Append::new(self.key.clone(), Expect::At(current.seq), [entry.clone()], Lease::Release) };

        let (store, checkpoint) = (hub.store().clone(), current.checkpoint.clone());
        let forwarder = hub.roster().members.get(&self.key.scope.agent).and_then(|member| member.forwarder.clone());
        let (report, reported) = tokio::sync::oneshot::channel();
        // Apart from the request, so that the agent is told even if whoever decided hangs up.
        tokio::spawn(async move {
            let committed = store.append(append).await.map(|appended| matches!(appended, Appended::Committed { .. }));
            drop(store);
            let forwarder = forwarder.filter(|_| committed == Ok(true));
            report.send(committed).ok();
            if let Some(forwarder) = forwarder {
                forwarder.abandon(checkpoint.as_ref()).await;
            }
        });
        if !reported.await.unwrap_or(Ok(false)).map_err(unstored)? {
            return Err(no_longer_waiting());
        }
        tracing::info!(agent = &*self.key.scope.agent, approval = self.approval.id, %verdict, by, "decided");
        current.apply(entry);
        Ok(for_decider(current.task))
    }
}

/// The history may hold the caller's answers to earlier requests for authorization.
fn for_decider(task: Task) -> Task {
    Task { history: Vec::new(), ..task }
}

fn canceled(task: &Task, why: String, now: Timestamp) -> Entry {
    let (task_id, context_id) = (task.id.clone(), task.context_id.clone());
    let message =
        Message { task_id: Some(task_id.clone()), context_id: Some(context_id.clone()), ..Message::agent(why) };
    let timestamp = Timestamp::from_microsecond(now.as_microsecond()).ok();
    let status = TaskStatus { message: Some(message), timestamp, ..TaskState::Canceled.into() };
    Entry::Status(StatusUpdate { task_id, context_id, status, ..StatusUpdate::default() })
}
