//! The arguments of `a2ax codegen`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::connection::ConnectionFlags;

#[derive(Args)]
pub struct Codegen {
    /// A card file, or the agent as -u takes it
    #[arg(conflicts_with_all = ["url", "agent"])]
    pub source: Option<String>,
    /// The language [default: rust if --out ends in .rs, otherwise ts]
    #[arg(long, ignore_case = true)]
    pub lang: Option<Lang>,
    /// Write this file in place of standard output
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// Use the fuller card that authenticated callers get
    #[arg(long)]
    pub extended: bool,
    /// Add a React hook for each skill
    #[arg(long, help_heading = "TypeScript")]
    pub hooks: bool,
    /// Import the client from here [default: @a2ax/client]
    #[arg(long, value_name = "MODULE", help_heading = "TypeScript")]
    pub import_from: Option<String>,
    /// Import the hooks from here [default: @a2ax/client/react]
    #[arg(long, value_name = "MODULE", requires = "hooks", help_heading = "TypeScript")]
    pub react_import_from: Option<String>,
    #[command(flatten)]
    pub connection: ConnectionFlags,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Lang {
    #[value(alias = "typescript")]
    Ts,
    #[value(alias = "rs")]
    Rust,
}
