//! `--sign-key` and `--verify`, with a2ax at both ends. `e2e/signed_cards.rs` has the SDKs at one.

use std::fs;

use a2ax::{Client, Fleet, client::CardKeys};
use rcgen::KeyPair;
use serde_json::{Value, json};

use crate::{
    stub::{Stub, done},
    support::{
        Ran, a2ax, home, run,
        served::{Served, at_home},
    },
};

const CARD: &str = "/.well-known/agent-card.json";
const KEYS: &str = "/.well-known/agent-card-keys.json";

fn saved(name: &str, text: &str) -> String {
    let path = home().join(name);
    fs::write(&path, text).unwrap();
    path.display().to_string()
}

/// Saves `NAME.key` and `NAME.pub`, and gives their paths.
fn new_key(name: &str) -> (String, String) {
    let pair = KeyPair::generate().unwrap();
    (saved(&format!("{name}.key"), &pair.serialize_pem()), saved(&format!("{name}.pub"), &pair.public_key_pem()))
}

async fn signing_mock(key: &str) -> Served {
    Served::start_public(&home(), &["mock", "--sign-key", key]).await
}

async fn get(url: String) -> Value {
    let reply = reqwest::Client::builder().no_proxy().build().unwrap().get(url).send().await.unwrap();
    serde_json::from_str(&reply.text().await.unwrap()).unwrap()
}

/// Runs a command line in the folder of the keys.
async fn here(line: &str) -> Ran {
    run(at_home(&home(), &[]).args(line.split(' ')).current_dir(home()), b"").await
}

#[tokio::test]
async fn a_signed_card_and_its_extended_card_verify_over_every_binding_and_version() {
    let (key, public) = new_key("agent");
    let agent = signing_mock(&key).await;
    for keys in [public, format!("{}{KEYS}", agent.url)] {
        agent.call(&home(), &["send", "-otext", "hi", "--verify", &keys]).await.exits(0).prints("hi\n");
    }
    for way in ["jsonrpc", "rest", "grpc", "jsonrpc --a2a-version 0.3", "rest --a2a-version 0.3"] {
        let card = here(&format!("card --extended -u {} --verify agent.pub -p {way}", agent.url)).await.exits(0).json();
        assert_eq!(card["name"], "a2ax mock", "{way}");
        assert!(card["signatures"].is_null() && card["supportedInterfaces"].as_array().unwrap().len() == 4, "{way}");
    }
}

#[tokio::test]
async fn every_command_refuses_an_unsigned_card_and_calls_nothing() {
    let agent = Stub::answering(done("ok")).await;
    new_key("agent");
    here(&format!("agent add a {}", agent.url)).await.exits(0);
    let commands = [
        "card -a a",
        "card --extended -a a",
        "send hi -a a",
        "stream hi -a a",
        "task get t1 -a a",
        "task list -a a",
        "task cancel t1 -a a",
        "codegen --lang ts -a a",
        "doctor --send hi -a a",
        "broadcast hi --agents a",
        "chain a\thi",
    ];
    for command in commands {
        let ran = here(&format!("{command} --verify agent.pub")).await;
        let said = format!("{}{}", ran.stdout, ran.stderr);
        assert!(ran.code != 0 && said.contains("card is refused: it is not signed"), "{command}: {ran:#?}");
    }
    here("chain a\thi --verify agent.pub").await.says("a2ax chain --verify agent.pub");
    assert!(agent.seen().iter().all(|seen| seen.uri.path() == CARD));

    // The card that the registry remembers was read without these keys, and stays what it was.
    let listed = here("agent list --verify agent.pub").await.json();
    assert_eq!((&listed[0]["status"], &listed[0]["title"]), (&json!("down"), &json!("")));
    assert_eq!(here("agent list --offline").await.json()[0]["title"], "stub");
}

