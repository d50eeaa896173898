//! A server's own certificate in `--cacert`. Each is marked as an authority, as by `openssl req -x509`.

use std::{fs, sync::Arc};

use axum::response::{IntoResponse, Response};
use rcgen::{BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair, date_time_ymd};
use rustls::{
    ServerConfig, SupportedProtocolVersion,
    sign::{CertifiedKey, SingleCertAndKey},
    version::{TLS12, TLS13},
};
use serde_json::json;
use tokio::net::TcpListener;

use crate::{
    network::TlsListener,
    stub::*,
    support::{Ran, a2ax, home, served::Served},
};

fn describing(common_name: &str, alt_names: &[&str]) -> CertificateParams {
    let alt_names: Vec<String> = alt_names.iter().map(|name| name.to_string()).collect();
    let mut params = CertificateParams::new(alt_names).unwrap();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, common_name);
    params
}

fn for_loopback() -> CertificateParams {
    describing("agent", &["127.0.0.1"])
}

/// An agent that is also an issuer.
fn answer(seen: &Seen) -> Response {
    match seen.uri.path() {
        "/token" => json!({"access_token": "issued"}).to_string().into_response(),
        _ => with_card(seen, |_| result(&done("private"))),
    }
}

pub struct SelfSigned {
    pub agent: Stub,
    /// The path of its certificate.
    pub pem: String,
}

impl SelfSigned {
    pub async fn valid() -> Self {
        Self::start(for_loopback()).await
    }

    async fn start(params: CertificateParams) -> Self {
        let key = KeyPair::generate().unwrap();
        Self::showing(&params.self_signed(&key).unwrap(), &key, &TLS13).await
    }

    async fn showing(
        certificate: &rcgen::Certificate,
        key: &KeyPair,
        version: &'static SupportedProtocolVersion,
    ) -> Self {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let key = provider.key_provider.load_private_key(key.serialize_der().try_into().unwrap()).unwrap();
        let shown = SingleCertAndKey::from(CertifiedKey::new(vec![certificate.der().clone()], key));
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(&[version])
            .unwrap()
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(shown));
        config.alpn_protocols = vec![b"h2".to_vec()];

        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let pem = home().join(format!("{}.pem", socket.local_addr().unwrap().port()));
        fs::write(&pem, certificate.pem()).unwrap();
        let mut agent = Stub::on(TlsListener(socket, Arc::new(config).into()), answer);
        agent.url = agent.url.replace("http:", "https:");
        Self { agent, pem: pem.display().to_string() }
    }

    async fn send(&self, flags: &[&str]) -> Ran {
        self.agent.call(&[&["send", "-o", "text", "--retries", "0", "hi"], flags].concat()).await
    }

    async fn send_trusting_it(&self) -> Ran {
        self.send(&["--cacert", &self.pem]).await
    }
}

#[tokio::test]
async fn a_self_signed_certificate_is_trusted_only_when_it_is_the_one_given() {
    let (server, namesake) = (SelfSigned::valid().await, SelfSigned::valid().await);
    server.send_trusting_it().await.exits(0).prints("private\n");
    server.send(&[]).await.exits(3).says("self-signed").says("--cacert");
    server.send(&["--cacert", &namesake.pem]).await.exits(3).says("not among the trusted ones");
}

#[tokio::test]
async fn the_server_must_hold_the_key_of_the_given_certificate() {
    let (key, other_key) = (KeyPair::generate().unwrap(), KeyPair::generate().unwrap());
    let certificate = for_loopback().self_signed(&key).unwrap();
    for version in [&TLS12, &TLS13] {
        SelfSigned::showing(&certificate, &key, version).await.send_trusting_it().await.exits(0);
        SelfSigned::showing(&certificate, &other_key, version).await.send_trusting_it().await.exits(3);
    }
}

#[tokio::test]
async fn the_name_the_dates_and_the_purpose_are_still_checked() {
    let mut expired = for_loopback();
    expired.not_after = date_time_ymd(2001, 2, 3);
    let mut early = for_loopback();
    early.not_before = date_time_ymd(3001, 2, 3);
    let mut for_clients = for_loopback();
    for_clients.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
    let cases = [
        (expired, "expired at 2001-02-03"),
        (early, "not valid yet: it starts at 3001-02-03"),
        (for_clients, "not for a server"),
        (describing("127.0.0.1", &["other.test"]), "not valid for name"),
        (describing("other.test", &[]), "-addext subjectAltName=IP:127.0.0.1"),
    ];
    for (params, why) in cases {
        let server = SelfSigned::start(params).await;
        server.send_trusting_it().await.exits(3).says(why);
        assert!(server.agent.seen().is_empty());
    }
}

#[tokio::test]
async fn the_common_name_counts_where_there_is_no_other() {
    SelfSigned::start(describing("127.0.0.1", &[])).await.send_trusting_it().await.exits(0).prints("private\n");
}

#[tokio::test]
async fn a_damaged_certificate_is_named_before_anything_is_sent() {
    let server = SelfSigned::valid().await;
    let whole = fs::read_to_string(&server.pem).unwrap();
    let mut lines: Vec<&str> = whole.lines().collect();
    lines.remove(2);
    fs::write(&server.pem, format!("{whole}{}", lines.join("\n"))).unwrap();
    server.send_trusting_it().await.exits(2).says("certificate 2 in the CA file is damaged");
}

#[tokio::test]
async fn a_hub_trusts_the_given_certificates_of_an_agent_and_its_issuer() {
    let (agent, issuer) = (SelfSigned::valid().await, SelfSigned::valid().await);
    let both = fs::read_to_string(&agent.pem).unwrap() + &fs::read_to_string(&issuer.pem).unwrap();
    let file = format!(
        r#"[agents.a]
        upstream = "{}"
        cacert = "both.pem"
        oauth = {{ client_id = "me", client_secret.file = "secret", token_url = "{}/token" }}"#,
        agent.agent.url, issuer.agent.url
    );
    for (name, text) in [("a2ax.toml", file.as_str()), ("both.pem", &both), ("secret", "hush")] {
        fs::write(home().join(name), text).unwrap();
    }
    let hub = Served::start(&home(), &["serve", "--config", home().join("a2ax.toml").to_str().unwrap()]).await;
    a2ax(&["send", "-u", &hub.url, "-o", "text", "hi"]).await.exits(0).prints("private\n");
    assert_eq!(agent.agent.seen().last().unwrap().headers["authorization"], "Bearer issued");
}
