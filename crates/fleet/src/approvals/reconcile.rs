//! Decides what must happen to the ledger's record of a task's pause.
//!
//! Everything here is pure: the caller passes the time in, and writes the result with a
//! compare-and-set. A task's actor and the [`Journal`](crate::Journal) both use it, so they agree on
//! whether a pause is still the same one.

use std::time::Duration;

use a2ax_proto::{Artifact, Task, Timestamp};

use super::AuditLine;
use crate::{Approval, ApprovalState, Pause, Verdict};

/// The reason that is given for a prompt that has expired.
pub(crate) const EXPIRED: &str = "nobody decided in time";

/// After this long, the process that was sending an answer is taken to have died.
const RESUME_TAKES_AT_MOST: Duration = Duration::from_secs(60);
/// How far one process's view of a task may lag behind another's. If a record still seems newer
/// than the task after this long, the agent's clocks disagree.
const VIEW_LAGS_AT_MOST: Duration = Duration::from_secs(30);

/// The occasion on which a task was seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Seen {
    /// It was read or watched. A pause may be one that has already been answered.
    Read,
    /// A turn has just ended. A pause is a new one, even if it looks like the one that was answered.
    AfterTurn,
    /// An answer is about to go to the pause that it shows, so a record of any other is replaced.
    BeforeAnswer,
    /// It will not be seen again, for this reason.
    Gone(&'static str),
}

/// What to do with a task's record. `closing` is the audit's last line about the old record, if it needs one.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Change {
    /// The record, or the lack of one, is right.
    Keep,
    /// The task is in a new pause, which needs a record in place of any old one.
    Open { closing: Option<AuditLine<'static>> },
    /// The task has left the pause that the record is for.
    Remove { closing: Option<AuditLine<'static>> },
}

/// A move of one record to another state.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Transition {
    pub state: ApprovalState,
    pub line: Option<AuditLine<'static>>,
}

/// Compares the ledger's record with the task as it was seen.
pub(crate) fn reconcile(record: Option<&Approval>, task: &Task, seen: Seen, now: Timestamp) -> Change {
    let question = if matches!(seen, Seen::Gone(_)) { None } else { task.question() };
    let Some(record) = record else {
        return if question.is_some() { Change::Open { closing: None } } else { Change::Keep };
    };
    let pause = Pause::of(task);
    match question {
        Some(question) if is_same_or_later_pause(record, task, &question, seen, now) => Change::Keep,
        Some(_) => Change::Open { closing: closing_audit_line(record, task, "the task asked something else") },
        None if is_later_pause(record, &pause, now) && !task.status.state.is_terminal() => Change::Keep,
        None => {
            let why = if let Seen::Gone(why) = seen { why } else { "the task went on without it" };
            Change::Remove { closing: closing_audit_line(record, task, why) }
        }
    }
}

fn is_same_or_later_pause(record: &Approval, task: &Task, question: &str, seen: Seen, now: Timestamp) -> bool {
    let pause = &Pause::of(task);
    if seen == Seen::BeforeAnswer {
        return record.pause.matches(pause);
    }
    // A pause with neither a time nor a message id cannot show that it is the one that was answered.
    let may_be_new = seen == Seen::AfterTurn || !record.pause.is_distinct();
    let is_asked_again = record.state == ApprovalState::Answered && may_be_new;
    // 0.1.0 stored only the words, and worded tool calls differently. Its records go by the pause alone.
    let is_from_first_release = record.lacks_its_question() && record.pause.is_distinct();
    let has_same_words = is_from_first_release || record.question == question || knows_more(record, task);
    let is_same = record.pause.matches(pause) && has_same_words && !is_asked_again;
    is_same || is_later_pause(record, pause, now)
}

/// Whether the record has a question that the task as it was seen does not state. langgraph-api 0.16 asks
/// only in a stream, so when its task is read again, there is at most some earlier message to go by.
fn knows_more(record: &Approval, task: &Task) -> bool {
    let states_it = task.status.message.is_some() || task.artifacts.last().is_some_and(Artifact::is_question);
    let wordless = Task { status: task.status.state.into(), ..Task::default() };
    !states_it && wordless.question().as_ref() != Some(&record.question)
}

/// Another process may have recorded a pause that has yet to reach this one.
fn is_later_pause(record: &Approval, pause: &Pause, now: Timestamp) -> bool {
    let is_recent = record.created_at.checked_add(VIEW_LAGS_AT_MOST).is_ok_and(|until| now < until);
    pause.precedes(&record.pause) && is_recent
}

/// What the audit says of a record that is closed without a decision. One that was decided has its line already.
fn closing_audit_line(record: &Approval, task: &Task, why: &str) -> Option<AuditLine<'static>> {
    if !matches!(record.state, ApprovalState::Pending | ApprovalState::Unknown) {
        return None;
    }
    Some(if is_in_history(record, task) {
        AuditLine::fact(Verdict::ResumeConfirmed, "the answer is in the task's history")
    } else {
        AuditLine::fact(Verdict::Withdrawn, why)
    })
}

