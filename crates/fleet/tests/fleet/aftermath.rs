//! What follows a decision that was not sent, did not arrive or was ignored.

use std::sync::Arc;

use a2ax_fleet::{ApprovalState, Decision, Ledger, MemoryLedger, Question, ledger::Swap};
use a2ax_proto::{Message, Part, Role, Task, TaskState, Timestamp, approval::IGNORED_DECISION};
use a2ax_server::{Agent, AgentCard, AgentError, Outcome, Run};
use a2ax_testkit::Fault;
use serde_json::json;

use crate::{approvals::undeduplicated, *};

/// Answers `go` with an author's own interrupt, as strands-agents 1.72 does.
struct Interrupts;

impl Agent for Interrupts {
    fn card(&self) -> AgentCard {
        a2ax_server::card("strands", "Interrupts")
    }

    async fn run(&self, run: Run) -> Result<Outcome, AgentError> {
        if run.text() != "go" {
            return Ok(Outcome::answer("went on"));
        }
        let interrupt = json!({"interruptId": "v1:tool_call:c:1", "name": "go-ahead", "reason": "Sure?"});
        Ok(Outcome::ask(Message::new(Role::Agent, [Part::data(json!({"interrupts": [interrupt]}))])))
    }
}

/// Sends a message in a context, and gives the context that it went to.
async fn context_after(fleet: &Fleet, context_id: &str) -> String {
    let message = Message { context_id: Some(context_id.into()), ..Message::user("next") };
    fleet.send("a", message).await.unwrap().task().unwrap().result().await.unwrap().context_id
}

async fn denied(fleet: &Fleet) -> (TaskHandle, Task) {
    let handle = start(fleet).await;
    let task = handle.settled().await.unwrap();
    fleet.approvals().deny(&prompt(fleet).await.id, "ada", "no").await.unwrap();
    (handle, task)
}

#[tokio::test(start_paused = true)]
async fn after_an_interrupt_is_denied_its_conversation_moves_to_one_new_context_even_after_a_cancel() {
    let agent = Harness::start(Interrupts).unwrap();
    let fleet = fleet(&agent);
    let (handle, task) = denied(&fleet).await;

    let successor = fleet.journal().thread("a", agent.client()).await.unwrap().context_id.unwrap();

    assert_ne!(successor, task.context_id);
    assert_eq!(context_after(&fleet, &task.context_id).await, successor);
    handle.cancel().await.unwrap();
    assert_eq!(context_after(&fleet, &task.context_id).await, successor);
}

#[tokio::test(start_paused = true)]
async fn a_second_denial_in_the_old_context_keeps_the_new_one() {
    let agent = Harness::start(Interrupts).unwrap();
    let fleet = fleet(&agent);
    let context_id = start(&fleet).await.settled().await.unwrap().context_id;
    let second = Message { context_id: Some(context_id.clone()), ..Message::user("go") };
    fleet.send("a", second).await.unwrap().task().unwrap().settled().await.unwrap();

    let mut successors = Vec::new();
    for approval in fleet.approvals().list().await.unwrap() {
        fleet.approvals().deny(&approval.id, "ada", "no").await.unwrap();
        successors.push(context_after(&fleet, &context_id).await);
    }

    assert!(matches!(&successors[..], [first, second] if first == second && *first != context_id), "{successors:?}");
}

#[tokio::test(start_paused = true)]
async fn the_conversation_stays_if_the_denied_interrupt_is_answered_after_all() {
    let agent = Harness::start(Interrupts).unwrap();
    let fleet = fleet(&agent);
    let (handle, task) = denied(&fleet).await;

    handle.respond(Message::user(Part::data(json!(false)))).await.unwrap();

    assert_eq!(context_after(&fleet, &task.context_id).await, task.context_id);
}

/// Changes the open record, as if another release or clock had written it.
async fn rewrite(fleet: &Fleet, change: impl FnOnce(&mut Approval)) -> Approval {
    let mut record = prompt(fleet).await;
    let expected = Some((record.id.clone(), record.revision));
    change(&mut record);
    let task_id = record.task_id.clone().unwrap();
    let swap = Swap { agent: "a".into(), task_id, expected, next: Some(record.clone()), audit: Vec::new() };
    assert!(fleet.ledger().swap(swap).await.unwrap());
    record
}

