//! What a user does with an agent, and the right result of each.

use std::fs;

use a2ax_proto::{Message, Part, Role};
use base64::{Engine, prelude::BASE64_STANDARD};

use super::{
    manual::{Outcome, answer_of},
    model::{BEFORE_HOLD, Hold, WHOLE_ANSWER},
    route::Route,
    running::Running,
};
use crate::support::{Ran, home};

/// A token that repeats must not pass for a status that repeats the text so far.
const STUTTER: &str = "no no no, do not not deploy";
const TIMED_OUT: i32 = 5;
pub const PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

/// Asserts the right outcome, or the one that the manual gives for this framework.
#[track_caller]
fn ends(route: &Route, check: &str, ran: &Ran, right: Outcome) {
    let says_nothing = matches!(route.limit(check), Some(Outcome::Exit(0, _)));
    if ran.code == 0 && !says_nothing {
        // Only a task with nothing at all in it excuses these.
        let answer = answer_of(ran).trim();
        assert!(!answer.is_empty(), "an empty success: {ran:#?}");
        if let Outcome::Answer(whole) = &right {
            assert!(answer == whole || !whole.contains(answer), "a fragment of {whole:?}: {ran:#?}");
        }
    }
    let expected = route.limit(check).filter(|limit| *limit != Outcome::Waits).unwrap_or(right);
    assert!(expected.describes(ran), "expected {expected:?}, but got {ran:#?}");
}

#[track_caller]
fn answers(route: &Route, check: &str, ran: &Ran, answer: &str) {
    ends(route, check, ran, Outcome::Answer(answer.to_owned()));
}

fn waits(route: &Route, check: &str) -> bool {
    route.limit(check) == Some(Outcome::Waits)
}

/// Only a deadline ends a command whose task the framework leaves working for ever.
fn deadline(route: &Route, check: &str) -> &'static str {
    match route.limit(check) {
        Some(Outcome::Exit(TIMED_OUT, _)) => "--deadline=30s",
        _ => "--deadline=1h",
    }
}

/// Asserts that the command has printed nothing, although a later message has had its whole answer.
async fn is_still_waiting(route: &mut Route, command: &mut Running) {
    route.run(&["send", "echo later"]).await.exits(0);
    assert!(command.is_waiting(), "the manual says that it waits");
}

/// The text of a task's artifacts, as a client that knows no framework reads it.
fn artifact_text(task: &Ran) -> String {
    let task = task.json();
    let mut text = String::new();
    for artifact in task["artifacts"].as_array().into_iter().flatten() {
        for part in artifact["parts"].as_array().unwrap() {
            text += part["text"].as_str().unwrap_or_default();
        }
    }
    text.trim_end_matches('\n').to_owned()
}

pub async fn send(mut route: Route) {
    let ran = route.run(&["send", "-otext", &format!("echo {STUTTER}")]).await;
    answers(&route, "send", &ran, STUTTER);
}

pub async fn stream(mut route: Route) {
    let words: Vec<_> = (0..200).map(|number| format!("w{number}")).collect();
    for text in [STUTTER, &words.join(" ")] {
        let ran = route.run(&["stream", "-otext", &format!("echo {text}")]).await;
        answers(&route, "stream", &ran, text);
    }
}

pub async fn live(mut route: Route) {
    let hold = Hold::new().await;
    let mut stream = route.start(&["stream", "-otext", &hold.silently()]).await;
    if waits(&route, "live") {
        hold.reached().await;
        is_still_waiting(&mut route, &mut stream).await;
    } else {
        stream.prints(BEFORE_HOLD).await;
    }
    hold.release().await;
    answers(&route, "live", &stream.finish().await, WHOLE_ANSWER);
}

pub async fn thought(mut route: Route) {
    for command in ["send", "stream"] {
        let ran = route.run(&[command, "-otext", "think"]).await;
        answers(&route, "thought", &ran, "the answer");
    }
}

