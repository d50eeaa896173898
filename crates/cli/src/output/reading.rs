//! `-o reading`: what a task means, as JSON lines, for a program that should not have to know any
//! agent's habits.

use a2ax_client::Outcome;
use a2ax_config::{attachments::attachments, ledger::pause_key};
use a2ax_proto::{
    Content, Event, Task, TaskState,
    approval::{Abilities, Question},
    plain_text,
};
use serde::Serialize;

/// What one event changed.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Update<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    task_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    context_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<String>,
    /// Follows the live text so far.
    #[serde(skip_serializing_if = "str::is_empty")]
    text: &'a str,
    /// Whether `text` takes the place of the live text instead.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    restart: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    progress: Option<&'a str>,
}

impl<'a> Update<'a> {
    /// `None` if the event changed nothing that is shown.
    pub fn of(event: &'a Event, text: &'a str, restart: bool, progress: Option<&'a str>) -> Option<Self> {
        let opening = if let Event::Task(_) = event { Some(event) } else { None };
        let state = event.status().map(|status| status.state.to_string());
        let is_news = state.is_some() || !text.is_empty() || restart || progress.is_some();
        is_news.then(|| Self {
            task_id: opening.and_then(Event::task_id),
            context_id: opening.and_then(Event::context_id),
            state,
            text,
            restart,
            progress,
        })
    }
}

/// A task as it stands, or a direct reply.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Whole {
    #[serde(skip_serializing_if = "Option::is_none")]
    task_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    context_id: Option<String>,
    state: String,
    answer: String,
    /// The tokens of a working task that are not known to be its answer yet.
    #[serde(skip_serializing_if = "Option::is_none")]
    live_text: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    thoughts: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    progress: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    question: Option<String>,
    #[serde(flatten)]
    asking: Option<Asking>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    /// Data that the answer leaves out because there is text.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    data: Vec<a2ax_proto::Json>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<File>,
}

/// The question of a paused task, and what can be done about it.
#[derive(Serialize)]
struct Asking {
    abilities: Abilities,
    /// The question as plain text for a person.
    shown: String,
    pause: String,
    asked: Question,
}

impl Asking {
    fn of(task: &Task, asked: Question) -> Self {
        Self { abilities: asked.abilities(), shown: plain_text::question(&asked), pause: pause_key(task), asked }
    }
}

#[derive(Serialize)]
struct File {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<String>,
}

impl Whole {
    pub fn of(outcome: &Outcome, question_of: impl Fn(&Task) -> Option<Question>) -> Self {
        let asking = outcome.task().and_then(|task| Some(Asking::of(task, question_of(task)?)));
        let reading = outcome.reading();
        let (context_id, state) = match outcome {
            Outcome::Task(task) => (Some(task.context_id.clone()), task.status.state),
            Outcome::Message(message) => (message.context_id.clone(), TaskState::Completed),
        };
        let files = attachments(outcome).into_iter().map(|attachment| File {
            url: if let Content::Url(url) = &attachment.file.first.content { Some(url.clone()) } else { None },
            name: attachment.name,
        });
        let answer = reading.answer();
        let live_text = (!state.is_settled()).then(|| reading.live_text());
        Self {
            task_id: outcome.task().map(|task| task.id.clone()),
            context_id: context_id.filter(|id| !id.is_empty()),
            state: state.to_string(),
            live_text: live_text.filter(|text| !text.is_empty() && *text != answer),
            answer,
            thoughts: reading.thoughts(),
            progress: reading.progress(),
            question: asking.as_ref().map(|asking| asking.asked.to_string()),
            asking,
            reason: reading.reason(),
            data: reading.data_beside_text().into_iter().cloned().collect(),
            files: files.collect(),
        }
    }
}
