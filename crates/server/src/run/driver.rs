//! Carries a run from its first commit to its last, apart from any request.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use a2ax_proto::TaskState;
use a2ax_store::{Append, Appended, Entry, Error, Expect, Input, Repeat, RepeatKey, Seq, Snapshot, TaskKey, Watch};
use futures_util::FutureExt;
use http::HeaderMap;

use super::{
    Run,
    outbox::{Next, Outbox, stamped},
};
use crate::{Outcome, Principal, Stopped, agents::Hosted, outcome::status, quota::Slot, server::Core, with_causes};

/// How long a stopped run may take to clean up.
pub(crate) const CLEAN_UP: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_millis(50);
const LONGEST_RETRY: Duration = Duration::from_secs(2);
/// All that a caller learns of an agent's error or panic.
const AGENT_BROKE: &str = "the agent failed with an internal error";

/// A run that is about to begin.
pub(crate) struct Start {
    pub core: Arc<Core>,
    pub hosted: Arc<Hosted>,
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
    pub async fn drive(self, first: Append, report: impl FnOnce(Result<Appended, Error>)) {
        let Self { core, hosted, key, caller, input, mut before, resumed, opens_context, trace, slot } = self;
        let watch = core.store.watch(&key);
        let repeat = if let Some(Repeat::Remember(repeat)) = first.repeat { Some(repeat) } else { None };
        let undecided = if resumed { before.undecided } else { first.status().is_none() };
        let size = before.size + first.entries.iter().map(Entry::size).sum::<usize>();
        let seq = match core.append(first.clone()).await {
            Ok(appended @ Appended::Committed { seq, .. }) => {
                report(Ok(appended));
                seq
            }
            // If it landed, this server holds the lease and nobody else would run the agent.
            Err(doubt @ Error::InDoubt(_)) => {
                report(Err(doubt));
                let Some(seq) = Box::pin(settle(&core, &first)).await else { return };
                seq
            }
            other => {
                drop(slot);
                return report(other);
            }
        };
        drop(first);

        before.waiting &= resumed;
        let outbox = Arc::new(Outbox::new(&before, undecided, size, &core.limits));
        let log = Log { core: &core, key: &key, context_id: before.task.context_id.clone(), seq, watch, repeat };
        let run = Run {
            key: key.clone(),
            caller,
            input,
            before: before.task,
            checkpoint: before.checkpoint,
            resumed,
            opens_context,
            trace,
            store: core.store.clone(),
            outbox: outbox.clone(),
            relayed: Default::default(),
        };
        // The agent goes first, so that a quick one's output and ending share a commit.
        tokio::join!(biased; supervise(&core, &hosted, &key, hosted.agent.run(run), &outbox, slot), log.write(&outbox));
    }
}

/// Makes a write that is in doubt again until it has an outcome, and gives its end if it is in the log.
async fn settle(core: &Core, append: &Append) -> Option<Seq> {
    let mut pause = FIRST_RETRY;
    while tokio::time::timeout(pause, core.life.closed.cancelled()).await.is_err() {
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
    hosted: &Hosted,
    key: &TaskKey,
    work: impl Future<Output = Result<Outcome, crate::AgentError>> + Unpin,
    outbox: &Outbox,
    slot: Slot,
) {
    let mut work = AssertUnwindSafe(work).catch_unwind();
    let limit = core.limits.run_time;
    let can_be_left = || hosted.traits.resumes || outbox.is_waiting();
    let shutdown = async {
        core.life.closing.cancelled().await;
        match can_be_left() {
            true => drop(core.life.grace_over.run_until_cancelled(outbox.released()).await),
            false => core.life.grace_over.cancelled().await,
        }
    };
    tokio::select! {
        biased;
        result = &mut work => {
            // Freed first, so that a caller who sees the task end can start another.
            drop(slot);
            return outbox.close(match result {
                Ok(Ok(outcome)) => outcome,
                Ok(Err(error)) if error.is::<Stopped>() => Outcome::fail(AGENT_BROKE),
                Ok(Err(error)) => broke(key, &with_causes(&*error)),
                Err(_) => broke(key, "it panicked"),
            });
        }
        () = outbox.closed() => {}
        () = outbox.out_of_time(limit), if hosted.traits.timed => {
            outbox.close(Outcome::fail(format!("the run passed the time limit of {limit:?}")));
        }
        () = shutdown => match can_be_left() {
            true => outbox.leave(),
            false => outbox.close(Outcome::fail("the server shut down while this task was running")),
        },
    }
    tokio::time::timeout(CLEAN_UP, work).await.ok();
}

fn broke(key: &TaskKey, cause: &str) -> Outcome {
    tracing::error!(agent = &*key.scope.agent, task = &*key.id, cause, "the agent failed");
    Outcome::fail(AGENT_BROKE)
}

/// The lease holder's end of a task's log.
struct Log<'a> {
    core: &'a Core,
    key: &'a TaskKey,
    context_id: String,
    seq: Seq,
    watch: Watch,
    repeat: Option<RepeatKey>,
}

impl Log<'_> {
    /// Any write by another hand is a cancel, an answer or a takeover, and each of them ends the run.
    async fn write(mut self, outbox: &Outbox) {
        loop {
            let (entries, next) = tokio::select! {
                biased;
                taken = outbox.take() => taken,
                () = self.watch.passed(self.seq) => break,
            };
            let leased = entries.is_empty() || self.commit(entries, next, outbox).await;
            if leased && next == Next::Leave {
                // Not waiting for the runs that cannot resume. If this fails, the handover follows.
                self.core.store.release(self.key, self.seq).await.ok();
            }
            if !leased || next != Next::More {
                break;
            }
        }
        outbox.leave();
    }

    /// Tries until the store takes the entries. False if the run cannot go on.
    async fn commit(&mut self, entries: Vec<Entry>, next: Next, outbox: &Outbox) -> bool {
        let refused = matches!(entries.last(), Some(Entry::Refused(_)));
        let mut append = Append::new(self.key.clone(), Expect::At(self.seq), entries, next != Next::End);
        append.repeat = self.repeat.filter(|_| refused).map(Repeat::Forget);
        let mut pause = FIRST_RETRY;
        loop {
            match self.core.append(append.clone()).await {
                Ok(Appended::Committed { seq, .. }) => {
                    self.seq = seq;
                    return append.lease;
                }
                Ok(_) => return false,
                Err(Error::Full) if append.lease || append.entries.len() > 1 => {
                    outbox.leave();
                    let failed = status(TaskState::Failed, Some("the server's store is full".into()));
                    let failed = stamped(Entry::Status(failed), &self.key.id, &self.context_id);
                    append = Append::new(self.key.clone(), Expect::At(self.seq), [failed], false);
                    continue;
                }
                Err(error) if pause == FIRST_RETRY => {
                    tracing::error!(task = &*self.key.id, %error, "cannot write to a task; retrying");
                }
                Err(_) => {}
            }
            if tokio::time::timeout(pause, self.core.life.closed.cancelled()).await.is_ok() {
                return false;
            }
            pause = LONGEST_RETRY.min(pause * 2);
        }
    }
}
