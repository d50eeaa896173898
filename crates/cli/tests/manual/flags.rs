//! Generates `docs/flags.md` from the binary's help.

use std::{env, fs};

use crate::{
    help::{self, Command, Flag},
    page,
};

const PAGE: &str = "docs/flags.md";

const INTRODUCTION: &str = "\
# Commands and flags

<!-- This page is generated from the binary's help, so change the help and not this file. Then run:
     A2AX_WRITE_GENERATED=1 cargo test --test manual flags -->

This page lists every command with its flags, their variables and their defaults, as `a2ax COMMAND --help` does. Flags that
several commands share are listed once, under [Shared flags](#shared-flags). [Command line](cli.md) explains how to use them.
";

/// The headings under which the help puts a command's own arguments and flags.
const OWN_HEADINGS: [&str; 2] = ["Arguments", "Options"];

/// A group's title is "HEADING flags", except for the groups that have these flags.
/// The help can use one heading for different groups, but a page needs one title for each.
const TITLES: [(&str, &str, &str); 8] = [
    ("Agent", "--endpoint", "Connection flags"),
    ("Agents", "--config", "Flags for many agents"),
    ("Callers", "--token", "Caller flags"),
    ("Credentials", "--bearer", "Credential flags"),
    ("Credentials", "--bearer-env", "Flags for credentials in variables"),
    ("Decision", "--pause", "Pause flags"),
    ("Limits", "--max-runs", "Server limit flags"),
    ("Limits", "--timeout", "Client limit flags"),
];

/// The flags under one heading that exactly these commands share.
struct Group<'a> {
    commands: Vec<&'a str>,
    flags: Vec<&'a Flag>,
}

impl Group<'_> {
    fn title(&self) -> String {
        let heading = &self.flags[0].heading;
        let has = |name: &str| self.flags.iter().any(|flag| flag.syntax.split([' ', ',']).any(|word| word == name));
        match TITLES.iter().find(|(start, flag, _)| heading.starts_with(start) && has(flag)) {
            Some((_, _, title)) => (*title).to_owned(),
            None => format!("{heading} flags"),
        }
    }

    fn link(&self) -> String {
        let title = self.title();
        format!("[{title}](#{})", title.to_lowercase().replace(' ', "-"))
    }
}

fn shared_groups(commands: &[Command]) -> Vec<Group<'_>> {
    let mut groups: Vec<Group> = Vec::new();
    for flag in commands.iter().flat_map(|command| &command.flags) {
        let takers = commands.iter().filter(|command| command.flags.contains(flag));
        let names: Vec<_> = takers.map(|command| command.name.as_str()).collect();
        if names.len() == 1 || OWN_HEADINGS.contains(&flag.heading.as_str()) {
            continue;
        }
        match groups.iter_mut().find(|group| group.commands == names && group.flags[0].heading == flag.heading) {
            Some(group) if group.flags.contains(&flag) => {}
            Some(group) => group.flags.push(flag),
            None => groups.push(Group { commands: names, flags: vec![flag] }),
        }
    }
    groups
}

fn code(text: &str) -> String {
    format!("`{text}`")
}

fn sentence(text: &str) -> String {
    format!("{}.", text.trim_end_matches('.'))
}

fn cells(flag: &Flag) -> [String; 4] {
    let mut name = code(&flag.syntax);
    if let Some(alias) = &flag.alias {
        name += &format!(" or {}", code(alias));
    }
    let mut meaning = sentence(&flag.meaning);
    if let Some(values) = &flag.values {
        meaning += &format!(" It is one of {}.", values.split(", ").map(code).collect::<Vec<_>>().join(", "));
    }
    let variable = flag.variable.as_deref().map(code).unwrap_or_default();
    [name, meaning, variable, flag.default.clone().unwrap_or_default()].map(|cell| cell.replace('|', "\\|"))
}

/// A table without the columns that would be empty.
fn table(first_heading: &str, flags: &[&Flag]) -> String {
    let rows: Vec<_> = flags.iter().copied().map(cells).collect();
    let columns: Vec<_> = (0..4).filter(|column| rows.iter().any(|row| !row[*column].is_empty())).collect();
    let line = |row: &[String; 4]| {
        let shown: Vec<_> = columns.iter().map(|column| row[*column].as_str()).collect();
        format!("| {} |\n", shown.join(" | "))
    };
    let header = line(&[first_heading, "Meaning", "Variable", "Default"].map(str::to_owned));
    format!("\n{header}{}|\n{}", "|---".repeat(columns.len()), rows.iter().map(line).collect::<String>())
}

fn section(command: &Command, earlier: &[Command], groups: &[Group]) -> String {
    let mut text = format!("\n### `{}`\n\n{}\n", command.name, sentence(&command.about));
    text += &format!("\n```text\n{}\n```\n", command.usage.join("\n"));

    let shared: Vec<_> = groups.iter().filter(|group| group.commands.contains(&command.name.as_str())).collect();
    let is_own = |flag: &&Flag| !shared.iter().any(|group| group.flags.contains(flag));
    let own: Vec<_> = command.flags.iter().filter(is_own).collect();
    if let Some(twin) = earlier.last().filter(|other| !own.is_empty() && other.flags == command.flags) {
        return text + &format!("\nIt takes the same arguments and flags as `{}`.\n", twin.name);
    }
    for flags in own.chunk_by(|first, second| first.heading == second.heading) {
        text += &match flags[0].heading.as_str() {
            "Arguments" => table("Argument", flags),
            "Options" => table("Flag", flags),
            heading => table(&format!("{heading} flag"), flags),
        };
    }
    let links: Vec<_> = shared.iter().map(|group| group.link()).collect();
    text + &format!("\nShared flags: {}.\n", links.join(", "))
}

fn generate(commands: &[Command]) -> String {
    let groups = shared_groups(commands);
    let mut text = format!("{INTRODUCTION}\n## Commands\n");
    for (index, command) in commands.iter().enumerate() {
        text += &section(command, &commands[..index], &groups);
    }
    text += "\n## Shared flags\n";
    for group in &groups {
        let heading = format!("\n### {}\n", group.title());
        assert!(!text.contains(&heading), "the group with {} needs a title in TITLES", group.flags[0].syntax);
        text += &heading;
        text += &table("Flag", &group.flags);
    }
    text
}

#[tokio::test]
async fn the_page_of_flags_is_up_to_date() {
    let generated = generate(&help::commands().await);
    if env::var_os("A2AX_WRITE_GENERATED").is_some_and(|value| value == "1") {
        fs::write(page::path(PAGE), &generated).unwrap();
    }
    assert!(
        page::read(PAGE) == generated,
        "{PAGE} is stale; write it with `A2AX_WRITE_GENERATED=1 cargo test --test manual flags`"
    );
}
