//! Decisions on tool calls take effect at the agent, or are refused.

use a2ax_client::{Interceptor, Next};
use a2ax_fleet::{ApprovalState, Decision, Error, Thread};
use a2ax_proto::{
    Context, Message, Part, Reply, Request, Response, TaskState,
    approval::{CannotDecide, PAUSE_KEY},
};
use a2ax_server::{Agent, AgentCard, AgentError, Outcome, Run};
use a2ax_testkit::Fault;
use futures_util::future::BoxFuture;
use serde_json::json;

use crate::{approvals::undeduplicated, *};

#[tokio::test(start_paused = true)]
async fn each_decision_takes_effect_and_is_audited_with_its_call() {
    let edit = Decision::Approve { arguments: [("call-1".into(), json!({"to": "test"}).into())].into() };
    let edited = r#"approved by ada: with changed arguments: {"call-1":{"to":"test"}}"#;
    for (decision, answer, audited) in [
        (Decision::approve(), DEPLOYED, "approved by ada: "),
        (Decision::allow("yes"), DEPLOYED, "approved by ada: yes"),
        (edit, r#"ran deploy with {"to":"test"}"#, edited),
        (Decision::deny("not today"), "declined", "denied by ada: not today"),
        (Decision::allow("no"), "declined", "denied by ada: no"),
    ] {
        let agent = deployer().in_process().unwrap();
        let fleet = fleet(&agent);
        start(&fleet).await;
        let asked = prompt(&fleet).await;

        let task = fleet.approvals().decide(&asked.id, "ada", decision).await.unwrap();

        assert_eq!(task.result().await.unwrap().answer(), answer);
        assert_eq!(audit(&fleet).await, [audited]);
        assert_eq!(fleet.approvals().audit(None, 1).await.unwrap()[0].calls[0].name, "deploy");
        let sent = agent.calls().iter().rev().find_map(|call| call.request.message().cloned()).unwrap();
        assert_eq!(sent.metadata.parse::<String>(PAUSE_KEY).unwrap(), asked.pause.token().unwrap());
    }
}

#[tokio::test(start_paused = true)]
async fn a_denied_call_is_declined_and_the_conversation_goes_on() {
    let agent = deployer().in_process().unwrap();
    let fleet = fleet(&agent);
    let task = start(&fleet).await;

    fleet.approvals().deny(&prompt(&fleet).await.id, "ada", "no").await.unwrap();

    let ended = task.result().await.unwrap();
    assert_eq!(ended.answer(), "declined");
    let thread = fleet.journal().thread("a", agent.client()).await.unwrap();
    assert_eq!(thread, Thread { task_id: None, context_id: Some(ended.context_id) });
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_decides_nothing_is_refused_and_leaves_no_trace() {
    let agent = deployer().in_process().unwrap();
    let fleet = fleet(&agent);
    let task = start(&fleet).await;
    let asked = prompt(&fleet).await;

    assert!(matches!(task.respond("No: this is fraud").await, Err(Error::CannotDecide(CannotDecide::NotADecision))));
    assert!(matches!(task.decide(Decision::Pay).await, Err(Error::WrongKind)));

    assert_eq!(fleet.approvals().list().await.unwrap(), [asked]);
    assert_eq!(audit(&fleet).await, [""; 0]);
    assert_eq!(agent.messages_received(), 1);
}

#[tokio::test(start_paused = true)]
async fn of_an_approval_and_a_denial_at_once_one_counts() {
    let (agent, builder) = undeduplicated(deployer());
    let ledger = std::sync::Arc::new(a2ax_fleet::MemoryLedger::default());
    let [one, other] =
        [builder, crate::builder(&agent)].map(|builder| builder.shared_ledger(ledger.clone()).build().unwrap());
    let task = start(&one).await;
    let id = prompt(&one).await.id;

    let inboxes = [one.approvals(), other.approvals()];
    let (approved, denied) =
        tokio::join!(inboxes[0].decide(&id, "ada", Decision::approve()), inboxes[1].deny(&id, "bob", "no"));

    let (answer, audited) = match (approved, denied) {
        (Ok(_), Err(Error::NotOpen)) => (DEPLOYED, "approved by ada: "),
        (Err(Error::NotOpen), Ok(())) => ("declined", "denied by bob: no"),
        neither => panic!("{neither:?}"),
    };
    assert_eq!(task.result().await.unwrap().answer(), answer);
    assert_eq!(audit(&one).await, [audited]);
    assert_eq!(agent.messages_received(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_policy_s_decision_is_tried_until_it_lands() {
    for (decision, answer) in [(Decision::approve(), DEPLOYED), (Decision::deny("no"), "declined")] {
        let (agent, builder) = undeduplicated(deployer());
        let fleet = builder.policy(move |_| std::future::ready(decision.clone())).build().unwrap();
        let id = agent.client().send("go").await.unwrap().task().unwrap().id.clone();
        agent.inject(Fault::status(http::StatusCode::TOO_MANY_REQUESTS).on([Operation::SendStreamingMessage]).times(3));

        let ended = fleet.task("a", &id).await.unwrap().settled().await.unwrap();

        assert_eq!(ended.answer(), answer);
        assert_eq!(agent.messages_received(), 2);
        let audit = audit(&fleet).await;
        assert_eq!(audit.iter().filter(|line| line.starts_with("resume-failed")).count(), 3);
        assert!(audit.last().unwrap().starts_with("auto-"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_policy_s_answer_is_not_tried_on_the_next_question() {
    let (agent, builder) = undeduplicated(Script::new().ask("tea?").ask("wipe the disk?"));
    let policy = async |asked: Approval| if asked.question == "tea?" { Decision::allow("yes") } else { Decision::Ask };
    let fleet = builder.policy(policy).build().unwrap();
    let id = agent.client().send("go").await.unwrap().task().unwrap().id.clone();
    agent.inject(Fault::unreachable().on([Operation::SendStreamingMessage]));
    let _watched = fleet.task("a", &id).await.unwrap();

    agent.client().send(Message { task_id: Some(id), ..Message::user("from elsewhere") }).await.unwrap();
    pass(600).await;

    assert_eq!(prompt(&fleet).await.question, "wipe the disk?");
    assert_eq!(agent.messages_received(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_policy_s_decision_that_cannot_be_said_is_left_to_a_person() {
    let agent = deployer().in_process().unwrap();
    let fleet = builder(&agent).policy(async |_| Decision::allow("eu-north")).build().unwrap();

    assert_eq!(start(&fleet).await.settled().await.unwrap().status.state, TaskState::InputRequired);

    let asked = prompt(&fleet).await;
    assert_eq!(asked.state, ApprovalState::Pending);
    assert!(asked.note.unwrap().starts_with("the policy's decision was not sent"));
    assert_eq!(audit(&fleet).await, [""; 0]);
}

/// Asks in an artifact as LangGraph does, and answers with the data of the reply.
struct AsksInAnArtifact;

impl Agent for AsksInAnArtifact {
    fn card(&self) -> AgentCard {
        a2ax_server::card("graph", "Interrupts")
    }

    async fn run(&self, run: Run) -> Result<Outcome, AgentError> {
        if let Some(resume) = run.message().parts[0].as_data() {
            return Ok(Outcome::answer(resume.to_string()));
        }
        let value = json!({"action_requests": [{"name": "deploy", "args": {"to": "prod"}}]});
        let parts = vec![Part::data(json!({"id": "i1", "value": value}))];
        run.artifact("Interrupt").finish_with(parts).await?;
        Ok(Outcome::ask(Message::new(a2ax_proto::Role::Agent, [])))
    }
}

#[tokio::test(start_paused = true)]
async fn a_question_in_an_artifact_is_shown_and_answered_in_its_terms() {
    let agent = Harness::start(AsksInAnArtifact).unwrap();
    let fleet = fleet(&agent);
    let task = start(&fleet).await;
    assert_eq!(prompt(&fleet).await.question, r#"Run deploy with {"to":"prod"}?"#);

    task.respond("yes").await.unwrap();

    assert_eq!(task.result().await.unwrap().answer(), r#"{"resume":{"decisions":[{"type":"approve"}]}}"#);
}

/// Reads tasks as langgraph-api 0.16 gives them: without artifacts, and without a status message.
struct ReadsLackTheQuestion;

impl Interceptor for ReadsLackTheQuestion {
    fn intercept<'a>(
        &'a self,
        context: Context,
        request: Request,
        next: &'a Next,
    ) -> BoxFuture<'a, Result<Reply<a2ax_client::Error>, a2ax_client::Error>> {
        Box::pin(async move {
            if matches!(request, Request::SubscribeToTask(_)) {
                return Err(a2ax_client::Error::Setting("it has no subscriptions".into()));
            }
            let mut reply = next.call(context, request).await?;
            if let Reply::Single(Response::Task(task)) = &mut reply
                && task.status.state.is_paused()
            {
                task.artifacts = Default::default();
                task.status.message = None;
            }
            Ok(reply)
        })
    }
}

#[tokio::test(start_paused = true)]
async fn a_question_that_only_the_stream_had_is_decided_from_the_ledger() {
    let agent = Harness::start(AsksInAnArtifact).unwrap();
    let ledger = std::sync::Arc::new(a2ax_fleet::MemoryLedger::default());
    let process = || {
        let client = agent.client_builder().interceptor(ReadsLackTheQuestion);
        Fleet::builder().client("a", client).shared_ledger(ledger.clone()).build().unwrap()
    };
    let first = process();
    start(&first).await;
    let asked = prompt(&first).await;
    drop(first);

    let task = process().approvals().decide(&asked.id, "ada", Decision::approve()).await.unwrap();

    assert_eq!(task.result().await.unwrap().answer(), r#"{"resume":{"decisions":[{"type":"approve"}]}}"#);
}
