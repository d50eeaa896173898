//! The feed, the commands and the files, as a page uses them.

mod conversations;
mod figures;
mod searching;

use std::sync::Arc;

use a2ax_hub::{Member, Roster};
use a2ax_proto::{Message, Part};
use a2ax_server::{Agent, AgentCard, AgentError, AgentOptions, Auth, Outcome, Run, Tenants, relay::RelayRun};
use a2ax_store::{Memory, Store};
use a2ax_testkit::{Fault, Gate, Mock, Script};
use axum::{body::Body, response::Response};
use http::{Request, StatusCode};
use http_body_util::BodyExt;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tower::ServiceExt;

use crate::rig::*;

async fn call(rig: &Rig, caller: &str, request: http::request::Builder, body: Value) -> Response {
    let request = request.header("authorization", format!("Bearer {caller}-secret"));
    rig.hub.router().oneshot(request.body(Body::from(body.to_string())).unwrap()).await.unwrap()
}

async fn post(rig: &Rig, caller: &str, path: &str, body: Value) -> (StatusCode, Value) {
    let response = call(rig, caller, Request::post(path), body).await;
    (response.status(), serde_json::from_slice(&response.collect().await.unwrap().to_bytes()).unwrap_or_default())
}

struct Feed(Body);

impl Feed {
    /// The feed of one topic, and that topic's first entry.
    async fn open(rig: &Rig, caller: &str, topic: Value) -> (Self, Value) {
        let response = call(rig, caller, Request::post("/api/feed"), json!({ "topics": [topic] })).await;
        assert_eq!(response.status(), StatusCode::OK);
        let mut feed = Self(response.into_body());
        let first = feed.next().await.unwrap()[0].take();
        (feed, first)
    }

    async fn next(&mut self) -> Option<Value> {
        for _heartbeat in 0..3 {
            let frame = self.0.frame().await?.unwrap().into_data().unwrap();
            if let Some((_, data)) = str::from_utf8(&frame).unwrap().split_once("\ndata: ") {
                return Some(serde_json::from_str(data).unwrap());
            }
        }
        panic!("the feed has nothing to say");
    }
}

async fn entry(rig: &Rig, caller: &str, topic: Value) -> Value {
    Feed::open(rig, caller, topic).await.1
}

fn task(id: &str) -> Value {
    json!({ "kind": "task", "agent": "agent", "taskId": id })
}

fn titles(board: &Value) -> Vec<&str> {
    board["data"]["tasks"].as_array().unwrap().iter().map(|task| task["title"].as_str().unwrap()).collect()
}

async fn local_mock() -> Rig {
    Rig::of(Member::local(Mock::default())).await
}

#[tokio::test(start_paused = true)]
async fn another_replica_gives_a_snapshot_and_then_only_the_new_text() {
    let go_on = Arc::new(Notify::new());
    let told = go_on.clone();
    let agent = Member::local(Behaves(move |run: Run| {
        let told = told.clone();
        async move {
            write_out(&run, "Hello", true).await?;
            told.notified().await;
            write_out(&run, ", world", true).await?;
            told.notified().await;
            Ok(Outcome::done())
        }
    }));
    let store: Arc<dyn Store> = Arc::new(Memory::new());
    let start = || Rig::start(Roster::new(access()).agent("agent", agent.clone()), store.clone());
    let working = start().await;
    let watching = start().await;
    let (_, sent) = post(&working, "ana", "/api/agents/agent/messages", json!(Message::user("greet me"))).await;
    let id = sent["taskId"].as_str().unwrap();

    let (mut feed, first) = Feed::open(&watching, "ana", task(id)).await;
    assert_eq!(first["data"]["artifacts"][0]["parts"][0]["text"], "Hello");
    go_on.notify_one();
    let path = json!([0, "data", "artifacts", 0, "parts", 0, "text"]);
    assert_eq!(feed.next().await.unwrap(), json!([{ "path": path, "append": ", world" }]));

    let (mut board, _) = Feed::open(&watching, "ana", json!({ "kind": "board" })).await;
    let cancel = format!("/api/agents/agent/tasks/{id}/cancel");
    assert_eq!(post(&watching, "bob", &cancel, json!({})).await.0, StatusCode::NOT_FOUND);
    assert_eq!(post(&watching, "olga", &cancel, json!({})).await.0, StatusCode::NO_CONTENT);
    let canceled = |path| json!({ "path": path, "set": "TASK_STATE_CANCELED" });
    assert!(feed.next().await.unwrap().as_array().unwrap().contains(&canceled(json!([0, "data", "state"]))));
    assert!(
        board.next().await.unwrap().as_array().unwrap().contains(&canceled(json!([0, "data", "tasks", 0, "state"])))
    );
}

