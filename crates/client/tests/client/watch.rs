use std::time::Duration;

use a2ax_client::{
    Error, Outcome, Watch,
    proto::*,
    watch::{Position, WatchOptions},
};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::fake::*;

const STREAM: &str = "SendStreamingMessage";
const SUBSCRIBE: &str = "SubscribeToTask";

fn read(state: &str, parts: &[&str]) -> (&'static str, Answer) {
    ("GetTask", result(snapshot(state, parts)))
}

/// Each event in a word: `task:STATE`, `=TEXT` to replace, `+TEXT` to append, a state, or `said:TEXT`.
async fn told(mut watch: Watch) -> String {
    let mut words = Vec::new();
    loop {
        words.push(match watch.next().await {
            Ok(Some(Event::Task(task))) => format!("task:{}", task.status.state),
            Ok(Some(Event::Message(message))) => format!("said:{}", message.text()),
            Ok(Some(Event::Status(update))) => update.status.state.to_string(),
            Ok(Some(Event::Artifact(chunk))) => {
                format!("{}{}", if chunk.append { '+' } else { '=' }, chunk.artifact.text())
            }
            Ok(None) => return words.join(" "),
            Err(error) => return format!("{} ! {error}", words.join(" ")),
        });
    }
}

async fn sent(script: impl IntoIterator<Item = (&'static str, Answer)>) -> String {
    told(Fake::script(card(true), script).client().watch("x")).await
}

fn a_then_cut() -> (&'static str, Answer) {
    (STREAM, events([task("working", &[]), chunk("A", false)], End::Cut))
}

#[tokio::test(start_paused = true)]
async fn a_whole_stream_costs_one_call() {
    let whole = events([task("working", &[]), chunk("7", true), status("completed")], End::HeldOpen);
    assert_eq!(sent([(STREAM, whole)]).await, "task:working =7 completed");
}

#[tokio::test(start_paused = true)]
async fn after_a_drop_it_reads_resubscribes_and_reconciles() {
    let rest = events([task("working", &["A", "B", "C"]), chunk("D", true), status("completed")], End::Closed);
    let script = [a_then_cut(), read("working", &["AB"]), (SUBSCRIBE, rest), read("completed", &["ABCD"])];
    assert_eq!(sent(script).await, "task:working =A +B +C +D completed");
}

#[tokio::test(start_paused = true)]
async fn chunks_in_both_the_snapshot_and_the_stream_of_a_subscription_come_once() {
    for held in [&["A", "B", "C"][..], &["ABC"]] {
        for repeated in 1..=3 {
            let all = [chunk("A", false), chunk("B", true), chunk("C", true), chunk("D", true), status("completed")];
            let stream = [task("working", held), chunk("", true)].into_iter().chain(all.into_iter().skip(3 - repeated));
            let script = [
                a_then_cut(),
                read("working", &["A"]),
                (SUBSCRIBE, events(stream, End::Closed)),
                read("completed", &["A", "B", "C", "D"]),
            ];
            assert_eq!(sent(script).await, "task:working =A +BC + +D completed");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_chunk_that_only_looks_like_a_repeat_is_kept_and_streaming_goes_on() {
    let rest = [task("working", &["A", "A"]), chunk("B", true), chunk("A", true), status("completed")];
    let script = [
        a_then_cut(),
        read("working", &["A"]),
        (SUBSCRIBE, events([task("working", &["A"]), chunk("A", true)], End::HeldOpen)),
        read("working", &["A", "A"]),
        (SUBSCRIBE, events(rest, End::Closed)),
        read("completed", &["A", "A", "B", "A"]),
    ];
    assert_eq!(sent(script).await, "task:working =A +A +B +A completed");
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_sends_the_same_chunk_again_and_again_is_polled() {
    let mut dots = vec!["."];
    let fake = Fake::agent(card(true), move |seen| {
        let opening = task("working", &dots);
        dots.push(".");
        match seen.what().as_str() {
            "GetTask" => read(if dots.len() < 40 { "working" } else { "completed" }, &dots).1,
            _ => events([opening, chunk(".", true)], End::Cut),
        }
    });
    assert_eq!(fake.client().send("x").await.unwrap().answer(), ".".repeat(40));
    assert_eq!(fake.calls().iter().filter(|seen| seen.what() == SUBSCRIBE).count(), 8);
}

#[tokio::test(start_paused = true)]
async fn progress_in_both_the_snapshot_and_the_stream_of_a_subscription_comes_once() {
    let half = json!({"state": "working", "message": {"messageId": "m", "role": "agent", "parts": [{"text": "half"}]}});
    let stream =
        [json!({"task": {"id": "t1", "status": half}}), json!({"statusUpdate": {"taskId": "t1", "status": half}})];
    let script = [
        (STREAM, events([task("submitted", &[])], End::Cut)),
        read("submitted", &[]),
        (SUBSCRIBE, events(stream, End::Closed)),
        read("completed", &["A"]),
    ];
    assert_eq!(sent(script).await, "task:submitted working =A completed");
}

#[tokio::test(start_paused = true)]
async fn a_subscription_that_gave_more_than_the_finished_task_holds_is_no_success() {
    let mut first_read = Some(read("working", &["A"]).1);
    let fake = Fake::agent(card(true), move |seen| match seen.what().as_str() {
        STREAM => a_then_cut().1,
        SUBSCRIBE => {
            let mut last = chunk("C", true);
            last["artifactUpdate"]["lastChunk"] = true.into();
            events(
                [task("working", &["A"]), chunk("B", true), chunk("B", true), last, status("completed")],
                End::Closed,
            )
        }
        _ => first_read.take().unwrap_or_else(|| read("completed", &["A", "B", "C"]).1),
    });
    assert!(matches!(fake.client().send("x").await, Err(Error::Incomplete(_))));
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_closes_early_is_a_drop_too() {
    let script =
        [(STREAM, events([task("working", &[]), chunk("A", false)], End::Closed)), read("completed", &["A", "B"])];
    assert_eq!(sent(script).await, "task:working =A +B completed");
}

#[tokio::test(start_paused = true)]
async fn live_chunks_are_not_trusted_without_a_snapshot_that_covers_what_was_delivered() {
    let untrusted = [
        events([chunk("C", true), status("completed")], End::Closed),
        events([task("working", &[]), chunk("C", true), status("completed")], End::Closed),
        events([], End::HeldOpen),
        error(-32004),
    ];
    for stream in untrusted {
        let script = [
            a_then_cut(),
            read("working", &["A"]),
            (SUBSCRIBE, stream),
            read("working", &["A", "B"]),
            read("completed", &["A", "B", "C"]),
        ];
        assert_eq!(sent(script).await, "task:working =A +B +C completed");
    }
}

#[tokio::test(start_paused = true)]
async fn a_snapshot_that_lags_never_resets_the_output() {
    let first = (STREAM, events([task("working", &[]), chunk("A", false), chunk("B", true)], End::Cut));
    let script = [
        first,
        read("submitted", &[]),
        (SUBSCRIBE, error(-32004)),
        read("working", &["A"]),
        read("completed", &["A", "B", "C"]),
    ];
    assert_eq!(sent(script).await, "task:working =A +B +C completed");
}

#[tokio::test(start_paused = true)]
async fn a_replacement_is_honoured_and_noticed_when_it_shrinks() {
    let stream =
        [task("working", &[]), chunk("red", false), chunk("green", true), chunk("blue", false), status("completed")];
    let fake = Fake::script(card(true), [(STREAM, events(stream, End::Closed))]);
    assert_eq!(told(fake.client().watch("x")).await, "task:working =red +green =blue completed");
    assert!(fake.noticed("with less than it had sent"));
    assert_eq!(sent([a_then_cut(), read("completed", &["other"])]).await, "task:working =A =other completed");
}

#[tokio::test(start_paused = true)]
async fn data_that_the_agent_only_reserialized_is_not_sent_again() {
    let artifact =
        |data: &str| json!({"artifactId": "d", "parts": [{"data": serde_json::from_str::<Value>(data).unwrap()}]});
    for (stored, expected) in
        [(r#"{"n": 1.0}"#, "task:working = completed"), (r#"{"n": 2}"#, "task:working = = completed")]
    {
        let update = json!({"artifactUpdate": {"taskId": "t1", "artifact": artifact(r#"{"n": 1}"#)}});
        let finished = json!({"id": "t1", "status": {"state": "completed"}, "artifacts": [artifact(stored)]});
        assert_eq!(
            sent([(STREAM, events([task("working", &[]), update], End::Cut)), ("GetTask", result(finished))]).await,
            expected
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_broken_exchange_is_never_a_success() {
    assert!(sent([a_then_cut(), ("GetTask", error(-32001))]).await.ends_with("(-32001)"));
    let crashed = events([task("working", &[]), json!({"code": -32603, "message": "boom"})], End::Closed);
    assert_eq!(
        sent([(STREAM, crashed), read("working", &[])]).await,
        "task:working ! the agent answered: boom (-32603)"
    );
}

#[tokio::test(start_paused = true)]
async fn an_outage_is_waited_out_for_as_long_as_the_watch_has_patience() {
    for (outage, completes) in [(10, true), (60, false)] {
        let back_at = Instant::now() + Duration::from_secs(outage);
        let fake = Fake::agent(card(true), move |seen| match seen.what().as_str() {
            STREAM => a_then_cut().1,
            _ if Instant::now() < back_at => Answer::NoConnection,
            _ => read("completed", &["AB"]).1,
        });
        let outcome = fake.client().send("x").await;
        assert!(if completes {
            outcome.unwrap().answer() == "AB"
        } else {
            matches!(outcome, Err(Error::Unreachable { .. }))
        });
    }
}

#[tokio::test(start_paused = true)]
async fn a_silent_stream_is_checked_but_never_cut() {
    use futures_util::{StreamExt, stream};

    let late = stream::once(tokio::time::sleep(Duration::from_secs(3600))).map(|()| sse(&status("completed")));
    let mut answer = Some(
        body(200, stream::iter([sse(&task("working", &["A"]))]).chain(late).map(Ok))
            .with("content-type", "text/event-stream"),
    );
    let fake = Fake::agent(card(true), move |_| answer.take().unwrap_or_else(|| read("working", &["A"]).1));
    assert_eq!(told(fake.client().watch("x")).await, "task:working completed");
    assert!(fake.calls()[1..].iter().all(|seen| seen.what() == "GetTask") && fake.calls().len() < 70);

    let hung = (STREAM, events([task("working", &[])], End::HeldOpen));
    assert_eq!(sent([hung, read("canceled", &[]), read("canceled", &[])]).await, "task:working canceled");
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_never_streams_or_blocks_looks_the_same() {
    let script = [
        ("SendMessage", result(task("submitted", &[]))),
        read("working", &["é"]),
        read("working", &["é"]),
        read("completed", &["éa"]),
    ];
    let fake = Fake::script(card(false), script);
    assert_eq!(told(fake.client().watch("x")).await, "task:submitted =é working +a completed");
}

#[tokio::test(start_paused = true)]
async fn a_card_that_promises_streams_in_vain_costs_only_a_try() {
    assert_eq!(
        sent([(STREAM, error(-32004)), ("SendMessage", result(task("completed", &["A"])))]).await,
        "task:completed"
    );
}

#[tokio::test(start_paused = true)]
async fn polls_slow_down_and_a_wake_cuts_the_wait_short() {
    let ends_at = Instant::now() + Duration::from_secs(100);
    let fake =
        Fake::agent(card(false), move |_| read(if Instant::now() < ends_at { "working" } else { "completed" }, &[]).1);
    let options = WatchOptions { max_poll_interval: Duration::from_secs(3600), ..WatchOptions::default() };
    let watch = options.task(&fake.client(), "t1".into());
    let waker = watch.waker();
    let push = async {
        tokio::time::sleep_until(ends_at).await;
        waker.wake();
    };
    assert_eq!(tokio::join!(told(watch), push).0, "task:working completed");
    assert!(Instant::now() == ends_at && fake.calls().len() < 25);
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_only_the_stored_task_holds_is_fetched() {
    let bare = events([status("working"), status("completed")], End::Closed);
    assert_eq!(sent([(STREAM, bare), read("completed", &["A"])]).await, "task:submitted working =A completed");
}

#[tokio::test(start_paused = true)]
async fn one_message_per_token_is_joined_unless_the_stream_broke() {
    let tokens = || {
        [json!([]), json!([{"text": "ye"}]), json!([{"text": "s"}])]
            .map(|parts| json!({"message": {"messageId": "m9", "role": "ROLE_AGENT", "parts": parts}}))
    };
    let fake = Fake::script(card(true), [(STREAM, events(tokens(), End::Closed))]);
    assert_eq!(told(fake.client().watch("x")).await, "said:yes");
    assert!(fake.noticed("3 messages in place of one"));
    assert!(sent([(STREAM, events(tokens(), End::Cut))]).await.contains("outcome is unknown"));
    assert!(sent([(STREAM, events([tokens()[1].clone()], End::Cut))]).await.contains("outcome is unknown"));
    let on_it = json!({"message": {"role": "ROLE_AGENT", "taskId": "t1", "parts": [{"text": "On it"}]}});
    assert_eq!(sent([(STREAM, events([on_it], End::Cut)), read("completed", &["A"])]).await, "task:completed");
}

fn asking(question: &str) -> Value {
    json!({"id": "t1", "contextId": "c1", "status": {"state": "input-required", "message": {"messageId": question, "role": "agent", "parts": [{"text": question}]}}})
}

fn answer() -> Message {
    Message { message_id: "answer".into(), task_id: Some("t1".into()), ..Message::user("large") }
}

#[tokio::test(start_paused = true)]
async fn a_reply_carries_both_ids_and_is_not_ended_by_the_question_that_it_answers() {
    let old = || result(asking("which size?"));
    let script =
        [("GetTask", old()), ("SendMessage", old()), ("GetTask", old()), ("GetTask", result(asking("which colour?")))];
    let fake = Fake::script(card(false), script);
    assert_eq!(fake.client().send(answer()).await.unwrap().question().unwrap(), "which colour?");
    let message = &fake.calls()[1].json()["params"]["message"];
    assert_eq!((&message["taskId"], &message["contextId"]), (&json!("t1"), &json!("c1")));
}

#[tokio::test(start_paused = true)]
async fn a_question_that_the_agent_lets_stand_ends_the_watch_in_time() {
    for pause in [asking("which size?"), snapshot("input-required", &[])] {
        let fake = Fake::agent(card(false), move |_| result(pause.clone()));
        assert_eq!(told(fake.client().watch(answer())).await, "task:input-required");
    }
}

#[tokio::test(start_paused = true)]
async fn a_reply_that_broke_off_is_checked_against_the_history() {
    let old = || ("GetTask", result(asking("which size?")));
    let mut took_it = snapshot("completed", &["ok"]);
    took_it["history"] = json!([answer()]);
    let arrived = Fake::script(card(true), [old(), (STREAM, Answer::Lost), ("GetTask", result(took_it))]);
    assert_eq!(arrived.client().send(answer()).await.unwrap().answer(), "ok");
    let unclear = Fake::script(card(true), [old(), (STREAM, Answer::Lost), old()]);
    assert!(
        matches!(unclear.client().send(answer()).await, Err(Error::OutcomeUnknown { message_id, .. }) if message_id == "answer")
    );
}

#[tokio::test(start_paused = true)]
async fn a_reply_that_starts_a_new_task_is_followed_there() {
    let new = |state| result(json!({"id": "t2", "status": {"state": state}}));
    let fake = Fake::script(
        card(false),
        [("GetTask", result(asking("which?"))), ("SendMessage", new("submitted")), ("GetTask", new("completed"))],
    );
    assert!(
        matches!(fake.client().send(answer()).await, Ok(Outcome::Task(task)) if task.id == "t2" && task.status.state == TaskState::Completed)
    );
}

#[tokio::test(start_paused = true)]
async fn a_watch_can_go_on_through_pauses_and_tells_of_each_once() {
    let rest = events(
        [json!({"task": asking("which?")}), status("working"), chunk("A", false), status("completed")],
        End::Closed,
    );
    let script = [("GetTask", result(asking("which?"))), (SUBSCRIBE, rest), read("completed", &["A"])];
    let options = WatchOptions { through_pauses: true, ..WatchOptions::default() };
    assert_eq!(
        told(options.task(&Fake::script(card(true), script).client(), "t1".into())).await,
        "task:input-required working =A completed"
    );
}

#[tokio::test(start_paused = true)]
async fn a_stored_position_keeps_its_format_and_resumes() {
    let held: Task = serde_json::from_value(snapshot("working", &["A", "B"])).unwrap();
    let stored = concat!(
        r#"{"task_id":"t1","status":{"state":"TASK_STATE_WORKING","microseconds":null,"message":null},"#,
        r#""artifacts":{"a1":{"units":2,"digest":650880130429808042,"head":[2,650880130429808042],"bytes":4,"whole":false}},"#,
        r#""anchors":[null,null],"metadata":14695981039346656037,"bytes":4}"#,
    );
    assert_eq!(serde_json::to_string(&Position::of(&held)).unwrap(), stored);
    let fake = Fake::script(card(true), [read("completed", &["ABC"])]);
    assert_eq!(
        told(WatchOptions::default().resume(&fake.client(), serde_json::from_str(stored).unwrap())).await,
        "+C completed"
    );
}

#[tokio::test(start_paused = true)]
async fn output_that_a_drop_lost_for_good_is_an_error() {
    let two_chunks = || events([task("working", &[]), chunk("A", false), chunk("B", true)], End::Cut);
    let only_a_later_chunk = || events([task("working", &[]), chunk("D", true)], End::Closed);
    let cases: [(Vec<Answer>, &[&str]); 4] = [
        (vec![two_chunks()], &[]),
        (vec![two_chunks()], &["D"]),
        (vec![two_chunks()], &["A"]),
        (vec![events([task("working", &[])], End::Cut), read("working", &[]).1, only_a_later_chunk()], &[]),
    ];
    for (first, kept) in cases {
        let mut first = first.into_iter();
        let fake = Fake::agent(card(true), move |_| first.next().unwrap_or_else(|| read("completed", kept).1));
        assert!(matches!(fake.client().send("x").await, Err(Error::Incomplete(id)) if id == "a1"));
    }
    let catching_up =
        [(STREAM, two_chunks()), read("completed", &["A"]), ("GetTask", error(-32603)), read("completed", &["ABC"])];
    assert_eq!(sent(catching_up).await, "task:working =A +B +C completed");
}

#[tokio::test(start_paused = true)]
async fn an_old_question_at_the_head_of_a_stream_ends_the_watch_only_if_nothing_follows() {
    let old = || json!({"task": asking("which?")});
    let restated = || json!({"statusUpdate": {"taskId": "t1", "status": asking("which?")["status"]}});
    let by_context = || Message { task_id: None, context_id: Some("c1".into()), ..answer() };
    for (then, expected) in
        [(vec![chunk("A", false), status("completed")], ("A", None)), (vec![], ("", Some("which?")))]
    {
        let stream = |head: Value| (STREAM, events([head].into_iter().chain(then.clone()), End::Closed));
        let cases = [
            (answer(), vec![("GetTask", result(asking("which?"))), stream(restated())]),
            (answer(), vec![("GetTask", error(-32004)), stream(old())]),
            (by_context(), vec![stream(old())]),
        ];
        for (message, script) in cases {
            let outcome = Fake::script(card(true), script).client().send(message).await.unwrap();
            assert_eq!((outcome.answer().as_str(), outcome.question().as_deref()), expected);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_old_question_is_not_the_answer_of_a_task_that_completes_without_one() {
    let stream = events([json!({"task": asking("which?")}), status("completed")], End::Closed);
    let fake =
        Fake::script(card(true), [("GetTask", result(asking("which?"))), (STREAM, stream), read("completed", &[])]);
    assert_eq!(fake.client().send(answer()).await.unwrap().answer(), "");
}

#[tokio::test(start_paused = true)]
async fn a_card_that_could_not_be_fetched_is_no_unknown_outcome() {
    assert!(matches!(Fake::new(|_| Answer::Lost).client().send("x").await, Err(Error::Interrupted { .. })));
}

#[tokio::test(start_paused = true)]
async fn artifacts_without_ids_stay_apart() {
    let old = json!({"id": "t1", "status": {"state": "completed"}, "artifacts": [{"parts": [{"text": "1"}]}, {"parts": [{"text": "2"}]}]});
    assert_eq!(
        Fake::script(card(false), [("SendMessage", result(old))]).client().send("x").await.unwrap().answer(),
        "1\n2"
    );
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_only_the_stored_task_has_outlasts_a_lag_or_an_outage() {
    let bare = || (STREAM, events([task("working", &[]), status("completed")], End::Closed));
    let outage = std::iter::repeat_with(|| ("GetTask", reply(503, ""))).take(4).collect();
    for meanwhile in [vec![read("working", &[])], outage] {
        let script = [bare()].into_iter().chain(meanwhile).chain([read("completed", &["A"])]);
        assert_eq!(sent(script).await, "task:working =A completed");
    }
}

#[tokio::test(start_paused = true)]
async fn a_greeting_before_a_long_silence_is_not_the_answer() {
    let greeting = json!({"message": {"role": "agent", "taskId": "t1", "parts": [{"text": "On it"}]}});
    let script = [(STREAM, events([greeting], End::HeldOpen)), read("failed", &[])];
    assert_eq!(sent(script).await, "task:failed");
}

#[tokio::test(start_paused = true)]
async fn a_proxys_own_timeout_or_a_mere_echo_leaves_the_outcome_unknown() {
    let echo = json!({"message": {"role": "user", "parts": [{"text": "x"}]}});
    for answer in [reply(524, ""), events([echo], End::Closed)] {
        let told = sent([(STREAM, answer)]).await;
        assert!(told.contains("the outcome is unknown"), "{told}");
    }
}
