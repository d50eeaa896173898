//! Questions and decisions in each framework's terms. The shapes are those that the frameworks were seen to
//! send, except kagent's and x402's, which follow their specifications.

use a2ax_proto::{
    Artifact, Json, Message, Part, Role, Task, Timestamp,
    approval::{
        Abilities, Accepts, Approval, AuditEntry, CannotDecide, Decider, Decision,
        DecisionKind::{self, Answered, Approved, Denied},
        Need, PAUSE_KEY, Question, ToolCall, Verdict,
    },
};
use serde_json::{Value, json};

use super::{read, written};

const KAGENT: &str = "https://kagent.dev/extensions/hitl/v1";
const FIRST: &str = "c93e60db09454a6bd347a3ed02d3e0af";
const SECOND: &str = "0123456789abcdef0123456789abcdef";
const RUN_DEPLOY: &str = r#"Run deploy with {"target":"prod"}?"#;
const ALL: [&str; 4] = ["approve", "edit", "reject", "respond"];

fn prod() -> Value {
    json!({"target": "prod"})
}

fn paused(message: Value) -> Task {
    let request = json!({"messageId": "u", "role": "user", "parts": [{"text": "ship it"}]});
    read(json!({"id": "t", "history": [request], "status": {"state": "input-required", "message": message}}))
}

fn saying(parts: Value) -> Task {
    paused(json!({"messageId": "m", "role": "agent", "parts": parts}))
}

fn with_metadata(text: &str, key: &str, value: Value) -> Task {
    paused(json!({"messageId": "m", "role": "agent", "parts": [{"text": text}], "metadata": {key: value}}))
}

fn adk_call(id: &str, name: &str, args: Value) -> Value {
    json!({"data": {"id": id, "name": name, "args": args},
        "metadata": {"adk_type": "function_call", "adk_is_long_running": true}})
}

fn adk_confirmation(id: &str) -> Value {
    let hint = "Please approve or reject the tool call deploy() by responding with a FunctionResponse with an \
        expected ToolConfirmation payload.";
    let args = json!({"originalFunctionCall": {"name": "deploy", "args": prod(), "id": format!("call_{id}")},
        "toolConfirmation": {"hint": hint, "confirmed": false}});
    adk_call(id, "adk_request_confirmation", args)
}

fn adk_response(id: &str, response: Value) -> Value {
    json!({"data": {"id": id, "name": "adk_request_confirmation", "response": response},
        "metadata": {"adk_type": "function_response"}})
}

fn adk() -> Task {
    saying(json!([adk_confirmation("a")]))
}

fn interrupted(interrupts: &[Value]) -> Task {
    let mut task = paused(Value::Null);
    let parts = interrupts.iter().cloned().map(Part::data);
    task.artifacts.push(Artifact { name: Some("Interrupt".into()), ..Artifact::new("i", parts) });
    task
}

fn middleware(id: &str, calls: usize, allowed: &[&str]) -> Value {
    let description = "Tool execution requires approval\n\nTool: deploy\nArgs: {'target': 'prod'}";
    let action = json!({"name": "deploy", "args": prod(), "description": description});
    json!({"id": id, "value": {"action_requests": vec![action; calls],
        "review_configs": [{"action_name": "deploy", "allowed_decisions": allowed}]}})
}

fn langgraph() -> Task {
    interrupted(&[middleware(FIRST, 1, &ALL)])
}

fn langgraph_per_call() -> Task {
    let decision = |name: &str| json!({"properties": {"type": {"const": name, "type": "string"}}});
    let value = json!({"type": "tool_approval", "tool_call_id": "c", "name": "deploy", "args": prod()});
    let schema = json!({"$defs": {"ApproveDecision": decision("approve"), "RejectDecision": decision("reject")}});
    interrupted(&[json!({"id": FIRST, "value": value, "response_schema": schema})])
}