#[tokio::test(start_paused = true)]
async fn the_board_does_not_show_a_withheld_first_message() {
    let rig = local_mock().await;
    let mut message = Message::user("hunter2");
    message.metadata.insert(a2ax_store::Input::WITHHELD, json!(true));
    post(&rig, "ana", "/api/agents/agent/messages", json!(message)).await;
    assert_eq!(titles(&entry(&rig, "olga", json!({ "kind": "board" })).await), ["[withheld]"]);
}

#[tokio::test(start_paused = true)]
async fn a_caller_sees_their_own_and_an_operator_everyones() {
    let rig = local_mock().await;
    let asked = rig.send("ana", "ask").await;
    rig.send("bob", "hello").await;

    let board = json!({ "kind": "board" });
    assert_eq!(titles(&entry(&rig, "bob", board.clone()).await), ["hello"]);
    assert_eq!(titles(&entry(&rig, "olga", board).await), ["hello", "ask"]);
    assert!(titles(&entry(&rig, "olga", json!({ "kind": "board", "mine": true })).await).is_empty());
    assert_eq!(entry(&rig, "bob", task(&asked.id)).await, entry(&rig, "bob", task("never")).await);
    assert_eq!(entry(&rig, "olga", task(&asked.id)).await["data"]["prompt"]["caller"], "ana");
    assert_eq!(entry(&rig, "bob", json!({ "kind": "approvals" })).await["data"]["pending"], json!([]));
    assert_eq!(entry(&rig, "nina", json!({ "kind": "agents" })).await["data"], json!([]));
    for kind in ["audit", "timeline"] {
        assert_eq!(entry(&rig, "ana", json!({ "kind": kind })).await["error"]["reason"], "PERMISSION_DENIED");
    }
}

#[tokio::test(start_paused = true)]
async fn a_page_gets_the_request_and_the_call_and_then_who_decided() {
    let arguments = r#"{"cents":9007199254740993}"#.parse().unwrap();
    let rig = Rig::of(Member::local(Script::new().confirm_editable("pay", arguments))).await;
    let asked = rig.send("ana", "pay the rent").await;

    let prompt = entry(&rig, "olga", json!({ "kind": "approvals" })).await["data"]["pending"][0].take();
    let calls = json!([{ "id": "call-1", "name": "pay", "arguments": "{\n  \"cents\": 9007199254740993\n}" }]);
    assert_eq!(prompt["asked"]["request"], "pay the rent");
    assert_eq!(prompt["asked"]["calls"], calls);
    assert_eq!(prompt["abilities"], json!({ "approve": true, "decline": true, "edit": true }));
    assert_eq!(entry(&rig, "olga", task(&asked.id)).await["data"]["prompt"], prompt);

    let id = prompt["id"].as_str().unwrap();
    post(&rig, "olga", &format!("/api/approvals/{id}/deny"), json!({ "reason": "not ours" })).await;
    let seen = entry(&rig, "ana", json!({ "kind": "approval", "id": id })).await;
    let decided = json!({ "promptId": id, "outcome": "denied", "by": "olga", "detail": "not ours" });
    assert_eq!(seen["data"]["messages"][2]["decided"], decided);
    assert_eq!(entry(&rig, "olga", json!({ "kind": "audit" })).await["data"]["entries"][0]["calls"], calls);
}

