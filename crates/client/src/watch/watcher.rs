//! The state machine behind a watch.

use std::{collections::VecDeque, mem, sync::Arc, time::Duration};

use a2ax_proto::{
    ArtifactUpdate, ErrorKind, Event, EventStream, GetTask, ProtocolError, Role, SendMessage, StatusUpdate, Task,
    TaskState, Version,
    reading::{Framework, Reading},
};
use futures_util::StreamExt;
use tokio::sync::Notify;

use super::{
    Position, WatchOptions,
    answered::{Answered, Evidence},
    overlap::{Overlap, has_content},
    position::{Authority, with_unread_content_in_status},
    retention::promises_to_keep_tasks,
    send::{Opening, Started},
    tokens::Tokens,
};
use crate::{
    Backoff, Client, Error, Notice,
    retry::retry_after,
    rt::{Instant, sleep, timeout},
};

/// How long an event may be on its way after a snapshot has shown it.
const IN_FLIGHT: Duration = Duration::from_millis(50);
/// A silent stream is checked against the task after this long, then ever less often. It may be
/// half open, and a2a-sdk 0.3 does not tell open streams of a cancel.
const FIRST_CHECK: Duration = Duration::from_secs(5);
const SLOWEST_CHECK: Duration = Duration::from_secs(60);
/// How long a finished task may lack output that was streamed, before that output counts as lost.
const STORED_WITHIN: Duration = Duration::from_secs(2);
/// How many subscriptions in a row may open with what could be a repeat, before polling takes over.
const MAX_DOUBTS: u8 = 8;
/// How many reads in a row may miss a task that another replica of the agent has.
const MAX_MISSES: u32 = 8;
/// What an error calls an answer that came outside any artifact.
const ANSWER: &str = "answer";
/// @a2a-js/sdk 0.3 returns no history unless asked for a length.
const WHOLE_HISTORY: u32 = 10_000;

pub(super) enum State {
    Sending(Box<SendMessage>),
    /// About to read this task for the first time.
    Opening(String),
    /// About to read the task of a stored position.
    Resuming,
    Streaming(Live),
    /// About to read the task, after this wait.
    Reading(Duration),
    Subscribing,
    /// To be reported after the events that are ready.
    Failed(Box<Error>),
    Done,
}

pub(super) struct Live {
    events: EventStream<Error>,
    /// Whether it joined the task midway, so that chunks may have been missed.
    rejoined: bool,
    /// What it opened with, for as long as its events may repeat that.
    overlap: Option<Box<Overlap>>,
    check_after: Backoff,
}

pub(super) struct Watcher {
    pub client: Client,
    options: WatchOptions,
    wake: Arc<Notify>,
    /// Has passed the events in `ready`.
    position: Position,
    ready: VecDeque<Event>,
    /// The pause that this watch's message answered.
    answered: Option<Answered>,
    poll_intervals: Backoff,
    /// Whether chunks have come by stream, which a snapshot may lag behind or lack.
    streamed: bool,
    /// Whether any came by a stream that joined midway, so that the finished task has to confirm them.
    unconfirmed: bool,
    may_subscribe: bool,
    /// Subscriptions in a row that were left for a possible repeat.
    doubts: u8,
    /// An artifact of which only a later chunk was seen, and not delivered.
    glimpsed: Option<String>,
    /// Since when reads have failed, and how many.
    failing: Option<(Instant, u32)>,
    tokens: Tokens,
}

impl Watcher {
    pub fn new(client: Client, options: WatchOptions, position: Position, wake: Arc<Notify>) -> Self {
        Self {
            client,
            poll_intervals: Backoff::growing_by_half(
                options.min_poll_interval,
                options.max_poll_interval.max(options.min_poll_interval),
            ),
            options,
            wake,
            streamed: position.has_artifacts(),
            position,
            ready: VecDeque::new(),
            answered: None,
            unconfirmed: false,
            may_subscribe: true,
            doubts: 0,
            glimpsed: None,
            failing: None,
            tokens: Tokens::default(),
        }
    }

