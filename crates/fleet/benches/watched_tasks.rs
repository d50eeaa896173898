//! The memory that 10,000 watched tasks take, and the cost of a chunk to a subscriber. Run with
//! `cargo bench -p a2ax-fleet`, on Linux. The agent and each measurement have a process of their own.

use std::{
    env, fs,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use a2ax_fleet::Fleet;
use a2ax_proto::{Event, TaskState};
use a2ax_server::{AgentError, Auth, Limits, Listener, Server};
use a2ax_testkit::Mock;
use futures_util::{StreamExt, TryStreamExt, stream};

const TASKS: usize = 10_000;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), AgentError> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["serve"] => serve().await,
        ["working", address] => watch(address, "working, default settings", "slow 3000", None).await,
        ["paused", address] => watch(address, "paused, default settings", "ask", None).await,
        ["streams", address] => watch(address, "working, a connection each", "slow 3000", Some(TASKS)).await,
        ["chunks", address] => chunks(address).await,
        _ => ["working", "paused", "streams", "chunks"].into_iter().try_for_each(measure),
    }
}

fn measure(case: &str) -> Result<(), AgentError> {
    let mut agent = Command::new(env::current_exe()?).arg("serve").stdout(Stdio::piped()).spawn()?;
    let address =
        BufReader::new(agent.stdout.take().ok_or("no pipe")?).lines().next().ok_or("the agent did not start")?;
    let measured = address.and_then(|address| Command::new(env::current_exe()?).args([case, &address]).status());
    agent.kill()?;
    agent.wait()?;
    measured?.success().then_some(()).ok_or_else(|| format!("{case} failed; it needs `ulimit -n` above {TASKS}").into())
}

async fn serve() -> Result<(), AgentError> {
    let server = Server::builder(Mock::default(), Auth::anonymous())
        .limits(Limits { runs: 2 * TASKS, ..Limits::default() })
        .build()?;
    let listener = Listener::bind("127.0.0.1:0").await?.max_connections(2 * TASKS);
    println!("{}", listener.address());
    server.serve(listener, tokio::time::sleep(Duration::from_secs(600))).await;
    Ok(())
}

async fn watch(address: &str, case: &str, text: &str, max_streams: Option<usize>) -> Result<(), AgentError> {
    let builder = Fleet::builder().agent("mock", address);
    let fleet = max_streams.into_iter().fold(builder, |builder, most| builder.max_streams(most)).build()?;
    fleet.send("mock", "echo warm").await?.answer().await?;
    let before = memory_kib("VmRSS")?;
    let sends = stream::iter(0..TASKS).map(|_| fleet.send("mock", text)).buffer_unordered(32);
    let handles: Vec<_> = sends.try_filter_map(async |sent| Ok(sent.task())).try_collect().await?;
    // Long enough for every polled task to be read several times.
    tokio::time::sleep(Duration::from_secs(10)).await;

    let expected = if text == "ask" { TaskState::InputRequired } else { TaskState::Working };
    let watched = handles.iter().filter(|task| task.state() == expected).count();
    assert_eq!((watched, fleet.status("mock")?.last_error), (TASKS, None));
    println!("{TASKS} tasks, {case}: {:.1} KiB each at the peak", (memory_kib("VmHWM")? - before) / TASKS as f64);
    Ok(())
}

async fn chunks(address: &str) -> Result<(), AgentError> {
    let fleet = Fleet::builder().agent("mock", address).build()?;
    for count in [10_000, 100_000] {
        let (started, mut parts) = (Instant::now(), 0);
        let mut events = fleet.send("mock", format!("burst {count}")).await?.task().ok_or("no task")?.subscribe();
        while let Some(event) = events.try_next().await? {
            parts += match event {
                Event::Task(task) => task.artifacts.iter().map(|artifact| artifact.parts.len()).sum(),
                Event::Artifact(chunk) => chunk.artifact.parts.len(),
                _ => 0,
            };
        }
        assert_eq!(parts, count);
        println!("{count} chunks to a subscriber: {:.1} µs each", started.elapsed().as_secs_f64() * 1e6 / count as f64);
    }
    Ok(())
}

fn memory_kib(field: &str) -> Result<f64, AgentError> {
    let status = fs::read_to_string("/proc/self/status")?;
    Ok(status
        .lines()
        .find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1))
        .ok_or("no such field")?
        .parse()?)
}
