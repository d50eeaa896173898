//! Decides what a chat's new message does: it starts a task, answers the question that the chat has shown, or is held
//! back until the person has seen what happened meanwhile. Pure.

use a2ax_proto::{
    Json, Message, Part, Role, Task,
    approval::{Decision, Need, PAUSE_KEY, Question},
};

use super::{
    bookmarks::Place,
    digest::Digest,
    question::is_put_by,
    request::{Chat, ChatMessage, Speaker},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Start,
    Answer(Answer),
    /// The message is not sent. The reply is this notice, and then the task's question or outcome.
    Recap(&'static str),
    /// The message is not sent, and there is no task to tell of. The reply is this notice.
    Withhold(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Answer {
    Words,
    /// The words are a credential, which is for the agent alone.
    Credential,
    Approval,
    Denial,
}

const DECIDED: &str = "*Your message was not sent, because that question is no longer open. Since then:*";
const UNSEEN: &str = "*Your message was not sent, because the agent is waiting for an answer to this:*";
const FOR_AN_OPERATOR: &str = "*Your message was not sent, because this is still waiting for an operator:*";
const NO_DECISION: &str = "*Your message was not sent, because only a plain yes or no decides this:*";
const STRAY_CREDENTIAL: &str = "*Your message was not sent, because it may be a credential, and the hub knows of no task \
                                in this chat that still waits for one. Please make your request again.*";

impl Step {
    /// `task` is the one whose question the chat has shown, or else one that is paused in its conversation.
    pub fn decide(chat: &Chat, place: &Place, task: Option<&Task>, is_for_operators: bool) -> Self {
        let last_reply = chat.earlier.iter().rfind(|message| message.is_reply());
        let may_be_a_credential = last_reply.is_some_and(ChatMessage::asks_for_a_credential);
        let start = if may_be_a_credential { Self::Withhold(STRAY_CREDENTIAL) } else { Self::Start };
        let Some(task) = task else { return start };
        let question = Question::of(task);
        let (shown, question) = match (&place.question, question) {
            (None, None) => return start,
            (None, Some(_)) => return Self::Recap(UNSEEN),
            (Some(shown), Some(question)) if shown.is_asked_by(task) => (shown, question),
            (Some(_), _) => return Self::Recap(DECIDED),
        };
        if is_for_operators {
            return Self::Recap(FOR_AN_OPERATOR);
        }
        // Under a header, an app may send any branch of the chat, as when an earlier reply is regenerated.
        let is_this_branch = match last_reply {
            Some(reply) => is_put_by(&reply.text, &question),
            None => shown.prompt != Some(prompt_digest(chat)),
        };
        if !is_this_branch {
            return Self::Recap(UNSEEN);
        }
        if question.calls.is_empty() {
            return Self::Answer(if question.need() == Need::AuthRequired {
                Answer::Credential
            } else {
                Answer::Words
            });
        }
        // Some frameworks would read other words as an approval, or as trust in the tool from now on.
        match Decision::of_answer(&Message::user(chat.last.own_words())) {
            _ if !chat.last.files.is_empty() => Self::Recap(NO_DECISION),
            Decision::Approve { .. } => Self::Answer(Answer::Approval),
            Decision::Deny(_) => Self::Answer(Answer::Denial),
            _ => Self::Recap(NO_DECISION),
        }
    }
}

pub(super) fn prompt_digest(chat: &Chat) -> String {
    let mut digest = Digest::new("chat prompt");
    digest.add_words(&chat.last);
    digest.hex()
}

/// The message for a new task. Instructions, and the messages that the conversation has not had, go before the user's.
pub(super) fn opening(chat: Chat, place: &Place) -> Message {
    let mut parts = Vec::new();
    if !chat.instructions.is_empty() {
        parts.push(Part::text(format!("Instructions for this chat:\n{}\n", chat.instructions.join("\n"))));
    }
    let mut lines = Vec::new();
    let mut files = Vec::new();
    let mut may_be_a_credential = false;
    for (at, mut message) in chat.earlier.into_iter().enumerate() {
        if message.is_reply() {
            may_be_a_credential = message.asks_for_a_credential();
        } else if may_be_a_credential && message.speaker == Speaker::User {
            message = ChatMessage { text: "[withheld]".to_owned(), ..ChatMessage::default() };
        }
        if at < place.known {
            continue;
        }
        let speaker = match message.speaker {
            Speaker::User => "User",
            Speaker::Assistant => "Assistant",
            Speaker::Tool => "Tool",
        };
        if !message.own_words().is_empty() {
            lines.push(format!("{speaker}: {}", message.own_words()));
        }
        files.extend(message.files);
    }
    if !lines.is_empty() {
        parts.push(Part::text(format!("Earlier in this chat:\n{}\n\nThe user now says:", lines.join("\n"))));
    }
    parts.extend(parts_of(chat.last));
    parts.extend(files);
    Message { context_id: place.context_id.clone(), ..Message::new(Role::User, parts) }
}

/// The answer names its pause, so the server refuses it if the task has moved on meanwhile.
pub(super) fn answering(chat: Chat, place: &Place, answer: Answer) -> Message {
    let mut message = match answer {
        Answer::Words | Answer::Credential => Message::new(Role::User, parts_of(chat.last)),
        Answer::Approval => Message::user("yes"),
        Answer::Denial => Message::user("no"),
    };
    if answer == Answer::Credential {
        message.metadata.insert(Message::WITHHELD_KEY, serde_json::Value::Bool(true));
    }
    if let Some(shown) = &place.question {
        message.task_id = Some(shown.task_id.clone());
        message.metadata.insert(PAUSE_KEY, Json::from(shown.pause.as_str()));
    }
    message
}

fn parts_of(message: ChatMessage) -> impl Iterator<Item = Part> {
    Some(message.text).filter(|text| !text.trim().is_empty()).map(Part::text).into_iter().chain(message.files)
}
