//! `a2ax.toml` as written. A value that is checked later keeps its place in the text.

use std::{
    collections::BTreeMap,
    num::{NonZeroU16, NonZeroU32, NonZeroUsize},
};

use a2ax_proto::approval::Need;
use serde::Deserialize;
use toml::{Spanned, Value};

pub type Text = Spanned<String>;
/// `{ env = "NAME" }` or `{ file = "PATH" }`. It is read by hand, since serde's errors quote what
/// they found.
pub type Secret = Spanned<Value>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct File {
    pub server: Server,
    pub tls: Option<Tls>,
    pub limits: Limits,
    pub jwt: Option<Jwt>,
    pub callers: BTreeMap<Text, Caller>,
    pub operators: BTreeMap<Text, Caller>,
    pub agents: BTreeMap<Text, Agent>,
}

#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    pub listen: Option<Text>,
    /// Text, or a secret.
    pub store: Option<Spanned<Value>>,
    pub retention: Option<Text>,
    pub public_url: Option<Text>,
    pub trust_proxies: Vec<Text>,
    pub allow_origins: Vec<Text>,
    pub allow_push_to: Vec<Text>,
    pub no_dedupe: bool,
    pub list_grpc: bool,
    pub no_auth: Option<Spanned<bool>>,
    pub log_format: Option<Text>,
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    pub cert: Text,
    pub key: Option<Text>,
}

#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub max_body: Option<NonZeroU16>,
    pub max_text: Option<NonZeroU16>,
    pub max_parts: Option<NonZeroUsize>,
    pub max_depth: Option<NonZeroUsize>,
    pub max_output: Option<NonZeroU16>,
    pub run_timeout: Option<Text>,
    pub max_runs: Option<NonZeroUsize>,
    pub max_caller_runs: Option<NonZeroUsize>,
    pub max_rate: Option<NonZeroU32>,
    pub max_connections: Option<NonZeroUsize>,
    pub heartbeat: Option<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Jwt {
    pub issuer: Text,
    pub audience: Text,
    pub jwks_url: Option<Text>,
    pub agents: Option<Vec<Text>>,
    pub operator_claims: Option<Spanned<BTreeMap<String, String>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Caller {
    /// One secret or several, as is `api_key`.
    pub token: Option<Secret>,
    pub api_key: Option<Secret>,
    pub subject: Option<Text>,
    pub agents: Option<Vec<Text>>,
    pub metrics: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Agent {
    pub max_runs: Option<NonZeroUsize>,
    pub approvals: Approvals,

    pub upstream: Option<Text>,
    pub bearer: Option<Secret>,
    pub api_key: Option<Secret>,
    pub api_key_header: Option<Text>,
    pub headers: Option<Spanned<BTreeMap<String, Secret>>>,
    pub oauth: Option<Spanned<OAuth>>,
    pub allow_hosts: Option<Spanned<Vec<String>>>,
    pub override_host: Option<Text>,
    pub cacert: Option<Text>,
    pub cert: Option<Text>,
    pub cert_key: Option<Text>,
    pub protocol: Option<Text>,
    pub a2a_version: Option<Text>,
    pub tenant: Option<Text>,
    pub session_header: Option<Text>,
    pub timeout: Option<Text>,
    pub patience: Option<Text>,
    pub stream: Option<Spanned<bool>>,

    pub command: Option<Spanned<Vec<String>>>,
    pub json_lines: Option<Spanned<bool>>,
    /// Each is text, or a secret.
    pub env: Option<Spanned<BTreeMap<String, Spanned<Value>>>>,
    pub description: Option<Text>,
    pub card: Option<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OAuth {
    pub client_id: String,
    pub client_secret: Secret,
    pub token_url: Option<String>,
    #[serde(default)]
    pub scopes: Vec<String>,
    pub audience: Option<Text>,
    pub resource: Option<Text>,
    pub auth_method: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Approvals {
    pub operator_only: Option<Spanned<bool>>,
    pub expire_after: Option<Text>,
    pub rules: Vec<Spanned<Rule>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub need: Option<Need>,
    pub question: Option<String>,
    pub contains: Option<String>,
    pub answer: Option<String>,
    pub deny: Option<String>,
}
