//! One message's way to the agent, and the way back of all that it leads to.
//!
//! The link is saved before the message leaves and again once the agent has named its task. A run
//! that is resumed finds one of three things: nothing, so it sends; both, so it reattaches; or only
//! the first, and then it must find out whether the message arrived, or fail.

use std::{collections::HashMap, pin::pin, sync::atomic::Ordering, time::Duration};

use a2ax_client::{
    Client, Error, Watch,
    locate::Conversation,
    watch::{Position, WatchOptions},
};
use a2ax_proto::{
    DEDUPE_EXTENSION, ErrorKind, Event, GetTask, Json, Message, ProtocolError, StatusUpdate, Task, TaskState,
    TaskStatus, Timestamp,
    reading::{Framework, Transcript},
};
use a2ax_server::{AgentError, Outcome, Run};
use a2ax_store::Entry;
use futures_util::FutureExt;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::{
    Forwarder,
    checkpoint::{SentMessage, UpstreamCheckpoint, message_id_for},
    event_filter::EventFilter,
    normalizer::Normalizer,
    outgoing::{self, MAX_REFERENCES},
    refusal::{for_caller, for_log, is_access_failure, is_task_not_found, leaves_doubt},
    renamed,
};

/// A caller hears nothing until the agent has chosen between a task and a direct message. After this
/// long they get a task anyway, before a proxy or their own client gives up on the silence.
const TASK_AFTER: Duration = Duration::from_secs(20);
/// How long an agent that has an answer may go on showing the question, after the hub lost sight of it.
const OLD_QUESTION_STANDS_AFTER: Duration = Duration::from_secs(30);
/// How long a run waits with its agent for authorization. That can take days, so `revisit` does the rest.
const AUTH_WAIT: Duration = Duration::from_secs(60);
const SLOWEST_AUTH_POLL: Duration = Duration::from_secs(10);
const CANCEL_WAIT: Duration = Duration::from_secs(5);
const RETRY_EVERY: Duration = Duration::from_secs(1);
/// How long a note waits to see whether the task completes with it, in which case it is the answer.
const NOTE_WAIT: Duration = Duration::from_millis(100);
const RECENT_HISTORY: u32 = 100;

const FORGOTTEN: &str = "the agent no longer knows this task; it may have restarted";
const UNFOLLOWED: &str = "the hub could not follow the agent's task to its end";
const NOT_KEPT: &str = "the hub missed part of the answer while it restarted, and the agent has not kept it";
const UNKNOWN: &str = "the hub cannot know whether the agent got the message, and has not sent it again";
/// How agno 3.1 fails a send that does not block, before it runs anything, if the agent has no database.
const NO_BACKGROUND: &str = "Error: Background execution requires a database";

pub(super) struct ForwardedRun<'a> {
    forwarder: &'a Forwarder,
    run: &'a Run,
    link: UpstreamCheckpoint,
    /// Has the newest word on the session, which the agent's host may name in any reply.
    conversation: Conversation,
    /// The tasks that the message refers to, by the agent's id and the hub's.
    references: Vec<(String, String)>,
    /// Whether the caller has been given a task, and so can get no direct reply.
    has_task: bool,
}

/// What a send led to.
enum Opened {
    Task(Box<Task>, Watch),
    Over(Box<Outcome>),
}

impl<'a> ForwardedRun<'a> {
    pub fn new(forwarder: &'a Forwarder, run: &'a Run) -> Self {
        let has_task = run.task().status.state != TaskState::Unspecified;
        let link = UpstreamCheckpoint::read(run.checkpoint());
        Self { forwarder, run, conversation: link.conversation(), link, references: Vec::new(), has_task }
    }

    pub async fn take(&mut self) -> Result<Outcome, AgentError> {
        let run = self.run;
        if run.message().reference_task_ids.len() > MAX_REFERENCES {
            let why = format!("a message can refer to at most {MAX_REFERENCES} tasks");
            return Ok(Outcome::refuse(ProtocolError::invalid_params(why)));
        }
        self.references = outgoing::references(run).await?;
        let turn = run.history().count();
        let opened = match self.link.sent.clone().filter(|sent| run.is_resumed() && sent.turn == turn) {
            Some(sent) if sent.arrived => return run.unless_stopped(Box::pin(self.reattach(false))).await?,
            _ if run.is_resumed() && self.is_dealt_with().await? => {
                return run.unless_stopped(Box::pin(self.reattach(true))).await?;
            }
            None => Box::pin(self.send(turn)).await?,
            Some(sent) => run.unless_stopped(Box::pin(self.settle_doubt(sent))).await??,
        };
        match opened {
            Opened::Over(outcome) => Ok(*outcome),
            Opened::Task(task, watch) => run.unless_stopped(self.follow_from(*task, watch)).await?,
        }
    }

