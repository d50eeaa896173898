//! The one task that appends. Whatever is waiting when it is free goes into one statement, so
//! that many tasks share a round trip and a sync.

use std::{sync::Arc, time::Duration};

use tokio::sync::{mpsc, oneshot};
use tokio_postgres::Row;

use super::{
    columns,
    commit_feed::Feed,
    leases::ReplicaLease,
    pool::{Fault, PATIENCE, Pool, params},
};
use crate::{Append, Appended, Batch, Dedupe, Error, Expect, MAX_WEBHOOKS, Seq, rows};

/// These bound the wait of the first write in a group, and how long its rows stay locked.
const MAX_GROUP: usize = 256;
const MAX_GROUP_BYTES: usize = 8 << 20;
/// A write gets more time by its size, as if it went over a link this slow.
const SLOWEST_BYTES_PER_SECOND: usize = 1 << 20;

const APPEND: &str = "SELECT * FROM a2ax.append($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16,
                                                $17, $18, $19, $20, $21, $22, $23, $24)";

/// An append, encoded beforehand so that the writer has less to do.
pub(super) struct Write {
    append: Append,
    scope: Vec<u8>,
    rows: Vec<rows::Row>,
    config: Option<Vec<u8>>,
    audit: Option<Vec<u8>>,
    reply: oneshot::Sender<Result<Appended, Error>>,
}

impl Write {
    pub fn new(append: Append, reply: oneshot::Sender<Result<Appended, Error>>) -> Result<Self, Error> {
        Ok(Self {
            scope: columns::scope(&append.task.scope),
            rows: rows::encode(&append.entries)?,
            config: append.webhook.as_ref().map(|webhook| serde_json::to_vec(&webhook.config)).transpose()?,
            audit: append.audit.as_ref().map(serde_json::to_vec).transpose()?,
            append,
            reply,
        })
    }

    fn bytes(&self) -> usize {
        self.rows.iter().map(|row| row.body.len()).sum()
    }

    fn context(&self) -> Option<&[u8]> {
        if let Expect::New { context_id } = &self.append.expect { Some(context_id.as_bytes()) } else { None }
    }

    fn digest(&self) -> Option<&[u8]> {
        self.append.repeat.as_ref().map(|(Dedupe::Remember(repeat) | Dedupe::Forget(repeat))| &repeat.digest[..])
    }

    /// Every server locks in this order, so that two groups never wait for each other. All that
    /// a new task shares with another is its request.
    fn lock_order(&self) -> (bool, &[u8], &[u8]) {
        match self.context() {
            Some(_) => (false, self.digest().unwrap_or_default(), &[]),
            None => (true, &self.scope, self.append.task.id.as_bytes()),
        }
    }
}

pub(super) struct Writer {
    pool: Pool,
    lease: Arc<ReplicaLease>,
    feed: Arc<Feed>,
    /// Added to an append's id, to tell it from other servers' appends.
    first_mark: i64,
}

impl Writer {
    pub fn new(pool: Pool, lease: Arc<ReplicaLease>, feed: Arc<Feed>) -> Self {
        Self { pool, lease, feed, first_mark: columns::random() }
    }

    pub async fn work(self, mut queue: mpsc::UnboundedReceiver<Write>) {
        while let Some(first) = queue.recv().await {
            let (mut bytes, mut group) = (first.bytes(), vec![first]);
            while group.len() < MAX_GROUP
                && bytes < MAX_GROUP_BYTES
                && let Ok(write) = queue.try_recv()
            {
                bytes += write.bytes();
                group.push(write);
            }
            group.sort_by(|one, other| one.lock_order().cmp(&other.lock_order()));
            if let Err(away) = self.settle(group).await {
                // Those behind would each wait as long again, only to hear the same.
                std::iter::from_fn(|| queue.try_recv().ok()).for_each(|write| self.finish(write, Err(away.clone())));
            }
        }
    }

    /// Answers every write of a group. An error means that the database cannot be reached.
    async fn settle(&self, group: Vec<Write>) -> Result<(), Error> {
        let mut groups = vec![group];
        let mut away = Ok(());
        while let Some(mut group) = groups.pop() {
            let committed = match &away {
                _ if group.is_empty() => continue,
                Ok(()) => self.commit(&group).await,
                Err(_) => Err(Fault::Unsent("the database is away".into())),
            };
            let error = match committed {
                Ok(results) => {
                    self.publish(group, &results);
                    continue;
                }
                // One write that the database cannot take should not take the others with it.
                Err(Fault::Refused(..)) if group.len() > 1 => {
                    groups.extend([group.split_off(group.len() / 2), group]);
                    continue;
                }
                Err(refused @ Fault::Refused(..)) => refused.into(),
                Err(Fault::Unsent(why)) => {
                    away = Err(Error::Failed(why.clone()));
                    Error::Failed(why)
                }
                Err(Fault::Cut(why)) => {
                    away = Err(Error::Failed(why.clone()));
                    Error::InDoubt(why)
                }
            };
            group.into_iter().for_each(|write| self.finish(write, Err(error.clone())));
        }
        away
    }

