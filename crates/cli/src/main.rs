//! The `a2ax` command: parse, resolve, call, print.

mod args;
mod commands;
mod completion;
mod compose;
mod connect;
mod failure;
mod fleet;
mod follow;
mod hints;
mod interrupt;
mod output;
mod save;
mod screen;
mod verbose;
mod way_back;

use std::{env, path::Path, process::ExitCode, sync::LazyLock};

use args::{Cli, Known};
use failure::{Exit, Failure};
use output::Output;

/// With mimalloc, a served request takes about a tenth less CPU than with glibc's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    LazyLock::force(&connect::STARTED);
    let arguments: Vec<_> = env::args_os().collect();
    if completion::answer_shell(&arguments) {
        return ExitCode::SUCCESS;
    }
    let as_a2acli = arguments.first().is_some_and(|name| Path::new(name).file_stem() == Some("a2acli".as_ref()));
    let exit = match Cli::read(&arguments, look_up, args::default_address().is_some()) {
        Ok(cli) => {
            let output = Output::new(&cli.display, as_a2acli);
            commands::run(cli.command, &output).unwrap_or_else(|failure| output.report(failure))
        }
        Err(error) => {
            let output = Output::new(&args::Display::salvage(&arguments), as_a2acli);
            if error.use_stderr() && output.reports_in_json() {
                output.report(Failure::from(error))
            } else {
                // If the help cannot be printed, neither can an error about that.
                let _ = error.print();
                if error.use_stderr() { Exit::Usage } else { Exit::Done }
            }
        }
    };
    ExitCode::from(if as_a2acli { exit.as_a2acli() } else { exit as u8 })
}

/// What a word that has no place on the command line names.
fn look_up(word: &str) -> Known {
    if completion::agent_names().iter().any(|name| name.eq_ignore_ascii_case(word)) {
        Known::RegisteredAgent
    } else if Path::new(word).is_file() {
        Known::File
    } else {
        Known::Nothing
    }
}
