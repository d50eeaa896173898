//! Approvals that are posted to a webhook. Slack cannot be reached from a test, so a receiver on loopback stands in
//! for it, and refuses what Slack documents that it refuses.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use a2ax_hub::{InvalidNotifications, Member, Notifications, Roster, Rules};
use a2ax_proto::{
    Json, Message, Part, ProtocolError, PushConfig, Role, Task, TaskState,
    approval::{Approval, Decision, Question, ToolCall},
};
use a2ax_server::{Outcome, Run};
use a2ax_store::{Memory, Scope, Store};
use a2ax_testkit::Script;
use axum::{Router, response::IntoResponse};
use http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::mpsc, time::timeout};

use crate::rig::*;

/// Only ends a test that has hung.
const HUNG: Duration = Duration::from_secs(120);

struct Slack {
    url: String,
    posts: mpsc::UnboundedReceiver<Post>,
    /// The statuses for the next posts. A 429 asks for a wait of three seconds.
    refusals: Arc<Mutex<VecDeque<StatusCode>>>,
}

struct Post {
    body: Value,
    status: StatusCode,
    at: Instant,
}

impl Slack {
    async fn start() -> Self {
        let (sender, posts) = mpsc::unbounded_channel();
        let refusals = Arc::<Mutex<VecDeque<StatusCode>>>::default();
        let planned = refusals.clone();
        let receive = async move |headers: HeaderMap, body: String| {
            assert_eq!(headers["content-type"], "application/json");
            let status = planned.lock().pop_front().unwrap_or(StatusCode::OK);
            sender.send(Post { body: serde_json::from_str(&body).unwrap(), status, at: Instant::now() }).ok();
            match status {
                StatusCode::TOO_MANY_REQUESTS => (status, [("retry-after", "3")]).into_response(),
                _ => status.into_response(),
            }
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/services/hush", listener.local_addr().unwrap());
        let router = Router::new().route("/services/hush", axum::routing::post(receive));
        tokio::spawn(axum::serve(listener, router).into_future());
        Self { url, posts, refusals }
    }

    fn roster(&self, member: Member) -> Roster {
        let notifications = Notifications::new(&self.url, &format!("{URL}/dashboard/")).unwrap();
        Roster::new(access()).agent("agent", member).notifications(notifications)
    }

    async fn hub(&self, member: Member) -> Rig {
        Rig::start(self.roster(member), Arc::new(Memory::new())).await
    }

    async fn next(&mut self) -> Post {
        let post = timeout(HUNG, self.posts.recv()).await.unwrap().unwrap();
        post.assert_within_limits();
        post
    }
}

impl Post {
    fn blocks(&self) -> &[Value] {
        self.body["blocks"].as_array().unwrap()
    }

    /// Each text object of this type, in order.
    fn texts(&self, kind: &str) -> Vec<&str> {
        let objects = self.blocks().iter().flat_map(|block| [&block["text"], &block["elements"][0]]);
        objects.filter(|object| object["type"] == kind).map(|object| object["text"].as_str().unwrap()).collect()
    }

    fn is_about(&self, task: &Task) -> bool {
        self.body["text"].as_str().unwrap().contains(&task.id)
    }

