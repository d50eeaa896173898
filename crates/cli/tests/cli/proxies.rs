//! The proxy variables, against stand-ins for HTTP and SOCKS proxies.

use std::{
    io,
    net::Ipv4Addr,
    sync::{Arc, Mutex},
};

use axum::{http::StatusCode, response::IntoResponse};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpSocket, TcpStream},
    task::JoinSet,
};

use crate::{
    certificates::SelfSigned,
    stub::*,
    support::{BINARY, Ran, command, home, run, served::Served},
};

/// Wants the password `hush@`, and takes every host for 127.0.0.1.
struct Socks5 {
    address: String,
    hosts: Arc<Mutex<Vec<String>>>,
    _server: JoinSet<()>,
}

impl Socks5 {
    async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let hosts = Arc::new(Mutex::new(Vec::new()));
        let log = hosts.clone();
        let mut server = JoinSet::new();
        server.spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(relay(socket, log.clone()));
            }
        });
        Self { address, hosts, _server: server }
    }

    fn url(&self, scheme: &str) -> String {
        format!("{scheme}://me:hush%40@{}", self.address)
    }

    /// The last host that it was asked for since the last look.
    fn take_host(&self) -> Option<String> {
        std::mem::take(&mut *self.hosts.lock().unwrap()).pop()
    }
}

async fn counted_bytes(socket: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; socket.read_u8().await?.into()];
    socket.read_exact(&mut bytes).await?;
    Ok(bytes)
}

/// RFC 1928, with the passwords of RFC 1929.
async fn relay(mut client: TcpStream, hosts: Arc<Mutex<Vec<String>>>) -> io::Result<()> {
    let _version = client.read_u8().await?;
    if !counted_bytes(&mut client).await?.contains(&2) {
        return client.write_all(&[5, 0xff]).await;
    }
    client.write_all(&[5, 2]).await?;

    let _version = client.read_u8().await?;
    let _user = counted_bytes(&mut client).await?;
    if counted_bytes(&mut client).await? != b"hush@" {
        return client.write_all(&[1, 1]).await;
    }
    client.write_all(&[1, 0]).await?;

    let [_version, _command, _reserved, address_type] = client.read_u32().await?.to_be_bytes();
    let host = match address_type {
        1 => Ipv4Addr::from(client.read_u32().await?).to_string(),
        _ => String::from_utf8(counted_bytes(&mut client).await?).unwrap(),
    };
    hosts.lock().unwrap().push(host);
    let port = client.read_u16().await?;
    let Ok(mut server) = TcpStream::connect(("127.0.0.1", port)).await else {
        return client.write_all(&[5, 5, 0, 1, 0, 0, 0, 0, 0, 0]).await;
    };
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
}

/// Opens tunnels for `CONNECT`, and for SOCKS4 and SOCKS4a, to ports of 127.0.0.1. Keeps what it was asked.
async fn tunnel(client: TcpStream, asked: Arc<Mutex<Vec<String>>>) -> io::Result<()> {
    let mut client = BufReader::new(client);
    let mut request = String::new();
    let (port, granted): (u16, &[u8]) = if client.fill_buf().await?.starts_with(&[4]) {
        let _version_and_command = client.read_u16().await?;
        let port = client.read_u16().await?;
        let address = Ipv4Addr::from(client.read_u32().await?);
        let mut user_and_name = Vec::new();
        // An address of 0.0.0.x says that a name follows the user.
        for _ in 0..1 + usize::from(address.to_bits() < 256) {
            client.read_until(0, &mut user_and_name).await?;
        }
        request = format!("{address} {}", String::from_utf8_lossy(&user_and_name));
        (port, &[0, 90, 0, 0, 0, 0, 0, 0])
    } else {
        while !request.ends_with("\r\n\r\n") && client.read_line(&mut request).await? > 0 {}
        (request.split([' ', ':']).nth(2).unwrap().parse().unwrap(), b"HTTP/1.1 200 OK\r\n\r\n")
    };
    asked.lock().unwrap().push(request);
    let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
    client.write_all(granted).await?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
}

