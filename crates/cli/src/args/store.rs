use std::{ffi::OsStr, str::FromStr};

use a2ax_store::{Place, postgres::Address};
use clap::{
    Arg, Command, Subcommand,
    builder::{TypedValueParser, ValueParserFactory},
    error::ErrorKind,
};

#[derive(Subcommand)]
pub enum StoreCommand {
    /// Copy a whole store into an empty one, to move it or to back it up; servers may keep running
    Copy {
        /// sqlite:PATH or postgres://…
        from: StoreChoice,
        /// sqlite:PATH or postgres://…
        to: StoreChoice,
    },
}

#[derive(Clone)]
pub enum StoreChoice {
    Memory,
    At(Place),
}

impl FromStr for StoreChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim_start_matches('\u{feff}').trim();
        let (kind, path) = text.split_once(':').unwrap_or((text, ""));
        match (kind.to_ascii_lowercase().as_str(), path.strip_prefix("//").unwrap_or(path)) {
            ("memory", "") | ("sqlite", ":memory:") => Ok(Self::Memory),
            ("sqlite", path) if !path.is_empty() => Ok(Self::At(Place::Sqlite(path.into()))),
            ("postgres" | "postgresql", _) => {
                Ok(Self::At(Place::Postgres(Box::new(Address::parse(text).map_err(|error| error.to_string())?))))
            }
            _ => Err("expected memory, sqlite:PATH or postgres://USER:PASSWORD@HOST/DATABASE".into()),
        }
    }
}

/// Does not quote a value that it refuses, as clap would: it may hold a password.
#[derive(Clone)]
pub struct Discreet;

impl ValueParserFactory for StoreChoice {
    type Parser = Discreet;

    fn value_parser() -> Discreet {
        Discreet
    }
}

impl TypedValueParser for Discreet {
    type Value = StoreChoice;

    fn parse_ref(&self, command: &Command, arg: Option<&Arg>, value: &OsStr) -> Result<StoreChoice, clap::Error> {
        value.to_str().ok_or_else(|| "it is not UTF-8".to_owned()).and_then(str::parse).map_err(|why| {
            let name = arg.map(Arg::to_string).unwrap_or_default();
            command.clone().error(ErrorKind::ValueValidation, format!("invalid value for '{name}': {why}"))
        })
    }
}
