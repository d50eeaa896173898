//! What gRPC's tools and load balancers expect of a server.

use a2ax_proto::{
    Binding, Event, Request, TaskState, Version,
    codec::{Bounds, Codec, grpc},
};
use a2ax_server::{Auth, Server};
use a2ax_testkit::{Harness, Mock};
use axum::Router;
use bytes::BytesMut;
use http::HeaderMap;
use http_body_util::BodyExt;
use tower::ServiceExt;

use crate::support::*;

const CHECK: &str = "/grpc.health.v1.Health/Check";

/// The reply's frames, and its headers together with its trailers.
async fn call(router: &Router, path: &str, encoding: &str, body: &[u8]) -> (BytesMut, HeaderMap) {
    let headers = [("content-type", grpc::CONTENT_TYPE), ("grpc-encoding", encoding)];
    let reply = router.clone().oneshot(request(&format!("POST {path}"), &headers, body.to_vec())).await.unwrap();
    let mut headers = reply.headers().clone();
    let body = reply.collect().await.unwrap();
    headers.extend(body.trailers().cloned().unwrap_or_default());
    (body.to_bytes().into(), headers)
}

#[tokio::test]
async fn the_health_check_needs_no_credential_and_follows_the_server_s_life() {
    let server = Server::builder(Mock::default(), alice_and_bob()).build().unwrap();
    let router = server.router();
    server.ready().await;
    for asked in [&b"\0\0\0\0\0"[..], b"\0\0\0\0\x16\x0a\x14lf.a2a.v1.A2AService"] {
        let (reply, headers) = call(&router, CHECK, "identity", asked).await;
        assert_eq!(&reply[..], b"\0\0\0\0\x02\x08\x01");
        assert_eq!(headers["grpc-status"], "0");
    }
    assert_eq!(call(&router, CHECK, "identity", b"\0\0\0\0\x03\x0a\x01x").await.1["grpc-status"], "5");
    assert_eq!(call(&router, CHECK, "identity", &[0; 2000]).await.1["grpc-status"], "3");
    assert_eq!(call(&router, "/grpc.health.v1.Health/Watch", "identity", b"\0\0\0\0\0").await.1["grpc-status"], "12");

    server.shutdown().await;
    assert_eq!(&call(&router, CHECK, "identity", b"\0\0\0\0\0").await.0[..], b"\0\0\0\0\x02\x08\x02");
}

#[tokio::test]
async fn a_compressed_message_is_unimplemented_and_the_reply_says_what_is_accepted() {
    let router = Server::builder(Mock::default(), Auth::anonymous()).build().unwrap().router();
    for (encoding, status) in [("gzip", "12"), ("identity", "13")] {
        let (_, headers) = call(&router, "/lf.a2a.v1.A2AService/SendMessage", encoding, b"\x01\0\0\0\x01x").await;
        assert_eq!(headers["grpc-status"], status);
        assert_eq!(headers["grpc-accept-encoding"], "identity");
    }
}

#[tokio::test(start_paused = true)]
async fn a_quiet_stream_repeats_its_status_and_a2ax_s_client_passes_over_that() {
    let harness = Harness::start(Mock::default()).unwrap();
    let wire = Codec::Grpc.encode_request(1, None, &Request::SendStreamingMessage("slow 50".into())).unwrap();
    let (mut frames, _) = call(&harness.server().router(), &wire.path, "identity", &wire.body).await;
    let mut events = Vec::new();
    while let Some(frame) = grpc::take_frame(&mut frames, usize::MAX).unwrap() {
        events.push(Codec::Grpc.decode_event(&frame, Bounds::default()).unwrap());
    }
    let is_working = |event: &&Event| event.status().is_some_and(|status| status.state == TaskState::Working);
    let working: Vec<_> = events.iter().filter(is_working).map(|event| event.status().unwrap()).collect();
    assert_eq!(working.len(), 1 + 3);
    assert!(working.iter().all(|status| *status == working[0]));

    let mut seen = Vec::new();
    for binding in [Binding::Grpc, Binding::JsonRpc] {
        let client = client(&harness, (binding, Version::V1_0), None);
        seen.push(outlines(client.send_streaming_message("slow 50").await.unwrap()).await);
    }
    assert_eq!(seen[0], seen[1]);
}
