//! Runs the agent on an accepted message, and ends the run on a time limit or a shutdown.

use std::{any::Any, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use a2ax_proto::{
    Timestamp,
    approval::{Approval, AuditEntry, Verdict},
};
use a2ax_store::{Dedupe, Entry, Eraser, LogNotifier, Seq};
use futures_util::{FutureExt, future::BoxFuture};
use tracing::Instrument;

use super::{
    Origin, Run, RunInfo, RunInner, RunResult,
    committer::Committer,
    observer::Observation,
    phase::RunPhase,
    relay::{RelayRun, Undelivered},
    writer::RunWriter,
};
use crate::{
    AgentError, Outcome, Stopped,
    agents::HostedAgent,
    host::deferred_audit,
    outcome::Ending,
    scheduler::{Claim, Slot},
    server::Core,
    with_causes,
};

/// How long a stopped run may take to clean up.
pub(crate) const CLEANUP_TIME: Duration = Duration::from_secs(5);
/// All that a caller learns of an agent's error or panic.
pub(crate) const INTERNAL_ERROR: &str = "the agent failed with an internal error";

/// What the agent returned, or its panic.
type Returned = Result<Result<Outcome, AgentError>, Box<dyn Any + Send>>;

/// A run whose claim is committed, and whose agent has not been called yet.
pub(crate) struct AcceptedRun {
    run: Run,
    committer: Committer,
}

impl AcceptedRun {
    /// `seq` is the number of the claim's last entry. `notifier` must be older than its commit.
    pub fn new(claim: Claim, seq: Seq, notifier: LogNotifier) -> Self {
        let Claim { core, hosted, caller, input, before, origin, append, memory } = claim;
        let phase = match origin {
            Origin::Takeover => RunPhase::resumed(&before),
            Origin::Message { .. } if append.status().is_some() => RunPhase::Working,
            Origin::Message { .. } => RunPhase::undecided(&before),
        };
        let task_bytes = before.size + append.entries.iter().map(Entry::size).sum::<usize>();
        let idempotency_key = match append.dedupe {
            Some(Dedupe::Remember(key)) => Some(key),
            _ => None,
        };
        let mut eraser = Eraser::after(&before);
        eraser.follow(before.seq, &append.entries);
        let run = Run(Box::new(RunInner {
            key: append.task.clone(),
            caller,
            input,
            writer: Arc::new(RunWriter::new(&core, &append.task.scope.caller, &before, phase, task_bytes)),
            before,
            origin,
            is_guarded: hosted.host.rules.as_ref().is_some_and(|rules| rules.guards_contexts()),
            store: core.store.clone(),
            memory,
            relayed_artifacts: Default::default(),
        }));
        Self { run, committer: Committer { core, hosted, key: append.task, seq, notifier, idempotency_key, eraser } }
    }

    /// Runs the agent and commits what it writes. The future ends when both are done.
    pub fn start(self, slot: Slot) -> impl Future<Output = ()> {
        let Self { run, mut committer } = self;
        let core = committer.core.clone();
        let hosted = committer.hosted.clone();
        let writer = run.0.writer.clone();
        async move {
            let work = supervise(&core, &hosted, run, &writer, slot);
            // The agent is polled first, so that a quick one's output and ending share a commit.
            tokio::join!(biased; work, committer.commit_all(&writer));
        }
    }
}

async fn supervise(core: &Core, hosted: &HostedAgent, run: Run, writer: &RunWriter, slot: Slot) {
    let info = RunInfo { agent: &hosted.name, task_id: &writer.task_id };
    let mut observation = Observation::begin(&core.observers, info, &run);
    let answered = Answered::by(&run, hosted);
    let mut work = AssertUnwindSafe(agent_future(hosted, run)).catch_unwind().instrument(observation.span.clone());
    let time_limit = core.limits.run_time;
    tokio::select! {
        biased;
        returned = &mut work => {
            // The slot is freed first, so that a caller who sees the task end can start another.
            drop(slot);
            observation.result = result_of(&returned);
            let outcome = outcome_of(returned, info);
            let audit = answered.and_then(|answered| answered.correction(&outcome, writer));
            writer.end(outcome, audit.map(Box::new)).ok();
            return;
        }
        () = writer.over() => {}
        () = writer.out_of_time(time_limit), if hosted.options.timed => {
            writer.fail(format!("the run passed the time limit of {time_limit:?}"));
        }
        () = stop_at_shutdown(core, hosted, writer) => {}
    }
    if let Ok(returned) = tokio::time::timeout(CLEANUP_TIME, work).await {
        observation.result = result_of(&returned);
    }
}

/// The agent's run, preceded by the host's check of the context if that applies.
fn agent_future(hosted: &HostedAgent, run: Run) -> BoxFuture<'_, Result<Outcome, AgentError>> {
    match hosted.context_guard() {
        Some(rules) if !run.opens_context() && run.0.writer.phase() == RunPhase::Opening => Box::pin(async move {
            if let Some(refusal) = rules.check_context(&run).await? {
                return Ok(Outcome::refuse(refusal));
            }
            if !hosted.options.replies {
                run.accept();
            }
            hosted.agent.run(run).await
        }),
        _ => hosted.agent.run(run),
    }
}

