//! Each habit of an agent, as events, and what it means.

use a2ax_proto::{
    reading::{Growth, LiveText, Reading},
    *,
};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::read;

const THREAD: &str = "8ef77c61-9dc5-41f5-bf85-393e71498f58";
const LANGGRAPH_TASK: &str = "8ef77c61-9dc5-41f5-bf85-393e71498f58:01a2d55d-f16e-7331-9e12-9324678cc874";

fn agent(parts: Value) -> Value {
    json!({"messageId": new_id(), "role": "agent", "parts": parts})
}

fn text(text: &str) -> Value {
    json!([{"text": text}])
}

fn status(state: &str, message: Value) -> Value {
    json!({"status": {"state": state, "message": message}})
}

fn working(said: &str) -> Value {
    status("working", agent(text(said)))
}

fn closing(said: &str) -> Value {
    status("completed", agent(text(said)))
}

fn done() -> Value {
    status("completed", Value::Null)
}

fn artifact(id: &str, name: Option<&str>, parts: Value) -> Value {
    json!({"artifact": {"artifactId": id, "name": name, "parts": parts}, "append": true})
}

fn thought(text: &str) -> Value {
    json!({"text": text, "metadata": {"adk_thought": true}})
}

fn tool_use(kind: &str, data: Value) -> Value {
    json!({"data": data, "metadata": {"adk_type": kind}})
}

fn opening(id: &str) -> Task {
    let history = vec![Message::user("go")];
    Task { id: id.into(), context_id: THREAD.into(), status: TaskState::Working.into(), history, ..Task::default() }
}

fn fold(id: &str, events: &[Value]) -> Task {
    let mut task = opening(id);
    for event in events {
        task.apply(read(event.clone())).unwrap();
    }
    task
}

fn said(pieces: &[&str], last: Value) -> Vec<Value> {
    pieces.iter().map(|piece| working(piece)).chain([last]).collect()
}

