//! `a2ax agent`: adds, lists, removes and discovers registered agents.

use a2ax_config::{
    AgentCatalog, AgentConfig, Discovered, Freshness, Gateway, GatewayKind, Overrides, Registry, Secret,
};
use serde_json::json;

use crate::{
    args::{AgentCommand, Discover},
    compose::or_stdin,
    failure::{Exit, Failure},
    output::{Output, describe},
};

pub async fn run(command: AgentCommand, output: &Output) -> Result<Exit, Failure> {
    match command {
        AgentCommand::Add { name, address, replace, connection, variables } => {
            let overrides = connection.overrides()?;
            let mut config = overrides.with_ambient();
            let address = address.map(or_stdin).transpose()?.or(overrides.address);
            config.url = address.unwrap_or_default().trim().to_owned();
            variables.apply(&mut config)?;
            let add = if replace { Registry::replace } else { Registry::add };
            Registry::change(|registry| add(registry, &name, config))?;
            show_added(&name, output).await
        }
        AgentCommand::List { freshness, common } => list(common.catalog()?, freshness.into(), output).await,
        AgentCommand::Remove { name, common } => {
            let removed = common.catalog()?.remove(&name)?;
            let describe = || removed.iter().map(|name| format!("removed {name}\n")).collect();
            output.value(&json!({"removed": removed}), describe)?;
            Ok(Exit::Done)
        }
        AgentCommand::Refresh(common) => {
            let catalog = common.catalog()?;
            let mut exit = Exit::Done;
            for gateway in Registry::read()?.gateways {
                match catalog.rediscover(&gateway).await {
                    Ok(discovered) => note_skipped(&discovered, output),
                    Err(error) => {
                        output.note(&format!("{}: {error}", gateway.id()));
                        exit = Failure::from(error).exit;
                    }
                }
            }
            list(common.catalog()?, Freshness::Full, output).await?;
            Ok(exit)
        }
        AgentCommand::Discover(given) => discover(given, output).await,
    }
}

async fn show_added(name: &str, output: &Output) -> Result<Exit, Failure> {
    let mut catalog = AgentCatalog::load(Overrides::default())?;
    catalog.check_health(|agent| agent.name == name, Freshness::Quick).await?;
    for added in catalog.listings().filter(|listing| listing.name == name) {
        output.value(&added, || describe::agents(std::slice::from_ref(&added)))?;
        if let Some(error) = &added.error {
            output.note(&format!("{name} is registered, but does not answer: {error}\ntry: a2ax doctor -a {name}"));
        }
    }
    Ok(Exit::Done)
}

async fn list(mut catalog: AgentCatalog, freshness: Freshness, output: &Output) -> Result<Exit, Failure> {
    catalog.check_health(|_| true, freshness).await?;
    let listings: Vec<_> = catalog.listings().collect();
    output.values(&listings, || describe::agents(&listings))?;
    if listings.is_empty() {
        output.remark("no agent is registered; add one with: a2ax agent add NAME URL");
    }
    Ok(Exit::Done)
}

async fn discover(given: Discover, output: &Output) -> Result<Exit, Failure> {
    let mut overrides = given.connection.overrides()?;
    // The credentials in the environment are an agent's, and are not meant for a gateway with a login of its own.
    let has_own_login = given.key.is_some() || given.nacos.is_some();
    let config = if has_own_login { overrides.config.clone() } else { overrides.with_ambient() };
    let gateway = gateway(given, config)?;
    overrides.project = None;
    // The keys are now stored with the gateway, and so with each of its agents.
    overrides.config.verify = None;
    let overrides = overrides.for_any_agent();

    let discovered = AgentCatalog::load(overrides.clone())?.discover(&gateway).await?;
    note_skipped(&discovered, output);
    let Discovered { registered, skipped, .. } = discovered;
    let mut catalog = AgentCatalog::load(overrides)?;
    catalog.check_health(|agent| registered.contains(&agent.name), Freshness::Full).await?;
    let found: Vec<_> = catalog.listings().filter(|listing| registered.contains(&listing.name)).collect();
    let mut answering = 0;
    for listing in &found {
        match &listing.error {
            Some(error) => output.note(&format!("{} is registered, but does not answer: {error}", listing.name)),
            None => answering += 1,
        }
    }
    let mut rows: Vec<_> = found.iter().map(|listing| json!(listing)).collect();
    rows.extend(skipped.iter().map(|(name, error)| json!({"name": name, "status": "skipped", "error": error})));
    output.values(&rows, || describe::agents(&found))?;
    output.aside(&format!("{} listed, {} registered, {answering} answering", rows.len(), found.len()));
    Ok(if found.is_empty() && !skipped.is_empty() { Exit::Error } else { Exit::Done })
}

fn gateway(given: Discover, mut config: AgentConfig) -> Result<Gateway, Failure> {
    let Discover { username, mut password, password_env, namespace, .. } = given;
    if password.is_none() && password_env.is_none() {
        password = std::env::var("A2AX_NACOS_PASSWORD").ok().filter(|password| !password.is_empty());
    }
    let (kind, url) = match (given.catalog, given.hub, given.litellm) {
        (Some(url), _, _) => (GatewayKind::Catalog, url),
        (_, Some(url), _) => (GatewayKind::Hub, url),
        (_, _, Some(url)) => (GatewayKind::LiteLlm, url),
        _ => (GatewayKind::Nacos { namespace, username, password, password_env }, given.nacos.unwrap_or_default()),
    };
    config.url = url.trim().to_owned();
    if let Some(key) = a2ax_config::text::filled(&given.key) {
        config.credentials.bearer = Some(Secret::Literal(key.to_owned()));
    }
    given.variables.apply(&mut config)?;
    Ok(Gateway::new(kind, config, given.prefix)?)
}

fn note_skipped(discovered: &Discovered, output: &Output) {
    for (name, why) in &discovered.skipped {
        output.note(&format!("{name} is skipped: {why}"));
    }
}
