//! What was said in one conversation, as its caller reads it back.

use std::collections::HashSet;

use a2ax_client::{Client, Outcome};
use a2ax_proto::{ErrorKind, ListTasks, Message, Part, Role, Task, TaskState, TaskStatus, Timestamp, reading::Reading};
use futures_util::{StreamExt, stream};
use serde::Serialize;

use crate::{Error, Journal, Need, SentFilter, SentTask};

/// How many of a conversation's newest tasks are read.
const TASKS_READ: usize = 50;
/// How many of an agent's newest tasks in the ledger are searched for those of the conversation.
const ROWS_SEARCHED: usize = 10_000;
/// How many of the audit's newest entries are searched for requests for authorization.
const AUDIT_SEARCHED: usize = 10_000;
const CONCURRENT_READS: usize = 4;

/// The messages of a conversation, oldest first. It holds the names of files, and not their bytes.
///
/// [`Journal::history`] reads one from its agent. Add later turns as they happen, since no agent keeps a direct reply.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct History {
    /// What each side said.
    pub entries: Vec<HistoryEntry>,
    /// Whether older tasks were left out.
    pub has_earlier: bool,
}

/// A message to an agent, or all that the agent made of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HistoryEntry {
    /// Whether the agent said it.
    pub from_agent: bool,
    /// The message, or the agent's answer with its question or the reason for its failure.
    pub text: String,
    /// The names of the files that came with it.
    pub files: Vec<String>,
    /// How the agent's turn ended. `None` for the caller, and for a reply that the agent has not kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<TaskState>,
}

impl History {
    /// Adds a message to the agent.
    pub fn push_sent(&mut self, message: &Message) {
        let files = file_names(&Reading::of_reply(message));
        let mut lines = vec![message.text_as_lines()];
        lines.extend(message.parts.iter().filter_map(Part::as_data).map(ToString::to_string));
        self.entries.push(HistoryEntry { text: joined(lines), files, ..HistoryEntry::default() });
    }

    /// Adds a message that may be a credential, without its content.
    pub fn push_withheld(&mut self) {
        self.push_sent(&Message::user("[withheld]"));
    }

    /// Adds what the agent made of the last message.
    pub fn push_reply(&mut self, outcome: &Outcome) {
        let state = outcome.task().map_or(TaskState::Completed, |task| task.status.state);
        self.push_reading(&outcome.reading(), state);
    }

    fn push_reading(&mut self, reading: &Reading<'_>, state: TaskState) {
        let answer = if state.is_settled() { reading.answer() } else { reading.live_text() };
        let text = joined([answer].into_iter().chain(reading.question()).chain(reading.reason()).collect());
        let files = file_names(reading);
        self.entries.push(HistoryEntry { from_agent: true, text, files, state: Some(state) });
    }

    /// Adds each turn of a task. `seen` has the ids of the caller's messages so far, because langgraph-api 0.16
    /// gives every task the history of its whole conversation.
    ///
    /// A history does not say which answer was to a request for authorization, so `withholds` covers all of a task's.
    fn push_task(&mut self, task: &Task, preview: &str, withholds: bool, seen: &mut HashSet<String>) {
        let turns = task.history.chunk_by(|_, next| next.role != Role::User);
        let mut turns = turns.filter(|turn| turn[0].role == Role::User).peekable();
        // agno 3.1 keeps no message of the caller's.
        if turns.peek().is_none() && !preview.is_empty() {
            self.push_sent(&Message::user(preview));
        }
        let mut is_answer = false;
        while let Some([sent, said @ ..]) = turns.next() {
            if !sent.message_id.is_empty() && !seen.insert(sent.message_id.clone()) {
                continue;
            }
            if is_answer && withholds {
                self.push_withheld();
            } else {
                self.push_sent(sent);
            }
            is_answer = true;
            // A task goes on only after a pause, so each turn but the last ended in a question.
            if turns.peek().is_some()
                && let Some(question) = said.last()
            {
                let status = TaskStatus { message: Some(question.clone()), ..TaskState::InputRequired.into() };
                self.push_reading(&Reading::of(&Task { status, ..Task::default() }), TaskState::InputRequired);
            }
        }
        self.push_reading(&Reading::of(task), task.status.state);
    }