#[test]
fn words_in_statuses_add_up_to_the_answer() {
    let table: &[(&[&str], Value, &str)] = &[
        (&["Do ", "not ", "deploy"], done(), "Do not deploy"),
        (&["Do", " not", " deploy", "."], done(), "Do not deploy."),
        (&["Lis", "bon"], done(), "Lisbon"),
        (&["Git", "Hub", " is", " down"], done(), "GitHub is down"),
        (&["1", "10"], done(), "110"),
        (&["very ", "very ", "good"], done(), "very very good"),
        (&["不", "要", "部署", "。"], done(), "不要部署。"),
        (&["It costs ", "about 1", "200 euros"], done(), "It costs about 1200 euros"),
        (&["Thinking...", "Do ", "not"], done(), "Do not"),
        (&["Do ", "Do not ", "Do not deploy", "Do not deploy"], done(), "Do not deploy"),
        (&["Do", "Do not", "Do not deploy"], done(), "Do not deploy"),
        (&["Do ", "not ", "deploy", "Do not deploy"], done(), "Do not deploy"),
        (&["##", "## ", "## Plan", "## Plan\nGo"], done(), "## Plan\nGo"),
        (&["1", "1.", "1. Heat", "1. Heat it"], done(), "1. Heat it"),
        (&["12", "123", "12345"], done(), "12345"),
        (&["##", "## Usage"], done(), "## Usage"),
        (&[" ", "  You", "  You can", "  You can go"], done(), "  You can go"),
        (&[" ", " let", " x"], done(), "  let x"),
        (&["[", "Document", "ation", "](", "docs", ")"], done(), "[Documentation](docs)"),
        (&["It supports no_std", ". By default it", " does not"], done(), "It supports no_std. By default it does not"),
        (&["Do", "Do not"], done(), "Do not"),
        (&["{\"", "name", "\":\"", "Alice", "\"}"], done(), r#"{"name":"Alice"}"#),
        (&["-", "12", ".", "5"], done(), "-12.5"),
        (&["https://", "example", ".com", "/a", "/b"], done(), "https://example.com/a/b"),
        (&["```", "python", "\n", "print", "(", "1", " +", " 2", ")"], done(), "```python\nprint(1 + 2)"),
        (&["こんにちは", "！", "今日", "は", "晴れ", "です", "。"], done(), "こんにちは！今日は晴れです。"),
        (&["Ask", " Open", "AI and it", " knows"], done(), "Ask OpenAI and it knows"),
        (&["connecting", "done"], done(), "connecting\ndone"),
        // Whole statements: none can be told from progress, so all are given.
        (&["Invoices paid: 12", "3 are overdue"], done(), "Invoices paid: 12\n3 are overdue"),
        (&["Deleted db1", "Deleted db10", "Deleted db2"], done(), "Deleted db1\nDeleted db10\nDeleted db2"),
        (&["Looking it up…", "It is 42"], done(), "It is 42"),
        (&["Do not deploy.", "Reason: ", "tests ", "fail"], done(), "Do not deploy.\nReason: tests fail"),
        // Closing words.
        (&["Step one", "Step two"], closing("It is 42"), "It is 42"),
        (&["搜索中", "分析中", "生成中", "完成"], closing("答案是42。"), "答案是42。"),
        (&["Starting", " - fetching orders", " - summing"], closing("The total is 42."), "The total is 42."),
        (&["Let", " me", " check", "."], closing("21 degrees"), "21 degrees"),
        (&["Do", " not", " dep"], closing("loy"), "Do not deploy"),
        (&["Thinking "], closing("Paris"), "Paris"),
        (&["Looking it up "], closing("42"), "42"),
        (&["Beijing is "], closing("big."), "Beijing is big."),
        (&["Thinking "], closing("done"), "done"),
        (&["It is "], closing("42"), "It is 42"),
        (&["starting"], closing("done"), "done"),
        (&["Do ", "not "], closing("deploy"), "Do not deploy"),
        (&["Do"], closing(" not"), "Do not"),
        (&["Do ", "not ", "deploy"], closing("deploy"), "Do not deploy"),
        (&["Do ", "not ", "deploy"], closing("Do not deploy"), "Do not deploy"),
        (&["Do ", "not ", "deploy"], closing("Done"), "Do not deploy\nDone"),
        (&["Let ", "me ", "look.", "found ", "42"], closing("found 42"), "found 42"),
        (&[], closing("Task completed successfully"), "Task completed successfully"),
    ];
    for (pieces, last, answer) in table {
        assert_eq!(fold("t", &said(pieces, last.clone())).answer(), *answer, "{pieces:?}");
    }
}

#[test]
fn each_framework_s_habit_gives_its_answer() {
    let agno = |category: &str, said: &str| {
        json!({"kind": "message", "messageId": "m", "role": "agent", "parts": text(said),
            "metadata": {"agno_content_category": category}})
    };
    let whole_message = |said: &str| status("working", json!({"role": "agent", "parts": text(said), "metadata": {}}));
    let tool_results = agent(json!([{"data": {"tool_results": [{"toolCallId": "1", "content": "42"}]}}]));
    let call = tool_use("function_call", json!({"name": "lookup", "args": {}}));
    let response = tool_use("function_response", json!({"response": 42}));
    let table = [
        (
            "agno 3.1",
            "t",
            vec![agno("reasoning", "Hm."), agno("content", "do"), agno("content", "Not"), done()],
            "doNot",
        ),
        ("agno 3.1, one token and the whole", "t", vec![agno("content", "No"), agent(text("No")), done()], "No"),
        (
            "agno 3.1, tokens that repeat",
            "t",
            vec![agno("content", "1"), agno("content", "1"), agno("content", "110"), agent(text("11110")), done()],
            "11110",
        ),
        (
            "langgraph-api 0.16, stored",
            LANGGRAPH_TASK,
            vec![
                agent(text("Let me look.")),
                tool_results,
                agent(text("found 42")),
                closing("Task completed successfully"),
            ],
            "found 42",
        ),
        ("langgraph-api 0.16, with no answer", LANGGRAPH_TASK, vec![closing("Task completed successfully")], ""),
        (
            "google-adk 2.17",
            "t",
            vec![
                artifact("a", None, json!([call])),
                artifact("b", None, json!([thought("Hm."), {"text": "42"}])),
                done(),
            ],
            "42",
        ),
        (
            "google-adk 2.17, ending on a tool",
            "t",
            vec![artifact("a", None, json!([response])), done()],
            r#"{"response":42}"#,
        ),
        (
            "agent-framework-a2a 1.0",
            "t",
            vec![whole_message("Let me look."), whole_message("found 42"), done()],
            "found 42",
        ),
        (
            "strands-agents 1.72",
            "t",
            vec![working("Let "), working("me"), artifact("a", Some("agent_response"), text("42\n")), done()],
            "42\n",
        ),
        (
            "beeai-framework 0.1",
            "t",
            vec![status("working", agent(json!([{"data": {"type": "tool-call"}}]))), closing("found 42")],
            "found 42",
        ),
    ];
    for (framework, id, events, answer) in table {
        assert_eq!(fold(id, &events).answer(), answer, "{framework}");
    }
}

#[test]
fn artifacts_are_lines_unless_they_are_tokens() {
    let table: &[(Option<&str>, &[&str], &str)] = &[
        (Some("out"), &["Lis", "bon"], "Lisbon"),
        (Some("out"), &["It costs ", "1", "200 euros"], "It costs 1200 euros"),
        (Some("out"), &["Invoices paid: 12", "3 are overdue"], "Invoices paid: 12\n3 are overdue"),
        (None, &["Do ", "not", "."], "Do not."),
        (Some("out"), &["42", "17"], "42\n17"),
        (Some("out"), &["cd /tmp/build", "rm -rf out"], "cd /tmp/build\nrm -rf out"),
        (Some("out"), &["yes", "no"], "yes\nno"),
        (Some("out"), &["main.rs", "lib.rs"], "main.rs\nlib.rs"),
        (Some("out"), &["https://a.example/1", "https://b.example/2"], "https://a.example/1\nhttps://b.example/2"),
        (Some("out"), &["北京", "上海"], "北京\n上海"),
        (Some("out"), &["It is ready. ", "Second", "Third"], "It is ready. \nSecond\nThird"),
        (None, &["red", "green"], "red\ngreen"),
    ];
    for (name, texts, answer) in table {
        let events: Vec<_> = texts.iter().map(|piece| artifact(&new_id(), *name, text(piece))).collect();
        assert_eq!(fold("t", &events).answer(), *answer);
        let mut live = LiveText::default();
        for mut event in events {
            event["lastChunk"] = true.into();
            assert_eq!(live.advance(&read(event)), Growth::Continued);
        }
        assert_eq!(live.text(), *answer);
    }
}

#[test]
fn the_parts_of_a_message_are_statements_unless_they_are_tokens() {
    for (parts, answer, contents) in
        [(["Invoices paid: 12", "3 are overdue"], "Invoices paid: 12\n3 are overdue", 2), (["Lis", "bon"], "Lisbon", 1)]
    {
        let message = Message::new(Role::Agent, parts.map(Part::text));
        assert_eq!((message.answer().as_str(), message.contents().len()), (answer, contents));
    }
}

#[test]
fn content_in_another_shape_is_given_or_reported() {
    let completed = |mut task: Value| {
        task["id"] = "t".into();
        task["status"]["state"] = "completed".into();
        read::<Task>(task)
    };
    let holding = |parts: Value| json!({"artifacts": [{"artifactId": "a", "parts": parts}]});
    let table = [
        (holding(json!([{"type": "text", "content": "42"}])), "42", false),
        (holding(json!([{"root": {"kind": "text", "text": "42"}}])), "42", false),
        (json!({"artifacts": [{"artifactId": "a", "content": "42"}]}), "42", false),
        (json!({"status": {"message": {"role": "agent", "text": "42"}}}), "42", false),
        (holding(json!([{"text": "see"}, {"kind": "table", "rows": [42]}])), "see\n{\"rows\":[42]}", false),
        (holding(json!([{"kind": "table", "rows": [42]}])), r#"{"rows":[42]}"#, true),
        (json!({"output": "42", "createdAt": "today"}), r#"{"output":"42"}"#, true),
        (json!({"status": {"reply": ["42"]}}), r#"{"reply":["42"]}"#, true),
        (json!({"metadata": {"finishReason": "tool-calls"}}), r#"{"finishReason":"tool-calls"}"#, true),
        (json!({"sessionId": "s", "lastModified": "today", "metadata": {"finishReason": "stop"}}), "", false),
    ];
    for (task, answer, is_an_error) in table {
        let task = completed(task);
        let reading = Reading::of(&task);
        assert_eq!((reading.answer().as_str(), reading.not_understood().is_some()), (answer, is_an_error), "{task:?}");
    }
    let mislabelled: Event =
        read(json!({"taskId": "t", "status": {"state": "completed"}, "artifacts": [{"parts": text("42")}]}));
    assert!(matches!(mislabelled, Event::Task(task) if task.id == "t" && task.answer() == "42"));
}

#[test]
fn thoughts_and_progress_stand_apart() {
    let both = json!([thought("Hm."), {"text": "42"}]);
    let task = fold("t", &[status("working", agent(both.clone())), artifact("a", None, both), done()]);
    assert_eq!(Reading::of(&task).thoughts(), "Hm.");

    let progress = |events: &[Value]| Reading::of(&fold("t", events)).progress();
    assert_eq!(progress(&[working("Looking it up")]).unwrap(), "Looking it up");
    let call = tool_use("function_call", json!({"name": "lookup"}));
    assert_eq!(progress(&[status("working", agent(json!([call])))]).unwrap(), "using lookup");
    assert_eq!(progress(&[working("Do "), working("not")]), None);
}

#[test]
fn a_question_is_found_wherever_it_is() {
    let interrupt = |value: Value| artifact("i", Some("Interrupt"), json!([{"data": {"id": "1", "value": value}}]));
    let pause = || status("input-required", Value::Null);
    let call = json!({"name": "deploy", "args": {"target": "prod"}});
    let suspended = json!({"suspendPayload": {"toolCallId": "c", "toolName": "deploy", "args": {"target": "prod"}}});
    let table = [
        (vec![interrupt(json!({"action_requests": [call]})), pause()], r#"Run deploy with {"target":"prod"}?"#),
        (vec![interrupt(json!("Which size?")), pause()], "Which size?"),
        (
            vec![status("input-required", agent(json!([{"text": "Input is required."}, {"data": suspended}])))],
            "Input is required.\nRun deploy with {\"target\":\"prod\"}?",
        ),
        (said(&["Which ", "size?"], pause()), "Which size?"),
    ];
    for (events, question) in table {
        let task = fold("t", &events);
        assert_eq!((task.question().as_deref(), task.answer().as_str()), (Some(question), ""));
    }
}

#[test]
fn notes_never_take_the_place_of_data() {
    for notes in [&["Reading ", "orders"][..], &["Reading", "Reading orders", "Reading orders from disk"]] {
        let mut events = said(notes, artifact("a", None, json!([{"data": {"total": 42}}])));
        events.push(done());
        assert_eq!(fold("t", &events).answer(), r#"{"total":42}"#);
    }
}

#[test]
fn messages_that_are_joined_keep_thoughts_apart() {
    let message = |category: &str, said: &str| {
        read::<Message>(json!({"role": "agent", "parts": text(said), "metadata": {"agno_content_category": category}}))
    };
    for [mut first, second] in [
        [message("reasoning", "Hm."), message("content", "Paris")],
        [message("content", "Paris"), message("reasoning", "Hm.")],
    ] {
        first.append(second);
        assert_eq!(first.answer(), "Paris");
    }
}

#[test]
fn a_token_is_no_reason() {
    let growing = said(&["Error", "Error: disk", "Error: disk is full"], status("failed", Value::Null));
    assert_eq!(fold("t", &growing).reason().unwrap(), "Error: disk is full");
    assert_eq!(fold("t", &said(&["Do ", "not"], status("failed", Value::Null))).reason(), None);
}

#[test]
fn chunks_of_a_file_are_one_file() {
    let files = |parts: &[(&str, &[u8])]| {
        let parts = parts.iter().map(|(name, bytes)| Part::file(bytes.to_vec(), *name, "x/y"));
        let task = Task { artifacts: [Artifact::new("a", parts)].into_iter().collect(), ..Task::default() };
        Reading::of(&task).files().iter().map(|file| file.bytes().to_vec()).collect::<Vec<_>>()
    };
    assert_eq!(files(&[("r.csv", b"a,b\n"), ("r.csv", b"1,2\n")]), [b"a,b\n1,2\n"]);
    assert_eq!(files(&[("a.csv", b"1"), ("b.csv", b"2")]), [b"1", b"2"]);
    assert_eq!(files(&[("a.zip", b"PK\x03\x041"), ("a.zip", b"PK\x03\x042")]).len(), 2);
    assert_eq!(files(&[("a.png", b"\x89PNG1"), ("a.png", b"\x89PNG2")]), [b"\x89PNG1", b"\x89PNG2"]);
}

#[test]
fn live_text_shows_tokens_and_never_notes() {
    let table: &[(&str, &[&str], &[&str])] = &[
        ("t", &["Do ", "not"], &["Do ", "Do not"]),
        ("t", &["Do", " not"], &["", "Do not"]),
        ("t", &["Starting", " - fetching orders", "  5%", " 50%", "Calling tool: ", "Querying it"], &[""; 6]),
        ("t", &["downloading", "unpacking", "Searching", "Searching flights", "Working... "], &[""; 5]),
        (LANGGRAPH_TASK, &["Let", "Let me", "found", "found 42"], &["Let", "Let me", "found", "found 42"]),
    ];
    for (id, pieces, shown) in table {
        let mut live = LiveText::default();
        live.advance(&Event::Task(opening(id)));
        for (piece, expected) in pieces.iter().zip(*shown) {
            let before = live.text().to_owned();
            let growth = live.advance(&read(working(piece)));
            assert_eq!(live.text(), *expected, "{pieces:?}");
            assert_eq!(growth == Growth::Continued, expected.starts_with(&before));
        }
    }
}

#[test]
fn statuses_that_repeat_the_text_so_far_are_kept_once() {
    let mut task = opening("t");
    let mut so_far = String::new();
    for number in 0..1000 {
        so_far += &format!("w{number} ");
        task.apply(read(working(&so_far))).unwrap();
    }
    task.apply(read(done())).unwrap();
    assert_eq!(task.answer(), so_far);
    assert!(task.size() < 4 * so_far.len(), "{} bytes", task.size());
}

proptest! {
    #![proptest_config(crate::seeded())]

    /// Whatever is made of the seams, no word may be lost.
    #[test]
    fn tokens_in_statuses_are_never_lost(words in prop::collection::vec("[a-z]{1,6}", 2..40), leads in any::<bool>()) {
        let token = |(at, word): (usize, &String)| match leads {
            true if at > 0 => format!(" {word}"),
            true => word.clone(),
            false => format!("{word} "),
        };
        let tokens: Vec<String> = words.iter().enumerate().map(token).collect();
        let events = said(&tokens.iter().map(String::as_str).collect::<Vec<_>>(), done());
        prop_assert_eq!(fold("t", &events).answer(), tokens.concat());
    }

    #[test]
    fn no_events_make_a_reading_panic(
        steps in prop::collection::vec((0..6_u8, "[ aAé字.\n]{0,5}", any::<bool>(), any::<bool>()), 0..30),
    ) {
        let mut task = opening("t");
        let mut live = LiveText::eager();
        for (kind, piece, append, is_last) in steps {
            let mut event = if kind < 3 { working(&piece) } else { artifact(&kind.to_string(), Some("out"), text(&piece)) };
            if kind >= 3 {
                event["append"] = append.into();
                event["lastChunk"] = is_last.into();
            }
            let before = live.text().to_owned();
            let growth = live.advance(&read(event.clone()));
            prop_assert!(growth == Growth::Restarted || live.text().starts_with(&before), "{before:?} to {:?}", live.text());
            task.apply(read(event)).unwrap();
        }
        task.apply(read(done())).unwrap();
        prop_assert_eq!(Reading::of(&task).live_text(), task.answer());
    }
}
