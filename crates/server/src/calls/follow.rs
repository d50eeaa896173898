//! Follows a task's log on behalf of one caller.

use std::sync::Arc;

use a2ax_proto::{Event, EventStream, ProtocolError, TaskState, TaskStatus, reading::IN_ARTIFACT_KEY};
use a2ax_store::{Cursor, Entry, Snapshot, TaskKey};
use futures_util::{StreamExt, stream};

use super::{not_found, shutting_down, store_failure};
use crate::{budget::Reservation, server::Core};

pub(super) struct Follower {
    pub core: Arc<Core>,
    pub snapshot: Snapshot,
    pub cursor: Cursor,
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

async fn next_entry(core: &Core, cursor: &mut Cursor) -> Result<Entry, ProtocolError> {
    tokio::select! {
        biased;
        entry = cursor.next() => entry.map_err(store_failure),
        () = core.lifecycle.closed.cancelled() => Err(shutting_down()),
    }
}

/// Takes out a message whose content an artifact has too, and says whether there was one. The clients
/// of CrewAI, AG2 and Mastra would give that text twice.
pub(super) fn drop_repeated_message(status: &mut TaskStatus) -> bool {
    status.message.take_if(|message| message.metadata.get(IN_ARTIFACT_KEY).is_some()).is_some()
}

impl Follower {
    pub async fn open(core: &Arc<Core>, key: &TaskKey) -> Result<Box<Self>, ProtocolError> {
        let (snapshot, cursor) =
            Cursor::open(core.store.clone(), key).await.map_err(store_failure)?.ok_or_else(not_found)?;
        Ok(Box::new(Self { core: core.clone(), snapshot, cursor }))
    }

    /// Folds entries into the snapshot until it is as wanted.
    pub async fn until(&mut self, wanted: fn(&Snapshot) -> bool) -> Result<(), ProtocolError> {
        while !wanted(&self.snapshot) {
            let entry = next_entry(&self.core, &mut self.cursor).await?;
            self.snapshot.apply(entry);
        }
        Ok(())
    }

    /// Folds entries until the task has ended or paused. Chunks of one text become one part.
    pub async fn until_settled_joining_text(&mut self) -> Result<(), ProtocolError> {
        while !self.snapshot.task.status.state.is_settled() {
            let mut entry = next_entry(&self.core, &mut self.cursor).await?;
            if let Entry::Artifact(chunk) = &mut entry {
                self.snapshot.task.join_text_of(chunk);
            }
            self.snapshot.apply(entry);
        }
        Ok(())
    }

    /// The task as it stands, then each event that follows. The stream keeps no copy of the task.
    pub fn into_stream(self, until: Until, subscription: Reservation) -> EventStream<ProtocolError> {
        let rest = stream::unfold(Some((self.core, self.cursor, subscription)), move |open| async move {
            let (core, mut cursor, subscription) = open?;
            let mut waiting = false;
            loop {
                match next_entry(&core, &mut cursor).await {
                    Ok(Entry::Artifact(update)) => {
                        return Some((Ok(Event::Artifact(update)), Some((core, cursor, subscription))));
                    }
                    Ok(Entry::Status(mut update)) => {
                        if drop_repeated_message(&mut update.status) && !update.status.state.is_settled() {
                            continue;
                        }
                        let open =
                            (!until.reached(update.status.state, waiting)).then_some((core, cursor, subscription));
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
