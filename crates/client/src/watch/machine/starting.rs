//! The first transition of a watch, for each way in which it can begin.

use std::time::Duration;

use a2ax_proto::{Event, Message, Task};

use super::{Machine, State, streaming::OpenStream};
use crate::watch::{
    answered::{AgentTurn, AnsweredPause},
    quirks,
};

/// A send that led to a task.
pub(in crate::watch) struct SendResult {
    pub task: Task,
    /// The same task as it was read before the send, if the message answered it.
    pub before: Option<Task>,
    /// Whether the message named a task or a context, so that it may answer a pause.
    pub may_be_an_answer: bool,
    pub exchange: Exchange,
}

/// How the send's exchange stands once the task is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::watch) enum Exchange {
    /// Its stream is open.
    Streaming,
    /// The agent was asked to reply only at the end of its turn, and has replied.
    Blocked,
    /// It is over, but the agent may still be working: it was asked to reply at once, or the connection broke.
    EndedEarly,
}

impl SendResult {
    fn answered_pause(&self) -> Option<AnsweredPause> {
        if let Some(before) = &self.before {
            let turn = if self.exchange == Exchange::Blocked { AgentTurn::SeemedToEnd } else { AgentTurn::Unknown };
            return before.status.state.is_paused().then(|| AnsweredPause::new(&before.status, turn));
        }
        let opens_paused = self.exchange == Exchange::Streaming && self.task.status.state.is_paused();
        (self.may_be_an_answer && opens_paused).then(|| AnsweredPause::new(&self.task.status, AgentTurn::OpenedPaused))
    }
}

impl Machine {
    pub(super) fn on_direct_reply(&mut self, message: Message) -> State {
        self.events.push_back(Event::Message(message));
        State::Done
    }

    pub(super) fn on_sent(&mut self, sent: SendResult) -> State {
        self.answered = sent.answered_pause();
        let is_over = self.is_ended_by(&sent.task);
        self.deliver(Event::Task(quirks::join_artifacts_by_id(sent.task)));
        if is_over {
            State::Done
        } else if sent.exchange == Exchange::Streaming {
            State::Streaming(OpenStream::of_send())
        } else {
            self.poll_later()
        }
    }

    pub(super) fn on_found(&mut self, task: Task) -> State {
        let is_over = self.is_ended_by(&task);
        self.deliver(Event::Task(task));
        if is_over { State::Done } else { State::Subscribing }
    }

    pub(super) fn on_resumed(&self) -> State {
        if self.position().state().is_terminal() { State::Done } else { State::Polling(Duration::ZERO) }
    }
}