    /// Tells the agent that the hub has failed the task, so that it does not work on for nobody.
    pub async fn abandon(&self) {
        if let Some(id) = self.link.task_id.clone() {
            timeout(CANCEL_WAIT, self.forwarder.abandon_task(id, &self.conversation)).await.ok();
        }
    }

    /// Whether the message was an answer that left the task waiting for authorization. A run that is
    /// resumed after that must not send it again.
    async fn is_dealt_with(&self) -> Result<bool, AgentError> {
        Ok(self.run.find_task(&self.run.task().id).await?.is_some_and(|ours| {
            let was_refused = matches!(ours.verdict.as_deref(), Some(Entry::Refused(_)));
            was_refused || (!ours.undecided && ours.task.status.state == TaskState::AuthRequired)
        }))
    }

    async fn send(&mut self, turn: usize) -> Result<Opened, AgentError> {
        let run = self.run;
        if run.is_follow_up() && self.link.task_id.is_none() {
            return Ok(over(Outcome::fail(FORGOTTEN)));
        }
        // Before the link is saved: a restart while the agent is being looked for leaves no doubt.
        let new_session = match run.unless_stopped(self.client().new_session()).await? {
            Ok(session) => session,
            Err(error) => return Ok(over(self.refuse(&error, true))),
        };
        // Held until the link has been saved, which is where later messages find it.
        let new_session = new_session.map(|session| self.forwarder.sessions.agree(run.context_key(), session));
        if !run.is_follow_up() {
            let known = outgoing::locator(run).await?;
            self.link.context_id = known.context_id;
            self.link.session = known.session.or(new_session.as_deref().cloned());
            self.conversation = self.link.conversation();
        }
        let message_id = message_id_for(&run.message().message_id);
        let sent = SentMessage { turn, message_id, at: Timestamp::now(), arrived: false };
        let earlier = self.link.sent.replace(sent.clone());
        let delivery = async {
            self.save().await?;
            self.deliver(&sent).await
        };
        let error = match run.uninterrupted(delivery).await? {
            Ok(opened) => return Ok(opened),
            Err(error) if leaves_doubt(&error) => return Ok(over(self.fail(UNKNOWN, &error))),
            Err(error) => error,
        };
        let nothing_ran = came_before_the_send(&error);
        let Some(id) = self.link.task_id.clone() else { return Ok(over(self.refuse(&error, nothing_ran))) };
        if is_task_not_found(&error) {
            return Ok(over(Outcome::fail(FORGOTTEN)));
        }
        // The question stays open, and the next answer to it must not pass for this one.
        self.link.sent = earlier;
        self.save().await?;
        // Unless the agent has ended its task meanwhile, which the hub's must then show.
        if matches!(error, Error::Refused(_))
            && let Ok(task) = self.read(&id).await
            && task.status.state.is_terminal()
        {
            return Ok(Opened::Task(Box::new(task), self.client().watch_task(id)));
        }
        Ok(over(self.refuse(&error, nothing_ran)))
    }

    /// Sends the message, and saves what the agent's first event says about its ids.
    async fn deliver(&mut self, sent: &SentMessage) -> Result<Result<Opened, Error>, AgentError> {
        let (mut first, mut watch) = self.open(sent).await;
        if let Ok(Event::Task(task)) = &first
            && task.reason().is_some_and(|reason| reason.starts_with(NO_BACKGROUND))
            && self.forwarder.streaming.is_none()
        {
            self.forwarder.needs_a_stream.store(true, Ordering::Relaxed);
            (first, watch) = Box::pin(self.open(sent)).await;
        }
        let first = match first {
            Ok(first) => first,
            Err(error) => return Ok(Err(error)),
        };
        let context_id = first.context_id().filter(|id| !id.is_empty()).map(str::to_owned);
        self.link.context_id = context_id.or(self.link.context_id.take());
        match first {
            Event::Task(task) => {
                if self.link.task_id.replace(task.id.clone()).is_some_and(|earlier| earlier != task.id) {
                    self.link.inherited = self.run.task().artifacts.len();
                }
                self.confirm(&task).await?;
                Ok(Ok(Opened::Task(Box::new(task), watch)))
            }
            Event::Message(message) => {
                self.save().await?;
                self.after_reply(message).await.map(Ok)
            }
            _ => Err("a watch opened with an update".into()),
        }
    }

