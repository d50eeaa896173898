//! How an agent's settings are read, written and merged.

use a2ax_config::{AgentConfig, Error, Secret, SecretError};
use serde_json::{Value, json};

fn config(keys: Value) -> AgentConfig {
    serde_json::from_value(keys).unwrap()
}

#[track_caller]
fn assert_merges(first: Value, fallback: Value, expected: Value) {
    assert_eq!(json!(config(first).merge(config(fallback))), json!(config(expected)));
}

#[test]
fn both_spellings_of_a_credential_mean_the_same() {
    let cases = [
        (json!({"bearer": {"env": "A"}}), json!({"bearer_env": "A"})),
        (json!({"api_key": {"env": "A"}}), json!({"api_key_env": "A"})),
        (json!({"headers": {"X": {"env": "A"}}}), json!({"header_env": {"X": "A"}})),
        (json!({"headers": {"X": "a"}}), json!({"headers": ["X:a"]})),
        (
            json!({"oauth": {"client_id": "me", "client_secret": {"env": "A"}, "scopes": ["s"]}}),
            json!({"oauth_client_id": "me", "oauth_client_secret_env": "A", "oauth_scopes": ["s"]}),
        ),
    ];
    for (nested, flat) in cases {
        let written = json!(config(nested));
        for (key, value) in flat.as_object().unwrap() {
            assert_eq!(&written[key], value, "{key}");
        }
        assert_eq!(written, json!(config(flat)));
    }
}

#[test]
fn what_is_written_is_read_back() {
    let original =
        config(json!({"bearer": {"file": "/a"}, "headers": {"A": "a", "B": {"file": "/b"}, "C": {"env": "C"}}}));
    assert!(config(json!(original)) == original);
}

#[test]
fn an_unknown_key_and_a_credential_in_two_spellings_are_refused() {
    let cases = [
        json!({"bearre": "a"}),
        json!({"bearer": "a", "bearer_env": "A"}),
        json!({"oauth": {"client_id": "a"}, "oauth_audience": "b"}),
        json!({"bearer": {"env": "A", "file": "a"}}),
        json!({"bearer": {"command": "cat a"}}),
    ];
    for keys in cases {
        assert!(serde_json::from_value::<AgentConfig>(keys.clone()).is_err(), "{keys}");
    }
}

#[test]
fn the_first_source_wins_and_lists_add_up() {
    assert_merges(
        json!({"retries": 0, "extensions": ["a"], "cert": "mine.pem"}),
        json!({"url": "a:1", "endpoint": true, "retries": 5, "resend": true, "extensions": ["b"], "cert": "c", "cert_key": "k"}),
        json!({"url": "a:1", "endpoint": true, "retries": 0, "resend": true, "extensions": ["a", "b"], "cert": "mine.pem"}),
    );
}

#[test]
fn any_authorization_hides_every_other_kind() {
    let kinds = [
        json!({"bearer": "a"}),
        json!({"oauth_client_id": "a", "oauth_client_secret": "b", "oauth_token_url": "c"}),
        json!({"headers": ["authorization: a"]}),
    ];
    for first in &kinds {
        for fallback in &kinds {
            assert_merges(first.clone(), fallback.clone(), first.clone());
        }
        assert_merges(json!({}), first.clone(), first.clone());
    }
}

#[test]
fn a_header_hides_only_those_of_its_name() {
    assert_merges(
        json!({"headers": ["X-A: 1"]}),
        json!({"headers": ["x-a: 2", "X-B: 3"], "api_key": "k"}),
        json!({"headers": ["X-A: 1", "X-B: 3"], "api_key": "k"}),
    );
}

#[test]
fn a_client_secret_never_goes_to_another_source_s_issuer() {
    let project = json!({"oauth_client_id": "theirs", "oauth_token_url": "https://issuer.example"});
    assert_merges(json!({"oauth_client_secret": "mine"}), project.clone(), project);
}

#[test]
fn a_setting_that_makes_no_client_has_an_error_of_its_own() {
    let error = |keys: Value| config(keys).into_builder().err().unwrap();
    assert!(matches!(error(json!({})), Error::NoAgentNamed));
    assert!(matches!(error(json!({"url": "ftp://a"})), Error::Address(_)));
    assert!(matches!(error(json!({"url": "a:1", "plaintext": true})), Error::PlaintextWithoutGrpc));
    assert!(matches!(error(json!({"url": "a:1", "oauth_client_id": "me"})), Error::IncompleteOAuth));
    assert!(matches!(
        error(json!({"url": "a:1", "bearer_env": "A2AX_TEST_UNSET"})),
        Error::Secret(SecretError::UnsetVariable(_))
    ));

    let unreadable = error(json!({"url": "a:1", "cacert": "absent.pem"}));
    let cause = std::error::Error::source(&unreadable).unwrap().downcast_ref::<std::io::Error>().unwrap();
    assert_eq!(cause.kind(), std::io::ErrorKind::NotFound);
}

#[test]
fn a_secret_is_read_without_what_an_editor_adds_and_is_never_shown() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let secret = Secret::File(file.path().to_owned());
    assert!(matches!(secret.read(), Err(SecretError::EmptyFile(_))));
    std::fs::write(file.path(), "\u{feff}hush\r\n").unwrap();
    assert_eq!(secret.read().unwrap(), "hush");
    assert_eq!(format!("{:?}", Secret::Literal("hush".into())), "Literal([redacted])");
}
