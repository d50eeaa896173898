//! Checks whether the named agents answer, and lists them with what their cards say.
//!
//! An outage only ever marks an agent. It is never removed for that.

use std::{collections::HashMap, time::Duration};

use a2ax_client::{Retry, health::AgentState};
use a2ax_proto::{AgentCard, Timestamp, new_id};
use futures_util::{StreamExt, stream};
use serde::{Serialize, Serializer};
use tokio::time::{Instant, timeout_at};

use super::AgentCatalog;
use crate::{CardSummary, Error, RegisteredAgent, Registry, Settings, SkillSummary, address, files::LastCheck};

/// How long [`Freshness::Quick`] waits for all the agents together.
pub(crate) const QUICK_CHECK: Duration = Duration::from_secs(2);
pub(crate) const CONCURRENT_CHECKS: usize = 32;
const MAX_SKILLS: usize = 50;

/// How far a list is checked with its agents before it is shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Freshness {
    /// No agent is asked.
    Offline,
    /// What is most likely out of date is checked, for up to two seconds and without retries.
    #[default]
    Quick,
    /// Everything is checked, however long that takes.
    Full,
}

/// An agent as `a2ax agent list` shows it. It holds no secret.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Listing {
    /// Its place in the list, from 1.
    pub number: usize,
    /// Its name.
    pub name: String,
    /// Its address, without any secret.
    pub url: String,
    /// `Idle` if it was never checked, `Ready` if it passed its last check, and otherwise `Closed`.
    #[serde(rename = "status", serialize_with = "as_status")]
    pub state: AgentState,
    /// Why it failed its last check.
    pub error: Option<String>,
    /// When that check was.
    pub checked_at: Option<Timestamp>,
    /// What its card said when it was last read.
    #[serde(flatten)]
    pub card: CardSummary,
    /// The kinds of credential that it has.
    pub credentials: Vec<String>,
    /// The project's file or the gateway that it is from.
    pub source: Option<String>,
}

impl Listing {
    /// The state as the list prints it: `up`, `down` or `unknown`.
    pub fn status(&self) -> &'static str {
        status_of(self.state)
    }
}

fn status_of(state: AgentState) -> &'static str {
    match state {
        AgentState::Ready => "up",
        AgentState::Degraded | AgentState::Closed => "down",
        _ => "unknown",
    }
}

fn as_status<S: Serializer>(state: &AgentState, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(status_of(*state))
}

/// Tells an agent from one that took its name meanwhile, and a project's agent from the one that it hides.
#[derive(PartialEq, Eq, Hash)]
struct Identity {
    name: String,
    url: String,
    is_of_project: bool,
}

impl Identity {
    fn of(agent: &RegisteredAgent) -> Self {
        Self { name: agent.name.clone(), url: agent.config.url.clone(), is_of_project: agent.project.is_some() }
    }
}

impl AgentCatalog {
    /// Every agent, as it was when it was last checked.
    pub fn listings(&self) -> impl Iterator<Item = Listing> {
        self.agents.iter().zip(1..).map(|(agent, number)| {
            let check = agent.last_check.as_ref();
            let state = match check {
                None => AgentState::Idle,
                Some(LastCheck { error: None, .. }) => AgentState::Ready,
                Some(_) => AgentState::Closed,
            };
            Listing {
                number,
                name: agent.name.clone(),
                url: address::shown(&agent.config.url),
                state,
                error: check.and_then(|check| check.error.clone()),
                checked_at: check.map(|check| check.checked_at),
                card: check.map(|check| check.card.clone()).unwrap_or_default(),
                credentials: agent.config.credential_kinds(),
                source: agent.project.as_ref().map(|path| path.display().to_string()).or(agent.gateway.clone()),
            }
        })
    }