/// An answer is sent with its approval's id as its message id.
fn is_in_history(record: &Approval, task: &Task) -> bool {
    task.history.iter().any(|message| message.message_id == record.id)
}

/// Closes an open record whose answer is in the task's history.
pub(crate) fn confirmed(record: &Approval, task: &Task) -> Option<Transition> {
    if !record.state.is_open() || !is_in_history(record, task) {
        return None;
    }
    Some(Transition { state: ApprovalState::Answered, line: closing_audit_line(record, task, "") })
}

/// When the record becomes [`overdue`], if ever.
pub(crate) fn deadline(record: &Approval) -> Option<Timestamp> {
    match record.state {
        ApprovalState::Pending => record.expires_at,
        ApprovalState::Resuming => record.updated_at.checked_add(RESUME_TAKES_AT_MOST).ok(),
        // `Unknown` never expires, since it is the only trace of an answer that may have been acted on.
        _ => None,
    }
}

/// Denies a prompt that has expired, and marks an answer unknown if its sender seems to have died.
pub(crate) fn overdue(record: &Approval, now: Timestamp) -> Option<Transition> {
    if now < deadline(record)? {
        return None;
    }
    Some(if record.state == ApprovalState::Pending {
        Transition { state: ApprovalState::Denied, line: Some(AuditLine::fact(Verdict::Expired, EXPIRED)) }
    } else {
        let why = "whoever was sending the answer stopped before it was confirmed";
        Transition { state: ApprovalState::Unknown, line: Some(AuditLine::fact(Verdict::ResumeUnknown, why)) }
    })
}

/// Whether a person may still decide it.
pub(crate) fn awaits_a_person(record: &Approval, now: Timestamp) -> bool {
    let is_undecided = matches!(record.state, ApprovalState::Pending | ApprovalState::Unknown);
    is_undecided && deadline(record).is_none_or(|deadline| now < deadline)
}

#[cfg(test)]
mod tests {
    use ApprovalState::{Answered, Denied, Pending, Resuming, Unknown};
    use a2ax_proto::{Message, TaskState, approval::Question};

    use super::*;

    fn at(second: u64) -> Timestamp {
        Timestamp::UNIX_EPOCH.checked_add(Duration::from_secs(second)).expect("it is in range")
    }

    fn task(state: TaskState, second: u64) -> Task {
        let mut task = Task { id: "t".into(), status: state.into(), ..Task::default() };
        task.status.timestamp = Some(at(second));
        task
    }

    fn asking(question: &str, second: u64) -> Task {
        let mut task = task(TaskState::InputRequired, second);
        task.status.message = Some(Message { message_id: format!("m{second}"), ..Message::agent(question) });
        task
    }

    /// A pause with neither a time nor a message id.
    fn asking_anonymously(question: &str) -> Task {
        let mut task = asking(question, 0);
        task.status.timestamp = None;
        task.status.message = Some(Message { message_id: String::new(), ..Message::agent(question) });
        task
    }

    /// The record of a task's pause, made at second 10.
    fn record_of(task: &Task, state: ApprovalState) -> Approval {
        let mut record = Approval::of_pause("a", task, at(10)).expect("the task is paused");
        record.id = "answer".into();
        record.state = state;
        record
    }

    fn with_answer(mut task: Task) -> Task {
        task.history.push(Message { message_id: "answer".into(), ..Message::user("yes") });
        task
    }

