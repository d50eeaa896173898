//! Runs the agent on an accepted message, and ends the run on a time limit or a shutdown.

use std::{any::Any, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use a2ax_proto::{
    Timestamp,
    approval::{Approval, AuditEntry, Verdict},
};
use a2ax_store::{Entry, Eraser, IdempotencyKey, LogNotifier, Seq};
use futures_util::{FutureExt, future::BoxFuture};
use tracing::Instrument;

use super::{
    Origin, Run, RunInfo, RunInner, RunResult,
    committer::Committer,
    observer::Observation,
    phase::RunPhase,
    queued::{self, Checks, Requeued, Submitted},
    relay::Undelivered,
    writer::RunWriter,
};
use crate::{
    AgentError, Outcome, Stopped,
    agents::HostedAgent,
    host::deferred_audit,
    outcome::Ending,
    scheduler::{self, Claim, Slot},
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
        let Claim { core, hosted, caller, input, before, origin, passage, append, memory } = claim;
        let phase = match origin {
            _ if append.status().is_some() => RunPhase::Working,
            _ if passage.is_rewound && before.task.status.state.is_paused() => RunPhase::Answering,
            _ if passage.is_rewound => RunPhase::Opening,
            Origin::Takeover => RunPhase::resumed(&before),
            Origin::Message { .. } => RunPhase::undecided(&before),
        };
        let task_bytes = before.size + append.entries.iter().map(Entry::size).sum::<usize>();
        // Forgetting a key takes only its digest.
        let idempotency_key = passage.digest.map(|digest| IdempotencyKey { digest, since: Timestamp::MIN });
        let mut eraser = Eraser::after(&before);
        eraser.follow(before.seq, &append.entries);
        let run = Run(Box::new(RunInner {
            key: append.task.clone(),
            caller,
            input,
            writer: Arc::new(RunWriter::new(&core, &append.task.scope.caller, &before, phase, task_bytes)),
            before,
            origin,
            span_headers: None,
            passage,
            is_guarded: hosted.host.rules.as_ref().is_some_and(|rules| rules.guards_contexts()),
            store: core.store.clone(),
            replies: core.quotas.replies.clone(),
            memory,
            relayed_artifacts: Default::default(),
        }));
        Self { run, committer: Committer { core, hosted, key: append.task, seq, notifier, idempotency_key, eraser } }
    }

    /// Runs the agent and commits what it writes. The future ends when both are done.
    pub fn start(self, slot: Option<Slot>) -> impl Future<Output = ()> {
        let Self { run, mut committer } = self;
        let core = committer.core.clone();
        let hosted = committer.hosted.clone();
        let writer = run.0.writer.clone();
        async move {
            let work = supervise(&core, &hosted, run, &writer, slot);
            // The agent is polled first, so that a quick one's output and ending share a commit.
            let (requeued, ()) = tokio::join!(biased; work, committer.commit_all(&writer));
            if requeued.is_some() {
                core.scheduler.has_queued();
            } else if scheduler::takes_turns(&core, &hosted) {
                core.scheduler.turn_ended();
            }
        }
    }
}

async fn supervise(
    core: &Core,
    hosted: &HostedAgent,
    mut run: Run,
    writer: &RunWriter,
    mut slot: Option<Slot>,
) -> Option<Box<Requeued>> {
    let waited =
        run.0.passage.queued_at.map(|since| Timestamp::now().duration_since(since).try_into().unwrap_or_default());
    let info = RunInfo { agent: &hosted.name, task_id: &writer.task_id, waited };
    let mut observation = Observation::begin(&core.observers, info, hosted, &mut run);
    let answered = Answered::by(&run, hosted);
    let submitted = Submitted::of(&run);
    let earlier_attempts = run.0.passage.earlier_attempts;
    let work = observation.traced(agent_future(core, hosted, run, slot.as_ref()));
    let mut work = AssertUnwindSafe(work).catch_unwind().instrument(observation.span.clone());
    let time_limit = core.limits.run_time;
    tokio::select! {
        biased;
        returned = &mut work => {
            observation.result = result_of(&returned);
            let mut outcome = outcome_of(returned, info);
            if let Ending::Queue(request) = outcome.ending {
                match Box::pin(queued::requeue(core, hosted, writer, *request)).await {
                    Ok(requeued) => return Some(requeued),
                    Err(instead) => outcome = instead,
                }
                observation.result = result_of(&Ok(Ok(outcome.clone())));
            }
            // The slot is freed first, so that a caller who sees the task end can start another.
            slot.take();
            let audit = answered.and_then(|answered| answered.correction(&outcome, writer)).map(Box::new);
            let untaken = if writer.phase().is_undecided() { submitted } else { None };
            match untaken.and_then(|submitted| submitted.last_entries(&outcome.ending)) {
                Some(entries) => writer.end_with(entries, None, audit),
                None => writer.end(outcome, audit).unwrap_or_default(),
            }
            return None;
        }
        () = writer.over() => {}
        () = writer.out_of_time(time_limit), if hosted.options.timed => {
            writer.fail(format!("the run passed the time limit of {time_limit:?}"));
        }
        // A run without a slot only queues its message, which a server does during a shutdown too.
        () = stop_at_shutdown(core, hosted, writer, earlier_attempts), if slot.is_some() => {}
    }
    if let Ok(returned) = tokio::time::timeout(CLEANUP_TIME, work).await {
        observation.result = result_of(&returned);
    }
    None
}

/// The agent's run, preceded by the checks that its message has yet to pass.
fn agent_future<'a>(
    core: &'a Core,
    hosted: &'a HostedAgent,
    run: Run,
    slot: Option<&Slot>,
) -> BoxFuture<'a, Result<Outcome, AgentError>> {
    let checks = Checks::before(core, hosted, &run, slot);
    if !checks.any() {
        return call_agent(core, hosted, run);
    }
    Box::pin(async move {
        if let Some(outcome) = checks.make(core, hosted, &run).await? {
            return Ok(outcome);
        }
        if !hosted.options.replies {
            run.accept();
        }
        call_agent(core, hosted, run).await
    })
}

fn call_agent<'a>(core: &'a Core, hosted: &'a HostedAgent, run: Run) -> BoxFuture<'a, Result<Outcome, AgentError>> {
    if scheduler::takes_turns(core, hosted) { Box::pin(core.turns.run(hosted, run)) } else { hosted.agent.run(run) }
}

/// Waits for a shutdown and then stops the run. One that another server can take over is left as soon
/// as it is outside its critical sections. Any other gets the grace period to finish, and then fails
/// unless it has attempts left.
async fn stop_at_shutdown(core: &Core, hosted: &HostedAgent, writer: &RunWriter, earlier_attempts: u32) {
    let can_be_left = || hosted.options.resumes || writer.phase() == RunPhase::AwaitingAuth;
    core.lifecycle.closing.cancelled().await;
    if can_be_left() {
        core.lifecycle.grace_over.run_until_cancelled(writer.outside_critical_sections()).await;
    } else {
        core.lifecycle.grace_over.cancelled().await;
    }
    // The phase may have changed during the wait.
    if can_be_left() || scheduler::has_attempts_left(hosted, earlier_attempts) {
        writer.leave();
    } else {
        writer.fail("the server shut down while this task was running");
    }
}

fn result_of(returned: &Returned) -> RunResult {
    match returned {
        Ok(Ok(outcome)) => match (&outcome.ending, outcome.state()) {
            (Ending::Queue(_), _) => RunResult::Queued,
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