fn langgraph_own() -> Task {
    interrupted(&[json!({"id": FIRST, "value": "Go on?"})])
}

fn resume(value: Value) -> Value {
    json!([{"data": {"resume": value}}])
}

fn strands(id: &str, name: &str, reason: Value) -> Task {
    let interrupt = json!({"interruptId": id, "name": name, "reason": reason});
    saying(json!([{"text": format!("Agent requires input:\n- {name}: …")}, {"data": {"interrupts": [interrupt]}}]))
}

fn strands_built_in() -> Task {
    let prompt = "Approve \"deploy\"?\n  Input: {\"target\":\"prod\"}";
    strands("v1:before_tool_call:c:1", "strands:human-in-the-loop", json!(prompt))
}

fn strands_own() -> Task {
    strands("v1:tool_call:c:1", "approve-deploy", json!("Deploy to prod?"))
}

fn strands_response(id: &str, response: Value) -> Value {
    json!([{"data": {"interruptResponse": {"interruptId": id, "response": response}}}])
}

fn mastra() -> Task {
    let payload = json!({"toolCallId": "c", "toolName": "deploy", "args": prod(), "usage": {"inputTokens": 10}});
    let data = json!({"suspendPayload": payload, "resumeSchema": "{}"});
    saying(json!([{"text": "Additional input is required to continue this task."}, {"data": data}]))
}

fn mastra_own(property: &str, kind: &str) -> Task {
    let schema = json!({"type": "object", "properties": {property: {"type": kind}}, "required": [property]});
    let payload = json!({"toolCallId": "c", "toolName": "deploy", "args": prod(), "suspendPayload": {"cost": 5}});
    saying(json!([{"text": "Sure?"}, {"data": {"suspendPayload": payload, "resumeSchema": schema.to_string()}}]))
}

fn kagent() -> Task {
    let tool = |id: &str| json!({"id": id, "call_id": "c", "name": "deploy", "args": prod()});
    let request = json!({"type": "tool_approval_request", "hint": "Allow?", "tools": [tool("a"), tool("b")]});
    with_metadata("Allow?", KAGENT, request)
}

fn x402() -> Task {
    let offer = json!({"scheme": "exact", "network": "base", "amount": "48", "asset": "USDC", "payTo": "0xPAYEE"});
    with_metadata("Payment is required.", "x402.payment.required", json!({"x402Version": 2, "accepts": [offer]}))
}

fn every_shape() -> Vec<Task> {
    let langgraph = [langgraph(), langgraph_per_call(), langgraph_own()];
    let others =
        [adk(), strands_built_in(), strands_own(), mastra(), mastra_own("approved", "boolean"), kagent(), x402()];
    langgraph.into_iter().chain(others).collect()
}

fn question(task: &Task) -> Question {
    Question::of(task).unwrap()
}

fn reply(parts: Value) -> Message {
    read(json!({"messageId": "r", "role": "user", "parts": parts}))
}

fn edit(id: &str, arguments: Value) -> Decision {
    Decision::Approve { arguments: [(id.to_owned(), arguments.into())].into() }
}

/// The kind of a decision, and the parts that are sent for it.
fn sent(task: &Task, decision: Decision) -> (DecisionKind, Value) {
    let resolution = question(task).resolve(decision).unwrap();
    (resolution.kind, resolution.message.map_or(Value::Null, |message| written(&message)["parts"].take()))
}

