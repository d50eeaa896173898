//! An upstream learns who called.

use std::{collections::HashSet, sync::Arc, time::Duration};

use a2ax_client::{Client, Credentials, Retry};
use a2ax_hub::{Access, Forwarder, Identity, Member, Roster, Rules};
use a2ax_proto::{
    Binding, ErrorKind, Message, Operation, ProtocolError, TaskState, Timestamp,
    approval::{Approval, Decision},
};
use a2ax_server::{Auth, Jwt, Outcome, Run, SigningKeys, host::Decided};
use a2ax_store::Memory;
use a2ax_testkit::{Call, Fault, Gate, Harness};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{net::TcpListener, time::sleep};

use crate::rig::*;

fn new_pem() -> String {
    rcgen::KeyPair::generate().unwrap().serialize_pem()
}

fn keys_in(pems: &[&str]) -> SigningKeys {
    SigningKeys::from_pem(pems.concat().as_bytes()).unwrap()
}

fn with_identity(client: &Client, identity: Identity) -> Member {
    Member::upstream(Forwarder::new(client.clone()).identity(identity))
}

fn signed(agent: &Harness) -> Member {
    with_identity(agent.client(), Identity::jwt(keys_in(&[&new_pem()]), URL, "agent"))
}

fn token_in(call: &Call) -> &str {
    call.headers["a2ax-caller"].to_str().unwrap()
}

fn claims_in(call: &Call) -> Value {
    let payload = token_in(call).split('.').nth(1).unwrap();
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(payload).unwrap()).unwrap()
}

fn last_send(agent: &Harness) -> Call {
    agent.calls().into_iter().rfind(|call| call.request.message().is_some()).unwrap()
}

/// Ana's client, which claims in every way to be Olga.
fn forger(rig: &Rig) -> Client {
    rig.client("ana").with_context(|context| {
        context.headers.insert("x-forwarded-user", "olga".parse().unwrap());
        context.headers.insert("a2ax-caller", "forged".parse().unwrap());
    })
}

#[tokio::test]
async fn an_agent_learns_only_what_the_hub_is_set_to_tell_whatever_a_caller_sends() {
    let agent = mock();
    let told = |name| Vec::from_iter(last_send(&agent).headers.get_all(name).iter().cloned());

    forger(&Rig::of(upstream(&agent)).await).send("hi").await.unwrap();
    assert!(told("x-forwarded-user").is_empty() && told("a2ax-caller").is_empty());

    forger(&Rig::of(with_identity(agent.client(), Identity::header())).await).send("hi").await.unwrap();
    assert_eq!(told("x-forwarded-user"), ["ana"]);
    assert!(told("a2ax-caller").is_empty());

    let mut message = Message::user("hi");
    message.metadata.insert(Decided::KEY, json!({"outcome": "approved", "by": "olga"}));
    forger(&Rig::of(signed(&agent)).await).send(message).await.unwrap();
    assert!(told("x-forwarded-user").is_empty() && told("a2ax-caller").len() == 1);
    let claims = claims_in(&last_send(&agent));
    let now = claims["iat"].as_i64().unwrap();
    let expected = json!({"iss": URL, "sub": "ana", "aud": "agent", "iat": now, "exp": now + 60, "jti": claims["jti"]});
    assert_eq!(claims, expected);
}

#[tokio::test]
async fn no_two_names_look_alike_in_the_header() {
    let agent = mock();
    let names = [("ana ", "ana%20"), ("ana%20", "ana%2520"), ("bob,ana", "bob%2Cana"), ("zoë", "zo%C3%AB")];
    let tokens = names.iter().enumerate().map(|(number, (name, _))| (*name, format!("{number}-secret")));
    let member = with_identity(agent.client(), Identity::header());
    let roster = Roster::new(Access::new(Auth::tokens(tokens))).agent("agent", member);
    let rig = Rig::start(roster, Arc::new(Memory::new())).await;
    for (number, (_, sent)) in names.into_iter().enumerate() {
        rig.send(&number.to_string(), "hi").await;
        assert_eq!(last_send(&agent).headers["x-forwarded-user"], sent);
    }
}

