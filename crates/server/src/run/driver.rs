//! Carries a run from its first commit to its last, apart from any request.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use a2ax_proto::TaskState;
use a2ax_store::{
    Append, Appended, Dedupe, Entry, Error, Expect, IdempotencyKey, Input, Lease, LogNotifier, Seq, Snapshot, TaskKey,
};
use futures_util::FutureExt;
use http::HeaderMap;

use super::{
    Given, Run,
    writer::{Next, RunWriter},
};
use crate::{
    Outcome, Principal, Stopped, agents::HostedAgent, outcome::status, quota::Slot, server::Core, with_causes,
};

/// How long a stopped run may take to clean up.
pub(crate) const CLEANUP_TIME: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_millis(50);
const LONGEST_RETRY: Duration = Duration::from_secs(2);
/// All that a caller learns of an agent's error or panic.
const AGENT_BROKE: &str = "the agent failed with an internal error";

/// A run that is about to begin.
pub(crate) struct Start {
    pub core: Arc<Core>,
    pub hosted: Arc<HostedAgent>,
    pub key: TaskKey,
    pub caller: Arc<Principal>,
    pub input: Arc<Input>,
    /// The task without the entries that begin this run.
    pub before: Snapshot,
    pub resumed: bool,
    pub opens_context: bool,
    pub trace: HeaderMap,
    pub slot: Slot,
}

impl Start {
    /// Commits `first`, which takes the lease, reports on that, and if it took, runs the agent.
    pub fn drive(self, first: Append, report: impl FnOnce(Result<Appended, Error>)) -> impl Future<Output = ()> {
        // Boxed, so that a run that waits for hours holds no room for its beginning.
        let beginning = Box::pin(self.begin(first, report));
        async {
            let Some((run, slot, mut log)) = beginning.await else { return };
            let (core, hosted, writer) = (log.core.clone(), log.hosted.clone(), run.0.writer.clone());
            let work = supervise(&core, &hosted, log.key.id.clone(), hosted.agent.run(run), &writer, slot);
            // The agent goes first, so that a quick one's output and ending share a commit.
            tokio::join!(biased; work, log.write(&writer));
        }
    }

    async fn begin(self, first: Append, report: impl FnOnce(Result<Appended, Error>)) -> Option<(Run, Slot, Log)> {
        let watch = self.core.store.watch(&self.key);
        let seq = match self.core.append(first.clone()).await {
            Ok(appended @ Appended::Committed { seq, .. }) => {
                report(Ok(appended));
                seq
            }
            // If it landed, this server holds the lease and nobody else would run the agent.
            Err(doubt @ Error::InDoubt(_)) => {
                report(Err(doubt));
                Box::pin(settle(&self.core, &first)).await?
            }
            other => {
                drop(self);
                report(other);
                return None;
            }
        };

        let Self { core, hosted, key, caller, input, mut before, resumed, opens_context, trace, slot } = self;
        let repeat = if let Some(Dedupe::Remember(repeat)) = first.repeat { Some(repeat) } else { None };
        let undecided = if resumed { before.undecided } else { first.status().is_none() };
        let size = before.size + first.entries.iter().map(Entry::size).sum::<usize>();
        before.waiting &= resumed;
        let given = Given {
            key: key.clone(),
            caller,
            input,
            writer: Arc::new(RunWriter::new(&before, undecided, size, &core.limits)),
            before: before.task,
            checkpoint: before.checkpoint,
            resumed,
            opens_context,
            trace,
            store: core.store.clone(),
            relayed: Default::default(),
        };
        Some((Run(Box::new(given)), slot, Log { core, hosted, key, seq, watch, repeat }))
    }
}

/// Makes a write that is in doubt again until it has an outcome, and gives its end if it is in the log.
async fn settle(core: &Core, append: &Append) -> Option<Seq> {
    let mut pause = FIRST_RETRY;
    while tokio::time::timeout(pause, core.lifecycle.closed.cancelled()).await.is_err() {
        match core.append(append.clone()).await {
            Ok(Appended::Committed { seq, .. }) => return Some(seq),
            Err(Error::InDoubt(_) | Error::Failed(_)) => pause = LONGEST_RETRY.min(pause * 2),
            _ => break,
        }
    }
    None
}

