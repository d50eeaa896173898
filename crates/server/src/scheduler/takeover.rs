//! Takes tasks that no run works on, abandoned or queued. It starts a run if their agent can go on with them,
//! and otherwise settles them.

use std::sync::Arc;

use a2ax_proto::{
    TaskState, Timestamp,
    approval::{AuditEntry, Verdict},
};
use a2ax_store::{Append, Appended, Entry, Error, Expect, Lease, Load, Seq, Snapshot, TaskKey, Waiting};
use futures_util::{StreamExt, stream};

use super::{
    Claim, Slot, launch,
    requeue::{backoff, has_attempts_left},
    starts_runs,
    ticket::{Passage, Ticket, conversation},
};
use crate::{
    agents::HostedAgent,
    budget::Reservation,
    outcome::status,
    run::{Origin, stamped},
    server::Core,
};

const ADOPT_AT_ONCE: usize = 64;
const ABANDONED_PAGE: usize = 16 * ADOPT_AT_ONCE;

/// A task that this server is about to take, with all that a run on it needs.
pub(super) struct Candidate {
    pub hosted: Arc<HostedAgent>,
    pub key: TaskKey,
    pub task: Snapshot,
    pub ticket: Ticket,
    pub slot: Slot,
    pub memory: Reservation,
    /// Since when it has been in the queue, if it comes from there.
    pub queued_at: Option<Timestamp>,
}

/// Takes over every task whose lease has outlived its holder.
pub(super) async fn adopt_abandoned(core: &Arc<Core>) -> Result<(), Error> {
    while starts_runs(core) {
        let abandoned = core.store.abandoned(ABANDONED_PAGE).await?;
        let adoptions = stream::iter(abandoned).map(|(key, seq)| adopt(core.clone(), key, seq));
        // Errors are collected, so that one unreadable task does not block the others.
        let results: Vec<_> = adoptions.buffer_unordered(ADOPT_AT_ONCE).collect().await;
        let made_progress = results.iter().any(|result| matches!(result, Ok(true)));
        if !made_progress {
            return results.into_iter().find_map(Result::err).map_or(Ok(()), Err);
        }
    }
    Ok(())
}

/// Takes over a task whose log ends at entry `seq`. False if someone else wrote to it first.
async fn adopt(core: Arc<Core>, key: TaskKey, seq: Seq) -> Result<bool, Error> {
    let ticket = Ticket::load(&core, &key).await?;
    let Some((hosted, memory)) = means_for(&core, &key).await? else { return hand_on(&core, key, seq, ticket).await };
    let Some(task) = core.store.load(&key).await?.filter(|task| task.seq == seq) else { return Ok(false) };
    let slot = core.scheduler.slots.force_take(&hosted, &key.scope.caller);
    let ticket = ticket.for_input_of(&task);
    recover(&core, Candidate { hosted, key, task, ticket, slot, memory, queued_at: None }).await
}

/// A task's agent and the memory for its run, if this server has both.
async fn means_for(core: &Core, key: &TaskKey) -> Result<Option<(Arc<HostedAgent>, Reservation)>, Error> {
    let Some(hosted) = core.agents.get(&key.scope.agent) else { return Ok(None) };
    let task_bytes = task_bytes(core, key).await?;
    Ok(core.quotas.try_reserve_run(&key.scope.caller, task_bytes).ok().map(|memory| (hosted, memory)))
}

/// A task's size, without reading it.
pub(super) async fn task_bytes(core: &Core, key: &TaskKey) -> Result<usize, Error> {
    match core.store.load_shared(key, Load { max_bytes: 0, ..Load::default() }).await {
        Err(Error::Exceeds { bytes }) => Ok(bytes),
        loaded => Ok(loaded?.map_or(0, |task| task.size)),
    }
}

/// Puts an abandoned task in the queue as it is, for a server that has its agent and the memory. Callers see no change.
async fn hand_on(core: &Core, key: TaskKey, seq: Seq, mut ticket: Ticket) -> Result<bool, Error> {
    ticket.is_abandoned = true;
    let turn = ticket.turn(&key.scope, 0);
    let mut append = Append::new(key, Expect::At(seq), [Entry::Adopted], Lease::Queue);
    append.turn = Some(turn);
    commit(core, append).await
}

/// Starts a run on a paused task that has none. False if that is not possible.
pub(crate) async fn resume_paused(core: &Arc<Core>, key: &TaskKey) -> Result<bool, Error> {
    let agent_resumes = core.agents.get(&key.scope.agent).is_some_and(|hosted| hosted.options.resumes);
    if !agent_resumes || !core.lifecycle.is_ready() {
        return Ok(false);
    }
    let Some((hosted, memory)) = means_for(core, key).await? else { return Ok(false) };
    let Some(task) = core.store.load(key).await?.filter(Snapshot::is_at_rest) else { return Ok(false) };
    let slot = core.scheduler.slots.force_take(&hosted, &key.scope.caller);
    let candidate =
        Candidate { hosted, key: key.clone(), task, ticket: Ticket::default(), slot, memory, queued_at: None };
    run(core, candidate, Origin::Takeover).await
}

