//! The arguments of `a2ax store`, and the parser of a store's address.

use std::ffi::OsStr;

use a2ax_config::hub::StoreAddress;
use clap::{Arg, Command, Subcommand, builder::TypedValueParser, error::ErrorKind};

#[derive(Subcommand)]
pub enum StoreCommand {
    /// Copy a whole store into an empty one, to move it or to back it up; servers may keep running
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
        let invalid = |why: &dyn std::fmt::Display| {
            let name = arg.map(Arg::to_string).unwrap_or_default();
            command.clone().error(ErrorKind::ValueValidation, format!("invalid value for '{name}': {why}"))
        };
        value.to_str().ok_or_else(|| invalid(&"it is not UTF-8"))?.parse().map_err(|why| invalid(&why))
    }
}
