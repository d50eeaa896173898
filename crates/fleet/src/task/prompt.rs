//! Opens one prompt for each pause of a task, asks the policy about it, and closes it when the task moves on.

use std::{sync::Arc, time::Duration};

use a2ax_client::rt::Instant;
use a2ax_proto::{Task, Timestamp};

use super::{actor::TaskActor, mailbox::WaitState};
use crate::{
    Approval, Error, Pause,
    approvals::{
        Audited,
        reconcile::{Change, Seen, Transition, confirmed, deadline, reconcile},
    },
    ledger::LedgerFuture,
};

/// Another process may decide a prompt without the task changing, so an open one is read this often.
const REVIEW_EVERY: Duration = Duration::from_secs(15);

impl TaskActor {
    /// Makes sure that the ledger has a record of the pause that the task is in.
    pub(super) async fn on_pause(&mut self, seen: Seen) -> Result<(), Error> {
        self.note_question_artifact();
        let task = self.outline();
        // The policy is asked once, even if the compare-and-set has to be repeated.
        let mut earlier_try = None;
        loop {
            let known = self.read_approval().await?;
            let Change::Open { closing } = reconcile(known.as_ref(), &task, seen, Timestamp::now()) else {
                let Some(known) = known else { return Ok(()) };
                Box::pin(self.take_up(&known, &task)).await;
                return self.refresh_approval(known, &task).await;
            };
            if self.shared.broker.is_outdated(&self.agent.name, &task, seen).await? {
                return Ok(());
            }
            if earlier_try.is_none() {
                earlier_try = self.decide(&task).await;
            }
            let Some(mut decided) = earlier_try.take() else { return Ok(()) };
            decided.record.updated_at = Timestamp::now();
            let old = known.as_ref().map(|record| Audited { record, line: closing });
            let new = Audited { record: &decided.record, line: decided.audit_line() };
            if self.shared.broker.replace(old, Some(new)).await? {
                return self.carry_out(decided, &task).await;
            }
            earlier_try = Some(decided);
        }
    }

    /// Reads the record again, since it may have expired or been decided elsewhere.
    pub(super) async fn review(&mut self) -> Result<(), Error> {
        let record = self.read_approval().await?;
        let task = self.outline();
        match record {
            Some(record) if task.status.state.is_paused() && !self.is_in_turn() => {
                self.refresh_approval(record, &task).await
            }
            _ => {
                self.keep_alive.open_prompt = false;
                Ok(())
            }
        }
    }

    /// Advances the record if it is confirmed or overdue, shows it to the handles, and sets the
    /// alarm for the next review.
    pub(super) async fn refresh_approval(&mut self, record: Approval, task: &Task) -> Result<(), Error> {
        let broker = &self.shared.broker;
        let advanced = match confirmed(&record, task) {
            Some(Transition { state, line }) => broker.advance(&record, state, line).await?,
            None => broker.advance_if_overdue(&record).await?,
        };
        let record = advanced.unwrap_or(record);
        let is_open = record.state.is_open();
        self.alarm = is_open.then(|| Instant::now() + time_to_next_review(&record));
        self.keep_alive.open_prompt = is_open;
        self.keep_alive.until_settled = false;
        self.undelivered.take_if(|undelivered| !undelivered.is_for(&record));
        if let Some(undelivered) = &self.undelivered {
            // The policy has answered, so the handles wait on.
            self.alarm = self.alarm.min(Some(undelivered.next_try));
            self.wait_state.send_replace(WaitState::Running);
            return Ok(());
        }
        self.wait_state.send_replace(WaitState::Paused(Arc::new(record)));
        Ok(())
    }

    /// Removes the record of a pause that the task has left.
    pub(super) async fn close_prompt(&mut self, seen: Seen) -> Result<(), Error> {
        while let Some(record) = self.read_approval().await? {
            let task = self.outline();
            if self.shared.broker.reconcile(&self.agent.name, Some(&record), &task, seen).await? {
                break;
            }
        }
        self.keep_alive.open_prompt = false;
        Ok(())
    }

    /// The ledger's record of the task's latest pause.
    pub(super) fn read_approval(&self) -> LedgerFuture<'_, Option<Approval>> {
        self.shared.broker.ledger.approval_of(&self.agent.name, &self.task_id)
    }

    /// The task without its output, and without any patch.
    pub(super) fn outline(&self) -> Task {
        let outline = self.slot.read(|entry| {
            let mut task = entry.outline().task;
            if let Some((artifact, revision)) = entry.question_artifact() {
                // langgraph-api 0.16 sends its question only in a stream. If someone else answered, the
                // cache has the artifact of the last pause, which must not pass for that of this one.
                let pause = Pause::of(&task);
                let is_stale =
                    self.asked_in.as_ref().is_some_and(|(seen, at)| *seen == revision && !at.matches(&pause));
                if !is_stale {
                    task.artifacts.push(artifact.clone());
                }
            }
            task
        });
        outline.unwrap_or_default()
    }

    /// Ties an artifact that holds a question to the pause in which it is first seen.
    fn note_question_artifact(&mut self) {
        let latest = self.slot.read(|entry| Some((entry.question_artifact()?.1, Pause::of(&entry.task)))).flatten();
        if let Some((revision, pause)) = latest
            && self.asked_in.as_ref().is_none_or(|(seen, _)| *seen != revision)
        {
            self.asked_in = Some((revision, pause));
        }
    }
}

fn time_to_next_review(record: &Approval) -> Duration {
    let Some(deadline) = deadline(record) else { return REVIEW_EVERY };
    let time_left = Duration::try_from(Timestamp::now().duration_until(deadline)).unwrap_or_default();
    time_left.min(REVIEW_EVERY)
}
