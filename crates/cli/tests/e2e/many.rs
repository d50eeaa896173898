//! Many agents at once, on real SDKs, behind a real gateway and from a real MCP client.

use a2ax_server::{Auth, Server};
use a2ax_testkit::Script;
use serde_json::{Value, json};

use crate::{
    mcp_host::Host,
    peer::Peer,
    support::{BINARY, a2ax, command, run},
};

async fn registered(name: &'static str) -> Peer {
    let peer = Peer::start(name).await;
    a2ax(&["agent", "add", name, &peer.url()]).await.exits(0);
    peer
}

#[tokio::test]
async fn a_chain_and_a_broadcast_cross_three_sdks() {
    let _peers = tokio::join!(registered("py10"), registered("js03"), registered("fasta06"));
    let steps = r#"py10 "echo a | 'b'" | js03 "echo <{previous}>" | fasta06 "echo {previous}!""#;
    a2ax(&["chain", "-o", "text", steps]).await.exits(0).prints("<a | 'b'>!\n");

    let rows = a2ax(&["broadcast", "--agents", "fasta06,py10,js03", "slow 1"]).await.exits(0).json();
    let rows = Vec::from_iter(rows.as_array().unwrap().iter().map(|row| json!([row["agent"], row["text"]])));
    assert_eq!(json!(rows), json!([["fasta06", "done"], ["py10", "done"], ["js03", "done"]]));

    // fasta2a answers a question with a new task, and leaves the old one paused.
    a2ax(&["broadcast", "--all", "ask"]).await.exits(9);
    for name in ["py10", "js03", "fasta06"] {
        a2ax(&["send", "-a", name, "-c", "-o", "text", "blue"]).await.exits(0).prints("got blue\n");
        a2ax(&["chain", &format!("{name} ask | py10")]).await.exits(9);
        let rest = ["chain", "-o", "text", "--after", "last", "--answer", "red", "py10"];
        a2ax(&rest).await.exits(0).prints("got red\n");
        let chat = run(command(BINARY).args(["chat", "-a", name]), b"ask\ngreen\n").await;
        chat.exits(0).prints("got green\n");
    }
    a2ax(&["pending"]).await.prints("[]\n");
    a2ax(&["approvals", "list"]).await.prints("[]\n");
}

#[tokio::test]
async fn the_doctor_foresees_which_clients_fail_on_each_sdk() {
    // For the Python and JavaScript clients of 1.0, and then those of 0.3.
    let expected = [
        ("py10", ["works", "works", "fails", "fails"]),
        ("js10", ["works", "works", "fails", "fails"]),
        ("py03", ["works", "fails", "works", "works"]),
        ("js03", ["works", "fails", "works", "works"]),
        ("fasta06", ["may-fail", "fails", "works", "may-fail"]),
        ("fasta2", ["may-fail", "works", "fails", "fails"]),
    ];
    for (name, fares) in expected {
        let peer = Peer::start(name).await;
        let sent = a2ax(&["doctor", "-u", &peer.url(), "--send"]).await.exits(0).json();
        assert_eq!((&sent["framework"], &sent["answer"]["sameWhenReread"]), (&Value::Null, &json!(true)), "{sent:#}");
        let report = a2ax(&["doctor", "-u", &peer.url()]).await.exits(0).json();
        let found = Vec::from_iter(report["clients"].as_array().unwrap().iter().map(|client| &client["fares"]));
        assert_eq!((json!(found), &report["interfaces"][0]["answers"]), (json!(fares), &json!(true)), "{report:#}");
    }
}

#[tokio::test]
async fn the_official_mcp_client_uses_every_tool() {
    let (peer, _other) = tokio::join!(registered("py10"), registered("js03"));
    for mode in ["auto", "legacy"] {
        let mut host = Host::start(mode, &["--max-chars", "2000"]);
        let tools = json!(["a2a_agents", "a2a_call", "a2a_parallel", "a2a_reply", "a2a_task", "a2a_cancel"]);
        assert_eq!(host.reply().await, tools);
        assert_eq!(host.result("a2a_agents", json!({"search": "JS03"})).await["agents"][0]["name"], "js03");

        let asked = host.result("a2a_call", json!({"agent": "py10", "message": "ask"})).await;
        assert_eq!(asked["status"], "question");
        let answer = json!({"task_id": asked["task_id"], "message": "blue"});
        assert_eq!(host.result("a2a_reply", answer.clone()).await["text"], "got blue");
        assert_eq!(host.call("a2a_reply", answer).await["isError"], true);

        let slow = host.call("a2a_call", json!({"agent": "py10", "message": "slow 600", "timeout_seconds": 4})).await;
        assert_eq!(slow["result"]["status"], "working");
        assert!(slow["progress"][0].as_str().unwrap().starts_with("py10: "), "{slow}");
        assert_eq!(
            host.result("a2a_cancel", json!({"task_id": slow["result"]["task_id"]})).await["status"],
            "canceled"
        );

        let long = format!("echo {}end", "é".repeat(2000));
        let cut = host.result("a2a_call", json!({"agent": "js03", "message": long})).await;
        assert_eq!(cut["text"], "é".repeat(2000));
        let rest = json!({"task_id": cut["task_id"], "offset": cut["next_offset"]});
        assert_eq!(host.result("a2a_task", rest).await["text"], "end");

        let unregistered = format!("{}/other", peer.url());
        let all = host.result("a2a_parallel", json!({"agents": ["js03", unregistered, "py10"], "message": "hi"})).await;
        let results = &all["results"];
        assert_eq!(json!([results[0]["text"], results[2]["text"]]), json!(["hi", "hi"]));
        assert!(results[1]["error"].as_str().unwrap().contains("not a registered agent"), "{all}");

        let asked = host.result("a2a_call", json!({"agent": "py10", "message": "ask"})).await;
        let open = a2ax(&["approvals", "list"]).await.json();
        a2ax(&["approvals", "deny", open[0]["id"].as_str().unwrap(), "not today"]).await.exits(0);
        let refused = host.result("a2a_reply", json!({"task_id": asked["task_id"], "message": "yes"})).await;
        assert_eq!(refused["error"], "the user denied this: not today");
    }
}

