use a2ax_proto::{ErrorKind::*, *};
use a2ax_server::{Auth, Builder, Denied, Outcome, Principal, Server, Tenants, Verifier};
use a2ax_testkit::{Harness, Mock, Script};
use axum::body::Body;
use futures_util::stream;
use http::HeaderMap;

use crate::support::*;

#[tokio::test]
async fn without_a_valid_credential_only_the_card_answers() {
    let mock = Harness::setup(Mock::default()).auth(alice_and_bob()).start().unwrap();
    for codec in CODECS {
        for caller in [None, Some("mallory")] {
            let client = client(&mock, codec, caller);
            assert_eq!(client.card().await.unwrap().security_requirements, [SecurityRequirement::of("bearer")]);
            assert_eq!(refusal(client.send_message("hi").await), Unauthenticated);
            assert_eq!(refusal(client.extended_card().await), Unauthenticated);
        }
    }
    let never_ends = Body::from_stream(stream::pending::<Result<Bytes, std::io::Error>>());
    let answer = ask(&mock.server().router(), "POST /", &[], never_ends).await;
    assert_eq!((answer.status.as_u16(), answer.headers["www-authenticate"].to_str().unwrap()), (401, "Bearer"));
}

#[tokio::test]
async fn someone_elses_task_looks_exactly_like_no_task() {
    let mock = Harness::setup(Mock::default()).auth(alice_and_bob()).start().unwrap();
    for codec in CODECS {
        let (alice, bob) = (client(&mock, codec, Some("alice")), client(&mock, codec, Some("bob")));
        let task = send(&alice, "ask").await;
        let config = PushConfig {
            id: Some("w".into()),
            task_id: Some(task.id.clone()),
            ..PushConfig::new("https://hooks.example")
        };
        alice.create_push_config(config.clone()).await.unwrap();
        let attempts = |id: &str| {
            let (hook, message) = (
                PushConfigId { task_id: id.into(), id: "w".into() },
                Message { task_id: Some(id.into()), ..Message::user("x") },
            );
            [
                Request::SendMessage(message.clone().into()),
                Request::SendStreamingMessage(message.into()),
                Request::GetTask(id.into()),
                Request::CancelTask(id.into()),
                Request::SubscribeToTask(id.into()),
                Request::CreatePushConfig(PushConfig { task_id: Some(id.into()), ..config.clone() }),
                Request::GetPushConfig(hook.clone()),
                Request::ListPushConfigs(ListPushConfigs { task_id: id.into(), ..ListPushConfigs::default() }),
                Request::DeletePushConfig(hook),
            ]
        };
        for (hers, nobodys) in attempts(&task.id).into_iter().zip(attempts("nothing")) {
            let (hers, nobodys) =
                (bob.call(Context::default(), hers).await, bob.call(Context::default(), nobodys).await);
            assert_eq!(format!("{hers:?}"), format!("{nobodys:?}"));
            assert_eq!(refusal(hers), TaskNotFound);
        }
        assert_eq!(alice.get_task(&task.id).await.unwrap(), task);
    }
    assert_eq!(client(&mock, CODECS[0], Some("bob")).list_tasks(ListTasks::default()).await.unwrap().total_size, 0);
}

#[tokio::test]
async fn two_callers_with_one_context_id_share_nothing() {
    let nosy = agent(async |run| {
        let referred = run.find_task(run.message().reference_task_ids.first().map_or("", |id| id)).await?;
        Ok(Outcome::answer(format!(
            "{} {} {}",
            run.conversation(9).await?.len(),
            referred.is_some(),
            run.context_key()
        )))
    });
    let agent = Harness::setup(nosy).auth(alice_and_bob()).start().unwrap();
    let say = async |caller, reference_task_ids| {
        let message = Message { context_id: Some("same".into()), reference_task_ids, ..Message::user("hi") };
        send(&client(&agent, CODECS[0], Some(caller)), message).await
    };
    let first = say("alice", vec![]).await;
    let key = first.answer().strip_prefix("0 false ").unwrap().to_owned();

    let bobs = say("bob", vec![first.id.clone()]).await.answer();
    assert!(bobs.starts_with("0 false ") && !bobs.contains(&key), "{bobs}");
    assert_eq!(say("alice", vec![first.id]).await.answer(), format!("1 true {key}"));
}

#[tokio::test]
async fn the_credential_reaches_neither_the_agent_nor_the_store_and_can_be_rotated() {
    let folder = tempfile::tempdir().unwrap();
    let store = a2ax_store::Sqlite::open(folder.path().join("tasks.db")).await.unwrap();
    let telling = agent(async |run| {
        Ok(Outcome::answer(format!("{:?} {:?} {:?}", run.caller(), run.trace_headers(), run.input())))
    });
    let server = Server::builder(telling, alice_and_bob()).store(store).build().unwrap();
    let headers = [("authorization", "bEARER alice-token"), ("cookie", "a=alice-token"), ("traceparent", "00-trace")];
    let task = ask(&server.router(), "POST /", &headers, rpc_send("hi")).await.json["result"]["task"].take();

    let told = task.to_string();
    assert!(told.contains("alice") && told.contains("00-trace") && !told.contains("alice-token"), "{told}");
    for file in folder.path().read_dir().unwrap() {
        assert!(!String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap()).contains("alice-token"));
    }

    server.set_auth(Auth::api_keys("X-API-Key", [("alice", "new-key")])).unwrap();
    let get = format!("GET /tasks/{}", task["id"].as_str().unwrap());
    assert_eq!(ask(&server.router(), &get, &headers, "").await.status, 401);
    assert_eq!(ask(&server.router(), &get, &[("x-api-key", "new-key")], "").await.status, 200);
}

