//! The scripted model that all agents use. `e2e/frameworks/README.md` describes its script.

use std::{
    io::Write,
    net::TcpStream,
    sync::atomic::{AtomicUsize, Ordering},
};

use serde_json::Value;
use tokio::sync::OnceCell;

use super::service::{FOLDER, Service};
use crate::support::HUNG;

/// What the model says to `hold` before it waits, less the last token, which Mastra keeps back.
pub const BEFORE_HOLD: &str = "do not";
pub const WHOLE_ANSWER: &str = "do not deploy to prod today";
/// The reason for a denial that the model repeats, if it reaches the model.
pub const REASON: &str = "not on a Friday";

pub async fn port() -> u16 {
    static MODEL: OnceCell<Service> = OnceCell::const_new();
    let start = async || Service::start("model", &["python3", &format!("{FOLDER}/model.py")], &[]).await;
    MODEL.get_or_init(start).await.port
}

/// A point in mid-answer at which the model waits for the test.
pub struct Hold {
    port: u16,
    number: usize,
}

impl Hold {
    pub async fn new() -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        Self { port: port().await, number: COUNT.fetch_add(1, Ordering::Relaxed) }
    }

    /// The message on which the model falls silent at this hold.
    pub fn silently(&self) -> String {
        format!("hold {}", self.number)
    }

    /// The message on which the model keeps talking at this hold.
    pub fn rambling(&self) -> String {
        format!("ramble {}", self.number)
    }

    pub async fn reached(&self) {
        self.post("reached").await;
    }

    pub async fn release(&self) {
        self.post("release").await;
    }

    /// How often the model has been asked for this answer.
    pub async fn calls(&self) -> u64 {
        self.post("calls").await["calls"].as_u64().unwrap()
    }

    async fn post(&self, action: &str) -> Value {
        post(self.port, &format!("holds/{}/{action}", self.number)).await
    }
}

impl Drop for Hold {
    /// Pydantic AI works on one task at a time, so a hold that a failed test left would block all others.
    fn drop(&mut self) {
        if let Ok(mut model) = TcpStream::connect(("127.0.0.1", self.port)) {
            let _ = write!(model, "POST /holds/{}/release HTTP/1.0\r\n\r\n", self.number);
        }
    }
}

/// Somewhere to deploy to, whose deploys the model's server counts.
pub struct Target {
    pub name: String,
}

impl Target {
    /// Later targets sort after earlier ones.
    pub fn unused() -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        Self { name: format!("prod-{:04}", COUNT.fetch_add(1, Ordering::Relaxed)) }
    }

    /// How often an agent's tool has really run for it.
    pub async fn runs(&self) -> u64 {
        post(port().await, &format!("deploys/{}", self.name)).await["runs"].as_u64().unwrap()
    }
}

async fn post(port: u16, path: &str) -> Value {
    let response = http().post(format!("http://127.0.0.1:{port}/{path}")).send().await.unwrap();
    serde_json::from_str(&response.text().await.unwrap()).unwrap()
}

pub fn http() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().timeout(HUNG).build().unwrap()
}
