//! The worker protocol, line by line, and what becomes of runs when a worker dies or is replaced.

use std::{
    collections::HashSet,
    fs,
    num::{NonZeroU32, NonZeroUsize},
    os::unix::fs::PermissionsExt,
};

use a2ax_program::{WorkerOptions, Workers};
use a2ax_server::Agent;
use serde_json::{Value, json};
use tokio::{join, task::JoinHandle};

use super::{
    puppet::{Puppet, Stage},
    *,
};

struct Rig {
    stage: Stage,
    workers: Workers,
    agent: Harness,
}

fn command(stage: &Stage) -> Command {
    let [program, arguments @ ..] = stage.command();
    Command::new(program, arguments).unwrap().folder(stage.folder.path())
}

impl Rig {
    async fn start(hello: Value) -> (Self, Puppet) {
        let (rig, [worker]) = Self::with(hello, 1, false).await;
        (rig, worker)
    }

    async fn with<const N: usize>(hello: Value, attempts: u32, reload: bool) -> (Self, [Puppet; N]) {
        let mut stage = Stage::new();
        let command = command(&stage).attempts(NonZeroU32::new(attempts).unwrap());
        let options = WorkerOptions { count: NonZeroUsize::new(N).unwrap(), reload };
        let starting = tokio::spawn(Workers::start(command, options));
        let mut puppets = Vec::new();
        for _ in 0..N {
            puppets.push(stage.next(hello.clone()).await);
        }
        let workers = starting.await.unwrap().unwrap();
        (Self { stage, agent: Harness::start(workers.clone()).unwrap(), workers }, puppets.try_into().ok().unwrap())
    }

    fn send(&self, message: impl Into<Message>) -> JoinHandle<Task> {
        let (client, message) = (self.agent.client().clone(), message.into());
        tokio::spawn(async move { client.send(message).await.unwrap().task().unwrap().clone() })
    }

    /// One turn, which the worker ends with `line`. Gives the task, and what the worker read.
    async fn turn(&self, worker: &mut Puppet, message: impl Into<Message>, line: Value) -> (Task, Value) {
        let (task, start) = join!(self.send(message), worker.answer(line));
        (task.unwrap(), start)
    }

    async fn cancel(&self, start: &Value) {
        self.agent.client().cancel_task(start["taskId"].as_str().unwrap().to_owned()).await.unwrap();
    }
}

fn ended(task: &Task) -> (TaskState, String) {
    (task.status.state, task.reason().unwrap_or_else(|| task.answer()))
}

