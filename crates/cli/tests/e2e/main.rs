//! a2ax against agents on real SDKs. Run with `e2e/run`, which installs them.
#![allow(clippy::unwrap_used)]

mod application;
mod aws;
mod calling;
#[path = "../traces/collector.rs"]
mod collector;
mod cuts;
mod docs;
mod frameworks;
mod hints;
mod hub;
mod issuer;
mod jwt;
mod login;
mod many;
mod mcp_host;
mod mcp_sign_in;
mod notifications;
mod oauth;
mod openssl;
mod peer;
mod probes;
mod proxy;
mod release;
mod replicas;
mod serving;
mod sign_on;
mod signed_cards;
#[path = "../support/mod.rs"]
mod support;

/// One test for each agent on each of its bindings.
macro_rules! on_each {
    ($check:path: $($test:ident = $peer:literal $binding:literal,)+) => {$(
        #[tokio::test]
        async fn $test() {
            $check($crate::peer::Peer::start($peer).await.over($binding)).await;
        }
    )+};
}

use on_each;
