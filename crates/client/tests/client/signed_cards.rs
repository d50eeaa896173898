//! Which cards a client with keys takes, and when it fetches the keys again.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use a2ax_client::{CardKeys, Client, Credentials, Error, Retry};
use a2ax_proto::signed_card::{Form, ServedCard};
use aws_lc_rs::{
    hmac,
    signature::{Ed25519KeyPair, KeyPair},
};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde_json::{Value, json};

use crate::fake::*;

const KEYS: &str = "https://agent.test/keys.json";
/// In place of a status.
const HANGS: u16 = 0;

struct Signer {
    id: &'static str,
    pair: Ed25519KeyPair,
}

impl Signer {
    fn new(id: &'static str) -> Self {
        Self { id, pair: Ed25519KeyPair::generate().unwrap() }
    }

    fn jwk(&self) -> Value {
        json!({"kty": "OKP", "crv": "Ed25519", "kid": self.id, "x": URL_SAFE_NO_PAD.encode(self.pair.public_key())})
    }

    fn jwks(&self) -> Value {
        json!({"keys": [self.jwk()]})
    }

    fn keys(&self) -> CardKeys {
        CardKeys::parse(self.jwks().to_string().as_bytes()).unwrap()
    }

    fn sign(&self, card: Value, form: Form) -> Value {
        self.sign_under(json!({"alg": "EdDSA", "kid": self.id}), card, form)
    }

    fn sign_under(&self, header: Value, card: Value, form: Form) -> Value {
        signed(header, card, form, |input| self.pair.sign(input).as_ref().to_vec())
    }
}

fn signed(header: Value, mut card: Value, form: Form, sign: impl Fn(&[u8]) -> Vec<u8>) -> Value {
    let payload = ServedCard::read(card.to_string().as_bytes()).unwrap().payload(form).encoded();
    let protected = URL_SAFE_NO_PAD.encode(header.to_string());
    let signature = URL_SAFE_NO_PAD.encode(sign(format!("{protected}.{payload}").as_bytes()));
    let mut all = card["signatures"].as_array().cloned().unwrap_or_default();
    all.push(json!({"protected": protected, "signature": signature}));
    card["signatures"] = all.into();
    card
}

fn with(mut card: Value, key: &str, value: Value) -> Value {
    card[key] = value;
    card
}

/// A card whose three payloads all differ.
fn own_card() -> Value {
    with(with(card(false), "skills", json!([])), "x-own", json!(1))
}

