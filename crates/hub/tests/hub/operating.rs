//! The catalogue, reloading, agents that are down, metrics and probes.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use a2ax_client::{
    Credentials,
    net::{Body, Http, SendError},
};
use a2ax_hub::{Access, Hub, Member, Roster};
use a2ax_proto::{Bytes, ErrorKind, TaskState};
use a2ax_server::{Auth, Builder, Limits};
use a2ax_store::Memory;
use a2ax_testkit::{Gate, Script};
use futures_util::{TryStreamExt, future::BoxFuture};
use http::StatusCode;

use crate::rig::*;

async fn beside_another(member: Member) -> Rig {
    let roster = Roster::new(access()).agent("agent", member).agent("other", Member::local(Script::echo()));
    Rig::start(roster, Arc::new(Memory::new())).await
}

#[tokio::test(start_paused = true)]
async fn the_catalogue_lists_what_the_caller_may_use() {
    let rig = beside_another(upstream(&mock())).await;
    let urls =
        async |caller| Vec::from_iter(rig.api(caller).agents().await.unwrap().into_iter().map(|listing| listing.url));

    assert_eq!(urls("ana").await, [format!("{URL}/agents/agent/"), format!("{URL}/agents/other/")]);
    assert_eq!(urls("nina").await, [format!("{URL}/agents/other/")]);
    assert_eq!(rig.client("nina").send("hi").await.unwrap_err().kind(), Some(ErrorKind::PermissionDenied));
    for path in ["/api/agents", "/api/approvals", "/api/audit", "/metrics"] {
        assert_eq!(rig.get(None, path).await.0, StatusCode::UNAUTHORIZED);
    }
    assert_eq!(rig.get(None, "/.well-known/agent-card.json").await.0, StatusCode::NOT_FOUND);
}

#[tokio::test(start_paused = true)]
async fn strangers_who_share_an_identity_get_no_inbox() {
    let roster = Roster::new(Access::new(Auth::anonymous()).operators(|_| true)).agent("agent", upstream(&mock()));
    let rig = Rig { hub: Hub::builder(roster).server(|server| server.public_url(URL)).start().await.unwrap() };
    for path in ["/api/approvals", "/api/audit", "/metrics"] {
        assert_eq!(rig.get(None, path).await.0, StatusCode::FORBIDDEN);
    }
}

/// Takes connections and never answers, until it is switched on.
struct Hanging(Arc<AtomicBool>, Arc<dyn Http>);

impl Http for Hanging {
    fn send(&self, request: http::Request<Bytes>) -> BoxFuture<'_, Result<http::Response<Body>, SendError>> {
        if self.0.load(Ordering::Relaxed) { self.1.send(request) } else { Box::pin(std::future::pending()) }
    }
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_is_down_at_the_start_affects_only_its_callers_and_joins_later() {
    let (agent, up, began) = (mock(), Arc::new(AtomicBool::new(false)), tokio::time::Instant::now());
    let rig = beside_another(through(agent.client_builder().http(Arc::new(Hanging(up.clone(), agent.http()))))).await;

    assert!(began.elapsed() < Duration::from_secs(5));
    assert_eq!(rig.get(None, "/readyz").await.0, StatusCode::OK);
    rig.builder("ana", "/agents/other").build().unwrap().send("hi").await.unwrap();
    assert_eq!(rig.client("ana").send_message("hi").await.unwrap_err().kind(), Some(ErrorKind::Unavailable));
    assert!(!rig.api("ana").agents().await.unwrap()[0].reachable);

    up.store(true, Ordering::Relaxed);
    until(async || rig.api("ana").agents().await.unwrap()[0].reachable).await;
    assert_eq!(rig.client("ana").card().await.unwrap().name, "a2ax mock");
    assert_eq!(rig.send("ana", "echo back").await.answer(), "back");
}

