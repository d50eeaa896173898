//! The transitions of a delivery.

use a2ax_client::locate::Locator;
use a2ax_proto::{AgentCard, Artifact, DEDUPE_EXTENSION, Part, TaskState::*};
use a2ax_server::{Outcome, Stopped};
use a2ax_store::{Entry, Snapshot};
use serde_json::json;

use super::*;
use crate::forward::machine::{
    FollowStart, ForwardEnding,
    SendState::{self, *},
    delivery::{Evidence, NO_BACKGROUND, SendAttempt},
};

/// Takes a delivery to the point where its message is on the way.
fn sending(mut delivery: UpstreamSend<'_>) -> UpstreamSend<'_> {
    assert!(matches!(delivery.on_located(None, "sent".into(), Timestamp::UNIX_EPOCH), SavingIntent));
    assert!(matches!(delivery.on_intent_saved(), Sending(SendAttempt { needs_stream: false, doubt: None })));
    delivery
}

fn send(delivery: &mut UpstreamSend<'_>, first: Result<Event, Error>) -> SendState {
    delivery.on_sent(SendAttempt::default(), first.map(Some), Instant::now())
}

fn reply() -> Box<Message> {
    Box::new(Message::agent("thanks"))
}

#[test]
fn a_message_may_refer_to_a_bounded_number_of_tasks() {
    table! {
        |count| UpstreamSend::start(&Message { reference_task_ids: vec![String::new(); count], ..Message::user("go") });
        64 => LoadingReferences,
        65 => Done(ForwardEnding::TooManyReferences),
    }
}

#[test]
fn a_run_sends_unless_an_earlier_one_may_have() {
    let new = new_task();
    let paused = paused_task();
    table! {
        |mut delivery: UpstreamSend<'_>| delivery.on_references(Vec::new());
        first_message(&new) => Locating,
        answer(&paused) => Locating,
        UpstreamSend::new(answer(&paused).info, UpstreamCheckpoint::default()) => Done(ForwardEnding::TaskNotFound),
        resumed(answer(&paused), Some(confirmed(ANSWER_TURN))) => Follow(FollowStart::Reattach { .. }),
        resumed(answer(&paused), Some(unconfirmed(ANSWER_TURN))) => CheckingOwnTask,
        resumed(answer(&paused), Some(confirmed(0))) => CheckingOwnTask,
        resumed(first_message(&new), None) => CheckingOwnTask,
    }
}

#[test]
fn a_resumed_run_never_repeats_an_answer_that_was_handled() {
    let paused = paused_task();
    let input = || Entry::Input(Arc::default());
    let awaits_auth = || Entry::Status(StatusUpdate { status: AuthRequired.into(), ..StatusUpdate::default() });
    let refusal = || Entry::Refused(ProtocolError::invalid_params("no"));
    let check = |(sent, newest): (SentMessage, Option<Entry>)| {
        let mut ours = Snapshot::new("ours", "");
        for entry in [input(), awaits_auth(), input()].into_iter().chain(newest) {
            ours.apply(entry);
        }
        resumed(answer(&paused), Some(sent)).on_own_task(Some(&ours), Instant::now())
    };
    table! {
        check;
        (confirmed(0), None) => Locating,
        (unconfirmed(ANSWER_TURN), None) => ReadingCard(retry) if retry.delay().is_zero(),
        (confirmed(0), Some(refusal())) => Follow(FollowStart::Reattach { input: InputStatus::Handled, .. }),
        (confirmed(0), Some(awaits_auth())) => Follow(FollowStart::Reattach { input: InputStatus::Handled, .. }),
    }
}

#[test]
fn the_checkpoint_records_a_message_before_it_leaves_and_again_once_it_has_arrived() {
    let ours = new_task();
    let mut delivery = first_message(&ours);
    let locator = Locator { context_id: Some("known".into()), ..Locator::default() };
    delivery.on_located(Some(locator), "sent".into(), Timestamp::UNIX_EPOCH);
    assert_eq!(delivery.checkpoint.context_id.as_deref(), Some("known"));
    assert_eq!(delivery.checkpoint.sent, Some(unconfirmed(0)));

    send(&mut delivery, Ok(Event::Task(theirs(Working))));
    assert_eq!(delivery.checkpoint.context_id.as_deref(), Some("their context"));
    assert_eq!(delivery.checkpoint.task_id.as_deref(), Some("theirs"));
    assert_eq!(delivery.checkpoint.sent, Some(confirmed(0)));
}

#[test]
fn an_answer_that_starts_a_new_task_inherits_the_artifacts() {
    let ours = Task { artifacts: [Artifact::new("out", [Part::text("a")])].into_iter().collect(), ..paused_task() };
    for (id, inherited) in [("theirs", 0), ("another", 1)] {
        let mut delivery = sending(answer(&ours));
        send(&mut delivery, Ok(Event::Task(Task { id: id.into(), ..theirs(Working) })));
        assert_eq!(delivery.checkpoint.inherited, inherited);
    }
}

#[test]
fn what_a_first_message_leads_to() {
    let ours = new_task();
    table! {
        |first| send(&mut sending(first_message(&ours)), first);
        Ok(Event::Task(theirs(Working))) => Confirming(_, Evidence::Task),
        Ok(Event::Message(*reply())) => SavingReply(_),
        Ok(status(Working)) => Done(ForwardEnding::Error(_)),
        Err(unreachable()) => Done(ForwardEnding::NotSent(_)),
        Err(refused(ErrorKind::Unauthenticated)) => Done(ForwardEnding::NotSent(_)),
        Err(refused(ErrorKind::InvalidParams)) => Done(ForwardEnding::Refused(_)),
        Err(refused(ErrorKind::RateLimited)) => Done(ForwardEnding::Busy(_)),
        Err(outcome_unknown()) => ReadingCard(_),
        Err(Error::OutcomeUnknown { message_id: "sent".into(), cause: Box::new(Error::TimedOut(PATIENCE)) })
            => Done(ForwardEnding::InDoubt(_)),
    }
}

#[test]
fn an_agent_that_cannot_be_polled_gets_the_message_once_more_unless_the_operator_chose_polling() {
    let ours = new_task();
    let cannot_be_polled = || Ok(Some(Event::Task(theirs_saying(Failed, Message::agent(NO_BACKGROUND)))));
    let free = || sending(first_message(&ours));
    let mut told_to_poll = free();
    told_to_poll.info.may_choose_streaming = false;
    table! {
        |(mut delivery, attempt): (UpstreamSend<'_>, _)| delivery.on_sent(attempt, cannot_be_polled(), Instant::now());
        (free(), SendAttempt::default()) => Sending(SendAttempt { needs_stream: true, .. }),
        (free(), SendAttempt { needs_stream: true, doubt: None }) => Confirming(..),
        (told_to_poll, SendAttempt::default()) => Confirming(..),
    }
}

#[test]
fn an_answer_that_did_not_get_through_is_rolled_back() {
    let ours = paused_task();
    table! {
        |cause| send(&mut sending(answer(&ours)), Err(cause));
        unreachable() => RollingBack { .. },
        refused(ErrorKind::InvalidParams) => RollingBack { .. },
        refused(ErrorKind::TaskNotFound) => Done(ForwardEnding::TaskNotFound),
        outcome_unknown() => ReadingCard(_),
    }
    let mut delivery = sending(answer(&ours));
    send(&mut delivery, Err(unreachable()));
    assert_eq!(delivery.checkpoint.sent, Some(confirmed(0)));
    table! {
        |cause| delivery.on_rolled_back("theirs".into(), cause);
        unreachable() => Done(ForwardEnding::NotSent(_)),
        refused(ErrorKind::InvalidParams) => CheckingRefusal { .. },
    }
    table! {
        |read| delivery.on_refusal_checked(refused(ErrorKind::InvalidParams), read);
        Ok(theirs(Canceled)) => Follow(FollowStart::Read(..)),
        Ok(theirs(InputRequired)) => Done(ForwardEnding::Refused(_)),
        Err(unreachable()) => Done(ForwardEnding::Refused(_)),
    }
}

#[test]
fn a_cancel_that_overtook_the_confirmation_still_reaches_the_agent() {
    let ours = new_task();
    let delivery = sending(first_message(&ours));
    table! {
        |saved| delivery.on_confirmed(Box::new(theirs(Working)), Evidence::Task, saved);
        Ok(()) => Follow(FollowStart::Sent(_)),
        Err(Stopped.into()) => CheckingForCancel { task_id, .. } if task_id == "theirs",
    }
    table! {
        |state| delivery.on_cancel_checked("theirs".into(), Stopped.into(), state);
        Some(Canceled) => Abandoning { .. },
        Some(Working) => Done(ForwardEnding::Error(error)) if error.is::<Stopped>(),
        None => Done(ForwardEnding::Error(_)),
    }
}

#[test]
fn a_direct_reply_completes_a_task_that_the_caller_already_has() {
    let new = new_task();
    let paused = paused_task();
    let mut slow = first_message(&new);
    slow.note_task_given();
    table! {
        |delivery: UpstreamSend<'_>| delivery.on_reply_saved(reply(), Instant::now());
        first_message(&new) => Done(ForwardEnding::Reply(_)),
        slow => RelayingReply { events, pause: None } if states(events) == [Completed],
        answer(&paused) => ReadingAfterReply { .. },
    }
    table! {
        |(pause, settled)| answer(&paused).on_reply_relayed(pause, settled);
        (Some(Box::new(ForwardEnding::Ask(*reply()))), None) => Done(ForwardEnding::Ask(_)),
        (None, Some(Outcome::done())) => Done(ForwardEnding::Settled(_)),
        (None, None) => Done(ForwardEnding::Error(_)),
    }
}

#[test]
fn after_a_direct_reply_to_an_answer_the_task_is_read_with_patience() {
    let ours = paused_task();
    let read = |(elapsed, read)| {
        after(elapsed, |retry, now| answer(&ours).on_read_after_reply("theirs".into(), reply(), retry, read, now))
    };
    table! {
        read;
        (SECOND, Ok(theirs(Working))) => Confirming(_, Evidence::Reply(_)),
        (SECOND, Err(unreachable())) => ReadingAfterReply { retry, .. } if retry.delay() == SECOND,
        (PATIENCE, Err(unreachable())) => Done(ForwardEnding::LostContact(_)),
        (SECOND, Err(refused(ErrorKind::TaskNotFound))) => RelayingReply { pause: None, .. },
    }
}

#[test]
fn a_direct_reply_stands_for_the_status_only_of_a_task_that_says_nothing_else() {
    let ours = paused_task();
    table! {
        |task| answer(&ours).on_confirmed(Box::new(task), Evidence::Reply(reply()), Ok(()));
        theirs(Completed) => RelayingReply { events, pause: None } if states(events) == [Completed],
        theirs(AuthRequired) => RelayingReply { pause: Some(pause), .. } if matches!(**pause, ForwardEnding::NeedAuth(_)),
        theirs_saying(InputRequired, old_question())
            => RelayingReply { pause: Some(pause), .. } if matches!(**pause, ForwardEnding::Ask(_)),
        theirs_saying(InputRequired, Message::agent("more?")) => Follow(FollowStart::Read(..)),
        theirs(Failed) => Follow(FollowStart::Read(..)),
        theirs(Working) => Follow(FollowStart::Read(task, _)) if task.history[0].text() == "thanks",
    }
}

fn card_that_deduplicates_for(seconds: u32) -> Result<Arc<AgentCard>, Error> {
    let extension = json!({ "uri": DEDUPE_EXTENSION, "params": { "windowSeconds": seconds } });
    let card = json!({ "name": "agent", "capabilities": { "extensions": [extension] } });
    Ok(Arc::new(serde_json::from_str(&card.to_string()).unwrap()))
}

#[test]
fn a_message_in_doubt_is_sent_again_only_well_within_the_agents_window_for_duplicates() {
    let new = new_task();
    let paused = paused_task();
    let first = resumed(first_message(&new), Some(unconfirmed(0)));
    let answer = resumed(answer(&paused), Some(unconfirmed(ANSWER_TURN)));
    let a_minute_later = Timestamp::from_second(60).unwrap();
    let read = |(delivery, elapsed, card): (&UpstreamSend<'_>, _, _)| {
        after(elapsed, |retry, now| delivery.on_card(retry, card, now, a_minute_later))
    };
    table! {
        read;
        (&first, SECOND, card_that_deduplicates_for(122)) => Sending(SendAttempt { doubt: Some(_), .. }),
        (&first, SECOND, card_that_deduplicates_for(120)) => Done(ForwardEnding::CutOffWhileSending),
        (&first, SECOND, Ok(Arc::default())) => Done(ForwardEnding::CutOffWhileSending),
        (&answer, SECOND, Ok(Arc::default())) => SearchingHistory { .. },
        (&first, SECOND, Err(unreachable())) => ReadingCard(retry) if retry.delay() == SECOND,
        (&first, PATIENCE, Err(unreachable())) => Done(ForwardEnding::InDoubt(_)),
    }
}

#[test]
fn a_resend_that_fails_leaves_the_doubt() {
    let ours = new_task();
    let resend = |cause| {
        let mut delivery = resumed(first_message(&ours), Some(unconfirmed(0)));
        after(SECOND, |retry, now| {
            delivery.on_sent(SendAttempt { needs_stream: false, doubt: Some(retry) }, Err(cause), now)
        })
    };
    table! {
        resend;
        unreachable() => ReadingCard(_),
        outcome_unknown() => ReadingCard(_),
        refused(ErrorKind::Unauthenticated) => ReadingCard(_),
        refused(ErrorKind::InvalidParams) => Done(ForwardEnding::InDoubt(_)),
    }
}

#[test]
fn an_answer_in_doubt_counts_as_arrived_only_if_it_is_in_the_history() {
    let ours = paused_task();
    let in_doubt = || resumed(answer(&ours), Some(unconfirmed(ANSWER_TURN)));
    let with_message = |id: &str| {
        Ok(Task { history: vec![Message { message_id: id.into(), ..Message::user("yes") }], ..theirs(Working) })
    };
    table! {
        |read| after(SECOND, |retry, now| in_doubt().on_history(retry, read, now));
        with_message("sent") => Confirming(_, Evidence::History),
        with_message("another") => Done(ForwardEnding::CutOffWhileSending),
        Err(unreachable()) => ReadingCard(_),
        Err(refused(ErrorKind::TaskNotFound)) => Done(ForwardEnding::TaskNotFound),
    }
    let confirmed = in_doubt().on_confirmed(Box::new(theirs(Working)), Evidence::History, Ok(()));
    assert!(matches!(confirmed, Follow(FollowStart::Reattach { .. })), "{confirmed:?}");
}
