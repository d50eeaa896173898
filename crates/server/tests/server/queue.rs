//! The queue of one server. Replicas on Postgres, and killing the real binary, are in the CLI's tests.

use std::{future::pending, sync::Arc, time::Duration};

use a2ax_client::Client;
use a2ax_proto::{ErrorKind::*, TaskState::*, *};
use a2ax_server::{Agent, AgentOptions, Auth, Builder, Limits, Outcome, Principal, Run, relay::RelayRun};
use a2ax_store::{Leases, Memory, Scope, Sqlite, Store, TaskLog};
use a2ax_testkit::Harness;
use futures_util::{StreamExt, future::join_all};
use tokio::{
    sync::{Semaphore, mpsc},
    time::{Instant, sleep},
};

use crate::support::*;

macro_rules! in_memory_and_on_sqlite {
    ($($test:ident,)+) => {
        mod memory {$(
            #[tokio::test]
            async fn $test() {
                super::$test(super::Arc::new(super::Memory::new())).await;
            }
        )+}
        mod sqlite {$(
            #[tokio::test]
            async fn $test() {
                let folder = tempfile::tempdir().unwrap();
                super::$test(super::Arc::new(super::Sqlite::open(folder.path().join("tasks.db")).await.unwrap())).await;
            }
        )+}
    };
}

in_memory_and_on_sqlite! {
    a_message_without_a_slot_is_submitted_and_its_callers_wait,
    a_burst_runs_each_message_once_and_within_the_slots,
    a_canceled_message_never_runs_and_frees_its_room,
    callers_take_turns_and_answers_go_first,
    a_caller_at_their_own_limit_holds_up_nobody,
    one_caller_cannot_fill_the_queue_and_a_duplicate_needs_no_room,
    a_conversation_has_one_turn_at_a_time_in_order_of_arrival,
    a_queued_run_gets_what_one_that_found_a_slot_gets,
    a_late_reply_or_refusal_settles_the_task_that_callers_have_seen,
}

/// A server whose agent reports each message that it begins, and ends a run only when it is let.
struct Desk {
    harness: Harness,
    begun: mpsc::UnboundedReceiver<String>,
    permits: Arc<Semaphore>,
    alice: Client,
    bob: Client,
}

fn slots(max_runs: usize) -> AgentOptions {
    AgentOptions { max_runs: Some(max_runs), ..AgentOptions::default() }
}

impl Desk {
    async fn open(store: Arc<dyn Store>, traits: AgentOptions, limits: Limits) -> Self {
        let (report, begun) = mpsc::unbounded_channel();
        let permits = Arc::new(Semaphore::new(0));
        let gate = permits.clone();
        let act = move |run: Run| {
            let report = report.clone();
            let gate = gate.clone();
            async move {
                match &*run.text() {
                    "ask" => return Ok(Outcome::ask("Which?")),
                    "reply" => return Ok(Outcome::reply("directly")),
                    "refuse" => return Ok(Outcome::refuse(ProtocolError::invalid_params("not that"))),
                    _ => run.accept(),
                }
                report.send(run.text()).ok();
                run.unless_stopped(gate.acquire()).await??.forget();
                Ok(Outcome::answer(run.text()))
            }
        };
        let setup = Harness::setup(Act { traits, ..agent(act) }).auth(alice_and_bob()).store(store);
        let harness = setup.server(|server| server.limits(limits)).start().unwrap();
        harness.server().ready().await;
        let [alice, bob] = ["alice", "bob"].map(|name| client(&harness, CODECS[1], Some(name)));
        Self { harness, begun, permits, alice, bob }
    }

    /// Has Bob take a slot.
    async fn occupy(&mut self) {
        start(&self.bob, "occupant").await;
        assert_eq!(self.begun().await, "occupant");
    }

    async fn begun(&mut self) -> String {
        self.begun.recv().await.unwrap()
    }

    /// Lets one run end at a time, and gives the messages that begin after them.
    async fn next(&mut self, count: usize) -> Vec<String> {
        let mut order = Vec::new();
        for _ in 0..count {
            self.permits.add_permits(1);
            order.push(self.begun().await);
        }
        order
    }

    fn let_all_end(&self) {
        self.permits.add_permits(1000);
    }
}

async fn settled(client: &Client, task: &Task) -> Task {
    client.watch_task(&*task.id).outcome().await.unwrap().task().unwrap().clone()
}

fn in_context(context: &str, text: &str) -> Message {
    Message { context_id: Some(context.into()), ..Message::user(text) }
}

