//! `a2ax task search`: finds a hub's tasks, and prints them with the text around a match.

use std::collections::HashSet;

use a2ax_client::Client;
use a2ax_hub::{Found, Hit, HubClient, Search};

use super::unseen;
use crate::{
    args::{self, Format},
    failure::Failure,
    output::{
        Output,
        describe::{age, table_if_any},
    },
    screen::{excerpt, with_details},
    way_back::quoted,
};

const TITLE_CHARACTERS: usize = 60;

pub async fn run(given: args::Search, client: &Client, output: &Output) -> Result<(), Failure> {
    let hub = HubClient::new(client.clone());
    let mut search = Search {
        text: (!given.text.is_empty()).then(|| given.text.join(" ")),
        id: given.id,
        context_id: given.context_id,
        agent: given.hub_agent,
        caller: given.caller,
        states: given.status,
        since: given.since,
        until: given.until,
        after: given.page_token,
        limit: Some(given.page_size.into()),
    };
    let mut found = page(&hub, &search).await?;
    let mut tokens = HashSet::new();
    while let Some(token) = found.next.take_if(|_| given.all) {
        search.after = Some(unseen(token, &mut tokens)?);
        let Found { hits, next, .. } = page(&hub, &search).await?;
        found.hits.extend(hits);
        found.next = next;
    }
    match output.format {
        Format::Jsonl => output.values(&found.hits, String::new)?,
        _ => output.value(&found, || describe(&found.hits))?,
    }
    if found.indexing {
        output.note("the hub is still indexing, so some tasks may be missing");
    }
    match found.next {
        // The JSON has the next page's token itself.
        Some(token) if output.format != Format::Json => {
            output.aside(&format!("there are more: add --all, or --page-token {}", quoted([&*token])));
        }
        None if found.hits.is_empty() => output.remark("nothing was found; only whole words match"),
        _ => {}
    }
    Ok(())
}

async fn page(hub: &HubClient, search: &Search) -> Result<Found, Failure> {
    hub.search(search).await.map_err(|error| match Failure::from(error) {
        failure if failure.code == "method_not_found" => {
            Failure { hint: "only a hub searches: give its own URL as -u, without /agents/NAME".into(), ..failure }
        }
        failure => failure,
    })
}

fn describe(hits: &[Hit]) -> String {
    let row = |hit: &Hit| {
        let state = if hit.direct { "replied".to_owned() } else { hit.state.to_string() };
        let title = excerpt(&hit.title, TITLE_CHARACTERS);
        vec![
            hit.id.clone(),
            hit.created_at.map(age).unwrap_or_default(),
            hit.agent.clone(),
            hit.caller.clone(),
            state,
            title,
        ]
    };
    let around_match = |hit: &Hit| {
        let text = String::from_iter(hit.excerpt.iter().map(|stretch| &*stretch.text));
        let adds_something = !text.is_empty() && text != excerpt(&hit.title, TITLE_CHARACTERS);
        Vec::from_iter(adds_something.then(|| format!("    {text}")))
    };
    let table = table_if_any(&["ID", "AGE", "AGENT", "CALLER", "STATE", "ASKED"], hits.iter().map(row).collect());
    with_details(&table, hits.iter().map(around_match))
}