    fn push_forgotten(&mut self, preview: &str) {
        self.push_sent(&Message::user(preview));
        self.entries.push(HistoryEntry { from_agent: true, ..HistoryEntry::default() });
    }
}

fn joined(mut lines: Vec<String>) -> String {
    lines.retain(|line| !line.is_empty());
    lines.join("\n")
}

fn file_names(reading: &Reading<'_>) -> Vec<String> {
    let name = |file: &Part| file.filename.clone().or_else(|| file.media_type.clone());
    reading.files().iter().map(|file| name(file.first).unwrap_or_else(|| "unnamed".to_owned())).collect()
}

impl Journal {
    /// Reads a conversation's newest 50 tasks from the agent: those that were sent from here, and those that the
    /// agent lists. Of a task that the agent has not kept, only the start of its message is known.
    ///
    /// # Errors
    ///
    /// Fails if the ledger or a task cannot be read.
    pub async fn history(&self, agent: &str, context_id: &str, client: &Client) -> Result<History, Error> {
        let filter = SentFilter { agent: Some(agent.to_owned()), limit: Some(ROWS_SEARCHED), ..SentFilter::default() };
        let mut known = self.ledger().sent(filter).await?;
        known.retain(|sent| sent.context_id == context_id);
        for listed in listed_tasks(agent, context_id, client).await {
            match known.iter_mut().find(|sent| sent.id == listed.id) {
                // Where there is a choice, all times come from the agent's clock.
                Some(sent) if listed.sent_at != Timestamp::UNIX_EPOCH => sent.sent_at = listed.sent_at,
                Some(_) => {}
                None => known.push(listed),
            }
        }
        known.reverse();
        known.sort_by_key(|sent| sent.sent_at);
        let newest = &known[known.len().saturating_sub(TASKS_READ)..];

        let mut history = History { has_earlier: newest.len() < known.len(), ..History::default() };
        let mut seen = HashSet::new();
        let mut audit = self.ledger().audit(None, AUDIT_SEARCHED).await?;
        audit.retain(|entry| entry.agent == agent && entry.need != Need::InputRequired);
        let authorized = HashSet::<String>::from_iter(audit.into_iter().filter_map(|entry| entry.task_id));
        let mut tasks = stream::iter(newest).map(|sent| kept_task(sent, client)).buffered(CONCURRENT_READS);
        for sent in newest {
            match tasks.next().await.transpose()?.flatten() {
                Some(task) => history.push_task(&task, &sent.preview, authorized.contains(&sent.id), &mut seen),
                None => history.push_forgotten(&sent.preview),
            }
        }
        Ok(history)
    }
}

/// The conversation's tasks by the agent's own list, newest first, and one more than are read. Many agents have no
/// list or refuse it, which leaves the ledger's.
async fn listed_tasks(agent: &str, context_id: &str, client: &Client) -> Vec<SentTask> {
    let filter = ListTasks {
        context_id: Some(context_id.to_owned()),
        page_size: u32::try_from(TASKS_READ + 1).ok(),
        history_length: Some(0),
        ..ListTasks::default()
    };
    let page = client.list_tasks(filter).await.unwrap_or_default();
    let in_context = page.tasks.into_iter().filter(|task| task.context_id == context_id);
    let row = |task: Task| SentTask {
        agent: agent.to_owned(),
        id: task.id,
        context_id: task.context_id,
        state: task.status.state,
        preview: String::new(),
        sent_at: task.status.timestamp.unwrap_or_default(),
    };
    in_context.take(TASKS_READ + 1).map(row).collect()
}

async fn kept_task(sent: &SentTask, client: &Client) -> Result<Option<Task>, Error> {
    // A row without an id is a direct reply.
    if sent.id.is_empty() {
        return Ok(None);
    }
    match client.get_task(sent.id.clone()).await {
        Err(error) if matches!(error.kind(), Some(ErrorKind::TaskNotFound | ErrorKind::MethodNotFound)) => Ok(None),
        read => Ok(Some(read?)),
    }
}
