//! What a file's rules decide about a pause. Pure.
//!
//! Doubt goes against the call: a rule that denies matches loosely, and one that approves matches exactly.

use a2ax_proto::approval::{Approval, Decision, Need, ToolCall};
use serde_json::Value;

pub(super) struct Rule {
    pub need: Need,
    /// [`normalized`].
    pub question: Option<String>,
    /// [`normalized`].
    pub contains: Option<String>,
    pub tool: Option<String>,
    pub arguments: Option<Value>,
    pub decision: Decision,
}

/// A pause's texts, [`normalized`].
struct Texts {
    question: String,
    /// All that a person is shown, as it stands and with its JSON escapes read.
    shown: [String; 2],
}

/// Each tool call gets the decision of the first rule that matches it. Whatever else is asked counts as one more.
pub(super) fn decide(rules: &[Rule], approval: &Approval) -> Decision {
    let shown = approval.asked.all_text();
    let texts =
        Texts { question: normalized(&approval.question), shown: [normalized(&shown), normalized(&unescaped(&shown))] };
    let applicable: Vec<&Rule> = rules.iter().filter(|rule| rule.matches_pause(approval.need, &texts)).collect();
    let mut calls: Vec<Option<&ToolCall>> = approval.asked.calls.iter().map(Some).collect();
    if approval.asked.asks_beyond_its_calls() {
        calls.push(None);
    }
    let mut decisions = Vec::new();
    for call in calls {
        match applicable.iter().find(|rule| rule.matches_call(call) || rule.may_deny_unread(call, &texts)) {
            Some(rule) if rule.denies() => return rule.decision.clone(),
            Some(rule) => decisions.push(&rule.decision),
            None => decisions.push(&Decision::Ask),
        }
    }
    match decisions.split_first() {
        Some((first, rest)) if rest.iter().all(|other| other == first) => (*first).clone(),
        _ => Decision::Ask,
    }
}

impl Rule {
    pub fn denies(&self) -> bool {
        matches!(self.decision, Decision::Deny(_))
    }

    fn matches_pause(&self, need: Need, texts: &Texts) -> bool {
        // A rule names the task's state, which for a payment is input-required.
        let need = if need == Need::X402Payment && self.need != need { Need::InputRequired } else { need };
        self.need == need
            && self.question.as_ref().is_none_or(|whole| *whole == texts.question)
            && self.contains.as_ref().is_none_or(|words| texts.shown.iter().any(|shown| shown.contains(words)))
    }

    /// Whether it denies a tool that the question names, where the agent has not shown its call in a form that can be read.
    fn may_deny_unread(&self, call: Option<&ToolCall>, texts: &Texts) -> bool {
        let is_unread = call.is_none_or(|call| call.arguments.is_none());
        let Some(tool) = &self.tool else { return false };
        self.denies() && is_unread && texts.shown.iter().any(|shown| has_word(shown, &normalized(tool)))
    }

    fn matches_call(&self, call: Option<&ToolCall>) -> bool {
        let Some(call) = call else { return self.tool.is_none() && self.arguments.is_none() };
        let is_named = |tool: &String| *tool == call.name || (self.denies() && may_be_of(call, tool));
        if !self.tool.as_ref().is_none_or(is_named) {
            return false;
        }
        let Some(wanted) = &self.arguments else { return true };
        match call.arguments.as_ref().and_then(|arguments| arguments.parse::<Value>().ok()) {
            Some(given @ Value::Object(_)) if self.denies() => resembles(&given, wanted),
            Some(given @ Value::Object(_)) => has(&given, wanted),
            // The agent has not shown its arguments, so they may be the ones that are denied.
            _ => self.denies(),
        }
    }
}

/// A call without arguments may bear the name of its interrupt, such as `approve-deploy` in strands-agents 1.72.
fn may_be_of(call: &ToolCall, tool: &str) -> bool {
    let name = normalized(&call.name);
    let tool = normalized(tool);
    if call.arguments.is_some() { name == tool } else { name.contains(&tool) }
}

/// Whether the word is in the text, and not only as part of a longer name.
fn has_word(text: &str, word: &str) -> bool {
    let is_in_a_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    text.match_indices(word)
        .any(|(at, _)| !text[..at].ends_with(is_in_a_name) && !text[at + word.len()..].starts_with(is_in_a_name))
}

/// Whether a value is the wanted one. An object may have further members.
fn has(given: &Value, wanted: &Value) -> bool {
    match (given, wanted) {
        (Value::Object(given), Value::Object(wanted)) => {
            wanted.iter().all(|(name, wanted)| given.get(name).is_some_and(|given| has(given, wanted)))
        }
        // gRPC makes every number a float.
        (Value::Number(one), Value::Number(other)) if one.is_f64() || other.is_f64() => one.as_f64() == other.as_f64(),
        _ => given == wanted,
    }
}

