//! Reads the tables of `docs/frameworks.md`.

use super::{
    agents::{Agent, BY_NAME, IN_CI},
    route::Way,
};
use crate::{docs, support::Ran};

/// How a check ends.
#[derive(Debug, PartialEq)]
pub enum Outcome {
    /// With this answer and exit code 0. `…TEXT…` is an excerpt of it.
    Answer(String),
    /// With this exit code, and this text on standard error.
    Exit(i32, String),
    /// Nothing comes before the whole answer.
    Waits,
    /// A race within the framework decides.
    Either(Box<Outcome>, Box<Outcome>),
}

impl Outcome {
    /// Reads "waits", "`TEXT`", "exit CODE" or "exit CODE: `TEXT`", or two of them joined by ", or ".
    fn parse(cell: &str) -> Self {
        if let Some((first, second)) = cell.split_once(", or ") {
            return Self::Either(Box::new(Self::parse(first)), Box::new(Self::parse(second)));
        }
        if cell == "waits" {
            return Self::Waits;
        }
        let text = cell.split('`').nth(1).unwrap_or_default().replace("\\n", "\n");
        match cell.strip_prefix("exit ") {
            Some(rest) => Self::Exit(rest.split(':').next().unwrap().parse().unwrap(), text),
            None => Self::Answer(text),
        }
    }

    pub fn describes(&self, ran: &Ran) -> bool {
        match self {
            Self::Answer(pattern) => ran.code == 0 && is_shown_by(answer_of(ran), pattern),
            Self::Exit(code, text) => ran.code == *code && ran.stderr.contains(text),
            Self::Waits => false,
            Self::Either(first, second) => first.describes(ran) || second.describes(ran),
        }
    }
}

/// Strands ends its answers with a line break of its own.
pub fn answer_of(ran: &Ran) -> &str {
    ran.stdout.trim_end_matches('\n')
}

fn is_shown_by(answer: &str, pattern: &str) -> bool {
    match pattern.strip_prefix('…').and_then(|rest| rest.strip_suffix('…')) {
        Some(excerpt) => answer.contains(excerpt),
        None => answer == pattern,
    }
}

/// The table whose header starts with these cells, with the header as its first row.
fn table(header: &str) -> Vec<Vec<String>> {
    let page = docs::read("docs/frameworks.md");
    let lines = page.lines().skip_while(|line| !line.starts_with(header)).take_while(|line| line.starts_with('|'));
    let mut rows = Vec::new();
    for line in lines.filter(|line| !line.starts_with("|---")) {
        let cells = line.trim_matches('|').split('|');
        rows.push(cells.map(|cell| cell.trim().replace("**", "")).collect());
    }
    assert!(!rows.is_empty(), "the manual has no table that starts with {header:?}");
    rows
}

fn lists(cell: &str, item: &str) -> bool {
    cell.split(", ").any(|listed| listed == item)
}

pub fn limit(agent: &str, check: &str, way: Way) -> Option<Outcome> {
    let on_this_way = match way {
        Way::Direct => format!("{check} (direct)"),
        Way::Hub => format!("{check} (hub)"),
    };
    for row in table("| Agent | Check |") {
        if lists(&row[0], agent) && (lists(&row[1], check) || lists(&row[1], &on_this_way)) {
            return Some(Outcome::parse(&row[2]));
        }
    }
    None
}

/// What the client gets from the agent, as "DIRECT, HUB".
pub fn cell(agent: &str, client: &str) -> String {
    let rows = table("| Agent, client |");
    let column = rows[0].iter().position(|name| name == client).unwrap();
    rows.iter().find(|row| row[0] == agent).unwrap()[column].clone()
}

#[test]
fn every_wrong_cell_through_the_hub_names_the_fault_of_its_client() {
    let cells = table("| Agent, client |");
    let faults = table("| Client | Gets |");
    for row in &cells[1..] {
        for (client, cell) in cells[0].iter().zip(row).skip(1) {
            let (_, through_hub) = cell.split_once(", ").unwrap();
            let is_explained = faults.iter().any(|fault| lists(&fault[0], client) && lists(&fault[1], through_hub));
            assert!(through_hub == "yes" || is_explained, "{client} gets {through_hub:?} from {}", row[0]);
        }
    }
}

#[test]
fn the_limits_name_only_agents_that_are_tested() {
    for row in &table("| Agent | Check |")[1..] {
        for name in row[0].split(", ") {
            Agent::named(name);
        }
    }
}

#[test]
fn the_recipes_give_the_addresses_that_are_tested() {
    let recipes = table("| Name | Framework |");
    for agent in IN_CI.iter().chain(&BY_NAME) {
        let name = agent.name.trim_end_matches("-stream");
        let recipe = recipes.iter().find(|row| row[0] == name).unwrap();
        // Each name in capitals stands for one segment.
        let documented: Vec<_> = recipe[3].trim_matches('`').split('/').skip(1).collect();
        let tested: Vec<_> = agent.path.split('/').skip(1).collect();
        let fits = |(shown, real): (&&str, &&str)| shown == real || **shown == shown.to_uppercase();
        assert!(documented.len() == tested.len() && documented.iter().zip(&tested).all(fits), "{name}: {recipe:?}");
    }
}
