//! One pause as an approval, and how a ruling on it is carried out. The server commits each decision with its
//! audit entry, at the place in the log where the pause is, so the first one wins on every replica.

use a2ax_proto::{
    Message, ProtocolError, Role, SendMessage, Task,
    approval::{Approval, AuditEntry, Need},
};
use a2ax_server::host::{Effect, Ruling};
use a2ax_store::{Entry, Input, PageCursor, Snapshot, TaskKey};

use super::Rules;
use crate::Hub;

pub(super) struct Paused {
    pub key: TaskKey,
    /// Without its artifacts and the content of its history, since a decision may take long.
    pub snapshot: Snapshot,
    pub approval: Approval,
    pub rules: Rules,
}

/// The approval for a task's pause, if it is in one. Nothing is stored for it: its id is the task's
/// cursor in the list of paused tasks, which both names this one pause and finds it again.
pub(super) fn approval_of(agent: &str, task: &Task) -> Option<Approval> {
    let mut approval = Approval::of_pause(agent, task, task.status.timestamp?)?;
    approval.id = cursor_text(&cursor_of(task));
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

fn drop_content(snapshot: &mut Snapshot) {
    snapshot.task.artifacts = Default::default();
    snapshot.checkpoint = None;
    for message in &mut snapshot.task.history {
        *message = Message { role: message.role, ..Message::default() };
    }
    if let Some(input) = &mut snapshot.input {
        let accepted_output_modes = input.accepted_output_modes.clone();
        *input = Input { accepted_output_modes, extensions: input.extensions.clone(), ..Input::default() }.into();
    }
}

impl Paused {
    /// `None` while an answer is on its way to the agent.
    pub fn new(key: TaskKey, mut snapshot: Snapshot, rules: &Rules) -> Option<Self> {
        if snapshot.is_undecided() {
            return None;
        }
        let mut approval = approval_of(&key.scope.agent, &snapshot.task)?;
        approval.expires_at = rules.expires_at(&snapshot.task);
        if let Some(Entry::Refused(refusal)) = snapshot.verdict() {
            approval.note = Some(refusal.message.clone());
        }
        drop_content(&mut snapshot);
        Some(Self { key, snapshot, approval, rules: rules.clone() })
    }

    /// Gives the task as the decider may see it. That is without its history, which may hold the owner's
    /// answers to earlier requests for authorization.
    pub async fn carry_out(&self, hub: &Hub, Ruling { audit, effect }: Ruling) -> Result<Task, ProtocolError> {
        let verdict = audit.outcome;
        let by = audit.by.clone();
        let task = match effect {
            Effect::Send(answer) => self.answer(hub, answer, audit).await?,
            Effect::Cancel(reason) => hub.server().end_task(&self.key, reason, audit).await?,
        };
        tracing::info!(agent = &*self.key.scope.agent, approval = self.approval.id, %verdict, by, "decided");
        Ok(Task { history: Vec::new(), ..task })
    }

    /// Sends the answer as the task's owner would, and waits until the agent has taken it.
    async fn answer(&self, hub: &Hub, answer: Message, audit: AuditEntry) -> Result<Task, ProtocolError> {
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
        hub.server().answer_task(&self.key, send, &last_input.extensions, audit).await
    }
}
