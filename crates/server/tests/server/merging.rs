//! The router as a part of an application.

use a2ax_proto::{Operation, Request, Version, codec::Codec};
use a2ax_server::{Auth, Server};
use a2ax_testkit::Mock;
use axum::{Router, routing::get};
use http::StatusCode;

use crate::support::*;

fn application() -> Router {
    Router::new().route("/", get(StatusCode::ACCEPTED)).fallback(StatusCode::IM_A_TEAPOT)
}

fn a2a() -> Router {
    Server::builder(Mock::default(), Auth::anonymous()).build().unwrap().router()
}

fn one_of_each() -> Vec<Request> {
    let config = a2ax_proto::PushConfigId { task_id: "t".into(), id: "c".into() };
    vec![
        Request::SendMessage("hi".into()),
        Request::SendStreamingMessage("hi".into()),
        Request::GetTask("t".into()),
        Request::ListTasks(Default::default()),
        Request::CancelTask("t".into()),
        Request::SubscribeToTask("t".into()),
        Request::CreatePushConfig(a2ax_proto::PushConfig { task_id: Some("t".into()), ..Default::default() }),
        Request::GetPushConfig(config.clone()),
        Request::ListPushConfigs(a2ax_proto::ListPushConfigs { task_id: "t".into(), ..Default::default() }),
        Request::DeletePushConfig(config),
        Request::GetExtendedAgentCard,
    ]
}

#[tokio::test]
async fn merged_with_a_fallback_it_serves_every_operation_and_leaves_other_paths_to_the_application() {
    let requests = one_of_each();
    assert!(requests.iter().map(Request::operation).eq(Operation::all()));
    let mut lines = vec!["GET /healthz".to_owned(), "POST /lf.a2a.v1.A2AService/GetTask".to_owned()];
    for base in ["", "/agents/default"] {
        lines.push(format!("POST {base}/"));
        for (version, tenant) in [(Version::V1_0, None), (Version::V1_0, Some("red")), (Version::V0_3, None)] {
            let wires =
                requests.iter().filter_map(|request| Codec::Rest(version).encode_request(1, tenant, request).ok());
            lines.extend(wires.map(|wire| format!("{} {base}{}", wire.method, wire.path)));
        }
        for card in ["/.well-known/agent-card.json", "/red/.well-known/agent.json"] {
            lines.push(format!("GET {base}{card}"));
        }
    }
    for merged in [application().merge(a2a()), a2a().merge(application())] {
        for line in &lines {
            assert_ne!(ask(&merged, line, &[], "").await.status, StatusCode::IM_A_TEAPOT, "{line}");
        }
        assert!(ask(&merged, "POST /", &[], rpc_send("hi")).await.json["result"]["task"].is_object());
        assert_eq!(ask(&merged, "GET /", &[], "").await.status, StatusCode::ACCEPTED);
        for line in ["GET /about", "GET /assets/app.js", "GET /agents/default/photo"] {
            assert_eq!(ask(&merged, line, &[], "").await.status, StatusCode::IM_A_TEAPOT, "{line}");
        }
    }
}

#[tokio::test]
async fn without_an_application_s_fallback_an_unknown_path_gets_an_a2a_error() {
    let answer = ask(&a2a(), "GET /about", &[], "").await;
    assert_eq!(answer.status, StatusCode::NOT_FOUND);
    assert!(answer.json["error"]["message"].as_str().unwrap().contains("agent-card.json"));
}
