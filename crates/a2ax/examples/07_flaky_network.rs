//! Calls are retried when that is safe, and the agent's status shows it.
//!
//! ```text
//! echo: still there?
//! connecting
//! degraded
//! ready
//! 1 message arrived
//! ```

use a2ax::{
    BoxError, Fleet,
    testkit::{Fault, Script},
    timeline::Kind,
};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let agent = Script::echo().in_process()?;
    agent.inject(Fault::unreachable().times(2));
    let fleet = Fleet::builder().client("runner", agent.client_builder()).build()?;

    println!("{}", fleet.send("runner", "still there?").await?.answer().await?);

    // `fleet.subscribe_status("runner")` gives the same live, with the attempt and the next retry.
    for entry in fleet.timeline().entries() {
        if let Kind::Status { state } = entry.kind {
            println!("{state}");
        }
    }
    println!("{} message arrived", agent.messages_received());
    Ok(())
}
