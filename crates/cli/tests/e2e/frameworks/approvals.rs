//! Deciding a framework's tool call: an approved tool runs once, a denied one never, and the conversation goes on.

use serde_json::{Value, json};

use super::{
    deciders::{Choice, Decider, approvals, post},
    manual::{answer_of, can},
    model::{REASON, Target},
    route::{OPERATOR_TOKEN, Route, Way},
};
use crate::support::Ran;

const PAUSED: i32 = 9;
const CANCELED: i32 = 8;
const NOT_RUN: &str = "the tool did not run";

/// A task that waits to deploy to targets of its own.
struct Paused {
    id: String,
    context: String,
    request: String,
    targets: Vec<Target>,
}

impl Paused {
    /// `verb` is `confirm` or `ask` of the model's script.
    async fn start(route: &mut Route, verb: &str, calls: usize) -> Self {
        let targets: Vec<_> = (0..calls).map(|_| Target::unused()).collect();
        let names: Vec<_> = targets.iter().map(|target| target.name.as_str()).collect();
        let request = format!("{verb} {}", names.join(" "));
        let sent = route.run(&["send", &request]).await.exits(PAUSED);
        let context = sent.json()["contextId"].as_str().unwrap().to_owned();
        let paused = Self { id: sent.id(), context, request, targets };
        paused.assert_runs(0).await;
        paused
    }

    async fn approval(&self, route: &mut Route) -> Value {
        let open = approvals(route, &["list"]).await.exits(0).json();
        let [approval] = open.as_array().unwrap().as_slice() else { panic!("not one approval: {open:#}") };
        assert_eq!(approval["taskId"], self.id);
        approval.clone()
    }

    async fn wait(&self, route: &mut Route) -> Ran {
        route.run(&["task", "get", "--wait", "-otext", &self.id]).await
    }

    async fn assert_runs(&self, expected: u64) {
        for target in &self.targets {
            assert_eq!(target.runs().await, expected, "runs of {}", target.name);
        }
    }

    async fn recall(&self, route: &mut Route) -> Ran {
        route.run(&["send", "-otext", "--context-id", &self.context, "recall"]).await
    }

    /// The next message in the context is answered by a model that remembers the request.
    async fn assert_goes_on(&self, route: &mut Route) {
        assert_eq!(answer_of(&self.recall(route).await.exits(0)), self.request);
        assert_eq!(approvals(route, &["list"]).await.exits(0).json(), json!([]));
    }

    async fn audit(&self, route: &mut Route) -> Vec<Value> {
        let audit = approvals(route, &["audit"]).await.exits(0).json();
        audit.as_array().unwrap().iter().filter(|entry| entry["taskId"] == self.id).cloned().collect()
    }
}

/// The names and arguments of these calls, without the ids that the agent made up.
fn without_ids(calls: &Value) -> Vec<Value> {
    let calls = calls.as_array().into_iter().flatten();
    calls.map(|call| json!([call["name"], call["arguments"]])).collect()
}

fn deploy(target: &Target) -> Value {
    json!(["deploy", {"target": target.name}])
}

fn runs_after(choice: Choice) -> u64 {
    match choice {
        Choice::Approve => 1,
        Choice::Deny => 0,
    }
}

/// Decides a task's one call, and checks what came of it at the agent and in the audit.
async fn decide_one(route: &mut Route, paused: &Paused, approval: &Value, decider: Decider, choice: Choice) {
    decider.decide(route, approval, choice).await;

    let tells_why = decider.gives_a_reason() && can(route.agent.name, "The model gets a denial's reason");
    let (answer, verdict) = match choice {
        Choice::Approve => ("deployed".to_owned(), "approved"),
        Choice::Deny if tells_why => (format!("{NOT_RUN}: {REASON}"), "denied"),
        Choice::Deny => (NOT_RUN.to_owned(), "denied"),
    };
    let ended = paused.wait(route).await.exits(0);
    assert_eq!(answer_of(&ended), answer);
    paused.assert_goes_on(route).await;
    paused.assert_runs(runs_after(choice)).await;

    let audit = paused.audit(route).await;
    let [entry] = audit.as_slice() else { panic!("not one decision: {audit:#?}") };
    assert_eq!(entry["outcome"], verdict, "{entry:#}");
    assert_eq!(without_ids(&entry["calls"]), [deploy(&paused.targets[0])]);
    if route.way == Way::Hub {
        assert_eq!(entry["by"], decider.caller());
    }
}