async fn a_message_without_a_slot_is_submitted_and_its_callers_wait(store: Arc<dyn Store>) {
    let mut desk = Desk::open(store, slots(1), Limits::default()).await;
    desk.occupy().await;
    let message = Message::user("waits");
    let mut events = desk.alice.send_streaming_message(message.clone()).await.unwrap();
    let first = next(&mut events).await;
    assert_eq!(outline(&first), "task submitted");
    let shown = desk.alice.get_task(first.task_id().unwrap()).await.unwrap();
    assert_eq!((shown.status.state, shown.history[0].text()), (Submitted, "waits".into()));

    let (blocking, ()) = tokio::join!(send(&desk.alice, message), async { desk.let_all_end() });

    assert_eq!((blocking.answer(), &blocking.id), ("waits".into(), &shown.id));
    assert_eq!(outlines(events).await, ["working", "waits.", "completed"]);
    assert_eq!(desk.harness.store().backlogs().await, Ok(Vec::new()));
}

async fn a_burst_runs_each_message_once_and_within_the_slots(store: Arc<dyn Store>) {
    let mut desk = Desk::open(store, slots(32), Limits::default()).await;
    let tasks = join_all((0..200).map(|job| start(&desk.alice, job.to_string()))).await;
    assert_eq!(tasks.iter().filter(|task| task.status.state == Working).count(), 32);

    desk.let_all_end();

    for (job, task) in tasks.iter().enumerate() {
        assert_eq!(settled(&desk.alice, task).await.answer(), job.to_string());
        desk.begun().await;
    }
    assert!(desk.begun.is_empty());
}

async fn a_canceled_message_never_runs_and_frees_its_room(store: Arc<dyn Store>) {
    let mut desk = Desk::open(store, slots(1), Limits { queued: 1, ..Limits::default() }).await;
    desk.occupy().await;
    let canceled = start(&desk.alice, "canceled").await;
    assert_eq!(refusal(desk.alice.send_message("early").await), RateLimited);

    assert_eq!(desk.alice.cancel_task(&*canceled.id).await.unwrap().status.state, Canceled);

    start(&desk.alice, "late").await;
    assert_eq!(desk.next(1).await, ["late"]);
}

async fn callers_take_turns_and_answers_go_first(store: Arc<dyn Store>) {
    let mut desk = Desk::open(store, slots(1), Limits::default()).await;
    let asked = send(&desk.alice, "ask").await;
    desk.occupy().await;
    for text in ["a1", "a2", "a3", "a4"] {
        start(&desk.alice, text).await;
    }
    assert_eq!(desk.next(1).await, ["a1"]);
    for text in ["b1", "b2"] {
        start(&desk.bob, text).await;
    }
    assert_eq!(start(&desk.alice, to(&asked, "answer")).await.status.state, Submitted);

    assert_eq!(desk.next(6).await, ["answer", "b1", "a2", "b2", "a3", "a4"]);
}

async fn a_caller_at_their_own_limit_holds_up_nobody(store: Arc<dyn Store>) {
    let mut desk = Desk::open(store, slots(8), Limits { runs_per_caller: Some(1), ..Limits::default() }).await;
    desk.occupy().await;
    assert_eq!(start(&desk.bob, "over").await.status.state, Submitted);
    start(&desk.alice, "other").await;
    assert_eq!(desk.begun().await, "other");
    assert_eq!(desk.next(1).await, ["over"]);
}

async fn one_caller_cannot_fill_the_queue_and_a_duplicate_needs_no_room(store: Arc<dyn Store>) {
    let limits = Limits { queued: 20, queued_bytes: 100_000, ..Limits::default() };
    let mut desk = Desk::open(store, slots(1), limits).await;
    desk.occupy().await;
    let too_large = desk.bob.send_message("x".repeat(100_000)).await.unwrap_err();
    assert!(too_large.to_string().contains("100000 queued bytes"), "{too_large}");
    let message = Message::user("first");
    let first = start(&desk.alice, message.clone()).await;

    let flood = join_all((0..40).map(|_| desk.alice.start("flood"))).await;

    assert_eq!(flood.iter().filter(|sent| sent.is_ok()).count(), 17);
    assert_eq!(start(&desk.alice, message).await.id, first.id);
    assert_eq!(start(&desk.bob, "polite").await.status.state, Submitted);
    let token = [("authorization", "Bearer alice-token")];
    let refused = ask(&desk.harness.server().router(), "POST /", &token, rpc_send("more")).await;
    assert!(refused.status == 429 && refused.headers.contains_key("retry-after"), "{refused:?}");
    assert!(refused.json.to_string().contains("your share of the limit of 20 queued messages"));
}