#[tokio::test]
async fn an_ordinary_run_is_one_small_line_each_way_on_a_private_socket() {
    let (rig, mut worker) = Rig::start(json!({})).await;
    let (task, start) = rig.turn(&mut worker, "hi", json!({"text": "HI"})).await;

    assert_eq!(ended(&task), (TaskState::Completed, "HI".into()));
    assert_eq!(task.artifacts[0].parts.len(), 1);
    let keys: HashSet<_> = start.as_object().unwrap().keys().map(String::as_str).collect();
    assert_eq!(keys, ["run", "taskId", "contextId", "contextKey", "caller", "attempt", "text"].into());
    assert_eq!((&start["text"], &start["taskId"]), (&json!("hi"), &json!(task.id)));
    assert_eq!(worker.address.parent().unwrap().metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[tokio::test]
async fn the_hello_makes_the_card_and_the_limit_on_runs() {
    let hello = json!({"name": "Atlas", "skills": [{"name": "Find a city"}], "concurrency": 5, "newer": true});
    let (rig, [_, _]) = Rig::with(hello, 1, false).await;
    let card = rig.workers.card();
    assert_eq!((&*card.name, &*card.skills[0].id), ("Atlas", "find-a-city"));
    assert!(!card.description.is_empty() && !card.skills[0].description.is_empty() && !card.skills[0].tags.is_empty());
    assert_eq!(rig.workers.traits().max_runs, Some(10));
}

#[tokio::test]
async fn a_worker_that_does_not_start_is_an_error_that_says_why() {
    let exits = Workers::start(shell("exit 3"), WorkerOptions::default()).await;
    assert_eq!(exits.err().unwrap().to_string(), "the worker ended before it was ready (exit status: 3)");
    let cases = [
        (json!({"protocol": 2}), "it speaks protocol 2"),
        (json!({"concurrency": 0}), "nonzero"),
        (json!({"turns": 101}), "100 at most"),
        (json!({"skills": [{"name": "a"}, {"name": "A"}]}), "needs an id of its own"),
    ];
    for (hello, why) in cases {
        let mut stage = Stage::new();
        let (started, worker) = join!(Workers::start(command(&stage), WorkerOptions::default()), stage.next(hello));
        let error = started.err().unwrap().to_string();
        assert!(error.contains(why), "{error}");
        worker.gone().await;
    }
}

#[tokio::test]
async fn the_lines_of_many_runs_may_be_mixed() {
    let (rig, mut worker) = Rig::start(json!({"concurrency": 50})).await;
    let tasks: Vec<_> = (0..50).map(|number| rig.send(number.to_string())).collect();
    let mut starts = Vec::new();
    for _ in &tasks {
        starts.push(worker.read().await);
    }
    // Together this is far more than the server reads ahead.
    let filler = "x".repeat(4000);
    for _ in 0..20 {
        for start in &starts {
            worker.write(start, json!({"text": format!("{}{filler}", start["text"].as_str().unwrap())})).await;
        }
    }
    for start in starts.iter().rev() {
        worker.write(start, json!({"end": true})).await;
    }
    for (number, task) in tasks.into_iter().enumerate() {
        assert!(task.await.unwrap().answer() == format!("{number}{filler}").repeat(20));
    }
}

#[tokio::test]
async fn files_and_data_go_both_ways() {
    let (rig, mut worker) = Rig::start(json!({})).await;
    fs::write(rig.stage.folder.path().join("out.csv"), "a,b").unwrap();
    let parts = [Part::file(&b"\0\xff"[..], "in.bin", "x/y"), Part::data("d"), Part::url("https://files.example/x")];
    let task = rig.send(Message::new(Role::User, parts));

    let start = worker.read().await;
    let files = json!([{"name": "in.bin", "mediaType": "x/y", "bytes": "AP8="}, {"url": "https://files.example/x"}]);
    assert_eq!((&start["files"], &start["data"]), (&files, &json!(["d"])));
    worker.write(&start, json!({"bytes": "AP8=", "name": "back.png"})).await;
    worker.write(&start, json!({"file": "out.csv", "sync": true})).await;
    assert_eq!(worker.read().await, json!({"run": start["run"], "synced": true}));
    assert_eq!(rig.agent.tasks().await.unwrap()[0].artifacts.len(), 2);
    worker.write(&start, json!({"data": [1], "end": true})).await;

    let task = task.await.unwrap();
    let parts: Vec<_> = task.artifacts.iter().map(|artifact| artifact.parts[0].clone()).collect();
    let back = Part::file(&b"\0\xff"[..], "back.png", "image/png");
    assert_eq!(parts, [back, Part::file("a,b", "out.csv", "text/csv"), Part::data(json!([1]))]);
}

#[tokio::test]
async fn an_approval_comes_back_with_the_tasks_state() {
    let (rig, mut worker) = Rig::start(json!({})).await;
    let asks = json!({"ask": "Sure?", "confirm": [{"name": "deploy"}], "state": {"step": 1}});
    let (paused, _) = rig.turn(&mut worker, "ship", asks).await;
    let approval =
        Question::of(&paused).unwrap().resolve(Decision::Approve { arguments: [].into() }).unwrap().message.unwrap();

    let reply = Message { task_id: Some(paused.id), ..approval };
    let (task, start) = rig.turn(&mut worker, reply, json!({"reject": "not today"})).await;

    assert_eq!(start["decision"], json!({"kind": "approved", "arguments": {}}));
    assert_eq!((&start["state"], &start["followUp"]), (&json!({"step": 1}), &json!(true)));
    assert_eq!(ended(&task), (TaskState::Rejected, "not today".into()));
}

#[tokio::test]
async fn a_conversation_keeps_its_last_turns_and_the_state_of_runs_that_ended() {
    let (rig, [mut worker]) = Rig::with(json!({"turns": 1}), 2, false).await;
    rig.turn(&mut worker, in_context("c", "one"), json!({"text": "1", "conversationState": 1})).await;
    let second = rig.send(in_context("c", "two"));
    worker.answer(json!({"text": "lost", "conversationState": "lost", "retry": "busy"})).await;

    let again = worker.answer(json!({"text": "2"})).await;
    assert_eq!((&again["attempt"], &again["conversationState"]), (&json!(2), &json!(1)));
    assert_eq!(again["conversation"], json!([{"role": "user", "text": "one"}, {"role": "agent", "text": "1"}]));
    assert_eq!(second.await.unwrap().answer(), "2");

    let too_large = json!({"conversationState": "x".repeat(1 << 20)});
    let (task, third) = rig.turn(&mut worker, in_context("c", "three"), too_large).await;
    assert_eq!(third["conversation"], json!([{"role": "user", "text": "two"}, {"role": "agent", "text": "2"}]));
    assert!(task.reason().unwrap().contains("over 1 MiB"));
    let (_, other) = rig.turn(&mut worker, in_context("other", "four"), json!({})).await;
    assert_eq!((other.get("conversation"), other.get("conversationState")), (None, None));
}

#[tokio::test]
async fn a_wrong_line_fails_its_run_alone() {
    let (rig, mut worker) = Rig::start(json!({"concurrency": 2})).await;
    let (good, good_start) = (rig.send("good"), worker.read().await);
    let (bad, bad_start) = (rig.send("bad"), worker.read().await);

    worker.write(&bad_start, json!({"txet": "secret"})).await;
    assert_eq!(worker.read().await, json!({"run": bad_start["run"], "cancel": true}));
    worker.write(&bad_start, json!({"text": "late", "end": true})).await;
    worker.write(&bad_start, json!({"text": "later"})).await;
    worker.write(&good_start, json!({"text": "fine", "end": true})).await;

    let reason = "line 1 of the program's output is not a JSON object with the known keys";
    assert_eq!(ended(&bad.await.unwrap()), (TaskState::Failed, reason.into()));
    assert_eq!(ended(&good.await.unwrap()), (TaskState::Completed, "fine".into()));
}

#[tokio::test]
async fn a_line_for_no_run_gets_the_worker_replaced() {
    let (mut rig, mut worker) = Rig::start(json!({})).await;
    let (task, _) = (rig.send("x"), worker.read().await);
    worker.write_raw("not JSON").await;

    assert_eq!(task.await.unwrap().status.state, TaskState::Failed);
    worker.gone().await;
    let mut next = rig.stage.next(json!({})).await;
    assert_eq!(rig.turn(&mut next, "x", json!({"text": "back"})).await.0.answer(), "back");
}

#[tokio::test]
async fn a_canceled_run_is_told_and_holds_up_its_conversation_until_it_ends() {
    let (rig, mut worker) = Rig::start(json!({"concurrency": 3})).await;
    let (first, start) = (rig.send(in_context("c", "first")), worker.read().await);
    rig.cancel(&start).await;
    assert_eq!(worker.read().await, json!({"run": start["run"], "cancel": true}));

    let second = rig.send(in_context("c", "second"));
    assert_eq!(rig.turn(&mut worker, in_context("d", "elsewhere"), json!({})).await.1["text"], "elsewhere");
    assert_eq!(rig.turn(&mut worker, in_context("d", "again"), json!({})).await.1["text"], "again");
    worker.write(&start, json!({"text": "too late", "end": true})).await;

    assert_eq!(worker.answer(json!({})).await["text"], "second");
    let first = first.await.unwrap();
    assert_eq!((first.status.state, &*first.answer()), (TaskState::Canceled, ""));
    assert_eq!(second.await.unwrap().status.state, TaskState::Completed);
}

#[tokio::test]
async fn a_worker_whose_places_are_all_held_by_canceled_runs_is_replaced() {
    let (mut rig, mut worker) = Rig::start(json!({})).await;
    let (_task, start) = (rig.send("hang"), worker.read().await);
    rig.cancel(&start).await;
    worker.read().await;
    worker.write(&start, json!({})).await;
    let waiting = rig.send("next");

    rig.stage.next(json!({})).await.answer(json!({"text": "served"})).await;
    assert_eq!(waiting.await.unwrap().answer(), "served");
    worker.gone().await;
}

#[tokio::test]
async fn a_worker_that_answers_a_cancel_is_kept_though_the_run_goes_on() {
    let (rig, mut worker) = Rig::start(json!({"concurrency": 2})).await;
    let (_task, start) = (rig.send(in_context("c", "slow")), worker.read().await);
    rig.cancel(&start).await;
    worker.read().await;
    worker.write(&start, json!({})).await;

    // This turn begins once the server has stopped waiting for the first.
    let (task, _) = rig.turn(&mut worker, in_context("c", "next"), json!({"text": "served"})).await;
    assert_eq!(task.answer(), "served");
}

#[tokio::test]
async fn a_worker_that_ignores_a_cancel_is_replaced_but_may_finish_its_other_runs() {
    let (mut rig, mut old) = Rig::start(json!({"concurrency": 256})).await;
    let (_task, stuck) = (rig.send("hang"), old.read().await);
    let (other, others_start) = (rig.send("other"), old.read().await);
    rig.cancel(&stuck).await;

    let mut new = rig.stage.next(json!({})).await;
    assert_eq!(rig.turn(&mut new, "next", json!({"text": "served"})).await.0.answer(), "served");
    old.write(&others_start, json!({"text": "late", "end": true})).await;
    assert_eq!(other.await.unwrap().answer(), "late");
    old.gone().await;
}

#[tokio::test]
async fn a_message_that_has_waited_gets_the_turn_for_which_it_waited() {
    let (rig, mut worker) = Rig::start(json!({"concurrency": 3})).await;
    let (paused, _) = rig.turn(&mut worker, in_context("c", "pizza"), json!({"ask": "Size?"})).await;
    let (_task, running) = (rig.send(in_context("c", "one")), worker.read().await);
    for message in [in_context("c", "two"), Message { task_id: Some(paused.id), ..in_context("c", "large") }] {
        rig.agent.client().start(message).await.unwrap();
    }
    worker.write(&running, json!({"text": "1", "end": true})).await;

    let texts = |start: Value| {
        Value::from_iter(start["conversation"].as_array().unwrap().iter().map(|said| said["text"].clone()))
    };
    // The first task's reply still waits, but its question was asked.
    assert_eq!(texts(worker.answer(json!({"text": "2"})).await), json!(["pizza", "Size?", "one", "1"]));
    assert_eq!(texts(worker.answer(json!({})).await), json!(["pizza", "Size?", "one", "1", "two", "2"]));
}

#[tokio::test]
async fn a_workers_death_cuts_off_only_its_own_runs() {
    let (mut rig, [mut dying, mut living]) = Rig::with(json!({}), 1, false).await;
    let tasks = [rig.send("a"), rig.send("b")];
    let (lost, kept) = (dying.read().await, living.read().await);
    dying.write(&lost, json!({"text": "half", "sync": true})).await;
    dying.read().await;
    dying.kill();
    drop(dying);
    let _successor = rig.stage.next(json!({})).await;
    living.write(&kept, json!({"text": "whole", "end": true})).await;

    for task in tasks {
        let task = task.await.unwrap();
        if task.id == lost["taskId"] {
            assert_eq!(ended(&task), (TaskState::Failed, "the worker stopped while this task was running".into()));
            assert_eq!(task.answer(), "half");
        } else {
            assert_eq!(ended(&task), (TaskState::Completed, "whole".into()));
        }
    }
}

#[tokio::test]
async fn with_attempts_the_next_worker_goes_on_from_the_saved_state() {
    let (mut rig, [mut worker]) = Rig::with(json!({}), 2, false).await;
    let (task, start) = (rig.send("count"), worker.read().await);
    worker.write(&start, json!({"text": "one ", "state": 1})).await;
    worker.write(&start, json!({"text": "tw"})).await;
    // The channel stays open, as when a process that the worker started has inherited it.
    worker.kill();

    let again = rig.stage.next(json!({})).await.answer(json!({"text": "two"})).await;

    assert_eq!((&again["state"], &again["attempt"]), (&json!(1), &json!(2)));
    assert_eq!(ended(&task.await.unwrap()), (TaskState::Completed, "one two".into()));
}

#[tokio::test]
async fn a_conversation_stays_with_its_worker_and_others_spread() {
    let (rig, puppets) = Rig::with::<3>(json!({}), 1, false).await;
    for mut worker in puppets {
        tokio::spawn(async move {
            loop {
                worker.answer(json!({"text": worker.pid})).await;
            }
        });
    }
    let mut used = HashSet::new();
    for context in (0..40).map(|number| number.to_string()) {
        let first = send(&rig.agent, in_context(&context, "x")).await.answer();
        assert_eq!(send(&rig.agent, in_context(&context, "y")).await.answer(), first);
        used.insert(first);
    }
    assert!(used.len() > 1);
}

#[tokio::test]
async fn a_changed_source_brings_a_new_worker_and_the_old_one_finishes() {
    let (mut rig, [mut old]) = Rig::with(json!({"concurrency": 2}), 1, true).await;
    let (task, start) = (rig.send("slow"), old.read().await);
    fs::write(rig.stage.folder.path().join("app.py"), "changed").unwrap();
    let mut new = rig.stage.next(json!({})).await;

    old.write(&start, json!({"text": "old", "end": true})).await;
    assert_eq!(task.await.unwrap().answer(), "old");
    assert_eq!(old.read().await, Value::Null);
    assert_eq!(rig.turn(&mut new, "x", json!({"text": "new"})).await.0.answer(), "new");
    old.gone().await;
}

#[tokio::test]
async fn stopping_closes_the_channel_and_ends_the_process() {
    let (rig, mut worker) = Rig::start(json!({})).await;
    assert_eq!(rig.workers.up(), 1);
    rig.workers.stop().await;
    assert_eq!((worker.read().await, rig.workers.up()), (Value::Null, 0));
    assert!(!worker.address.exists());
    worker.gone().await;
}