pub async fn one_call(mut route: Route, decider: Decider) {
    for choice in [Choice::Approve, Choice::Deny] {
        let paused = Paused::start(&mut route, "confirm", 1).await;
        let approval = paused.approval(&mut route).await;
        assert_eq!(without_ids(&approval["asked"]["calls"]), [deploy(&paused.targets[0])], "{approval:#}");
        assert_eq!(approval["asked"]["request"], paused.request, "{approval:#}");
        decide_one(&mut route, &paused, &approval, decider, choice).await;
    }
}

/// The stream drops just before LangGraph's question, which its stored task does not have.
pub async fn dropped_question(mut route: Route, decider: Decider) {
    let line = route.over_a_line().await;
    line.cut_before(r#""Interrupt""#);
    one_call(route, decider).await;
    line.carried("interrupts").await;
}

pub async fn unstreamed(mut route: Route, decider: Decider) {
    route.is_polled = true;
    one_call(route, decider).await;
}

/// The hub is killed between the question and the decision.
pub async fn restart(mut route: Route, decider: Decider) {
    for choice in [Choice::Approve, Choice::Deny] {
        let paused = Paused::start(&mut route, "confirm", 1).await;
        let approval = paused.approval(&mut route).await;
        route.kill_hub().await;
        assert_eq!(paused.approval(&mut route).await, approval);
        decide_one(&mut route, &paused, &approval, decider, choice).await;
    }
}

/// The model makes two calls at once.
pub async fn several_calls(mut route: Route, decider: Decider) {
    let pauses = if can(route.agent.name, "Several calls in one question") { 1 } else { 2 };
    for choice in [Choice::Approve, Choice::Deny] {
        let paused = Paused::start(&mut route, "confirm", 2).await;
        let mut shown = Vec::new();
        for pause in 1..=pauses {
            let approval = paused.approval(&mut route).await;
            shown.extend(without_ids(&approval["asked"]["calls"]));
            decider.decide(&mut route, &approval, choice).await;
            paused.wait(&mut route).await.exits(if pause < pauses { PAUSED } else { 0 });
        }
        shown.sort_by_key(Value::to_string);
        assert_eq!(shown, Vec::from_iter(paused.targets.iter().map(deploy)));
        paused.assert_goes_on(&mut route).await;
        paused.assert_runs(runs_after(choice)).await;
    }
}

/// Where the framework takes no changed arguments, the call must not run with its old ones instead.
pub async fn changed_arguments(mut route: Route, decider: Decider) {
    let paused = Paused::start(&mut route, "confirm", 1).await;
    let approval = paused.approval(&mut route).await;
    let id = approval["id"].as_str().unwrap();
    let call = approval["asked"]["calls"][0]["id"].as_str().unwrap();
    let other = Target::unused();
    let arguments = json!({"target": other.name});
    let is_taken = can(route.agent.name, "Changed arguments");

    if decider == Decider::Api {
        let body = json!({"arguments": {call: arguments}});
        let (status, reply) = post(&mut route, &format!("/api/approvals/{id}/approve"), OPERATOR_TOKEN, &body).await;
        assert_eq!(status, if is_taken { 200 } else { 400 }, "{reply}");
    } else {
        let ran = approvals(&mut route, &["approve", id, "--arguments", &arguments.to_string()]).await;
        assert_eq!(ran.code == 0, is_taken, "{ran:#?}");
    }

    if is_taken {
        paused.wait(&mut route).await.exits(0);
        paused.assert_goes_on(&mut route).await;
        paused.assert_runs(0).await;
        assert_eq!(other.runs().await, 1);
        let audit = paused.audit(&mut route).await;
        assert!(audit[0].to_string().contains(&other.name), "the audit hides what ran: {audit:#?}");
    } else {
        paused.assert_runs(0).await;
        decide_one(&mut route, &paused, &approval, decider, Choice::Approve).await;
        assert_eq!(other.runs().await, 0);
    }
}

/// The tool's author asks with an interrupt of their own, so the agent names no call.
pub async fn own_question(mut route: Route, decider: Decider) {
    for choice in [Choice::Approve, Choice::Deny] {
        let paused = Paused::start(&mut route, "ask", 1).await;
        let approval = paused.approval(&mut route).await;
        let question = format!("Deploy to {}?", paused.targets[0].name);
        assert!(approval["question"].as_str().unwrap().contains(&question), "{approval:#}");
        for call in without_ids(&approval["asked"]["calls"]) {
            assert_eq!(call[1], Value::Null, "the agent sent no arguments: {approval:#}");
        }
        if route.way == Way::Hub {
            route.kill_hub().await;
        }

        decider.decide(&mut route, &approval, choice).await;
        let ended = paused.wait(&mut route).await;
        match (choice, route.way) {
            (Choice::Approve, _) => {
                assert_eq!(answer_of(&ended.exits(0)), "deployed");
                paused.assert_goes_on(&mut route).await;
            }
            (Choice::Deny, Way::Hub) => {
                ended.exits(CANCELED);
                // The hub leaves the interrupted conversation behind.
                assert_eq!(answer_of(&paused.recall(&mut route).await.exits(0)), "nothing");
            }
            (Choice::Deny, Way::Direct) => {
                ended.exits(PAUSED);
                // So does the ledger, and the next messages share their new conversation.
                assert_eq!(answer_of(&paused.recall(&mut route).await.exits(0)), "nothing");
                assert_eq!(answer_of(&paused.recall(&mut route).await.exits(0)), "recall");
            }
        }
        paused.assert_runs(runs_after(choice)).await;
    }
}

/// The framework asks over A2A, but takes no decision that way.
pub async fn ignored(mut route: Route, decider: Decider) {
    let paused = Paused::start(&mut route, "confirm", 1).await;
    let approval = paused.approval(&mut route).await;
    decider.decide(&mut route, &approval, Choice::Approve).await;
    let ended = paused.wait(&mut route).await;
    assert!(route.limit("decision").unwrap().describes(&ended), "{ended:#?}");
    assert_ne!(paused.approval(&mut route).await["id"], approval["id"]);
    paused.assert_runs(0).await;
    let audit = paused.audit(&mut route).await;
    assert_eq!(Vec::from_iter(audit.iter().map(|entry| entry["outcome"].clone())), ["resume-failed", "approved"]);
    assert_eq!(audit[0]["approvalId"], approval["id"]);
}

/// A hub's rules decide one call each way, and leave a third to a person, who cannot change it into the denied one.
pub async fn rules(mut route: Route, decider: Decider) {
    let allowed = Target::unused();
    let frozen = Target::unused();
    let rule = |target: &Target, decision: &str| {
        format!("{{ tool = 'deploy', arguments.target = '{}', {decision} }}", target.name)
    };
    route.rules = vec![rule(&frozen, "deny = 'frozen'"), rule(&allowed, "approve = true")];

    for (target, answer, runs, verdict) in
        [(&allowed, "deployed", 1, "auto-allowed"), (&frozen, NOT_RUN, 0, "auto-denied")]
    {
        let id = route.run(&["send", "--async", &format!("confirm {}", target.name)]).await.exits(0).id();
        route.run(&["task", "subscribe", "--follow", &id]).await.exits(0);
        assert_eq!(answer_of(&route.run(&["task", "get", "-otext", &id]).await.exits(0)), answer);
        assert_eq!(target.runs().await, runs);
        assert_eq!(approvals(&mut route, &["audit"]).await.exits(0).json()[0]["outcome"], verdict);
    }

    let paused = Paused::start(&mut route, "confirm", 1).await;
    let approval = paused.approval(&mut route).await;
    if can(route.agent.name, "Changed arguments") {
        let arguments = json!({"target": frozen.name}).to_string();
        let refused = route.run(&["task", "reply", &paused.id, "--arguments", &arguments]).await;
        assert!(refused.code != 0 && refused.stderr.contains("frozen"), "{refused:#?}");
    }
    decide_one(&mut route, &paused, &approval, decider, Choice::Approve).await;
    assert_eq!(frozen.runs().await, 0);
}
