//! Which message a retry sends.

use a2ax_proto::{CannotRetry, Task, TaskState};
use serde_json::{Value, json};

use super::read;

fn task(state: &str, history: Value) -> Task {
    read(json!({"id": "t", "contextId": "c", "status": {"state": state}, "history": history}))
}

fn said(role: &str, text: &str) -> Value {
    json!({"messageId": text, "taskId": "t", "role": role, "parts": [{"text": text}], "metadata": {"skill": "s"}})
}

#[test]
fn a_retry_is_the_first_message_as_a_new_one_in_the_same_conversation() {
    let failed = task("failed", json!([said("user", "deploy"), said("agent", "Sure?"), said("user", "yes")]));

    let retry = failed.retry_message().unwrap();

    assert_eq!((&retry.parts, &retry.metadata), (&failed.history[0].parts, &failed.history[0].metadata));
    assert_eq!((retry.task_id, retry.context_id), (None, Some("c".into())));
    assert_ne!(retry.message_id, failed.retry_message().unwrap().message_id);
}

#[test]
fn work_that_is_done_or_goes_on_is_not_retried_nor_an_input_that_is_missing() {
    let mut withheld = said("user", "[withheld]");
    withheld["metadata"] = json!({"urn:a2ax:withheld": true});
    let mut of_another_task = said("user", "refund order 7");
    of_another_task["taskId"] = json!("earlier");
    let mut of_langgraph = task("failed", json!([{"role": "user", "parts": [{"text": "refund order 7"}]}]));
    of_langgraph.id = format!("c:{}", a2ax_proto::new_id());
    let cases = [
        (task("failed", json!([of_another_task])), CannotRetry::NoInput),
        (of_langgraph, CannotRetry::NoInput),
        (task("completed", json!([said("user", "go")])), CannotRetry::State(TaskState::Completed)),
        (task("working", json!([said("user", "go")])), CannotRetry::State(TaskState::Working)),
        (task("canceled", json!([said("agent", "stopped")])), CannotRetry::NoInput),
        (task("rejected", json!([withheld])), CannotRetry::NoInput),
    ];
    for (task, expected) in cases {
        assert_eq!(task.retry_message(), Err(expected));
    }
}
