//! What the targets share.

use std::sync::LazyLock;

use a2ax_proto::{Version, codec::Codec};
use tokio::runtime::{Builder, Runtime};

pub const CODECS: [Codec; 5] = [
    Codec::JsonRpc(Version::V1_0),
    Codec::JsonRpc(Version::V0_3),
    Codec::Rest(Version::V1_0),
    Codec::Rest(Version::V0_3),
    Codec::Grpc,
];

pub static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_current_thread().enable_time().build().expect("a runtime"));
