//! The versions of A2A, and the one table of how they differ.

use std::{fmt, str::FromStr};

use crate::{UnknownName, wire::Dialect};

/// A version of A2A that a2ax speaks. To act on a difference between versions, ask [`Version::features`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Version {
    /// A2A 0.3, also spoken to agents whose cards say 0.1 or 0.2.
    V0_3,
    /// A2A 1.0.
    V1_0,
}

/// How a [`Version`] differs from the others.
///
/// Ask for the feature rather than comparing versions. A comparison would silently treat a future
/// version like one of today's, whereas each version has to fill in this table.
///
/// # Examples
///
/// ```
/// use a2ax_proto::Version;
///
/// let version: Version = "0.3".parse()?;
/// assert!(!version.features().has_tenants);
/// # Ok::<(), a2ax_proto::UnknownName>(())
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub struct Features {
    /// Whether a request can name a tenant.
    pub has_tenants: bool,
    /// Whether a2ax speaks it over gRPC.
    pub has_grpc: bool,
    /// The HTTP header that lists extensions, in lower case.
    pub extensions_header: &'static str,
    /// Whether a subscription's first event is promised to be the whole task.
    pub subscriptions_open_with_task: bool,
    /// Whether every stream ends at the task's first pause.
    pub streams_end_at_pauses: bool,
    /// Whether a task comes with all of its history when the request gives no length.
    pub history_is_whole_by_default: bool,
    /// Whether a push config that the caller did not name goes by its task's id.
    pub push_config_id_defaults_to_task_id: bool,
    /// The version to try when an agent turns out not to speak this one.
    pub fallback: Version,
    /// Whether a card gives its address in `url` and `preferredTransport`, rather than in a list.
    pub(crate) has_flat_card: bool,
    /// What every HTTP+JSON path starts with, after any tenant.
    pub(crate) rest_prefix: &'static str,
    pub(crate) rpc_dialect: Dialect,
    pub(crate) rest_dialect: Dialect,
}

impl Version {
    /// Every version, newest first.
    pub const ALL: [Self; 2] = [Self::V1_0, Self::V0_3];

    /// How this version differs from the others.
    pub const fn features(self) -> &'static Features {
        match self {
            Self::V1_0 => &Features {
                has_tenants: true,
                has_grpc: true,
                extensions_header: "a2a-extensions",
                subscriptions_open_with_task: true,
                streams_end_at_pauses: false,
                history_is_whole_by_default: true,
                push_config_id_defaults_to_task_id: false,
                fallback: Self::V0_3,
                has_flat_card: false,
                rest_prefix: "",
                rpc_dialect: Dialect::V1,
                rest_dialect: Dialect::V1,
            },
            Self::V0_3 => &Features {
                has_tenants: false,
                has_grpc: false,
                extensions_header: "x-a2a-extensions",
                subscriptions_open_with_task: false,
                streams_end_at_pauses: true,
                history_is_whole_by_default: false,
                push_config_id_defaults_to_task_id: true,
                fallback: Self::V1_0,
                has_flat_card: true,
                rest_prefix: "/v1",
                rpc_dialect: Dialect::Rpc03,
                rest_dialect: Dialect::Rest03,
            },
        }
    }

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

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
