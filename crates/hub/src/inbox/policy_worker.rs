//! Polls an agent's paused tasks, and carries out its policy's decisions and its expiry.
//!
//! No denial depends on this being quick: [`Rules::enforce`] refuses the answers that come before it.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Weak},
    time::Duration,
};

use a2ax_proto::{
    ErrorKind, ProtocolError, Role, Timestamp,
    approval::{Decider, Decision, Verdict},
};
use a2ax_store::{PageCursor, PausedQuery, TaskKey};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep},
};

use super::{
    Paused, Rules, cursor_of, cursor_text,
    ruling::{self, POLICY},
    store_failure,
};
use crate::{Hub, hub::Shared};

const POLL_EVERY: Duration = Duration::from_millis(250);
/// A pause can be committed after a newer one, so each poll looks back this far.
const OVERLAP: Duration = Duration::from_secs(2);
const FULL_SCAN_EVERY: Duration = Duration::from_secs(60);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
const PAGE_SIZE: usize = 64;
const DECIDING_AT_ONCE: usize = 64;
/// After this many messages a policy sends a task's agent nothing more, or the two could go on without end.
const MAX_TURNS: usize = 32;

/// Applies an agent's rules to its paused tasks, whichever replica or earlier hub paused them.
pub(crate) async fn apply_rules(hub: Weak<Shared>, agent: Arc<str>, rules: Rules) {
    let full_scan_every = rules.expiry.map_or(FULL_SCAN_EVERY, |expiry| expiry.min(FULL_SCAN_EVERY));
    let mut worker = PolicyWorker { agent, rules, seen: HashMap::new(), deciding: JoinSet::new() };
    let mut next_full_scan = Instant::now();
    while let Some(hub) = hub.upgrade().map(Hub) {
        // Errors are not logged here, since the server reports a store that fails.
        if hub.server().is_ready() {
            worker.retry_due(&hub).await;
            if Instant::now() < next_full_scan {
                worker.scan_recent(&hub).await.ok();
            } else if worker.scan_all(&hub).await.is_ok() {
                next_full_scan = Instant::now() + full_scan_every;
            }
        }
        drop(hub);
        sleep(POLL_EVERY).await;
    }
}

struct PolicyWorker {
    agent: Arc<str>,
    rules: Rules,
    /// By approval id. Forgetting one only costs asking the policy again.
    seen: HashMap<String, Progress>,
    deciding: JoinSet<(Job, Attempt)>,
}

enum Progress {
    Deciding,
    Retry { job: Box<Job>, at: Instant },
    Done,
}

/// Applying the rules to one pause.
struct Job {
    key: TaskKey,
    approval_id: String,
    began: Instant,
    /// Kept for retries, since a policy may be slow or costly to ask.
    decision: Option<Decision>,
}

enum Attempt {
    /// The pause is decided, or is left to a person.
    Done,
    TryAgain,
}

impl PolicyWorker {
    /// Shows the newest pauses to the policy.
    async fn scan_recent(&mut self, hub: &Hub) -> Result<(), ProtocolError> {
        if self.rules.policy.is_some() {
            let recent = PageCursor { updated: (Timestamp::now() - OVERLAP).as_microsecond(), id: "".into() };
            self.scan(hub, Some(recent)).await?;
        }
        Ok(())
    }

    /// Finds the pauses that have expired, and whatever the scans of recent ones missed.
    async fn scan_all(&mut self, hub: &Hub) -> Result<(), ProtocolError> {
        let open = self.scan(hub, None).await?;
        self.seen.retain(|id, _| open.contains(id));
        Ok(())
    }

    /// Acts on each pause from this cursor on, and gives the ids of their approvals.
    async fn scan(&mut self, hub: &Hub, mut from: Option<PageCursor>) -> Result<HashSet<String>, ProtocolError> {
        let mut open = HashSet::new();
        loop {
            let query =
                PausedQuery { agent: Some(self.agent.clone()), from, limit: PAGE_SIZE, ..PausedQuery::default() };
            let page = hub.store().paused(query).await.map_err(store_failure)?;
            for (key, outline) in page.tasks {
                let approval_id = cursor_text(&cursor_of(&outline.task));
                open.insert(approval_id.clone());
                let is_new = self.rules.policy.is_some() && !self.seen.contains_key(&approval_id);
                if is_new || self.rules.has_expired(&outline.task) {
                    self.start(hub, Job { key, approval_id, began: Instant::now(), decision: None }).await;
                }
            }
            from = page.next;
            if from.is_none() {
                return Ok(open);
            }
        }
    }

