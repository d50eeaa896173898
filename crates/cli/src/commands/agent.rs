use super::discover;
use crate::{
    agents::{Directory, Entry, Profile, health::Listing, registry, same_address, shown},
    args::{AgentCommand, Connection, Freshness},
    compose::or_stdin,
    failure::{Exit, Failure},
    output::{Output, describe::heading, excerpt, table},
};

pub const EVERYTHING: Freshness = Freshness { offline: false, refresh: true };

pub async fn run(command: AgentCommand, output: &Output) -> Result<Exit, Failure> {
    match command {
        AgentCommand::Add { name, address, replace, connection, variables } => {
            registry::check_name(&name)?;
            let url = address.map(or_stdin).transpose()?;
            let profile = Profile::of(&Connection { url, ..connection }, &variables)?;
            add(Entry { name, profile, ..Entry::default() }, replace, output).await
        }
        AgentCommand::List { freshness, shared } => list(freshness, &shared.connection(), output).await,
        AgentCommand::Remove { name, shared } => remove(&name, &shared.connection(), output),
        AgentCommand::Refresh(shared) => {
            let (given, mut exit) = (shared.connection(), Exit::Done);
            for gateway in registry::read()?.gateways {
                if let Err(failure) = discover::scan(&gateway, false, &given, output).await {
                    output.note(&format!("{}: {}", gateway.id(), failure.message));
                    exit = failure.exit;
                }
            }
            list(EVERYTHING, &given, output).await.and(Ok(exit))
        }
        AgentCommand::Discover(given) => discover::run(given, output).await,
    }
}

async fn add(entry: Entry, replace: bool, output: &Output) -> Result<Exit, Failure> {
    let name = entry.name.clone();
    registry::change(|registry| {
        match registry.agents.iter_mut().find(|known| known.is_named(&name)) {
            Some(known) if replace || same_address(&known.profile.url, &entry.profile.url) => *known = entry,
            Some(known) => {
                let message = format!("{} is already the name of {}", known.name, shown(&known.profile.url));
                return Err(Failure::new(Exit::Usage, "name_taken", message, "choose another name, or add --replace"));
            }
            None => registry.agents.push(entry),
        }
        Ok(())
    })?;
    let given = Connection::default();
    let mut directory = Directory::load(&given)?;
    directory.check_health(|entry| entry.name == name, Freshness::default(), &given).await?;
    for added in directory.listings().filter(|listing| listing.name == name) {
        output.value(&added, || describe(std::slice::from_ref(&added)))?;
        if let Some(error) = &added.error {
            output.note(&format!("{name} is registered, but does not answer: {error}\ntry: a2ax doctor -a {name}"));
        }
    }
    Ok(Exit::Done)
}

async fn list(freshness: Freshness, given: &Connection, output: &Output) -> Result<Exit, Failure> {
    let mut directory = Directory::load(given)?;
    directory.check_health(|_| true, freshness, given).await?;
    let listings: Vec<_> = directory.listings().collect();
    output.values(&listings, || describe(&listings))?;
    if listings.is_empty() && !output.is_json() {
        output.aside("no agent is registered; add one with: a2ax agent add NAME URL");
    }
    Ok(Exit::Done)
}

fn remove(reference: &str, given: &Connection, output: &Output) -> Result<Exit, Failure> {
    let directory = Directory::load(given)?;
    let mut removed = Vec::new();
    registry::change(|registry| {
        let gateways: Vec<_> =
            registry.gateways.extract_if(.., |it| it.is_at(reference)).map(|it| Some(it.id())).collect();
        if !gateways.is_empty() {
            removed.extend(registry.agents.extract_if(.., |entry| gateways.contains(&entry.gateway)).map(|it| it.name));
            return Ok(());
        }
        let entry = directory.get(reference)?;
        if let Some(path) = &entry.project {
            return Err(Failure::usage(format_args!("{} is in {}", entry.name, path.display()), "remove it there"));
        }
        registry.agents.retain(|known| known.name != entry.name);
        let listers = registry.gateways.iter_mut().filter(|gateway| Some(gateway.id()) == entry.gateway);
        listers.for_each(|gateway| gateway.removed.push(entry.name.clone()));
        removed.push(entry.name.clone());
        Ok(())
    })?;
    let describe = || removed.iter().map(|name| format!("removed {name}\n")).collect();
    output.value(&serde_json::json!({"removed": removed}), describe).and(Ok(Exit::Done))
}

pub fn describe(listings: &[Listing]) -> String {
    let row = |one: &Listing| {
        let about = excerpt(one.error.as_ref().unwrap_or(&one.about.description), 70);
        vec![
            one.number.to_string(),
            one.name.clone(),
            one.status.into(),
            one.url.clone(),
            one.credentials.join(", "),
            about,
        ]
    };
    let heading = (!listings.is_empty()).then(|| heading(&["#", "NAME", "STATUS", "URL", "AUTH", "ABOUT"]));
    table(heading.into_iter().chain(listings.iter().map(row)))
}
