//! A word that the command line has no place for. It is often the agent or the program without its
//! flag, as in `card HOST:PORT`, and sometimes a secret, as in `--bearer Bearer TOKEN`.

use std::{ffi::OsString, path::Path};

use clap::{
    Command,
    error::{ContextKind, ContextValue, Error, ErrorKind},
};

/// No command or flag has a longer name.
const LONGEST_NAME: usize = 24;

/// The commands in which a word that is left over can only be the agent.
const CALL_ONE_AGENT: [&str; 7] = ["card", "doctor", "chat", "task", "approvals", "login", "logout"];

/// What a word names on this machine.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Known {
    RegisteredAgent,
    File,
    Nothing,
}

pub struct Stray<'a> {
    word: String,
    /// Where the error keeps the word.
    context: ContextKind,
    /// The command line, with its flags after its commands.
    arguments: &'a [OsString],
}

impl<'a> Stray<'a> {
    pub fn of(error: &Error, arguments: &'a [OsString]) -> Option<Self> {
        let context = match error.kind() {
            ErrorKind::UnknownArgument => ContextKind::InvalidArg,
            ErrorKind::InvalidSubcommand => ContextKind::InvalidSubcommand,
            _ => return None,
        };
        let Some(ContextValue::String(word)) = error.get(context) else { return None };
        Some(Self { word: word.clone(), context, arguments })
    }

    pub fn word(&self) -> &str {
        &self.word
    }

    /// The command line with the flag that the word lacks, if it can mean nothing else.
    pub fn mended(&self, known: Known, has_default_agent: bool) -> Option<Vec<OsString>> {
        if self.context != ContextKind::InvalidArg || self.word.starts_with('-') {
            return None;
        }
        let mut mended = self.arguments.to_vec();
        if self.command(1) == "serve" {
            // A flag could be for a2ax or for the program.
            let has_flags = self.words().any(|word| word.starts_with('-'));
            if has_flags || self.is_address() || self.is_hub_file() {
                return None;
            }
            mended.insert(2, "--".into());
            return Some(mended);
        }
        if !CALL_ONE_AGENT.contains(&self.command(1)) || self.names_an_agent() {
            return None;
        }
        // The agent gets the credentials, so a word that may be meant for something else must not become it.
        let has_other_arguments = matches!(self.command(1), "task" | "approvals");
        if self.follows_a_value() || (has_other_arguments && has_default_agent) {
            return None;
        }
        let flag = match known {
            Known::RegisteredAgent => "--agent",
            Known::File if matches!(self.command(1), "card" | "doctor") => "--url",
            _ if is_plain_address(&self.word) => "--url",
            _ => return None,
        };
        mended.insert(self.place_in(self.arguments)?, flag.into());
        Some(mended)
    }

    /// Adds the command that was probably meant. Gives the word's place among those `typed` instead
    /// of the word, unless it could be a mistyped command or flag.
    pub fn explain(&self, mut error: Error, root: &Command, typed: &[OsString]) -> Error {
        let is_flag = self.word.starts_with('-');
        let is_a_name = is_flag || self.word.bytes().all(|byte| byte.is_ascii_lowercase());
        if !is_a_name || self.word.len() > LONGEST_NAME {
            let place = self.place_in(typed).map_or("…".into(), |place| format!("<word {place}>"));
            error.insert(self.context, ContextValue::String(place));
            error.remove(ContextKind::Suggested);
        }
        let tip = match self.context {
            ContextKind::InvalidSubcommand => self.tip_for_command(root),
            _ if is_flag => None,
            _ => Some(self.tip_for_argument().to_owned()),
        };
        if let Some(tip) = tip {
            error.remove(ContextKind::SuggestedSubcommand);
            error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
        }
        error
    }

    fn tip_for_command(&self, root: &Command) -> Option<String> {
        if self.is_address() {
            return Some("a command comes first, as in `a2ax card -u URL` or `a2ax send -u URL TEXT`".into());
        }
        let parents = root.get_subcommands().filter(|parent| parent.find_subcommand(&self.word).is_some());
        let commands: Vec<_> = parents.map(|parent| format!("`a2ax {} {}`", parent.get_name(), self.word)).collect();
        if commands.is_empty() {
            return None;
        }
        Some(format!("write {}", commands.join(" or ")))
    }

