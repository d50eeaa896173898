//! Tables of transitions. A row gives the inputs so far, and what the last of them must lead to:
//! `STATE ACTION`, then after `|` the events that it delivered, and after `!` its reports.

use std::{io, iter};

use a2ax_proto::{
    ErrorKind, ProtocolError, StatusUpdate, TaskState,
    TaskState::{Canceled, Completed, Failed, InputRequired, Submitted, Working},
    TaskStatus,
};
use serde_json::json;

use super::*;
use crate::watch::fixtures::{asking, chunk, parse, said, status, task, words};

/// An input, and how long after the one before it comes.
struct Timed(Duration, Input);

impl Timed {
    fn after(self, seconds: u64) -> Self {
        Self(Duration::from_secs(seconds), self.1)
    }
}

fn at_once(input: Input) -> Timed {
    Timed(Duration::ZERO, input)
}

fn sent(task: Task, exchange: Exchange) -> Timed {
    at_once(Input::SendResult(Box::new(SendResult { task, before: None, may_be_an_answer: false, exchange })))
}

fn paused(question: &str) -> Task {
    Task { status: asking(question), ..task(InputRequired, &[]) }
}

/// An answer to the question "size?", whose reply still shows that question.
fn answered(before: Option<Task>, exchange: Exchange) -> Timed {
    at_once(Input::SendResult(Box::new(SendResult { task: paused("size?"), before, may_be_an_answer: true, exchange })))
}

fn item(item: StreamItem) -> Timed {
    at_once(Input::Stream(item))
}

fn event(event: Event) -> Timed {
    item(StreamItem::Event(event))
}

fn snapshot(state: TaskState, parts: &[&str]) -> Timed {
    event(Event::Task(task(state, parts)))
}

fn closed() -> Timed {
    item(StreamItem::Closed)
}

fn silent() -> Timed {
    item(StreamItem::Silent)
}

fn broke(error: Error) -> Timed {
    item(StreamItem::Failed(error))
}

fn read_as(result: Result<Task, Error>) -> Timed {
    at_once(Input::Read { result, card: None })
}

fn read(state: TaskState, parts: &[&str]) -> Timed {
    read_as(Ok(task(state, parts)))
}

fn outage() -> Error {
    Error::Unreachable { address: "agent.test".into(), cause: Arc::new(io::Error::other("refused")) }
}

fn refused(kind: ErrorKind) -> Error {
    Error::Refused(ProtocolError::new(kind, "no"))
}

fn then(mut inputs: Vec<Timed>, more: impl IntoIterator<Item = Timed>) -> Vec<Timed> {
    inputs.extend(more);
    inputs
}

/// A send's stream that has given no output, and then `more`.
fn opened(more: impl IntoIterator<Item = Timed>) -> Vec<Timed> {
    then(vec![sent(task(Working, &[]), Exchange::Streaming)], more)
}

/// The same after the chunk `A`.
fn streaming(more: impl IntoIterator<Item = Timed>) -> Vec<Timed> {
    then(opened([event(chunk("=A"))]), more)
}

/// The same after that stream has dropped.
fn dropped(more: impl IntoIterator<Item = Timed>) -> Vec<Timed> {
    then(streaming([closed()]), more)
}

/// The same after a read has found nothing new.
fn subscribing(more: impl IntoIterator<Item = Timed>) -> Vec<Timed> {
    then(dropped([read(Working, &["A"])]), more)
}

/// The same after a subscription has opened.
fn subscribed(more: impl IntoIterator<Item = Timed>) -> Vec<Timed> {
    then(subscribing([snapshot(Working, &["A"])]), more)
}

fn state_name(state: &State) -> &'static str {
    match state {
        State::Starting => "Starting",
        State::Streaming(_) => "Streaming",
        State::CheckingSilence(_) => "CheckingSilence",
        State::AwaitingLateEvent(_) => "AwaitingLateEvent",
        State::CheckingStreamError(..) => "CheckingStreamError",
        State::ConfirmingEnd(_) => "ConfirmingEnd",
        State::AwaitingFinalSnapshot(..) => "AwaitingFinalSnapshot",
        State::Polling(_) => "Polling",
        State::Subscribing => "Subscribing",
        State::Done => "Done",
    }
}

fn variant_name(value: &impl std::fmt::Debug) -> String {
    format!("{value:?}").chars().take_while(char::is_ascii_alphabetic).collect()
}

