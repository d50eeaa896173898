//! The protocols in which a program talks: what it reads, and what its output becomes.

pub(crate) mod input;
pub(crate) mod json_lines;
mod relayed;
mod text;

use std::path::Path;

use a2ax_server::{AgentError, RolledBack, Run};
use tokio::io::AsyncRead;

pub(crate) use self::relayed::{Exit, Relayed};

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

impl Mode {
    /// Writes the program's output to the task.
    pub(crate) async fn relay(
        self,
        output: impl AsyncRead + Unpin,
        run: &Run,
        mut artifacts: RolledBack,
        files_folder: &Path,
    ) -> Result<Relayed, AgentError> {
        match self {
            Self::Text => Ok(Relayed::new(text::relay(output, run, artifacts.artifact("output")).await?)),
            Self::JsonLines => json_lines::relay(output, run, artifacts, files_folder).await,
        }
    }
}
