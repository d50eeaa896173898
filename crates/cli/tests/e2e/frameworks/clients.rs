//! Each framework's client against each agent and an a2ax program, directly and through a hub.

use std::fmt::Write;

use serde_json::Value;

use super::{
    agents::{Agent, BY_NAME, IN_CI, WELL_KNOWN},
    manual,
    route::{TOKEN, a2ax, start_hub},
    service::FOLDER,
};
use crate::support::{command, home, run, served::Served};

const ANSWER: &str = "do not deploy to prod";

/// A row of the manual's table.
struct Target {
    name: &'static str,
    url: String,
    card_url: String,
}

async fn targets_for(agents: &[Agent]) -> Vec<Target> {
    let mut targets = Vec::new();
    for agent in agents {
        targets.push(Target { name: agent.name, url: agent.url().await, card_url: agent.card_url().await });
    }
    targets
}

/// The word for an outcome in the manual.
fn verdict(outcome: &Value) -> &'static str {
    let Some(text) = outcome["text"].as_str() else {
        return "error";
    };
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if text.trim() == ANSWER {
        "yes"
    } else if words == ANSWER {
        "gaps"
    } else if words.is_empty() {
        "empty"
    } else if ANSWER.contains(&words) {
        "part"
    } else if words.matches(ANSWER).count() > 1 {
        "repeats"
    } else {
        "wrong"
    }
}

async fn outcomes(client: &str, token: &str, card_urls: Vec<String>) -> Vec<Value> {
    let mut driver = command(format!("{FOLDER}/frameworks"));
    driver.args(["client", client, &format!("echo {ANSWER}")]).args(&card_urls);
    driver.env("TOKEN", token).env("XDG_DATA_HOME", home()).current_dir(home());
    let outcomes = run(&mut driver, b"").await.exits(0).lines();
    assert_eq!(outcomes.len(), card_urls.len());
    outcomes
}

async fn check_cells(client: &str, targets: &[Target]) {
    let mut tables = String::new();
    for target in targets {
        writeln!(tables, "[agents.{}]\nupstream = {:?}", target.name, target.url).unwrap();
    }
    let hub = start_hub(&tables).await;
    let own_cards = targets.iter().map(|target| target.card_url.clone());
    let hub_cards = targets.iter().map(|target| format!("{}/agents/{}{WELL_KNOWN}", hub.root(), target.name));
    let direct = outcomes(client, "", own_cards.collect()).await;
    let through_hub = outcomes(client, TOKEN, hub_cards.collect()).await;

    let mut differences = String::new();
    for (index, target) in targets.iter().enumerate() {
        let found = format!("{}, {}", verdict(&direct[index]), verdict(&through_hub[index]));
        let documented = manual::cell(target.name, client);
        if found != documented {
            writeln!(differences, "{client} to {} is {found:?}, not {documented:?}", target.name).unwrap();
            writeln!(differences, "  direct: {}\n  hub: {}", direct[index], through_hub[index]).unwrap();
        }
    }
    assert!(differences.is_empty(), "the manual differs:\n{differences}");
}

async fn check_program_and_agents_in_ci(client: &str) {
    let mut serve = a2ax();
    serve.args(["serve", "--listen", "127.0.0.1:0", "--no-auth", "--json-lines"]);
    serve.args(["--", "python3", &format!("{FOLDER}/agents/program.py")]);
    let program = Served::spawn(&mut serve).await;

    let mut targets = targets_for(&IN_CI).await;
    targets.push(Target {
        name: "program",
        url: program.url.clone(),
        card_url: format!("{}{WELL_KNOWN}", program.url),
    });
    check_cells(client, &targets).await;
}

macro_rules! check_clients {
    ($($(#[$by_name:meta])? $client:ident,)+) => {$(
        mod $client {
            use super::*;

            #[tokio::test]
            $(#[$by_name])?
            async fn to_a_program_and_four_frameworks() {
                check_program_and_agents_in_ci(&stringify!($client).replace('_', "-")).await;
            }

            #[tokio::test]
            #[ignore = "e2e/run frameworks"]
            async fn to_the_other_frameworks() {
                let _reserved = Agent::named("adkjs").reserve().await;
                check_cells(&stringify!($client).replace('_', "-"), &targets_for(&BY_NAME).await).await;
            }
        }
    )+};
}

check_clients! {
    adk,
    adk_tool,
    strands,
    agno,
    agno_stream,
    #[ignore = "e2e/run frameworks"] maf,
    #[ignore = "e2e/run frameworks"] mastra,
    #[ignore = "e2e/run frameworks"] pydantic,
    #[ignore = "e2e/run frameworks"] ag2,
    #[ignore = "e2e/run frameworks"] crewai,
    #[ignore = "e2e/run frameworks"] adkjs,
    #[ignore = "e2e/run frameworks"] beeai,
}
