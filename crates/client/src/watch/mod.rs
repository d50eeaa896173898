//! One gap-free stream of a task's events, out of streaming, resubscribing and polling.

// `machine` makes every decision, without I/O, and `driver` performs its actions.

mod answered;
mod calls;
mod digest;
mod driver;
#[cfg(test)]
mod fixtures;
mod machine;
mod overlap;
mod position;
mod question;
mod quirks;
mod retention;
mod send;
mod silence;
mod tokens;

use std::{
    fmt,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use a2ax_proto::{Event, EventStream, SendMessage};
use driver::{Driver, Start};
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
pub use position::Position;
pub(crate) use retention::TaskRetention;
use tokio::sync::Notify;

use crate::{Client, Error, Outcome};

/// A task's events, each once and in order, whatever drops in between.
///
/// It opens with the [`Task`](Event::Task), or is a single [`Message`](Event::Message) if the agent
/// answers directly. Updates follow, ready for [`Task::apply`](a2ax_proto::Task::apply); a chunk
/// without `append` replaces its artifact. It ends once the task has ended or paused, or with an
/// error. Nothing happens until it is polled, and dropping it leaves the task running.
///
/// # Examples
///
/// ```
/// use a2ax_client::proto::Event;
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
/// # let agent = a2ax_testkit::Script::new().chunk("Hello, ").drop_connections().chunk("world").in_process()?;
/// # let client = agent.client();
/// // This agent's connection drops between its two chunks.
/// let mut watch = client.watch("Greet me");
/// let mut text = String::new();
/// while let Some(event) = watch.next().await? {
///     match event {
///         Event::Task(task) => text = task.answer(),
///         Event::Artifact(chunk) if chunk.append => text += &chunk.artifact.text(),
///         Event::Artifact(chunk) => text = chunk.artifact.text(),
///         _ => {}
///     }
/// }
/// assert_eq!(text, "Hello, world");
/// # Ok(())
/// # }
/// ```
#[must_use = "nothing is sent until a watch is polled"]
pub struct Watch {
    events: EventStream<Error>,
    wake: Arc<Notify>,
}

/// Makes a polling [`Watch`] read its task now. A push notification should do no more than this.
#[derive(Clone, Debug)]
pub struct Waker(Arc<Notify>);

/// The settings of a [`Watch`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WatchOptions {
    /// Whether to stream. Unset, the card decides. An agent that is not streamed is polled if it is
    /// known to keep its tasks, and otherwise the send blocks.
    pub streaming: Option<bool>,
    /// Goes on through pauses, until the task has ended.
    pub through_pauses: bool,
    /// The wait between polls at first and after each change. It grows while nothing changes.
    pub min_poll_interval: Duration,
    /// The longest wait between polls of a small task. Each poll reads the whole task, so a large one is
    /// read less often, and its end is noticed late by up to an eighth of the time for which it was watched.
    pub max_poll_interval: Duration,
    /// How long the agent may stay out of reach before the watch fails. A send that may have arrived is
    /// repeated for as long, if the agent ignores repeats.
    pub patience: Duration,
    /// Takes the place of `patience` while a stream or a blocking send stays open: how long the agent may send
    /// nothing and answer no other request. It is ten minutes by default, because an agent that is busy in a
    /// blocking call looks frozen too. A quiet agent that answers reads is waited for without a limit.
    pub max_silence: Duration,
    /// Whether a send waits for an agent that answers HTTP 429, and is repeated for `patience` if it is in doubt.
    /// Turn it off if you keep the message in a queue of your own, and do both from there.
    pub waits_to_send: bool,
    /// How many of the newest messages to ask for when reading the task.
    pub history_length: Option<u32>,
}

impl Default for WatchOptions {
    fn default() -> Self {
        Self {
            streaming: None,
            through_pauses: false,
            min_poll_interval: Duration::from_millis(50),
            max_poll_interval: Duration::from_secs(2),
            patience: Duration::from_secs(20),
            max_silence: Duration::from_secs(600),
            waits_to_send: true,
            history_length: None,
        }
    }
}

impl WatchOptions {
    /// Sends a message and watches what follows. If it answers a task and the agent starts a new
    /// one instead, the watch is of the new one.
    pub fn send(mut self, client: &Client, message: SendMessage) -> Watch {
        self.history_length = self.history_length.or(message.configuration.history_length);
        self.start(client, Position::default(), Start::Send(Box::new(message)))
    }

    /// Watches a task from its present state.
    pub fn task(self, client: &Client, task_id: String) -> Watch {
        self.start(client, Position::default(), Start::Task(task_id))
    }

    /// Goes on after the events that led to `position`. Such a watch does not open with the task.
    pub fn resume(self, client: &Client, position: Position) -> Watch {
        self.start(client, position, Start::Resume)
    }

    fn start(self, client: &Client, position: Position, start: Start) -> Watch {
        let wake = Arc::new(Notify::new());
        let driver = Box::new(Driver::new(client.clone(), self, position, start, wake.clone()));
        let events = stream::try_unfold(driver, |mut driver| async {
            let event = driver.next().await?;
            Ok(event.map(|event| (event, driver)))
        });
        Watch { events: events.fuse().boxed(), wake }
    }
}

impl Watch {
    /// The next event, or `None` at the end. Safe to cancel.
    ///
    /// # Errors
    ///
    /// Those of [`Client::send`], or the last read's error once the agent has been out of reach for
    /// [`WatchOptions::patience`]. [`Error::TimedOut`] if it has frozen for [`WatchOptions::max_silence`].
    /// The task may still be running then. The watch ends after an error.
    pub async fn next(&mut self) -> Result<Option<Event>, Error> {
        self.events.try_next().await
    }

    /// Folds all events of a watch that has not been read from, nor resumed.
    ///
    /// # Errors
    ///
    /// Those of [`next`](Self::next), and [`Error::Setting`] if the opening event is not among the events.
    pub async fn outcome(mut self) -> Result<Outcome, Error> {
        let mut outcome = None;
        while let Some(event) = self.next().await? {
            Outcome::fold(&mut outcome, event);
        }
        outcome.ok_or_else(|| Error::Setting("only a watch that starts from the beginning has an outcome".into()))
    }

    /// A handle for whoever learns that the task has changed.
    pub fn waker(&self) -> Waker {
        Waker(self.wake.clone())
    }
}

impl Waker {
    /// Cuts the current or the next wait between polls short.
    pub fn wake(&self) {
        self.0.notify_one();
    }
}

impl Stream for Watch {
    type Item = Result<Event, Error>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.events.poll_next_unpin(context)
    }
}

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watch").finish_non_exhaustive()
    }
}
