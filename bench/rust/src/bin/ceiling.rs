//! Bare axum: reads the body and answers with fixed JSON of an echo's size.

use axum::{Router, body::Bytes, http::header, routing::post};

const REPLY: &str = concat!(
    r#"{"jsonrpc":"2.0","id":1,"result":{"task":{"id":"00000000-0000-7000-8000-000000000001","#,
    r#""contextId":"00000000-0000-7000-8000-000000000002","#,
    r#""status":{"state":"TASK_STATE_COMPLETED","timestamp":"2027-01-01T00:00:00.000000000Z"},"#,
    r#""artifacts":[{"artifactId":"out","parts":[{"text":"hello-0000000000-000000000000000"}]}],"#,
    r#""history":[{"messageId":"hello-0000000000-000000000000000","role":"ROLE_USER","#,
    r#""parts":[{"text":"hello-0000000000-000000000000000"}]}]}}}"#,
);

#[tokio::main]
async fn main() -> Result<(), a2ax_bench::Error> {
    let answer = async |_: Bytes| ([(header::CONTENT_TYPE, "application/json")], REPLY);
    a2ax_bench::serve(Router::new().route("/", post(answer))).await
}
