//! Checks that mixed traffic of the largest messages and tasks keeps a server with default settings within 2 GiB.
//!
//! It fails if a process ends, if its peak resident memory passes the cap, or if a call ends in anything but
//! its answer or a refusal that names a limit. Linux only.
//!
//! `A2AX_BENCH_POSTGRES` adds a server on that database. `A2AX_BENCH_ONLY` picks the servers whose name holds its text.

mod served;
mod traffic;

use std::{env, error::Error};

use served::Served;
use traffic::{Agent, Tally};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const CAP_MIB: u64 = 2048;
/// Prints 90 MB that are not text, or works on for as long as it is told to.
const PROGRAM: &str =
    r#"read -r verb rest; case $verb in burst) head -c 90000000 /dev/zero;; slow) sleep "$rest";; *) echo ok;; esac"#;

#[tokio::main]
async fn main() -> Result<()> {
    let only = env::var("A2AX_BENCH_ONLY").unwrap_or_default();
    let postgres = env::var("A2AX_BENCH_POSTGRES").ok();
    println!("| Server | Peak, MiB | Answered | Refused | Slowest small call, ms |\n|---|---|---|---|---|");
    for name in ["mock, memory", "mock, SQLite", "mock, Postgres", "program", "hub"] {
        if !name.contains(&only) {
            continue;
        }
        let folder = tempfile::tempdir()?;
        let sqlite = |file: &str| format!("sqlite:{}", folder.path().join(file).display());
        let store = sqlite("tasks.db");
        match (name, &postgres) {
            ("mock, memory", _) => check(name, &["mock", "--store", "memory"], Agent::Direct).await?,
            ("mock, SQLite", _) => check(name, &["mock", "--store", &store], Agent::Direct).await?,
            ("mock, Postgres", Some(url)) => check(name, &["mock", "--store", url], Agent::Direct).await?,
            ("mock, Postgres", None) => println!("| {name} | Not run: set A2AX_BENCH_POSTGRES | | | |"),
            ("program", _) => {
                check(name, &["serve", "--store", &store, "--", "sh", "-c", PROGRAM], Agent::Direct).await?
            }
            _ => {
                // The upstream has room for everything, so that all the pressure is on the hub.
                let upstream = Served::start(&["mock", "--store", &sqlite("upstream.db"), "--max-memory", "16000"])?;
                let agent = format!("up={}", upstream.url);
                let hub = ["serve", "--store", &store, "--upstream", &agent, "--upstream-token", "up=ada-token"];
                check(name, &hub, Agent::BehindHub).await?;
            }
        }
    }
    Ok(())
}

async fn check(name: &str, arguments: &[&str], agent: Agent) -> Result<()> {
    let mut server = Served::start(arguments)?;
    let tally = traffic::mixed(&server.url, agent).await;
    report(name, &mut server, tally)?;
    if agent == Agent::BehindHub {
        // The hub takes over the tasks that were left running, each with its file.
        drop(server);
        let mut server = Served::start(arguments)?;
        let tally = traffic::cancel_all(&server.url, agent).await;
        report("hub, after kill -9", &mut server, tally)?;
    }
    Ok(())
}

fn report(name: &str, server: &mut Served, tally: Result<Tally>) -> Result<()> {
    let peak = server.peak_mib()?;
    let Tally { answered, refused, slowest_small } =
        tally.map_err(|error| format!("{name}, at {peak} MiB: {error}"))?;
    println!("| {name} | {peak} | {answered} | {refused} | {} |", slowest_small.as_millis());
    if peak > CAP_MIB {
        return Err(format!("{name} passed the cap of {CAP_MIB} MiB").into());
    }
    Ok(())
}
