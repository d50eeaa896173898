//! Group commit. One task does all appending, and puts every append that is waiting into one
//! statement, so that many tasks share a round trip and a sync.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use tokio::{
    sync::{mpsc, oneshot},
    time::{Instant, timeout_at},
};
use tokio_postgres::Row;

use super::{
    columns,
    commit_feed::CommitFeed,
    error::StatementError,
    leases::ReplicaLease,
    pool::{Param, Pool, STATEMENT_TIMEOUT},
};
use crate::{
    Append, Appended, Cause, Dedupe, Error, Expect, MAX_WEBHOOKS, Seq, append::CHUNK_INTERVAL, head::TaskHead, rows,
    state_column,
};

/// These bound the wait of the first write in a group, and how long its rows stay locked.
const MAX_GROUP: usize = 256;
const MAX_GROUP_BYTES: usize = 8 << 20;
/// A group's timeout grows with its size, as if it went over a link this slow.
const SLOWEST_BYTES_PER_SECOND: usize = 1 << 20;

/// An append, encoded by its caller so that the one writer has less to do.
pub(super) struct Write {
    append: Append,
    scope_key: Vec<u8>,
    /// The head's new `state` and `updated`, unless they stay as they are.
    status: Option<(i64, i64)>,
    rows: Vec<rows::Row>,
    stubs: Vec<(Seq, Vec<u8>)>,
    webhook_config: Option<Vec<u8>>,
    audit: Option<Vec<u8>>,
    reply: oneshot::Sender<Result<Appended, Error>>,
}

impl Write {
    pub fn new(append: Append, reply: oneshot::Sender<Result<Appended, Error>>) -> Result<Self, Error> {
        Ok(Self {
            scope_key: columns::scope_key(&append.task.scope),
            status: TaskHead::status_of(&append).map(|(state, updated)| (state_column::encode(state), updated)),
            rows: rows::encode(&append.entries)?,
            stubs: rows::encode_stubs(&append)?,
            webhook_config: append.webhook.as_ref().map(|webhook| serde_json::to_vec(&webhook.config)).transpose()?,
            audit: append.audit.as_ref().map(serde_json::to_vec).transpose()?,
            append,
            reply,
        })
    }

    fn bytes(&self) -> usize {
        self.rows.iter().map(|row| row.body.len()).sum()
    }

    /// The context's id, if this write creates its task.
    fn new_context(&self) -> Option<&[u8]> {
        if let Expect::New { context_id } = &self.append.expect { Some(context_id.as_bytes()) } else { None }
    }

    fn expected_seq(&self) -> Option<i64> {
        if let Expect::At(seq) = self.append.expect { Some(columns::signed(seq)) } else { None }
    }

    fn digest(&self) -> Option<&[u8]> {
        let (Dedupe::Remember(key) | Dedupe::Forget(key)) = self.append.dedupe.as_ref()?;
        Some(&key.digest)
    }

    /// The start of the idempotency key's window. A digest without one is to be forgotten.
    fn remember_since(&self) -> Option<i64> {
        if let Some(Dedupe::Remember(key)) = self.append.dedupe { Some(key.since.as_microsecond()) } else { None }
    }

    /// Whether `a2ax.after_append` or `a2ax.take_place` has anything to do for it.
    fn needs_more(&self) -> bool {
        !self.append.erase.is_empty() || self.append.conversation.is_some() || self.append.turn.is_some()
    }

    fn conversation_state(&self) -> Option<&[u8]> {
        Some(self.append.conversation.as_ref()?.state()?.as_str().as_bytes())
    }

    /// The last entry of each row, counted from the start of this write.
    fn row_ends(&self) -> impl Iterator<Item = i64> {
        self.rows.iter().scan(0, |end, row| {
            *end += columns::signed(row.entries);
            Some(*end)
        })
    }

    /// Every replica takes its locks in this order, so that two groups cannot deadlock. New tasks
    /// come first, by idempotency key, since that is the only row that two of them can share.
    fn lock_order(&self) -> (bool, &[u8], &[u8]) {
        let task_exists = self.new_context().is_none();
        if task_exists {
            (task_exists, &self.scope_key, self.append.task.id.as_bytes())
        } else {
            (task_exists, self.digest().unwrap_or_default(), &[])
        }
    }

    fn fail(self, error: &Error) {
        self.reply.send(Err(error.clone())).ok();
    }
}

pub(super) struct Writer {
    pool: Pool,
    lease: Arc<ReplicaLease>,
    feed: Arc<CommitFeed>,
    /// An append's id plus this is the mark on its rows, by which a retry finds out that it has
    /// already landed. It is random, so that replicas have different marks.
    first_mark: i64,
}

impl Writer {
    pub fn new(pool: Pool, lease: Arc<ReplicaLease>, feed: Arc<CommitFeed>) -> Self {
        Self { pool, lease, feed, first_mark: columns::random_id() }
    }

