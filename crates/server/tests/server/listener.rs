//! Real sockets on loopback.

use std::{net::SocketAddr, time::Duration};

use a2ax_client::Client;
use a2ax_proto::ErrorKind;
use a2ax_proto::codec::grpc;
use a2ax_server::{Auth, Limits, Listener, Server, Tls};
use a2ax_testkit::{Gate, Mock, Script};
use serde_json::Value;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::support::*;

const SHORT: Duration = Duration::from_millis(300);
const GRPC_SEND: &str = "/lf.a2a.v1.A2AService/SendMessage";

async fn listen(limits: Limits, change: impl FnOnce(Listener) -> Listener) -> SocketAddr {
    let server = Server::builder(Mock::default(), Auth::anonymous()).limits(limits).build().unwrap();
    let listener = change(Listener::bind("127.0.0.1:0").await.unwrap());
    let address = listener.address();
    tokio::spawn(async move { server.serve(listener, std::future::pending()).await });
    address
}

async fn open(address: SocketAddr, path: &str, framing: &str) -> TcpStream {
    let mut socket = TcpStream::connect(address).await.unwrap();
    let content_type = if path == GRPC_SEND { "application/grpc" } else { "application/json" };
    let head = format!(
        "POST {path} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\ncontent-type: {content_type}\r\n{framing}\r\n\r\n"
    );
    socket.write_all(head.as_bytes()).await.unwrap();
    socket
}

/// The HTTP status, and the binding's own name for the error.
async fn verdict(mut socket: impl AsyncReadExt + Unpin) -> String {
    let mut reply = Vec::new();
    socket.read_to_end(&mut reply).await.ok();
    let reply = String::from_utf8(reply).unwrap();
    let (head, body) = reply.split_once("\r\n\r\n").unwrap();
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let in_grpc = head.lines().find_map(|line| line.strip_prefix("grpc-status: ")).map(|code| format!("grpc {code}"));
    let in_json = || {
        [&json["error"]["status"], &json["error"]["code"], &json["code"]]
            .into_iter()
            .find(|name| !name.is_null())
            .unwrap()
    };
    format!("{} {}", &head[9..12], in_grpc.unwrap_or_else(|| in_json().to_string().replace('"', "")))
}

async fn post(address: SocketAddr, path: &str, body: &[u8]) -> String {
    let mut socket = open(address, path, &format!("content-length: {}", body.len())).await;
    socket.write_all(body).await.unwrap();
    verdict(socket).await
}

async fn assert_serves(address: SocketAddr) {
    assert_eq!(send(&Client::new(address.to_string()).unwrap(), "next").await.answer(), "next");
}

#[tokio::test]
async fn a_50_mb_body_is_refused_whether_or_not_it_says_its_length() {
    let (address, huge) = (listen(Limits::default(), |same| same).await, vec![b' '; 50_000_000]);
    let refusals = [
        ("/", "413 -32000"),
        ("/message:send", "413 RESOURCE_EXHAUSTED"),
        ("/v1/message:send", "413 -32000"),
        (GRPC_SEND, "200 grpc 8"),
    ];
    for (path, expected) in refusals {
        assert_eq!(post(address, path, &huge).await, expected);
        let mut socket = open(address, path, "transfer-encoding: chunked").await;
        socket.write_all(format!("{:x}\r\n", huge.len()).as_bytes()).await.unwrap();
        socket.write_all(&huge).await.unwrap();
        socket.write_all(b"\r\n0\r\n\r\n").await.unwrap();
        assert_eq!(verdict(socket).await, expected);
    }
    assert_serves(address).await;
}