pub async fn tool(mut route: Route) {
    for command in ["send", "stream"] {
        let ran = route.run(&[command, "-otext", "tool"]).await;
        answers(&route, "tool", &ran, "found 42");
    }
}

/// What the model says before it calls a tool is no part of the answer.
pub async fn preamble(mut route: Route) {
    let ran = route.run(&["send", "-otext", "tool Let me look."]).await;
    answers(&route, "preamble", &ran, "found 42");

    // A stream cannot take back what it has printed. If the agent does, a2ax says so and prints the final answer.
    let streamed = route.run(&["stream", "-otext", "tool Let me look."]).await.exits(0);
    let before_answer = answer_of(&streamed).strip_suffix("found 42").map(str::trim);
    if streamed.stderr.contains("its final answer follows") {
        assert_eq!(before_answer, Some("Let me look.found 42"), "{streamed:#?}");
    } else {
        assert!(matches!(before_answer, Some("" | "Let me look.")), "{streamed:#?}");
    }
}

pub async fn reread(mut route: Route) {
    let id = route.run(&["send", &format!("echo {STUTTER}")]).await.exits(0).id();
    let ran = route.run(&["task", "get", "-otext", &id]).await;
    answers(&route, "reread", &ran, STUTTER);
}

pub async fn send_async(mut route: Route) {
    let hold = Hold::new().await;
    let mut send = route.start(&["send", "--async", &hold.silently()]).await;
    hold.reached().await;
    if waits(&route, "async") {
        is_still_waiting(&mut route, &mut send).await;
        hold.release().await;
    }
    let id = send.finish().await.exits(0).id();
    let wait = route.start(&["task", "get", "--wait", "-otext", &id]).await;
    hold.release().await;
    answers(&route, "async", &wait.finish().await, WHOLE_ANSWER);
    assert_eq!(hold.calls().await, 1);
}

/// The connection to the agent drops in mid-answer. The model goes on first once a2ax is back, and then at once,
/// so that its tokens race with a2ax's return.
pub async fn cut(mut route: Route) {
    let line = route.over_a_line().await;
    let loses_its_run = route.limit("cut").is_some();
    for waits_for_a2ax in [true, false] {
        let hold = Hold::new().await;
        line.forget();
        let mut stream = route.start(&["stream", "-otext", deadline(&route, "cut"), &hold.silently()]).await;
        hold.reached().await;
        if !waits(&route, "live") {
            stream.prints(BEFORE_HOLD).await;
        } else if route.agent.names_its_task_at_once() {
            line.carried("contextId").await;
        }

        line.cut();
        line.forget();
        if loses_its_run {
            route.agent.catch_up().await;
        } else if waits_for_a2ax {
            line.carried("contextId").await;
        }
        hold.release().await;

        answers(&route, "cut", &stream.finish().await, WHOLE_ANSWER);
        assert_eq!(hold.calls().await, 1);
        // A run that ends with its stream may or may not win that race.
        if loses_its_run {
            break;
        }
    }
}

pub async fn turns(mut route: Route) {
    let first = route.run(&["send", "echo apple pie"]).await.exits(0).json();
    let context = first["contextId"].as_str().unwrap();
    let ran = route.run(&["send", "-otext", "--context-id", context, "recall"]).await;
    answers(&route, "turns", &ran, "echo apple pie");
}

pub async fn parts(mut route: Route) {
    let message = Message::new(Role::User, [Part::text("PART-1"), Part::text("PART-2")]);
    let answer = route.client().await.send(message).await.unwrap().answer();
    let expected = route.limit("parts").unwrap_or(Outcome::Answer("PART-1 PART-2".to_owned()));
    assert_eq!(Outcome::Answer(answer.trim().to_owned()), expected);
}

pub async fn file(mut route: Route) {
    let image = home().join("dot.png");
    fs::write(&image, BASE64_STANDARD.decode(PNG).unwrap()).unwrap();
    let ran = route.run(&["send", "-otext", "--file", image.to_str().unwrap(), "files"]).await;
    answers(&route, "file", &ran, &format!("data:image/png;base64,{PNG}"));
}

