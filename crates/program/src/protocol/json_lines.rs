//! The JSON-lines mode: one object in, one object a line out.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use a2ax_proto::{Json, Message, Part, Role, TaskState};
use a2ax_server::{AgentError, Outcome, Run};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

use super::text::MAX_FILE_BYTES;
use crate::attachments::Saved;

const MAX_LINE_BYTES: usize = 32 << 20;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Request<'a> {
    task_id: &'a str,
    context_id: &'a str,
    caller: &'a str,
    text: String,
    data: Vec<&'a Json>,
    files: &'a [Saved<'a>],
    history: Vec<Turn>,
    state: Option<&'a Json>,
    message: &'a Message,
    metadata: &'a a2ax_proto::Fields,
}

#[derive(Serialize)]
struct Turn {
    role: &'static str,
    text: String,
}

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
    auth: Option<String>,
    fail: Option<String>,
    reject: Option<String>,
}

/// The program broke the protocol. The caller is told where, and only the log how.
#[derive(Debug)]
pub(crate) struct Fault {
    line: usize,
    what: &'static str,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {} of the program's output {}", self.line, self.what)
    }
}

impl std::error::Error for Fault {}

pub(crate) fn request(run: &Run, files: &[Saved<'_>]) -> serde_json::Result<Vec<u8>> {
    let turn = |said: &Message| Turn {
        role: if said.role == Role::User { "user" } else { "agent" },
        text: said.text_as_lines(),
    };
    let mut line = serde_json::to_vec(&Request {
        task_id: &run.task().id,
        context_id: &run.task().context_id,
        caller: &run.caller().id,
        text: run.text(),
        data: run.message().parts.iter().filter_map(Part::as_data).collect(),
        files,
        history: run.history().map(turn).collect(),
        state: run.checkpoint(),
        message: run.message(),
        metadata: &run.input().metadata,
    })?;
    line.push(b'\n');
    Ok(line)
}

/// Passes the output on, and gives the outcome that holds if the program exits well.
pub(crate) async fn relay(output: impl AsyncRead + Unpin, run: &Run, folder: &Path) -> Result<Outcome, AgentError> {
    let (mut output, mut bytes) = (BufReader::new(output), Vec::new());
    let (mut answer, mut outcome) = (run.artifact("output"), Outcome::done());
    for number in 1.. {
        let fault = |what, cause: &dyn fmt::Display| {
            let fault = Fault { line: number, what };
            tracing::error!(task = run.task().id, cause = cause.to_string(), "{fault}");
            fault
        };
        bytes.clear();
        match (&mut output).take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut bytes).await? {
            0 => break,
            MAX_LINE_BYTES => Err(fault("passes the limit of 32 MiB", &"send it as a file"))?,
            _ if bytes.trim_ascii().is_empty() => continue,
            _ => {}
        }
        let line: Line = a2ax_proto::codec::from_json(&bytes, a2ax_proto::codec::DEFAULT_MAX_DEPTH)
            .map_err(|error| fault("is not a JSON object with the known keys", &error))?;

        if let Some(note) = line.progress {
            run.progress(note).await?;
        }
        if let Some(text) = line.text {
            answer.write(text).await?;
        }
        if let Some(data) = line.data {
            run.artifact(line.name.as_deref().unwrap_or("data")).finish(Part::data(data)).await?;
        }
        if let Some(path) = line.file {
            let bytes = read_file(&folder.join(&path)).await;
            let bytes = bytes.map_err(|error| fault("names a file that is unreadable or over 23 MiB", &error))?;
            let name = line.name.unwrap_or_else(|| path.file_name().unwrap_or_default().to_string_lossy().into());
            let guess = || mime_guess::from_path(&name).first_or_octet_stream().to_string();
            run.artifact(&name).finish(Part::file(bytes, &name, line.media_type.unwrap_or_else(guess))).await?;
        }
        if let Some(state) = line.state {
            run.save(state).await?;
        }
        let ending = (line.fail.map(Outcome::fail).or(line.reject.map(Outcome::reject)))
            .or(line.auth.map(Outcome::need_auth).or(line.ask.map(Outcome::ask)));
        outcome = ending.filter(|_| !gives_up(&outcome)).unwrap_or(outcome);
    }
    answer.finish_with([]).await?;
    Ok(outcome)
}

/// Such an outcome stands, whatever the program prints after it and however it exits.
pub(crate) fn gives_up(outcome: &Outcome) -> bool {
    matches!(outcome.state(), Some(TaskState::Failed | TaskState::Rejected))
}

async fn read_file(path: &Path) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    tokio::fs::File::open(path).await?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes).await?;
    if bytes.len() > MAX_FILE_BYTES { Err(std::io::ErrorKind::FileTooLarge.into()) } else { Ok(bytes) }
}
