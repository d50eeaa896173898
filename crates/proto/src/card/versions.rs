//! How cards from 0.1 to 1.0 map to the one model, and back.

use std::collections::BTreeMap;

use serde::ser::SerializeMap;

use super::{
    AgentCapabilities, AgentCard, AgentInterface, AgentProvider, AgentSkill, SecurityRequirement, SecurityScheme,
};
use crate::{
    Binding, Fields, Json, Version,
    wire::{Dialect, Members, WriteObject, reads, reads_through},
};

#[derive(Default)]
struct CardMembers {
    name: Option<String>,
    description: String,
    supported_interfaces: Vec<AgentInterface>,
    provider: Option<AgentProvider>,
    version: Option<Json>,
    documentation_url: Option<String>,
    icon_url: Option<String>,
    capabilities: Option<AgentCapabilities>,
    security_schemes: BTreeMap<String, SecurityScheme>,
    security_requirements: Vec<SecurityRequirement>,
    default_input_modes: Vec<String>,
    default_output_modes: Vec<String>,
    skills: Option<Vec<AgentSkill>>,
    signatures: Vec<Json>,
    extra: Fields,

    url: Option<String>,
    preferred_transport: String,
    additional_interfaces: Vec<AgentInterface>,
    protocol_version: Option<Json>,
    protocol_versions: Vec<Json>,
    supports_authenticated_extended_card: bool,
    authentication: Fields,
}

reads!(CardMembers, "an agent card" {
    name: "name",
    description: "description",
    supported_interfaces: "supportedInterfaces" | "supported_interfaces",
    provider: "provider",
    version: "version",
    documentation_url: "documentationUrl" | "documentation_url",
    icon_url: "iconUrl" | "icon_url",
    capabilities: "capabilities",
    security_schemes: "securitySchemes" | "security_schemes",
    security_requirements: "securityRequirements" | "security_requirements" | "security",
    default_input_modes: "defaultInputModes" | "default_input_modes",
    default_output_modes: "defaultOutputModes" | "default_output_modes",
    skills: "skills",
    signatures: "signatures",
    url: "url",
    preferred_transport: "preferredTransport" | "preferred_transport",
    additional_interfaces: "additionalInterfaces" | "additional_interfaces",
    protocol_version: "protocolVersion" | "protocol_version",
    protocol_versions: "protocolVersions" | "protocol_versions",
    supports_authenticated_extended_card: "supportsAuthenticatedExtendedCard" | "supports_authenticated_extended_card"
        | "supportsExtendedAgentCard",
    authentication: "authentication",
    ..extra
});

impl TryFrom<CardMembers> for AgentCard {
    type Error = &'static str;

    fn try_from(mut members: CardMembers) -> Result<Self, Self::Error> {
        let supported_interfaces = members.interfaces();
        let name = members.name.ok_or("it has no name")?;
        if supported_interfaces.is_empty() && members.capabilities.is_none() && members.skills.is_none() {
            return Err("it has no address, capabilities or skills");
        }
        let mut capabilities = members.capabilities.unwrap_or_default();
        capabilities.extended_agent_card |= members.supports_authenticated_extended_card;
        capabilities.extra.remove("stateTransitionHistory");

        // 0.1 lists the names of schemes, any of which will do.
        if members.security_schemes.is_empty() {
            for name in members.authentication.parse::<Vec<String>>("schemes").unwrap_or_default() {
                if let Some(scheme) = SecurityScheme::from_01_name(&name) {
                    members.security_requirements.push(SecurityRequirement::of(&name));
                    members.security_schemes.insert(name, scheme);
                }
            }
        }
        Ok(Self {
            name,
            description: members.description,
            supported_interfaces,
            provider: members.provider,
            version: members.version.as_ref().map(version_text).unwrap_or_default(),
            documentation_url: members.documentation_url,
            icon_url: members.icon_url,
            capabilities,
            security_schemes: members.security_schemes,
            security_requirements: members.security_requirements,
            default_input_modes: members.default_input_modes,
            default_output_modes: members.default_output_modes,
            skills: members.skills.unwrap_or_default(),
            signatures: members.signatures,
            extra: members.extra,
        })
    }
}

/// Cards made from YAML give `1.0` as a number.
fn version_text(version: &Json) -> String {
    version.parse().unwrap_or_else(|_| version.to_string())
}

fn has_flat_card(claimed_version: &str) -> bool {
    Version::nearest(claimed_version).is_some_and(|version| version.features().has_flat_card)
}

