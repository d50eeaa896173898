//! What callers, agents and webhooks saw, beside what is stored, and the promises that must hold
//! between them.

use std::{collections::HashSet, time::Instant};

use a2ax_proto::{Artifact, ArtifactUpdate, Event, Part, StatusUpdate, Task, TaskState, Timestamp};

use super::{
    hubs::{ATTEMPTS, FORWARDED, LOCAL, RETRIED},
    load::{Job, Plan},
};

/// What one caller was told.
#[derive(Clone, Debug)]
pub struct Told {
    pub job: Job,
    /// Each reply, and each stream folded into a task.
    pub views: Vec<Task>,
    /// How many approvals were acknowledged.
    pub approvals: usize,
    /// The message arrived between these two times.
    pub first_sent: Instant,
    pub acknowledged: Instant,
}

impl Told {
    pub fn nothing_of(job: Job) -> Self {
        Self { job, views: Vec::new(), approvals: 0, first_sent: Instant::now(), acknowledged: Instant::now() }
    }
}

/// All that is known about one job at the end.
#[derive(Clone, Debug)]
pub struct History {
    pub told: Told,
    /// The tasks that were stored for its message, as the events of their logs.
    pub stored: Vec<(String, Vec<Event>)>,
    /// How often an agent began on its message, and on its answer.
    pub runs: [usize; 2],
    pub audited_approvals: usize,
    /// How many of those the audit says that the agent did not take.
    pub undelivered_approvals: usize,
    pub pushes: Vec<Event>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Broken {
    AcknowledgedTaskMissing,
    TwoTasksForOneMessage,
    NotOneFinalState,
    EndedWithoutReason,
    ChunkMissingOrDoubled,
    RanTwice,
    ApprovalMiscounted,
    PushMissing,
}

impl History {
    pub fn broken(&self) -> Vec<Broken> {
        let Told { job, views, approvals, .. } = &self.told;
        let ids: HashSet<_> = self.stored.iter().map(|(id, _)| id).collect();
        let Some((_, log)) = self.stored.first().filter(|_| views.iter().all(|view| ids.contains(&view.id))) else {
            return vec![Broken::AcknowledgedTaskMissing];
        };
        let endings: Vec<_> =
            log.iter().filter_map(Event::status).filter(|status| status.state.is_terminal()).collect();
        let ending = log.last().and_then(Event::status).filter(|last| endings == [*last]);
        let text = fold(log);
        let attempts = if job.agent == RETRIED { ATTEMPTS } else { 1 };
        // A caller may have seen more of an attempt than the one that replaced it came to write.
        let seen_at_most = if attempts > 1 { job.whole_answer() } else { text.clone() };
        let state = ending.map(|status| status.state);
        let reason = ending.and_then(|status| status.message.as_ref()).map(|said| said.text()).unwrap_or_default();
        let ended_views = || views.iter().filter(|view| view.status.state.is_terminal());
        let delivered = self.audited_approvals.saturating_sub(self.undelivered_approvals);
        let mut pushes = self.pushes.iter();

        let promises = [
            (Broken::TwoTasksForOneMessage, ids.len() == 1),
            (Broken::NotOneFinalState, ending.is_some() && ended_views().all(|view| Some(&view.status) == ending)),
            (
                Broken::EndedWithoutReason,
                match state {
                    Some(TaskState::Failed) if job.agent != FORWARDED => reason.contains("while this task was running"),
                    // A forwarded task may fail only if a fault struck in the act of sending.
                    Some(TaskState::Failed) => reason.contains("cannot know whether the agent got the message"),
                    Some(TaskState::Canceled) => job.plan == Plan::Cancel,
                    _ => matches!(state, None | Some(TaskState::Completed)),
                },
            ),
            (
                Broken::ChunkMissingOrDoubled,
                job.whole_answer().starts_with(&text)
                    && (state != Some(TaskState::Completed) || text == job.whole_answer())
                    && views.iter().all(|view| seen_at_most.starts_with(&output(view)))
                    && ended_views().all(|view| output(view) == text),
            ),
            (Broken::RanTwice, self.runs.iter().all(|runs| *runs <= attempts)),
            (
                Broken::ApprovalMiscounted,
                *approvals <= self.audited_approvals && (self.runs[1]..=1).contains(&delivered),
            ),
            // At least once and in order: there may be repeats in between.
            (Broken::PushMissing, log.iter().all(|event| pushes.any(|pushed| pushed == event))),
        ];
        promises.into_iter().filter(|(_, kept)| !kept).map(|(broken, _)| broken).collect()
    }

    /// From the start of its first run to its end, by the clock that all hubs share here.
    fn turn(&self) -> Option<(Timestamp, Timestamp)> {
        let mut statuses = self.stored.first()?.1.iter().filter_map(Event::status);
        let start = statuses.find(|status| status.state == TaskState::Working)?;
        Some((start.timestamp?, statuses.next_back()?.timestamp?))
    }

