//! Whether agents answer, and what their cards say. An outage only ever marks an agent.

use std::{collections::HashMap, time::Duration};

use a2ax_client::{Error, Retry};
use a2ax_proto::{AgentCard, ErrorKind, Timestamp, new_id};
use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout_at};

use super::{Directory, Entry, registry, settings::Settings, shown};
use crate::{
    args::{Connection, Freshness},
    failure::Failure,
    output::excerpt,
};

/// How long a list waits for the agents unless it is told to check everything.
pub const A_MOMENT: Duration = Duration::from_secs(2);
pub const CONCURRENT_CHECKS: usize = 32;
const MAX_SKILLS: usize = 50;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Health {
    checked_at: Timestamp,
    error: Option<String>,
    /// From the last card that was read.
    about: About,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct About {
    pub title: String,
    pub description: String,
    pub skills: Vec<Skill>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Skill {
    pub id: String,
    pub description: String,
}

/// An agent as it is printed.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Listing {
    pub number: usize,
    pub name: String,
    pub url: String,
    pub status: &'static str,
    pub error: Option<String>,
    checked_at: Option<Timestamp>,
    #[serde(flatten)]
    pub about: About,
    pub credentials: Vec<String>,
    source: Option<String>,
}

impl About {
    fn of(card: &AgentCard) -> Self {
        let skills = card.skills.iter().take(MAX_SKILLS);
        let skills =
            skills.map(|skill| Skill { id: excerpt(&skill.id, 100), description: excerpt(&skill.description, 300) });
        Self {
            title: excerpt(&card.name, 100),
            description: excerpt(&card.description, 1000),
            skills: skills.collect(),
        }
    }
}

impl Directory {
    pub fn listings(&self) -> impl Iterator<Item = Listing> {
        self.agents.iter().zip(1..).map(|(entry, number)| {
            let health = entry.health.as_ref();
            Listing {
                number,
                name: entry.name.clone(),
                url: shown(&entry.profile.url),
                status: health.map_or("unknown", |health| if health.error.is_some() { "down" } else { "up" }),
                error: health.and_then(|health| health.error.clone()),
                checked_at: health.map(|health| health.checked_at),
                about: health.map(|health| health.about.clone()).unwrap_or_default(),
                credentials: entry.profile.credentials(),
                source: entry.project.as_ref().map(|path| path.display().to_string()).or(entry.gateway.clone()),
            }
        })
    }

    /// Checks the `wanted` agents that are due, and keeps what it finds.
    pub async fn check_health(
        &mut self,
        wanted: impl Fn(&Entry) -> bool,
        freshness: Freshness,
        given: &Connection,
    ) -> Result<(), Failure> {
        let is_due =
            |entry: &&Entry| !freshness.offline && wanted(entry) && (freshness.refresh || self.is_stale(entry));
        let (this, until) = (&*self, Instant::now() + A_MOMENT);
        let checks = Vec::from_iter(self.agents.iter().filter(is_due).map(|entry| async move {
            let asking = this.ask(entry, given, freshness.refresh);
            // One that is only slow, or was not reached in time, keeps its mark.
            let found = if freshness.refresh { asking.await } else { timeout_at(until, asking).await.ok()? };
            let (about, error) = match found {
                Ok(about) => (about, None),
                Err(failure) => (entry.health.clone().map(|old| old.about).unwrap_or_default(), Some(failure.message)),
            };
            let health = Health { checked_at: Timestamp::now(), error, about };
            Some(((entry.name.clone(), entry.profile.url.clone(), entry.project.is_some()), health))
        }));
        let found: Vec<_> = stream::iter(checks).buffer_unordered(CONCURRENT_CHECKS).collect().await;
        let found: HashMap<_, _> = found.into_iter().flatten().collect();
        let mark = |entries: &mut [Entry]| {
            for entry in entries {
                let health = found.get(&(entry.name.clone(), entry.profile.url.clone(), entry.project.is_some()));
                entry.health = health.cloned().or(entry.health.take());
            }
        };
        mark(&mut self.agents);
        if found.keys().all(|(.., is_of_project)| *is_of_project) {
            return Ok(());
        }
        registry::change(|registry| {
            mark(&mut registry.agents);
            Ok(())
        })
    }

    fn is_stale(&self, entry: &Entry) -> bool {
        let ttl = entry.profile.settings().or(self.settings).card_ttl.map_or(Settings::CARD_TTL, |period| period.0);
        let age = |health: &Health| Timestamp::now().duration_since(health.checked_at).unsigned_abs();
        entry.health.as_ref().is_none_or(|health| health.error.is_some() || age(health) >= ttl)
    }

    async fn ask(&self, entry: &Entry, given: &Connection, retry: bool) -> Result<About, Failure> {
        let builder = self.registered(entry, given.clone())?.connection.builder()?;
        let client = if retry { builder } else { builder.retry(Retry::never()) }.build()?;
        if !entry.profile.endpoint {
            return Ok(About::of(&*client.card().await?));
        }
        match client.get_task(new_id()).await {
            Err(error) if !matches!(error, Error::Refused(_)) && error.kind() != Some(ErrorKind::TaskNotFound) => {
                Err(error.into())
            }
            _ => Ok(About::default()),
        }
    }
}
