//! A connection setting has the same effect as a flag, in the registry, in a project's file and in a hub's file.

use std::{
    fs,
    sync::atomic::{AtomicUsize, Ordering},
};

use a2ax_config::{ProjectFile, Registry};
use axum::{http::StatusCode, response::IntoResponse};
use serde_json::{Value, json};

use crate::{
    certificates::SelfSigned,
    stub::*,
    support::{BINARY, Ran, a2ax, command, home, run, served::Served},
};

#[derive(Clone, Copy, Debug)]
enum Place {
    Flags,
    Registry,
    Project,
    Hub,
}

const PLACES: [Place; 4] = [Place::Flags, Place::Registry, Place::Project, Place::Hub];

fn saved(name: &str, text: &str) -> String {
    let path = home().join(name);
    fs::write(&path, text).unwrap();
    path.display().to_string()
}

fn with_secret(line: &str) -> tokio::process::Command {
    let mut a2ax = command(BINARY);
    a2ax.env("SECRET", "hush").args(shlex::split(line).unwrap());
    a2ax
}

impl Place {
    /// Sends to the agent with some settings, which are given both as `flags` and as `keys`.
    async fn send(self, url: &str, flags: &str, keys: &str) -> Ran {
        let line = match self {
            Self::Flags => format!("send -otext hi -u {url} {flags}"),
            Self::Registry => {
                run(&mut with_secret(&format!("agent add a {url} --replace {flags}")), b"").await.exits(0);
                "send -otext hi -a a".into()
            }
            Self::Project => {
                let file = saved("project.toml", &format!("[agents.a]\nurl = '{url}'\n{keys}"));
                format!("send -otext hi -a a --config '{file}'")
            }
            Self::Hub => {
                let file = saved("hub.toml", &format!("[agents.a]\nupstream = '{url}'\npatience = '1ms'\n{keys}"));
                let serve = format!("serve --listen 127.0.0.1:0 --store memory --config '{file}'");
                let hub = Served::spawn(&mut with_secret(&serve)).await;
                return hub.call(&home(), &["send", "-otext", "--retries", "0", "hi"]).await;
            }
        };
        run(&mut with_secret(&line), b"").await
    }
}

fn last_call(agent: &Stub) -> Seen {
    agent.seen().into_iter().rfind(|seen| !seen.body.is_empty()).unwrap()
}

#[tokio::test]
async fn what_is_set_reaches_the_agent_from_each_place() {
    let flags = "--tenant north --extension urn:a --session-header X-Session --bearer hush --api-key hush \
                 --api-key-header X-Key -H 'X-Own: hush'";
    let common = "tenant = 'north'\nextensions = ['urn:a']\nsession_header = 'X-Session'\napi_key_header = 'X-Key'";
    let spellings = [
        "bearer.env = 'SECRET'\napi_key.env = 'SECRET'\nheaders.X-Own.env = 'SECRET'",
        "bearer_env = 'SECRET'\napi_key_env = 'SECRET'\nheader_env.X-Own = 'SECRET'",
    ];
    for place in PLACES {
        for secrets in spellings {
            let agent = Stub::answering(done("ok")).await;
            place.send(&agent.url, flags, &format!("{common}\n{secrets}")).await.prints("ok\n");
            let call = last_call(&agent);
            assert_eq!(call.json()["params"]["tenant"], "north", "{place:?}");
            assert!(call.headers.contains_key("x-session"), "{place:?}");
            let expected =
                [("a2a-extensions", "urn:a"), ("authorization", "Bearer hush"), ("x-key", "hush"), ("x-own", "hush")];
            for (name, value) in expected {
                assert_eq!(call.headers.get(name).map(|sent| sent.to_str().unwrap()), Some(value), "{place:?} {name}");
            }
        }
    }
}

#[tokio::test]
async fn the_version_and_the_host_are_pinned_from_each_place() {
    for place in PLACES {
        let card = Stub::answering(done("from the card's host")).await;
        let agent = Stub::answering(done("ok")).await;
        let host = agent.url.trim_start_matches("http://");
        let flags = format!("--override-host {host} -p jsonrpc --a2a-version 0.3");
        let keys = format!("override_host = '{host}'\nprotocol = 'jsonrpc'\na2a_version = '0.3'");
        place.send(&card.url, &flags, &keys).await.prints("ok\n");
        assert_eq!(last_call(&agent).json()["method"], "message/stream", "{place:?}");
    }
}

#[tokio::test]
async fn a_send_is_repeated_as_each_place_says() {
    const FAILURES: usize = 4;
    for place in PLACES {
        let calls = AtomicUsize::new(0);
        let agent = Stub::agent(move |_| match calls.fetch_add(1, Ordering::Relaxed) {
            ..FAILURES => (StatusCode::BAD_GATEWAY, [("retry-after", "0")]).into_response(),
            _ => result(&done("ok")),
        })
        .await;
        // By default a send is not repeated after a 502, and nothing is repeated more than three times.
        place.send(&agent.url, "--resend --retries 4", "resend = true\nretries = 4").await.prints("ok\n");
    }
}