    async fn open(&mut self, sent: &SentMessage) -> (Result<Event, Error>, Watch) {
        let request = outgoing::request(self.run, &self.link, &sent.message_id, &self.references);
        let mut watch = self.options().send(&self.client(), request);
        let first = {
            let mut first = pin!(watch.next());
            match timeout(TASK_AFTER, &mut first).await {
                Ok(first) => first,
                Err(_) => {
                    self.run.accept();
                    self.has_task = true;
                    first.await
                }
            }
        };
        (first.and_then(|first| first.ok_or_else(|| Error::Setting("no event".into()))), watch)
    }

    /// Passes a direct reply on. If the caller has a task already, that completes with it.
    async fn reply(&self, message: Message, mut filter: EventFilter) -> Result<Outcome, AgentError> {
        if !self.has_task {
            return Ok(Outcome::reply(filter.with_hub_ids(message)));
        }
        let status = TaskStatus { message: Some(message), ..TaskState::Completed.into() };
        let events = filter.pass(vec![Event::Status(StatusUpdate { status, ..StatusUpdate::default() })]);
        Ok(self.relay(events).await?.ok_or("a completed status did not end the run")?)
    }

    /// A direct reply to an answer need not mean that the agent's task is done.
    async fn after_reply(&mut self, message: Message) -> Result<Opened, AgentError> {
        let ours = self.filter().with_hub_ids(message.clone());
        let Some(id) = self.link.task_id.clone() else { return self.reply(message, self.filter()).await.map(over) };
        let mut theirs = match self.read_patiently(&id).await {
            Ok(theirs) => theirs,
            Err(error) if error.is_transient() => return Ok(over(self.fail(UNFOLLOWED, &error))),
            Err(_) => return self.reply(message, self.filter()).await.map(over),
        };
        self.confirm(&theirs).await?;
        let mut filter = self.filter();
        let says_more =
            theirs.status.message.as_ref().is_some_and(|own| own.parts != message.parts && !filter.has_seen(own));
        let pause = match theirs.status.state {
            TaskState::InputRequired if !says_more => Some(Outcome::ask(ours)),
            TaskState::AuthRequired if !says_more => Some(Outcome::need_auth(ours)),
            TaskState::Completed if !says_more => None,
            _ => {
                let watch = self.resume(Position::of(&theirs), false);
                if theirs.history.iter().all(|filed| filed.message_id != message.message_id) {
                    theirs.history.push(message);
                }
                return Ok(Opened::Task(Box::new(theirs), watch));
            }
        };
        let mut output = filter.unfold(self.run.task(), theirs);
        output.retain(|event| matches!(event, Event::Artifact(_)));
        self.relay(filter.pass(output)).await?;
        match pause {
            Some(pause) => Ok(over(pause)),
            None => self.reply(message, filter).await.map(over),
        }
    }

    async fn read_patiently(&self, id: &str) -> Result<Task, Error> {
        let give_up_at = Instant::now() + self.forwarder.patience;
        loop {
            match self.read(id).await {
                Err(error) if error.is_transient() && Instant::now() < give_up_at => sleep(RETRY_EVERY).await,
                read => return read,
            }
        }
    }

    async fn confirm(&mut self, theirs: &Task) -> Result<(), AgentError> {
        self.link.sent.iter_mut().for_each(|sent| sent.arrived = true);
        let saved = self.save().await;
        // A cancel came between the send and this, so it cannot have known the task.
        if saved.is_err()
            && let Some(ours) = self.run.find_task(&self.run.task().id).await?
            && ours.task.status.state == TaskState::Canceled
        {
            self.forwarder.abandon_task(theirs.id.clone(), &self.conversation).await;
        }
        saved
    }

