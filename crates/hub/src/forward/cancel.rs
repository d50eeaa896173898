//! Canceling the upstream's task: at a caller's request, or because the hub's own task has ended.

use std::{collections::HashMap, sync::Arc, time::Duration};

use a2ax_client::locate::Conversation;
use a2ax_proto::{CancelTask, ErrorKind, Fields, ProtocolError, TaskState, Timestamp};
use a2ax_server::Cancel;
use parking_lot::Mutex;

use super::{
    Forwarder,
    checkpoint::{SentMessage, UpstreamCheckpoint},
    failure::is_task_not_found,
    refusal::{for_caller, for_caller_of_task, for_log},
};

impl Forwarder {
    /// Passes a cancel on. If the agent may refuse it, `Ok` lets the server cancel the hub's task.
    pub(super) async fn forward_cancel(&self, cancel: Cancel) -> Result<(), ProtocolError> {
        let Cancel { task: ours, checkpoint, metadata, can_refuse, .. } = cancel;
        let checkpoint = UpstreamCheckpoint::read(checkpoint.as_ref());
        if !can_refuse {
            if let Some(id) = &checkpoint.task_id {
                self.abandon_task(id, &checkpoint.conversation()).await;
            }
            return Ok(());
        }
        let Some(id) = checkpoint.task_id.as_deref() else {
            return self.cancel_unnamed_task(checkpoint.sent.as_ref());
        };
        let client = self.client().within(&checkpoint.conversation());
        let answer = {
            let mut granted = self.cancels.of(&ours.id).lock_owned().await;
            let answer = client.cancel_task(CancelTask { id: id.to_owned(), metadata }).await;
            *granted |= answer.as_ref().is_ok_and(|theirs| theirs.status.state == TaskState::Canceled);
            answer
        };
        let error = match answer {
            Ok(theirs) if theirs.status.state == TaskState::Canceled => return Ok(()),
            Ok(_) => {
                return not_cancelable("the agent was asked, but has not stopped; the task will say so if it does");
            }
            Err(error) if is_task_not_found(&error) => return Ok(()),
            Err(error) if error.is_transient() => return Err(for_caller(&error)),
            Err(error) => error,
        };
        // No run follows a task that waits for input, so the agent may have ended it unnoticed.
        let is_unwatched = ours.status.state == TaskState::InputRequired;
        match client.get_task(id).await.map(|theirs| theirs.status.state) {
            Ok(state) if state == TaskState::Canceled || (state.is_terminal() && is_unwatched) => Ok(()),
            _ => Err(for_caller_of_task(&error, Some(id), &ours.id)),
        }
    }

    /// Allows the cancel once the agent has been silent for all of the patience. An agent that hangs
    /// would otherwise keep the task, and its run slot, for ever.
    fn cancel_unnamed_task(&self, sent: Option<&SentMessage>) -> Result<(), ProtocolError> {
        let silence = sent.and_then(|sent| Duration::try_from(Timestamp::now().duration_since(sent.at)).ok());
        if silence.is_some_and(|silence| silence >= self.patience) {
            return Ok(());
        }
        not_cancelable("the agent has not named its task yet, so it cannot be asked; try again shortly")
    }

    /// Tells the agent that nobody waits for a task any more. The hub's own has ended either way.
    pub(super) async fn abandon_task(&self, id: &str, conversation: &Conversation) {
        let cancel = CancelTask { id: id.to_owned(), metadata: Fields::default() };
        if let Err(error) = self.client().within(conversation).cancel_task(cancel).await {
            tracing::warn!(upstream_task = id, cause = for_log(&error), "the agent did not cancel its task");
        }
    }
}

fn not_cancelable(why: &str) -> Result<(), ProtocolError> {
    Err(ProtocolError::new(ErrorKind::TaskNotCancelable, why))
}

/// Whether the agent has granted a cancel. It is locked while the agent is being asked.
type Granted = Arc<tokio::sync::Mutex<bool>>;

/// Tells each run that follows a task about that task's cancels, by the hub's task id.
///
/// An agent may grant a cancel and still complete the task's stream, with the text so far, as
/// @voltagent/a2a-server 2.0 does. The two can arrive in either order.
#[derive(Debug, Default)]
pub(super) struct CancelGrants(Mutex<HashMap<String, Granted>>);

/// One run's registration with [`CancelGrants`].
pub(super) struct CancelListener<'a> {
    grants: &'a CancelGrants,
    task_id: &'a str,
    granted: Granted,
}

impl CancelGrants {
    pub fn listen<'a>(&'a self, task_id: &'a str) -> CancelListener<'a> {
        let granted = Granted::default();
        self.0.lock().insert(task_id.to_owned(), granted.clone());
        CancelListener { grants: self, task_id, granted }
    }

    /// Where to record the agent's answer. Nobody reads it if no run is following the task.
    fn of(&self, task_id: &str) -> Granted {
        self.0.lock().get(task_id).cloned().unwrap_or_default()
    }
}

impl CancelListener<'_> {
    /// Waits for the answer to a cancel that is under way.
    pub async fn was_granted(&self) -> bool {
        *self.granted.lock().await
    }
}

impl Drop for CancelListener<'_> {
    fn drop(&mut self) {
        let mut listeners = self.grants.0.lock();
        // The task's next run may have registered already, and its entry must stay.
        if listeners.get(self.task_id).is_some_and(|granted| Arc::ptr_eq(granted, &self.granted)) {
            listeners.remove(self.task_id);
        }
    }
}
