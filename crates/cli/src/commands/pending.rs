use a2ax_fleet::{SentFilter, SentTask};
use serde::Serialize;

use crate::{
    agents::{Directory, WayBack, label},
    args::Pending,
    failure::{Exit, Failure},
    memory,
    output::{
        Output,
        describe::{age, heading, shortener},
        table,
    },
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
    let connection = given.shared.connection();
    let (directory, journal) = (Directory::load(&connection)?, memory::journal().await?);
    for reference in &given.forget {
        journal.forget(&memory::find(&journal, reference).await?).await?;
    }
    let mut tasks = journal.tasks(SentFilter { unfinished: !given.all, ..SentFilter::default() }).await?;
    let connect = |key: &str| directory.remembered(key, &connection);
    let mut checked = memory::check(&mut tasks, &journal, given.freshness, connect).await;
    let ended = tasks.iter().filter(|task| task.state.is_terminal() && !given.all).map(|task| {
        let way = connect(&task.agent).and_then(|target| WayBack::to(&target));
        let way = way.map(|way| format!("; see: {}", way.command("get", &task.id)));
        format!("ended since: {}, {}{}", label(&task.agent), task.state, way.unwrap_or_default())
    });
    let ended: Vec<_> = ended.collect();
    let rows = tasks.into_iter().enumerate().map(|(at, task)| {
        let checked = checked.remove(&at);
        Row {
            current: task.state.is_terminal() || matches!(checked, Some(Ok(_))),
            error: checked.and_then(Result::err).map(|failure| failure.message),
            task: SentTask { agent: label(&task.agent), ..task },
        }
    });
    let rows: Vec<_> = rows.filter(|row| given.all || !row.task.state.is_terminal()).collect();
    let known = if output.is_json() { Vec::new() } else { journal.tasks(SentFilter::default()).await? };
    output.values(&rows, || describe(&rows, shortener(known.iter().map(|task| &*task.id))))?;
    if !output.is_json() {
        ended.iter().for_each(|news| output.aside(news));
        if rows.is_empty() {
            output.aside("nothing is pending");
        } else if rows.iter().any(|row| !row.current) {
            output.aside("? marks a state as it was last seen; --refresh checks them all, and --forget ID drops one");
        }
    }
    Ok(Exit::Done)
}

fn describe(rows: &[Row], short: impl Fn(&str) -> String) -> String {
    let heading = (!rows.is_empty()).then(|| heading(&["ID", "AGENT", "STATE", "AGE", "MESSAGE"]));
    let lines = rows.iter().map(|row| {
        let Row { task, current, error } = row;
        let state = format!("{}{}", task.state, if *current { "" } else { "?" });
        let error = error.as_ref().map(|error| format!("({error})")).unwrap_or_default();
        vec![short(&task.id), task.agent.clone(), state, age(task.sent_at), task.preview.clone(), error]
    });
    table(heading.into_iter().chain(lines))
}
