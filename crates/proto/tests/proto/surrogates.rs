//! Texts that JavaScript has cut inside a character. In these tests `<` is the first half of 😀, and `>` the second.

use a2ax_proto::{
    Event, Operation, Response, Task, Version,
    codec::{Bounds, Codec, EventReader},
};
use serde_json::{Value, json};

const CODEC: Codec = Codec::Rest(Version::V1_0);

fn wire(value: &Value) -> Vec<u8> {
    value.to_string().replace('<', r"\ud83d").replace('>', r"\uDE00").into_bytes()
}

fn parts(texts: &[&str]) -> Value {
    texts.iter().map(|text| json!({"text": text})).collect()
}

fn chunk(id: &str, text: &str) -> Value {
    json!({"artifactUpdate": {"taskId": "t", "append": true, "artifact": {"artifactId": id, "parts": parts(&[text])}}})
}

fn with(mut chunk: Value, flag: &str, value: bool) -> Value {
    chunk["artifactUpdate"][flag] = value.into();
    chunk
}

fn message(text: &str) -> Value {
    json!({"message": {"messageId": "m", "role": "ROLE_AGENT", "parts": parts(&[text])}})
}

fn status(state: &str, text: &str) -> Value {
    json!({"statusUpdate": {"taskId": "t", "status": {"state": state, "message": message(text)["message"]}}})
}

fn done() -> Value {
    json!({"statusUpdate": {"taskId": "t", "status": {"state": "completed"}}})
}

fn task(state: &str, texts: &[&str]) -> Value {
    json!({"task": {"id": "t", "status": {"state": state}, "artifacts": [{"artifactId": "a", "parts": parts(texts)}]}})
}

/// The texts of its parts, with a bar between them.
fn texts(mut event: Event) -> String {
    let mut texts = Vec::new();
    event.for_each_part(&mut |part| texts.extend(part.as_text().map(str::to_owned)));
    texts.join("|")
}

fn streamed(events: &[Value]) -> Vec<String> {
    let mut reader = EventReader::new(CODEC, Bounds::default());
    let mut read = Vec::new();
    for event in events {
        let (before, event) = reader.read(&wire(event)).unwrap();
        read.extend(before);
        read.push(event);
    }
    read.extend(reader.finish());
    read.into_iter().map(texts).collect()
}

fn stored(json: &[u8]) -> Task {
    match CODEC.decode_response(Operation::GetTask, json, Bounds::default()).unwrap() {
        Response::Task(task) => task,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_character_that_is_split_between_events_arrives_whole_in_the_later_one() {
    let working = |text| status("working", text);
    let cases: [(&[Value], &[&str]); 9] = [
        (&[chunk("a", "ok <"), chunk("a", ">")], &["ok ", "😀"]),
        (&[chunk("a", "<"), chunk("a", "><"), chunk("a", ""), chunk("a", ">!")], &["", "😀", "", "😀!"]),
        (&[chunk("a", "1<"), working("note"), chunk("b", "2"), chunk("a", ">")], &["1", "note", "2", "😀"]),
        (&[chunk("a", "1<"), chunk("b", ">")], &["1", "😀"]),
        (&[working("ok <"), status("completed", ">")], &["ok ", "😀"]),
        (&[message("ok <"), message(">")], &["ok ", "😀"]),
        (&[task("working", &["ok <"]), chunk("a", ">")], &["ok ", "😀"]),
        (&[working("ok <"), working("ok 😀")], &["ok ", "ok 😀"]),
        (&[chunk("a", "ok <"), with(chunk("a", "new"), "append", false), done()], &["ok ", "new", ""]),
    ];
    for (events, expected) in cases {
        assert_eq!(streamed(events), expected);
    }
}

#[test]
fn a_half_that_is_never_completed_becomes_the_replacement_character() {
    let cases: [(&[Value], &[&str]); 7] = [
        (&[chunk("a", "> a<b")], &["� a�b"]),
        (&[chunk("a", "a<"), chunk("a", "b")], &["a", "�", "b"]),
        (&[chunk("a", "a<"), done()], &["a", "�", ""]),
        (&[with(chunk("a", "a<"), "lastChunk", true), done()], &["a�", ""]),
        (&[status("working", "a<"), status("completed", "b<")], &["a", "�", "b�"]),
        (&[message("a<")], &["a", "�"]),
        // The task goes on, and a later read has the rest.
        (&[chunk("a", "a<")], &["a"]),
    ];
    for (events, expected) in cases {
        assert_eq!(streamed(events), expected);
    }
}

#[test]
fn the_parts_of_a_stored_task_are_joined_and_a_later_read_only_adds_to_an_earlier_one() {
    let cases: [(_, &[&str], _); 4] = [
        ("working", &["ok <"], "ok "),
        ("working", &["ok <", ">"], "ok |😀"),
        ("completed", &["ok <", "", "><", ">"], "ok ||😀|😀"),
        ("completed", &["a<", "b<"], "a�|b�"),
    ];
    for (state, given, expected) in cases {
        assert_eq!(texts(Event::Task(stored(&wire(&task(state, given))))), expected);
    }
}

#[test]
fn only_lone_surrogates_are_touched() {
    let json = r#"{"id": "t", "status": {"state": "completed"}, "artifacts": [{"artifactId": "a", "name": "\ud83d",
        "parts": [{"text": "\\ud83d \ud83d\ude00 \ufffd"}, {"text": "\ude00"}]}]}"#;
    let task = stored(json.as_bytes());
    assert_eq!(task.artifacts.by_id("a").unwrap().name.as_deref(), Some("�"));
    assert_eq!(texts(Event::Task(task)), r"\ud83d 😀 �|�");
    assert!(CODEC.decode_event(br#"{"message": {"parts": [{"text": "\ud83d"#, Bounds::default()).is_err());
}
