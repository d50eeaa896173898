//! Nothing acknowledged is lost, whatever happens to the server or its disk.

use std::collections::HashMap;

use a2ax_client::{Client, Error};
use a2ax_proto::{Event, ListTasks, Message, Task, TaskState};
use futures_util::{StreamExt, future::join_all};
use tempfile::tempdir;
use tokio::sync::watch;

use crate::support::served::Served;

/// A message, and its task as far as the server has told of it.
type Told = (Message, Task);

/// Sends one message after another until a call fails, and counts the events.
async fn load(client: Client, worker: usize, events_seen: &watch::Sender<usize>) -> (Vec<Told>, Error) {
    let (texts, mut told) = (["burst 40 64 1", "echo hi", "ask", "burst 3000", "file"], Vec::<Told>::new());
    for text in texts.into_iter().cycle().skip(worker) {
        let message = Message::user(text);
        let mut events = match client.send_streaming_message(message.clone()).await {
            Ok(events) => events,
            Err(error) => return (told, error),
        };
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Task(task)) => told.push((message.clone(), task)),
                Ok(event) => told.last_mut().unwrap().1.apply(event).unwrap(),
                Err(error) => return (told, error),
            }
            events_seen.send_modify(|count| *count += 1);
        }
    }
    unreachable!("the texts never run out")
}

async fn all_tasks(client: &Client) -> HashMap<String, Task> {
    let mut filter = ListTasks { include_artifacts: true, page_size: Some(100), ..ListTasks::default() };
    let mut tasks = HashMap::new();
    loop {
        let page = client.list_tasks(filter.clone()).await.unwrap();
        tasks.extend(page.tasks.into_iter().map(|task| (task.id.clone(), task)));
        filter.page_token = page.next_page_token;
        if filter.page_token.is_none() {
            return tasks;
        }
    }
}

/// Gives the number of runs that were cut off.
async fn assert_nothing_lost(client: &Client, told: &[Told]) -> usize {
    let stored = all_tasks(client).await;
    assert!(stored.values().all(|task| task.status.state.is_settled()), "a task was left working");
    let mut cut_off = 0;
    for (_, seen) in told {
        let task = &stored[&seen.id];
        if seen.status.state.is_settled() {
            assert!(task == seen, "{} changed", seen.id);
        }
        assert!(task.answer().starts_with(&seen.answer()), "{} lost chunks", seen.id);
        let chunks =
            task.artifacts.iter().flat_map(|artifact| &artifact.parts).filter_map(|part| part.as_text()?.get(..8));
        assert!(
            chunks.enumerate().all(|(index, chunk)| chunk.parse() == Ok(index)),
            "{} has a gap or a repeat",
            seen.id
        );
        cut_off += usize::from(task.status.state == TaskState::Failed);
    }
    cut_off
}

#[tokio::test(flavor = "multi_thread")]
async fn killed_under_load_again_and_again_it_keeps_all_that_it_acknowledged() {
    let home = tempdir().unwrap();
    let store = format!("sqlite:{}", home.path().join("tasks.db").display());
    let mut told = Vec::new();
    for round in 0..12 {
        let mut served = Served::start(home.path(), &["mock", "--store", &store]).await;
        let (client, (events_seen, mut progress)) = (served.client(), watch::channel(0));
        let workers = join_all((0..8).map(|worker| load(client.clone(), worker, &events_seen)));
        let kill = async {
            progress.wait_for(|count| *count > 5 + round * round * 70).await.unwrap();
            served.kill().await;
        };
        told.extend(tokio::join!(workers, kill).0.into_iter().flat_map(|(told, _)| told));
    }

    let served = Served::start(home.path(), &["mock", "--store", &store]).await;
    let client = served.client();
    assert!(assert_nothing_lost(&client, &told).await > 0, "no kill hit a run");
    for (message, task) in told.iter().filter(|(_, task)| task.size() < 5000) {
        let repeated = client.send_message(message.clone()).await.unwrap();
        assert_eq!(repeated.task().unwrap().id, task.id, "a repeat ran again");
    }
    let (_, paused) = told.iter().find(|(_, task)| task.status.state.is_paused()).unwrap();
    served.call(home.path(), &["task", "reply", "-otext", &paused.id, "late"]).await.prints("got late\n");
}

/// A limit on file sizes stands in for the disk, because it needs no privileges and can be lifted.
#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
async fn a_full_disk_gives_errors_and_no_false_acknowledgement() {
    use rustix::process::{Resource, getrlimit, prlimit};

    use crate::support::{BINARY, command};

    let home = tempdir().unwrap();
    let store = format!("sqlite:{}", home.path().join("tasks.db").display());
    let limited = [
        "-c",
        r#"trap '' XFSZ; ulimit -S -f 4000; exec "$@""#,
        "sh",
        BINARY,
        "mock",
        "--listen",
        "0",
        "--store",
        &store,
    ];
    let mut served = Served::spawn(command("sh").args(limited)).await;
    let (client, events_seen) = (served.client(), watch::Sender::new(0));
    let mut told = Vec::new();
    for (tasks, error) in join_all((0..4).map(|worker| load(client.clone(), worker, &events_seen))).await {
        assert_eq!(error.kind(), Some(a2ax_proto::ErrorKind::Unavailable), "{error}");
        told.extend(tasks);
    }
    client.get_task(&told[0].1.id).await.expect("reading still works");

    prlimit(Some(served.pid()), Resource::Fsize, getrlimit(Resource::Fsize)).unwrap();
    assert_eq!(client.send("echo room again").await.unwrap().answer(), "room again");
    served.kill().await;
    let served = Served::start(home.path(), &["mock", "--store", &store]).await;
    assert_nothing_lost(&served.client(), &told).await;
}
