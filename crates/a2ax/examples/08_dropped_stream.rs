//! The connection breaks in mid-answer. Nothing is lost, repeated or sent again.
//!
//! ```text
//! Hello, world
//! stream open
//! stream drop
//! 1 message arrived
//! ```

use a2ax::{
    BoxError, Fleet,
    testkit::{Fault, Script},
    timeline::Kind,
};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let agent = Script::new().chunk("Hello").chunk(", ").chunk("world").in_process()?;
    agent.inject(Fault::cut_after(2));
    let fleet = Fleet::builder().client("greeter", agent.client_builder()).build()?;

    println!("{}", fleet.send("greeter", "greet me").await?.answer().await?);

    let mut changes = Vec::new();
    for entry in fleet.timeline().entries() {
        if let Kind::Stream { change } = entry.kind {
            changes.push(change);
        }
    }
    // Whether a second stream opens depends on how soon the task ends.
    for change in changes.iter().take(2) {
        println!("stream {change}");
    }
    println!("{} message arrived", agent.messages_received());
    Ok(())
}
