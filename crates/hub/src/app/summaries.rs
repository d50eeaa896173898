//! The rows of a list of tasks, each made from as little of its log as will do.

use std::{collections::HashMap, mem};

use a2ax_proto::{ProtocolError, TaskState, Timestamp};
use a2ax_server::Reader;
use a2ax_store::{Batch, Entry, Error, Excerpt, Exchange, TaskKey, TaskText};
use futures_util::{StreamExt, stream};

use super::{
    parts::{created_at, headline},
    wire::{Hit, Stretch, TaskSummary},
};
use crate::{Hub, HubUser, inbox::store_failure};

const DEFAULT_PAGE_SIZE: usize = 50;
const MAX_PAGE_SIZE: usize = 100;
/// Fewer than a database has connections.
const READS_AT_ONCE: usize = 3;
/// An excerpt is looked for in about this much of a log.
const EXCERPT_LOG_BYTES: usize = 128 << 10;

pub fn page_size(wanted: Option<usize>) -> usize {
    wanted.unwrap_or(DEFAULT_PAGE_SIZE).clamp(1, MAX_PAGE_SIZE)
}

/// Cuts a list that was asked for one more than `limit`, and gives the page's last item if there is a next page.
pub fn cut_to_page<T>(items: &mut Vec<T>, limit: usize) -> Option<&T> {
    let has_more = items.len() > limit;
    items.truncate(limit);
    items.last().filter(|_| has_more)
}

pub fn invalid_cursor(name: &str) -> ProtocolError {
    ProtocolError::invalid_params(format!("{name} is not a page that this hub gave out"))
}

/// Keeps the rows of the last page, so that a task's log is read again only when its status changes.
#[derive(Default)]
pub struct Summaries {
    /// The words to give an excerpt for.
    query: Option<String>,
    last_page: HashMap<TaskKey, (Exchange, Hit)>,
}

impl Summaries {
    pub fn with_excerpts_for(query: Option<String>) -> Self {
        Self { query, ..Self::default() }
    }

    /// A row for each exchange, or `None` for one that has been removed meanwhile.
    pub async fn rows(
        &mut self,
        hub: &Hub,
        user: &HubUser,
        exchanges: Vec<Exchange>,
    ) -> Result<Vec<Option<Hit>>, ProtocolError> {
        let last_page = mem::take(&mut self.last_page);
        let query = self.query.as_deref();
        let reads = Vec::from_iter(exchanges.into_iter().map(|exchange| {
            let known = last_page.get(&exchange.key).filter(|(before, _)| has_same_status(before, &exchange));
            async move {
                let hit = match known {
                    Some((_, hit)) => hit.clone(),
                    None => summarize(&hub.server().reader(&user.caller.id), &exchange, query).await?,
                };
                Ok((exchange, hit))
            }
        }));
        let mut reads = stream::iter(reads).buffered(READS_AT_ONCE);
        let mut rows = Vec::new();
        while let Some(read) = reads.next().await {
            match read {
                Ok((exchange, hit)) => {
                    rows.push(Some(hit.clone()));
                    self.last_page.insert(exchange.key.clone(), (exchange, hit));
                }
                Err(Error::Gone) => rows.push(None),
                Err(error) => return Err(store_failure(error)),
            }
        }
        Ok(rows)
    }
}

/// A direct reply comes without a status, so for a log that has none any entry counts.
fn has_same_status(before: &Exchange, now: &Exchange) -> bool {
    before.updated == now.updated && before.state == now.state && (now.state.is_some() || before.seq == now.seq)
}

/// Reads only the start and the end of the log, however long it is.
async fn summarize(reader: &Reader, exchange: &Exchange, query: Option<&str>) -> Result<Hit, Error> {
    let Exchange { key, state, updated, seq, .. } = exchange;
    let mut batch = reader.read(key, 0).await?.ok_or(Error::Gone)?;
    let (title, context_id) = match batch.get(1) {
        Some(Entry::Input(input)) => (headline(&input.for_history()), input.message.context_id.clone()),
        _ => (String::new(), None),
    };
    let mut excerpt = None;
    if let Some(query) = query {
        let mut text = TaskText::default();
        let mut bytes = add_batch(&mut text, &batch, 0);
        while batch.end() < *seq && bytes < EXCERPT_LOG_BYTES {
            let after = batch.end();
            batch = reader.read(key, after).await?.ok_or(Error::Gone)?;
            bytes += add_batch(&mut text, &batch, after);
        }
        excerpt = text.excerpt(query);
    }
    if batch.end() < *seq {
        drop(batch);
        batch = reader.read(key, seq - 1).await?.ok_or(Error::Gone)?;
    }
    let (note, direct) = match batch.get(*seq) {
        Some(Entry::Status(update)) => (update.status.message.as_ref().map(headline), false),
        Some(Entry::Replied(reply)) => (Some(headline(reply)), true),
        _ => (None, false),
    };
    let task = TaskSummary {
        id: key.id.to_string(),
        agent: key.scope.agent.to_string(),
        tenant: key.scope.tenant().map(str::to_owned),
        caller: key.scope.caller.to_string(),
        context_id: context_id.unwrap_or_default(),
        state: state.unwrap_or(if direct { TaskState::Completed } else { TaskState::Submitted }).into(),
        direct,
        title,
        note,
        created_at: created_at(&key.id),
        updated_at: time_text(*updated),
    };
    Ok(Hit { task, excerpt: excerpt.as_ref().map(stretches).unwrap_or_default() })
}

fn time_text(microseconds: i64) -> Option<String> {
    Timestamp::from_microsecond(microseconds).ok().map(|at| at.to_string())
}

/// Folds in the entries after `after`, and gives their size.
fn add_batch(text: &mut TaskText, batch: &Batch, after: u64) -> usize {
    let mut bytes = 0;
    for entry in (after + 1..).map_while(|seq| batch.get(seq)) {
        text.apply(entry);
        bytes += entry.size();
    }
    bytes
}

fn stretches(Excerpt { text, matches, .. }: &Excerpt) -> Vec<Stretch> {
    let mut stretches = Vec::new();
    let mut end = 0;
    for place in matches {
        stretches.push(Stretch { text: text[end..place.start].to_owned(), matches: false });
        stretches.push(Stretch { text: text[place.clone()].to_owned(), matches: true });
        end = place.end;
    }
    stretches.push(Stretch { text: text[end..].to_owned(), matches: false });
    stretches.retain(|stretch| !stretch.text.is_empty());
    stretches
}
