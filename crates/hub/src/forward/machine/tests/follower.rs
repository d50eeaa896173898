//! The transitions of a follower.

use a2ax_proto::TaskState::*;

use super::*;
use crate::forward::machine::{
    FollowStart,
    FollowState::{self, *},
    Follower, ForwardEnding, WatchBatch, WatchStatus,
};

fn opened<'a>(delivery: &'a UpstreamSend<'a>, theirs: Task) -> (Follower<'a>, FollowState) {
    Follower::start(delivery, FollowStart::Sent(Box::new(theirs)), None)
}

fn following<'a>(delivery: &'a UpstreamSend<'a>, state: TaskState) -> Follower<'a> {
    opened(delivery, theirs(state)).0
}

fn batch(events: impl IntoIterator<Item = Event>, watch: WatchStatus) -> WatchBatch {
    WatchBatch { events: events.into_iter().collect(), watch }
}

fn completed() -> WatchBatch {
    batch([status(Completed)], WatchStatus::Open)
}

#[test]
fn the_pause_that_opens_an_answers_watch_is_held_back() {
    let new = new_task();
    let paused = paused_task();
    let first = first_message(&new);
    let answer = answer(&paused);
    table! {
        |(delivery, task)| opened(delivery, task).1;
        (&first, theirs(InputRequired)) => Opening(events) if states(events) == [InputRequired],
        (&answer, theirs(InputRequired)) => Opening(events) if events.is_empty(),
        (&answer, theirs(Completed)) => Opening(events) if states(events) == [Completed],
        (&answer, Task { id: "another".into(), ..theirs(InputRequired) })
            => Opening(events) if states(events) == [InputRequired],
    }
}

#[test]
fn a_held_pause_is_relayed_only_if_the_watch_ends_on_it() {
    let ours = paused_task();
    let delivery = answer(&ours);
    table! {
        |batch| following(&delivery, InputRequired).on_batch(batch);
        batch([], WatchStatus::Ended) => Relaying(batch) if states(&batch.events) == [InputRequired],
        batch([], WatchStatus::Failed(unreachable())) => Relaying(batch) if batch.events.is_empty(),
        batch([status(Working)], WatchStatus::Ended) => Relaying(batch) if states(&batch.events) == [Working],
    }
}

#[test]
fn a_reattached_answer_first_waits_out_the_old_question() {
    let new = new_task();
    let paused = paused_task();
    let awaiting_auth = Task { status: AuthRequired.into(), ..paused_task() };
    let reattach = |(delivery, input): (UpstreamSend<'_>, _)| {
        let (follower, state) =
            Follower::start(&delivery, FollowStart::Reattach { task_id: "theirs".into(), input }, None);
        assert!(matches!(state, Reattaching), "{state:?}");
        follower.on_reattached(Instant::now())
    };
    table! {
        reattach;
        (first_message(&new), InputStatus::Pending) => Listening,
        (answer(&paused), InputStatus::Pending) => AwaitingNewQuestion(_),
        (answer(&awaiting_auth), InputStatus::Pending) => AwaitingNewQuestion(_),
        (answer(&awaiting_auth), InputStatus::Handled) => Listening,
    }
}

#[test]
fn the_wait_for_a_new_question_ends_with_any_change_or_at_its_deadline() {
    let ours = paused_task();
    let delivery = answer(&ours);
    let follower = following(&delivery, InputRequired);
    table! {
        |(elapsed, read)| after(elapsed, |retry, now| follower.on_question_read(retry, read, now));
        (SECOND, Ok(theirs_saying(InputRequired, old_question()))) => AwaitingNewQuestion(_),
        (SECOND, Ok(theirs(InputRequired))) => AwaitingNewQuestion(_),
        (PATIENCE, Ok(theirs_saying(InputRequired, old_question()))) => Subscribing,
        (SECOND, Ok(theirs_saying(InputRequired, Message::agent("more?")))) => Subscribing,
        (SECOND, Ok(theirs(Working))) => Subscribing,
        (SECOND, Err(unreachable())) => Subscribing,
    }
}

#[test]
fn a_task_that_completes_after_a_granted_cancel_is_canceled() {
    let ours = new_task();
    let delivery = first_message(&ours);
    table! {
        |state| following(&delivery, Working).on_batch(batch([status(state)], WatchStatus::Open));
        Completed => CheckingCancel(_),
        Failed => Relaying(_),
    }
    table! {
        |was_granted| following(&delivery, Working).on_cancel_checked(completed(), was_granted);
        true => Relaying(batch) if states(&batch.events) == [Canceled],
        false => Relaying(batch) if states(&batch.events) == [Completed],
    }
}