    async fn retry_due(&mut self, hub: &Hub) {
        while let Some(finished) = self.deciding.try_join_next() {
            self.note(finished.ok());
        }
        let now = Instant::now();
        let mut due = Vec::new();
        for (_, progress) in
            self.seen.extract_if(|_, progress| matches!(progress, Progress::Retry { at, .. } if *at <= now))
        {
            if let Progress::Retry { job, .. } = progress {
                due.push(*job);
            }
        }
        due.sort_by_key(|job| job.began);
        for job in due {
            self.start(hub, job).await;
        }
    }

    async fn start(&mut self, hub: &Hub, mut job: Job) {
        if self.deciding.len() >= DECIDING_AT_ONCE {
            let finished = self.deciding.join_next().await;
            self.note(finished.and_then(Result::ok));
        }
        self.seen.insert(job.approval_id.clone(), Progress::Deciding);
        let hub = hub.clone();
        let rules = self.rules.clone();
        self.deciding.spawn(async move {
            let attempt = job.attempt(&hub, &rules).await.unwrap_or_else(|error| {
                tracing::debug!(approval = job.approval_id, cause = error.kind.reason(), "a rule will be tried again");
                Attempt::TryAgain
            });
            (job, attempt)
        });
    }

    fn note(&mut self, finished: Option<(Job, Attempt)>) {
        let Some((job, attempt)) = finished else { return };
        let approval_id = job.approval_id.clone();
        let progress = match attempt {
            Attempt::Done => Progress::Done,
            Attempt::TryAgain => {
                // An exponential backoff by a quarter, so that a queue for the agent's slots keeps moving.
                let delay = (job.began.elapsed() / 4).min(LONGEST_BACKOFF);
                Progress::Retry { job: Box::new(job), at: Instant::now() + delay }
            }
        };
        self.seen.insert(approval_id, progress);
    }
}

impl Job {
    async fn attempt(&mut self, hub: &Hub, rules: &Rules) -> Result<Attempt, ProtocolError> {
        let Some(snapshot) = hub.store().load(&self.key).await.map_err(store_failure)? else {
            return Ok(Attempt::Done);
        };
        if cursor_text(&cursor_of(&snapshot.task)) != self.approval_id || !snapshot.task.status.state.is_paused() {
            return Ok(Attempt::Done);
        }
        // Another answer is on its way, which the agent may yet refuse.
        let Some(paused) = Paused::new(self.key.clone(), snapshot, rules) else { return Ok(Attempt::TryAgain) };
        if rules.has_expired(&paused.snapshot.task) {
            paused.carry_out(hub, ruling::expiry(&paused.approval)).await?;
            return Ok(Attempt::Done);
        }
        let decision = match self.decision.take() {
            Some(decision) => decision,
            None => rules.consult(paused.approval.clone()).await,
        };
        self.decision = Some(decision.clone());
        match decision {
            Decision::Deny(why) => deny(hub, &paused, why).await?,
            Decision::Allow(_) | Decision::Approve { .. } if has_turns_left(&paused) => {
                match ruling::of_decision(&paused.approval, decision, Decider::Policy, POLICY) {
                    Ok(ruling) => drop(paused.carry_out(hub, ruling).await?),
                    Err(_) => tracing::warn!(
                        approval = self.approval_id,
                        "a rule's answer cannot be said in this agent's terms, so a person must decide"
                    ),
                }
            }
            _ => {}
        }
        Ok(Attempt::Done)
    }
}

/// Sends the denial to the agent, or cancels the task if the agent will not hear it.
async fn deny(hub: &Hub, paused: &Paused, why: String) -> Result<(), ProtocolError> {
    let canceling = ruling::canceling(&paused.approval, Verdict::AutoDenied, POLICY, &why);
    if has_turns_left(paused)
        && let Ok(ruling) = ruling::of_decision(&paused.approval, Decision::Deny(why), Decider::Policy, POLICY)
    {
        match paused.carry_out(hub, ruling).await {
            Err(error) if is_about_the_message(&error) => {}
            carried_out => return carried_out.map(drop),
        }
    }
    paused.carry_out(hub, canceling).await.map(drop)
}

fn has_turns_left(paused: &Paused) -> bool {
    paused.snapshot.task.history.iter().filter(|message| message.role == Role::User).count() < MAX_TURNS
}

fn is_about_the_message(error: &ProtocolError) -> bool {
    use ErrorKind::*;
    matches!(error.kind, InvalidParams | UnsupportedOperation | ContentTypeNotSupported | ExtensionRequired | TooLarge)
}
