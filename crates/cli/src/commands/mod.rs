//! Runs a command. Each has a module here, which calls the libraries and prints what they give.

mod about;
mod agent;
mod approvals;
mod broadcast;
mod card;
mod chain;
mod chat;
mod codegen;
mod config;
mod doctor;
mod listen;
mod login;
mod mcp;
mod pending;
mod send;
mod serve;
mod store;
mod task;

use crate::{
    args::Command,
    failure::{Exit, Failure},
    output::Output,
};

pub fn run(command: Command, output: &Output) -> Result<Exit, Failure> {
    match command {
        Command::Card { extended, connection } => block_on(card::show(&connection, extended, output)),
        Command::Send(send) => block_on(send::run(send, output)),
        Command::Stream(send) => block_on(send::stream(send, output)),
        Command::Task { command, connection } => block_on(task::run(command, &connection, output)),
        Command::Serve { program, hub, server } => serve::serve(program, hub, server, output),
        Command::Demo { demo, server } => serve::demo(demo, server, output),
        Command::Mock(server) => serve::mock(server, output),
        Command::Codegen(given) => block_on(codegen::run(given, output)),
        Command::Login(given) => block_on(login::login(given, output)),
        Command::Logout(given) => block_on(login::logout(given, output)),
        Command::Agent(command) => block_on(agent::run(command, output)),
        Command::Pending(given) => block_on(pending::run(given, output)),
        Command::Broadcast(given) => block_on(broadcast::run(given, output)),
        Command::Chain(given) => block_on(chain::run(given, output)),
        Command::Approvals { command, connection } => block_on(approvals::run(command, &connection, output)),
        Command::Chat(given) => block_on(chat::run(given, &output.in_words())),
        Command::Doctor { send, connection } => block_on(doctor::run(send.as_deref(), &connection, output)),
        Command::Mcp(given) => block_on(mcp::run(given, output)),
        Command::Listen(given) => block_on(listen::run(given, output)),
        Command::Config(command) => config::run(command, output),
        Command::Store(command) => block_on(store::run(command, output)),
        Command::Version { short } => about::version(short, output),
        Command::Completion { shell } => about::completion(shell, output),
        Command::Man { folder } => about::man(&folder),
    }
}

fn block_on(command: impl Future<Output = Result<Exit, Failure>>) -> Result<Exit, Failure> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Failure::io(error, "check the limit on open files"))?;
    let result = runtime.block_on(command);
    runtime.block_on(a2ax_config::grants::renewals_finished());
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}
