//! `[server]`, `[tls]` and `[limits]`, which are the flags of `a2ax serve` by other means.

use std::num::NonZero;

use a2ax_server::{Auth, Builder, Tls};
use a2ax_store::Place;
use clap::ValueEnum;
use url::Url;

use super::{
    reader::Reader,
    shape::{File, Text},
};
use crate::args::{Hosting, StoreChoice};

/// A flag wins over the file, and lists add up.
pub fn fill(hosting: &mut Hosting, File { server, tls, limits, .. }: &File, reader: &mut Reader<'_>) {
    let mut checked = |values: &[Text], set: fn(Builder, &str) -> Builder| -> Vec<String> {
        let valid = |value: &&Text| {
            reader.check(value, set(Builder::new(Auth::anonymous()), value.get_ref()).check()).is_some()
        };
        values.iter().filter(valid).map(|value| value.get_ref().clone()).collect()
    };
    hosting.proxies.extend(checked(&server.trust_proxies, Builder::trust_proxy));
    hosting.origins.extend(checked(&server.allow_origins, Builder::allow_origin));
    hosting.push_hosts.extend(checked(&server.allow_push_to, Builder::allow_push_to));
    or(&mut hosting.public_url, checked(server.public_url.as_slice(), Builder::public_url).pop());
    or(&mut hosting.listen, server.listen.as_ref().and_then(|given| listen(given, reader)));
    or(&mut hosting.retention, reader.duration(&server.retention));
    let format =
        |given: &Text| ValueEnum::from_str(given.get_ref().trim(), true).map_err(|_| r#"expected "text" or "json""#);
    or(&mut hosting.log_format, server.log_format.as_ref().and_then(|given| reader.check(given, format(given))));
    hosting.no_dedupe |= server.no_dedupe;
    hosting.list_grpc |= server.list_grpc;
    hosting.callers.no_auth |= server.no_auth.as_ref().is_some_and(|given| *given.get_ref());

    let store = server.store.as_ref().and_then(|given| {
        let text = reader.text_or_secret(given)?;
        if given.get_ref().is_str() && holds_password(&text) {
            return reader.mistake(
                given.span(),
                r#"keep the password out of this file: write { env = "NAME" } or { file = "PATH" }"#,
            );
        }
        Some(match reader.check(given, text.parse())? {
            StoreChoice::At(Place::Sqlite(path)) => StoreChoice::At(Place::Sqlite(reader.folder().join(path))),
            other => other,
        })
    });
    or(&mut hosting.store, store);

    if let Some(tls) = tls {
        let key = tls.key.as_ref().unwrap_or(&tls.cert);
        let pem = reader.bytes(&tls.cert, tls.cert.get_ref()).zip(reader.bytes(key, key.get_ref()));
        pem.and_then(|(chain, key)| reader.check(&tls.cert, Tls::from_pem(&chain, &key)));
        if hosting.tls_cert.is_none() {
            (hosting.tls_cert, hosting.tls_key) =
                (Some(reader.path(tls.cert.get_ref())), Some(reader.path(key.get_ref())));
        }
    }

    let bounds = &mut hosting.bounds;
    or(&mut bounds.max_body, limits.max_body.map(NonZero::get));
    or(&mut bounds.max_text, limits.max_text.map(NonZero::get));
    or(&mut bounds.max_parts, limits.max_parts.map(NonZero::get));
    or(&mut bounds.max_depth, limits.max_depth.map(NonZero::get));
    or(&mut bounds.max_output, limits.max_output.map(NonZero::get));
    or(&mut bounds.run_timeout, reader.duration(&limits.run_timeout));
    or(&mut bounds.max_runs, limits.max_runs.map(NonZero::get));
    or(&mut bounds.max_caller_runs, limits.max_caller_runs.map(NonZero::get));
    or(&mut bounds.max_rate, limits.max_rate.map(NonZero::get));
    or(&mut bounds.max_connections, limits.max_connections);
    or(&mut bounds.heartbeat, reader.duration(&limits.heartbeat));
}

fn holds_password(address: &str) -> bool {
    let named = |url: &Url| url.query_pairs().any(|(name, _)| name == "password");
    Url::parse(address).is_ok_and(|url| url.password().is_some() || named(&url))
}

fn or<T>(flag: &mut Option<T>, in_file: Option<T>) {
    *flag = flag.take().or(in_file);
}

fn listen(given: &Text, reader: &mut Reader<'_>) -> Option<String> {
    let port = given.get_ref().trim().rsplit(':').next().unwrap_or_default().parse::<u16>();
    reader.check(given, port.map(|_| given.get_ref().clone()).map_err(|_| "expected HOST:PORT, such as 0.0.0.0:8080"))
}
