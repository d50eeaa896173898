//! No stream and almost no polling: the agent's pushes say when to read the task.
//!
//! ```text
//! report ready
//! woken by a push: true
//! ```

use std::time::Duration;

use a2ax::{
    BoxError, Fleet, Webhook,
    axum::body::Body,
    proto::{SendMessage, new_id},
    testkit::{Gate, Script},
    timeline::Kind,
};
use tower::ServiceExt;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let finish = Gate::new();
    let agent = Script::new().wait(&finish).chunk("report ready").in_process()?;
    let fleet = Fleet::builder()
        .client("batch", agent.client_builder())
        .watching(|options| {
            options.streaming = Some(false);
            // A rare poll stays, in case a push is lost.
            options.min_poll_interval = Duration::from_secs(600);
        })
        .build()?;
    let token = new_id();
    let webhook = Webhook::new(&fleet, "batch", &token)?;

    let mut message = SendMessage::from("build the report");
    message.configuration.push = Some(webhook.config("https://app.example.com/"));
    let sent = fleet.send("batch", message).await?;
    finish.open();

    // An application serves this router. Here the pushes are handed to it in process.
    let router = webhook.router();
    tokio::spawn(async move {
        while let Some(push) = agent.next_push().await {
            let Ok(_reply) = router.clone().oneshot(push.map(Body::from)).await;
        }
    });

    println!("{}", sent.answer().await?);
    let was_pushed = fleet.timeline().entries().iter().any(|entry| entry.kind == Kind::Push);
    println!("woken by a push: {was_pushed}");
    Ok(())
}