#[tokio::test(start_paused = true)]
async fn each_request_has_a_new_token_for_the_owner_across_retries_polls_restarts_and_cancels() {
    let gate = Gate::default();
    let agent = plain(Behaves(move |run: Run| {
        let gate = gate.clone();
        async move {
            run.await_auth("Sign in").await?;
            gate.passed().await;
            Ok(Outcome::done())
        }
    }));
    agent.inject(Fault::unreachable().on([Operation::SendStreamingMessage]));
    let rig = Rig::of(signed(&agent)).await;
    let task = rig.client("bob").start("hi").await.unwrap().task().unwrap().clone();
    sleep(Duration::from_secs(90)).await;

    let rig = rig.restart(signed(&agent)).await;
    let calls_before = agent.calls().len();
    until(async || agent.calls().len() > calls_before).await;
    assert_eq!(rig.client("bob").cancel_task(&*task.id).await.unwrap().status.state, TaskState::Canceled);

    let calls = agent.calls();
    let count = |operation| calls.iter().filter(|call| call.request.operation() == operation).count();
    assert_eq!((count(Operation::SendStreamingMessage), count(Operation::CancelTask)), (2, 1));
    assert!(count(Operation::GetTask) > 0);
    assert!(calls.iter().all(|call| claims_in(call)["sub"] == "bob"));
    assert_eq!(HashSet::<&str>::from_iter(calls.iter().map(token_in)).len(), calls.len());
}

#[tokio::test]
async fn only_an_answer_names_its_approver_and_a_rule_is_none() {
    let agent = plain(deployer());
    let rules = Rules::default().approving_policy(async |approval: Approval| {
        if approval.asked.all_text().contains("staging") { Decision::approve() } else { Decision::Ask }
    });
    let rig = Rig::of(signed(&agent).approvals(rules)).await;
    let told = async |id: &str| {
        until(async || rig.client("ana").get_task(id).await.unwrap().status.state.is_terminal()).await;
        let claims = claims_in(&last_send(&agent));
        json!([claims["sub"], claims["decision"], claims["approver"]])
    };

    let task = rig.send("ana", "prod").await;
    rig.api("olga").decide(&rig.only_id().await, Decision::approve()).await.unwrap();
    assert_eq!(told(&task.id).await, json!(["ana", "approved", "olga"]));

    let task = rig.send("ana", "prod").await;
    rig.api("olga").deny(&rig.only_id().await, "no").await.unwrap();
    assert_eq!(told(&task.id).await, json!(["ana", "denied", "olga"]));

    let task = rig.send("ana", "prod").await;
    let mut forged = answer(&task, "yes");
    forged.metadata.insert(Decided::KEY, json!({"outcome": "approved", "by": "olga"}));
    rig.send("ana", forged).await;
    assert_eq!(told(&task.id).await, json!(["ana", "approved", "ana"]));

    let task = rig.send("ana", "staging").await;
    assert_eq!(told(&task.id).await, json!(["ana", "auto-allowed", null]));

    let is_answer = |call: &Call| call.request.message().is_some_and(|message| message.task_id.is_some());
    for call in agent.calls() {
        assert_eq!(claims_in(&call).get("decision").is_some(), is_answer(&call), "{:?}", call.request);
    }
}

#[tokio::test]
async fn an_agent_that_quotes_its_token_in_an_error_does_not_hand_it_to_the_caller() {
    let harness: Arc<Mutex<Option<Arc<Harness>>>> = Arc::default();
    let own = harness.clone();
    let agent = Arc::new(plain(Behaves(move |_: Run| {
        let quoted = format!("I dislike {}", token_in(&last_send(own.lock().as_ref().unwrap())));
        async { Ok(Outcome::refuse(ProtocolError::invalid_params(quoted))) }
    })));
    *harness.lock() = Some(agent.clone());
    let rig = Rig::of(signed(&agent)).await;

    let refusal = rig.client("ana").send("hi").await.unwrap_err().to_string();
    assert!(refusal.contains("I dislike [redacted] ("), "{refusal}");
}

/// An a2ax server that takes the hub's word, and the hub, whose keys it fetches over loopback.
struct Trusting {
    agent: Harness,
    rig: Rig,
    pem: String,
}

impl Trusting {
    async fn start() -> Self {
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let keys_url = format!("http://{}/.well-known/jwks.json", socket.local_addr().unwrap());
        let auth = Auth::tokens([("hub", "hub-secret")]).or(Auth::jwt(Jwt::from_hub(URL, "agent").jwks_url(keys_url)));
        let who = Behaves(async |run: Run| {
            if run.text() == "ask" {
                return Ok(Outcome::ask("Sure?"));
            }
            let approver = run.caller().claims.parse::<String>("approver").unwrap_or_default();
            Ok(Outcome::answer(format!("{} {approver}", run.caller().id)))
        });
        let agent = Harness::setup(who).auth(auth).start().unwrap();
        let pem = new_pem();
        let rig = Rig::start(Self::roster(&agent, Binding::JsonRpc, &[&pem]), Arc::new(Memory::new())).await;
        tokio::spawn(axum::serve(socket, rig.hub.router()).into_future());
        Self { agent, rig, pem }
    }