/// An address that refuses connections for as long as the socket is kept.
fn closed_port() -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    (socket, address)
}

async fn send(variables: &[(&str, &str)], flags: &[&str]) -> Ran {
    let mut a2ax = command(BINARY);
    a2ax.envs(variables.iter().copied()).args(["send", "-o", "text", "--retries", "0", "hi"]).args(flags);
    let ran = run(&mut a2ax, b"").await;
    assert!(!ran.stderr.contains("hush"), "{ran:?}");
    ran
}

#[tokio::test]
async fn an_http_proxy_is_used_unless_no_proxy_names_the_host_or_its_port() {
    let (proxy, agent) = (Stub::answering(done("proxied")).await, Stub::answering(done("direct")).await);
    let with_port = agent.url.trim_start_matches("http://");
    let cases = [("", "proxied\n"), ("127.0.0.1", "direct\n"), (with_port, "direct\n"), ("127.0.0.1:1", "proxied\n")];
    for (exceptions, answer) in cases {
        send(&[("http_proxy", &proxy.url), ("NO_PROXY", exceptions)], &["-u", &agent.url]).await.prints(answer);
    }
}

#[tokio::test]
async fn socks5_is_given_an_address_and_socks5h_the_name() {
    let (proxy, agent) = (Socks5::start().await, Stub::answering(done("reached")).await);
    send(&[("ALL_PROXY", &proxy.url("socks5"))], &["-u", &agent.url]).await.exits(0).prints("reached\n");
    assert_eq!(proxy.take_host().unwrap(), "127.0.0.1");
    let by_name = agent.url.replace("127.0.0.1", "localhost");
    send(&[("ALL_PROXY", &proxy.url("socks5h"))], &["-u", &by_name]).await.exits(0).prints("reached\n");
    assert_eq!(proxy.take_host().unwrap(), "localhost");
}

#[tokio::test]
async fn socks_carries_tls_and_plaintext_grpc() {
    let (proxy, secure) = (Socks5::start().await, SelfSigned::valid().await);
    let url = proxy.url("socks5");
    let variables = [("ALL_PROXY", url.as_str())];
    send(&variables, &["-u", &secure.agent.url, "--cacert", &secure.pem]).await.exits(0).prints("private\n");
    assert!(proxy.take_host().is_some());
    let untrusted = send(&variables, &["-u", &secure.agent.url]).await.exits(3).says("self-signed");
    assert!(!untrusted.stderr.contains("proxy"), "{untrusted:?}");
    assert!(proxy.take_host().is_some());

    let mock = Served::start(&home(), &["mock"]).await;
    send(&variables, &["--endpoint", &mock.url, "-p", "grpc", "--bearer", "any"]).await.exits(0).prints("hi\n");
    assert!(proxy.take_host().is_some());
}

#[tokio::test]
async fn tls_goes_through_a_tunnel_of_http_or_socks4() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let asked = Arc::new(Mutex::new(Vec::new()));
    let log = asked.clone();
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            tokio::spawn(tunnel(socket, log.clone()));
        }
    });
    let secure = SelfSigned::valid().await;
    let by_name = secure.agent.url.replace("127.0.0.1", "localhost");
    let cases = [("http://me:hush@", "Basic bWU6aHVzaA=="), ("socks4://", "127.0.0.1"), ("socks4a://", "localhost")];
    for (start, expected) in cases {
        let variables = [("ALL_PROXY", &*format!("{start}{address}"))];
        send(&variables, &["--endpoint", &by_name, "--insecure"]).await.exits(0).prints("private\n");
        let request = asked.lock().unwrap().pop().unwrap();
        assert!(request.contains(expected), "{request}");
    }
}

