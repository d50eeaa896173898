//! Follows a task's log on behalf of one caller.
//!
//! A caller may wait for hours, and many may wait for one task. So a follower keeps a large task only
//! for a moment. After that it keeps just the task's state, and reads the log again for the reply.

use std::{sync::Arc, time::Duration};

use a2ax_proto::{
    ErrorKind, Event, EventStream, Message, ProtocolError, Task, TaskState, TaskStatus, reading::IN_ARTIFACT_KEY,
};
use a2ax_store::{Cursor, Entry, Error, Input, Seq, Snapshot, TaskKey};
use futures_util::{StreamExt, stream};
use tokio::time::{Instant, sleep_until};

use super::{NO_MEMORY, not_found, shutting_down, store_failure};
use crate::{
    Reader,
    budget::Reservation,
    quota::SMALL_INPUT_BYTES,
    reader::{LONG_WAIT, SMALL_READ_BYTES},
    server::Core,
};

/// How long a large task is kept. One that ends by then is not read twice.
const KEEP_TIME: Duration = Duration::from_secs(1);

pub(super) struct Follower {
    core: Arc<Core>,
    /// Until [`Follower::complete`], rely only on its state and on the ids of its input.
    pub snapshot: Snapshot,
    pub cursor: Cursor,
    reader: Reader,
    content: Content,
    /// After this entry, chunks of one text become one part.
    joins_after: Seq,
}

/// What the snapshot has of the task's messages and artifacts.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    Small,
    Large { kept_until: Instant },
    Dropped,
}

/// Where a stream ends.
#[derive(Clone, Copy)]
pub(super) enum Until {
    /// At the task's end.
    Finished,
    /// At a pause too, unless the run goes on through it.
    RunEnds,
    /// At any pause. 0.3 marks those events as final.
    Settled,
}

impl Until {
    pub fn reached(self, state: TaskState, waiting: bool) -> bool {
        match self {
            Self::Finished => state.is_terminal(),
            Self::RunEnds => state.is_settled() && !waiting,
            Self::Settled => state.is_settled(),
        }
    }
}

fn failure(task: &TaskKey, error: Error) -> ProtocolError {
    match error {
        Error::Exceeds { .. } => accepted_without_memory(task),
        other => store_failure(other),
    }
}

/// For a reply that finds no memory after its call has taken effect. It is no 429, which would say that nothing ran.
pub(super) fn accepted_without_memory(task: &TaskKey) -> ProtocolError {
    let why = format!("the call was accepted, but {NO_MEMORY}; get the task {} shortly", task.id);
    ProtocolError::new(ErrorKind::Unavailable, why)
}

async fn next_entry(core: &Core, reader: &Reader, cursor: &mut Cursor) -> Result<Entry, ProtocolError> {
    let entry = tokio::select! {
        biased;
        entry = reader.next(cursor) => entry,
        () = core.lifecycle.closed.cancelled() => return Err(shutting_down()),
    };
    entry.map_err(|error| failure(cursor.task(), error))
}

/// Takes out a message whose content an artifact has too, and says whether there was one. The clients
/// of CrewAI, AG2 and Mastra would give that text twice.
pub(super) fn drop_repeated_message(status: &mut TaskStatus) -> bool {
    status.message.take_if(|message| message.metadata.get(IN_ARTIFACT_KEY).is_some()).is_some()
}

impl Follower {
    /// `cursor` must stand just after `snapshot`.
    pub fn new(core: &Arc<Core>, reader: &Reader, snapshot: Snapshot, cursor: Cursor) -> Box<Self> {
        let reader = reader.clone().waiting(LONG_WAIT);
        Box::new(Self { core: core.clone(), snapshot, cursor, reader, content: Content::Small, joins_after: Seq::MAX })
    }

    pub async fn open(core: &Arc<Core>, reader: &Reader, key: &TaskKey) -> Result<Option<Box<Self>>, Error> {
        let opened = reader.open(key).await?;
        Ok(opened.map(|(snapshot, cursor)| Self::new(core, reader, Arc::unwrap_or_clone(snapshot), cursor)))
    }

    /// Follows the task that a call has acted on.
    pub async fn open_accepted(core: &Arc<Core>, reader: &Reader, key: &TaskKey) -> Result<Box<Self>, ProtocolError> {
        let opened = Self::open(core, &reader.clone().waiting(LONG_WAIT), key).await;
        opened.map_err(|error| failure(key, error))?.ok_or_else(not_found)
    }

    /// From here on, chunks of one text become one part.
    pub fn join_text(&mut self) {
        self.joins_after = self.snapshot.seq;
    }

    /// Folds entries into the snapshot until it is as wanted.
    pub async fn until(&mut self, wanted: fn(&Snapshot) -> bool) -> Result<(), ProtocolError> {
        self.keep_or_drop();
        while !wanted(&self.snapshot) {
            let entry = match self.content {
                Content::Small | Content::Large { .. } => self.next_small_entry().await?,
                Content::Dropped => Some(Box::pin(next_entry(&self.core, &self.reader, &mut self.cursor)).await?),
            };
            match entry {
                Some(entry) => self.fold(entry),
                None => self.content = Content::Dropped,
            }
            self.keep_or_drop();
        }
        Ok(())
    }