async fn a_conversation_has_one_turn_at_a_time_in_order_of_arrival(store: Arc<dyn Store>) {
    let traits = AgentOptions { one_turn_at_a_time: true, ..slots(8) };
    let mut desk = Desk::open(store, traits, Limits::default()).await;
    let context = start(&desk.alice, "1").await.context_id;
    assert_eq!(desk.begun().await, "1");
    for text in ["2", "3", "4"] {
        assert_eq!(start(&desk.alice, in_context(&context, text)).await.status.state, Submitted);
    }
    // Bob's context is another conversation, whatever its id.
    let bobs = start(&desk.bob, in_context(&context, "bob's")).await;
    assert_eq!(desk.begun().await, "bob's");
    desk.bob.cancel_task(&*bobs.id).await.unwrap();

    assert_eq!(desk.next(3).await, ["2", "3", "4"]);
}

async fn a_queued_run_gets_what_one_that_found_a_slot_gets(store: Arc<dyn Store>) {
    let describing = agent(async |run| {
        if run.text() == "occupy" {
            return run.unless_stopped(pending()).await?;
        }
        let history: Vec<_> = run.history().map(Message::text).collect();
        let task = (run.task().status.state, run.is_resumed(), run.opens_context(), history);
        Ok(Outcome::ask(format!("{:?} {:?} {task:?}", run.caller(), run.trace_headers())))
    });
    let mut alice = Principal::new("alice").only_agents(["default"]);
    alice.claims.insert("role", "admin");
    let setup = Harness::setup(Act { traits: slots(1), ..describing }).auth(Auth::tokens([(alice, "alice-token")]));
    let harness = setup.store(store).start().unwrap();
    let alice = client(&harness, CODECS[1], Some("alice"));
    let headers = [("authorization", "Bearer alice-token"), ("traceparent", "00-ab-cd-01"), ("baggage", "a=b")];
    let turn = async |task_id: Option<&str>, is_queued: bool| {
        let mut occupant = None;
        if is_queued {
            let mut events = alice.send_streaming_message("occupy").await.unwrap();
            while occupant.is_none() {
                let event = next(&mut events).await;
                occupant = event.task_id().filter(|_| outline(&event).ends_with("working")).map(str::to_owned);
            }
        }
        let message = Message { task_id: task_id.map(Into::into), ..Message::user("go") };
        let body = serde_json::json!({"message": message, "configuration": {"returnImmediately": true}});
        let sent = ask(&harness.server().router(), "POST /message:send", &headers, body.to_string()).await;
        let task: Task = serde_json::from_str(&sent.json["task"].to_string()).unwrap();
        if let Some(occupant) = occupant {
            assert_eq!(task.status.state, Submitted);
            alice.cancel_task(occupant).await.unwrap();
        }
        settled(&alice, &task).await
    };

    let direct = turn(None, false).await;
    let queued = turn(None, true).await;
    assert!(direct.question().unwrap().contains("admin") && direct.question().unwrap().contains("00-ab-cd-01"));
    assert_eq!(queued.question(), direct.question());
    assert_eq!(turn(Some(&queued.id), true).await.question(), turn(Some(&direct.id), false).await.question());
}

async fn a_late_reply_or_refusal_settles_the_task_that_callers_have_seen(store: Arc<dyn Store>) {
    let mut desk = Desk::open(store, AgentOptions { replies: true, ..slots(1) }, Limits::default()).await;
    let asked = send(&desk.alice, "ask").await;
    desk.occupy().await;
    let replied = start(&desk.alice, "reply").await;
    let refused = start(&desk.alice, "refuse").await;
    let refused_answer = to(&asked, "refuse");
    let answer = desk.alice.send_streaming_message(refused_answer.clone()).await.unwrap();

    desk.let_all_end();

    assert_eq!(settled(&desk.alice, &replied).await.answer(), "directly");
    let refused = settled(&desk.alice, &refused).await;
    assert_eq!((refused.status.state, refused.reason().unwrap()), (Failed, "not that".into()));
    assert_eq!(outlines(answer).await, ["task submitted", "working", "input-required"]);
    let asked_again = desk.alice.get_task(&*asked.id).await.unwrap();
    assert_eq!(asked_again.question(), asked.question());
    assert_eq!(asked_again.history.last().unwrap().text(), "the agent did not take the answer: not that");

    // The same answer is no duplicate now, so it is offered to the agent again.
    let key = Scope::new("default", "", "alice").task(&*asked.id);
    let entries = async || desk.harness.store().load(&key).await.unwrap().unwrap().seq;
    let before = entries().await;
    desk.alice.send_message(refused_answer).await.ok();
    assert!(entries().await > before);
    assert_eq!(send(&desk.alice, to(&asked, "this")).await.answer(), "this");
}

