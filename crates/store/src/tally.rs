//! Folds a task's log into where its time went and what it used. Pure.

use std::time::Duration;

use a2ax_proto::{
    Message, StatusUpdate, TaskState, Timestamp,
    reading::{Purpose, TokenMeter, Tokens},
};

use crate::{Entry, TraceContext};

/// What a task does during a [`Period`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// It waits for a slot, or for its next attempt.
    Queued,
    /// Its agent works on it.
    Running,
    /// It is paused, and waits for a person.
    Waiting,
}

/// A stretch of a task's life. Each begins where the one before it ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period {
    /// What the task did.
    pub activity: Activity,
    /// When it began.
    pub start: Timestamp,
    /// `None` while it goes on.
    pub end: Option<Timestamp>,
}

/// The figures of a task that has ended, or of a direct reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TaskFigures {
    /// When it ended.
    pub ended: Timestamp,
    /// All its time in the queue.
    pub queue_wait: Duration,
    /// From its arrival to its first text, without its pauses.
    pub first_text: Option<Duration>,
    /// From its arrival to its end, without its pauses.
    pub duration: Duration,
    /// What its agent has reported.
    pub tokens: Option<Tokens>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum FirstText {
    #[default]
    NotYet,
    /// The time is `None` in a log that does not record it.
    Came(Option<Timestamp>),
}

/// Reads a log from its first entry on.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    periods: Vec<Period>,
    /// When a message arrived that the agent has yet to take.
    arrival: Option<Timestamp>,
    first_text: FirstText,
    tokens: TokenMeter,
    trace: Option<Box<TraceContext>>,
}

impl Tally {
    /// For the task with this id, which holds the time of its first message.
    pub fn new(task_id: &str) -> Self {
        Self { arrival: time_in(task_id), ..Self::default() }
    }

    /// Folds in the next entry.
    pub fn apply(&mut self, entry: &Entry) {
        match entry {
            Entry::Input(input) => {
                self.arrival = input.received.or(self.arrival);
                self.trace.clone_from(&input.trace);
                self.tokens.begin_turn();
            }
            Entry::Refused(_) => self.arrival = None,
            Entry::Status(update) => {
                self.tokens.read_status(update);
                self.apply_status(update, entry.run_start());
            }
            Entry::Artifact(chunk) => {
                self.tokens.read_chunk(chunk);
                if self.first_text == FirstText::NotYet && chunk.artifact.has_content() {
                    self.first_text = FirstText::Came(entry.time());
                }
            }
            Entry::Replied(reply) => {
                self.tokens.read_message(reply);
                if let (Some(arrival), Some(at)) = (self.arrival.take(), entry.time()) {
                    self.enter(Activity::Running, arrival);
                    self.first_text = FirstText::Came(Some(at));
                    self.end_period(at);
                }
            }
            Entry::Checkpoint(_) | Entry::Waiting | Entry::WaitEnded | Entry::Adopted => {}
        }
    }

    fn apply_status(&mut self, update: &StatusUpdate, run_start: Option<Timestamp>) {
        let state = update.status.state;
        let Some(at) = update.status.timestamp else { return };
        let is_queued = state == TaskState::Submitted;
        if let Some(began) = self.arrival.take().or(run_start) {
            self.enter(if is_queued { Activity::Queued } else { Activity::Running }, began);
        }
        if self.first_text == FirstText::NotYet
            && update.status.message.as_ref().is_some_and(|said| is_text(said, state))
        {
            self.first_text = FirstText::Came(Some(at));
        }
        if state.is_terminal() {
            if self.periods.is_empty() {
                self.enter(Activity::Running, at);
            }
            self.end_period(at);
        } else if state.is_paused() {
            self.enter(Activity::Waiting, at);
        } else {
            self.enter(if is_queued { Activity::Queued } else { Activity::Running }, at);
        }
    }

    fn enter(&mut self, activity: Activity, at: Timestamp) {
        if self.periods.last().is_none_or(|current| current.activity != activity) {
            let start = self.end_period(at);
            self.periods.push(Period { activity, start, end: None });
        }
    }

    /// Ends the current period, but not before its start: replicas' clocks differ. Gives that end.
    fn end_period(&mut self, at: Timestamp) -> Timestamp {
        match self.periods.last_mut() {
            Some(current) => *current.end.insert(at.max(current.start)),
            None => at,
        }
    }

    /// Where its time went, oldest first.
    pub fn periods(&self) -> &[Period] {
        &self.periods
    }

    /// When the agent first gave output, a token of its answer or a question in words.
    pub fn first_text_at(&self) -> Option<Timestamp> {
        match self.first_text {
            FirstText::Came(at) => at,
            FirstText::NotYet => None,
        }
    }

    /// The tokens that the agent has reported so far.
    pub fn tokens(&self) -> Option<Tokens> {
        self.tokens.total()
    }

    /// The trace that the task belongs to.
    pub fn trace(&self) -> Option<&TraceContext> {
        self.trace.as_deref()
    }

    /// Its figures, once it has ended.
    pub fn figures(&self) -> Option<TaskFigures> {
        let ended = self.periods.last()?.end?;
        let busy_until = |until| self.time_in(Activity::Queued, until) + self.time_in(Activity::Running, until);
        Some(TaskFigures {
            ended,
            queue_wait: self.time_in(Activity::Queued, ended),
            first_text: self.first_text_at().map(busy_until),
            duration: busy_until(ended),
            tokens: self.tokens(),
        })
    }

