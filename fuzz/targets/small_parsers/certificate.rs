//! A server's certificate passes for a host only if it spells that host out.

use std::{hint::black_box, time::Duration};

use a2ax_tls::{ServerCertificate, constrains_names};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};

pub fn check(bytes: &[u8]) {
    let der = CertificateDer::from(bytes);
    let constrains = constrains_names(&der);
    let Some(certificate) = ServerCertificate::parse(&der) else {
        assert!(constrains, "an authority that cannot be read must not vouch for every name");
        return;
    };
    let name = ServerName::try_from("agent.corp.test").expect("a name");
    if certificate.check_name(&name).is_ok() {
        let text = String::from_utf8_lossy(bytes).to_ascii_lowercase();
        assert!(text.contains("agent.corp.test") || text.contains("*.corp.test"));
    }
    let now = UnixTime::since_unix_epoch(Duration::from_secs(2_000_000_000));
    if let Err(refusal) = certificate.check_as_given(&name, now) {
        black_box(certificate.explain(refusal, &name).to_string());
    }
    certificate.public_key().ok();
}
