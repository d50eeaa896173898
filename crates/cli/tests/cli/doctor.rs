//! `a2ax doctor`.

use std::fs;

use axum::{http::StatusCode, response::IntoResponse};
use serde_json::{Value, json};

use crate::registered::{column, mock};
use crate::{
    stub::*,
    support::{a2ax, home, served::Served},
};

#[tokio::test]
async fn a_sound_agent_passes_and_gets_a_task_only_when_asked() {
    let served = mock(&["a"]).await;
    let report = a2ax(&["doctor", "-a", "a"]).await.exits(0).json();
    assert_eq!(column(&report["clients"], "fares"), ["works"; 4], "{report:#}");
    assert!(report["interfaces"].as_array().unwrap().iter().all(|one| one["answers"] == true), "{report:#}");
    assert!(served.client().list_tasks(Default::default()).await.unwrap().tasks.is_empty());
    a2ax(&["doctor", "-a", "a", "--send", "fail"]).await.exits(1);
}

#[tokio::test]
async fn a_false_version_claim_is_found() {
    let agent = Stub::agent(|seen| {
        let code = if seen.json()["method"] == "tasks/get" { -32001 } else { -32601 };
        json!({"jsonrpc": "2.0", "id": 1, "error": {"code": code, "message": "no"}}).to_string().into_response()
    });
    let report = agent.await.call(&["doctor"]).await.exits(0).json();
    assert!(
        column(&report["findings"], "message").contains(&"JSONRPC 1.0 answers only in A2A 0.3".into()),
        "{report:#}"
    );
    assert!(column(&report["findings"], "fix").iter().all(|fix| !fix.is_empty()));
}

#[tokio::test]
async fn a_missing_card_and_a_missing_credential_are_explained() {
    let empty = Stub::raw(|_| StatusCode::NOT_FOUND.into_response()).await;
    let report = empty.call(&["doctor"]).await.exits(4).json();
    assert_eq!(report["lookedAt"][1], json!({"url": format!("{}/.well-known/agent.json", empty.url), "status": 404}));

    let locked = Served::start(&home(), &["mock", "--token", "ana=ana-secret"]).await;
    let report = a2ax(&["doctor", "-u", &locked.url]).await.exits(1).json();
    assert!(
        report["findings"][0]["code"] == "unauthenticated" && report["authentication"].to_string().contains("--bearer")
    );
    a2ax(&["doctor", "-u", &locked.url, "--bearer", "ana-secret"]).await.exits(0);
}

#[tokio::test]
async fn a_card_file_is_checked_without_calling_its_agent() {
    let (agent, file) = (Stub::answering(done("x")).await, home().join("card.json"));
    let card = json!({
        "name": "n", "description": "d", "version": 1, "url": agent.url, "protocolVersion": "0.3.0",
        "preferredTransport": "jsonrpc", "capabilities": {}, "default_input_modes": [], "defaultOutputModes": [],
        "skills": [{"id": "s", "name": "s", "description": "s"}], "security": [{"key": []}],
    });
    fs::write(&file, card.to_string()).unwrap();
    let report = a2ax(&["doctor", "-u", file.to_str().unwrap()]).await.exits(0).json();
    let breaches = ["wrong_type", "missing_field", "missing_field", "binding_name", "undefined_scheme"];
    assert_eq!(column(&report["findings"], "code")[..5], breaches);
    assert_eq!(column(&report["findings"], "severity")[..5], ["warning"; 5]);
    assert_eq!(column(&report["clients"], "fares"), ["may-fail", "fails", "fails", "may-fail"]);
    assert!(agent.seen().is_empty());
}

#[tokio::test]
async fn an_agent_below_a_path_gets_a_note_about_the_last_slash() {
    let agent = mock(&[]).await;
    let hub = Served::start(&home(), &["serve", "--no-auth", "--upstream", &format!("a={}", agent.url)]).await;
    for (path, codes) in [("/agents/a", &["last_slash"][..]), ("", &[])] {
        let report = a2ax(&["doctor", "-u", &format!("{}{path}", hub.root())]).await.exits(0).json();
        assert_eq!(column(&report["findings"], "code"), codes, "{report:#}");
    }
}

