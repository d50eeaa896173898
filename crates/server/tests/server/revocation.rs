//! A call that is still open gets nothing more once its credential has gone.

use std::time::Duration;

use a2ax_client::Credentials;
use a2ax_proto::{ApiKeyLocation, ErrorKind, Message, SecurityScheme, Timestamp};
use a2ax_server::{Auth, Denied, Principal, Verifier};
use a2ax_testkit::{Gate, Harness, Script};
use futures_util::StreamExt;
use http::HeaderMap;
use tokio::time::Instant;

use crate::support::*;

fn waiting_for(gate: &Gate, auth: Auth) -> Harness {
    Harness::setup(Script::new().progress("on it").wait(gate).chunk("secret")).auth(auth).start().unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_removed_token_ends_its_streams_at_once_and_no_others() {
    for codec in CODECS {
        let gate = Gate::new();
        let agent = waiting_for(&gate, alice_and_bob());
        let open = async |caller| {
            client(&agent, codec, Some(caller)).send_streaming_message(Message::user("go")).await.unwrap()
        };
        let hers = open("alice").await;
        let his = open("bob").await;
        let began = Instant::now();

        agent.server().set_auth(Auth::tokens([("alice", "rotated"), ("bob", "bob-token")])).unwrap();

        let last = hers.collect::<Vec<_>>().await.pop().unwrap().unwrap_err();
        assert!(last.to_string().contains("no longer valid"), "{codec:?}: {last}");
        assert_eq!(began.elapsed(), Duration::ZERO);
        gate.open();
        assert_eq!(outlines(his).await.pop().unwrap(), "completed");
    }
}

#[tokio::test(start_paused = true)]
async fn a_blocking_send_gets_no_answer_after_its_caller_has_lost_the_agent() {
    let gate = Gate::new();
    let agent = waiting_for(&gate, alice_and_bob());
    // This client sends again, and is then refused, which must not hide that the message has run.
    let alice = agent.client_builder().credentials(Credentials::new().bearer("alice-token")).build().unwrap();
    let revoke = async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let elsewhere = Principal::new("alice").only_agents(["other"]);
        agent.server().set_auth(Auth::tokens([(elsewhere, "alice-token")])).unwrap();
        gate.open();
    };

    let (sent, ()) = tokio::join!(alice.send_message(Message::user("go")), revoke);

    let error = sent.unwrap_err();
    assert!(error.kind() == Some(ErrorKind::Unavailable) && error.may_have_run(), "{error}");
}

/// Gives the claims of a JWT that has ten minutes left.
struct TenMinutes;

impl Verifier for TenMinutes {
    fn scheme(&self) -> SecurityScheme {
        SecurityScheme::ApiKey { location: ApiKeyLocation::Header, name: "X-Any".into(), description: None }
    }

    async fn verify(&self, _: &HeaderMap) -> Result<Principal, Denied> {
        let mut caller = Principal::new("alice");
        caller.claims.insert("exp", serde_json::json!(Timestamp::now().as_second() + 600));
        Ok(caller)
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_ends_when_its_token_would_be_refused_as_expired() {
    let agent = waiting_for(&Gate::new(), Auth::custom(TenMinutes));
    let began = Instant::now();

    let events = client(&agent, CODECS[0], None).send_streaming_message(Message::user("go")).await.unwrap();

    assert!(events.collect::<Vec<_>>().await.pop().unwrap().unwrap_err().to_string().contains("no longer valid"));
    assert!((629..=631).contains(&began.elapsed().as_secs()), "{:?}", began.elapsed());
}