/// Waits for a shutdown and then stops the run. One that another server can take over is left as soon
/// as it is outside its critical sections. Any other gets the grace period to finish, and then fails.
async fn stop_at_shutdown(core: &Core, hosted: &HostedAgent, writer: &RunWriter) {
    let can_be_left = || hosted.options.resumes || writer.phase() == RunPhase::AwaitingAuth;
    core.lifecycle.closing.cancelled().await;
    if can_be_left() {
        core.lifecycle.grace_over.run_until_cancelled(writer.outside_critical_sections()).await;
    } else {
        core.lifecycle.grace_over.cancelled().await;
    }
    // The phase may have changed during the wait.
    if can_be_left() {
        writer.leave();
    } else {
        writer.fail("the server shut down while this task was running");
    }
}

fn result_of(returned: &Returned) -> RunResult {
    match returned {
        Ok(Ok(outcome)) => match (&outcome.ending, outcome.state()) {
            (_, Some(state)) => RunResult::Settled(state),
            (Ending::Refuse(_), None) => RunResult::Refused,
            (_, None) => RunResult::Replied,
        },
        Ok(Err(error)) if error.is::<Stopped>() => RunResult::Stopped,
        Ok(Err(_)) | Err(_) => RunResult::Failed,
    }
}

/// Turns an error or a panic into a failed task, and logs its cause.
fn outcome_of(returned: Returned, run: RunInfo<'_>) -> Outcome {
    let cause = match returned {
        Ok(Ok(outcome)) => return outcome,
        Ok(Err(error)) if error.is::<Stopped>() => return Outcome::fail(INTERNAL_ERROR),
        Ok(Err(error)) => with_causes(&*error),
        Err(_) => "it panicked".to_owned(),
    };
    tracing::error!(agent = run.agent, task = run.task_id, cause, "the agent failed");
    Outcome::fail(INTERNAL_ERROR)
}

/// The approval that a run's message answers.
struct Answered {
    approval: Approval,
    /// Whether the audit says already that such an answer did not get through.
    is_retry: bool,
}

impl Answered {
    fn by(run: &Run, hosted: &HostedAgent) -> Option<Box<Self>> {
        let rules = hosted.host.rules.as_ref()?;
        if run.is_resumed() && run.0.writer.phase() != RunPhase::Answering {
            return None;
        }
        let approval = rules.approval(run.task())?;
        let deferred = deferred_audit(&approval, run.message());
        let is_retry = deferred.is_some();
        if let Some(entry) = deferred {
            run.0.writer.audit_when_taken(entry);
        }
        Some(Box::new(Self { approval, is_retry }))
    }

    /// The audit entry that says that the agent did not take the answer, if that is so and is news.
    fn correction(&self, outcome: &Outcome, writer: &RunWriter) -> Option<AuditEntry> {
        let (verdict, why) = match (&outcome.ending, writer.undelivered()) {
            (Ending::Refuse(_), _) if self.is_retry && writer.phase() == RunPhase::Answering => return None,
            (Ending::Refuse(error), _) => (Verdict::ResumeFailed, error.kind.reason()),
            (_, Some(Undelivered::TaskGone)) => (Verdict::ResumeFailed, "the agent's task was gone"),
            (_, Some(Undelivered::InDoubt)) => (Verdict::ResumeUnknown, "the agent did not confirm the answer"),
            (_, Some(Undelivered::Ignored)) => (Verdict::ResumeFailed, a2ax_proto::approval::IGNORED_DECISION),
            (_, None) => return None,
        };
        Some(self.approval.audit_entry(verdict, None, Some(why.into()), Timestamp::now()))
    }
}
