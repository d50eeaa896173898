//! The commands that keep agents and tasks between runs, and those built on them.

mod agent;
mod approvals;
mod broadcast;
mod chain;
mod chat;
mod config;
mod discover;
mod doctor;
mod listen;
mod mcp;
mod pending;

use crate::{
    agents::quoted,
    args::ManyCommand,
    failure::{Exit, Failure},
    output::Output,
};

pub async fn run(command: ManyCommand, output: &Output) -> Result<Exit, Failure> {
    match command {
        ManyCommand::Agent(command) => agent::run(command, output).await,
        ManyCommand::Pending(given) => pending::run(given, output).await,
        ManyCommand::Broadcast(given) => broadcast::run(given, output).await,
        ManyCommand::Chain(given) => chain::run(given, output).await,
        ManyCommand::Approvals { command, connection } => approvals::run(command, &connection, output).await,
        ManyCommand::Chat { continuing, context_id, connection } => {
            chat::run(continuing, context_id, &connection, &output.in_words()).await
        }
        ManyCommand::Doctor { send, connection } => doctor::run(send.as_deref(), &connection, output).await,
        ManyCommand::Mcp(given) => mcp::run(given, output).await,
        ManyCommand::Listen(given) => listen::run(given, output).await,
        ManyCommand::Config(command) => config::run(command, output),
    }
}
