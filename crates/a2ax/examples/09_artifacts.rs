//! Reads an artifact as it grows, frees it, and gets it back.
//!
//! ```text
//! chunk "one "
//! chunk "two"
//! 1 left out of the snapshot
//! fetched again: one two
//! ```

use a2ax::{
    BoxError, Event, Fleet, StreamExt, TaskHandle,
    testkit::{Gate, Script},
};

/// Waits until the task has an artifact. It may be in the opening snapshot or in a later event.
async fn first_artifact_id(task: &TaskHandle) -> Result<String, BoxError> {
    let mut events = task.subscribe();
    while let Some(event) = events.next().await {
        match event? {
            Event::Task(so_far) if !so_far.artifacts.is_empty() => return Ok(so_far.artifacts[0].artifact_id.clone()),
            Event::Artifact(chunk) => return Ok(chunk.artifact.artifact_id),
            _ => {}
        }
    }
    Err("the task ended without an artifact".into())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    // The gate holds the second chunk back until the first has been read.
    let more = Gate::new();
    let agent = Script::new().chunk("one ").wait(&more).chunk("two").in_process()?;
    let fleet = Fleet::builder().client("counter", agent.client_builder()).build()?;
    let task = fleet.send("counter", "count").await?.task().ok_or("no task")?;

    let id = first_artifact_id(&task).await?;
    let mut chunks = task.read_artifact(&id);
    while let Some(chunk) = chunks.next().await {
        println!("chunk {:?}", chunk?.artifact.text());
        more.open();
    }

    task.result().await?;
    task.evict_artifacts();
    println!("{} left out of the snapshot", task.snapshot().missing.len());
    let artifact = task.artifact(&id).await?.ok_or("the agent no longer has it")?;
    println!("fetched again: {}", artifact.text());
    Ok(())
}
