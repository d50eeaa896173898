//! Every route, as nobody, as another caller and as an operator. The tasks are Ana's.

use std::sync::Arc;

use a2ax_client::{
    Credentials,
    net::{self, Http, SendError},
};
use a2ax_hub::{Access, Member, Roster};
use a2ax_proto::{
    Bytes, CancelTask, Content, Context, ErrorKind, GetTask, ListPushConfigs, ListTasks, Message, Part, PushConfig,
    PushConfigId, Reply, Request, Response, Role, Service, Task, TaskState, Version, codec::Codec,
};
use a2ax_server::{Auth, Outcome, Principal, Run};
use a2ax_store::Memory;
use a2ax_testkit::{Harness, Mock};
use axum::{Router, body::Body};
use futures_util::{StreamExt, future::BoxFuture};
use http_body_util::BodyExt;
use serde_json::json;
use tokio::sync::Notify;
use tower::ServiceExt;

use crate::rig::*;

/// Nobody, a wrong token, a caller who may not use the agent, another caller, and the operator.
const VISITORS: [Option<&str>; 5] = [None, Some("eve"), Some("nina"), Some("bob"), Some("olga")];
/// In Ana's message, her file and the question that she is asked.
const PRIVATE: &str = "for-ana-alone";

fn asking() -> Member {
    Member::local(Behaves(async |run: Run| {
        Ok(if run.is_follow_up() { Outcome::done() } else { Outcome::ask(PRIVATE) })
    }))
}

async fn paused_task(rig: &Rig) -> Task {
    let file = Part::from(Content::Raw(PRIVATE.into()));
    rig.send("ana", Message::new(Role::User, [Part::text(PRIVATE), file])).await
}

/// The status, the headers and the first piece of the body, which for a stream is its first event.
async fn visit(router: Router, who: Option<&str>, request: http::request::Builder, body: Vec<u8>) -> (u16, String) {
    let request = match who {
        Some(who) => request.header("authorization", format!("Bearer {who}-secret")),
        None => request,
    };
    let (head, mut body) = router.oneshot(request.body(Body::from(body)).unwrap()).await.unwrap().into_parts();
    let first = body.frame().await.and_then(|frame| frame.unwrap().into_data().ok()).unwrap_or_default();
    (head.status.as_u16(), format!("{:?} {}", head.headers, String::from_utf8_lossy(&first)))
}

fn operations(task: &Task) -> [Request; 11] {
    let id = || task.id.clone();
    let hook = || PushConfigId { task_id: id(), id: "hook".into() };
    [
        Request::SendMessage(answer(task, "mine now").into()),
        Request::SendStreamingMessage(answer(task, "mine now").into()),
        Request::GetTask(GetTask { id: id(), history_length: None }),
        Request::ListTasks(ListTasks { context_id: Some(task.context_id.clone()), ..ListTasks::default() }),
        Request::CancelTask(CancelTask { id: id(), metadata: Default::default() }),
        Request::SubscribeToTask(id()),
        Request::CreatePushConfig(PushConfig { task_id: Some(id()), ..PushConfig::new("https://hook.example") }),
        Request::GetPushConfig(hook()),
        Request::ListPushConfigs(ListPushConfigs { task_id: id(), ..ListPushConfigs::default() }),
        Request::DeletePushConfig(hook()),
        Request::GetExtendedAgentCard,
    ]
}

