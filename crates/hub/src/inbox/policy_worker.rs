//! Polls an agent's paused tasks, and applies its policy and its expiry to them.

use std::{
    collections::HashSet,
    sync::{Arc, Weak},
    time::Duration,
};

use a2ax_proto::{
    ProtocolError, Role, Timestamp,
    approval::{Decision, Policy, Verdict},
};
use a2ax_store::{PageCursor, PausedQuery};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep},
};

use super::{Paused, Rules, store_failure};
use crate::{Hub, hub::Shared};

/// Who the audit says has decided.
const POLICY: &str = "policy";
const POLL_EVERY: Duration = Duration::from_millis(250);
/// A pause can be committed after a newer one, so each poll looks back this far.
const OVERLAP: Duration = Duration::from_secs(2);
const FULL_SCAN_EVERY: Duration = Duration::from_secs(60);
const PAGE_SIZE: usize = 64;
const DECIDING_AT_ONCE: usize = 64;
/// After this many messages a task is left to a person, or a policy could answer it without end.
const MAX_TURNS: usize = 32;

/// Applies an agent's rules to its paused tasks, whichever replica or earlier hub paused them.
pub(crate) async fn apply_rules(hub: Weak<Shared>, agent: Arc<str>, rules: Rules) {
    let full_scan_every = rules.expiry.map_or(FULL_SCAN_EVERY, |expiry| expiry.min(FULL_SCAN_EVERY));
    let mut worker = PolicyWorker { agent, rules, asked: HashSet::new(), deciding: JoinSet::new() };
    let mut next_full_scan = Instant::now();
    while let Some(hub) = hub.upgrade().map(Hub) {
        // Errors are not logged here, since the server reports a store that fails.
        if hub.server().is_ready() {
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
    /// The approvals that the policy has seen. Forgetting one only costs asking again.
    asked: HashSet<String>,
    deciding: JoinSet<()>,
}

enum Action {
    Expire,
    Ask(Arc<dyn Policy>),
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
        self.asked.retain(|id| open.contains(id));
        Ok(())
    }

    /// Acts on each pause from this cursor on, and gives the ids of their approvals.
    async fn scan(&mut self, hub: &Hub, mut from: Option<PageCursor>) -> Result<HashSet<String>, ProtocolError> {
        let mut open = HashSet::new();
        loop {
            let query = PausedQuery { agent: Some(self.agent.clone()), caller: None, from, limit: PAGE_SIZE };
            let page = hub.store().paused(query).await.map_err(store_failure)?;
            for (key, snapshot) in page.tasks {
                let Some(paused) = Paused::new(key, snapshot, &self.rules) else { continue };
                open.insert(paused.approval.id.clone());
                if let Some(action) = self.action_for(&paused) {
                    self.wait_for_room().await;
                    self.deciding.spawn(act(hub.clone(), paused, action));
                }
            }
            from = page.next;
            if from.is_none() {
                return Ok(open);
            }
        }
    }

    fn action_for(&mut self, paused: &Paused) -> Option<Action> {
        if paused.approval.expires_at.is_some_and(|at| at <= Timestamp::now()) {
            return Some(Action::Expire);
        }
        let policy = self.rules.policy.as_ref()?;
        let turns = paused.snapshot.task.history.iter().filter(|message| message.role == Role::User).count();
        if turns >= MAX_TURNS {
            return None;
        }
        let is_new = self.asked.insert(paused.approval.id.clone());
        is_new.then(|| Action::Ask(policy.clone()))
    }

    async fn wait_for_room(&mut self) {
        while self.deciding.try_join_next().is_some() {}
        if self.deciding.len() >= DECIDING_AT_ONCE {
            self.deciding.join_next().await;
        }
    }
}

async fn act(hub: Hub, paused: Paused, action: Action) {
    let decided = match action {
        Action::Expire => paused.end(&hub, Verdict::Expired, None, "nobody answered in time").await,
        Action::Ask(policy) => match policy.decide(paused.approval.clone()).await {
            Decision::Allow(answer) => paused.answer(&hub, Verdict::AutoAllowed, POLICY, answer).await,
            Decision::Deny(why) => paused.end(&hub, Verdict::AutoDenied, Some(POLICY), &why).await,
            _ => return,
        },
    };
    if let Err(error) = decided {
        tracing::debug!(approval = paused.approval.id, cause = error.kind.reason(), "a rule had no effect");
    }
}
