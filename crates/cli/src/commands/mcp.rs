//! `a2ax mcp`: serves the registered agents as MCP tools, and decides which of them a model may reach.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, PoisonError},
};

use a2ax_config::{AgentCatalog, Freshness, Overrides, Target, address::is_address, agent_label, ledger, own_token};
use a2ax_fleet::Fleet;
use a2ax_mcp::{AgentRef, BoxError, FleetAgents, Listing, Registry, Tools, async_trait};
use serde_json::{Value, json};

use crate::{
    args::Mcp,
    failure::{Exit, Failure},
    fleet,
    output::Output,
    save,
};

pub async fn run(given: Mcp, output: &Output) -> Result<Exit, Failure> {
    let catalog = given.common.catalog()?;
    let mut only = HashSet::new();
    for reference in &given.agents {
        only.insert(catalog.get(reference)?.name.clone());
    }
    let fleet = fleet::open(&catalog).await?;
    let offered = OfferedAgents {
        overrides: catalog.overrides,
        only,
        allow_any_url: given.allow_any_url,
        added: Mutex::default(),
        output: output.clone(),
    };
    let mut agents = FleetAgents::new(fleet, offered).user(ledger::user_name());
    if given.let_model_approve {
        agents = agents.let_model_approve();
    }
    let tools = Tools::new(agents)
        .max_chars(given.max_chars as usize)
        .file_names(|outcome| save::attachments(outcome).into_iter().map(|file| file.name).collect());
    let hint = "an MCP host starts this command and talks to its standard input";
    tools.serve_stdio().await.map_err(|error| Failure::new(Exit::Error, "mcp", error, hint))?;
    Ok(Exit::Done)
}

struct OfferedAgents {
    overrides: Overrides,
    /// The names given with `--agents`. If there are none, every registered agent is offered.
    only: HashSet<String>,
    allow_any_url: bool,
    /// The settings that each of the fleet's clients was made from, so that it is kept until they change.
    added: Mutex<HashMap<String, Value>>,
    output: Output,
}

/// The errors here are the libraries' own. A `Failure` would add a hint that names flags, which a model cannot use.
#[async_trait]
impl Registry for OfferedAgents {
    async fn list(&self) -> Result<Vec<Listing>, BoxError> {
        let mut catalog = self.catalog()?;
        catalog.check_health(|_| true, Freshness::Quick).await?;
        let listings = catalog.listings().map(|agent| {
            let status = agent.status();
            let skills = agent.card.skills.into_iter().map(|skill| (skill.id, skill.description));
            Listing::new(agent.name, status, agent.card.description).with_skills(skills)
        });
        Ok(listings.collect())
    }

    fn find(&self, fleet: &Fleet, names: &[String]) -> Vec<Result<AgentRef, BoxError>> {
        let catalog = self.catalog().map_err(Arc::new);
        names.iter().map(|name| self.by_name(fleet, catalog.as_ref().map_err(Arc::clone)?, name)).collect()
    }

    fn find_by_key(&self, fleet: &Fleet, key: &str) -> Result<Option<AgentRef>, BoxError> {
        let target = self.catalog()?.remembered(key)?;
        if target.is_registered || self.allow_any_url { self.add(fleet, target).map(Some) } else { Ok(None) }
    }
}

impl OfferedAgents {
    /// Read for each call, so that adding or removing an agent needs no restart of the host.
    fn catalog(&self) -> Result<AgentCatalog, a2ax_config::Error> {
        let mut catalog = AgentCatalog::load(self.overrides.clone())?;
        catalog.agents.retain(|agent| self.only.is_empty() || self.only.contains(&agent.name));
        Ok(catalog)
    }

    fn by_name(&self, fleet: &Fleet, catalog: &AgentCatalog, name: &str) -> Result<AgentRef, BoxError> {
        // An agent's number changes with the registry, and the model was never given one.
        let is_a_number = name.trim().parse::<usize>().is_ok();
        let is_registered = !is_a_number && catalog.find(name)?.is_some();
        if !(is_registered || (self.allow_any_url && is_address(name))) {
            return Err("that is not a registered agent; a2a_agents lists those that can be called".into());
        }
        self.add(fleet, catalog.target(name)?)
    }

    fn add(&self, fleet: &Fleet, mut target: Target) -> Result<AgentRef, BoxError> {
        // An address that the model chose gets no credentials, not even a sign-in or the own server's token.
        target.may_use_own_token = target.is_registered;
        let key = target.key()?;
        // The user's own server may have started or stopped since the last call.
        let own_token = own_token::find(&target.config.url).map(|own| own.token);
        let settings = json!([target.config, target.is_registered, own_token]);
        let mut added = self.added.lock().unwrap_or_else(PoisonError::into_inner);
        if !target.is_registered || added.get(&key) != Some(&settings) {
            fleet::add(fleet, &target, &self.output).map_err(|failure| failure.message)?;
            added.insert(key.clone(), settings);
        }
        let name = agent_label(&key);
        Ok(AgentRef::new(key, name))
    }
}