#[tokio::test]
async fn a_proxy_may_itself_be_reached_over_tls() {
    let (proxy, agent) = (SelfSigned::valid().await, Stub::answering(done("direct")).await);
    let variables = [("http_proxy", proxy.agent.url.as_str())];
    send(&variables, &["--endpoint", &agent.url, "--cacert", &proxy.pem]).await.exits(0).prints("private\n");
    send(&variables, &["--endpoint", &agent.url]).await.exits(3).says("could not connect to the proxy https://");
    assert!(agent.seen().is_empty());
}

#[tokio::test]
async fn a_connection_to_tinyproxy_is_used_only_once() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    // For each request, the number of its connection.
    let connections = Arc::new(Mutex::new(Vec::new()));
    let log = connections.clone();
    tokio::spawn(async move {
        for number in 0..100 {
            let mut lines = BufReader::new(listener.accept().await.unwrap().0).lines();
            let log = log.clone();
            tokio::spawn(async move {
                while let Ok(Some(line)) = lines.next_line().await {
                    if line.is_empty() {
                        log.lock().unwrap().push(number);
                        let reply =
                            b"HTTP/1.1 404 Not Found\r\nVia: 1.1 a (tinyproxy/1.11.1)\r\nContent-Length: 0\r\n\r\n";
                        lines.get_mut().write_all(reply).await.unwrap();
                    }
                }
            });
        }
    });
    let (_kept, closed) = closed_port();
    send(&[("http_proxy", &address)], &["-u", &format!("http://{closed}")]).await.exits(4);

    let connections = connections.lock().unwrap();
    assert!(connections.len() > 1 && connections.is_sorted_by(|one, next| one < next), "{connections:?}");
}

#[tokio::test]
async fn a_proxy_that_is_down_is_named_in_place_of_the_agent() {
    let ((_kept, closed), agent) = (closed_port(), Stub::answering(done("direct")).await);
    for url in [agent.url.clone(), agent.url.replace("http:", "https:")] {
        for scheme in ["http", "socks5", "socks5h"] {
            let ran = send(&[("ALL_PROXY", &format!("{scheme}://me:hush@{closed}"))], &["-u", &url]).await;
            ran.exits(3).says(&format!("could not connect to the proxy {scheme}://{closed} (ALL_PROXY)"));
        }
    }
    send(&[("ALL_PROXY", "ftp://me:hush@127.0.0.1")], &["-u", &agent.url]).await.exits(3).says("proxy in ALL_PROXY");
    assert!(agent.seen().is_empty());
}

#[tokio::test]
async fn a_proxy_that_does_not_go_on_is_named_too() {
    let ((_kept, closed), socks) = (closed_port(), Socks5::start().await);
    let (plain, secure) = (format!("http://{closed}"), format!("https://{closed}"));
    let through_socks = format!("through the proxy socks5://{} (ALL_PROXY)", socks.address);
    send(&[("ALL_PROXY", &socks.url("socks5"))], &["-u", &plain]).await.exits(3).says(&through_socks);
    let wrong_password = socks.url("socks5").replace("%40", "");
    send(&[("ALL_PROXY", &wrong_password)], &["-u", &plain]).await.exits(3).says(&through_socks);
    let no_password = format!("socks5://{}", socks.address);
    send(&[("ALL_PROXY", &no_password)], &["-u", &plain]).await.exits(3).says("wants a valid user:password@");

    let cases = [(407, &plain, 3), (407, &secure, 3), (502, &plain, 1), (502, &secure, 3)];
    for (status, url, code) in cases {
        let proxy = Stub::raw(move |_| StatusCode::from_u16(status).unwrap().into_response()).await;
        let ran = send(&[("ALL_PROXY", &proxy.url.replace("//", "//me:hush@"))], &["--endpoint", url]).await;
        ran.exits(code).says(&format!("through the proxy {} (ALL_PROXY)", proxy.url));
        assert_eq!(proxy.seen()[0].headers["proxy-authorization"], "Basic bWU6aHVzaA==");
    }
}
