//! A program to serve, as flags or a hub's file describe it, and how it becomes one of a hub's agents.

use std::{ffi::OsString, io, path::PathBuf};

use a2ax_hub::Member;
use a2ax_program::{Command, Introduction, WorkerOptions, Workers};
use a2ax_server::{Agent, AgentCard};

use super::{ServeError, StoreOwner, card::read_card};
use crate::Error;

/// A program that has not been started yet.
#[derive(Clone)]
#[non_exhaustive]
pub struct ProgramPlan {
    /// How it is run. Its card has the name and the description to use if nothing else gives them.
    pub command: Command,
    /// Set if it is a worker, which stays up. Otherwise it is started for each message.
    pub workers: Option<WorkerOptions>,
    /// The name in its card. A program with a name keeps its default store when its command changes.
    pub name: Option<String>,
    /// The description in its card.
    pub description: Option<String>,
    /// A file with any part of its card. It comes after `name` and `description`, and before a worker's hello.
    pub card: Option<PathBuf>,
    words: Vec<OsString>,
}

impl ProgramPlan {
    /// The program that these words start.
    ///
    /// # Errors
    ///
    /// As for [`Command::new`].
    pub fn new(words: Vec<OsString>) -> io::Result<Self> {
        let command = Command::new(words.first().cloned().unwrap_or_default(), words.iter().skip(1))?;
        Ok(Self { command, workers: None, name: None, description: None, card: None, words })
    }

    pub(super) fn store_owner(&self) -> StoreOwner {
        match &self.name {
            Some(name) => StoreOwner::NamedProgram(name.clone()),
            None if self.workers.is_some() => StoreOwner::of_worker(&self.words),
            None => StoreOwner::Command(self.words.clone()),
        }
    }

    /// Its card, given what it has said of itself.
    pub(super) fn card(&self, mut introduction: Introduction) -> Result<AgentCard, Error> {
        introduction.name = self.name.clone().or(introduction.name);
        introduction.description = self.description.clone().or(introduction.description);
        let mut card = introduction.card(&self.command.card());
        if let Some(path) = &self.card {
            card = read_card(path, &card)?;
            card.name = self.name.clone().unwrap_or(card.name);
            card.description = self.description.clone().unwrap_or(card.description);
        }
        Ok(card)
    }

    /// Starts its workers, if it has any.
    pub(super) async fn start(self) -> Result<Member, Error> {
        let Some(options) = self.workers else {
            let card = self.card(Introduction::default())?;
            return Ok(Member::local(self.command.with_card(card)));
        };
        let workers = Workers::start(self.command.clone(), options).await.map_err(|source| ServeError::Worker {
            name: self.name.clone().unwrap_or(self.command.card().name),
            source,
        })?;
        let card = self.card(workers.introduction().clone())?;
        Ok(Member::workers(workers.with_card(card)))
    }
}
