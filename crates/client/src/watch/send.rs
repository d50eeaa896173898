//! The start of a watch that sends: from the message to the first event that names a task.

use std::{io, sync::Arc, time::Duration};

use a2ax_proto::{
    ErrorKind, Event, EventStream, Message, Part, Role, SendMessage, Task, TaskState,
    reading::{Heard, Transcript},
};
use futures_util::{StreamExt, stream};

use super::watcher::Watcher;
use crate::{Error, Notice, address, rt, transport::NoTimeout};

/// A stream that stays open after a direct answer counts as closed after this long, unless it names a task.
const HELD_OPEN: Duration = Duration::from_secs(30);

/// How a send began.
pub(super) enum Opening {
    /// The agent answered without a task.
    Direct(Message),
    /// The task, and any events after it.
    Task(Box<Started>),
}

pub(super) struct Started {
    pub task: Task,
    /// `None` if the agent did not stream.
    pub rest: Option<EventStream<Error>>,
    /// The task that the message answered, as it was before.
    pub before: Option<Task>,
    /// Whether the exchange broke, although the message arrived.
    pub cut: bool,
}

impl Watcher {
    pub(super) async fn open(&self, mut send: SendMessage) -> Result<Opening, Error> {
        // A failure to find the agent must not pass for a failure of the send.
        self.client.transport.route().await?;
        let before = self.read_answered_task(&mut send.message).await?;
        let message = send.message.clone();
        let (first, rest) = match self.deliver(send).await {
            Ok(opened) => opened,
            Err(error) => return self.after_failed_send(error, &message, before).await,
        };
        if let Event::Message(answer) = first {
            return Ok(Opening::Direct(answer));
        }
        let id = first.task_id().ok_or_else(|| Error::unexpected("an update names no task"))?.to_owned();
        if let Some(answered) = message.task_id.clone().filter(|answered| *answered != id) {
            self.notify(&Notice::NewTask { answered, started: id.clone() });
        }
        let before = before.filter(|before| before.id == id);
        let message = Message { task_id: Some(id.clone()), ..message };
        let (task, rest) = match first {
            Event::Task(task) if before.is_some() && task.status.state.is_paused() => {
                (with_answer(task, message), rest)
            }
            Event::Task(task) => (task, rest),
            // Many agents open with an update, and a2a-sdk for Python does so on every follow-up.
            update => {
                let context_id = update.context_id().unwrap_or_default().to_owned();
                let new = || Task { id, context_id, status: TaskState::Submitted.into(), ..Task::default() };
                let task = before.clone().filter(|task| !task.status.state.is_terminal()).unwrap_or_else(new);
                (with_answer(task, message), rest.map(|rest| stream::iter([Ok(update)]).chain(rest).boxed()))
            }
        };
        Ok(Opening::Task(Box::new(Started { task, rest, before, cut: false })))
    }

    /// The task as it stands tells its old question from a new one, and gives the context id,
    /// which is all that fasta2a goes by.
    async fn read_answered_task(&self, message: &mut Message) -> Result<Option<Task>, Error> {
        let Some(id) = &message.task_id else { return Ok(None) };
        match self.read(id).await {
            Ok(task) => {
                message.context_id =
                    message.context_id.take().or(Some(task.context_id.clone()).filter(|id| !id.is_empty()));
                Ok(Some(task))
            }
            Err(error) if error.kind() == Some(ErrorKind::TaskNotFound) || error.is_transient() => Err(error),
            // An agent that cannot read tasks may still resume them.
            Err(_) => Ok(None),
        }
    }