#[test]
fn each_framework_s_question_shows_its_calls_and_what_can_be_decided() {
    let can = |names: &str| Abilities {
        approve: names.contains("approve"),
        decline: names.contains("decline"),
        edit: names.contains("edit"),
    };
    let steering = strands("v1:before_tool_call:c:1", "steering_input_deploy", json!({"message": "risky"}));
    let table = [
        (adk(), RUN_DEPLOY.to_owned(), can("approve decline")),
        (langgraph(), RUN_DEPLOY.into(), can("approve decline edit")),
        (interrupted(&[middleware(FIRST, 1, &["approve"])]), RUN_DEPLOY.into(), can("approve")),
        (langgraph_per_call(), RUN_DEPLOY.into(), can("approve decline")),
        (langgraph_own(), "Go on?".into(), can("approve")),
        (strands_built_in(), format!("Approve \"deploy\"?\n{RUN_DEPLOY}"), can("approve decline")),
        (steering, "Allow deploy?".into(), can("approve decline")),
        (strands_own(), "Deploy to prod?\nAllow approve-deploy?".into(), can("approve")),
        (strands("v1:tool_call:c:1", "strands:handoff-to-user", json!("Where?")), "Where?".into(), can("approve")),
        (mastra(), RUN_DEPLOY.into(), can("approve decline")),
        (mastra_own("approved", "boolean"), format!("Sure?\n{RUN_DEPLOY}"), can("approve")),
        (mastra_own("city", "string"), format!("Sure?\n{RUN_DEPLOY}"), can("")),
        (kagent(), format!("Allow?\n{RUN_DEPLOY}\n{RUN_DEPLOY}"), can("approve decline")),
        (x402(), "Payment is required.\nPay 48 of USDC on base to 0xPAYEE".into(), can("")),
        (saying(json!([{"data": {"amount": 5}}])), r#"{"amount":5}"#.into(), can("approve")),
        (paused(Value::Null), "The agent waits for input, and has not said more.".into(), can("approve")),
    ];
    for (task, words, abilities) in table {
        let asked = question(&task);
        assert_eq!((asked.to_string(), asked.abilities()), (words.clone(), abilities));
        assert_eq!((task.question(), asked.request.as_deref()), (Some(words), Some("ship it")));
        assert_eq!(read::<Question>(written(&asked)).abilities(), abilities);
    }
}

#[test]
fn a_hub_s_copy_of_langgraph_s_question_reads_the_same() {
    for direct in [langgraph(), langgraph_own(), interrupted(&[json!({"id": FIRST, "value": {"amount": 5}})])] {
        let mut served = direct.clone();
        served.status.message = Some(Message::agent(direct.artifacts[0].question().unwrap()));
        assert_eq!(question(&served), question(&direct));
    }
}

#[test]
fn a_langgraph_task_that_is_read_again_has_lost_its_question_and_takes_no_approval() {
    let stored =
        Task { id: format!("thread:{}", a2ax_proto::new_id()), context_id: "thread".into(), ..paused(Value::Null) };
    assert!(question(&stored).is_inferred() && !question(&langgraph()).is_inferred());
    assert_eq!(question(&stored).resolve(Decision::approve()), Err(CannotDecide::NoApproval));
}

#[test]
fn a_decision_is_said_in_the_framework_s_terms() {
    let approve = Decision::approve;
    let deny = || Decision::deny("not today");
    let two_calls = saying(json!([adk_confirmation("a"), adk_confirmation("b")]));
    let confirmed = |id, yes: bool| adk_response(id, json!({"confirmed": yes}));
    let approval = json!({"type": "approve"});
    let rejection = json!({"type": "reject", "message": "not today"});
    let edited = json!({"type": "edit", "edited_action": {"name": "deploy", "args": {"target": "test"}}});
    let decisions = |list: &[&Value]| resume(json!({FIRST: {"decisions": list}}));
    let mixed = interrupted(&[middleware(FIRST, 1, &ALL), json!({"id": SECOND, "value": "Go on?"})]);
    let input = saying(json!([adk_call("a", "adk_request_input", json!({"message": "Where?"}))]));
    let input_response = json!([{"data": {"id": "a", "name": "adk_request_input", "response": {"result": "Rome"}},
        "metadata": {"adk_type": "function_response"}}]);
    let table = [
        (two_calls.clone(), approve(), Approved, json!([confirmed("a", true), confirmed("b", true)])),
        (two_calls, deny(), Denied, json!([confirmed("a", false), confirmed("b", false)])),
        (adk(), Decision::allow(" Approved! "), Approved, json!([confirmed("a", true)])),
        (adk(), Decision::allow("no"), Denied, json!([confirmed("a", false)])),
        (adk(), edit("call_a", prod()), Approved, json!([confirmed("a", true)])),
        (input, Decision::allow("Rome"), Answered, input_response),
        (langgraph(), approve(), Approved, decisions(&[&approval])),
        (langgraph(), deny(), Denied, decisions(&[&rejection])),
        (
            interrupted(&[middleware(FIRST, 2, &ALL)]),
            edit("2", json!({"target": "test"})),
            Approved,
            decisions(&[&approval, &edited]),
        ),
        (
            interrupted(&[middleware(FIRST, 1, &["respond"])]),
            Decision::allow("no"),
            Answered,
            decisions(&[&json!({"type": "respond", "message": "no"})]),
        ),
        (interrupted(&[middleware(FIRST, 1, &["approve"])]), deny(), Denied, Value::Null),
        (langgraph_per_call(), deny(), Denied, resume(json!({FIRST: rejection}))),
        (mixed.clone(), approve(), Approved, resume(json!({FIRST: {"decisions": [approval]}, SECOND: "yes"}))),
        (mixed, deny(), Denied, Value::Null),
        (langgraph_own(), deny(), Denied, Value::Null),
        (langgraph_own(), Decision::allow("later"), Answered, json!([{"text": "later"}])),
        (langgraph_own(), Decision::allow(reply(json!([{"data": prod()}]))), Answered, resume(json!({FIRST: prod()}))),
        (strands_built_in(), approve(), Approved, strands_response("v1:before_tool_call:c:1", json!("yes"))),
        (strands_built_in(), deny(), Denied, strands_response("v1:before_tool_call:c:1", json!(false))),
        (strands_own(), approve(), Approved, strands_response("v1:tool_call:c:1", json!("yes"))),
        (strands_own(), Decision::allow("later"), Answered, strands_response("v1:tool_call:c:1", json!("later"))),
        (strands_own(), Decision::allow("no"), Denied, Value::Null),
        (strands_own(), deny(), Denied, Value::Null),
        (mastra(), approve(), Approved, json!([{"data": {"approved": true}}])),
        (mastra(), deny(), Denied, json!([{"data": {"approved": false, "reason": "not today"}}])),
        (mastra_own("confirmed", "boolean"), approve(), Approved, json!([{"data": {"confirmed": true}}])),
        (mastra_own("confirmed", "boolean"), deny(), Denied, Value::Null),
        (saying(json!([{"text": "Sure?"}])), approve(), Approved, json!([{"text": "yes"}])),
        (saying(json!([{"text": "Sure?"}])), Decision::allow("no"), Answered, json!([{"text": "no"}])),
        (saying(json!([{"text": "Sure?"}])), deny(), Denied, Value::Null),
        (x402(), deny(), Denied, Value::Null),
    ];
    for (task, decision, kind, parts) in table {
        assert_eq!(sent(&task, decision.clone()), (kind, parts), "{decision:?} about {:?}", task.question());
    }
}

#[test]
fn kagent_is_answered_in_metadata_and_the_answer_keeps_its_ids() {
    let mut answer = Message { task_id: Some("t".into()), ..reply(json!([{"text": "no"}])) };
    answer.metadata.insert(PAUSE_KEY, "1");
    let message = question(&kagent()).resolve(Decision::Allow(answer)).unwrap().message.unwrap();
    let approvals = json!([{"id": "a", "approved": false}, {"id": "b", "approved": false}]);
    let metadata = json!({PAUSE_KEY: "1", KAGENT: {"type": "tool_approval_response", "approvals": approvals}});
    assert_eq!(written(&message.metadata), metadata);
    assert_eq!((&*message.message_id, message.task_id.as_deref()), ("r", Some("t")));
    assert_eq!(message.extensions, [KAGENT]);

    let request = json!({"type": "ask_user_request", "id": "q", "questions": [{"question": "Where?"}]});
    let resolution = question(&with_metadata("Where?", KAGENT, request)).resolve(Decision::allow("Rome")).unwrap();
    let response = json!({"type": "ask_user_response", "id": "q", "answers": [{"answer": ["Rome"]}]});
    assert_eq!(written(&resolution.message.unwrap().metadata), json!({KAGENT: response}));
}

#[test]
fn what_a_caller_resolved_means_the_same_to_a_hub() {
    for task in every_shape() {
        let asked = question(&task);
        for decision in [Decision::approve(), Decision::deny("why"), Decision::allow("no"), Decision::allow("hm")] {
            let Ok(first) = asked.resolve(decision) else { continue };
            let Some(message) = first.message else { continue };
            let second = asked.resolve(Decision::Allow(message.clone())).unwrap();
            assert_eq!((second.kind, second.message), (first.kind, Some(message)), "{asked}");
        }
    }
}

#[test]
fn an_answer_in_the_framework_s_shape_is_a_denial_only_if_nothing_can_run() {
    let two_calls = interrupted(&[middleware(FIRST, 2, &ALL)]);
    let decisions = |first: &str, second: &str| resume(json!({"decisions": [{"type": first}, {"type": second}]}));
    let table = [
        (adk(), json!([adk_response("a", json!({"response": "{\"confirmed\": true}"}))]), Some(Approved)),
        (adk(), json!([{"text": "no"}, adk_response("a", json!({"confirmed": true}))]), Some(Approved)),
        (adk(), json!([adk_response("a", json!({"confirmed": "yes"}))]), None),
        (adk(), json!([adk_response("another", json!({"confirmed": true}))]), None),
        (two_calls.clone(), decisions("reject", "reject"), Some(Denied)),
        (two_calls.clone(), decisions("reject", "approve"), Some(Approved)),
        (two_calls.clone(), decisions("reject", "respond"), Some(Answered)),
        (two_calls, resume(json!({"decisions": [{"type": "reject"}]})), None),
        (langgraph(), resume(json!({SECOND: {"decisions": [{"type": "approve"}]}})), None),
        (langgraph_own(), resume(json!(false)), Some(Answered)),
        (strands_built_in(), strands_response("v1:before_tool_call:c:1", json!("no")), Some(Answered)),
        (strands_own(), strands_response("v1:tool_call:c:1", json!(false)), Some(Answered)),
        (strands_own(), strands_response("another", json!("yes")), None),
        (mastra(), json!([{"text": "{\"approved\": true}"}]), Some(Approved)),
        (mastra(), json!([{"data": {"approved": true}}, {"data": {"approved": false}}]), Some(Approved)),
        (mastra(), json!([{"data": {"approved": "no"}}]), None),
    ];
    for (task, parts, kind) in table {
        let answer = reply(parts);
        let resolved = question(&task).resolve(Decision::Allow(answer.clone())).ok();
        assert_eq!(resolved.map(|it| (it.kind, it.message.unwrap())), kind.map(|kind| (kind, answer)));
    }
}

#[test]
fn a_decision_that_would_do_nothing_is_refused() {
    let credential = saying(json!([adk_call("a", "adk_request_credential", json!({}))]));
    let test = || json!({"target": "test"});
    let mut table = vec![
        (adk(), edit("call_a", test()), CannotDecide::NoEdits),
        (kagent(), edit("a", test()), CannotDecide::NoEdits),
        (langgraph(), edit("7", test()), CannotDecide::NoSuchCall("7".into())),
        (langgraph(), edit("1", json!(3)), CannotDecide::NotAnObject("1".into())),
        (interrupted(&[middleware(FIRST, 1, &["reject"])]), Decision::allow("yes"), CannotDecide::NoApproval),
        (mastra_own("city", "string"), Decision::approve(), CannotDecide::NoApproval),
        (credential, Decision::approve(), CannotDecide::NoApproval),
        (x402(), Decision::approve(), CannotDecide::Unpaid),
        (x402(), Decision::allow("yes"), CannotDecide::Unpaid),
        (adk(), Decision::Pay, CannotDecide::Undecided),
    ];
    for task in [adk(), langgraph(), strands_built_in(), mastra(), kagent()] {
        table.push((task, Decision::allow("No: this is fraud"), CannotDecide::NotADecision));
    }
    for (task, decision, error) in table {
        assert_eq!(question(&task).resolve(decision), Err(error));
    }
}

#[test]
fn a_payment_or_a_credential_is_passed_on_and_never_audited() {
    let approval = Approval::of_pause("a", &x402(), Timestamp::UNIX_EPOCH).unwrap();
    assert_eq!(approval.need, Need::X402Payment);
    let mut payment = Message::user("here");
    payment.metadata.insert("x402.payment.payload", json!({"signature": "0xSECRET"}));
    let paid = approval.asked.resolve(Decision::Allow(payment.clone())).unwrap();
    assert_eq!((paid.kind, paid.message, paid.detail), (Approved, Some(payment), None));

    let mut task = saying(json!([{"text": "Sign in"}]));
    task.status.state = a2ax_proto::TaskState::AuthRequired;
    let approval = Approval::of_pause("a", &task, Timestamp::UNIX_EPOCH).unwrap();
    let resolution = approval.asked.resolve(Decision::allow("secret")).unwrap();
    assert_eq!((resolution.verdict(Decider::Person), &resolution.detail), (Verdict::Answered, &None));
    assert_eq!(resolution.verdict(Decider::Policy), Verdict::AutoAllowed);
    assert_eq!(approval.audit_entry(Verdict::Answered, None, Some("secret".into()), approval.created_at).detail, None);
}

#[test]
fn an_agent_reads_only_a_whole_approval_of_its_own_calls_as_one() {
    let calls = || ["a", "b"].map(|id| ToolCall::new(id, "deploy", prod().into()));
    let strict = Question::asking("Sure?", calls());
    let open = Question::asking_with("Sure?", calls(), Accepts { edits: true, answers: true });
    let response = |approvals: Value| {
        let mut message = Message::user("yes");
        message.metadata.insert(KAGENT, json!({"type": "tool_approval_response", "approvals": approvals}));
        message
    };
    let yes = |id: &str| json!({"id": id, "approved": true});
    let changed = response(json!([yes("a"), {"id": "b", "approved": true, "args": {"n": 1}}]));
    let no = |id: &str| json!({"id": id, "approved": false, "rejection_reason": "why"});
    let declined = response(json!([no("a"), no("b")]));
    let mixed = response(json!([yes("a"), no("b")]));

    assert_eq!(Decision::of_answer_to(&strict, &response(json!([yes("b"), yes("a")]))), Some(Decision::approve()));
    assert_eq!(Decision::of_answer_to(&strict, &"yes".into()), Some(Decision::approve()));
    assert_eq!(Decision::of_answer_to(&strict, &declined), Some(Decision::deny("why")));
    assert_eq!(Decision::of_answer_to(&open, &changed), Some(edit("b", json!({"n": 1}))));
    assert!(matches!(Decision::of_answer_to(&open, &"later".into()), Some(Decision::Allow(_))));
    assert_eq!(Decision::of_answer_to(&Message::agent("Sure?"), &"yes".into()), None);
    for answer in [changed, mixed, response(json!([yes("a")])), response(json!([])), "yes, but later".into()] {
        assert!(matches!(Decision::of_answer_to(&strict, &answer), Some(Decision::Deny(_))), "{answer:?}");
    }
}

#[test]
fn rules_see_all_of_a_huge_question_and_only_the_audit_cuts_it() {
    let long = "é".repeat(1 << 20);
    let arguments: Json = format!(r#"{{"pad":"{long}","target":"\u0070rod","n":1e999}}"#).parse().unwrap();
    let mut message = Question::asking(format!("{long} last words"), [ToolCall::new("1", "deploy", arguments)]);
    message.parts.push(Part::data(json!({"amount": 249})));
    let mut task = paused(Value::Null);
    task.status.message = Some(message);

    let approval = Approval::of_pause("a", &task, Timestamp::UNIX_EPOCH).unwrap();
    let text = approval.asked.all_text();
    assert!(["last words", "deploy", "prod", "249"].iter().all(|word| text.contains(word)));
    assert!(!text.contains("ship it") && approval.asked.text.ends_with("last words"));
    let entry = approval.audit_entry(Verdict::Denied, None, Some(long), approval.created_at);
    assert!(entry.question.ends_with('…') && serde_json::to_string(&entry).unwrap().len() < 30_000);
}

#[test]
fn many_calls_and_deep_arguments_are_read_and_answered() {
    let many = question(&interrupted(&[middleware(FIRST, 5000, &ALL)]));
    let approval = many.resolve(Decision::approve()).unwrap().message.unwrap();
    assert_eq!((many.calls.len(), many.resolve(Decision::Allow(approval)).unwrap().kind), (5000, Approved));

    let deep: Json = format!("{}1{}", r#"{"a":"#.repeat(50_000), "}".repeat(50_000)).parse().unwrap();
    let decision = Decision::Approve { arguments: [("1".into(), deep)].into() };
    assert_eq!(many.resolve(decision).unwrap().kind, Approved);
}

/// Copies of `value` in which one value, at any depth, is `junk`.
fn spoiled(value: &Value, junk: &Value) -> Vec<Value> {
    let mut copies = vec![junk.clone()];
    let keys: Vec<String> = match value {
        Value::Object(members) => members.keys().map(|key| key.replace('/', "~1")).collect(),
        Value::Array(items) => (0..items.len()).map(|index| index.to_string()).collect(),
        _ => Vec::new(),
    };
    for pointer in keys.iter().map(|key| format!("/{key}")) {
        for inner in spoiled(value.pointer(&pointer).unwrap(), junk) {
            let mut copy = value.clone();
            *copy.pointer_mut(&pointer).unwrap() = inner;
            copies.push(copy);
        }
    }
    copies
}

#[test]
fn a_malformed_question_is_never_blank_and_its_abilities_are_true() {
    let mut checked = 0;
    for shape in every_shape() {
        for junk in [json!(null), json!(""), json!(7), json!([]), json!({})] {
            for value in spoiled(&written(&shape), &junk) {
                let task = serde_json::from_str::<Task>(&value.to_string()).ok();
                let Some(asked) = task.as_ref().and_then(Question::of) else { continue };
                assert!(!asked.to_string().trim().is_empty(), "{value}");
                assert_eq!(asked.resolve(Decision::approve()).is_ok(), asked.abilities().approve, "{value}");
                let denial = asked.resolve(Decision::deny("")).unwrap();
                assert_eq!(denial.message.is_some(), asked.abilities().decline, "{value}");
                let empty = asked.resolve(Decision::Allow(Message::new(Role::User, [])));
                assert!(!empty.is_ok_and(|resolution| resolution.kind == Approved), "{value}");
                checked += 1;
            }
        }
    }
    assert!(checked > 500, "{checked}");
}

#[test]
fn approvals_and_audit_entries_of_the_first_release_still_read() {
    let at = "2027-01-01T00:00:00Z";
    let approval: Approval = read(json!({"id": "1", "agent": "a", "taskId": "t", "need": "input-required",
        "question": "Sure?", "details": null, "state": "pending", "note": null, "createdAt": at, "updatedAt": at,
        "expiresAt": null, "pause": {"state": "TASK_STATE_INPUT_REQUIRED", "messageId": "m", "at": at}, "revision": 0}));
    assert_eq!((&*approval.question, approval.asked.calls.len()), ("Sure?", 0));
    let entry: AuditEntry = read(json!({"seq": 1, "at": at, "agent": "a", "taskId": "t", "approvalId": "1",
        "need": "input-required", "question": "Sure?", "outcome": "approved", "by": "ana", "detail": "yes"}));
    assert_eq!((entry.outcome, entry.calls.len()), (Verdict::Approved, 0));
}

#[test]
fn an_agent_that_takes_one_decision_is_not_sent_a_mixed_one() {
    let calls = ["a", "b"].map(|id| ToolCall::new(id, "deploy", prod().into()));
    let asked = paused(written(&Question::asking("Go?", calls)));
    let approvals = json!([{"id": "a", "approved": true}, {"id": "b", "approved": false}]);
    let mut mixed = Message::user("yes");
    mixed.metadata.insert(KAGENT, json!({"type": "tool_approval_response", "approvals": approvals}));

    assert!(matches!(question(&asked).resolve(Decision::Allow(mixed)), Err(CannotDecide::WrongShape(_))));
}

#[test]
fn a_call_counts_as_ignored_only_once_its_task_has_gone_past_it_without_a_result() {
    let result = json!({"data": {"id": "call_a", "name": "deploy", "response": {}},
        "metadata": {"adk_type": "function_response"}});
    let cases = [
        ("input-required", "a", json!([adk_confirmation("a")]), false),
        ("input-required", "b", json!([adk_confirmation("a"), adk_confirmation("b")]), true),
        ("input-required", "b", json!([adk_confirmation("a"), result, adk_confirmation("b")]), false),
        ("completed", "b", json!([adk_confirmation("a")]), true),
        ("completed", "b", json!([{"text": "done"}]), false),
        ("failed", "b", json!([adk_confirmation("a")]), false),
    ];
    for (state, waiting, parts, is_ignored) in cases {
        let status = json!({"state": state, "message": {"role": "agent", "parts": [adk_confirmation(waiting)]}});
        let task: Task = read(json!({"id": "t", "status": status, "artifacts": [{"artifactId": "1", "parts": parts}]}));
        let expected = if is_ignored { vec!["call_a"] } else { vec![] };
        assert_eq!(Vec::from_iter(a2ax_proto::approval::ignored_calls(&task)), expected, "{state} {parts}");
    }
}

#[test]
fn a_question_names_its_files_without_the_secrets_of_their_links() {
    let cases = [
        (json!({"raw": "aGk=", "filename": "invoice.pdf"}), "invoice.pdf"),
        (json!({"url": "https://ana:secret@files.test/2027/invoice.pdf?signature=se/cret"}), "invoice.pdf"),
        (json!({"url": "https://ana:secret@files.test", "mediaType": "image/png"}), "image/png"),
        (json!({"raw": "aGk="}), "a file"),
    ];
    for (file, name) in cases {
        let asked = question(&saying(json!([{"text": "Pay this?"}, file])));
        assert_eq!(asked.to_string(), format!("Pay this?\nAttached: {name}"));
    }
}

#[test]
fn adk_s_requests_of_two_kinds_under_one_id_cannot_be_approved() {
    let input = |id| adk_call(id, "adk_request_input", json!({"message": "Where?"}));
    let apart = question(&saying(json!([input("b"), adk_confirmation("a")])));
    assert!(apart.resolve(Decision::approve()).is_ok());
    let shared = question(&saying(json!([input("a"), adk_confirmation("a")])));
    assert_eq!(shared.resolve(Decision::approve()), Err(CannotDecide::NoApproval));
    assert_eq!(shared.calls.len(), 1);
}
