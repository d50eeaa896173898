//! The send that starts a watch: from the message up to the first event that names a task.

use std::{io, sync::Arc, time::Duration};

use a2ax_proto::{
    ErrorKind, Event, EventStream, Message, Part, Role, SendMessage, Task, TaskState,
    reading::{Heard, Transcript},
};
use futures_util::{StreamExt, stream};

use super::{
    calls::Calls,
    machine::{Exchange, SendResult},
    quirks,
};
use crate::{Error, Notice, address, rt, transport::NoTimeout};

/// A stream that stays open after a direct reply counts as closed after this long, unless it names a task.
const HELD_OPEN: Duration = Duration::from_secs(30);

/// What a send led to.
pub(super) enum Opening {
    DirectReply(Message),
    /// A task, and the rest of its stream if the agent streams.
    Task(Box<SendResult>, Option<EventStream<Error>>),
}

impl Calls {
    pub async fn send(&self, mut send: SendMessage) -> Result<Opening, Error> {
        // Discovery comes first, so that its failure is not reported as an unknown outcome of the send.
        self.client.transport.route().await?;
        let may_be_an_answer = send.message.task_id.is_some() || send.message.context_id.is_some();
        let asks_to_block = !send.configuration.return_immediately;
        let before = self.read_answered_task(&send).await?;
        if let Some(task) = &before {
            quirks::add_context_id(&mut send.message, task);
        }
        let message = send.message.clone();

        let (first, mut rest) = match self.unless_frozen(self.transmit(send)).await {
            Ok(opened) => opened,
            Err(error) => {
                let task = self.check_arrival(error, &message, before.as_ref()).await?;
                let sent = SendResult { task, before, may_be_an_answer, exchange: Exchange::EndedEarly };
                return Ok(Opening::Task(Box::new(sent), None));
            }
        };
        if let Event::Message(reply) = first {
            return Ok(Opening::DirectReply(reply));
        }
        let id = first.task_id().ok_or_else(|| Error::unexpected("an update names no task"))?.to_owned();
        if let Some(answered) = &message.task_id
            && *answered != id
        {
            self.notify(&Notice::NewTask { answered: answered.clone(), started: id.clone() });
        }
        let before = before.filter(|before| before.id == id);
        let message = Message { task_id: Some(id.clone()), ..message };
        let task = match first {
            Event::Task(task) if before.is_some() && task.status.state.is_paused() => with_answer(task, message),
            Event::Task(task) => task,
            // Many agents open with an update, and a2a-sdk for Python does so on every follow-up.
            update => {
                let task = task_before(&update, id, before.as_ref());
                rest = rest.map(|rest| stream::iter([Ok(update)]).chain(rest).boxed());
                with_answer(task, message)
            }
        };
        let exchange = match rest {
            Some(_) => Exchange::Streaming,
            None if asks_to_block => Exchange::Blocked,
            None => Exchange::EndedEarly,
        };
        Ok(Opening::Task(Box::new(SendResult { task, before, may_be_an_answer, exchange }), rest))
    }

    /// Reads the task that a message answers, so that its old question can be told from a new one.
    async fn read_answered_task(&self, send: &SendMessage) -> Result<Option<Task>, Error> {
        let Some(id) = &send.message.task_id else { return Ok(None) };
        let route = self.client.transport.route().await?;
        match self.read_recent(&route, id, send.configuration.history_length).await {
            Ok(task) => Ok(Some(task)),
            Err(error) if error.kind() == Some(ErrorKind::TaskNotFound) || error.is_transient() => Err(error),
            // An agent that cannot read tasks may still resume them.
            Err(_) => Ok(None),
        }
    }

    /// Sends the message. Gives the first event that is not an echo of it, and the rest if there is a stream.
    async fn transmit(&self, mut send: SendMessage) -> Result<(Event, Option<EventStream<Error>>), Error> {
        let route = self.client.transport.route().await?;
        if self.may_stream(&route) {
            match self.client.send_streaming_message(send.clone()).await {
                Ok(events) => return self.first_of(events).await.map(|(first, rest)| (first, Some(rest))),
                // The agent does not stream after all. Nothing ran, so a plain send is safe.
                Err(error)
                    if matches!(error.kind(), Some(ErrorKind::UnsupportedOperation | ErrorKind::MethodNotFound)) => {}
                Err(error) => return Err(error),
            }
        }
        let client = self.client.with_context(|context| {
            if !send.configuration.return_immediately {
                context.values.insert(NoTimeout);
            }
        });
        // An early reply gives the task's id, which survives a dropped connection. A follow-up has that id
        // already, and blocks in order to learn when the agent's turn is over.
        if send.message.task_id.is_none() && !send.configuration.return_immediately {
            let can_be_polled = self.client.retention.can_be_polled(&self.client, route.card()).await;
            send.configuration.return_immediately = can_be_polled;
        }
        let outcome = client.send_message(send).await?;
        if let Some(task) = outcome.task() {
            self.client.retention.note_task(&self.client, &task.id);
        }
        Ok((outcome.into(), None))
    }

