//! The tools as a host sees them, over a pipe, with scripted agents behind them.
#![allow(clippy::unwrap_used)]

use a2ax_fleet::{Decision, Fleet};
use a2ax_mcp::{AgentRef, BoxError, FleetAgents, Listing, Registry, Tools, async_trait};
use a2ax_testkit::{Gate, Harness, Script};
use rmcp::ServiceExt;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, duplex};

/// Offers the fleet's agents, except for the one named `private`.
struct AllButPrivate(Fleet);

#[async_trait]
impl Registry for AllButPrivate {
    async fn list(&self) -> Result<Vec<Listing>, BoxError> {
        Ok(self.0.agents().into_iter().map(|name| Listing::new(name, "up", "x".repeat(20))).collect())
    }

    fn find(&self, fleet: &Fleet, names: &[String]) -> Vec<Result<AgentRef, BoxError>> {
        names.iter().map(|name| Ok(self.find_by_key(fleet, name)?.ok_or("not offered")?)).collect()
    }

    fn find_by_key(&self, _: &Fleet, key: &str) -> Result<Option<AgentRef>, BoxError> {
        Ok((key != "private").then(|| AgentRef::new(key, key)))
    }
}

struct Host {
    pipe: BufReader<DuplexStream>,
    last_id: u32,
    fleet: Fleet,
    agents: Vec<Harness>,
    /// What the user will do in the next dialog.
    user_will: Value,
    /// The text of each dialog that was shown.
    dialogs: Vec<String>,
}

impl Host {
    async fn start<const N: usize>(max_chars: usize, scripts: [(&str, Script); N]) -> Self {
        Self::with_capabilities(json!({}), max_chars, scripts).await
    }

    async fn with_capabilities<const N: usize>(
        capabilities: Value,
        max_chars: usize,
        scripts: [(&str, Script); N],
    ) -> Self {
        let fleet = Fleet::builder().build().unwrap();
        let mut agents = Vec::new();
        for (name, script) in scripts {
            let agent = script.in_process().unwrap();
            fleet.add(name, agent.client_builder()).unwrap();
            agents.push(agent);
        }
        let tools = Tools::new(FleetAgents::new(fleet.clone(), AllButPrivate(fleet.clone()))).max_chars(max_chars);
        let (ours, theirs) = duplex(1 << 16);
        tokio::spawn(async { tools.serve(theirs).await.unwrap().waiting().await });
        let mut host =
            Self { pipe: BufReader::new(ours), last_id: 0, fleet, agents, user_will: Value::Null, dialogs: Vec::new() };
        let info = json!({"name": "test", "version": "1"});
        host.request(
            "initialize",
            json!({"protocolVersion": "2025-11-25", "capabilities": capabilities, "clientInfo": info}),
        )
        .await;
        host
    }

    async fn request(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let request = json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params});
        self.pipe.write_all(format!("{request}\n").as_bytes()).await.unwrap();
        loop {
            let mut line = String::new();
            self.pipe.read_line(&mut line).await.unwrap();
            let received: Value = serde_json::from_str(&line).unwrap();
            if received["method"] != "elicitation/create" {
                return received;
            }
            self.dialogs.push(received["params"]["message"].as_str().unwrap().to_owned());
            let response = json!({"jsonrpc": "2.0", "id": received["id"], "result": self.user_will});
            self.pipe.write_all(format!("{response}\n").as_bytes()).await.unwrap();
        }
    }

    /// The tool's result, with MCP's `isError` added to it.
    async fn call(&mut self, name: &str, arguments: Value) -> Value {
        let mut reply = self.request("tools/call", json!({"name": name, "arguments": arguments})).await;
        let mut result = reply["result"]["structuredContent"].take();
        result["isError"] = reply["result"]["isError"].take();
        result
    }
}

#[tokio::test(start_paused = true)]
async fn each_tool_has_a_description_and_a_plain_schema() {
    let mut host = Host::start(100, []).await;
    let tools = host.request("tools/list", json!({})).await["result"]["tools"].take();

    let names: Vec<_> = tools.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()).collect();
    assert_eq!(names, ["a2a_agents", "a2a_call", "a2a_parallel", "a2a_reply", "a2a_task", "a2a_cancel"]);
    let timeout = "How long to wait; 50 by default. The task goes on after it.";
    let schema = json!({
        "type": "object",
        "properties": {
            "task_id": {"type": "string", "description": "From an earlier result."},
            "offset": {"type": "integer", "minimum": 0, "description": "The next_offset of an answer that was cut."},
            "timeout_seconds": {"type": "number", "description": timeout},
        },
        "required": ["task_id"],
        "additionalProperties": false,
    });
    assert_eq!(tools[4]["inputSchema"], schema);
    assert_eq!(tools[4]["description"], "Wait for a task that is still working, or read more of a long answer.");
    assert_eq!(tools[4]["annotations"]["readOnlyHint"], true);
}

