//! Cancels, denials and expiries end a task alike: the agent hears of it, and the audit has one verdict.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use a2ax_hub::{Hub, Member, Roster, Rules};
use a2ax_proto::{
    ErrorKind, ProtocolError, Request, Task, TaskState,
    approval::{AuditEntry, Verdict},
};
use a2ax_server::{Agent, AgentCard, AgentError, Builder, Call, CallFuture, Cancel, Layer, Limits, Next, Outcome, Run};
use a2ax_testkit::{Gate, Script};
use tokio::sync::mpsc;

use crate::rig::*;

/// Asks a question, and works without end on its answer. It reports each cancel, and answers it once
/// the gate is open.
struct Reserving {
    cancels: mpsc::UnboundedSender<Cancel>,
    gate: Gate,
    grants_cancels: bool,
}

impl Agent for Reserving {
    fn card(&self) -> AgentCard {
        a2ax_server::card("Reserving", "Holds a seat until its task ends")
    }

    async fn run(&self, run: Run) -> Result<Outcome, AgentError> {
        if run.is_follow_up() {
            run.stopped().await;
        }
        run.save("seat 12").await?;
        Ok(Outcome::ask("book it?"))
    }

    async fn cancel(&self, cancel: Cancel) -> Result<(), ProtocolError> {
        self.cancels.send(cancel).unwrap();
        self.gate.passed().await;
        if self.grants_cancels { Ok(()) } else { Err(ProtocolError::new(ErrorKind::TaskNotCancelable, "no")) }
    }
}

fn reserving(gate: &Gate) -> (Reserving, mpsc::UnboundedReceiver<Cancel>) {
    let (cancels, heard) = mpsc::unbounded_channel();
    (Reserving { cancels, gate: gate.clone(), grants_cancels: true }, heard)
}

async fn open_approval(rig: &Rig) -> String {
    rig.api("olga").approvals().await.unwrap().remove(0).approval.id
}

/// Oldest first.
async fn verdicts(rig: &Rig) -> Vec<Verdict> {
    let entries: Vec<AuditEntry> = rig.api("olga").audit(100).await.unwrap();
    entries.into_iter().rev().map(|entry| entry.outcome).collect()
}

async fn state_of(rig: &Rig, task: &Task) -> TaskState {
    rig.client("ana").get_task(&*task.id).await.unwrap().status.state
}

#[tokio::test(start_paused = true)]
async fn a_local_agent_is_told_of_a_denial_and_can_neither_delay_nor_refuse_it() {
    let gate = Gate::new();
    let (agent, mut heard) = reserving(&gate);
    let rig = Rig::of(Member::local(Reserving { grants_cancels: false, ..agent })).await;
    let task = rig.send("ana", "go").await;

    let denied = rig.api("olga").deny(&open_approval(&rig).await, "no").await.unwrap();

    assert_eq!(denied.status.state, TaskState::Canceled);
    let cancel = heard.recv().await.unwrap();
    assert_eq!(cancel.task.id, task.id);
    assert_eq!(&*cancel.caller.id, "ana");
    assert_eq!(cancel.checkpoint.unwrap().parse::<String>().unwrap(), "seat 12");
    assert!(!cancel.can_refuse);
    gate.open();
    assert_eq!(state_of(&rig, &task).await, TaskState::Canceled);
    assert_eq!(verdicts(&rig).await, [Verdict::Denied]);
}

#[tokio::test(start_paused = true)]
async fn a_local_agent_is_told_of_an_expiry() {
    let (agent, mut heard) = reserving(&Gate::new());
    let rules = Rules::default().expire_after(Duration::from_micros(1));
    let rig = Rig::of(Member::local(agent).approvals(rules)).await;
    let task = rig.send("ana", "go").await;

    assert_eq!(heard.recv().await.unwrap().task.id, task.id);
    assert_eq!(verdicts(&rig).await, [Verdict::Expired]);
}

#[tokio::test(start_paused = true)]
async fn two_cancels_at_once_leave_one_line_in_the_audit() {
    let gate = Gate::new();
    let (agent, mut heard) = reserving(&gate);
    let rig = Rig::of(Member::local(agent)).await;
    let task = rig.send("ana", "go").await;
    let ana = rig.client("ana");
    let grant_both = async {
        assert!(heard.recv().await.unwrap().can_refuse);
        heard.recv().await.unwrap();
        gate.open();
    };

    let (one, other, ()) = tokio::join!(ana.cancel_task(&*task.id), ana.cancel_task(&*task.id), grant_both);

    assert_eq!(one.unwrap().status.state, TaskState::Canceled);
    assert_eq!(other.unwrap().status.state, TaskState::Canceled);
    assert_eq!(verdicts(&rig).await, [Verdict::Withdrawn]);
}

