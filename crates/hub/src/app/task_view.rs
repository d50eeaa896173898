//! One task as a page shows it, folded from the task's log.

use std::collections::HashMap;

use a2ax_proto::{
    Artifact, ArtifactUpdate, Bytes, Content, Message, Part, ProtocolError, Role, TaskState, Timestamp,
    approval::Verdict,
    reading::{File, Reading},
};
use a2ax_server::{Reader, host::Decided};
use a2ax_store::{Activity, Entry, Error, PageCursor, Period, Seq, Snapshot, Tally, TaskKey};

use super::{
    messages::{MessageKind, MessageList},
    no_such_task,
    parts::{created_at, headline, wire_parts},
    tool_calls::ToolCalls,
    wire::{self, FileSource, PeriodKind, Step},
};
use crate::inbox::{cursor_text, store_failure};

/// A task's snapshot, and what a snapshot forgets: in which order things came, and in which state.
pub struct TaskView {
    key: TaskKey,
    snapshot: Snapshot,
    steps: Vec<Step>,
    tally: Tally,
    tool_calls: ToolCalls,
    /// One for each message of the history. They go by index, since agents reuse message ids.
    history_origins: Vec<MessageOrigin>,
    /// That of the newest input, until it joins the history.
    input_origin: MessageOrigin,
    /// That of the status message, until it joins the history.
    status_origin: MessageOrigin,
    /// By artifact id.
    artifact_origins: HashMap<String, ArtifactOrigin>,
}

/// The entry that brought a message.
#[derive(Clone, Copy, Default)]
struct MessageOrigin {
    seq: Seq,
    source: MessageSource,
    /// When the pause began that the task was in, if it was in one.
    paused_at: Option<Timestamp>,
    /// When it was written, if the log says.
    at: Option<Timestamp>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum MessageSource {
    /// A caller sent it.
    #[default]
    Input,
    /// A caller sent it to answer a request for authorization. It may be a credential, so it is withheld.
    AuthAnswer,
    /// The agent announced this state with it.
    Status(TaskState),
}

#[derive(Clone, Copy, Default)]
struct ArtifactOrigin {
    /// The entry that first wrote the artifact, which gives its place among the messages.
    first_written: Seq,
    /// The entry that last replaced it, which versions the addresses of its files.
    last_replaced: Seq,
}

impl TaskView {
    pub fn new(key: TaskKey) -> Self {
        Self {
            snapshot: Snapshot::new(&*key.id, ""),
            tally: Tally::new(&key.id),
            key,
            steps: Vec::new(),
            tool_calls: ToolCalls::default(),
            history_origins: Vec::new(),
            input_origin: MessageOrigin::default(),
            status_origin: MessageOrigin::default(),
            artifact_origins: HashMap::new(),
        }
    }

