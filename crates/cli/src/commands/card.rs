use std::path::Path;

use a2ax_client::override_host;
use a2ax_proto::{AgentCard, codec};

use crate::{
    agents::Directory,
    args::Connection,
    compose::Input,
    connect::Agent,
    failure::{Exit, Failure},
    follow::bounded,
    hints::{self, Feature},
    output::{Output, describe},
};

pub async fn show(connection: &Connection, extended: bool, output: &Output) -> Result<Exit, Failure> {
    let card = load(connection, extended, output).await?;
    output.value(&card, || describe::card(&card))?;
    Ok(Exit::Done)
}

/// From a file or from the agent, whichever the flags name.
pub async fn load(connection: &Connection, extended: bool, output: &Output) -> Result<AgentCard, Failure> {
    if connection.endpoint.is_some() && !extended {
        return Err(Failure::usage("--endpoint skips the card", "use -u URL"));
    }
    let target = Directory::load(connection)?.addressed(connection)?;
    let connection = &target.connection;
    let mut card = if let Some(path) = connection.card_file().filter(|_| !extended) {
        from_file(path, connection)?
    } else {
        let agent = Agent::connect(&target, output)?;
        let fetch = async {
            Ok(if extended { agent.client.extended_card().await? } else { (*agent.client.card().await?).clone() })
        };
        match bounded(agent.deadline, fetch).await {
            Err(failure) if extended => {
                return Err(hints::for_agent(failure, &agent, Some(Feature::ExtendedCard)).await);
            }
            fetched => fetched?,
        }
    };
    if let Some(host) = &connection.override_host {
        override_host(&mut card, host.trim());
    }
    Ok(card)
}

fn from_file(path: &Path, connection: &Connection) -> Result<AgentCard, Failure> {
    let limits = connection.limits();
    let bytes = Input::up_to(limits.max_body).file(path).map_err(|failure| Failure {
        exit: Exit::NoCard,
        code: "no_card".into(),
        ..failure
    })?;
    codec::from_json(&bytes, limits.max_depth).map_err(|why| {
        let message = format!("{} is not an agent card: {why}", path.display());
        Failure::new(
            Exit::NoCard,
            "no_card",
            message,
            "a card is one JSON object in UTF-8, with a name and an address or skills",
        )
    })
}
