//! `a2ax approvals`: lists and decides the questions of tasks sent from here, or those in a hub's inbox.

use a2ax_client::{Limits, Outcome};
use a2ax_config::{
    AgentCatalog, Freshness, Target, agent_label,
    ledger::{self, LocalInbox},
};
use a2ax_fleet::{Approval, ApprovalState, AuditEntry, Decision, Journal, Sent, TaskHandle, Turn};
use a2ax_hub::HubClient;
use a2ax_proto::{Task, approval::Abilities, plain_text, reading::Framework};
use serde::Serialize;
use serde_json::json;

use crate::{
    args::{ApprovalsCommand, Approve, ConnectionFlags, DecisionFlags, Draft},
    compose,
    connect::Agent,
    failure::{Exit, Failure},
    fleet,
    follow::Follow,
    interrupt::{Stop, bounded},
    output::{
        Live, Output, Show,
        describe::{age, heading, table_if_any},
    },
    screen::{excerpt, table, with_details},
    way_back::WayBack,
};

/// An approval as it is printed. Only a hub knows of callers.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    #[serde(flatten)]
    approval: Approval,
    #[serde(skip_serializing_if = "Option::is_none")]
    caller: Option<String>,
    may_decide: bool,
    abilities: Abilities,
}

pub async fn run(command: ApprovalsCommand, given: &ConnectionFlags, output: &Output) -> Result<Exit, Failure> {
    let catalog = given.catalog()?;
    if catalog.overrides.address.is_none() {
        return sent_from_here(command, &catalog, given, output).await;
    }
    bounded(given.deadline, at_hub(command, &catalog.addressed()?, output)).await.map_err(|failure| {
        match &*failure.code {
            "task_not_found" => Failure::not_open(failure.message),
            "method_not_found" => {
                Failure { hint: "-u is a hub's own URL here; `approvals list` shows its open ids".into(), ..failure }
            }
            _ => failure,
        }
    })
}

async fn at_hub(command: ApprovalsCommand, target: &Target, output: &Output) -> Result<Exit, Failure> {
    let hub = HubClient::new(Agent::connect(target, None, output)?.client);
    let open = async || {
        let rows = hub.approvals().await?.into_iter().map(|prompt| Row {
            abilities: prompt.abilities,
            approval: prompt.approval,
            caller: Some(prompt.caller),
            may_decide: prompt.may_decide,
        });
        Ok::<Vec<_>, Failure>(rows.collect())
    };
    let meant = async |reference: &str| {
        let open = open().await?.into_iter().map(|row| row.approval).collect();
        if !is_last(reference) {
            return with_id(open, reference, output);
        }
        // The ledger knows the agent by its address, and the hub by its name, so only the task's id is compared.
        let task = ledger::find_task(&ledger::open().await?, Journal::LAST).await?;
        question_of(open, &task.id, output)
    };
    match command {
        ApprovalsCommand::List(_) => print_list(&open().await?, output),
        ApprovalsCommand::Audit { limit } => print_audit(&hub.audit(limit).await?, output),
        ApprovalsCommand::Approve(Approve { wait: true, .. }) => {
            Err(Failure::usage("--wait is for tasks that were sent from here", "leave it out with a hub"))
        }
        ApprovalsCommand::Approve(given) => {
            let approval = meant(&given.id).await?;
            let decision = decision(given, &approval, target.config.limits())?;
            // The hub would refuse it too, but with a hint about parameters.
            approval.asked.resolve(decision.clone()).map_err(a2ax_fleet::Error::from)?;
            output.outcome(&Outcome::Task(hub.decide(&approval.id, decision).await?)).and(Ok(Exit::Done))
        }
        ApprovalsCommand::Deny { id, reason } => {
            let approval = meant(&id).await?;
            let task = hub.deny(&approval.id, &reason.join(" ")).await?;
            show_after_denial(task, &target.behind_hub(&approval.agent), output).await.and(Ok(Exit::Done))
        }
    }
}

/// Shows how a hub's task goes on, as far as these credentials may read it.
async fn show_after_denial(task: Task, target: &Target, output: &Output) -> Result<(), Failure> {
    if task.status.state.is_terminal() {
        return output.outcome(&Outcome::Task(task));
    }
    let agent = &Agent::connect(target, None, output)?;
    if agent.client.get_task(task.id.clone()).await.is_err() {
        output.remark("the agent has the denial; the task's caller and the dashboard see how it goes on");
        return output.outcome(&Outcome::Task(task));
    }
    let follow = Follow { agent, output, sent: None, show: Show::Outcome, history_length: None, save_in: None };
    follow.run(agent.config.watch_options().task(&agent.client, task.id.clone()), Some(&task.id)).await.map(drop)
}

