//! Programs as agents. Their processes' ends are tested through the binary, which can be killed.

#![allow(clippy::unwrap_used)]

mod attempts;
mod conversation;
mod puppet;
mod workers;

use a2ax_program::{Command, Mode};
use a2ax_proto::{
    Content, Event, Json, Message, Part, Role, Task, TaskState,
    approval::{Decision, Question},
};
use a2ax_testkit::Harness;

fn shell(script: &str) -> Command {
    Command::new("sh", ["-c", script]).unwrap()
}

fn in_context(context_id: &str, text: &str) -> Message {
    Message { context_id: Some(context_id.into()), ..Message::user(text) }
}

async fn run(command: Command, message: impl Into<Message>) -> Task {
    send(&Harness::start(command).unwrap(), message).await
}

async fn send(agent: &Harness, message: impl Into<Message>) -> Task {
    agent.client().send(message.into()).await.unwrap().task().unwrap().clone()
}

#[tokio::test]
async fn text_goes_in_and_out_untouched_by_any_shell() {
    for text in ["$(echo no) `id`; \"quoted\" *\r\n".to_owned(), "é€😀".repeat(300_000)] {
        assert!(run(Command::new("cat", [""; 0]).unwrap(), text.clone()).await.answer() == text);
    }
    assert_eq!(run(shell("echo unread"), "x".repeat(1 << 20)).await.answer(), "unread\n");
    assert!(run(shell("true"), "x").await.artifacts.is_empty());
}

#[tokio::test]
async fn output_streams_while_the_program_runs_and_a_split_character_stays_whole() {
    let folder = tempfile::tempdir().unwrap();
    let go_on = folder.path().join("go-on");
    let script = r#"printf 'a\342\202'; until [ -e "$GO_ON" ]; do sleep 0.02; done; printf '\254b'"#;
    let agent = Harness::start(shell(script).env("GO_ON", &go_on)).unwrap();
    let mut watch = agent.client().watch("x");
    let mut chunks = Vec::new();
    while let Some(event) = watch.next().await.unwrap() {
        if let Event::Artifact(update) = event {
            chunks.push((update.artifact.text(), update.last_chunk));
            std::fs::write(&go_on, "").unwrap();
        }
    }
    assert_eq!(chunks, [("a".into(), false), ("€b".into(), false), (String::new(), true)]);
}

#[tokio::test]
async fn output_that_is_not_text_becomes_one_file_with_every_byte() {
    let cases: [(_, &[u8], _); 4] = [
        (r"printf '\211PNG\r\n'", b"\x89PNG\r\n", "output.png"),
        (r"printf 'text first'; sleep 0.1; printf '\377!'", b"text first\xff!", "output.bin"),
        (r"printf 'a\000b'", b"a\0b", "output.bin"),
        (r"printf 'cut \342\202'", b"cut \xe2\x82", "output.bin"),
    ];
    for (script, bytes, name) in cases {
        let task = run(shell(script), "x").await;
        let [part] = &task.artifacts[0].parts[..] else { panic!("{task:?}") };
        assert_eq!((&part.content, part.filename.as_deref()), (&Content::Raw(bytes.into()), Some(name)));
    }
}

#[tokio::test]
async fn a_failing_exit_fails_the_task_and_keeps_the_output() {
    let task = run(shell("echo partial; echo 'for the operator' >&2; exit 3"), "x").await;
    assert_eq!((task.status.state, &*task.answer()), (TaskState::Failed, "partial\n"));
    assert_eq!(task.reason().unwrap(), "the program failed (exit status: 3)");
}

#[tokio::test]
async fn a_process_left_in_the_background_does_not_keep_the_task_open() {
    assert_eq!(run(shell("sleep 1000 & echo done"), "x").await.answer(), "done\n");
}

