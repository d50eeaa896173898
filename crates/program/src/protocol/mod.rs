//! The protocols in which a program talks: what it reads, and what its output becomes.

mod json_lines;
mod text;

use std::path::Path;

use a2ax_proto::{Json, TaskState};
use a2ax_server::{AgentError, ArtifactWriter, Outcome, RolledBack, Run};
use tokio::io::AsyncRead;

pub(crate) use self::json_lines::ProtocolViolation;
use crate::attachments::Attachment;

/// The most that fits, as base64, into an event of the server's default limit.
const MAX_FILE_BYTES: usize = 23 << 20;

/// How a program talks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// The message's text is its input, and its output is the answer. Output that is not text becomes
    /// a file.
    #[default]
    Text,
    /// It reads one JSON object and writes one on each line, so it can send files and data, and ask.
    JsonLines,
}

/// What a program's output has come to.
pub(crate) struct Relayed {
    /// It holds if the program exits well.
    pub outcome: Outcome,
    /// The answer, if it lacks its last chunk. It gets none if another attempt goes on with it.
    pub answer: Option<ArtifactWriter>,
    /// State that came with or after a question. It counts only if that question is asked.
    pub state: Option<Json>,
}

impl Mode {
    /// What the program reads.
    pub(crate) fn input(self, run: &Run, files: &[Attachment<'_>]) -> serde_json::Result<Vec<u8>> {
        match self {
            Self::Text => Ok(run.text().into_bytes()),
            Self::JsonLines => json_lines::request(run, files),
        }
    }

    /// Writes the program's output to the task.
    pub(crate) async fn relay(
        self,
        output: impl AsyncRead + Unpin,
        run: &Run,
        mut artifacts: RolledBack,
        files_folder: &Path,
    ) -> Result<Relayed, AgentError> {
        match self {
            Self::Text => {
                let answer = text::relay(output, run, artifacts.artifact("output")).await?;
                Ok(Relayed { outcome: Outcome::done(), answer, state: None })
            }
            Self::JsonLines => json_lines::relay(output, run, artifacts, files_folder).await,
        }
    }
}

/// Whether the program has failed or rejected its task. That stands, whatever it prints afterwards and
/// however it exits.
pub(crate) fn is_failure(outcome: &Outcome) -> bool {
    matches!(outcome.state(), Some(TaskState::Failed | TaskState::Rejected))
}