    pub async fn next(&mut self, state: &mut State) -> Result<Option<Event>, Error> {
        loop {
            if let Some(event) = self.ready.pop_front() {
                // A catch-up may have been large, and most watches then sit idle.
                if self.ready.is_empty() {
                    self.ready.shrink_to(1);
                }
                return Ok(Some(event));
            }
            // The rare steps are boxed, so that a waiting watch holds no room for them.
            let step = match mem::replace(state, State::Done) {
                State::Done => return Ok(None),
                State::Failed(error) => return Err(*error),
                State::Sending(send) => Box::pin(self.send(*send)).await,
                State::Opening(id) => Box::pin(self.first_read(id)).await,
                State::Resuming if self.position.state().is_terminal() => Ok(State::Done),
                State::Resuming => Ok(State::Reading(Duration::ZERO)),
                State::Streaming(live) => self.listen(live).await,
                State::Reading(wait) => {
                    let _woken_or_not = timeout(wait, self.wake.notified()).await;
                    Box::pin(self.poll()).await
                }
                State::Subscribing => Box::pin(self.subscribe()).await,
            };
            self.client.transport.limits.check_output(self.position.bytes())?;
            *state = step.unwrap_or_else(|error| State::Failed(Box::new(error)));
        }
    }

    async fn send(&mut self, send: SendMessage) -> Result<State, Error> {
        let may_be_an_answer = send.message.task_id.is_some() || send.message.context_id.is_some();
        let blocks = !send.configuration.return_immediately;
        let Started { task, rest, before, cut } = match self.open(send).await? {
            Opening::Direct(message) => {
                self.ready.push_back(Event::Message(message));
                return Ok(State::Done);
            }
            Opening::Task(started) => *started,
        };
        self.answered = match before {
            Some(before) if before.status.state.is_paused() => {
                let turn_ended = blocks && !cut && rest.is_none();
                Some(Answered::new(&before.status, if turn_ended { Evidence::TurnEnded } else { Evidence::None }))
            }
            None if may_be_an_answer && rest.is_some() && task.status.state.is_paused() => {
                Some(Answered::new(&task.status, Evidence::Opened))
            }
            _ => None,
        };
        let settled = self.settles(&task);
        self.deliver_event(Event::Task(joined_by_id(task)));
        Ok(match rest {
            _ if settled => State::Done,
            Some(events) => State::Streaming(Live {
                events,
                rejoined: false,
                overlap: None,
                check_after: Backoff::doubling(FIRST_CHECK, SLOWEST_CHECK),
            }),
            None => State::Reading(self.slower()),
        })
    }

    async fn first_read(&mut self, id: String) -> Result<State, Error> {
        let task = self.read(&id).await?;
        let settled = self.settles(&task);
        self.deliver_event(Event::Task(task));
        Ok(if settled { State::Done } else { State::Subscribing })
    }

    async fn listen(&mut self, mut live: Live) -> Result<State, Error> {
        let event = match timeout(live.check_after.peek(), live.events.next()).await {
            Ok(Some(Ok(event))) => event,
            Ok(Some(Err(error))) => return Box::pin(self.after_stream_error(error, live.rejoined)).await,
            Ok(None) if self.ends_on_old_question(Answered::stands_on_close) => return Ok(State::Done),
            Ok(None) => return Ok(self.catch_up()),
            Err(_silent) if self.ends_on_old_question(|answered| answered.stands_on_silence()) => {
                return Ok(State::Done);
            }
            Err(_silent) => return Box::pin(self.check_silent(live)).await,
        };
        live.check_after.reset();
        match event {
            other if other.task_id().is_some_and(|id| id != self.position.task_id()) => {}
            event if live.overlap.as_ref().is_some_and(|overlap| overlap.may_hold(&event)) => return Ok(self.doubt()),
            Event::Task(snapshot) if live.rejoined && self.settles(&snapshot) => {
                return Ok(State::Reading(Duration::ZERO));
            }
            Event::Task(snapshot) => {
                if self.reconcile(joined_by_id(snapshot)) {
                    return Ok(State::Done);
                }
            }
            Event::Artifact(chunk) => {
                let known = self.position.has_artifact(&chunk.artifact.artifact_id);
                if chunk.append && !known && live.rejoined {
                    self.glimpsed = Some(chunk.artifact.artifact_id);
                    return Ok(self.stop_subscribing());
                }
                self.streamed = true;
                self.unconfirmed |= live.rejoined;
                let chunk = Event::Artifact(ArtifactUpdate { append: chunk.append && known, ..chunk });
                if has_content(&chunk) {
                    (live.overlap, self.doubts) = (None, 0);
                }
                self.deliver_event(chunk);
            }
            Event::Status(update)
                if self.position.state().is_paused()
                    && self.answered.as_mut().is_some_and(|old| old.is_restated_by(&update.status)) => {}
            Event::Status(update) if update.status.state.is_settled() => {
                return Box::pin(self.end_turn(update, live)).await;
            }
            event => self.deliver_event(event),
        }
        Ok(State::Streaming(live))
    }