    pub async fn work(self, mut queue: mpsc::UnboundedReceiver<Write>) {
        let mut chunks_due = None;
        while let Some(first) = queue.recv().await {
            let mut bytes = first.bytes();
            let mut has_only_chunks = first.append.only_streams();
            let mut group = vec![first];
            while group.len() < MAX_GROUP && bytes < MAX_GROUP_BYTES {
                let next = match chunks_due {
                    Some(due) if has_only_chunks => timeout_at(due, queue.recv()).await.ok().flatten(),
                    _ => queue.try_recv().ok(),
                };
                let Some(write) = next else { break };
                bytes += write.bytes();
                has_only_chunks &= write.append.only_streams();
                group.push(write);
            }
            // Tokio's timers round up to the next millisecond.
            chunks_due = has_only_chunks.then(|| Instant::now() + CHUNK_INTERVAL - Duration::from_millis(1));
            group.sort_by(|one, other| one.lock_order().cmp(&other.lock_order()));
            if let Err(outage) = self.write_group(group).await {
                // Each queued group would otherwise wait out a timeout, only to fail in the same way.
                while let Ok(write) = queue.try_recv() {
                    write.fail(&outage);
                }
            }
        }
    }

    /// Answers every write of a group. An error means that the database cannot be reached.
    async fn write_group(&self, group: Vec<Write>) -> Result<(), Error> {
        let mut groups = vec![group];
        while let Some(mut group) = groups.pop() {
            match self.commit(&group).await {
                Ok(results) => self.publish(group, &results),
                // One write that the database cannot take must not fail the others, so each half is
                // retried. The first half is pushed last, to go first.
                Err(StatementError::RolledBack(..)) if group.len() > 1 => {
                    let second_half = group.split_off(group.len() / 2);
                    groups.extend([second_half, group]);
                }
                Err(error @ StatementError::RolledBack(..)) => self.reject(group, error),
                Err(StatementError::NotSent(cause)) => {
                    groups.push(group);
                    return Err(fail_unsent(groups, cause));
                }
                Err(StatementError::Interrupted(cause)) => {
                    let in_doubt = Error::InDoubt(cause.clone());
                    for write in group {
                        write.fail(&in_doubt);
                    }
                    return Err(fail_unsent(groups, cause));
                }
            }
        }
        Ok(())
    }

    /// Calls `a2ax.append`, which returns a row for each write, and then the rest if need be.
    async fn commit(&self, group: &[Write]) -> Result<Vec<Row>, StatementError> {
        fn each<'a, T>(group: &'a [Write], value: impl Fn(&'a Write) -> T) -> Vec<T> {
            group.iter().map(value).collect()
        }
        let rows = || group.iter().flat_map(|write| &write.rows);
        let replica = self.lease.id().await;
        let arguments: [(&str, &dyn Param); _] = [
            ("_me", &*replica),
            ("_max_webhooks", &columns::signed(MAX_WEBHOOKS)),
            // These have an element for each write.
            ("_scopes", &each(group, |write| &write.scope_key[..])),
            ("_names", &each(group, |write| write.append.task.id.as_bytes())),
            ("_agents", &each(group, |write| write.append.task.scope.agent.as_bytes())),
            ("_tenants", &each(group, |write| write.append.task.scope.tenant.as_bytes())),
            ("_callers", &each(group, |write| write.append.task.scope.caller.as_bytes())),
            ("_contexts", &each(group, Write::new_context)),
            ("_expects", &each(group, Write::expected_seq)),
            ("_states", &each(group, |write| write.status.map(|(state, _)| state))),
            ("_updates", &each(group, |write| write.status.map(|(_, updated)| updated))),
            ("_leases", &each(group, |write| write.append.lease.is_held())),
            ("_ats", &each(group, |write| write.append.at.as_microsecond())),
            ("_marks", &each(group, |write| self.first_mark.wrapping_add_unsigned(write.append.id))),
            ("_digests", &each(group, Write::digest)),
            ("_sinces", &each(group, Write::remember_since)),
            ("_hooks", &each(group, |write| Some(write.append.webhook.as_ref()?.name().as_bytes()))),
            ("_versions", &each(group, |write| Some(write.append.webhook.as_ref()?.version.as_str().as_bytes()))),
            ("_configs", &each(group, |write| write.webhook_config.as_deref())),
            ("_audits", &each(group, |write| write.audit.as_deref())),
            ("_rows", &each(group, |write| columns::signed(write.rows.len()))),
            // These have an element for each row of each write.
            ("_lasts", &Vec::from_iter(group.iter().flat_map(Write::row_ends))),
            ("_skippables", &Vec::from_iter(rows().map(|row| row.skippable))),
            ("_bodies", &Vec::from_iter(rows().map(|row| &row.body[..]))),
        ];
        let bytes: usize = group.iter().map(Write::bytes).sum();
        let timeout = STATEMENT_TIMEOUT + Duration::from_secs((bytes / SLOWEST_BYTES_PER_SECOND) as u64);
        let pool = self.pool.with_timeout(timeout);
        if !group.iter().any(Write::needs_more) {
            static SQL: OnceLock<String> = OnceLock::new();
            let sql = SQL.get_or_init(|| format!("SELECT * FROM a2ax.append({})", named(&arguments, 1)));
            return pool.query(sql, &arguments.map(|(_, value)| value)).await;
        }

        let stubs =
            || (1_i64..).zip(group).flat_map(|(place, write)| write.stubs.iter().map(move |stub| (place, stub)));
        let more: [(&str, &dyn Param); _] = [
            ("_keys", &each(group, |write| columns::task_key(&write.append.task))),
            ("_ats", &each(group, |write| write.append.at.as_microsecond())),
            ("_removes", &each(group, |write| write.append.erases_log())),
            ("_overwrites", &each(group, |write| Some(write.append.conversation.as_ref()?.overwrites()))),
            ("_conversations", &each(group, Write::conversation_state)),
            ("_stub_writes", &Vec::from_iter(stubs().map(|(place, _)| place))),
            ("_stub_seqs", &Vec::from_iter(stubs().map(|(_, (seq, _))| columns::signed(*seq)))),
            ("_stubs", &Vec::from_iter(stubs().map(|(_, (_, body))| &body[..]))),
        ];
        let places: [(&str, &dyn Param); _] = [
            ("_key", &each(group, |write| write.append.turn.as_ref().map(|_| columns::task_key(&write.append.task)))),
            ("_line", &each(group, |write| Some(write.append.turn.as_ref()?.line.0))),
            ("_priority", &each(group, |write| Some(write.append.turn.as_ref()?.priority as i64))),
            ("_due", &each(group, |write| Some(write.append.turn.as_ref()?.due.as_microsecond()))),
            ("_bytes", &each(group, |write| Some(columns::signed(write.append.turn.as_ref()?.bytes)))),
            ("_since", &each(group, |write| write.append.waiting_since())),
            ("_conversation", &each(group, |write| Some(&write.append.turn.as_ref()?.conversation.as_ref()?[..]))),
            ("_ticket", &each(group, |write| Some(&write.append.turn.as_ref()?.ticket[..]))),
        ];
        static SQL: OnceLock<String> = OnceLock::new();
        let sql = SQL.get_or_init(|| {
            let first_place = arguments.len() + more.len() + 1;
            let place =
                places.iter().zip(first_place..).map(|((name, _), at)| format!("{name} => (${at})[ordinality]"));
            format!(
                "WITH appended AS MATERIALIZED (SELECT * FROM a2ax.append({}) WITH ORDINALITY),
                 after AS MATERIALIZED (SELECT a2ax.after_append(
                     _committed => array(SELECT outcome = 'committed' FROM appended ORDER BY ordinality), {}
                 ))
                 SELECT appended.*, CASE WHEN outcome = 'committed' AND (${first_place})[ordinality] IS NOT NULL
                                         THEN a2ax.take_place(_seq => ended, {}) END
                 FROM appended, after ORDER BY ordinality",
                named(&arguments, 1),
                named(&more, arguments.len() + 1),
                place.collect::<Vec<_>>().join(", "),
            )
        });
        pool.query(sql, &Vec::from_iter(arguments.iter().chain(&more).chain(&places).map(|(_, value)| *value))).await
    }