struct ByHeader;

impl Verifier for ByHeader {
    fn scheme(&self) -> SecurityScheme {
        SecurityScheme::MutualTls { description: None }
    }

    async fn verify(&self, headers: &HeaderMap) -> Result<Principal, Denied> {
        match headers.get("x-user").ok_or(Denied::Unknown)?.to_str().unwrap() {
            "banned" => Err(Denied::Forbidden("you are banned".into())),
            "limited" => Ok(Principal::new("limited").only_agents(["a"]).only_tenants(["red"])),
            name => Ok(name.into()),
        }
    }
}

#[tokio::test]
async fn a_verifier_decides_who_may_use_which_agent_and_tenant() {
    let mut tenanted = agent(async |run| Ok(Outcome::answer(run.tenant().unwrap_or("none"))));
    tenanted.traits.tenants = Tenants::Only(vec!["red".into(), "blue".into()]);
    let builder = Builder::new(Auth::custom(ByHeader).or(alice_and_bob()));
    let router = builder.agent("a", tenanted).agent("b", Script::echo()).build().unwrap().router();
    let cases = [
        ("carol", "a", 200),
        ("carol", "a/blue", 200),
        ("carol", "a/green", 400),
        ("carol", "c", 404),
        ("", "a", 401),
        ("anonymous", "a", 401),
        ("banned", "a", 403),
        ("limited", "a/red", 200),
        ("limited", "a/blue", 403),
        ("limited", "a", 403),
        ("limited", "b", 403),
    ];
    for (user, place, status) in cases {
        let answer = ask(&router, &format!("GET /agents/{place}/tasks"), &[("x-user", user)], "").await;
        assert_eq!(answer.status, status, "{user} at {place}");
    }
}

#[tokio::test]
async fn each_agent_and_tenant_has_its_own_tasks_on_every_binding() {
    let mock = Harness::setup(Mock::default()).server(|server| server.agent("other", Script::echo())).start().unwrap();
    for (binding, _) in &CODECS[..3] {
        let other = a2ax_client::Client::builder("http://localhost/agents/other")
            .http(mock.http())
            .binding(*binding)
            .build()
            .unwrap();
        let red = mock.client_builder().binding(*binding).tenant("red").build().unwrap();
        for (own, answer) in [(other, "echo: hi"), (red, "hi")] {
            let task = send(&own, "hi").await;
            assert_eq!(own.get_task(&task.id).await.unwrap().answer(), answer);
            assert_eq!(refusal(mock.client().get_task(&task.id).await), TaskNotFound);
        }
    }
}

#[tokio::test]
async fn an_open_server_refuses_foreign_hosts_and_origins() {
    let open = || Server::builder(Mock::default(), Auth::anonymous());
    let router = open().allow_origin("https://App.example/").build().unwrap().router();
    let cases = [
        ("127.0.0.1:8080", None, 200),
        ("[::1]:8080", None, 200),
        ("localhost:8080", Some("http://localhost:8080"), 200),
        ("localhost:8080", Some("https://app.example"), 200),
        ("localhost:8080", Some("http://localhost:3000"), 403),
        ("localhost:8080", Some("null"), 403),
        ("rebound.example:8080", Some("http://rebound.example:8080"), 403),
        ("localhost.example", None, 403),
    ];
    for (host, origin, status) in cases {
        let headers = Vec::from_iter([("host", host)].into_iter().chain(origin.map(|origin| ("origin", origin))));
        assert_eq!(ask(&router, "GET /tasks", &headers, "").await.status, status, "{headers:?}");
    }

    let public = open().public_url("https://agent.example").build().unwrap().router();
    assert_eq!(ask(&public, "GET /tasks", &[("host", "agent.example")], "").await.status, 400);
    assert_eq!(ask(&public, "GET /tasks?contextId=c", &[("host", "agent.example")], "").await.status, 200);
}

#[tokio::test]
async fn preflights_pass_for_listed_origins_only() {
    let router =
        Server::builder(Mock::default(), alice_and_bob()).allow_origin("https://app.example").build().unwrap().router();
    for (origin, allowed) in [("https://app.example", true), ("https://other.example", false)] {
        let headers = [
            ("origin", origin),
            ("access-control-request-method", "POST"),
            ("access-control-request-headers", "authorization"),
        ];
        assert_eq!(
            ask(&router, "OPTIONS /", &headers, "").await.headers.contains_key("access-control-allow-origin"),
            allowed
        );
    }
}

#[tokio::test]
async fn settings_that_cannot_work_are_reported_without_their_secrets() {
    let with = |auth| Server::builder(Mock::default(), auth);
    let mistakes = [
        (with(Auth::tokens([("a", "")])), "printable"),
        (with(Auth::tokens([("", "hunter2")])), "cannot name a caller"),
        (with(Auth::tokens([("a", "hunter2"), ("b", "hunter2")])), "same secret"),
        (with(alice_and_bob().or(Auth::anonymous())), "cannot be combined"),
        (with(Auth::jwt(a2ax_server::Jwt::new("http://issuer.example", "me"))), "https"),
        (with(alice_and_bob()).allow_origin("*"), "not an origin"),
        (with(alice_and_bob()).public_url("agent.example"), "not a public URL"),
        (with(alice_and_bob()).agent("a/b", Mock::default()), "cannot name an agent"),
        (with(alice_and_bob()).limits(a2ax_server::Limits { runs: 0, ..Default::default() }), "runs must be above 0"),
    ];
    for (builder, expected) in mistakes {
        let mistake = builder.build().err().unwrap().to_string();
        assert!(mistake.contains(expected) && !mistake.contains("hunter2"), "{mistake}");
    }
}
