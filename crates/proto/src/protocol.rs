//! The two choices made at the edge: which version, over which binding.

use std::{fmt, str::FromStr};

/// A version of A2A that a2ax speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Version {
    /// A2A 0.3, also spoken to agents whose cards say 0.1 or 0.2.
    V0_3,
    /// A2A 1.0.
    V1_0,
}

/// A way to carry A2A. The order is a2ax's order of preference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Binding {
    /// JSON-RPC 2.0 over HTTP.
    JsonRpc,
    /// HTTP+JSON, also called REST.
    Rest,
    /// gRPC.
    Grpc,
}

/// A name that is none of those expected.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected {0}")]
pub struct UnknownName(pub(crate) &'static str);

impl Version {
    /// As written in the `A2A-Version` header and in cards.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::V0_3 => "0.3",
            Self::V1_0 => "1.0",
        }
    }

    /// The version in which to talk to an agent that claims `claimed`: the nearest of the same
    /// major version.
    pub fn nearest(claimed: &str) -> Option<Self> {
        match numbers(claimed).next()? {
            "0" => Some(Self::V0_3),
            "1" => Some(Self::V1_0),
            _ => None,
        }
    }
}

fn numbers(version: &str) -> impl Iterator<Item = &str> {
    version.trim().trim_start_matches(['v', 'V']).split('.')
}

impl FromStr for Version {
    type Err = UnknownName;

    /// Patch numbers do not affect compatibility and are ignored.
    fn from_str(text: &str) -> Result<Self, UnknownName> {
        let mut numbers = numbers(text);
        match (numbers.next(), numbers.next()) {
            (Some("0"), Some("3")) => Ok(Self::V0_3),
            (Some("1"), Some("0") | None) => Ok(Self::V1_0),
            _ => Err(UnknownName("1.0 or 0.3")),
        }
    }
}

impl Binding {
    /// As written in cards.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::JsonRpc => "JSONRPC",
            Self::Rest => "HTTP+JSON",
            Self::Grpc => "GRPC",
        }
    }
}

impl FromStr for Binding {
    type Err = UnknownName;

    fn from_str(text: &str) -> Result<Self, UnknownName> {
        match text.trim().to_ascii_lowercase().replace(['-', '_', '+'], "").as_str() {
            "jsonrpc" => Ok(Self::JsonRpc),
            "rest" | "httpjson" => Ok(Self::Rest),
            "grpc" => Ok(Self::Grpc),
            _ => Err(UnknownName("jsonrpc, rest or grpc")),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Display for Binding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