    fn time_in(&self, activity: Activity, until: Timestamp) -> Duration {
        let length = |period: &Period| {
            let end = period.end.map_or(until, |end| end.min(until));
            Duration::try_from(end.duration_since(period.start)).unwrap_or_default()
        };
        self.periods.iter().filter(|period| period.activity == activity).map(length).sum()
    }
}

/// Whether a status's message is what the caller waits for, and not a progress note, a thought or a failure's reason.
fn is_text(message: &Message, state: TaskState) -> bool {
    if state == TaskState::Completed || state.is_paused() {
        return message.parts.iter().any(|part| message.purpose_of(part) == Purpose::Content && part.words().is_some());
    }
    !state.is_terminal() && message.looks_like_a_token()
}

/// A server's task ids are version 7 UUIDs, whose first twelve digits are milliseconds since the Unix epoch.
pub(crate) fn time_in(task_id: &str) -> Option<Timestamp> {
    let [high, low, version, _, _] = task_id.split('-').collect::<Vec<_>>()[..] else { return None };
    if !version.starts_with('7') {
        return None;
    }
    Timestamp::from_millisecond(i64::from_str_radix(&format!("{high}{low}"), 16).ok()?).ok()
}

#[cfg(test)]
mod tests {
    use a2ax_proto::{Artifact, ArtifactUpdate, Part, ProtocolError, TaskState::*, TaskStatus};

    use super::{Activity::*, *};
    use crate::Input;

    /// Made 1,000 milliseconds after the epoch.
    const ID: &str = "00000000-03e8-7000-8000-000000000000";

    /// So many milliseconds after the task's first message.
    fn at(millis: i64) -> Timestamp {
        Timestamp::from_millisecond(1000 + millis).unwrap()
    }

    fn saying(state: TaskState, millis: i64, text: Option<&str>) -> Entry {
        let status = TaskStatus { timestamp: Some(at(millis)), message: text.map(Message::agent), ..state.into() };
        Entry::Status(StatusUpdate { status, ..StatusUpdate::default() })
    }

    fn status(state: TaskState, millis: i64) -> Entry {
        saying(state, millis, None)
    }

    fn answer(millis: i64) -> Entry {
        Entry::Input(Input { received: Some(at(millis)), ..Input::default() }.into())
    }

    fn chunk() -> Entry {
        Entry::Artifact(ArtifactUpdate { artifact: Artifact::new("a", [Part::text("hi")]), ..Default::default() })
    }

    fn marked(mut entry: Entry, millis: i64) -> Entry {
        entry.mark_time(at(millis));
        entry
    }

    fn tally(log: Vec<Entry>) -> Tally {
        let mut tally = Tally::new(ID);
        for entry in [Entry::Input(Default::default())].iter().chain(&log) {
            tally.apply(entry);
        }
        tally
    }

    #[test]
    fn a_log_gives_the_queue_wait_the_time_to_first_text_and_the_duration() {
        let refused = Entry::Refused(ProtocolError::invalid_params("no"));
        let cases = [
            (
                "output",
                vec![status(Working, 1), marked(chunk(), 30), chunk(), status(Completed, 50)],
                (0, Some(30), 50),
            ),
            ("a direct reply", vec![marked(Entry::Replied(Message::agent("hi")), 7)], (0, Some(7), 7)),
            ("the queue", vec![status(Submitted, 1), status(Working, 40), status(Failed, 50)], (40, None, 50)),
            (
                "an agent that is slow to name its task",
                vec![status(Submitted, 1), Entry::Adopted, marked(saying(Completed, 90, Some("Done")), 40)],
                (40, Some(90), 90),
            ),
            ("a cancel in the queue", vec![status(Submitted, 1), status(Canceled, 9)], (9, None, 9)),
            (
                "a second attempt",
                vec![status(Working, 0), status(Submitted, 5), status(Working, 25), status(Completed, 30)],
                (20, None, 30),
            ),
            (
                "a pause, and an answer that is refused",
                vec![
                    status(InputRequired, 10),
                    answer(100),
                    refused,
                    answer(500),
                    status(Working, 510),
                    marked(chunk(), 520),
                    status(Completed, 530),
                ],
                (0, Some(30), 40),
            ),
            (
                "a note and then a token",
                vec![saying(Working, 1, Some("Reading")), saying(Working, 8, Some("The ")), status(Completed, 9)],
                (0, Some(8), 9),
            ),
            ("a failure's reason", vec![saying(Failed, 4, Some("No disk"))], (0, None, 4)),
            ("an older log", vec![status(Working, 1), chunk(), saying(Completed, 9, Some("Done"))], (0, None, 9)),
            (
                "a clock that is behind",
                vec![status(Submitted, 1), status(Working, 9), status(Completed, 3)],
                (9, None, 9),
            ),
        ];
        for (name, log, expected) in cases {
            let figures = tally(log).figures().unwrap();
            let first_text = figures.first_text.map(|took| took.as_millis());
            assert_eq!((figures.queue_wait.as_millis(), first_text, figures.duration.as_millis()), expected, "{name}");
        }
    }

    #[test]
    fn an_unfinished_task_has_an_open_period_and_no_figures() {
        let tally = tally(vec![status(Submitted, 1), status(Working, 5), status(Working, 6), status(AuthRequired, 8)]);
        let period = |activity, start, end: Option<i64>| Period { activity, start: at(start), end: end.map(at) };
        assert_eq!(
            tally.periods(),
            [period(Queued, 0, Some(5)), period(Running, 5, Some(8)), period(Waiting, 8, None)]
        );
        assert_eq!(tally.figures(), None);
    }
}
