//! Private authorities, client certificates and compression, over real sockets.

use std::{fs, io::Write, net::SocketAddr, sync::Arc};

use axum::response::IntoResponse;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustls::{RootCertStore, ServerConfig, server::WebPkiClientVerifier};
use tempfile::TempDir;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

use crate::{
    stub::*,
    support::{BINARY, Ran, a2ax, command, run},
};

pub struct TlsListener(pub TcpListener, pub TlsAcceptor);

impl axum::serve::Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (socket, address) = self.0.accept().await.unwrap();
            if let Ok(stream) = self.1.accept(socket).await {
                return (stream, address);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

/// An agent under a private authority. The folder holds `ca.pem`, `cert.pem` and `key.pem`, as
/// Windows would save them, joined to another file and indented.
async fn private_agent(wants_a_certificate: bool) -> (Stub, TempDir) {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(rcgen::DnType::CommonName, "test authority");
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&key, &authority).unwrap();
    let folder = tempfile::tempdir().unwrap();
    for (name, pem) in [("ca.pem", authority.pem()), ("cert.pem", certificate.pem()), ("key.pem", key.serialize_pem())]
    {
        let saved = format!("\u{feff}# joined\r\n\u{feff}{}", pem.replace('\n', " \r\n  "));
        fs::write(folder.path().join(name), saved).unwrap();
    }
    fs::write(folder.path().join("system.pem"), authority.pem()).unwrap();

    let mut roots = RootCertStore::empty();
    roots.add(authority.der().clone()).unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let clients = if wants_a_certificate {
        WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build().unwrap()
    } else {
        WebPkiClientVerifier::no_client_auth()
    };
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(clients);
    let mut config =
        config.with_single_cert(vec![certificate.der().clone()], key.serialize_der().try_into().unwrap()).unwrap();
    config.alpn_protocols = vec![b"h2".to_vec()];
    let listener = TlsListener(TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(config).into());
    let answer = |seen: &Seen| match seen.uri.path() {
        "/lf.a2a.v1.A2AService/GetTask" => {
            [("grpc-status", "5"), ("grpc-message", "reached%20over%20TLS")].into_response()
        }
        _ => with_card(seen, |_| result(&done("private"))),
    };
    let mut agent = Stub::on(listener, answer);
    agent.url = agent.url.replace("http:", "https:");
    (agent, folder)
}

async fn send(agent: &Stub, folder: &TempDir, flags: &[&str]) -> Ran {
    run(
        command(BINARY)
            .current_dir(folder)
            .args(["send", "-u", &agent.url, "-o", "text", "--retries", "0", "hi"])
            .args(flags),
        b"",
    )
    .await
}

#[tokio::test]
async fn a_private_authority_is_trusted_only_when_named() {
    let (agent, folder) = private_agent(false).await;
    send(&agent, &folder, &[]).await.exits(3).says("certificate").says("--cacert");
    send(&agent, &folder, &["--cacert", "ca.pem"]).await.exits(0).prints("private\n");
    send(&agent, &folder, &["-k"]).await.exits(0).prints("private\n");
    send(&agent, &folder, &["--cacert", "key.pem"]).await.exits(2).says("no PEM certificate");

    let grpc = ["task", "get", "t1", "-p", "grpc", "--endpoint", &agent.url, "--cacert", "ca.pem"];
    run(command(BINARY).current_dir(&folder).args(grpc), b"").await.exits(1).says("reached over TLS");
}

#[tokio::test]
async fn certificate_checking_is_turned_off_for_one_agent_only() {
    let (agent, _folder) = private_agent(false).await;
    for name in ["lax", "strict"] {
        a2ax(&["agent", "add", name, &agent.url, "--retries", "0"]).await.exits(0).says("certificate");
    }
    a2ax(&["config", "set", "agents.lax.verify_tls", "false"]).await.exits(0);
    let rows = a2ax(&["broadcast", "--all", "hi"]).await.exits(3).json();
    assert_eq!((&rows[0]["text"], &rows[1]["error"]["code"]), (&"private".into(), &"unreachable".into()));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_system_s_roots_are_trusted() {
    let (agent, folder) = private_agent(false).await;
    run(command(BINARY).env("SSL_CERT_FILE", folder.path().join("system.pem")).args(["card", "-u", &agent.url]), b"")
        .await
        .exits(0);
}

#[tokio::test]
async fn a_client_certificate_is_shown() {
    let (agent, folder) = private_agent(true).await;
    assert_ne!(send(&agent, &folder, &["--cacert", "ca.pem"]).await.code, 0);
    send(&agent, &folder, &["--cacert", "ca.pem", "--cert", "cert.pem", "--cert-key", "key.pem"])
        .await
        .exits(0)
        .prints("private\n");
    send(&agent, &folder, &["--cert", "cert.pem"]).await.exits(2).says("PEM key");
}

#[tokio::test]
async fn a_client_certificate_is_not_shown_to_a_server_that_an_agent_links_to() {
    let (other, folder) = private_agent(true).await;
    let link = format!("{}/.well-known/agent-card.json", other.url);
    let agent = Stub::answering(task("completed", serde_json::json!([{"url": link}]))).await;
    let flags =
        ["--cacert", "ca.pem", "--cert", "cert.pem", "--cert-key", "key.pem", "--retries", "0", "--save", "out"];
    send(&agent, &folder, &flags).await.exits(1).says("cannot download");
    let host = url::Url::parse(&link).unwrap().host_str().unwrap().to_owned();
    send(&agent, &folder, &[&flags[..], &["--allow-host", &host]].concat()).await.exits(0);
}

#[tokio::test]
async fn a_reply_is_counted_after_decompression() {
    let agent = Stub::agent(|seen| {
        let length = seen.json()["params"]["id"].as_str().unwrap().parse().unwrap();
        let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        write!(packed, r#"{{"result": {}{}}}"#, done("small"), " ".repeat(length)).unwrap();
        ([("content-encoding", "gzip")], packed.finish().unwrap()).into_response()
    })
    .await;
    let limits = ["--max-body", "1", "--max-output", "1", "-o", "text"];
    agent.call(&[&["task", "get", "1000"], &limits[..]].concat()).await.exits(0).prints("small\n");
    agent.call(&[&["task", "get", "4000000"], &limits[..]].concat()).await.exits(1).says("larger than the limit");
}

#[tokio::test]
async fn a_server_takes_its_certificate_and_key_as_they_were_saved() {
    let (agent, folder) = private_agent(false).await;
    let [cert, key] = ["cert.pem", "key.pem"].map(|name| folder.path().join(name).display().to_string());
    let upstream = format!("a={}", agent.url);
    a2ax(&["serve", "--check", "--upstream", &upstream, "--tls-cert", &cert, "--tls-key", &key]).await.exits(0);
}
