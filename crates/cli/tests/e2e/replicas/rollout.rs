//! Replicas are replaced one by one while callers keep sending.

use std::{collections::BTreeSet, time::Duration};

use a2ax_proto::{Message, SendMessage, TaskState};
use futures_util::future::join_all;
use rustix::process::{Signal, kill_process};
use tokio::sync::watch;

use super::{
    cluster::Cluster,
    eventually,
    hubs::{Door, FORWARDED, LOCAL, Surroundings},
};

const CALLERS: usize = 8;

/// Sends as a client behind a load balancer does: after an error or an unfinished task, the same message goes
/// to the next replica.
async fn send(doors: &watch::Receiver<Vec<Door>>, agent: &str, key: &str, first_door: usize) {
    let message = SendMessage::from(Message::user(format!("{key} 3")));
    for attempt in first_door.. {
        let door = {
            let doors = doors.borrow();
            doors[attempt % doors.len()].clone()
        };
        if let Ok(outcome) = door.agent(agent).send_message(message.clone()).await
            && let Some(task) = outcome.task()
            && task.status.state.is_terminal()
        {
            assert_eq!(task.status.state, TaskState::Completed, "{key}: {:?}", task.reason());
            assert_eq!(task.answer(), format!("{key} 0\n{key} 1\n{key} 2\n"));
            return;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rolling_restart_under_load_fails_no_task_and_runs_none_twice() {
    let cluster = Cluster::start().await;
    let around = Surroundings::start().await;
    let url = cluster.url();
    let mut replicas = [around.hub(&url).await, around.hub(&url).await];
    // A replica stays in the list until it has exited, so that it gets messages while it drains.
    let (doors, current_doors) = watch::channel(Vec::from_iter(replicas.iter().map(Door::to)));
    let (is_over, completed) = (watch::Sender::new(false), watch::Sender::new(BTreeSet::new()));

    let load = join_all((0..CALLERS).map(async |caller| {
        let agent = [LOCAL, FORWARDED][caller % 2];
        for number in (0..).take_while(|_| !*is_over.borrow()) {
            let key = format!("{caller}-{number}");
            send(&current_doors, agent, &key, caller / 2 + number).await;
            completed.send_if_modified(|keys| keys.insert(key));
        }
    }));
    let more_load = async || {
        let enough = completed.borrow().len() + CALLERS;
        completed.subscribe().wait_for(|keys| keys.len() >= enough).await.unwrap();
    };
    let rollout = async {
        for index in [0, 1] {
            more_load().await;
            kill_process(replicas[index].pid(), Signal::TERM).unwrap();
            assert!(replicas[index].process.wait().await.unwrap().success());
            replicas[index] = around.hub(&url).await;
            doors.send_replace(replicas.iter().map(Door::to).collect());
        }
        more_load().await;
        is_over.send_replace(true);
    };
    tokio::time::timeout(crate::support::HUNG, async { tokio::join!(load, rollout) }).await.unwrap();

    let mut runs = around.runs();
    runs.sort();
    assert_eq!(runs, Vec::from_iter(completed.borrow().iter().cloned()));
    let others = "SELECT count(*) FROM a2ax.tasks WHERE state <> 3";
    eventually("only completed tasks", async || (cluster.number(others).await == 0).then_some(())).await;
}