    /// The task is read once more if the stream may have missed something, said nothing, or is known
    /// to end otherwise than the stored task.
    async fn end_turn(&mut self, mut update: StatusUpdate, mut live: Live) -> Result<State, Error> {
        let state = update.status.state;
        let is_completed = state == TaskState::Completed;
        let said_nothing = update.status.message.is_none() && !(is_completed && self.position.has_artifacts());
        // Then the answer, if there is one, is only in the stored task.
        let lacks_answer = said_nothing && is_completed;
        // langgraph-api 0.16 completes the stream of a canceled run, and stamps a pause with another
        // time than the stored one, by which an answer would not find it.
        let is_langgraph = Framework::run_in(&update.task_id, &update.context_id).is_some();
        if lacks_answer {
            update.status.extra.merge(update.extra.clone());
        }
        if live.rejoined || said_nothing || is_langgraph {
            let must_confirm = !live.rejoined && (lacks_answer || (is_langgraph && state != TaskState::Failed));
            let lag = if must_confirm { STORED_WITHIN } else { Duration::ZERO };
            let mut stored = self.read_in_state(state, lag).await;
            if lacks_answer && stored.is_err() {
                stored = final_snapshot(&mut live.events).await.map_or(stored, Ok);
            }
            match stored {
                Ok(snapshot)
                    if snapshot.status.state == state && !(live.rejoined && self.lost_in(&snapshot).is_some()) =>
                {
                    if state.is_paused() && update.status.message.is_none() && update.status.timestamp.is_some() {
                        update.status.timestamp = snapshot.status.timestamp.or(update.status.timestamp);
                    }
                    if live.rejoined || said_nothing {
                        update = self.add_what_was_stored(update, snapshot, live.rejoined);
                    }
                }
                Ok(_) if live.rejoined => return Ok(self.stop_subscribing()),
                // agno 3.1 completes the stream of a run that failed.
                Ok(snapshot) if is_completed && snapshot.status.state.is_terminal() => return self.take(snapshot),
                Ok(snapshot) if lacks_answer => self.check_for_hidden_pause(&snapshot).await?,
                Err(error) if (live.rejoined || lacks_answer) && error.is_transient() => {
                    return Ok(self.stop_subscribing());
                }
                _ => {}
            }
        }
        self.answered = None;
        self.deliver_event(Event::Status(update));
        Ok(if self.ends_at(state) { State::Done } else { State::Streaming(live) })
    }

    /// Delivers what the stored task has beyond its stream, and gives the status that is to follow.
    fn add_what_was_stored(&mut self, mut update: StatusUpdate, snapshot: Task, rejoined: bool) -> StatusUpdate {
        let snapshot = with_unread_content_in_status(snapshot);
        if update.status.message.is_none() && !self.position.has_artifacts() {
            update.status.message.clone_from(&snapshot.status.message);
            update.status.extra.merge(snapshot.status.extra.clone());
        }
        let snapshot = Task { status: update.status.clone(), ..snapshot };
        let authority = if rejoined { Authority::Settled } else { Authority::MayLag };
        for event in self.position.difference(snapshot, authority, false) {
            self.deliver_event(event);
        }
        update
    }

    /// agno 3.1 shows a run that waits for a person as working, for ever. Only then has it any text.
    async fn check_for_hidden_pause(&self, snapshot: &Task) -> Result<(), Error> {
        let (TaskState::Working, [said]) = (snapshot.status.state, &snapshot.history[..]) else { return Ok(()) };
        let route = self.client.transport.route().await?;
        if route.card().and_then(Framework::of_card) != Some(Framework::Agno) || said.text().is_empty() {
            return Ok(());
        }
        let why = format!("its run waits for a person, and Agno takes no answer over A2A: {:.200}", said.text());
        Err(Error::Refused(ProtocolError::new(ErrorKind::InvalidAgentResponse, why)))
    }

