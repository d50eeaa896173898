//! One address of an upstream: its client, its card, and whether it takes the hub's calls.

use std::{mem, sync::Arc, time::Duration};

use a2ax_client::{
    Client, Error, Retry,
    health::{AgentHealth, AgentState},
    net::{Body, Http, SendError},
};
use a2ax_proto::{AgentCard, Bytes, ErrorKind, GetTask, new_id, reading::Framework};
use futures_util::future::BoxFuture;
use parking_lot::{Mutex, RwLock};
use tokio::time::Instant;

use super::{
    failure::{is_out_of_reach, rejects_credentials},
    tap,
};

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
    has_failed: bool,
    /// When a call last got 403, unless the agent has taken a message since.
    last_forbidden: Option<Instant>,
    last_probed: Option<Instant>,
    /// Whether a probe has ever got an answer other than 403.
    allows_probes: bool,
    last_took_a_message: Option<Instant>,
}

impl Calls {
    /// A 403 may be about one message, and some agents give it for any task that is not the caller's. So a probe's
    /// counts only if probes used to get through, or while other calls get it too.
    fn is_403_about_the_hub(&self) -> bool {
        self.allows_probes || self.last_forbidden.is_some_and(|at| at.elapsed() < CREDENTIALS_CHECKED_EVERY)
    }
}

/// Whether the error is about the address, and not about one request.
fn takes_it_down(error: &Error) -> bool {
    match error {
        Error::OutcomeUnknown { cause, .. } => takes_it_down(cause),
        // One connection that breaks says little about the next.
        Error::Interrupted { .. } => false,
        _ => rejects_credentials(error) || is_out_of_reach(error),
    }
}

fn is_forbidden(error: &Error) -> bool {
    error.kind() == Some(ErrorKind::PermissionDenied)
}

struct Unlisted;

impl Http for Unlisted {
    fn send(&self, _: http::Request<Bytes>) -> BoxFuture<'_, Result<http::Response<Body>, SendError>> {
        Box::pin(async { Err(SendError::NotSent("the task's address is not among the upstream's".into())) })
    }
}

impl Address {
    pub(super) fn new(client: Client, health: AgentHealth) -> Self {
        Self { id: client.address(), client, health, card: RwLock::default(), calls: Mutex::default() }
    }

    /// Stands for an address that this hub's list does not have. No request leaves it.
    pub(super) fn unlisted(id: &str) -> Self {
        let client = Client::builder("http://unlisted.invalid").http(Arc::new(Unlisted)).retry(Retry::never());
        #[expect(clippy::expect_used, reason = "the settings are constant")]
        let client = client.build().expect("the address is valid");
        Self { id: id.to_owned(), ..Self::new(client, tap::new_health("", &tap::new_timeline())) }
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
        calls.last_forbidden = None;
        if mem::take(&mut calls.has_failed) {
            self.health.answered();
        }
    }

    /// How long ago the agent last took a message from this replica.
    pub(super) fn last_took_a_message(&self) -> Option<Duration> {
        self.calls.lock().last_took_a_message.map(|at| at.elapsed())
    }

    /// Marks the address as down, if the error is about it. After a 403, its next check tells.
    pub(super) fn note_failure(&self, error: &Error) {
        if takes_it_down(error) {
            self.mark_down(error);
        } else if is_forbidden(error) {
            self.calls.lock().last_forbidden = Some(Instant::now());
        }
    }

    fn mark_down(&self, error: &Error) {
        self.calls.lock().has_failed = true;
        self.health.unusable(error);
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
    /// doubt that they do, `prober` asks for a task that does not exist.
    pub(super) async fn check_calls(&self, prober: Option<Client>) {
        if let Some(prober) = prober
            && self.is_probe_due()
        {
            self.calls.lock().last_probed = Some(Instant::now());
            let failure = prober.get_task(GetTask { id: new_id(), history_length: Some(0) }).await.err();
            match &failure {
                Some(error) if takes_it_down(error) => return self.mark_down(error),
                Some(error) if is_forbidden(error) => {
                    let counts = self.calls.lock().is_403_about_the_hub();
                    if counts {
                        return self.mark_down(error);
                    }
                }
                _ => self.calls.lock().allows_probes = true,
            }
            self.calls.lock().has_failed = false;
        }
        self.health.answered();
    }

    fn is_probe_due(&self) -> bool {
        let wants_credentials = self.card().is_some_and(|cached| !cached.card.security_schemes.is_empty());
        let calls = self.calls.lock();
        let is_old = calls.last_probed.is_none_or(|at| at.elapsed() >= CREDENTIALS_CHECKED_EVERY);
        calls.has_failed || calls.last_forbidden > calls.last_probed || (wants_credentials && is_old)
    }
}
