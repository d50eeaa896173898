//! The whole command's time for a broadcast to 50 agents, and for `pending` on a large ledger.

use std::{
    error::Error,
    fs,
    io::{BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
    time::Instant,
};

use a2ax_fleet::{Ledger, SentTask, SqliteLedger};
use a2ax_proto::{TaskState, Timestamp, new_id};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const AGENTS: usize = 50;
const TASKS: usize = 10_000;

fn a2ax(home: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_a2ax"));
    command.env("A2AX_HOME", home).args(arguments).stdout(Stdio::null());
    command
}

fn time(label: &str, mut command: Command) -> Result<()> {
    let mut times = Vec::new();
    for _ in 0..9 {
        let began = Instant::now();
        command.status()?.success().then_some(()).ok_or(format!("{label} failed"))?;
        times.push(began.elapsed());
    }
    times.sort();
    println!("| {label} | {} ms |", times[times.len() / 2].as_millis());
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let home = tempfile::tempdir()?;
    let mut server = a2ax(home.path(), &["mock", "--listen", "0"]).stderr(Stdio::piped()).spawn()?;
    let mut greeting = BufReader::new(server.stderr.take().ok_or("no pipe")?).lines().map_while(|line| line.ok());
    let url = greeting.find_map(|line| Some(line.strip_prefix("Try: a2ax send -u ")?.split(' ').next()?.to_owned()));
    let measured = measure(home.path(), &url.ok_or("the mock did not start")?).await;
    server.kill()?;
    measured
}

async fn measure(home: &Path, url: &str) -> Result<()> {
    println!("| Command | Median of 9 |\n|---|---|");
    let project = home.join("project.toml");
    fs::write(&project, String::from_iter((0..AGENTS).map(|at| format!("[agents.a{at}]\nurl = '{url}'\n"))))?;
    let broadcast = ["broadcast", "--config", &project.display().to_string(), "slow 1"];
    time("`broadcast` to 1 agent that takes 1 s", a2ax(home, &[&broadcast[..], &["--agents", "a0"]].concat()))?;
    time("`broadcast` to 50 of them", a2ax(home, &[&broadcast[..], &["--all"]].concat()))?;

    for unfinished in [10, TASKS] {
        let home = tempfile::tempdir()?;
        let ledger = SqliteLedger::open(home.path().join("ledger.db")).await?;
        for at in 0..TASKS {
            let state = if at < unfinished { TaskState::Working } else { TaskState::Completed };
            let (agent, preview) = (format!("{url}#"), "x".repeat(60));
            let task =
                SentTask { agent, id: new_id(), context_id: new_id(), state, preview, sent_at: Timestamp::now() };
            ledger.remember(task).await?;
        }
        drop(ledger);
        time(
            &format!("`pending`, {TASKS} tasks of which {unfinished} are unfinished"),
            a2ax(home.path(), &["pending"]),
        )?;
    }
    Ok(())
}