    /// The hub stopped between saving that the message would go and hearing of it.
    async fn settle_doubt(&mut self, sent: SentMessage) -> Result<Opened, AgentError> {
        let give_up_at = Instant::now() + self.forwarder.patience;
        loop {
            match self.trace(&sent).await? {
                Ok(opened) => return Ok(opened),
                Err(error) if is_task_not_found(&error) => return Ok(over(Outcome::fail(FORGOTTEN))),
                Err(error) if is_recoverable(&error) && Instant::now() < give_up_at => sleep(RETRY_EVERY).await,
                Err(error) => return Ok(over(self.fail(UNKNOWN, &error))),
            }
        }
    }

    /// Only an agent that ignores repeats, or the history of the task that was answered, can tell.
    async fn trace(&mut self, sent: &SentMessage) -> Result<Result<Opened, Error>, AgentError> {
        match self.client().card().await {
            Ok(card) if ignores_repeats_since(&card, sent.at) => return self.deliver(sent).await,
            Ok(_) => {}
            Err(error) => return Ok(Err(error)),
        }
        if let Some(id) = self.link.task_id.clone() {
            match self.read(&id).await {
                Ok(task) if task.history.iter().any(|filed| filed.message_id == sent.message_id) => {
                    self.confirm(&task).await?;
                    return Ok(Ok(over(self.reattach(false).await?)));
                }
                Ok(_) => {}
                Err(error) => return Ok(Err(error)),
            }
        }
        Ok(Ok(over(Outcome::fail(format!("{UNKNOWN}: the hub stopped while it was sending")))))
    }

    /// Goes on from what the log holds, which is exactly what callers can have seen.
    async fn reattach(&self, is_dealt_with: bool) -> Result<Outcome, AgentError> {
        let ours = self.run.task();
        let mut filter = self.filter();
        let id = self.link.task_id.as_deref().ok_or("the link names no task")?;
        let is_taken = is_dealt_with || ours.history.contains(&self.run.input().filed());
        let awaits_auth = is_taken && ours.status.state == TaskState::AuthRequired;
        if is_taken {
            filter.normalizer.recall(ours);
        }
        self.run.accept();
        if self.run.is_follow_up() && !awaits_auth {
            self.outlast_old_question(id, &filter).await;
        }
        let status = if is_taken { ours.status.clone() } else { TaskState::Working.into() };
        let position = filter.position(ours, id, status);
        let watch = self.resume(position.clone(), awaits_auth);
        self.follow(watch, position, filter, None).await
    }

    async fn outlast_old_question(&self, id: &str, filter: &EventFilter) {
        let is_old = |task: Task| {
            task.status.state.is_paused() && task.status.message.is_none_or(|question| filter.has_seen(&question))
        };
        let give_up_at = Instant::now() + OLD_QUESTION_STANDS_AFTER;
        while Instant::now() < give_up_at && self.read(id).await.is_ok_and(is_old) {
            sleep(RETRY_EVERY / 4).await;
        }
    }

    async fn follow_from(&self, opening: Task, watch: Watch) -> Result<Outcome, AgentError> {
        let (mut filter, position) = (self.filter(), Position::of(&opening));
        let was_answered = UpstreamCheckpoint::read(self.run.checkpoint()).task_id.is_some_and(|id| id == opening.id);
        let mut events = filter.unfold(self.run.task(), opening);
        // An answer's stream often opens with the old question. Only the watch's end shows that it
        // is a new one.
        let paused = |last: &mut Event| last.status().is_some_and(|status| status.state.is_paused());
        let pause = events.pop_if(|last| was_answered && paused(last));
        if let Some(outcome) = self.relay(filter.pass(events)).await? {
            return Ok(outcome);
        }
        self.run.accept();
        self.follow(watch, position, filter, pause).await
    }

