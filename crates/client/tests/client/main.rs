//! The client against scripted servers in this process, on a paused clock. TLS, proxies and
//! compression need sockets. Apart from `tls` and `http2`, they are tested through the command line.
#![allow(clippy::unwrap_used)]

mod calls;
mod credentials;
mod discovery;
mod fake;
mod frameworks;
mod http2;
mod locating;
mod oauth;
mod reaching;
mod retry;
mod runtime;
mod signed_cards;
mod tls;
mod vouching;
mod watch;
mod watch_properties;
