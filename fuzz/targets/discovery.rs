//! Whatever a remote host's catalogue, card, 401 and issuer say, they lead neither to this machine nor a secret astray.
//!
//! The input's first line is the 401's `WWW-Authenticate`. Each other line is a reply: `PATH STATUS BODY`.
//! Those replies stand in for the whole network, so no socket is opened.
#![no_main]

use std::{
    sync::{Arc, LazyLock, Mutex},
    time::Duration,
};

use a2ax_client::{
    Client, ClientCredentials, Credentials, Retry, address,
    login::{Login, Prompt, addresses_of},
    net::{Body, Http, SendError},
};
use a2ax_fleet::discover;
use a2ax_proto::Bytes;
use futures_util::future::BoxFuture;
use http::{
    HeaderValue, StatusCode,
    header::{AUTHORIZATION, WWW_AUTHENTICATE},
};
use http_body_util::{BodyExt, Full};
use tokio::{
    runtime::{Builder, Runtime},
    time::timeout,
};
use url::Url;

const HOST: &str = "agent.example";
const AGENT: &str = "https://agent.example/agents/a";
const SECRET: &str = "the-client-secret";
/// An issuer may say for ever that the person has not confirmed yet.
const PATIENCE: Duration = Duration::from_secs(30);

/// Its clock jumps over every wait.
static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_current_thread().enable_time().start_paused(true).build().expect("a runtime"));

struct Network {
    challenge: Option<HeaderValue>,
    replies: Vec<String>,
    requests: Mutex<Vec<http::Request<Bytes>>>,
}

impl Network {
    fn new(input: &str) -> Arc<Self> {
        let mut lines = input.lines();
        let challenge = lines.next().and_then(|line| line.parse().ok());
        Arc::new(Self { challenge, replies: lines.map(str::to_owned).collect(), requests: Mutex::default() })
    }

    fn reply_at(&self, path: &str) -> Option<(StatusCode, &str)> {
        let reply = self.replies.iter().find_map(|line| line.strip_prefix(path)?.strip_prefix(' '))?;
        let (status, body) = reply.split_once(' ')?;
        Some((status.parse().ok()?, body))
    }

    fn client(self: &Arc<Self>, url: &str, credentials: Credentials) -> Client {
        let builder = Client::builder(url).credentials(credentials).retry(Retry::never());
        builder.http(self.clone()).build().expect("a client")
    }

    fn secrets_went_only_to_the_host(&self) {
        for request in self.requests.lock().expect("a lock").iter() {
            let has_secret = request.headers().contains_key(AUTHORIZATION)
                || String::from_utf8_lossy(request.body()).contains(SECRET);
            let host = request.uri().host().unwrap_or_default().trim_end_matches('.');
            assert!(!has_secret || (host == HOST && request.uri().scheme_str() == Some("https")), "{request:?}");
        }
    }
}

impl Http for Network {
    fn send(&self, request: http::Request<Bytes>) -> BoxFuture<'_, Result<http::Response<Body>, SendError>> {
        assert_is_remote(&request.uri().to_string().parse().expect("a request has a URL"));
        let otherwise = if request.method() == "GET" { StatusCode::NOT_FOUND } else { StatusCode::UNAUTHORIZED };
        let (status, body) = self.reply_at(request.uri().path()).unwrap_or((otherwise, ""));
        let body = Full::new(Bytes::from(body.to_owned())).map_err(Into::into).boxed_unsync();
        let mut reply = http::Response::new(body);
        *reply.status_mut() = status;
        reply.headers_mut().extend(self.challenge.clone().map(|challenge| (WWW_AUTHENTICATE, challenge)));
        self.requests.lock().expect("a lock").push(request);
        Box::pin(async { Ok(reply) })
    }
}

fn assert_is_remote(url: &Url) {
    assert!(matches!(url.scheme(), "http" | "https") && !address::is_local(url), "{url}");
}

async fn read_catalogue(network: Arc<Network>) {
    let host = network.client(&format!("https://{HOST}"), Credentials::new().bearer(SECRET));
    for listed in discover::catalog(&host).await.unwrap_or_default() {
        assert!(!listed.name.trim().is_empty());
        listed.address.iter().for_each(assert_is_remote);
    }
    network.secrets_went_only_to_the_host();
}

async fn call_as_an_oauth_client(network: Arc<Network>) {
    let agent = network.client(AGENT, Credentials::new().oauth2(ClientCredentials::new("id", SECRET)));
    agent.get_task("t").await.ok();
    network.secrets_went_only_to_the_host();
}

async fn sign_in(network: Arc<Network>) {
    let own_addresses = addresses_of(&AGENT.parse().expect("a URL"));
    let show = |prompt: &Prompt| {
        assert!(matches!(prompt.url.scheme(), "http" | "https"));
        let resource: Url = prompt.resource.as_ref().expect("a resource").parse().expect("the resource is a URL");
        assert_eq!(resource.host_str(), Some(HOST), "the token would be for another");
    };
    // The other flow listens on a port.
    let mut login = Login::default();
    login.device = true;
    let agent = network.client(AGENT, Credentials::new());
    let Ok(Ok(mut grant)) = timeout(PATIENCE, login.run(&agent, show)).await else { return };
    assert!(own_addresses.contains(&grant.agent) && !grant.access_token().is_empty());
    grant.renew(&*network).await.ok();
    grant.revoke(&agent).await.ok();
    for request in network.requests.lock().expect("a lock").iter() {
        let is_in_the_clear = request.uri().scheme_str() != Some("https");
        assert!(!is_in_the_clear || request.body().len() <= "{}".len(), "{request:?}");
    }
}

libfuzzer_sys::fuzz_target!(|input: &str| {
    RUNTIME.block_on(async {
        read_catalogue(Network::new(input)).await;
        call_as_an_oauth_client(Network::new(input)).await;
        sign_in(Network::new(input)).await;
    });
});
