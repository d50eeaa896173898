//! One pause as an approval, and the two ways to decide it. The server commits each decision with its
//! audit entry, at the place in the log where the pause is, so the first one wins on every replica.

use a2ax_proto::{
    Message, ProtocolError, Role, SendMessage, Task, Timestamp,
    approval::{Approval, Need, Verdict},
};
use a2ax_store::{Entry, Input, PageCursor, Snapshot, TaskKey};

use super::Rules;
use crate::Hub;

/// The audit outlives its tasks, so it keeps only the start of long texts.
const AUDITED_CHARACTERS: usize = 4096;

pub(super) struct Paused {
    pub key: TaskKey,
    /// Without artifacts.
    pub snapshot: Snapshot,
    pub approval: Approval,
}

/// The approval for a task's pause, if it is in one. Nothing is stored for it: its id is the task's
/// cursor in the list of paused tasks, which both names this one pause and finds it again.
pub(super) fn approval_of(agent: &str, task: &Task) -> Option<Approval> {
    let mut approval = Approval::of_pause(agent, task, task.status.timestamp?)?;
    approval.id = cursor_text(&cursor_of(task));
    approval.question = shortened(&approval.question);
    Some(approval)
}

/// The task's cursor in a list of tasks.
pub(crate) fn cursor_of(task: &Task) -> PageCursor {
    PageCursor { updated: task.status.timestamp.unwrap_or_default().as_microsecond(), id: task.id.as_str().into() }
}

/// A cursor as text, for an approval's id or a page token.
pub(crate) fn cursor_text(cursor: &PageCursor) -> String {
    format!("{}.{}", cursor.id, cursor.updated)
}

/// The inverse of [`cursor_text`].
pub(crate) fn position_in(id: &str) -> Option<PageCursor> {
    let (task, time) = id.rsplit_once('.')?;
    Some(PageCursor { updated: time.parse().ok()?, id: task.into() })
}

pub(super) fn shortened(text: &str) -> String {
    format!("{text:.AUDITED_CHARACTERS$}")
}

impl Paused {
    /// `None` while an answer is on its way to the agent.
    pub fn new(key: TaskKey, snapshot: Snapshot, rules: &Rules) -> Option<Self> {
        if snapshot.is_undecided() {
            return None;
        }
        let mut approval = approval_of(&key.scope.agent, &snapshot.task)?;
        approval.expires_at = rules.expiry.and_then(|expiry| approval.created_at.checked_add(expiry).ok());
        if let Some(Entry::Refused(refusal)) = snapshot.verdict() {
            approval.note = Some(refusal.message.clone());
        }
        Some(Self { key, snapshot, approval })
    }

    /// Sends the answer as the task's owner would, and waits until the agent has taken it.
    pub async fn answer(&self, hub: &Hub, verdict: Verdict, by: &str, answer: Message) -> Result<Task, ProtocolError> {
        let audit = self.approval.audit_entry(verdict, Some(by), Some(shortened(&answer.answer())), Timestamp::now());
        let mut send = SendMessage::from(Message {
            message_id: a2ax_proto::new_id(),
            context_id: None,
            role: Role::User,
            ..answer
        });
        if self.approval.need == Need::AuthRequired {
            // It may be an operator's credential, which the task's owner must not read.
            send.message.metadata.insert(Input::WITHHELD, serde_json::Value::Bool(true));
        }
        // The output modes and extensions stay those of the owner's last message.
        let last_input = self.snapshot.input.clone().unwrap_or_default();
        send.configuration.accepted_output_modes = last_input.accepted_output_modes.clone();
        send.configuration.return_immediately = true;
        let task = hub.server().answer_task(&self.key, send, &last_input.extensions, audit).await?;
        Ok(self.decided(task, verdict, Some(by)))
    }

    /// Cancels the task. The agent is told afterwards, and cannot refuse.
    pub async fn end(&self, hub: &Hub, verdict: Verdict, by: Option<&str>, why: &str) -> Result<Task, ProtocolError> {
        let why = shortened(why.trim());
        let reason = match by {
            Some(by) if why.is_empty() => format!("denied by {by}"),
            Some(by) => format!("denied by {by}: {why}"),
            None => why.clone(),
        };
        let detail = if why.is_empty() { None } else { Some(why) };
        let audit = self.approval.audit_entry(verdict, by, detail, Timestamp::now());
        let task = hub.server().end_task(&self.key, reason, audit).await?;
        Ok(self.decided(task, verdict, by))
    }

    /// Logs the decision, and gives the task as the decider may see it. That is without its history,
    /// which may hold the owner's answers to earlier requests for authorization.
    fn decided(&self, task: Task, verdict: Verdict, by: Option<&str>) -> Task {
        tracing::info!(agent = &*self.key.scope.agent, approval = self.approval.id, %verdict, by, "decided");
        Task { history: Vec::new(), ..task }
    }
}
