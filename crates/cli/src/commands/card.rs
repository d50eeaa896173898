//! `a2ax card`: shows the card of an agent or in a file.

use std::path::Path;

use a2ax_client::{Limits, override_host};
use a2ax_config::Target;
use a2ax_proto::{AgentCard, codec};

use crate::{
    args::ConnectionFlags,
    compose::Input,
    connect::Agent,
    failure::{Exit, Failure},
    hints::Feature,
    interrupt::bounded,
    output::{Output, describe},
};

pub async fn show(flags: &ConnectionFlags, extended: bool, output: &Output) -> Result<Exit, Failure> {
    let card = load(flags, extended, output).await?;
    output.value(&card, || describe::card(&card))?;
    Ok(Exit::Done)
}

/// Reads the card from a file or from the agent, whichever the flags name.
pub async fn load(flags: &ConnectionFlags, extended: bool, output: &Output) -> Result<AgentCard, Failure> {
    let target @ Target { config, .. } = &flags.catalog()?.addressed()?;
    if target.overrides.config.endpoint && !extended {
        return Err(Failure::usage("--endpoint skips the card", "use -u URL"));
    }
    let mut card = if !extended && let Some(path) = config.card_file() {
        from_file(path, config.limits())?
    } else {
        let agent = Agent::connect(target, flags.deadline, output)?;
        let fetch = async {
            Ok(if extended { agent.client.extended_card().await? } else { (*agent.client.card().await?).clone() })
        };
        match bounded(agent.deadline, fetch).await {
            Err(failure) if extended => return Err(agent.explain(failure, Some(Feature::ExtendedCard)).await),
            fetched => fetched?,
        }
    };
    if let Some(host) = &config.override_host {
        override_host(&mut card, host.trim());
    }
    Ok(card)
}

fn from_file(path: &Path, limits: Limits) -> Result<AgentCard, Failure> {
    let no_card = |message: String, hint: &str| Failure::new(Exit::NoCard, "no_card", message, hint);
    let bytes = Input::up_to(limits.max_body).file(path).map_err(|failure| no_card(failure.message, &failure.hint))?;
    codec::from_json(&bytes, limits.max_depth).map_err(|why| {
        let hint = "a card is one JSON object in UTF-8, with a name and an address or skills";
        no_card(format!("{} is not an agent card: {why}", path.display()), hint)
    })
}