#[tokio::test(start_paused = true)]
async fn an_approval_of_the_first_release_is_denied_as_its_task_s_question_is() {
    for (script, state, messages) in
        [(deployer(), TaskState::Completed, 2), (Script::needs_input(), TaskState::InputRequired, 1)]
    {
        let agent = script.in_process().unwrap();
        let fleet = fleet(&agent);
        let task = start(&fleet).await;
        let old = rewrite(&fleet, |record| record.asked = Question::default()).await;

        fleet.approvals().deny(&old.id, "ada", "no").await.unwrap();

        assert_eq!((task.settled().await.unwrap().status.state, agent.messages_received()), (state, messages));
        assert_eq!(audit(&fleet).await, ["denied by ada: no"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_question_is_answered_although_the_agent_s_clock_has_gone_back() {
    let agent = deployer().in_process().unwrap();
    let fleet = fleet(&agent);
    let mut task = start(&fleet).await.settled().await.unwrap();
    task.status.timestamp = Some(Timestamp::now() + Duration::from_secs(3600));
    rewrite(&fleet, |record| record.pause = a2ax_fleet::Pause::of(&task)).await;

    let journal = fleet.journal();
    let answer = journal.prepare_answer("a", &task.id, None, Decision::approve(), "ada", agent.client()).await;

    assert_eq!(agent.client().send(answer.unwrap().unwrap()).await.unwrap().answer(), DEPLOYED);
}

#[tokio::test(start_paused = true)]
async fn a_policy_s_answer_that_did_not_arrive_is_tried_again_after_a_restart_and_a_person_s_is_not() {
    for is_automatic in [true, false] {
        let (agent, first) = undeduplicated(deployer());
        let ledger = Arc::new(MemoryLedger::default());
        let at_first = if is_automatic { Decision::approve() } else { Decision::Ask };
        let before =
            first.shared_ledger(ledger.clone()).policy(move |_| std::future::ready(at_first.clone())).build().unwrap();
        let id = agent.client().send("go").await.unwrap().task().unwrap().id.clone();
        agent.inject(Fault::status(http::StatusCode::TOO_MANY_REQUESTS).on([Operation::SendStreamingMessage]).always());
        let task = before.task("a", &id).await.unwrap();
        if !is_automatic {
            task.decide(Decision::deny("no")).await.unwrap_err();
        }
        drop((before, task));
        // The old fleet's actor must be gone before the agent is back.
        pass(1).await;
        assert_eq!(ledger.open_approvals().await.unwrap()[0].state, ApprovalState::Pending);
        agent.heal();

        let after = builder(&agent).shared_ledger(ledger).policy(async |_| Decision::approve()).build().unwrap();
        after.recover().await.unwrap();
        pass(600).await;

        assert_eq!(agent.messages_received(), if is_automatic { 2 } else { 1 });
        assert_eq!(after.approvals().list().await.unwrap().is_empty(), is_automatic);
    }
}

/// Asks as @google/adk 2.0.0 does, and completes without the call whatever it is told.
struct Ignores;

impl Agent for Ignores {
    fn card(&self) -> AgentCard {
        a2ax_server::card("adk", "Ignores decisions")
    }

    async fn run(&self, run: Run) -> Result<Outcome, AgentError> {
        if run.is_follow_up() {
            return Ok(Outcome::answer("all done"));
        }
        let asked = json!({"originalFunctionCall": {"id": "call-1", "name": "deploy", "args": {}}});
        let mut part = Part::data(json!({"id": "adk-1", "name": "adk_request_confirmation", "args": asked}));
        part.metadata.insert("adk_type", "function_call");
        run.artifact("event").finish(part.clone()).await?;
        Ok(Outcome::ask(Message::new(Role::Agent, [part])))
    }
}

#[tokio::test(start_paused = true)]
async fn the_audit_says_once_that_an_agent_ignored_a_decision() {
    let agent = Harness::start(Ignores).unwrap();
    let fleet = fleet(&agent);
    start(&fleet).await;

    let task = fleet.approvals().decide(&prompt(&fleet).await.id, "ada", Decision::approve()).await.unwrap();
    let ended = task.result().await.unwrap();

    let expected = ["approved by ada: ".to_owned(), format!("resume-failed by -: {IGNORED_DECISION}")];
    assert_eq!(audit(&fleet).await, expected);
    fleet.journal().saw("a", &ended).await.unwrap();
    assert_eq!(audit(&fleet).await, expected);
}
