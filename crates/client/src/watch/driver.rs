//! Performs the state machine's actions, and gives it their results. It makes no decisions.

use std::{mem, sync::Arc, time::Duration};

use a2ax_proto::{Event, EventStream, SendMessage};
use futures_util::{FutureExt, StreamExt};
use tokio::sync::Notify;

use super::{
    Position, WatchOptions,
    calls::Calls,
    machine::{Action, Input, Machine, Report, StreamItem},
    question::QuestionTracker,
    send::Opening,
};
use crate::{
    Client, Error,
    net::Meter,
    rt::{self, Instant},
};

/// How a watch begins.
pub(super) enum Start {
    Send(Box<SendMessage>),
    Task(String),
    Resume,
}

enum Step {
    Start(Start),
    Act(Action),
}

pub(super) struct Driver {
    machine: Machine,
    calls: Calls,
    step: Step,
    stream: Option<EventStream<Error>>,
    wake: Arc<Notify>,
    meter: Option<Meter>,
    /// Whether the stream was left open in a wait, so that its reader may hold part of an event.
    may_be_inside_an_event: bool,
    questions: QuestionTracker,
    /// A pause that follows the question that was fetched for it.
    held: Option<Box<Event>>,
}

impl Driver {
    pub fn new(client: Client, options: WatchOptions, position: Position, start: Start, wake: Arc<Notify>) -> Self {
        let calls = Calls::new(client, &options);
        let transport = &calls.client.transport;
        let questions = QuestionTracker { has_question: position.state().is_paused() };
        let machine = Machine::new(options, transport.timeout, transport.limits, position);
        let meter = calls.client.context.values.get().cloned();
        Self {
            machine,
            calls,
            step: Step::Start(start),
            stream: None,
            wake,
            meter,
            may_be_inside_an_event: false,
            questions,
            held: None,
        }
    }

    /// The next event, or `None` at the end.
    pub async fn next(&mut self) -> Result<Option<Event>, Error> {
        if let Some(pause) = self.held.take() {
            return Ok(Some(*pause));
        }
        loop {
            if let Some(event) = self.machine.next_event() {
                if let Some(pause) = self.questions.pause_without_question(&event)
                    && let Some(question) = self.calls.question_of(pause).boxed().await
                {
                    self.held = Some(Box::new(event));
                    return Ok(Some(question));
                }
                return Ok(Some(event));
            }
            if !self.may_be_inside_an_event
                && let Some(meter) = &self.meter
            {
                meter.clear();
            }
            // The futures of calls are large. They are boxed so that a watch that only waits stays small.
            // `boxed` also keeps the proof that the deepest are `Send` within the compiler's recursion limit.
            let input = match mem::replace(&mut self.step, Step::Act(Action::Finish)) {
                Step::Start(start) => self.start(start).boxed().await?,
                Step::Act(Action::Listen(limit)) => Input::Stream(self.listen(limit).await),
                Step::Act(Action::Subscribe(limit)) => Box::pin(self.subscribe(limit)).await?,
                Step::Act(Action::Read(delay)) => {
                    if !delay.is_zero() {
                        rt::sleep(delay).await;
                    }
                    Box::pin(self.read()).await
                }
                Step::Act(Action::Poll(delay)) => {
                    let _woken_or_not = rt::timeout(delay, self.wake.notified()).await;
                    Box::pin(self.read()).await
                }
                Step::Act(Action::Finish) => return Ok(None),
                Step::Act(Action::Fail(error)) => return Err(*error),
            };
            self.handle(input);
        }
    }

    fn handle(&mut self, input: Input) {
        let was_silent = matches!(input, Input::Stream(StreamItem::Silent));
        if was_silent && self.calls.pulse.take() {
            self.machine.note_sign_of_life();
        }
        self.step = Step::Act(self.machine.handle(input, Instant::now()));
        for report in self.machine.take_reports() {
            match report {
                Report::Notice(notice) => self.calls.notify(&notice),
                Report::TaskMissing => self.calls.client.retention.note_missing_task(),
            }
        }
        if !self.machine.uses_stream() {
            self.stream = None;
        }
        self.may_be_inside_an_event = was_silent && self.stream.is_some();
    }

    async fn start(&mut self, start: Start) -> Result<Input, Error> {
        match start {
            Start::Send(send) => match self.calls.send(*send).await? {
                Opening::DirectReply(message) => Ok(Input::DirectReply(message)),
                Opening::Task(sent, stream) => {
                    self.stream = stream;
                    Ok(Input::SendResult(sent))
                }
            },
            Start::Task(id) => self.calls.read(&id).await.map(Input::Found),
            Start::Resume => Ok(Input::Resumed),
        }
    }

    async fn listen(&mut self, limit: Duration) -> StreamItem {
        let Some(stream) = &mut self.stream else { return StreamItem::Closed };
        loop {
            let earlier = self.meter.as_ref().map_or(0, Meter::bytes);
            let next = rt::timeout(limit, stream.next()).await;
            // That is no silence. A check of the task would need room of its own, behind the event's.
            let is_busy =
                next.is_err() && self.meter.as_ref().is_some_and(|meter| meter.is_inside_large_event(earlier));
            if !is_busy {
                return item_of(next);
            }
        }
    }

    async fn subscribe(&mut self, limit: Duration) -> Result<Input, Error> {
        if !self.calls.may_subscribe().await? {
            return Ok(Input::CannotSubscribe);
        }
        let first = async {
            match self.calls.client.subscribe_to_task(self.machine.position().task_id()).await {
                Ok(stream) => self.stream.insert(stream).next().await,
                Err(error) => Some(Err(error)),
            }
        };
        let first = rt::timeout(limit, first).await;
        if first.is_err() && self.meter.as_ref().is_some_and(|meter| meter.is_inside_large_event(0)) {
            return Ok(Input::Stream(self.listen(limit).await));
        }
        Ok(Input::Stream(item_of(first)))
    }

    async fn read(&mut self) -> Input {
        match self.calls.client.transport.route().await {
            Ok(route) => {
                let result = self.calls.read_on(&route, self.machine.position().task_id()).await;
                Input::Read { result, card: route.shared_card() }
            }
            Err(error) => Input::Read { result: Err(error), card: None },
        }
    }
}

fn item_of(next: Result<Option<Result<Event, Error>>, rt::Elapsed>) -> StreamItem {
    match next {
        Ok(Some(Ok(event))) => StreamItem::Event(event),
        Ok(Some(Err(error))) => StreamItem::Failed(error),
        Ok(None) => StreamItem::Closed,
        Err(_) => StreamItem::Silent,
    }
}
