//! Reads the tables of `docs/frameworks.md` and `docs/approvals.md`.

use super::{
    agents::{Agent, BY_NAME, IN_CI},
    route::Way,
};
use crate::{docs, support::Ran};

/// The tests' names for agents and clients, with the page's.
const PEERS: [(&str, &str); 18] = [
    ("adk", "ADK"),
    ("adk-stream", "ADK (streaming)"),
    ("adk-tool", "ADK (as a tool)"),
    ("adkjs", "ADK for TypeScript"),
    ("ag2", "AG2"),
    ("agno", "Agno"),
    ("agno-stream", "Agno (streaming)"),
    ("beeai", "BeeAI"),
    ("crewai", "CrewAI"),
    ("langgraph", "LangGraph"),
    ("maf", "Agent Framework"),
    ("maf-stream", "Agent Framework (streaming)"),
    ("mastra", "Mastra"),
    ("pydantic", "Pydantic AI"),
    ("strands", "Strands"),
    ("strands-stream", "Strands (streaming)"),
    ("voltagent", "VoltAgent"),
    ("program", "A served program"),
];

/// The checks that have exceptions, with the page's name for each.
const SITUATIONS: [(&str, &str); 11] = [
    ("live", "Live text"),
    ("cut", "Dropped connection"),
    ("restart", "Hub restart"),
    ("async", "Asynchronous send"),
    ("preamble", "Text before a tool call"),
    ("turns", "Follow-up message"),
    ("file", "Attached image"),
    ("cancel", "Cancel"),
    ("failure", "Model failure"),
    ("question", "Tool approval"),
    ("decision", "Decision on a tool call"),
];

/// The tests' words for what a client gets, with the page's.
const RESULTS: [(&str, &str); 7] = [
    ("yes", "works"),
    ("gaps", "extra spaces"),
    ("part", "fragment"),
    ("repeats", "duplicated"),
    ("wrong", "wrong text"),
    ("empty", "no text"),
    ("error", "error"),
];

const EXCEPTIONS: &str = "| Agent | Situation |";
const DIRECT_CALLS: &str = "| Called agent |";
const FAULTS_THROUGH_A_HUB: &str = "| Client | Agents |";

/// The page's name for something that the tests call `name`.
fn label(names: &[(&str, &'static str)], name: &str) -> Option<&'static str> {
    names.iter().find(|(found, _)| *found == name).map(|(_, label)| *label)
}

/// The tests' name for something that the page calls `label`.
fn name(names: &[(&'static str, &str)], label: &str) -> &'static str {
    names.iter().find(|(_, found)| *found == label).unwrap_or_else(|| panic!("the tests do not know {label:?}")).0
}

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

fn table(header: &str) -> Vec<Vec<String>> {
    table_in("docs/frameworks.md", header)
}

/// The table whose header starts with these cells, with the header as its first row.
fn table_in(page: &str, header: &str) -> Vec<Vec<String>> {
    let page = docs::read(page);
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

/// The exact result in a row of exceptions, which is in a comment after the explanation.
fn outcome_in(row: &[String]) -> Outcome {
    let (_, comment) = row[2].split_once("<!-- ").unwrap();
    Outcome::parse(comment.strip_suffix(" -->").unwrap())
}

pub fn limit(agent: &str, check: &str, way: Way) -> Option<Outcome> {
    let agent = label(&PEERS, agent).unwrap();
    let situation = label(&SITUATIONS, check)?;
    let on_this_way = match way {
        Way::Direct => format!("{situation} (direct)"),
        Way::Hub => format!("{situation} (hub)"),
    };
    for row in table(EXCEPTIONS) {
        if lists(&row[0], agent) && (lists(&row[1], situation) || lists(&row[1], &on_this_way)) {
            return Some(outcome_in(&row));
        }
    }
    None
}

/// Whether the guide to approvals says yes in this column for the agent's framework.
pub fn can(agent: &str, heading: &str) -> bool {
    let framework = label(&PEERS, agent.trim_end_matches("-stream")).unwrap();
    let rows = table_in("docs/approvals.md", "| Framework | Asks with |");
    let column = rows[0].iter().position(|found| found == heading).unwrap();
    rows.iter().find(|row| row[0] == framework).unwrap()[column].starts_with("Yes")
}

/// What the client gets from the agent, as "DIRECT, HUB".
pub fn cell(agent: &str, client: &str) -> String {
    let agent = label(&PEERS, agent).unwrap();
    let client = label(&PEERS, client).unwrap();

    let rows = table(DIRECT_CALLS);
    let column = rows[0].iter().position(|heading| heading == client).unwrap();
    let direct = &rows.iter().find(|row| row[0] == agent).unwrap()[column];

    let faults = table(FAULTS_THROUGH_A_HUB);
    let fault = faults.iter().find(|row| row[0] == client && (row[1] == "All" || lists(&row[1], agent)));
    let through_hub = fault.map_or("works", |row| &row[2]);

    format!("{}, {}", name(&RESULTS, direct), name(&RESULTS, through_hub))
}

#[test]
fn every_wrong_result_through_the_hub_names_the_fault_of_its_client() {
    for row in &table(FAULTS_THROUGH_A_HUB)[1..] {
        name(&PEERS, &row[0]);
        assert_ne!(name(&RESULTS, &row[2]), "yes");
        assert!(!row[3].is_empty(), "{row:?}");
    }
}

#[test]
fn the_limits_name_only_agents_and_situations_that_are_tested() {
    for row in &table(EXCEPTIONS)[1..] {
        for agent in row[0].split(", ") {
            Agent::named(name(&PEERS, agent));
        }
        for situation in row[1].split(", ") {
            name(&SITUATIONS, situation.trim_end_matches(" (direct)").trim_end_matches(" (hub)"));
        }
        if let Outcome::Exit(code, _) = outcome_in(row) {
            assert!(row[2].contains(&format!("(exit {code})")), "{row:?}");
        }
    }
}

#[test]
fn the_recipes_give_the_addresses_that_are_tested() {
    let recipes = table("| Framework | Version |");
    for agent in IN_CI.iter().chain(&BY_NAME) {
        let name = agent.name.trim_end_matches("-stream");
        let recipe = recipes.iter().find(|row| Some(row[0].as_str()) == label(&PEERS, name)).unwrap();
        // Each name in capitals stands for one segment.
        let documented: Vec<_> = recipe[3].trim_matches('`').split('/').skip(1).collect();
        let tested: Vec<_> = agent.path.split('/').skip(1).collect();
        let fits = |(shown, real): (&&str, &&str)| shown == real || **shown == shown.to_uppercase();
        assert!(documented.len() == tested.len() && documented.iter().zip(&tested).all(fits), "{name}: {recipe:?}");
    }
}