async fn sent_from_here(
    command: ApprovalsCommand,
    catalog: &AgentCatalog,
    given: &ConnectionFlags,
    output: &Output,
) -> Result<Exit, Failure> {
    let fleet = fleet::open(catalog).await?;
    let inbox = LocalInbox::new(&fleet, catalog)?;
    let meant = async |reference: &str| {
        let mut open = inbox.open().await?;
        if !is_last(reference) {
            return with_id(open, reference, output);
        }
        let task = inbox.last_task().await?.ok_or_else(|| Failure::not_open("no task has been sent from here"))?;
        open.retain(|approval| approval.agent == task.agent);
        question_of(open, &task.id, output)
    };
    let decide = async |approval: &Approval, decision| {
        let target = catalog.owner_of_task(&approval.agent)?;
        if fleet::add(&fleet, &target, output)? != approval.agent {
            return Err(Failure::usage("the task was sent to another tenant or host", "leave those flags out"));
        }
        let way_back = WayBack::to(&target)?;
        let deciding = async { Ok(fleet.approvals().decide(&approval.id, &ledger::user_name(), decision).await?) };
        Ok((bounded(given.deadline, deciding).await?, way_back))
    };
    match command {
        ApprovalsCommand::List(freshness) => {
            let unchecked = inbox.refresh(freshness.into()).await?;
            if unchecked > 0 && Freshness::from(freshness) != Freshness::Offline {
                let note = format!("{unchecked} of the unfinished tasks went unchecked; see `a2ax pending --refresh`");
                output.note(&note);
            }
            if catalog.overrides.default_address.is_some() {
                output.remark("this is for the tasks sent from here; for a hub's inbox, add -u URL");
            }
            let row = |approval: Approval| Row {
                abilities: approval.asked.abilities(),
                approval: Approval { agent: agent_label(&approval.agent), ..approval },
                caller: None,
                may_decide: true,
            };
            print_list(&Vec::from_iter(inbox.open().await?.into_iter().map(row)), output)
        }
        ApprovalsCommand::Audit { limit } => print_audit(&inbox.audit(limit).await?, output),
        ApprovalsCommand::Deny { id, reason } => {
            let approval = meant(&id).await?;
            if approval.may_be_declined() {
                let (task, way_back) = decide(&approval, Decision::deny(reason.join(" "))).await?;
                if task.approval().is_none_or(|record| record.state != ApprovalState::Denied) {
                    return wait(task, &way_back, given, output).await.and(Ok(Exit::Done));
                }
            } else {
                fleet.approvals().deny(&approval.id, &ledger::user_name(), &reason.join(" ")).await?;
            }
            let Approval { id, agent, task_id, .. } = approval;
            let way_back = catalog.remembered(&agent).ok().and_then(|target| WayBack::to(&target).ok());
            let said = way_back.unwrap_or_default().after_unsent_denial(task_id.as_deref().unwrap_or_default());
            let denied = json!({"id": id, "taskId": task_id, "state": "denied"});
            output.value(&denied, || format!("{said}\n")).and(Ok(Exit::Done))
        }
        ApprovalsCommand::Approve(approve) => {
            let approval = meant(&approve.id).await?;
            let waits = approve.wait;
            let limits = catalog.owner_of_task(&approval.agent)?.config.limits();
            let (task, way_back) = decide(&approval, decision(approve, &approval, limits)?).await?;
            if waits {
                return wait(task, &way_back, given, output).await;
            }
            // Mastra 1.85 aborts a run whose stream closes, as it would if this command ended now. Only the end of
            // the turn shows whether ADK for TypeScript 2.0 has ignored the decision.
            let framework = fleet.client(&approval.agent)?.card().await.ok().and_then(|card| Framework::of_card(&card));
            if framework.is_some_and(|known| known.aborts_with_its_stream() || known == Framework::AdkTypeScript) {
                return wait(task, &way_back, given, output).await.and(Ok(Exit::Done));
            }
            output.outcome(&Outcome::Task(task.snapshot().task))?;
            if !task.state().is_terminal() {
                output.remark(&format!("wait for it with: {}", way_back.command("get --wait", &task.id())));
            }
            Ok(Exit::Done)
        }
    }
}

