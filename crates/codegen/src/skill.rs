//! What both languages say about a skill.

use a2ax_proto::{AgentCard, AgentSkill};

use crate::{
    names::{self, Name},
    text,
};

pub struct Skill<'a> {
    pub listed: &'a AgentSkill,
    pub name: Name,
}

/// Sorted by id, so that an agent that reorders its card cannot swap two numbered names.
pub fn all(card: &AgentCard) -> Vec<Skill<'_>> {
    let mut listed: Vec<_> = card.skills.iter().collect();
    listed.sort_by_key(|skill| (&skill.id, &skill.name, &skill.description));
    let names = names::distinct(&listed);
    listed.into_iter().zip(names).map(|(listed, name)| Skill { listed, name }).collect()
}

/// The first of each id. Ids should be unique, but not every card's are.
pub fn one_per_id<'a>(skills: &'a [Skill<'a>]) -> impl Iterator<Item = &'a AgentSkill> {
    skills.chunk_by(|a, b| a.listed.id == b.listed.id).map(|same| same[0].listed)
}

/// The card's name and default media types. They are written once for the module, not for each skill,
/// so that a card cannot make the output grow quadratically.
pub fn about_agent(card: &AgentCard) -> Vec<String> {
    let modes = modes(&card.default_input_modes, &card.default_output_modes);
    text::comment_lines([card.name.clone()].into_iter().chain(modes))
}

impl Skill<'_> {
    pub fn about(&self) -> Vec<String> {
        let skill = self.listed;
        let examples = skill.examples.iter().map(|example| format!("Example: {example}"));
        let prose = [skill.name.clone(), skill.description.clone()];
        text::comment_lines(prose.into_iter().chain(modes(&skill.input_modes, &skill.output_modes)).chain(examples))
    }
}

fn modes(input: &[String], output: &[String]) -> Option<String> {
    let mut sentences = Vec::new();
    for (verb, modes) in [("Takes", input), ("Gives", output)] {
        if !modes.is_empty() {
            sentences.push(format!("{verb} {}.", modes.join(", ")));
        }
    }
    if sentences.is_empty() { None } else { Some(sentences.join(" ")) }
}