/// Goes on with a task whose turn has come. False if someone else wrote to it first.
pub(super) async fn take_from_queue(core: &Arc<Core>, candidate: Candidate) -> Result<bool, Error> {
    if candidate.ticket.is_abandoned {
        return recover(core, candidate).await;
    }
    let origin = if candidate.ticket.unstarted.is_some() { candidate.ticket.origin() } else { Origin::Takeover };
    run(core, candidate, origin).await
}

/// Resumes, queues or settles a task whose run was cut off.
async fn recover(core: &Arc<Core>, candidate: Candidate) -> Result<bool, Error> {
    let Candidate { hosted, key, task, ticket, .. } = &candidate;
    if hosted.options.resumes {
        return run(core, candidate, Origin::Takeover).await;
    }
    if is_waiting_for_authorization(task) || !has_attempts_left(hosted, ticket.earlier_attempts) {
        let reason = "the server stopped while this task was running, and this agent cannot resume it";
        let mut failing = settlement(key, task, reason);
        failing.audit = answer_in_doubt(hosted, task, ticket).map(Box::new);
        return commit(core, failing).await;
    }
    let next = ticket.clone().for_next_attempt();
    let mut turn = next.turn(&key.scope, input_bytes(task));
    turn.conversation = conversation(core, hosted, &key.scope, &task.task.context_id);
    turn.due = core.scheduler.clock.after(backoff(next.earlier_attempts));
    let submitted = status_entry(task, TaskState::Submitted, None);
    let mut append = Append::new(key.clone(), Expect::At(task.seq), [submitted], Lease::Queue);
    append.turn = Some(turn);
    commit(core, append).await
}

async fn run(core: &Arc<Core>, candidate: Candidate, origin: Origin) -> Result<bool, Error> {
    let Candidate { hosted, key, mut task, ticket, slot, memory, queued_at } = candidate;
    let Some(input) = task.input.clone() else {
        return commit(core, settlement(&key, &task, "this task has no message to work on")).await;
    };
    let is_submitted = task.task.status.state == TaskState::Submitted;
    let is_rewound = ticket.rewind(&mut task.task);
    // An agent that may yet refuse the message or give it back is not shown as working on it.
    let is_working = is_submitted && !(is_rewound && hosted.options.replies);
    let entry = if is_working { status_entry(&task, TaskState::Working, None) } else { Entry::Adopted };
    let Ticket { digest, earlier_attempts, given_back, .. } = ticket;
    let claim = Claim {
        core: core.clone(),
        hosted,
        caller: ticket.caller(&key.scope),
        input,
        origin,
        passage: Passage {
            input_bytes: input_bytes(&task),
            digest,
            earlier_attempts,
            given_back,
            queued_at,
            is_rewound,
        },
        append: Append::new(key, Expect::At(task.seq), [entry], Lease::Hold),
        before: task.into(),
        memory,
    };
    let appended = launch(claim, Some(slot)).await.unwrap_or(Ok(Appended::Conflict))?;
    Ok(matches!(appended, Appended::Committed { .. }))
}

/// Settles a queued task whose agent no server has served for a long time.
pub(super) async fn fail_unserved(core: &Core, waiting: &Waiting) -> Result<(), Error> {
    let outline = Load { artifacts: false, ..Load::default() };
    let Some(task) = core.store.load_shared(&waiting.task, outline).await? else { return Ok(()) };
    if task.seq == waiting.seq {
        commit(core, settlement(&waiting.task, &task, "this task's agent is no longer served")).await?;
    }
    Ok(())
}

/// The write that ends the run of a task with which no agent can go on.
fn settlement(key: &TaskKey, task: &Snapshot, reason: &str) -> Append {
    let releasing = |entry| Append::new(key.clone(), Expect::At(task.seq), [entry], Lease::Release);
    // The pause stays, so that the caller can still answer.
    if is_waiting_for_authorization(task) {
        return releasing(Entry::WaitEnded);
    }
    releasing(status_entry(task, TaskState::Failed, Some(reason)))
}

/// What the audit says if a run was cut off before its agent had taken an answer.
fn answer_in_doubt(hosted: &HostedAgent, task: &Snapshot, ticket: &Ticket) -> Option<AuditEntry> {
    let rules = hosted.host.rules.as_ref()?;
    let mut paused = task.task.clone();
    let is_untaken = task.is_undecided() || ticket.rewind(&mut paused);
    if !is_untaken {
        return None;
    }
    let approval = rules.approval(&paused)?;
    let why = "the server stopped before the agent confirmed the answer".to_owned();
    Some(approval.audit_entry(Verdict::ResumeUnknown, None, Some(why), Timestamp::now()))
}

fn is_waiting_for_authorization(task: &Snapshot) -> bool {
    task.task.status.state.is_paused() && !task.is_undecided()
}

fn status_entry(task: &Snapshot, state: TaskState, reason: Option<&str>) -> Entry {
    stamped(Entry::Status(status(state, reason.map(Into::into))), &task.task.id, &task.task.context_id)
}

fn input_bytes(task: &Snapshot) -> usize {
    task.input.clone().map_or(0, |input| Entry::Input(input).size())
}

async fn commit(core: &Core, append: Append) -> Result<bool, Error> {
    Ok(matches!(core.append(append).await?, Appended::Committed { .. }))
}
