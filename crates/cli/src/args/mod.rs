//! The command line as typed.

mod agent;
mod codegen;
mod connection;
mod many;
mod message;
mod reorder;
mod serve;
mod since;
mod store;
mod stray;
mod task;

use std::ffi::OsString;

pub use agent::{AgentCommand, Discover, SecretVariables};
use clap::{Args, CommandFactory, Parser, Subcommand};
pub use codegen::{Codegen, Lang};
pub use connection::{Auth, Connection, bound, duration, length_of_time};
pub use many::{
    ApprovalsCommand, Broadcast, Chain, ConfigCommand, Freshness, Listen, ManyCommand, Mcp, Pending, Shared,
};
pub use message::{Draft, Send, Webhook};
pub use serve::{DemoOptions, Fronting, Hosting, LogFormat, Program};
pub use store::{StoreChoice, StoreCommand};
use stray::Stray;
pub use stray::{Known, is_plain_address};
pub use task::{List, Push, TaskCommand};

use crate::output::Format;

const EXIT_CODES: &str = "\
Exit codes:
  0 done    1 error    2 usage    3 agent unreachable    4 no valid card    5 timed out
  6 task failed    7 task rejected    8 task canceled    9 task waits for input or authorization";

const SERVE_USAGE: &str = "\
a2ax serve [OPTIONS] -- <COMMAND>...
       a2ax serve [OPTIONS] --upstream <NAME=URL>...
       a2ax serve [OPTIONS] --config <FILE>";

/// Call any A2A agent, whatever version and binding it speaks, or serve a program as one
#[derive(Parser)]
#[command(name = "a2ax", version, after_help = EXIT_CODES, args_override_self = true, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub display: Display,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show an agent's card
    Card {
        /// Ask for the fuller card that authenticated callers get
        #[arg(long)]
        extended: bool,
        #[command(flatten)]
        connection: Connection,
    },
    /// Send a message and wait until the task ends or pauses
    Send(Send),
    /// Send a message and print each event: the same as `send --stream`
    Stream(Send),
    /// Read, answer, follow or cancel tasks. For one sent from here, the start of its id or `last` will do
    Task {
        #[command(subcommand)]
        command: TaskCommand,
        #[command(flatten)]
        connection: Connection,
    },
    /// Serve a program as an agent, or other agents behind a hub
    #[command(override_usage = SERVE_USAGE)]
    Serve {
        #[command(flatten)]
        program: Program,
        #[command(flatten)]
        fronting: Fronting,
        #[command(flatten)]
        hosting: Hosting,
    },
    /// Serve four sample agents and the dashboard, and print a link that signs in
    Demo {
        #[command(flatten)]
        demo: DemoOptions,
        #[command(flatten)]
        hosting: Hosting,
    },
    /// Serve a scripted agent to try clients on, open on loopback
    #[command(after_help = a2ax_testkit::Mock::VERBS)]
    Mock(Hosting),
    /// Generate a typed TypeScript or Rust function for each skill of an agent
    Codegen(Codegen),
    #[command(flatten)]
    Many(ManyCommand),
    /// Move or back up the tasks that servers keep
    #[command(subcommand)]
    Store(StoreCommand),
    /// Print the version and how it was built
    Version {
        /// Only the version number
        #[arg(long)]
        short: bool,
    },
    /// Print a shell's completion script, as in `source <(a2ax completion bash)`
    Completion {
        /// The shell
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Write a man page for each command
    Man {
        /// Where to put them, such as ~/.local/share/man/man1
        folder: std::path::PathBuf,
    },
}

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

impl Cli {
    /// `look_up` says what a word that is left over names.
    pub fn read(
        typed: &[OsString],
        look_up: impl Fn(&str) -> Known,
        has_default_agent: bool,
    ) -> Result<Self, clap::Error> {
        let root = Self::command();
        let arguments = reorder::flags_after_commands(&root, typed.to_vec());
        let error = match Self::try_parse_from(&arguments) {
            Ok(cli) => return Ok(cli),
            Err(error) => error,
        };
        let Some(stray) = Stray::of(&error, &arguments) else { return Err(error) };
        let Some(mended) = stray.mended(look_up(stray.word()), has_default_agent) else {
            return Err(stray.explain(error, &root, typed));
        };
        Self::try_parse_from(&mended).map_err(|error| match Stray::of(&error, &mended) {
            Some(another) => another.explain(error, &root, typed),
            None => error,
        })
    }
}

impl Display {
    /// Finds `-o json` in a command line that did not parse, so that the error can be JSON too.
    pub fn salvage(arguments: &[OsString]) -> Self {
        let words: Vec<_> =
            arguments.iter().filter_map(|word| word.to_str()).take_while(|word| *word != "--").collect();
        let output = words.iter().enumerate().rev().find_map(|(at, word)| {
            let attached = word.strip_prefix("--output").or(word.strip_prefix("-o"))?.trim_start_matches('=');
            clap::ValueEnum::from_str(if attached.is_empty() { words.get(at + 1)? } else { attached }, true).ok()
        });
        Self { output, ..Self::default() }
    }
}

/// What `--listen` means: a port alone is on loopback.
pub fn listen_address(given: &str) -> String {
    let given = given.trim();
    let port = given.strip_prefix(':').unwrap_or(given).parse::<u16>();
    port.map_or(given.to_owned(), |port| format!("127.0.0.1:{port}"))
}