async fn supervise(
    core: &Core,
    hosted: &HostedAgent,
    task_id: Arc<str>,
    work: impl Future<Output = Result<Outcome, crate::AgentError>> + Unpin,
    writer: &RunWriter,
    slot: Slot,
) {
    let mut work = AssertUnwindSafe(work).catch_unwind();
    let limit = core.limits.run_time;
    let can_be_left = || hosted.options.resumes || writer.is_waiting();
    let shutdown = async {
        core.lifecycle.closing.cancelled().await;
        match can_be_left() {
            true => drop(core.lifecycle.grace_over.run_until_cancelled(writer.released()).await),
            false => core.lifecycle.grace_over.cancelled().await,
        }
    };
    tokio::select! {
        biased;
        result = &mut work => {
            // Freed first, so that a caller who sees the task end can start another.
            drop(slot);
            return writer.close(match result {
                Ok(Ok(outcome)) => outcome,
                Ok(Err(error)) if error.is::<Stopped>() => Outcome::fail(AGENT_BROKE),
                Ok(Err(error)) => broke(hosted, &task_id, &with_causes(&*error)),
                Err(_) => broke(hosted, &task_id, "it panicked"),
            });
        }
        () = writer.closed() => {}
        () = writer.out_of_time(limit), if hosted.options.timed => {
            writer.close(Outcome::fail(format!("the run passed the time limit of {limit:?}")));
        }
        () = shutdown => match can_be_left() {
            true => writer.leave(),
            false => writer.close(Outcome::fail("the server shut down while this task was running")),
        },
    }
    tokio::time::timeout(CLEANUP_TIME, work).await.ok();
}

fn broke(hosted: &HostedAgent, task: &str, cause: &str) -> Outcome {
    tracing::error!(agent = &*hosted.name, task, cause, "the agent failed");
    Outcome::fail(AGENT_BROKE)
}

/// The lease holder's end of a task's log.
struct Log {
    core: Arc<Core>,
    hosted: Arc<HostedAgent>,
    key: TaskKey,
    seq: Seq,
    watch: LogNotifier,
    repeat: Option<IdempotencyKey>,
}

impl Log {
    /// Any write by another hand is a cancel, an answer or a takeover, and each of them ends the run.
    async fn write(&mut self, writer: &RunWriter) {
        loop {
            let (entries, next) = tokio::select! {
                biased;
                taken = writer.take() => taken,
                () = self.watch.passed(self.seq) => break,
            };
            let leased = entries.is_empty() || Box::pin(self.commit(entries, next, writer)).await;
            if leased && next == Next::Leave {
                // Not waiting for the runs that cannot resume. If this fails, the handover follows.
                self.core.store.release(&self.key, self.seq).await.ok();
            }
            if !leased || next != Next::More {
                break;
            }
        }
        writer.leave();
    }

    /// Stops the run, and gives the write that ends its task in place of what the store will not take.
    fn failure(&self, reason: &str, writer: &RunWriter) -> Append {
        writer.leave();
        let failed = writer.stamped(Entry::Status(status(TaskState::Failed, Some(reason.into()))));
        Append::new(self.key.clone(), Expect::At(self.seq), [failed], Lease::Release)
    }

    /// Tries until the store takes the entries. False if the run cannot go on.
    async fn commit(&mut self, entries: Vec<Entry>, next: Next, writer: &RunWriter) -> bool {
        let refused = matches!(entries.last(), Some(Entry::Refused(_)));
        let lease = if next == Next::End { Lease::Release } else { Lease::Hold };
        let mut append = Append::new(self.key.clone(), Expect::At(self.seq), entries, lease);
        append.repeat = self.repeat.filter(|_| refused).map(Dedupe::Forget);
        let mut pause = FIRST_RETRY;
        loop {
            match self.core.append(append.clone()).await {
                Ok(Appended::Committed { seq, .. }) => {
                    self.seq = seq;
                    return append.lease.is_held();
                }
                Ok(_) => return false,
                Err(Error::Full) if append.lease.is_held() || append.entries.len() > 1 => {
                    append = self.failure("the server's store is full", writer);
                    continue;
                }
                Err(error @ Error::Unstorable(_)) => {
                    append = self.failure(&format!("the agent's output cannot be stored: {error}"), writer);
                    continue;
                }
                Err(error) if pause == FIRST_RETRY => {
                    tracing::error!(task = &*self.key.id, %error, "cannot write to a task; retrying");
                }
                Err(_) => {}
            }
            if tokio::time::timeout(pause, self.core.lifecycle.closed.cancelled()).await.is_ok() {
                return false;
            }
            pause = LONGEST_RETRY.min(pause * 2);
        }
    }
}
