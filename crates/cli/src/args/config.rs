//! The arguments of `a2ax config`.

use clap::{Subcommand, ValueEnum};

use super::connection::CommonFlags;

#[derive(Subcommand)]
pub enum ConfigCommand {
    /// Print every setting that is in effect
    Show(CommonFlags),
    /// Print one setting
    Get {
        /// timeout, retries or card_ttl; or agents.NAME. and one of those or verify_tls
        key: String,
        #[command(flatten)]
        common: CommonFlags,
    },
    /// Change one of your own settings
    Set {
        /// timeout, retries or card_ttl; or agents.NAME. and one of those, verify_tls, bearer or api_key.
        /// A gateway's URL as NAME means the gateway and its agents
        key: String,
        /// Its value, or - for standard input. An empty bearer or api_key removes it
        value: String,
    },
    /// Print a file's JSON Schema, for an editor
    Schema {
        /// Which file
        #[arg(ignore_case = true)]
        file: SchemaOf,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum SchemaOf {
    /// A project's agents, as the --config of a command that calls agents takes them
    Project,
    /// A hub's agents, callers and settings, as `serve --config` takes them
    Hub,
}
