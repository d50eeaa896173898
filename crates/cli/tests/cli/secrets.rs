//! A secret in every place that takes one. Each starts with `hush`, and no output may hold that.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use axum::{http::StatusCode, response::IntoResponse};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::{
    stub::{Seen, Stub},
    support::{BINARY, HUNG, Ran, command, home, run, served::Served},
};

/// Asks for authorization until it gets a secret, and never repeats it.
const SIGNS_IN: &str = r#"grep -q hush && echo '{"text": "thanks"}' || echo '{"auth": "a key, please"}'"#;

#[track_caller]
fn clean(what: &str, text: &str) {
    assert!(!text.contains("hush"), "{what} shows a secret:\n{text}");
}

/// Leading `NAME=VALUE` words are variables, as in a shell.
fn typed(line: &str) -> tokio::process::Command {
    let words = shlex::split(line).unwrap();
    let variables = words.iter().map_while(|word| word.split_once('=').filter(|(name, _)| !name.contains(':')));
    let variables = Vec::from_iter(variables);
    let mut a2ax = command(BINARY);
    a2ax.arg("-v").args(&words[variables.len()..]).envs(variables).current_dir(home());
    a2ax
}

async fn discreet(line: &str, code: i32) -> Ran {
    let ran = run(&mut typed(line), b"").await;
    clean(line, &format!("{}{}", ran.stdout, ran.stderr));
    assert_eq!(ran.code, code, "{line}: {ran:#?}");
    ran
}

/// Every file that a2ax has made is private, and only those named hold a secret.
fn check_files(folder: &Path, holders: &[&str]) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_name().unwrap().to_str().unwrap();
        if path.is_dir() {
            check_files(&path, holders);
        } else if !name.starts_with("given-") {
            assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{name}");
            if !holders.iter().any(|holder| name.starts_with(holder)) {
                clean(name, &String::from_utf8_lossy(&fs::read(&path).unwrap()));
            }
        }
    }
}

/// Issues tokens, and refuses everything else by quoting all that it was sent.
fn tattling(seen: &Seen) -> axum::response::Response {
    let headers = ["authorization", "x-api-key", "x-own"].map(|name| seen.headers.get(name));
    let quoted = format!("{} {headers:?}", seen.uri);
    match seen.uri.path() {
        "/token" => {
            ([("content-type", "application/json")], json!({"access_token": "hush-issued"}).to_string()).into_response()
        }
        "/rpc" => {
            let error = json!({"code": -32602, "message": quoted, "data": [{"got": quoted}]});
            json!({"jsonrpc": "2.0", "id": 1, "error": error}).to_string().into_response()
        }
        _ => (StatusCode::UNAUTHORIZED, json!({"error": {"message": quoted}}).to_string()).into_response(),
    }
}

