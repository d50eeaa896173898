//! Shows what a task is doing as it does it.
//!
//! ```text
//! working: reading
//! working: writing
//! completed
//! ```

use a2ax::{
    BoxError, Event, Fleet, StreamExt,
    testkit::{Gate, Script},
};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    // The gate holds the agent back until this program has subscribed.
    let start = Gate::new();
    let agent = Script::new().wait(&start).progress("reading").progress("writing").chunk("a report").in_process()?;
    let fleet = Fleet::builder().client("writer", agent.client_builder()).build()?;

    let task = fleet.send("writer", "write a report").await?.task().ok_or("no task")?;
    let mut events = task.subscribe();
    while let Some(event) = events.next().await {
        match event? {
            // A subscription opens with the task as it stands.
            Event::Task(_) => start.open(),
            Event::Status(update) => match update.status.message {
                Some(note) => println!("{}: {}", update.status.state, note.text()),
                None if update.status.state.is_terminal() => println!("{}", update.status.state),
                None => {}
            },
            _ => {}
        }
    }
    Ok(())
}