fn verifying(fake: &Arc<Fake>, keys: CardKeys) -> Client {
    fake.at(AGENT).verify_cards(keys).retry(Retry::never()).build().unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_card_in_each_form_is_taken_and_nothing_is_sent_on_an_altered_one() {
    let signer = Signer::new("k1");
    for form in [Form::Raw, Form::Spec, Form::Sdk] {
        let good = signer.sign(own_card(), form);
        let fake = Fake::agent(good.clone(), |_| result(task("completed", &["ok"])));
        assert_eq!(verifying(&fake, signer.keys()).send("hi").await.unwrap().answer(), "ok", "{form:?}");

        let fake = Fake::agent(with(good, "name", json!("other")), |_| unreachable!());
        let error = verifying(&fake, signer.keys()).send("hi").await.unwrap_err();
        assert_eq!(error.to_string(), r#"the agent's card is refused: it was altered after the key "k1" signed it"#);
        assert!(!error.may_have_run());
    }
}

#[tokio::test(start_paused = true)]
async fn what_a_signature_does_not_cover_is_not_used() {
    let signer = Signer::new("k1");
    for form in [Form::Spec, Form::Sdk] {
        let mut served = signer.sign(own_card(), form);
        served["protocolVersion"] = json!("0.3.0");
        served["url"] = json!("https://other.test/");
        served["additionalInterfaces"] = json!([{"url": "https://other.test/", "transport": "HTTP+JSON"}]);
        served["authentication"] = json!({"schemes": ["Basic"]});
        served["supportsAuthenticatedExtendedCard"] = json!(true);
        served["supported_interfaces"] = json!([{"url": "https://other.test/", "protocolBinding": "JSONRPC"}]);
        served["supportedInterfaces"][0]["transport"] = json!("GRPC");
        let fake = Fake::agent(served, |_| Answer::NoConnection);
        let client = verifying(&fake, signer.keys());

        assert_eq!(*client.card().await.unwrap(), serde_json::from_str(&card(false).to_string()).unwrap());
        client.send("hi").await.unwrap_err();
        assert_eq!(Vec::from_iter(fake.calls().into_iter().map(|call| call.url)), ["https://agent.test/rpc"]);
    }
}

#[tokio::test(start_paused = true)]
async fn schemes_that_were_signed_must_stay_and_those_that_were_not_are_dropped() {
    let signer = Signer::new("k1");
    let schemes = |url: &str| json!({"sso": {"openIdConnectSecurityScheme": {"openIdConnectUrl": url}}});
    let secured = with(own_card(), "securitySchemes", schemes("https://issuer.test"));
    let read = async |served| verifying(&Fake::agent(served, |_| unreachable!()), signer.keys()).card().await;

    let signed = signer.sign(secured.clone(), Form::Sdk);
    assert_eq!(read(signed.clone()).await.unwrap().security_schemes.len(), 1);
    for other in [schemes("https://other.test"), Value::Null] {
        read(with(signed.clone(), "securitySchemes", other)).await.unwrap_err();
    }
    assert!(read(signer.sign(secured, Form::SdkWithoutSchemes)).await.unwrap().security_schemes.is_empty());
}

#[tokio::test(start_paused = true)]
async fn the_signature_that_covers_the_most_counts() {
    let signer = Signer::new("k1");
    let by_a_stranger = Signer::new("k2").sign(own_card(), Form::Raw);
    let narrow = signer.sign(by_a_stranger, Form::Sdk);
    let both = signer.sign(narrow.clone(), Form::Raw);
    for (served, has_own_field) in [(narrow, false), (both, true)] {
        let card = verifying(&Fake::agent(served, |_| unreachable!()), signer.keys()).card().await.unwrap();
        assert_eq!((card.extra.get("x-own").is_some(), card.signatures.len()), (has_own_field, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_card_chooses_neither_its_key_nor_a_weak_algorithm() {
    let signer = Signer::new("k1");
    let stranger = Signer::new("k2");
    let own_root = |id: &str| json!({"alg": "EdDSA", "kid": id, "jku": KEYS, "x5u": KEYS, "jwk": stranger.jwk()});
    let public_as_secret = hmac::Key::new(hmac::HMAC_SHA256, signer.pair.public_key().as_ref());
    let mac = |input: &[u8]| hmac::sign(&public_as_secret, input).as_ref().to_vec();
    let cases = [
        (own_card(), "it is not signed"),
        (with(own_card(), "signatures", json!([{"protected": "?"}, 7])), "not a valid JWS"),
        (stranger.sign_under(own_root("k2"), own_card(), Form::Raw), r#"the key "k2", which is not among"#),
        (stranger.sign_under(own_root("k1"), own_card(), Form::Raw), "altered"),
        (signed(json!({"alg": "none"}), own_card(), Form::Raw, |_| Vec::new()), r#"algorithm "none""#),
        (signed(json!({"alg": "HS256", "kid": "k1"}), own_card(), Form::Raw, mac), r#"algorithm "HS256""#),
        (signer.sign_under(json!({"alg": "ES256", "kid": "k1"}), own_card(), Form::Raw), "not among"),
        (signer.sign_under(json!({"alg": "EdDSA", "crit": ["exp"]}), own_card(), Form::Raw), "`crit`"),
    ];
    for (served, why) in cases {
        let fake = Fake::agent(served, |_| unreachable!());
        let error = verifying(&fake, signer.keys()).card().await.unwrap_err();
        assert!(matches!(&error, Error::UnverifiedCard(said) if said.contains(why)), "{why}: {error}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_extended_card_is_verified_too() {
    let signer = Signer::new("k1");
    let good = signer.sign(with(own_card(), "name", json!("more")), Form::Raw);
    let replies = [good.clone(), with(good, "x-own", json!(2)), own_card()];
    let fake = Fake::script(signer.sign(own_card(), Form::Raw), replies.map(|it| ("GetExtendedAgentCard", result(it))));
    let client = verifying(&fake, signer.keys());
    assert_eq!(client.extended_card().await.unwrap().name, "more");
    assert!(client.extended_card().await.unwrap_err().to_string().contains("altered"));
    assert!(client.extended_card().await.unwrap_err().to_string().contains("not signed"));
}

/// What an agent and the publisher of its keys serve at the moment. The card's `ETag` is its name.
struct Site {
    card: Value,
    keys: (u16, Value),
}

fn site(card: Value, keys: Value) -> (Arc<Mutex<Site>>, Arc<Fake>, Client) {
    let site = Arc::new(Mutex::new(Site { card, keys: (200, keys) }));
    let served = site.clone();
    let fake = Fake::new(move |seen| {
        let Site { card, keys } = &*served.lock().unwrap();
        let tag = card["name"].to_string();
        match seen.url.as_str() {
            KEYS if keys.0 == HANGS => reply(200, "").after(3600),
            KEYS => reply(keys.0, &keys.1).with("location", "https://other.test/"),
            "https://agent.test/rpc" => result(task("completed", &["ok"])),
            _ if seen.header("if-none-match") == Some(&tag) => reply(304, ""),
            _ => reply(200, card).with("etag", &tag),
        }
    });
    let builder = fake.at(AGENT).credentials(Credentials::new().bearer("hush")).retry(Retry::never());
    let client = builder.verify_cards(CardKeys::at(KEYS).unwrap()).build().unwrap();
    (site, fake, client)
}

#[tokio::test(start_paused = true)]
async fn published_keys_are_fetched_without_credentials_and_again_for_a_new_key() {
    let old = Signer::new("old");
    let new = Signer::new("new");
    let (site, fake, client) = site(old.sign(own_card(), Form::Raw), old.jwks());
    client.card().await.unwrap();
    client.refresh_card().await.unwrap();
    assert_eq!(fake.calls().len(), 1);

    let card = new.sign(with(own_card(), "name", json!("next")), Form::Raw);
    *site.lock().unwrap() = Site { card, keys: (200, new.jwks()) };
    assert_eq!(client.refresh_card().await.unwrap().name, "next");
    assert_eq!(fake.calls().len(), 2);
    assert!(fake.calls().iter().all(|call| call.url == KEYS && call.header("authorization").is_none()));
}

#[tokio::test(start_paused = true)]
async fn a_cached_card_is_dropped_once_its_key_is_withdrawn() {
    let signer = Signer::new("old");
    let (site, _, client) = site(signer.sign(own_card(), Form::Raw), signer.jwks());
    client.send("hi").await.unwrap();

    site.lock().unwrap().keys = (200, Signer::new("new").jwks());
    tokio::time::advance(Duration::from_secs(301)).await;
    assert!(matches!(client.card().await, Err(Error::UnverifiedCard(_))));
    assert!(matches!(client.send("hi").await, Err(Error::UnverifiedCard(_))));
}

#[tokio::test(start_paused = true)]
async fn known_keys_outlast_an_outage_of_their_publisher_for_a_day() {
    let signer = Signer::new("k1");
    let (site, _, client) = site(signer.sign(own_card(), Form::Raw), signer.jwks());
    client.card().await.unwrap();

    site.lock().unwrap().keys.0 = HANGS;
    tokio::time::advance(Duration::from_secs(301)).await;
    client.card().await.unwrap();
    site.lock().unwrap().keys.0 = 503;
    tokio::time::advance(Duration::from_secs(23 * 3600)).await;
    client.card().await.unwrap();
    tokio::time::advance(Duration::from_secs(3600)).await;
    assert!(matches!(client.card().await, Err(Error::CardKeys { transient: true, .. })));
}

#[tokio::test(start_paused = true)]
async fn keys_that_are_gone_or_redirected_verify_nothing() {
    let signer = Signer::new("k1");
    for status in [404, 302] {
        let (site, fake, client) = site(signer.sign(own_card(), Form::Raw), signer.jwks());
        client.card().await.unwrap();
        site.lock().unwrap().keys.0 = status;
        tokio::time::advance(Duration::from_secs(301)).await;
        assert!(matches!(client.card().await, Err(Error::CardKeys { transient: false, .. })));
        assert!(fake.calls().iter().all(|call| call.url == KEYS));
    }
}

#[tokio::test(start_paused = true)]
async fn a_card_that_is_signed_anew_for_each_request_is_still_public() {
    let signer = Signer::new("k1");
    let keys = signer.keys();
    let mut count = 0;
    let fake = Fake::new(move |_| {
        count += 1;
        reply(200, signer.sign_under(json!({"alg": "EdDSA", "n": count}), own_card(), Form::Sdk))
    });
    let client = fake.at(AGENT).credentials(Credentials::new().bearer("hush")).verify_cards(keys).build().unwrap();
    client.card().await.unwrap();
    assert!(client.card_is_public().await.unwrap());
}

#[test]
fn only_public_keys_for_signatures_are_taken() {
    let jwk = Signer::new("k1").jwk();
    let secret = json!({"kty": "oct", "k": "aHVzaA"});
    let pair = rcgen::KeyPair::generate().unwrap();
    let certificate = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap().cert.pem();
    for good in [jwk.to_string(), json!({"keys": [secret, 7, jwk]}).to_string(), pair.public_key_pem()] {
        CardKeys::parse(format!("\u{feff} {}\r\n", good.replace('\n', " \r\n")).as_bytes()).unwrap();
    }
    let cases = [
        (String::new(), "holds no EC"),
        (secret.to_string(), "holds no EC"),
        (with(jwk.clone(), "use", json!("enc")).to_string(), "holds no EC"),
        (with(jwk.clone(), "key_ops", json!(["wrapKey"])).to_string(), "holds no EC"),
        (with(jwk.clone(), "crv", json!("X25519")).to_string(), "holds no EC"),
        (with(jwk.clone(), "d", json!("aHVzaA")).to_string(), "a private key"),
        (pair.serialize_pem(), "a private key"),
        (certificate, "a certificate"),
        (pair.public_key_pem().replace("-----END", ""), "damaged"),
        ("{\n\"keys\": [,".into(), "line 2"),
        (json!({"keys": vec![jwk; 65]}).to_string(), "more than 64"),
        (" ".repeat(CardKeys::MAX_BYTES + 1), "larger than 1 MiB"),
    ];
    for (text, why) in cases {
        let error = CardKeys::parse(text.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(why), "{why}: {error}");
    }
}

#[test]
fn settings_under_which_verifying_proves_nothing_are_refused() {
    for address in ["http://keys.test/k", "http://localhost.keys.test/k", "https://u:p@keys.test/k", "file:///k"] {
        assert!(matches!(CardKeys::at(address), Err(Error::Setting(_))), "{address}");
    }
    let builder = || Client::builder(AGENT).verify_cards(CardKeys::at(KEYS).unwrap());
    assert!(builder().without_card().build().unwrap_err().to_string().contains("no card to verify"));
    let unchecked = a2ax_client::net::Tls::default().unchecked();
    assert!(builder().tls(unchecked).build().unwrap_err().to_string().contains("give them as a file"));
}
