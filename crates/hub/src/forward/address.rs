//! One address of an upstream: its client, its card, and whether it takes the hub's calls.

use std::{sync::Arc, time::Duration};

use a2ax_client::{
    Client, Error,
    health::{AgentHealth, AgentState},
};
use a2ax_proto::{AgentCard, ErrorKind, GetTask, new_id, reading::Framework};
use parking_lot::{Mutex, RwLock};
use tokio::time::Instant;

use super::failure::{is_out_of_reach, rejects_credentials};

/// How often the credentials of an idle hub are tried on an agent whose card asks for some.
const CREDENTIALS_CHECKED_EVERY: Duration = Duration::from_secs(300);

#[derive(Debug)]
pub(crate) struct Address {
    /// The address without its secrets. Checkpoints and conversations name it so.
    pub(crate) id: String,
    pub(super) client: Client,
    pub(crate) health: AgentHealth,
    card: RwLock<Option<CachedCard>>,
    calls: Mutex<Calls>,
}

/// The agent's card as it was last read.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct CachedCard {
    pub card: Arc<AgentCard>,
    /// Recognized when the card is read, so that no run has to search the card.
    pub framework: Option<Framework>,
    /// Whether the agent shows the card without credentials, if that could be found out.
    pub is_public: Option<bool>,
}

/// What calls have shown. A card is usually public, so reading it says nothing about them.
#[derive(Debug, Default)]
struct Calls {
    trouble: Option<Trouble>,
    last_probed: Option<Instant>,
    last_took_a_message: Option<Instant>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Trouble {
    OutOfReach,
    Credentials,
}

impl Trouble {
    fn behind(error: &Error) -> Option<Self> {
        match error {
            Error::OutcomeUnknown { cause, .. } => Self::behind(cause),
            // One connection that breaks says little about the next.
            Error::Interrupted { .. } => None,
            _ if rejects_credentials(error) || error.kind() == Some(ErrorKind::PermissionDenied) => {
                Some(Self::Credentials)
            }
            _ => is_out_of_reach(error).then_some(Self::OutOfReach),
        }
    }
}

impl Address {
    pub(super) fn new(client: Client, health: AgentHealth) -> Self {
        Self { id: client.address(), client, health, card: RwLock::default(), calls: Mutex::default() }
    }

    pub(super) fn card(&self) -> Option<CachedCard> {
        self.card.read().clone()
    }

    /// Whether its card has been read, and nothing has gone wrong since it last answered.
    pub(crate) fn is_up(&self) -> bool {
        self.card.read().is_some() && self.health.state() != AgentState::Closed
    }

    /// Notes that the agent took a message.
    pub(super) fn note_success(&self) {
        let mut calls = self.calls.lock();
        calls.last_took_a_message = Some(Instant::now());
        if calls.trouble.take().is_some() {
            self.health.answered();
        }
    }

    /// How long ago the agent last took a message from this replica.
    pub(super) fn last_took_a_message(&self) -> Option<Duration> {
        self.calls.lock().last_took_a_message.map(|at| at.elapsed())
    }

    /// Marks the address as down, if the error is about it and not about one request.
    pub(super) fn note_failure(&self, error: &Error) {
        if let Some(trouble) = Trouble::behind(error) {
            self.calls.lock().trouble = Some(trouble);
            self.health.unusable(error);
        }
    }

    pub(super) async fn read_card(&self) -> Result<(), Error> {
        let card = self.client.refresh_card().await.inspect_err(|error| self.health.unusable(error))?;
        let unchanged = self.card().filter(|cached| cached.card == card);
        let mut cached =
            unchanged.unwrap_or_else(|| CachedCard { framework: Framework::of_card(&card), card, is_public: None });
        // A card that is known to be private is not asked for again without credentials, because
        // repeated refusals would look like an attack in the agent's log.
        if cached.is_public != Some(false)
            && let Ok(is_public) = self.client.card_is_public().await
        {
            cached.is_public = Some(is_public);
        }
        *self.card.write() = Some(cached);
        Ok(())
    }

    /// Marks the address as up after its card was read, unless calls do not get through. If there is reason to
    /// doubt that they do, it asks for a task that does not exist.
    pub(super) async fn check_calls(&self) {
        let earlier = self.calls.lock().trouble;
        if earlier.is_some() || self.are_credentials_due() {
            self.calls.lock().last_probed = Some(Instant::now());
            if let Err(error) = self.client.get_task(GetTask { id: new_id(), history_length: Some(0) }).await {
                // Some agents answer 403 for any task that is not the caller's.
                let may_be_about_the_task =
                    error.kind() == Some(ErrorKind::PermissionDenied) && earlier != Some(Trouble::Credentials);
                if Trouble::behind(&error).is_some() && !may_be_about_the_task {
                    return self.note_failure(&error);
                }
            }
            self.calls.lock().trouble = None;
        }
        self.health.answered();
    }

    fn are_credentials_due(&self) -> bool {
        let wants_credentials = self.card().is_some_and(|cached| !cached.card.security_schemes.is_empty());
        wants_credentials && self.calls.lock().last_probed.is_none_or(|at| at.elapsed() >= CREDENTIALS_CHECKED_EVERY)
    }
}
