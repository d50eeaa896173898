//! Writes `docs/keys.md` from the two schemas.

use serde_json::{Map, Value};

const INTRODUCTION: &str = r#"<!-- Generated from the types in crates/config. To write it again, run that crate's tests with A2AX_WRITE_GENERATED=1. -->

# Keys of the files

a2ax reads two kinds of TOML file. A **project's file** names agents to call, and goes to `--config` of a command such as
`a2ax send`. A **hub's file** says what to serve and to whom, and goes to `a2ax serve --config`. A command that is given
the other kind says so. Every mistake in a file is reported with its line.

- A **secret** is `{ env = "NAME" }`, and in a hub's file it may also be `{ file = "PATH" }`. It never stands in the file
  itself. A project's file cannot read a secret from a file or run a program, because it may come from a repository that
  somebody else wrote.
- A **duration** is text such as `"500ms"`, `"1m30s"` or `"30d"`, or a number of seconds.
- A relative **path** starts from the file's folder.
- A flag comes before the file, and lists add up.

An editor can complete and check both files with their JSON Schemas, which are [schema/project.json](../schema/project.json)
and [schema/hub.json](../schema/hub.json). `a2ax config schema project` and `a2ax config schema hub` print them. With
Taplo or Even Better TOML, save the schema beside the file and make `#:schema ./hub.json` the file's first line.
"#;

const CONNECTION: &str = "
## Connection keys

These go in `[agents.NAME]` of a project's file, and in that of an upstream in a hub's file. Each setting also has a
flag, which `a2ax agent add` stores in the registry. Some credentials have two spellings, and both files take either.
";

type Keys = Map<String, Value>;

fn keys(table: &Value) -> Keys {
    table["properties"].as_object().unwrap().clone()
}

pub fn render(project: &Value, hub: &Value) -> String {
    let project_agent = &project["properties"]["agents"]["additionalProperties"];
    let hub_agent = &hub["properties"]["agents"]["additionalProperties"];
    let is_shared = |key: &str| keys(project_agent).contains_key(key) && keys(hub_agent).contains_key(key);
    let about = |key: &str, file: &Value| file["properties"][key]["description"].as_str().unwrap().to_owned();
    let see_connection = "the [connection keys](#connection-keys)";

    let mut page = format!("{INTRODUCTION}{CONNECTION}{}", table(hub_agent, is_shared));

    page += "\n## A project's file\n\nThese keys are at the top of the file, and are for every agent that has no value of \
             its own.\nYour own `config.toml` takes the same keys.\n";
    page += &table(project, |key| key != "agents");
    page += &format!(
        "\n### `[agents.NAME]` of a project\n\n{}\nIt also takes {see_connection}.\n",
        about("agents", project)
    );
    page += &table(project_agent, |key| !is_shared(key));

    page += "\n## A hub's file\n";
    page += &format!(
        "\n### `[agents.NAME]` of a hub\n\n{}\nAn upstream also takes {see_connection}.\n",
        about("agents", hub)
    );
    page += &table(hub_agent, |key| !is_shared(key));
    page += &format!(
        "\n### `[callers.NAME]` and `[operators.NAME]`\n\n{}\n{}\n",
        about("callers", hub),
        about("operators", hub)
    );
    page += &table(&hub["properties"]["callers"]["additionalProperties"], |_| true);
    let mut sections = keys(hub);
    sections.retain(|key, _| !["agents", "callers", "operators"].contains(&key.as_str()));
    for (name, section) in sections {
        page += &format!("\n### `[{name}]`\n\n{}\n{}", about(&name, hub), table(&section, |_| true));
    }
    page
}

fn table(section: &Value, is_wanted: impl Fn(&str) -> bool) -> String {
    let mut text = "\n| Key | Value | Default | Meaning |\n|---|---|---|---|\n".to_owned();
    for key in keys(section).keys().filter(|key| is_wanted(key)) {
        text += &rows("", key, section);
    }
    text
}

/// The row of a key, and those of the keys inside it.
fn rows(prefix: &str, key: &str, section: &Value) -> String {
    let schema = &section["properties"][key];
    let is_required = section["required"].as_array().is_some_and(|required| required.contains(&key.into()));
    let default = match &schema["default"] {
        _ if is_required => "required".to_owned(),
        Value::Null => String::new(),
        value => format!("`{value}`"),
    };
    let meaning = schema["description"].as_str().unwrap_or_else(|| panic!("{prefix}{key} has no doc comment"));
    let mut text = format!("| `{prefix}{key}` | {} | {default} | {meaning} |\n", kind(schema));
    let (inner, separator) = if schema["type"] == "array" { (&schema["items"], "[].") } else { (schema, ".") };
    if inner["title"].is_null() && inner["properties"].is_object() {
        for inner_key in keys(inner).keys() {
            text += &rows(&format!("{prefix}{key}{separator}"), inner_key, inner);
        }
    }
    text
}

fn kind(schema: &Value) -> String {
    if let Some(title) = schema["title"].as_str() {
        return title.to_owned();
    }
    if let Some(values) = schema["enum"].as_array() {
        return values.iter().map(|value| format!("`{value}`")).collect::<Vec<_>>().join(", ");
    }
    let plural = |schema: &Value| match kind(schema).as_str() {
        one @ ("secret" | "table") => format!("{one}s"),
        other => other.to_owned(),
    };
    match schema["type"].as_str() {
        Some("string") => "text".into(),
        Some("integer") => "number".into(),
        Some("boolean") => "boolean".into(),
        Some("array") => format!("list of {}", plural(&schema["items"])),
        Some("object") if schema["properties"].is_object() => "table".into(),
        Some("object") => format!("table of {}", plural(&schema["additionalProperties"])),
        _ => panic!("no word for {schema}"),
    }
}
