//! Commits a message that has just arrived: with its run if a slot is free, and otherwise into the queue.

use std::sync::Arc;

use a2ax_proto::{ProtocolError, TaskState, Timestamp, approval::AuditEntry};
use a2ax_store::{Append, Appended, Dedupe, Entry, Expect, IdempotencyKey, Input, Lease, Snapshot, Turn, Webhook};

use super::{
    Claim, Slot,
    admission::admit,
    launch,
    slots::{Bound, NoSlot},
    starts_runs,
    ticket::{Passage, Rewind, Ticket, conversation, takes_turns},
};
use crate::{
    Call,
    budget::Reservation,
    calls::{shutting_down, store_failure},
    outcome::status,
    quota::rate_limited,
    run::{Checks, Origin, stamped},
};

/// A message that has passed its checks, with all that is committed in the same write.
pub(crate) struct Arrival {
    pub input: Arc<Input>,
    pub input_bytes: usize,
    /// Its task so far.
    pub before: Arc<Snapshot>,
    pub origin: Origin,
    pub key: Option<IdempotencyKey>,
    pub webhook: Option<Box<Webhook>>,
    pub audit: Option<Box<AuditEntry>>,
}

/// The outcome of an arrival's write, and the entries in it.
pub(crate) type Committed = (Appended, Arc<[Entry]>);

/// Why a message cannot start now.
struct MustWait {
    /// The limit that is reached, if it is one.
    bound: Option<Bound>,
    /// What the caller gets from a server without a queue.
    refusal: ProtocolError,
}

pub(crate) async fn arrive(call: &Call, arrival: Arrival) -> Result<Committed, ProtocolError> {
    let checks = Checks::of(&call.core, &call.hosted, &arrival.origin, arrival.is_answer());
    // Before the check, or a drain that began just after it could end without waiting for this run.
    let starting = call.core.lifecycle.runs.token();
    let reserved = reserve(call, &arrival).map(|means| (means, starting));
    match reserved {
        Ok(((slot, memory), _starting)) => {
            // The first status shows the task to its caller, so it must wait if the message may yet be refused.
            let state = (!call.hosted.options.replies && !checks.any()).then_some(TaskState::Working);
            let claim = arrival.into_claim(call, state, memory);
            start(claim, Some(slot)).await
        }
        Err(must_wait) if call.limits().queued == 0 => Err(must_wait.refusal),
        Err(must_wait) => Box::pin(enqueue(call, arrival, checks, must_wait.bound)).await,
    }
}

fn reserve(call: &Call, arrival: &Arrival) -> Result<(Slot, Reservation), MustWait> {
    let core = &call.core;
    if !starts_runs(core) {
        return Err(MustWait { bound: None, refusal: shutting_down().with_nothing_ran() });
    }
    let caller = &call.scope.caller;
    let memory = core.quotas.try_reserve_run(caller, arrival.before.size + arrival.input_bytes);
    let memory = memory.map_err(|refusal| MustWait { bound: Some(Bound::Memory(caller.clone())), refusal })?;
    let behind_earlier_work = || MustWait { bound: None, refusal: rate_limited("earlier work is waiting".into()) };
    // Smaller messages would otherwise take the memory as it becomes free, and a large one would never start.
    if memory.amount() > 0 && core.scheduler.slots.is_memory_wanted(caller) {
        return Err(behind_earlier_work());
    }
    // A message that is sure to run must not get the slot that is granted to duplicates.
    let as_duplicate = arrival.key.filter(|key| key.since < Timestamp::MAX).map(|key| key.digest);
    match core.scheduler.slots.try_take(&core.limits, &call.hosted, caller, as_duplicate) {
        Ok(slot) => Ok((slot, memory)),
        Err(NoSlot::Full(full)) => Err(MustWait { refusal: full.refusal(), bound: Some(full.bound) }),
        Err(NoSlot::Wanted) => Err(behind_earlier_work()),
    }
}

fn start(claim: Claim, slot: Option<Slot>) -> impl Future<Output = Result<Committed, ProtocolError>> {
    let entries = claim.append.entries.clone();
    let committed = launch(claim, slot);
    async { Ok((committed.await.map_err(|_| shutting_down())?.map_err(store_failure)?, entries)) }
}

async fn enqueue(
    call: &Call,
    mut arrival: Arrival,
    checks: Checks,
    bound: Option<Bound>,
) -> Result<Committed, ProtocolError> {
    let turn = arrival.turn(call);
    let admitted = admit(&call.core, &call.scope, &turn).await?;
    if checks.context {
        // The host's rules are asked now, as for any message, by a run that then queues it.
        drop(admitted);
        return start(arrival.into_claim(call, None, Reservation::default()), None).await;
    }
    let mut append = arrival.append(call, Some(TaskState::Submitted), Lease::Queue);
    append.turn = Some(turn);
    let entries = append.entries.clone();
    let appended = call.core.append(append).await.map_err(store_failure)?;
    match bound {
        Some(bound) => call.core.scheduler.slots.want(bound),
        None => call.core.scheduler.slots.owe(&call.scope.agent),
    }
    call.core.scheduler.has_queued();
    Ok((appended, entries))
}

impl Arrival {
    fn is_answer(&self) -> bool {
        self.before.is_visible()
    }

    fn turn(&self, call: &Call) -> Box<Turn> {
        let task = &self.before.task;
        let message_id = &self.input.message.message_id;
        let mut ticket = Ticket::new(message_id, call.caller.principal(), &self.origin, Some(Rewind::to(task)));
        ticket.digest = self.key.map(|key| key.digest);
        let mut turn = ticket.turn(&call.scope, self.input_bytes);
        turn.conversation = conversation(&call.core, &call.hosted, &call.scope, &task.context_id);
        turn
    }

    /// The one write that holds the message, its idempotency key, its webhook and its audit entry.
    fn append(&mut self, call: &Call, state: Option<TaskState>, lease: Lease) -> Append {
        let task = &self.before.task;
        let input = Entry::Input(self.input.clone());
        let entries: Arc<[Entry]> = match state {
            Some(state) => [input, stamped(Entry::Status(status(state, None)), &task.id, &task.context_id)].into(),
            None => [input].into(),
        };
        let expect = if self.is_answer() {
            Expect::At(self.before.seq)
        } else {
            Expect::New { context_id: task.context_id.clone() }
        };
        let mut append = Append::new(call.scope.task(&*task.id), expect, entries, lease);
        append.dedupe = self.key.map(Dedupe::Remember);
        append.webhook = self.webhook.take();
        append.audit = self.audit.take();
        append.conversation = crate::calls::record_of_context(call);
        append
    }

    fn into_claim(mut self, call: &Call, state: Option<TaskState>, memory: Reservation) -> Claim {
        let mut append = self.append(call, state, Lease::Hold);
        if takes_turns(&call.core, &call.hosted) {
            append.turn = Some(self.turn(call));
        }
        Claim {
            core: call.core.clone(),
            hosted: call.hosted.clone(),
            caller: call.caller.principal().clone(),
            input: self.input,
            before: self.before,
            origin: self.origin,
            passage: Passage {
                input_bytes: self.input_bytes,
                digest: self.key.map(|key| key.digest),
                ..Passage::default()
            },
            append,
            memory,
        }
    }
}
