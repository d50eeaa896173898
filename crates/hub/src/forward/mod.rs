//! Another agent, served as one of ours: its events go through `client::watch` into the task's log.

mod auth_poll;
mod cancel;
mod checkpoint;
mod driver;
mod event_filter;
mod normalizer;
mod outgoing;
pub(crate) mod refusal;
mod sessions;
mod tap;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use a2ax_client::{Client, ClientBuilder, Error, locate::Conversation};
use a2ax_proto::{
    AgentCard, CancelTask, ErrorKind, Fields, Json, ProtocolError, TaskState, Timestamp, reading::Framework,
};
use a2ax_server::{Agent, AgentError, AgentOptions, Cancel, Outcome, Principal, Run};
use parking_lot::RwLock;

pub(crate) use self::auth_poll::revisit;
use self::{
    cancel::CancelGrants,
    checkpoint::UpstreamCheckpoint,
    driver::ForwardedRun,
    refusal::{for_caller, is_task_not_found},
    sessions::SessionProposals,
    tap::Tap,
};

/// Serves the agent that a [`Client`] calls, and takes responsibility for its tasks.
///
/// Callers see only the server's own task and context ids, and the agent sees only the client's
/// credentials. Clones share the card. Only a [`Hub`](crate::Hub) notices an agent that goes on by
/// itself after waiting more than a minute for authorization.
#[derive(Clone, Debug)]
#[must_use]
pub struct Forwarder {
    /// A reload replaces it, for running tasks too.
    client: Arc<RwLock<Client>>,
    card: Arc<RwLock<Option<CachedCard>>>,
    patience: Duration,
    max_runs: Option<usize>,
    streaming: Option<bool>,
    /// Set once the agent has said that it runs nothing in the background.
    needs_a_stream: Arc<AtomicBool>,
    sessions: Arc<SessionProposals>,
    cancels: Arc<CancelGrants>,
    pub(crate) tap: Arc<Tap>,
}

/// The agent's card as it was last read.
#[derive(Clone, Debug, PartialEq)]
struct CachedCard {
    card: Arc<AgentCard>,
    /// Whether the agent shows it to strangers, if that could be found out.
    is_public: Option<bool>,
}

impl Forwarder {
    /// Nothing is sent until [`Forwarder::refresh`] or the first message.
    pub fn new(client: Client) -> Self {
        let client = Arc::new(RwLock::new(client));
        Self {
            client,
            card: Arc::default(),
            patience: Duration::from_secs(600),
            max_runs: None,
            streaming: None,
            needs_a_stream: Arc::default(),
            sessions: Arc::default(),
            cancels: Arc::default(),
            tap: Tap::new(""),
        }
    }

    /// Like [`Forwarder::new`], and the dashboard shows the client's requests, retries and dropped
    /// streams. `name` is for the log.
    pub fn tapped(name: &str, client: ClientBuilder) -> Result<Self, Error> {
        let tap = Tap::new(name);
        Ok(Self { tap: tap.clone(), ..Self::new(tap.attach(client).build()?) })
    }

    /// How long the agent may stay out of reach, or shut the hub out, before its running tasks fail.
    /// Ten minutes.
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// How many of its tasks can run at once, if fewer than the server's. Beside other agents in a
    /// [`Hub`](crate::Hub), the default is half of those.
    pub fn max_runs(self, max_runs: usize) -> Self {
        Self { max_runs: Some(max_runs), ..self }
    }

    /// Whether to stream from the agent. By default the card decides, but Agno and Mastra are polled: they
    /// abort a run when its stream closes, as it does when the hub restarts. Streaming them gives live text.
    pub fn streaming(self, streaming: bool) -> Self {
        Self { streaming: Some(streaming), ..self }
    }

    fn framework(&self) -> Option<Framework> {
        self.card.read().as_ref().and_then(|known| Framework::of_card(&known.card))
    }

    fn may_stream(&self) -> Option<bool> {
        let is_safer_polled = self.framework().is_some_and(Framework::aborts_with_its_stream);
        self.streaming.or((is_safer_polled && !self.needs_a_stream.load(Ordering::Relaxed)).then_some(false))
    }

    /// Reads the agent's card, and says whether it has changed. A server reads [`Agent::card`] only
    /// when the agent is added.
    pub async fn refresh(&self) -> Result<bool, Error> {
        let client = self.client();
        let card = client.refresh_card().await;
        self.tap.card_read(&card);
        let card = card?;
        let before = self.card.read().as_ref().filter(|known| known.card == card).and_then(|known| known.is_public);
        // Being refused every time would look like an attack in the agent's log.
        let is_public = if before == Some(false) { before } else { client.card_is_public().await.ok().or(before) };
        let known = CachedCard { card, is_public };
        Ok(self.card.write().replace(known.clone()) != Some(known))
    }

