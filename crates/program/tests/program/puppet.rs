//! A worker whose lines the test writes. The server starts a shell, which only passes its address on.

use std::{path::PathBuf, time::Duration};

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    net::{
        UnixStream,
        unix::{OwnedReadHalf, OwnedWriteHalf, pipe},
    },
    time::timeout,
};

const HUNG: Duration = Duration::from_secs(60);

/// Where the shells say that they have started.
pub struct Stage {
    pub folder: TempDir,
    fifo: PathBuf,
    arrivals: Lines<BufReader<pipe::Receiver>>,
    /// Keeps the pipe from ending between two shells.
    _held_open: pipe::Sender,
}

pub struct Puppet {
    pub pid: String,
    pub address: PathBuf,
    lines: Lines<BufReader<OwnedReadHalf>>,
    writer: OwnedWriteHalf,
}

impl Stage {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let fifo = folder.path().join("arrivals");
        assert!(std::process::Command::new("mkfifo").arg(&fifo).status().unwrap().success());
        let arrivals = BufReader::new(pipe::OpenOptions::new().open_receiver(&fifo).unwrap()).lines();
        Self { _held_open: pipe::OpenOptions::new().open_sender(&fifo).unwrap(), folder, fifo, arrivals }
    }

    /// The program and its arguments.
    pub fn command(&self) -> [String; 4] {
        let script = r#"echo 'printed, not answered'; echo "$$ $A2A_WORKER" > "$0"; exec sleep 1000"#;
        ["sh", "-c", script, self.fifo.to_str().unwrap()].map(str::to_owned)
    }

    /// Connects as the next worker that is started, and says hello with these keys.
    pub async fn next(&mut self, mut hello: Value) -> Puppet {
        let arrival = timeout(HUNG, self.arrivals.next_line()).await.unwrap().unwrap().unwrap();
        let (pid, address) = arrival.split_once(' ').unwrap();
        let (reader, writer) = UnixStream::connect(address).await.unwrap().into_split();
        let mut puppet =
            Puppet { pid: pid.into(), address: address.into(), lines: BufReader::new(reader).lines(), writer };
        hello.as_object_mut().unwrap().entry("protocol").or_insert(json!(1));
        puppet.write_raw(&json!({ "hello": hello }).to_string()).await;
        puppet
    }
}

impl Puppet {
    /// The server's next line, or null once it has closed the channel.
    pub async fn read(&mut self) -> Value {
        let line = timeout(HUNG, self.lines.next_line()).await.unwrap().unwrap_or_default();
        line.map_or(Value::Null, |line| line.parse().unwrap())
    }

    /// Writes a line for the run that `start` began.
    pub async fn write(&mut self, start: &Value, mut line: Value) {
        line["run"] = start["run"].clone();
        self.write_raw(&line.to_string()).await;
    }

    pub async fn write_raw(&mut self, line: &str) {
        self.writer.write_all(format!("{line}\n").as_bytes()).await.unwrap();
    }

    /// Ends the next run with this line, and gives the line that began it.
    pub async fn answer(&mut self, mut line: Value) -> Value {
        let start = self.read().await;
        line["end"] = json!(true);
        self.write(&start, line).await;
        start
    }

    pub fn kill(&self) {
        assert!(self.signal("-KILL"));
    }

    /// Waits until its process and its socket are gone.
    pub async fn gone(&self) {
        let gone = async {
            while self.signal("-0") || self.address.exists() {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        timeout(HUNG, gone).await.expect("the worker or its folder is left");
    }

    fn signal(&self, signal: &str) -> bool {
        let mut kill = std::process::Command::new("sh");
        kill.args(["-c", r#"kill "$0" "$1""#, signal, &self.pid]).output().unwrap().status.success()
    }
}
