//! What a task has to say, wherever its agent chose to put it.

use crate::{Artifact, Message, Part, Role, Task, TaskState};

impl Task {
    /// The answer so far: the text of the artifacts, one artifact a line. Failing that, it is the
    /// text of the status that completed the task, then the artifacts' data as JSON, and then, if it
    /// completed without artifacts, the last thing that the agent said.
    ///
    /// It is never the caller's own prompt, a question or a failure's reason.
    pub fn answer(&self) -> String {
        let closing = self.last_word().filter(|_| self.status.state == TaskState::Completed);
        let sources: [&dyn Fn() -> String; 4] = [
            &|| lines(self.artifacts.iter().map(Artifact::text)),
            &|| closing.filter(|_| self.status.message.is_some()).map(Message::text).unwrap_or_default(),
            &|| data(self.artifacts.iter().flat_map(|artifact| &artifact.parts)),
            &|| {
                closing
                    .filter(|_| self.artifacts.is_empty() || self.status.message.is_some())
                    .map(Message::answer)
                    .unwrap_or_default()
            },
        ];
        sources.iter().map(|source| source()).find(|answer| !answer.is_empty()).unwrap_or_default()
    }

    /// What the agent asks, if the task is paused. Empty if it paused without a word.
    pub fn question(&self) -> Option<String> {
        self.status.state.is_paused().then(|| self.last_word().map(Message::answer).unwrap_or_default())
    }

    /// Why the task failed, was rejected or was canceled, if the agent says.
    pub fn reason(&self) -> Option<String> {
        let ended_badly = self.status.state.is_terminal() && self.status.state != TaskState::Completed;
        // On a cancel the newest message is whatever the agent said before, not a reason.
        let said = match self.status.state {
            TaskState::Canceled => self.status.message.as_ref(),
            _ => self.last_word(),
        };
        said.filter(|_| ended_badly).map(Message::answer).filter(|reason| !reason.is_empty())
    }

    /// The status message, or else the history's newest message if that is the agent's: fasta2a
    /// and @eidentic/a2a keep theirs only there.
    pub fn last_word(&self) -> Option<&Message> {
        self.status.message.iter().chain(self.history.last()).find(|message| message.role != Role::User)
    }
}

impl Message {
    /// Its text parts, joined.
    pub fn text(&self) -> String {
        text(&self.parts)
    }

    /// Its text or, if it has none, its data parts as JSON.
    pub fn answer(&self) -> String {
        Some(self.text()).filter(|text| !text.is_empty()).unwrap_or_else(|| data(self.parts.iter()))
    }
}

impl Artifact {
    /// Its text parts, joined.
    pub fn text(&self) -> String {
        text(&self.parts)
    }
}

fn text(parts: &[Part]) -> String {
    parts.iter().filter_map(Part::as_text).collect()
}

fn data<'a>(parts: impl Iterator<Item = &'a Part>) -> String {
    lines(parts.filter_map(Part::as_data).map(ToString::to_string))
}

fn lines(texts: impl Iterator<Item = String>) -> String {
    let joined = texts.filter(|text| !text.is_empty()).reduce(|all, text| all + "\n" + &text);
    joined.unwrap_or_default()
}