    /// Checks the `wanted` agents, and keeps the results here and in the registry. A quick check skips those
    /// that were ready within their `card_ttl`.
    ///
    /// # Errors
    ///
    /// Fails if the registry cannot be written. An agent that fails its check is no error.
    pub async fn check_health(
        &mut self,
        wanted: impl Fn(&RegisteredAgent) -> bool,
        freshness: Freshness,
    ) -> Result<(), Error> {
        let is_due = |agent: &&RegisteredAgent| match freshness {
            Freshness::Offline => false,
            Freshness::Quick => wanted(agent) && self.is_stale(agent),
            Freshness::Full => wanted(agent),
        };
        let deadline = Instant::now() + QUICK_CHECK;
        let checks: Vec<_> =
            self.agents.iter().filter(is_due).map(|agent| self.check(agent, freshness, deadline)).collect();
        let results: Vec<_> = stream::iter(checks).buffer_unordered(CONCURRENT_CHECKS).collect().await;
        let results: HashMap<_, _> = results.into_iter().flatten().collect();
        let mark = |agents: &mut [RegisteredAgent]| {
            for agent in agents {
                if let Some(check) = results.get(&Identity::of(agent)) {
                    agent.last_check = Some(check.clone());
                }
            }
        };
        mark(&mut self.agents);
        // One command's keys say nothing of how an agent fares with its own settings.
        if self.overrides.config.verify.is_some() || results.keys().all(|agent| agent.is_of_project) {
            return Ok(());
        }
        Registry::change(|registry| {
            mark(&mut registry.agents);
            Ok(())
        })
    }

    fn is_stale(&self, agent: &RegisteredAgent) -> bool {
        let Some(LastCheck { error: None, checked_at, .. }) = &agent.last_check else { return true };
        let age = Timestamp::now().duration_since(*checked_at).unsigned_abs();
        let settings = Settings::of(&agent.config).merge(self.settings).merge(Settings::DEFAULT);
        settings.card_ttl.is_none_or(|ttl| age >= ttl.0)
    }

    /// `None` if a quick check ran out of time. The agent may only be slow, so it keeps its last mark.
    async fn check(
        &self,
        agent: &RegisteredAgent,
        freshness: Freshness,
        deadline: Instant,
    ) -> Option<(Identity, LastCheck)> {
        let probe = self.probe(agent, freshness);
        let result = if freshness == Freshness::Full { probe.await } else { timeout_at(deadline, probe).await.ok()? };
        let error = result.as_ref().err().map(Error::to_string);
        let last_card = || agent.last_check.as_ref().map(|check| check.card.clone()).unwrap_or_default();
        let card = match result {
            Ok(card) => card,
            // The key that signed the last card may have been withdrawn.
            Err(Error::Client(a2ax_client::Error::UnverifiedCard(_))) => CardSummary::default(),
            Err(_) => last_card(),
        };
        Some((Identity::of(agent), LastCheck { checked_at: Timestamp::now(), error, card }))
    }

    /// Fails unless the agent is ready. One without a card is asked for a task that cannot exist.
    async fn probe(&self, agent: &RegisteredAgent, freshness: Freshness) -> Result<CardSummary, Error> {
        let mut builder = self.registered(agent, &self.overrides).builder()?;
        if freshness != Freshness::Full {
            builder = builder.retry(Retry::never());
        }
        let client = builder.build()?;
        let result = if agent.config.endpoint {
            client.get_task(new_id()).await.map(|_| CardSummary::default())
        } else {
            client.card().await.map(|card| summary_of(&card))
        };
        match AgentState::after(&result) {
            AgentState::Ready => Ok(result.unwrap_or_default()),
            _ => Ok(result?),
        }
    }
}

fn summary_of(card: &AgentCard) -> CardSummary {
    let skills = card
        .skills
        .iter()
        .take(MAX_SKILLS)
        .map(|skill| SkillSummary { id: one_line(&skill.id, 100), description: one_line(&skill.description, 300) });
    CardSummary {
        title: one_line(&card.name, 100),
        description: one_line(&card.description, 1000),
        skills: skills.collect(),
    }
}

/// The start of a text, on one line and without control characters.
fn one_line(text: &str, most_chars: usize) -> String {
    let mut letters = text.trim().chars().map(|letter| match letter {
        _ if letter.is_whitespace() => ' ',
        _ if letter.is_control() => char::REPLACEMENT_CHARACTER,
        _ => letter,
    });
    let start: String = letters.by_ref().take(most_chars).collect();
    if letters.next().is_some() { start + "…" } else { start }
}