/// Describes the transition that has just been made, and empties the machine's queues.
fn describe(machine: &mut Machine, action: &Action) -> String {
    let mut text = match action {
        Action::Fail(error) => format!("{} Fail({})", state_name(&machine.state), variant_name(error)),
        action => format!("{} {action:?}", state_name(&machine.state)),
    };
    let events = words(iter::from_fn(|| machine.next_event()));
    if !events.is_empty() {
        text += &format!(" | {events}");
    }
    for report in machine.take_reports() {
        match &report {
            Report::Notice(notice) => text += &format!(" ! {}", variant_name(notice)),
            Report::TaskMissing => text += " ! TaskMissing",
        }
    }
    text
}

fn machine(options: WatchOptions, position: Position) -> Machine {
    Machine::new(options, Duration::from_secs(30), Limits { max_output: 1000, ..Limits::default() }, position)
}

fn last_transition(mut machine: Machine, inputs: Vec<Timed>) -> String {
    let mut now = Instant::now();
    let mut last = String::new();
    for Timed(delay, input) in inputs {
        now += delay;
        let action = machine.handle(input, now);
        last = describe(&mut machine, &action);
    }
    last
}

#[track_caller]
fn check_with(options: &WatchOptions, rows: Vec<(Vec<Timed>, &str)>) {
    let mut wrong = Vec::new();
    for (index, (inputs, expected)) in rows.into_iter().enumerate() {
        let actual = last_transition(machine(options.clone(), Position::default()), inputs);
        if actual != expected {
            wrong.push(format!("row {index}: expected `{expected}`, got `{actual}`"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// Polls come at a fixed interval here, so that the rows need not follow its growth.
fn steady() -> WatchOptions {
    WatchOptions { max_poll_interval: Duration::from_millis(50), ..WatchOptions::default() }
}

#[track_caller]
fn check(rows: Vec<(Vec<Timed>, &str)>) {
    check_with(&steady(), rows);
}

#[test]
fn starting() {
    check(vec![
        (vec![at_once(Input::DirectReply(said("hi")))], "Done Finish | said:hi"),
        (vec![sent(task(Working, &[]), Exchange::Streaming)], "Streaming Listen(5s) | task:working"),
        (vec![sent(task(Completed, &["A"]), Exchange::Streaming)], "Done Finish | task:completed"),
        (vec![sent(task(Submitted, &[]), Exchange::EndedEarly)], "Polling Poll(50ms) | task:submitted"),
        (vec![sent(paused("size?"), Exchange::Blocked)], "Done Finish | task:input-required"),
        (vec![at_once(Input::Found(task(Working, &[])))], "Subscribing Subscribe(5s) | task:working"),
        (vec![at_once(Input::Found(task(Failed, &[])))], "Done Finish | task:failed"),
    ]);
}

#[test]
fn resuming() {
    let resumed = || vec![at_once(Input::Resumed)];
    let rows = [
        (Completed, resumed(), "Done Finish"),
        (Working, resumed(), "Polling Poll(0ns)"),
        (Working, then(resumed(), [read(Completed, &["ABC"])]), "Done Finish | +C completed"),
        (Working, then(resumed(), [read(Working, &["other"])]), "Subscribing Subscribe(5s)"),
    ];
    for (state, inputs, expected) in rows {
        let position = Position::of(&task(state, &["AB"]));
        assert_eq!(last_transition(machine(steady(), position), inputs), expected);
    }
}

#[test]
fn events_of_a_send_s_stream() {
    let of_another_task = Event::Status(StatusUpdate { task_id: "t2".into(), ..StatusUpdate::default() });
    let too_much = format!("+{}", "x".repeat(1000));
    check(vec![
        (opened([event(chunk("+A"))]), "Streaming Listen(5s) | =A"),
        (streaming([event(chunk("+B"))]), "Streaming Listen(5s) | +B"),
        (streaming([event(chunk("="))]), "Streaming Listen(5s) | = ! Shrunk"),
        (streaming([event(Event::Message(said("hi")))]), "Streaming Listen(5s) | said:hi"),
        (streaming([event(of_another_task)]), "Streaming Listen(5s)"),
        (streaming([snapshot(Working, &["AB"])]), "Streaming Listen(5s) | +B"),
        (streaming([snapshot(Completed, &["AB"])]), "Done Finish | +B completed"),
        (streaming([event(status(Completed))]), "Done Finish | completed"),
        (streaming([event(status(asking("size?")))]), "Done Finish | input-required"),
        (streaming([event(chunk(&too_much))]), "Done Fail(TooLarge)"),
    ]);
}

#[test]
fn a_stream_that_closes_or_fails() {
    let crashed = || broke(refused(ErrorKind::Internal));
    let declined = || broke(refused(ErrorKind::InvalidParams));
    let garbled = || broke(Error::unexpected("it is empty"));
    check(vec![
        (streaming([closed()]), "Polling Poll(50ms) ! StreamDropped"),
        (streaming([broke(outage())]), "Polling Poll(50ms) ! StreamDropped"),
        (streaming([broke(Error::TooLarge { what: "an event", limit: 1 })]), "Done Fail(TooLarge)"),
        (streaming([crashed()]), "CheckingStreamError Read(0ns)"),
        (streaming([crashed(), read(Failed, &["A"])]), "Done Finish | failed"),
        (streaming([crashed(), read(Working, &["A"])]), "Done Fail(Refused)"),
        (streaming([crashed(), read_as(Err(outage()))]), "Done Fail(Refused)"),
        (streaming([garbled(), read(Working, &["A"])]), "Polling Poll(50ms) ! Polling"),
        (streaming([declined(), read(Working, &["A"])]), "Done Fail(Refused)"),
        (subscribed([declined(), read(Working, &["A"])]), "Polling Poll(50ms) ! Polling"),
        (subscribed([crashed(), read(Working, &["A"])]), "Done Fail(Refused)"),
    ]);
}

#[test]
fn a_silent_stream() {
    let in_step = |checks| (0..checks).flat_map(|_| [silent(), read(Working, &["A"])]);
    let behind = |last| streaming([silent(), read(Working, &["AB"]), last]);
    check(vec![
        (streaming([silent()]), "CheckingSilence Read(0ns)"),
        (streaming(in_step(1)), "Streaming Listen(10s)"),
        (streaming(in_step(9)), "Streaming Listen(60s)"),
        (then(streaming(in_step(9)), [event(chunk("+B"))]), "Streaming Listen(5s) | +B"),
        (streaming([silent(), read_as(Err(outage()))]), "Streaming Listen(10s)"),
        (streaming([silent(), read(Canceled, &["A"])]), "AwaitingLateEvent Listen(50ms)"),
        (behind(event(chunk("+B"))), "Streaming Listen(5s) | +B"),
        (behind(silent()), "Polling Poll(50ms) ! StreamDropped"),
    ]);
}

#[test]
fn a_stream_whose_agent_answers_nothing() {
    let unanswered = || read_as(Err(Error::TimedOut(Duration::from_secs(30))));
    let frozen = |more: Vec<Timed>| then(streaming([silent(), unanswered()]), more);
    let not_found = read_as(Err(refused(ErrorKind::TaskNotFound)));
    check(vec![
        (frozen(vec![silent(), unanswered().after(597)]), "Streaming Listen(3s)"),
        (frozen(vec![silent(), unanswered().after(700)]), "Streaming Listen(50ms)"),
        (frozen(vec![silent().after(599)]), "CheckingSilence Read(0ns)"),
        (frozen(vec![silent().after(600)]), "Done Fail(TimedOut)"),
        (frozen(vec![event(chunk("+B")).after(700), silent()]), "CheckingSilence Read(0ns)"),
        (frozen(vec![silent(), not_found, silent().after(700)]), "CheckingSilence Read(0ns)"),
    ]);
}

#[test]
fn a_final_status_that_says_nothing() {
    let bare = |more: Vec<Timed>| then(opened([event(status(Completed))]), more);
    let not_found = || read_as(Err(refused(ErrorKind::TaskNotFound)));
    check(vec![
        (bare(vec![]), "ConfirmingEnd Read(0ns)"),
        (bare(vec![read(Completed, &["A"])]), "Done Finish | =A completed"),
        (bare(vec![read(Failed, &[])]), "Done Finish | failed"),
        (bare(vec![read(Working, &[])]), "ConfirmingEnd Read(10ms)"),
        (bare(vec![read(Working, &[]), read(Working, &[])]), "ConfirmingEnd Read(20ms)"),
        (bare(vec![read(Working, &[]).after(2)]), "Done Finish | completed"),
        (bare(vec![not_found()]), "AwaitingFinalSnapshot Listen(50ms)"),
        (bare(vec![not_found(), snapshot(Completed, &["A"])]), "Done Finish | =A completed"),
        (bare(vec![not_found(), closed()]), "Done Finish | completed"),
        (bare(vec![read_as(Err(outage())), silent()]), "Polling Poll(50ms) ! Polling"),
        (opened([event(status(Failed)), read(Working, &[])]), "Done Finish | failed"),
        (opened([event(status(Failed)), read_as(Err(outage()))]), "Done Finish | failed"),
    ]);
}

#[test]
fn polling() {
    let down = || read_as(Err(outage()));
    let not_found = || read_as(Err(refused(ErrorKind::TaskNotFound)));
    let unstreamed =
        |misses| then(vec![sent(task(Working, &[]), Exchange::EndedEarly)], iter::repeat_with(not_found).take(misses));
    check(vec![
        (dropped([read(Working, &["AB"])]), "Subscribing Subscribe(5s) | +B"),
        (dropped([read(Submitted, &[])]), "Subscribing Subscribe(5s)"),
        (dropped([read(Completed, &["AB"])]), "Done Finish | +B completed"),
        (dropped([read(Completed, &[])]), "Polling Poll(50ms) ! Retrying"),
        (dropped([read(Completed, &[]), read(Completed, &[]).after(2)]), "Done Fail(Incomplete)"),
        (dropped([down(), down().after(19)]), "Polling Poll(50ms) ! Retrying"),
        (dropped([down(), down().after(20)]), "Done Fail(Unreachable)"),
        (dropped([down(), read(Working, &["A"]), broke(outage()), down().after(20)]), "Polling Poll(50ms) ! Retrying"),
        (dropped([not_found()]), "Done Fail(Refused)"),
        (unstreamed(8), "Polling Poll(50ms) ! TaskMissing"),
        (unstreamed(9), "Done Fail(Refused) ! TaskMissing"),
    ]);
}

#[test]
fn polls_slow_down_until_something_changes() {
    let polled = |more: Vec<Timed>| then(subscribing([at_once(Input::CannotSubscribe)]), more);
    let rows = vec![
        (polled(vec![]), "Polling Poll(75ms)"),
        (polled(vec![read(Working, &["A"])]), "Polling Poll(112.5ms)"),
        (polled(vec![read(Working, &["A"]), read(Working, &["AB"])]), "Polling Poll(50ms) | +B"),
        (polled(iter::repeat_with(|| read(Working, &["A"])).take(20).collect()), "Polling Poll(2s)"),
    ];
    check_with(&WatchOptions::default(), rows);
}

#[test]
fn opening_a_subscription() {
    let unsupported = || broke(refused(ErrorKind::UnsupportedOperation));
    check(vec![
        (subscribing([snapshot(Working, &["AB"])]), "Streaming Listen(5s) | +B ! Resubscribed"),
        (subscribing([snapshot(Completed, &["AB"])]), "Done Finish | +B completed"),
        (subscribing([snapshot(Working, &[])]), "Polling Poll(50ms) ! Polling"),
        (subscribing([event(chunk("+B"))]), "Polling Poll(50ms) ! Polling"),
        (subscribing([silent()]), "Polling Poll(50ms) ! Polling"),
        (subscribing([unsupported()]), "Polling Poll(50ms) ! Polling"),
        (subscribing([unsupported(), read(Working, &["A"])]), "Polling Poll(50ms)"),
        (subscribing([broke(outage())]), "Polling Poll(50ms)"),
        (subscribing([broke(outage()), read(Working, &["A"])]), "Subscribing Subscribe(5s)"),
    ]);
}

#[test]
fn events_of_a_subscription() {
    let repeat = || event(chunk("+A"));
    let again = |times| (0..times).flat_map(|_| [repeat(), read(Working, &["A"]), snapshot(Working, &["A"])]);
    let without_start = |more: Vec<Timed>| {
        then(opened([closed(), read(Working, &[]), snapshot(Working, &[]), event(chunk("+D"))]), more)
    };
    check(vec![
        (subscribed([event(chunk("+B"))]), "Streaming Listen(5s) | +B"),
        (subscribed([event(chunk("+B")), repeat()]), "Streaming Listen(5s) | +A"),
        (subscribed([repeat()]), "Polling Poll(50ms)"),
        (subscribed(again(1)), "Streaming Listen(5s)"),
        (then(subscribed(again(6)), [repeat()]), "Polling Poll(50ms)"),
        (then(subscribed(again(7)), [repeat()]), "Polling Poll(50ms) ! Polling"),
        (subscribed([snapshot(Completed, &["AB"])]), "Polling Poll(0ns)"),
        (without_start(vec![]), "Polling Poll(50ms) ! Polling"),
        (without_start(vec![read(Completed, &["ABCD"])]), "Done Finish | =ABCD completed"),
        (without_start(vec![read(Completed, &[]), read(Completed, &[]).after(2)]), "Done Fail(Incomplete)"),
    ]);
}

#[test]
fn the_end_of_a_subscription() {
    let ended = |last| subscribed([event(chunk("+B")), event(status(Completed)), last]);
    check(vec![
        (ended(read(Completed, &["AB"])), "Done Finish | completed"),
        (ended(read(Completed, &["A", "skipped", "B"])), "Done Finish | =AskippedB completed"),
        (ended(read(Completed, &["A"])), "Polling Poll(50ms) ! Polling"),
        (ended(read(Working, &["AB"])), "Polling Poll(50ms) ! Polling"),
        (ended(read_as(Err(outage()))), "Polling Poll(50ms) ! Polling"),
        (ended(read_as(Err(refused(ErrorKind::TaskNotFound)))), "Done Finish | completed"),
    ]);
}

#[test]
fn the_pause_that_was_answered() {
    let streamed = |more: Vec<Timed>| then(vec![answered(Some(paused("size?")), Exchange::Streaming)], more);
    let blocked = |more: Vec<Timed>| then(vec![answered(Some(paused("size?")), Exchange::Blocked)], more);
    let still = || read_as(Ok(paused("size?")));
    let restated = || event(status(asking("size?")));
    check(vec![
        (streamed(vec![]), "Streaming Listen(5s) | task:input-required"),
        (streamed(vec![restated()]), "Streaming Listen(5s)"),
        (streamed(vec![restated(), closed()]), "Done Finish"),
        (streamed(vec![closed()]), "Polling Poll(50ms)"),
        (streamed(vec![silent(), still()]), "Streaming Listen(10s)"),
        (streamed(vec![event(status(asking("colour?")))]), "Done Finish | input-required"),
        (vec![answered(None, Exchange::Streaming), silent()], "Done Finish"),
        (vec![answered(Some(paused("size?")), Exchange::EndedEarly), still()], "Subscribing Subscribe(5s)"),
        (blocked(vec![still(), still().after(29)]), "Polling Poll(50ms)"),
        (blocked(vec![still(), still().after(30)]), "Done Finish"),
        (blocked(vec![read_as(Ok(paused("colour?")))]), "Done Finish | input-required"),
    ]);
}

#[test]
fn going_on_through_pauses() {
    let rows = vec![
        (streaming([event(status(asking("size?")))]), "Streaming Listen(5s) | input-required"),
        (streaming([event(status(asking("size?"))), closed()]), "Polling Poll(50ms)"),
        (vec![answered(None, Exchange::Streaming), silent()], "CheckingSilence Read(0ns)"),
        (vec![at_once(Input::Found(paused("size?")))], "Subscribing Subscribe(5s) | task:input-required"),
    ];
    check_with(&WatchOptions { through_pauses: true, ..steady() }, rows);
}

#[test]
fn quirks_of_langgraph_and_agno() {
    let in_thread = |state| Task { id: "c1:run".into(), ..task(state, &[]) };
    let done = TaskStatus { message: Some(said("done")), ..Completed.into() };
    let done = StatusUpdate { task_id: "c1:run".into(), context_id: "c1".into(), status: done, ..Default::default() };
    let canceled_run = vec![
        sent(in_thread(Working), Exchange::Streaming),
        event(Event::Status(done)),
        read_as(Ok(in_thread(Canceled))),
    ];

    let agno: AgentCard = parse(json!({"name": "agno", "skills": [{"id": "s", "tags": ["agno"]}],
        "supportedInterfaces": [{"url": "https://agent.test/v1/message:stream", "protocolBinding": "JSONRPC"}]}));
    let waiting = |card| {
        let result = Ok(Task { history: vec![said("may I?")], ..task(Working, &[]) });
        opened([closed(), at_once(Input::Read { result, card })])
    };
    let completed = |later: Vec<Timed>| {
        let stored = Input::Read { result: Ok(task(Completed, &["A"])), card: Some(Arc::new(agno.clone())) };
        opened([event(status(Completed)), at_once(stored)].into_iter().chain(later))
    };
    check(vec![
        (completed(vec![]), "AwaitingFinalSnapshot Listen(50ms)"),
        (completed(vec![snapshot(Completed, &["B"])]), "Done Finish | =A completed"),
        (completed(vec![silent()]), "Done Finish | =A completed"),
        (canceled_run, "Done Finish | canceled"),
        (waiting(Some(Arc::new(agno))), "Done Fail(Refused)"),
        (waiting(None), "Subscribing Subscribe(5s) | said:may I?"),
    ]);
}
