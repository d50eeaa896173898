//! The client and the fleet as a WebAssembly module. For any other target this crate is empty.
//!
//! `packages/client` builds it, and wraps it in promises, iterators and classes. `src/fleet/module.d.ts` there
//! declares what crosses: structured values as JSON text, work as a `Call`, and updates as a `Stream`.
//! Freeing either of those drops its future, which is how JavaScript abandons work.

#![cfg(target_family = "wasm")]

mod call;
mod client;
mod decision;
mod failure;
mod fetch;
mod fleet;
mod fleet_cache;
mod handle;
mod headroom;
mod host;
mod intercept;
mod mock;
mod reading;
mod settings;
mod storage;
mod topics;
mod view;
mod webhook;

/// A panic in WebAssembly is only "unreachable" unless its message is printed first.
#[wasm_bindgen::prelude::wasm_bindgen(start)]
fn start() {
    std::panic::set_hook(Box::new(|panic| host::log_error(&format!("a2ax: {panic}"))));
}
