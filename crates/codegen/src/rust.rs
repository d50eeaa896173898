//! The module in Rust. Its attributes are on each item, because `include!` takes no inner ones.

use a2ax_proto::AgentCard;

use crate::{
    skill::{self, Skill},
    text::{quoted, with_margin},
};

/// A program may leave skills unused. rustfmt must skip the file, or it would differ from a freshly generated one.
const ATTRIBUTES: &str = "#[allow(dead_code)]\n#[rustfmt::skip]";

pub fn items(card: &AgentCard, skills: &[Skill]) -> Vec<String> {
    let docs = docs("The ids of this agent's skills.", skill::about_agent(card));
    let ids: String = skill::one_per_id(skills).map(|skill| format!("    {},\n", quoted(&skill.id))).collect();
    let list = format!("{docs}{ATTRIBUTES}\npub const SKILLS: &[&str] = &[\n{ids}];\n");
    [list].into_iter().chain(skills.iter().map(function)).collect()
}

fn function(skill: &Skill) -> String {
    let docs = docs("Sends to this skill.", skill.about());
    let name = &skill.name.snake;
    let id = quoted(&skill.listed.id);
    format!(
        "{docs}{ATTRIBUTES}
pub async fn send_{name}(
    fleet: &a2ax::Fleet,
    agent: &str,
    message: impl Into<a2ax::proto::SendMessage>,
) -> Result<a2ax::Sent, a2ax::Error> {{
    fleet.send_skill(agent, {id}, message).await
}}
"
    )
}

/// The card's words go in a fence that they cannot close. Outside one, rustdoc would take HTML
/// and links from them, and `cargo test` would run their code blocks.
fn docs(summary: &str, about: Vec<String>) -> String {
    let mut lines = vec![summary.to_owned()];
    if !about.is_empty() {
        let longest_run = about.iter().flat_map(|line| line.split(|letter| letter != '`')).map(str::len).max();
        let fence = "`".repeat(longest_run.unwrap_or(0).max(2) + 1);
        lines.push(String::new());
        lines.push(format!("{fence}text"));
        lines.extend(about);
        lines.push(fence);
    }
    with_margin("///", lines)
}