#[tokio::test]
async fn attachments_land_in_a_private_folder_whatever_their_names() {
    let file = |name| Part::file(name, name, "text/plain");
    let parts = [
        file("../../escape.txt"),
        file("a.txt"),
        file("A.txt"),
        file("-rf $(x)"),
        file(".."),
        Part::data("d"),
        Part::url("https://files.example/x"),
    ];
    let script =
        r#"cd "$A2A_FILES"; pwd; ls -ld . | cut -c1-10; for f in $(LC_ALL=C ls -A); do echo "$f=$(cat $f)"; done"#;
    let answer = run(shell(script), Message::new(Role::User, parts)).await.answer();

    let lines: Vec<_> = answer.lines().collect();
    let saved = [
        "3-A.txt=A.txt",
        "a.txt=a.txt",
        "data.json=\"d\"",
        "escape.txt=../../escape.txt",
        "file=..",
        "link.url=https://files.example/x",
        "rf___x_=-rf $(x)",
    ];
    assert_eq!((lines[1], &lines[2..]), ("drwx------", &saved[..]));
    assert!(!std::path::Path::new(lines[0]).exists());
}

#[tokio::test]
async fn only_so_many_copies_run_at_once() {
    let agent = Harness::start(shell("sleep 1000").max_runs(1)).unwrap();
    let client = agent.client_builder().retry(a2ax_client::Retry::never()).build().unwrap();
    client.start("one").await.unwrap();
    assert_eq!(client.start("two").await.unwrap().task().unwrap().status.state, TaskState::Submitted);
}

#[tokio::test]
async fn json_lines_can_ask_keep_state_and_send_data_and_files() {
    let script = r#"
        read -r request
        case $request in
          *'"state":null'*) printf '\357\273\277{"state": {"n": 9007199254740993}, "ask": "which?"}\r\n\n' ;;
          *) printf 'bytes' > "$A2A_FILES/out.csv"
             echo '{"progress": "nearly"}'; echo '{"text": "a"}'; echo '{"text": "b"}'; echo '{"file": "out.csv"}'
             printf '{"data": %s}' "$request" ;;
        esac"#;
    let agent = Harness::start(shell(script).mode(Mode::JsonLines)).unwrap();
    let asked =
        send(&agent, Message { parts: vec![Part::text("first"), Part::text("part")], ..Message::user("") }).await;
    assert_eq!(asked.question().unwrap(), "which?");
    let task = send(&agent, Message { task_id: Some(asked.id), ..Message::user("second") }).await;

    assert_eq!((task.status.state, &*task.answer()), (TaskState::Completed, "ab"));
    assert_eq!(task.artifacts[1].parts, [Part::file("bytes", "out.csv", "text/csv")]);
    let request = task.artifacts[2].parts[0].as_data().map(Json::as_str).unwrap();
    let expected = r#""text":"second","data":[],"files":[],"history":[{"role":"user","text":"first\npart"},{"role":"agent","text":"which?"}],"state":{"n": 9007199254740993}"#;
    assert!(request.contains(expected), "{request}");
}