#[tokio::test]
async fn the_keys_hold_from_the_registry_and_a_project_s_file() {
    let (key, _) = new_key("agent");
    new_key("other");
    let agent = signing_mock(&key).await;
    for (keys, exit) in [("agent.pub", 0), ("other.pub", 1)] {
        here(&format!("agent add a {} --verify {keys}", agent.url)).await.exits(0);
        // From another folder, so that a relative path would not be found.
        a2ax(&["send", "hi", "-a", "a"]).await.exits(exit);
        let project = saved("project.toml", &format!("[agents.b]\nurl = '{}'\nverify = '{keys}'", agent.url));
        a2ax(&["send", "hi", "-a", "b", "--config", &project]).await.exits(exit);
    }
    a2ax(&["send", "hi", "-ojson", "-a", "a"]).await.says("unverified_card");
    here("send ask -otext -a a --verify agent.pub").await.exits(9).says("--verify agent.pub");
}

#[tokio::test]
async fn a_hub_serves_and_signs_only_the_upstreams_that_it_has_verified() {
    let (key, _) = new_key("agent");
    new_key("hub");
    let signed = signing_mock(&key).await;
    let unsigned = Stub::answering(done("ok")).await;
    let upstream = |name, url| format!("[agents.{name}]\nupstream = '{url}'\nverify = 'agent.pub'\npatience = '1ms'\n");
    let file =
        format!("[server]\nsign_key = 'hub.key'\n{}{}", upstream("good", &signed.url), upstream("bad", &unsigned.url));
    let file = saved("hub.toml", &file);
    let hub = Served::start_public(&home(), &["serve", "--no-auth", "--store", "memory", "--config", &file]).await;
    let call = async |line: &str, agent: &str| here(&format!("{line} -u {}/agents/{agent}", hub.root())).await;

    call("send hi -otext --verify hub.pub", "good").await.exits(0).prints("hi\n");
    call("card --extended --verify hub.pub", "good").await.exits(0);
    // The agent's own signatures are not over the hub's card, and are gone from it.
    call("card --verify agent.pub", "good").await.exits(1);
    let ours = get(format!("{}/agents/good{CARD}", hub.root())).await;
    let theirs = get(format!("{}{CARD}", signed.url)).await;
    assert!(
        theirs["signatures"]
            .as_array()
            .unwrap()
            .iter()
            .all(|one| !ours["signatures"].as_array().unwrap().contains(one))
    );

    let refused = call("send hi --retries 0 --verify hub.pub", "bad").await;
    assert!(refused.code != 0 && format!("{refused:?}").contains("cannot verify the agent's card"), "{refused:#?}");
    assert_eq!(call("card", "bad").await.json()["name"], "Unreachable agent");
    assert!(unsigned.seen().iter().all(|seen| seen.uri.path() == CARD));
}

#[tokio::test]
async fn without_keys_a_signature_is_called_unchecked_and_is_never_printed() {
    let (key, _) = new_key("agent");
    let agent = signing_mock(&key).await;
    let mut served = get(format!("{}{CARD}", agent.url)).await;
    saved("card.json", &served.to_string());
    for source in [agent.url.as_str(), "card.json"] {
        for flags in ["", " --override-host other.example"] {
            let ran = here(&format!("card -u {source}{flags}")).await.exits(0).says("was not checked");
            assert!(ran.json()["signatures"].is_null());
        }
        assert!(here(&format!("card -otext -u {source}")).await.stdout.contains("not checked"));
        assert!(here(&format!("card -otext -u {source} --verify agent.pub")).await.stdout.contains("verified;"));

        let report = here(&format!("doctor -u {source}")).await.exits(0).json();
        assert_eq!(report["signature"], "not-checked");
        assert!(report["findings"].as_array().unwrap().iter().any(|one| one["code"] == "signature_not_checked"));
        let report = here(&format!("doctor -u {source} --verify {}{KEYS}", agent.url)).await.exits(0).json();
        assert_eq!(report["signature"], "verified");
        assert!(!report.to_string().contains("unsigned_parts"));
    }
    // The forms that are left do not cover 0.3's address.
    served["url"] = json!("https://other.example");
    saved("card.json", &served.to_string());
    let report = here("doctor -u card.json --verify agent.pub").await.exits(0).stdout;
    assert!(report.contains("unsigned_parts") && !report.contains("other.example"), "{report}");

    let proxy = Stub::answering(done("ok")).await;
    let mut proxied = at_home(&home(), &["card", "-u", "card.json", "--verify", &format!("{}{KEYS}", agent.url)]);
    run(proxied.env("HTTP_PROXY", &proxy.url).current_dir(home()), b"").await.exits(0);
    assert!(proxy.seen().is_empty());

    served["description"] = json!("Altered");
    saved("card.json", &served.to_string());
    for command in ["card", "doctor", "codegen --lang ts"] {
        here(&format!("{command} -u card.json --verify agent.pub")).await.exits(1).prints("").says("altered");
    }
}

