//! How to reach one agent: the settings that flags and every file have in common.

pub(crate) mod as_text;
mod aws;
mod builder;
mod card_keys;
mod credentials;
mod keys;

use std::path::{self, Path, PathBuf};

use a2ax_proto::{Binding, Version};
pub use aws::AwsConfig;
#[cfg(feature = "hub")]
pub(crate) use builder::mebibytes;
pub(crate) use credentials::SecretSlot;
pub use credentials::{CredentialsConfig, Header, OAuthConfig};
pub(crate) use keys::CredentialKeys;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Period;

/// How to reach one agent. A setting that is absent is left to the next source, or to the client's default.
///
/// It is read from any serde format with the keys of a project's file. The registry stores it, so a key
/// keeps its name and its meaning.
///
/// # Examples
///
/// ```
/// use a2ax_config::AgentConfig;
///
/// let stored: AgentConfig = serde_json::from_str(r#"{"url": "agent.example:8443", "retries": 5, "tenant": "a"}"#)?;
/// let mut typed = AgentConfig::default();
/// typed.retries = Some(0);
///
/// let config = typed.merge(stored);
/// assert_eq!((config.retries, config.tenant.as_deref()), (Some(0), Some("a")));
/// let client = config.into_builder()?.build()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
// The fields' doc comments are also the manual's and the schema's descriptions of these keys.
// A key that was added after version 0.1.0 is written only when it is set, since that version refuses unknown keys.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(description = "How to reach one agent.")]
#[non_exhaustive]
pub struct AgentConfig {
    /// The agent's base URL, an endpoint, its card's URL, or `host:port`.
    #[schemars(extend("default" = null))]
    pub url: String,
    /// Whether `url` is the endpoint itself, so that no card is looked for.
    pub endpoint: bool,
    /// The `HOST[:PORT]` to call in place of the one in the card.
    pub override_host: Option<String>,
    /// The binding to use. Without it, the card decides.
    #[serde(with = "as_text")]
    #[schemars(with = "Option<String>", extend("enum" = ["jsonrpc", "rest", "grpc"]))]
    pub protocol: Option<Binding>,
    /// The version of A2A to use. Without it, the card decides.
    #[serde(with = "as_text")]
    #[schemars(with = "Option<String>", extend("enum" = ["1.0", "0.3"]))]
    pub a2a_version: Option<Version>,
    /// The tenant to name in every call, in place of the one in the card.
    pub tenant: Option<String>,
    /// The URIs of the extensions to ask for.
    pub extensions: Vec<String>,
    /// The header that gives each conversation a session of its own. Well-known hosts need no setting.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_header: Option<String>,
    /// The public keys that the agent's card must be signed with: a JWKS or PEM, as a file or an `https` address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verify: Option<String>,

    /// The bound on connecting and on each short call, never on a stream or a long task. Zero is no bound.
    #[schemars(extend("default" = crate::Settings::DEFAULT.timeout))]
    pub timeout: Option<Period>,
    /// How often a failed call is repeated when that is safe.
    #[schemars(extend("default" = crate::Settings::DEFAULT.retries))]
    pub retries: Option<u32>,
    /// How long the agent's card stays fresh. Zero fetches it every time.
    #[schemars(extend("default" = crate::Settings::DEFAULT.card_ttl))]
    pub card_ttl: Option<Period>,
    /// Whether to also repeat a send that may have arrived. The agent may then run it twice.
    pub resend: bool,
    /// The most MiB in a request, a reply or an event. An upstream's default is the hub's own limit.
    #[schemars(extend("default" = a2ax_client::Limits::default().max_body >> 20))]
    pub max_body: Option<u16>,
    /// The most MiB in a task's output. An upstream's default is the hub's own limit.
    #[schemars(extend("default" = a2ax_client::Limits::default().max_output >> 20))]
    pub max_output: Option<u16>,

