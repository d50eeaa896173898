//! The client's methods: the card, sending and watching, and A2A's eleven operations.

use std::{fmt, sync::Arc, time::Duration};

use a2ax_proto::{
    AgentCard, Bytes, CancelTask, Context, ErrorKind, EventStream, GetTask, ListPushConfigs, ListTasks, ProtocolError,
    PushConfig, PushConfigId, PushConfigPage, Reply, Request, Response, SendMessage, Service, Task, TaskPage,
    TaskState,
};
use futures_util::future::BoxFuture;

use crate::{
    Backoff, ClientBuilder, Endpoint, Error, Next, Outcome, Watch, address,
    discovery::CachePolicy,
    retry::{Idempotent, Persistence},
    rt::{Instant, sleep, timeout},
    transport::Transport,
    watch::{TaskRetention, WatchOptions},
};

const CANCEL_CONFIRMED_WITHIN: Duration = Duration::from_secs(5);

/// One agent. Clones are cheap and share the card, the connections and the tokens.
///
/// # Examples
///
/// ```
/// use a2ax_client::{Client, proto::Message};
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
/// # let agent = a2ax_testkit::Script::new().ask("Which city?").quote("Sunny in ").in_process()?;
/// # let builder = agent.client_builder();
/// // `builder` is `Client::builder("https://agent.example.com")`, or a test's stand-in for it.
/// let client: Client = builder.build()?;
///
/// let outcome = client.send("What is the weather?").await?;
/// assert_eq!(outcome.question().as_deref(), Some("Which city?"));
///
/// let task_id = outcome.task().map(|task| task.id.clone());
/// let outcome = client.send(Message { task_id, ..Message::user("Oslo") }).await?;
/// assert_eq!(outcome.answer(), "Sunny in Oslo");
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Client {
    pub(crate) transport: Arc<Transport>,
    pub(crate) service: Arc<Next>,
    pub(crate) context: Arc<Context>,
    pub(crate) retention: Arc<TaskRetention>,
}

/// Calls the agent and unpacks the kind of reply that the operation has. Any other kind is an error.
macro_rules! expect {
    ($client:expr, $request:expr, $($pattern:pat => $value:expr),+) => {
        match $client.call(Context::clone(&$client.context), $request).await? {
            $($pattern => Ok::<_, Error>($value),)+
            _ => Err(Error::unexpected("it answers another operation")),
        }
    };
}

impl Client {
    /// A client with default settings. The address may be the agent's base, one of its endpoints,
    /// its card's own address, or a bare `host:port`.
    ///
    /// # Errors
    ///
    /// [`Error::Setting`] if the address is none of these. Nothing is sent until the first call.
    pub fn new(address: impl Into<String>) -> Result<Self, Error> {
        Self::builder(address).build()
    }

    /// Starts the settings for a client.
    pub fn builder(address: impl Into<String>) -> ClientBuilder {
        ClientBuilder::new(address.into())
    }

    /// The same client, with a change to the tenant, extensions or headers of its calls.
    #[must_use]
    pub fn with_context(&self, change: impl FnOnce(&mut Context)) -> Self {
        let mut client = self.clone();
        change(Arc::make_mut(&mut client.context));
        client
    }

    /// The agent's card, from the cache while that is fresh. Later calls follow a changed card.
    ///
    /// # Errors
    ///
    /// [`Error::NoCard`] if the server has none at any of the usual places, and [`Error::Setting`] if the
    /// client was built [without a card](ClientBuilder::without_card).
    pub async fn card(&self) -> Result<Arc<AgentCard>, Error> {
        Ok(self.transport.card(CachePolicy::UseIfFresh).await?.card.clone())
    }

    /// The agent's card, checked with its server even if the cache is fresh.
    pub async fn refresh_card(&self) -> Result<Arc<AgentCard>, Error> {
        Ok(self.transport.card(CachePolicy::Revalidate).await?.card.clone())
    }

    /// Whether every card that this client gives or uses has passed a check of its signature.
    pub fn verifies_cards(&self) -> bool {
        self.transport.card_check().is_some()
    }