    /// Takes the place of `old`, whose running tasks use this one's address and credentials from
    /// their next reconnection on. The old card is served until a new one has been read.
    pub(crate) fn succeeding(&self, old: &Self) -> Self {
        let (client, card) = (self.client(), self.card.read().clone());
        let card = card.or_else(|| old.card.read().clone());
        *old.client.write() = client;
        Self {
            client: old.client.clone(),
            card: Arc::new(RwLock::new(card)),
            cancels: old.cancels.clone(),
            ..self.clone()
        }
    }

    /// A copy that no reload elsewhere can affect.
    pub(crate) fn detached(&self) -> Self {
        Self { client: Arc::new(RwLock::new(self.client())), ..self.clone() }
    }

    fn client(&self) -> Client {
        self.client.read().clone()
    }

    /// Tells the agent that nobody waits for a task any more. The hub's own has ended either way.
    pub(crate) async fn abandon(&self, checkpoint: Option<&Json>) {
        let link = UpstreamCheckpoint::read(checkpoint);
        if let Some(id) = link.task_id.clone() {
            self.abandon_task(id, &link.conversation()).await;
        }
    }

    async fn abandon_task(&self, id: String, conversation: &Conversation) {
        let cancel = CancelTask { id: id.clone(), metadata: Fields::default() };
        if let Err(error) = self.client().within(conversation).cancel_task(cancel).await {
            tracing::warn!(upstream_task = id, cause = refusal::for_log(&error), "the agent did not cancel its task");
        }
    }
}

impl Agent for Forwarder {
    fn card(&self) -> AgentCard {
        let unknown =
            || a2ax_server::card("Unreachable agent", "The hub has not been able to read this agent's card yet");
        self.card.read().as_ref().map_or_else(unknown, |known| AgentCard::clone(&known.card))
    }

    fn traits(&self) -> AgentOptions {
        AgentOptions {
            replies: true,
            resumes: true,
            timed: false,
            checks_media_types: false,
            max_runs: self.max_runs,
            private_card: self.card.read().as_ref().is_some_and(|known| known.is_public != Some(true)),
            ..AgentOptions::default()
        }
    }

    async fn run(&self, run: Run) -> Result<Outcome, AgentError> {
        let mut turn = ForwardedRun::new(self, &run);
        let result = turn.take().await;
        if run.was_failed() {
            Box::pin(turn.abandon()).await;
        }
        result
    }

    async fn extended_card(&self, _: &Principal) -> Result<AgentCard, ProtocolError> {
        self.client().extended_card().await.map_err(|error| for_caller(&error))
    }

    async fn cancel(&self, Cancel { task, checkpoint, metadata, .. }: Cancel) -> Result<(), ProtocolError> {
        let cannot = |why: &str| Err(ProtocolError::new(ErrorKind::TaskNotCancelable, why));
        let link = UpstreamCheckpoint::read(checkpoint.as_ref());
        let client = self.client().within(&link.conversation());
        let UpstreamCheckpoint { task_id, sent, .. } = link;
        let Some(id) = task_id else {
            // An agent that hangs would otherwise keep the task, and its place among the runs, for ever.
            let silence = sent.and_then(|sent| Duration::try_from(Timestamp::now().duration_since(sent.at)).ok());
            if silence.is_some_and(|silence| silence >= self.patience) {
                return Ok(());
            }
            return cannot("the agent has not named its task yet, so it cannot be asked; try again shortly");
        };
        let answer = {
            let mut granted = self.cancels.of(&task.id).lock_owned().await;
            let answer = client.cancel_task(CancelTask { id: id.clone(), metadata }).await;
            *granted |= answer.as_ref().is_ok_and(|theirs| theirs.status.state == TaskState::Canceled);
            answer
        };
        let error = match answer {
            Ok(theirs) if theirs.status.state == TaskState::Canceled => return Ok(()),
            Ok(_) => return cannot("the agent was asked, but has not stopped; the task will say so if it does"),
            Err(error) if is_task_not_found(&error) => return Ok(()),
            Err(error) if error.is_transient() => return Err(for_caller(&error)),
            Err(error) => error,
        };
        // Nothing follows a task that waits for input, so it may have ended there unnoticed.
        let unwatched = task.status.state == TaskState::InputRequired;
        match client.get_task(id.clone()).await.map(|theirs| theirs.status.state) {
            Ok(state) if state == TaskState::Canceled || (state.is_terminal() && unwatched) => Ok(()),
            _ => Err(renamed(for_caller(&error), Some(&id), &task.id)),
        }
    }
}

/// An agent's error names the task as the agent knows it.
fn renamed(mut error: ProtocolError, theirs: Option<&str>, ours: &str) -> ProtocolError {
    // A short id could be any word or number in the text.
    if let Some(theirs) = theirs.filter(|theirs| theirs.len() >= 8) {
        error.message = error.message.replace(theirs, ours);
    }
    error
}
