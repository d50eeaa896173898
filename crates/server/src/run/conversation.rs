//! What a run can know of its conversation at a cost that does not grow with it: its last turns, and saved state.

use a2ax_proto::{Artifact, Json, Message, Role, Task, Timestamp};
use a2ax_store::{ConversationUpdate, PageCursor, Query};
use serde::{Deserialize, Serialize};

use super::{Run, relay::RelayRun};
use crate::AgentError;

/// The most text in the turns that a run is given.
const MAX_TEXT_BYTES: usize = 1 << 20;
/// Tasks are read about this much at a time, and only their text is kept.
const PAGE_BYTES: usize = 4 << 20;
/// No further page is read after this much, since tasks may be mostly files.
const MAX_READ_BYTES: usize = 64 << 20;
/// How many later messages, which wait in the queue, are passed over in the search for earlier ones.
const MAX_PASSED_OVER: usize = 256;

/// One message of a caller's and the agent's reply, as text.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct EarlierTurn {
    /// The message's text parts, with a line break between.
    pub message: String,
    /// The agent's answer or question. It is empty if the agent gave neither.
    pub reply: String,
}

/// The record has a key of its own for this, since a hub's forwarder of the same name may have used it before.
#[derive(Serialize, Deserialize)]
struct Record {
    saved: Json,
}

/// Collects turns, newest first, until there are enough.
struct Recent {
    turns: Vec<EarlierTurn>,
    wanted: usize,
    text_bytes: usize,
    read_bytes: usize,
}

impl Run {
    /// The last `limit` turns of the conversation, oldest first, as far as they fit into 1 MiB. They include this
    /// task's own, and leave out progress notes. A message that opens its context costs no read.
    pub async fn earlier_turns(&self, limit: usize) -> Result<Vec<EarlierTurn>, AgentError> {
        let mut recent = Recent { turns: Vec::new(), wanted: limit, text_bytes: 0, read_bytes: 0 };
        // Other tasks are listed on either side of this one, which saves reading it again, however long it has grown.
        let own_time = self.task().status.timestamp;
        if self.is_follow_up() {
            if let Some(paused) = own_time {
                let since = Timestamp::from_microsecond(paused.as_microsecond() + 1)?;
                // A reply that has waited also comes after the turns that ended meanwhile.
                let until = self.input().received.filter(|_| self.0.passage.queued_at.is_none());
                Box::pin(self.add_other_tasks(&mut recent, Some(since), until)).await?;
            }
            // A resumed run's task also holds what its earlier attempts wrote.
            let artifacts = if self.is_resumed() { &[] } else { &self.task().artifacts[..] };
            recent.add_task(self.history(), text_of_last(artifacts, limit), Closing::Question);
        }
        if !self.opens_context() {
            Box::pin(self.add_other_tasks(&mut recent, None, own_time)).await?;
        }
        recent.turns.reverse();
        Ok(recent.turns)
    }

    /// Adds the turns of those whose status last changed in this span of time.
    async fn add_other_tasks(
        &self,
        recent: &mut Recent,
        since: Option<Timestamp>,
        until: Option<Timestamp>,
    ) -> Result<(), AgentError> {
        let own = self.task();
        let mut query = Query {
            context_id: Some(own.context_id.clone()),
            since,
            after: until.map(|at| PageCursor { updated: at.as_microsecond(), id: self.0.key.id.clone() }),
            artifacts: true,
            counted: false,
            limit: recent.wanted.saturating_add(1),
            max_size: PAGE_BYTES,
            ..Query::default()
        };
        let reader = self.reader();
        let mut passed_over = 0;
        while recent.wanted > 0 && recent.read_bytes < MAX_READ_BYTES && passed_over <= MAX_PASSED_OVER {
            let page = self.read_patiently(|| reader.list(&self.0.key.scope, query.clone())).await?;
            for other in &page.tasks {
                if other.task.id == own.id {
                    passed_over += 1;
                } else if other.task.status.state.is_settled() {
                    recent.read_bytes += other.size;
                    recent.add_settled(&other.task);
                } else {
                    passed_over += 1;
                    recent.add_unsettled(&other.task);
                }
            }
            query.after = page.next;
            if query.after.is_none() {
                break;
            }
        }
        Ok(())
    }

    /// What a run in this conversation last [saved](Run::save_conversation_state). It outlives that run's task.
    pub async fn conversation_state(&self) -> Result<Option<Json>, AgentError> {
        if self.opens_context() {
            return Ok(None);
        }
        let record = Box::pin(self.conversation_record()).await?;
        Ok(record.and_then(|record| record.parse::<Record>().ok()).map(|record| record.saved))
    }

    /// Saves state for the conversation's later runs, in the commit of this run's next write or of its outcome. Keep
    /// it small, since it is written and read whole.
    pub fn save_conversation_state(&self, state: Json) {
        // Nothing in a record can fail to be written as JSON.
        let record = Json::new(&Record { saved: state }).unwrap_or_default();
        self.note_conversation(ConversationUpdate::Set(record));
    }
}

/// What the agent's last message in a task is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Closing {
    Question,
    Note,
}

impl Recent {
    fn add_settled(&mut self, task: &Task) {
        let closing = if task.status.state.is_paused() { Closing::Question } else { Closing::Note };
        self.add_task(task.history.iter().chain(&task.status.message), task.answer(), closing);
    }

    /// Its last turn is not over. It has earlier ones if that began with a reply to a question.
    fn add_unsettled(&mut self, task: &Task) {
        let last_turn = task.history.iter().rposition(|message| message.role == Role::User).unwrap_or(0);
        self.add_task(task.history[..last_turn].iter(), String::new(), Closing::Question);
    }

    /// A task does not say in which turn its `output` was written, so all of it goes to the last.
    fn add_task<'a>(
        &mut self,
        messages: impl DoubleEndedIterator<Item = &'a Message>,
        output: String,
        closing: Closing,
    ) {
        let mut reply = output;
        // Of the agent's messages in a turn, the last is its question and the others are progress notes.
        let mut lacks_question = closing == Closing::Question;
        for message in messages.rev() {
            if self.wanted == 0 {
                return;
            }
            if message.role == Role::User {
                self.add(EarlierTurn { message: message.text_as_lines(), reply: std::mem::take(&mut reply) });
                lacks_question = true;
            } else if lacks_question {
                reply = as_lines([reply, message.text_as_lines()].into_iter());
                lacks_question = false;
            }
        }
    }

    fn add(&mut self, turn: EarlierTurn) {
        self.text_bytes += turn.message.len() + turn.reply.len();
        if self.text_bytes > MAX_TEXT_BYTES {
            self.wanted = 0;
        } else {
            self.wanted -= 1;
            self.turns.push(turn);
        }
    }
}

fn text_of_last(artifacts: &[Artifact], count: usize) -> String {
    as_lines(artifacts[artifacts.len().saturating_sub(count)..].iter().map(Artifact::answer_text))
}

fn as_lines(texts: impl Iterator<Item = String>) -> String {
    texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
}
