//! `a2ax config`: shows and changes settings, and prints the schemas of the files.

use a2ax_config::{AgentCatalog, AgentConfig, Overrides, SettingKey, Settings, schema};
use serde_json::{Map, Value, json};

use crate::{
    args::{ConfigCommand, SchemaOf},
    compose::or_stdin,
    failure::{Exit, Failure},
    output::Output,
};

pub fn run(command: ConfigCommand, output: &Output) -> Result<Exit, Failure> {
    match command {
        ConfigCommand::Show(common) => show(&common.catalog()?, output)?,
        ConfigCommand::Get { key, common } => get(&key.parse()?, &common.catalog()?, output)?,
        ConfigCommand::Set { key, value } => {
            let key: SettingKey = key.parse()?;
            key.set(&or_stdin(value)?)?;
            let name = key.setting.name();
            if key.is_readable() {
                get(&key, &AgentCatalog::load(Overrides::default())?, output)?;
            } else {
                output.in_words().value(&json!({"set": name}), || format!("{name} is set\n"))?;
            }
        }
        ConfigCommand::Schema { file: SchemaOf::Project } => output.line(&format!("{:#}", schema::project()))?,
        ConfigCommand::Schema { file: SchemaOf::Hub } => output.line(&format!("{:#}", schema::hub()))?,
    }
    Ok(Exit::Done)
}

fn get(key: &SettingKey, catalog: &AgentCatalog, output: &Output) -> Result<(), Failure> {
    let value = catalog.setting(key)?;
    output.in_words().value(&value, || format!("{}\n", value.as_str().map_or(value.to_string(), str::to_owned)))
}

/// As text, an agent has lines only for the settings in which it differs from the rest.
fn show(catalog: &AgentCatalog, output: &Output) -> Result<(), Failure> {
    let lines = |prefix: &str, values: &Value, except: &Value| {
        let values = values.as_object().into_iter().flatten().filter(|(name, value)| except[name] != **value);
        values.map(|(name, value)| format!("{prefix}{name} = {value}\n")).collect::<String>()
    };
    let mut all = catalog.settings_in_effect(None);
    let mut text = format!("# {}\n{}", Settings::path()?.display(), lines("", &all, &Value::Null));
    let usual = catalog.settings_in_effect(Some(&AgentConfig::default()));
    let mut agents = Map::new();
    for agent in &catalog.agents {
        let values = catalog.settings_in_effect(Some(&agent.config));
        text += &lines(&format!("agents.{}.", agent.name), &values, &usual);
        agents.insert(agent.name.clone(), values);
    }
    all["agents"] = agents.into();
    output.value(&all, || text)
}