    /// No tip repeats a word that was typed, since any of them may be a secret.
    fn tip_for_argument(&self) -> &'static str {
        let lacks_agent = !self.names_an_agent();
        let has_hub_flags = self.words().any(|word| word.starts_with("--upstream") || word.starts_with("--config"));
        match (self.command(1), self.command(2)) {
            _ if self.follows_bearer_scheme() => "give the token alone, without \"Bearer\": --bearer TOKEN",
            ("serve", _) if self.is_hub_file() => "write `a2ax serve --config FILE`",
            ("serve", _) if self.is_address() => {
                "write `a2ax serve --upstream NAME=URL` for an agent to serve, or --listen HOST:PORT for where"
            }
            ("serve", _) if !has_hub_flags => {
                "the flags of a2ax come first, and the program after --: `a2ax serve [OPTIONS] -- PROGRAM [ARG]...`"
            }
            ("mock" | "demo" | "listen", _) => "to choose the address, write --listen HOST:PORT",
            ("chain", _) => r#"the steps are one argument: a2ax chain 'scout "Find bugs" | worker "Fix {previous}"'"#,
            ("mcp", _) => "to choose the agents, write `a2ax mcp --agents A,B`",
            ("agent", "discover") => {
                "say what is there: `a2ax agent discover --hub URL`, --catalog, --litellm or --nacos"
            }
            ("task", "download") => {
                "write `a2ax task download ID --dir DIR`, and name the agent with -u URL or -a NAME"
            }
            ("card", _) if lacks_agent => "write `a2ax card -u URL`, or `a2ax card -a NAME` for a registered agent",
            ("doctor", _) => "write `a2ax doctor -u URL` or `a2ax doctor -a NAME`, and a message as --send 'TEXT'",
            ("chat", _) if lacks_agent => "write `a2ax chat -u URL`, or `a2ax chat -a NAME` for a registered agent",
            ("task" | "approvals", _) if lacks_agent => "name the agent with -u URL or -a NAME",
            _ => "a flag takes one word: put quotes around a value with spaces, and repeat a flag for several values",
        }
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        self.arguments.iter().skip(1).filter_map(|word| word.to_str())
    }

    fn command(&self, depth: usize) -> &str {
        self.arguments.get(depth).and_then(|word| word.to_str()).unwrap_or_default()
    }

    fn place_in(&self, arguments: &[OsString]) -> Option<usize> {
        arguments.iter().rposition(|word| word == self.word.as_str())
    }

    fn names_an_agent(&self) -> bool {
        self.words().any(|word| match word.strip_prefix("--") {
            Some(long) => matches!(long.split('=').next(), Some("url" | "agent" | "endpoint")),
            // Switches may come before it, as in `-ku URL`.
            None => word
                .strip_prefix('-')
                .is_some_and(|short| short.trim_start_matches(['k', 'v', 'c']).starts_with(['u', 'a'])),
        })
    }

    /// Whether it could be a second word of a flag's value. A format is always one word.
    fn follows_a_value(&self) -> bool {
        let before = self.place_in(self.arguments).map_or(&[][..], |place| &self.arguments[..place]);
        let [.., flag, value] = before else { return false };
        let is_flag = |word: &OsString| word.as_encoded_bytes().starts_with(b"-");
        is_flag(flag) && !is_flag(value) && flag != "-o" && flag != "--output"
    }

    fn follows_bearer_scheme(&self) -> bool {
        let before = self.place_in(self.arguments).and_then(|place| self.arguments[..place].last());
        before.is_some_and(|word| word.eq_ignore_ascii_case("bearer"))
    }

    fn is_address(&self) -> bool {
        let is_a_port = self.word.trim_start_matches(':').parse::<u16>().is_ok();
        is_a_port || self.word.contains("://") || is_plain_address(&self.word)
    }

    fn is_hub_file(&self) -> bool {
        Path::new(&self.word).extension().is_some_and(|extension| extension == "toml")
    }
}

/// A URL or `HOST:PORT` that cannot be or hold a secret. A host alone could be a JWT, which would
/// then go to the name server.
pub fn is_plain_address(word: &str) -> bool {
    if word.contains(['@', '?', '#']) {
        return false;
    }
    if word.starts_with("http://") || word.starts_with("https://") {
        return true;
    }
    let authority = word.split('/').next().unwrap_or_default();
    authority.rsplit_once(':').is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok())
}