#[tokio::test]
async fn deep_and_malformed_requests_get_their_bindings_error() {
    let address = listen(Limits::default(), |same| same).await;
    let deep =
        rpc_send("x").replace(r#""text":"x""#, &format!(r#""data":{}{}"#, "[".repeat(10_000), "]".repeat(10_000)));
    let cases: [(_, &[u8], _); 14] = [
        ("/", deep.as_bytes(), "200 -32600"),
        ("/", b"", "200 -32700"),
        ("/", b"{\"jsonrpc\":", "200 -32700"),
        ("/", b"\xff\xfe", "200 -32700"),
        ("/", b"[]", "200 -32600"),
        ("/", br#"{"jsonrpc":"2.0","id":1,"method":"Nothing"}"#, "200 -32601"),
        ("/", br#"{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":{"message":7}}"#, "200 -32602"),
        ("/message:send", deep.as_bytes(), "400 INVALID_ARGUMENT"),
        ("/message:send", br#"{"message":{"messageId":"m","role":"ROLE_USER","parts":[{}]}}"#, "400 INVALID_ARGUMENT"),
        (
            "/message:send",
            br#"{"message":{"messageId":"m","contextId":"\u0000","role":"user","parts":[{"text":""}]}}"#,
            "400 INVALID_ARGUMENT",
        ),
        ("/v1/message:send", b"{", "400 -32700"),
        ("/nowhere", b"{}", "404 UNIMPLEMENTED"),
        (GRPC_SEND, b"\0\0\0\0\x02\xff\xff", "200 grpc 3"),
        (GRPC_SEND, b"\0\0\0\0\x09cut", "200 grpc 3"),
    ];
    for (path, body, expected) in cases {
        assert_eq!(post(address, path, body).await, expected, "{path} {:.80}", String::from_utf8_lossy(body));
    }
    assert_serves(address).await;
}

#[tokio::test]
async fn protobuf_nested_10000_deep_is_refused_over_http2() {
    let address = listen(Limits::default(), |same| same).await;
    let field = |number: u8, content: Vec<u8>| {
        let length = [0, 7, 14].map(|shift| (content.len() >> shift) as u8 & 0x7f);
        [vec![number << 3 | 2, length[0] | 0x80, length[1] | 0x80, length[2]], content].concat()
    };
    // Value.list_value and ListValue.values, inside Part.data, Message.parts and the request's message.
    let value = (0..10_000).fold(Vec::new(), |inner, _| field(6, field(1, inner)));
    let message = field(2, field(5, field(4, value)));
    let frame = [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat();
    let http2 = reqwest::Client::builder().no_proxy().http2_prior_knowledge().build().unwrap();
    let reply =
        http2.post(format!("http://{address}{GRPC_SEND}")).header("content-type", "application/grpc").body(frame);

    let error = grpc::decode_status(reply.send().await.unwrap().headers()).unwrap().unwrap_err();
    assert!(error.kind == ErrorKind::Parse && error.message.contains("recursion"), "{error:?}");
    assert_serves(address).await;
}

#[tokio::test]
async fn a_body_sent_a_byte_at_a_time_runs_out_of_time() {
    let address = listen(Limits { body_time: SHORT, ..Limits::default() }, |same| same).await;
    for (path, expected) in [("/", "408 -32600"), ("/message:send", "408 INVALID_ARGUMENT"), (GRPC_SEND, "200 grpc 3")]
    {
        let (mut reader, mut writer) = open(address, path, "content-length: 10000").await.into_split();
        let drip = tokio::spawn(async move {
            while writer.write_all(b" ").await.is_ok() {
                tokio::time::sleep(SHORT / 10).await;
            }
        });
        let mut reply = vec![0; 4096];
        let length = reader.read(&mut reply).await.unwrap();
        assert_eq!(verdict(&reply[..length]).await, expected);
        drip.abort();
    }
}

#[tokio::test]
async fn silent_slow_and_idle_connections_are_closed_but_a_quiet_stream_is_not() {
    let address =
        listen(Limits::default(), |listener| listener.header_timeout(SHORT * 3).idle_timeout(SHORT * 3)).await;
    let beginnings =
        ["", "POST / HTTP/1.1\r\nhost:", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", "GET /healthz HTTP/1.1\r\n\r\n"];
    let closed = beginnings.map(async |beginning| {
        let mut socket = TcpStream::connect(address).await.unwrap();
        socket.write_all(beginning.as_bytes()).await.unwrap();
        socket.read_to_end(&mut Vec::new()).await.ok();
    });
    let client = Client::new(address.to_string()).unwrap();
    let quiet = async { outlines(client.send_streaming_message("slow 2").await.unwrap()).await };
    assert_eq!(tokio::join!(futures_util::future::join_all(closed), quiet).1, ["task working", "done.", "completed"]);
}

#[tokio::test]
async fn connections_past_the_cap_are_turned_away() {
    let address =
        listen(Limits::default(), |listener| listener.max_connections(1).header_timeout(Duration::from_secs(600)))
            .await;
    let (first, mut reply) = (TcpStream::connect(address).await.unwrap(), String::new());
    open(address, "/", "content-length: 0").await.read_to_string(&mut reply).await.unwrap();
    assert!(reply.starts_with("HTTP/1.1 503") && reply.contains("limit of connections"));
    drop(first);
    assert_serves(address).await;
}

#[tokio::test]
async fn one_tls_port_carries_every_binding() {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let as_windows_saves = |pem: String| format!("\u{feff}{}", pem.replace('\n', "\r\n")).into_bytes();
    let tls =
        Tls::from_pem(&as_windows_saves(made.cert.pem()), &as_windows_saves(made.signing_key.serialize_pem())).unwrap();
    let address = listen(Limits::default(), |listener| listener.tls(tls)).await;
    for (binding, version) in CODECS {
        let trust = a2ax_client::net::Tls::default().trust(made.cert.pem().as_bytes()).unwrap();
        let client =
            Client::builder(format!("https://{address}")).tls(trust).binding(binding).version(version).build().unwrap();
        assert_eq!(client.send("chunks 2").await.unwrap().answer(), "0 1 ");
    }
    let other = rcgen::KeyPair::generate().unwrap().serialize_pem();
    assert!(Tls::from_pem(made.cert.pem().as_bytes(), other.as_bytes()).is_err());
}

#[tokio::test]
async fn a_stopping_server_finishes_its_streams() {
    let (gate, stop) = (Gate::new(), Gate::new());
    let server = Server::builder(Script::new().wait(&gate).chunk("done"), Auth::anonymous()).build().unwrap();
    let listener = Listener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.address();
    let caller = async {
        let events = Client::new(address.to_string()).unwrap().send_streaming_message("go").await.unwrap();
        stop.open();
        while server.is_ready() {
            tokio::task::yield_now().await;
        }
        TcpStream::connect(address).await.expect("it listens while it drains");
        gate.open();
        outlines(events).await
    };
    assert_eq!(tokio::join!(server.serve(listener, stop.passed()), caller).1, ["task working", "done.", "completed"]);
}
