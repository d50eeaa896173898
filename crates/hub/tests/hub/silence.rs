//! Every wait for an agent ends, and an agent that is only slow is never failed.

use std::{sync::Arc, time::Duration};

use a2ax_client::{ClientBuilder, Credentials, Error, Interceptor, Next, Retry, watch::WatchOptions};
use a2ax_hub::{Forwarder, Member, Roster};
use a2ax_proto::{
    CancelTask, Context, Fields, Operation, Reply, Request, Task, TaskState,
    approval::{Decision, Verdict},
};
use a2ax_server::{Auth, Outcome, Principal, Run, host::Decided};
use a2ax_store::Memory;
use a2ax_testkit::{Fault, Harness, Mock, Script};
use futures_util::future::BoxFuture;
use http::StatusCode;
use tokio::time::{Instant, sleep};

use crate::{freezer::Freezer, rig::*};

const SECOND: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(120);
const HOUR: Duration = Duration::from_secs(3600);

fn patient(client: ClientBuilder) -> Forwarder {
    Forwarder::new(client.build().unwrap()).patience(PATIENCE)
}

/// It says nothing, and names no task, for an hour.
fn speechless() -> Harness {
    plain(Behaves(async |_| {
        sleep(HOUR).await;
        Ok(Outcome::answer("done"))
    }))
}

async fn start(rig: &Rig, text: &str) -> String {
    rig.client("ana").start(text).await.unwrap().task().unwrap().id.clone()
}

fn last_words(task: &Task) -> String {
    task.status.message.as_ref().unwrap().text()
}

#[tokio::test(start_paused = true)]
async fn a_frozen_agent_fails_its_tasks_after_the_patience_whatever_the_hub_was_waiting_for() {
    let cases = [
        (mock(), true, "may still be running"),
        (mock(), false, "may still be running"),
        (speechless(), true, "may have run"),
        (speechless(), false, "may have run"),
    ];
    for (agent, streams, warning) in cases {
        let (freezer, client) = Freezer::around(&agent);
        let rig = Rig::of(Member::upstream(patient(client).streaming(streams))).await;
        let id = start(&rig, "slow 3600").await;
        freezer.freeze();
        let frozen_at = Instant::now();

        let task = rig.settled(&id).await;

        assert_eq!(task.status.state, TaskState::Failed);
        assert!(last_words(&task).contains(warning) && last_words(&task).contains("does not answer"), "{task:?}");
        assert!((PATIENCE..2 * PATIENCE).contains(&frozen_at.elapsed()), "{:?}", frozen_at.elapsed());
        assert!(!rig.api("ana").agents().await.unwrap()[0].reachable);
    }
}

#[tokio::test(start_paused = true)]
async fn so_it_does_behind_a_gateway_and_it_is_told_to_stop_once_it_is_back() {
    let agent = mock();
    let (freezer, client) = Freezer::around(&agent);
    let rig = Rig::of(Member::upstream(patient(client))).await;
    let id = start(&rig, "slow 3600").await;
    freezer.freeze_behind_a_gateway();

    assert!(last_words(&rig.settled(&id).await).contains("may still be running"));

    freezer.thaw();
    until(async || agent.tasks().await.unwrap()[0].status.state == TaskState::Canceled).await;
}

