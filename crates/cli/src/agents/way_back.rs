//! The commands that hints give for getting back to a task.

use super::{Target, label};
use crate::failure::Failure;

#[derive(Default)]
pub struct WayBack {
    /// Without the secrets.
    flags: Vec<String>,
    /// The key of an agent that goes into the task's reference, and not into a flag.
    agent: Option<String>,
}

impl WayBack {
    /// `-a` and `-u` give an agent the secrets in the environment, so a hint has them only if the
    /// user's own command did.
    pub fn to(target: &Target) -> Result<Self, Failure> {
        Ok(match target.is_addressed {
            true => Self { flags: [target.connection.naming_flags(), target.flags.clone()].concat(), agent: None },
            false => Self { flags: target.flags.clone(), agent: Some(target.key()?) },
        })
    }

    /// To be pasted into a shell. The agent chose the id, so it must not pass for a flag or for
    /// another agent's task.
    pub fn command(&self, verb: &str, task_id: &str) -> String {
        let task = self.agent.as_ref().map_or_else(|| task_id.to_owned(), |key| reference_to(key, task_id));
        let separator = task.starts_with('-').then_some("--");
        format!("a2ax task {verb} {}", quoted(self.flags.iter().map(String::as_str).chain(separator).chain([&*task])))
    }
}

/// Names a remembered task together with its agent.
pub fn reference_to(key: &str, id: &str) -> String {
    format!("{id}@{}", label(key))
}

/// Words as a shell would need them.
pub fn quoted<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    shlex::Quoter::new().allow_nul(true).join(words).unwrap_or_default()
}
