//! What a hub does about an agent's questions before any person does.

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

use super::{Paused, unstored};
use crate::{Hub, hub::Shared};

/// The name in the audit.
const POLICY: &str = "policy";
const LOOK_EVERY: Duration = Duration::from_millis(250);
/// A pause can be committed after a newer one, so each look goes back this far.
const OVERLAP: Duration = Duration::from_secs(2);
/// Finds whatever the looks missed, and the pauses that have expired.
const SWEEP_EVERY: Duration = Duration::from_secs(60);
const PAGE: usize = 64;
const DECIDING_AT_ONCE: usize = 64;
/// After this many messages a task is left to a person, or a policy could answer it without end.
const MAX_TURNS: usize = 32;

/// Who answers an agent's questions. By default, the task's caller or an operator.
#[derive(Clone, Default)]
#[must_use]
pub struct Rules {
    pub(crate) operator_only: bool,
    pub(crate) expiry: Option<Duration>,
    policy: Option<Arc<dyn Policy>>,
}

impl Rules {
    /// Refuses the caller's own answers. They can still cancel.
    pub fn operator_only(self) -> Self {
        Self { operator_only: true, ..self }
    }

    /// Asks this policy about each pause. It may be asked again after a restart, and by each replica;
    /// only one answer counts.
    pub fn policy(self, policy: impl Policy + 'static) -> Self {
        Self { policy: Some(Arc::new(policy)), ..self }
    }

    /// Cancels a task that nobody has answered after this long, or up to a minute more.
    pub fn expire_after(self, expiry: Duration) -> Self {
        Self { expiry: Some(expiry), ..self }
    }

    pub(crate) fn acts_alone(&self) -> bool {
        self.policy.is_some() || self.expiry.is_some()
    }
}

/// Applies an agent's rules to its paused tasks, whichever replica or earlier hub paused them.
pub(crate) async fn apply_rules(hub: Weak<Shared>, agent: Arc<str>, rules: Rules) {
    let mut worker = PolicyWorker { agent, rules, asked: HashSet::new(), deciding: JoinSet::new() };
    let sweep_every = worker.rules.expiry.map_or(SWEEP_EVERY, |expiry| expiry.min(SWEEP_EVERY));
    let mut next_sweep = Instant::now();
    while let Some(hub) = hub.upgrade().map(Hub) {
        let sweeps = Instant::now() >= next_sweep;
        // The server reports a store that fails.
        if hub.server().is_ready() && worker.look(&hub, sweeps).await.is_ok() && sweeps {
            next_sweep = Instant::now() + sweep_every;
        }
        drop(hub);
        sleep(LOOK_EVERY).await;
    }
}

struct PolicyWorker {
    agent: Arc<str>,
    rules: Rules,
    /// The approvals that the policy has seen. Forgetting one only costs asking again.
    asked: HashSet<String>,
    deciding: JoinSet<()>,
}

impl PolicyWorker {
    async fn look(&mut self, hub: &Hub, at_all: bool) -> Result<(), ProtocolError> {
        if !at_all && self.rules.policy.is_none() {
            return Ok(());
        }
        let recent = PageCursor { updated: (Timestamp::now() - OVERLAP).as_microsecond(), id: "".into() };
        let (mut from, mut open) = ((!at_all).then_some(recent), HashSet::new());
        loop {
            let query = PausedQuery { agent: Some(self.agent.clone()), caller: None, from, limit: PAGE };
            let page = hub.store().paused(query).await.map_err(unstored)?;
            from = page.next;
            for (key, snapshot) in page.tasks {
                let Some(paused) = Paused::new(key, snapshot, &self.rules) else { continue };
                open.insert(paused.approval.id.clone());
                self.consider(hub, paused).await;
            }
            if from.is_none() {
                break;
            }
        }
        self.asked.retain(|id| !at_all || open.contains(id));
        Ok(())
    }

    async fn consider(&mut self, hub: &Hub, paused: Paused) {
        let has_expired = paused.approval.expires_at.is_some_and(|at| at <= Timestamp::now());
        let turns = paused.snapshot.task.history.iter().filter(|message| message.role == Role::User).count();
        let policy = self.rules.policy.clone().filter(|_| turns < MAX_TURNS);
        let policy = policy.filter(|_| !has_expired && self.asked.insert(paused.approval.id.clone()));
        if policy.is_none() && !has_expired {
            return;
        }
        while self.deciding.try_join_next().is_some() {}
        if self.deciding.len() >= DECIDING_AT_ONCE {
            self.deciding.join_next().await;
        }
        let hub = hub.clone();
        self.deciding.spawn(async move {
            let decided = match policy {
                None => paused.end(&hub, Verdict::Expired, None, "nobody answered in time").await,
                Some(policy) => match policy.decide(paused.approval.clone()).await {
                    Decision::Allow(answer) => paused.answer(&hub, Verdict::AutoAllowed, POLICY.into(), answer).await,
                    Decision::Deny(why) => paused.end(&hub, Verdict::AutoDenied, Some(POLICY), &why).await,
                    _ => return,
                },
            };
            if let Err(error) = decided {
                tracing::debug!(approval = paused.approval.id, cause = error.kind.reason(), "a rule had no effect");
            }
        });
    }
}