#[tokio::test(start_paused = true)]
async fn a_question_is_answered_and_a_long_answer_is_read_in_pages() {
    let mut host = Host::start(10, [("a", Script::new().ask("Colour?").quote("you said "))]).await;

    let asked = host.call("a2a_call", json!({"agent": "a", "message": "hi", "context_id": "talk"})).await;
    assert_eq!(asked["status"], "question");
    assert_eq!(asked["question"], "Colour?");
    assert_eq!(asked["needs"], "input-required");

    let task_id = &asked["task_id"];
    let first = host.call("a2a_reply", json!({"task_id": task_id, "message": "blue"})).await;
    let expected = json!({
        "agent": "a", "status": "completed", "task_id": task_id, "context_id": "talk", "isError": false,
        "text": "you said b", "truncated": true, "total_chars": 13, "next_offset": 10,
    });
    assert_eq!(first, expected);
    let rest = host.call("a2a_task", json!({"task_id": task_id, "offset": 10})).await;
    assert_eq!(rest["text"], "lue");
    assert_eq!(rest.get("truncated"), None);
    assert_eq!(host.fleet.approvals().audit(None, 1).await.unwrap()[0].by.as_deref(), Some("mcp"));
}

#[tokio::test(start_paused = true)]
async fn a_task_outlives_the_wait_and_can_be_canceled() {
    let mut host = Host::start(100, [("a", Script::new().wait(&Gate::new()))]).await;

    let working = host.call("a2a_call", json!({"agent": "a", "message": "hi", "timeout_seconds": -1})).await;
    assert_eq!(working["status"], "working");

    let task = json!({"task_id": working["task_id"]});
    assert_eq!(host.call("a2a_cancel", task.clone()).await["status"], "canceled");
    let ended = host.call("a2a_task", task).await;
    assert_eq!(ended["status"], "canceled");
    assert_eq!(ended["isError"], false);
}

