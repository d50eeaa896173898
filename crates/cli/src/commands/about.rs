//! Commands about a2ax itself. They start no runtime.

use std::{fs, path::Path};

use a2ax_proto::Fields;
use clap::CommandFactory;

use crate::{
    args::{Cli, Format},
    failure::{Exit, Failure},
    output::Output,
    screen::table,
};

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn version(short: bool, output: &Output) -> Result<Exit, Failure> {
    let facts = [
        ("version", VERSION),
        ("buildDate", env!("A2AX_BUILD_DATE")),
        ("gitCommit", env!("A2AX_GIT_COMMIT")),
        ("gitTag", env!("A2AX_GIT_TAG")),
        ("gitTreeState", env!("A2AX_GIT_TREE_STATE")),
        ("rustVersion", env!("A2AX_RUST_VERSION")),
        ("platform", env!("A2AX_PLATFORM")),
    ];
    if short || output.format == Format::Text {
        output.line(VERSION)?;
    } else {
        let known = facts.iter().filter(|(_, value)| !value.is_empty());
        output.value(&Fields::from_iter(facts), || {
            table(known.map(|(name, value)| vec![name.to_string(), value.to_string()]))
        })?;
    }
    Ok(Exit::Done)
}

pub fn completion(shell: clap_complete::Shell, output: &Output) -> Result<Exit, Failure> {
    let unsupported = |_| Failure::usage(format_args!("there is no completion for {shell}"), "see --help");
    output.write(&crate::completion::script(shell).map_err(unsupported)?)?;
    Ok(Exit::Done)
}

pub fn man(folder: &Path) -> Result<Exit, Failure> {
    let written = fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(Cli::command(), folder));
    written.map(|()| Exit::Done).map_err(|error| Failure::unwritable(folder, &error))
}
