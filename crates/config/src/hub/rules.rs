//! `[agents.NAME.approvals]`: who may answer an agent's questions, and the rules that answer them unasked.

use std::future::ready;

use a2ax_hub::Rules;
use a2ax_proto::approval::{Approval, Decision, Need};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    Period,
    files::{Document, KeyPath},
};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ApprovalsSection {
    /// Whether only an operator may answer. The caller's own answers then get 403, but they can still cancel.
    pub operator_only: bool,
    /// Cancels a task that nobody has answered after this long. Without it, a task waits for ever.
    expire_after: Option<Period>,
    /// The first rule that matches decides. If none does, the task waits for a person.
    rules: Vec<RuleSection>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RuleSection {
    /// Matches only this kind of pause.
    #[schemars(with = "Option<String>", extend("enum" = ["input-required", "auth-required"], "default" = "input-required"))]
    need: Option<Need>,
    /// Matches if this is the whole question, in any letter case.
    question: Option<String>,
    /// Matches if the question contains this, in any letter case. A caller may be able to steer what an agent asks,
    /// so use it only to deny.
    contains: Option<String>,
    /// The answer to send. A rule has either this or `deny`.
    answer: Option<String>,
    /// Cancels the task, with this as the reason.
    deny: Option<String>,
}

/// A rule whose conditions are normalized.
struct Rule {
    need: Need,
    question: Option<String>,
    contains: Option<String>,
    decision: Decision,
}

impl Rule {
    fn matches(&self, need: Need, question: &str) -> bool {
        self.need == need
            && self.question.as_ref().is_none_or(|whole| whole == question)
            && self.contains.as_ref().is_none_or(|words| question.contains(words))
    }
}

fn normalized(text: &str) -> String {
    text.trim().to_lowercase()
}

fn decide(rules: &[Rule], approval: &Approval) -> Decision {
    let question = normalized(&approval.question);
    let first = rules.iter().find(|rule| rule.matches(approval.need, &question));
    first.map_or(Decision::Ask, |rule| rule.decision.clone())
}

impl ApprovalsSection {
    pub fn read(&self, at: &KeyPath, document: &mut Document<'_>) -> Rules {
        let mut listed = Vec::new();
        for (index, rule) in self.rules.iter().enumerate() {
            let decision = match (&rule.answer, &rule.deny) {
                (Some(answer), None) => Decision::allow(answer.as_str()),
                (None, Some(reason)) => Decision::deny(reason),
                _ => {
                    document.note(&at.join("rules").join(index), "a rule needs either an answer or a reason in deny");
                    continue;
                }
            };
            listed.push(Rule {
                need: rule.need.unwrap_or(Need::InputRequired),
                question: rule.question.as_deref().map(normalized),
                contains: rule.contains.as_deref().map(normalized),
                decision,
            });
        }
        let mut rules = Rules::default();
        if let Some(period) = self.expire_after {
            rules = rules.expire_after(period.as_bound());
        }
        if self.operator_only {
            rules = rules.operator_only();
        }
        if !listed.is_empty() {
            rules = rules.policy(move |approval: Approval| ready(decide(&listed, &approval)));
        }
        rules
    }
}
