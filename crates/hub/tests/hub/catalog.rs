//! The AI Catalog, and who is shown which agents in it.

use std::sync::Arc;

use a2ax_client::Client;
use a2ax_hub::{Access, Member, Roster};
use a2ax_server::{Agent, AgentCard, AgentError, AgentOptions, Auth, Outcome, Run};
use a2ax_store::Memory;
use a2ax_testkit::Script;
use http::StatusCode;
use serde_json::{Value, json};

use crate::rig::{Rig, access, mock, through, upstream};

const PATH: &str = "/.well-known/ai-catalog.json";

struct Private;

impl Agent for Private {
    fn card(&self) -> AgentCard {
        a2ax_server::card("Payroll", "Pays")
    }

    fn traits(&self) -> AgentOptions {
        AgentOptions { private_card: true, ..AgentOptions::default() }
    }

    async fn run(&self, _: Run) -> Result<Outcome, AgentError> {
        Ok(Outcome::done())
    }
}

async fn names(rig: &Rig, caller: Option<&str>) -> Vec<String> {
    let catalog: Value = serde_json::from_str(&rig.get(caller, PATH).await.1).unwrap();
    let identifiers = catalog["entries"].as_array().unwrap().iter().map(|entry| entry["identifier"].as_str().unwrap());
    identifiers.map(|identifier| identifier.rsplit(':').next().unwrap().to_owned()).collect()
}

#[tokio::test(start_paused = true)]
async fn each_entry_leads_to_its_card() {
    let card = AgentCard { version: "2.1.0".into(), ..a2ax_server::card("Helper", "Helps") };
    let rig = Rig::of(Member::local(Script::echo().with_card(card))).await;

    let (_, body) = rig.get(None, PATH).await;

    let entry = json!({
        "identifier": "urn:air:hub.example:agent:agent",
        "displayName": "Helper",
        "type": "application/a2a-agent-card+json",
        "url": "https://hub.example/agents/agent/.well-known/agent-card.json",
        "description": "Helps",
        "version": "2.1.0",
        "tags": ["default"],
    });
    let expected = json!({"specVersion": "1.0", "host": {"displayName": "hub.example"}, "entries": [entry]});
    assert_eq!(serde_json::from_str::<Value>(&body).unwrap(), expected);
    assert_eq!(rig.get(None, "/.well-known/ard.json").await.1, body);
    assert!(rig.get(None, entry["url"].as_str().unwrap()).await.1.contains("Helps"));
}

#[tokio::test(start_paused = true)]
async fn strangers_see_only_public_cards_and_callers_what_they_may_use() {
    let public = mock();
    let unread = Client::builder("http://localhost/no-card.json").http(public.http());
    let roster = |access| {
        Roster::new(access)
            .agent("other", Member::local(Private))
            .agent("public", upstream(&public))
            .agent("unread", through(unread.clone()))
    };
    let rig = Rig::start(roster(access()), Arc::new(Memory::new())).await;

    assert_eq!(names(&rig, None).await, ["public"]);
    assert_eq!(names(&rig, Some("ana")).await, ["other", "public", "unread"]);
    assert_eq!(names(&rig, Some("nina")).await, ["other"]);
    assert_eq!(rig.get(Some("nobody"), PATH).await.0, StatusCode::UNAUTHORIZED);

    let open = Rig::start(roster(Access::new(Auth::anonymous())), Arc::new(Memory::new())).await;
    assert_eq!(names(&open, None).await, ["public"]);
}