impl CardMembers {
    fn interfaces(&mut self) -> Vec<AgentInterface> {
        let claimed = self.protocol_version.iter().chain(&self.protocol_versions).map(version_text).next();
        let mut listed = std::mem::take(&mut self.supported_interfaces);
        for interface in &mut listed {
            fill_in_defaults(interface, claimed.as_deref().unwrap_or("1.0"));
        }

        // Beside a 1.0 list, the old fields count only if the card claims an old version for them.
        let claims_old = claimed.as_deref().is_some_and(has_flat_card);
        if listed.is_empty() || claims_old {
            let has_main = self.url.is_some() || (listed.is_empty() && claimed.is_some());
            let main = has_main.then(|| AgentInterface {
                url: self.url.take().unwrap_or_default(),
                protocol_binding: std::mem::take(&mut self.preferred_transport),
                ..AgentInterface::default()
            });
            let key = |interface: &AgentInterface| {
                (interface.url.clone(), interface.protocol_binding.clone(), interface.version())
            };
            let mut known: std::collections::HashSet<_> = listed.iter().map(key).collect();
            for mut old in main.into_iter().chain(std::mem::take(&mut self.additional_interfaces)) {
                fill_in_defaults(&mut old, claimed.as_deref().unwrap_or("0.3"));
                if known.insert(key(&old)) {
                    listed.push(old);
                }
            }
        }
        listed
    }
}

fn fill_in_defaults(interface: &mut AgentInterface, default_version: &str) {
    let binding = if interface.protocol_binding.is_empty() { Some(Binding::JsonRpc) } else { interface.binding() };
    if let Some(binding) = binding {
        interface.protocol_binding = binding.to_string();
    }
    if interface.protocol_version.is_empty() {
        default_version.clone_into(&mut interface.protocol_version);
    }
    if let Ok(version) = interface.protocol_version.parse::<Version>() {
        interface.protocol_version = version.to_string();
    }
}

reads_through!(AgentCard, CardMembers);

/// In the 0.3 dialects a card carries the fields of both versions.
impl WriteObject for AgentCard {
    fn write_members<M: SerializeMap>(&self, out: &mut Members<M>) -> Result<(), M::Error> {
        out.required("name", &self.name)?;
        out.required("description", &self.description)?;
        out.required("version", &self.version)?;
        out.required("supportedInterfaces", &self.supported_interfaces)?;
        if out.dialect != Dialect::V1 {
            let old = self.supported_interfaces.iter().filter(|interface| has_flat_card(&interface.protocol_version));
            let old: Vec<_> = old.map(Interface03).collect();
            if let Some(Interface03(main)) = old.first() {
                out.required("protocolVersion", "0.3.0")?;
                out.required("url", &main.url)?;
                out.required("preferredTransport", &main.protocol_binding)?;
                out.required("additionalInterfaces", &old)?;
            }
            out.optional("supportsAuthenticatedExtendedCard", &self.capabilities.extended_agent_card)?;
        }
        out.optional("provider", &self.provider)?;
        out.optional("documentationUrl", &self.documentation_url)?;
        out.optional("iconUrl", &self.icon_url)?;
        out.required("capabilities", &self.capabilities)?;
        out.optional("securitySchemes", &self.security_schemes)?;
        SecurityRequirement::write_all(&self.security_requirements, out)?;
        out.required("defaultInputModes", &self.default_input_modes)?;
        out.required("defaultOutputModes", &self.default_output_modes)?;
        out.required("skills", &self.skills)?;
        out.optional("signatures", &self.signatures)?;
        out.extra(&self.extra)
    }
}

struct Interface03<'a>(&'a AgentInterface);

impl WriteObject for Interface03<'_> {
    fn write_members<M: SerializeMap>(&self, out: &mut Members<M>) -> Result<(), M::Error> {
        out.required("url", &self.0.url)?;
        out.required("transport", &self.0.protocol_binding)
    }
}

reads!(AgentSkill, "a skill" {
    id: "id",
    name: "name",
    description: "description",
    tags: "tags",
    examples: "examples",
    input_modes: "inputModes" | "input_modes",
    output_modes: "outputModes" | "output_modes",
    security_requirements: "securityRequirements" | "security_requirements" | "security",
    ..extra
});

impl WriteObject for AgentSkill {
    fn write_members<M: SerializeMap>(&self, out: &mut Members<M>) -> Result<(), M::Error> {
        out.required("id", &self.id)?;
        out.required("name", &self.name)?;
        out.required("description", &self.description)?;
        out.required("tags", &self.tags)?;
        out.optional("examples", &self.examples)?;
        out.optional("inputModes", &self.input_modes)?;
        out.optional("outputModes", &self.output_modes)?;
        SecurityRequirement::write_all(&self.security_requirements, out)?;
        out.extra(&self.extra)
    }
}
