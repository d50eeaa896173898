//! A real agent in a process of its own, stopped when dropped.

use std::{
    net::TcpListener,
    process::Stdio,
    sync::atomic::{AtomicU16, Ordering},
    time::Duration,
};

use tokio::{net::TcpStream, process::Child};

use crate::support::{HUNG, Ran, a2ax, command};

pub const PEERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../e2e/peers/peers");

pub struct Peer {
    pub name: &'static str,
    pub port: u16,
    pub binding: &'static str,
    _process: Child,
}

impl Peer {
    pub async fn start(name: &'static str) -> Self {
        Self::start_with(name, &[]).await
    }

    pub async fn start_with(name: &'static str, environment: &[(&str, &str)]) -> Self {
        let port = two_free_ports();
        let mut serve = command(PEERS);
        // The SDKs log a traceback for every error that the tests provoke.
        serve
            .args(["serve", name, &port.to_string()])
            .envs(environment.iter().copied())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let mut process = serve.spawn().unwrap();
        let listening = async {
            while TcpStream::connect(("127.0.0.1", port)).await.is_err() {
                assert!(
                    process.try_wait().unwrap().is_none(),
                    "{name} did not start; try `e2e/peers/peers serve {name} {port}`"
                );
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        tokio::time::timeout(HUNG, listening).await.unwrap();
        Self { name, port, binding: "jsonrpc", _process: process }
    }

    pub fn over(self, binding: &'static str) -> Self {
        Self { binding, ..self }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Runs a2ax against it, with no option but the binding.
    pub async fn call(&self, arguments: &[&str]) -> Ran {
        a2ax(&[arguments, &["-u", &self.url(), "-p", self.binding]].concat()).await
    }
}

/// Peers put gRPC on the port after their own, so they cannot be given port 0. These are below
/// the range that the kernel hands out.
pub fn two_free_ports() -> u16 {
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    let first = 20_000 + (std::process::id() % 40) as u16 * 250;
    let candidates = std::iter::repeat_with(|| first + TAKEN.fetch_add(2, Ordering::Relaxed));
    candidates
        .take(1000)
        .find(|port| [*port, port + 1].iter().all(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()))
        .unwrap()
}
