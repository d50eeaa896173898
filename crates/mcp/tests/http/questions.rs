//! Who gets an agent's question, and who may answer it.

use a2ax_hub::{Access, Member, Roster, Rules};
use a2ax_proto::approval::{Approval, Decision, Verdict};
use a2ax_server::{Auth, Principal};
use a2ax_testkit::{Gate, Script};
use serde_json::json;

use crate::host::{Host, LEGACY, accept, assert_refused, deployer, form, reply_to, roster, said};

fn two_questions() -> Script {
    Script::new().ask("Colour?").ask("Size?").quote("last came ")
}

async fn with_rules(script: Script, rules: Rules) -> Host {
    Host::start(roster(Member::local(script).approvals(rules)), |server| server).await
}

async fn task_count(host: &Host) -> usize {
    host.call("a2a_tasks", json!({})).await["tasks"].as_array().unwrap().len()
}

#[tokio::test(start_paused = true)]
async fn each_question_reaches_the_person_and_the_repeated_call_sends_nothing_again() {
    let host = Host::of(two_questions()).await.with_dialog();

    let first = host.say("hi").await;
    assert_eq!(form(&first)["message"], "The agent agent asks: Colour?");
    assert_eq!(form(&first)["requestedSchema"]["required"], json!(["answer"]));
    let second = host.repeat("a2a_call", said("hi"), &first, accept(json!({"answer": "blue"}))).await;
    assert_eq!(form(&second)["message"], "The agent agent asks: Size?");

    let stale = host.repeat("a2a_call", said("hi"), &first, accept(json!({"answer": "red"}))).await;
    assert_refused(&stale, "that question is not open");
    assert_eq!(stale["user"], "responded in a dialog, but that may have had no effect");
    let done = host.repeat("a2a_call", said("hi"), &second, accept(json!({"answer": "large"}))).await;
    assert_eq!(done["text"], "last came large");
    assert_eq!(done["user"], "was asked by the agent, and answered: large");
    assert_eq!(task_count(&host).await, 1);
    assert_eq!(host.verdicts().await, vec![(Verdict::Answered, "ana".to_owned()); 2]);
}

#[tokio::test(start_paused = true)]
async fn a_question_that_the_person_passes_over_stays_open_and_goes_to_the_model() {
    let host = Host::of(Script::new().ask("Colour?").quote("")).await.with_dialog();
    let blank = accept(json!({"answer": " "}));
    for response in [json!({"action": "cancel"}), json!({"action": "decline"}), blank, json!("nonsense")] {
        let round_trip = host.say("hi").await;
        let asked = host.repeat("a2a_call", said("hi"), &round_trip, response).await;
        assert_eq!(asked["question"], "Colour?", "{asked:#}");
        assert_eq!(host.reply(&asked, json!({"message": "blue"})).await["text"], "blue");
    }
    assert_eq!(task_count(&host).await, 4);
}

#[tokio::test(start_paused = true)]
async fn a_repeat_with_a_damaged_or_foreign_state_neither_sends_nor_answers() {
    let host = Host::of(Script::needs_input()).await.with_dialog();
    let mut round_trip = host.say("hi").await;
    let answer = accept(json!({"answer": "yes"}));

    for other in ["bob", "olga"] {
        let foreign = host.for_caller(other).repeat("a2a_call", said("hi"), &round_trip, answer.clone()).await;
        assert_refused(&foreign, "there is no such task");
    }
    round_trip["requestState"] = json!("damaged");
    assert_refused(&host.repeat("a2a_call", said("hi"), &round_trip, answer.clone()).await, "nothing was sent");
    let stateless = json!({"name": "a2a_call", "arguments": said("hi"), "inputResponses": {"approval": answer}});
    assert_refused(&host.request("tools/call", stateless).await["structuredContent"], "nothing was sent");
    assert_eq!(task_count(&host).await, 1);
    assert_eq!(host.verdicts().await, []);
}

#[tokio::test(start_paused = true)]
async fn an_older_host_gets_a_question_as_a_result_and_a_reply_names_it() {
    let mut host = Host::of(two_questions()).await.with_dialog();
    host.version = LEGACY;

    let first = host.say("hi").await;
    assert_eq!(first["question"], "Colour?");
    assert_refused(&host.call("a2a_reply", json!({"task_id": first["task_id"], "message": "x"})).await, "question_id");
    let second = host.reply(&first, json!({"message": "blue"})).await;
    assert_eq!(second["question"], "Size?");
    assert_refused(&host.reply(&first, json!({"message": "blue"})).await, "that question is not open");
    assert_eq!(host.reply(&second, json!({"message": "large"})).await["text"], "last came large");
}

