//! Sends one message, and tells how its answer came.

use std::{sync::Arc, time::Duration};

use a2ax_client::{
    Client, Error, Outcome,
    rt::{Instant, sleep},
};
use a2ax_proto::{
    Event, Task, TaskState,
    reading::{Conduct, Growth, LiveText},
};
use serde::Serialize;

use super::{
    Compatibility, Report, Severity,
    clients::{PY_0_3, PY_1, add_problem},
};

/// A message that any model answers in several tokens, and without a tool.
pub const SEVERAL_TOKENS: &str = "Count from one to ten in words, on one line.";

/// When the Python clients give up on a blocking send.
const PYTHON_WAITS: Duration = Duration::from_secs(5);
/// How many events are kept for recognizing the framework, which needs only a task's first few.
const KEPT_EVENTS: usize = 32;
/// How long an agent's store may lag behind its stream.
const STORED_WITHIN: Duration = Duration::from_secs(2);
const REREAD_EVERY: Duration = Duration::from_millis(200);

/// The answer to the message that was sent.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Answer {
    /// What `a2ax send` would print.
    pub text: String,
    /// How it came.
    pub delivery: Delivery,
    /// Whether reading the task again gives the same. Unset if there is no task, or it cannot be read.
    pub same_when_reread: Option<bool>,
}

/// How an [`Answer`] came.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Delivery {
    /// In one piece.
    AllAtOnce,
    /// As the chunks of an artifact.
    Chunks,
    /// As one status for each token.
    TokensInStatuses,
    /// As one message for each token.
    TokensInMessages,
    /// As statuses or messages that each repeat the text so far.
    TextSoFar,
}

/// Counts the events that made the live text grow, by their kind.
#[derive(Default)]
struct DeliveryCounter {
    live: LiveText,
    chunks: usize,
    statuses: usize,
    messages: usize,
    repeats: usize,
}

impl DeliveryCounter {
    fn count(&mut self, event: &Event) {
        let known = self.live.text().len();
        if self.live.advance(event) == Growth::Restarted || self.live.text().len() <= known {
            return;
        }
        let message = match event {
            Event::Task(_) => return,
            Event::Artifact(_) => {
                self.chunks += 1;
                None
            }
            Event::Status(update) => {
                self.statuses += 1;
                update.status.message.as_ref()
            }
            Event::Message(message) => {
                self.messages += 1;
                Some(message)
            }
        };
        if known > 0 && message.is_some_and(|message| message.answer() == self.live.text()) {
            self.repeats += 1;
        }
    }

    fn delivery(&self) -> Delivery {
        let most = self.chunks.max(self.statuses).max(self.messages);
        if self.repeats > 0 && most > self.chunks {
            Delivery::TextSoFar
        } else if most < 2 {
            Delivery::AllAtOnce
        } else if most == self.chunks {
            Delivery::Chunks
        } else if most == self.statuses {
            Delivery::TokensInStatuses
        } else {
            Delivery::TokensInMessages
        }
    }
}

impl Report {
    /// Sends the message and reports on its answer. Returns whether the agent took it, whatever then came of it.
    pub(super) async fn try_message(&mut self, client: &Client, message: &str, conduct: &mut Conduct) -> bool {
        let began = Instant::now();
        let mut watch = client.watch(message);
        let mut deliveries = DeliveryCounter::default();
        let mut outcome = None;
        let failure = loop {
            let event = match watch.next().await {
                Ok(Some(event)) => event,
                Ok(None) => break None,
                Err(error) => break Some(error),
            };
            deliveries.count(&event);
            if conduct.first_events.len() < KEPT_EVENTS {
                conduct.first_events.push(event.clone());
            }
            Outcome::fold(&mut outcome, event);
        };
        conduct.task = outcome.as_ref().and_then(Outcome::task).cloned();
        let was_taken = outcome.is_some();
        let (Some(outcome), None) = (outcome, &failure) else {
            let why = failure.map_or_else(|| "the agent sent nothing".to_owned(), |error| error.to_string());
            let fix = "look in the agent's logs; `a2ax send -v` shows the exchange";
            self.add(Severity::Error, "send_failed", format!("the message failed: {why}"), fix);
            return was_taken;
        };
        if began.elapsed() > PYTHON_WAITS {
            let why = "it gives up on a blocking send after 5 seconds, and this one took longer";
            add_problem(
                &mut self.clients,
                &[PY_1, PY_0_3],
                Compatibility::MayFail,
                why,
                "raise that client's timeout, or stream",
            );
        }
        match outcome.task().filter(|task| task.status.state != TaskState::Completed) {
            Some(task) if task.status.state.is_paused() => {
                let message = format!("the message left task {} {}", task.id, task.status.state);
                self.add(Severity::Note, "sent", message, "answer it with `a2ax task reply`, or cancel it");
            }
            Some(task) => {
                let message = client.redact(crate::Error::Ended(Arc::new(task.clone())).to_string());
                let fix = "try another message with --send TEXT, and look in the agent's logs";
                self.add(Severity::Error, "send_failed", message, fix);
            }
            None => self.report_answer(client, &outcome, deliveries.delivery()).await,
        }
        true
    }

    async fn report_answer(&mut self, client: &Client, outcome: &Outcome, delivery: Delivery) {
        if let Some(content) = outcome.reading().not_understood() {
            let message = client.redact(crate::Error::NotUnderstood(content).to_string());
            let fix = "put the answer in a text, data or file part; `a2ax send -o json` shows all that was sent";
            return self.add(Severity::Error, "not_understood", message, fix);
        }
        let text = outcome.answer();
        let quoted = |text: &str| format!("{:?}", crate::clipped(client.redact(text.to_owned()), 60));
        if text.is_empty() && outcome.reading().files().is_empty() {
            let fix = "look in the agent's logs: some frameworks end so after a failure, or to wait for an approval";
            self.add(Severity::Warning, "empty_answer", "the agent completed without an answer", fix);
        } else {
            self.add(Severity::Note, "sent", format!("the message was answered: {}", quoted(&text)), "nothing to do");
        }
        let mut same_when_reread = None;
        if let Some(task) = outcome.task() {
            let fix = "store each task with its answer, or put `a2ax serve --upstream` in front, which does";
            match reread(client, &task.id).await {
                Ok(stored) if stored.answer().trim() == text.trim() => same_when_reread = Some(true),
                Ok(stored) => {
                    same_when_reread = Some(false);
                    let message = format!("reading the task again gives another answer: {}", quoted(&stored.answer()));
                    self.add(Severity::Warning, "reread_differs", message, fix);
                }
                Err(error) => {
                    let message = format!("the task cannot be read again, so a lost answer stays lost: {error}");
                    self.add(Severity::Warning, "reread_failed", message, fix);
                }
            }
        }
        self.answer = Some(Answer { text: client.redact(text), delivery, same_when_reread });
    }
}

/// Reads the task until it is stored as finished, or for as long as a store may lag.
async fn reread(client: &Client, task_id: &str) -> Result<Task, Error> {
    let began = Instant::now();
    loop {
        let stored = client.get_task(task_id.to_owned()).await?;
        if stored.status.state.is_terminal() || began.elapsed() > STORED_WITHIN {
            return Ok(stored);
        }
        sleep(REREAD_EVERY).await;
    }
}
