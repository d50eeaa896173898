//! A hub's file with `[notifications]`, and a receiver on loopback that stands in for Slack, which no test can reach.

use std::{
    fs,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use axum::{Router, http::StatusCode};
use tokio::{net::TcpListener, sync::mpsc, time::timeout};

use super::{HUNG, served::Served};

pub struct Receiver {
    /// Its path has the word `hush`.
    pub url: String,
    is_down: Arc<AtomicBool>,
    taken: mpsc::UnboundedReceiver<String>,
    refused: mpsc::UnboundedReceiver<String>,
}

impl Receiver {
    pub async fn start() -> Self {
        let (take, taken) = mpsc::unbounded_channel();
        let (refuse, refused) = mpsc::unbounded_channel();
        let is_down = Arc::<AtomicBool>::default();
        let is_refusing = is_down.clone();
        let receive = async move |body: String| {
            // An approval's id starts with its task's.
            let task = body.split("/#/approvals/").nth(1).unwrap().split('.').next().unwrap().to_owned();
            if is_refusing.load(Ordering::SeqCst) {
                refuse.send(task).ok();
                return StatusCode::SERVICE_UNAVAILABLE;
            }
            take.send(task).ok();
            StatusCode::OK
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/services/hush", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, Router::new().fallback(receive)).into_future());
        Self { url, is_down, taken, refused }
    }

    pub fn go_down(&self) {
        self.is_down.store(true, Ordering::SeqCst);
    }

    pub fn recover(&self) {
        self.is_down.store(false, Ordering::SeqCst);
    }

    /// The task of the next post that it takes.
    pub async fn taken(&mut self) -> String {
        timeout(HUNG, self.taken.recv()).await.unwrap().unwrap()
    }

    /// The task of the next post that it refuses.
    pub async fn refused(&mut self) -> String {
        timeout(HUNG, self.refused.recv()).await.unwrap().unwrap()
    }
}

/// Starts a hub in front of `agent` that reads its webhook from `webhook.url` in `home`.
pub async fn hub(home: &Path, agent: &Served, store: &str) -> Served {
    let file = format!(
        r#"agents.mock.upstream = "{}"
        notifications = {{ webhook = {{ file = "webhook.url" }}, dashboard_url = "https://hub.example/dashboard/" }}"#,
        agent.url
    );
    let path = home.join("a2ax.toml");
    fs::write(&path, file).unwrap();
    Served::start(home, &["serve", "-v", "--no-auth", "--config", path.to_str().unwrap(), "--store", store]).await
}

/// Starts a task that pauses, and gives its id.
pub async fn pause(hub: &Served) -> String {
    hub.client().send("ask").await.unwrap().task().unwrap().id.clone()
}
