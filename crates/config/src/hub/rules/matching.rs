//! What a file's rules decide about a pause. Pure.
//!
//! Doubt goes against the call: a rule that denies matches loosely, and one that approves matches exactly.

use std::collections::HashSet;

use a2ax_proto::approval::{Approval, Decision, Need, Question, ToolCall};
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
    /// With and without the lines that name its files.
    question: [String; 2],
    /// All that a person is shown, as it stands and with its JSON escapes read.
    shown: [String; 2],
}

/// One of the things that a pause asks.
#[derive(Clone, Copy)]
enum Ask<'a> {
    Call(&'a ToolCall),
    /// A call that bears the name of its interrupt, and may be of any tool.
    UnnamedCall(&'a ToolCall),
    /// All that is no call.
    Other,
}

/// Each tool call gets the decision of the first rule that matches it. Whatever else is asked counts as one more.
pub(super) fn decide(rules: &[Rule], approval: &Approval) -> Decision {
    let shown = approval.asked.all_text();
    let texts = Texts {
        question: [normalized(&approval.question), normalized(&approval.asked.without_files().to_string())],
        shown: [normalized(&shown), normalized(&unescaped(&shown))],
    };
    let applicable: Vec<&Rule> = rules.iter().filter(|rule| rule.matches_pause(approval.need, &texts)).collect();
    let mut decisions = Vec::new();
    for ask in asks_in(&approval.asked) {
        match applicable.iter().find(|rule| rule.matches(ask, &texts)) {
            Some(rule) if rule.denies() => return rule.denial_of(ask),
            Some(rule) => decisions.push(&rule.decision),
            None => decisions.push(&Decision::Ask),
        }
    }
    match decisions.split_first() {
        Some((first, rest)) if rest.iter().all(|other| other == first) => (*first).clone(),
        _ => Decision::Ask,
    }
}

fn asks_in(question: &Question) -> Vec<Ask<'_>> {
    let unnamed: HashSet<&str> = question.unnamed_calls().into_iter().collect();
    let mut asks = Vec::new();
    for call in &question.calls {
        asks.push(if unnamed.contains(call.id.as_str()) { Ask::UnnamedCall(call) } else { Ask::Call(call) });
    }
    if question.asks_beyond_its_calls() {
        asks.push(Ask::Other);
    }
    asks
}

impl Rule {
    pub fn denies(&self) -> bool {
        matches!(self.decision, Decision::Deny(_))
    }

    fn matches_pause(&self, need: Need, texts: &Texts) -> bool {
        // A rule names the task's state, which for a payment is input-required.
        let need = if need == Need::X402Payment && self.need != need { Need::InputRequired } else { need };
        self.need == need
            && self.question.as_ref().is_none_or(|whole| texts.question.contains(whole))
            && self.contains.as_ref().is_none_or(|words| texts.shown.iter().any(|shown| shown.contains(words)))
    }

    fn matches(&self, ask: Ask<'_>, texts: &Texts) -> bool {
        if self.denies() { self.may_match(ask, texts) } else { self.surely_matches(ask) }
    }

    fn surely_matches(&self, ask: Ask<'_>) -> bool {
        let (Ask::Call(call) | Ask::UnnamedCall(call)) = ask else {
            return self.tool.is_none() && self.arguments.is_none();
        };
        let has_arguments = |wanted| arguments_of(call).is_some_and(|given| has(&given, wanted));
        self.tool.as_ref().is_none_or(|tool| *tool == call.name) && self.arguments.as_ref().is_none_or(has_arguments)
    }

    /// What the agent has not shown may be what the rule is about.
    fn may_match(&self, ask: Ask<'_>, texts: &Texts) -> bool {
        let tool = self.tool.as_deref().map(normalized);
        let is_mentioned = |tool: &String| texts.shown.iter().any(|shown| has_word(shown, tool));
        let call = match ask {
            Ask::Call(call) => call,
            Ask::UnnamedCall(_) => return true,
            Ask::Other => return tool.as_ref().map_or(self.arguments.is_none(), is_mentioned),
        };
        let is_named = tool.as_ref().is_none_or(|tool| *tool == normalized(&call.name));
        match arguments_of(call) {
            Some(given) => is_named && self.arguments.as_ref().is_none_or(|wanted| resembles(&given, wanted)),
            None => is_named || tool.as_ref().is_some_and(is_mentioned),
        }
    }

    /// Says why a rule for one tool applies to a call that seems to have nothing to do with it.
    fn denial_of(&self, ask: Ask<'_>) -> Decision {
        match (&self.decision, &self.tool, ask) {
            (Decision::Deny(why), Some(tool), Ask::UnnamedCall(_)) => {
                Decision::Deny(format!("{why} (the agent does not name the tool, so it may be {tool})"))
            }
            _ => self.decision.clone(),
        }
    }
}

/// The arguments, if the agent has shown them.
fn arguments_of(call: &ToolCall) -> Option<Value> {
    call.arguments.as_ref()?.parse().ok().filter(Value::is_object)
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
    use a2ax_proto::{Json, Message, Part, Role, Task, TaskState, TaskStatus, Timestamp};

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
    fn a_call_whose_tool_is_not_named_is_denied_unless_an_earlier_rule_names_its_interrupt() {
        let strands = |id: &str, name: &str| {
            let interrupt = serde_json::json!({"interruptId": id, "name": name, "reason": "Sure?"});
            Message::new(Role::Agent, [Part::data(serde_json::json!({"interrupts": [interrupt]}))])
        };
        let rules = "{ tool = 'ask-receipt', approve = true }, { tool = 'deploy', deny = 'no' }";
        let in_doubt = Decision::deny("no (the agent does not name the tool, so it may be deploy)");
        let cases = [
            ("v1:tool_call:c:1", "go-ahead", in_doubt),
            ("v1:tool_call:c:1", "ask-receipt", Decision::approve()),
            ("v1:before_tool_call:c:1", "steering_input_deploy", Decision::deny("no")),
            ("v1:before_tool_call:c:1", "steering_input_lookup", Decision::Ask),
            ("v1:tool_call:c:1", "strands:handoff-to-user", Decision::Ask),
        ];
        for (id, name, expected) in cases {
            assert_eq!(decided(rules, strands(id, name)), expected, "{name}");
        }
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
    fn a_file_does_not_make_it_another_question_but_words_that_look_like_one_do() {
        let rules = "{ question = 'Delete it?', deny = 'no' }";
        let file = Part::file("x", "list.txt", "text/plain");
        assert_eq!(decided(rules, Message::new(Role::Agent, [Part::text("Delete it?"), file])), Decision::deny("no"));
        assert_eq!(decided(rules, Message::agent("Delete it?\nAttached: list.txt")), Decision::Ask);
    }

    #[test]
    fn the_first_rule_that_matches_decides() {
        let rules = "{ question = 'Send a receipt?', answer = 'yes' }, { deny = 'nothing else' }";
        let answer = decided(rules, Message::agent("send a receipt?"));
        assert!(matches!(answer, Decision::Allow(answer) if answer.text() == "yes"));
        assert_eq!(decided(rules, Message::agent("Pay?")), Decision::deny("nothing else"));
    }
}