#[tokio::test]
async fn no_credential_shows_whether_the_agent_takes_it_or_quotes_it() {
    let (good, bad) = (Served::start(&home(), &["mock"]).await, Stub::agent(tattling).await);
    let issuer = &bad.url;
    for (name, url, code) in [("good", &good.url, 0), ("bad", &bad.url, 1)] {
        let host = url.trim_start_matches("http://");
        let oauth = format!("--oauth-client-id me --oauth-token-url {issuer}/token?key=hush-issuer");
        let ways = [
            format!("send hi -u {url} --bearer hush-bearer --api-key hush-key -H 'X-Own: hush-header'"),
            format!("A2AX_BEARER=hush-bearer A2AX_API_KEY=hush-key A2AX_HEADER=X-Own:hush-header send hi -u {url}"),
            format!("A2A_SERVER=http://me:hush-password@{host}/?key=hush-query== stream hi"),
            format!("send hi -u http://hush-user@{host}"),
            format!("A2AX_OAUTH_CLIENT_SECRET=hush-client send hi -u {url} {oauth}"),
            format!("chain 'http://me:hush-password@{host}/?key=hush-query hi'"),
        ];
        for way in ways {
            discreet(&way, code).await;
        }
        discreet(&format!("agent add {name} {url}/?key=hush-query --bearer hush-stored -H X-Own:hush-header"), 0).await;
        let project = format!("agents.own = {{ url = '{url}', bearer_env = 'OWN' }}");
        fs::write(home().join("given-project.toml"), project).unwrap();
        discreet("OWN=hush-project send hi -a own --config given-project.toml", code).await;
    }
    assert!(
        bad.seen().iter().any(|seen| seen.headers.get("authorization").is_some_and(|it| it == "Bearer hush-issued"))
    );

    let (good, bad) = (&good.url, &bad.url);
    let lines = [
        (format!("send -otext ask -u {good}/#hush-fragment"), 9),
        ("config set agents.good.api_key hush-set".into(), 0),
        ("agent list --refresh".into(), 0),
        ("config show".into(), 0),
        ("broadcast --all hi".into(), 1),
        ("pending --all".into(), 0),
        ("doctor -a bad --send".into(), 1),
        (format!("agent discover --hub {bad} --bearer hush-hub"), 1),
        (format!("agent discover --litellm {bad} --key hush-litellm"), 1),
        (format!("A2AX_NACOS_PASSWORD=hush-nacos agent discover --nacos {bad} --username me"), 1),
        (format!("task push create t {bad}/?key=hush-hook --token hush-push --auth-credentials hush-push -a bad"), 1),
    ];
    for (line, code) in lines {
        discreet(&line, code).await;
    }

    let mut mcp = typed("mcp").spawn().unwrap();
    let (mut input, mut output) = (mcp.stdin.take().unwrap(), BufReader::new(mcp.stdout.take().unwrap()).lines());
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "", "version": ""}});
    let calls = [
        ("initialize", hello, "a2ax"),
        ("tools/call", json!({"name": "a2a_agents", "arguments": {}}), "good"),
        ("tools/call", json!({"name": "a2a_call", "arguments": {"agent": "bad", "message": "hi"}}), "[redacted]"),
    ];
    for (id, (method, params, expected)) in calls.into_iter().enumerate() {
        let call = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        input.write_all(format!("{call}\n").as_bytes()).await.unwrap();
        let reply = tokio::time::timeout(HUNG, output.next_line()).await.unwrap().unwrap().unwrap();
        clean(method, &reply);
        assert!(reply.contains(expected), "{reply}");
    }
    drop(input);
    clean("mcp's log", &crate::support::finish(mcp).await.stderr);
    check_files(&home(), &["agents.json"]);
}