    /// Reads the task, and again for up to `lag` while it has neither ended nor reached the state that its
    /// stream gave.
    async fn read_in_state(&self, state: TaskState, lag: Duration) -> Result<Task, Error> {
        let give_up_at = Instant::now() + lag;
        let mut backoff = Backoff::doubling(lag / 200, lag / 10);
        loop {
            let snapshot = self.read(self.position.task_id()).await?;
            if snapshot.status.state == state || snapshot.status.state.is_terminal() || Instant::now() >= give_up_at {
                return Ok(snapshot);
            }
            sleep(backoff.next_delay()).await;
        }
    }

    async fn check_silent(&mut self, live: Live) -> Result<State, Error> {
        let still_live = |mut live: Live| {
            live.check_after.grow();
            State::Streaming(live)
        };
        let Ok(snapshot) = self.read(self.position.task_id()).await else { return Ok(still_live(live)) };
        let missed = |event: &Event| match event {
            Event::Status(update) => update.status.state != self.position.state(),
            event => matches!(event, Event::Artifact(_)),
        };
        let is_behind = !self.is_answered_pause(&snapshot)
            && self.position.difference(snapshot, Authority::MayLag, true).iter().any(missed);
        if !is_behind {
            return Ok(still_live(live));
        }
        // The events may just have been on their way, and the stream is the better source.
        let mut events = live.events.peekable();
        let alive = timeout(IN_FLIGHT, std::pin::Pin::new(&mut events).peek()).await.is_ok();
        Ok(if alive { State::Streaming(Live { events: events.boxed(), ..live }) } else { self.catch_up() })
    }

    async fn after_stream_error(&mut self, error: Error, rejoined: bool) -> Result<State, Error> {
        match error {
            _ if error.is_transient() => Ok(self.catch_up()),
            Error::TooLarge { .. } => Err(error),
            // An agent that broke may leave its task working for good, so there is no waiting.
            _ => match self.read(self.position.task_id()).await {
                Ok(snapshot) if self.settles(&snapshot) => self.take(snapshot),
                // strands-agents 1.72 names a task, refuses the message, and never works on that task.
                Ok(_) if !rejoined && matches!(error, Error::Refused(_)) => Err(error),
                Ok(_) if !error.may_have_run() || matches!(error, Error::Malformed(_)) => Ok(self.stop_subscribing()),
                _ => Err(error),
            },
        }
    }

    fn catch_up(&mut self) -> State {
        if !self.position.state().is_paused() {
            self.notify(&Notice::StreamDropped { task_id: self.position.task_id().into() });
        }
        State::Reading(self.slower())
    }

    async fn poll(&mut self) -> Result<State, Error> {
        let error = match self.read(self.position.task_id()).await {
            Ok(snapshot) => {
                self.check_for_hidden_pause(&snapshot).await?;
                return self.take(snapshot);
            }
            Err(error) => error,
        };
        if error.kind() == Some(ErrorKind::TaskNotFound) && self.may_have_replicas_apart().await? {
            return self.try_another_replica(error);
        }
        if !(error.is_transient() || error.kind() == Some(ErrorKind::Internal)) {
            return Err(error);
        }
        self.try_again(error, self.options.patience)
    }

    async fn may_have_replicas_apart(&self) -> Result<bool, Error> {
        let route = self.client.transport.route().await?;
        Ok(!self.streamed && !route.card().is_some_and(promises_to_keep_tasks))
    }

    fn try_another_replica(&mut self, error: Error) -> Result<State, Error> {
        self.client.retention.note_missing_task();
        let (_, misses) = self.failing.get_or_insert((Instant::now(), 0));
        *misses += 1;
        if *misses > MAX_MISSES { Err(error) } else { Ok(State::Reading(self.options.min_poll_interval)) }
    }

    fn try_again(&mut self, error: Error, patience: Duration) -> Result<State, Error> {
        let (since, failures) = self.failing.get_or_insert((Instant::now(), 0));
        *failures += 1;
        if since.elapsed() >= patience {
            return Err(error);
        }
        let (attempt, delay) = (*failures, self.slower().max(retry_after(&error).unwrap_or_default().min(patience)));
        self.notify(&Notice::Retrying { attempt, delay, error });
        Ok(State::Reading(delay))
    }

