//! Lets flags come before their command, as in `a2ax -u URL -H 'A: 1' send -H 'B: 2' hi`.
//!
//! clap's global flags would do, but it keeps only the later of those two headers.

use std::ffi::OsString;

use clap::{Arg, Command};

pub fn flags_after_commands(root: &Command, mut arguments: Vec<OsString>) -> Vec<OsString> {
    let verbatim = arguments.split_off(arguments.iter().position(|word| word == "--").unwrap_or(arguments.len()));
    let mut words = arguments.into_iter().filter_map(|word| without_switch_values(root, word)).peekable();
    let mut reordered = Vec::from_iter(words.next());
    let mut flags = Vec::new();
    let mut command = root;
    while command.has_subcommands()
        && let Some(word) = words.peek().and_then(|word| word.to_str())
    {
        if let Some(next) = command.find_subcommand(word) {
            command = next;
            reordered.extend(words.next());
        } else if word.starts_with('-') {
            let length = 1 + usize::from(takes_next_word(root, word));
            flags.extend(words.by_ref().take(length));
        } else {
            // A mistyped command, which clap should name before it stumbles over a flag.
            reordered.extend(words.next());
            break;
        }
    }
    reordered.into_iter().chain(flags).chain(words).chain(verbatim).collect()
}

/// Go programs take `--insecure=true` and `--insecure=false`.
fn without_switch_values(root: &Command, word: OsString) -> Option<OsString> {
    let is_switch =
        |long: &&str| any_flag(root, &|arg| arg.get_long() == Some(*long) && !arg.get_action().takes_values());
    let valued = word.to_str().and_then(|word| word.strip_prefix("--")?.split_once('='));
    match valued.filter(|(long, _)| is_switch(long)) {
        Some((long, "true")) => Some(format!("--{long}").into()),
        Some((_, "false")) => None,
        _ => Some(word),
    }
}

fn any_flag(command: &Command, matches: &dyn Fn(&Arg) -> bool) -> bool {
    command.get_arguments().any(matches) || command.get_subcommands().any(|inner| any_flag(inner, matches))
}

fn takes_next_word(root: &Command, flag: &str) -> bool {
    let takes_value =
        |matches: &dyn Fn(&Arg) -> bool| any_flag(root, &|arg| matches(arg) && arg.get_action().takes_values());
    match flag.strip_prefix("--") {
        Some(long) => takes_value(&|arg| arg.get_long() == Some(long)),
        None => {
            let first_with_value =
                flag.char_indices().find(|(_, letter)| takes_value(&|arg| arg.get_short() == Some(*letter)));
            first_with_value.is_some_and(|(at, _)| at == flag.len() - 1)
        }
    }
}
