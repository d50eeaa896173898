//! Canceling the upstream's task: at a caller's request, or because the hub's own task has ended.

use std::{collections::HashMap, sync::Arc, time::Duration};

use a2ax_client::{Backoff, Error};
use a2ax_proto::{CancelTask, ErrorKind, Fields, ProtocolError, Task, TaskState};
use a2ax_server::{Cancel, host::CancelReport};
use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

use super::{
    Forwarder,
    checkpoint::UpstreamCheckpoint,
    failure::{is_busy, is_out_of_reach, is_recoverable, is_task_not_found, rejects_credentials},
    refusal::{for_caller_of_task, for_log},
    room::Meter,
};

/// How long a call about a cancel may take. Two of them fit into the 30 seconds that the server and most callers allow.
const ANSWER_WAIT: Duration = Duration::from_secs(10);
/// An agent that a cancel did not reach is tried again with these delays, for as long as its patience and an hour at most.
const FIRST_RETRY: Duration = Duration::from_secs(1);
const SLOWEST_RETRY: Duration = Duration::from_secs(60);
const LONGEST_PURSUIT: Duration = Duration::from_secs(3600);

impl Forwarder {
    /// Passes a cancel on. If the agent may refuse it, `Ok` lets the server cancel the hub's task. Only the agent's
    /// own word keeps a caller from ending their task, and its silence does not.
    pub(super) async fn forward_cancel(&self, cancel: Cancel) -> Result<(), ProtocolError> {
        let checkpoint = UpstreamCheckpoint::read(cancel.checkpoint.as_ref());
        let caller = &cancel.caller.id;
        if !cancel.can_refuse {
            self.abandon_task(caller, &checkpoint, None).await;
            return Ok(());
        }
        let ours = &cancel.task;
        let Some(id) = checkpoint.task_id.as_deref() else {
            cancel.report(if checkpoint.sent.is_some() { CancelReport::Unconfirmed } else { CancelReport::NotStarted });
            return Ok(());
        };
        let client = self.client_of(caller, &checkpoint);
        let listener = self.cancels.of(&ours.id);
        let is_followed_here = listener.is_some();
        let answer = {
            let mut granted = listener.unwrap_or_default().lock_owned().await;
            let request = CancelTask { id: id.to_owned(), metadata: cancel.metadata.clone() };
            let answer = in_time(client.cancel_task(request)).await;
            *granted |= answer.as_ref().is_ok_and(|theirs| theirs.status.state == TaskState::Canceled);
            answer
        };
        let error = match answer {
            Ok(theirs) if theirs.status.state == TaskState::Canceled => {
                if !is_followed_here {
                    cancel.report(CancelReport::FollowedElsewhere);
                }
                return Ok(());
            }
            Ok(_) => {
                let why = "the agent was asked, but has not stopped; the task will say so if it does";
                return Err(ProtocolError::new(ErrorKind::TaskNotCancelable, why));
            }
            Err(error) if is_task_not_found(&error) => return Ok(()),
            Err(error) => error,
        };
        if !could_not_ask(&error) {
            // No run follows a task that waits for input, so the agent may have ended it unnoticed.
            let is_unwatched = ours.status.state == TaskState::InputRequired;
            match in_time(client.get_task(id)).await.map(|theirs| theirs.status.state) {
                Ok(state) if state == TaskState::Canceled || (state.is_terminal() && is_unwatched) => return Ok(()),
                // A bare status that a read gets too comes from something in front of the agent.
                Err(read) if matches!(error, Error::Http(_)) && is_recoverable(&read) && !is_busy(&error) => {}
                _ => return Err(for_caller_of_task(&error, Some(id), &ours.id)),
            }
        }
        cancel.report(CancelReport::Unconfirmed);
        self.cancel_later(caller, &checkpoint, &error);
        Ok(())
    }

    /// Tells the agent that nobody waits for a task any more. The hub's own has ended either way.
    /// The reply holds the agent's whole task, so it needs a `meter` unless memory for the hub's is reserved.
    pub(super) async fn abandon_task(&self, caller: &Arc<str>, checkpoint: &UpstreamCheckpoint, meter: Option<&Meter>) {
        match self.try_cancel(caller, checkpoint, meter).await {
            Err(error) if could_not_ask(&error) => self.cancel_later(caller, checkpoint, &error),
            Err(error) => {
                let upstream_task = checkpoint.task_id.as_deref();
                tracing::warn!(upstream_task, cause = for_log(&error), "the agent did not cancel its task");
            }
            Ok(()) => {}
        }
    }

    async fn try_cancel(
        &self,
        caller: &Arc<str>,
        checkpoint: &UpstreamCheckpoint,
        meter: Option<&Meter>,
    ) -> Result<(), Error> {
        let Some(id) = checkpoint.task_id.clone() else { return Ok(()) };
        let mut client = self.client_of(caller, checkpoint);
        if let Some(meter) = meter {
            client = client.metered(meter.clone());
        }
        in_time(client.cancel_task(CancelTask { id, metadata: Fields::default() })).await.map(drop)
    }

    /// Goes on trying in the background, so that an agent that comes back does not work on for nobody.
    pub(super) fn cancel_later(&self, caller: &Arc<str>, checkpoint: &UpstreamCheckpoint, cause: &Error) {
        let upstream_task = checkpoint.task_id.as_deref();
        tracing::warn!(upstream_task, cause = for_log(cause), "a cancel did not reach the agent; trying again");
        self.addresses.of_task(checkpoint).note_failure(cause);
        let forwarder = self.clone();
        let caller = caller.clone();
        let checkpoint = checkpoint.clone();
        let pursuit = async move {
            let mut delays = Backoff::doubling(FIRST_RETRY, SLOWEST_RETRY);
            loop {
                sleep(delays.next_delay()).await;
                if !forwarder.try_cancel(&caller, &checkpoint, None).await.is_err_and(|error| is_recoverable(&error)) {
                    return;
                }
            }
        };
        tokio::spawn(timeout(self.patience.min(LONGEST_PURSUIT), pursuit));
    }
}

async fn in_time(call: impl Future<Output = Result<Task, Error>> + Send) -> Result<Task, Error> {
    timeout(ANSWER_WAIT, call.boxed()).await.unwrap_or(Err(Error::TimedOut(ANSWER_WAIT)))
}

fn could_not_ask(error: &Error) -> bool {
    is_out_of_reach(error) || rejects_credentials(error)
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

    /// Where to record the agent's answer. `None` if no run here is following the task.
    fn of(&self, task_id: &str) -> Option<Granted> {
        self.0.lock().get(task_id).cloned()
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