async fn serve(agent: impl Agent, store: &Memory) -> Harness {
    let harness = Harness::setup(agent).store(Arc::new(store.clone())).start().unwrap();
    harness.server().ready().await;
    harness
}

#[tokio::test(start_paused = true)]
async fn time_in_the_queue_is_not_run_time_and_a_free_slot_is_not_left_idle() {
    let slow = agent(async |_| {
        sleep(Duration::from_millis(8100)).await;
        Ok(Outcome::done())
    });
    let limits = Limits { run_time: Duration::from_secs(10), ..Limits::default() };
    let harness =
        Harness::setup(Act { traits: slots(1), ..slow }).server(|server| server.limits(limits)).start().unwrap();
    let began = Instant::now();
    let tasks = join_all(["1", "2", "3"].map(|text| send(harness.client(), text))).await;
    assert!(tasks.iter().all(|task| task.status.state == Completed));
    assert_eq!(began.elapsed(), Duration::from_millis(3 * 8100));
}

#[tokio::test(start_paused = true)]
async fn a_send_does_not_take_the_slot_that_a_queued_message_waits_for() {
    let mut desk = Desk::open(Arc::new(Memory::new()), slots(1), Limits::default()).await;
    desk.occupy().await;
    for round in 0..20 {
        start(&desk.alice, format!("queued {round}")).await;
        desk.permits.add_permits(1);
        // Each round sends at another point between the end of one run and the start of the next.
        for _ in 0..round {
            tokio::task::yield_now().await;
        }
        assert_eq!(start(&desk.alice, "later").await.status.state, Submitted);
        assert_eq!(desk.begun().await, format!("queued {round}"));
        assert_eq!(desk.next(1).await, ["later"]);
    }
}

#[tokio::test(start_paused = true)]
async fn only_messages_that_need_no_memory_pass_one_that_waits_for_it() {
    let limits = Limits { total_run_bytes: 1 << 20, ..Limits::default() };
    let desk = Desk::open(Arc::new(Memory::new()), slots(8), limits).await;
    let mut tasks = Vec::new();
    for bytes in [50_000, 300_000, 50_000, 10] {
        tasks.push(start(&desk.alice, "x".repeat(bytes)).await);
    }
    let states: Vec<_> = tasks.iter().map(|task| task.status.state).collect();
    assert_eq!(states, [Working, Submitted, Submitted, Working]);

    desk.let_all_end();

    for task in &tasks {
        assert_eq!(settled(&desk.alice, task).await.status.state, Completed);
    }
}

#[tokio::test]
async fn a_blocking_caller_gets_the_task_whose_next_attempt_is_left_to_another_server() {
    let folder = tempfile::tempdir().unwrap();
    let store = Arc::new(Sqlite::open(folder.path().join("tasks.db")).await.unwrap());
    let harness = Harness::setup(attempting(9)).store(store).start().unwrap();
    let stop = async {
        while harness.store().backlogs().await.unwrap().is_empty() {
            tokio::task::yield_now().await;
        }
        harness.server().shutdown().await;
    };
    let once = client(&harness, CODECS[0], None);
    let (task, ()) = tokio::join!(send(&once, "9"), stop);
    assert!(!task.status.state.is_settled());
}

#[tokio::test(start_paused = true)]
async fn without_a_queue_a_message_is_refused_and_turns_overlap() {
    let traits = AgentOptions { one_turn_at_a_time: true, ..slots(2) };
    let desk = Desk::open(Arc::new(Memory::new()), traits, Limits { queued: 0, ..Limits::default() }).await;
    for _ in 0..2 {
        assert_eq!(start(&desk.alice, in_context("chat", "go")).await.status.state, Working);
    }
    let refused = desk.alice.send_message("more").await.unwrap_err();
    assert!(refused.kind() == Some(RateLimited) && refused.to_string().contains("limit of 2 runs"));
}