fn severity_of(report: &Value, code: &str) -> Value {
    let found = report["findings"].as_array().unwrap().iter().find(|finding| finding["code"] == code);
    found.unwrap_or_else(|| panic!("no {code} in {report:#}"))["severity"].clone()
}

/// Streams these updates after the task, and gives `kept` when its task is read.
async fn streaming(updates: Vec<Value>, kept: Value) -> Stub {
    let all = [vec![task("working", json!([]))], updates].concat();
    Stub::agent(move |seen| match seen.json()["method"].as_str() {
        Some("SendStreamingMessage") => events(&all),
        _ if seen.json()["params"]["id"] == "t1" => result(&kept["task"]),
        _ => refusal(-32001),
    })
    .await
}

fn refusal(code: i32) -> axum::response::Response {
    json!({"jsonrpc": "2.0", "id": 1, "error": {"code": code, "message": "no"}}).to_string().into_response()
}

fn completed() -> Value {
    json!({"statusUpdate": {"taskId": "t1", "contextId": "c1", "status": {"state": "completed"}}})
}

#[tokio::test]
async fn the_report_says_how_the_answer_came() {
    const TOKENS: [&str; 3] = ["one ", "two ", "three"];
    let working = |text| status("working", text);
    let message =
        |text| json!({"message": {"messageId": "m", "taskId": "t1", "role": "ROLE_AGENT", "parts": [{"text": text}]}});
    let habits = [
        ("chunks", TOKENS.map(|text| chunk("a1", text, true)).to_vec()),
        ("tokens-in-statuses", TOKENS.map(working).to_vec()),
        ("tokens-in-messages", TOKENS.map(message).to_vec()),
        ("text-so-far", ["one ", "one two ", "one two three"].map(working).to_vec()),
        ("all-at-once", vec![working("Counting"), working("Checking"), chunk("a1", "one two three", false)]),
    ];
    for (delivery, updates) in habits {
        let agent = streaming([updates, vec![completed()]].concat(), done("one two three")).await;
        let report = agent.call(&["doctor", "--send"]).await.exits(0).json();
        assert_eq!(report["answer"], json!({"text": "one two three", "delivery": delivery, "sameWhenReread": true}));
        assert_eq!(report["framework"], Value::Null);
        assert_eq!(agent.seen().iter().filter(|seen| seen.body.contains("Count from one to ten")).count(), 1);
    }
}

#[tokio::test]
async fn an_answer_that_changes_or_is_not_understood_is_reported() {
    let forgetful = streaming(vec![chunk("a1", "one two", false), completed()], done("two")).await;
    let report = forgetful.call(&["doctor", "--send"]).await.exits(0).json();
    assert_eq!(report["answer"]["sameWhenReread"], false);
    assert_eq!(severity_of(&report, "reread_differs"), "warning");
    let words = forgetful.call(&["doctor", "--send", "-otext"]).await.stdout;
    assert!(words.contains("text        one two\n  came        all at once\n  read again  another answer"), "{words}");

    let odd = Stub::answering(task("completed", json!([{"rows": [["Lisbon"]]}]))).await;
    let report = odd.call(&["doctor", "--send"]).await.exits(1).json();
    assert_eq!(severity_of(&report, "not_understood"), "error");
}

#[tokio::test]
async fn an_agent_that_only_takes_messages_is_not_called_broken() {
    let refusals: [fn() -> axum::response::Response; 3] = [
        || refusal(-32601),
        || StatusCode::UNPROCESSABLE_ENTITY.into_response(),
        || StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    ];
    for refuse in refusals {
        let takes_messages = move |seen: &Seen| match seen.json()["method"].as_str() {
            Some("SendStreamingMessage") => events(&[done("one two")]),
            _ => refuse(),
        };
        let agent = Stub::agent(takes_messages).await;
        let report = agent.call(&["doctor"]).await.exits(0).json();
        assert_eq!(severity_of(&report, "no_get_task"), "warning");
        assert!(agent.seen().iter().all(|seen| !seen.body.contains("Message")));
        let report = agent.call(&["doctor", "--send"]).await.exits(0).json();
        assert_eq!(severity_of(&report, "reread_failed"), "warning");

        let broken = Stub::agent(move |_| refuse()).await;
        assert_eq!(severity_of(&broken.call(&["doctor", "--send"]).await.exits(1).json(), "send_failed"), "error");
    }
}