#[tokio::test(start_paused = true)]
async fn parallel_agents_share_the_room_and_fail_apart() {
    let mut host = Host::start(16, [("a", Script::echo()), ("b", Script::new().fail("no\n\u{1b}ink"))]).await;

    let all = host.call("a2a_parallel", json!({"agents": ["a", "b", "a", "private"], "message": "hi"})).await;

    assert_eq!(all["isError"], false);
    assert_eq!(all["results"][0]["text"], "echo");
    assert_eq!(all["results"][1]["status"], "failed");
    assert_eq!(all["results"][1]["error"], "no \u{fffd}ink");
    assert_eq!(all["results"][2]["error"], "it is named twice, and called once");
    assert_eq!(all["results"][3], json!({"agent": "private", "status": "error", "error": "not offered"}));
    assert_eq!(host.agents[0].messages_received(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_model_answers_only_what_it_may_reach_was_shown_and_was_not_denied() {
    let mut host = Host::start(100, [("a", Script::needs_input()), ("private", Script::needs_input())]).await;
    let paused = async |agent| host.fleet.send(agent, "go").await.unwrap().task().unwrap().settled().await.unwrap().id;
    let offered = paused("a").await;
    let private = paused("private").await;
    let yes = |task_id: &str| json!({"task_id": task_id, "message": "yes"});

    for unreachable in [&private, &offered[..8]] {
        let refused = host.call("a2a_reply", yes(unreachable)).await;
        assert_eq!(refused["error"], "there is no such task; give the task_id of an earlier result");
    }
    let unseen = host.call("a2a_reply", yes(&offered)).await;
    assert_eq!(unseen["error"], "you were shown no open question of this task; call a2a_task first");

    assert_eq!(host.call("a2a_task", json!({"task_id": offered})).await["status"], "question");
    let prompt = host.fleet.ledger().approval_of("a", &offered).await.unwrap().unwrap();
    host.fleet.approvals().deny(&prompt.id, "ada", "not today").await.unwrap();
    assert_eq!(host.call("a2a_reply", yes(&offered)).await["error"], "the user denied this: not today");
    assert_eq!(host.agents.iter().map(Harness::messages_received).sum::<usize>(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_list_is_searched_and_bounded() {
    let mut host = Host::start(10, [("scout", Script::echo()), ("worker", Script::echo())]).await;

    let cut = host.call("a2a_agents", json!({})).await;
    assert_eq!(cut["agents"], json!([{"name": "scout", "status": "up", "description": "x".repeat(20), "skills": []}]));
    assert_eq!(cut["next"], "1 more did not fit; narrow the list with search");
    let found = host.call("a2a_agents", json!({"search": "WORK"})).await;
    assert_eq!(found["agents"][0]["name"], "worker");
    assert_eq!(found.get("next"), None);
}

#[tokio::test(start_paused = true)]
async fn bad_arguments_are_results_and_an_unknown_tool_is_a_protocol_error() {
    let mut host = Host::start(100, [("a", Script::echo())]).await;

    for (tool, arguments) in [
        ("a2a_call", json!({"agent": "a", "message": " "})),
        ("a2a_call", json!({"agent": "a", "message": "hi", "colour": "red"})),
        ("a2a_parallel", json!({"agents": [], "message": "hi"})),
        ("a2a_task", json!({"task_id": "t", "offset": -1})),
    ] {
        let result = host.call(tool, arguments).await;
        assert_eq!(result["status"], "error", "{result}");
        assert_eq!(result["isError"], true);
    }
    assert_eq!(host.request("tools/call", json!({"name": "a2a_other"})).await["error"]["code"], -32602);
    assert_eq!(host.agents[0].messages_received(), 0);
}

fn deployer() -> Script {
    Script::new().confirm_editable("deploy", json!({"to": "prod"}).into())
}

#[tokio::test(start_paused = true)]
async fn without_a_dialog_a_tool_call_waits_in_the_inbox() {
    let mut host = Host::start(1000, [("a", deployer())]).await;
    let asked = host.call("a2a_call", json!({"agent": "a", "message": "ship it"})).await;
    assert_eq!(asked["tool_calls"], json!([{"id": "call-1", "name": "deploy", "arguments": {"to": "prod"}}]));
    let task_id = &asked["task_id"];
    let prompt = host.fleet.approvals().list().await.unwrap().remove(0);

    for attempt in [json!({"task_id": task_id, "decision": "approve"}), json!({"task_id": task_id, "message": "yes"})] {
        let refused = host.call("a2a_reply", attempt).await;
        assert!(refused["error"].as_str().unwrap().contains(&format!("a2ax approvals approve {}", prompt.id)));
    }
    let aside = host.call("a2a_call", json!({"agent": "a", "message": "yes", "context_id": asked["context_id"]})).await;
    assert!(aside["error"].as_str().unwrap().contains("waits for a decision on a tool call"), "{aside}");
    assert_eq!(host.agents[0].messages_received(), 1);

    host.fleet.approvals().decide(&prompt.id, "ada", Decision::approve()).await.unwrap();
    assert_eq!(host.call("a2a_task", json!({"task_id": task_id})).await["text"], r#"ran deploy with {"to":"prod"}"#);
}

#[tokio::test(start_paused = true)]
async fn the_user_decides_in_the_dialog_and_sees_what_the_model_changed() {
    let accept = |content: Value| json!({"action": "accept", "content": content});
    for (user_will, text, audited) in [
        (accept(json!({"decision": "approve"})), json!(r#"ran deploy with {"to":"test"}"#), vec!["approved by user"]),
        (accept(json!({"decision": "deny", "reason": "no"})), json!("declined"), vec!["denied by user"]),
        (json!({"action": "decline"}), json!("declined"), vec!["denied by user"]),
        (json!({"action": "cancel"}), Value::Null, vec![]),
        (accept(json!({})), Value::Null, vec![]),
    ] {
        let mut host = Host::with_capabilities(json!({"elicitation": {}}), 1000, [("a", deployer())]).await;
        host.user_will = user_will;
        let asked = host.call("a2a_call", json!({"agent": "a", "message": "ship it"})).await;

        let edit = json!({"task_id": asked["task_id"], "decision": "approve", "arguments": {"call-1": {"to": "test"}}});
        assert_eq!(host.call("a2a_reply", edit).await["text"], text);

        let shown = [
            "The agent a asks: a tool call waits for a decision",
            "  request: ship it",
            r#"  call: deploy {"to":"prod"}"#,
            r#"The model has changed the arguments of deploy to: {"to":"test"}"#,
        ];
        assert_eq!(host.dialogs, [shown.join("\n")]);
        let audit = host.fleet.approvals().audit(None, 9).await.unwrap();
        let audit = Vec::from_iter(audit.into_iter().map(|line| format!("{} by {}", line.outcome, line.by.unwrap())));
        assert_eq!(audit, audited);
    }
}

#[tokio::test(start_paused = true)]
async fn a_model_declines_without_a_dialog() {
    let mut host = Host::with_capabilities(json!({"elicitation": {}}), 1000, [("a", deployer())]).await;
    let asked = host.call("a2a_call", json!({"agent": "a", "message": "ship it"})).await;

    let declined = host.call("a2a_reply", json!({"task_id": asked["task_id"], "decision": "decline"})).await;

    assert_eq!(declined["text"], "declined");
    assert_eq!(host.dialogs.len(), 0);
}
