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
        let url = format!("http://127.0.0.1:{}/holds/{}/{action}", self.port, self.number);
        serde_json::from_str(&http().post(url).send().await.unwrap().text().await.unwrap()).unwrap()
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

pub fn http() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().timeout(HUNG).build().unwrap()
}