    /// Whether the two are turns of one conversation that ran at once, or not in the order of their arrival.
    pub fn is_out_of_turn_with(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.told.job, &other.told.job);
        if ours.context.is_none()
            || (ours.agent, &ours.context) != (theirs.agent, &theirs.context)
            || ours.key == theirs.key
        {
            return false;
        }
        let (Some((start, end)), Some((other_start, other_end))) = (self.turn(), other.turn()) else { return false };
        let arrived_first = self.told.acknowledged < other.told.first_sent;
        other_start < end && (arrived_first || start < other_end)
    }

    pub fn was_queued(&self) -> bool {
        self.told.views.iter().any(|view| view.status.state == TaskState::Submitted)
    }
}

/// The text that a subscriber has after these chunks.
fn fold(log: &[Event]) -> String {
    let mut task = Task::default();
    for event in log {
        if let Event::Artifact(update) = event {
            task.id.clone_from(&update.task_id);
            task.apply(event.clone()).unwrap();
        }
    }
    output(&task)
}

fn output(task: &Task) -> String {
    task.artifacts.iter().map(Artifact::text).collect()
}

fn line(number: usize) -> Event {
    let artifact = Artifact::new("out", [Part::text(format!("k {number}\n"))]);
    Event::Artifact(ArtifactUpdate { artifact, append: number > 0, ..ArtifactUpdate::default() })
}

fn status(state: TaskState) -> Event {
    Event::Status(StatusUpdate { status: state.into(), ..StatusUpdate::default() })
}

/// A job of two lines with this log, of which the caller saw the start and the webhook all.
fn with_log(log: Vec<Event>) -> History {
    let views = vec![Task { id: "t".into(), ..Task::default() }];
    let told = Told { views, ..Told::nothing_of(Job::plain("k".into(), FORWARDED, 2)) };
    History {
        told,
        stored: vec![("t".into(), log.clone())],
        runs: [1, 0],
        audited_approvals: 0,
        undelivered_approvals: 0,
        pushes: log,
    }
}

#[test]
fn the_checker_notices_each_broken_promise() {
    use Broken::*;
    use TaskState::*;
    let good = with_log(vec![line(0), line(1), status(Completed)]);
    let changed = |change: fn(&mut History)| {
        let mut history = good.clone();
        change(&mut history);
        history
    };
    assert_eq!(good.broken(), []);
    for (history, expected) in [
        // The first two are what a replica without a fence writes when it wakes.
        (with_log(vec![line(0), status(Failed), line(1), status(Completed)]), NotOneFinalState),
        (with_log(vec![line(0), line(1), line(1), status(Completed)]), ChunkMissingOrDoubled),
        (with_log(vec![line(0), status(Completed)]), ChunkMissingOrDoubled),
        (with_log(vec![line(0), status(Working)]), NotOneFinalState),
        (with_log(vec![line(0), status(Failed)]), EndedWithoutReason),
        (changed(|history| history.stored.clear()), AcknowledgedTaskMissing),
        (changed(|history| history.stored.push(("u".into(), Vec::new()))), TwoTasksForOneMessage),
        (changed(|history| history.told.views[0].apply(line(1)).unwrap()), ChunkMissingOrDoubled),
        (changed(|history| history.runs[0] = 2), RanTwice),
        (changed(|history| history.told.approvals = 1), ApprovalMiscounted),
        (changed(|history| history.audited_approvals = 2), ApprovalMiscounted),
        (changed(|history| history.pushes.swap(0, 1)), PushMissing),
    ] {
        assert_eq!(history.broken(), [expected], "{history:#?}");
    }
}

#[test]
fn the_checker_notices_turns_that_overlap_or_change_places() {
    let epoch = Instant::now();
    let turn = |arrival: u64, start: i64, end: i64| {
        let at = |state: TaskState, second| {
            let mut update = StatusUpdate { status: state.into(), ..StatusUpdate::default() };
            update.status.timestamp = Timestamp::from_second(second).ok();
            Event::Status(update)
        };
        let mut history = with_log(vec![at(TaskState::Working, start), at(TaskState::Completed, end)]);
        history.told.job = Job { context: Some("chat".into()), ..Job::plain(arrival.to_string(), LOCAL, 0) };
        history.told.first_sent = epoch + std::time::Duration::from_secs(arrival);
        history.told.acknowledged = history.told.first_sent;
        history
    };
    assert!(!turn(0, 1, 2).is_out_of_turn_with(&turn(1, 2, 3)));
    assert!(!turn(1, 2, 3).is_out_of_turn_with(&turn(0, 1, 2)));
    assert!(turn(1, 1, 3).is_out_of_turn_with(&turn(0, 2, 4)));
    assert!(turn(0, 2, 3).is_out_of_turn_with(&turn(1, 1, 2)));
}