    /// `None` if the entry is large, or the time to keep a large task is up.
    async fn next_small_entry(&mut self) -> Result<Option<Entry>, ProtocolError> {
        let content = self.content;
        let time_is_up = async move {
            match content {
                Content::Large { kept_until } => Box::pin(sleep_until(kept_until)).await,
                _ => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            entry = self.cursor.next_within(SMALL_READ_BYTES) => match entry {
                Err(Error::Exceeds { .. }) => Ok(None),
                entry => entry.map(Some).map_err(store_failure),
            },
            () = self.core.lifecycle.closed.cancelled() => Err(shutting_down()),
            () = time_is_up => Ok(None),
        }
    }

    fn fold(&mut self, mut entry: Entry) {
        let size = self.snapshot.size;
        let mut moved = 0;
        if let Entry::Artifact(chunk) = &mut entry
            && self.snapshot.seq >= self.joins_after
        {
            let before = chunk.artifact.size();
            self.snapshot.task.join_text_of(chunk);
            moved = before - chunk.artifact.size();
        }
        // The text that was moved is still part of the task.
        self.snapshot.size = size + moved;
        self.snapshot.apply(entry);
    }

    fn keep_or_drop(&mut self) {
        if self.content != Content::Dropped && self.snapshot.size > SMALL_INPUT_BYTES {
            // In steps, so that few chunks take the budget's lock.
            if !self.reader.try_cover(self.snapshot.size.next_multiple_of(SMALL_READ_BYTES)) {
                self.content = Content::Dropped;
            } else if self.content == Content::Small {
                self.content = Content::Large { kept_until: Instant::now() + KEEP_TIME };
            }
        }
        if self.content == Content::Dropped {
            drop_content(&mut self.snapshot);
        }
    }

    /// Makes the snapshot whole again, as it stood at its last entry.
    pub async fn complete(&mut self) -> Result<(), ProtocolError> {
        if self.content != Content::Dropped {
            return Ok(());
        }
        Box::pin(self.replay()).await.map_err(|error| match error {
            // "No such task" would say that nothing has run.
            Error::Gone => {
                ProtocolError::new(ErrorKind::Unavailable, "the message has run, but its task is no longer kept")
            }
            other => failure(self.cursor.task(), other),
        })
    }

    async fn replay(&mut self) -> Result<(), Error> {
        let Snapshot { seq: end, size, .. } = self.snapshot;
        self.snapshot = Snapshot::new(&self.snapshot.task.id, &self.snapshot.task.context_id);
        self.reader.reserve(size).await?;
        while self.snapshot.seq < end {
            let batch = self.reader.read_again(self.cursor.task(), self.snapshot.seq).await?.ok_or(Error::Gone)?;
            while self.snapshot.seq < end
                && let Some(entry) = batch.get(self.snapshot.seq + 1)
            {
                self.fold(entry.clone());
            }
        }
        self.content = Content::Small;
        Ok(())
    }

    /// The task as it stands, then each event that follows. The stream keeps no copy of the task.
    pub fn into_stream(self, until: Until, subscription: Reservation) -> EventStream<ProtocolError> {
        let source = Source { core: self.core, reader: self.reader, cursor: self.cursor, _subscription: subscription };
        let rest = stream::unfold(Some(source), move |open| async move {
            let mut source = open?;
            let mut waiting = false;
            loop {
                match next_entry(&source.core, &source.reader, &mut source.cursor).await {
                    Ok(Entry::Artifact(update)) => return Some((Ok(Event::Artifact(update)), Some(source))),
                    Ok(Entry::Status(mut update)) => {
                        if drop_repeated_message(&mut update.status) && !update.status.state.is_settled() {
                            continue;
                        }
                        let open = (!until.reached(update.status.state, waiting)).then_some(source);
                        return Some((Ok(Event::Status(update)), open));
                    }
                    // The run that waited in the pause is over: it gave up, or an answer stopped it and was refused.
                    Ok(Entry::WaitEnded | Entry::Refused(_)) if matches!(until, Until::RunEnds) => return None,
                    Ok(entry) => waiting = entry == Entry::Waiting,
                    Err(error) => return Some((Err(error), None)),
                }
            }
        });
        // Boxed, so that an idle stream holds no room for it.
        stream::iter([Box::new(self.snapshot.task)]).map(|task| Ok(Event::Task(*task))).chain(rest).boxed()
    }
}

/// What an open stream keeps.
struct Source {
    core: Arc<Core>,
    reader: Reader,
    cursor: Cursor,
    _subscription: Reservation,
}

fn drop_content(snapshot: &mut Snapshot) {
    let task = std::mem::take(&mut snapshot.task);
    snapshot.task =
        Task { id: task.id, context_id: task.context_id, status: task.status.state.into(), ..Task::default() };
    snapshot.checkpoint = None;
    if let Some(input) = snapshot.input.take_if(|input| !input.message.parts.is_empty()) {
        let message = Message { message_id: input.message.message_id.clone(), ..Message::default() };
        snapshot.input = Some(Arc::new(Input { message, ..Input::default() }));
    }
}
