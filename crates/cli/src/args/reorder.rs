//! Lets flags come before their command, as in `a2ax -u URL -H 'A: 1' send -H 'B: 2' hi`.
//!
//! clap's global flags would do, but it keeps only the later of those two headers.

use std::ffi::OsString;

use clap::{Arg, Command};

pub fn flags_after_commands(root: &Command, arguments: Vec<OsString>) -> Vec<OsString> {
    let mut words = arguments.into_iter().peekable();
    let (mut reordered, mut flags) = (Vec::from_iter(words.next()), Vec::new());
    let mut command = root;
    while let Some(word) = words.peek().and_then(|word| word.to_str()).filter(|_| command.has_subcommands()) {
        if let Some(next) = command.find_subcommand(word) {
            command = next;
            reordered.extend(words.next());
        } else if word.starts_with('-') && word != "--" {
            let length = 1 + usize::from(takes_next_word(root, word));
            flags.extend(words.by_ref().take(length));
        } else {
            // A mistyped command, which clap should name before it stumbles over a flag.
            reordered.extend(words.next());
            break;
        }
    }
    reordered.into_iter().chain(flags).chain(words).collect()
}

fn takes_next_word(root: &Command, flag: &str) -> bool {
    let takes_value = |matches: &dyn Fn(&Arg) -> bool| {
        let commands = std::iter::once(root).chain(root.get_subcommands());
        commands.flat_map(Command::get_arguments).any(|arg| matches(arg) && arg.get_action().takes_values())
    };
    match flag.strip_prefix("--") {
        Some(long) => takes_value(&|arg| arg.get_long() == Some(long)),
        None => {
            let first_with_value =
                flag.char_indices().find(|(_, letter)| takes_value(&|arg| arg.get_short() == Some(*letter)));
            first_with_value.is_some_and(|(at, _)| at == flag.len() - 1)
        }
    }
}
