//! The faults of particular agents that a watch works around. Each names the peer and version that has it.
//!
//! Three more need state of their own: repeats at the start of a subscription are in [`overlap`](super::overlap),
//! tokens that share an id in [`tokens`](super::tokens), and a question that is shown again after its
//! answer in [`answered`](super::answered).

use std::mem;

use a2ax_proto::{
    AgentCard, ArtifactUpdate, ErrorKind, Event, Message, ProtocolError, Role, StatusUpdate, Task, TaskState,
    TaskStatus, Version,
    reading::{Framework, TOKENS_KEY, TokenMeter},
};

use crate::Error;

/// The history length to ask for when all of it is wanted. @a2a-js/sdk 0.3 returns none unless it is given a length.
pub(super) fn whole_history_length(version: Version) -> Option<u32> {
    if version.features().history_is_whole_by_default { None } else { Some(10_000) }
}

/// A2A 0.3 does not promise that a subscription opens with a snapshot, and a subscription makes
/// a2a-sdk 0.3 store every later chunk twice.
pub(super) fn is_safe_to_subscribe(version: Version) -> bool {
    version.features().subscriptions_open_with_task
}

/// fasta2a 0.6 and 2.1 find the task that a message answers only by its context id.
pub(super) fn add_context_id(answer: &mut Message, task: &Task) {
    if answer.context_id.is_none() && !task.context_id.is_empty() {
        answer.context_id = Some(task.context_id.clone());
    }
}

/// fasta2a stores an addition to an artifact as another artifact with the same id.
pub(super) fn join_artifacts_by_id(mut task: Task) -> Task {
    let mut joined = Task::default();
    for (index, mut artifact) in mem::take(&mut task.artifacts).into_iter().enumerate() {
        // Agents older than A2A 0.2 give no ids, and their artifacts must stay apart.
        if artifact.artifact_id.is_empty() && index > 0 {
            artifact.artifact_id = format!("#{index}");
        }
        let chunk = ArtifactUpdate { artifact, append: true, ..ArtifactUpdate::default() };
        let applied = joined.apply(Event::Artifact(chunk));
        debug_assert!(applied.is_ok());
    }
    Task { artifacts: joined.artifacts, ..task }
}

/// langgraph-api 0.16 gives the whole conversation as a task's history.
pub(super) fn is_of_another_task(message: &Message, task_id: &str) -> bool {
    message.task_id.as_deref().is_some_and(|id| id != task_id)
}

/// Where the agent's latest turn begins in a history. agno 3.1 gives its messages new ids on every
/// read, so they cannot be matched with those that were delivered.
pub(super) fn start_of_latest_turn(history: &[Message]) -> usize {
    history.iter().rposition(|message| message.role == Role::User).map_or(0, |asked| asked + 1)
}

/// Whether a final status needs the stored task's confirmation. langgraph-api 0.16 completes the
/// stream of a canceled run.
pub(super) fn may_differ_from_stored_task(update: &StatusUpdate) -> bool {
    Framework::run_in(&update.task_id, &update.context_id).is_some()
}

/// langgraph-api 0.16 streams a pause with another time than it stores. An answer looks for the
/// pause in the stored task, and the time is all that identifies a pause without a message.
pub(super) fn take_stored_time_of_pause(streamed: &mut TaskStatus, stored: &TaskStatus) {
    if streamed.state.is_paused() && streamed.message.is_none() && streamed.timestamp.is_some() {
        streamed.timestamp = stored.timestamp.or(streamed.timestamp);
    }
}

/// Whether to believe the stored task where it disagrees with the stream. agno 3.1 completes the
/// stream of a run that failed.
pub(super) fn stored_end_overrules(streamed: &TaskStatus, stored: &TaskStatus) -> bool {
    streamed.state == TaskState::Completed && stored.state.is_terminal()
}

/// agno 3.1 sends the whole task after the final status. Without a database, it cannot be read in any other way.
pub(super) fn snapshot_after_final_status(event: Event) -> Option<Task> {
    match event {
        Event::Task(task) => Some(join_artifacts_by_id(task)),
        _ => None,
    }
}

/// agno 3.1 reports its model's tokens only in that snapshot, and not in the stored task.
pub(super) fn reports_tokens_after_final_status(card: Option<&AgentCard>) -> bool {
    card.and_then(Framework::of_card) == Some(Framework::Agno)
}

/// Moves that report to the final status, since its message repeats the answer and is not delivered again.
pub(super) fn take_tokens_of_final_snapshot(update: &mut StatusUpdate, snapshot: &Task) {
    let mut meter = TokenMeter::default();
    for message in &snapshot.history[start_of_latest_turn(&snapshot.history)..] {
        meter.read_message(message);
    }
    if let Some(tokens) = meter.total() {
        update.metadata.insert(TOKENS_KEY, serde_json::json!(tokens));
    }
}

/// agno 3.1 shows a run that waits for a person as working, for ever. It is told from a task that really
/// works by having a message in its history.
pub(super) fn check_for_hidden_pause(card: Option<&AgentCard>, snapshot: &Task) -> Result<(), Error> {
    let [said] = &snapshot.history[..] else { return Ok(()) };
    let is_hidden_pause = snapshot.status.state == TaskState::Working
        && card.and_then(Framework::of_card) == Some(Framework::Agno)
        && !said.text().is_empty();
    if !is_hidden_pause {
        return Ok(());
    }
    let why = format!("its run waits for a person, and Agno takes no answer over A2A: {:.200}", said.text());
    Err(Error::Refused(ProtocolError::new(ErrorKind::InvalidAgentResponse, why)))
}

/// Whether this error in a send's stream means that the task will never move. strands-agents 1.72
/// names a task, refuses the message, and leaves the task as it is.
pub(super) fn abandons_its_task(error: &Error) -> bool {
    matches!(error, Error::Refused(_))
}
