//! The binary in a process of its own, and the CPU time of processes.

use std::{fs, path::Path, process::Stdio, time::Duration};

use rustix::process::{Pid, Signal, kill_process};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

/// Linux gives CPU times in these, whatever its own clock's rate.
const TICK: Duration = Duration::from_millis(10);

pub struct Server {
    pub url: String,
    process: Child,
}

impl Server {
    pub async fn start(home: &Path, arguments: &[&str]) -> Self {
        let mut a2ax = Command::new(env!("CARGO_BIN_EXE_a2ax"));
        a2ax.env("A2AX_HOME", home).env("BENCH_TOKEN", crate::hub::TOKEN);
        a2ax.args(arguments).args(["--listen", "127.0.0.1:0"]);
        let mut process = a2ax.stderr(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let mut lines = BufReader::new(process.stderr.take().unwrap()).lines();
        let mut said = String::new();
        let url = loop {
            let line = lines.next_line().await.unwrap().unwrap_or_else(|| panic!("it did not start: {said}"));
            if let Some((_, url)) = line.strip_prefix("Serving").and_then(|rest| rest.rsplit_once(" at ")) {
                break url.to_owned();
            }
            said += &line;
        };
        tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });
        Self { url, process }
    }

    pub fn pid(&self) -> u32 {
        self.process.id().unwrap()
    }

    pub async fn stop(mut self) {
        kill_process(Pid::from_raw(self.pid().try_into().unwrap()).unwrap(), Signal::TERM).unwrap();
        self.process.wait().await.unwrap();
    }
}

/// The CPU time of a process and of its children, living and dead.
pub fn cpu_time(pid: u32) -> Duration {
    let Ok(stat) = fs::read_to_string(format!("/proc/{pid}/stat")) else { return Duration::ZERO };
    let after_name = stat.rsplit_once(") ").unwrap().1;
    let ticks: u32 = after_name.split(' ').skip(11).take(4).map(|field| field.parse::<u32>().unwrap()).sum();
    let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap_or_default();
    TICK * ticks + children.split_whitespace().map(|child| cpu_time(child.parse().unwrap())).sum::<Duration>()
}
