use a2ax_client::Outcome;
use a2ax_fleet::{Approval, AuditEntry, Journal, Sent, SentFilter, Turn};
use a2ax_hub::HubClient;
use a2ax_proto::Part;
use serde::Serialize;
use serde_json::json;

use crate::{
    agents::{Directory, WayBack, ambient, label},
    args::{ApprovalsCommand, Connection},
    connect::Agent,
    failure::{Exit, Failure},
    follow::bounded,
    memory,
    output::{
        Live, Output,
        describe::{age, heading, shortener},
        excerpt, table,
    },
    team::{self, Stop},
};

const DEFAULT_ANSWER: &str = "approved";
/// A hub's id is `TASK.PAUSE`. Its start alone would also fit the task's next question, which nobody
/// has read, so a short id keeps this much of the pause's end.
const PAUSE_DIGITS: usize = 6;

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

pub async fn run(command: ApprovalsCommand, given: &Connection, output: &Output) -> Result<Exit, Failure> {
    let directory = Directory::load(given)?;
    if given.url.is_none() && given.endpoint.is_none() {
        return own(command, &directory, given, output).await;
    }
    let hub = HubClient::new(Agent::connect(&directory.addressed(given)?, output)?.client);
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
            return pick(open, reference);
        }
        // The ledger knows the agent by its address, and the hub by its name, so only the task's id is compared.
        let task = memory::find(&memory::journal().await?, Journal::LAST).await?;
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

async fn own(
    command: ApprovalsCommand,
    directory: &Directory,
    given: &Connection,
    output: &Output,
) -> Result<Exit, Failure> {
    let journal = memory::journal().await?;
    let fleet = team::fleet(&journal, &directory.settings.fill(given.clone()))?;
    let only = given.agent.as_ref().map(|reference| directory.check(reference)).transpose()?;
    let is_wanted = |key: &str| only.as_ref().is_none_or(|name| label(key) == *name);
    let open = async || {
        let open = fleet.approvals().list().await?.into_iter().filter(|approval| is_wanted(&approval.agent));
        Ok::<Vec<_>, Failure>(open.collect())
    };
    let meant = async |reference: &str| {
        let mut open = open().await?;
        if !is_last(reference) {
            return pick(open, reference);
        }
        let newest_first = journal.tasks(SentFilter::default()).await?;
        let Some(task) = newest_first.into_iter().find(|task| is_wanted(&task.agent)) else {
            return Err(not_open("no task has been sent from here"));
        };
        open.retain(|approval| approval.agent == task.agent);
        question_of(open, &task.id, output)
    };
    match command {
        ApprovalsCommand::List(freshness) => {
            let mut tasks = journal.tasks(SentFilter { unfinished: true, ..SentFilter::default() }).await?;
            tasks.retain(|task| is_wanted(&task.agent));
            // Flags for one agent must not reach them all, nor the address that its name once had.
            let common = Connection { timeout: given.timeout, retries: given.retries, ..Connection::default() };
            let named = given.agent.as_ref().and_then(|_| directory.addressed(given).and_then(|it| it.key()).ok());
            let connect =
                |key: &str| directory.remembered(key, if named.as_deref() == Some(key) { given } else { &common });
            let checked = memory::check(&mut tasks, &journal, freshness, connect).await;
            let unchecked = tasks.len() - checked.values().filter(|state| state.is_ok()).count();
            if unchecked > 0 && !freshness.offline {
                output
                    .note(&format!("{unchecked} of the unfinished tasks went unchecked; see `a2ax pending --refresh`"));
            }
            if ambient().is_some() && !output.is_json() {
                output.aside("this is for the tasks sent from here; for a hub's inbox, add -u URL");
            }
            let row = |approval: Approval| Row {
                approval: Approval { agent: label(&approval.agent), ..approval },
                caller: None,
                may_decide: true,
            };
            print_list(&Vec::from_iter(open().await?.into_iter().map(row)), output)
        }
        ApprovalsCommand::Audit { limit } => {
            let entries = fleet.approvals().audit(None, if only.is_some() { u32::MAX as usize } else { limit }).await?;
            let entries = entries.into_iter().filter(|entry| is_wanted(&entry.agent)).take(limit);
            print_audit(
                &Vec::from_iter(entries.map(|entry| AuditEntry { agent: label(&entry.agent), ..entry })),
                output,
            )
        }
        ApprovalsCommand::Deny { id, reason } => {
            let Approval { id, agent, task_id, .. } = meant(&id).await?;
            fleet.approvals().deny(&id, &memory::user(), &reason.join(" ")).await?;
            let way_back = directory.remembered(&agent, given).and_then(|target| WayBack::to(&target));
            let cancel = way_back.unwrap_or_default().command("cancel", task_id.as_deref().unwrap_or_default());
            let describe = || format!("denied; the task stays paused until you run: {cancel}\n");
            output.value(&json!({"id": id, "taskId": task_id, "state": "denied"}), describe).and(Ok(Exit::Done))
        }
        ApprovalsCommand::Approve { id, text, wait } => {
            let approval = meant(&id).await?;
            let target = memory::sender(&approval.agent, directory, given)?;
            if team::enlist(&fleet, &target, output)? != approval.agent {
                return Err(Failure::usage("the task was sent to another tenant or host", "leave those flags out"));
            }
            let agent = Agent::connect(&target, output)?;
            let approving =
                async { Ok(fleet.approvals().approve(&approval.id, &memory::user(), answer(&text)).await?) };
            let task = bounded(given.deadline, approving).await?;
            if !wait {
                output.outcome(&Outcome::Task(task.snapshot().task))?;
                if !output.is_json() && !task.state().is_terminal() {
                    output.aside(&format!("wait for it with: {}", agent.command("get --wait", &task.id())));
                }
                return Ok(Exit::Done);
            }
            let (stop, mut live) = (Stop::default(), Live::new(output, false));
            let turn = Turn::of(async { Ok(Sent::Task(task)) }, stop.at(given.deadline), |_| ()).await;
            let outcome = turn.result.map_err(|error| stop.explain(error))?;
            live.finish(&outcome)?;
            output.afterword(&outcome, &agent, false);
            Ok(outcome.task().map_or(Exit::Done, |task| Exit::of(task.status.state)))
        }
    }
}