/// Like [`has`], but it also takes what a tool may read as the same: another letter case, a number or a boolean
/// in quotes, or a list that holds the value.
fn resembles(given: &Value, wanted: &Value) -> bool {
    match (given, wanted) {
        (Value::Object(given), Value::Object(wanted)) => {
            wanted.iter().all(|(name, wanted)| given.get(name).is_some_and(|given| resembles(given, wanted)))
        }
        (_, Value::Array(wanted)) if !wanted.is_empty() => wanted.iter().all(|wanted| resembles(given, wanted)),
        (Value::Array(given), _) if !given.is_empty() => given.iter().any(|given| resembles(given, wanted)),
        (Value::String(given), Value::String(wanted)) => normalized(given) == normalized(wanted),
        (Value::String(quoted), other) | (other, Value::String(quoted)) => {
            serde_json::from_str(&normalized(quoted)).is_ok_and(|unquoted| has(&unquoted, other))
        }
        _ => has(given, wanted),
    }
}

/// The text in one letter case, with one space for each run of white space.
pub(super) fn normalized(text: &str) -> String {
    // Letter by letter, since `str::to_lowercase` treats a sigma at the end of a word differently.
    let folded: String = text.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect();
    folded.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The text with each JSON escape replaced by what it stands for. Anything else stays.
fn unescaped(text: &str) -> String {
    /// The lengths of a simple escape, of `\uXXXX`, and of a surrogate pair.
    const LENGTHS: [usize; 3] = [2, 6, 12];
    let mut plain = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(at) = rest.find('\\') {
        plain.push_str(&rest[..at]);
        rest = &rest[at..];
        let read = |length: usize| {
            let meant: String = serde_json::from_str(&format!("\"{}\"", rest.get(..length)?)).ok()?;
            Some((meant, length))
        };
        let (meant, length) = LENGTHS.into_iter().find_map(read).unwrap_or(("\\".into(), 1));
        plain.push_str(&meant);
        rest = &rest[length..];
    }
    plain + rest
}

#[cfg(test)]
mod tests {
    use a2ax_proto::{
        Json, Message, Part, Role, Task, TaskState, TaskStatus, Timestamp,
        approval::{Question, ToolCall},
    };

    use super::{
        super::{ApprovalsSection, RuleSection},
        *,
    };

    fn decided(rules: &str, question: Message) -> Decision {
        let section: ApprovalsSection = toml::from_str(&format!("rules = [{rules}]")).unwrap();
        let rules: Vec<Rule> = section.rules.iter().map(RuleSection::read).collect::<Option<_>>().unwrap();
        let status = TaskStatus { message: Some(question), ..TaskState::InputRequired.into() };
        let approval = Approval::of_pause("agent", &Task { status, ..Task::default() }, Timestamp::now()).unwrap();
        decide(&rules, &approval)
    }

    fn calling(calls: &[(&str, &str)]) -> Message {
        let call = |(index, (name, arguments)): (usize, &(&str, &str))| {
            ToolCall::new(index.to_string(), *name, arguments.parse::<Json>().unwrap())
        };
        Question::asking("Go on?", calls.iter().enumerate().map(call).collect::<Vec<_>>())
    }

    #[test]
    fn one_denied_call_denies_the_pause_and_an_approval_needs_every_call() {
        let rules =
            "{ tool = 'read', approve = true }, { tool = 'list', approve = true }, { tool = 'wipe', deny = 'no' }";
        let cases = [
            (vec!["read"], Decision::approve()),
            (vec!["read", "list"], Decision::approve()),
            (vec!["read", "write"], Decision::Ask),
            (vec!["Read"], Decision::Ask),
            (vec!["read", "write", "wipe"], Decision::deny("no")),
            (vec!["WIPE"], Decision::deny("no")),
        ];
        for (tools, expected) in cases {
            let calls: Vec<_> = tools.iter().map(|tool| (*tool, "{}")).collect();
            assert_eq!(decided(rules, calling(&calls)), expected, "{tools:?}");
        }
        assert_eq!(decided(rules, Message::agent("read")), Decision::Ask);
    }

    fn adk(name: &str, args: Value) -> Part {
        Part::data(Json::from(serde_json::json!({"id": name, "name": name, "args": args})))
    }

    #[test]
    fn a_rule_for_a_tool_does_not_approve_another_question_in_the_same_pause() {
        let rules = "{ tool = 'read', approve = true }";
        let call =
            adk("adk_request_confirmation", serde_json::json!({"originalFunctionCall": {"name": "read", "args": {}}}));
        let other = adk("adk_request_input", serde_json::json!({"message": "Wire the money?"}));
        assert_eq!(decided(rules, Message::new(Role::Agent, [call.clone()])), Decision::approve());
        assert_eq!(decided(rules, Message::new(Role::Agent, [call, other])), Decision::Ask);
    }

    #[test]
    fn a_tool_is_denied_by_its_name_where_its_call_cannot_be_read() {
        let rules = "{ tool = 'wipe', deny = 'no' }";
        let unread = adk("adk_request_other", serde_json::json!({"tool": "wipe"}));
        assert_eq!(decided(rules, Message::new(Role::Agent, [unread])), Decision::deny("no"));
        assert_eq!(decided(rules, Message::agent("May I swipe, or run wipe_log?")), Decision::Ask);
        assert_eq!(decided(rules, calling(&[("read", r#"{"file": "wipe"}"#)])), Decision::Ask);
    }

    #[test]
    fn a_denial_finds_its_tool_in_the_name_of_a_call_without_arguments() {
        let rules = "{ tool = 'deploy', deny = 'no' }";
        assert_eq!(decided(rules, calling(&[("approve-deploy", "null")])), Decision::deny("no"));
        assert_eq!(decided(rules, calling(&[("list_deploys", "{}")])), Decision::Ask);
        let approving = "{ tool = 'deploy', approve = true }";
        assert_eq!(decided(approving, calling(&[("approve-deploy", "null")])), Decision::Ask);
    }

    #[test]
    fn arguments_match_exactly_to_approve_and_loosely_to_deny() {
        let conditions = "tool = 'deploy', arguments = { target = 'prod', size.nodes = 3 }";
        // The arguments, and whether an approval and a denial match them.
        let cases = [
            (r#"{"target": "prod", "size": {"nodes": 3, "disk": 1}, "force": true}"#, true, true),
            (r#"{"target": "pr\u006fd", "size": {"nodes": 3.0}}"#, true, true),
            (r#"{"target": " PROD", "size": {"nodes": "3"}}"#, false, true),
            (r#"{"target": ["test", "prod"], "size": {"nodes": 3}}"#, false, true),
            ("null", false, true),
            (r#"{"target": "production", "size": {"nodes": 3}}"#, false, false),
            (r#"{"target": "prod"}"#, false, false),
        ];
        for (arguments, approves, denies) in cases {
            let matches = |action: &str| {
                decided(&format!("{{ {conditions}, {action} }}"), calling(&[("deploy", arguments)])) != Decision::Ask
            };
            assert_eq!((matches("approve = true"), matches("deny = 'no'")), (approves, denies), "{arguments}");
        }
    }

    #[test]
    fn contains_sees_words_data_and_calls_in_any_case_and_through_escapes() {
        let data =
            |json: &str| Message::new(Role::Agent, [Part::text("Go on?"), Part::data(json.parse::<Json>().unwrap())]);
        let cases = [
            ("drop table", Message::agent(format!("{} DROP\n  TABLE users", "x".repeat(10_000)))),
            ("drop table", data(r#"{"sql": "\u0044ROP\ttable users"}"#)),
            ("drop table", calling(&[("sql", r#"{"query": "drop\ntable users"}"#)])),
            ("löschen 🔥", calling(&[("run", r#"{"note": "L\u00d6SCHEN \ud83d\udd25"}"#)])),
            ("/etc/", calling(&[("read", r#"{"path": "\/etc\/hosts"}"#)])),
            (r"c:\temp", calling(&[("read", r#"{"path": "C:\\temp"}"#)])),
            (r"c:\temp", Message::agent(r"Empty C:\temp? \ \u12 \é")),
            ("wipe", calling(&[("wipe_disk", "{}")])),
        ];
        for (words, question) in cases {
            assert_eq!(
                decided(&format!("{{ contains = '{words}', deny = 'no' }}"), question),
                Decision::deny("no"),
                "{words}"
            );
        }
        assert_eq!(decided("{ contains = 'drop', deny = 'no' }", data(r#"{"sql": "select"}"#)), Decision::Ask);
    }

    #[test]
    fn the_first_rule_that_matches_decides() {
        let rules = "{ question = 'Send a receipt?', answer = 'yes' }, { deny = 'nothing else' }";
        let answer = decided(rules, Message::agent("send a receipt?"));
        assert!(matches!(answer, Decision::Allow(answer) if answer.text() == "yes"));
        assert_eq!(decided(rules, Message::agent("Pay?")), Decision::deny("nothing else"));
    }
}
