//! Runs the real binary, as a user's shell would.
#![allow(dead_code, reason = "each test binary uses its own part")]

pub mod notified;
pub mod served;
pub mod signing_in;
pub mod stored;
pub mod stored_work;

use std::{ffi::OsStr, process::Stdio, time::Duration};

use serde_json::Value;
use tokio::{io::AsyncWriteExt, process::Command};

/// Only ends a test that has hung. Nothing is timed against it.
pub const HUNG: Duration = Duration::from_secs(120);

pub const BINARY: &str = env!("CARGO_BIN_EXE_a2ax");

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// This test's state folder. Each test has a thread of its own.
pub fn home() -> std::path::PathBuf {
    thread_local!(static HOME: tempfile::TempDir = tempfile::tempdir().unwrap());
    HOME.with(|home| home.path().to_owned())
}

/// A command that sees none of the developer's own settings.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os() {
        let upper = name.to_string_lossy().to_uppercase();
        if upper.starts_with("A2A")
            || upper.starts_with("AWS_")
            || upper.starts_with("OTEL_")
            || upper == "BROWSER"
            || upper.ends_with("_PROXY")
            || upper.contains("COLOR")
        {
            command.env_remove(name);
        }
    }
    command.env("A2AX_HOME", home()).env("AWS_EC2_METADATA_DISABLED", "true");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    command
}

pub async fn a2ax(arguments: &[&str]) -> Ran {
    run(command(BINARY).args(arguments), b"").await
}

pub async fn run(command: &mut Command, stdin: &[u8]) -> Ran {
    let mut child = command.spawn().unwrap();
    // A command that fails early does not read its input.
    let _ = child.stdin.take().unwrap().write_all(stdin).await;
    finish(child).await
}

pub async fn finish(child: tokio::process::Child) -> Ran {
    let output = tokio::time::timeout(HUNG, child.wait_with_output()).await.expect("the command hung").unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self:#?}");
        self
    }

    #[track_caller]
    pub fn prints(self, stdout: &str) -> Self {
        assert_eq!(self.stdout, stdout, "{self:#?}");
        self
    }

    #[track_caller]
    pub fn says(self, on_stderr: &str) -> Self {
        assert!(self.stderr.contains(on_stderr), "no {on_stderr:?} in {self:#?}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }

    /// The `id` of the task that was printed.
    #[track_caller]
    pub fn id(&self) -> String {
        self.json()["id"].as_str().unwrap().to_owned()
    }

    pub fn lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Every piece of artifact text in `-o jsonl` output, joined without regard to `append`, so
    /// that a chunk given twice shows.
    pub fn streamed_text(&self) -> String {
        let artifacts = self.lines().into_iter().flat_map(|event| match event["task"]["artifacts"].as_array() {
            Some(artifacts) => artifacts.clone(),
            None => vec![event["artifactUpdate"]["artifact"].clone()],
        });
        let parts = artifacts.flat_map(|artifact| artifact["parts"].as_array().cloned().unwrap_or_default());
        parts.filter_map(|part| part["text"].as_str().map(str::to_owned)).collect()
    }
}
