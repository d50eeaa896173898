use serde_json::{Map, Value, json};
use toml_edit::DocumentMut;

use crate::{
    agents::{
        Directory, Profile, registry,
        settings::{self, Period, Settings},
    },
    args::{ConfigCommand, Connection, length_of_time},
    failure::{Exit, Failure},
    home,
    output::Output,
};

const KEYS: &str = "the keys are timeout, retries and card_ttl, and agents.NAME. with one of those or verify_tls";

/// A setting and its value.
enum Change {
    Timeout(Period),
    Retries(u32),
    CardTtl(Period),
    VerifyTls(bool),
}

pub fn run(command: ConfigCommand, output: &Output) -> Result<Exit, Failure> {
    match command {
        ConfigCommand::Show(shared) => show(&Directory::load(&shared.connection())?, output),
        ConfigCommand::Get { key, shared } => get(&key, &Directory::load(&shared.connection())?, output),
        ConfigCommand::Set { key, value } => {
            set(&key, value.trim())?;
            get(&key, &Directory::load(&Connection::default())?, output)
        }
    }
    .and(Ok(Exit::Done))
}

/// The agent, if the key names one, and the setting.
fn split(key: &str) -> Result<(Option<&str>, String), Failure> {
    let of_agent = key.trim().strip_prefix("agents.").and_then(|rest| rest.rsplit_once('.'));
    let (agent, name) = of_agent.map_or((None, key.trim()), |(agent, name)| (Some(agent), name));
    let name = name.to_ascii_lowercase().replace('-', "_");
    if matches!((&*name, agent), ("timeout" | "retries" | "card_ttl", _) | ("verify_tls", Some(_))) {
        return Ok((agent, name));
    }
    Err(Failure::new(Exit::Usage, "config", format_args!("unknown key {key:?}"), KEYS))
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
    let change = match &*name {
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
    let agent = Directory::load(&Connection::default())?.get(agent)?.name.clone();
    registry::change(|registry| {
        for profile in registry.agents.iter_mut().filter(|entry| entry.name == agent).map(|entry| &mut entry.profile) {
            match change {
                Change::Timeout(period) => profile.timeout = Some(period),
                Change::Retries(count) => profile.retries = Some(count),
                Change::CardTtl(period) => profile.card_ttl = Some(period),
                Change::VerifyTls(verify) => profile.verify_tls = Some(verify),
            }
        }
        Ok(())
    })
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