#[test]
fn after_a_restart_an_answer_in_tokens_is_taken_from_the_stored_task() {
    let ours = new_task();
    let delivery = resumed(first_message(&ours), Some(confirmed(0)));
    let token = |text: &str| {
        let status = TaskStatus { message: Some(Message::agent(text)), ..Working.into() };
        Event::Status(StatusUpdate { status, ..StatusUpdate::default() })
    };
    let complete = |stored| {
        let mut follower = following(&delivery, Working);
        follower.on_batch(batch(["It", " is", " 4"].map(token), WatchStatus::Open));
        let was_granted = false;
        let state = follower.on_cancel_checked(completed(), was_granted);
        assert!(matches!(state, ReadingStoredAnswer(_)), "{state:?}");
        follower.on_stored_answer(completed(), stored)
    };
    let answer_in = |batch: &WatchBatch| match &batch.events[0] {
        Event::Artifact(chunk) => chunk.artifact.text(),
        _ => String::new(),
    };
    table! {
        complete;
        Ok(Task { history: vec![Message::agent("It is 42")], ..theirs(Completed) })
            => Relaying(batch) if answer_in(batch) == "It is 42",
        Ok(theirs(Completed)) => Done(ending) if matches!(**ending, ForwardEnding::AnswerLost),
        Err(unreachable()) => Relaying(batch) if answer_in(batch) == "It is 4",
    }
}

#[test]
fn what_follows_a_batch_depends_on_how_the_watch_stands() {
    let ours = new_task();
    let delivery = first_message(&ours);
    let failed = |kind| WatchStatus::Failed(refused(kind));
    table! {
        |(state, watch)| following(&delivery, state).on_relayed(watch, Instant::now);
        (Working, WatchStatus::Open) => Listening,
        (Working, WatchStatus::Ended) => Done(ending) if matches!(**ending, ForwardEnding::Error(_)),
        (AuthRequired, WatchStatus::Ended) => Subscribing,
        (Working, WatchStatus::Failed(unreachable())) => Reconnecting(retry) if retry.delay() == SECOND,
        (AuthRequired, WatchStatus::Failed(unreachable())) => Done(ending) if matches!(**ending, ForwardEnding::StillNeedAuth),
        (Working, failed(ErrorKind::TaskNotFound)) => Done(ending) if matches!(**ending, ForwardEnding::TaskNotFound),
        (Working, failed(ErrorKind::InvalidParams)) => Abandoning(_),
    }
}

#[test]
fn an_outage_gets_one_more_attempt_and_refused_credentials_get_all_of_the_patience() {
    let ours = new_task();
    let delivery = first_message(&ours);
    let follower = following(&delivery, Working);
    let start = Instant::now();
    let fail_twice =
        |(cause, elapsed): (Error, Duration)| match follower.on_relayed(WatchStatus::Failed(cause.clone()), || start) {
            Reconnecting(retry) => follower.on_reconnect_attempt(retry, Err(cause), start + elapsed),
            other => panic!("{other:?}"),
        };
    table! {
        fail_twice;
        (unreachable(), SECOND) => Done(ending) if matches!(**ending, ForwardEnding::LostContact(_)),
        (refused(ErrorKind::Unauthenticated), SECOND) => Reconnecting(retry) if retry.delay() == SECOND,
        (refused(ErrorKind::Unauthenticated), PATIENCE) => Done(ending) if matches!(**ending, ForwardEnding::LostContact(_)),
    }
}

#[test]
fn a_task_that_can_be_read_again_is_watched_again() {
    let ours = paused_task();
    let delivery = answer(&ours);
    table! {
        |(state, read)| after(SECOND, |retry, now| following(&delivery, state).on_reconnect_attempt(retry, read, now));
        (Working, Ok(theirs(Working))) => Subscribing,
        (InputRequired, Ok(theirs(InputRequired))) => AwaitingNewQuestion(_),
        (Working, Err(refused(ErrorKind::TaskNotFound))) => Done(ending) if matches!(**ending, ForwardEnding::TaskNotFound),
        (Working, Err(refused(ErrorKind::InvalidParams))) => Abandoning(_),
    }
}
