//! The arguments of `a2ax store`, and the parser of a store's address.

use std::{ffi::OsStr, fmt::Display, path::PathBuf};

use a2ax_config::hub::StoreAddress;
use a2ax_store::Place;
use clap::{Arg, Command, Subcommand, builder::TypedValueParser, error::ErrorKind};

#[derive(Subcommand)]
pub enum StoreCommand {
    /// Write a whole store to a new file; servers may keep running
    Backup {
        /// sqlite:PATH or postgres://…
        #[arg(value_parser = StoreParser)]
        store: StoreAddress,
        /// The file to write
        #[arg(value_parser = BackupFileParser)]
        file: PathBuf,
    },
    /// Make a store hold what a backup does; stop its servers first
    Restore {
        /// The file that `a2ax store backup` wrote
        #[arg(value_parser = BackupFileParser)]
        file: PathBuf,
        /// sqlite:PATH or postgres://…
        #[arg(value_parser = StoreParser)]
        store: StoreAddress,
        /// Discard what the store holds now
        #[arg(long)]
        replace: bool,
    },
    /// Copy a whole store into an empty one, to move it between SQLite and Postgres
    Copy {
        /// sqlite:PATH or postgres://…
        #[arg(value_parser = StoreParser)]
        from: StoreAddress,
        /// sqlite:PATH or postgres://…
        #[arg(value_parser = StoreParser)]
        to: StoreAddress,
    },
}

/// Does not quote a value that it refuses, as clap's own parsers do, because it may hold a password.
#[derive(Clone)]
pub struct StoreParser;

impl TypedValueParser for StoreParser {
    type Value = StoreAddress;

    fn parse_ref(&self, command: &Command, arg: Option<&Arg>, value: &OsStr) -> Result<StoreAddress, clap::Error> {
        let text = value.to_str().ok_or_else(|| invalid(command, arg, "it is not UTF-8"))?;
        text.parse().map_err(|why| invalid(command, arg, why))
    }
}

/// Takes `sqlite:PATH` for the path, and refuses a URL, whose password would become the name of a folder.
#[derive(Clone)]
struct BackupFileParser;

impl TypedValueParser for BackupFileParser {
    type Value = PathBuf;

    fn parse_ref(&self, command: &Command, arg: Option<&Arg>, value: &OsStr) -> Result<PathBuf, clap::Error> {
        let text = value.to_string_lossy();
        match text.parse() {
            Ok(StoreAddress::Durable(Place::Sqlite(path))) => Ok(path),
            _ if text.is_empty() || text.contains("://") => Err(invalid(command, arg, "expected the path of a file")),
            _ => Ok(value.into()),
        }
    }
}

fn invalid(command: &Command, arg: Option<&Arg>, why: impl Display) -> clap::Error {
    let name = arg.map(Arg::to_string).unwrap_or_default();
    command.clone().error(ErrorKind::ValueValidation, format!("invalid value for '{name}': {why}"))
}
