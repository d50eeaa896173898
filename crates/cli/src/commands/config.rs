use serde_json::{Map, Value, json};
use toml_edit::DocumentMut;

use crate::{
    agents::{
        Directory, Profile, is_address,
        registry::{self, Kind},
        settings::{self, Period, Settings},
    },
    args::{ConfigCommand, Connection, length_of_time},
    compose::or_stdin,
    failure::{Exit, Failure},
    home,
    output::Output,
};

const KEYS: &str =
    "the keys are timeout, retries and card_ttl, and agents.NAME. with one of those, verify_tls, bearer or api_key";
const SECRETS: [&str; 2] = ["bearer", "api_key"];

/// A setting and its value.
enum Change {
    Timeout(Period),
    Retries(u32),
    CardTtl(Period),
    VerifyTls(bool),
    Bearer(Option<String>),
    ApiKey(Option<String>),
}

pub fn run(command: ConfigCommand, output: &Output) -> Result<Exit, Failure> {
    match command {
        ConfigCommand::Show(shared) => show(&Directory::load(&shared.connection())?, output),
        ConfigCommand::Get { key, shared } => get(&key, &Directory::load(&shared.connection())?, output),
        ConfigCommand::Set { key, value } => {
            set(&key, or_stdin(value)?.trim())?;
            match split(&key)? {
                // Neither a secret nor a gateway's setting can be read back.
                (Some(agent), name) if is_address(agent) || SECRETS.contains(&&*name) => {
                    output.in_words().value(&json!({"set": name}), || format!("{name} is set\n"))
                }
                _ => get(&key, &Directory::load(&Connection::default())?, output),
            }
        }
    }
    .and(Ok(Exit::Done))
}

/// The agent, if the key names one, and the setting.
fn split(key: &str) -> Result<(Option<&str>, String), Failure> {
    let of_agent = key.trim().strip_prefix("agents.").and_then(|rest| rest.rsplit_once('.'));
    let (agent, name) = of_agent.map_or((None, key.trim()), |(agent, name)| (Some(agent), name));
    let name = name.to_ascii_lowercase().replace('-', "_");
    if matches!(
        (&*name, agent),
        ("timeout" | "retries" | "card_ttl", _) | ("verify_tls" | "bearer" | "api_key", Some(_))
    ) {
        return Ok((agent, name));
    }
    // The agent may be an address with a secret, and so may whatever follows a `=`.
    let is_plain = name.chars().all(|letter| letter.is_ascii_alphabetic() || "_.".contains(letter));
    let message = if is_plain { format!("unknown key {name:?}") } else { "unknown key".into() };
    Err(Failure::new(Exit::Usage, "config", message, KEYS))
}

fn in_effect(directory: &Directory, profile: Option<&Profile>) -> Value {
    let own = profile.map(Profile::settings).unwrap_or_default();
    let mut values = json!(own.or(directory.settings).or(Settings::DEFAULT));
    if let Some(profile) = profile {
        values["verify_tls"] = profile.verify_tls.unwrap_or(true).into();
    }
    values
}

fn get(key: &str, directory: &Directory, output: &Output) -> Result<(), Failure> {
    let (agent, name) = split(key)?;
    if SECRETS.contains(&&*name) {
        return Err(Failure::usage("a secret is never shown", "`a2ax agent list` says which kinds an agent has"));
    }
    let entry = agent.map(|agent| directory.get(agent)).transpose()?;
    let value = &in_effect(directory, entry.map(|entry| &entry.profile))[name];
    output.in_words().value(value, || format!("{}\n", value.as_str().map_or(value.to_string(), str::to_owned)))
}

fn show(directory: &Directory, output: &Output) -> Result<(), Failure> {
    let mut all = in_effect(directory, None);
    let lines = |prefix: &str, values: &Value, except: &Value| {
        let values = values.as_object().into_iter().flatten().filter(|(name, value)| except[name] != **value);
        values.map(|(name, value)| format!("{prefix}{name} = {value}\n")).collect::<String>()
    };
    let mut text = format!("# {}\n{}", settings::path()?.display(), lines("", &all, &Value::Null));
    let (usual, mut agents) = (in_effect(directory, Some(&Profile::default())), Map::new());
    for entry in &directory.agents {
        let values = in_effect(directory, Some(&entry.profile));
        text += &lines(&format!("agents.{}.", entry.name), &values, &usual);
        agents.insert(entry.name.clone(), values);
    }
    all["agents"] = agents.into();
    output.value(&all, || text)
}

fn set(key: &str, value: &str) -> Result<(), Failure> {
    let (agent, name) = split(key)?;
    let secret = || Some(value.to_owned()).filter(|secret| !secret.is_empty());
    let change = match &*name {
        "bearer" => Ok(Change::Bearer(secret())),
        "api_key" => Ok(Change::ApiKey(secret())),
        "timeout" => length_of_time(value).map(|length| Change::Timeout(Period(length))),
        "card_ttl" => length_of_time(value).map(|length| Change::CardTtl(Period(length))),
        "retries" => value.parse().map(Change::Retries).or(Err("expected a whole number")),
        _ => value.to_ascii_lowercase().parse().map(Change::VerifyTls).or(Err("expected true or false")),
    };
    let change = change
        .map_err(|why| Failure::new(Exit::Usage, "config", format_args!("{name}: {why}"), "see `a2ax config show`"))?;
    let Some(agent) = agent else {
        return write(&name, if let Change::Retries(count) = change { i64::from(count).into() } else { value.into() });
    };
    let directory = Directory::load(&Connection::default())?;
    registry::change(|registry| {
        let mut listers = Vec::new();
        for gateway in registry.gateways.iter_mut().filter(|gateway| gateway.is_at(agent)) {
            change.apply(&mut gateway.profile);
            // The agents that Nacos lists are on hosts of their own.
            listers.push(Some(gateway.id()).filter(|_| !matches!(gateway.kind, Kind::Nacos { .. })));
        }
        let named = if listers.is_empty() { Some(&directory.get(agent)?.name) } else { None };
        for entry in &mut registry.agents {
            if named == Some(&entry.name) || (entry.gateway.is_some() && listers.contains(&entry.gateway)) {
                change.apply(&mut entry.profile);
            }
        }
        Ok(())
    })
}

impl Change {
    fn apply(&self, profile: &mut Profile) {
        match self {
            Self::Timeout(period) => profile.timeout = Some(*period),
            Self::Retries(count) => profile.retries = Some(*count),
            Self::CardTtl(period) => profile.card_ttl = Some(*period),
            Self::VerifyTls(verify) => profile.verify_tls = Some(*verify),
            Self::Bearer(token) => (profile.bearer, profile.bearer_env) = (token.clone(), None),
            Self::ApiKey(key) => (profile.api_key, profile.api_key_env) = (key.clone(), None),
        }
    }
}

/// The user's comments stay.
fn write(name: &str, mut value: toml_edit::Value) -> Result<(), Failure> {
    let path = settings::path()?;
    home::rewrite(&path, |text| {
        let text = text.unwrap_or_else(|| settings::TEMPLATE.to_owned());
        settings::parse::<Value>(&text, &path)?;
        let mut document: DocumentMut = text.parse().map_err(|why| Failure::usage(why, "correct the file"))?;
        if let Some(old) = document.get(name).and_then(|old| old.as_value()) {
            *value.decor_mut() = old.decor().clone();
        }
        document[name] = value.into();
        let text = document.to_string();
        settings::parse::<Settings>(&text, &path).and(Ok(text))
    })
}
