//! A fleet of the agents that one command calls, on the user's ledger.

use std::{cell::OnceCell, time::Duration};

use a2ax_fleet::{Error, Fleet, Journal};

use crate::{
    agents::{Target, label},
    args::Connection,
    failure::Failure,
    follow::interruption,
    output::Output,
    verbose,
};

pub fn fleet(journal: &Journal, given: &Connection) -> Result<Fleet, Failure> {
    Ok(Fleet::builder().shared_ledger(journal.ledger()).watching(|options| *options = given.watching()).build()?)
}

/// Adds an agent, and gives its name in the fleet.
pub fn enlist(fleet: &Fleet, target: &Target, output: &Output) -> Result<String, Failure> {
    let key = target.key()?;
    let (name, notices) = (label(&key), output.clone());
    let builder = target.connection.builder()?.on_notice(move |notice| {
        if !notice.is_routine() || notices.verbose {
            notices.note(&format!("{name}: {notice}"));
        }
    });
    verbose::build(builder, output, |builder| fleet.add(&key, builder).and_then(|()| fleet.client(&key)))?;
    Ok(key)
}

/// Ends a wait at Ctrl-C or the deadline, and remembers which it was.
#[derive(Default)]
pub struct Stop(OnceCell<Failure>);

impl Stop {
    pub async fn at(&self, deadline: Option<Duration>) {
        let why = interruption(deadline).await;
        self.0.get_or_init(|| why);
    }

    pub fn explain(&self, error: Error) -> Failure {
        self.0.get().filter(|_| matches!(error, Error::StoppedWaiting)).cloned().unwrap_or_else(|| error.into())
    }
}
