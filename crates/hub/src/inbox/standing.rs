//! Where the pause of a task stands, for a route that has read the task and is about to show its question.

use a2ax_proto::{ProtocolError, Task};

use super::{Inbox, Prompt, cursor_of, paused::approval_of, store_failure};

/// Who has the next move in a pause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It waits for its caller or an operator.
    Open,
    /// The agent's policy would decide it, and usually does within a second.
    UpToPolicy,
    /// An answer is on its way to the agent, or the task has moved on since it was read.
    Answered,
}

impl Inbox {
    /// The prompt of one of the user's own tasks, if it is paused. The task needs its history and artifacts.
    pub fn prompt_of(&self, agent: &str, task: &Task) -> Option<Prompt> {
        let roster = self.hub.roster();
        let rules = &roster.members.get(agent)?.rules;
        let mut approval = approval_of(agent, task)?;
        approval.expires_at = rules.expires_at(task);
        Some(Prompt {
            abilities: approval.asked.abilities(),
            approval,
            caller: self.user.caller.id.to_string(),
            context_id: task.context_id.clone(),
            may_decide: self.user.operator || !rules.operator_only,
        })
    }

    /// Where the pause of this task stands now. That may ask the agent's policy.
    ///
    /// # Errors
    ///
    /// `TaskNotFound` if the user may not see the task, and `Unavailable` if the store fails.
    pub async fn standing(&self, agent: &str, task: &Task) -> Result<Standing, ProtocolError> {
        let key = self.hub.find_task(&self.user, agent, &task.id).await?;
        let now = self.hub.server().reader(&self.user.caller.id).load_outline(&key).await.map_err(store_failure)?;
        if now.is_some_and(|now| now.is_undecided() || cursor_of(&now.task) != cursor_of(task)) {
            return Ok(Standing::Answered);
        }
        let rules = self.hub.roster().members.get(agent).map(|member| member.rules.clone()).unwrap_or_default();
        Ok(if rules.will_decide(agent, task).await { Standing::UpToPolicy } else { Standing::Open })
    }
}