#[tokio::test(start_paused = true)]
async fn on_every_binding_nobody_else_reaches_a_task_not_even_an_operator() {
    let rig = Rig::of(asking()).await;
    let task = paused_task(&rig).await;
    let hook = PushConfig {
        id: Some("hook".into()),
        task_id: Some(task.id.clone()),
        ..PushConfig::new("https://hook.example")
    };
    rig.client("ana").create_push_config(hook.clone()).await.unwrap();

    let json =
        [Version::V1_0, Version::V0_3].into_iter().flat_map(|version| [Codec::JsonRpc(version), Codec::Rest(version)]);
    for codec in json.chain([Codec::Grpc]) {
        for (who, path) in VISITORS.into_iter().flat_map(|who| [(who, ""), (who, "/agents/agent")]) {
            let builder = rig.builder(who.unwrap_or_default(), path).binding(codec.binding()).version(codec.version());
            let client = if who.is_some() { builder } else { builder.credentials(Credentials::new()) }.build().unwrap();
            for request in operations(&task) {
                let expected = match (who, &request) {
                    (_, Request::ListTasks(_)) if codec.version() == Version::V0_3 => continue,
                    (None | Some("eve"), _) => Some(ErrorKind::Unauthenticated),
                    (Some("nina"), _) => Some(ErrorKind::PermissionDenied),
                    (_, Request::ListTasks(_)) => None,
                    (_, Request::GetExtendedAgentCard) => Some(ErrorKind::UnsupportedOperation),
                    _ => Some(ErrorKind::TaskNotFound),
                };
                let case = format!("{} as {who:?} over {codec} at {path:?}", request.operation());
                let refusal = match client.call(Context::default(), request).await {
                    Ok(Reply::Single(Response::Tasks(page))) if page.tasks.is_empty() => None,
                    Ok(Reply::Single(response)) => panic!("{case} gave {response:?}"),
                    Ok(Reply::Stream(mut events)) => Some(events.next().await.unwrap().expect_err(&case)),
                    Err(error) => Some(error),
                };
                assert_eq!(refusal.map(|error| error.kind().expect(&case)), expected, "{case}");
            }
        }
    }
    let ana = rig.client("ana");
    assert_eq!(ana.get_task(task.id.clone()).await.unwrap(), task);
    let hooks = ana.list_push_configs(ListPushConfigs { task_id: task.id, ..ListPushConfigs::default() });
    assert_eq!(hooks.await.unwrap().configs, [hook]);
}