    /// Gives each write of a committed group its outcome, and wakes the subscribers of its task.
    fn publish(&self, group: Vec<Write>, results: &[Row]) {
        let others_listen = results.last().is_some_and(|last| matches!(last.try_get("heard"), Ok(true)));
        if others_listen {
            // Nobody can be watching a new task yet, but a list of tasks shows it.
            self.feed.announce(group.iter().map(|write| &write.append.task));
        }
        for (write, row) in group.into_iter().zip(results) {
            let result = outcome_in(row);
            if let Ok(Appended::Committed { seq, .. }) = result {
                self.feed.notifiers.committed(&write.append.task, seq, write.append.entries);
            }
            write.reply.send(result).ok();
        }
    }

    /// Fails the writes that the database has rolled back.
    fn reject(&self, group: Vec<Write>, error: StatementError) {
        let is_refusal = error.is_refusal();
        let error = Error::from(error);
        for write in group {
            if is_refusal {
                self.feed.notifiers.refused(&write.append, &error);
            }
            write.fail(&error);
        }
    }
}

/// The arguments of a call by name, as parameters numbered from `first` on.
fn named(arguments: &[(&str, &dyn Param)], first: usize) -> String {
    let named = arguments.iter().zip(first..).map(|((name, _), number)| format!("{name} => ${number}"));
    named.collect::<Vec<_>>().join(", ")
}

/// Fails the writes that an outage kept from being sent, and returns their error.
fn fail_unsent(groups: Vec<Vec<Write>>, cause: Cause) -> Error {
    let error = Error::Failed(cause);
    for write in groups.into_iter().flatten() {
        write.fail(&error);
    }
    error
}

fn outcome_in(row: &Row) -> Result<Appended, Error> {
    match row.try_get("outcome")? {
        "committed" => {
            Ok(Appended::Committed { seq: columns::unsigned(row, "ended")?, has_webhooks: row.try_get("hooked")? })
        }
        "repeated" => Ok(Appended::Duplicate(columns::text(row, "first")?)),
        "crowded" => Err(Error::TooManyWebhooks),
        _ => Ok(Appended::Conflict),
    }
}