    pub fn key(&self) -> &TaskKey {
        &self.key
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// Reads on to the end of the log. `reader` then holds the view's memory.
    pub async fn catch_up(&mut self, reader: &Reader) -> Result<(), ProtocolError> {
        let failed = |error| if matches!(error, Error::Gone) { no_such_task() } else { store_failure(error) };
        if self.snapshot.seq == 0 {
            reader.reserve_for(&self.key).await.map_err(failed)?;
        }
        while let Some(batch) =
            reader.read_more(&self.key, self.snapshot.seq, self.snapshot.size).await.map_err(failed)?
        {
            while let Some(entry) = batch.get(self.snapshot.seq + 1) {
                self.apply(entry);
            }
        }
        if self.snapshot.is_visible() || self.direct_reply().is_some() { Ok(()) } else { Err(no_such_task()) }
    }

    /// The agent's reply, if it made no task.
    fn direct_reply(&self) -> Option<&Message> {
        match self.snapshot.verdict() {
            Some(Entry::Replied(reply)) if !self.snapshot.is_visible() => Some(reply),
            _ => None,
        }
    }

    fn apply(&mut self, entry: &Entry) {
        let state_before = self.snapshot.task.status.state;
        let paused_at = if state_before.is_paused() { self.snapshot.task.status.timestamp } else { None };
        let was_undecided = self.snapshot.is_undecided();
        let was_at_rest = self.snapshot.is_at_rest();
        self.snapshot.apply(entry.clone());
        let seq = self.snapshot.seq;
        let at = entry.time();
        self.note_activity(entry, seq);

        // An entry moves the old status message into the history, and after it an input that was waiting.
        let known = self.history_origins.len();
        self.history_origins.resize(self.snapshot.task.history.len(), self.status_origin);
        if was_undecided && let Some(newest) = self.history_origins[known..].last_mut() {
            *newest = self.input_origin;
        }

        match entry {
            Entry::Input(input) => {
                let is_auth_answer = state_before == TaskState::AuthRequired;
                let source = if is_auth_answer { MessageSource::AuthAnswer } else { MessageSource::Input };
                self.input_origin = MessageOrigin { seq, source, paused_at, at };
                self.snapshot.task.context_id = input.message.context_id.clone().unwrap_or_default();
            }
            Entry::Status(update) => {
                let state = update.status.state;
                self.status_origin = MessageOrigin { seq, source: MessageSource::Status(state), paused_at, at };
                if state != state_before || was_undecided {
                    let at = update.status.timestamp.map(|at| at.to_string());
                    self.steps.push(Step::State { state: state.into(), at });
                }
            }
            Entry::Replied(_) => {
                let source = MessageSource::Status(TaskState::Completed);
                self.history_origins = vec![self.input_origin, MessageOrigin { seq, source, paused_at, at }];
            }
            Entry::Artifact(chunk) => self.note_chunk(chunk, seq),
            Entry::Refused(refusal) => {
                let decided = self.snapshot.input.as_ref().and_then(|input| Decided::of(&input.message));
                self.steps
                    .push(Step::Refused { why: refusal.message.clone(), by: decided.and_then(|decided| decided.by) });
            }
            Entry::Adopted if !was_at_rest => self.steps.push(Step::Adopted),
            Entry::Checkpoint(_) | Entry::Waiting | Entry::WaitEnded | Entry::Adopted => {}
        }
    }

    fn note_activity(&mut self, entry: &Entry, seq: Seq) {
        self.tally.apply(entry);
        let at = entry.time();
        match entry {
            Entry::Input(_) => self.tool_calls.resume(at),
            Entry::Status(update) => {
                if let Some(message) = update.status.message.as_ref().filter(|message| message.role != Role::User) {
                    self.tool_calls.read(&message.parts, seq, at);
                }
            }
            Entry::Replied(reply) => self.tool_calls.read(&reply.parts, seq, None),
            Entry::Artifact(chunk) => self.tool_calls.read(&chunk.artifact.parts, seq, None),
            _ => {}
        }
    }

    fn note_chunk(&mut self, chunk: &ArtifactUpdate, seq: Seq) {
        let id = &chunk.artifact.artifact_id;
        match self.artifact_origins.get_mut(id) {
            Some(_) if chunk.append => {}
            Some(origin) => origin.last_replaced = seq,
            None => {
                self.artifact_origins.insert(id.clone(), ArtifactOrigin { first_written: seq, last_replaced: seq });
            }
        }
    }

    /// The history, and then the status message.
    fn messages(&self) -> impl Iterator<Item = (&Message, MessageOrigin)> {
        let task = &self.snapshot.task;
        let in_status = task.status.message.iter().map(|message| (message, self.status_origin));
        task.history.iter().zip(self.history_origins.iter().copied()).chain(in_status)
    }

    /// The bytes of a file. `path` is the end of a [`FileSource::Path`], such as `artifacts/0/2`.
    pub fn file_at(&self, path: &str) -> Option<Bytes> {
        let (holder, indexes) = path.split_once('/')?;
        let (holder_index, content_index) = indexes.split_once('/')?;
        let holder_index: usize = holder_index.parse().ok()?;
        let contents = match holder {
            "messages" => {
                let (message, origin) = self.messages().nth(holder_index)?;
                if origin.source == MessageSource::AuthAnswer {
                    return None;
                }
                message.contents()
            }
            "artifacts" => self.snapshot.task.artifacts.get(holder_index)?.contents(),
            _ => return None,
        };
        let chunks = *contents.get(content_index.parse::<usize>().ok()?)?;
        let first = chunks.first().filter(|first| matches!(first.content, Content::Raw(_)))?;
        Some(File { artifact_name: None, first, chunks }.bytes())
    }

    pub fn to_wire(&self, prompt: Option<wire::Prompt>) -> wire::Task {
        let TaskKey { scope, id } = &self.key;
        let task = &self.snapshot.task;
        let reply = self.direct_reply();
        let (reading, state) = match reply {
            Some(reply) => (Reading::of_reply(reply), TaskState::Completed),
            None => (Reading::of(task), task.status.state),
        };
        let answer = if state.is_settled() { reading.answer() } else { reading.live_text() };
        let is_only_text_of = |artifact: &Artifact| artifact.contents().len() == 1 && artifact.text() == answer;
        let answer_is_first_artifact = !answer.is_empty() && task.artifacts.first().is_some_and(is_only_text_of);
        let text_in_artifacts = if task.artifacts.iter().any(Artifact::has_content) { answer.as_str() } else { "" };
        let artifacts = task.artifacts.iter().enumerate().map(|(index, artifact)| self.wire_artifact(index, artifact));
        wire::Task {
            id: id.to_string(),
            agent: scope.agent.to_string(),
            tenant: scope.tenant().map(str::to_owned),
            caller: scope.caller.to_string(),
            context_id: task.context_id.clone(),
            state: state.into(),
            direct: reply.is_some(),
            title: task.history.first().map(headline).unwrap_or_default(),
            messages: self.message_list().finish(text_in_artifacts),
            answer: if answer_is_first_artifact { None } else { Some(answer) },
            artifacts: artifacts.collect(),
            steps: self.steps.clone(),
            activity: self.activity(),
            prompt,
            created_at: created_at(id),
        }
    }

    fn activity(&self) -> wire::Activity {
        let to_wire = |period: &Period| wire::Period {
            kind: match period.activity {
                Activity::Queued => PeriodKind::Queue,
                Activity::Running => PeriodKind::Run,
                Activity::Waiting => PeriodKind::Wait,
            },
            start: period.start.to_string(),
            end: period.end.map(|at| at.to_string()),
        };
        let trace = self.tally.trace().filter(|trace| trace.is_sampled());
        wire::Activity {
            periods: self.tally.periods().iter().map(to_wire).collect(),
            tool_calls: self.tool_calls.to_wire(),
            first_text_at: self.tally.first_text_at().map(|at| at.to_string()),
            tokens: self.tally.tokens().map(Into::into),
            trace_id: trace.and_then(|trace| trace.trace_id()).map(str::to_owned),
        }
    }

    fn message_list(&self) -> MessageList {
        let mut list = MessageList::default();
        for (index, (message, origin)) in self.messages().enumerate() {
            let ends_turn = matches!(origin.source, MessageSource::Status(state) if state.is_settled());
            let kind = if message.role == Role::User || ends_turn { MessageKind::Turn } else { MessageKind::Progress };
            list.add(message, kind, || self.wire_message(index, message, origin));
        }
        list
    }

    fn wire_message(&self, index: usize, message: &Message, origin: MessageOrigin) -> wire::Message {
        let withheld = origin.source == MessageSource::AuthAnswer;
        wire::Message {
            id: message.message_id.clone(),
            from_user: message.role == Role::User,
            state: match origin.source {
                MessageSource::Status(state) => Some(state.into()),
                MessageSource::Input | MessageSource::AuthAnswer => None,
            },
            withheld,
            decided: self.decision_in(message, origin).map(|decided| self.wire_decided(decided, origin)),
            parts: if withheld { Vec::new() } else { self.parts(message.contents(), "messages", index, origin.seq) },
            at: match origin.at {
                Some(at) => Some(at.to_string()),
                None if origin.seq == 1 => created_at(&self.key.id),
                None => None,
            },
            order: origin.seq,
        }
    }

    /// If the agent did not take an answer, the task's last status says so. That is shown on the answer itself.
    fn decision_in(&self, message: &Message, origin: MessageOrigin) -> Option<Decided> {
        let is_lost = |decided: &Decided| matches!(decided.outcome, Verdict::ResumeFailed | Verdict::ResumeUnknown);
        let mut decided = Decided::of(message).filter(|decided| !is_lost(decided))?;
        if origin.seq == self.input_origin.seq
            && let Some(closing) = self.snapshot.task.status.message.as_ref().and_then(Decided::of)
            && is_lost(&closing)
        {
            decided.outcome = closing.outcome;
            decided.by = None;
        }
        Some(decided)
    }

    fn wire_decided(&self, decided: Decided, origin: MessageOrigin) -> wire::Decided {
        let pause = origin.paused_at.map(|at| PageCursor { updated: at.as_microsecond(), id: self.key.id.clone() });
        wire::Decided {
            prompt_id: pause.as_ref().map(cursor_text),
            outcome: decided.outcome.into(),
            by: decided.by,
            detail: decided.detail,
        }
    }

    fn wire_artifact(&self, index: usize, artifact: &Artifact) -> wire::Artifact {
        let origin = self.artifact_origins.get(&artifact.artifact_id).copied().unwrap_or_default();
        wire::Artifact {
            id: artifact.artifact_id.clone(),
            name: artifact.name.clone(),
            description: artifact.description.clone(),
            parts: self.parts(artifact.contents(), "artifacts", index, origin.last_replaced),
            order: origin.first_written,
        }
    }

    /// Gives each file an address that [`TaskView::file_at`] understands.
    fn parts(&self, contents: Vec<&[Part]>, holder: &str, index: usize, version: Seq) -> Vec<wire::Part> {
        let TaskKey { scope, id } = &self.key;
        let agent = &scope.agent;
        wire_parts(contents, |content, _| {
            FileSource::Path(format!("api/agents/{agent}/tasks/{id}/files/{holder}/{index}/{content}?v={version}"))
        })
    }
}
