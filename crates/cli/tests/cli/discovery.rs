//! Nacos is a mock here, after `A2aAdminController` and `A2aServerOperationService` in its source.

use std::{collections::HashMap, sync::Mutex};

use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};
use url::form_urlencoded;

use crate::registered::{add, column};
use crate::{stub::*, support::a2ax};

const AGENTS: usize = 250;
const CALLS_PER_TOKEN: usize = 100;

fn envelope(status: u16, code: u32, message: &str, data: Value) -> Response {
    let body = json!({"code": code, "message": message, "data": data}).to_string();
    (StatusCode::from_u16(status).unwrap(), body).into_response()
}

/// Its tokens expire long before the time that it promises, and `agent 7` has no card.
async fn nacos(agents_at: String) -> Stub {
    let uses = Mutex::new(Vec::new());
    Stub::raw(move |seen| {
        let text = format!("{}&{}", seen.uri.query().unwrap_or_default(), seen.body);
        let given: HashMap<_, _> = form_urlencoded::parse(text.as_bytes()).into_owned().collect();
        let mut uses = uses.lock().unwrap();
        if seen.uri.path() == "/nacos/v3/auth/user/login" {
            if (&*given["username"], &*given["password"]) != ("nacos", "p&ss word") {
                return (StatusCode::FORBIDDEN, "user not found!").into_response();
            }
            uses.push(0);
            return json!({"accessToken": format!("token-{}", uses.len() - 1), "tokenTtl": 18000}).to_string().into_response();
        }
        let token = seen.headers.get("authorization").and_then(|value| value.to_str().ok()?.strip_prefix("Bearer token-"));
        match token.map(|token| &mut uses[token.parse::<usize>().unwrap()]) {
            Some(used) if *used < CALLS_PER_TOKEN => *used += 1,
            _ => return envelope(403, 10001, "access denied", "token expired!".into()),
        }
        let name = &given["agentName"];
        match (seen.uri.path().strip_prefix("/nacos/v3/admin/ai/a2a"), &*given["namespaceId"]) {
            (Some("/list"), "team") if given["search"] == "blur" => {
                let (page, size): (usize, usize) = (given["pageNo"].parse().unwrap(), given["pageSize"].parse().unwrap());
                let items = (0..AGENTS).skip((page - 1) * size).take(size).map(|at| json!({"name": format!("agent {at}")}));
                let page = json!({"totalCount": AGENTS, "pageNumber": page, "pagesAvailable": AGENTS.div_ceil(size), "pageItems": Vec::from_iter(items)});
                envelope(200, 0, "success", page)
            }
            (Some(""), "team") if name == "agent 7" => envelope(404, 50100, "Agent not found", Value::Null),
            (Some(""), "team") => {
                let card = json!({"name": name, "url": format!("{agents_at}/{}", &name[6..]), "protocolVersion": "0.3.0", "skills": null});
                envelope(200, 0, "success", card)
            }
            _ => envelope(400, 20002, "parameter validate error", Value::Null),
        }
    })
    .await
}

#[tokio::test]
async fn nacos_gives_every_page_through_an_expired_token_and_a_failure() {
    let agents = Stub::answering(done("hello")).await;
    let server = nacos(agents.url.clone()).await;
    let discover = ["agent", "discover", "--nacos", &server.url, "--namespace", "team", "--password"];
    a2ax(&[&discover[..], &["wrong"]].concat()).await.exits(1).says("--password");
    let found = a2ax(&[&discover[..], &["p&ss word"]].concat()).await.exits(0);
    found.says("agent 7 is skipped").says("250 listed, 249 registered, 249 answering");

    a2ax(&["send", "-a", "agent-249", "-o", "text", "hi"]).await.prints("hello\n");
    assert!(agents.seen().iter().all(|seen| !seen.headers.contains_key("authorization")));
    let logins = server.seen().iter().filter(|seen| seen.body.contains("p%26ss")).count();
    assert_eq!(logins, AGENTS.div_ceil(CALLS_PER_TOKEN));
}

#[tokio::test]
async fn a_password_does_not_follow_a_redirect_to_another_server() {
    let other = Stub::answering(done("x")).await;
    let elsewhere = other.url.clone();
    let server =
        Stub::raw(move |_| (StatusCode::TEMPORARY_REDIRECT, [("location", &*elsewhere)]).into_response()).await;
    a2ax(&["agent", "discover", "--nacos", &server.url, "--password", "hush-hush"]).await.exits(1);
    assert!(other.seen().is_empty());
}

#[tokio::test]
async fn a_refresh_adds_what_is_new_and_neither_deletes_nor_brings_back() {
    let lists = Mutex::new(vec![json!(null), json!(["gone", "later"]), json!(["kept", "gone", "mine"])]);
    let gateway = Stub::agent(move |_| match lists.lock().unwrap().pop().unwrap().as_array() {
        Some(names) => {
            json!(Vec::from_iter(names.iter().map(|name| json!({"agent_name": name})))).to_string().into_response()
        }
        None => StatusCode::BAD_REQUEST.into_response(),
    });
    let (gateway, own) = (gateway.await, Stub::answering(done("mine")).await);
    add("mine", &own.url, &[]).await;
    a2ax(&["agent", "discover", "--litellm", &gateway.url, "--key", "sk-1"])
        .await
        .exits(0)
        .says("the name mine is taken");
    a2ax(&["agent", "remove", "gone"]).await.exits(0);
    for exit in [0, 1] {
        assert_eq!(column(&a2ax(&["agent", "refresh"]).await.exits(exit).json(), "name"), ["mine", "kept", "later"]);
    }
    assert!(own.seen().iter().all(|seen| !seen.headers.contains_key("authorization")));
    a2ax(&["agent", "remove", &gateway.url]).await.exits(0);
    assert_eq!(column(&a2ax(&["agent", "refresh"]).await.exits(0).json(), "name"), ["mine"]);
}
