//! Opening the store that a user names, and `a2ax store`.

use std::sync::Arc;

use a2ax_store::{Copied, Error, Memory, Place, Postgres, Sqlite, Store};

use crate::{
    args::{StoreChoice, StoreCommand},
    failure::{Exit, Failure},
    output::Output,
};

impl StoreChoice {
    pub async fn open(&self) -> Result<Arc<dyn Store>, Failure> {
        Ok(match self {
            Self::Memory => Arc::new(Memory::new()),
            Self::At(Place::Sqlite(path)) => Arc::new(Sqlite::open(path).await.map_err(failure)?),
            Self::At(Place::Postgres(address)) => Arc::new(Postgres::open(address).await.map_err(failure)?),
        })
    }

    /// Where tasks are kept, without any secret.
    pub fn describe(&self) -> String {
        match self {
            Self::Memory => "memory".into(),
            Self::At(place) => place.to_string(),
        }
    }
}

fn failure(error: Error) -> Failure {
    let hint = match error {
        Error::Open { .. } | Error::InUse(_) => "sqlite:PATH names the file",
        Error::Connect { .. } => "check the URL, and that the database exists and is running",
        Error::Full => "make room and try again",
        _ => "try again",
    };
    Failure::new(Exit::Error, "store", error, hint)
}

pub async fn run(StoreCommand::Copy { from, to }: StoreCommand, output: &Output) -> Result<Exit, Failure> {
    let (StoreChoice::At(from), StoreChoice::At(to)) = (from, to) else {
        return Err(Failure::usage(
            "a store in memory cannot be copied from or to",
            "name sqlite:PATH or postgres://…",
        ));
    };
    let copied = a2ax_store::copy(&from, &to).await.map_err(failure)?;
    let Copied { tasks, push_configs, audit_entries, .. } = copied;
    output.value(&copied, || {
        format!("Copied to {to}\ntasks: {tasks}, push configs: {push_configs}, audit entries: {audit_entries}\n")
    })?;
    Ok(Exit::Done)
}
