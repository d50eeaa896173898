//! Finds the address and the conversation for a run's message, and keeps the context's record of them.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use a2ax_client::{
    Error,
    locate::{Locator, Session},
};
use a2ax_proto::{ErrorKind, Event, Json, Task, TaskState, TaskStatus, Timestamp, approval::Question};
use a2ax_server::{AgentError, relay::RelayRun};
use a2ax_store::ConversationUpdate;
use parking_lot::Mutex;

use super::ForwardedRun;
use crate::forward::{
    address::Address,
    addresses::Occupancy,
    conversation::{self, ConversationRecord, Found, UnsettledTask},
};

/// What a run knows of where its message goes.
#[derive(Default)]
pub(super) struct Placement {
    pub occupancy: Option<Occupancy>,
    /// Keep this run's proposals alive until the checkpoint, where later runs look, has them.
    proposed_address: Option<Arc<String>>,
    proposed_session: Option<Arc<Session>>,
    /// Whether the conversation is new, so that any address will do.
    is_free: bool,
    /// Whether a run on another replica may be opening the conversation at another address.
    needs_claim: bool,
    /// The addresses that surely did not take the message.
    tried: Vec<String>,
    /// Another task of the conversation that is still unsettled.
    unsettled: Option<UnsettledTask>,
    /// The record that this run replaces before its message leaves, and puts back if the message does not arrive.
    outdated: Option<ConversationRecord>,
    /// The record as this run last read or wrote it. Writing the same again could undo another run's change.
    stored: Mutex<Option<ConversationRecord>>,
    /// Whether the context has gone on to another conversation than this task's, whose record is not this run's.
    is_superseded: bool,
    placed_at: Option<Timestamp>,
    /// Whether the agent has asked in data rather than in words.
    is_interrupt: AtomicBool,
}

impl Placement {
    pub fn has_proposals(&self) -> bool {
        self.proposed_address.is_some() || self.proposed_session.is_some()
    }

    pub fn withdraw_proposals(&mut self) {
        self.proposed_address = None;
        self.proposed_session = None;
    }
}