#[tokio::test(start_paused = true)]
async fn a_webhook_hears_that_its_task_waits_and_then_the_rest() {
    let mut desk = Desk::open(Arc::new(Memory::new()), slots(1), Limits::default()).await;
    desk.occupy().await;
    let mut message = SendMessage::from("waits");
    message.configuration.push = Some(PushConfig::new("https://hooks.example/"));
    start(&desk.alice, message).await;
    desk.let_all_end();
    for expected in ["submitted", "working", "waits.", "completed"] {
        let push = desk.harness.next_push().await.unwrap();
        assert_eq!(outline(&serde_json::from_slice(push.body()).unwrap()), expected);
    }
}

#[tokio::test]
async fn a_server_that_is_shutting_down_queues_messages_for_the_next() {
    let folder = tempfile::tempdir().unwrap();
    let store = Arc::new(Sqlite::open(folder.path().join("tasks.db")).await.unwrap());
    let mut first = Desk::open(store.clone(), slots(8), Limits::default()).await;
    first.occupy().await;
    let meanwhile = async {
        let task = start(&first.alice, "for the next").await;
        first.let_all_end();
        task
    };
    let ((), task) = tokio::join!(biased; first.harness.server().shutdown(), meanwhile);
    assert!(task.status.state == Submitted && first.begun.is_empty());

    let second = Desk::open(store, slots(8), Limits::default()).await;
    second.let_all_end();
    assert_eq!(settled(&second.alice, &task).await.answer(), "for the next");
}

#[tokio::test]
async fn a_blocking_caller_gets_the_task_that_a_stopping_server_leaves_in_the_queue() {
    let folder = tempfile::tempdir().unwrap();
    let store = Arc::new(Sqlite::open(folder.path().join("tasks.db")).await.unwrap());
    let mut desk = Desk::open(store, slots(1), Limits::default()).await;
    desk.occupy().await;
    let release = async {
        while desk.harness.store().backlogs().await.unwrap().is_empty() {
            tokio::task::yield_now().await;
        }
        desk.let_all_end();
    };
    let ((), task, ()) = tokio::join!(biased; desk.harness.server().shutdown(), send(&desk.alice, "waits"), release);
    assert_eq!(task.status.state, Submitted);
}

/// Is busy for five seconds each time, until it has given a message back twice.
fn busy() -> impl Agent {
    let act = agent(async |run| {
        let times = run.given_back().map_or(0, |given_back| given_back.times);
        if run.text() == "busy" && times < 2 {
            run.save(&*format!("tried {times}")).await?;
            return Ok(run.give_back(Duration::from_secs(5), ProtocolError::new(RateLimited, "too busy")));
        }
        Ok(Outcome::answer(format!("{} {:?}", run.is_follow_up(), run.checkpoint().map(Json::as_str))))
    });
    Act { traits: AgentOptions { replies: true, ..AgentOptions::default() }, ..act }
}