#[tokio::test(start_paused = true)]
async fn another_callers_approval_looks_like_none() {
    let rig = local_mock().await;
    let asked = rig.send("ana", "ask").await;
    let id = entry(&rig, "ana", task(&asked.id)).await["data"]["prompt"]["id"].take();
    let approval = |id: &Value| json!({ "kind": "approval", "id": id });
    assert_eq!(entry(&rig, "ana", approval(&id)).await["data"]["id"], asked.id);

    let hidden = entry(&rig, "bob", approval(&id)).await;
    assert_eq!(hidden["error"]["reason"], "TASK_NOT_FOUND");
    for unknown in ["never.1", "no id"] {
        assert_eq!(entry(&rig, "bob", approval(&json!(unknown))).await, hidden);
    }
}

#[tokio::test(start_paused = true)]
async fn an_operators_cancel_of_a_paused_task_is_theirs() {
    let rig = local_mock().await;
    let asked = rig.send("ana", "ask").await;
    post(&rig, "olga", &format!("/api/agents/agent/tasks/{}/cancel", asked.id), json!({})).await;

    let in_thread = entry(&rig, "ana", task(&asked.id)).await["data"]["messages"][2]["decided"].take();
    let in_audit = entry(&rig, "olga", json!({ "kind": "audit" })).await["data"]["entries"][0].take();
    for told in [in_thread, in_audit] {
        assert_eq!([&told["outcome"], &told["by"]], ["withdrawn", "olga"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_board_filters_counts_and_pages() {
    let rig = local_mock().await;
    for text in ["one", "reject", "two", "three"] {
        rig.send("ana", text).await;
    }
    let page =
        |after: &Value| json!({ "kind": "board", "states": ["TASK_STATE_COMPLETED"], "limit": 2, "after": after });
    let first = entry(&rig, "ana", page(&Value::Null)).await;
    let second = entry(&rig, "ana", page(&first["data"]["next"])).await;
    assert_eq!(
        (titles(&first), titles(&second), &second["data"]["next"]),
        (vec!["three", "two"], vec!["one"], &Value::Null)
    );
    let counts =
        json!([{ "state": "TASK_STATE_COMPLETED", "tasks": 3 }, { "state": "TASK_STATE_REJECTED", "tasks": 1 }]);
    assert_eq!(second["data"]["counts"], counts);
    assert!(titles(&entry(&rig, "ana", json!({ "kind": "board", "agent": "other" })).await).is_empty());
}

#[tokio::test(start_paused = true)]
async fn only_an_operator_learns_why_an_agent_is_down() {
    let agent = mock();
    let credentials = a2ax_client::Credentials::new().bearer("upstream-secret");
    let forwarder = a2ax_hub::Forwarder::tapped("agent", agent.client_builder().credentials(credentials)).unwrap();
    let rig = Rig::of(Member::upstream(forwarder)).await;
    agent.inject(Fault::unreachable().always());
    rig.client("ana").send("private words").await.unwrap_err();

    let [hers, operators] =
        [entry(&rig, "ana", json!({ "kind": "agents" })).await, entry(&rig, "olga", json!({ "kind": "agents" })).await];
    assert_eq!(hers["data"][0]["status"]["state"], "closed");
    assert!(!hers.to_string().contains("localhost") && operators.to_string().contains("localhost"));
    let wire = entry(&rig, "olga", json!({ "kind": "timeline" })).await;
    assert_eq!(
        (&wire["data"][1]["event"]["method"], &wire["data"][1]["event"]["status"]),
        (&json!("SendStreamingMessage"), &Value::Null)
    );
    let all = format!("{operators}{wire}");
    assert!(!all.contains("upstream-secret") && !all.contains("private words"));
}

#[tokio::test(start_paused = true)]
async fn an_answer_to_a_request_for_authorization_reaches_no_page() {
    let rig = Rig::of(Member::local(Behaves(async |run: Run| {
        Ok(if run.is_follow_up() { Outcome::done() } else { Outcome::need_auth("Your key?") })
    })))
    .await;
    let paused = rig.send("ana", "pay").await;
    let parts = vec![Part::text("hunter2"), Part::file("hunter2", "key.pem", "text/plain")];
    rig.send("ana", Message { parts, ..answer(&paused, "") }).await;

    let seen = entry(&rig, "olga", task(&paused.id)).await;
    assert_eq!(seen["data"]["messages"][2]["withheld"], true);
    assert!(!seen.to_string().contains("hunter2"));
    let file = format!("/api/agents/agent/tasks/{}/files/messages/2/1", paused.id);
    assert_eq!(rig.get(Some("olga"), &file).await.0, StatusCode::NOT_FOUND);
}

#[tokio::test(start_paused = true)]
async fn a_file_is_its_owners_and_never_a_page() {
    let rig = local_mock().await;
    let data = Part::data(r#"{"n":9007199254740993}"#.parse::<a2ax_proto::Json>().unwrap());
    let parts = vec![Part::text("keep"), Part::file("<script>", "a.html", "text/html"), data];
    let done = rig.send("ana", Message { parts, ..Message::user("") }).await;
    let seen = entry(&rig, "ana", task(&done.id)).await;
    let parts = &seen["data"]["artifacts"][0]["parts"];
    assert_eq!(parts[2]["json"], "{\n  \"n\": 9007199254740993\n}");

    let path = format!("/{}", parts[1]["source"]["path"].as_str().unwrap());
    assert_eq!(rig.get(Some("ana"), &path).await, (StatusCode::OK, "<script>".into()));
    assert_eq!(rig.get(Some("bob"), &path).await.0, StatusCode::NOT_FOUND);
    assert_eq!(rig.get(None, &path).await.0, StatusCode::UNAUTHORIZED);
    let response = call(&rig, "ana", Request::get(&path), Value::Null).await;
    let headers =
        ["content-type", "content-disposition", "content-security-policy"].map(|name| &response.headers()[name]);
    assert_eq!(headers, ["application/octet-stream", "attachment", "sandbox; default-src 'none'"]);
}

#[tokio::test(start_paused = true)]
async fn a_direct_reply_comes_with_its_file() {
    let rig =
        Rig::of(Member::local(Behaves(async |_| Ok(Outcome::reply(Part::file("hi", "a.txt", "text/plain")))))).await;
    let (_, sent) = post(&rig, "ana", "/api/agents/agent/messages", json!(Message::user("hello"))).await;
    assert_eq!(
        (&sent["kind"], &sent["message"]["parts"][0]["source"]),
        (&json!("reply"), &json!({ "base64": "aGk=" }))
    );
}

#[tokio::test(start_paused = true)]
async fn a_feed_needs_a_credential_and_an_origin_that_is_allowed() {
    let rig = local_mock().await;
    let wanted = json!({ "topics": [{ "kind": "session" }] });
    assert_eq!(post(&rig, "stranger", "/api/feed", wanted.clone()).await.0, StatusCode::UNAUTHORIZED);
    for (origin, status) in
        [(URL, StatusCode::OK), ("https://else.example", StatusCode::FORBIDDEN), ("null", StatusCode::FORBIDDEN)]
    {
        let request = Request::post("/api/feed").header("origin", origin);
        assert_eq!(call(&rig, "ana", request, wanted.clone()).await.status(), status, "{origin}");
    }
    let open = Roster::new(a2ax_hub::Access::new(Auth::anonymous()));
    let open = Rig::start(open, Arc::new(Memory::new())).await;
    assert_eq!(post(&open, "ana", "/api/feed", wanted).await.0, StatusCode::FORBIDDEN);
}

#[tokio::test(start_paused = true)]
async fn a_feed_ends_with_its_credential_or_its_hub() {
    let rig = local_mock().await;
    let session = json!({ "kind": "session" });
    let (mut hers, _) = Feed::open(&rig, "ana", session.clone()).await;
    let (mut his, _) = Feed::open(&rig, "bob", session).await;
    let (mut operators, _) = Feed::open(&rig, "olga", json!({ "kind": "board" })).await;
    let began = tokio::time::Instant::now();
    let without_roles = Auth::tokens([("bob", "bob-secret"), ("olga", "olga-secret")]);
    rig.hub.reload(Roster::new(a2ax_hub::Access::new(without_roles))).await.unwrap();
    assert_eq!((hers.next().await, operators.next().await), (None, None));
    assert!(began.elapsed().is_zero());
    assert_eq!(his.0.frame().await.unwrap().unwrap().into_data().unwrap(), ": alive\n\n");
    rig.hub.server().shutdown().await;
    assert_eq!(his.next().await, None);
}

#[tokio::test(start_paused = true)]
async fn feeds_and_their_topics_are_bounded() {
    let rig = local_mock().await;
    let session = json!({ "kind": "session" });
    for topics in [vec![], vec![session.clone(); 101], vec![json!({ "kind": "board", "state": "x" })]] {
        assert_eq!(post(&rig, "ana", "/api/feed", json!({ "topics": topics })).await.0, StatusCode::BAD_REQUEST);
    }
    let router = rig.hub.router();
    let open = async || {
        let request = Request::post("/api/feed").header("authorization", "Bearer ana-secret");
        router
            .clone()
            .oneshot(request.body(Body::from(json!({ "topics": [session] }).to_string())).unwrap())
            .await
            .unwrap()
    };
    let mut feeds = futures_util::future::join_all((0..64).map(|_| open())).await;
    assert_eq!(open().await.status(), StatusCode::TOO_MANY_REQUESTS);
    feeds.pop();
    assert_eq!(open().await.status(), StatusCode::OK);
}

#[tokio::test(start_paused = true)]
async fn a_browser_is_led_to_the_dashboard_while_an_agent_keeps_the_root() {
    let rig = local_mock().await;
    let led = call(&rig, "nobody", Request::get("/").header("accept", "text/html,*/*"), Value::Null).await;
    assert_eq!(led.headers()["location"], format!("{URL}/dashboard/"));
    let page = call(&rig, "nobody", Request::get("/dashboard/"), Value::Null).await;
    assert!(
        page.headers()["content-security-policy"]
            .to_str()
            .unwrap()
            .starts_with("default-src 'none'; script-src 'self';")
    );
    assert_eq!(rig.builder("ana", "").build().unwrap().send("hi").await.unwrap().answer(), "hi");
}

#[tokio::test(start_paused = true)]
async fn a_conversation_keeps_its_order_when_an_agent_reuses_message_ids() {
    let rig = Rig::of(Member::local(Behaves(async |run: Run| {
        let said = Message { message_id: "same".into(), ..Message::agent(format!("after {}", run.text())) };
        Ok(if run.is_follow_up() { Outcome::done_saying(said) } else { Outcome::ask(said) })
    })))
    .await;
    let asked = rig.send("ana", "one").await;
    rig.send("ana", answer(&asked, "two")).await;

    let seen = entry(&rig, "ana", task(&asked.id)).await;
    let messages = seen["data"]["messages"].as_array().unwrap();
    assert!(messages.is_sorted_by_key(|message| message["order"].as_u64()));
    let told = Vec::from_iter(messages.iter().map(|message| [&message["parts"][0]["text"], &message["state"]]));
    let asks = "TASK_STATE_INPUT_REQUIRED";
    let ends = "TASK_STATE_COMPLETED";
    assert_eq!(json!(told), json!([["one", null], ["after one", asks], ["two", null], ["after two", ends]]));
}

#[tokio::test(start_paused = true)]
async fn a_feed_takes_no_task_beyond_a_large_one() {
    let rig = Rig::of(Member::local(Behaves(async |run: Run| {
        for _ in 0..3 {
            run.artifact("large").finish(Part::file(vec![0; 10 << 20], "a.bin", "application/octet-stream")).await?;
        }
        Ok(Outcome::done())
    })))
    .await;
    let (_, sent) = post(&rig, "ana", "/api/agents/agent/messages", json!(Message::user("go"))).await;
    let topic = task(sent["taskId"].as_str().unwrap());
    until(async || entry(&rig, "ana", topic.clone()).await["data"]["state"] == "TASK_STATE_COMPLETED").await;

    let response = call(&rig, "ana", Request::post("/api/feed"), json!({ "topics": [topic, topic] })).await;
    let both = Feed(response.into_body()).next().await.unwrap();
    assert_eq!(both[0]["data"]["artifacts"][2]["parts"][0]["size"], 10 << 20);
    assert!(both[1]["error"]["message"].as_str().unwrap().ends_with("watch fewer at once"));
}

#[tokio::test(start_paused = true)]
async fn an_application_mounts_it_all_below_a_path() {
    let hub = a2ax_hub::Hub::builder(Roster::new(access())).start().await.unwrap();
    let application = axum::Router::new().nest_service("/hub", hub.router());
    let ask = async |request: http::request::Builder| {
        let request = request.header("host", "app.example").header("authorization", "Bearer ana-secret");
        let body = Body::from(r#"{"topics": [{"kind": "session"}]}"#);
        application.clone().oneshot(request.body(body).unwrap()).await.unwrap()
    };
    assert_eq!(ask(Request::get("/hub/dashboard")).await.headers()["location"], "http://app.example/hub/dashboard/");
    assert_eq!(ask(Request::get("/hub/dashboard/app.js")).await.status(), StatusCode::OK);
    let feed = ask(Request::post("/hub/api/feed").header("origin", "http://app.example")).await;
    assert_eq!(Feed(feed.into_body()).next().await.unwrap()[0]["data"]["caller"], "ana");
}

#[tokio::test]
async fn a_page_gets_tokens_joined_statements_apart_and_thoughts_marked() {
    let rig = Rig::of(Member::local(Behaves(async |run: Run| {
        let thought =
            |text| Part { metadata: [("adk_thought", json!(true))].into_iter().collect(), ..Part::text(text) };
        run.progress(thought("Let me ")).await?;
        run.progress(thought("see.")).await?;
        for token in ["Git", "Hub", " is", " down"] {
            run.progress(token).await?;
        }
        let statements = ["Invoices paid: 12", "3 are overdue"].map(Part::text);
        Ok(Outcome::ask(Message::new(a2ax_proto::Role::Agent, statements)))
    })))
    .await;
    let id = rig.send("ana", "go").await.id;
    let shown = entry(&rig, "ana", task(&id)).await;
    let parts = |message: &Value| {
        let parts = message["parts"].as_array().unwrap().iter();
        parts.map(|part| format!("{}: {}", part["kind"].as_str().unwrap(), part["text"].as_str().unwrap())).collect()
    };
    let messages: Vec<Vec<String>> = shown["data"]["messages"].as_array().unwrap().iter().map(parts).collect();
    let expected = [
        &["text: go"][..],
        &["thought: Let me see."],
        &["text: GitHub is down"],
        &["text: Invoices paid: 12", "text: 3 are overdue"],
    ];
    assert_eq!(messages, expected);
    assert_eq!(shown["data"]["answer"], "");
}

#[tokio::test(start_paused = true)]
async fn a_feed_is_an_event_stream_that_no_proxy_may_hold_back() {
    let rig = local_mock().await;
    let response = call(&rig, "ana", Request::post("/api/feed"), json!({ "topics": [{ "kind": "session" }] })).await;
    let header = |name| Vec::from_iter(response.headers().get_all(name));
    assert_eq!(header("content-type"), ["text/event-stream"]);
    assert_eq!(header("cache-control"), ["no-store, no-transform"]);
    assert_eq!(header("x-accel-buffering"), ["no"]);

    let first = response.into_body().frame().await.unwrap().unwrap().into_data().unwrap();
    let entry = r#"{"data":{"caller":"ana","operator":false,"tenants":[]},"error":null}"#;
    assert_eq!(first, format!("event: snapshot\ndata: [{entry}]\n\n"));
}

struct AnyTenant;

impl Agent for AnyTenant {
    fn card(&self) -> AgentCard {
        a2ax_server::card("Test", "Serves any tenant")
    }

    fn traits(&self) -> AgentOptions {
        AgentOptions { tenants: Tenants::Any, ..AgentOptions::default() }
    }

    async fn run(&self, _: Run) -> Result<Outcome, AgentError> {
        Ok(Outcome::done())
    }
}

#[tokio::test(start_paused = true)]
async fn a_page_names_a_tenant_in_the_query() {
    let rig = Rig::of(Member::local(AnyTenant)).await;
    let send = async |query| {
        post(&rig, "ana", &format!("/api/agents/agent/messages?{query}"), json!(Message::user("hi"))).await
    };
    for (query, tenant) in [("tenant=a%2Db&other=1", json!("a-b")), ("tenant=", Value::Null)] {
        let (_, sent) = send(query).await;
        assert_eq!(entry(&rig, "ana", task(sent["taskId"].as_str().unwrap())).await["data"]["tenant"], tenant);
    }
    assert_eq!(send("tenant=a&tenant=b").await.0, StatusCode::BAD_REQUEST);
}

#[tokio::test(start_paused = true)]
async fn an_operator_can_cancel_the_task_of_a_caller_who_is_over_their_rate() {
    let limits = a2ax_server::Limits { requests_per_second: Some(1), ..Default::default() };
    let never_ends = Script::new().wait(&Gate::new());
    let roster = Roster::new(access()).agent("agent", Member::local(never_ends));
    let hub = a2ax_hub::Hub::builder(roster).server(|server| server.public_url(URL).limits(limits));
    let rig = Rig { hub: hub.start().await.unwrap() };
    let send = || post(&rig, "ana", "/api/agents/agent/messages", json!(Message::user("go")));
    let (_, sent) = send().await;
    assert_eq!(send().await.0, StatusCode::TOO_MANY_REQUESTS);

    let cancel = format!("/api/agents/agent/tasks/{}/cancel", sent["taskId"].as_str().unwrap());

    assert_eq!(post(&rig, "olga", &cancel, json!({})).await.0, StatusCode::NO_CONTENT);
}

#[tokio::test(start_paused = true)]
async fn a_failed_tasks_input_is_sent_again_as_a_new_task() {
    let (tell, mut inputs) = tokio::sync::mpsc::unbounded_channel();
    let rig = Rig::of(Member::local(Behaves(move |run: Run| {
        tell.send((run.message().parts.clone(), run.input().metadata.clone())).ok();
        async move { Ok(if run.opens_context() { Outcome::fail("no disk") } else { Outcome::answer("done") }) }
    })))
    .await;
    let parts = [Part::text("count"), Part::file("a,b", "a.csv", "text/csv")];
    let mut send = a2ax_proto::SendMessage::from(Message::new(a2ax_proto::Role::User, parts));
    send.metadata.insert("priority", json!(1));
    let failed = rig.client("ana").send_message(send).await.unwrap().task().unwrap().clone();
    let retry = async |id: &str| post(&rig, "ana", &format!("/api/agents/agent/tasks/{id}/retry"), json!({})).await;

    let again = rig.settled(retry(&failed.id).await.1["taskId"].as_str().unwrap()).await;

    assert!(again.id != failed.id && again.context_id == failed.context_id && again.answer() == "done");
    assert_eq!(inputs.recv().await, inputs.recv().await);
    assert_eq!(retry(&again.id).await.0, StatusCode::BAD_REQUEST);
}

#[tokio::test(start_paused = true)]
async fn the_queue_shows_in_the_metrics_and_to_operators() {
    let gate = Gate::new();
    let agent = plain(Script::new().progress("on it").wait(&gate));
    let rig = Rig::of(Member::upstream(a2ax_hub::Forwarder::new(agent.client().clone()).max_runs(1))).await;
    let has_metric = async |line: &str| rig.get(Some("olga"), "/metrics").await.1.lines().any(|found| found == line);
    for _ in 0..3 {
        post(&rig, "ana", "/api/agents/agent/messages", json!(Message::user("go"))).await;
    }

    let queues = json!({ "kind": "queues" });
    let shown = entry(&rig, "olga", queues.clone()).await["data"][0].take();
    assert_eq!((&shown["agent"], &shown["tasks"]), (&json!("agent"), &json!(2)));
    assert_eq!(entry(&rig, "ana", queues).await["error"]["reason"], "PERMISSION_DENIED");
    assert!(has_metric(r#"a2ax_queued_tasks{agent="agent"} 2"#).await);

    gate.open();
    until(async || has_metric(r#"a2ax_queue_wait_seconds_count{agent="agent"} 3"#).await).await;
    assert!(has_metric(r#"a2ax_queued_tasks{agent="agent"} 0"#).await);
    assert!(has_metric(r#"a2ax_queue_oldest_seconds{agent="agent"} 0"#).await);
}
