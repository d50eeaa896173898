//! The commands and their flags, and how flags become the settings that the libraries take.

mod agent;
mod approvals;
mod codegen;
mod config;
mod connection;
mod decision;
mod display;
mod fleet;
mod login;
mod message;
mod reorder;
mod serve;
mod since;
mod store;
mod stray;
mod task;

use std::ffi::OsString;

pub use agent::{AgentCommand, Discover};
pub use approvals::{ApprovalsCommand, Approve};
use clap::{CommandFactory, Parser, Subcommand};
pub use codegen::{Codegen, Lang};
pub use config::{ConfigCommand, SchemaOf};
pub use connection::{ConnectionFlags, default_address, project_path};
pub use decision::{ChatReply, DecisionFlags};
pub use display::{Display, Format};
pub use fleet::{Broadcast, Chain, Listen, Mcp, Pending};
pub use login::{LoginFlags, LogoutFlags};
pub use message::{Chat, Draft, Send, Webhook};
pub use serve::{DemoFlags, HubFlags, Program, ServerFlags};
pub use store::StoreCommand;
use stray::Stray;
pub use stray::{Known, is_plain_address};
pub use task::{List, Push, Search, TaskCommand};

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
        connection: ConnectionFlags,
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
        connection: ConnectionFlags,
    },
    /// Serve a program as an agent, or other agents behind a hub
    #[command(override_usage = SERVE_USAGE)]
    Serve {
        #[command(flatten)]
        program: Program,
        #[command(flatten)]
        hub: HubFlags,
        #[command(flatten)]
        server: ServerFlags,
    },
    /// Serve four sample agents and the dashboard, and print a link that signs in
    Demo {
        #[command(flatten)]
        demo: DemoFlags,
        #[command(flatten)]
        server: ServerFlags,
    },
    /// Serve a scripted agent to try clients on, open on loopback
    #[command(after_help = a2ax_testkit::Mock::VERBS)]
    Mock(ServerFlags),
    /// Generate a typed TypeScript or Rust function for each skill of an agent
    Codegen(Codegen),
    /// Sign in to an agent or a hub, in a browser or with a code for another device
    Login(LoginFlags),
    /// Sign out, and have the issuer end the grant
    Logout(LogoutFlags),
    /// Keep agents by name, each with its own credentials
    #[command(subcommand)]
    Agent(AgentCommand),
    /// List the tasks sent from here that have not ended
    Pending(Pending),
    /// Send one message to several agents at once, and wait for them all
    Broadcast(Broadcast),
    /// Call agents in a row, each with the answer of the one before
    Chain(Chain),
    /// Answer or deny the questions of tasks sent from here, or with -u those in a hub's inbox
    Approvals {
        #[command(subcommand)]
        command: ApprovalsCommand,
        #[command(flatten)]
        connection: ConnectionFlags,
    },
    /// Talk with an agent
    Chat(Chat),
    /// Explain why an agent does not work. Given a card file as -u, check only that
    Doctor {
        /// Also send a message, which may start a task. Without TEXT, one that calls for several tokens
        #[arg(long, value_name = "TEXT", num_args = 0..=1, default_missing_value = a2ax_fleet::doctor::SEVERAL_TOKENS)]
        send: Option<String>,
        #[command(flatten)]
        connection: ConnectionFlags,
    },
    /// Offer the registered agents as tools to an MCP host, over standard input and output
    Mcp(Mcp),
    /// Receive push notifications and print them
    Listen(Listen),
    /// Show or change the settings
    #[command(subcommand)]
    Config(ConfigCommand),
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
