//! What a turn, a page and a context cost in a large store, as a multiple of their cost at a hundredth
//! of its size. `A2AX_BENCH_SCALE=0.1` makes everything ten times smaller.

#[path = "../../store/tests/store/postgres/cluster.rs"]
#[allow(clippy::unwrap_used, reason = "it is the tests' cluster")]
mod cluster;

use std::{
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

use a2ax_proto::{Message, SendMessage, StatusUpdate, TaskState, Timestamp, new_id};
use a2ax_server::{Agent, AgentCard, AgentError, Outcome, Run};
use a2ax_store::{Append, Entry, Expect, Input, Lease, Memory, PausedQuery, Postgres, Query, Scope, Sqlite, Store};
use a2ax_testkit::Harness;
use futures_util::future::try_join_all;

type Result<T> = std::result::Result<T, AgentError>;

const TASKS: f64 = 1_000_000.0;
const TURNS: f64 = 2000.0;
const SAMPLES: usize = 21;
/// The fewest tasks that fill every page that is measured.
const LEAST_TASKS: usize = 1000;

struct Curious;

impl Agent for Curious {
    fn card(&self) -> AgentCard {
        a2ax_server::card("Curious", "Always has another question")
    }

    async fn run(&self, run: Run) -> Result<Outcome> {
        Ok(Outcome::ask(format!("And after these {} messages?", run.history().count())))
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let scale: f64 = std::env::var("A2AX_BENCH_SCALE").map_or(Ok(1.0), |scale| scale.parse())?;
    let tasks = (TASKS * scale) as usize;
    let turns = (TURNS * scale) as usize;
    let folder = tempfile::tempdir()?;
    println!("| Store | Call | Small | Large | Ratio |\n|---|---|---|---|---|");
    // A million tasks would not fit in a small machine's memory.
    measure("Memory", Arc::new(Memory::with_bounds(usize::MAX, usize::MAX)), tasks / 4, turns).await?;
    measure("SQLite", Arc::new(Sqlite::open(folder.path().join("tasks.db")).await?), tasks, turns).await?;
    let cluster = cluster::Cluster::start().await;
    measure("Postgres", Arc::new(Postgres::connect(&cluster.url()).await?), tasks, turns).await
}

async fn measure(name: &str, store: Arc<dyn Store>, tasks: usize, turns: usize) -> Result<()> {
    let report = |call: &str, small: Duration, large: Duration| {
        println!("| {name} | {call} | {small:.2?} | {large:.2?} | {:.1} |", large.div_duration_f64(small));
    };
    let (first, last) = time_turns(store.clone(), turns).await?;
    report(&format!("A turn, after {turns} others"), first, last);

    let few = (tasks / 100).max(LEAST_TASKS);
    fill(&*store, 0..few).await?;
    let small = time_reads(&*store).await?;
    fill(&*store, few..tasks).await?;
    for ((call, small), (_, large)) in small.into_iter().zip(time_reads(&*store).await?) {
        report(call, small, large);
    }
    Ok(())
}

/// The time of a task's first turns and of its last, through a server and a client.
async fn time_turns(store: Arc<dyn Store>, turns: usize) -> Result<(Duration, Duration)> {
    let agent = Harness::setup(Curious).store(store).start()?;
    let task_id = agent.client().send_message("go").await?.task().map(|task| task.id.clone());
    let turn = async || {
        let mut answer = SendMessage::from(Message::user("an answer of ordinary length ".repeat(3)));
        answer.message.task_id = task_id.clone();
        answer.configuration.history_length = Some(0);
        agent.client().send_message(answer).await
    };
    let first = median(turn).await?;
    for _ in 0..turns {
        turn().await?;
    }
    Ok((first, median(turn).await?))
}

fn alice() -> Scope {
    Scope::new("busy", "", "alice")
}

fn bob() -> Scope {
    Scope::new("quiet", "", "bob")
}

/// Nearly all tasks are Alice's: a tenth are paused, and another tenth are in one context. Bob's
/// paused tasks come last, so that a search for them through all others would show.
async fn fill(store: &dyn Store, numbers: Range<usize>) -> Result<()> {
    let add = |scope: Scope, context_id: String, state: TaskState| {
        let input = Entry::Input(Arc::new(Input { message: Message::user("hello"), ..Input::default() }));
        let status = Entry::Status(StatusUpdate { status: state.into(), ..StatusUpdate::default() });
        store.append(Append::new(scope.task(new_id()), Expect::New { context_id }, [input, status], Lease::Release))
    };
    let add_alices = |number: &usize| match number % 10 {
        0 => add(alice(), new_id(), TaskState::InputRequired),
        1 => add(alice(), "long".into(), TaskState::Completed),
        _ => add(alice(), new_id(), TaskState::Completed),
    };
    for group in Vec::from_iter(numbers).chunks(1000) {
        try_join_all(group.iter().map(add_alices)).await?;
    }
    try_join_all((0..10).map(|_| add(bob(), new_id(), TaskState::AuthRequired))).await?;
    Ok(())
}

async fn time_reads(store: &dyn Store) -> Result<Vec<(&'static str, Duration)>> {
    let scope = alice();
    let page = Query { limit: 100, ..Query::default() };
    let lists = [
        ("A page and its total", page.clone()),
        ("A page of one state", Query { state: Some(TaskState::InputRequired), ..page.clone() }),
        ("A page since long ago", Query { since: Some(Timestamp::UNIX_EPOCH), ..page.clone() }),
        ("A context's newest task", Query { context_id: Some("long".into()), counted: false, limit: 1, ..page }),
    ];
    let page = PausedQuery { limit: 10, ..PausedQuery::default() };
    let pauses = [
        ("One agent's paused tasks", PausedQuery { agent: Some(bob().agent), ..page.clone() }),
        ("One caller's paused tasks", PausedQuery { caller: Some(bob().caller), ..page.clone() }),
        ("The waits for authorization", PausedQuery { state: Some(TaskState::AuthRequired), ..page }),
    ];
    let mut times = Vec::new();
    for (call, query) in lists {
        times.push((call, median(async || store.list(&scope, query.clone()).await).await?));
    }
    for (call, query) in pauses {
        times.push((call, median(async || store.paused(query.clone()).await).await?));
    }
    times.push(("The counts by state", median(async || store.count_by_state(None).await).await?));
    times.push(("A look for abandoned tasks", median(async || store.abandoned(100).await).await?));
    Ok(times)
}

async fn median<T, E: Into<AgentError>>(call: impl AsyncFn() -> std::result::Result<T, E>) -> Result<Duration> {
    let mut times = Vec::new();
    for _ in 0..SAMPLES {
        let began = Instant::now();
        call().await.map_err(Into::into)?;
        times.push(began.elapsed());
    }
    times.sort();
    Ok(times[SAMPLES / 2])
}
