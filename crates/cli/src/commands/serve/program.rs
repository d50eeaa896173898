//! From the flags to the agent that runs a program.

use std::{env, path::Path};

use a2ax_hub::{Command, Mode};
use a2ax_proto::{AgentCard, Fields, codec};
use a2ax_server::{Agent, Tenants};

use super::read;
use crate::{args::Program, card_file, failure::Failure};

pub fn agent(given: Program) -> Result<Command, Failure> {
    let mut words = given.command.into_iter();
    let command = Command::new(words.next().unwrap_or_default(), words);
    let mut command = command.map_err(|error| Failure::usage(error, "name the program and its arguments after --"))?;
    for variable in &given.environment {
        let set = variable.split_once('=').map(|(name, value)| (name, value.into()));
        let (name, value) = set.or_else(|| Some((variable, env::var_os(variable)?))).ok_or_else(|| {
            Failure::usage(format_args!("the variable {variable} is not set"), "export it, or write --env NAME=VALUE")
        })?;
        command = command.env(name, value);
    }
    let own = command.card();
    let named =
        a2ax_server::card(given.name.clone().unwrap_or(own.name), given.description.clone().unwrap_or(own.description));
    let mut card = given.card.as_deref().map(|path| read_card(path, &named)).transpose()?.unwrap_or(named);
    (card.name, card.description) = (given.name.unwrap_or(card.name), given.description.unwrap_or(card.description));
    let mode = if given.json_lines { Mode::JsonLines } else { Mode::Text };
    Ok(command.with_card(card).mode(mode).tenants(Tenants::Only(given.tenants)))
}

/// The file need not be a whole card: what it leaves out stays as in `defaults`.
pub fn read_card(path: &Path, defaults: &AgentCard) -> Result<AgentCard, Failure> {
    let invalid = |why: &dyn std::fmt::Display| {
        Failure::usage(
            format_args!("{} is not an agent card: {why}", path.display()),
            "see docs/serving.md for an example",
        )
    };
    let bytes = read(path)?;
    let given: Fields = codec::from_json(&bytes, codec::DEFAULT_MAX_DEPTH).map_err(|error| invalid(&error))?;
    let mistakes = card_file::mistakes(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}'));
    if !mistakes.is_empty() {
        let lines: Vec<_> = mistakes.iter().map(|(line, what)| format!("{}:{line}: {what}", path.display())).collect();
        let hint = "docs/serving.md has an example; a key of your own is safe with x- before it";
        return Err(Failure::usage(lines.join("\n"), hint));
    }
    // A position in the merged text would only mislead.
    merge(defaults, given).map_err(|error| invalid(&error.to_string().split(" at line ").next().unwrap_or_default()))
}

fn merge(defaults: &AgentCard, given: Fields) -> serde_json::Result<AgentCard> {
    let mut all: Fields = serde_json::from_str(&serde_json::to_string(defaults)?)?;
    all.merge(given);
    serde_json::from_str(&serde_json::to_string(&all)?)
}