#[tokio::test]
async fn a_file_server_with_a_card_is_no_agent_and_an_address_is_no_message() {
    let files = Stub::agent(|_| StatusCode::NOT_IMPLEMENTED.into_response()).await;
    assert_eq!(severity_of(&files.call(&["doctor"]).await.exits(1).json(), "interface_down"), "error");
    crate::support::a2ax(&["doctor", "--send", &files.url]).await.exits(2).says("before --send");
}

#[tokio::test]
async fn a_dead_interface_is_an_error_only_if_no_other_serves() {
    for (is_rpc_served, exit, severity) in [(true, 0, "warning"), (false, 1, "error")] {
        let agent = Stub::raw(move |seen| {
            let interface = |path, binding| {
                let url = format!("http://{}/{path}", seen.headers["host"].to_str().unwrap());
                json!({"url": url, "protocolBinding": binding, "protocolVersion": "1.0"})
            };
            let interfaces = [interface("gone", "HTTP+JSON"), interface("rpc", "JSONRPC")];
            match seen.uri.path() {
                "/.well-known/agent-card.json" => {
                    json!({"name": "two", "supportedInterfaces": interfaces}).to_string().into_response()
                }
                "/rpc" if is_rpc_served => refusal(-32001),
                _ => StatusCode::NOT_FOUND.into_response(),
            }
        });
        let report = agent.await.call(&["doctor"]).await.exits(exit).json();
        assert_eq!(severity_of(&report, "interface_down"), severity);
    }
}

#[tokio::test]
async fn a_hub_in_front_of_a_framework_is_named_as_a_hub() {
    let adk = Stub::raw(|seen| {
        let url = format!("http://{}/", seen.headers["host"].to_str().unwrap());
        let card = json!({"name": "n", "url": url, "skills": [{"id": "n", "name": "model", "tags": ["llm"]}]});
        if seen.body.is_empty() { card.to_string().into_response() } else { refusal(-32001) }
    })
    .await;
    let words = adk.call(&["doctor", "-otext"]).await.exits(0).stdout;
    assert!(words.contains("Framework\n  Google ADK, as seen in google-adk 2.17.1\n  live text  The"), "{words}");

    let hub = Served::start(&home(), &["serve", "--no-auth", "--upstream", &format!("a={}", adk.url)]).await;
    let report = a2ax(&["doctor", "-u", &hub.url]).await.exits(0).json();
    assert_eq!(report["framework"]["name"], "a2ax server or hub");
}

#[tokio::test]
async fn a_card_file_gets_advice_on_its_schemes_and_addresses() {
    let file = home().join("card.json");
    let examine = async |interface: Value| {
        let schemes = json!({
            "openid": {"type": "openIdConnect", "openIdConnectUrl": "https://id.example/openid"},
            "described": {"type": "oauth2", "flows": {}, "oauth2MetadataUrl": "https://id.example/oauth"},
            "user": {"type": "oauth2", "flows": {}},
        });
        let card = json!({"name": "n", "supportedInterfaces": [interface], "securitySchemes": schemes});
        fs::write(&file, card.to_string()).unwrap();
        a2ax(&["doctor", "-u", file.to_str().unwrap()]).await
    };
    let grpc = json!({"url": "agent.example:443", "protocolBinding": "GRPC", "protocolVersion": "1.0"});
    let report = examine(grpc).await.exits(0).json();
    assert_eq!(severity_of(&report, "bare_grpc_address"), "warning");
    let ways = report["authentication"].as_array().unwrap().iter();
    let offers_oauth: Vec<_> = ways.map(|way| way.to_string().contains("--oauth-client-id")).collect();
    assert_eq!(offers_oauth, [true, true, false], "{report:#}");

    let nowhere = json!({"url": "", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"});
    assert_eq!(severity_of(&examine(nowhere).await.exits(1).json(), "bad_address"), "error");
}
