//! Drives one chat completion: it sends the message through the server's service, and follows the task to its reply.

use std::{future::ready, time::Duration};

use a2ax_proto::{
    Context, ErrorKind, Event, EventStream, GetTask, Message, ProtocolError, Reply, Request, Response, SendMessage,
    Task, TaskState, approval::Pause,
};
use a2ax_server::{Reader, VerifiedCaller};
use a2ax_store::Scope;
use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream};
use tokio::time::{Instant, timeout_at};

use super::{
    bookmarks::{Bookmarks, Place},
    error::ChatError,
    reply::{AssistantReply, Occasion},
    request::Chat,
    retries,
    sender::Sender,
    step::{self, Answer, Step},
};
use crate::{Hub, Rules};

/// How long a question that the hub's policy decides is kept from the person.
const POLICY_TIME: Duration = Duration::from_secs(10);

/// One agent, as one request's caller reaches it.
pub(super) struct Line {
    pub hub: Hub,
    pub caller: VerifiedCaller,
    pub scope: Scope,
    pub context: Context,
    pub rules: Rules,
}

pub(super) struct Completion {
    pub reply: AssistantReply,
    /// Holds the memory of the task and its reply.
    pub reader: Reader,
    line: Line,
    bookmarks: Bookmarks,
    events: EventStream<ProtocolError>,
    revoked: BoxFuture<'static, ()>,
    bytes: usize,
    /// A pause that the policy is deciding, and until when it may.
    with_policy: Option<(Pause, Instant)>,
}

pub(super) enum Begun {
    Following(Box<Completion>),
    /// No task has a part in the reply, which is this.
    Notice(&'static str),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Progress {
    Going,
    Finished,
}

impl Completion {
    /// Returns once the reply has its task. Until then, an error can still be a status of its own.
    pub async fn begin(
        line: Line,
        sender: &Sender,
        chat: Chat,
        is_live: bool,
        revoked: BoxFuture<'static, ()>,
    ) -> Result<Begun, ChatError> {
        let repeat = retries::recognize(&line.hub, &line.scope, sender, &chat).await?;
        let (bookmarks, place) = Bookmarks::open(&line.hub, &line.scope, sender, &chat).await?;
        let task = if repeat.has_arrived { None } else { line.task_at(&place).await? };
        let is_for_operators = line.rules.operator_only;
        let step =
            if repeat.has_arrived { Step::Start } else { Step::decide(&chat, &place, task.as_ref(), is_for_operators) };

        let mut occasion = Occasion { is_live, is_for_operators, ..Occasion::default() };
        let mut context = line.context.clone();
        if let Some(key) = repeat.key {
            context.values.insert(key);
        }
        let events = match (step, task) {
            (Step::Recap(notice), Some(task)) => {
                occasion.notice = Some(notice);
                if task.status.state.is_settled() { only(task) } else { line.follow(&task.id).await? }
            }
            (Step::Withhold(notice), _) => return Ok(Begun::Notice(notice)),
            (Step::Answer(answer), _) => {
                occasion.is_denial = answer == Answer::Denial;
                line.send(context, step::answering(chat, &place, answer)).await?
            }
            _ => {
                occasion.prompt = Some(step::prompt_digest(&chat));
                line.send(context, step::opening(chat, &place)).await?
            }
        };
        let reply = AssistantReply::new(Occasion { after: place.question, ..occasion });
        let reader = line.hub.server().reader(&line.scope.caller);
        let mut completion =
            Box::new(Self { reply, reader, line, bookmarks, events, revoked, bytes: 0, with_policy: None });
        completion.read_event().await.map_err(ChatError::while_following)?;
        Ok(Begun::Following(completion))
    }

    /// Adds to the reply. It is finished only once the next request would find its conversation.
    pub async fn advance(&mut self) -> Result<Progress, ChatError> {
        if !self.reply.is_settled() {
            self.read_event().await.map_err(ChatError::while_following)?;
            return Ok(Progress::Going);
        }
        let is_paused = self.reply.task().status.state.is_paused();
        if is_paused && Box::pin(self.wait_for_policy()).await.map_err(ChatError::while_following)? {
            return Ok(Progress::Going);
        }
        let ending = self.reply.finish();
        let question = ending.clone().unwrap_or_default();
        // A failure is noted too, so that the chat can go on in its conversation.
        let noted = self.bookmarks.note(&self.reply.task().context_id, self.reply.content(), question).await;
        ending?;
        self.reply.add(&noted.map_err(ChatError::while_following)?.unwrap_or_default());
        Ok(Progress::Finished)
    }

