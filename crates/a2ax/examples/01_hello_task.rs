//! Sends a message and waits for the answer.
//!
//! ```text
//! echo: hello
//! ```

use a2ax::{BoxError, Fleet, testkit::Script};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let agent = Script::echo().in_process()?;
    // For a real agent: `.agent("echo", "https://agent.example.com")`.
    let fleet = Fleet::builder().client("echo", agent.client_builder()).build()?;

    println!("{}", fleet.send("echo", "hello").await?.answer().await?);
    Ok(())
}
