//! Cards, agents, tasks and webhooks in words.

use a2ax_config::Listing;
use a2ax_fleet::HistoryEntry;
use a2ax_proto::{AgentCard, Message, PushConfig, Role, SecurityScheme, Task, TaskState, Timestamp, reading::Reading};

use crate::screen::{excerpt, table};

pub fn card(card: &AgentCard, signature: Option<&str>) -> String {
    let abilities = &card.capabilities;
    let offers = [
        ("streaming", abilities.streaming),
        ("push notifications", abilities.push_notifications),
        ("extended card", abilities.extended_agent_card),
    ];
    let offers: Vec<_> = offers.into_iter().filter(|(_, offered)| *offered).map(|(name, _)| name).collect();
    let interfaces = card.supported_interfaces.iter().map(|interface| {
        let tenant = interface.tenant.as_ref().map(|tenant| format!(" (tenant {tenant})")).unwrap_or_default();
        format!("{:9} {} {}{tenant}", interface.protocol_binding, interface.protocol_version, interface.url)
    });
    let extensions =
        abilities.extensions.iter().map(|one| format!("{}{}", one.uri, if one.required { " (required)" } else { "" }));
    let facts = labelled([
        (
            "Provider",
            card.provider.iter().map(|provider| format!("{} {}", provider.organization, provider.url)).collect(),
        ),
        ("Docs", card.documentation_url.iter().cloned().collect()),
        ("Signature", signature.iter().map(|said| (*said).to_owned()).collect()),
        ("Interfaces", interfaces.collect()),
        ("Offers", vec![offers.join(", ")]),
        ("Extensions", extensions.collect()),
        ("Auth", card.security_schemes.iter().map(|(name, how)| format!("{name}: {}", scheme(how))).collect()),
        ("Takes", vec![card.default_input_modes.join(", ")]),
        ("Gives", vec![card.default_output_modes.join(", ")]),
        (
            "Skills",
            card.skills.iter().map(|skill| format!("{}: {}", skill.id, excerpt(&skill.description, 100))).collect(),
        ),
    ]);
    format!("{}\n{}\n\n{facts}", excerpt(&format!("{} {}", card.name, card.version), 200), card.description.trim())
}

fn scheme(scheme: &SecurityScheme) -> String {
    match scheme {
        SecurityScheme::ApiKey { location, name, .. } => format!("API key in {} {name}", location.as_str()),
        SecurityScheme::Http { scheme, .. } => format!("HTTP {scheme}"),
        SecurityScheme::OAuth2 { .. } => "OAuth2".into(),
        SecurityScheme::OpenIdConnect { url, .. } => format!("OpenID Connect at {url}"),
        SecurityScheme::MutualTls { .. } => "client certificate".into(),
        SecurityScheme::Unsupported(_) => "unsupported".into(),
    }
}

pub fn agents(listings: &[Listing]) -> String {
    let rows = listings.iter().map(|agent| {
        let about = excerpt(agent.error.as_ref().unwrap_or(&agent.card.description), 70);
        let auth = agent.credentials.join(", ");
        vec![agent.number.to_string(), agent.name.clone(), agent.status().into(), agent.url.clone(), auth, about]
    });
    table_if_any(&["#", "NAME", "STATUS", "URL", "AUTH", "ABOUT"], rows.collect())
}

pub fn task(task: &Task) -> String {
    let reading = Reading::of(task);
    let facts = labelled([
        ("Task", vec![task.id.clone()]),
        ("Context", vec![task.context_id.clone()]),
        ("State", vec![task.status.state.to_string()]),
        ("Updated", vec![updated(task)]),
        ("Note", Vec::from_iter(reading.progress())),
    ]);
    let answer = if task.status.state.is_settled() { reading.answer() } else { reading.live_text() };
    if answer.is_empty() { facts } else { format!("{facts}\n{answer}\n") }
}

/// Each entry after the name of its speaker. Further lines are indented, so that no text can pass for an entry.
pub fn history(entries: &[HistoryEntry]) -> String {
    let mut shown = String::new();
    for entry in entries {
        let speaker = if entry.from_agent { "agent:" } else { "you:" };
        let mut lines: Vec<_> = entry.text.trim_end().lines().map(str::to_owned).collect();
        lines.extend(entry.files.iter().map(|name| format!("[file: {}]", excerpt(name, 200))));
        match entry.state {
            None if entry.from_agent => lines.push("[the agent has not kept its reply]".into()),
            None | Some(TaskState::Completed | TaskState::InputRequired) => {}
            Some(state) => lines.push(format!("[{state}]")),
        }
        shown += format!("{speaker:7}{}", lines.join("\n       ")).trim_end();
        shown.push('\n');
    }
    shown
}

pub fn task_row(task: &Task) -> Vec<String> {
    let prompt =
        task.history.iter().find(|message| message.role == Role::User).map(Message::answer).unwrap_or_default();
    vec![task.id.clone(), task.status.state.to_string(), updated(task), excerpt(&prompt, 40)]
}

pub fn tasks(rows: Vec<Vec<String>>) -> String {
    table([heading(&["ID", "STATE", "UPDATED", "MESSAGE"])].into_iter().chain(rows))
}

/// The id and the state with a tab between, for tools such as `cut` and `read`.
pub fn task_line(task: &Task) -> String {
    format!("{}\t{}\n", excerpt(&task.id, usize::MAX), task.status.state)
}

pub fn push_configs(configs: &[PushConfig]) -> String {
    let row = |config: &PushConfig| vec![config.id.clone().unwrap_or_default(), config.url.clone()];
    table([heading(&["ID", "URL"])].into_iter().chain(configs.iter().map(row)))
}

fn updated(task: &Task) -> String {
    let local = task.status.timestamp.map(|time| time.to_zoned_datetime(jiff::tz::TimeZone::system()));
    local.map(|time| time.strftime("%Y-%m-%d %H:%M:%S").to_string()).unwrap_or_default()
}

/// How long ago, roughly.
pub fn age(since: Timestamp) -> String {
    match Timestamp::now().duration_since(since).as_secs().max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// A table under these headings, or nothing if it has no rows.
pub fn table_if_any(headings: &[&str], rows: Vec<Vec<String>>) -> String {
    if rows.is_empty() { String::new() } else { table([heading(headings)].into_iter().chain(rows)) }
}

pub fn heading(names: &[&str]) -> Vec<String> {
    names.iter().map(ToString::to_string).collect()
}

/// Each label beside the first of its lines. Labels without lines are left out.
fn labelled<const N: usize>(facts: [(&str, Vec<String>); N]) -> String {
    table(facts.into_iter().flat_map(|(label, lines)| {
        let lines = lines.into_iter().filter(|line| !line.is_empty()).enumerate();
        lines.map(move |(at, line)| vec![if at == 0 { label.to_owned() } else { String::new() }, line])
    }))
}