    /// Checks a card that came from elsewhere, such as a file, against this client's keys. Gives what its signature covers.
    ///
    /// # Errors
    ///
    /// [`Error::UnverifiedCard`] if it is unsigned or altered, and [`Error::Setting`] if the client has no keys.
    pub async fn verify_card(&self, served: &[u8]) -> Result<AgentCard, Error> {
        let transport = &self.transport;
        let check = transport.card_check().ok_or_else(|| Error::Setting("no keys were given for cards".into()))?;
        let attempt = || async {
            let verified = timeout(transport.timeout, check.verify(served, &transport.http)).await;
            verified.unwrap_or(Err(Error::TimedOut(transport.timeout)))
        };
        transport.retry.run(Idempotent::Yes, Persistence::Retries, &*transport.notify, attempt).await
    }

    /// Where the card was found, and its bytes as they were served. A signature may not cover all of them.
    pub async fn served_card(&self) -> Result<(url::Url, Bytes), Error> {
        let found = self.transport.card(CachePolicy::UseIfFresh).await?;
        Ok((found.source.clone(), found.body.clone()))
    }

    /// Whether unauthenticated callers get the card that was last fetched too. If this client has
    /// credentials, it asks again without them. With a client certificate it cannot, and gives `false`.
    pub async fn card_is_public(&self) -> Result<bool, Error> {
        match &self.transport.discovery {
            Some(discovery) => discovery.is_public(&self.transport.http).await,
            None => Ok(false),
        }
    }

    /// Takes this client's credentials out of a text that is going into a log.
    pub fn redact(&self, mut text: String) -> String {
        self.transport.http.auth.redact(&mut text);
        text
    }

    /// The address that it was given, without any password and without the values in its query.
    pub fn address(&self) -> String {
        address::shown(&self.transport.address)
    }

    /// Where and how calls go.
    pub async fn endpoint(&self) -> Result<Endpoint, Error> {
        Ok(self.transport.route().await?.endpoint())
    }

    /// Sends a message and waits until the agent has answered, or its task has ended or paused.
    ///
    /// # Errors
    ///
    /// A task that fails is an outcome, not an error. The errors to tell apart are:
    ///
    /// - [`Error::Unreachable`]: nothing was sent, so the call is safe to repeat.
    /// - [`Error::Refused`]: the agent answered with an A2A error.
    /// - [`Error::OutcomeUnknown`]: the connection broke before the agent named a task, so it may be running one.
    /// - [`Error::Incomplete`]: the stream broke, and the agent did not keep the output that was missed.
    pub async fn send(&self, message: impl Into<SendMessage>) -> Result<Outcome, Error> {
        self.watch(message).outcome().await
    }

    /// Sends a message and gives the task as soon as it exists, without waiting for it.
    pub async fn start(&self, message: impl Into<SendMessage>) -> Result<Outcome, Error> {
        let mut send = message.into();
        send.configuration.return_immediately = true;
        let mut watch = WatchOptions { streaming: Some(false), ..WatchOptions::default() }.send(self, send);
        let mut outcome = None;
        if let Some(opening) = watch.next().await? {
            Outcome::fold(&mut outcome, opening);
        }
        outcome.ok_or_else(|| Error::unexpected("it holds no task and no answer"))
    }

    /// Sends a message and gives every event that follows, once and in order.
    pub fn watch(&self, message: impl Into<SendMessage>) -> Watch {
        WatchOptions::default().send(self, message.into())
    }

    /// Gives a task as it stands, then every event that follows, once and in order.
    pub fn watch_task(&self, task_id: impl Into<String>) -> Watch {
        WatchOptions::default().task(self, task_id.into())
    }

    /// `SendMessage`, as it is: the task may come back unfinished. See [`send`](Self::send).
    pub async fn send_message(&self, message: impl Into<SendMessage>) -> Result<Outcome, Error> {
        let send = message.into();
        let history_length = send.configuration.history_length;
        expect!(self, Request::SendMessage(send),
            Reply::Single(Response::Task(task)) => Outcome::Task(trimmed(task, history_length)),
            Reply::Single(Response::Message(message)) => Outcome::Message(message))
    }

    /// `SendStreamingMessage`, as it is: the stream may end early. See [`watch`](Self::watch).
    pub async fn send_streaming_message(&self, message: impl Into<SendMessage>) -> Result<EventStream<Error>, Error> {
        expect!(self, Request::SendStreamingMessage(message.into()), Reply::Stream(events) => events)
    }