    /// Sends the message. Gives the first event that is not an echo of it, and the rest.
    async fn deliver(&self, mut send: SendMessage) -> Result<(Event, Option<EventStream<Error>>), Error> {
        if self.may_stream().await? {
            match self.client.send_streaming_message(send.clone()).await {
                Ok(events) => return self.first_of(events).await.map(|(first, rest)| (first, Some(rest))),
                // The card promised too much, and nothing ran.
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
        // A follow-up has the task's id already, and needs to know when the agent's turn is over.
        if send.message.task_id.is_none() && !send.configuration.return_immediately {
            let route = self.client.transport.route().await?;
            send.configuration.return_immediately =
                self.client.retention.can_be_polled(&self.client, route.card()).await;
        }
        let outcome = client.send_message(send).await?;
        if let Some(task) = outcome.task() {
            self.client.retention.note_task(&task.id);
        }
        Ok((outcome.into(), None))
    }

    /// Reads up to the first event about a task. If there are only messages, joins them: some
    /// agents send one for each token.
    async fn first_of(&self, mut events: EventStream<Error>) -> Result<(Event, EventStream<Error>), Error> {
        let mut joined = None::<Message>;
        let mut transcript = Transcript::default();
        let mut count = 0;
        let mut bytes = 0;
        loop {
            let next = match &joined {
                Some(said) => match rt::timeout(HELD_OPEN, events.next()).await {
                    Ok(next) => next,
                    Err(_silent) => self.task_behind(said).await?.map(|task| Ok(Event::Task(task))),
                },
                None => events.next().await,
            };
            match next {
                Some(Ok(Event::Message(echo))) if echo.role == Role::User => {}
                Some(Ok(Event::Message(message))) => {
                    count += 1;
                    bytes += message.size();
                    match (&mut joined, transcript.hear(&message)) {
                        (Some(joined), Heard::Repeated(known)) => {
                            bytes = bytes.saturating_sub(known);
                            joined.parts.retain(|part| part.as_text().is_none());
                            joined.parts.insert(0, Part::text(transcript.text()));
                            joined.parts.extend(message.parts.into_iter().filter(|part| part.as_text().is_none()));
                        }
                        (Some(joined), _) => joined.append(message),
                        (None, _) => joined = Some(message),
                    }
                    self.client.transport.limits.check_output(bytes)?;
                }
                Some(Ok(first)) => {
                    let greeting = joined.map(|message| Ok(Event::Message(Message { task_id: None, ..message })));
                    return Ok((first, stream::iter(greeting).chain(events).boxed()));
                }
                // More may have been on its way, so only the task that it names can tell the rest.
                Some(Err(error)) => {
                    let Some(id) = joined.and_then(|message| message.task_id) else { return Err(error) };
                    return Ok((Event::Task(self.read(&id).await.map_err(|_| error)?), stream::empty().boxed()));
                }
                None => break,
            }
        }
        if count > 1 {
            self.notify(&Notice::JoinedMessages(count));
        }
        let closed_early = || Error::Interrupted {
            address: address::shown(&self.client.transport.address),
            cause: Arc::new(io::Error::other("the stream ended with no task and no answer")),
        };
        Ok((Event::Message(joined.ok_or_else(closed_early)?), stream::empty().boxed()))
    }

    /// The task that a message names, if the agent has it. The message was then only a greeting.
    async fn task_behind(&self, message: &Message) -> Result<Option<Task>, Error> {
        let Some(id) = &message.task_id else { return Ok(None) };
        match self.read(id).await {
            Err(error) if error.is_transient() => Err(error),
            read => Ok(read.ok().filter(|task| !task.status.state.is_paused())),
        }
    }

    /// A send that broke off may have arrived. Only the task that it answered can tell.
    async fn after_failed_send(&self, error: Error, message: &Message, before: Option<Task>) -> Result<Opening, Error> {
        if !(error.may_have_run() && error.is_transient()) {
            return Err(error);
        }
        if let Some(before) = before
            && let Ok(task) = self.read(&before.id).await
            && task.history.iter().any(|filed| filed.message_id == message.message_id)
        {
            return Ok(Opening::Task(Box::new(Started { task, rest: None, before: Some(before), cut: true })));
        }
        Err(Error::OutcomeUnknown { message_id: message.message_id.clone(), cause: Box::new(error) })
    }
}

/// Files the message in the history, so that the old question is not taken for the last word.
fn with_answer(mut task: Task, message: Message) -> Task {
    if !task.history.iter().any(|filed| filed.message_id == message.message_id) {
        let status = task.status.clone();
        let applied = task.apply(Event::Message(message));
        debug_assert!(applied.is_ok(), "the task is unfinished, and the message names it");
        task.status = status;
    }
    task
}
