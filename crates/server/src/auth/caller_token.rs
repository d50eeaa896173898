//! What a hub and the servers behind it agree on about the token that names a caller.

use http::HeaderName;

/// The header that carries it.
pub const HEADER: HeaderName = HeaderName::from_static("a2ax-caller");
/// Its `typ`, which keeps any other JWT from passing for one.
pub const TYPE: &str = "a2ax-caller+jwt";
/// Where below its public URL a hub publishes the keys.
pub const KEYS_PATH: &str = "/.well-known/jwks.json";
