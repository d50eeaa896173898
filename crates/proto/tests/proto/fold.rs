use a2ax_proto::*;
use proptest::prelude::*;
use serde_json::json;

use crate::read;

fn task() -> Task {
    Task { id: "t".into(), status: TaskState::Working.into(), ..Task::default() }
}

fn chunk(artifact: &str, text: &str, append: bool) -> Event {
    let artifact = Artifact::new(artifact, [text.into()]);
    Event::Artifact(ArtifactUpdate { task_id: "t".into(), artifact, append, ..Default::default() })
}

fn status(state: TaskState, note: Option<&str>) -> Event {
    let status = TaskStatus { message: note.map(Message::agent), ..state.into() };
    Event::Status(StatusUpdate { task_id: "t".into(), status, ..Default::default() })
}

fn folded(events: impl IntoIterator<Item = Event>) -> Task {
    let mut task = task();
    for event in events {
        task.apply(event).unwrap();
    }
    task
}

#[test]
fn a_chunk_without_append_replaces() {
    assert_eq!(
        folded([chunk("a", "red", false), chunk("a", "green", true), chunk("a", "blue", false)]).answer(),
        "blue"
    );
}

#[test]
fn a_bare_final_status_keeps_the_answer() {
    assert_eq!(folded([chunk("a", "7", false), status(TaskState::Completed, None)]).answer(), "7");
}

#[test]
fn a_paused_task_has_a_question_and_the_text_so_far() {
    let task = folded([chunk("a", "so far", false), status(TaskState::InputRequired, Some("which size?"))]);
    assert_eq!((task.answer(), task.question()), ("so far".into(), Some("which size?".into())));
}

#[test]
fn notes_questions_and_reasons_are_not_answers() {
    for state in [TaskState::Working, TaskState::InputRequired, TaskState::Failed] {
        assert_eq!(folded([status(state, Some("words"))]).answer(), "");
    }
    assert_eq!(folded([status(TaskState::Completed, Some("words"))]).answer(), "words");
    assert_eq!(folded([status(TaskState::Failed, Some("words"))]).reason().unwrap(), "words");
    assert_eq!(
        folded([status(TaskState::Working, Some("thinking")), status(TaskState::Canceled, None)]).reason(),
        None
    );
}

#[test]
fn the_answer_may_sit_in_the_history_but_is_never_the_prompt() {
    let (prompt, reply) =
        (json!({"role": "user", "parts": [{"text": "2+2?"}]}), json!({"role": "agent", "parts": [{"text": "4"}]}));
    let answer =
        |history| read::<Task>(json!({"id": "t", "status": {"state": "completed"}, "history": history})).answer();
    assert_eq!(answer(json!([prompt, reply])), "4");
    assert_eq!(answer(json!([reply, prompt])), "");
}

#[test]
fn data_is_the_answer_when_there_is_no_text() {
    let task: Task = read(json!({"id": "t", "artifacts": [{"parts": [{"raw": "AA=="}, {"data": {"n": 1}}]}]}));
    assert_eq!(task.answer(), r#"{"n":1}"#);
}

#[test]
fn the_history_holds_each_message_once_in_order() {
    let mut task = folded([status(TaskState::InputRequired, Some("which?"))]);
    task.history.extend(task.status.message.clone());
    for event in [
        Event::Message(Message::user("large")),
        status(TaskState::Working, Some("ok")),
        status(TaskState::Completed, None),
    ] {
        task.apply(event).unwrap();
    }
    assert_eq!(task.history.iter().map(Message::text).collect::<Vec<_>>(), ["which?", "large", "ok"]);
}

#[test]
fn a_rejected_event_changes_nothing() {
    let mut finished = folded([status(TaskState::Canceled, None)]);
    let before = finished.clone();
    assert_eq!(finished.apply(chunk("a", "late", false)), Err(Rejected::Finished));
    assert_eq!(finished, before);
    assert_eq!(Task { id: "other".into(), ..task() }.apply(chunk("a", "x", false)), Err(Rejected::OtherTask));
}

proptest! {
    #![proptest_config(crate::seeded())]

    /// Twenty ids take the artifacts past the point where they are indexed.
    #[test]
    fn the_fold_agrees_with_a_list_of_strings(
        chunks in prop::collection::vec((0..20_u8, "[a-z]{1,3}", prop::bool::weighted(0.8)), 0..80),
        stored_after in any::<prop::sample::Index>(),
    ) {
        let mut expected: Vec<(u8, String)> = Vec::new();
        let mut task = task();
        for (at, (id, text, append)) in chunks.iter().enumerate() {
            match expected.iter_mut().find(|(known, _)| known == id) {
                Some((_, so_far)) if *append => so_far.push_str(text),
                Some((_, so_far)) => so_far.clone_from(text),
                None => expected.push((*id, text.clone())),
            }
            task.apply(chunk(&id.to_string(), text, *append)).unwrap();
            if at == stored_after.index(chunks.len()) {
                task = serde_json::from_str(&serde_json::to_string(&task).unwrap()).unwrap();
            }
        }
        prop_assert_eq!(task.answer(), expected.into_iter().map(|(_, text)| text).collect::<Vec<_>>().join("\n"));
    }
}

#[test]
fn a_progress_note_does_not_hide_the_data_that_followed() {
    let artifact = Artifact::new("a", [Part::data(json!({"rate": 2.5}))]);
    let data = Event::Artifact(ArtifactUpdate { artifact, ..Default::default() });
    let task = folded([status(TaskState::Working, Some("Looking…")), data, status(TaskState::Completed, None)]);
    assert_eq!(task.answer(), r#"{"rate":2.5}"#);
}
