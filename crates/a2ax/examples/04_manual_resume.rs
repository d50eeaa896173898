//! The application answers a question itself, on a task that it opens again by id.
//!
//! ```text
//! asked: what next?
//! got: the blue one
//! ```

use a2ax::{BoxError, Fleet, testkit::Script};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let agent = Script::needs_input().in_process()?;
    let fleet = Fleet::builder().client("shop", agent.client_builder()).build()?;
    let sent = fleet.send("shop", "buy a mug").await?;
    let id = sent.task().ok_or("no task")?.id();

    let task = fleet.task("shop", &id).await?;
    if let Some(question) = task.settled().await?.question() {
        println!("asked: {question}");
        task.respond("the blue one").await?;
    }
    println!("{}", task.result().await?.answer());
    Ok(())
}
