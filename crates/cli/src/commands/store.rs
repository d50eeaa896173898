//! `a2ax store`: backs up, restores or copies a server's store.

use a2ax_config::hub::StoreAddress;
use a2ax_store::{Copied, Error, Existing, Place};

use crate::{
    args::StoreCommand,
    failure::{Exit, Failure},
    output::Output,
};

pub async fn run(command: StoreCommand, output: &Output) -> Result<Exit, Failure> {
    let (done, copied) = match command {
        StoreCommand::Backup { store, file } => {
            let copied = a2ax_store::backup(&place_of(store)?, &file).await?;
            (format!("Backed up to {}", file.display()), copied)
        }
        StoreCommand::Restore { file, store, replace } => {
            let store = place_of(store)?;
            let existing = if replace { Existing::Replace } else { Existing::Keep };
            let restored = a2ax_store::restore(&file, &store, existing).await;
            let hint = "add --replace to discard what it holds, or name a new store";
            (format!("Restored to {store}"), restored.map_err(|error| failure_of(error, hint))?)
        }
        StoreCommand::Copy { from, to } => {
            let to = place_of(to)?;
            let copied = a2ax_store::copy(&place_of(from)?, &to).await;
            let hint = "a copy never merges or overwrites, so name a new store";
            (format!("Copied to {to}"), copied.map_err(|error| failure_of(error, hint))?)
        }
    };
    let Copied { tasks, push_configs, audit_entries, .. } = copied;
    output.value(&copied, || {
        format!("{done}\ntasks: {tasks}, push configs: {push_configs}, audit entries: {audit_entries}\n")
    })?;
    Ok(Exit::Done)
}

fn place_of(address: StoreAddress) -> Result<Place, Failure> {
    match address {
        StoreAddress::Durable(place) => Ok(place),
        _ => Err(Failure::usage("a store in memory cannot be copied from or to", "name sqlite:PATH or postgres://…")),
    }
}

fn failure_of(error: Error, hint_if_not_empty: &str) -> Failure {
    match error {
        Error::NotEmpty(_) => Failure::new(Exit::Error, "store", error, hint_if_not_empty),
        other => other.into(),
    }
}