    fn assert_within_limits(&self) {
        assert!(self.blocks().len() <= 50);
        let texts = [self.texts("plain_text"), self.texts("mrkdwn")].concat();
        assert!(texts.iter().all(|text| (1..=3000).contains(&text.len())), "{}", self.body);
        assert!(texts.concat().len() < 12_000);
    }
}

/// Asks whatever it is sent.
fn parrot() -> Member {
    Member::local(Behaves(async |run: Run| Ok(Outcome::ask(run.text()))))
}

fn asking(question: Message) -> Member {
    Member::local(Script::new().ask(question))
}

fn call(id: usize, name: &str, arguments: &Value) -> ToolCall {
    ToolCall::new(id.to_string(), name, Json::new(arguments).unwrap())
}

async fn stored_webhooks(store: &dyn Store, task: &Task) -> Vec<PushConfig> {
    store.webhooks(&Scope::new("agent", "", "ana").task(&*task.id)).await.unwrap().unwrap()
}

#[tokio::test]
async fn a_post_shows_who_asks_what_and_links_to_the_approval() {
    let mut slack = Slack::start().await;
    let question = Question::asking("May I refund this?", vec![call(1, "refund", &json!({"amount": 40}))]);
    let agent = plain(Script::new().ask(question));
    let rig = slack.hub(upstream(&agent)).await;

    let task = rig.send("ana", "Refund order 7").await;

    let post = slack.next().await;
    let id = rig.api("olga").approvals().await.unwrap().remove(0).approval.id;
    let link = format!("<https://hub.example/dashboard/#/approvals/{id}|Open it in the dashboard>");
    let id = format!("Approval {id}");
    assert_eq!(post.texts("plain_text"), ["ana", "Refund order 7", "May I refund this?", r#"refund {"amount":40}"#]);
    assert_eq!(
        post.texts("mrkdwn"),
        ["*agent asks for approval*", "*Caller*", "*Request*", "*Question*", "*Tool call*", &link, &id]
    );
    assert_eq!(post.body["text"], format!("agent asks for approval. {link}"));
    assert_eq!(post.body["unfurl_links"], false);
    assert_eq!(post.body["unfurl_media"], false);
    assert!(!format!("{:?}", stored_webhooks(&**rig.hub.store(), &task).await).contains("hush"));
}

#[tokio::test]
async fn an_agents_text_makes_no_mention_link_or_formatting() {
    let mut slack = Slack::start().await;
    let text = "<!channel> *hush* &lt; <https://hush.example|here> :x:\u{202e}\u{7}";
    let rig = slack.hub(asking(Question::asking(text, vec![call(1, text, &json!({}))]))).await;

    rig.send("ana", text).await;

    let post = slack.next().await;
    let inert = "&lt;!channel&gt; *hush* &amp;lt; &lt;https[:]//hush.\u{200b}example|here&gt; :x:\u{fffd}\u{fffd}";
    assert_eq!(post.texts("plain_text"), ["ana", inert, inert, &format!("{inert} {{}}")]);
    assert!(!format!("{:?} {}", post.texts("mrkdwn"), post.body["text"]).contains("hush"));
    let mut plain_texts = post.blocks().iter().filter(|block| block["text"]["type"] == "plain_text");
    assert!(plain_texts.all(|block| block["text"]["emoji"] == false));
}

#[tokio::test]
async fn what_does_not_fit_is_cut_between_escapes_and_marked() {
    let mut slack = Slack::start().await;
    let long = "<é".repeat(10_000);
    let calls: Vec<_> = (0..60).map(|id| call(id, "write", &json!({"text": long}))).collect();
    let rig = slack.hub(asking(Question::asking(&long, calls))).await;

    rig.send("ana", &*long).await;

    let post = slack.next().await;
    let cut = &post.texts("plain_text")[1..];
    assert!(cut.iter().all(|text| text.ends_with("&lt;…") || text.ends_with("é…")), "{cut:?}");
    let labels = post.texts("mrkdwn");
    assert_eq!(labels.iter().filter(|label| label.contains("cut short")).count(), cut.len());
    assert!(labels.contains(&"*Tool calls not shown here: 55*"), "{labels:?}");
}

#[tokio::test]
async fn data_is_shown_unless_it_comes_with_a_request_for_authorization() {
    let mut slack = Slack::start().await;
    let data = Part::from(a2ax_proto::Content::Data(Json::new(&json!({"amount": 40})).unwrap()));
    let message = Message::new(Role::Agent, [Part::text("Well?"), data]);

    let rig = slack.hub(asking(message.clone())).await;
    rig.send("ana", "go").await;
    assert_eq!(slack.next().await.texts("plain_text"), ["ana", "go", "Well?", r#"{"amount":40}"#]);

    let rig = slack.hub(Member::local(Script::new().need_auth(message))).await;
    rig.send("ana", "go").await;
    let post = slack.next().await;
    assert_eq!(post.texts("mrkdwn")[0], "*agent asks for authorization*");
    assert_eq!(post.texts("plain_text"), ["ana", "go", "Well?"]);
}

#[tokio::test]
async fn a_callers_own_credential_is_not_posted_with_the_next_question() {
    let mut slack = Slack::start().await;
    let agent = Behaves(async |run: Run| {
        Ok(if run.is_follow_up() { Outcome::ask("Go on?") } else { Outcome::need_auth("Give me a token") })
    });
    let rig = slack.hub(Member::local(agent)).await;
    let task = rig.send("ana", "go").await;
    slack.next().await;

    rig.send("ana", answer(&task, "hush-token")).await;

    assert_eq!(slack.next().await.texts("plain_text"), ["ana", "go", "Go on?"]);
}

#[tokio::test]
async fn each_question_is_posted_once_although_an_answer_to_it_is_refused() {
    let mut slack = Slack::start().await;
    let agent = Behaves(async |run: Run| match run.text().as_str() {
        "nonsense" => Ok(Outcome::refuse(ProtocolError::invalid_params("say it again"))),
        text => Ok(Outcome::ask(text.to_owned())),
    });
    let rig = slack.hub(Member::local(agent)).await;
    let task = rig.send("ana", "first").await;
    rig.client("ana").send(answer(&task, "nonsense")).await.unwrap_err();
    assert_eq!(slack.next().await.texts("plain_text").last(), Some(&"first"));

    rig.client("ana").send(answer(&task, "nonsense")).await.unwrap_err();
    let other = rig.send("ana", "other").await;
    assert!(slack.next().await.is_about(&other));

    rig.send("ana", answer(&task, "second")).await;
    assert_eq!(slack.next().await.texts("plain_text").last(), Some(&"second"));
}

#[tokio::test]
async fn what_is_decided_before_its_post_is_taken_is_dropped() {
    let mut slack = Slack::start().await;
    let policy = async |approval: Approval| match approval.asked.text.as_str() {
        "for the rule" => Decision::deny("no"),
        _ => Decision::Ask,
    };
    let rig = slack.hub(parrot().approvals(Rules::default().policy(policy))).await;
    slack.refusals.lock().push_back(StatusCode::TOO_MANY_REQUESTS);
    let for_a_person = rig.send("ana", "for a person").await;
    assert!(slack.next().await.is_about(&for_a_person));

    let olga = rig.api("olga");
    olga.deny(&olga.approvals().await.unwrap()[0].approval.id, "no").await.unwrap();
    let for_the_rule = rig.send("ana", "for the rule").await;
    until(async || rig.settled(&for_the_rule.id).await.status.state == TaskState::Canceled).await;
    let last = rig.send("ana", "last").await;

    assert!(slack.next().await.is_about(&last));
}

#[tokio::test]
async fn a_429_holds_back_every_post_for_as_long_as_it_asks() {
    let mut slack = Slack::start().await;
    slack.refusals.lock().push_back(StatusCode::TOO_MANY_REQUESTS);
    let rig = slack.hub(parrot()).await;
    let mut owed = Vec::new();
    for _ in 0..5 {
        owed.push(rig.send("ana", "go").await);
    }

    let refused = slack.next().await;

    for _ in 0..5 {
        let post = slack.next().await;
        assert!(post.at - refused.at >= Duration::from_secs(3));
        owed.retain(|task| !post.is_about(task));
    }
    assert!(owed.is_empty());
}

#[tokio::test]
async fn a_post_outlasts_more_failures_than_a_callers_push() {
    let mut slack = Slack::start().await;
    slack.refusals.lock().extend([StatusCode::INTERNAL_SERVER_ERROR, StatusCode::NOT_FOUND].repeat(9));
    let hub = a2ax_hub::Hub::builder(slack.roster(parrot()));
    let hub = hub.server(|server| server.public_url(URL).push_backoff(Duration::from_nanos(1000)));
    let rig = Rig { hub: hub.start().await.unwrap() };

    let task = rig.send("ana", "go").await;

    for _ in 0..18 {
        assert_ne!(slack.next().await.status, StatusCode::OK);
    }
    assert!(slack.next().await.is_about(&task));
}

#[tokio::test]
async fn a_reload_starts_the_posts_redirects_those_that_are_owed_and_stops_them() {
    let mut revoked = Slack::start().await;
    let mut slack = Slack::start().await;
    revoked.refusals.lock().extend([StatusCode::NOT_FOUND; 100]);
    let rig = Rig::of(parrot()).await;

    rig.hub.reload(revoked.roster(parrot())).await.unwrap();
    let task = rig.send("ana", "go").await;
    assert!(revoked.next().await.is_about(&task));

    rig.hub.reload(slack.roster(parrot())).await.unwrap();
    assert!(slack.next().await.is_about(&task));

    rig.hub.reload(Roster::new(access()).agent("agent", parrot())).await.unwrap();
    let unposted = rig.send("ana", "go").await;
    assert_eq!(stored_webhooks(&**rig.hub.store(), &unposted).await, []);
}

#[tokio::test]
async fn a_caller_can_neither_see_nor_remove_the_post_that_is_owed() {
    let mut slack = Slack::start().await;
    let rig = slack.hub(parrot()).await;
    let task = rig.send("ana", "go").await;
    let stored = stored_webhooks(&**rig.hub.store(), &task).await;
    let id = a2ax_proto::PushConfigId { task_id: task.id.clone(), id: stored[0].id.clone().unwrap() };
    let ana = rig.client("ana");

    let list = a2ax_proto::ListPushConfigs { task_id: task.id.clone(), ..Default::default() };
    assert_eq!(ana.list_push_configs(list).await.unwrap().configs, []);
    ana.get_push_config(id.clone()).await.unwrap_err();
    ana.delete_push_config(id).await.unwrap();

    assert_eq!(stored_webhooks(&**rig.hub.store(), &task).await, stored);
    assert!(slack.next().await.is_about(&task));
}

#[tokio::test]
async fn a_task_that_never_pauses_is_not_queued() {
    let rig = Slack::start().await.hub(Member::local(Script::echo())).await;
    let task = rig.send("ana", "go").await;
    assert_eq!(stored_webhooks(&**rig.hub.store(), &task).await, []);
}

#[tokio::test]
async fn a_callers_own_webhooks_cannot_crowd_out_the_notification() {
    let gate = a2ax_testkit::Gate::new();
    let (tell, mut posts) = mpsc::unbounded_channel();
    let transport = move |push: http::Request<a2ax_proto::Bytes>| {
        if push.uri().path() == "/services/hush" {
            tell.send(push.into_body()).ok();
        }
        async { StatusCode::OK }
    };
    let roster = Slack::start().await.roster(Member::local(Script::new().progress("on").wait(&gate).ask("Well?")));
    let hub = a2ax_hub::Hub::builder(roster).server(|server| server.public_url(URL).push_with(transport));
    let rig = Rig { hub: hub.start().await.unwrap() };
    let id = rig.client("ana").start("go").await.unwrap().task().unwrap().id.clone();
    for _ in 0..a2ax_store::MAX_WEBHOOKS {
        let config = PushConfig { task_id: Some(id.clone()), url: "https://ana.example".into(), ..Default::default() };
        rig.client("ana").create_push_config(config).await.unwrap();
    }

    gate.open();

    let post = timeout(HUNG, posts.recv()).await.unwrap().unwrap();
    assert!(String::from_utf8_lossy(&post).contains(&id));
}

#[test]
fn a_wrong_address_is_refused_without_being_quoted() {
    for webhook in ["", "hush", "/hush", "ftp://hooks.example/hush", "https://hooks.example:hush/", "https://a b/"] {
        assert_eq!(Notifications::new(webhook, URL).unwrap_err(), InvalidNotifications::Webhook, "{webhook}");
    }
    for dashboard in ["hub.example", "https://hush@hub.example", "https://hub.example/?a", "https://hub.example/#/"] {
        assert_eq!(Notifications::new(URL, dashboard).unwrap_err(), InvalidNotifications::Dashboard, "{dashboard}");
    }
    assert!(!format!("{:?}", Notifications::new(" https://[::1]:8/hush?a=b\n", URL).unwrap()).contains("hush"));
}
