use std::{collections::HashSet, path::Path};

use a2ax_client::{Outcome, watch::WatchOptions};
use a2ax_proto::{Event, GetTask, ListTasks, TaskPage, TaskState};

use super::{push, send};
use crate::{
    agents::Directory,
    args::{Connection, List, TaskCommand},
    compose,
    connect::Agent,
    failure::{Exit, Failure},
    follow::{Follow, bounded},
    hints::{self, Feature},
    memory,
    output::{Format, Output, describe},
    save,
};

pub async fn run(mut command: TaskCommand, given: &Connection, output: &Output) -> Result<Exit, Failure> {
    let directory = Directory::load(given)?;
    let agent = &match command.task_id() {
        Some(reference) => {
            let (agent, id) = memory::locate(reference, &directory, given, output).await?;
            *reference = id;
            agent
        }
        None => Agent::connect(&directory.addressed(given)?, output)?,
    };
    let is_reply = matches!(command, TaskCommand::Reply { .. });
    let needed = match command {
        TaskCommand::Push(_) => Some(Feature::Push),
        TaskCommand::Subscribe { .. } => Some(Feature::Streaming),
        _ => None,
    };
    match call(command, agent, output).await {
        // `send::deliver` has seen to a reply's hint.
        Err(failure) if !is_reply => Err(hints::for_agent(failure, agent, needed).await),
        result => result,
    }
}

async fn call(command: TaskCommand, agent: &Agent, output: &Output) -> Result<Exit, Failure> {
    let follow = async |id: String, options: WatchOptions, each_event| {
        let follow =
            Follow { agent, output, sent: None, each_event, history_length: options.history_length, save_in: None };
        follow.run(options.task(&agent.client, id.clone()), Some(&id)).await
    };
    let (deadline, watching) = (agent.deadline, agent.watching.clone());
    match command {
        TaskCommand::Reply { id, draft } => {
            return send::deliver(agent, compose::message(&draft, Some(id), agent.limits)?, &draft, output).await;
        }
        TaskCommand::Get { id, wait: true, history_length } => {
            return follow(
                id,
                WatchOptions { history_length: output.history_length(history_length), ..watching },
                false,
            )
            .await;
        }
        TaskCommand::Subscribe { id, follow: through_pauses } => {
            let streaming = (!agent.has_card).then_some(true);
            return follow(id, WatchOptions { through_pauses, streaming, ..watching }, true).await;
        }
        TaskCommand::Get { id, history_length, .. } => {
            bounded(deadline, get(GetTask { id, history_length: output.history_length(history_length) }, agent, output))
                .await
        }
        TaskCommand::List(filter) => bounded(deadline, list(filter, agent, output)).await,
        TaskCommand::Cancel { id } => bounded(deadline, cancel(id, agent, output)).await,
        TaskCommand::Download { id, dir } => bounded(deadline, download(id, &dir, agent, output)).await,
        TaskCommand::Push(command) => bounded(deadline, push::run(command, &agent.client, output)).await,
    }
    .map(|()| Exit::Done)
}

async fn get(task: GetTask, agent: &Agent, output: &Output) -> Result<(), Failure> {
    let outcome = Outcome::Task(agent.client.get_task(task).await?);
    agent.memory.saw(&outcome, false).await;
    output.outcome(&outcome)?;
    output.afterword(&outcome, agent, false);
    output.check_understood(&outcome)
}

async fn cancel(id: String, agent: &Agent, output: &Output) -> Result<(), Failure> {
    let task = agent.client.cancel_task(id.clone()).await?;
    let state = task.status.state;
    let outcome = Outcome::Task(task);
    agent.memory.saw(&outcome, false).await;
    output.outcome(&outcome)?;
    if state == TaskState::Canceled {
        return Ok(());
    }
    let hint = format!("see whether it stops with: {}", agent.command("get --wait", &id));
    Err(Failure::new(
        Exit::Error,
        "not_canceled",
        format_args!("the agent took the request, but the task is still {state}"),
        hint,
    ))
}

async fn list(given: List, agent: &Agent, output: &Output) -> Result<(), Failure> {
    let mut filter = ListTasks {
        context_id: given.context_id,
        status: given.status,
        status_timestamp_after: given.since,
        page_size: given.page_size.filter(|size| *size > 0),
        page_token: given.page_token,
        history_length: given.history_length,
        include_artifacts: given.include_artifacts,
    };
    let mut page = agent.client.list_tasks(filter.clone()).await?;
    let mut tokens = PageTokens::default();
    while let Some(token) = page.next_page_token.take_if(|_| given.all) {
        filter.page_token = Some(tokens.check(token)?);
        let next = agent.client.list_tasks(filter.clone()).await?;
        page.tasks.extend(next.tasks);
        page.next_page_token = next.next_page_token;
    }
    print_page(page, output)
}

fn print_page(page: TaskPage, output: &Output) -> Result<(), Failure> {
    let more = page.next_page_token.clone().filter(|_| output.format != Format::Json);
    match output.format {
        Format::Jsonl | Format::Reading => {
            page.tasks.into_iter().try_for_each(|task| output.event(&Event::Task(task)))?
        }
        Format::Text => page.tasks.iter().try_for_each(|task| output.line(&describe::task_line(task)))?,
        Format::Json | Format::Pretty => output.value(&page, || describe::tasks(&page.tasks))?,
    }
    if let Some(token) = more {
        output.aside(&format!(
            "there are more: add --all, or --page-token {}",
            shlex::try_quote(&token).unwrap_or_default()
        ));
    }
    Ok(())
}

async fn download(id: String, folder: &Path, agent: &Agent, output: &Output) -> Result<(), Failure> {
    let task = agent.client.get_task(id).await?;
    if !task.status.state.is_terminal() {
        output.aside(&format!("the task is still {}, so more may come", task.status.state));
    }
    save::prepare(folder)?;
    let (saved, failure) = save::all(&agent.client, &Outcome::Task(task), folder).await;
    if saved.is_empty() && failure.is_none() {
        output.aside("the task has no files");
    }
    output.values(&saved, || saved.iter().map(|file| format!("{}\n", file.path.display())).collect())?;
    failure.map_or(Ok(()), Err)
}

/// Stops an agent whose pages go round in a circle.
#[derive(Default)]
pub struct PageTokens(HashSet<String>);

impl PageTokens {
    pub fn check(&mut self, token: String) -> Result<String, Failure> {
        let endless = || {
            Failure::new(
                Exit::Error,
                "invalid_reply",
                "the agent gave the same page token twice",
                "fetch one page at a time",
            )
        };
        self.0.insert(token.clone()).then_some(token).ok_or_else(endless)
    }
}
