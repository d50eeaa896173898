//! The JavaScript that the module calls.

use js_sys::{Promise, Uint8Array};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = console, js_name = error)]
    pub fn log_error(message: &str);

    /// One agent's network, token function, interceptors and listener.
    #[derive(Clone)]
    pub type AgentHost;
    #[wasm_bindgen(method)]
    pub fn request(this: &AgentHost, head: &str, body: Uint8Array) -> Exchange;
    #[wasm_bindgen(method)]
    pub fn token(this: &AgentHost) -> Promise;
    #[wasm_bindgen(method)]
    pub fn intercept(this: &AgentHost, index: usize, call: &str) -> Interception;
    #[wasm_bindgen(method)]
    pub fn notice(this: &AgentHost, text: &str);

    /// One HTTP request.
    pub type Exchange;
    #[wasm_bindgen(method)]
    pub fn head(this: &Exchange) -> Promise;
    #[wasm_bindgen(method)]
    pub fn read(this: &Exchange) -> JsValue;
    #[wasm_bindgen(method)]
    pub fn abort(this: &Exchange);

    /// One call on its way through an interceptor.
    pub type Interception;
    #[wasm_bindgen(method)]
    pub fn start(this: &Interception) -> Promise;
    #[wasm_bindgen(method)]
    pub fn resume(this: &Interception, result: Option<String>, failure: Option<String>) -> Promise;
    #[wasm_bindgen(method)]
    pub fn abort(this: &Interception);

    /// A fleet's policy, payer, audit listener and storage.
    #[derive(Clone)]
    pub type FleetHost;
    #[wasm_bindgen(method)]
    pub fn decide(this: &FleetHost, approval: &str) -> Promise;
    #[wasm_bindgen(method)]
    pub fn pay(this: &FleetHost, challenge: &str) -> Promise;
    #[wasm_bindgen(method)]
    pub fn audit(this: &FleetHost, entry: &str);
    #[wasm_bindgen(method)]
    pub fn load(this: &FleetHost) -> Promise;
    #[wasm_bindgen(method)]
    pub fn swap(this: &FleetHost, expected: Option<&str>, next: &str) -> Promise;

    /// A mock agent's executor and its way to webhooks.
    pub type MockHost;
    #[wasm_bindgen(method)]
    pub fn run(this: &MockHost, arrival: &str);
    #[wasm_bindgen(method)]
    pub fn stop(this: &MockHost, task_id: &str);
    #[wasm_bindgen(method)]
    pub fn push(this: &MockHost, config: &str, event: &str);
}

/// Waits for a promise of the host's, which rejects with text.
pub async fn settled(promise: Promise) -> Result<JsValue, String> {
    JsFuture::from(promise).await.map_err(|thrown| thrown.as_string().unwrap_or_else(|| "it threw".into()))
}

/// The same for one that gives text, or nothing.
pub async fn text(promise: Promise) -> Result<Option<String>, String> {
    Ok(settled(promise).await?.as_string())
}
