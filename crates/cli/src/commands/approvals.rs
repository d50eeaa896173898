//! `a2ax approvals`: lists and decides the questions of tasks sent from here, or those in a hub's inbox.

use a2ax_client::Outcome;
use a2ax_config::{AgentCatalog, Freshness, agent_label, ledger};
use a2ax_fleet::{Approval, AuditEntry, Journal, Sent, SentFilter, Turn};
use a2ax_hub::HubClient;
use a2ax_proto::Part;
use serde::Serialize;
use serde_json::json;

use crate::{
    args::{ApprovalsCommand, ConnectionFlags},
    connect::Agent,
    failure::{Exit, Failure},
    fleet,
    interrupt::{Stop, bounded},
    output::{
        Live, Output, Show,
        describe::{age, heading, shortener, table_if_any},
    },
    screen::{excerpt, table},
    way_back::WayBack,
};

const DEFAULT_ANSWER: &str = "approved";

/// An approval as it is printed. Only a hub knows of callers.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    #[serde(flatten)]
    approval: Approval,
    #[serde(skip_serializing_if = "Option::is_none")]
    caller: Option<String>,
    may_decide: bool,
}

pub async fn run(command: ApprovalsCommand, given: &ConnectionFlags, output: &Output) -> Result<Exit, Failure> {
    let catalog = given.catalog()?;
    if catalog.overrides.address.is_none() {
        return sent_from_here(command, &catalog, given, output).await;
    }
    let hub = HubClient::new(Agent::connect(&catalog.addressed()?, given.deadline, output)?.client);
    bounded(given.deadline, at_hub(command, &hub, output)).await.map_err(|failure| match &*failure.code {
        "method_not_found" => {
            Failure { hint: "-u is a hub's own URL here; `approvals list` shows its open ids".into(), ..failure }
        }
        _ => failure,
    })
}

async fn at_hub(command: ApprovalsCommand, hub: &HubClient, output: &Output) -> Result<Exit, Failure> {
    let open = async || {
        let rows = hub.approvals().await?.into_iter().map(|prompt| Row {
            approval: prompt.approval,
            caller: Some(prompt.caller),
            may_decide: prompt.may_decide,
        });
        Ok::<Vec<_>, Failure>(rows.collect())
    };
    let meant = async |reference: &str| {
        let open = open().await?.into_iter().map(|row| row.approval).collect();
        if !is_last(reference) {
            return Ok(ledger::find_approval(open, reference)?);
        }
        // The ledger knows the agent by its address, and the hub by its name, so only the task's id is compared.
        let task = ledger::find_task(&ledger::open().await?, Journal::LAST).await?;
        question_of(open, &task.id, output)
    };
    let task = match command {
        ApprovalsCommand::List(_) => return print_list(&open().await?, output),
        ApprovalsCommand::Audit { limit } => return print_audit(&hub.audit(limit).await?, output),
        ApprovalsCommand::Approve { wait: true, .. } => {
            return Err(Failure::usage("--wait is for tasks that were sent from here", "leave it out with a hub"));
        }
        ApprovalsCommand::Approve { id, text, .. } => {
            hub.approve(&meant(&id).await?.id, vec![Part::text(answer(&text))]).await?
        }
        ApprovalsCommand::Deny { id, reason } => hub.deny(&meant(&id).await?.id, &reason.join(" ")).await?,
    };
    output.outcome(&Outcome::Task(task)).and(Ok(Exit::Done))
}

