//! The keys of the JSON that scripts, served programs and MCP hosts read.

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::{
    has_keys, mock,
    support::{BINARY, HUNG, a2ax, command},
};

#[tokio::test]
async fn commands_print_their_keys() {
    let agent = mock().await;
    a2ax(&["agent", "add", "scout", &agent.url]).await.exits(0);
    let listed = a2ax(&["agent", "list"]).await.json();
    has_keys(&listed[0], "number name url status error checkedAt title description skills credentials source");

    let outcomes = [
        ("hi", "agent text taskId task"),
        ("say hi", "agent text message"),
        ("ask", "agent text taskId task question"),
    ];
    for (text, keys) in outcomes {
        has_keys(&a2ax(&["broadcast", "--all", text]).await.json()[0], keys);
    }
    let failed = a2ax(&["broadcast", "--all", "fail"]).await.json();
    has_keys(&failed[0], "agent taskId task");
    has_keys(&failed[0]["error"], "code message hint");

    has_keys(&a2ax(&["pending"]).await.json()[0], "agent id contextId state preview sentAt current");
    has_keys(&a2ax(&["approvals", "list"]).await.json()[0], "id agent taskId need question");
    has_keys(&a2ax(&["version"]).await.json(), "rustVersion");

    let report = a2ax(&["doctor", "-u", &format!("{}/gone.json", agent.url)]).await.json();
    has_keys(&report, "ok name lookedAt interfaces authentication clients findings");
    has_keys(&report["findings"][0], "severity code message fix");
}

#[cfg(unix)]
#[tokio::test]
async fn a_program_reads_and_writes_its_json_lines() {
    use crate::support::{home, served::Served};

    // It gives back its input as data, and then writes the line that it was sent as text.
    let script = r#"read -r input; printf '{"data": %s, "name": "input"}\n' "$input"; cat "$A2A_FILES/data.json""#;
    let agent = Served::start(&home(), &["serve", "--json-lines", "--", "sh", "-c", script]).await;
    let write = async |line: Value| agent.call(&home(), &["send", "--data", &line.to_string(), "hi"]).await;

    let line = json!({"text": "a", "progress": "b", "state": 1});
    let task = write(line).await.exits(0).json();
    let input = &task["artifacts"][0]["parts"][0]["data"];
    has_keys(input, "text data files history state taskId contextId caller message metadata");

    write(json!({"file": "data.json", "name": "a.json", "mediaType": "application/json"})).await.exits(0);
    for (key, exit) in [("ask", 9), ("auth", 9), ("reject", 7)] {
        write(json!({key: "why"})).await.exits(exit);
    }
    let failed = write(json!({"fail": "why"})).await.exits(6).json();
    assert_eq!(failed["status"]["message"]["parts"][0]["text"], "why");
    write(json!({"gone": "why"})).await.exits(6);
}

#[tokio::test]
async fn mcp_keeps_its_tools_their_arguments_and_their_results() {
    let agent = mock().await;
    a2ax(&["agent", "add", "scout", &agent.url]).await.exits(0);
    let mut mcp = command(BINARY).args(["mcp", "--max-chars", "1000"]).spawn().unwrap();
    let mut input = mcp.stdin.take().unwrap();
    let mut output = BufReader::new(mcp.stdout.take().unwrap()).lines();
    let mut id = 0;
    let mut ask = async |method: &str, params: Value| -> Value {
        id += 1;
        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        input.write_all(format!("{request}\n").as_bytes()).await.unwrap();
        let reply = tokio::time::timeout(HUNG, output.next_line()).await.unwrap().unwrap().unwrap();
        serde_json::from_str::<Value>(&reply).unwrap()["result"].take()
    };
    let host = json!({"name": "test", "version": "1"});
    ask("initialize", json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": host})).await;

    let listed = ask("tools/list", json!({})).await;
    let tools = [
        ("a2a_agents", "search"),
        ("a2a_call", "agent message context_id timeout_seconds"),
        ("a2a_parallel", "agents message timeout_seconds"),
        ("a2a_reply", "task_id message timeout_seconds"),
        ("a2a_task", "task_id offset timeout_seconds"),
        ("a2a_cancel", "task_id"),
    ];
    for (name, arguments) in tools {
        let tool = listed["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == name);
        has_keys(&tool.unwrap_or_else(|| panic!("there is no tool {name}"))["inputSchema"]["properties"], arguments);
    }

    let mut call = async |name: &str, arguments: Value| -> Value {
        let result = ask("tools/call", json!({"name": name, "arguments": arguments})).await;
        serde_json::from_str(result["content"][0]["text"].as_str().unwrap()).unwrap()
    };
    let results = [
        ("file", "completed", "text task_id context_id files"),
        ("burst 1 2000", "completed", "truncated next_offset"),
        ("ask", "question", "question task_id"),
        ("fail", "failed", "error"),
        ("reject", "rejected", "error"),
    ];
    for (message, status, keys) in results {
        let result = call("a2a_call", json!({"agent": "scout", "message": message})).await;
        assert_eq!(result["status"], status, "{result:#}");
        has_keys(&result, keys);
    }
    has_keys(&call("a2a_parallel", json!({"agents": ["scout"], "message": "hi"})).await, "results");
}
