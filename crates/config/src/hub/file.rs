//! The sections of a hub's file, and the checks of those that say where it listens.

use std::collections::BTreeMap;

use a2ax_server::{Auth, Builder};
use a2ax_store::Place;
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::{
    Hosting, LimitSettings, ServerSettings, StoreAddress, TlsFiles, agents::AgentSection, callers::CallerSection,
    jwt::JwtSection, notifications::NotificationsSection, read_signing_keys,
};
use crate::{
    Error, Secret,
    files::{Document, KeyPath},
};

/// A hub's file as it is written.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct HubFile {
    /// Where the hub listens, and what it allows. A change needs a restart, except to `no_auth` and `identity_key`.
    pub(super) server: ServerSettings,
    /// The certificate to serve TLS with. A change needs a restart.
    pub(super) tls: Option<TlsFiles>,
    /// The limits on what callers send, and on what runs at once. A change needs a restart.
    pub(super) limits: LimitSettings,
    /// Lets in the holders of JWTs from an OpenID Connect issuer.
    pub(super) jwt: Option<JwtSection>,
    /// Posts each new approval to a webhook, in the form that Slack takes.
    pub(super) notifications: Option<NotificationsSection>,
    /// The callers, by name.
    pub(super) callers: BTreeMap<String, CallerSection>,
    /// The operators, by name. An operator is a caller who can also see and cancel every caller's tasks, decide
    /// their approvals, and read the audit and the metrics.
    pub(super) operators: BTreeMap<String, CallerSection>,
    /// The agents, by name. Each has either an `upstream` or a `command`. Tasks are stored under the name.
    // Each agent's table is read by itself, so this field only names the key.
    #[schemars(with = "BTreeMap<String, AgentSection>")]
    agents: Option<serde::de::IgnoredAny>,
}

impl HubFile {
    /// `[server]`, `[tls]` and `[limits]`, with the store's secret read and each path starting from the file's folder.
    pub(super) fn hosting(&self, document: &mut Document<'_>) -> Hosting {
        check_server(&self.server, document);
        let tls = self.tls.as_ref().map(|files| read_tls(files, document));
        let store = read_store(&self.server, document);
        let card_keys = self.server.sign_key.as_ref().and_then(|path| {
            document.check(&KeyPath::of("server").join("sign_key"), read_signing_keys(&document.folder().join(path)))
        });
        let mut server = self.server.clone();
        server.identity_key = server.identity_key.map(|path| document.folder().join(path));
        Hosting { server, tls, card_keys, limits: self.limits.clone(), store, callers: None }
    }
}

/// Gives each value to a builder of its own, so that a mistake has its line and does not hide the next.
fn check_server(server: &ServerSettings, document: &mut Document<'_>) {
    let section = KeyPath::of("server");
    let mut check = |key: &str, values: &[String], set: fn(Builder, &str) -> Builder| {
        for (index, value) in values.iter().enumerate() {
            document.check(&section.join(key).join(index), set(Builder::new(Auth::anonymous()), value).check());
        }
    };
    check("trust_proxies", &server.trust_proxies, Builder::trust_proxy);
    check("allow_origins", &server.allow_origins, Builder::allow_origin);
    check("allow_push_to", &server.allow_push_to, Builder::allow_push_to);
    check("public_url", server.public_url.as_slice(), Builder::public_url);

    let port = server.listen.as_ref().and_then(|address| address.trim().rsplit(':').next());
    if port.is_some_and(|port| port.parse::<u16>().is_err()) {
        document.note(&section.join("listen"), "expected HOST:PORT, such as 0.0.0.0:8080");
    }
}

fn read_tls(given: &TlsFiles, document: &mut Document<'_>) -> TlsFiles {
    let folder = document.folder();
    let files = TlsFiles::new(folder.join(&given.cert), given.key.as_ref().map(|key| folder.join(key)));
    if let Err(error) = files.read() {
        let is_the_key = matches!(&error, Error::Read { path, .. } if *path != files.cert);
        document.note(&KeyPath::of("tls").join(if is_the_key { "key" } else { "cert" }), error);
    }
    files
}

fn read_store(server: &ServerSettings, document: &mut Document<'_>) -> Option<StoreAddress> {
    let at = KeyPath::of("server").join("store");
    let given = server.store.as_ref()?;
    let text = given.read(&at, document)?;
    if matches!(given.0, Secret::Literal(_)) && holds_password(&text) {
        document.note(&at, r#"keep the password out of this file: write { env = "NAME" } or { file = "PATH" }"#);
        return None;
    }
    let mut store = document.check(&at, text.parse())?;
    if let StoreAddress::Durable(Place::Sqlite(path)) = &mut store {
        *path = document.folder().join(&*path);
    }
    Some(store)
}

fn holds_password(address: &str) -> bool {
    let in_query = |url: &Url| url.query_pairs().any(|(name, _)| name == "password");
    Url::parse(address).is_ok_and(|url| url.password().is_some() || in_query(&url))
}