async fn sent_from_here(
    command: ApprovalsCommand,
    catalog: &AgentCatalog,
    given: &ConnectionFlags,
    output: &Output,
) -> Result<Exit, Failure> {
    let fleet = fleet::open(catalog).await?;
    let journal = fleet.journal();
    let named = catalog.overrides.agent.as_ref().map(|reference| catalog.target(reference)?.key()).transpose()?;
    let only = named.as_deref().map(agent_label);
    let is_wanted = |key: &str| only.as_ref().is_none_or(|name| agent_label(key) == *name);
    let open = async || {
        let open = fleet.approvals().list().await?.into_iter().filter(|approval| is_wanted(&approval.agent));
        Ok::<Vec<_>, Failure>(open.collect())
    };
    let meant = async |reference: &str| {
        let mut open = open().await?;
        if !is_last(reference) {
            return Ok(ledger::find_approval(open, reference)?);
        }
        let newest_first = journal.tasks(SentFilter::default()).await?;
        let Some(task) = newest_first.into_iter().find(|task| is_wanted(&task.agent)) else {
            return Err(Failure::not_open("no task has been sent from here"));
        };
        open.retain(|approval| approval.agent == task.agent);
        question_of(open, &task.id, output)
    };
    match command {
        ApprovalsCommand::List(freshness) => {
            let mut tasks = journal.tasks(SentFilter { unfinished: true, ..SentFilter::default() }).await?;
            tasks.retain(|task| is_wanted(&task.agent));
            // The flags for one agent must not reach the others, nor an address that its name once had.
            let mut for_others = catalog.clone();
            for_others.overrides = catalog.overrides.for_any_agent();
            let target_of =
                |key: &str| if named.as_deref() == Some(key) { catalog } else { &for_others }.remembered(key);
            let checks = ledger::check_tasks(&mut tasks, &journal, freshness.into(), target_of).await;
            let unchecked = tasks.len() - checks.values().filter(|state| state.is_ok()).count();
            if unchecked > 0 && Freshness::from(freshness) != Freshness::Offline {
                let note = format!("{unchecked} of the unfinished tasks went unchecked; see `a2ax pending --refresh`");
                output.note(&note);
            }
            if catalog.overrides.default_address.is_some() {
                output.remark("this is for the tasks sent from here; for a hub's inbox, add -u URL");
            }
            let row = |approval: Approval| Row {
                approval: Approval { agent: agent_label(&approval.agent), ..approval },
                caller: None,
                may_decide: true,
            };
            print_list(&Vec::from_iter(open().await?.into_iter().map(row)), output)
        }
        ApprovalsCommand::Audit { limit } => {
            let entries = fleet.approvals().audit(None, if only.is_some() { u32::MAX as usize } else { limit }).await?;
            let entries = entries.into_iter().filter(|entry| is_wanted(&entry.agent)).take(limit);
            let entries = entries.map(|entry| AuditEntry { agent: agent_label(&entry.agent), ..entry });
            print_audit(&Vec::from_iter(entries), output)
        }
        ApprovalsCommand::Deny { id, reason } => {
            let Approval { id, agent, task_id, .. } = meant(&id).await?;
            fleet.approvals().deny(&id, &ledger::user_name(), &reason.join(" ")).await?;
            let way_back = catalog.remembered(&agent).ok().and_then(|target| WayBack::to(&target).ok());
            let cancel = way_back.unwrap_or_default().command("cancel", task_id.as_deref().unwrap_or_default());
            let describe = || format!("denied; the task stays paused until you run: {cancel}\n");
            output.value(&json!({"id": id, "taskId": task_id, "state": "denied"}), describe).and(Ok(Exit::Done))
        }
        ApprovalsCommand::Approve { id, text, wait } => {
            let approval = meant(&id).await?;
            let target = catalog.owner_of_task(&approval.agent)?;
            if fleet::add(&fleet, &target, output)? != approval.agent {
                return Err(Failure::usage("the task was sent to another tenant or host", "leave those flags out"));
            }
            let way_back = WayBack::to(&target)?;
            let approving =
                async { Ok(fleet.approvals().approve(&approval.id, &ledger::user_name(), answer(&text)).await?) };
            let task = bounded(given.deadline, approving).await?;
            if !wait {
                output.outcome(&Outcome::Task(task.snapshot().task))?;
                if !task.state().is_terminal() {
                    output.remark(&format!("wait for it with: {}", way_back.command("get --wait", &task.id())));
                }
                return Ok(Exit::Done);
            }
            let stop = Stop::default();
            let mut live = Live::new(output, Show::Outcome);
            let turn = Turn::of(async { Ok(Sent::Task(task)) }, stop.at(given.deadline), |_| ()).await;
            let outcome = turn.result.map_err(|error| stop.explain(error))?;
            live.finish(&outcome)?;
            output.afterword(&outcome, &way_back);
            Ok(Exit::of_outcome(&outcome))
        }
    }
}

fn answer(words: &[String]) -> String {
    if words.is_empty() { DEFAULT_ANSWER.into() } else { words.join(" ") }
}

/// `last` is the task that was last sent from here, as in `task reply last`. It is never the newest
/// question, which may have come a moment ago from somebody else's task.
fn is_last(reference: &str) -> bool {
    reference.trim().eq_ignore_ascii_case(Journal::LAST)
}

fn question_of(open: Vec<Approval>, task_id: &str, output: &Output) -> Result<Approval, Failure> {
    let asked = open.into_iter().find(|approval| approval.task_id.as_deref() == Some(task_id));
    let asked = asked.ok_or_else(|| Failure::not_open("the task that was last sent from here has no open question"))?;
    output.remark(&format!("the question: {}", asked.question));
    Ok(asked)
}

fn print_list(rows: &[Row], output: &Output) -> Result<Exit, Failure> {
    output.values(rows, || {
        let start = shortener(rows.iter().map(|row| &*row.approval.id));
        let short = |id: &str| ledger::short_approval_id(id, &start(id));
        let lines = rows.iter().map(|row| {
            let Approval { agent, need, created_at, question, note, .. } = &row.approval;
            let agent = row.caller.as_ref().map_or(agent.clone(), |caller| format!("{agent} for {caller}"));
            let note = note.as_deref().or((!row.may_decide).then_some("only an operator may decide"));
            let note = note.map(|note| format!("({note})")).unwrap_or_default();
            // The question is never cut, so that nobody approves what they have not read.
            vec![short(&row.approval.id), agent, need.to_string(), age(*created_at), question.clone(), note]
        });
        table_if_any(&["ID", "AGENT", "NEEDS", "AGE", "QUESTION"], lines.collect())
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
    output.values(entries, || table([heading].into_iter().chain(entries.iter().map(row)))).and(Ok(Exit::Done))
}
