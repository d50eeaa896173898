//! The flags that say how to print.

use std::ffi::OsString;

use clap::{Args, ValueEnum};

#[derive(Args, Default)]
#[command(next_help_heading = "Output")]
pub struct Display {
    /// The format [default: pretty on a terminal, otherwise json]
    #[arg(short, long, global = true, value_name = "FORMAT", ignore_case = true)]
    pub output: Option<Format>,
    /// Log requests and replies to stderr, without secrets
    #[arg(short, long, global = true)]
    pub verbose: bool,
    /// Use no colour, as NO_COLOR does
    #[arg(long, global = true)]
    pub no_color: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// For people: text as it arrives, and tables
    Pretty,
    /// A2A 1.0 objects, bare and indented
    Json,
    /// One line per event or result, wrapped as on the wire
    Jsonl,
    /// The answer alone
    Text,
    /// JSON lines with what a task means: its text as it grows, then its answer or question
    Reading,
}

impl Display {
    /// Finds `-o json` in a command line that did not parse, so that the error can be JSON too.
    pub fn salvage(arguments: &[OsString]) -> Self {
        let words: Vec<_> =
            arguments.iter().filter_map(|word| word.to_str()).take_while(|word| *word != "--").collect();
        let output = words.iter().enumerate().rev().find_map(|(at, word)| {
            let attached = word.strip_prefix("--output").or(word.strip_prefix("-o"))?.trim_start_matches('=');
            ValueEnum::from_str(if attached.is_empty() { words.get(at + 1)? } else { attached }, true).ok()
        });
        Self { output, ..Self::default() }
    }
}
