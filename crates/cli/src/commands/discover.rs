use std::collections::HashSet;

use a2ax_fleet::discover::{self, Listed, Nacos};
use a2ax_hub::HubClient;
use serde_json::json;

use super::agent::{EVERYTHING, describe};
use crate::{
    agents::{
        Directory, Entry, Profile,
        registry::{self, Gateway, Kind, Registry},
        secret_in,
    },
    args::{Connection, Discover},
    failure::{Exit, Failure},
    output::Output,
};

/// What a gateway's list came to.
#[derive(Default)]
pub struct Scan {
    registered: HashSet<String>,
    /// By the agent's name, why it was not registered.
    failures: Vec<(String, String)>,
}

pub async fn run(given: Discover, output: &Output) -> Result<Exit, Failure> {
    let Discover { username, password, password_env, namespace, mut connection, .. } = given;
    let ambient = || std::env::var("A2AX_NACOS_PASSWORD").ok().filter(|it| !it.is_empty() && password_env.is_none());
    let password = password.or_else(ambient);
    let kind = match (&given.hub, &given.litellm) {
        (Some(_), _) => Kind::Hub,
        (_, Some(_)) => Kind::LiteLlm,
        _ => Kind::Nacos { namespace, username, password, password_env },
    };
    if given.key.is_some() || given.nacos.is_some() {
        connection.auth = connection.auth.typed_only();
    }
    connection.auth.bearer = given.key.or(connection.auth.bearer);
    connection.url = given.hub.or(given.litellm).or(given.nacos);
    let profile = Profile::of(&connection, &given.variables)?;
    let gateway = Gateway { kind, profile, prefix: given.prefix, removed: Vec::new() };

    let limits = Connection { timeout: connection.timeout, retries: connection.retries, ..Connection::default() };
    let Scan { registered, failures } = scan(&gateway, true, &limits, output).await?;
    let mut directory = Directory::load(&limits)?;
    directory.check_health(|entry| registered.contains(&entry.name), EVERYTHING, &limits).await?;
    let found: Vec<_> = directory.listings().filter(|listing| registered.contains(&listing.name)).collect();
    let down: Vec<_> = found.iter().filter_map(|listing| Some((&listing.name, listing.error.as_ref()?))).collect();
    down.iter().for_each(|(name, error)| output.note(&format!("{name} is registered, but does not answer: {error}")));

    let skipped = failures.iter().map(|(name, error)| json!({"name": name, "status": "skipped", "error": error}));
    output.values(&Vec::from_iter(found.iter().map(|one| json!(one)).chain(skipped)), || describe(&found))?;
    let (listed, answering) = (found.len() + failures.len(), found.len() - down.len());
    output.aside(&format!("{listed} listed, {} registered, {answering} answering", found.len()));
    Ok(if found.is_empty() && !failures.is_empty() { Exit::Error } else { Exit::Done })
}

/// Registers what a gateway lists, and reports each agent that it cannot. `is_new` remembers the
/// gateway, in place of any earlier settings for it.
pub async fn scan(gateway: &Gateway, is_new: bool, given: &Connection, output: &Output) -> Result<Scan, Failure> {
    let (listed, id, mut scan) = (list(gateway, given).await?, gateway.id(), Scan::default());
    registry::change(|registry| {
        if is_new {
            registry.gateways.retain(|known| known.id() != id);
            registry.gateways.push(gateway.clone());
        }
        // Another process may have removed it, or one of its agents, meanwhile.
        if let Some(gateway) = registry.gateways.iter().find(|known| known.id() == id).cloned() {
            scan = merge(registry, &gateway, listed, is_new);
        }
        Ok(())
    })?;
    scan.failures.iter().for_each(|(name, why)| output.note(&format!("{name} is skipped: {why}")));
    Ok(scan)
}

async fn list(gateway: &Gateway, given: &Connection) -> Result<Vec<Listed>, Failure> {
    let connection = gateway.profile.fill(given.clone(), &gateway.id())?;
    let builder = Directory::load(given)?.settings.fill(connection).builder()?;
    let (listed, hint) = match &gateway.kind {
        Kind::LiteLlm => (discover::litellm(&builder.build()?).await, "check the gateway's URL and --key"),
        Kind::Hub => {
            let hub = builder.build()?;
            // The address that the user named is the one that their credentials are for.
            let listed = |name: String| Listed { address: Ok(hub.url_below(&["agents", &name])), name };
            let agents = HubClient::new(hub.clone()).agents().await;
            let agents = agents.map(|agents| agents.into_iter().map(|agent| listed(agent.name)).collect());
            (agents, "check the hub's URL, without /agents/NAME, and --bearer")
        }
        Kind::Nacos { namespace, username, password, password_env } => {
            let from_variable = password_env.as_ref().map(|variable| secret_in(variable, &gateway.id())).transpose()?;
            let nacos = Nacos::new(builder).namespace(namespace);
            let login = from_variable.or(password.clone()).into_iter();
            let nacos = login.fold(nacos, |nacos, password| nacos.login(username, password));
            (nacos.agents().await, "check the URL of the API (port 8848), --username and --password")
        }
    };
    listed.map_err(|error| Failure { hint: hint.into(), ..error.into() })
}

fn merge(registry: &mut Registry, gateway: &Gateway, listed: Vec<Listed>, is_new: bool) -> Scan {
    let (mut scan, id) = (Scan::default(), Some(gateway.id()));
    for Listed { name: given, address } in listed {
        let name = registry::name_from(&format!("{}{given}", gateway.prefix));
        let url = match address {
            _ if gateway.removed.contains(&name) => continue,
            Ok(url) => url,
            Err(error) => {
                scan.failures.push((given, error.to_string()));
                continue;
            }
        };
        let mut profile = match gateway.kind {
            Kind::Nacos { .. } => gateway.profile.stranger(url.to_string()),
            Kind::Hub | Kind::LiteLlm => gateway.profile.clone(),
        };
        if matches!(gateway.kind, Kind::LiteLlm) {
            // LiteLLM 1.108 points only a card's first interface at itself. The rest must not get its key.
            profile.override_host = Some(url.authority().to_owned());
        }
        profile.url = url.into();
        let entry = Entry { name: name.clone(), profile, gateway: id.clone(), ..Entry::default() };
        match registry.agents.iter_mut().find(|known| known.is_named(&name)) {
            Some(known) if known.gateway != id || scan.registered.contains(&known.name) => {
                scan.failures.push((given, format!("the name {} is taken; add --prefix", known.name)));
                continue;
            }
            // A refresh leaves an agent's own settings alone.
            Some(known) if !is_new && known.profile.url == entry.profile.url => known.name.clone_from(&name),
            Some(known) => *known = entry,
            None => registry.agents.push(entry),
        }
        scan.registered.insert(name);
    }
    scan
}
