//! The JSON-lines protocol: the program reads one object, and writes one on each line.

use std::{
    collections::{BTreeMap, HashSet},
    io,
    path::{Path, PathBuf},
};

use a2ax_proto::{
    Fields, Json, Message, Part, Role, TaskState,
    approval::{Accepts, Decision, Question, ToolCall},
    codec,
};
use a2ax_server::{AgentError, ArtifactWriter, Outcome, OutputRoom, RolledBack, Run};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

use super::{MAX_FILE_BYTES, Relayed, is_failure};
use crate::attachments::Attachment;

const MAX_LINE_BYTES: usize = 32 << 20;
/// How much of a line is read before there must be room for more.
const STEP_BYTES: usize = 64 * 1024;

/// What the program reads.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Request<'a> {
    task_id: &'a str,
    context_id: &'a str,
    caller: &'a str,
    text: String,
    data: Vec<&'a Json>,
    files: &'a [Attachment<'a>],
    history: Vec<HistoryMessage>,
    state: Option<&'a Json>,
    attempt: u32,
    decision: Option<Decided>,
    message: &'a Message,
    metadata: &'a Fields,
}

#[derive(Serialize)]
struct HistoryMessage {
    role: &'static str,
    text: String,
}

/// What the message decides about the calls that the program asked about.
#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
enum Decided {
    Approved { arguments: BTreeMap<String, Json> },
    Denied { reason: String },
    Answered,
}

impl From<Decision> for Decided {
    fn from(decision: Decision) -> Self {
        match decision {
            Decision::Approve { arguments } => Self::Approved { arguments },
            Decision::Deny(reason) => Self::Denied { reason },
            Decision::Allow(_) | Decision::Pay | Decision::Ask => Self::Answered,
        }
    }
}

/// A tool call that the program asks about.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Call {
    id: Option<String>,
    name: String,
    arguments: Option<Json>,
}

/// One line of what the program writes.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Line {
    text: Option<String>,
    data: Option<Json>,
    file: Option<PathBuf>,
    name: Option<String>,
    media_type: Option<String>,
    progress: Option<String>,
    state: Option<Json>,
    ask: Option<String>,
    confirm: Option<Vec<Call>>,
    accepts: Option<Accepts>,
    auth: Option<String>,
    fail: Option<String>,
    reject: Option<String>,
}

/// The program broke the protocol. The caller is told this text; the cause may quote the program's
/// output, so only the log gets that.
#[derive(Debug, thiserror::Error)]
#[error("line {line_number} of the program's output {problem}")]
pub(crate) struct ProtocolViolation {
    line_number: usize,
    problem: &'static str,
    #[source]
    cause: AgentError,
}

pub(super) fn request(run: &Run, files: &[Attachment<'_>]) -> serde_json::Result<Vec<u8>> {
    let history = run.history().map(|message| HistoryMessage {
        role: if message.role == Role::User { "user" } else { "agent" },
        text: message.text_as_lines(),
    });
    let mut line = serde_json::to_vec(&Request {
        task_id: &run.task().id,
        context_id: &run.task().context_id,
        caller: &run.caller().id,
        text: run.text(),
        data: run.message().parts.iter().filter_map(Part::as_data).collect(),
        files,
        history: history.collect(),
        state: run.checkpoint(),
        attempt: run.attempt(),
        decision: run.decision().map(Decided::from),
        message: run.message(),
        metadata: &run.input().metadata,
    })?;
    line.push(b'\n');
    Ok(line)
}

pub(super) async fn relay(
    output: impl AsyncRead + Unpin,
    run: &Run,
    artifacts: RolledBack,
    files_folder: &Path,
) -> Result<Relayed, AgentError> {
    let mut output = BufReader::new(output);
    let mut writer = LineWriter::new(run, artifacts, files_folder);
    let mut bytes = Vec::new();
    loop {
        read_line(&mut output, &mut bytes, &writer.room).await?;
        if bytes.is_empty() {
            return Ok(Relayed { outcome: writer.outcome, answer: Some(writer.answer), state: writer.state });
        }
        writer.write(&bytes).await?;
        bytes.clear();
        bytes.shrink_to(STEP_BYTES);
        writer.room.clear();
    }
}

/// Reads up to a line break, the end of the output or the limit for a line.
async fn read_line(mut output: impl AsyncBufRead + Unpin, line: &mut Vec<u8>, room: &OutputRoom) -> io::Result<()> {
    while !line.ends_with(b"\n") && line.len() < MAX_LINE_BYTES {
        match (&mut output).take(STEP_BYTES as u64).read_until(b'\n', line).await? {
            0 => break,
            read => room.add(read).await,
        }
    }
    Ok(())
}

/// Writes the lines of one run to its task.
struct LineWriter<'a> {
    run: &'a Run,
    files_folder: &'a Path,
    artifacts: RolledBack,
    answer: ArtifactWriter,
    outcome: Outcome,
    /// See [`Relayed::state`].
    state: Option<Json>,
    line_number: usize,
    /// For the current line, and the file that it names.
    room: OutputRoom,
}

