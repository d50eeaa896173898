//! What the client and the Postgres store share of TLS: checking the certificates that curl and psql
//! take and rustls does not, and saying why one is refused.

mod certificate;

pub use certificate::{CertificateRefusal, ServerCertificate, constrains_names};
