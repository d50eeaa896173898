//! The timeline can show each request and reply, without their bodies.
//!
//! ```text
//! out GetAgentCard
//! in GetAgentCard 200
//! out SendStreamingMessage
//! in SendStreamingMessage 200
//! ```

use a2ax::{BoxError, Fleet, testkit::Script, timeline::Kind};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let agent = Script::echo().in_process()?;
    let fleet = Fleet::builder().client("echo", agent.client_builder()).wire_log().build()?;
    fleet.send("echo", "a secret").await?.answer().await?;

    for entry in fleet.timeline().entries() {
        if let Kind::Wire { dir, method, status, .. } = entry.kind {
            match status {
                Some(status) => println!("{dir} {method} {status}"),
                None => println!("{dir} {method}"),
            }
        }
    }
    Ok(())
}
