//! What each flag puts on the wire.

use serde_json::json;

use crate::{
    stub::*,
    support::{BINARY, a2ax, command, run},
};

#[tokio::test]
async fn unset_flags_send_nothing_and_set_ones_arrive() {
    let agent = Stub::answering(done("x")).await;
    agent.call(&["send", "two", "words"]).await.exits(0);
    let params = agent.last_params();
    assert_eq!(
        params,
        json!({"message": {"messageId": params["message"]["messageId"], "role": "ROLE_USER", "parts": [{"text": "two words"}]}})
    );

    let flags = "send hi --accept a/b,c/d --accept e/f --history-length 0 --return-immediately --tenant acme --context-id c9 \
        --metadata k=v=w --skill s --extension urn:x --file https://files.test/a%20b.pdf?sig=1";
    agent.call(&flags.split_whitespace().collect::<Vec<_>>()).await.exits(0);
    let params = agent.last_params();
    assert_eq!(
        params["configuration"],
        json!({"acceptedOutputModes": ["a/b", "c/d", "e/f"], "historyLength": 0, "returnImmediately": true})
    );
    assert_eq!((&params["tenant"], &params["message"]["contextId"]), (&json!("acme"), &json!("c9")));
    assert_eq!(params["message"]["metadata"], json!({"k": "v=w", "a2aq/skillId": "s"}));
    assert_eq!(
        params["message"]["parts"][1],
        json!({"url": "https://files.test/a%20b.pdf?sig=1", "filename": "a b.pdf", "mediaType": "application/pdf"})
    );
    assert_eq!(agent.seen().last().unwrap().headers["a2a-extensions"], "urn:x");
}

#[tokio::test]
async fn a_list_s_filters_are_sent_in_the_protocol_s_spelling() {
    let agent = Stub::answering(json!({"tasks": []})).await;
    agent
        .call(&[
            "task",
            "list",
            "--status",
            "working",
            "--page-size",
            "0",
            "--include-artifacts",
            "--since",
            "2026-02-03T09:35:06+05:30",
        ])
        .await
        .exits(0);
    assert_eq!(
        agent.last_params(),
        json!({"status": "TASK_STATE_WORKING", "includeArtifacts": true, "statusTimestampAfter": "2026-02-03T04:05:06.000Z"})
    );
}

#[tokio::test]
async fn a_list_goes_back_by_a_length_of_time() {
    let agent = Stub::answering(json!({"tasks": []})).await;
    let an_hour_ago = || jiff::Timestamp::now().as_second() - 3600;
    let earliest = an_hour_ago();
    agent.call(&["task", "list", "--since", "1h"]).await.exits(0);
    let sent: jiff::Timestamp = agent.last_params()["statusTimestampAfter"].as_str().unwrap().parse().unwrap();
    assert!((earliest..=an_hour_ago()).contains(&sent.as_second()), "{sent}");
    agent.call(&["task", "list", "--since", "5"]).await.exits(2).says("such as 30m");
}

