//! The paused tasks, as approvals. Nothing about a pause is kept anywhere but in its task's log.

mod answers;
mod paused;
mod policy_job;
mod policy_worker;
mod rules;
mod ruling;
mod standing;

use a2ax_proto::{
    ErrorKind, Message, ProtocolError, Task,
    approval::{Abilities, Approval, AuditEntry, Decider, Decision},
};
use a2ax_server::host::no_longer_waiting;
use a2ax_store::{PageCursor, PausedPage, PausedQuery, Snapshot, TaskKey};
pub(crate) use answers::AnswerRules;
pub(crate) use paused::{cursor_of, cursor_text, position_in};
pub(crate) use policy_worker::apply_rules;
pub use rules::Rules;
use serde::{Deserialize, Serialize};
pub use standing::Standing;

use self::paused::Paused;
use crate::{Hub, HubUser};

const MAX_PAGE_SIZE: usize = 100;
/// A page ends once its questions are this large.
const MAX_PAGE_BYTES: usize = 16 << 20;

/// What one user may see and decide: an operator, every paused task of the agents that they may
/// use, and any other caller their own.
pub struct Inbox {
    hub: Hub,
    user: HubUser,
}

/// A paused task in an [`Inbox`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Prompt {
    /// What is asked. Its id names this one pause.
    pub approval: Approval,
    /// Which decisions the agent can be sent.
    #[serde(default)]
    pub abilities: Abilities,
    /// The task's owner.
    pub caller: String,
    /// The task's context.
    pub context_id: String,
    /// False if only an operator may, and the user is none.
    pub may_decide: bool,
}

/// Part of an [`Inbox`]. It can be short, or empty, without being the last.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PromptPage {
    /// The longest waiting first.
    pub prompts: Vec<Prompt>,
    /// Where the next page starts, if there is one.
    pub next_page_token: Option<String>,
}

/// Part of the audit. It can be short, or empty, without being the last.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AuditPage {
    /// The newest first.
    pub entries: Vec<AuditEntry>,
    /// What to give as `before` for the next page, if there may be one.
    pub next: Option<u64>,
}

impl Inbox {
    pub(crate) fn new(hub: Hub, user: HubUser) -> Self {
        Self { hub, user }
    }

    /// Up to `limit` prompts, and 100 at most.
    pub async fn list(&self, page_token: Option<&str>, limit: usize) -> Result<PromptPage, ProtocolError> {
        let foreign = || ProtocolError::invalid_params("pageToken is not one that this hub gave out");
        let mut from = page_token.map(|token| position_in(token).ok_or_else(foreign)).transpose()?;
        let mut left = limit.clamp(1, MAX_PAGE_SIZE);
        let mut prompts = Vec::new();
        let mut bytes = 0;
        // The store gives large tasks a few at a time, so filling the page may take several reads.
        loop {
            let page = self.paused(from, left).await?;
            left -= page.tasks.len();
            from = page.next;
            let questions = page.tasks.iter().filter_map(|(_, paused)| paused.task.status.message.as_ref());
            bytes += questions.map(Message::size).sum::<usize>();
            prompts.extend(page.tasks.into_iter().filter_map(|found| self.prompt(found)));
            if left == 0 || from.is_none() || bytes > MAX_PAGE_BYTES {
                return Ok(PromptPage { prompts, next_page_token: from.as_ref().map(cursor_text) });
            }
        }
    }

    /// Carries a decision out, and gives the task, without its history, once its agent has taken the answer.
    /// The task's caller can read the answer, unless it is to a request for authorization.
    ///
    /// A denial of tool calls goes to the agent, if it [takes one](Abilities::decline). Any other denial cancels the
    /// task, with a status that gives the reason and who decided, and the agent is told afterwards.
    ///
    /// # Errors
    ///
    /// | Kind | When |
    /// |---|---|
    /// | `TaskNotFound` | No such approval waits for this user. Someone may have decided it first. |
    /// | `PermissionDenied` | Only an operator may decide it, or the policy denies it. |
    /// | `InvalidParams` | The decision cannot be said in the agent's terms. |
    /// | The agent's own | It did not take the answer, and the approval stays open. |
    pub async fn decide(&self, id: &str, decision: Decision) -> Result<Task, ProtocolError> {
        let paused = self.decidable(id).await?;
        paused.rules.enforce(&paused.approval, &decision).await?;
        let ruling = ruling::of_decision(&paused.approval, decision, Decider::Person, &self.user.caller.id)?;
        paused.carry_out(&self.hub, ruling).await
    }