    async fn commit(&self, group: &[Write]) -> Result<Vec<Row>, Fault> {
        fn each<'a, T>(group: &'a [Write], value: impl Fn(&'a Append, &'a Write) -> T) -> Vec<T> {
            group.iter().map(|write| value(&write.append, write)).collect()
        }
        let rows = || group.iter().flat_map(|write| &write.rows);
        let lasts = group.iter().flat_map(|write| {
            write.rows.iter().scan(0, |last, row| {
                *last += columns::signed(row.entries);
                Some(*last)
            })
        });
        let lasts: Vec<_> = lasts.collect();
        let slack = group.iter().map(Write::bytes).sum::<usize>() / SLOWEST_BYTES_PER_SECOND;
        let me = self.lease.id().await;
        let given = params![
            *me,
            columns::signed(MAX_WEBHOOKS),
            each(group, |_, write| &write.scope[..]),
            each(group, |append, _| append.task.id.as_bytes()),
            each(group, |append, _| append.task.scope.agent.as_bytes()),
            each(group, |append, _| append.task.scope.tenant.as_bytes()),
            each(group, |append, _| append.task.scope.caller.as_bytes()),
            each(group, |_, write| write.context()),
            each(group, |append, _| if let Expect::At(seq) = append.expect {
                Some(columns::signed(seq))
            } else {
                None
            }),
            each(group, |append, _| append.status().map(|(state, _)| state as i64)),
            each(group, |append, _| append.status().map(|(_, updated)| updated)),
            each(group, |append, _| append.lease.is_held()),
            each(group, |append, _| append.at.as_microsecond()),
            each(group, |append, _| self.first_mark.wrapping_add_unsigned(append.id)),
            each(group, |_, write| write.digest()),
            each(group, |append, _| match append.repeat {
                Some(Dedupe::Remember(repeat)) => Some(repeat.since.as_microsecond()),
                _ => None,
            }),
            each(group, |append, _| Some(append.webhook.as_ref()?.config.id.as_deref().unwrap_or_default().as_bytes())),
            each(group, |append, _| Some(append.webhook.as_ref()?.version.as_str().as_bytes())),
            each(group, |_, write| write.config.as_deref()),
            each(group, |_, write| write.audit.as_deref()),
            each(group, |_, write| columns::signed(write.rows.len())),
            lasts,
            rows().map(|row| row.skippable).collect::<Vec<_>>(),
            rows().map(|row| &row.body[..]).collect::<Vec<_>>(),
        ];
        self.pool.waiting(PATIENCE + Duration::from_secs(slack as u64)).query(APPEND, given).await
    }

    fn publish(&self, group: Vec<Write>, results: &[Row]) {
        if results.last().is_some_and(|last| matches!(last.try_get("heard"), Ok(true))) {
            // Nobody elsewhere can be watching a task that did not exist.
            self.feed.announce(group.iter().filter(|write| write.context().is_none()).map(|write| &write.append.task));
        }
        group.into_iter().zip(results).for_each(|(write, result)| self.finish(write, outcome(result)));
    }

    /// LogNotifiers wait out a database that is away, since the write will be tried again.
    fn finish(
        &self,
        Write { append: Append { task, entries, .. }, reply, .. }: Write,
        result: Result<Appended, Error>,
    ) {
        match &result {
            Ok(Appended::Committed { seq, .. }) => {
                self.feed.watchers.committed(&task, *seq, Some(Batch { after: seq - entries.len() as Seq, entries }));
            }
            Err(Error::Full) => self.feed.watchers.failed(&task, &Error::Full),
            _ => {}
        }
        reply.send(result).ok();
    }
}

fn outcome(row: &Row) -> Result<Appended, Error> {
    match row.try_get("outcome")? {
        "committed" => {
            Ok(Appended::Committed { seq: columns::unsigned(row, "ended")?, has_webhooks: row.try_get("hooked")? })
        }
        "repeated" => Ok(Appended::Duplicate(columns::text(row, "first")?)),
        "crowded" => Err(Error::TooManyWebhooks),
        _ => Ok(Appended::Conflict),
    }
}