#[tokio::test(start_paused = true)]
async fn the_hubs_own_routes_show_a_task_only_to_an_operator() {
    const OPEN: [u16; 5] = [200; 5];
    const CALLERS: [u16; 5] = [401, 401, 200, 200, 200];
    const OPERATORS: [u16; 5] = [401, 401, 403, 403, 200];
    const HIDDEN: [u16; 5] = [401, 401, 404, 404, 200];
    let feed = |topic| json!({ "topics": [topic] }).to_string();
    let answer = json!({"messageId": "m", "taskId": "TASK", "parts": [{"text": "mine now"}]}).to_string();
    // The route, its body, the status for each visitor, and whether the operator gets Ana's words.
    let routes = [
        ("GET /.well-known/agent-card.json", String::new(), OPEN, false),
        ("GET /agents/agent/.well-known/agent.json", String::new(), OPEN, false),
        ("GET /healthz", String::new(), OPEN, false),
        ("GET /livez", String::new(), OPEN, false),
        ("GET /readyz", String::new(), OPEN, false),
        ("GET /dashboard", String::new(), [307; 5], false),
        ("GET /dashboard/", String::new(), OPEN, false),
        ("GET /dashboard/app.js", String::new(), OPEN, false),
        ("GET /dashboard/..%2Fa2ax.toml", String::new(), [404; 5], false),
        ("GET /metrics", String::new(), OPERATORS, false),
        ("GET /api/agents", String::new(), CALLERS, false),
        ("GET /api/audit", String::new(), OPERATORS, false),
        ("GET /api/approvals", String::new(), CALLERS, true),
        ("POST /api/approvals/PAUSE/approve", String::new(), HIDDEN, false),
        ("POST /api/approvals/PAUSE/deny", String::new(), HIDDEN, false),
        ("POST /api/agents/agent/messages", answer, [401, 401, 403, 404, 404], false),
        ("POST /api/agents/agent/tasks/TASK/cancel", String::new(), [401, 401, 404, 404, 204], false),
        ("POST /api/agents/agent/tasks/TASK/retry", String::new(), [401, 401, 404, 404, 403], false),
        ("GET /api/agents/agent/tasks/TASK/files/messages/0/1", String::new(), HIDDEN, true),
        ("POST /api/feed", feed(json!({"kind": "session"})), CALLERS, false),
        ("POST /api/feed", feed(json!({"kind": "agents"})), CALLERS, false),
        ("POST /api/feed", feed(json!({"kind": "board"})), CALLERS, true),
        ("POST /api/feed", feed(json!({"kind": "task", "agent": "agent", "taskId": "TASK"})), CALLERS, true),
        ("POST /api/feed", feed(json!({"kind": "approvals"})), CALLERS, true),
        ("POST /api/feed", feed(json!({"kind": "audit"})), CALLERS, false),
        ("POST /api/feed", feed(json!({"kind": "timeline"})), CALLERS, false),
    ];
    for (route, body, statuses, operator_reads) in routes {
        let rig = Rig::of(asking()).await;
        let task = paused_task(&rig).await;
        let pause = rig.api("ana").approvals().await.unwrap().remove(0).approval.id;
        let filled = |text: &str| text.replace("TASK", &task.id).replace("PAUSE", &pause);
        let (method, path) = route.split_once(' ').unwrap();
        for (who, expected) in VISITORS.into_iter().zip(statuses) {
            assert_eq!(rig.client("ana").get_task(task.id.clone()).await.unwrap(), task, "{route} before {who:?}");
            let request = http::Request::builder().method(method).uri(filled(path));
            let (status, shown) = visit(rig.hub.router(), who, request, filled(&body).into()).await;
            let reads = operator_reads && who == Some("olga");
            assert_eq!((status, shown.contains(PRIVATE)), (expected, reads), "{route} {body} as {who:?}: {shown:.500}");
            assert!(!shown.contains("-secret"), "{route} as {who:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_card_is_as_private_on_the_hub_as_at_its_agent() {
    let agent = Harness::setup(Mock::default()).auth(Auth::tokens([("hub", "hub-secret")])).start().unwrap();
    let client = || agent.client_builder().credentials(Credentials::new().bearer("hub-secret"));
    let skills = agent.client().card().await.unwrap().skills.clone();

    let open = Rig::of(through(client())).await;
    let stranger = |rig: &Rig| rig.builder("", "/agents/agent").credentials(Credentials::new());
    assert_eq!(stranger(&open).build().unwrap().card().await.unwrap().skills, skills);

    let rig = Rig::of(through(client().http(Arc::new(Guard(agent.http()))))).await;
    for who in VISITORS {
        let builder = who.map_or_else(|| stranger(&rig), |who| rig.builder(who, "/agents/agent"));
        let card = builder.build().unwrap().card().await.unwrap();
        let may_read = matches!(who, Some("bob" | "olga"));
        assert_eq!((card.skills == skills, json!(*card).to_string().contains("mock")), (may_read, may_read), "{who:?}");
        assert!(!card.supported_interfaces.is_empty() && !card.security_schemes.is_empty());
    }
    let request = http::Request::get("/.well-known/agent-card.json");
    assert!(visit(rig.hub.router(), Some("bob"), request, Vec::new()).await.1.contains("private, no-cache"));
}

/// Refuses every request that has no credential, the one for the card included.
struct Guard(Arc<dyn Http>);

impl Http for Guard {
    fn send(&self, request: http::Request<Bytes>) -> BoxFuture<'_, Result<http::Response<net::Body>, SendError>> {
        if request.headers().contains_key("authorization") {
            return self.0.send(request);
        }
        let nothing = Body::empty().map_err(Into::into).boxed_unsync();
        Box::pin(async { Ok(http::Response::builder().status(401).body(nothing).unwrap()) })
    }
}

#[tokio::test(start_paused = true)]
async fn a_caller_and_an_operator_never_read_each_others_answer_to_a_request_for_authorization() {
    let agent = plain(Behaves(async |run: Run| {
        Ok(if run.text() == "olgas-key" { Outcome::done() } else { Outcome::need_auth("a key, please") })
    }));
    let rig = Rig::of(upstream(&agent)).await;
    for approves in [true, false] {
        let task = rig.send("ana", "go").await;
        rig.send("ana", answer(&task, "anas-key")).await;
        let olga = rig.api("olga");
        let id = olga.approvals().await.unwrap().remove(0).approval.id;
        let decided =
            if approves { olga.approve(&id, vec![Part::text("olgas-key")]).await } else { olga.deny(&id, "").await };
        let olga_sees = json!([decided.unwrap(), olga.audit(10).await.unwrap()]).to_string();
        assert!(!olga_sees.contains("anas-key"), "{olga_sees}");

        let ended = rig.settled(&task.id).await;
        assert_eq!(ended.status.state, if approves { TaskState::Completed } else { TaskState::Canceled });
        let ana_sees = json!(rig.client("ana").get_task(task.id).await.unwrap()).to_string();
        assert!(ana_sees.contains("anas-key") && !ana_sees.contains("olgas-key"), "{ana_sees}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_withheld_answer_is_not_sent_again_by_the_next_hub() {
    let go_on = Arc::new(Notify::new());
    let waits = go_on.clone();
    let agent = plain(Behaves(move |run: Run| {
        let waits = waits.clone();
        async move {
            if !run.is_follow_up() {
                return Ok(Outcome::need_auth("a key, please"));
            }
            run.accept();
            waits.notified().await;
            Ok(Outcome::done())
        }
    }));
    let rig = Rig::of(upstream(&agent)).await;
    let task = rig.send("ana", "go").await;
    let id = rig.api("olga").approvals().await.unwrap().remove(0).approval.id;
    rig.api("olga").approve(&id, vec![Part::text("olgas-key")]).await.unwrap();

    let rig = rig.restart(upstream(&agent)).await;
    go_on.notify_one();
    assert_eq!(rig.settled(&task.id).await.status.state, TaskState::Completed);
    assert_eq!(Vec::from_iter(received(&agent).iter().map(Message::text)), ["go", "olgas-key"]);
}

#[tokio::test(start_paused = true)]
async fn an_operator_of_one_tenant_reads_no_log_that_covers_them_all() {
    let access = Access::new(Auth::tokens([(Principal::new("olga").only_tenants(["one"]), "olga-secret")]));
    let roster = Roster::new(access.operators(|_| true)).agent("agent", upstream(&mock()));
    let rig = Rig::start(roster, Arc::new(Memory::new())).await;
    for kind in ["audit", "timeline"] {
        let topics = json!({"topics": [{"kind": kind}]}).to_string();
        let (_, shown) = visit(rig.hub.router(), Some("olga"), http::Request::post("/api/feed"), topics.into()).await;
        assert!(shown.contains("only an operator of all tenants"), "{shown}");
    }
}

#[tokio::test]
async fn a_page_learns_the_tenants_that_its_sends_must_name() {
    let access = Access::new(Auth::tokens([(Principal::new("olga").only_tenants(["one"]), "olga-secret")]));
    let roster = Roster::new(access).agent("agent", Member::local(a2ax_testkit::Mock::default()));
    let rig = Rig::start(roster, Arc::new(Memory::new())).await;
    let post = async |path: &str, body: serde_json::Value| {
        visit(rig.hub.router(), Some("olga"), http::Request::post(path), body.to_string().into()).await.1
    };
    let session = post("/api/feed", json!({"topics": [{"kind": "session"}]})).await;
    assert!(session.contains(r#""tenants":["one"]"#), "{session}");

    let sent =
        post("/api/agents/agent/messages?tenant=one", json!({"messageId": "m", "parts": [{"text": "hi"}]})).await;
    let id = sent.split(r#""taskId":""#).nth(1).and_then(|rest| rest.split('"').next()).expect(&sent);
    let task = post("/api/feed", json!({"topics": [{"kind": "task", "agent": "agent", "taskId": id}]})).await;
    assert!(task.contains(r#""tenant":"one""#), "{task}");
}