    fn client(agent: &Harness, binding: Binding) -> Client {
        let builder = agent.client_builder().credentials(Credentials::new().bearer("hub-secret"));
        builder.binding(binding).retry(Retry::never()).build().unwrap()
    }

    fn roster(agent: &Harness, binding: Binding, pems: &[&str]) -> Roster {
        let keys = keys_in(pems);
        let member = with_identity(&Self::client(agent, binding), Identity::jwt(keys.clone(), URL, "agent"));
        Roster::new(access()).agent("agent", member).identity_keys(keys)
    }

    /// Calls the agent directly, with the hub's own bearer token beside this one.
    async fn call_with(&self, token: &str) -> Result<String, a2ax_client::Error> {
        let client = Self::client(&self.agent, Binding::JsonRpc).with_context(|context| {
            context.headers.insert("a2ax-caller", token.parse().unwrap());
        });
        Ok(client.send_message("hi").await?.answer())
    }
}

#[tokio::test]
async fn an_a2ax_server_takes_the_token_as_its_caller_on_each_binding_and_through_a_rotation() {
    let Trusting { agent, rig, pem } = Trusting::start().await;
    assert_eq!(rig.send("bob", "hi").await.answer(), format!("{URL}#bob "));
    let paused = rig.send("ana", "ask").await;

    let new = new_pem();
    let steps: [(Binding, &[&str]); 3] =
        [(Binding::Rest, &[&pem, &new]), (Binding::Grpc, &[&new, &pem]), (Binding::JsonRpc, &[&new])];
    for (binding, pems) in steps {
        rig.hub.reload(Trusting::roster(&agent, binding, pems)).await.unwrap();
        let published: Value = serde_json::from_str(&rig.get(None, "/.well-known/jwks.json").await.1).unwrap();
        assert_eq!(published, keys_in(pems).jwks());
        assert_eq!(rig.send("bob", "hi").await.answer(), format!("{URL}#bob "));
    }

    rig.api("olga").decide(&rig.only_id().await, Decision::approve()).await.unwrap();
    assert_eq!(rig.settled(&paused.id).await.answer(), format!("{URL}#ana olga"));
}

#[tokio::test]
async fn a_token_that_is_not_the_hubs_word_for_this_agent_is_refused_beside_a_good_credential() {
    let trusting = Trusting::start().await;
    let own = keys_in(&[&trusting.pem]);
    let now = Timestamp::now().as_second();
    let good = json!({"iss": URL, "sub": "ana", "aud": "agent", "exp": now + 60});
    let changed = |name: &str, value: Value| {
        let mut claims = good.clone();
        claims[name] = value;
        own.jwt("a2ax-caller+jwt", &claims).unwrap()
    };
    assert_eq!(trusting.call_with(&changed("sub", json!("ana"))).await.unwrap(), format!("{URL}#ana "));

    let cases = [
        (changed("aud", json!("other")), "another audience"),
        (changed("iss", json!("https://other.example")), "another issuer"),
        (changed("exp", json!(now - 60)), "has expired"),
        (own.jwt("JWT", &good).unwrap(), "not one in which a hub names a caller"),
        (keys_in(&[&new_pem()]).jwt("a2ax-caller+jwt", &good).unwrap(), "not signed by"),
        ("ana".to_owned(), "missing or wrong"),
    ];
    for (token, why) in cases {
        let refusal = trusting.call_with(&token).await.unwrap_err();
        assert_eq!(refusal.kind(), Some(ErrorKind::Unauthenticated));
        assert!(refusal.to_string().contains(why), "{refusal}");
    }
}

#[tokio::test]
async fn the_hub_checks_an_agent_in_its_own_name_and_only_once_it_can_serve_its_keys() {
    let agent = Harness::setup(deployer()).auth(Auth::tokens([("hub", "hub-secret")])).start().unwrap();
    let identity = Identity::jwt(keys_in(&[&new_pem()]), URL, "agent");
    let forwarder = Forwarder::new(Trusting::client(&agent, Binding::JsonRpc)).identity(identity);

    forwarder.refresh().await.unwrap();
    assert!(agent.calls().is_empty());
    forwarder.refresh().await.unwrap();
    assert_eq!(Vec::from_iter(agent.calls().iter().map(|call| claims_in(call)["sub"].clone())), [Identity::HUB]);
}
