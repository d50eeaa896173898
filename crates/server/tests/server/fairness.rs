//! One caller, or one address, cannot take all of what callers share.

use std::{net::SocketAddr, time::Duration};

use a2ax_client::Client;
use a2ax_proto::{ErrorKind, Message, TaskState};
use a2ax_server::{Auth, Builder, Limits, Listener, Server};
use a2ax_testkit::{Harness, Mock};
use axum::{body::Body, extract::ConnectInfo};
use futures_util::{StreamExt, stream};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use tower::ServiceExt;

use crate::support::*;

fn limited(limits: Limits) -> Harness {
    Harness::setup(Mock::default()).server(|server| server.limits(limits)).auth(alice_and_bob()).start().unwrap()
}

async fn listen(server: Builder, max_connections: usize) -> SocketAddr {
    let server = server.build().unwrap();
    let listener = Listener::bind("127.0.0.1:0").await.unwrap();
    let listener = listener.max_connections(max_connections).header_timeout(Duration::from_secs(600));
    let address = listener.address();
    tokio::spawn(async move { server.serve(listener, std::future::pending()).await });
    address
}

async fn silent_connections(address: SocketAddr, count: usize) -> Vec<TcpStream> {
    stream::iter(0..count).then(|_| async move { TcpStream::connect(address).await.unwrap() }).collect().await
}

async fn status(mut socket: TcpStream, path: &str) -> String {
    let head = format!("GET {path} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n");
    socket.write_all(head.as_bytes()).await.unwrap();
    let mut reply = String::new();
    socket.read_to_string(&mut reply).await.unwrap();
    reply.split(' ').nth(1).unwrap().to_owned()
}

const CARD: &str = "/.well-known/agent-card.json";

#[tokio::test]
async fn probes_get_through_when_connections_are_at_their_limit() {
    let address = listen(Server::builder(Mock::default(), Auth::anonymous()), 2).await;
    // More than may wait for a probe, too.
    let _silent = silent_connections(address, 100).await;

    assert_eq!(status(TcpStream::connect(address).await.unwrap(), "/healthz").await, "200");
    assert_eq!(status(TcpStream::connect(address).await.unwrap(), CARD).await, "503");
    let client = Client::builder(format!("http://{address}/")).without_card();
    let refused = client.retry(a2ax_client::Retry::never()).build().unwrap().send_message("hi").await.unwrap_err();
    assert!(!refused.may_have_run() && refused.to_string().contains("limit of connections"), "{refused}");
}

/// Only Linux has every address of 127.0.0.0/8 on its loopback interface.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn one_address_leaves_connections_for_another() {
    let address = listen(Server::builder(Mock::default(), Auth::anonymous()), 4).await;
    let _silent = silent_connections(address, 4).await;
    assert_eq!(status(TcpStream::connect(address).await.unwrap(), CARD).await, "503");

    let other = tokio::net::TcpSocket::new_v4().unwrap();
    other.bind("127.0.0.2:0".parse().unwrap()).unwrap();
    assert_eq!(status(other.connect(address).await.unwrap(), CARD).await, "200");
}

#[tokio::test]
async fn a_trusted_proxy_may_have_every_connection() {
    let address = listen(Server::builder(Mock::default(), Auth::anonymous()).trust_proxy("127.0.0.1"), 4).await;
    let _silent = silent_connections(address, 3).await;
    assert_eq!(status(TcpStream::connect(address).await.unwrap(), CARD).await, "200");
}

#[tokio::test]
async fn one_caller_leaves_subscriptions_for_another() {
    let mock = limited(Limits { subscriptions: 4, ..Limits::default() });
    let alice = client(&mock, CODECS[0], Some("alice"));
    let id = send(&alice, "ask").await.id;
    let mut open = Vec::new();
    for _ in 0..3 {
        open.push(alice.subscribe_to_task(&id).await.unwrap());
    }

    assert_eq!(refusal(alice.subscribe_to_task(&id).await), ErrorKind::RateLimited);
    assert!(!alice.send_message("hi").await.unwrap_err().may_have_run());
    assert_eq!(alice.get_task(&*id).await.unwrap().status.state, TaskState::InputRequired);
    assert_eq!(send(&client(&mock, CODECS[0], Some("bob")), "hi").await.answer(), "hi");
    open.pop();
    assert_eq!(send(&alice, "hi").await.answer(), "hi");
}

#[tokio::test]
async fn strangers_on_an_open_server_have_a_share_for_each_address() {
    let limits = Limits { subscriptions: 4, ..Limits::default() };
    let server = Server::builder(Mock::default(), Auth::anonymous()).limits(limits).trust_proxy("192.0.2.9");
    let router = server.build().unwrap().router();
    let stream = async |peer: &str, forwarded_for: &str| {
        let send = rpc_send("slow 600").replace("SendMessage", "SendStreamingMessage");
        let mut request = request("POST /", &[("x-forwarded-for", forwarded_for)], send);
        request.extensions_mut().insert(ConnectInfo(SocketAddr::new(peer.parse().unwrap(), 1)));
        router.clone().oneshot(request).await.unwrap()
    };
    let mut open = Vec::new();
    for _ in 0..3 {
        open.push(stream("192.0.2.1", "").await);
    }

    assert_eq!(stream("192.0.2.1", "192.0.2.2").await.status(), 429);
    assert_eq!(stream("192.0.2.9", "192.0.2.1").await.status(), 429);
    assert_eq!(stream("192.0.2.9", "192.0.2.2").await.status(), 200);
}

#[tokio::test(start_paused = true)]
async fn one_callers_slow_uploads_leave_room_for_anothers() {
    let mock = limited(Limits { request_bytes: 100_000, total_request_bytes: 250_000, ..Limits::default() });
    let router = mock.server().router();
    let large = || rpc_send(&"x".repeat(60_000));
    for _ in 0..8 {
        let unfinished = stream::iter([Ok::<_, std::io::Error>(large())]).chain(stream::pending());
        let upload = request("POST /", &[("authorization", "Bearer alice-token")], Body::from_stream(unfinished));
        tokio::spawn(router.clone().oneshot(upload));
    }
    tokio::time::sleep(Duration::from_secs(1)).await;

    let started = tokio::time::Instant::now();
    let task = send(&client(&mock, CODECS[0], Some("bob")), Message::user("x".repeat(60_000))).await;
    assert!(task.status.state == TaskState::Completed && started.elapsed() < Duration::from_secs(1));
}

#[tokio::test(start_paused = true)]
async fn a_callers_slow_uploads_leave_room_for_their_own_prompts() {
    let mock = limited(Limits { request_bytes: 4_000_000, total_request_bytes: 4_000_000, ..Limits::default() });
    let unfinished = stream::iter([Ok::<_, std::io::Error>(vec![b' '; 3_000_000])]).chain(stream::pending());
    let upload = request("POST /", &[("authorization", "Bearer alice-token")], Body::from_stream(unfinished));
    tokio::spawn(mock.server().router().oneshot(upload));
    tokio::time::sleep(Duration::from_secs(1)).await;

    let started = tokio::time::Instant::now();
    let task = send(&client(&mock, CODECS[0], Some("alice")), Message::user("x".repeat(60_000))).await;
    assert!(task.status.state == TaskState::Completed && started.elapsed() < Duration::from_secs(1));
}
