//! `a2ax card`: shows the card of an agent or in a file.

use std::path::Path;

use a2ax_client::override_host;
use a2ax_config::{AgentConfig, Target};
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

/// A card as a2ax writes it. That is not how it was served, so it has lost its signatures.
pub struct Loaded {
    pub card: AgentCard,
    signature: Signature,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Signature {
    Absent,
    NotChecked,
    Verified,
}

pub async fn show(flags: &ConnectionFlags, extended: bool, output: &Output) -> Result<Exit, Failure> {
    let Loaded { card, signature } = load(flags, extended, output).await?;
    let said = match signature {
        Signature::Absent => None,
        Signature::NotChecked => Some("not checked; give its signer's keys with --verify"),
        Signature::Verified => Some("verified; only what it covers is shown"),
    };
    output.value(&card, || describe::card(&card, said))?;
    if signature == Signature::NotChecked && output.is_json() {
        output.note("the card has a signature, which was not checked; give its signer's keys with --verify");
    }
    Ok(Exit::Done)
}

/// Reads the card from a file or from the agent, whichever the flags name.
pub async fn load(flags: &ConnectionFlags, extended: bool, output: &Output) -> Result<Loaded, Failure> {
    let target @ Target { config, .. } = &flags.catalog()?.addressed()?;
    if target.overrides.config.endpoint && !extended {
        return Err(Failure::usage("--endpoint skips the card", "use -u URL"));
    }
    let mut card = if !extended && let Some(path) = config.card_file() {
        bounded(flags.deadline, from_file(path, config)).await?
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
    let signature = if config.verify.is_some() {
        Signature::Verified
    } else if card.signatures.is_empty() {
        Signature::Absent
    } else {
        Signature::NotChecked
    };
    card.signatures.clear();
    if let Some(host) = &config.override_host {
        override_host(&mut card, host.trim());
    }
    Ok(Loaded { card, signature })
}

async fn from_file(path: &Path, config: &AgentConfig) -> Result<AgentCard, Failure> {
    let limits = config.limits();
    let no_card = |message: String, hint: &str| Failure::new(Exit::NoCard, "no_card", message, hint);
    let bytes = Input::up_to(limits.max_body).file(path).map_err(|failure| no_card(failure.message, &failure.hint))?;
    let card = codec::from_json(&bytes, limits.max_depth).map_err(|why| {
        let hint = "a card is one JSON object in UTF-8, with a name and an address or skills";
        no_card(format!("{} is not an agent card: {why}", path.display()), hint)
    })?;
    Ok(config.verify_card(&bytes).await?.unwrap_or(card))
}