    /// Reads up to the first event about a task. If there are only messages, it gives them joined into one.
    async fn first_of(&self, mut events: EventStream<Error>) -> Result<(Event, EventStream<Error>), Error> {
        let mut joiner = MessageJoiner::default();
        loop {
            let next = match &joiner.joined {
                Some(said) => match rt::timeout(HELD_OPEN, events.next()).await {
                    Ok(next) => next,
                    Err(_silent) => self.task_named_by(said).await?.map(|task| Ok(Event::Task(task))),
                },
                None => events.next().await,
            };
            match next {
                Some(Ok(Event::Message(echo))) if echo.role == Role::User => {}
                Some(Ok(Event::Message(message))) => {
                    joiner.add(message);
                    self.client.transport.limits.check_output(joiner.bytes)?;
                }
                Some(Ok(first)) => {
                    let greeting = joiner.joined.map(|said| Ok(Event::Message(Message { task_id: None, ..said })));
                    return Ok((first, stream::iter(greeting).chain(events).boxed()));
                }
                // The reply may be cut short, so only a task that it names can give the outcome.
                Some(Err(error)) => {
                    let Some(id) = joiner.joined.and_then(|said| said.task_id) else { return Err(error) };
                    let Ok(task) = self.read(&id).await else { return Err(error) };
                    return Ok((Event::Task(task), stream::empty().boxed()));
                }
                None => break,
            }
        }
        if joiner.count > 1 {
            self.notify(&Notice::JoinedMessages(joiner.count));
        }
        let Some(reply) = joiner.joined else {
            return Err(Error::Interrupted {
                address: address::shown(&self.client.transport.address),
                cause: Arc::new(io::Error::other("the stream ended with no task and no answer")),
            });
        };
        Ok((Event::Message(reply), stream::empty().boxed()))
    }

    /// The task that a message names, if the agent has it. The message was then only a greeting.
    async fn task_named_by(&self, message: &Message) -> Result<Option<Task>, Error> {
        let Some(id) = &message.task_id else { return Ok(None) };
        match self.read(id).await {
            Err(error) if error.is_transient() => Err(error),
            read => Ok(read.ok().filter(|task| !task.status.state.is_paused())),
        }
    }

    /// A send that broke off may have arrived. Gives the task that it answered if that task's history has it.
    async fn check_arrival(&self, error: Error, message: &Message, before: Option<&Task>) -> Result<Task, Error> {
        if !(error.may_have_run() && error.is_transient()) {
            return Err(error);
        }
        if let Some(before) = before
            && let Ok(task) = self.read(&before.id).await
            && has_in_history(&task, message)
        {
            return Ok(task);
        }
        Err(Error::OutcomeUnknown { message_id: message.message_id.clone(), cause: Box::new(error) })
    }
}

/// Joins the messages of a stream into one, because some agents send a message for each token.
#[derive(Default)]
struct MessageJoiner {
    joined: Option<Message>,
    transcript: Transcript,
    count: usize,
    bytes: usize,
}

impl MessageJoiner {
    fn add(&mut self, message: Message) {
        self.count += 1;
        self.bytes += message.size();
        let heard = self.transcript.hear(&message);
        let Some(joined) = &mut self.joined else {
            self.joined = Some(message);
            return;
        };
        if let Heard::Repeated(known) = heard {
            // The message starts with the text so far, so it replaces that text.
            self.bytes = self.bytes.saturating_sub(known);
            joined.parts.retain(|part| part.as_text().is_none());
            joined.parts.insert(0, Part::text(self.transcript.text()));
            joined.parts.extend(message.parts.into_iter().filter(|part| part.as_text().is_none()));
        } else {
            joined.append(message);
        }
    }
}

/// The task that a stream's opening update applies to: the answered one unless that had ended, or a new one.
fn task_before(update: &Event, id: String, answered: Option<&Task>) -> Task {
    if let Some(task) = answered
        && !task.status.state.is_terminal()
    {
        return task.clone();
    }
    let context_id = update.context_id().unwrap_or_default().to_owned();
    Task { id, context_id, status: TaskState::Submitted.into(), ..Task::default() }
}

/// Adds the message to the history, so that the old question is not taken for the task's answer.
fn with_answer(mut task: Task, message: Message) -> Task {
    if !has_in_history(&task, &message) {
        let status = task.status.clone();
        let applied = task.apply(Event::Message(message));
        debug_assert!(applied.is_ok(), "the task is unfinished, and the message names it");
        task.status = status;
    }
    task
}

fn has_in_history(task: &Task, message: &Message) -> bool {
    task.history.iter().any(|stored| stored.message_id == message.message_id)
}