    async fn read_event(&mut self) -> Result<(), ProtocolError> {
        let event = tokio::select! {
            biased;
            () = &mut self.revoked => return Err(cut("the credential of this call is no longer valid")),
            event = self.events.next() => event.ok_or_else(|| cut("the task's events ended before it did"))??,
        };
        self.bytes += event.size();
        if !self.reader.try_cover(self.bytes) {
            return Err(cut("this hub has reached its limit of memory for replies, or you have reached your share"));
        }
        self.reply.advance(event);
        Ok(())
    }

    /// False if the question is the person's to answer.
    async fn wait_for_policy(&mut self) -> Result<bool, ProtocolError> {
        let task = self.reply.task();
        let pause = Pause::of(task);
        let deadline = match &self.with_policy {
            Some((known, deadline)) if known.token() == pause.token() => *deadline,
            _ if self.line.rules.will_decide(&self.line.scope.agent, task).await => {
                self.events = self.line.follow(&task.id).await?;
                self.bytes = 0;
                self.with_policy.insert((pause, Instant::now() + POLICY_TIME)).1
            }
            _ => return Ok(false),
        };
        timeout_at(deadline, self.read_event()).await.map_or(Ok(false), |read| read.map(|()| true))
    }
}

impl Line {
    /// The task whose question the chat has shown, or else the conversation's newest, if that is paused.
    async fn task_at(&self, place: &Place) -> Result<Option<Task>, ChatError> {
        let paused = place.newest.as_ref().filter(|newest| newest.state.is_some_and(TaskState::is_paused));
        let id = match (&place.question, paused) {
            (Some(question), _) => question.task_id.clone(),
            (None, Some(paused)) => paused.key.id.to_string(),
            (None, None) => return Ok(None),
        };
        match self.get(id).await {
            Ok(task) => Ok(Some(task)),
            // Retention has removed it.
            Err(error) if error.kind == ErrorKind::TaskNotFound => Ok(None),
            Err(error) => Err(error.with_nothing_ran().into()),
        }
    }

    async fn send(&self, context: Context, message: Message) -> Result<EventStream<ProtocolError>, ProtocolError> {
        events_in(self.call(context, Request::SendStreamingMessage(SendMessage::from(message))).await?)
    }

    async fn get(&self, id: String) -> Result<Task, ProtocolError> {
        match self.call(self.context.clone(), Request::GetTask(GetTask { id, history_length: None })).await? {
            Reply::Single(Response::Task(task)) => Ok(task),
            _ => Err(ProtocolError::new(ErrorKind::Internal, "a layer answered GetTask without a task")),
        }
    }

    /// The task as it stands, and then its events.
    async fn follow(&self, id: &str) -> Result<EventStream<ProtocolError>, ProtocolError> {
        match self.call(self.context.clone(), Request::SubscribeToTask(id.to_owned())).await {
            // It has ended meanwhile.
            Err(error) if error.kind == ErrorKind::UnsupportedOperation => self.get(id.to_owned()).await.map(only),
            reply => events_in(reply?),
        }
    }

    fn call(&self, context: Context, request: Request) -> BoxFuture<'_, Result<Reply<ProtocolError>, ProtocolError>> {
        self.hub.server().call(self.caller.clone(), &self.scope.agent, context, request).boxed()
    }
}

fn only(task: Task) -> EventStream<ProtocolError> {
    stream::once(ready(Ok(Event::Task(task)))).boxed()
}

fn events_in(reply: Reply<ProtocolError>) -> Result<EventStream<ProtocolError>, ProtocolError> {
    match reply {
        Reply::Stream(events) => Ok(events),
        Reply::Single(Response::Task(task)) => Ok(only(task)),
        Reply::Single(Response::Message(message)) => Ok(stream::once(ready(Ok(Event::Message(message)))).boxed()),
        Reply::Single(_) => Err(ProtocolError::new(ErrorKind::Internal, "the message led to no task")),
    }
}

fn cut(why: &str) -> ProtocolError {
    ProtocolError::new(ErrorKind::Unavailable, format!("{why}; the task goes on, and the hub keeps its outcome"))
}
