//! Calls with a2ax's client. After the usual arguments: `BINDING`.

use a2ax_bench::{Error, argument, load::Load};
use a2ax_client::{Client, proto::TaskState};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let load = Load::from_arguments()?;
    let client = Client::builder(&load.address).binding(argument(5)?.parse()?).build()?;
    load.run(
        async || Ok(()),
        async |(), text| match client.send_message(text).await?.task() {
            Some(task) if task.status.state == TaskState::Completed && task.answer() == text => Ok(()),
            other => Err(format!("a wrong reply: {other:?}").into()),
        },
    )
    .await
}
