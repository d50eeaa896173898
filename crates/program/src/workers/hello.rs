//! A worker's first line, in which it says what it is and how much it takes.

use std::{collections::HashSet, num::NonZeroUsize};

use a2ax_proto::{AgentCard, AgentSkill, codec};
use serde::Deserialize;

use crate::MAX_TURNS;

const PROTOCOL: u32 = 1;

pub(super) struct Hello {
    pub introduction: Introduction,
    pub concurrency: NonZeroUsize,
    pub turns: Option<usize>,
}

/// What a worker says of itself, for its card.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Introduction {
    /// Its name.
    pub name: Option<String>,
    /// What it is for.
    pub description: Option<String>,
    /// What it can do. It may list nothing.
    pub skills: Vec<AgentSkill>,
}

#[derive(Deserialize)]
struct FirstLine {
    hello: Keys,
}

/// Unknown keys are ignored, so that a newer library works with this server.
#[derive(Deserialize)]
struct Keys {
    protocol: u32,
    name: Option<String>,
    description: Option<String>,
    skills: Option<Vec<Skill>>,
    concurrency: Option<NonZeroUsize>,
    turns: Option<usize>,
}

#[derive(Deserialize)]
struct Skill {
    id: Option<String>,
    name: String,
    description: Option<String>,
    tags: Option<Vec<String>>,
    examples: Option<Vec<String>>,
}

impl Hello {
    pub fn parse(line: &[u8]) -> Result<Self, String> {
        let FirstLine { hello } = codec::from_json(line, codec::DEFAULT_MAX_DEPTH).map_err(|why| why.to_string())?;
        if hello.protocol != PROTOCOL {
            return Err(format!("it speaks protocol {}, and this version of a2ax speaks {PROTOCOL}", hello.protocol));
        }
        if hello.turns.is_some_and(|turns| turns > MAX_TURNS) {
            return Err(format!("`turns` can be {MAX_TURNS} at most"));
        }
        let skills: Vec<_> = hello.skills.into_iter().flatten().map(AgentSkill::from).collect();
        let mut ids = HashSet::new();
        if let Some(skill) = skills.iter().find(|skill| skill.id.is_empty() || !ids.insert(&skill.id)) {
            return Err(format!("the skill {:?} needs an id of its own", skill.name));
        }
        Ok(Self {
            introduction: Introduction { name: filled(hello.name), description: filled(hello.description), skills },
            concurrency: hello.concurrency.unwrap_or(NonZeroUsize::MIN),
            turns: hello.turns,
        })
    }
}

impl Introduction {
    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// A card that says this. It takes a missing name or description from `fallback`.
    pub fn card(&self, fallback: &AgentCard) -> AgentCard {
        let name = self.name.as_ref().unwrap_or(&fallback.name);
        let mut card = a2ax_server::card(name, self.description.as_ref().unwrap_or(&fallback.description));
        if !self.skills.is_empty() {
            card.skills.clone_from(&self.skills);
        }
        card
    }
}

/// A2A requires a description and a tag, and strict clients refuse a card without them.
impl From<Skill> for AgentSkill {
    fn from(Skill { id, name, description, tags, examples }: Skill) -> Self {
        let id = filled(id).unwrap_or_else(|| name.split_whitespace().collect::<Vec<_>>().join("-").to_lowercase());
        Self {
            description: filled(description).unwrap_or_else(|| name.clone()),
            tags: tags.filter(|tags| !tags.is_empty()).unwrap_or_else(|| vec![id.clone()]),
            examples: examples.unwrap_or_default(),
            id,
            name,
            ..Self::default()
        }
    }
}

fn filled(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.trim().is_empty())
}
