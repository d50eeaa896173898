//! One function per command.

mod about;
mod agent;
mod approvals;
mod broadcast;
mod card;
mod chain;
mod chat;
mod codegen;
mod config;
mod discover;
mod doctor;
mod listen;
mod mcp;
mod pending;
mod push;
mod send;
mod serve;
mod store;
mod task;

pub use serve::read_card;

use crate::{
    args::{Command, ManyCommand},
    failure::{Exit, Failure},
    output::Output,
};

pub fn run(command: Command, output: &Output) -> Result<Exit, Failure> {
    match command {
        Command::Version { short } => about::version(short, output),
        Command::Completion { shell } => about::completion(shell, output),
        Command::Man { folder } => about::man(&folder),
        Command::Card { extended, connection } => block_on(card::show(&connection, extended, output)),
        Command::Serve { program, fronting, hosting } if program.command.is_empty() => {
            serve::hub(&fronting, &hosting, output)
        }
        Command::Serve { program, hosting, .. } => serve::program(program, &hosting, output),
        Command::Demo { demo, hosting } => serve::demo(demo, &hosting, output),
        Command::Mock(hosting) => serve::mock(&hosting, output),
        Command::Codegen(given) => block_on(codegen::run(given, output)),
        Command::Store(command) => block_on(store::run(command, output)),
        Command::Many(command) => block_on(run_many(command, output)),
        Command::Send(send) => block_on(send::run(send, output)),
        Command::Stream(mut send) => {
            if send.draft.return_immediately {
                return Err(Failure::usage("a stream cannot return immediately", "use `a2ax send --async`"));
            }
            send.draft.stream = true;
            run(Command::Send(send), output)
        }
        Command::Task { command, connection } => block_on(task::run(command, &connection, output)),
    }
}

async fn run_many(command: ManyCommand, output: &Output) -> Result<Exit, Failure> {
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

fn block_on(command: impl Future<Output = Result<Exit, Failure>>) -> Result<Exit, Failure> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Failure::new(Exit::Error, "io", error, "check the limit on open files"))?;
    let result = runtime.block_on(command);
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}
