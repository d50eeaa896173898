//! The result of a message: a task or a direct answer.

use a2ax_proto::{Event, Message, Task, reading::Reading};

/// What a message led to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// A task. Look at its state: it may have failed, or be waiting for an answer.
    Task(Task),
    /// A direct answer.
    Message(Message),
}

impl Outcome {
    /// What it has to say: its answer, its thoughts, its files and so on.
    pub fn reading(&self) -> Reading<'_> {
        match self {
            Self::Task(task) => Reading::of(task),
            Self::Message(message) => Reading::of_reply(message),
        }
    }

    /// See [`Reading::answer`].
    pub fn answer(&self) -> String {
        self.reading().answer()
    }

    /// See [`Reading::question`].
    pub fn question(&self) -> Option<String> {
        self.reading().question()
    }

    /// The task, unless the agent answered directly.
    pub fn task(&self) -> Option<&Task> {
        match self {
            Self::Task(task) => Some(task),
            Self::Message(_) => None,
        }
    }

    /// The conversation that it belongs to, if the agent named one. An agent may replace the id that it was sent.
    pub fn context_id(&self) -> Option<&str> {
        let id = match self {
            Self::Task(task) => Some(task.context_id.as_str()),
            Self::Message(message) => message.context_id.as_deref(),
        };
        id.filter(|id| !id.is_empty())
    }

    /// Folds the next event of a [`Watch`](crate::Watch) into the outcome so far.
    pub fn fold(so_far: &mut Option<Self>, event: Event) {
        match (so_far.as_mut(), event) {
            (_, Event::Task(task)) => *so_far = Some(Self::Task(task)),
            (Some(Self::Task(task)), event) => {
                let applied = task.apply(event);
                debug_assert!(applied.is_ok(), "a watch gives one task's events, and none after the last");
            }
            (_, Event::Message(message)) => *so_far = Some(Self::Message(message)),
            (_, Event::Status(_) | Event::Artifact(_)) => {}
        }
    }
}

impl From<Outcome> for Event {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Task(task) => Self::Task(task),
            Outcome::Message(message) => Self::Message(message),
        }
    }
}