#[tokio::test]
async fn no_mistake_is_reported_with_the_secret_in_it() {
    let url = "http://me:hush-1@127.0.0.1:1/?key=hush-2";
    let check = "serve --check --upstream a=127.0.0.1:1";
    let lines = [
        (url.to_owned(), "<word 2>"),
        (format!("card {url}"), "<word 3>"),
        (format!("card -o json {url}"), "<word 5>"),
        ("card -u 127.0.0.1:1 --bearer Bearer hush-1".into(), "<word 7>"),
        ("card -u 127.0.0.1:1 -H 'Authorization Bearer hush-1:'".into(), "a header's name"),
        ("card -u 127.0.0.1:1 -H hush-1".into(), "no colon"),
        ("card -u ftp://me:hush-1@127.0.0.1:1".into(), "its scheme is ftp"),
        ("crad".into(), "'crad'"),
        (format!("config get agents.{url}"), "unknown key"),
        ("config get agents.a.bearer=hush-1".into(), "unknown key"),
        (format!("{check} --token ana hush-1"), "unexpected argument"),
        (format!("{check} --token hush-1"), "lacks its caller"),
        (format!("{check} --public-url {url}"), "is not a public URL"),
        (format!("{check} --allow-origin {url}"), "is not an origin"),
        (format!("{check} --allow-push-to {url}"), "is not a host name"),
        (format!("{check} --trust-proxy {url}"), "is not an address"),
        (format!("{check} --jwt-audience a --jwt-issuer {url}"), "no user or query"),
        (format!("{check} --jwt-audience a --jwt-issuer a --jwks-url ftp://me:hush-1@127.0.0.1:1"), "over https"),
        (format!("{check} --store postgres://me:hush-1@127.0.0.1:1/db?sslmode=no"), "sslmode must be"),
        (format!("{check} --store postgres://me:hush/1@127.0.0.1:1/db"), "percent-encode"),
        ("A2AX_STORE=pg://me:hush-1@127.0.0.1:1/db mock".into(), "expected memory"),
    ];
    for (line, cause) in lines {
        discreet(&line, 2).await.says(cause);
    }
    let files = [
        ("config show", "agents.a = { url = 'a:1', headers = 'X-Own: hush-1' }", "expected a table"),
        ("config show", "agents.a = { url = 'a:1', bearer = 'hush-1' }", "would put a secret in the file"),
        ("config show", "agents.a.url = 'https://hush-1@a'", "would put a secret in the file"),
        ("config show", "agents.a = { url = 'a:1', oauth_token_url = 'https://a:hush-1@a' }", "would put a secret"),
        ("serve --check", "agents.a = { upstream = 'a:1', bearer.env = 'hush-1' }", "a variable's name"),
        ("serve --check", "agents.a = { upstream = 'a:1', headers = 'X-Own: hush-1' }", "expected a table"),
    ];
    for (verb, file, cause) in files {
        fs::write(home().join("given-file.toml"), file).unwrap();
        discreet(&format!("{verb} --config given-file.toml"), 2).await.says(cause);
    }
    let variables = "BEARER API_KEY HEADER OAUTH_CLIENT_ID OAUTH_CLIENT_SECRET OAUTH_TOKEN_URL TOKENS KEYS STORE \
                     UPSTREAM_TOKENS PUSH_TOKEN PUSH_CREDENTIALS NACOS_PASSWORD";
    let variables: String = variables.split(' ').map(|name| format!("A2AX_{name}=hush-1 ")).collect();
    for verb in ["send", "serve", "demo", "listen", "agent discover", "task push create"] {
        discreet(&format!("A2A_SERVER={url} {variables} {verb} --help"), 0).await;
    }
}

