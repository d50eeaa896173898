//! Futures and streams as JavaScript holds them, and the JSON that they carry.

use std::rc::Rc;

use a2ax_proto::codec::{self, DEFAULT_MAX_DEPTH};
use futures_util::{
    FutureExt, StreamExt, TryFutureExt,
    future::{AbortHandle, LocalBoxFuture, abortable},
    stream::{self, LocalBoxStream},
};
use js_sys::Promise;
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::Mutex;
use wasm_bindgen::prelude::*;

use crate::failure::Failure;

/// How many items cross at once. Crossing costs more than an item does.
const BATCH: usize = 256;

pub fn json(value: &(impl Serialize + ?Sized)) -> String {
    // Every map that is written here has string keys, so nothing can fail.
    serde_json::to_string(value).unwrap_or_default()
}

/// Reads what JavaScript gave. `what` names it in the error.
pub fn parse<T: DeserializeOwned>(what: &str, text: &str) -> Result<T, Failure> {
    codec::from_json(text.as_bytes(), 2 * DEFAULT_MAX_DEPTH).map_err(|why| Failure::unreadable(what, &why.to_string()))
}

/// Work that is under way. Dropping this abandons it.
#[wasm_bindgen]
pub struct Call {
    result: Promise,
    abort: AbortHandle,
}

#[wasm_bindgen]
impl Call {
    #[wasm_bindgen(getter)]
    pub fn result(&self) -> Promise {
        self.result.clone()
    }
}

impl Call {
    pub fn new(work: impl Future<Output = Result<JsValue, Failure>> + 'static) -> Self {
        Self::boxed(work.boxed_local())
    }

    /// Work whose result crosses as JSON.
    pub fn json<T: Serialize>(work: impl Future<Output = Result<T, Failure>> + 'static) -> Self {
        Self::new(work.map_ok(|value| json(&value).into()))
    }

    /// It is not generic, so that the module has one copy of it.
    fn boxed(work: LocalBoxFuture<'static, Result<JsValue, Failure>>) -> Self {
        let (work, abort) = abortable(work.map_err(JsValue::from));
        let result = wasm_bindgen_futures::future_to_promise(work.map(|done| done.unwrap_or(Ok(JsValue::UNDEFINED))));
        Self { result, abort }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.abort.abort();
    }
}

/// A stream that is read in batches. Clones share it.
pub struct Batches<T>(Rc<Mutex<Source<T>>>);

struct Source<T> {
    items: stream::Fuse<LocalBoxStream<'static, Result<T, Failure>>>,
    /// It came behind the items of the last batch.
    failure: Option<Failure>,
}

impl<T> Clone for Batches<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Batches<T> {
    pub fn new(items: LocalBoxStream<'static, Result<T, Failure>>) -> Self {
        Self(Rc::new(Mutex::new(Source { items: items.fuse(), failure: None })))
    }

    /// Waits for an item, and adds those that are ready behind it. Gives `None` at the end.
    pub async fn next(&self) -> Result<Option<Vec<T>>, Failure> {
        let mut source = self.0.lock().await;
        if let Some(failure) = source.failure.take() {
            return Err(failure);
        }
        let Some(first) = source.items.next().await else { return Ok(None) };
        let mut batch = vec![first?];
        while batch.len() < BATCH && source.failure.is_none() {
            match source.items.next().now_or_never().flatten() {
                Some(Ok(item)) => batch.push(item),
                Some(Err(failure)) => source.failure = Some(failure),
                None => break,
            }
        }
        Ok(Some(batch))
    }
}

/// Updates, each as JSON. Dropping this ends them.
#[wasm_bindgen]
pub struct Stream(Batches<String>);

#[wasm_bindgen]
impl Stream {
    pub fn next(&self) -> Call {
        let batches = self.0.clone();
        Call::new(async move { Ok(batches.next().await?.map(|items| format!("[{}]", items.join(","))).into()) })
    }
}

impl Stream {
    /// Of items that are JSON already.
    pub fn new(items: LocalBoxStream<'static, Result<String, Failure>>) -> Self {
        Self(Batches::new(items))
    }

    pub fn of<T: Serialize>(items: impl futures_util::Stream<Item = T> + 'static) -> Self {
        Self::new(items.map(|item| Ok(json(&item))).boxed_local())
    }

    pub fn of_results<T: Serialize, E: Into<Failure>>(
        items: impl futures_util::Stream<Item = Result<T, E>> + 'static,
    ) -> Self {
        Self::new(items.map(|item| item.map(|item| json(&item)).map_err(Into::into)).boxed_local())
    }
}