    /// [Decides](Inbox::decide) with this answer.
    pub async fn approve(&self, id: &str, answer: Message) -> Result<Task, ProtocolError> {
        self.decide(id, Decision::Allow(answer)).await
    }

    /// [Decides](Inbox::decide) with a denial.
    pub async fn deny(&self, id: &str, reason: &str) -> Result<Task, ProtocolError> {
        self.decide(id, Decision::deny(reason)).await
    }

    /// Up to `limit` entries, and 100 at most, from those numbered below `before`. For operators.
    pub async fn audit(&self, before: Option<u64>, limit: usize) -> Result<AuditPage, ProtocolError> {
        self.user.require_oversight("the audit")?;
        let limit = limit.clamp(1, MAX_PAGE_SIZE);
        let mut entries = self.hub.store().audit(before, limit).await.map_err(store_failure)?;
        let next = entries.get(limit - 1).map(|last| last.seq);
        entries.retain(|entry| self.user.may_use(&entry.agent));
        Ok(AuditPage { entries, next })
    }

    async fn paused(&self, from: Option<PageCursor>, limit: usize) -> Result<PausedPage, ProtocolError> {
        self.user.require_own_identity()?;
        let caller = (!self.user.operator).then(|| self.user.caller.id.clone());
        // LangGraph asks in an artifact.
        let query = PausedQuery { caller, from, limit, artifacts: true, ..PausedQuery::default() };
        self.hub.server().reader(&self.user.caller.id).paused(query).await.map_err(store_failure)
    }

    pub(crate) fn prompt(&self, found: (TaskKey, Snapshot)) -> Option<Prompt> {
        self.visible(found).map(|(paused, may_decide)| Prompt {
            abilities: paused.approval.asked.abilities(),
            approval: paused.approval,
            caller: paused.key.scope.caller.to_string(),
            context_id: paused.snapshot.task.context_id,
            may_decide,
        })
    }

    /// The pause, and whether the user may decide it.
    fn visible(&self, (key, snapshot): (TaskKey, Snapshot)) -> Option<(Paused, bool)> {
        if !self.user.caller.may_use(&key.scope.agent, key.scope.tenant()) {
            return None;
        }
        let roster = self.hub.roster();
        let rules = &roster.members.get(&key.scope.agent)?.rules;
        let may_decide = self.user.operator || !rules.operator_only;
        Some((Paused::new(key, snapshot, rules)?, may_decide))
    }

    /// The pause with this approval id, if the user may decide it.
    async fn decidable(&self, id: &str) -> Result<Paused, ProtocolError> {
        let found = self.paused(Some(position_in(id).ok_or_else(no_longer_waiting)?), 1).await?.tasks.pop();
        match found.and_then(|found| self.visible(found)).filter(|(paused, _)| paused.approval.id == id) {
            Some((paused, true)) => Ok(paused),
            Some(_) => Err(ProtocolError::new(ErrorKind::PermissionDenied, "only an operator may decide this")),
            None => Err(no_longer_waiting()),
        }
    }
}

/// What a user may know of a store's error.
pub(crate) fn store_failure(error: a2ax_store::Error) -> ProtocolError {
    if let a2ax_store::Error::Exceeds { .. } = error {
        let why =
            "this hub has reached its limit of memory for replies, or you have reached your share; try again shortly";
        return ProtocolError::new(ErrorKind::Unavailable, why);
    }
    tracing::debug!(%error, "the inbox cannot use the store");
    ProtocolError::new(ErrorKind::Unavailable, "the hub's store is failing; try again later")
}
