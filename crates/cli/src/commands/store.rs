//! `a2ax store`: copies a server's store.

use a2ax_config::hub::StoreAddress::Durable;
use a2ax_store::Copied;

use crate::{
    args::StoreCommand,
    failure::{Exit, Failure},
    output::Output,
};

pub async fn run(StoreCommand::Copy { from, to }: StoreCommand, output: &Output) -> Result<Exit, Failure> {
    let in_memory =
        || Failure::usage("a store in memory cannot be copied from or to", "name sqlite:PATH or postgres://…");
    let Durable(from) = from else { return Err(in_memory()) };
    let Durable(to) = to else { return Err(in_memory()) };
    let copied = a2ax_store::copy(&from, &to).await?;
    let Copied { tasks, push_configs, audit_entries, .. } = copied;
    output.value(&copied, || {
        format!("Copied to {to}\ntasks: {tasks}, push configs: {push_configs}, audit entries: {audit_entries}\n")
    })?;
    Ok(Exit::Done)
}
