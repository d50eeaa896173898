//! Any stream, an event a line, has a reading, and a decision on its question means the same when a hub passes it on.
#![no_main]

use std::hint::black_box;

use a2ax_proto::{
    Event, Message, Role, Task, Version,
    approval::{Decision, DecisionKind, Question, ignored_calls},
    codec::{Bounds, Codec, EventReader},
    plain_text,
    reading::{Growth, LiveText, Reading, TokenMeter},
};

fn events_in(input: &[u8]) -> Vec<Event> {
    let mut reader = EventReader::new(Codec::Rest(Version::V1_0), Bounds::default());
    let mut events = Vec::new();
    for line in input.split(|byte| *byte == b'\n') {
        if let Ok((before, event)) = reader.read(line) {
            events.extend(before);
            events.push(event);
        }
    }
    events.extend(reader.finish());
    events
}

fn live_text_takes_nothing_back_unannounced(mut live: LiveText, events: &[Event]) {
    for event in events {
        let shown = live.text().to_owned();
        if live.advance(event) == Growth::Continued {
            assert!(live.text().starts_with(&shown), "{shown:?} became {:?}", live.text());
        }
    }
}

fn count_tokens(events: &[Event]) {
    let mut meter = TokenMeter::default();
    for event in events {
        match event {
            Event::Message(message) => meter.read_message(message),
            Event::Status(update) => meter.read_status(update),
            Event::Artifact(chunk) => meter.read_chunk(chunk),
            Event::Task(_) => meter.begin_turn(),
        }
        black_box((meter.total(), event.progress()));
    }
}

fn read(task: &Task) {
    let reading = Reading::of(task);
    black_box((reading.answer(), reading.live_text(), reading.progress(), reading.thoughts(), reading.reason()));
    black_box((reading.not_understood(), reading.data_beside_text(), reading.files(), ignored_calls(task)));
    for part in reading.said().flat_map(|message| &message.parts) {
        black_box(part.tool_uses());
    }
}

fn can_be_shown(question: &Question) {
    assert!(!question.to_string().trim().is_empty());
    let shown = plain_text::question(question);
    assert!(!shown.contains(plain_text::is_unsafe_on_screen), "{shown:?}");
    let call_lines = shown.lines().filter(|line| line.starts_with("  call"));
    assert_eq!(call_lines.count(), question.calls.len(), "a line passes for a call in {shown:?}");
    black_box((question.all_text(), question.without_files(), question.is_interrupt()));
}

fn means_the_same_through_a_hub(question: &Question, decision: Decision) {
    let Ok(first) = question.resolve(decision) else { return };
    let Some(message) = first.message else { return };
    black_box(question.as_edited_by(&message));
    let again = question.resolve(Decision::Allow(message.clone())).expect("a hub takes what a client sends");
    assert_eq!(again.kind == DecisionKind::Denied, first.kind == DecisionKind::Denied);
    assert_eq!(again.message, Some(message));
}

fn decide(question: &Question, answers: &[Message]) {
    // A ledger keeps the question as JSON until somebody decides.
    let kept = serde_json::to_string(question).expect("a question is JSON");
    let question: Question = serde_json::from_str(&kept).expect("a stored question reads back");
    let edit = question.calls.first().map(|call| (call.id.clone(), serde_json::json!({"edited": true}).into()));
    let decisions = [Decision::approve(), Decision::Approve { arguments: edit.into_iter().collect() }];
    let in_words = [Decision::deny("not today"), Decision::allow("yes"), Decision::allow("no")];
    for decision in decisions.into_iter().chain(in_words).chain(answers.iter().cloned().map(Decision::Allow)) {
        means_the_same_through_a_hub(&question, decision);
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let events = events_in(input);
    live_text_takes_nothing_back_unannounced(LiveText::default(), &events);
    live_text_takes_nothing_back_unannounced(LiveText::eager(), &events);
    count_tokens(&events);

    // A task takes only the events that have its id.
    let id = events.iter().find_map(Event::task_id).unwrap_or_default().to_owned();
    let mut task = Task { id, ..Task::default() };
    let mut answers = Vec::new();
    for event in events {
        match event {
            Event::Message(message) if message.role == Role::User => answers.push(message),
            event => drop(task.apply(event)),
        }
    }
    read(&task);
    let question = Question::of(&task);
    assert_eq!(question.is_some(), task.status.state.is_paused());
    if let Some(question) = question {
        can_be_shown(&question);
        decide(&question, &answers);
    }
});
