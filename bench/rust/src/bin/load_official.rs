//! Calls with the official Rust client, over JSON-RPC.

use a2a::{Message, Part, Role, SendMessageRequest, SendMessageResponse, Task, TaskState};
use a2a_client::{A2AClient, default_reqwest_client, jsonrpc::JsonRpcTransport};
use a2ax_bench::{Error, load::Load};

fn answer(task: &Task) -> Option<&str> {
    task.artifacts.as_ref()?.first()?.parts.first()?.as_text()
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let load = Load::from_arguments()?;
    let transport = JsonRpcTransport::new(default_reqwest_client(None)?, format!("http://{}/", load.address));
    let client = A2AClient::new(transport);
    load.run(
        async || Ok(()),
        async |(), text| {
            let message = Message::new(Role::User, vec![Part::text(text)]);
            let request = SendMessageRequest { message, configuration: None, metadata: None, tenant: None };
            match client.send_message(&request).await? {
                SendMessageResponse::Task(task)
                    if task.status.state == TaskState::Completed && answer(&task) == Some(text) =>
                {
                    Ok(())
                }
                other => Err(format!("a wrong reply: {other:?}").into()),
            }
        },
    )
    .await
}