#[tokio::test(start_paused = true)]
async fn a_request_for_authorization_gets_no_form_and_a_models_reply_needs_the_person() {
    let mut host = Host::of(Script::needs_auth()).await.with_dialog();
    let asked = host.say("hi").await;
    assert_eq!(asked["needs"], "auth-required");

    let round_trip = host.reply(&asked, json!({"message": "signed in"})).await;
    assert!(form(&round_trip)["message"].as_str().unwrap().ends_with(r#"The model would reply: "signed in""#));
    host.has_dialog = false;
    let aside = json!({"agent": "agent", "message": "yes", "context_id": asked["context_id"]});
    assert_refused(&host.call("a2a_call", aside).await, "waits for the user");
    assert_refused(&host.reply(&asked, json!({"message": "signed in"})).await, "only the user can approve");
}

#[tokio::test(start_paused = true)]
async fn the_person_decides_a_tool_call_in_the_dialog() {
    for (response, text, verdicts) in [
        (accept(json!({"decision": "approve"})), r#"ran deploy with {"to":"prod"}"#, vec![Verdict::Approved]),
        (accept(json!({"decision": "deny"})), "declined", vec![Verdict::Denied]),
        (json!({"action": "decline"}), "declined", vec![Verdict::Denied]),
        (accept(json!({"answer": "yes"})), "", vec![]),
        (json!({"action": "cancel", "content": {"decision": "approve"}}), "", vec![]),
    ] {
        let host = Host::of(deployer()).await.with_dialog();
        let round_trip = host.say("ship it").await;
        assert!(form(&round_trip)["message"].as_str().unwrap().ends_with(r#"call: deploy {"to":"prod"}"#));

        assert_eq!(host.repeat("a2a_call", said("ship it"), &round_trip, response).await["text"], text);
        assert_eq!(Vec::from_iter(host.verdicts().await.into_iter().map(|(verdict, _)| verdict)), verdicts);
    }
}

#[tokio::test(start_paused = true)]
async fn the_person_confirms_what_the_model_changed() {
    let host = Host::of(deployer()).await;
    let asked = host.say("ship it").await;
    let host = host.with_dialog();
    let edit = reply_to(&asked, json!({"decision": "approve", "arguments": {"call-1": {"to": "test"}}}));

    let round_trip = host.call("a2a_reply", edit.clone()).await;
    assert!(form(&round_trip)["message"].as_str().unwrap().ends_with(r#"arguments of deploy to: {"to":"test"}"#));
    let done = host.repeat("a2a_reply", edit, &round_trip, accept(json!({"decision": "approve"}))).await;
    assert_eq!(done["text"], r#"ran deploy with {"to":"test"}"#);
}

#[tokio::test(start_paused = true)]
async fn a_model_cannot_approve_a_tool_call_by_any_way_but_can_decline_it() {
    let without_dialog = Host::of(deployer()).await;
    let mut older = Host::of(deployer()).await.with_dialog();
    older.version = LEGACY;
    let of_operator = Host::of(deployer()).await.for_caller("olga");
    for host in [without_dialog, older, of_operator] {
        let asked = host.say("ship it").await;
        let link = format!("https://hub.example/dashboard/#/approvals/{}", asked["question_id"].as_str().unwrap());
        for attempt in [json!({"decision": "approve"}), json!({"message": "yes"})] {
            assert_refused(&host.reply(&asked, attempt).await, &link);
        }
        let aside = json!({"agent": "agent", "message": "yes", "context_id": asked["context_id"]});
        assert_refused(&host.call("a2a_call", aside).await, "waits for a decision on a tool call");
        assert_eq!(host.verdicts().await, []);

        assert_eq!(host.reply(&asked, json!({"message": "no"})).await["text"], "declined");
    }
}

#[tokio::test(start_paused = true)]
async fn a_conversation_takes_no_message_while_its_task_may_be_about_to_ask() {
    let gate = Gate::new();
    let host = Host::of(Script::new().wait(&gate).chunk("done")).await;
    let message = json!({"agent": "agent", "message": "hi", "context_id": "talk", "timeout_seconds": 1});
    let working = host.call("a2a_call", message.clone()).await;
    assert_eq!(working["status"], "working");

    assert_refused(&host.call("a2a_call", message.clone()).await, "is still working");
    gate.open();
    assert_eq!(host.call("a2a_task", json!({"task_id": working["task_id"]})).await["text"], "done");
    assert_eq!(host.call("a2a_call", message).await["context_id"], "talk");
}

#[tokio::test(start_paused = true)]
async fn an_operators_question_is_for_neither_a_model_nor_its_user() {
    let host = with_rules(Script::new().ask("Pay?").quote("heard "), Rules::default().operator_only()).await;
    let host = host.with_dialog();
    let asked = host.say("hi").await;
    assert!(asked["next"].as_str().unwrap().starts_with("only an operator"), "{asked:#}");
    for attempt in [json!({"message": "yes"}), json!({"decision": "approve"}), json!({"decision": "decline"})] {
        assert_refused(&host.reply(&asked, attempt).await, "only an operator");
    }
    let aside = json!({"agent": "agent", "message": "yes", "context_id": asked["context_id"]});
    assert_refused(&host.call("a2a_call", aside).await, "questions are for an operator");
    let state = json!({"task_id": asked["task_id"], "question_id": asked["question_id"], "has_calls": false});
    let made_up = json!({"requestState": state.to_string(), "inputRequests": {"approval": {}}});
    assert_refused(&host.repeat("a2a_call", said("hi"), &made_up, accept(json!({"answer": "yes"}))).await, "operator");

    let operator = host.hub.user(host.hub.server().vouch_for(Principal::new("olga")).unwrap());
    host.hub.inbox(operator).decide(asked["question_id"].as_str().unwrap(), Decision::allow("go")).await.unwrap();
    assert_eq!(host.call("a2a_task", json!({"task_id": asked["task_id"]})).await["text"], "heard go");
}

#[tokio::test(start_paused = true)]
async fn an_operators_model_is_no_operator() {
    let host = with_rules(Script::new().ask("Pay?").quote("heard "), Rules::default().operator_only()).await;
    let host = host.for_caller("olga");
    let asked = host.say("hi").await;
    assert_refused(&host.reply(&asked, json!({"message": "yes"})).await, "only the user can approve");

    let host = host.with_dialog();
    let read = json!({"task_id": asked["task_id"]});
    let round_trip = host.call("a2a_task", read.clone()).await;
    assert_eq!(host.repeat("a2a_task", read, &round_trip, accept(json!({"answer": "go"}))).await["text"], "heard go");
}

#[tokio::test(start_paused = true)]
async fn nobody_is_asked_what_a_rule_decides() {
    for (decision, text) in
        [(Decision::approve(), r#"ran deploy with {"to":"prod"}"#), (Decision::deny(""), "declined")]
    {
        let policy = move |_: Approval| std::future::ready(decision.clone());
        let host = with_rules(deployer(), Rules::default().policy(policy)).await.with_dialog();
        assert_eq!(host.say("ship it").await["text"], text);
    }
}

#[tokio::test(start_paused = true)]
async fn a_rule_that_cannot_be_carried_out_leaves_the_question_to_the_person() {
    let policy = |_: Approval| std::future::ready(Decision::allow("neither yes nor no"));
    let host = with_rules(deployer(), Rules::default().policy(policy)).await;
    assert_eq!(host.say("ship it").await["status"], "question");
}

#[tokio::test(start_paused = true)]
async fn strangers_on_an_open_hub_answer_their_questions_and_list_nothing() {
    let open = Roster::new(Access::new(Auth::anonymous())).agent("agent", Member::local(two_questions()));
    let host = Host::start(open.agent("deployer", Member::local(deployer())), |server| server).await;

    let second = host.reply(&host.say("hi").await, json!({"message": "blue"})).await;
    assert_eq!(host.reply(&second, json!({"decision": "decline"})).await["status"], "canceled");
    let asked = host.call("a2a_call", json!({"agent": "deployer", "message": "ship it"})).await;
    assert_refused(&host.reply(&asked, json!({"message": "yes"})).await, "a2ax task reply");
    assert_eq!(host.reply(&asked, json!({"decision": "decline"})).await["text"], "declined");
    assert_refused(&host.call("a2a_tasks", json!({})).await, "does not tell its callers apart");
}
