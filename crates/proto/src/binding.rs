//! The bindings that carry A2A.

use std::{fmt, str::FromStr};

use crate::UnknownName;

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

impl fmt::Display for Binding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
