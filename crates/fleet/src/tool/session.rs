//! The rules for a model that calls agents: how long it waits, and which questions it may answer.

use std::{collections::HashMap, time::Duration};

use a2ax_client::{Outcome, rt::sleep};
use parking_lot::Mutex;

use crate::{ApprovalState, Error, Fleet, Pause, Progress, Sent, TaskHandle, Turn, cache::Key};

/// One model's calls to a fleet.
///
/// A model may answer only a question that this session has shown it, so its answer cannot land on
/// a later one. It cannot overrule a denial, although the application can.
#[derive(Debug)]
pub struct ToolSession {
    fleet: Fleet,
    /// For each paused task, the question that the model was last shown.
    shown: Mutex<HashMap<Key, Pause>>,
}

/// How a tool call waits for its task.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Wait<'a> {
    /// When the call returns although its task is still working.
    pub limit: Duration,
    /// Who is told of progress meanwhile.
    pub progress: Option<&'a (dyn Fn(Progress<'_>) + Sync)>,
}

impl<'a> Wait<'a> {
    /// Waits for at most `limit`.
    pub fn at_most(limit: Duration) -> Self {
        Self { limit, progress: None }
    }

    /// Also reports progress.
    #[must_use]
    pub fn with_progress(self, progress: &'a (dyn Fn(Progress<'_>) + Sync)) -> Self {
        Self { progress: Some(progress), ..self }
    }
}

impl ToolSession {
    /// A session in which the model has been shown nothing yet.
    pub fn new(fleet: Fleet) -> Self {
        Self { fleet, shown: Mutex::default() }
    }

    /// The fleet that it calls.
    pub fn fleet(&self) -> &Fleet {
        &self.fleet
    }

    /// Waits for what `sending` starts at `agent`, such as [`Fleet::send`]. The caller must show
    /// the result to the model, because a question in it may be answered from now on.
    pub async fn wait(&self, agent: &str, sending: impl Future<Output = Result<Sent, Error>>, wait: Wait<'_>) -> Turn {
        let turn = Turn::wait(sending, sleep(wait.limit), wait.progress).await;
        if let Ok(Outcome::Task(task)) = &turn.result {
            let key = Key::task(agent, &task.id);
            let mut shown = self.shown.lock();
            if task.status.state.is_paused() {
                shown.insert(key, Pause::of(task));
            } else {
                shown.remove(&key);
            }
        }
        turn
    }

    /// Answers the question that the model was last shown, and waits for what follows. `by` is the
    /// model's name in the audit.
    ///
    /// Nothing is sent if the result is [`Error::Denied`], [`Error::NotShown`] or [`Error::NotOpen`].
    pub async fn reply(&self, task: &TaskHandle, by: &str, answer: String, wait: Wait<'_>) -> Turn {
        // Checked before the wait begins, so that a wait that ends early has at least started the answer.
        let pause = self.answerable(task).await;
        let answering = async {
            task.respond_to(pause?, by, answer).await?;
            self.forget(&task.key());
            Ok(Sent::Task(task.clone()))
        };
        let mut turn = self.wait(task.agent(), answering, wait).await;
        // An answer goes out even if the wait ends first, so the model can come back to the task.
        if matches!(turn.result, Err(Error::StoppedWaiting)) {
            turn.task_id = Some(task.id());
        }
        turn
    }

    /// Forgets which question of this task the model was shown.
    pub(super) fn forget(&self, task: &Key) {
        self.shown.lock().remove(task);
    }

    /// The question of this task that the model may answer.
    async fn answerable(&self, task: &TaskHandle) -> Result<Pause, Error> {
        // The ledger is read and not the handle, since another process may have denied the question.
        let record = self.fleet.ledger().approval_of(task.agent(), &task.id()).await?;
        if let Some(denied) = record.filter(|record| record.state == ApprovalState::Denied) {
            return Err(Error::Denied(Box::new(denied)));
        }
        self.shown.lock().get(&task.key()).cloned().ok_or(Error::NotShown)
    }
}
