//! Applies an agent's rules to one pause, and tries again until that has worked.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use a2ax_proto::{
    ErrorKind, ProtocolError, Role,
    approval::{Decider, Decision, Verdict},
};
use a2ax_store::{IndexedTask, PageCursor, TaskKey};
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep},
};

use super::{
    Paused, Rules, cursor_of,
    ruling::{self, POLICY},
    store_failure,
};
use crate::{Hub, hub::Shared};

const SHORTEST_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
/// After this many messages a policy sends a task's agent nothing more, or the two could go on without end.
const MAX_TURNS: usize = 32;

pub(super) struct Job {
    key: TaskKey,
    pause: PageCursor,
    rules: Rules,
    /// Kept for retries, since a policy may be slow or costly to ask.
    decision: Option<Box<Decision>>,
}

enum Attempt {
    /// The pause is decided, or is left to a person.
    Done,
    TryAgain,
}

impl Job {
    pub fn new(task: IndexedTask, rules: &Rules) -> Self {
        Self { pause: task.page_cursor(), key: task.key, rules: rules.clone(), decision: None }
    }

    /// Holds one of `slots` during each attempt, and none between them.
    pub async fn run(mut self, hub: Weak<Shared>, slots: Arc<Semaphore>) {
        let began = Instant::now();
        loop {
            let slot = slots.acquire().await;
            let Some(hub) = hub.upgrade().map(Hub) else { return };
            if !hub.server().is_ready() {
                return;
            }
            // Boxed, so that a job that waits is small.
            match Box::pin(self.attempt(&hub)).await {
                Ok(Attempt::Done) => return,
                Ok(Attempt::TryAgain) => {}
                Err(error) => {
                    tracing::debug!(task = &*self.key.id, cause = error.kind.reason(), "a rule will be tried again");
                }
            }
            drop((slot, hub));
            // An exponential backoff by a quarter, so that a queue for the agent's slots keeps moving.
            sleep((began.elapsed() / 4).clamp(SHORTEST_BACKOFF, LONGEST_BACKOFF)).await;
        }
    }

    async fn attempt(&mut self, hub: &Hub) -> Result<Attempt, ProtocolError> {
        let rules = &self.rules;
        let loaded = hub.server().reader(&self.key.scope.caller).load(&self.key).await.map_err(store_failure)?;
        let Some(snapshot) = loaded.map(Arc::unwrap_or_clone) else {
            return Ok(Attempt::Done);
        };
        if cursor_of(&snapshot.task) != self.pause || !snapshot.task.status.state.is_paused() {
            return Ok(Attempt::Done);
        }
        // Another answer is on its way, which the agent may yet refuse.
        let Some(paused) = Paused::new(self.key.clone(), snapshot, rules) else { return Ok(Attempt::TryAgain) };
        if rules.has_expired(&paused.snapshot.task) {
            paused.carry_out(hub, ruling::expiry(&paused.approval)).await?;
            return Ok(Attempt::Done);
        }
        let decision = match self.decision.take() {
            Some(decision) => *decision,
            None => rules.consult(paused.approval.clone()).await,
        };
        self.decision = Some(Box::new(decision.clone()));
        match decision {
            Decision::Deny(why) => deny(hub, &paused, why).await?,
            Decision::Allow(_) | Decision::Approve { .. } if has_turns_left(&paused) => {
                match ruling::of_decision(&paused.approval, decision, Decider::Policy, POLICY) {
                    Ok(ruling) => drop(paused.carry_out(hub, ruling).await?),
                    Err(_) => tracing::warn!(
                        approval = paused.approval.id,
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
