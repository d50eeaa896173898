//! A distinct name for each skill. It always follows `send` or `use`, so it cannot be a keyword.

use std::collections::{HashMap, HashSet};

use a2ax_proto::AgentSkill;
use deunicode::deunicode_with_tofu;
use heck::{ToSnakeCase, ToUpperCamelCase};

const LONGEST: usize = 64;

/// One name, spelled for each language.
pub struct Name {
    pub snake: String,
    pub pascal: String,
}

impl Name {
    fn new(snake: String) -> Self {
        Self { pascal: snake.to_upper_camel_case(), snake }
    }

    fn wanted_by(skill: &AgentSkill) -> Self {
        Self::new(words(&skill.id).or_else(|| words(&skill.name)).unwrap_or_else(|| "skill".into()))
    }
}

/// In ASCII, because compilers disagree on which other letters are allowed and which are the same.
fn words(text: &str) -> Option<String> {
    let mut snake = deunicode_with_tofu(text, " ").to_snake_case();
    snake.truncate(snake.char_indices().nth(LONGEST).map_or(snake.len(), |(end, _)| end));
    (!snake.is_empty()).then(|| snake.trim_end_matches('_').to_owned())
}

/// The first skill to want a name gets it. The others are numbered from 2, skipping any
/// numbered name that another skill wants for itself.
pub fn distinct(skills: &[&AgentSkill]) -> Vec<Name> {
    let wanted: Vec<_> = skills.iter().map(|skill| Name::wanted_by(skill)).collect();
    // Names that differ in PascalCase also differ in snake_case, so checking one is enough.
    let mut taken: HashSet<_> = wanted.iter().map(|name| name.pascal.clone()).collect();
    let mut last_numbers = HashMap::new();
    let mut names = Vec::new();
    for name in wanted {
        let Some(number) = last_numbers.get_mut(&name.pascal) else {
            last_numbers.insert(name.pascal.clone(), 1_usize);
            names.push(name);
            continue;
        };
        loop {
            *number += 1;
            let numbered = Name::new(format!("{}_{number}", name.snake));
            if taken.insert(numbered.pascal.clone()) {
                names.push(numbered);
                break;
            }
        }
    }
    names
}