/// An answer if one is given, and otherwise an approval.
fn decision(given: Approve, approval: &Approval, limits: Limits) -> Result<Decision, Failure> {
    let Approve { text, files, data, arguments, .. } = given;
    let mut draft = Draft { text, files, data, ..Draft::default() };
    draft.decision = DecisionFlags { approve: !draft.has_content(), arguments, deny: None };
    let answer = compose::message(&draft, None, limits)?.message;
    Ok(compose::choice(&draft.decision, limits)?.decision(&approval.asked, answer)?)
}

async fn wait(task: TaskHandle, way_back: &WayBack, given: &ConnectionFlags, output: &Output) -> Result<Exit, Failure> {
    let stop = Stop::default();
    let mut live = Live::new(output, Show::Outcome);
    let turn = Turn::of(async { Ok(Sent::Task(task)) }, stop.at(given.deadline), |_| ()).await;
    let outcome = turn.result.map_err(|error| stop.explain(error))?;
    live.finish(&outcome)?;
    output.afterword(&outcome, way_back);
    Ok(Exit::of_outcome(&outcome))
}

fn with_id(open: Vec<Approval>, reference: &str, output: &Output) -> Result<Approval, Failure> {
    let approval = ledger::find_approval(open, reference)?;
    output.deciding(&approval.asked);
    Ok(approval)
}

/// `last` is the task that was last sent from here, as in `task reply last`. It is never the newest
/// question, which may have come a moment ago from somebody else's task.
fn is_last(reference: &str) -> bool {
    reference.trim().eq_ignore_ascii_case(Journal::LAST)
}

fn question_of(open: Vec<Approval>, task_id: &str, output: &Output) -> Result<Approval, Failure> {
    let asked = open.into_iter().find(|approval| approval.task_id.as_deref() == Some(task_id));
    let asked = asked.ok_or_else(|| Failure::not_open("the task that was last sent from here has no open question"))?;
    let mut question = asked.asked.clone();
    question.text = words(&asked);
    output.remark(&format!("the question: {}", plain_text::question(&question)));
    Ok(asked)
}

/// The question without its calls and its data, which get lines of their own.
fn words(approval: &Approval) -> String {
    if plain_text::has_more_than_words(&approval.asked) { &approval.asked.text } else { &approval.question }.clone()
}

fn print_list(rows: &[Row], output: &Output) -> Result<Exit, Failure> {
    output.values(rows, || {
        let start = ledger::shortener(rows.iter().map(|row| &*row.approval.id));
        let short = |id: &str| ledger::short_approval_id(id, &start(id));
        let lines = rows.iter().map(|row| {
            let Approval { agent, need, created_at, note, .. } = &row.approval;
            let agent = row.caller.as_ref().map_or(agent.clone(), |caller| format!("{agent} for {caller}"));
            let note = note.as_deref().or((!row.may_decide).then_some("only an operator may decide"));
            let note = note.map(|note| format!("({note})")).unwrap_or_default();
            // The question is never cut, so that nobody approves what they have not read.
            vec![short(&row.approval.id), agent, need.to_string(), age(*created_at), words(&row.approval), note]
        });
        let table = table_if_any(&["ID", "AGENT", "NEEDS", "AGE", "QUESTION"], lines.collect());
        with_details(&table, rows.iter().map(|row| plain_text::details(&row.approval.asked)))
    })?;
    if rows.is_empty() {
        output.remark("nothing waits for a decision");
    }
    Ok(Exit::Done)
}

fn print_audit(entries: &[AuditEntry], output: &Output) -> Result<Exit, Failure> {
    let row = |entry: &AuditEntry| {
        let by = entry.by.clone().unwrap_or_default();
        let detail = excerpt(entry.detail.as_deref().unwrap_or_default(), 60);
        vec![age(entry.at), entry.agent.clone(), entry.outcome.to_string(), by, excerpt(&entry.question, 60), detail]
    };
    let heading = heading(&["AGE", "AGENT", "OUTCOME", "BY", "QUESTION", "DETAIL"]);
    let table = || table([heading].into_iter().chain(entries.iter().map(row)));
    let calls = entries.iter().map(|entry| plain_text::calls(&entry.calls));
    output.values(entries, || with_details(&table(), calls)).and(Ok(Exit::Done))
}
