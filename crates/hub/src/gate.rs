//! What a hub puts around every agent: its rules for answers, the audit, the log and the metrics.

use std::{sync::Arc, time::Duration};

use a2ax_proto::{
    AgentCard, ErrorKind, ProtocolError, Task, TaskState, Timestamp,
    approval::{AuditEntry, Verdict},
};
use a2ax_server::{Agent, AgentError, AgentOptions, Answer, Cancel, Outcome, Principal, Run, Stopped};
use a2ax_store::{Cursor, Entry, Snapshot, Store};
use tokio::time::{Instant, timeout_at};
use tracing::Instrument;

use crate::{
    inbox::{Decided, approval_of},
    metrics::Metrics,
};

const RECENT_EXCHANGES: usize = 100;
const LAST_WORDS_WITHIN: Duration = Duration::from_secs(2);
/// The server takes five seconds of waiting for a refusal.
const CANCEL_WITHIN: Duration = Duration::from_millis(4500);

pub(crate) struct Gate {
    pub name: Arc<str>,
    pub operator_only: bool,
    /// Whether the agent is elsewhere, and so has an ending of its own to relay after a cancel.
    pub is_forwarded: bool,
    /// For an agent without a bound of its own.
    pub max_runs: Option<usize>,
    pub store: Arc<dyn Store>,
    pub metrics: Arc<Metrics>,
}

pub(crate) struct Gated<A>(pub Arc<A>, pub Gate);

impl Gate {
    /// For what becomes of a pause apart from its task's log. The task does not wait on a failure.
    async fn note(&self, paused: &Task, verdict: Verdict, by: Option<&str>, detail: Option<String>) {
        let Some(approval) = approval_of(&self.name, paused) else { return };
        if let Err(error) = self.store.record(approval.audit_entry(verdict, by, detail, Timestamp::now())).await {
            tracing::error!(%error, %verdict, approval = approval.id, "cannot write to the audit");
        }
    }

    async fn ended(&self, task_id: &str) -> Option<()> {
        let key = self.store.find(self.name.clone(), task_id.into()).await.ok()??;
        let (mut snapshot, mut cursor) = Cursor::open(self.store.clone(), &key).await.ok()??;
        while !snapshot.task.status.state.is_terminal() {
            snapshot.apply(cursor.next().await.ok()?);
        }
        Some(())
    }

    /// Some agents, fasta2a among them, take any message in a context as the answer to its question.
    /// So where only an operator may answer, a context goes on only after a task that completed.
    async fn may_begin(&self, run: &Run) -> Result<bool, AgentError> {
        if !self.operator_only || run.opens_context() || run.task().status.state != TaskState::Unspecified {
            return Ok(true);
        }
        let was_refused =
            |other: &&Snapshot| !other.is_visible() && matches!(other.verdict.as_deref(), Some(Entry::Refused(_)));
        let others = run.conversation_outline(RECENT_EXCHANGES).await?;
        Ok(match others.iter().find(|other| !was_refused(other)) {
            Some(last) => last.task.status.state == TaskState::Completed || (!last.is_visible() && !last.undecided),
            None => others.len() < RECENT_EXCHANGES,
        })
    }
}

impl<A: Agent> Gated<A> {
    async fn work(&self, run: Run) -> Result<Outcome, AgentError> {
        let Self(agent, gate) = self;
        if !gate.may_begin(&run).await? {
            let why = "this agent's questions are for an operator, so a context goes on only after a completed task; \
                       leave out contextId to start a new one";
            return Ok(Outcome::refuse(ProtocolError::new(ErrorKind::UnsupportedOperation, why)));
        }
        if gate.operator_only && !agent.traits().replies {
            run.accept();
        }
        let answered = run.task().status.state.is_paused().then(|| {
            let Task { id, status, history, .. } = run.task();
            Task {
                id: id.clone(),
                status: status.clone(),
                history: Vec::from_iter(history.last().cloned()),
                ..Task::default()
            }
        });
        let outcome = agent.run(run).await?;
        if let (Some(paused), Some(refusal)) = (answered, outcome.refusal()) {
            gate.note(&paused, Verdict::ResumeFailed, None, Some(refusal.kind.reason().into())).await;
        }
        Ok(outcome)
    }
}

impl<A: Agent> Agent for Gated<A> {
    fn card(&self) -> AgentCard {
        self.0.card()
    }

    fn traits(&self) -> AgentOptions {
        let traits = self.0.traits();
        let max_runs = traits.max_runs.or(self.1.max_runs);
        AgentOptions { replies: traits.replies || self.1.operator_only, max_runs, ..traits }
    }

    async fn run(&self, run: Run) -> Result<Outcome, AgentError> {
        let (agent, caller, task) = (&self.1.name, &*run.caller().id, &*run.task().id);
        let span = tracing::info_span!("run", agent = &**agent, caller, task, resumed = run.is_resumed());
        let mut running = self.1.metrics.run(agent);
        let result = self.work(run).instrument(span.clone()).await;
        running.outcome = match &result {
            Ok(outcome) if outcome.refusal().is_some() => "refused".into(),
            Ok(outcome) => outcome.state().map_or("replied".into(), |state| state.to_string()),
            Err(error) if error.is::<Stopped>() => "stopped".into(),
            Err(_) => "failed".into(),
        };
        tracing::info!(parent: &span, outcome = running.outcome, ms = running.since.elapsed().as_millis(), "run ended");
        result
    }

    async fn extended_card(&self, caller: &Principal) -> Result<AgentCard, ProtocolError> {
        self.0.extended_card(caller).await
    }

    async fn cancel(&self, cancel: Cancel) -> Result<(), ProtocolError> {
        let (paused, by) =
            (cancel.task.status.state.is_paused().then(|| cancel.task.clone()), cancel.caller.id.clone());
        let (id, latest) = (cancel.task.id.clone(), Instant::now() + CANCEL_WITHIN);
        self.0.cancel(cancel).await?;
        let until = latest.min(Instant::now() + LAST_WORDS_WITHIN);
        match paused {
            Some(paused) => self.1.note(&paused, Verdict::Withdrawn, Some(&by), None).await,
            // The server's own status would shut out the agent's last output and its reason.
            None if self.1.is_forwarded => drop(timeout_at(until, self.1.ended(&id)).await),
            None => {}
        }
        Ok(())
    }

    fn admit(&self, answer: Answer<'_>) -> Result<Option<AuditEntry>, ProtocolError> {
        let Some(approval) = approval_of(&self.1.name, answer.task) else { return Ok(None) };
        let (verdict, by) = match answer.values.get::<Decided>() {
            Some(decided) if decided.approval_id != approval.id => return Err(crate::inbox::no_longer_waiting()),
            Some(decided) => (decided.verdict, &decided.by),
            None if self.1.operator_only => {
                let why = "only an operator may answer this agent's questions; the task goes on once one has";
                return Err(ProtocolError::new(ErrorKind::PermissionDenied, why));
            }
            None => (Verdict::Approved, &answer.caller.id),
        };
        self.0.admit(answer)?;
        let detail = Some(crate::inbox::shortened(&answer.message.answer()));
        Ok(Some(approval.audit_entry(verdict, Some(by), detail, Timestamp::now())))
    }
}
