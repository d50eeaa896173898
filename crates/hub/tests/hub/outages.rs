//! What a caller can tell from a hub's 503.

use a2ax_client::Error;
use a2ax_proto::{Binding, ErrorKind, Operation, ProtocolError, Version};
use a2ax_server::Outcome;
use a2ax_testkit::Fault;

use crate::rig::*;

const WAYS: [(Binding, Version); 5] = [
    (Binding::JsonRpc, Version::V1_0),
    (Binding::Rest, Version::V1_0),
    (Binding::Grpc, Version::V1_0),
    (Binding::JsonRpc, Version::V0_3),
    (Binding::Rest, Version::V0_3),
];

async fn errors_on_every_binding(rig: &Rig) -> Vec<Error> {
    let mut errors = Vec::new();
    for (binding, version) in WAYS {
        let client = rig.builder("ana", "/agents/agent").binding(binding).version(version).build().unwrap();
        errors.push(client.send("hi").await.unwrap_err());
    }
    errors
}

#[tokio::test(start_paused = true)]
async fn a_caller_learns_that_nothing_ran_if_the_agent_is_down_even_through_two_hubs() {
    let agent = mock();
    let inner = Rig::of(upstream(&agent)).await;
    let outer = Rig::of(through(inner.builder("ana", "/agents/agent"))).await;
    agent.inject(Fault::unreachable().always());
    for rig in [&inner, &outer] {
        for error in errors_on_every_binding(rig).await {
            assert_eq!(error.kind(), Some(ErrorKind::Unavailable), "{error}");
            assert!(!error.may_have_run(), "{error}");
            assert_eq!(error.to_string().matches("nothing ran").count(), 1, "{error}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_failed_while_its_task_was_being_read_is_known_not_to_have_run() {
    let agent = mock();
    let rig = Rig::of(upstream(&agent)).await;
    let paused = rig.send("ana", "ask").await;
    agent.inject(Fault::lose_reply().on([Operation::GetTask]).always());

    let error = rig.client("ana").send(answer(&paused, "yes")).await.unwrap_err();
    assert!(!error.may_have_run(), "{error}");
    assert_eq!(received(&agent).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn any_other_503_leaves_the_caller_in_doubt() {
    let refuses =
        Behaves(async |_| Ok(Outcome::refuse(ProtocolError::new(ErrorKind::Unavailable, "the store failed"))));
    let rig = Rig::of(a2ax_hub::Member::local(refuses)).await;
    for error in errors_on_every_binding(&rig).await {
        assert!(matches!(error, Error::OutcomeUnknown { .. }), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_hub_in_doubt_does_not_say_that_nothing_ran() {
    // This agent ignores repeats, so the hub sends again, and those tries find it down.
    let agent = a2ax_testkit::Harness::start(a2ax_testkit::Mock::default()).unwrap();
    let rig = Rig::of(upstream(&agent)).await;
    agent.inject(Fault::lose_reply().on_streams()).inject(Fault::unreachable().always());
    let reason = rig.send("ana", "count").await.reason().unwrap();
    assert!(reason.contains("cannot know") && !reason.contains("nothing ran"), "{reason}");
}