/// The official client in each of its modes, with a script in place of the person.
#[tokio::test]
async fn the_official_mcp_client_shows_a_tool_call_in_its_dialog() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let agent = Script::new().confirm("deploy", json!({"to": "prod"}).into()).chunk("deployed");
    let router = Server::builder(agent, Auth::anonymous()).build().unwrap().router();
    tokio::spawn(async { axum::serve(listener, router).await });
    a2ax(&["agent", "add", "deployer", &url]).await.exits(0);
    let approve = async |host: &mut Host, user: Value| {
        let asked = host.result("a2a_call", json!({"agent": "deployer", "message": "ship it"})).await;
        assert_eq!(asked["tool_calls"][0]["arguments"], json!({"to": "prod"}));
        let arguments = json!({"task_id": asked["task_id"], "decision": "approve"});
        host.request(json!({"name": "a2a_reply", "arguments": arguments, "user": user})).await
    };
    let choose = |decision: &str| json!({"action": "accept", "content": {"decision": decision}});

    for mode in ["auto", "legacy"] {
        let mut host = Host::start(mode, &[]);
        host.reply().await;
        let approved = approve(&mut host, choose("approve")).await;
        assert_eq!(approved["result"]["text"], "deployed", "{approved}");
        assert!(approved["dialogs"][0].as_str().unwrap().contains(r#"call: deploy {"to":"prod"}"#));
        assert_eq!(approve(&mut host, choose("deny")).await["result"]["text"], "declined");

        let closed = approve(&mut host, json!({"action": "cancel"})).await;
        assert_eq!(closed["isError"], true);
        let open = a2ax(&["approvals", "list"]).await.json();
        a2ax(&["approvals", "approve", open[0]["id"].as_str().unwrap()]).await.exits(0);
        assert_eq!(host.result("a2a_task", json!({"task_id": open[0]["taskId"]})).await["text"], "deployed");
    }

    let mut trusting = Host::start("auto", &["--let-model-approve"]);
    trusting.reply().await;
    let unasked = approve(&mut trusting, choose("deny")).await;
    assert_eq!(unasked["result"]["text"], "deployed");
    assert_eq!(unasked["dialogs"], json!([]));
}

#[tokio::test]
#[ignore = "slow to install: run `e2e/run litellm`"]
async fn litellm_lists_its_agents_and_forwards_calls() {
    let (old, new) = tokio::join!(Peer::start("js03"), Peer::start("py10"));
    let interface = json!({"url": new.url(), "protocolBinding": "JSONRPC", "protocolVersion": "1.0"});
    let cards = json!({
        "old": {"name": "old", "url": old.url(), "protocolVersion": "0.3", "capabilities": {"streaming": true}},
        "new": {"name": "new", "url": new.url(), "protocolVersion": "1.0", "capabilities": {"streaming": true},
            "supportedInterfaces": [interface]},
    });
    let settings = [("PEERS_KEY", "sk-gateway-key"), ("PEERS_AGENTS", &cards.to_string())];
    let gateway = Peer::start_with("litellm", &settings).await;

    a2ax(&["agent", "discover", "--litellm", &gateway.url(), "--key", "sk-wrong"]).await.exits(1).says("--key");
    let found = a2ax(&["agent", "discover", "--litellm", &gateway.url(), "--key", "sk-gateway-key"]).await;
    assert!(!found.says("2 listed, 2 registered, 2 answering").stdout.contains("sk-gateway-key"));
    for (name, upstream) in [("old", &old), ("new", &new)] {
        let sent = a2ax(&["send", "-a", name, "-v", "-o", "text", "echo through"]).await.exits(0).prints("through\n");
        assert!(!sent.stderr.contains(&upstream.url()), "the key went past the gateway: {sent:#?}");
    }
    a2ax(&["chain", "-o", "text", r#"old "echo a" | new "echo {previous}b""#]).await.exits(0).prints("ab\n");
}
