//! From the flags to a listener, callers and limits.

use std::{io, net::SocketAddr};

use a2ax_server::{Auth, Builder, ConfigError, Jwt, Limits, Listener, Tls};
use a2ax_store::Place;

use super::{io_failure, read};
use crate::{
    args::{Hosting, StoreChoice, listen_address},
    failure::Failure,
    home,
};

impl From<ConfigError> for Failure {
    fn from(error: ConfigError) -> Self {
        Self::usage(error, "see --help")
    }
}

impl Hosting {
    pub(super) async fn listener(&self) -> Result<Listener, Failure> {
        let address = listen_address(self.listen.as_deref().unwrap_or("127.0.0.1:8080"));
        let listener = Listener::bind(&address).await.map_err(|error| {
            let message = format_args!("cannot listen on {address}: {error}");
            match error.kind() {
                io::ErrorKind::InvalidInput => Failure::usage(message, "write --listen HOST:PORT"),
                _ => io_failure(&message, "choose another address with --listen HOST:PORT"),
            }
        })?;
        let listener = self.tls()?.into_iter().fold(listener, Listener::tls);
        Ok(self.bounds.max_connections.into_iter().map(usize::from).fold(listener, Listener::max_connections))
    }

    pub(super) fn tls(&self) -> Result<Option<Tls>, Failure> {
        let Some(path) = &self.tls_cert else { return Ok(None) };
        Ok(Some(Tls::from_pem(&read(path)?, &read(self.tls_key.as_ref().unwrap_or(path))?)?))
    }

    /// `None` if the flags say nothing about callers.
    pub(super) fn auth(&self) -> Result<Option<Auth>, Failure> {
        let callers = &self.callers;
        let (tokens, keys) = (secrets(&callers.tokens, "CALLER")?, secrets(&callers.keys, "CALLER")?);
        let jwt = callers.jwt_issuer.as_ref().zip(callers.jwt_audience.as_ref());
        let jwt = jwt.map(|(issuer, audience)| Jwt::new(issuer.trim(), audience.trim()));
        let methods = [
            (!tokens.is_empty()).then(|| Auth::tokens(tokens)),
            (!keys.is_empty()).then(|| Auth::api_keys("X-API-Key", keys)),
            jwt.map(|jwt| Auth::jwt(callers.jwks_url.iter().fold(jwt, Jwt::jwks_url))),
            callers.no_auth.then(Auth::anonymous),
        ];
        Ok(methods.into_iter().flatten().reduce(Auth::or))
    }

    /// The store that was named, or else the file for this address.
    pub(super) fn lasting_store(&self, bound: SocketAddr) -> Result<StoreChoice, Failure> {
        self.store.clone().map_or_else(|| Ok(StoreChoice::At(Place::Sqlite(home::server_file(bound, "db")?))), Ok)
    }

    pub fn limits(&self) -> Limits {
        let (bounds, default) = (&self.bounds, Limits::default());
        let bytes = |mib: Option<u16>, otherwise| mib.map_or(otherwise, |mib| usize::from(mib).saturating_mul(1 << 20));
        let request_bytes = bytes(bounds.max_body, default.request_bytes);
        Limits {
            request_bytes,
            total_request_bytes: default.total_request_bytes.max(request_bytes),
            event_bytes: bytes(bounds.max_body, default.event_bytes),
            text_bytes: bytes(bounds.max_text, default.text_bytes),
            task_bytes: bytes(bounds.max_output, default.task_bytes),
            parts: bounds.max_parts.unwrap_or(default.parts),
            json_depth: bounds.max_depth.unwrap_or(default.json_depth),
            run_time: bounds.run_timeout.unwrap_or(default.run_time),
            runs: bounds.max_runs.unwrap_or(default.runs),
            runs_per_caller: bounds.max_caller_runs,
            requests_per_second: bounds.max_rate,
            ..default
        }
    }

    pub(super) fn configure(&self, mut builder: Builder) -> Builder {
        builder = builder.limits(self.limits());
        builder = self.bounds.heartbeat.into_iter().fold(builder, Builder::heartbeat);
        builder = self.retention.into_iter().fold(builder, Builder::retention);
        builder = self.public_url.iter().fold(builder, |builder, url| builder.public_url(url));
        builder = self.proxies.iter().fold(builder, |builder, network| builder.trust_proxy(network));
        builder = self.origins.iter().fold(builder, |builder, origin| builder.allow_origin(origin));
        builder = self.push_hosts.iter().fold(builder, |builder, host| builder.allow_push_to(host));
        if self.list_grpc {
            builder = builder.list_grpc();
        }
        if self.no_dedupe { builder.dedupe(None) } else { builder }
    }
}

/// One value may hold several pairs, a line each, which is how a variable gives more than one.
pub(super) fn secrets<'a>(values: &'a [String], holder: &str) -> Result<Vec<(&'a str, &'a str)>, Failure> {
    let lines = values
        .iter()
        .flat_map(|value| value.trim_start_matches('\u{feff}').lines())
        .filter(|line| !line.trim().is_empty());
    // Nothing is quoted back, and padding is no separator: the value may be a bare secret.
    let pair = |line| str::split_once(line, '=').filter(|(_, secret)| !secret.trim().trim_matches('=').is_empty());
    let pairs = lines.map(|line| pair(line).map(|(caller, secret)| (caller.trim(), secret)));
    let lacking = format!("a token or key lacks its {} or its secret", holder.to_lowercase());
    pairs.collect::<Option<_>>().ok_or_else(|| Failure::usage(lacking, format_args!("write {holder}=SECRET")))
}
