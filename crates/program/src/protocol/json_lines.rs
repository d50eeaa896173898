//! The lines that a program writes in JSON lines, as a worker does too, and what each does to its task.

use std::{
    collections::HashSet,
    io,
    path::{Path, PathBuf},
};

use a2ax_proto::{
    Json, Part, TaskState,
    approval::{Accepts, Question, ToolCall},
    codec,
};
use a2ax_server::{AgentError, Outcome, OutputRoom, RolledBack, Run};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

use super::{MAX_FILE_BYTES, Relayed};

pub(crate) const MAX_LINE_BYTES: usize = 32 << 20;
const MAX_CONVERSATION_STATE_BYTES: usize = 1 << 20;
/// How much of a line is read before there must be room for more.
const STEP_BYTES: usize = 64 * 1024;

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
pub(crate) struct Line {
    text: Option<String>,
    data: Option<Json>,
    file: Option<PathBuf>,
    bytes: Option<String>,
    name: Option<String>,
    media_type: Option<String>,
    progress: Option<String>,
    state: Option<Json>,
    conversation_state: Option<Json>,
    ask: Option<String>,
    confirm: Option<Vec<Call>>,
    accepts: Option<Accepts>,
    auth: Option<String>,
    fail: Option<String>,
    reject: Option<String>,
    retry: Option<String>,
    // Only a worker writes these three.
    pub run: Option<u64>,
    pub sync: Option<bool>,
    pub end: Option<bool>,
}

/// Why a line cannot be used: what the caller is told, and the cause for the log.
pub(crate) struct BadLine(&'static str, AgentError);

impl BadLine {
    fn unknown(cause: impl Into<AgentError>) -> Self {
        Self("is not a JSON object with the known keys", cause.into())
    }
}

impl Line {
    pub fn parse(bytes: &[u8]) -> Result<Self, BadLine> {
        if bytes.len() >= MAX_LINE_BYTES {
            return Err(BadLine("passes the limit of 32 MiB", "send it as a file".into()));
        }
        codec::from_json(bytes, codec::DEFAULT_MAX_DEPTH).map_err(BadLine::unknown)
    }

    fn without_workers_keys(self) -> Result<Self, BadLine> {
        if self.run.is_some() || self.sync.is_some() || self.end.is_some() {
            return Err(BadLine::unknown("`run`, `sync` and `end` are for a worker, which needs --worker"));
        }
        Ok(self)
    }
}

/// The program broke the protocol. The caller is told this text; the cause may quote the program's
/// output, so only the log gets that.
#[derive(Debug, thiserror::Error)]
#[error("line {line_number} of the program's output {problem}")]
struct ProtocolViolation {
    line_number: usize,
    problem: &'static str,
    #[source]
    cause: AgentError,
}

/// The outcome for an error that has ended a run early. The text of any but a violation is not for the caller.
pub(crate) fn outcome_of(error: AgentError) -> Result<Outcome, AgentError> {
    Ok(Outcome::fail(error.downcast::<ProtocolViolation>()?.to_string()))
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
            return Ok(writer.finish());
        }
        if bytes.len() < MAX_LINE_BYTES && bytes.trim_ascii().is_empty() {
            writer.line_number += 1;
            writer.room.clear();
        } else {
            writer.write(Line::parse(&bytes).and_then(Line::without_workers_keys)).await?;
        }
        bytes.clear();
        bytes.shrink_to(STEP_BYTES);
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
pub(crate) struct LineWriter<'a> {
    run: &'a Run,
    /// Where a relative path starts from.
    folder: &'a Path,
    artifacts: RolledBack,
    relayed: Relayed,
    line_number: usize,
    /// For the current line, and the file that it names.
    room: OutputRoom,
}

impl<'a> LineWriter<'a> {
    pub fn new(run: &'a Run, mut artifacts: RolledBack, folder: &'a Path) -> Self {
        let relayed = Relayed::new(Some(artifacts.artifact("output")));
        Self { run, folder, artifacts, relayed, line_number: 0, room: run.output_room() }
    }

    pub fn finish(self) -> Relayed {
        self.relayed
    }

