//! The places in which a person decides an approval.

use serde_json::{Value, json};

use super::{
    model::{REASON, http},
    route::{OPERATOR_TOKEN, Route, TOKEN, Way, a2ax},
};
use crate::support::{Ran, command, run};

const BROWSER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../packages/dashboard/tour/decide.js");

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Choice {
    Approve,
    Deny,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decider {
    /// `a2ax task reply` with "yes" or "no".
    Reply,
    /// `a2ax approvals approve` or `deny`.
    Command,
    /// The hub's API, as an operator.
    Api,
    /// The task's caller, with "yes" or "no" from a client that knows nothing of tool calls.
    PlainClient,
    /// The dashboard in Chromium, as an operator.
    Browser,
}

impl Choice {
    fn verb(self) -> &'static str {
        match self {
            Self::Approve => "approve",
            Self::Deny => "deny",
        }
    }

    fn word(self) -> &'static str {
        match self {
            Self::Approve => "yes",
            Self::Deny => "no",
        }
    }
}

impl Decider {
    pub async fn decide(self, route: &mut Route, approval: &Value, choice: Choice) {
        let id = approval["id"].as_str().unwrap();
        let task = approval["taskId"].as_str().unwrap();
        match self {
            Self::Reply => {
                let ran = route.run(&["task", "reply", task, choice.word()]).await;
                assert!(matches!(ran.code, 0 | 9), "{ran:#?}");
            }
            Self::Command => {
                let mut arguments = vec![choice.verb(), id];
                if choice == Choice::Deny {
                    arguments.push(REASON);
                }
                approvals(route, &arguments).await.exits(0);
            }
            Self::Api => {
                let body = if choice == Choice::Deny { json!({"reason": REASON}) } else { json!({}) };
                let path = format!("/api/approvals/{id}/{}", choice.verb());
                let (status, reply) = post(route, &path, OPERATOR_TOKEN, &body).await;
                assert_eq!(status, 200, "{reply}");
            }
            Self::PlainClient => {
                let parts = json!([{"text": choice.word()}]);
                let message = json!({"messageId": id, "role": "ROLE_USER", "taskId": task, "parts": parts});
                let body = json!({"message": message});
                let (status, reply) = post(route, "/agents/agent/message:send", TOKEN, &body).await;
                assert_eq!(status, 200, "{reply}");
            }
            Self::Browser => {
                let mut node = command("node");
                node.args([BROWSER, &route.hub_root().await, OPERATOR_TOKEN, task, choice.verb(), REASON]);
                run(&mut node, b"").await.exits(0);
            }
        }
    }

    /// Whether its denial comes with `REASON`.
    pub fn gives_a_reason(self) -> bool {
        matches!(self, Self::Command | Self::Api | Self::Browser)
    }

    /// The name under which a hub knows it.
    pub fn caller(self) -> &'static str {
        match self {
            Self::Reply | Self::PlainClient => "ana",
            Self::Command | Self::Api | Self::Browser => "olga",
        }
    }
}

/// Runs `a2ax approvals` on this test's ledger, or as an operator on its hub.
pub async fn approvals(route: &mut Route, arguments: &[&str]) -> Ran {
    let mut a2ax = a2ax();
    a2ax.arg("approvals").args(arguments);
    if route.way == Way::Hub {
        a2ax.args(["-u", &route.hub_root().await, "--bearer", OPERATOR_TOKEN]);
    }
    run(&mut a2ax, b"").await
}

/// Posts to the hub without any of a2ax's code, and gives the response's status and body.
pub async fn post(route: &mut Route, path: &str, token: &str, body: &Value) -> (u16, String) {
    let request = http().post(route.hub_root().await + path).bearer_auth(token).body(body.to_string());
    let request = request.header("content-type", "application/json").header("a2a-version", "1.0");
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}