#[tokio::test(start_paused = true)]
async fn a_message_that_is_given_back_waits_and_holds_back_the_agents_others_only_once() {
    let harness = serve(busy(), &Memory::new()).await;
    let began = Instant::now();
    let events = harness.client().send_streaming_message("busy").await.unwrap();

    send(harness.client(), "other").await;

    assert!(began.elapsed() >= Duration::from_secs(5));
    sleep(Duration::from_secs(2)).await;
    assert_eq!(send(harness.client(), "another").await.status.state, Completed);
    assert!(began.elapsed() < Duration::from_secs(10));
    assert_eq!(outlines(events).await, ["task submitted", "working", r#"false Some("\"tried 1\"")."#, "completed"]);
    assert!(began.elapsed() >= Duration::from_secs(10));
}

#[tokio::test(start_paused = true)]
async fn a_message_that_is_given_back_is_refused_if_there_is_no_room() {
    for limits in [Limits { queued: 0, ..Limits::default() }, Limits { queued_bytes: 1, ..Limits::default() }] {
        let harness = Harness::setup(busy()).server(|server| server.limits(limits)).start().unwrap();
        assert_eq!(refusal(client(&harness, CODECS[0], None).send_message("busy").await), RateLimited);
        assert_eq!(harness.tasks().await.unwrap(), []);
    }
}

/// Saves the number of each attempt, and succeeds at the one that its message names.
fn attempting(attempts: u32) -> impl Agent {
    let act = agent(async |run| {
        if run.text().ends_with(&run.attempt().to_string()) {
            return Ok(Outcome::answer(format!("resumed: {}, after {}", run.is_resumed(), run.checkpoint().unwrap())));
        }
        run.save(&*format!("attempt {}", run.attempt())).await?;
        if run.text().starts_with("hang") {
            run.progress("hanging").await?;
            run.stopped().await;
        }
        Ok(run.try_again("still down"))
    });
    Act { traits: AgentOptions { attempts, ..AgentOptions::default() }, ..act }
}

#[tokio::test(start_paused = true)]
async fn a_failed_attempt_is_followed_by_another_after_a_backoff_until_none_is_left() {
    let harness = serve(attempting(3), &Memory::new()).await;
    let began = Instant::now();
    assert_eq!(send(harness.client(), "3").await.answer(), "resumed: true, after \"attempt 2\"");
    assert!(began.elapsed() >= Duration::from_secs(1 + 2));
    assert_eq!(send(harness.client(), "4").await.reason().unwrap(), "still down");
}

#[tokio::test(start_paused = true)]
async fn a_run_that_is_cut_off_counts_as_an_attempt() {
    for (text, expected) in [("hang 3", Completed), ("hang 4", Failed)] {
        let store = Memory::new();
        let harness = serve(attempting(3), &store).await;
        let mut events = harness.client().send_streaming_message(text).await.unwrap();
        let mut last = None;
        while let Some(event) = events.next().await {
            last = event.unwrap().status().cloned().or(last);
            if last.as_ref().and_then(|status| status.message.as_ref()).is_some_and(|note| note.text() == "hanging") {
                store.hand_over().await.unwrap();
            }
        }
        assert_eq!(last.unwrap().state, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_leaves_another_agents_tasks_alone_until_nobody_has_served_it_for_an_hour() {
    let store = Memory::new();
    let traits = AgentOptions { resumes: true, timed: false, ..slots(1) };
    let mut first = Desk::open(Arc::new(store.clone()), traits.clone(), Limits::default()).await;
    let tasks = [start(&first.alice, "running").await, start(&first.alice, "queued").await];
    first.begun().await;
    first.harness.server().shutdown().await;
    let states = async || {
        let keys = tasks.each_ref().map(|task| Scope::new("default", "", "alice").task(&*task.id));
        join_all(keys.iter().map(async |key| store.load(key).await.unwrap().unwrap().task.status.state)).await
    };

    let _without_the_agent = Builder::new(Auth::anonymous()).store(store.clone()).build().unwrap();
    sleep(Duration::from_secs(600)).await;
    assert_eq!(states().await, [Working, Submitted]);

    let mut second = Desk::open(Arc::new(store.clone()), traits, Limits::default()).await;
    assert_eq!(second.begun().await, "running");
    sleep(Duration::from_secs(3700)).await;
    assert_eq!(states().await, [Working, Submitted]);

    second.harness.server().shutdown().await;
    sleep(Duration::from_secs(3700)).await;
    assert_eq!(states().await, [Failed, Failed]);
}

/// Never ends a run, and refuses every cancel.
struct Stubborn;

impl Agent for Stubborn {
    fn card(&self) -> AgentCard {
        a2ax_server::card("stubborn", "Goes on")
    }

    fn traits(&self) -> AgentOptions {
        slots(1)
    }

    async fn run(&self, _: Run) -> Result<Outcome, a2ax_server::AgentError> {
        pending().await
    }

    async fn cancel(&self, _: a2ax_server::Cancel) -> Result<(), ProtocolError> {
        Err(ProtocolError::new(TaskNotCancelable, "no"))
    }
}

#[tokio::test(start_paused = true)]
async fn an_agent_is_not_asked_about_canceling_a_task_that_it_never_got() {
    let harness = serve(Stubborn, &Memory::new()).await;
    let running = start(harness.client(), "running").await;
    let queued = start(harness.client(), "queued").await;
    assert_eq!(refusal(harness.client().cancel_task(&*running.id).await), TaskNotCancelable);
    assert_eq!(harness.client().cancel_task(&*queued.id).await.unwrap().status.state, Canceled);
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_is_replaced_gets_the_queue_of_the_last() {
    let mut desk = Desk::open(Arc::new(Memory::new()), slots(1), Limits::default()).await;
    desk.occupy().await;
    let task = start(&desk.alice, "waits").await;
    let roomier = Act { traits: slots(2), ..agent(async |_| Ok(Outcome::answer("new"))) };
    desk.harness.server().agents().insert("default", roomier).unwrap();
    assert_eq!(settled(&desk.alice, &task).await.answer(), "new");
}
