//! What callers, agents and webhooks saw, beside what is stored, and the promises that must hold
//! between them.

use std::collections::HashSet;

use a2ax_proto::{Artifact, ArtifactUpdate, Event, Part, StatusUpdate, Task, TaskState};

use super::{
    hubs::{FORWARDED, LOCAL},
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
        let Told { job, views, approvals } = &self.told;
        let ids: HashSet<_> = self.stored.iter().map(|(id, _)| id).collect();
        let Some((_, log)) = self.stored.first().filter(|_| views.iter().all(|view| ids.contains(&view.id))) else {
            return vec![Broken::AcknowledgedTaskMissing];
        };
        let endings: Vec<_> =
            log.iter().filter_map(Event::status).filter(|status| status.state.is_terminal()).collect();
        let ending = log.last().and_then(Event::status).filter(|last| endings == [*last]);
        let text: String = log.iter().filter_map(chunk).collect();
        let state = ending.map(|status| status.state);
        let reason = ending.and_then(|status| status.message.as_ref()).map(|said| said.text()).unwrap_or_default();
        let ended_views = || views.iter().filter(|view| view.status.state.is_terminal());
        let mut pushes = self.pushes.iter();

        let promises = [
            (Broken::TwoTasksForOneMessage, ids.len() == 1),
            (Broken::NotOneFinalState, ending.is_some() && ended_views().all(|view| Some(&view.status) == ending)),
            (
                Broken::EndedWithoutReason,
                match state {
                    Some(TaskState::Failed) if job.agent == LOCAL => reason.contains("while this task was running"),
                    // A forwarded task may fail only if its hub died in the act of sending.
                    Some(TaskState::Failed) => reason.contains("cannot know whether the agent got the message"),
                    Some(TaskState::Canceled) => job.plan == Plan::Cancel,
                    _ => matches!(state, None | Some(TaskState::Completed)),
                },
            ),
            (
                Broken::ChunkMissingOrDoubled,
                job.whole_answer().starts_with(&text)
                    && (state != Some(TaskState::Completed) || text == job.whole_answer())
                    && views.iter().all(|view| text.starts_with(&output(view)))
                    && ended_views().all(|view| output(view) == text),
            ),
            (Broken::RanTwice, self.runs.iter().all(|runs| *runs <= 1)),
            (Broken::ApprovalMiscounted, (self.runs[1].max(*approvals)..=1).contains(&self.audited_approvals)),
            // At least once and in order: there may be repeats in between.
            (Broken::PushMissing, log.iter().all(|event| pushes.any(|pushed| pushed == event))),
        ];
        promises.into_iter().filter(|(_, kept)| !kept).map(|(broken, _)| broken).collect()
    }
}

fn chunk(event: &Event) -> Option<String> {
    if let Event::Artifact(update) = event { Some(update.artifact.text()) } else { None }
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
    let job = Job { key: "k".into(), agent: FORWARDED, lines: 2, plan: Plan::Finish, copies: 1 };
    let told = Told { job, views: vec![Task { id: "t".into(), ..Task::default() }], approvals: 0 };
    History { told, stored: vec![("t".into(), log.clone())], runs: [1, 0], audited_approvals: 0, pushes: log }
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
        (changed(|history| history.pushes.swap(0, 1)), PushMissing),
    ] {
        assert_eq!(history.broken(), [expected], "{history:#?}");
    }
}
