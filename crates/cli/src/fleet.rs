//! Sets up the fleet of a command that calls several agents.

use a2ax_config::{AgentCatalog, Target, agent_label, ledger};
use a2ax_fleet::Fleet;

use crate::{failure::Failure, output::Output, verbose};

/// A fleet on the user's ledger, with no agents yet.
pub async fn open(catalog: &AgentCatalog) -> Result<Fleet, Failure> {
    let builder = Fleet::builder().shared_ledger(ledger::open().await?.ledger());
    Ok(builder.watching(|options| *options = catalog.common_config().watch_options()).build()?)
}

/// Adds an agent, and gives its key, which is its name in the fleet.
pub fn add(fleet: &Fleet, target: &Target, output: &Output) -> Result<String, Failure> {
    let key = target.key()?;
    let name = agent_label(&key);
    let notices = output.clone();
    let builder = target.builder()?.on_notice(move |notice| notices.notice(&format!("{name}: "), notice));
    verbose::build(builder, output, |builder| fleet.add(&key, builder).and_then(|()| fleet.client(&key)))?;
    Ok(key)
}
