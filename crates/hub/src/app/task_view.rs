//! One task, followed through its log.

use std::{collections::HashMap, future::pending};

use a2ax_proto::{
    Artifact, Bytes, Content, ErrorKind, Message, Part, ProtocolError, Role, TaskState,
    reading::{File, Reading},
};
use a2ax_store::{Entry, Error, LogNotifier, Seq, Snapshot, Store, TaskKey};

use super::{
    messages::MessageList,
    no_such_task,
    parts::{created_at, headline, shown},
    wire::{self, FileSource, Step},
};
use crate::{Hub, HubUser, inbox::unstored};

/// A feed takes no further task once it holds this much.
const FEED_BYTES: usize = 32 << 20;

/// A task's fold, and what the fold forgets: in which order things came, and in which state.
pub struct TaskView {
    key: TaskKey,
    snapshot: Snapshot,
    steps: Vec<Step>,
    /// One for each message of the history. They go by place, since agents reuse message ids.
    filed: Vec<Mark>,
    /// For the newest input and the status message, until they join the history.
    input: Mark,
    status: Mark,
    /// By artifact id, the entries that first wrote it and that last began it anew.
    written: HashMap<String, (Seq, Seq)>,
}

/// How a message came.
#[derive(Clone, Copy, Default)]
struct Mark {
    seq: Seq,
    announced: Option<TaskState>,
    /// It answers a request for authorization, so it may be a credential.
    withheld: bool,
}

impl TaskView {
    pub fn new(key: TaskKey) -> Self {
        let (snapshot, (steps, filed, input, status, written)) = (Snapshot::new(&*key.id, ""), Default::default());
        Self { key, snapshot, steps, filed, input, status, written }
    }

    /// Reads on to the end of the log.
    pub async fn catch_up(&mut self, store: &dyn Store) -> Result<(), ProtocolError> {
        let failed = |error| if error == Error::Gone { no_such_task() } else { unstored(error) };
        while let Some(batch) = store.read(&self.key, self.snapshot.seq).await.map_err(failed)? {
            while let Some(entry) = batch.get(self.snapshot.seq + 1) {
                self.apply(entry);
            }
        }
        if self.snapshot.is_visible() { Ok(()) } else { Err(no_such_task()) }
    }

    fn apply(&mut self, entry: &Entry) {
        let (seq, state) = (self.snapshot.seq + 1, self.snapshot.task.status.state);
        let (was_undecided, was_at_rest) = (self.snapshot.undecided, self.snapshot.is_at_rest());
        self.snapshot.apply(entry.clone());
        let filed_before = self.filed.len();
        self.filed.resize(self.snapshot.task.history.len(), self.status);
        if let (true, [.., taken]) = (was_undecided, &mut self.filed[filed_before..]) {
            *taken = self.input;
        }
        match entry {
            Entry::Input(input) => {
                self.input = Mark { seq, announced: None, withheld: state == TaskState::AuthRequired };
                self.snapshot.task.context_id = input.message.context_id.clone().unwrap_or_default();
            }
            Entry::Status(update) => {
                let status = &update.status;
                self.status = Mark { seq, announced: Some(status.state), withheld: false };
                if status.state != state || was_undecided {
                    self.steps.push(Step::State {
                        state: status.state.into(),
                        at: status.timestamp.map(|at| at.to_string()),
                    });
                }
            }
            Entry::Artifact(update) => match self.written.get_mut(&update.artifact.artifact_id) {
                Some((_, begun)) if !update.append => *begun = seq,
                Some(_) => {}
                None => drop(self.written.insert(update.artifact.artifact_id.clone(), (seq, seq))),
            },
            Entry::Refused(refusal) => self.steps.push(Step::Refused { why: refusal.message.clone() }),
            Entry::Adopted if !was_at_rest => self.steps.push(Step::Adopted),
            Entry::Replied(_) | Entry::Checkpoint(_) | Entry::Waiting | Entry::Rested | Entry::Adopted => {}
        }
    }

    fn messages(&self) -> impl Iterator<Item = (&Message, Mark)> {
        let task = &self.snapshot.task;
        let unfiled = task.status.message.iter().map(|message| (message, self.status));
        task.history.iter().zip(self.filed.iter().copied()).chain(unfiled)
    }

    /// The bytes of the file that a [`FileSource::Path`] ends in.
    pub fn file_at(&self, place: &str) -> Option<Bytes> {
        let (holder, rest) = place.split_once('/')?;
        let (index, content) = rest.split_once('/')?;
        let contents = match holder {
            "messages" => self.messages().nth(index.parse().ok()?).filter(|(_, mark)| !mark.withheld)?.0.contents(),
            "artifacts" => self.snapshot.task.artifacts.get(index.parse::<usize>().ok()?)?.contents(),
            _ => return None,
        };
        let chunks = *contents.get(content.parse::<usize>().ok()?)?;
        let first = chunks.first().filter(|first| matches!(first.content, Content::Raw(_)))?;
        Some(File { artifact_name: None, first, chunks }.bytes())
    }

