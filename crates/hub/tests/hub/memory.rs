//! A hub's own uses of memory: forwarded files, upstreams' large events, downloads, feeds and the inbox.

use std::time::Duration;

use a2ax_hub::{Hub, Member, Roster};
use a2ax_proto::{Message, Part, Role, SendMessage, TaskState};
use a2ax_server::Limits;
use a2ax_testkit::Mock;
use axum::{body::Body, response::Response};
use futures_util::future::join_all;
use http::{Request, StatusCode};
use http_body_util::BodyExt;
use serde_json::json;
use tower::ServiceExt;

use crate::rig::*;

const FILE_BYTES: usize = 300_000;

async fn limited(member: Member, limits: Limits) -> Rig {
    let hub = Hub::builder(Roster::new(access()).agent("agent", member));
    let hub = hub.server(|server| server.public_url(URL).limits(limits)).start().await.unwrap();
    hub.server().ready().await;
    Rig { hub }
}

fn with_file(text: &str) -> Message {
    Message::new(Role::User, vec![Part::text(text), Part::file(vec![b'f'; FILE_BYTES], "f.bin", "a/b")])
}

async fn unread(rig: &Rig, request: http::request::Builder, body: String) -> Response {
    let request = request.header("authorization", "Bearer ana-secret").body(Body::from(body));
    let response = rig.hub.router().oneshot(request.unwrap()).await.unwrap();
    assert_eq!(response.status(), StatusCode::OK);
    response
}

#[tokio::test(start_paused = true)]
async fn a_forwarded_task_holds_its_file_only_until_the_agent_has_it() {
    let agent = mock();
    // There is room for one message at a time.
    let rig = limited(upstream(&agent), Limits { total_run_bytes: 1, ..Limits::default() }).await;
    for sent in 1..=4 {
        let mut send = SendMessage::from(with_file("slow 3000"));
        send.configuration.return_immediately = true;
        rig.client("ana").send_message(send).await.unwrap();
        until(async || received(&agent).len() == sent).await;
    }
    assert!(received(&agent).iter().all(|message| message.size() > FILE_BYTES));
}

#[tokio::test(start_paused = true)]
async fn large_events_of_upstreams_wait_for_room_and_none_is_lost() {
    let agent = mock();
    let rig = limited(upstream(&agent), Limits { total_output_bytes: 1, ..Limits::default() }).await;
    let elsewhere = rig.hub.server().output_room(&"bob".into());
    elsewhere.add(FILE_BYTES).await;

    let large = join_all((0..3).map(|_| rig.send("ana", "burst 2 300000")));
    let others = async {
        assert_eq!(rig.send("ana", "small").await.answer(), "small");
        tokio::time::sleep(Duration::from_secs(15)).await;
        // The wait is not the agent's silence, so no task is read to check on it.
        assert!(!agent.calls().iter().any(|call| matches!(call.request, a2ax_proto::Request::GetTask(_))));
        let (_, completed) = rig.get(Some("ana"), "/agents/agent/tasks?status=TASK_STATE_COMPLETED").await;
        assert!(!completed.contains("burst") && completed.contains("small"), "{completed}");
        drop(elsewhere);
    };
    for task in tokio::join!(large, others).0 {
        assert!(task.status.state == TaskState::Completed && task.answer().len() == 600_000);
    }
}

#[tokio::test(start_paused = true)]
async fn downloads_feeds_and_the_inbox_share_the_memory_for_replies() {
    let rig = limited(Member::local(Mock::default()), Limits { total_reply_bytes: 1, ..Limits::default() }).await;
    let id = rig.send("ana", with_file("ask")).await.id;
    let file = format!("/api/agents/agent/tasks/{id}/files/messages/0/1");
    let topics = json!({"topics": [{"kind": "task", "agent": "agent", "taskId": id}]}).to_string();
    let open_feed = async || {
        let mut feed = unread(&rig, Request::post("/api/feed"), topics.clone()).await.into_body();
        let first = feed.frame().await.unwrap().unwrap().into_data().unwrap();
        (String::from_utf8(first.to_vec()).unwrap(), feed)
    };

    let download = unread(&rig, Request::get(&file), String::new()).await;
    for path in [&file, "/api/approvals"] {
        let (status, body) = rig.get(Some("ana"), path).await;
        assert!(status == 503 && body.contains("limit of memory"), "{path}: {status}");
    }
    assert!(open_feed().await.0.contains("limit of memory"));
    drop(download);

    // A page that shows the task keeps none of its file.
    let (shown, _feed) = open_feed().await;
    assert!(shown.contains("f.bin"), "{shown}");
    assert_eq!(rig.get(Some("ana"), &file).await.1.len(), FILE_BYTES);
    assert_eq!(rig.api("ana").approvals().await.unwrap().len(), 1);
}
