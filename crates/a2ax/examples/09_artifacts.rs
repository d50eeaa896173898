//! Reads an artifact as it grows, frees it, and gets it back.
//!
//! ```text
//! chunk "one "
//! chunk "two"
//! 1 left out of the snapshot
//! fetched again: one two
//! ```

use a2ax::{
    BoxError, Event, Fleet, StreamExt,
    testkit::{Gate, Script},
};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let more = Gate::new();
    let agent = Script::new().chunk("one ").wait(&more).chunk("two").in_process()?;
    let fleet = Fleet::builder().client("counter", agent.client_builder()).build()?;
    let task = fleet.send("counter", "count").await?.task().ok_or("no task")?;

    let (mut events, mut id) = (task.subscribe(), None);
    while id.is_none() {
        id = match events.next().await.ok_or("no artifact")?? {
            Event::Task(so_far) => so_far.artifacts.first().map(|first| first.artifact_id.clone()),
            Event::Artifact(chunk) => Some(chunk.artifact.artifact_id),
            _ => None,
        };
    }
    let id = id.unwrap_or_default();
    let mut chunks = task.read_artifact(&id);
    while let Some(chunk) = chunks.next().await {
        println!("chunk {:?}", chunk?.artifact.text());
        more.open();
    }

    task.result().await?;
    task.evict_artifacts();
    println!("{} left out of the snapshot", task.snapshot().missing.len());
    println!("fetched again: {}", task.artifact(&id).await?.ok_or("gone")?.text());
    Ok(())
}
