//! Against an issuer on loopback that can rotate its keys and go down. The end-to-end suite has a real one.

use std::sync::Arc;

use a2ax_server::{Auth, ConfigError, Jwt, Outcome, Server, SigningKeys};
use axum::{Router, routing::get};
use base64::{
    Engine,
    prelude::{BASE64_URL_SAFE, BASE64_URL_SAFE_NO_PAD},
};
use http::StatusCode;
use jsonwebtoken::{Algorithm, EncodingKey, Header, get_current_timestamp, jwk::Jwk};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::support::*;

struct Issuer {
    url: String,
    /// `None` while it is down.
    published: Arc<Mutex<Option<Vec<Value>>>>,
    agent: Router,
}

struct Key(&'static str, EncodingKey);

fn key(id: &'static str) -> Key {
    Key(
        id,
        EncodingKey::from_ec_der(
            &rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap().serialize_der(),
        ),
    )
}

impl Issuer {
    async fn start() -> Self {
        let socket = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (url, published) = (format!("http://{}", socket.local_addr().unwrap()), Arc::<Mutex<Option<_>>>::default());
        let configuration = json!({"issuer": url, "jwks_uri": format!("{url}/keys")}).to_string();
        let keys = published.clone();
        let keys = async move || {
            keys.lock().as_ref().map(|keys| json!({"keys": keys}).to_string()).ok_or(StatusCode::BAD_GATEWAY)
        };
        let routes =
            Router::new().route("/.well-known/openid-configuration", get(configuration)).route("/keys", get(keys));
        tokio::spawn(axum::serve(socket, routes).into_future());
        let who = agent(async |run| Ok(Outcome::answer(&*run.caller().id)));
        let agent = Server::builder(who, Auth::jwt(Jwt::new(&url, "agent"))).build().unwrap().router();
        Self { url, published, agent }
    }

    fn publish(&self, Key(id, key): &Key) {
        let mut jwk = Jwk::from_encoding_key(key, Algorithm::ES256).unwrap();
        jwk.common.key_id = Some((*id).into());
        let shared_secret =
            json!({"kty": "oct", "kid": "shared", "k": "c2VjcmV0c2VjcmV0c2VjcmV0c2VjcmV0c2VjcmV0c2VjcmV0"});
        *self.published.lock() = Some(vec![json!({"kty": "future"}), shared_secret, json!(jwk)]);
    }

    /// The caller's id, or the refusal.
    async fn call(&self, Key(id, key): &Key, changes: Value) -> String {
        let mut claims =
            json!({"iss": self.url, "aud": ["agent", "more"], "sub": "alice", "exp": get_current_timestamp() + 600});
        claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        let algorithm = if *id == "shared" { Algorithm::HS256 } else { Algorithm::ES256 };
        let token =
            jsonwebtoken::encode(&Header { kid: Some((*id).into()), ..Header::new(algorithm) }, &claims, key).unwrap();
        let answer = ask(&self.agent, "POST /", &[("authorization", &format!("Bearer {token}"))], rpc_send("hi")).await;
        let caller = answer.json["result"]["task"]["artifacts"][0]["parts"][0]["text"].as_str();
        caller.map_or_else(|| format!("{} {}", answer.status.as_u16(), answer.json["error"]["message"]), str::to_owned)
    }
}

#[tokio::test]
async fn a_token_must_be_signed_current_and_meant_for_this_server() {
    let (issuer, good) = (Issuer::start().await, key("one"));
    issuer.publish(&good);
    assert_eq!(issuer.call(&good, json!({})).await, format!("{}#alice", issuer.url));

    let now = get_current_timestamp();
    let cases = [
        (json!({"exp": now - 120}), "has expired"),
        (json!({"nbf": now + 600}), "not valid yet"),
        (json!({"aud": "other"}), "another audience"),
        (json!({"iss": "https://other.example"}), "another issuer"),
        (json!({"exp": null}), "lacks"),
        (json!({"aud": null}), "lacks"),
        (json!({"aud": null, "client_id": "other"}), "another client"),
        (json!({"aud": "other", "client_id": "agent"}), "another audience"),
        (json!({"aud": [], "client_id": "agent"}), "another audience"),
        (json!({"aud": 5, "client_id": "agent"}), "wrong type"),
        (json!({"sub": ""}), "no subject"),
    ];
    for (changes, why) in cases {
        let refusal = issuer.call(&good, changes).await;
        assert!(refusal.starts_with("401") && refusal.contains(why), "{refusal}");
    }
    for forged in [key("one"), Key("shared", EncodingKey::from_secret("secret".repeat(6).as_bytes()).unwrap())] {
        assert!(issuer.call(&forged, json!({})).await.contains("not signed by"));
    }
}

#[tokio::test]
async fn a_new_key_works_at_once_and_an_outage_stops_only_unknown_ones() {
    let (issuer, old, new) = (Issuer::start().await, key("old"), key("new"));
    issuer.publish(&old);
    let alice = issuer.call(&old, json!({})).await;

    *issuer.published.lock() = None;
    assert!(issuer.call(&new, json!({})).await.starts_with("503"));
    assert_eq!(issuer.call(&old, json!({})).await, alice);

    issuer.publish(&new);
    assert_eq!(issuer.call(&new, json!({})).await, alice);
    assert!(issuer.call(&old, json!({})).await.starts_with("401"));
}

#[tokio::test]
async fn a_token_without_an_audience_is_taken_for_its_client_id_as_cognito_needs() {
    let (issuer, good) = (Issuer::start().await, key("one"));
    issuer.publish(&good);
    let access_token = json!({"aud": null, "client_id": "agent", "token_use": "access"});
    assert_eq!(issuer.call(&good, access_token).await, format!("{}#alice", issuer.url));
}

#[tokio::test]
async fn an_issuer_that_calls_itself_otherwise_is_named_both_ways() {
    let issuer = Issuer::start().await;
    let check = async |jwt| Auth::jwt(jwt).check_issuers().await;
    let with_slash = format!("{}/", issuer.url);

    let mistake = check(Jwt::new(&with_slash, "agent")).await.unwrap_err();
    assert!(matches!(mistake, ConfigError::IssuerMismatch { .. }));
    assert!(mistake.to_string().contains(&format!("{with_slash:?}, but calls itself {:?}", issuer.url)), "{mistake}");

    check(Jwt::new(&issuer.url, "agent")).await.unwrap();
    check(Jwt::new(&with_slash, "agent").jwks_url(format!("{with_slash}keys"))).await.unwrap();
    // It has no configuration there, which is how an issuer that is down looks too.
    check(Jwt::new(format!("{with_slash}absent"), "agent")).await.unwrap();
}

#[tokio::test]
async fn an_rsa_key_works_with_padding_a_sign_byte_or_no_algorithm() {
    let pem = rcgen::KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256).unwrap().serialize_pem();
    let keys = SigningKeys::from_pem(pem.as_bytes()).unwrap();
    let jwk = keys.jwks()["keys"][0].take();
    let modulus = BASE64_URL_SAFE_NO_PAD.decode(jwk["n"].as_str().unwrap()).unwrap();
    let changes = [
        ("n", json!(BASE64_URL_SAFE.encode(&modulus))),
        ("n", json!(BASE64_URL_SAFE_NO_PAD.encode([&[0], &modulus[..]].concat()))),
        ("alg", Value::Null),
    ];
    for (member, value) in changes {
        let issuer = Issuer::start().await;
        let mut published = jwk.clone();
        published[member] = value;
        *issuer.published.lock() = Some(vec![published.clone()]);

        let claims = json!({"iss": issuer.url, "aud": "agent", "sub": "alice", "exp": get_current_timestamp() + 600});
        let bearer = format!("Bearer {}", keys.jwt("at+jwt", &claims).unwrap());
        let answer = ask(&issuer.agent, "POST /", &[("authorization", &bearer)], rpc_send("hi")).await;
        assert_eq!(answer.status, StatusCode::OK, "{published}");
    }
}
