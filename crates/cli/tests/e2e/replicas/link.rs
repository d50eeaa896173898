//! The network between the hubs and their upstream agent, which can go down or freeze.

use std::net::{SocketAddr, UdpSocket};

use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
    task::{JoinHandle, JoinSet},
};

use super::cluster::reserve_port;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Up,
    /// Open connections are cut, and new ones refused.
    Down,
    /// Connections stay open, and nothing passes.
    Frozen,
}

pub struct Link {
    pub address: SocketAddr,
    condition: watch::Sender<Condition>,
    relay: JoinHandle<()>,
    _reservation: UdpSocket,
}

impl Link {
    pub async fn to(agent: SocketAddr) -> Self {
        let (port, _reservation) = reserve_port();
        let listener = TcpListener::bind(("127.0.0.1", port)).await.unwrap();
        let address = listener.local_addr().unwrap();
        let (condition, conditions) = watch::channel(Condition::Up);
        Self { address, condition, relay: tokio::spawn(relay(listener, agent, conditions)), _reservation }
    }

    pub fn set(&self, condition: Condition) {
        self.condition.send_replace(condition);
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.relay.abort();
    }
}

async fn relay(mut listener: TcpListener, agent: SocketAddr, mut conditions: watch::Receiver<Condition>) {
    let address = listener.local_addr().unwrap();
    loop {
        let mut connections = JoinSet::new();
        let for_connections = conditions.clone();
        let accept = async {
            while let Ok((hub, _)) = listener.accept().await {
                connections.spawn(pass(hub, agent, for_connections.clone()));
            }
        };
        tokio::select! {
            () = accept => panic!("the link cannot accept connections"),
            () = until(&mut conditions, Condition::Down) => {}
        }
        drop(listener);
        connections.shutdown().await;
        until(&mut conditions, Condition::Up).await;
        listener = TcpListener::bind(address).await.unwrap();
    }
}

async fn pass(mut hub: TcpStream, agent: SocketAddr, mut conditions: watch::Receiver<Condition>) {
    let mut agent = TcpStream::connect(agent).await.unwrap();
    let mut copying = std::pin::pin!(copy_bidirectional(&mut hub, &mut agent));
    loop {
        tokio::select! {
            biased;
            () = until(&mut conditions, Condition::Frozen) => {}
            _ = &mut copying => return,
        }
        until(&mut conditions, Condition::Up).await;
    }
}

async fn until(conditions: &mut watch::Receiver<Condition>, wanted: Condition) {
    if conditions.wait_for(|condition| *condition == wanted).await.is_err() {
        std::future::pending().await
    }
}