    /// Reads a task.
    ///
    /// # Errors
    ///
    /// An error of [kind](Error::kind) [`ErrorKind::TaskNotFound`] if the agent does not have it.
    pub async fn get_task(&self, task: impl Into<GetTask>) -> Result<Task, Error> {
        let get = task.into();
        let history_length = get.history_length;
        expect!(self, Request::GetTask(get), Reply::Single(Response::Task(task)) => trimmed(task, history_length))
    }

    /// Reads one page of tasks. Only A2A 1.0 has this.
    pub async fn list_tasks(&self, filter: ListTasks) -> Result<TaskPage, Error> {
        expect!(self, Request::ListTasks(filter), Reply::Single(Response::Tasks(page)) => page)
    }

    /// Cancels a task and gives it back canceled, or still running if the agent has accepted but
    /// not stopped within five seconds.
    ///
    /// # Errors
    ///
    /// An error of [kind](Error::kind) [`ErrorKind::TaskNotCancelable`] if the task ended some other way.
    pub async fn cancel_task(&self, task: impl Into<CancelTask>) -> Result<Task, Error> {
        let mut task = expect!(self, Request::CancelTask(task.into()), Reply::Single(Response::Task(task)) => task)?;
        // fasta2a answers with the task as it was before, whether or not it can be canceled.
        let asked_at = Instant::now();
        let mut backoff = Backoff::doubling(Duration::from_millis(20), Duration::from_secs(1));
        while !task.status.state.is_terminal() && asked_at.elapsed() < CANCEL_CONFIRMED_WITHIN {
            sleep(backoff.next_delay()).await;
            task = self.get_task(task.id).await?;
        }
        match task.status.state {
            state if state.is_terminal() && state != TaskState::Canceled => Err(Error::Refused(ProtocolError::new(
                ErrorKind::TaskNotCancelable,
                format!("the task is already {state}"),
            ))),
            _ => Ok(task),
        }
    }

    /// `SubscribeToTask`, as it is. Prefer [`watch_task`](Self::watch_task): a subscription makes
    /// a2a-sdk 0.3 for Python store each later chunk twice.
    pub async fn subscribe_to_task(&self, task_id: impl Into<String>) -> Result<EventStream<Error>, Error> {
        expect!(self, Request::SubscribeToTask(task_id.into()), Reply::Stream(events) => events)
    }

    /// Registers a webhook for the task that the config names.
    pub async fn create_push_config(&self, config: PushConfig) -> Result<PushConfig, Error> {
        expect!(self, Request::CreatePushConfig(config), Reply::Single(Response::PushConfig(config)) => config)
    }

    /// Reads one of a task's webhooks.
    pub async fn get_push_config(&self, id: PushConfigId) -> Result<PushConfig, Error> {
        expect!(self, Request::GetPushConfig(id), Reply::Single(Response::PushConfig(config)) => config)
    }

    /// Reads one page of a task's webhooks.
    pub async fn list_push_configs(&self, list: ListPushConfigs) -> Result<PushConfigPage, Error> {
        expect!(self, Request::ListPushConfigs(list), Reply::Single(Response::PushConfigs(page)) => page)
    }

    /// Removes one of a task's webhooks.
    pub async fn delete_push_config(&self, id: PushConfigId) -> Result<(), Error> {
        expect!(self, Request::DeletePushConfig(id), Reply::Single(Response::Empty) => ())
    }

    /// Reads the card for authenticated callers.
    pub async fn extended_card(&self) -> Result<AgentCard, Error> {
        expect!(self, Request::GetExtendedAgentCard, Reply::Single(Response::Card(card)) => *card)
    }
}

/// a2a-sdk 0.3, @a2a-js/sdk 0.3 and fasta2a take a length of 0 to mean "all".
fn trimmed(mut task: Task, history_length: Option<u32>) -> Task {
    task.trim_history(history_length);
    task
}

/// Takes the context as given, without the client's own tenant and extensions.
impl Service for Client {
    type Error = Error;

    fn call(&self, context: Context, request: Request) -> BoxFuture<'_, Result<Reply<Error>, Error>> {
        self.service.call(context, request)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Client").field(&address::shown(&self.transport.address)).finish()
    }
}