#[tokio::test]
async fn json_lines_ends_as_it_is_told_unless_the_program_breaks() {
    let cases = [
        (r#"echo '{"reject": "not mine"}'"#, TaskState::Rejected, "not mine"),
        (r#"echo '{"fail": "no luck"}'"#, TaskState::Failed, "no luck"),
        (r#"echo '{"ask": "and?"}'; exit 1"#, TaskState::Failed, "exit status: 1"),
        (
            r#"echo '{}'; echo 'secret debugging'; sleep 1000"#,
            TaskState::Failed,
            "line 2 of the program's output is not",
        ),
        (r#"echo '{"txet": "typo"}'"#, TaskState::Failed, "known keys"),
        (r#"echo '{"file": "/no/secret/path"}'"#, TaskState::Failed, "unreadable"),
    ];
    for (script, state, reason) in cases {
        let task = run(shell(script).mode(Mode::JsonLines), "x").await;
        let said = task.reason().unwrap();
        assert!(task.status.state == state && said.contains(reason) && !said.contains("secret"), "{said}");
    }
}

#[test]
fn a_program_that_could_never_start_is_refused_with_the_cause() {
    use std::os::unix::fs::PermissionsExt;
    let folder = tempfile::tempdir().unwrap();
    let why = |program: &std::path::Path| Command::new(program, [""; 0]).err().unwrap().to_string();
    assert!(why("no-such-program".as_ref()).contains("not in PATH"));
    for (text, mode, cause) in [
        ("#!/bin/sh\n", 0o600, "chmod"),
        ("#!/bin/sh\r\n", 0o700, "line endings"),
        ("\u{feff}#!/bin/sh\n", 0o700, "byte-order"),
    ] {
        let path = folder.path().join("script");
        std::fs::write(&path, text).unwrap();
        std::fs::set_permissions(&path, PermissionsExt::from_mode(mode)).unwrap();
        assert!(why(&path).contains(cause));
    }
}

#[tokio::test]
async fn a_key_that_is_null_counts_as_left_out() {
    let script = r#"echo '{"text":"hi","data":null,"state":null,"ask":null,"fail":null}'"#;
    let task = run(shell(script).mode(Mode::JsonLines), "x").await;
    assert_eq!((task.status.state, task.artifacts.len(), task.answer()), (TaskState::Completed, 1, "hi".into()));
}

#[tokio::test]
async fn a_reason_to_give_up_stands() {
    let lines = |script| shell(script).mode(Mode::JsonLines);
    for script in [r#"echo '{"fail":"declined"}'; exit 1"#, r#"echo '{"fail":"declined"}'; echo '{"ask":"?"}'"#] {
        let task = run(lines(script), "x").await;
        assert_eq!((task.status.state, task.reason().unwrap()), (TaskState::Failed, "declined".into()));
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_daemon_that_keeps_the_output_open_does_not_keep_the_task() {
    let folder = tempfile::tempdir().unwrap();
    let script = r#"setsid sh -c 'while [ -d "$KEPT" ]; do sleep 0.1; done' & echo started"#;
    let task = run(shell(script).env("KEPT", folder.path()), "x").await;
    assert_eq!((task.status.state, task.answer()), (TaskState::Completed, "started\n".into()));
}

#[tokio::test]
async fn json_lines_can_ask_about_tool_calls_and_read_the_decision() {
    let script = r#"
        read -r request
        case $request in
          *'"decision":null'*) echo '{"ask": "Ready.", "confirm": [{"name": "deploy", "arguments": {"n":1}}, {"id": "b", "name": "tell"}], "accepts": {"edits": true, "answers": true}}' ;;
          *) printf '{"data": %s}' "$request" ;;
        esac"#;
    let agent = Harness::start(shell(script).mode(Mode::JsonLines)).unwrap();
    let edit = Decision::Approve { arguments: [("1".into(), r#"{"n":2}"#.parse().unwrap())].into() };
    let cases = [
        (Decision::approve(), r#"{"kind":"approved","arguments":{}}"#),
        (edit, r#"{"kind":"approved","arguments":{"1":{"n":2}}}"#),
        (Decision::deny("too late"), r#"{"kind":"denied","reason":"too late"}"#),
        (Decision::allow("tomorrow"), r#"{"kind":"answered"}"#),
    ];
    for (decision, expected) in cases {
        let asked = send(&agent, "go").await;
        let question = Question::of(&asked).unwrap();
        assert_eq!(question.to_string(), "Ready.\nRun deploy with {\"n\":1}?\nRun tell with {}?");

        let answer = question.resolve(decision).unwrap().message.unwrap();
        let done = send(&agent, Message { task_id: Some(asked.id), ..answer }).await;
        let input: a2ax_proto::Fields = serde_json::from_str(&done.answer()).unwrap();
        assert_eq!(input.get("decision").unwrap().as_str(), expected);
    }
}

#[tokio::test]
async fn a_confirm_that_nobody_could_decide_fails_the_task() {
    for calls in ["[]", r#"[{"name": "a", "arguments": 1}]"#, r#"[{"name": "a"}, {"id": "1", "name": "b"}]"#] {
        let task = run(shell(&format!(r#"echo '{{"confirm": {calls}}}'"#)).mode(Mode::JsonLines), "go").await;
        assert_eq!(task.status.state, TaskState::Failed);
        assert!(task.reason().unwrap().contains("line 1 of the program's output has a `confirm`"), "{task:?}");
    }
}
