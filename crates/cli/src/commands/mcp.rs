//! `a2ax mcp`: serves the registered agents as MCP tools, and decides which of them a model may reach.

use std::{
    collections::{HashMap, HashSet},
    sync::{Mutex, PoisonError},
};

use a2ax_fleet::Fleet;
use a2ax_mcp::{AgentRef, BoxError, FleetAgents, Listing, Registry, Tools, async_trait};
use serde_json::{Value, json};

use crate::{
    agents::{Directory, Entry, Target, is_address, label},
    args::{Connection, Freshness, Mcp},
    failure::{Exit, Failure},
    memory,
    output::Output,
    own_token, save, team,
};

pub async fn run(given: Mcp, output: &Output) -> Result<Exit, Failure> {
    let connection = given.shared.connection();
    let directory = Directory::load(&connection)?;
    let mut only = HashSet::new();
    for reference in &given.agents {
        only.insert(directory.get(reference)?.name.clone());
    }
    let fleet = team::fleet(&memory::journal().await?, &directory.settings.fill(connection.clone()))?;
    let offered = OfferedAgents {
        given: connection,
        only,
        allow_any_url: given.allow_any_url,
        added: Mutex::default(),
        output: output.clone(),
    };
    let tools = Tools::new(FleetAgents::new(fleet, offered))
        .max_chars(given.max_chars as usize)
        .file_names(|outcome| save::attachments(outcome).into_iter().map(|file| file.name).collect());
    let hint = "an MCP host starts this command and talks to its standard input";
    tools.serve_stdio().await.map_err(|error| Failure::new(Exit::Error, "mcp", error, hint))?;
    Ok(Exit::Done)
}

struct OfferedAgents {
    given: Connection,
    /// The names given with `--agents`. If there are none, every registered agent is offered.
    only: HashSet<String>,
    allow_any_url: bool,
    /// The settings that each of the fleet's clients was made from, so that it is kept until they change.
    added: Mutex<HashMap<String, Value>>,
    output: Output,
}

#[async_trait]
impl Registry for OfferedAgents {
    async fn list(&self) -> Result<Vec<Listing>, BoxError> {
        let mut directory = self.directory().map_err(for_model)?;
        directory.check_health(|_| true, Freshness::default(), &self.given).await.map_err(for_model)?;
        let listings = directory.listings().map(|agent| {
            let skills = agent.about.skills.into_iter().map(|skill| (skill.id, skill.description));
            Listing::new(agent.name, agent.status, agent.about.description).with_skills(skills)
        });
        Ok(listings.collect())
    }

    fn find(&self, fleet: &Fleet, names: &[String]) -> Vec<Result<AgentRef, BoxError>> {
        let directory = self.directory();
        let find = |name: &String| self.by_name(fleet, directory.as_ref().map_err(Failure::clone)?, name);
        names.iter().map(|name| find(name).map_err(for_model)).collect()
    }

    fn find_by_key(&self, fleet: &Fleet, key: &str) -> Result<Option<AgentRef>, BoxError> {
        self.by_key(fleet, key).map_err(for_model)
    }
}

impl OfferedAgents {
    /// Read for each call, so that adding or removing an agent needs no restart of the host.
    fn directory(&self) -> Result<Directory, Failure> {
        let mut directory = Directory::load(&self.given)?;
        directory.agents.retain(|entry| self.only.is_empty() || self.only.contains(&entry.name));
        Ok(directory)
    }

    fn by_name(&self, fleet: &Fleet, directory: &Directory, name: &str) -> Result<AgentRef, Failure> {
        // An agent's number changes with the registry, and the model was never given one.
        let is_a_number = name.trim().parse::<usize>().is_ok();
        let entry = if is_a_number { None } else { directory.find(name)? };
        if entry.is_none() && !(self.allow_any_url && is_address(name)) {
            let message = "that is not a registered agent; a2a_agents lists those that can be called";
            return Err(Failure::usage(message, ""));
        }
        self.add(fleet, directory.target(name, &self.given)?, entry)
    }

    fn by_key(&self, fleet: &Fleet, key: &str) -> Result<Option<AgentRef>, Failure> {
        let directory = self.directory()?;
        let target = directory.remembered(key, &self.given)?;
        let entry = target.connection.agent.as_ref().map(|name| directory.get(name)).transpose()?;
        if entry.is_none() && !self.allow_any_url {
            return Ok(None);
        }
        self.add(fleet, target, entry).map(Some)
    }

    fn add(&self, fleet: &Fleet, target: Target, entry: Option<&Entry>) -> Result<AgentRef, Failure> {
        let key = target.key()?;
        // The user's own server may have started or stopped since the last call.
        let own_token = own_token::find(target.connection.address()?).map(|own| own.token);
        let settings = json!([entry.map(|entry| &entry.profile), own_token]);
        let mut added = self.added.lock().unwrap_or_else(PoisonError::into_inner);
        if entry.is_none() || added.get(&key) != Some(&settings) {
            // An address that the model chose gets no credentials, not even the token of the user's own server.
            let connection = Connection { anonymous: entry.is_none(), ..target.connection };
            let target = Target { name: target.name, connection, flags: Vec::new(), is_addressed: false };
            team::enlist(fleet, &target, &self.output)?;
            added.insert(key.clone(), settings);
        }
        let name = label(&key);
        Ok(AgentRef::new(key, name))
    }
}

/// A failure's hint names flags, which a model cannot use.
fn for_model(failure: Failure) -> BoxError {
    failure.message.into()
}
