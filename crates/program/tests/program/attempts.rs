//! A program that is started again goes on from its saved state, and no two answers are spliced.

use std::num::NonZeroU32;

use a2ax_proto::reading::LiveText;

use super::*;

fn attempting(script: &str, attempts: u32) -> Command {
    shell(script).attempts(NonZeroU32::new(attempts).unwrap())
}

/// The finished task, after checking that a live reader has come to the same.
async fn watched(agent: &Harness, message: impl Into<Message>) -> Task {
    let mut watch = agent.client().watch(message.into());
    let mut outcome = None;
    let mut live = LiveText::default();
    while let Some(event) = watch.next().await.unwrap() {
        live.advance(&event);
        a2ax_client::Outcome::fold(&mut outcome, event);
    }
    let seen = outcome.unwrap().task().unwrap().clone();
    let stored = agent.client().get_task(seen.id.clone()).await.unwrap();
    assert_eq!((seen.answer(), live.text().to_owned()), (stored.answer(), stored.answer()));
    stored
}

#[tokio::test]
async fn a_new_attempt_replaces_the_text_of_the_one_before() {
    let script = r#"printf 'attempt %s at ' "$A2A_ATTEMPT"; cat; [ "$A2A_ATTEMPT" = 2 ] || exit 75"#;
    let task = watched(&Harness::start(attempting(script, 3)).unwrap(), "it").await;
    assert_eq!(
        (task.status.state, &*task.answer(), task.artifacts.len()),
        (TaskState::Completed, "attempt 2 at it", 1)
    );
}

#[tokio::test]
async fn what_came_before_the_last_saved_state_stays_and_the_rest_is_taken_back() {
    let script = r#"read -r line; case "$line" in
        *'"state":null,"attempt":1'*) printf '%s\n' '{"text": "one "}' '{"data": 1, "state": "a"}' \
            '{"text": "lost "}' '{"data": "lost"}' '{"data": "lost", "name": "other"}'; exit 75;;
        *'"state":"a","attempt":2'*) echo '{"text": "lost too "}'; exit 75;;
        *'"state":"a","attempt":3'*) printf '%s\n' '{"text": "two"}' '{"data": 2}';;
    esac"#;
    let task = watched(&Harness::start(attempting(script, 3).mode(Mode::JsonLines)).unwrap(), "x").await;

    assert_eq!((task.status.state, &*task.answer()), (TaskState::Completed, "one two"));
    let parts = task.artifacts.iter().flat_map(|artifact| &artifact.parts);
    assert_eq!(Vec::from_iter(parts.filter_map(Part::as_data).map(Json::as_str)), ["1", "2"]);
}

#[tokio::test]
async fn each_message_has_its_own_attempts_and_the_output_of_earlier_turns_stays() {
    let script = r#"read -r line; case "$line" in
        *'"state":null'*) printf '%s\n' '{"state": 1}' '{"text": "before", "ask": "Go on?"}';;
        *'"attempt":1'*) echo '{"text": "lost"}'; exit 75;;
        *) echo '{"text": "after"}';;
    esac"#;
    let agent = Harness::start(attempting(script, 2).mode(Mode::JsonLines)).unwrap();
    let paused = send(&agent, "x").await;

    let task = send(&agent, Message { task_id: Some(paused.id), ..Message::user("yes") }).await;

    assert_eq!((task.status.state, &*task.answer()), (TaskState::Completed, "before\nafter"));
}

#[tokio::test]
async fn only_the_status_75_is_tried_again_and_only_as_often_as_allowed() {
    for (status, attempts, last) in [(75, 1, "1"), (75, 2, "2"), (3, 2, "1")] {
        let task = run(attempting(&format!("printf $A2A_ATTEMPT; exit {status}"), attempts), "x").await;
        assert_eq!((task.status.state, &*task.answer()), (TaskState::Failed, last));
        assert_eq!(task.reason().unwrap(), format!("the program failed (exit status: {status})"));
    }
    let gives_up = attempting(r#"echo "{\"fail\": \"no $A2A_ATTEMPT\"}"; exit 75"#, 2).mode(Mode::JsonLines);
    assert_eq!(run(gives_up, "x").await.reason().unwrap(), "no 1");
}

#[tokio::test]
async fn the_state_of_a_question_that_was_never_asked_is_not_kept() {
    let script = r#"read -r line; case "$line" in
        *'"state":null'*) echo '{"state": 1, "ask": "Go on?"}'; [ "$A2A_ATTEMPT" = 2 ] || exit 75;;
        *) echo '{"text": "went on"}';;
    esac"#;
    let agent = Harness::start(attempting(script, 2).mode(Mode::JsonLines)).unwrap();

    let paused = send(&agent, "x").await;

    assert_eq!(paused.status.state, TaskState::InputRequired);
    assert_eq!(send(&agent, Message { task_id: Some(paused.id), ..Message::user("yes") }).await.answer(), "went on");
}

#[tokio::test]
async fn a_client_that_adds_up_every_chunk_gets_only_the_last_attempt() {
    let script = r#"printf 'attempt %s' "$A2A_ATTEMPT"; [ "$A2A_ATTEMPT" = 2 ] || exit 75"#;
    let agent = Harness::start(attempting(script, 2)).unwrap();
    let message = Message { message_id: "c849023e1043495d989b7f6f3d21e2b7".into(), ..Message::user("x") };
    let mut like_ag2 = a2ax_proto::SendMessage::from(message);
    like_ag2.configuration.accepted_output_modes = vec!["text/plain".into()];

    let mut watch = agent.client().watch(like_ag2);
    let mut added = String::new();
    while let Some(event) = watch.next().await.unwrap() {
        if let Event::Artifact(chunk) = event {
            added += &chunk.artifact.text();
        }
    }

    assert_eq!(added, "attempt 2");
}
