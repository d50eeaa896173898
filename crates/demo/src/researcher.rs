//! A sample agent that streams a report, and goes on with it after a restart.

use std::collections::BTreeMap;

use a2ax_proto::{AgentCard, Artifact, ArtifactUpdate, Content, Event, Message, Part, reading::TOKENS_KEY};
use a2ax_server::{Agent, AgentError, AgentOptions, Outcome, Run, Stopped};
use serde_json::{Value, json};

use super::{card, skill, sleep, step};

pub const BRIEF: &str = "How does a task survive a bad network?";
pub const COUNT: &str = "Count the letters in: the quick brown fox jumps over the lazy dog";

const BRIEFING: &str = include_str!("briefing.md");
const BARS: usize = 8;

pub struct Researcher;

impl Agent for Researcher {
    fn card(&self) -> AgentCard {
        let skills = vec![
            skill("brief", "Write a briefing", "Streams a report in Markdown, with a chart.", "streaming", &[BRIEF]),
            skill("count-letters", "Count letters", "Charts the letters in text or files.", "files", &[COUNT]),
        ];
        card("Researcher", "Streams a report word by word, with a chart and data to download.", skills)
    }

    fn traits(&self) -> AgentOptions {
        AgentOptions { resumes: true, ..AgentOptions::default() }
    }

    async fn run(&self, run: Run) -> Result<Outcome, AgentError> {
        let has_file = run.message().parts.iter().any(|part| matches!(part.content, Content::Raw(_)));
        let counts = has_file || run.text().to_lowercase().starts_with("count");
        let skill = run.message().metadata.parse::<String>(a2ax_fleet::SKILL_KEY);
        if skill.map_or(counts, |skill| skill == "count-letters") {
            count_letters(&run).await?
        } else {
            brief(&run).await?
        }
        Ok(Outcome::done())
    }
}

async fn brief(run: &Run) -> Result<(), Stopped> {
    let written = run.task().artifacts.by_id("Briefing").map_or(0, |so_far| so_far.text().len());
    if written == 0 {
        research(run).await?;
    }
    for word in BRIEFING.get(written..).unwrap_or_default().split_inclusive(' ') {
        let chunk = artifact("Briefing", vec![Part::text(word)]);
        run.relay(Event::Artifact(ArtifactUpdate { append: true, ..chunk })).await?;
        sleep(run, 45).await?;
    }
    let waits: Vec<_> = (0..6).map(|retry| (format!("retry {}", retry + 1), 200 << retry)).collect();
    let mut chart = artifact("The longest waits, in milliseconds", figure("waits", "milliseconds", &waits));
    // There is no model here, so words stand in for tokens.
    let words = |text: &str| text.split_whitespace().count();
    chart.artifact.metadata.insert(TOKENS_KEY, json!({ "input": words(&run.text()), "output": words(BRIEFING) }));
    run.relay(Event::Artifact(chart)).await.map(drop)
}

/// Reports a thought and two calls of tools, marked as Google's ADK marks them.
async fn research(run: &Run) -> Result<(), Stopped> {
    let thought = Part::text("The manual should cover retries. I will search it, and read the best page.");
    report(run, thought, "thought", json!(true)).await?;
    let calls = [
        ("search_manual", json!({ "query": "retries" }), json!({ "pages": ["Calling agents", "Hub"] })),
        ("read_page", json!({ "page": "Calling agents" }), json!({ "sections": 6 })),
    ];
    for (name, arguments, result) in calls {
        let call = Part::data(json!({ "id": name, "name": name, "args": arguments }));
        report(run, call, "adk_type", json!("function_call")).await?;
        sleep(run, 300).await?;
        let response = Part::data(json!({ "id": name, "name": name, "response": result }));
        report(run, response, "adk_type", json!("function_response")).await?;
    }
    Ok(())
}

async fn report(run: &Run, mut part: Part, key: &str, mark: Value) -> Result<(), Stopped> {
    part.metadata.insert(key, mark);
    run.progress(Message::agent(part)).await
}

async fn count_letters(run: &Run) -> Result<(), Stopped> {
    step(run, "Counting").await?;
    let mut counts = BTreeMap::<char, usize>::new();
    for part in &run.message().parts {
        let bytes = match &part.content {
            Content::Text(text) => text.strip_prefix("Count the letters in:").unwrap_or(text).as_bytes(),
            Content::Raw(bytes) => bytes,
            _ => continue,
        };
        for letter in bytes.iter().filter(|byte| byte.is_ascii_alphabetic()) {
            *counts.entry(letter.to_ascii_lowercase().into()).or_default() += 1;
        }
    }
    let totals = json!({ "letters": counts.values().sum::<usize>(), "distinct": counts.len() });
    let mut commonest: Vec<_> = counts.into_iter().map(|(letter, count)| (letter.to_string(), count)).collect();
    commonest.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    commonest.truncate(BARS);
    let parts = [figure("letters", "count", &commonest), vec![Part::data(totals)]].concat();
    write(run, "The commonest letters from A to Z", parts).await
}

/// The name is the id too, so that a resumed run finds the artifact.
fn artifact(name: &str, parts: Vec<Part>) -> ArtifactUpdate {
    let artifact = Artifact { name: Some(name.into()), ..Artifact::new(name, parts) };
    ArtifactUpdate { artifact, ..ArtifactUpdate::default() }
}

async fn write(run: &Run, name: &str, parts: Vec<Part>) -> Result<(), Stopped> {
    run.relay(Event::Artifact(artifact(name, parts))).await.map(drop)
}

/// A bar chart that reads on a light page and a dark one, and its numbers.
fn figure(name: &str, unit: &str, bars: &[(String, usize)]) -> Vec<Part> {
    let tallest = bars.iter().map(|(_, value)| *value).max().unwrap_or(1);
    let pitch = 640 / bars.len().max(1);
    let mut svg = String::from(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="640" height="190" viewBox="0 0 640 190" fill="#84879b"
        font-family="Inter, system-ui, sans-serif" font-size="13" text-anchor="middle">"##,
    );
    let mut csv = format!("label,{unit}\n");
    for (index, (label, value)) in bars.iter().enumerate() {
        let middle = index * pitch + pitch / 2;
        let height = 140 * value / tallest;
        let left = middle - 26;
        let top = 164 - height;
        svg += &format!(r##"<rect x="{left}" y="{top}" width="52" height="{height}" rx="4" fill="#7466f7"/>"##);
        svg +=
            &format!(r#"<text x="{middle}" y="{}">{value}</text><text x="{middle}" y="184">{label}</text>"#, top - 7);
        csv += &format!("{label},{value}\n");
    }
    vec![
        Part::file(svg + "</svg>", format!("{name}.svg"), "image/svg+xml"),
        Part::file(csv, format!("{name}.csv"), "text/csv"),
    ]
}
