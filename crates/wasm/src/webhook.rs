//! The receiver of one agent's push notifications.

use http::{HeaderMap, HeaderValue, StatusCode};
use wasm_bindgen::prelude::*;

use crate::{call::json, failure::Failure, fleet::Fleet};

#[wasm_bindgen]
pub struct Webhook(a2ax_fleet::Webhook);

#[wasm_bindgen]
impl Fleet {
    pub fn webhook(&self, agent: &str, token: &str, max_body: f64) -> Result<Webhook, Failure> {
        Ok(Webhook(a2ax_fleet::Webhook::new(&self.fleet, agent, token)?.max_body(max_body as usize)))
    }
}

#[wasm_bindgen]
impl Webhook {
    pub fn config(&self, url: &str) -> String {
        json(&self.0.config(url))
    }

    pub fn refusal(&self, token: Option<String>, authorization: Option<String>) -> Option<String> {
        let mut headers = HeaderMap::new();
        for (name, value) in [("x-a2a-notification-token", token), ("authorization", authorization)] {
            if let Some(value) = value.and_then(|value| HeaderValue::try_from(value).ok()) {
                headers.insert(name, value);
            }
        }
        self.0.refusal(&headers).map(reply)
    }

    pub fn receive(&self, body: &[u8]) -> String {
        reply(self.0.receive(body))
    }
}

fn reply((status, body): (StatusCode, serde_json::Value)) -> String {
    format!("[{},{body}]", status.as_u16())
}