#[tokio::test(start_paused = true)]
async fn a_quiet_agent_is_waited_for_and_so_is_one_that_thaws_in_time() {
    for (agent, streams) in [(mock(), true), (mock(), false), (speechless(), true), (speechless(), false)] {
        let (freezer, client) = Freezer::around(&agent);
        let rig = Rig::of(Member::upstream(patient(client).streaming(streams))).await;
        let id = start(&rig, "slow 3600").await;
        for _ in 0..3 {
            freezer.freeze();
            sleep(PATIENCE - 10 * SECOND).await;
            freezer.thaw();
            sleep(PATIENCE).await;
        }

        assert_eq!((rig.settled(&id).await.answer().as_str(), agent.messages_received()), ("done", 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_streams_keep_alives_count_as_life_while_no_read_gets_through() {
    let agent = mock();
    agent.inject(Fault::unreachable().on([Operation::GetTask]).always());
    let rig = Rig::of(Member::upstream(patient(agent.client_builder()))).await;

    assert_eq!(rig.send("ana", "slow 3600").await.answer(), "done");
}

#[tokio::test(start_paused = true)]
async fn a_direct_send_to_a_frozen_agent_ends_and_says_that_it_may_have_run() {
    for (agent, streaming) in [(mock(), Some(true)), (speechless(), Some(false))] {
        let (freezer, client) = Freezer::around(&agent);
        let options = WatchOptions { streaming, ..WatchOptions::default() };
        let limit = options.max_silence;
        let send = options.send(&client.build().unwrap(), "slow 3600".into()).outcome();
        let began = Instant::now();

        let (result, ()) = tokio::join!(send, async {
            sleep(SECOND).await;
            freezer.freeze();
        });

        let error = result.unwrap_err();
        assert!(error.may_have_run() && error.is_silence(), "{error}");
        assert!((limit..2 * limit).contains(&began.elapsed()), "{:?}", began.elapsed());
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancel_ends_the_task_of_a_frozen_agent_and_reaches_the_agent_once_it_is_back() {
    for text in ["slow 3600", "ask"] {
        let agent = mock();
        let (freezer, client) = Freezer::around(&agent);
        let rig = Rig::of(Member::upstream(patient(client))).await;
        let id = start(&rig, text).await;
        sleep(SECOND).await;
        freezer.freeze();

        let task = rig.client("ana").cancel_task(&*id).await.unwrap();

        assert_eq!(task.status.state, TaskState::Canceled);
        assert!(last_words(&task).contains("may still be running"), "{task:?}");
        freezer.thaw();
        until(async || agent.tasks().await.unwrap()[0].status.state == TaskState::Canceled).await;
    }
}

#[tokio::test(start_paused = true)]
async fn so_it_does_if_the_hub_cannot_ask_but_not_if_the_agent_answers_with_an_error() {
    let answering = |status| Fault::status(StatusCode::from_u16(status).unwrap());
    let cases = [
        (Fault::unreachable(), true),
        (answering(503), true),
        (answering(404), true),
        (answering(401), true),
        (answering(429), false),
        (answering(500).on([Operation::CancelTask]), false),
        (answering(404).on([Operation::CancelTask]), false),
    ];
    for (fault, ends) in cases {
        let agent = mock();
        let rig = Rig::of(upstream(&agent)).await;
        let id = start(&rig, "slow 100").await;
        agent.inject(fault.clone().always());

        let canceled = rig.client("ana").cancel_task(&*id).await;

        assert_eq!(canceled.is_ok_and(|task| last_words(&task).contains("may still be running")), ends, "{fault:?}");
        assert_eq!(rig.settled(&id).await.status.state == TaskState::Canceled, ends, "{fault:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_that_its_agent_has_not_named_can_be_canceled() {
    let rig = Rig::of(upstream(&speechless())).await;
    let id = start(&rig, "go").await;

    let task = rig.client("ana").cancel_task(&*id).await.unwrap();

    assert_eq!(task.status.state, TaskState::Canceled);
    assert!(last_words(&task).contains("may still be running"), "{task:?}");
}

#[tokio::test(start_paused = true)]
async fn an_operators_cancel_names_them_whichever_replica_it_arrives_at() {
    let agent = mock();
    let store = Arc::new(Memory::new());
    let replica = || Rig::start(Roster::new(access()).agent("agent", upstream(&agent)), store.clone());
    let running = replica().await;
    let other = replica().await;
    let id = start(&running, "slow 3600").await;
    sleep(SECOND).await;
    let olga = other.hub.server().vouch_for(Principal::new("olga")).unwrap().on_behalf_of(Principal::new("ana"));

    let cancel = Request::CancelTask(CancelTask { id: id.clone(), metadata: Fields::default() });
    assert!(other.hub.server().call(olga, "agent", Context::default(), cancel).await.is_ok());

    assert_eq!(last_words(&running.settled(&id).await), "canceled by olga");
}

/// The agent gets the next send, whose reply is lost, and a proxy then answers with `status` for `outage`.
async fn during_an_outage<T>(agent: &Harness, status: u16, outage: Duration, send: impl Future<Output = T>) -> T {
    agent.inject(Fault::lose_reply().on_streams());
    agent.inject(Fault::status(StatusCode::from_u16(status).unwrap()).always());
    let (result, ()) = tokio::join!(send, async {
        sleep(outage).await;
        agent.heal();
    });
    result
}

#[tokio::test(start_paused = true)]
async fn a_doubtful_send_is_pursued_for_all_of_the_patience_if_the_agent_ignores_repeats() {
    for status in [502, 404, 401] {
        for (outage, state) in [(PATIENCE - 10 * SECOND, TaskState::Completed), (2 * PATIENCE, TaskState::Failed)] {
            let agent = Harness::start(Mock::default()).unwrap();
            let rig = Rig::of(Member::upstream(patient(agent.client_builder()))).await;

            let task = during_an_outage(&agent, status, outage, rig.send("ana", "count")).await;

            assert_eq!(task.status.state, state, "{status}: {task:?}");
            assert!(task.answer() == "1" || last_words(&task).contains("may have run"), "{task:?}");
            assert_eq!(agent.tasks().await.unwrap().len(), 1);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_client_pursues_it_too_unless_it_never_retries() {
    let patience = WatchOptions::default().patience;
    let cases = [
        (Retry::default(), patience / 2, true),
        (Retry::default(), patience * 2, false),
        (Retry::never(), SECOND, false),
    ];
    for status in [502, 404] {
        for (retry, outage, completes) in cases.clone() {
            let agent = Harness::start(Mock::default()).unwrap();
            let client = agent.client_builder().retry(retry).build().unwrap();

            match during_an_outage(&agent, status, outage, client.send("count")).await {
                Ok(outcome) => assert!(completes && outcome.answer() == "1"),
                Err(error) => assert!(!completes && matches!(error, Error::OutcomeUnknown { .. }), "{error}"),
            }
        }
    }
}

/// Begins an outage with the loss of the reply to an answer, which comes after a read that must get through.
struct BreaksAnswers(Arc<Harness>);

impl Interceptor for BreaksAnswers {
    fn intercept<'a>(
        &'a self,
        context: Context,
        request: Request,
        next: &'a Next,
    ) -> BoxFuture<'a, Result<Reply<Error>, Error>> {
        if request.message().is_some_and(|message| message.task_id.is_some()) {
            self.0.inject(Fault::lose_reply()).inject(Fault::status(StatusCode::BAD_GATEWAY).always());
        }
        next.call(context, request)
    }
}

#[tokio::test(start_paused = true)]
async fn a_doubtful_answer_is_looked_for_in_the_history_for_all_of_the_patience() {
    let agent = Arc::new(mock());
    let client = agent.client_builder().interceptor(BreaksAnswers(agent.clone()));
    let rig = Rig::of(Member::upstream(patient(client))).await;
    let asked = rig.send("ana", "ask").await;

    let (task, ()) = tokio::join!(rig.send("ana", answer(&asked, "yes")), async {
        sleep(PATIENCE / 2).await;
        agent.heal();
    });

    assert_eq!((task.answer().as_str(), received(&agent).len()), ("got yes", 2));
}

#[tokio::test(start_paused = true)]
async fn the_decider_and_the_thread_learn_that_a_forgotten_task_took_no_decision() {
    let rig = Rig::of(upstream(&plain(deployer()))).await;
    let asked = rig.send("ana", "prod").await;
    let rig = rig.restart(upstream(&plain(deployer()))).await;

    let error = rig.api("olga").decide(&rig.only_id().await, Decision::approve()).await.unwrap_err();

    assert!(error.to_string().contains("not delivered") && !error.may_have_run(), "{error}");
    let closing = rig.settled(&asked.id).await.status.message.unwrap();
    assert_eq!(Decided::of(&closing).unwrap().outcome, Verdict::ResumeFailed);
}

#[tokio::test(start_paused = true)]
async fn polls_read_bytes_in_proportion_to_the_output_however_long_it_takes() {
    for seconds in [20, 200] {
        let agent = plain(Behaves(move |run: Run| async move {
            let mut out = run.artifact("out");
            for _ in 0..seconds {
                out.write("x".repeat(4000)).await?;
                sleep(SECOND).await;
            }
            Ok(Outcome::done())
        }));
        let (meter, client) = Freezer::around(&agent);
        let rig = Rig::of(Member::upstream(patient(client).streaming(false))).await;
        let began = Instant::now();

        let output = rig.send("ana", "go").await.answer().len();

        assert_eq!(output, seconds as usize * 4000);
        assert!(meter.bytes() < 12 * output, "{} bytes were read for {output}", meter.bytes());
        assert!(began.elapsed() < seconds * SECOND * 6 / 5);
    }
}

/// Whether the catalogue and the metric say that the agent is up.
async fn is_shown_up(rig: &Rig) -> [bool; 2] {
    // The metric follows in the background.
    sleep(Duration::from_millis(1)).await;
    let metrics = rig.get(Some("olga"), "/metrics").await.1;
    [rig.api("ana").agents().await.unwrap()[0].reachable, metrics.contains(r#"a2ax_upstream_up{agent="agent"} 1"#)]
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_rejects_the_hubs_credentials_is_shown_as_down_until_it_takes_them() {
    let agent = Script::echo().setup().auth(Auth::tokens([("hub", "other")])).start().unwrap();
    let accept = |secret| agent.server().set_auth(Auth::tokens([("hub", secret)])).unwrap();
    let client = agent.client_builder().credentials(Credentials::new().bearer("secret"));
    let rig = Rig::of(Member::upstream(Forwarder::tapped("agent", client).unwrap())).await;
    for _ in 0..3 {
        assert_eq!(is_shown_up(&rig).await, [false; 2], "its card can be read, and nobody has called it");
        sleep(45 * SECOND).await;
    }

    accept("secret");
    until(async || is_shown_up(&rig).await == [true; 2]).await;
    accept("other");
    rig.client("ana").send("hi").await.unwrap_err();
    assert_eq!(is_shown_up(&rig).await, [false; 2]);

    accept("secret");
    rig.send("ana", "hi").await;
    assert_eq!(is_shown_up(&rig).await, [true; 2]);
    accept("other");
    sleep(400 * SECOND).await;
    assert_eq!(is_shown_up(&rig).await, [false; 2], "an idle hub notices too");
}

#[tokio::test(start_paused = true)]
async fn an_idle_agent_costs_two_checks_a_minute_whether_it_is_up_or_down() {
    for is_up in [true, false] {
        let agent = Script::echo().setup().auth(Auth::tokens([("hub", "secret")])).start().unwrap();
        let (meter, client) = Freezer::around(&agent);
        let secret = if is_up { "secret" } else { "wrong" };
        let _rig = Rig::of(through(client.credentials(Credentials::new().bearer(secret)))).await;

        sleep(HOUR).await;

        // A check reads the card with and without the credentials, and may ask for a task.
        assert!((240..400).contains(&meter.requests()), "{}", meter.requests());
    }
}