#[tokio::test(start_paused = true)]
async fn a_reload_changes_agents_and_callers_and_drops_no_stream_of_a_caller_who_stays() {
    let gate = Gate::new();
    let agent = Script::new().chunk("before ").wait(&gate).chunk("after").in_process().unwrap();
    let rig = Rig::of(upstream(&agent)).await;
    let stream = rig.client("ana").send_streaming_message("go").await.unwrap();

    let mistaken = Roster::new(Access::new(Auth::tokens([("zoe", "zoe-secret")]))).agent("no/name", upstream(&agent));
    rig.hub.reload(mistaken).await.unwrap_err();
    assert_eq!(rig.api("ana").agents().await.unwrap().len(), 1);
    let callers = Auth::tokens([("zoe", "zoe-secret"), ("ana", "ana-secret")]);
    let next = Roster::new(Access::new(callers)).agent("new", upstream(&mock()));
    rig.hub.reload(next).await.unwrap();
    gate.open();

    assert_eq!(stream.try_collect::<Vec<_>>().await.unwrap().iter().map(text_in).collect::<String>(), "before after");
    assert_eq!(rig.get(Some("bob"), "/api/agents").await.0, StatusCode::UNAUTHORIZED);
    assert_eq!(Vec::from_iter(rig.api("zoe").agents().await.unwrap().into_iter().map(|listing| listing.name)), ["new"]);
    assert_eq!(rig.builder("zoe", "").build().unwrap().send("echo root").await.unwrap().answer(), "root");
}

#[tokio::test(start_paused = true)]
async fn metrics_count_by_agent_and_readiness_ends_before_liveness() {
    let rig = Rig::of(upstream(&mock())).await;
    rig.send("ana", "fail").await;
    rig.get(None, "/agents/made-up/tasks").await;

    assert_eq!(rig.get(Some("ana"), "/metrics").await.0, StatusCode::FORBIDDEN);
    let (_, text) = rig.get(Some("olga"), "/metrics").await;
    let lines = [
        r#"a2ax_runs_total{agent="agent",outcome="failed"} 1"#,
        r#"a2ax_runs_active{agent="agent"} 0"#,
        r#"a2ax_upstream_up{agent="agent"} 1"#,
        r#"a2ax_http_requests_total{agent="",status="401"} 1"#,
    ];
    assert!(lines.iter().all(|line| text.lines().any(|found| found == *line)) && !text.contains("made-up"), "{text}");

    rig.hub.server().shutdown().await;
    assert_eq!([rig.get(None, "/livez").await.0, rig.get(None, "/readyz").await.0], [200, 503]);
}

#[tokio::test(start_paused = true)]
async fn a_running_task_outlasts_a_change_of_the_agents_secret() {
    let gate = Gate::new();
    let script = Script::new().chunk("before ").wait(&gate).chunk("after");
    let agent = script.setup().auth(Auth::tokens([("hub", "old")])).start().unwrap();
    let with = |secret: &str| through(agent.client_builder().credentials(Credentials::new().bearer(secret)));
    let rig = Rig::of(with("old")).await;
    let id = rig.client("ana").start("go").await.unwrap().task().unwrap().id.clone();

    agent.server().set_auth(Auth::tokens([("hub", "new")])).unwrap();
    agent.drop_connections();
    for secret in ["mistyped", "new"] {
        tokio::time::sleep(Duration::from_secs(60)).await;
        rig.hub.reload(Roster::new(access()).agent("agent", with(secret))).await.unwrap();
    }
    gate.open();

    assert_eq!((rig.settled(&id).await.answer().as_str(), agent.messages_received()), ("before after", 1));
}

#[tokio::test(start_paused = true)]
async fn two_names_for_one_agent_can_part_in_a_reload() {
    let (first, second) = (mock(), mock());
    let both = |one: Member, other: Member| Roster::new(access()).agent("agent", one).agent("other", other);
    let shared = upstream(&first);
    let rig = Rig::start(both(shared.clone(), shared.clone()), Arc::new(Memory::new())).await;

    rig.hub.reload(both(shared, upstream(&second))).await.unwrap();

    rig.send("ana", "hi").await;
    assert_eq!([first.messages_received(), second.messages_received()], [1, 0]);
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_hangs_leaves_room_for_the_others() {
    let hanging = Script::new().wait(&Gate::new()).in_process().unwrap();
    let roster = Roster::new(access()).agent("agent", upstream(&hanging)).agent("other", upstream(&mock()));
    let settings = |server: Builder| server.public_url(URL).limits(Limits { runs: 4, ..Limits::default() });
    let rig = Rig { hub: Hub::builder(roster).server(settings).start().await.unwrap() };

    let mut states = Vec::new();
    for _ in 0..4 {
        states.push(rig.client("ana").start("go").await.unwrap().task().unwrap().status.state);
    }

    assert_eq!(states, [TaskState::Working, TaskState::Working, TaskState::Submitted, TaskState::Submitted]);
    assert_eq!(rig.builder("ana", "/agents/other").build().unwrap().send("echo room").await.unwrap().answer(), "room");
}
