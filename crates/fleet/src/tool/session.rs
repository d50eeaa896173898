//! The rules for a model that calls agents: how long it waits, and what it may decide.

use std::{collections::HashMap, sync::Arc, time::Duration};

use a2ax_client::{Outcome, rt::sleep};
use a2ax_proto::{ErrorKind, Task};
use parking_lot::Mutex;

use crate::{
    Approval, ApprovalState, Decision, Error, Fleet, Pause, Progress, Question, Sent, SentFilter, TaskHandle, Turn,
    approvals::claim::with_current_question,
    cache::Key,
    task::{Answer, Authority, Target},
};

/// One model's calls to a fleet.
///
/// A model may answer only a question that this session has shown it, so its answer cannot land on
/// a later one. It cannot overrule a denial, although the application can. It may decline a tool
/// call, but only a person approves one, unless [`let_model_approve`](Self::let_model_approve) is called.
#[derive(Clone, Debug)]
pub struct ToolSession {
    fleet: Fleet,
    authority: Authority,
    /// For each paused task, the question that the model was last shown.
    shown: Arc<Mutex<HashMap<Key, Pause>>>,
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
        Self { fleet, authority: Authority::Model, shown: Arc::default() }
    }

    /// Lets the model approve an agent's tool calls without a person.
    #[must_use]
    pub fn let_model_approve(self) -> Self {
        Self { authority: Authority::TrustedModel, ..self }
    }

    /// Checks that the model may send a new message in this conversation. While a tool call waits there it
    /// may not, because an agent could take the message for the decision.
    ///
    /// # Errors
    ///
    /// [`Error::CallUndecided`] if one waits.
    pub async fn check_context(&self, agent: &str, context_id: Option<&str>) -> Result<(), Error> {
        let Some(context_id) = context_id else { return Ok(()) };
        let unfinished = SentFilter { agent: Some(agent.to_owned()), unfinished: true, ..SentFilter::default() };
        for sent in self.fleet.journal().tasks(unfinished).await? {
            if sent.context_id != context_id {
                continue;
            }
            // The task is read, since it may have paused or been decided while nothing was watching it.
            let task = match self.fleet.client(agent)?.get_task(sent.id.clone()).await {
                Err(cause) if cause.kind() == Some(ErrorKind::TaskNotFound) => continue,
                read => read.ok(),
            };
            let record = self.fleet.ledger().approval_of(agent, &sent.id).await?;
            let question = match &task {
                Some(task) => question_of(task, record.as_ref()),
                None => record.as_ref().map(|record| record.asked.clone()).unwrap_or_default(),
            };
            if question.calls.is_empty() {
                continue;
            }
            // A denial that cannot be sent leaves the task paused for good, and the conversation has to go on.
            let is_denied = record.is_some_and(|record| record.state == ApprovalState::Denied);
            if !is_denied || question.abilities().decline {
                return Err(Error::CallUndecided(sent.id));
            }
        }
        Ok(())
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

    /// What a paused task asks, to show to the model.
    pub async fn question(&self, agent: &str, task: &Task) -> Question {
        let record = self.fleet.ledger().approval_of(agent, &task.id).await.unwrap_or_default();
        question_of(task, record.as_ref())
    }

    /// Waits for a task that the model comes back to.
    pub async fn wait_again(&self, task: TaskHandle, wait: Wait<'_>) -> Turn {
        let agent = task.agent().to_owned();
        let current = async {
            // A person may just have decided its tool call in another process.
            if task.approval().is_some_and(|record| !record.asked.calls.is_empty()) {
                task.refresh().await?;
            }
            Ok(Sent::Task(task))
        };
        self.wait(&agent, current, wait).await
    }

    /// Gives the model's decision on the question that it was last shown, and waits for what follows.
    /// `by` is the model's name in the audit.
    ///
    /// Nothing is sent if the result is [`Error::NeedsPerson`], [`Error::CannotDecide`], [`Error::Denied`],
    /// [`Error::NotShown`] or [`Error::NotOpen`].
    pub async fn reply(&self, task: &TaskHandle, by: &str, decision: Decision, wait: Wait<'_>) -> Turn {
        // Checked before the wait begins, so that a wait that ends early has at least started the answer.
        let pause = self.answerable(task, &decision).await;
        let answer =
            pause.map(|pause| Answer { authority: self.authority, ..Answer::new(Target::Pause(pause), by, decision) });
        self.answer(task, answer, wait).await
    }

    /// Gives the decision of the person `by` on the approval of an [`Error::NeedsPerson`], and waits for what follows.
    pub async fn reply_as_person(
        &self,
        task: &TaskHandle,
        approval_id: &str,
        by: &str,
        decision: Decision,
        wait: Wait<'_>,
    ) -> Turn {
        self.answer(task, Ok(Answer::new(Target::Approval(approval_id.to_owned()), by, decision)), wait).await
    }

    async fn answer(&self, task: &TaskHandle, answer: Result<Answer, Error>, wait: Wait<'_>) -> Turn {
        let answering = async {
            task.answer(answer?).await?;
            self.forget(&task.key());
            // After a denial that sends nothing, the model would otherwise be shown the same question again.
            match task.approval().filter(|record| record.state == ApprovalState::Denied) {
                Some(denied) => Err(Error::Denied(Box::new(denied))),
                None => Ok(Sent::Task(task.clone())),
            }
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
    async fn answerable(&self, task: &TaskHandle, decision: &Decision) -> Result<Pause, Error> {
        // The ledger is read and not the handle, since another process may have denied the question.
        let record = self.fleet.ledger().approval_of(task.agent(), &task.id()).await?;
        if let Some(denied) = record.filter(|record| record.state == ApprovalState::Denied) {
            // A call that has expired still waits at the agent, and declining it lets the conversation go on.
            let declines = matches!(decision, Decision::Deny(_)) && denied.may_be_declined();
            return if declines { Ok(denied.pause) } else { Err(Error::Denied(Box::new(denied))) };
        }
        self.shown.lock().get(&task.key()).cloned().ok_or(Error::NotShown)
    }
}

/// The ledger's question if it is that of the task's pause, since a task that is read again may not have it.
fn question_of(task: &Task, record: Option<&Approval>) -> Question {
    match record.filter(|record| record.pause.matches(&Pause::of(task))) {
        Some(record) => with_current_question(record.clone(), task).asked,
        None => Question::of(task).unwrap_or_default(),
    }
}