#[tokio::test]
async fn during_a_rotation_either_key_verifies_and_the_tag_follows_the_keys() {
    let (old, _) = new_key("old");
    let (new, _) = new_key("new");
    let both = [&old, &new].map(|path| fs::read_to_string(path).unwrap().replace('\n', "\r\n")).concat();
    let both = saved("both.key", &format!("\u{feff}{both}"));
    let mut tags = Vec::new();
    for (key, exits, published) in [(&old, [0, 1], 1), (&both, [0, 0], 2), (&new, [1, 0], 1), (&new, [1, 0], 1)] {
        let agent = Served::start(&home(), &["mock", "--public-url", "https://agent.example", "--sign-key", key]).await;
        for (keys, exit) in ["old.pub", "new.pub"].into_iter().zip(exits) {
            here(&format!("card -u {} --verify {keys}", agent.url)).await.exits(exit);
        }
        let jwks = get(format!("{}{KEYS}", agent.url)).await;
        assert_eq!(jwks["keys"].as_array().unwrap().len(), published);
        assert!(jwks["keys"][0]["d"].is_null());

        let request = || reqwest::Client::builder().no_proxy().build().unwrap().get(format!("{}{CARD}", agent.url));
        let tag = request().send().await.unwrap().headers()["etag"].clone();
        assert_eq!(request().header("if-none-match", &tag).send().await.unwrap().status(), 304);
        tags.push(tag);
    }
    assert!(tags[0] != tags[1] && tags[1] != tags[2] && tags[2] == tags[3], "{tags:?}");
}

#[tokio::test]
async fn a_saved_cache_does_not_get_a_card_past_a_fleet_s_keys() {
    let agent = Stub::answering(done("ok")).await;
    let client = || Client::builder(&agent.url).without_proxy();
    let trusting = Fleet::builder().client("a", client()).build().unwrap();
    trusting.card("a").await.unwrap();

    let keys = CardKeys::parse(KeyPair::generate().unwrap().public_key_pem().as_bytes()).unwrap();
    let verifying = Fleet::builder().client("a", client().verify_cards(keys)).build().unwrap();
    verifying.cache().hydrate(trusting.cache().dehydrate());
    assert!(verifying.card("a").await.unwrap_err().to_string().contains("not signed"));
}

#[tokio::test]
async fn a_wrong_setting_is_named_and_no_private_key_is_quoted() {
    let (key, _) = new_key("agent");
    let agent = Stub::answering(done("ok")).await;
    let url = &agent.url;
    let hub = format!("[server]\nsign_key = 'agent.pub'\n[agents.a]\nupstream = '{url}'\nverify = 'agent.key'");
    saved("hub.toml", &hub);
    let signing = "[server]\npublic_url = 'https://hub.example'\nsign_key = 'agent.key'";
    saved("one.toml", &format!("{signing}\n[agents.a]\nupstream = '{url}'"));
    let cases = [
        (format!("card -u {url} --verify agent.key"), "agent.key: it holds a private key"),
        (format!("card -u {url} --verify missing.pem"), "missing.pem"),
        (format!("card -u {url} --verify="), "`verify` is empty"),
        (format!("send hi --endpoint {url} --verify agent.pub"), "no card to verify"),
        ("mock --listen 127.0.0.1:0 --sign-key agent.key".into(), "add --public-url"),
        ("mock --listen 127.0.0.1:0 --sign-key agent.pub".into(), "agent.pub: it holds no unencrypted private key"),
        ("serve --check --config one.toml --identity-key agent.key".into(), "a key of its own for each"),
        ("serve --check --config hub.toml".into(), "hub.toml:2:"),
        ("serve --check --config hub.toml".into(), "hub.toml:5:"),
    ];
    let secret = fs::read_to_string(key).unwrap().lines().nth(1).unwrap().to_owned();
    for (line, said) in cases {
        assert!(!here(&line).await.exits(2).says(said).stderr.contains(&secret));
    }
    assert!(agent.seen().is_empty());
}