    /// Whether to check the agent's certificate. Without the check, anyone on the path can read the traffic.
    #[schemars(extend("default" = true))]
    pub verify_tls: Option<bool>,
    /// Whether to speak gRPC without TLS. It needs `protocol = "grpc"`.
    pub plaintext: bool,
    /// A PEM file of more certificates to trust: an authority's, or the agent's own.
    pub cacert: Option<PathBuf>,
    /// A PEM file with the client certificate to show.
    pub cert: Option<PathBuf>,
    /// A PEM file with the client certificate's key, if that is not in `cert`.
    pub cert_key: Option<PathBuf>,

    /// The credentials, whose keys stand beside the others.
    #[serde(flatten)]
    #[schemars(with = "CredentialKeys")]
    pub credentials: CredentialsConfig,
}

impl AgentConfig {
    /// The agent at this address, with no other setting.
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), ..Self::default() }
    }

    /// Fills in what this leaves open from `fallback`. Lists add up, and a switch is on if either has it on.
    /// [`CredentialsConfig::merge`] has the rule for credentials.
    #[must_use]
    pub fn merge(self, fallback: Self) -> Self {
        let has_url = !self.url.is_empty();
        let has_cert = self.cert.is_some();
        Self {
            url: if has_url { self.url } else { fallback.url },
            endpoint: if has_url { self.endpoint } else { fallback.endpoint },
            override_host: self.override_host.or(fallback.override_host),
            protocol: self.protocol.or(fallback.protocol),
            a2a_version: self.a2a_version.or(fallback.a2a_version),
            tenant: self.tenant.or(fallback.tenant),
            extensions: [self.extensions, fallback.extensions].concat(),
            session_header: self.session_header.or(fallback.session_header),
            verify: self.verify.or(fallback.verify),
            timeout: self.timeout.or(fallback.timeout),
            retries: self.retries.or(fallback.retries),
            card_ttl: self.card_ttl.or(fallback.card_ttl),
            resend: self.resend || fallback.resend,
            max_body: self.max_body.or(fallback.max_body),
            max_output: self.max_output.or(fallback.max_output),
            verify_tls: self.verify_tls.or(fallback.verify_tls),
            plaintext: self.plaintext || fallback.plaintext,
            cacert: self.cacert.or(fallback.cacert),
            cert: self.cert.or(fallback.cert),
            cert_key: if has_cert { self.cert_key } else { fallback.cert_key },
            credentials: self.credentials.merge(fallback.credentials),
        }
    }

    /// The file that `url` names, if it is the path of a card and not an address.
    pub fn card_file(&self) -> Option<&Path> {
        let address = self.url.trim();
        let path = Path::new(address);
        let is_a_file = (path.exists() && (!path.is_dir() || address.contains('/')))
            || address.starts_with(['.', '/'])
            || (address.ends_with(".json") && !address.contains(['/', ':']));
        if is_a_file && !self.endpoint { Some(path) } else { None }
    }

    /// The kinds of credential that it has, such as `bearer ($TOKEN)`, without their values.
    pub fn credential_kinds(&self) -> Vec<String> {
        let mut kinds = self.credentials.kinds();
        if self.cert.is_some() {
            kinds.push("certificate".into());
        }
        kinds
    }

    /// Makes every relative path start from this folder.
    pub(crate) fn rebase(&mut self, folder: &Path) {
        for path in [&mut self.cacert, &mut self.cert, &mut self.cert_key].into_iter().flatten() {
            *path = folder.join(&*path);
        }
        if let Some(path) = self.verify_file() {
            self.verify = Some(folder.join(path).display().to_string());
        }
        for (_, secret) in self.credentials.secrets_mut() {
            secret.rebase(folder);
        }
    }

    /// Makes every path absolute, so that it means the same from any working folder.
    pub(crate) fn make_paths_absolute(&mut self) {
        if let Ok(folder) = path::absolute(".") {
            self.rebase(&folder);
        }
    }
}