    fn shown(&self, prompt: Option<wire::Prompt>) -> wire::Task {
        let (TaskKey { scope, id }, task) = (&self.key, &self.snapshot.task);
        let parts = |contents: Vec<&[Part]>, holder: &str, index: usize, version: Seq| {
            let files = format_args!("api/agents/{}/tasks/{id}/files", scope.agent);
            shown(contents, |part, _| FileSource::Path(format!("{files}/{holder}/{index}/{part}?v={version}")))
        };
        let as_sent = |index: usize, message: &Message, mark: Mark| wire::Message {
            id: message.message_id.clone(),
            from_user: message.role == Role::User,
            state: mark.announced.map(Into::into),
            withheld: mark.withheld,
            parts: if mark.withheld { Vec::new() } else { parts(message.contents(), "messages", index, mark.seq) },
            order: mark.seq,
        };
        let reading = Reading::of(task);
        let mut thread = MessageList::default();
        for (index, (message, mark)) in self.messages().enumerate() {
            let is_progress = message.role != Role::User && mark.announced.is_none_or(|state| !state.is_settled());
            thread.add(message, is_progress, || as_sent(index, message, mark));
        }
        let answer = if task.status.state.is_settled() { reading.answer() } else { reading.live_text() };
        let is_first_artifact = task
            .artifacts
            .first()
            .is_some_and(|first| first.contents().len() == 1 && first.text() == answer && !answer.is_empty());
        let is_written = task.artifacts.iter().any(Artifact::has_content);
        let artifacts = task.artifacts.iter().enumerate().map(|(index, artifact)| {
            let (order, begun) = self.written.get(&artifact.artifact_id).copied().unwrap_or_default();
            wire::Artifact {
                id: artifact.artifact_id.clone(),
                name: artifact.name.clone(),
                description: artifact.description.clone(),
                parts: parts(artifact.contents(), "artifacts", index, begun),
                order,
            }
        });
        wire::Task {
            id: id.to_string(),
            agent: scope.agent.to_string(),
            tenant: scope.tenant().map(str::to_owned),
            caller: scope.caller.to_string(),
            context_id: task.context_id.clone(),
            state: task.status.state.into(),
            title: task.history.first().map(headline).unwrap_or_default(),
            messages: thread.finish(if is_written { &answer } else { "" }),
            answer: (!is_first_artifact).then_some(answer),
            artifacts: artifacts.collect(),
            steps: self.steps.clone(),
            prompt,
            created_at: created_at(id),
        }
    }
}

/// A task that a feed watches.
pub struct TaskTopic {
    agent: String,
    id: String,
    /// Unset until the task is found.
    open: Option<(TaskView, LogNotifier)>,
    /// The last entry that the reader has. Unset after an error.
    told: Option<Seq>,
}

impl TaskTopic {
    pub fn new(agent: String, id: String) -> Self {
        Self { agent, id, open: None, told: None }
    }

    /// Resolves once the log is known to reach past what the reader has.
    pub async fn wait(&mut self) {
        match (&mut self.open, self.told) {
            (Some((_, watch)), Some(told)) => watch.passed(told).await,
            _ => pending().await,
        }
    }

    /// About the bytes that it holds.
    pub fn size(&self) -> usize {
        self.open.as_ref().map_or(0, |(view, _)| view.snapshot.size)
    }

    /// The task, if it has changed since the last call. `held` is the size of the feed's tasks before it.
    pub async fn news(&mut self, hub: &Hub, user: &HubUser, held: usize) -> Result<Option<wire::Task>, ProtocolError> {
        let told = self.told.take();
        if held > FEED_BYTES {
            self.open = None;
            let why = format!("this feed's other tasks pass the limit of {FEED_BYTES} bytes; watch fewer at once");
            return Err(ProtocolError::new(ErrorKind::TooLarge, why));
        }
        let (view, _) = match &mut self.open {
            Some(open) => open,
            unset => {
                let key = hub.find_task(user, &self.agent, &self.id).await?;
                let watch = hub.store().watch(&key);
                unset.insert((TaskView::new(key), watch))
            }
        };
        view.catch_up(&**hub.store()).await?;
        self.told = Some(view.snapshot.seq);
        Ok((told != self.told).then(|| {
            let pause = view.snapshot.task.status.state.is_paused().then(|| (view.key.clone(), view.snapshot.clone()));
            view.shown(pause.and_then(|pause| hub.inbox(user.clone()).prompt(pause)).map(Into::into))
        }))
    }
}
