//! Agent cards. A card of any version reads into the 1.0 shape.

mod security;
mod unlisted_grpc;
mod versions;

use std::collections::BTreeMap;

pub use security::{ApiKeyLocation, OAuthFlow, OAuthFlows, SecurityRequirement, SecurityScheme};
pub use unlisted_grpc::GRPC_EXTENSION;

use crate::{
    Binding, Fields, Json, Version,
    wire::{Dialect, InDialect, object, serde_as_v1},
};

/// What an agent says about itself.
///
/// # Examples
///
/// ```
/// use a2ax_proto::{AgentCard, Binding, Version};
///
/// // A 0.3 card has one `url`. It reads into the 1.0 list of interfaces.
/// let card: AgentCard = serde_json::from_str(
///     r#"{"name": "Weather", "protocolVersion": "0.3.0", "url": "https://weather.example/"}"#,
/// )?;
///
/// let interface = &card.supported_interfaces[0];
/// assert_eq!(interface.url, "https://weather.example/");
/// assert_eq!(interface.binding(), Some(Binding::JsonRpc));
/// assert_eq!(interface.version(), Some(Version::V0_3));
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AgentCard {
    /// A name for people.
    pub name: String,
    /// What it is for.
    pub description: String,
    /// Where and how it can be called, its own preference first.
    pub supported_interfaces: Vec<AgentInterface>,
    /// Who runs it.
    pub provider: Option<AgentProvider>,
    /// The agent's own version, not the protocol's.
    pub version: String,
    /// Where to read more.
    pub documentation_url: Option<String>,
    /// Its icon.
    pub icon_url: Option<String>,
    /// The optional parts of A2A that it offers.
    pub capabilities: AgentCapabilities,
    /// The ways to authenticate, by name.
    pub security_schemes: BTreeMap<String, SecurityScheme>,
    /// A caller must meet one of these.
    pub security_requirements: Vec<SecurityRequirement>,
    /// The media types that it takes.
    pub default_input_modes: Vec<String>,
    /// The media types that it gives.
    pub default_output_modes: Vec<String>,
    /// What it can do.
    pub skills: Vec<AgentSkill>,
    /// Signatures over the card as it was served, which nobody has checked. They may not hold for the card as this
    /// type writes it. A card that a client has verified has none.
    pub signatures: Vec<Json>,
    /// Fields that a2ax does not know.
    pub extra: Fields,
}

/// One address of an agent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AgentInterface {
    /// A URL, or `host:port` for gRPC.
    pub url: String,
    /// `JSONRPC`, `HTTP+JSON`, `GRPC`, or a custom binding's URI.
    pub protocol_binding: String,
    /// The version of A2A that it claims, such as `1.0`.
    pub protocol_version: String,
    /// To be named in every request to this interface.
    pub tenant: Option<String>,
    /// Fields that a2ax does not know.
    pub extra: Fields,
}

/// Who runs an agent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AgentProvider {
    /// Their name.
    pub organization: String,
    /// Their site.
    pub url: String,
    /// Fields that a2ax does not know.
    pub extra: Fields,
}

/// The optional parts of A2A that an agent offers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AgentCapabilities {
    /// Streaming sends and subscriptions.
    pub streaming: bool,
    /// Webhooks.
    pub push_notifications: bool,
    /// A fuller card for authenticated callers.
    pub extended_agent_card: bool,
    /// Protocol extensions.
    pub extensions: Vec<AgentExtension>,
    /// Fields that a2ax does not know.
    pub extra: Fields,
}

/// A protocol extension that an agent offers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AgentExtension {
    /// Its identity.
    pub uri: String,
    /// How the agent uses it.
    pub description: Option<String>,
    /// Whether callers must ask for it.
    pub required: bool,
    /// Its settings.
    pub params: Fields,
    /// Fields that a2ax does not know.
    pub extra: Fields,
}

/// Something that an agent can do.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AgentSkill {
    /// Unique within the card.
    pub id: String,
    /// A name for people.
    pub name: String,
    /// What it does.
    pub description: String,
    /// Keywords.
    pub tags: Vec<String>,
    /// Prompts that it handles.
    pub examples: Vec<String>,
    /// The media types that it takes, if not the card's.
    pub input_modes: Vec<String>,
    /// The media types that it gives, if not the card's.
    pub output_modes: Vec<String>,
    /// A caller must meet one of these to use it.
    pub security_requirements: Vec<SecurityRequirement>,
    /// Fields that a2ax does not know.
    pub extra: Fields,
}

impl AgentCard {
    /// Whether it declares the extension with this URI.
    pub fn has_extension(&self, uri: &str) -> bool {
        self.capabilities.extensions.iter().any(|extension| extension.uri == uri)
    }

    /// The card with 0.3's fields beside 1.0's, so that clients of both versions can read it.
    pub fn to_json_for_all_versions(&self) -> Json {
        Json::of(&InDialect(Dialect::Rpc03, self))
    }
}

impl AgentInterface {
    /// An interface without a tenant.
    pub fn new(url: impl Into<String>, binding: Binding, version: Version) -> Self {
        Self {
            url: url.into(),
            protocol_binding: binding.to_string(),
            protocol_version: version.to_string(),
            ..Self::default()
        }
    }

    /// The binding, unless it is a custom one.
    pub fn binding(&self) -> Option<Binding> {
        self.protocol_binding.parse().ok()
    }

    /// The version in which a2ax would talk to it, if any.
    pub fn version(&self) -> Option<Version> {
        Version::nearest(&self.protocol_version)
    }
}

object!(AgentInterface, "an interface" {
    url: "url" => required,
    protocol_binding: "protocolBinding" | "protocol_binding" | "transport" => required,
    protocol_version: "protocolVersion" | "protocol_version" => required,
    tenant: "tenant",
    ..extra
});

object!(AgentProvider, "a provider" {
    organization: "organization" => required,
    url: "url" => required,
    ..extra
});

object!(AgentCapabilities, "an agent's capabilities" {
    streaming: "streaming" => required,
    push_notifications: "pushNotifications" | "push_notifications" => required,
    extended_agent_card: "extendedAgentCard" | "extended_agent_card",
    extensions: "extensions",
    ..extra
});

object!(AgentExtension, "an extension" {
    uri: "uri" => required,
    description: "description",
    required: "required",
    params: "params",
    ..extra
});

serde_as_v1!(AgentCard, AgentInterface, AgentSkill, SecurityScheme);
