//! An agent's figures, their metrics, and a task's activity.

use a2ax_proto::{Role, reading::TOKENS_KEY};

use super::*;

async fn figures(rig: &Rig, caller: &str, mut topic: Value) -> Value {
    topic["kind"] = "figures".into();
    topic["agent"] = "agent".into();
    entry(rig, caller, topic).await["data"].take()
}

#[tokio::test(start_paused = true)]
async fn a_caller_gets_their_own_figures_and_an_operator_each_callers() {
    let rig = local_mock().await;
    for (caller, text) in [("ana", "one"), ("bob", "two"), ("bob", "fail"), ("bob", "ask")] {
        rig.send(caller, text).await;
    }
    until(async || figures(&rig, "olga", json!({})).await["total"]["tasks"] == 3).await;

    for (window, buckets, seconds) in [("hour", 60, 60), ("day", 24, 3600), ("week", 28, 21_600), ("month", 30, 86_400)]
    {
        let all = figures(&rig, "olga", json!({ "window": window })).await;
        let tasks =
            all["buckets"].as_array().unwrap().iter().map(|bucket| bucket["figures"]["tasks"].as_u64().unwrap());
        assert_eq!((tasks.len(), &all["bucketSeconds"], tasks.sum::<u64>()), (buckets, &json!(seconds), 3), "{window}");
    }
    let all = figures(&rig, "olga", json!({})).await;
    let callers = all["callers"].as_array().unwrap().iter();
    let callers =
        Value::from_iter(callers.map(|one| json!([one["id"], one["figures"]["tasks"], one["figures"]["failed"]])));
    assert_eq!(callers, json!([["bob", 2, 1], ["ana", 1, 0]]));
    assert_eq!(all["total"]["queueWait"], json!({ "p50": 0, "p95": 0 }));
    assert!(all["total"]["firstText"].is_object() && all["total"]["tokens"].is_null(), "{all}");

    let of_bob = json!({ "caller": "bob" });
    for (viewer, filter, tasks) in
        [("olga", &of_bob, 2), ("ana", &json!({}), 1), ("ana", &of_bob, 0), ("nina", &json!({}), 0)]
    {
        let seen = figures(&rig, viewer, filter.clone()).await;
        assert_eq!(seen["total"]["tasks"], tasks, "{viewer} {filter}");
        assert!(viewer == "olga" || seen["callers"] == json!([]));
    }
}

#[tokio::test(start_paused = true)]
async fn the_metrics_have_the_figures_without_callers_and_across_a_restart() {
    let agent = Member::local(Behaves(async |_| {
        let mut reply = Message::agent("pong");
        reply.metadata.insert(TOKENS_KEY, json!({ "input": 7, "output": 2 }));
        Ok(Outcome::reply(reply))
    }));
    let store: Arc<dyn Store> = Arc::new(Memory::new());
    let start = || Rig::start(Roster::new(access()).agent("agent", agent.clone()), store.clone());
    let metrics = async |rig: &Rig| rig.get(Some("olga"), "/metrics").await.1;
    let rig = start().await;
    let before = metrics(&rig).await;
    assert!(before.contains("a2ax_tasks_total{agent=\"agent\"} 0\n") && !before.contains("tokens_total{"), "{before}");

    for caller in ["ana", "bob"] {
        rig.client(caller).send_message("ping").await.unwrap();
    }
    drop(rig);
    let rig = start().await;
    until(async || metrics(&rig).await.contains("a2ax_tasks_total{agent=\"agent\"} 2\n")).await;

    let text = metrics(&rig).await;
    for line in [
        r#"a2ax_tasks_failed_total{agent="agent"} 0"#,
        "a2ax_unindexed_tasks 0",
        r#"a2ax_input_tokens_total{agent="agent"} 14"#,
        r#"a2ax_output_tokens_total{agent="agent"} 4"#,
        r#"a2ax_task_queue_wait_seconds_bucket{le="0.001",agent="agent"} 2"#,
        r#"a2ax_task_first_text_seconds_count{agent="agent"} 2"#,
        r#"a2ax_task_duration_seconds_bucket{le="+Inf",agent="agent"} 2"#,
    ] {
        assert!(text.lines().any(|written| written == line), "{line} is not in {text}");
    }
    assert!(!text.contains("ana") && !text.contains("bob"), "{text}");
}

fn tool_part(kind: &str, data: Value) -> Message {
    let mut part = Part::data(data);
    part.metadata.insert("adk_type", kind);
    Message::new(Role::Agent, [part])
}

#[tokio::test(start_paused = true)]
async fn a_tasks_activity_pairs_calls_with_results_and_times_its_pause() {
    let call = |city: &str| tool_part("function_call", json!({ "id": "1", "name": "weather", "args": city }));
    let result = |text: &str| tool_part("function_response", json!({ "id": "1", "name": "weather", "response": text }));
    let rig = Rig::of(Member::local(Behaves(move |run: Run| async move {
        if run.is_follow_up() {
            run.progress(result("rain")).await?;
            write_out(&run, "Take a coat", true).await?;
            return Ok(Outcome::done());
        }
        // A call that is repeated, and then another with the same id.
        for report in [call("Rome"), call("Rome"), result("sun"), call("Oslo"), result("needs approval")] {
            run.progress(report).await?;
        }
        Ok(Outcome::ask("Go on?"))
    })))
    .await;
    let paused = rig.send("ana", "What should I wear?").await;
    let waiting = entry(&rig, "ana", task(&paused.id)).await["data"]["activity"].take();
    assert_eq!([&waiting["periods"][1]["kind"], &waiting["periods"][1]["end"]], [&json!("wait"), &Value::Null]);
    // A caller's own parts are never the agent's calls.
    rig.send("ana", Message { parts: call("Mars").parts, ..answer(&paused, "") }).await;

    let seen = entry(&rig, "ana", task(&paused.id)).await["data"].take();
    let activity = &seen["activity"];
    let periods = activity["periods"].as_array().unwrap();
    assert_eq!(Vec::from_iter(periods.iter().map(|period| &period["kind"])), ["run", "wait", "run"]);
    assert!(periods.windows(2).all(|pair| pair[0]["end"] == pair[1]["start"]) && periods[2]["end"].is_string());
    let calls = activity["toolCalls"].as_array().unwrap();
    let told = Value::from_iter(calls.iter().map(|call| json!([call["name"], call["arguments"], call["result"]])));
    assert_eq!(told, json!([["weather", "\"Rome\"", "\"sun\""], ["weather", "\"Oslo\"", "\"rain\""]]));
    assert_eq!(calls[1]["start"], periods[2]["start"], "the wait for a person is not the tool's time");
    assert_eq!(seen["messages"][1]["parts"][0]["tool"], true);
    assert!(activity["firstTextAt"].is_string() && activity["tokens"].is_null() && activity["traceId"].is_null());
}