    /// Goes on from a snapshot that was read after a gap.
    fn take(&mut self, snapshot: Task) -> Result<State, Error> {
        if let Some(id) = self.lost_in(&snapshot) {
            return self.try_again(Error::Incomplete(id), STORED_WITHIN);
        }
        self.failing = None;
        let timeout = self.client.transport.timeout;
        self.answered.take_if(|answered| answered.is(&snapshot.status) && answered.stands_by(Instant::now(), timeout));
        Ok(match self.reconcile(snapshot) {
            true => State::Done,
            false if self.may_subscribe && !self.answered.as_ref().is_some_and(Answered::is_running_out) => {
                State::Subscribing
            }
            false => State::Reading(self.slower()),
        })
    }

    /// An artifact that the stream left unfinished and that a completed snapshot cannot make whole.
    fn lost_in(&self, snapshot: &Task) -> Option<String> {
        if self.tokens.were_streamed && !self.position.has_artifacts() && is_completed_without_a_word(snapshot) {
            return Some(ANSWER.to_owned());
        }
        let never_kept = self.glimpsed.as_deref().filter(|id| snapshot.artifacts.by_id(id).is_none());
        let lost = never_kept.or_else(|| self.position.lost_in(snapshot).filter(|_| self.streamed));
        let lost = lost.or_else(|| self.position.shorter_in(snapshot).filter(|_| self.unconfirmed));
        lost.filter(|_| snapshot.status.state == TaskState::Completed).map(str::to_owned)
    }

    /// Live chunks are trusted only after a snapshot that covers what was delivered.
    async fn subscribe(&mut self) -> Result<State, Error> {
        // 0.3 promises no such snapshot, and subscribing to a2a-sdk 0.3 makes it store every
        // later chunk twice.
        if !self.may_stream().await? || self.client.transport.route().await?.codec().version() == Version::V0_3 {
            self.may_subscribe = false;
            return Ok(State::Reading(self.slower()));
        }
        let opened = async {
            let mut events = self.client.subscribe_to_task(self.position.task_id()).await?;
            Ok((events.next().await.transpose()?, events))
        };
        let limit = self.client.transport.timeout.min(FIRST_CHECK);
        match timeout(limit, opened).await.unwrap_or(Err(Error::TimedOut(limit))) {
            Ok((Some(Event::Task(snapshot)), events)) if snapshot.id == self.position.task_id() => {
                let snapshot = joined_by_id(snapshot);
                if self.settles(&snapshot) {
                    return self.take(snapshot);
                }
                if !self.position.is_covered_by(&snapshot) {
                    return Ok(self.stop_subscribing());
                }
                let overlap = Some(Box::new(Overlap::of(&snapshot)));
                self.reconcile(snapshot);
                if self.doubts == 0 {
                    self.notify(&Notice::Resubscribed { task_id: self.position.task_id().into() });
                }
                Ok(State::Streaming(Live {
                    events,
                    rejoined: true,
                    overlap,
                    check_after: Backoff::doubling(FIRST_CHECK, SLOWEST_CHECK),
                }))
            }
            Err(error @ (Error::Unreachable { .. } | Error::Interrupted { .. } | Error::Http(_)))
                if error.is_transient() =>
            {
                Ok(State::Reading(self.slower()))
            }
            _ => Ok(self.stop_subscribing()),
        }
    }

    /// Leaves a stream whose next event may be a repeat. If it was new, the next read has it.
    fn doubt(&mut self) -> State {
        self.doubts += 1;
        if self.doubts < MAX_DOUBTS { State::Reading(self.slower()) } else { self.stop_subscribing() }
    }

    fn stop_subscribing(&mut self) -> State {
        if mem::take(&mut self.may_subscribe) {
            self.notify(&Notice::Polling { task_id: self.position.task_id().into() });
        }
        State::Reading(self.slower())
    }

    /// Delivers what the snapshot adds. Says whether the watch is over.
    fn reconcile(&mut self, snapshot: Task) -> bool {
        let (stale, settled) = (self.is_answered_pause(&snapshot), self.settles(&snapshot));
        let authority = match (snapshot.status.state.is_settled() && !stale, self.streamed) {
            (true, _) => Authority::Settled,
            (false, true) => Authority::MayLag,
            (false, false) => Authority::OnlySource,
        };
        self.position.difference(snapshot, authority, !stale).into_iter().for_each(|event| self.deliver_event(event));
        settled
    }