    fn withdrawn(why: &str) -> Option<AuditLine<'static>> {
        Some(AuditLine::fact(Verdict::Withdrawn, why))
    }

    fn found_in_history() -> Option<AuditLine<'static>> {
        Some(AuditLine::fact(Verdict::ResumeConfirmed, "the answer is in the task's history"))
    }

    #[test]
    fn without_a_record_only_a_pause_opens_one() {
        for (task, seen, expected) in [
            (asking("tea?", 10), Seen::Read, Change::Open { closing: None }),
            (asking("tea?", 10), Seen::Gone("gone"), Change::Keep),
            (task(TaskState::Working, 10), Seen::Read, Change::Keep),
            (task(TaskState::Completed, 10), Seen::AfterTurn, Change::Keep),
        ] {
            assert_eq!(reconcile(None, &task, seen, at(11)), expected, "{} {seen:?}", task.status.state);
        }
    }

    #[test]
    fn a_record_follows_its_task() {
        let tea = || asking("tea?", 10);
        let replaced = || Change::Open { closing: withdrawn("the task asked something else") };
        let removed = || Change::Remove { closing: withdrawn("the task went on without it") };
        let working = |second| task(TaskState::Working, second);
        #[rustfmt::skip]
        let rows = [
            ("the same pause", Pending, tea(), Seen::Read, Change::Keep),
            ("the same pause after a turn", Pending, tea(), Seen::AfterTurn, Change::Keep),
            ("the same pause without its words", Pending, task(TaskState::InputRequired, 10), Seen::Read, Change::Keep),
            ("a denied pause", Denied, tea(), Seen::AfterTurn, Change::Keep),
            ("a stale view of an answered pause", Answered, tea(), Seen::Read, Change::Keep),
            ("an answered pause after a turn", Answered, tea(), Seen::AfterTurn, Change::Open { closing: None }),
            ("other words", Pending, asking("coffee?", 10), Seen::Read, replaced()),
            ("the same words later", Pending, asking("tea?", 11), Seen::Read, replaced()),
            ("a later pause after a denial", Denied, asking("tea?", 11), Seen::Read, Change::Open { closing: None }),
            ("an earlier pause", Pending, asking("milk?", 9), Seen::Read, Change::Keep),
            ("an earlier pause to be answered", Pending, asking("milk?", 9), Seen::BeforeAnswer, replaced()),
            ("the same pause to be answered", Pending, tea(), Seen::BeforeAnswer, Change::Keep),
            ("work before the pause", Pending, working(9), Seen::Read, Change::Keep),
            ("work after the pause", Pending, working(11), Seen::Read, removed()),
            ("an end with an earlier time", Pending, task(TaskState::Failed, 9), Seen::Read, removed()),
            ("work after an answer", Resuming, working(11), Seen::Read, Change::Remove { closing: None }),
            ("a doubtful answer that is absent", Unknown, working(11), Seen::Read, removed()),
            ("a doubtful answer that arrived", Unknown, with_answer(working(11)), Seen::Read,
                Change::Remove { closing: found_in_history() }),
            ("a task that is gone", Pending, tea(), Seen::Gone("gone"), Change::Remove { closing: withdrawn("gone") }),
        ];
        for (case, state, task, seen, expected) in rows {
            assert_eq!(reconcile(Some(&record_of(&tea(), state)), &task, seen, at(12)), expected, "{case}");
        }
    }

    #[test]
    fn a_denial_of_the_first_release_holds_although_its_question_was_worded_differently() {
        let task = asking("Run deploy?", 1);
        let record = Approval { question: "{}".into(), asked: Question::default(), ..record_of(&task, Denied) };
        assert!(is_same_or_later_pause(&record, &task, "Run deploy?", Seen::Read, at(2)));
        assert!(!is_same_or_later_pause(&record, &asking("Run deploy?", 3), "Run deploy?", Seen::Read, at(4)));
    }

    #[test]
    fn a_record_outranks_an_earlier_pause_only_for_a_while() {
        let record = record_of(&asking("tea?", 10), Denied);
        let earlier = asking("milk?", 9);
        assert_eq!(reconcile(Some(&record), &earlier, Seen::Read, at(39)), Change::Keep);
        assert_eq!(reconcile(Some(&record), &earlier, Seen::Read, at(40)), Change::Open { closing: None });
    }

    #[test]
    fn a_pause_without_an_identity_is_new_once_it_was_answered() {
        let task = asking_anonymously("tea?");
        for (state, expected) in [(Pending, Change::Keep), (Answered, Change::Open { closing: None })] {
            assert_eq!(reconcile(Some(&record_of(&task, state)), &task, Seen::Read, at(12)), expected, "{state:?}");
        }
    }

    #[test]
    fn an_answer_in_the_history_closes_an_open_record() {
        let task = asking("tea?", 10);
        let answered = with_answer(task.clone());
        for (state, task, expected) in [
            (Unknown, &answered, Some(Transition { state: Answered, line: found_in_history() })),
            (Resuming, &answered, Some(Transition { state: Answered, line: None })),
            (Denied, &answered, None),
            (Unknown, &task, None),
        ] {
            assert_eq!(confirmed(&record_of(task, state), task), expected, "{state:?}");
        }
    }

    #[test]
    fn time_expires_a_prompt_and_puts_a_slow_answer_in_doubt() {
        // The record was last changed at second 10, and expires at second 20.
        for (state, second, next, is_for_a_person) in [
            (Pending, 19, None, true),
            (Pending, 20, Some(Denied), false),
            (Resuming, 69, None, false),
            (Resuming, 70, Some(Unknown), false),
            (Unknown, 999, None, true),
            (Answered, 999, None, false),
            (Denied, 999, None, false),
        ] {
            let mut record = record_of(&asking("tea?", 10), state);
            record.expires_at = Some(at(20));
            assert_eq!(overdue(&record, at(second)).map(|change| change.state), next, "{state:?} at {second}");
            assert_eq!(awaits_a_person(&record, at(second)), is_for_a_person, "{state:?} at {second}");
        }
    }
}
