//! What the A2A TCK expects of the agent that it tests. It picks a behaviour by the message's id.

use std::time::Duration;

use a2ax_proto::{Json, Part};
use a2ax_server::{AgentError, Outcome, Run};
use tokio::time::sleep;

use crate::mock::stream;

/// The id prefix of the one message for which the TCK expects a direct reply and no task.
pub(crate) const DIRECT_REPLY: &str = "tck-message-response";

/// Does what the TCK expects for this message. Returns `None` if the message is not the TCK's.
pub(crate) async fn respond(run: &Run) -> Result<Option<Outcome>, AgentError> {
    let id = &run.message().message_id;
    let id_starts_with = |prefixes: &[&str]| prefixes.iter().any(|prefix| id.starts_with(prefix));
    let file = Part::file("Generated file content", "output.txt", "text/plain");
    Ok(Some(if id_starts_with(&["test-resubscribe-message-id"]) {
        sleep(Duration::from_secs(4)).await;
        Outcome::done()
    } else if !id_starts_with(&["tck-"]) {
        return Ok(None);
    } else if id_starts_with(&["tck-input-required"]) {
        Outcome::ask("Please provide more input")
    } else if id_starts_with(&[DIRECT_REPLY]) {
        Outcome::reply("Direct message response")
    } else if id_starts_with(&["tck-reject-task"]) {
        Outcome::reject("rejected")
    } else if id_starts_with(&["tck-artifact-file-url"]) {
        Outcome::answer(Part { content: Part::url("https://example.com/output.txt").content, ..file })
    } else if id_starts_with(&["tck-artifact-file", "tck-stream-artifact-file"]) {
        Outcome::answer(file)
    } else if id_starts_with(&["tck-artifact-data"]) {
        Outcome::answer(Part::data(r#"{"key":"value","count":42}"#.parse::<Json>()?))
    } else if id_starts_with(&["tck-stream-artifact-chunked"]) {
        stream(run, 2, None, 0, |index| if index == 0 { "chunk-1 " } else { "chunk-2" }.into()).await?
    } else if id_starts_with(&[
        "tck-artifact-text",
        "tck-stream-001",
        "tck-stream-003",
        "tck-stream-ordering-001",
        "tck-stream-artifact-text",
    ]) {
        Outcome::answer("Generated text content")
    } else {
        Outcome::done_saying("Hello from TCK")
    }))
}