impl<'a> LineWriter<'a> {
    fn new(run: &'a Run, mut artifacts: RolledBack, files_folder: &'a Path) -> Self {
        let answer = artifacts.artifact("output");
        Self {
            run,
            files_folder,
            artifacts,
            answer,
            outcome: Outcome::done(),
            state: None,
            line_number: 0,
            room: run.output_room(),
        }
    }

    async fn write(&mut self, bytes: &[u8]) -> Result<(), AgentError> {
        self.line_number += 1;
        if bytes.len() >= MAX_LINE_BYTES {
            return Err(self.violation("passes the limit of 32 MiB", "send it as a file"));
        }
        if bytes.trim_ascii().is_empty() {
            return Ok(());
        }
        let line: Line = codec::from_json(bytes, codec::DEFAULT_MAX_DEPTH)
            .map_err(|error| self.violation("is not a JSON object with the known keys", error))?;

        if let Some(note) = line.progress {
            self.run.progress(note).await?;
        }
        if let Some(text) = line.text {
            self.answer.write(text).await?;
        }
        if let Some(data) = line.data {
            self.artifacts.artifact(line.name.as_deref().unwrap_or("data")).finish(Part::data(data)).await?;
        }
        if let Some(path) = line.file {
            self.write_file(&path, line.name, line.media_type).await?;
        }
        let failure = line.fail.map(Outcome::fail).or(line.reject.map(Outcome::reject));
        let question = match line.confirm {
            Some(calls) => {
                let calls =
                    tool_calls(calls).map_err(|why| self.violation("has a `confirm` that is not valid", why))?;
                let text = line.ask.unwrap_or_default();
                Some(Outcome::ask(Question::asking_with(text, calls, line.accepts.unwrap_or_default())))
            }
            None => line.ask.map(Outcome::ask),
        };
        let pause = line.auth.map(Outcome::need_auth).or(question);
        if let Some(outcome) = failure.or(pause)
            && !is_failure(&self.outcome)
        {
            self.outcome = outcome;
        }
        match line.state {
            Some(state) if self.outcome.state().is_some_and(TaskState::is_paused) => self.state = Some(state),
            Some(state) => self.run.save(state).await?,
            None => {}
        }
        Ok(())
    }

    async fn write_file(
        &mut self,
        path: &Path,
        name: Option<String>,
        media_type: Option<String>,
    ) -> Result<(), AgentError> {
        let bytes = read_file(&self.files_folder.join(path), &self.room)
            .await
            .map_err(|error| self.violation("names a file that is unreadable or over 23 MiB", error))?;
        let name = name.unwrap_or_else(|| path.file_name().unwrap_or_default().to_string_lossy().into());
        let media_type = media_type.unwrap_or_else(|| mime_guess::from_path(&name).first_or_octet_stream().to_string());
        Ok(self.artifacts.artifact(&name).finish(Part::file(bytes, &name, media_type)).await?)
    }

    /// Logs what is wrong with the current line, and gives the error that ends the run.
    fn violation(&self, problem: &'static str, cause: impl Into<AgentError>) -> AgentError {
        let violation = ProtocolViolation { line_number: self.line_number, problem, cause: cause.into() };
        tracing::error!(task = self.run.task().id, cause = violation.cause.to_string(), "{violation}");
        violation.into()
    }
}

/// A call without an id gets its place in the list, from `1`.
fn tool_calls(calls: Vec<Call>) -> Result<Vec<ToolCall>, &'static str> {
    let mut ids = HashSet::new();
    let mut checked = Vec::new();
    for (index, call) in calls.into_iter().enumerate() {
        let id = call.id.unwrap_or_else(|| (index + 1).to_string());
        if !ids.insert(id.clone()) {
            return Err("give each call an id of its own");
        }
        let arguments = call.arguments.unwrap_or_else(|| serde_json::json!({}).into());
        if !arguments.is_object() {
            return Err("give a call's arguments as an object");
        }
        checked.push(ToolCall::new(id, call.name, arguments));
    }
    if checked.is_empty() { Err("list at least one call") } else { Ok(checked) }
}

async fn read_file(path: &Path, room: &OutputRoom) -> io::Result<Vec<u8>> {
    let file = tokio::fs::File::open(path).await?;
    let metadata = file.metadata().await?;
    // A pipe or a device has no length to go by.
    let length = if metadata.is_file() { metadata.len().min(MAX_FILE_BYTES as u64) as usize } else { MAX_FILE_BYTES };
    room.add(length).await;
    let mut bytes = Vec::with_capacity(length);
    file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes).await?;
    if bytes.len() > MAX_FILE_BYTES { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(bytes) }
}
