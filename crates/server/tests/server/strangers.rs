//! On an open server that others can reach, only ids that it issued lead anywhere.

use std::sync::Arc;

use a2ax_proto::DEDUPE_EXTENSION;
use a2ax_server::{Auth, Builder, Server};
use a2ax_store::{Memory, Store};
use a2ax_testkit::Mock;
use axum::Router;
use serde_json::{Value, json};

use crate::support::*;

const PASTED: &str = "9229e770-767c-417b-a0b0-f0741243c589";
/// Another a2ax server might have issued it.
const PASTED_FROM_A2AX: &str = "0199a1b2-c3d4-7e5f-8a6b-7c8d9e0f1a2b";

fn on_loopback(store: Arc<dyn Store>) -> Builder {
    Server::builder(Mock::default(), Auth::anonymous()).shared_store(store)
}

fn public(store: Arc<dyn Store>) -> Router {
    on_loopback(store).public_url("https://agent.example").build().unwrap().router()
}

async fn say(router: &Router, text: &str, ids: Value) -> Value {
    let mut message = json!({"messageId": PASTED, "role": "ROLE_USER", "parts": [{"text": text}]});
    message.as_object_mut().unwrap().extend(ids.as_object().unwrap().clone());
    let body = json!({ "message": message }).to_string();
    let mut answer = ask(router, "POST /message:send", &[("content-type", "application/json")], body).await;
    assert_eq!(answer.status, 200, "{answer:?}");
    answer.json["task"].take()
}

async fn tasks_in(router: &Router, context_id: &str) -> usize {
    let listed = ask(router, &format!("GET /tasks?contextId={context_id}"), &[], "").await;
    assert_eq!(listed.status, 200, "{listed:?}");
    listed.json["tasks"].as_array().map_or(0, Vec::len)
}

#[tokio::test]
async fn a_pasted_message_id_leads_to_a_new_task_and_the_card_promises_nothing_else() {
    let declares_dedupe = async |router: &Router| {
        let card = ask(router, "GET /.well-known/agent-card.json", &[], "").await;
        card.json["capabilities"].to_string().contains(DEDUPE_EXTENSION)
    };
    let open = public(Arc::new(Memory::new()));
    assert_ne!(say(&open, "ask", json!({})).await["id"], say(&open, "ask", json!({})).await["id"]);
    assert!(!declares_dedupe(&open).await);

    let private = on_loopback(Arc::new(Memory::new())).build().unwrap().router();
    assert_eq!(say(&private, "ask", json!({})).await["id"], say(&private, "ask", json!({})).await["id"]);
    assert!(declares_dedupe(&private).await);
}

#[tokio::test]
async fn a_context_of_the_clients_choosing_is_answered_in_one_that_the_server_issues() {
    let open = public(Arc::new(Memory::new()));
    for chosen in ["1", PASTED, PASTED_FROM_A2AX] {
        let first = say(&open, "ask", json!({ "contextId": chosen })).await;
        let second = say(&open, "ask", json!({ "contextId": chosen })).await;
        assert!(first["contextId"] != chosen && first["contextId"] != second["contextId"]);
        assert_eq!(tasks_in(&open, chosen).await, 0);

        let answered = say(&open, "large", json!({ "contextId": chosen, "taskId": first["id"] })).await;
        assert_eq!(answered["status"]["state"], "TASK_STATE_COMPLETED");

        let issued = json!({ "contextId": first["contextId"] });
        let follow_up = say(&open, "hi", issued.clone()).await;
        assert_eq!(follow_up["contextId"], first["contextId"]);
        assert_eq!(say(&open, "hi", issued).await["id"], follow_up["id"]);
        assert_eq!(tasks_in(&open, first["contextId"].as_str().unwrap()).await, 2);
    }
}

#[tokio::test]
async fn a_context_that_was_chosen_before_the_server_went_public_stays_closed() {
    let store = Arc::new(Memory::new());
    let private = on_loopback(store.clone()).build().unwrap().router();
    assert_eq!(say(&private, "hi", json!({ "contextId": "1" })).await["contextId"], "1");

    let open = public(store);

    assert_eq!(tasks_in(&open, "1").await, 0);
    assert_ne!(say(&open, "hi", json!({ "contextId": "1" })).await["contextId"], "1");
}

#[tokio::test]
async fn a_stored_conversation_under_a_random_id_goes_on() {
    let store = Arc::new(Memory::new());
    let chosen = json!({ "contextId": a2ax_proto::new_id() });
    say(&on_loopback(store.clone()).build().unwrap().router(), "hi", chosen.clone()).await;

    assert_eq!(say(&public(store), "again", chosen.clone()).await["contextId"], chosen["contextId"]);
}

#[tokio::test]
async fn an_issued_context_outlives_its_tasks() {
    let folder = tempfile::tempdir().unwrap();
    let store: Arc<dyn Store> = Arc::new(a2ax_store::Sqlite::open(folder.path().join("tasks.db")).await.unwrap());
    let open = public(store.clone());
    let issued = say(&open, "hi", json!({})).await["contextId"].take();
    let later = a2ax_proto::Timestamp::now() + std::time::Duration::from_secs(60);
    store.purge(Some(later), later).await.unwrap();
    assert_eq!(tasks_in(&open, issued.as_str().unwrap()).await, 0);

    assert_eq!(say(&open, "again", json!({ "contextId": issued })).await["contextId"], issued);
}