fn answer(words: &[String]) -> String {
    if words.is_empty() { DEFAULT_ANSWER.into() } else { words.join(" ") }
}

fn is_short_for(reference: &str, id: &str) -> bool {
    match (id.rsplit_once('.'), reference.rsplit_once('.')) {
        (Some((task, pause)), Some((start, end))) => {
            task.starts_with(start) && end.len() >= PAUSE_DIGITS && pause.ends_with(end)
        }
        (Some(_), None) => false,
        (None, _) => !reference.is_empty() && id.starts_with(reference),
    }
}

/// The one open approval that has this id or short id.
fn pick(open: Vec<Approval>, reference: &str) -> Result<Approval, Failure> {
    let reference = reference.trim();
    let mut matches: Vec<_> = open.into_iter().filter(|one| is_short_for(reference, &one.id)).collect();
    if matches.iter().any(|one| one.id == reference) {
        matches.retain(|one| one.id == reference);
    }
    if matches.len() > 1 {
        let message = format!("{reference:?} is the start of {} approvals' ids", matches.len());
        return Err(Failure::new(Exit::Usage, "ambiguous", message, "give more of the id"));
    }
    matches
        .pop()
        .ok_or_else(|| not_open(&format!("no open approval has the id {reference:?}; it may have been decided")))
}

/// `last` is the task that was last sent from here, as in `task reply last`. It is never the newest
/// question, which may have come a moment ago from somebody else's task.
fn is_last(reference: &str) -> bool {
    reference.trim().eq_ignore_ascii_case(Journal::LAST)
}

fn question_of(open: Vec<Approval>, task_id: &str, output: &Output) -> Result<Approval, Failure> {
    let asked = open.into_iter().find(|approval| approval.task_id.as_deref() == Some(task_id));
    let asked = asked.ok_or_else(|| not_open("the task that was last sent from here has no open question"))?;
    if !output.is_json() {
        output.aside(&format!("the question: {}", asked.question));
    }
    Ok(asked)
}

fn not_open(message: &str) -> Failure {
    Failure::new(Exit::Error, "not_open", message, "`a2ax approvals list` shows what is open")
}

fn print_list(rows: &[Row], output: &Output) -> Result<Exit, Failure> {
    output.values(rows, || {
        let heading = (!rows.is_empty()).then(|| heading(&["ID", "AGENT", "NEEDS", "AGE", "QUESTION"]));
        let start = shortener(rows.iter().map(|row| &*row.approval.id));
        let short = |id: &str| match id.rsplit_once('.') {
            Some((task, pause)) => {
                let end = pause.get(pause.len().saturating_sub(PAUSE_DIGITS)..).unwrap_or(pause);
                format!("{}.{end}", &task[..start(id).len().min(task.len())])
            }
            None => start(id),
        };
        let lines = rows.iter().map(|row| {
            let Approval { agent, need, created_at, question, note, .. } = &row.approval;
            let agent = row.caller.as_ref().map_or(agent.clone(), |caller| format!("{agent} for {caller}"));
            let note = note.as_deref().or((!row.may_decide).then_some("only an operator may decide"));
            let note = note.map(|note| format!("({note})")).unwrap_or_default();
            // Nobody should approve what they have read only the start of.
            vec![short(&row.approval.id), agent, need.to_string(), age(*created_at), question.clone(), note]
        });
        table(heading.into_iter().chain(lines))
    })?;
    if rows.is_empty() && !output.is_json() {
        output.aside("nothing waits for a decision");
    }
    Ok(Exit::Done)
}

fn print_audit(entries: &[AuditEntry], output: &Output) -> Result<Exit, Failure> {
    let row = |entry: &AuditEntry| {
        let (by, detail) =
            (entry.by.clone().unwrap_or_default(), excerpt(entry.detail.as_deref().unwrap_or_default(), 60));
        vec![age(entry.at), entry.agent.clone(), entry.outcome.to_string(), by, excerpt(&entry.question, 60), detail]
    };
    let heading = heading(&["AGE", "AGENT", "OUTCOME", "BY", "QUESTION", "DETAIL"]);
    output.values(entries, || table([heading].into_iter().chain(entries.iter().map(row)))).and(Ok(Exit::Done))
}