    async fn follow(
        &self,
        mut watch: Watch,
        mut position: Position,
        mut filter: EventFilter,
        mut pause: Option<Event>,
    ) -> Result<Outcome, AgentError> {
        let cancels = self.forwarder.cancels.listen(&self.run.task().id);
        loop {
            let (mut events, more) = tokio::select! {
                biased;
                next = together(&mut watch, filter.normalizer.may_end_on_a_note()) => next,
                () = async { Box::pin(sleep(AUTH_WAIT)).await }, if awaits_auth(&position, &pause) => {
                    return Ok(Outcome::still_need_auth());
                }
            };
            events.iter().for_each(|event| position.advance(event));
            if events.iter().any(|event| event.status().is_some()) {
                pause = None;
            }
            let is_completed = position.state() == TaskState::Completed;
            if is_completed && timeout(CANCEL_WAIT, cancels.was_granted()).await == Ok(true) {
                events.retain(|event| matches!(event, Event::Artifact(_)));
                events.push(Event::Status(StatusUpdate {
                    status: TaskState::Canceled.into(),
                    ..StatusUpdate::default()
                }));
            }
            // What was said around a restart may have come twice or not at all.
            if is_completed
                && self.run.is_resumed()
                && filter.normalizer.lacks_text()
                && let Ok(theirs) = Box::pin(self.client().get_task(position.task_id())).await
                && !filter.normalizer.trust(&theirs)
            {
                return Ok(Outcome::fail(NOT_KEPT));
            }
            let events = events.into_iter().chain(pause.take_if(|_| matches!(more, Ok(false))));
            if let Some(outcome) = self.relay(filter.pass(events.collect())).await? {
                return Ok(outcome);
            }
            let awaits_auth = awaits_auth(&position, &pause);
            match more {
                Ok(true) => continue,
                // The agent may go on by itself once it has what it needs.
                Ok(false) if awaits_auth => {}
                Ok(false) => return Err("a watch ended before its task had settled".into()),
                Err(error) if awaits_auth && is_recoverable(&error) => return Ok(Outcome::still_need_auth()),
                Err(error) => match Box::pin(self.regain(position.task_id(), error)).await {
                    Ok(()) if pause.is_some() => Box::pin(self.outlast_old_question(position.task_id(), &filter)).await,
                    Ok(()) => {}
                    Err(error) if is_task_not_found(&error) => return Ok(Outcome::fail(FORGOTTEN)),
                    Err(error) => {
                        if !is_recoverable(&error) {
                            Box::pin(self.abandon()).await;
                        }
                        return Ok(self.fail(UNFOLLOWED, &error));
                    }
                },
            }
            watch = self.resume(position.clone(), awaits_auth);
        }
    }

    /// Waits until the task can be read again, which a reload with a new secret or address may bring
    /// about. The watch has used up the patience on an outage, so that gets one more try.
    async fn regain(&self, id: &str, mut error: Error) -> Result<(), Error> {
        let give_up_at = Instant::now() + if error.is_transient() { Duration::ZERO } else { self.forwarder.patience };
        while is_recoverable(&error) {
            sleep(RETRY_EVERY).await;
            let Err(again) = self.read(id).await else { return Ok(()) };
            error = again;
            if Instant::now() >= give_up_at {
                break;
            }
        }
        Err(error)
    }

    async fn relay(&self, events: Vec<Event>) -> Result<Option<Outcome>, AgentError> {
        for event in events {
            // Before a task exists, a message would count as a direct reply.
            if matches!(event, Event::Message(_)) {
                self.run.accept();
            }
            if let Some(outcome) = self.run.relay(event).await? {
                return Ok(Some(outcome));
            }
        }
        Ok(None)
    }

    fn client(&self) -> Client {
        outgoing::client_for(&self.forwarder.client(), self.run).within(&self.conversation)
    }

    fn options(&self) -> WatchOptions {
        WatchOptions {
            patience: self.forwarder.patience,
            streaming: self.forwarder.may_stream(),
            ..WatchOptions::default()
        }
    }

    fn resume(&self, position: Position, awaits_auth: bool) -> Watch {
        let mut options = self.options();
        if awaits_auth {
            (options.through_pauses, options.max_poll_interval) = (true, SLOWEST_AUTH_POLL);
        }
        options.resume(&self.client(), position)
    }