#[tokio::test]
async fn the_size_limits_hold_from_each_place() {
    let stream = [task("working", json!([])), chunk("a", &"x".repeat(2 << 20), false), status("completed", "")];
    let agent = Stub::agent(move |_| events(&stream)).await;
    for place in PLACES {
        place.send(&agent.url, "", "").await.exits(0);
        for (flags, keys) in [("--max-body 1", "max_body = 1"), ("--max-output 1", "max_output = 1")] {
            let ran = place.send(&agent.url, flags, keys).await;
            assert_ne!(ran.code, 0, "{place:?} {keys}");
            assert!(ran.stderr.contains("larger than the limit of 1 MiB"), "{place:?} {keys}: {}", ran.stderr);
        }
    }
}

#[tokio::test]
async fn a_certificate_is_trusted_from_each_place() {
    let SelfSigned { agent, pem } = SelfSigned::valid().await;
    for place in PLACES {
        place.send(&agent.url, &format!("--cacert '{pem}'"), &format!("cacert = '{pem}'")).await.prints("private\n");
        place.send(&agent.url, "-k", "verify_tls = false").await.prints("private\n");
    }
}

#[tokio::test]
async fn grpc_without_tls_is_spoken_from_each_place() {
    let agent = Served::start(&home(), &["mock", "--list-grpc"]).await;
    for place in PLACES {
        place.send(agent.address(), "-p grpc --plaintext", "protocol = 'grpc'\nplaintext = true").await.prints("hi\n");
    }
}

/// A setting that is added without a flag leaves a null in the registry, which fails this test.
#[tokio::test]
async fn every_setting_has_a_flag_that_means_the_same_as_its_key() {
    let agent = Stub::answering(done("ok")).await;
    let url = &agent.url;
    let host = url.trim_start_matches("http://");
    let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let cert = saved("cert.pem", &identity.cert.pem());
    let key = saved("key.pem", &identity.signing_key.serialize_pem());
    let add = format!(
        "agent add a {url} --override-host {host} -p grpc --plaintext --a2a-version 1.0 --tenant t --extension urn:a \
         --session-header X-S --timeout 7s --retries 1 --card-ttl 9s --resend --max-body 2 --max-output 3 -k \
         --cacert '{cert}' --cert '{cert}' --cert-key '{key}' --api-key-env SECRET --api-key-header X-K \
         --header-env 'X-H: SECRET' --oauth-client-id me --oauth-client-secret-env SECRET --oauth-token-url {url} \
         --oauth-scope s --oauth-audience a --oauth-resource urn:r --oauth-auth-method post --allow-host h"
    );
    run(&mut with_secret(&add), b"").await.exits(0);
    let keys = format!(
        "[agents.a]\nurl = '{url}'\noverride_host = '{host}'\nprotocol = 'grpc'\nplaintext = true\na2a_version = '1.0'
         tenant = 't'\nextensions = ['urn:a']\nsession_header = 'X-S'\ntimeout = 7\nretries = 1\ncard_ttl = '9s'
         resend = true\nmax_body = 2\nmax_output = 3\nverify_tls = false\ncacert = 'cert.pem'\ncert = 'cert.pem'
         cert_key = 'key.pem'\napi_key.env = 'SECRET'\napi_key_header = 'X-K'\nheaders.X-H.env = 'SECRET'
         allow_hosts = ['h']\n[agents.a.oauth]\nclient_id = 'me'\nclient_secret.env = 'SECRET'\ntoken_url = '{url}'
         scopes = ['s']\naudience = 'a'\nresource = 'urn:r'\nauth_method = 'post'"
    );
    let project = ProjectFile::parse(&keys, &home().join("project.toml")).unwrap();
    let registry: Registry = serde_json::from_str(&fs::read_to_string(home().join("agents.json")).unwrap()).unwrap();
    let stored = json!(registry.agents[0].config);
    assert_eq!(stored, json!(project.agents["a"]));

    let unset = stored.as_object().unwrap().iter().filter(|(_, value)| value.is_null()).map(|(key, _)| key);
    let alternatives = ["api_key", "bearer", "bearer_env", "oauth_client_secret"];
    assert_eq!(Vec::from_iter(unset), alternatives);
}

#[tokio::test]
async fn a_file_for_the_other_command_says_so() {
    let hub = saved("hub.toml", "[agents.a]\nupstream = '127.0.0.1:1'");
    a2ax(&["agent", "list", "--config", &hub]).await.exits(2).says("is a hub's file").says("a2ax serve --config");
    let project = saved("project.toml", "[agents.a]\nurl = '127.0.0.1:1'");
    a2ax(&["serve", "--check", "--config", &project]).await.exits(2).says("is a project's file");
}

#[tokio::test]
async fn the_binary_prints_each_file_s_schema() {
    let schemas: [(&str, Value); 2] =
        [("project", a2ax_config::schema::project()), ("hub", a2ax_config::schema::hub())];
    for (file, schema) in schemas {
        assert_eq!(a2ax(&["config", "schema", file]).await.exits(0).json(), schema);
    }
}