impl ForwardedRun<'_> {
    /// Chooses the address for a message that opens a task, and gives its conversation there. The inner error
    /// says why that address cannot be called.
    pub(super) async fn place(&mut self) -> Result<Result<Locator, Error>, AgentError> {
        let addresses = &self.forwarder.addresses;
        // Proposals come before the lookup. Another run's are then either still held, or in what is looked up.
        let proposed = self.propose_address();
        self.go_to(&proposed);
        let session = proposed.client.new_session().await;
        if let Ok(Some(session)) = &session {
            let key = format!("{} {}", self.run.context_key(), proposed.id);
            let agreed = self.forwarder.proposed_sessions.agree(key, session.clone(), |_| true);
            self.placement.proposed_session = Some(agreed);
        }

        let Found { record, stored, is_outdated } = conversation::find(self.run, &addresses.first().id).await?;
        let mut locator = record.locator();
        self.placement.unsettled = record.unsettled;
        *self.placement.stored.lock() = stored.clone();
        let mut known = record.address.as_ref().and_then(|id| addresses.find(id));
        if known.is_none() && record.placed_at.is_some_and(|at| addresses.may_not_know_yet(at)) {
            known = record.address.map(|id| Arc::new(Address::unlisted(&id)));
        }
        if record.is_claim {
            known = known.filter(|claimed| claimed.is_up() && !self.placement.tried.contains(&claimed.id));
        }
        let is_placed_now = known.is_none() && addresses.are_several();
        self.placement.placed_at = if is_placed_now { Some(Timestamp::now()) } else { record.placed_at };
        self.placement.is_free = known.is_none() || record.is_claim;
        let may_be_contested = addresses.are_several() && !self.run.opens_context();
        self.placement.needs_claim = may_be_contested && stored.is_none() && known.is_none();
        self.placement.outdated = if is_outdated || known.is_none() { stored } else { None };
        match known {
            Some(known) if known.id != proposed.id => {
                self.go_to(&known);
                return Ok(known.client.endpoint().await.map(|_| locator));
            }
            Some(_) => {}
            None => addresses.note_new_conversation(),
        }
        locator.session = locator.session.or_else(|| self.placement.proposed_session.as_deref().cloned());
        Ok(session.map(|_| locator))
    }

    /// A run that answers a task, or resumes one, is not placed. It must still leave what other runs have recorded.
    pub(super) async fn read_record_of_started_task(&mut self) -> Result<(), AgentError> {
        if self.delivery.checkpoint.task_id.is_none() {
            return Ok(());
        }
        let Some(stored) = ConversationRecord::read(self.run).await? else { return Ok(()) };
        self.placement.is_superseded = stored.context_id != self.delivery.checkpoint.context_id;
        self.placement.unsettled = stored.unsettled.clone().filter(|other| other.id != self.run.task().id);
        self.placement.placed_at = stored.placed_at;
        *self.placement.stored.lock() = Some(stored);
        Ok(())
    }

    fn propose_address(&mut self) -> Arc<Address> {
        let addresses = &self.forwarder.addresses;
        if !addresses.are_several() {
            return addresses.first();
        }
        let tried = &self.placement.tried;
        // Only the address that has a task can be told to look at it.
        let mut referenced = self.delivery.references.iter().filter_map(|task| addresses.find(&task.address));
        let best = referenced.find(|address| address.is_up() && !tried.contains(&address.id));
        let best = best.or_else(|| addresses.least_busy(tried)).unwrap_or_else(|| addresses.first());
        if self.run.opens_context() {
            return best;
        }
        let will_do = |id: &String| !tried.contains(id) && addresses.find(id).is_some_and(|address| address.is_up());
        let agreed = self.forwarder.proposed_addresses.agree(self.run.context_key(), best.id.clone(), will_do);
        let address = addresses.find(&agreed).unwrap_or(best);
        self.placement.proposed_address = Some(agreed);
        address
    }

    fn go_to(&mut self, address: &Address) {
        self.placement.occupancy = self.forwarder.addresses.occupy(address);
        self.delivery.checkpoint.address = Some(address.id.clone());
        let addresses = &self.forwarder.addresses;
        self.delivery.checkpoint.is_pinned = addresses.are_several() || addresses.find(&address.id).is_none();
    }

    /// Notes that the address surely did not take the message, and says whether another may be tried.
    pub(super) fn may_fail_over(&mut self, cause: &Error) -> bool {
        // That may be about the message, which every address would refuse.
        if cause.kind() == Some(ErrorKind::PermissionDenied) {
            return false;
        }
        self.placement.tried.push(self.address().id.clone());
        self.placement.is_free && self.forwarder.addresses.least_busy(&self.placement.tried).is_some()
    }

    /// The message is about to leave.
    pub(super) fn record_intent(&self) -> Result<(), AgentError> {
        let mut record = self.record_of_running_task();
        record.is_claim = self.placement.is_free;
        if self.placement.needs_claim {
            self.run.note_conversation(ConversationUpdate::SetIfUnset(Json::new(&record)?));
        } else if self.placement.outdated.is_some() {
            self.note(&record)?;
        }
        Ok(())
    }

    /// Whether another run's claim came first, and names another address.
    pub(super) async fn has_lost_its_claim(&self) -> Result<bool, AgentError> {
        if !self.placement.needs_claim {
            return Ok(false);
        }
        let first = ConversationRecord::read(self.run).await?;
        Ok(first.is_some_and(|first| first.address != self.delivery.checkpoint.address))
    }

    /// The message did not arrive after all.
    pub(super) async fn restore_record(&mut self) -> Result<(), AgentError> {
        let Some(outdated) = self.placement.outdated.take() else { return Ok(()) };
        self.note(&outdated)?;
        // It needs a write of its own, since the one that refuses a message leaves no trace of it.
        self.save_checkpoint().await
    }

    /// The agent has the message.
    pub(super) fn record_running_task(&self) -> Result<(), AgentError> {
        self.note(&self.record_of_running_task())
    }

    /// The task has left nothing behind at the agent.
    pub(super) fn record_settled_task(&self) -> Result<(), AgentError> {
        self.note(&self.record_with(self.placement.unsettled.clone()))
    }

    pub(super) fn record_unsettled_task(&self) -> Result<(), AgentError> {
        self.note(&self.record_with(Some(self.as_unsettled())))
    }

    /// Has a pause recorded no later than the event that announces it.
    pub(super) fn record_pause_in(&self, event: &Event) -> Result<(), AgentError> {
        let is_interrupt = &self.placement.is_interrupt;
        match event {
            Event::Artifact(chunk) if chunk.artifact.is_question() => is_interrupt.store(true, Ordering::Relaxed),
            Event::Status(update) if update.status.state.is_paused() => {
                if asks_in_data(&update.status) {
                    is_interrupt.store(true, Ordering::Relaxed);
                }
                return self.record_unsettled_task();
            }
            _ => {}
        }
        Ok(())
    }

    /// Under rules, a task spoils its conversation if it is cut short, whether or not it has asked anything.
    fn record_of_running_task(&self) -> ConversationRecord {
        self.record_with(if self.run.is_guarded() {
            Some(self.as_unsettled())
        } else {
            self.placement.unsettled.clone()
        })
    }

    fn as_unsettled(&self) -> UnsettledTask {
        let is_interrupt = self.placement.is_interrupt.load(Ordering::Relaxed);
        UnsettledTask { id: self.run.task().id.clone(), is_interrupt }
    }

    fn record_with(&self, unsettled: Option<UnsettledTask>) -> ConversationRecord {
        ConversationRecord {
            context_id: self.delivery.checkpoint.context_id.clone(),
            session: self.conversation.locator().session,
            address: Some(self.address().id.clone()),
            placed_at: self.placement.placed_at,
            unsettled,
            is_claim: false,
        }
    }

    /// The record is committed with the run's next entry.
    fn note(&self, record: &ConversationRecord) -> Result<(), AgentError> {
        let mut stored = self.placement.stored.lock();
        if !self.placement.is_superseded && stored.as_ref() != Some(record) {
            self.run.note_conversation(ConversationUpdate::Set(Json::new(record)?));
            *stored = Some(record.clone());
        }
        Ok(())
    }
}

fn asks_in_data(pause: &TaskStatus) -> bool {
    let asked = Question::of(&Task { status: pause.clone(), ..Task::default() });
    pause.state == TaskState::InputRequired
        && asked.is_some_and(|asked| !asked.calls.is_empty() || !asked.data.is_empty())
}