pub async fn cancel(mut route: Route) {
    // After one cancel, BeeAI 0.1.85 aborts every later run. Pydantic AI would keep all other tests waiting.
    if ["beeai", "pydantic"].contains(&route.agent.name) {
        route.agent = route.agent.unshared();
    }
    let hold = Hold::new().await;
    // Some frameworks look for a cancel only between two tokens.
    let mut stream = route.start(&["stream", "-ojsonl", &hold.rambling()]).await;
    hold.reached().await;
    if waits(&route, "cancel") {
        return is_still_waiting(&mut route, &mut stream).await;
    }
    let id = stream.task_id().await;

    let canceled = Outcome::Exit(8, String::new());
    // Longer than the hub waits for the agent, so that the hub's own error comes first.
    let reply = route.run(&["task", "cancel", "--timeout", "45s", &id]).await;
    hold.release().await;
    if reply.code != 0 {
        ends(&route, "cancel", &reply, canceled);
        // BeeAI never ends this task.
        if route.agent.name != "beeai" {
            stream.finish().await.exits(0);
        }
        return;
    }
    assert_eq!(reply.json()["status"]["state"], "TASK_STATE_CANCELED", "{reply:#?}");
    stream.finish().await.exits(8);
    let reread = route.run(&["task", "get", "--wait", "-otext", &id]).await;
    ends(&route, "cancel", &reread, canceled);
}

pub async fn failure(mut route: Route) {
    for command in ["send", "stream"] {
        let ran = route.run(&[command, "-otext", "fail"]).await;
        ends(&route, "failure", &ran, Outcome::Exit(6, String::new()));
        assert_eq!(answer_of(&ran), "", "a failure's reason is no answer");
    }
}

/// The agent wants a person to approve `deploy(target: "prod")`.
pub async fn question(mut route: Route) {
    let ran = route.run(&["send", "-otext", "confirm"]).await;
    ends(&route, "question", &ran, Outcome::Exit(9, "call: deploy {".to_owned()));
    assert!(ran.code != 9 || ran.stderr.replace(' ', "").contains(r#"{"target":"prod"}"#), "{ran:#?}");
    assert!(ran.code == 0 || answer_of(&ran).is_empty(), "a question is no answer: {ran:#?}");
}

pub async fn artifact(mut route: Route) {
    let echo = format!("echo {STUTTER}");
    for (message, answer) in [(echo.as_str(), STUTTER), ("think", "the answer"), ("tool", "found 42")] {
        let sent = route.run(&["send", message]).await.exits(0);
        let stored = route.run(&["task", "get", &sent.id()]).await.exits(0);
        assert_eq!(artifact_text(&stored), answer, "{}", stored.stdout);
    }
}

/// The hub is killed in mid-answer. The model goes on first while the hub is down, and then once it is back.
pub async fn restart(mut route: Route) {
    for goes_on_while_down in [true, false] {
        let hold = Hold::new().await;
        let id = route.run(&["send", "--async", &hold.silently()]).await.exits(0).id();
        hold.reached().await;
        if !waits(&route, "live") {
            route.start(&["task", "subscribe", "-otext", &id]).await.prints(BEFORE_HOLD).await;
        }

        route.kill_hub().await;
        route.agent.catch_up().await;
        if goes_on_while_down {
            hold.release().await;
        }
        let mut events = route.start(&["task", "subscribe", "-ojsonl", &id]).await;
        events.task_id().await;
        let text = route.start(&["task", "subscribe", "-otext", deadline(&route, "restart"), &id]).await;
        hold.release().await;

        answers(&route, "restart", &text.finish().await, WHOLE_ANSWER);
        if route.limit("restart").is_none() {
            let stored = route.run(&["task", "get", &id]).await.exits(0);
            assert_eq!(artifact_text(&stored), WHOLE_ANSWER, "{}", stored.stdout);
        }
        assert_eq!(hold.calls().await, 1);
    }
}
