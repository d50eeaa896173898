//! Finds the question of a LangGraph pause that the watch learned of by reading the task.
//!
//! langgraph-api 0.16 gives its interrupts in the reply to a send, and never with `GetTask`. After a dropped stream
//! they are only in the thread's state, which the same server gives to the same credentials.

use a2ax_proto::{Artifact, ArtifactUpdate, Event, Json, Part, StatusUpdate, TaskState, new_id, reading::Framework};
use futures_util::FutureExt;
use serde::Deserialize;

use super::calls::Calls;
use crate::{
    Error,
    net::Outgoing,
    retry::{Idempotent, Persistence},
    rt,
};

/// Whether the consumer has the question of the pause that the task is in, or is about to be in.
pub(super) struct QuestionTracker {
    pub has_question: bool,
}

impl QuestionTracker {
    /// Notes an event on its way to the consumer. Gives its status if that is a pause that lacks its question.
    pub fn pause_without_question<'a>(&mut self, event: &'a Event) -> Option<&'a StatusUpdate> {
        match event {
            Event::Artifact(chunk) => self.has_question |= chunk.artifact.is_question(),
            Event::Status(update) if update.status.state != TaskState::InputRequired => self.has_question = false,
            Event::Status(update) if !self.has_question && update.status.message.is_none() => {
                self.has_question = true;
                return Framework::of_task(&update.task_id, &update.context_id).map(|_| update);
            }
            _ => {}
        }
        None
    }
}

#[derive(Deserialize)]
struct ThreadState {
    interrupts: Vec<Json>,
}

impl Calls {
    /// The artifact with which LangGraph would have announced this pause, if its thread can be read.
    pub(super) async fn question_of(&self, pause: &StatusUpdate) -> Option<Event> {
        let transport = &self.client.transport;
        let read = || async {
            let interrupts = rt::timeout(transport.timeout, self.read_interrupts(&pause.context_id).boxed()).await;
            interrupts.unwrap_or(Err(Error::TimedOut(transport.timeout)))
        };
        let interrupts = transport.retry.run(Idempotent::Yes, Persistence::Retries, &|_| {}, read).await.ok()?;
        if interrupts.is_empty() {
            return None;
        }
        let parts = interrupts.into_iter().map(Part::data);
        Some(Event::Artifact(ArtifactUpdate {
            task_id: pause.task_id.clone(),
            context_id: pause.context_id.clone(),
            artifact: Artifact { name: Some("Interrupt".into()), ..Artifact::new(new_id(), parts) },
            last_chunk: true,
            ..ArtifactUpdate::default()
        }))
    }

    async fn read_interrupts(&self, thread_id: &str) -> Result<Vec<Json>, Error> {
        let transport = &self.client.transport;
        let route = transport.route().await?;
        let mut url = route.endpoint().url;
        // The agent chose the id, and anything but a UUID could lead to another path.
        if !thread_id.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-') {
            return Ok(Vec::new());
        }
        let Some((base, _)) = url.path().rsplit_once("/a2a/") else { return Ok(Vec::new()) };
        url.set_path(&format!("{base}/threads/{thread_id}/state"));
        let mut request = Outgoing::get("GetThreadState", url, route.card());
        request.headers = self.client.context.headers.clone();
        request.voucher = self.client.voucher();
        let mut reply = transport.http.send(request).await?;
        if !reply.status.is_success() {
            return Err(Error::Http(reply.into_failure().await));
        }
        let body = reply.bytes("the reply", transport.limits.max_body).await?;
        let state = transport.limits.reply_bounds().read::<ThreadState>(&body);
        state.map(|state| state.interrupts).map_err(|_| Error::unexpected("it is not a thread's state"))
    }
}
