//! `a2ax task`: reads, finds, follows, answers, retries and cancels tasks, and manages their webhooks.

mod search;

use std::{collections::HashSet, path::Path};

use a2ax_client::{Client, Outcome, watch::WatchOptions};
use a2ax_proto::{
    Fields, GetTask, ListPushConfigs, ListTasks, PushAuthentication, PushConfig, PushConfigId, PushConfigPage, TaskPage,
};

use super::send;
use crate::{
    args::{ConnectionFlags, Draft, Format, List, Push, TaskCommand},
    compose,
    connect::Agent,
    failure::{Exit, Failure},
    follow::Follow,
    hints::Feature,
    interrupt::bounded,
    output::{Output, Show, TaskList, describe},
    save,
    way_back::quoted,
};

pub async fn run(mut command: TaskCommand, flags: &ConnectionFlags, output: &Output) -> Result<Exit, Failure> {
    let agent = &match command.task_id() {
        Some(reference) => {
            let (agent, id) = Agent::of_task(reference, flags, output).await?;
            *reference = id;
            agent
        }
        None => Agent::addressed(flags, output)?,
    };
    let needed = match command {
        // These explain their own failures.
        TaskCommand::Reply { .. } | TaskCommand::Retry { .. } | TaskCommand::Search(_) => {
            return call(command, agent, output).await;
        }
        TaskCommand::Push(_) => Some(Feature::Push),
        TaskCommand::Subscribe { .. } => Some(Feature::Streaming),
        TaskCommand::List(_) => Some(Feature::ListTasks),
        _ => None,
    };
    match call(command, agent, output).await {
        Ok(exit) => Ok(exit),
        Err(failure) => Err(agent.explain(failure, needed).await),
    }
}

async fn call(command: TaskCommand, agent: &Agent, output: &Output) -> Result<Exit, Failure> {
    let follow = async |id: String, options: WatchOptions, show| {
        let follow = Follow { agent, output, sent: None, show, history_length: options.history_length, save_in: None };
        follow.run(options.task(&agent.client, id.clone()), Some(&id)).await
    };
    let deadline = agent.deadline;
    let mut options = agent.config.watch_options();
    match command {
        TaskCommand::Reply { id, draft } => {
            let message = compose::message(&draft, Some(id), agent.config.limits())?;
            return send::deliver(agent, message, &draft, output).await;
        }
        TaskCommand::Retry { id, return_immediately, stream } => {
            // @a2a-js/sdk 0.3 gives no history unless it is asked for a length.
            let whole = GetTask { id, history_length: Some(i32::MAX.unsigned_abs()) };
            let task = bounded(deadline, async { Ok(agent.client.get_task(whole).await?) }).await?;
            let hint = "send a new message with `a2ax send`";
            let message = task.retry_message().map_err(|why| Failure::new(Exit::Error, "cannot_retry", why, hint))?;
            let draft = Draft { return_immediately, stream, ..Draft::default() };
            return send::deliver(agent, message.into(), &draft, output).await;
        }
        TaskCommand::Get { id, wait: true, history_length } => {
            options.history_length = output.history_length(history_length);
            return follow(id, options, Show::Outcome).await;
        }
        TaskCommand::Subscribe { id, follow: through_pauses } => {
            options.through_pauses = through_pauses;
            options.streaming = (!agent.has_card()).then_some(true);
            return follow(id, options, Show::EachEvent).await;
        }
        TaskCommand::Get { id, history_length, .. } => {
            let task = GetTask { id, history_length: output.history_length(history_length) };
            bounded(deadline, get(task, agent, output)).await?;
        }
        TaskCommand::List(filter) => bounded(deadline, list(filter, &agent.client, output)).await?,
        TaskCommand::Search(given) => bounded(deadline, search::run(given, &agent.client, output)).await?,
        TaskCommand::Cancel { id } => bounded(deadline, agent.cancel(&id, |task| output.outcome(task))).await?,
        TaskCommand::Download { id, dir } => bounded(deadline, download(id, &dir, &agent.client, output)).await?,
        TaskCommand::Push(command) => bounded(deadline, push(command, &agent.client, output)).await?,
    }
    Ok(Exit::Done)
}