#[tokio::test]
async fn a_hub_shows_no_secret_in_its_log_its_routes_or_its_store() {
    let bad = Stub::agent(tattling).await;
    let (url, host) = (&bad.url, bad.url.trim_start_matches("http://"));
    let file = format!(
        r#"server = {{ store = "sqlite:hub.db", allow_push_to = ["127.0.0.1"] }}
        jwt = {{ issuer = "{url}", audience = "a", jwks_url = "http://me:hush-keys@{host}/keys?key=hush-keys" }}
        callers.ana = {{ token.env = "ANA", api_key.file = "given-key" }}
        operators.olga.token.env = "OLGA"
        agents.bad = {{ upstream = "{url}/?key=hush-query", bearer.env = "BAD", headers.X-Own.env = "BAD" }}
        agents.oauth = {{ upstream = "{url}", oauth = {{ client_id = "a", client_secret.env = "BAD", token_url = "{url}/token" }} }}
        agents.signs = {{ command = ["sh", "given-signs.sh"], json_lines = true, env.OWN.env = "BAD" }}
        agents.env.command = ["env"]"#
    );
    for (name, text) in [("given-hub.toml", &*file), ("given-key", "hush-key"), ("given-signs.sh", SIGNS_IN)] {
        fs::write(home().join(name), text).unwrap();
    }
    let variables = "ANA=hush-ana OLGA=hush-olga BAD=hush-upstream A2AX_TOKENS=bob=hush-bob";
    let serve = format!("{variables} serve --listen 0 --config given-hub.toml --upstream flag=me:hush-flag@{host}");
    let mut hub = Served::spawn(&mut typed(&serve)).await;
    let root = hub.root().to_owned();
    let ana = |agent: &str| format!("-u {root}/agents/{agent} --bearer hush-ana");
    let olga = format!("-u {root} --bearer hush-olga");

    for agent in ["bad", "oauth", "flag"] {
        discreet(&format!("send hi {}", ana(agent)), 1).await.says("the agent answered");
    }
    assert!(discreet(&format!("send hi -u {root}/agents/env --api-key hush-key"), 0).await.stdout.contains("PATH="));
    // The second is a JWT, so that the hub asks for the issuer's keys.
    for wrong in ["hush-wrong", "eyJhbGciOiJSUzI1NiIsImtpZCI6ImsifQ.e30.hush"] {
        discreet(&format!("send hi --retries 0 -u {root}/agents/env/?key=hush-query --bearer {wrong}"), 1).await;
    }

    let mut tasks = Vec::new();
    for by in ["reply", "approve", "operator"] {
        let task = discreet(&format!("send hi {}", ana("signs")), 9).await.id();
        let hook = format!("{task} {url}/hook --token hush-kept-push --auth-credentials hush-kept-push");
        discreet(&format!("task push create {hook} {}", ana("signs")), 0).await;
        let inbox = if by == "operator" { &olga } else { "--bearer hush-ana" };
        let open = discreet(&format!("approvals list {inbox}"), 0).await.json();
        let pause = open[0]["id"].as_str().unwrap();
        let line = match by {
            "reply" => format!("task reply {task} hush-kept-answer {}", ana("signs")),
            _ => format!("approvals approve {pause} hush-kept-answer {inbox}"),
        };
        discreet(&format!("{line} -o text"), 0).await;
        discreet(&format!("task get --wait -o text {task} {}", ana("signs")), 0).await.prints("thanks\n");
        tasks.push(json!({"kind": "task", "agent": "signs", "taskId": task}));
    }
    discreet("approvals audit", 0).await;
    discreet(&format!("approvals audit {olga}"), 0).await;

    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    tasks.extend(["session", "agents", "board", "approvals", "audit", "timeline"].map(|kind| json!({"kind": kind})));
    let refused = json!({"message": {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "hi"}]}});
    let posts = [("api/feed", json!({"topics": tasks}), "thanks"), ("agents/bad/message:send", refused, "[redacted]")];
    for (path, body, expected) in posts {
        let request = http.post(format!("{root}/{path}")).bearer_auth("hush-olga").body(body.to_string());
        let (mut reply, mut shown) = (request.send().await.unwrap(), String::new());
        while !shown.ends_with("\n\n")
            && let Some(chunk) = reply.chunk().await.unwrap()
        {
            shown += &String::from_utf8_lossy(&chunk);
        }
        clean(path, &shown);
        assert!(shown.contains(expected), "{shown}");
    }
    for path in ["metrics", "api/agents", "agents/bad/.well-known/agent-card.json"] {
        let reply = http.get(format!("{root}/{path}")).bearer_auth("hush-olga").send().await.unwrap();
        clean(path, &reply.error_for_status().unwrap().text().await.unwrap());
    }

    hub.kill().await;
    let log = hub.greeting + &hub.log.await.unwrap();
    clean("the log", &log);
    assert!(log.contains("cannot get the keys"), "{log}");
    check_files(&home(), &["hub.db"]);
    // A store keeps messages and push configs whole, and nothing else that is secret.
    let stored = ["hub.db", "hub.db-wal"].map(|name| fs::read(home().join(name)).unwrap()).concat();
    let stored = String::from_utf8_lossy(&stored);
    assert!(stored.contains("hush-kept-answer"));
    for secret in ["ana", "olga", "bob", "key", "upstream", "query", "issued", "flag", "wrong"] {
        assert!(!stored.contains(&format!("hush-{secret}")), "the store holds hush-{secret}");
    }
}