    pub async fn write(&mut self, line: Result<Line, BadLine>) -> Result<(), AgentError> {
        self.line_number += 1;
        let mut line = line.map_err(|BadLine(problem, cause)| self.violation(problem, cause))?;
        self.relayed.retry = line.retry.take().or(self.relayed.retry.take());
        self.write_output(&mut line).await?;
        self.note_outcome(&mut line)?;
        if let Some(state) = line.conversation_state {
            if state.as_str().len() > MAX_CONVERSATION_STATE_BYTES {
                return Err(self.violation("has a `conversationState` of over 1 MiB", "keep less in it"));
            }
            self.relayed.conversation_state = Some(state);
        }
        match line.state {
            Some(state) if self.relayed.outcome.state().is_some_and(TaskState::is_paused) => {
                self.relayed.state = Some(state);
            }
            Some(state) => self.run.save(state).await?,
            None => {}
        }
        self.room.clear();
        Ok(())
    }

    async fn write_output(&mut self, line: &mut Line) -> Result<(), AgentError> {
        if let Some(note) = line.progress.take() {
            self.run.progress(note).await?;
        }
        if let Some(text) = line.text.take() {
            self.write_text(text, line.end == Some(true) && self.relayed.retry.is_none()).await?;
        }
        if let Some(data) = line.data.take() {
            self.artifacts.artifact(line.name.as_deref().unwrap_or("data")).finish(Part::data(data)).await?;
        }
        if let Some(path) = &line.file {
            let bytes = Box::pin(read_file(&self.folder.join(path), &self.room))
                .await
                .map_err(|error| self.violation("names a file that is unreadable or over 23 MiB", error))?;
            self.write_file(bytes, &path.file_name().unwrap_or_default().to_string_lossy(), line).await?;
        }
        if let Some(encoded) = line.bytes.take() {
            let bytes = decode_file(encoded)
                .map_err(|error| self.violation("has `bytes` that are not base64, or over 23 MiB", error))?;
            self.write_file(bytes, "file", line).await?;
        }
        Ok(())
    }

    /// Text that is known to be the last saves the empty chunk that would otherwise end the answer.
    async fn write_text(&mut self, text: String, is_last: bool) -> Result<(), AgentError> {
        if let Some(answer) = self.relayed.answer.take_if(|_| is_last) {
            answer.finish(text).await?;
        } else if let Some(answer) = &mut self.relayed.answer {
            answer.write(text).await?;
        }
        Ok(())
    }

    async fn write_file(&mut self, bytes: Vec<u8>, default_name: &str, line: &Line) -> Result<(), AgentError> {
        let name = line.name.as_deref().unwrap_or(default_name);
        let guessed = || mime_guess::from_path(name).first_or_octet_stream().to_string();
        let part = Part::file(bytes, name, line.media_type.clone().unwrap_or_else(guessed));
        Ok(self.artifacts.artifact(name).finish(part).await?)
    }

    fn note_outcome(&mut self, line: &mut Line) -> Result<(), AgentError> {
        let failure = line.fail.take().map(Outcome::fail).or(line.reject.take().map(Outcome::reject));
        let question = match line.confirm.take() {
            Some(calls) => {
                let calls =
                    tool_calls(calls).map_err(|why| self.violation("has a `confirm` that is not valid", why))?;
                let text = line.ask.take().unwrap_or_default();
                Some(Outcome::ask(Question::asking_with(text, calls, line.accepts.take().unwrap_or_default())))
            }
            None => line.ask.take().map(Outcome::ask),
        };
        let pause = line.auth.take().map(Outcome::need_auth).or(question);
        if let Some(outcome) = failure.or(pause)
            && !self.relayed.has_failed()
        {
            self.relayed.outcome = outcome;
        }
        Ok(())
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

fn decode_file(encoded: String) -> Result<Vec<u8>, AgentError> {
    let bytes = BASE64_STANDARD.decode(encoded)?;
    if bytes.len() > MAX_FILE_BYTES { Err(io::Error::from(io::ErrorKind::FileTooLarge).into()) } else { Ok(bytes) }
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
