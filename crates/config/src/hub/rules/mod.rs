//! `[agents.NAME.approvals]`: who may answer an agent's questions, and the rules that answer them unasked.

mod matching;

use std::future::ready;

use a2ax_hub::Rules;
use a2ax_proto::approval::{Approval, Decision, Need};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use self::matching::{Rule, decide, normalized};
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
    /// The first rule that matches decides, for each tool call. One denial denies them all, and an approval needs all.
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
    /// Matches if the question's words, data or tool calls contain this, in any letter case. A caller may be able to
    /// steer what an agent asks, so use it only to deny.
    contains: Option<String>,
    /// Matches a call of the tool with this name.
    tool: Option<String>,
    /// Matches a tool call that has these arguments, whatever its others are.
    #[schemars(title = "table")]
    arguments: Option<Map<String, Value>>,
    /// Approves, if it is true. A rule has one of `approve`, `answer` and `deny`.
    #[serde(default)]
    approve: bool,
    /// The answer to send.
    answer: Option<String>,
    /// Denies, with this as the reason. No caller or operator can then answer otherwise.
    deny: Option<String>,
}

impl RuleSection {
    fn read(&self) -> Option<Rule> {
        let decision = match (self.approve, &self.answer, &self.deny) {
            (true, None, None) => Decision::approve(),
            (false, Some(answer), None) => Decision::allow(answer.as_str()),
            (false, None, Some(reason)) => Decision::deny(reason),
            _ => return None,
        };
        Some(Rule {
            need: self.need.unwrap_or(Need::InputRequired),
            question: self.question.as_deref().map(normalized),
            contains: self.contains.as_deref().map(normalized),
            tool: self.tool.clone(),
            arguments: self.arguments.clone().map(Value::Object),
            decision,
        })
    }
}

impl ApprovalsSection {
    pub fn read(&self, at: &KeyPath, document: &mut Document<'_>) -> Rules {
        let mut listed = Vec::new();
        for (index, section) in self.rules.iter().enumerate() {
            // An empty `contains` would match every question.
            for (key, text) in
                [("question", &section.question), ("contains", &section.contains), ("tool", &section.tool)]
            {
                if text.as_ref().is_some_and(|text| text.trim().is_empty()) {
                    document.note(
                        &at.join("rules").join(index).join(key),
                        format_args!("{key} is empty; fill it in, or leave it out"),
                    );
                }
            }
            match section.read() {
                Some(rule) => listed.push(rule),
                None => {
                    let why = "a rule needs exactly one of approve = true, an answer, and a reason in deny";
                    document.note(&at.join("rules").join(index), why);
                }
            }
        }
        let mut rules = Rules::default();
        if let Some(period) = self.expire_after {
            rules = rules.expire_after(period.as_bound());
        }
        if self.operator_only {
            rules = rules.operator_only();
        }
        if listed.is_empty() {
            return rules;
        }
        let may_deny = listed.iter().any(Rule::denies);
        let policy = move |approval: Approval| ready(decide(&listed, &approval));
        if may_deny { rules.policy(policy) } else { rules.approving_policy(policy) }
    }
}
