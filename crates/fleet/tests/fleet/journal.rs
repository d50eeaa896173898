//! Deciding without a fleet, as a command does.

use std::sync::Arc;

use a2ax_fleet::{ApprovalState, Decision, Error, Journal, MemoryLedger, Pause};
use a2ax_proto::{Message, Task};
use a2ax_testkit::{Fault, Gate};

use crate::*;

struct Command {
    agent: Harness,
    journal: Journal,
    paused: Task,
}

impl Command {
    async fn start(script: Script) -> Self {
        let agent = script.in_process().unwrap();
        let journal = Journal::new(Arc::new(MemoryLedger::default()));
        let mut command = Self { agent, journal, paused: Task::default() };
        command.paused = command.send(Message::user("go")).await.unwrap();
        command
    }

    async fn prepare(&self, shown: Option<&Pause>, decision: Decision) -> Result<Option<Message>, Error> {
        self.journal.prepare_answer("a", &self.paused.id, shown, decision, "ada", self.agent.client()).await
    }

    async fn send(&self, message: Message) -> Result<Task, a2ax_client::Error> {
        let outcome = self.agent.client().send(message.clone()).await?;
        let task = outcome.task().unwrap().clone();
        self.journal.sent("a", &message, &outcome.into(), "ada").await.unwrap();
        self.journal.saw_after_turn("a", &task).await.unwrap();
        Ok(task)
    }

    async fn audit(&self) -> Vec<String> {
        audit(&Fleet::builder().shared_ledger(self.journal.ledger()).build().unwrap()).await
    }
}

#[tokio::test(start_paused = true)]
async fn of_two_decisions_the_first_is_sent_and_audited_once() {
    let command = Command::start(deployer()).await;

    let denial = command.prepare(None, Decision::deny("not today")).await.unwrap().unwrap();
    assert!(matches!(command.prepare(None, Decision::approve()).await, Err(Error::NotOpen)));

    assert_eq!(command.send(denial).await.unwrap().answer(), "declined");
    assert_eq!(command.audit().await, ["denied by ada: not today"]);
}

#[tokio::test(start_paused = true)]
async fn a_pause_that_was_read_before_the_task_ended_opens_no_approval() {
    let command = Command::start(deployer()).await;
    let approval = command.prepare(None, Decision::approve()).await.unwrap().unwrap();
    assert!(command.send(approval).await.unwrap().status.state.is_terminal());

    command.journal.saw("a", &command.paused).await.unwrap();

    assert_eq!(command.journal.ledger().open_approvals().await.unwrap(), []);
}

#[tokio::test(start_paused = true)]
async fn an_answer_does_not_go_to_a_question_that_came_after_the_one_shown() {
    let command = Command::start(Script::new().ask("tea?").ask("wipe the disk?")).await;
    let tea = Pause::of(&command.paused);
    let first = command.prepare(Some(&tea), Decision::allow("yes")).await.unwrap().unwrap();
    command.send(first).await.unwrap();

    assert!(matches!(command.prepare(Some(&tea), Decision::allow("yes")).await, Err(Error::NotOpen)));
    assert_eq!(command.audit().await, ["answered by ada: yes"]);
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_comes_during_the_turn_of_another_is_refused() {
    let command = Command::start(Script::new().ask("tea?").wait(&Gate::new()).ask("wipe the disk?")).await;
    let first = command.prepare(None, Decision::allow("yes")).await.unwrap().unwrap();
    let started = command.agent.client().start(first.clone()).await.unwrap();
    command.journal.sent("a", &first, &started.into(), "ada").await.unwrap();

    assert!(matches!(command.prepare(None, Decision::allow("yes")).await, Err(Error::NotOpen)));
}

#[tokio::test(start_paused = true)]
async fn a_denial_of_a_plain_question_sends_nothing_and_the_next_message_goes_to_the_conversation() {
    let command = Command::start(Script::needs_input()).await;

    assert_eq!(command.prepare(None, Decision::deny("no")).await.unwrap(), None);

    assert_eq!(command.audit().await, ["denied by ada: no"]);
    let thread = command.journal.thread("a", command.agent.client()).await.unwrap();
    assert_eq!(thread.task_id, None);
    assert_eq!(thread.context_id, Some(command.paused.context_id));
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_did_not_arrive_opens_its_question_again() {
    let command = Command::start(deployer()).await;
    let approval = command.prepare(None, Decision::approve()).await.unwrap().unwrap();
    command.agent.inject(Fault::unreachable().always());
    let cause = command.send(approval.clone()).await.unwrap_err();
    command.agent.heal();

    command.journal.answer_failed("a", &approval, &cause).await.unwrap();

    assert_eq!(command.journal.ledger().open_approvals().await.unwrap()[0].state, ApprovalState::Pending);
    assert!(command.audit().await[1].starts_with("resume-failed"));
    let again = command.prepare(None, Decision::approve()).await.unwrap().unwrap();
    assert_eq!(command.send(again).await.unwrap().answer(), DEPLOYED);
}
