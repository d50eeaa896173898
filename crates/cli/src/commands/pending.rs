//! `a2ax pending`: lists the tasks that were sent from here.

use a2ax_config::{agent_label, ledger};
use a2ax_fleet::{SentFilter, SentTask};
use serde::Serialize;

use crate::{
    args::Pending,
    failure::{Exit, Failure},
    output::{
        Output,
        describe::{age, table_if_any},
    },
    way_back::WayBack,
};

#[derive(Serialize)]
struct Row {
    #[serde(flatten)]
    task: SentTask,
    /// Whether the state is known to be the present one.
    current: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

pub async fn run(given: Pending, output: &Output) -> Result<Exit, Failure> {
    let catalog = given.common.catalog()?;
    let journal = ledger::open().await?;
    for reference in &given.forget {
        journal.forget(&ledger::find_task(&journal, reference).await?).await?;
    }
    if let Some(age) = given.prune {
        let pruned = ledger::prune(age).await?;
        output.aside(&format!("pruned finished tasks: {}, audit entries: {}", pruned.tasks, pruned.audit_entries));
    }
    let mut tasks = journal.tasks(SentFilter { unfinished: !given.all, ..SentFilter::default() }).await?;
    let target_of = |key: &str| catalog.remembered(key);
    let mut checks = ledger::check_tasks(&mut tasks, &journal, given.freshness.into(), target_of).await;

    let mut rows = Vec::new();
    let mut ended = Vec::new();
    for (index, task) in tasks.into_iter().enumerate() {
        let agent = agent_label(&task.agent);
        if task.state.is_terminal() && !given.all {
            let way_back = target_of(&task.agent).ok().and_then(|target| WayBack::to(&target).ok());
            let see = way_back.map(|way_back| format!("; see: {}", way_back.command("get", &task.id)));
            ended.push(format!("ended since: {agent}, {}{}", task.state, see.unwrap_or_default()));
            continue;
        }
        let check = checks.remove(&index);
        let current = task.state.is_terminal() || matches!(check, Some(Ok(_)));
        let error = check.and_then(Result::err).map(|error| error.to_string());
        rows.push(Row { task: SentTask { agent, ..task }, current, error });
    }
    let ids = rows.iter().map(|row| &*row.task.id);
    let known = if output.is_json() || given.all {
        ids.map(str::to_owned).collect()
    } else {
        ledger::similar_ids(&journal, ids).await?
    };
    output.values(&rows, || describe(&rows, ledger::shortener(known.iter().map(String::as_str))))?;
    for news in ended {
        output.remark(&news);
    }
    if rows.is_empty() {
        output.remark("nothing is pending");
    } else if rows.iter().any(|row| !row.current) {
        output.remark("? marks a state as it was last seen; --refresh checks them all, and --forget ID drops one");
    }
    Ok(Exit::Done)
}

fn describe(rows: &[Row], short: impl Fn(&str) -> String) -> String {
    let lines = rows.iter().map(|Row { task, current, error }| {
        let state = format!("{}{}", task.state, if *current { "" } else { "?" });
        let error = error.as_ref().map(|error| format!("({error})")).unwrap_or_default();
        vec![short(&task.id), task.agent.clone(), state, age(task.sent_at), task.preview.clone(), error]
    });
    table_if_any(&["ID", "AGENT", "STATE", "AGE", "MESSAGE"], lines.collect())
}
