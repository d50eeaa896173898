//! The ways in which a run can end.

use a2ax_proto::{
    Message, Part, ProtocolError, StatusUpdate, TaskState,
    approval::{Question, ToolCall},
};

use crate::scheduler::Requeue;

/// How a run ends. The server writes it, unless a cancel or a limit has ended the task first.
///
/// # Examples
///
/// ```
/// use a2ax_proto::TaskState;
/// use a2ax_server::Outcome;
///
/// fn halve(text: &str) -> Outcome {
///     match text.parse::<u32>() {
///         Ok(number) if number % 2 == 0 => Outcome::answer((number / 2).to_string()),
///         Ok(_) => Outcome::fail("That number is odd."),
///         Err(_) => Outcome::ask("Which number?"),
///     }
/// }
///
/// assert_eq!(halve("8").state(), Some(TaskState::Completed));
/// assert_eq!(halve("7").state(), Some(TaskState::Failed));
/// assert_eq!(halve("half of it").state(), Some(TaskState::InputRequired));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Outcome {
    /// One more artifact, to be written before the ending.
    pub(crate) answer: Option<Part>,
    pub(crate) ending: Ending,
}

#[derive(Clone, Debug)]
pub(crate) enum Ending {
    Settle(StatusUpdate),
    StillNeedAuth,
    Reply(Message),
    Refuse(ProtocolError),
    Queue(Box<Requeue>),
}

/// Something that an agent says: text, a [`Part`] or a whole [`Message`].
#[derive(Clone, Debug)]
pub struct AgentMessage(pub(crate) Message);

impl Outcome {
    /// Completes the task. What the run wrote is its result.
    pub fn done() -> Self {
        Self::settle(TaskState::Completed, None)
    }

    /// Completes the task with a closing message.
    pub fn done_saying(message: impl Into<AgentMessage>) -> Self {
        Self::settle(TaskState::Completed, Some(message.into()))
    }

    /// Completes the task with one more artifact, of one part.
    pub fn answer(part: impl Into<Part>) -> Self {
        Self { answer: Some(part.into()), ..Self::done() }
    }

    /// Pauses the task until the caller answers, which starts another run.
    pub fn ask(question: impl Into<AgentMessage>) -> Self {
        Self::settle(TaskState::InputRequired, Some(question.into()))
    }

    /// Pauses the task until somebody approves or denies these tool calls. The next run reads that with
    /// [`Run::decision`](crate::Run::decision). To take changed arguments or other answers too, give
    /// [`Question::asking_with`] to [`Outcome::ask`].
    pub fn confirm(text: impl Into<String>, calls: impl IntoIterator<Item = ToolCall>) -> Self {
        Self::ask(Question::asking(text, calls))
    }

    /// Pauses the task until the caller has authorized something and says so. To go on by
    /// yourself instead, see [`Run::await_auth`](crate::Run::await_auth).
    pub fn need_auth(why: impl Into<AgentMessage>) -> Self {
        Self::settle(TaskState::AuthRequired, Some(why.into()))
    }

    /// Ends a run that has waited long enough in [`Run::await_auth`](crate::Run::await_auth), without
    /// asking again. An answer starts another run, and so does [`Server::resume`](crate::Server::resume).
    pub fn still_need_auth() -> Self {
        Self::of(Ending::StillNeedAuth)
    }

    /// Fails the task, with a reason that the caller may see.
    pub fn fail(reason: impl Into<AgentMessage>) -> Self {
        Self::settle(TaskState::Failed, Some(reason.into()))
    }

    /// Declines the task.
    pub fn reject(reason: impl Into<AgentMessage>) -> Self {
        Self::settle(TaskState::Rejected, Some(reason.into()))
    }

    /// Answers with a message and no task, which needs [`AgentOptions::replies`](crate::AgentOptions::replies).
    /// If the caller has been given a task already, it completes with this message.
    pub fn reply(message: impl Into<AgentMessage>) -> Self {
        Self::of(Ending::Reply(message.into().0))
    }

    /// Answers with a protocol error as if the message had never come, which needs
    /// [`AgentOptions::replies`](crate::AgentOptions::replies). If the run has written anything, the task fails
    /// with the error's message instead.
    pub fn refuse(error: ProtocolError) -> Self {
        Self::of(Ending::Refuse(error))
    }

    /// The state that it leaves the task in. `None` for a reply or a refusal.
    pub fn state(&self) -> Option<TaskState> {
        match &self.ending {
            Ending::Settle(update) => Some(update.status.state),
            Ending::StillNeedAuth => Some(TaskState::AuthRequired),
            Ending::Queue(_) => Some(TaskState::Submitted),
            Ending::Reply(_) | Ending::Refuse(_) => None,
        }
    }

    pub(crate) fn of(ending: Ending) -> Self {
        Self { answer: None, ending }
    }

    fn settle(state: TaskState, message: Option<AgentMessage>) -> Self {
        Self::of(Ending::Settle(status(state, message)))
    }
}

pub(crate) fn status(state: TaskState, message: Option<AgentMessage>) -> StatusUpdate {
    let mut update = StatusUpdate { status: state.into(), ..StatusUpdate::default() };
    update.status.message = message.map(|AgentMessage(message)| message);
    update
}

impl From<Message> for AgentMessage {
    fn from(message: Message) -> Self {
        Self(message)
    }
}

impl From<Part> for AgentMessage {
    fn from(part: Part) -> Self {
        Self(Message::agent(part))
    }
}

impl From<String> for AgentMessage {
    fn from(text: String) -> Self {
        Part::text(text).into()
    }
}

impl From<&str> for AgentMessage {
    fn from(text: &str) -> Self {
        Part::text(text).into()
    }
}
