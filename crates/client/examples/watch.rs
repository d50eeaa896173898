//! Prints an agent's answer as it comes: `cargo run --example watch -- URL TEXT`.

use a2ax_client::{Client, Error, proto::Event};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let mut arguments = std::env::args().skip(1);
    let agent = Client::new(arguments.next().unwrap_or_default())?;
    let mut watch = agent.watch(arguments.next().unwrap_or_default());
    while let Some(event) = watch.next().await? {
        match event {
            Event::Task(task) => println!("[{}] {:?}", task.status.state, task.answer()),
            Event::Status(update) => println!("[{}]", update.status.state),
            Event::Artifact(chunk) => println!("{:?}", chunk.artifact.text()),
            Event::Message(message) => println!("{:?}", message.text()),
        }
    }
    Ok(())
}
