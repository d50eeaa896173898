//! Reads every command and its flags from the binary's `--help`.

use crate::support::a2ax;

/// clap indents a flag by less than this, and the flag's description by this much or more.
const DESCRIPTION_INDENT: usize = 10;

pub struct Command {
    /// Such as `a2ax task get`.
    pub name: String,
    pub about: String,
    pub usage: Vec<String>,
    pub flags: Vec<Flag>,
}

/// A flag or a positional argument.
#[derive(Clone, PartialEq, Eq)]
pub struct Flag {
    /// The heading that `--help` lists it under.
    pub heading: String,
    /// Such as `-u, --url <URL>`.
    pub syntax: String,
    pub alias: Option<String>,
    pub meaning: String,
    pub values: Option<String>,
    pub variable: Option<String>,
    pub default: Option<String>,
}

/// Every command that has no subcommands, in the order of the help.
pub async fn commands() -> Vec<Command> {
    let mut commands = Vec::new();
    let mut to_read = vec!["a2ax".to_owned()];
    while let Some(name) = to_read.pop() {
        let arguments: Vec<_> = name.split(' ').skip(1).chain(["--help"]).collect();
        let help = a2ax(&arguments).await.exits(0).stdout;
        let subcommands = subcommands(&help);
        if subcommands.is_empty() {
            commands.push(Command::parse(name, &help));
        } else {
            to_read.extend(subcommands.iter().rev().map(|subcommand| format!("{name} {subcommand}")));
        }
    }
    commands
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn on_one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn subcommands(help: &str) -> Vec<&str> {
    let list = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = list.filter(|line| indent(line) == 2).filter_map(|line| line.split_whitespace().next());
    names.filter(|name| *name != "help").collect()
}

impl Command {
    fn parse(name: String, help: &str) -> Self {
        let (about, rest) = help.split_once("Usage:").unwrap();
        let (usage, sections) = rest.split_once("\n\n").unwrap();
        let mut lines = sections.lines().filter(|line| !line.trim().is_empty()).peekable();
        let mut heading = "";
        let mut flags = Vec::new();
        while let Some(line) = lines.next() {
            if indent(line) == 0 {
                heading = line.trim_end_matches(':');
            } else if line.trim_start().starts_with(['-', '<', '[']) {
                let mut description = Vec::new();
                while let Some(line) = lines.next_if(|line| indent(line) >= DESCRIPTION_INDENT) {
                    description.push(line.trim());
                }
                assert!(!description.is_empty(), "{name} does not describe {line}");
                flags.push(Flag::parse(heading, line.trim(), &description));
            }
        }
        flags.retain(|flag| flag.syntax != "-h, --help");
        let usage = usage.lines().map(|line| line.trim().to_owned()).collect();
        Self { name, about: on_one_line(about), usage, flags }
    }
}

impl Flag {
    fn parse(heading: &str, syntax: &str, description: &[&str]) -> Self {
        // Values that have descriptions of their own come last, as a list.
        let list_start = description.iter().position(|line| *line == "Possible values:").unwrap_or(description.len());
        let (text, list) = description.split_at(list_start);
        let listed: Vec<_> = list.iter().filter_map(|line| line.strip_prefix("- ")?.split(':').next()).collect();

        let mut meaning = text.join(" ");
        let alias = take_note(&mut meaning, "alias");
        let variable = take_note(&mut meaning, "env").map(|name| name.trim_end_matches('=').to_owned());
        let default = take_note(&mut meaning, "default");
        let values =
            if listed.is_empty() { take_note(&mut meaning, "possible values") } else { Some(listed.join(", ")) };
        Self {
            heading: heading.to_owned(),
            syntax: syntax.to_owned(),
            alias,
            meaning: on_one_line(&meaning),
            values,
            variable,
            default,
        }
    }
}

/// Removes `[LABEL: VALUE]` from the text, and returns the value.
fn take_note(text: &mut String, label: &str) -> Option<String> {
    let (before, rest) = text.split_once(&format!("[{label}: "))?;
    let (value, after) = rest.split_once(']')?;
    let value = value.to_owned();
    *text = format!("{before}{after}");
    Some(value)
}