#[tokio::test(start_paused = true)]
async fn a_cancel_that_loses_to_an_approval_ends_the_task_but_gives_no_second_verdict() {
    let gate = Gate::new();
    let (agent, mut heard) = reserving(&gate);
    let rig = Rig::of(Member::local(agent)).await;
    let task = rig.send("ana", "go").await;
    let ana = rig.client("ana");
    let approve_meanwhile = async {
        heard.recv().await.unwrap();
        rig.api("olga").approve(&open_approval(&rig).await, vec![]).await.unwrap();
        gate.open();
    };

    let (canceled, ()) = tokio::join!(ana.cancel_task(&*task.id), approve_meanwhile);

    assert_eq!(canceled.unwrap().status.state, TaskState::Canceled);
    assert_eq!(verdicts(&rig).await, [Verdict::Approved]);
}

#[tokio::test(start_paused = true)]
async fn a_cancel_that_the_agent_refuses_is_not_audited() {
    let gate = Gate::new();
    gate.open();
    let (agent, _heard) = reserving(&gate);
    let rig = Rig::of(Member::local(Reserving { grants_cancels: false, ..agent })).await;
    let task = rig.send("ana", "go").await;

    rig.client("ana").cancel_task(&*task.id).await.unwrap_err();

    assert_eq!(state_of(&rig, &task).await, TaskState::InputRequired);
    assert_eq!(verdicts(&rig).await, []);
}

#[tokio::test(start_paused = true)]
async fn a_relayed_wait_for_authorization_is_withdrawn_once_whoever_writes_its_end() {
    let agent = plain(Behaves(async |run: Run| {
        run.await_auth("sign in").await?;
        run.stopped().await;
        Ok(Outcome::done())
    }));
    let rig = Rig::of(upstream(&agent)).await;

    let by_caller = rig.send("ana", "go").await;
    rig.client("ana").cancel_task(&*by_caller.id).await.unwrap();
    assert_eq!(rig.hub.store().audit(None, 1).await.unwrap()[0].by.as_deref(), Some("ana"));
    assert_eq!(verdicts(&rig).await, [Verdict::Withdrawn]);

    let by_agent = rig.send("ana", "go").await;
    let theirs = agent.tasks().await.unwrap().into_iter().find(|task| task.status.state.is_paused()).unwrap();
    agent.client().cancel_task(theirs.id).await.unwrap();
    until(async || state_of(&rig, &by_agent).await == TaskState::Canceled).await;
    assert_eq!(verdicts(&rig).await, [Verdict::Withdrawn; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_context_that_an_operator_guards_goes_on_for_a_local_agent_only_after_a_completed_task() {
    let member = Member::local(Script::new().ask("sure?").chunk("done")).approvals(Rules::default().operator_only());
    let rig = Rig::of(member).await;
    let task = rig.send("ana", in_context("trip", "go")).await;

    let refused = rig.client("ana").send_message(in_context("trip", "yes")).await.unwrap_err();
    assert_eq!(refused.kind(), Some(ErrorKind::UnsupportedOperation));

    rig.api("olga").approve(&open_approval(&rig).await, vec![]).await.unwrap();
    assert_eq!(rig.settled(&task.id).await.answer(), "done");
    assert_eq!(rig.send("ana", in_context("trip", "again")).await.question().unwrap(), "sure?");
}

#[derive(Clone, Default)]
struct Operations(Arc<Mutex<Vec<String>>>);

impl Layer for Operations {
    fn call<'a>(&'a self, call: &'a mut Call, request: Request, next: Next<'a>) -> CallFuture<'a> {
        self.0.lock().unwrap().push(format!("{} {}", call.caller().principal().id, request.operation()));
        next.call(call, request)
    }
}

#[tokio::test(start_paused = true)]
async fn decisions_pass_the_servers_layers_and_do_not_use_up_the_owners_rate() {
    let seen = Operations::default();
    let limits = Limits { requests_per_second: Some(4), ..Limits::default() };
    let settings = |server: Builder| server.public_url(URL).limits(limits).layer(seen.clone());
    let roster = Roster::new(access()).agent("agent", Member::local(Script::new().ask("sure?")));
    let rig = Rig { hub: Hub::builder(roster).server(settings).start().await.unwrap() };
    let ana = rig.client("ana");
    for _ in 0..4 {
        ana.send_message("go").await.unwrap();
    }
    assert_eq!(ana.send_message("go").await.unwrap_err().kind(), Some(ErrorKind::RateLimited));
    seen.0.lock().unwrap().clear();

    rig.api("olga").approve(&open_approval(&rig).await, vec![]).await.unwrap();
    rig.api("olga").deny(&open_approval(&rig).await, "").await.unwrap();

    assert_eq!(*seen.0.lock().unwrap(), ["ana SendMessage", "ana CancelTask"]);
}
