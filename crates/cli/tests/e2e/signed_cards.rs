//! Cards that the real SDKs sign verify here, and ours there. `openssl` makes the keys.

use std::{fs, process::Stdio};

use a2ax_client::{CardKeys, Client, Error};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Child,
};

use crate::{
    docs::{console, page::blocks, read},
    peer::PEERS,
    support::{HUNG, Ran, a2ax, command, home, run, served::Served},
};

const P256: &str = "genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256";
const RSA: &str = "genpkey -algorithm RSA";
const ED25519: &str = "genpkey -algorithm ED25519";

/// Gives the paths of a new private key and of its public half.
async fn new_key(name: &str, how: &str) -> (String, String) {
    let script = format!("openssl {how} > {name}.key; openssl pkey -in {name}.key -pubout > {name}.pub");
    run(command("sh").current_dir(home()).args(["-ec", &script]), b"").await.exits(0);
    let path = |ending: &str| home().join(format!("{name}.{ending}")).display().to_string();
    (path("key"), path("pub"))
}

/// Every field that A2A 1.0 has for a card, with text and numbers that canonical forms get wrong.
fn full_card() -> Value {
    let oauth = |flow: &str, fields: Value| {
        let mut fields = fields;
        fields["refreshUrl"] = json!("BASE/refresh");
        fields["scopes"] = json!({"read": "Reads"});
        json!({"oauth2SecurityScheme": {"description": "d", "oauth2MetadataUrl": "BASE/meta", "flows": {flow: fields}}})
    };
    let requirements = json!([{"schemes": {"code": {"list": ["read"]}}}]);
    json!({
        "name": "Zoë's \"agent\" 😀", "description": "Line\nand\ttab \u{2028}\u{7f}", "version": "1.2.3",
        "documentationUrl": "BASE/docs", "iconUrl": "BASE/icon", "provider": {"organization": "Org", "url": "BASE/org"},
        "supportedInterfaces": [
            {"url": "BASE/", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"},
            {"url": "BASE/rest", "protocolBinding": "HTTP+JSON", "protocolVersion": "1.0"},
            {"url": "BASE/old", "protocolBinding": "JSONRPC", "protocolVersion": "0.3", "tenant": "north"},
        ],
        "capabilities": {"streaming": false, "pushNotifications": false, "extendedAgentCard": true, "extensions": [
            {"uri": "urn:a", "description": "d", "params": {"\u{fb33}": 1e21, "😀": [1.5e-7, 3, 0.1, true], "a": {"b": "c"}}},
        ]},
        "securitySchemes": {
            "key": {"apiKeySecurityScheme": {"description": "d", "location": "header", "name": "X-Key"}},
            "http": {"httpAuthSecurityScheme": {"description": "d", "scheme": "Bearer", "bearerFormat": "JWT"}},
            "oidc": {"openIdConnectSecurityScheme": {"description": "d", "openIdConnectUrl": "BASE/oidc"}},
            "tls": {"mtlsSecurityScheme": {"description": "d"}},
            "code": oauth("authorizationCode", json!({"authorizationUrl": "BASE/a", "tokenUrl": "BASE/t", "pkceRequired": true})),
            "client": oauth("clientCredentials", json!({"tokenUrl": "BASE/t"})),
            "device": oauth("deviceCode", json!({"deviceAuthorizationUrl": "BASE/d", "tokenUrl": "BASE/t"})),
            "implicit": oauth("implicit", json!({"authorizationUrl": "BASE/a"})),
            "password": oauth("password", json!({"tokenUrl": "BASE/t"})),
        },
        "securityRequirements": requirements, "defaultInputModes": ["text/plain"], "defaultOutputModes": ["text/plain"],
        "skills": [{"id": "s", "name": "S", "description": "d", "tags": ["t"], "examples": ["e"], "inputModes": ["a/b"],
            "outputModes": ["c/d"], "securityRequirements": requirements}],
    })
}

async fn signing_peer(sdk: &str, card: &Value, key: &str, algorithm: &str) -> (String, Child) {
    let mut serve = command(PEERS);
    // a2a-sdk warns of each empty field.
    serve.args(["cards", sdk, "serve", &card.to_string(), key, algorithm]).stderr(Stdio::null());
    let mut process = serve.spawn().unwrap();
    let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
    let url = tokio::time::timeout(HUNG, lines.next_line()).await.unwrap().unwrap();
    (url.unwrap_or_else(|| panic!("{sdk} did not start; try `e2e/peers/peers install {sdk}`")), process)
}

/// The JSON pointer of each scalar.
fn leaves(value: &Value, at: &str) -> Vec<String> {
    match value {
        Value::Array(items) => {
            items.iter().enumerate().flat_map(|(n, item)| leaves(item, &format!("{at}/{n}"))).collect()
        }
        Value::Object(members) => members.iter().flat_map(|(key, one)| leaves(one, &format!("{at}/{key}"))).collect(),
        _ => vec![at.to_owned()],
    }
}

/// Alters and removes each scalar in turn. Those for which `is_signed` must be refused, and the rest must have no effect.
async fn alter_each_field(url: &str, keys: &str, is_signed: impl Fn(&str) -> bool) -> usize {
    let keys = CardKeys::parse(&fs::read(keys).unwrap()).unwrap();
    let client = Client::builder(url).without_proxy().verify_cards(keys).build().unwrap();
    let covered = client.card().await.unwrap();
    let served: Value = serde_json::from_slice(&client.served_card().await.unwrap().1).unwrap();
    let mut caught = 0;
    for pointer in leaves(&served, "").into_iter().filter(|pointer| !pointer.starts_with("/signatures")) {
        let other = match served.pointer(&pointer).unwrap() {
            Value::Bool(is_on) => json!(!is_on),
            Value::Number(number) => json!(number.as_f64().unwrap() * 2.0),
            text => json!(format!("{}x", text.as_str().unwrap_or_default())),
        };
        for replacement in [other, Value::Null] {
            let mut altered = served.clone();
            *altered.pointer_mut(&pointer).unwrap() = replacement;
            match client.verify_card(altered.to_string().as_bytes()).await {
                Err(Error::UnverifiedCard(_)) => caught += 1,
                Ok(card) if !is_signed(&pointer) => assert_eq!(card, *covered, "{pointer} had an effect"),
                other => panic!("{pointer} was not caught: {other:?}"),
            }
        }
    }
    caught
}

async fn its_cards_verify_here(sdk: &str) {
    let (key, public) = new_key("peer", P256).await;
    let card = full_card();
    let (url, _peer) = signing_peer(sdk, &card, &key, "ES256").await;
    let call = async |words: &[&str]| a2ax(&[words, &["-u", &url, "--verify", &public]].concat()).await.exits(0);
    call(&["send", "-otext", "hi"]).await.prints("hi\n");
    for binding in ["jsonrpc", "rest"] {
        assert_eq!(call(&["card", "--extended", "-p", binding]).await.json()["name"], "extended");
    }
    let caught = alter_each_field(&url, &public, |pointer| card.pointer(pointer).is_some()).await;
    // @a2a-js/sdk 1.3 leaves the schemes unsigned, so they must not be used.
    let schemes = call(&["card"]).await.json()["securitySchemes"].take();
    assert_eq!(schemes.is_null(), sdk == "js10");
    let unsigned = if sdk == "js10" { leaves(&card["securitySchemes"], "").len() } else { 0 };
    assert!(caught >= 2 * (leaves(&card, "").len() - unsigned), "only {caught} were caught");

    let (_, other) = new_key("other", P256).await;
    a2ax(&["card", "-u", &url, "--verify", &other]).await.exits(1).says("signed with another key");
}

async fn its_other_algorithms_verify_here(sdk: &str) {
    let mut card = full_card();
    // The SDKs sign none of these empty values.
    card["description"] = json!("");
    card["skills"][0]["tags"] = json!([]);
    card["securityRequirements"] = json!([{"schemes": {"http": {"list": []}}}]);
    card["capabilities"]["extensions"][0] = json!({"uri": "urn:a", "required": true, "params": {"a": [null, "", {}]}});
    let p521 = P256.replace("256", "521");
    for (algorithm, how) in [("ES512", p521.as_str()), ("EdDSA", ED25519), ("RS256", RSA), ("PS384", RSA)] {
        let (key, public) = new_key(algorithm, how).await;
        let (url, _peer) = signing_peer(sdk, &card, &key, algorithm).await;
        a2ax(&["card", "-u", &url, "--verify", &public]).await.exits(0);
    }
}

async fn verify_there(sdk: &str, url: &str, publisher: &Served) -> Ran {
    let keys = format!("{}/.well-known/agent-card-keys.json", publisher.root());
    run(command(PEERS).args(["cards", sdk, "verify", url, &keys, "secret-1"]), b"").await
}

async fn our_cards_verify_there(sdk: &str) {
    // The last two are in OpenSSL's traditional formats, SEC 1 and PKCS #1.
    let mut agents = Vec::new();
    for how in [P256, ED25519, RSA, "ecparam -name secp384r1 -genkey", "genrsa -traditional"] {
        let (key, public) = new_key("ours", how).await;
        let agent = Served::start_public(&home(), &["mock", "--token", "alice=secret-1", "--sign-key", &key]).await;
        verify_there(sdk, &agent.url, &agent).await.exits(0).prints("verified a2ax mock\n");
        for keys in [public, format!("{}/.well-known/agent-card-keys.json", agent.url)] {
            a2ax(&["card", "-u", &agent.url, "--verify", &keys]).await.exits(0);
        }
        agents.push(agent);
    }
    verify_there(sdk, &agents[0].url, &agents[1]).await.exits(1).says("No valid signature");
}

/// The hub verifies the SDK's full card and signs it anew, with two keys as in a rotation.
async fn a_hub_s_cards_verify_there(sdk: &str) {
    let (peer_key, peer_public) = new_key("peer", P256).await;
    let (url, _peer) = signing_peer(sdk, &full_card(), &peer_key, "ES256").await;
    let (key, public) = new_key("hub", &format!("{P256} > next.key; openssl {P256} | cat - next.key")).await;
    let file = home().join("hub.toml");
    fs::write(&file, format!("[agents.a]\nupstream = '{url}'\nverify = '{peer_public}'")).unwrap();
    let file = file.display().to_string();
    let serve = ["serve", "--config", &file, "--store", "memory", "--token", "alice=secret-1", "--sign-key", &key];
    let hub = Served::start_public(&home(), &serve).await;
    let agent = format!("{}/agents/a/", hub.root());
    verify_there(sdk, &agent, &hub).await.exits(0).prints("verified extended\n");

    // A change to 0.3's fields spoils only the signature over all that was served. The others then count, and they
    // leave out 0.3's fields.
    let keys = CardKeys::parse(&fs::read(&public).unwrap()).unwrap();
    let client = Client::builder(&agent).without_proxy().verify_cards(keys).build().unwrap();
    let written = json!(*client.card().await.unwrap());
    assert!(alter_each_field(&agent, &public, |pointer| written.pointer(pointer).is_some()).await > 50);
}

macro_rules! with_each_sdk {
    ($($check:ident),+) => {$(
        mod $check {
            #[tokio::test]
            async fn python() {
                super::$check("pysign").await;
            }

            #[tokio::test]
            async fn javascript() {
                super::$check("js10").await;
            }
        }
    )+};
}

with_each_sdk!(
    its_cards_verify_here,
    its_other_algorithms_verify_here,
    our_cards_verify_there,
    a_hub_s_cards_verify_there
);

#[tokio::test]
async fn the_page_prints_what_it_shows() {
    let page = read("docs/signed-cards.md");
    let (keys, server) = blocks(&page, "sh")[0].split_once("a2ax ").unwrap();
    run(&mut console::shell(keys, &home()), b"").await.exits(0);
    let key = home().join("card-key.pem").display().to_string();
    let server = server.trim().replace(" --public-url http://127.0.0.1:8080", "").replace("card-key.pem", &key);
    let agent = Served::start_public(&home(), &Vec::from_iter(server.split(' '))).await;
    let examples = blocks(&page, "console");
    assert!(!examples.is_empty());
    for block in examples {
        console::check("docs/signed-cards.md", &block.replace("127.0.0.1:8080", agent.address()), &home()).await;
    }
}
