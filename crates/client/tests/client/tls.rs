//! `Error::tls_failure`, against real handshakes on loopback.

use std::{
    io::{self, Write},
    net::{TcpListener, TcpStream},
    sync::Arc,
    thread,
};

use a2ax_client::{
    Client, ClientBuilder, ClientCredentials, Credentials, Retry,
    net::{Tls, TlsFailure},
};
use rcgen::{Certificate, CertificateParams, ExtendedKeyUsagePurpose, KeyPair};
use rustls::{
    RootCertStore, ServerConfig, ServerConnection, crypto::aws_lc_rs, pki_types::PrivateKeyDer,
    server::WebPkiClientVerifier,
};

/// Gives the address of a server that hands one connection to `answer`. It then reads on until the
/// client hangs up, because closing with unread data would reset the connection.
fn serve_once(answer: impl FnOnce(&mut TcpStream) + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("https://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        let (mut socket, _) = listener.accept().unwrap();
        answer(&mut socket);
        io::copy(&mut socket, &mut io::sink()).ok();
    });
    address
}

/// A server with a self-signed certificate, which refuses every client for the lack of one.
struct Server {
    certificate: Certificate,
    key: KeyPair,
}

impl Server {
    fn new(name: &str, change: impl FnOnce(&mut CertificateParams)) -> Self {
        let key = KeyPair::generate().unwrap();
        let mut params = CertificateParams::new([name.to_owned()]).unwrap();
        change(&mut params);
        Self { certificate: params.self_signed(&key).unwrap(), key }
    }

    fn start(&self, protocol: &str) -> String {
        let provider = Arc::new(aws_lc_rs::default_provider());
        let mut roots = RootCertStore::empty();
        roots.add(self.certificate.der().clone()).unwrap();
        let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build().unwrap();
        let key = PrivateKeyDer::Pkcs8(self.key.serialize_der().into());
        let builder = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
        let chain = vec![self.certificate.der().clone()];
        let mut config = builder.with_client_cert_verifier(clients).with_single_cert(chain, key).unwrap();
        config.alpn_protocols.push(protocol.into());
        serve_once(move |socket| {
            ServerConnection::new(Arc::new(config)).unwrap().complete_io(socket).ok();
        })
    }

    fn trusting_client(&self, protocol: &str) -> ClientBuilder {
        let tls = Tls::default().trust(self.certificate.pem().as_bytes()).unwrap();
        Client::builder(self.start(protocol)).tls(tls)
    }
}

async fn failure_of(builder: ClientBuilder) -> Option<TlsFailure> {
    let client = builder.without_proxy().without_card().retry(Retry::never()).build().unwrap();
    client.send("x").await.unwrap_err().tls_failure()
}

#[tokio::test]
async fn what_is_wrong_with_a_certificate_is_told_apart() {
    let expired = Server::new("127.0.0.1", |params| params.not_after = rcgen::date_time_ymd(2001, 1, 1));
    let for_clients =
        Server::new("127.0.0.1", |params| params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth]);
    let cases = [
        (Server::new("other.test", |_| {}), TlsFailure::WrongName),
        (expired, TlsFailure::OutOfDate),
        (for_clients, TlsFailure::Unsuitable),
    ];
    for (server, expected) in cases {
        assert_eq!(failure_of(server.trusting_client("http/1.1")).await, Some(expected));
    }
}

#[tokio::test]
async fn an_untrusted_agent_or_issuer_is_recognized() {
    let server = Server::new("127.0.0.1", |_| {});
    assert_eq!(failure_of(Client::builder(server.start("h2"))).await, Some(TlsFailure::Untrusted));

    let issuer = server.start("h2");
    let credentials = Credentials::new().oauth2(ClientCredentials::new("id", "secret").token_url(&issuer));
    assert_eq!(failure_of(Client::builder(issuer).credentials(credentials)).await, Some(TlsFailure::Untrusted));
}

#[tokio::test]
async fn a_demand_for_a_client_certificate_is_recognized() {
    let server = Server::new("127.0.0.1", |_| {});
    for protocol in ["http/1.1", "h2"] {
        let failure = failure_of(server.trusting_client(protocol)).await;
        assert_eq!(failure, Some(TlsFailure::ClientCertificateRefused), "{protocol}");
    }
}

#[tokio::test]
async fn plain_http_is_a_tls_failure_but_a_closed_connection_is_none() {
    let plain = serve_once(|socket| socket.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").unwrap());
    assert_eq!(failure_of(Client::builder(plain)).await, Some(TlsFailure::NotTls));

    let closing = serve_once(|socket| socket.shutdown(std::net::Shutdown::Write).unwrap());
    assert_eq!(failure_of(Client::builder(closing)).await, None);
}
