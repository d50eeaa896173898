//! Which conversation at the upstream a caller's context stands for.
//!
//! That is in the context's record, which costs one lookup and outlives the context's tasks. A context without a
//! record was begun by a2ax 0.1.0 or has only just been opened, and its tasks' checkpoints tell instead.

use a2ax_client::locate::{Locator, Session};
use a2ax_proto::{Role, Task, TaskState, Timestamp};
use a2ax_server::{AgentError, Run, host::left_a_question_behind, relay::RelayRun};
use serde::{Deserialize, Serialize};

use super::checkpoint::UpstreamCheckpoint;

/// How many exchanges are searched, in growing steps. The newest has the ids, unless it has only just begun or
/// is one of the refused messages that a2ax 0.1.0 kept.
const SEARCH_STEPS: [usize; 3] = [1, 100, 2000];

/// It is stored as JSON, so its keys never change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct ConversationRecord {
    /// The agent's id for the conversation.
    pub context_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<Session>,
    /// Which of the upstream's addresses has it. Unset for a conversation that is free to go to any.
    pub address: Option<String>,
    /// When it went there, if that was one of several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placed_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unsettled: Option<UnsettledTask>,
    /// Whether the address is only claimed, by a first message that has not arrived yet.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_claim: bool,
}

/// A task of the hub's whose ending decides whether the conversation can go on. A cancel or a failure is written
/// without its run, so the next message looks at how it ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct UnsettledTask {
    pub id: String,
    /// Whether it asked as a framework's interrupt does. This is all that is known once retention has removed it.
    pub is_interrupt: bool,
}

/// The conversation for a new task.
#[derive(Default)]
pub(super) struct Found {
    pub record: ConversationRecord,
    /// The record as it is stored, if there is one.
    pub stored: Option<ConversationRecord>,
    /// Whether that has to be replaced before the message leaves.
    pub is_outdated: bool,
}

impl ConversationRecord {
    pub async fn read(run: &Run) -> Result<Option<Self>, AgentError> {
        Ok(run.conversation_record().await?.and_then(|stored| stored.parse().ok()))
    }

    pub fn locator(&self) -> Locator {
        Locator { context_id: self.context_id.clone(), session: self.session.clone() }
    }
}

/// If the caller left the context id to the hub, the hub leaves it to the agent. After a question that was left
/// behind, the agent gets a new conversation, since in the old one it would refuse the message or take it for the
/// answer. `first_address` has the conversations that began when there was no other.
pub(super) async fn find(run: &Run, first_address: &str) -> Result<Found, AgentError> {
    if run.opens_context() {
        return Ok(Found::default());
    }
    let stored = ConversationRecord::read(run).await?;
    let Some(mut record) = stored.clone() else {
        return Ok(Found { record: find_in_tasks(run, first_address).await?, ..Found::default() });
    };
    // Under rules the record must name the task before the agent can ask anything.
    let mut is_outdated = run.is_guarded();
    if let Some(unsettled) = record.unsettled.take().filter(|unsettled| unsettled.id != run.task().id) {
        let ours = run.find_task(&unsettled.id).await?;
        let is_spoiled = match &ours {
            Some(ours) => {
                spoils_its_conversation(run, &ours.task) || (unsettled.is_interrupt && lost_its_answer(&ours.task))
            }
            None => run.is_guarded() || unsettled.is_interrupt,
        };
        if is_spoiled {
            record.context_id = Some(context_id_after(run, &unsettled.id)?);
            is_outdated = true;
        } else if ours.is_some_and(|ours| !ours.task.status.state.is_terminal()) {
            record.unsettled = Some(unsettled);
        }
    }
    if record.context_id.is_none() {
        record.context_id = Some(derived_context_id(run, 0)?);
    }
    Ok(Found { record, stored, is_outdated })
}

async fn find_in_tasks(run: &Run, first_address: &str) -> Result<ConversationRecord, AgentError> {
    let mut record = ConversationRecord::default();
    for limit in SEARCH_STEPS {
        let others = run.conversation_outline(limit).await?;
        for other in &others {
            let checkpoint = UpstreamCheckpoint::read(other.checkpoint.as_ref());
            record.session = record.session.or(checkpoint.session);
            if checkpoint.sent.is_some() && record.address.is_none() {
                record.address = Some(checkpoint.address.unwrap_or_else(|| first_address.to_owned()));
            }
            if spoils_its_conversation(run, &other.task) {
                record.context_id = Some(context_id_after(run, &other.task.id)?);
                return Ok(record);
            }
            if checkpoint.context_id.is_some() {
                record.context_id = checkpoint.context_id;
                if other.task.status.state.is_paused() {
                    record.unsettled = Some(UnsettledTask { id: other.task.id.clone(), is_interrupt: false });
                }
                return Ok(record);
            }
        }
        if others.len() < limit.min(SEARCH_STEPS[1]) {
            break;
        }
    }
    record.context_id = Some(derived_context_id(run, 0)?);
    Ok(record)
}

fn spoils_its_conversation(run: &Run, ours: &Task) -> bool {
    // A task that was cut short may have asked a question that the hub never saw, or lost a denial.
    let was_cut_short = matches!(ours.status.state, TaskState::Canceled | TaskState::Failed);
    left_a_question_behind(ours) || (run.is_guarded() && was_cut_short)
}

/// Whether the task was canceled while its answer still waited for the agent.
fn lost_its_answer(ours: &Task) -> bool {
    ours.status.state == TaskState::Canceled && ours.history.last().is_some_and(|last| last.role == Role::User)
}

/// The id of the conversation that follows the one that this task has spoiled.
fn context_id_after(run: &Run, task_id: &str) -> Result<String, AgentError> {
    derived_context_id(run, uuid::Uuid::try_parse(task_id)?.as_u128())
}

/// A context id that comes from the caller's and from their identity, as a UUID because some agents take
/// nothing else. Runs that open a conversation at once agree on it, and each `salt` gives another.
fn derived_context_id(run: &Run, salt: u128) -> Result<String, AgentError> {
    let key = uuid::Uuid::try_parse(&run.context_key())?.as_u128() ^ salt;
    Ok(uuid::Builder::from_random_bytes(key.to_be_bytes()).into_uuid().to_string())
}