    fn deliver_event(&mut self, mut event: Event) {
        match &event {
            Event::Artifact(chunk) if self.position.is_shrunk_by(chunk) => {
                self.notify(&Notice::Shrunk { artifact_id: chunk.artifact.artifact_id.clone() });
            }
            // From here on, a pause that cannot be told from the answered one is a new one.
            Event::Status(_) => self.answered = self.answered.take().filter(Answered::is_distinct),
            Event::Message(message) if message.role == Role::Agent && self.position.state().is_paused() => {
                self.answered = self.answered.take().filter(Answered::is_distinct);
            }
            _ => {}
        }
        if event.status().is_some_and(|status| status.state == TaskState::Unspecified) {
            self.notify(&Notice::UnknownState);
        }
        match &mut event {
            Event::Status(StatusUpdate { status, .. }) | Event::Task(Task { status, .. })
                if !status.state.is_settled() =>
            {
                if let Some(message) = &mut status.message {
                    self.tokens.note(message);
                }
            }
            Event::Message(message) => {
                self.tokens.were_streamed |= message.role != Role::User && message.looks_like_a_token()
            }
            _ => {}
        }
        self.position.advance(&event);
        self.poll_intervals.reset();
        self.ready.push_back(event);
    }

    fn settles(&self, snapshot: &Task) -> bool {
        self.ends_at(snapshot.status.state) && !self.is_answered_pause(snapshot)
    }

    fn ends_at(&self, state: TaskState) -> bool {
        state.is_terminal() || (state.is_paused() && !self.options.through_pauses)
    }

    fn is_answered_pause(&self, snapshot: &Task) -> bool {
        self.answered.as_ref().is_some_and(|answered| answered.is(&snapshot.status))
    }

    /// Whether the watch ends here because the answered question stands, as `stands` judges.
    fn ends_on_old_question(&mut self, stands: impl FnOnce(&mut Answered) -> bool) -> bool {
        self.position.state().is_paused() && self.answered.take_if(stands).is_some() && !self.options.through_pauses
    }

    /// The next wait between polls. Any new event resets it.
    fn slower(&mut self) -> Duration {
        self.poll_intervals.next_delay()
    }

    pub async fn read(&self, id: &str) -> Result<Task, Error> {
        let is_old = self.client.transport.route().await?.codec().version() == Version::V0_3;
        let history_length = self.options.history_length.or(is_old.then_some(WHOLE_HISTORY));
        match self.client.get_task(GetTask { id: id.to_owned(), history_length }).await? {
            task if task.id == id => Ok(joined_by_id(task)),
            _ => Err(Error::unexpected("it holds another task than was asked for")),
        }
    }

    pub async fn may_stream(&self) -> Result<bool, Error> {
        let route = self.client.transport.route().await?;
        Ok(self.options.streaming.unwrap_or_else(|| route.card().is_some_and(|card| card.capabilities.streaming)))
    }

    pub fn notify(&self, notice: &Notice) {
        (self.client.transport.notify)(notice);
    }
}

/// The whole task, which agno 3.1 sends after the final status. Without a database it cannot be read again.
async fn final_snapshot(events: &mut EventStream<Error>) -> Option<Task> {
    match timeout(IN_FLIGHT, events.next()).await {
        Ok(Some(Ok(Event::Task(task)))) => Some(joined_by_id(task)),
        _ => None,
    }
}

/// Then tokens that came in statuses, and were missed, are nowhere to be had.
fn is_completed_without_a_word(task: &Task) -> bool {
    task.status.state == TaskState::Completed && task.artifacts.is_empty() && Reading::of(task).said().next().is_none()
}

/// fasta2a stores an addition to an artifact as another artifact with the same id.
fn joined_by_id(mut task: Task) -> Task {
    let mut joined = Task::default();
    for (at, mut artifact) in mem::take(&mut task.artifacts).into_iter().enumerate() {
        // Agents older than 0.2 give no ids.
        if artifact.artifact_id.is_empty() && at > 0 {
            artifact.artifact_id = format!("#{at}");
        }
        let applied =
            joined.apply(Event::Artifact(ArtifactUpdate { artifact, append: true, ..ArtifactUpdate::default() }));
        debug_assert!(applied.is_ok());
    }
    Task { artifacts: joined.artifacts, ..task }
}
