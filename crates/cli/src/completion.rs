//! Shell completion. A shell's script calls a2ax back at each Tab, so that it can offer the agents
//! that are registered by then.

use std::{env, ffi::OsString, io};

use a2ax_config::{AgentCatalog, Overrides, Setting};
use a2ax_proto::TaskState;
use clap::{Arg, Command, CommandFactory, ValueHint, builder::Resettable};
use clap_complete::{ArgValueCandidates, CompleteEnv, CompletionCandidate, Shell, env::Shells};

use crate::args::{Cli, project_path};

/// The script sets it to the shell's name.
const VARIABLE: &str = "A2AX_COMPLETE";
const PROGRAM: &str = "a2ax";

/// zsh runs a file in `fpath` as the completion itself, so the first Tab must not only register it.
const ZSH_AUTOLOAD: &str = "if [[ $funcstack[1] == _a2ax ]]; then _clap_dynamic_completer_a2ax \"$@\"; fi\n";

pub fn script(shell: Shell) -> io::Result<String> {
    let shells = Shells::builtins();
    let completer = shells.completer(&shell.to_string()).ok_or(io::ErrorKind::Unsupported)?;
    let mut script = Vec::new();
    completer.write_registration(VARIABLE, PROGRAM, PROGRAM, PROGRAM, &mut script)?;
    if shell == Shell::Zsh {
        script.extend(ZSH_AUTOLOAD.bytes());
    }
    Ok(String::from_utf8_lossy(&script).into_owned())
}

/// Prints the candidates if a shell's script is asking, and says whether it was.
pub fn answer_shell(arguments: &[OsString]) -> bool {
    if env::var_os(VARIABLE).is_none() {
        return false;
    }
    let mut words = arguments.to_vec();
    rejoin_flag_and_value(&mut words);
    let folder = env::current_dir().ok();
    let completing = CompleteEnv::with_factory(command).var(VARIABLE);
    // An error would land in the middle of the line that the user is typing.
    completing.try_complete(words, folder.as_deref()).unwrap_or(true)
}

/// bash splits `--agent=sc` into three words, and clap_complete 4.6 takes the `=` for the value.
/// The words keep their places, because the script names the one at the cursor by its number.
fn rejoin_flag_and_value(words: &mut [OsString]) {
    for at in 1..words.len() {
        if words[at] == "=" && words[at - 1].to_string_lossy().starts_with("--") {
            words[at] = std::mem::replace(&mut words[at - 1], "--no-color".into());
        }
    }
}

fn command() -> Command {
    let mut root = Cli::command();
    // Flags may also come before the command. Those with a letter are the ones that often do.
    let card = root.find_subcommand("card").cloned().unwrap_or_default();
    for flag in card.get_arguments() {
        if flag.is_global_set() && flag.get_short().is_some() {
            root = root.arg(flag.clone().global(false).conflicts_with(Resettable::Reset));
        }
    }
    with_values(root)
}

fn with_values(command: Command) -> Command {
    let name = command.get_name().to_owned();
    command.mut_args(|arg| offer_values(&name, arg)).mut_subcommands(with_values)
}

/// Flags whose values are a `ValueEnum` or a `PathBuf` need nothing here.
fn offer_values(command: &str, arg: Arg) -> Arg {
    let values: fn() -> Vec<String> = match (command, arg.get_id().as_str()) {
        (_, "agent" | "agents") | ("remove", "name") => agent_names,
        (_, "protocol") => || owned(&["jsonrpc", "rest", "grpc"]),
        (_, "a2a_version") => || owned(&["1.0", "0.3"]),
        (_, "status") => states,
        (_, "auth_scheme" | "push_auth_scheme") => || owned(&["Bearer", "Basic"]),
        (_, "oauth_auth_method") => || owned(&["basic", "post"]),
        (_, "store") => || owned(&["memory", "sqlite:", "postgres://"]),
        ("get" | "set", "key") => || owned(&Setting::COMMON.map(Setting::name)),
        (_, "config" | "files" | "source" | "command") => return arg.value_hint(ValueHint::AnyPath),
        _ => return arg,
    };
    arg.add(ArgValueCandidates::new(move || values().into_iter().map(CompletionCandidate::new).collect()))
}

fn owned(values: &[&str]) -> Vec<String> {
    values.iter().map(|value| value.to_string()).collect()
}

fn states() -> Vec<String> {
    (1..).map_while(TaskState::from_number).map(|state| state.to_string()).collect()
}

/// The registered agents, or none if they cannot be read.
pub fn agent_names() -> Vec<String> {
    let mut overrides = Overrides::default();
    overrides.project = project_path(env::var_os("A2AX_CONFIG"));
    let agents = AgentCatalog::load(overrides).map(|catalog| catalog.agents).unwrap_or_default();
    agents.into_iter().map(|agent| agent.name).collect()
}