    fn filter(&self) -> EventFilter {
        let ours = self.run.task();
        let own = self.link.task_id.clone().map(|theirs| (theirs, ours.id.clone()));
        let hub_ids: HashMap<_, _> = self.references.iter().cloned().chain(own).collect();
        let mut filter = EventFilter::new(ours, self.link.inherited, hub_ids);
        let task_id = self.link.task_id.as_deref().unwrap_or_default();
        let context_id = self.link.context_id.as_deref().unwrap_or_default();
        filter.normalizer = Normalizer::new(ours, Transcript::new(task_id, context_id));
        filter.normalizer.has_no_notes = self.forwarder.framework() == Some(Framework::Agno);
        filter
    }

    async fn read(&self, id: &str) -> Result<Task, Error> {
        self.client().get_task(GetTask { id: id.to_owned(), history_length: Some(RECENT_HISTORY) }).await
    }

    async fn save(&self) -> Result<(), AgentError> {
        let link = UpstreamCheckpoint { session: self.conversation.locator().session, ..self.link.clone() };
        Ok(self.run.save(Json::new(&link)?).await?)
    }

    fn refuse(&self, error: &Error, nothing_ran: bool) -> Outcome {
        if !matches!(error, Error::Refused(_)) {
            tracing::warn!(cause = for_log(error), "a message did not reach the agent");
        }
        let told = self.told(error);
        Outcome::refuse(if nothing_ran { told.with_nothing_ran() } else { told })
    }

    fn fail(&self, what: &str, error: &Error) -> Outcome {
        tracing::warn!(cause = for_log(error), "{what}");
        Outcome::fail(format!("{what}: {}", self.told(error)))
    }

    fn told(&self, error: &Error) -> ProtocolError {
        renamed(for_caller(error), self.link.task_id.as_deref(), &self.run.task().id)
    }
}

/// Whether a failed delivery provably gave the agent nothing to run. A passing failure after the
/// message left comes as `OutcomeUnknown`, so any other is from the way there or from reading the task first.
fn came_before_the_send(error: &Error) -> bool {
    match error {
        // The agent's other verdicts pass as they are.
        Error::Refused(verdict) => matches!(verdict.kind, ErrorKind::Unavailable | ErrorKind::Unauthenticated),
        Error::Http(_) => is_recoverable(error),
        _ => error.is_transient() || !error.may_have_run(),
    }
}

/// An outage ends, and a reload may bring a new secret.
fn is_recoverable(error: &Error) -> bool {
    error.is_transient() || is_access_failure(error)
}

fn awaits_auth(position: &Position, held_back: &Option<Event>) -> bool {
    position.state() == TaskState::AuthRequired && held_back.is_none()
}

fn over(outcome: Outcome) -> Opened {
    Opened::Over(Box::new(outcome))
}

/// The next event, and after a message the one that came with it, which may be the status that it
/// belongs to. If the task `may_end_on_a_note`, that waits a moment for what follows it. Also says whether
/// more will follow.
async fn together(watch: &mut Watch, may_end_on_a_note: bool) -> (Vec<Event>, Result<bool, Error>) {
    let mut events = Vec::new();
    let mut next = Some(watch.next().await);
    let mut wait_until = None;
    while let Some(found) = next.take() {
        let event = match found {
            Ok(Some(event)) => event,
            ended => return (events, ended.map(|_| false)),
        };
        if events.len() < RECENT_HISTORY as usize {
            if may_end_on_a_note && is_a_note(&event) {
                let until = *wait_until.get_or_insert_with(|| Instant::now() + NOTE_WAIT);
                next = Box::pin(timeout_at(until, watch.next())).await.ok();
            } else if matches!(event, Event::Message(_)) {
                next = watch.next().now_or_never();
            }
        }
        events.push(event);
    }
    (events, Ok(true))
}

fn is_a_note(event: &Event) -> bool {
    let running = event.status().filter(|status| !status.state.is_settled());
    running.and_then(|status| status.message.as_ref()).is_some_and(|message| !message.looks_like_a_token())
}

/// Whether the agent would still know a message of that time for a repeat, with time to spare.
fn ignores_repeats_since(card: &a2ax_proto::AgentCard, sent_at: Timestamp) -> bool {
    let declared = card.capabilities.extensions.iter().find(|extension| extension.uri == DEDUPE_EXTENSION);
    let window = declared.and_then(|extension| extension.params.parse::<i64>("windowSeconds"));
    window.is_some_and(|window| Timestamp::now().as_second() - sent_at.as_second() < window / 2)
}