async fn get(task: GetTask, agent: &Agent, output: &Output) -> Result<(), Failure> {
    let outcome = Outcome::Task(agent.client.get_task(task).await?);
    agent.journal.saw(&outcome).await;
    output.recall(agent.journal.recall(&outcome).await);
    output.outcome(&outcome)?;
    output.afterword(&outcome, &agent.way_back);
    output.check_understood(&outcome)
}

async fn list(given: List, client: &Client, output: &Output) -> Result<(), Failure> {
    let mut filter = ListTasks {
        context_id: given.context_id,
        status: given.status,
        status_timestamp_after: given.since,
        page_size: given.page_size.filter(|size| *size > 0),
        page_token: given.page_token,
        // A line of text has only the id and the state, and a history may hold files.
        history_length: if output.format == Format::Text { Some(0) } else { given.history_length },
        include_artifacts: given.include_artifacts,
    };
    let mut page = client.list_tasks(filter.clone()).await?;
    let mut list = TaskList::new(output);
    let mut tokens = HashSet::new();
    loop {
        for task in page.tasks.drain(..) {
            list.add(task)?;
        }
        let Some(token) = page.next_page_token.take_if(|_| given.all) else { break };
        filter.page_token = Some(unseen(token, &mut tokens)?);
        let TaskPage { tasks, next_page_token, .. } = client.list_tasks(filter.clone()).await?;
        page = TaskPage { tasks, next_page_token, ..page };
    }
    list.finish(&page)?;
    // The JSON has the next page's token itself.
    if let Some(token) = page.next_page_token.filter(|_| output.format != Format::Json) {
        output.aside(&format!("there are more: add --all, or --page-token {}", quoted([&*token])));
    }
    Ok(())
}

async fn download(id: String, folder: &Path, client: &Client, output: &Output) -> Result<(), Failure> {
    let task = client.get_task(id).await?;
    if !task.status.state.is_terminal() {
        output.aside(&format!("the task is still {}, so more may come", task.status.state));
    }
    save::prepare(folder)?;
    let (saved, failure) = save::all(client, &Outcome::Task(task), folder).await;
    if saved.is_empty() && failure.is_none() {
        output.aside("the task has no files");
    }
    output.values(&saved, || saved.iter().map(|file| format!("{}\n", file.path.display())).collect())?;
    failure.map_or(Ok(()), Err)
}

async fn push(command: Push, client: &Client, output: &Output) -> Result<(), Failure> {
    let print = |config: PushConfig| output.value(&config, || describe::push_configs(std::slice::from_ref(&config)));
    match command {
        Push::Create { task_id, webhook, id, token, auth_credentials, auth_scheme } => {
            let authentication =
                auth_credentials.map(|secret| PushAuthentication { scheme: auth_scheme, credentials: Some(secret) });
            let config = PushConfig { id, task_id: Some(task_id), token, authentication, ..PushConfig::new(webhook) };
            print(client.create_push_config(config).await?)
        }
        Push::Get { task_id, id } => print(client.get_push_config(PushConfigId { task_id, id }).await?),
        Push::List { task_id } => {
            let mut all = PushConfigPage::default();
            let mut tokens = HashSet::new();
            let mut list = ListPushConfigs { task_id, ..ListPushConfigs::default() };
            loop {
                let page = client.list_push_configs(list.clone()).await?;
                all.configs.extend(page.configs);
                let Some(token) = page.next_page_token else { break };
                list.page_token = Some(unseen(token, &mut tokens)?);
            }
            output.value(&all, || describe::push_configs(&all.configs))
        }
        Push::Delete { task_id, id } => {
            client.delete_push_config(PushConfigId { task_id, id }).await?;
            output.value(&Fields::default(), String::new)
        }
    }
}

/// Refuses a page token that has come before, because the agent's pages would then never end.
fn unseen(token: String, seen: &mut HashSet<String>) -> Result<String, Failure> {
    if !seen.insert(token.clone()) {
        let message = "the agent gave the same page token twice";
        return Err(Failure::new(Exit::Error, "invalid_reply", message, "fetch one page at a time"));
    }
    Ok(token)
}
