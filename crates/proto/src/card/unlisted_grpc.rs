//! gRPC that a card offers without listing it.
//!
//! No entry in the list of interfaces suits every client. google-adk 2.17 refuses a whole card if
//! one address in it is not a URL, and a2a-sdk's gRPC client cannot connect to one that is. Both
//! ignore an extension that they do not know.

use super::{AgentCard, AgentExtension, AgentInterface};
use crate::{Binding, Version};

/// Declared in a card by agents that also speak gRPC 1.0 on the host and port of their first
/// interface. The parameter `tenant`, if there is one, is to be named in every gRPC request.
pub const GRPC_EXTENSION: &str = "urn:a2ax:extension:grpc:v1";

impl AgentExtension {
    /// The declaration of [`GRPC_EXTENSION`].
    pub fn unlisted_grpc(tenant: Option<&str>) -> Self {
        let mut extension = Self {
            uri: GRPC_EXTENSION.into(),
            description: Some("The host and port of the first interface also take gRPC.".into()),
            ..Self::default()
        };
        if let Some(tenant) = tenant {
            extension.params.insert("tenant", tenant);
        }
        extension
    }
}

impl AgentCard {
    /// The interface that [`GRPC_EXTENSION`] stands for. Only the scheme, host and port of its URL count.
    pub fn unlisted_grpc(&self) -> Option<AgentInterface> {
        let extension = self.capabilities.extensions.iter().find(|extension| extension.uri == GRPC_EXTENSION)?;
        let first = self.supported_interfaces.first()?;
        let mut interface = AgentInterface::new(&first.url, Binding::Grpc, Version::V1_0);
        interface.tenant = extension.params.parse("tenant");
        Some(interface)
    }
}