#[tokio::test]
async fn a_skill_must_be_on_the_card_or_the_extended_card() {
    let card = |skill: &str, extended: bool| {
        let interface = json!({"url": "/rpc", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"});
        let capabilities = json!({"extendedAgentCard": extended});
        json!({"name": "a", "supportedInterfaces": [interface], "capabilities": capabilities, "skills": [{"id": skill}]})
    };
    for (extended, skill) in [(false, "public"), (true, "private")] {
        let agent = Stub::raw(move |seen| match seen.json()["method"].as_str() {
            None => axum::response::IntoResponse::into_response(card("public", extended).to_string()),
            Some("GetExtendedAgentCard") => result(&card("private", true)),
            Some(_) => result(&done("x")),
        })
        .await;
        agent.call(&["send", "--skill", "nosuch", "hi"]).await.exits(2).says(&format!("its skills are {skill};"));
        assert!(agent.seen().iter().all(|seen| seen.json()["params"]["message"].is_null()));
        agent.call(&["send", "--skill", skill, "hi"]).await.exits(0);
        agent.call(&["send", "--metadata", "a2aq/skillId=nosuch", "hi"]).await.exits(0);
    }
}

#[tokio::test]
async fn flags_go_before_or_after_the_command_and_headers_reach_every_request() {
    let agent = Stub::answering(done("x")).await;
    agent
        .call(&[
            "-kH",
            "A: 1",
            "--protocol=JSON-RPC",
            "task",
            "-H",
            "B: 2",
            "get",
            "t1",
            "-HC: 3",
            "--timeout",
            "1m30s",
            "--no-color=true",
            "--plaintext=false",
        ])
        .await
        .exits(0);
    assert_eq!(agent.seen().len(), 2);
    assert!(agent.seen().iter().all(|seen| ["a", "b", "c"].map(|name| seen.headers[name].clone()) == ["1", "2", "3"]));
}

#[tokio::test]
async fn the_agent_and_its_secrets_come_from_the_environment_and_stay_out_of_logs() {
    let agent = Stub::answering(done("I saw secret-token")).await;
    let settings = [
        ("A2A_SERVER", agent.url.as_str()),
        ("A2AX_BEARER", "secret-token"),
        ("A2AX_API_KEY", "secret-key"),
        ("A2AX_HEADER", ""),
    ];
    let ran = run(command(BINARY).envs(settings).args(["send", "-v", "hi"]), b"").await.exits(0);
    let ran = ran
        .says(&format!("] → SendStreamingMessage {}/rpc", agent.url))
        .says("request: {")
        .says("] ← ")
        .says("response: {");
    let headers = &agent.seen()[1].headers;
    assert!(headers["authorization"] == "Bearer secret-token" && headers["x-api-key"] == "secret-key");
    let help = run(command(BINARY).envs(settings).args(["send", "--help"]), b"").await.exits(0);
    let push = agent
        .call(&["task", "push", "create", "t1", "https://hook.test", "--token", "secret-push", "-v"])
        .await
        .says("request: {");
    assert!(![ran.stderr, help.stdout, push.stderr].concat().contains("secret-"));
}

#[tokio::test]
async fn text_comes_from_standard_input_however_it_was_saved() {
    let agent = Stub::answering(done("x")).await;
    for input in ["héllo\nworld", "héllo\nworld\n", "\u{feff}héllo\nworld\r\n"] {
        run(command(BINARY).args(["send", "-u", &agent.url, "-"]), input.as_bytes()).await.exits(0);
        assert_eq!(agent.last_params()["message"]["parts"], json!([{"text": "héllo\nworld"}]));
    }
    run(command(BINARY).args(["send", "-u", &agent.url, "-"]), b"\xff\xfeh\0i\0").await.exits(2).says("not UTF-8");
}

#[tokio::test]
async fn the_host_override_shows_in_the_card_and_takes_the_calls() {
    let (front, back) = (Stub::answering(done("front")).await, Stub::answering(done("back")).await);
    let host = back.url.trim_start_matches("http://");
    assert_eq!(
        front.call(&["card", "--override-host", host]).await.json()["supportedInterfaces"][0]["url"],
        format!("{}/rpc", back.url)
    );
    front.call(&["send", "--override-host", host, "-o", "text", "hi"]).await.prints("back\n");
}

#[tokio::test]
async fn credentials_for_one_host_are_withheld_from_another_until_it_is_allowed() {
    let front =
        Stub::raw(|_| axum::response::IntoResponse::into_response(r#"{"name": "a", "url": "http://other.test/"}"#))
            .await;
    // The stub is also the proxy, so that nothing leaves this machine even if the guard fails.
    let send = async |more: &[&str]| {
        run(
            command(BINARY)
                .env("HTTP_PROXY", &front.url)
                .args(["send", "-u", &front.url, "--bearer", "tok", "hi"])
                .args(more),
            b"",
        )
        .await
    };
    let reached_other = || front.seen().iter().any(|seen| seen.uri.host() == Some("other.test"));
    send(&[]).await.exits(1).says("--allow-host other.test");
    assert!(!reached_other());
    send(&["--allow-host", "other.test"]).await;
    assert!(reached_other());
}

#[tokio::test]
async fn the_version_needs_no_agent() {
    let version = env!("CARGO_PKG_VERSION");
    assert_eq!(a2ax(&["version"]).await.exits(0).json()["version"], version);
    a2ax(&["version", "--short"]).await.prints(&format!("{version}\n"));
    a2ax(&["--version"]).await.prints(&format!("a2ax {version}\n"));
}

#[cfg(unix)]
#[tokio::test]
async fn under_the_name_a2acli_it_exits_as_that_tool_does() {
    let folder = tempfile::tempdir().unwrap();
    let a2acli = folder.path().join("a2acli");
    std::os::unix::fs::symlink(BINARY, &a2acli).unwrap();
    let agent = Stub::answering(task("failed", json!([]))).await;
    assert_eq!(run(command(&a2acli).args(["-u", &agent.url, "send", "hi"]), b"").await.exits(0).id(), "t1");
    run(command(&a2acli).args(["send", "hi"]), b"").await.exits(1).says("Error: ");
    run(command(&a2acli).args(["--no-such-flag"]), b"").await.exits(1);
}
