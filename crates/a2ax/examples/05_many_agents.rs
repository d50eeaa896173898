//! Three agents work at once, and one's failure leaves the others alone.
//!
//! ```text
//! critic: failed (out of ink)
//! poet: roses: spring
//! scout: found: spring
//! ```

use a2ax::{BoxError, Error, Fleet, testkit::Script};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let scout = Script::new().quote("found: ").in_process()?;
    let poet = Script::new().quote("roses: ").in_process()?;
    let critic = Script::new().fail("out of ink").in_process()?;
    let fleet = Fleet::builder()
        .client("scout", scout.client_builder())
        .client("poet", poet.client_builder())
        .client("critic", critic.client_builder())
        .build()?;

    // `send` returns once the agent has taken the message, so the three tasks run side by side.
    let mut running = Vec::new();
    for name in fleet.agents() {
        let sent = fleet.send(&name, "spring").await?;
        running.push((name, sent));
    }
    for (name, sent) in running {
        match sent.answer().await {
            Ok(answer) => println!("{name}: {answer}"),
            Err(Error::Ended(task)) => {
                let reason = task.reason().unwrap_or_default();
                println!("{name}: {} ({reason})", task.status.state);
            }
            Err(other) => return Err(other.into()),
        }
    }
    Ok(())
}
