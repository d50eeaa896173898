//! A command whose output is read while it runs.

use futures_util::FutureExt;
use serde_json::Value;
use tokio::{
    io::AsyncReadExt,
    process::{Child, ChildStdout, Command},
};

use crate::support::{HUNG, Ran, finish};

pub struct Running {
    process: Child,
    stdout: ChildStdout,
    printed: Vec<u8>,
}

impl Running {
    pub fn start(mut command: Command) -> Self {
        let mut process = command.spawn().unwrap();
        drop(process.stdin.take());
        let stdout = process.stdout.take().unwrap();
        Self { process, stdout, printed: Vec::new() }
    }

    /// Waits until it has printed this text, and gives all that it has printed.
    pub async fn prints(&mut self, text: &str) -> String {
        loop {
            let printed = String::from_utf8_lossy(&self.printed).into_owned();
            if printed.contains(text) {
                return printed;
            }
            let read = tokio::time::timeout(HUNG, self.stdout.read_buf(&mut self.printed)).await;
            let length = read.unwrap_or_else(|_| panic!("no {text:?} came after {printed:?}")).unwrap();
            if length == 0 {
                let mut stderr = String::new();
                self.process.stderr.as_mut().unwrap().read_to_string(&mut stderr).await.unwrap();
                panic!("it ended without {text:?}, after {printed:?} and {stderr:?}");
            }
        }
    }

    /// The id in the first line of `-o jsonl`.
    pub async fn task_id(&mut self) -> String {
        let printed = self.prints("\n").await;
        let event: Value = serde_json::from_str(printed.lines().next().unwrap()).unwrap();
        let id = event["task"]["id"].as_str().or(event["statusUpdate"]["taskId"].as_str());
        id.unwrap_or_else(|| panic!("no task in {event}")).to_owned()
    }

    /// Whether it has neither printed anything nor ended.
    pub fn is_waiting(&mut self) -> bool {
        self.printed.is_empty() && self.stdout.read_buf(&mut self.printed).now_or_never().is_none()
    }

    pub async fn finish(mut self) -> Ran {
        let rest = tokio::time::timeout(HUNG, self.stdout.read_to_end(&mut self.printed));
        let (rest, ran) = tokio::join!(rest, finish(self.process));
        rest.unwrap().unwrap();
        Ran { stdout: String::from_utf8(self.printed).unwrap(), ..ran }
    }
}
