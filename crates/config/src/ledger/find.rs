//! Finds the task that a user means by `last`, by the start of an id, or by `ID@AGENT`.

use a2ax_fleet::{Journal, SentFilter, SentTask};

use crate::{AgentCatalog, Error, Target, task_reference};

/// The agent and the task that a reference means.
#[non_exhaustive]
pub struct TaskLocation {
    /// The agent.
    pub target: Target,
    /// The task's whole id, or why the ledger cannot tell it.
    pub id: Result<String, Error>,
    /// Whether the reference may instead be the whole id of a task that was sent from elsewhere, as `1` may be
    /// beside a remembered `12`. If so, ask the agent for that task before relying on `id`.
    pub may_be_whole_id: bool,
}

impl TaskLocation {
    fn certain(target: Target, id: impl Into<String>) -> Self {
        Self { target, id: Ok(id.into()), may_be_whole_id: false }
    }
}

/// Finds a task's agent and whole id. An agent that the command names comes first. The default address comes
/// next, unless the task is remembered for another agent.
///
/// # Errors
///
/// Fails if no agent is named and no remembered task matches, or if the task is not the named agent's.
pub async fn locate_task(catalog: &AgentCatalog, reference: &str) -> Result<TaskLocation, Error> {
    let is_last = reference.eq_ignore_ascii_case(Journal::LAST);
    let names_an_agent = catalog.overrides.names_an_agent();
    let may_be_qualified = reference.contains('@') && super::exists();
    let qualified = if may_be_qualified { find_qualified(&super::open().await?, reference).await? } else { Vec::new() };
    let may_be_of_default = catalog.overrides.default_address.is_some() && !is_last && qualified.is_empty();

    if names_an_agent || may_be_of_default {
        let target = catalog.addressed()?;
        let key = target.key()?;
        if !qualified.is_empty() {
            let own = qualified.into_iter().find(|task| task.agent == key);
            let own = own.ok_or_else(|| Error::TaskOfAnotherAgent(reference.to_owned()))?;
            return Ok(TaskLocation::certain(target, own.id));
        }
        // An agent's tasks can be reached by their whole ids even if the ledger cannot be opened.
        let journal = if super::exists() { super::open().await.ok() } else { None };
        let found = match &journal {
            Some(journal) => journal.find(reference, Some(&key)).await,
            None => Ok(None),
        };
        if let Some(found) = found.transpose() {
            let id = found.map(|task| task.id).map_err(Error::from);
            let may_be_whole_id = !is_last && !id.as_ref().is_ok_and(|id| id == reference);
            return Ok(TaskLocation { target, id, may_be_whole_id });
        }
        if is_last {
            return Err(Error::UnknownTask(reference.to_owned()));
        }
        let is_of_another_agent = match &journal {
            Some(journal) if !names_an_agent => journal.find(reference, None).await?.is_some(),
            _ => false,
        };
        if !is_of_another_agent {
            return Ok(TaskLocation::certain(target, reference));
        }
    }
    let task = find_task(&super::open().await?, reference).await?;
    Ok(TaskLocation::certain(catalog.owner_of_task(&task.agent)?, task.id))
}

/// The one remembered task that a reference means, whichever agent it was sent to.
///
/// # Errors
///
/// Fails if no task matches, or if several do.
pub async fn find_task(journal: &Journal, reference: &str) -> Result<SentTask, Error> {
    let mut matches = find_qualified(journal, reference).await?;
    match matches.len() {
        0 => journal.find(reference, None).await?.ok_or_else(|| Error::UnknownTask(reference.to_owned())),
        1 => Ok(matches.remove(0)),
        _ => Err(a2ax_fleet::Error::Ambiguous { reference: reference.to_owned(), matches }.into()),
    }
}

/// The tasks that `ID@AGENT` can mean. Either half may hold an `@`, so a task whose own id is the whole
/// reference counts too, which makes the reference ambiguous.
async fn find_qualified(journal: &Journal, reference: &str) -> Result<Vec<SentTask>, Error> {
    let Some((start, _)) = reference.split_once('@') else { return Ok(Vec::new()) };
    let mut tasks = journal.tasks(SentFilter { id_prefix: Some(start.to_owned()), ..SentFilter::default() }).await?;
    let is_meant = |task: &SentTask| task_reference(&task.agent, &task.id) == reference;
    let any_is_meant = tasks.iter().any(is_meant);
    tasks.retain(|task| is_meant(task) || (any_is_meant && task.id == reference));
    Ok(tasks)
}
