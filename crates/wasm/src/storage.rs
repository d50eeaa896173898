//! A ledger that the host keeps as one text, which several tabs or processes may share.
//!
//! Each step loads the text, works on it as a [`MemoryLedger`], and stores it by compare-and-set. The steps that
//! arrive meanwhile are done together in the next round (group commit).

use std::any::Any;

use a2ax_fleet::{
    Approval, AuditEntry, Ledger, MemoryLedger, SentFilter, SentTask,
    ledger::{LedgerError, LedgerFuture, SavedLedger, Swap},
};
use a2ax_proto::TaskState;
use futures_util::FutureExt;
use tokio::sync::{mpsc, oneshot};

use crate::{
    call::json,
    host::{self, FleetHost},
};

/// How many finished tasks, closed approvals and audit entries are stored, each.
const KEPT: usize = 500;
/// A storage whose compare-and-set never succeeds must not be asked for ever.
const MAX_CONFLICTS: usize = 100;

type Output = Box<dyn Any + Send>;

struct Step {
    /// It may be repeated after a conflict.
    work: Box<dyn Fn(&MemoryLedger) -> Output + Send>,
    access: Access,
    done: oneshot::Sender<Result<Output, String>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    Read,
    Write,
}

pub struct StoredLedger(mpsc::UnboundedSender<Step>);

/// The one writer of the storage in this fleet.
struct Committer {
    host: FleetHost,
    /// The text as it was last seen, and the ledger that it holds.
    known: Option<(Option<String>, MemoryLedger)>,
}

impl StoredLedger {
    pub fn new(host: FleetHost) -> Self {
        let (steps, queue) = mpsc::unbounded_channel();
        wasm_bindgen_futures::spawn_local(Committer { host, known: None }.run(queue));
        Self(steps)
    }

    fn step<T: Send + 'static>(
        &self,
        access: Access,
        work: impl Fn(&MemoryLedger) -> Option<Result<T, LedgerError>> + Send + 'static,
    ) -> LedgerFuture<'_, T> {
        let work = Box::new(move |ledger: &MemoryLedger| Box::new(work(ledger)) as Output);
        Box::pin(async move {
            let output = self.queue(access, work).await?;
            let result = output.downcast::<Option<Result<T, LedgerError>>>().ok().and_then(|result| *result);
            result.unwrap_or_else(|| Err(failure("a ledger in memory did not answer at once".into())))
        })
    }

    async fn queue(
        &self,
        access: Access,
        work: Box<dyn Fn(&MemoryLedger) -> Output + Send>,
    ) -> Result<Output, LedgerError> {
        let (done, output) = oneshot::channel();
        // If the committer is gone, the step is dropped, and that ends the wait.
        let _ = self.0.send(Step { work, access, done });
        output.await.map_err(LedgerError::failed)?.map_err(failure)
    }
}

fn failure(why: String) -> LedgerError {
    LedgerError::failed(std::io::Error::other(why))
}

impl Committer {
    async fn run(mut self, mut queue: mpsc::UnboundedReceiver<Step>) {
        let mut steps = Vec::new();
        while queue.recv_many(&mut steps, usize::MAX).await > 0 {
            let outputs: Vec<_> = match self.commit(&steps).await {
                Ok(outputs) => outputs.into_iter().map(Ok).collect(),
                Err(why) => steps.iter().map(|_| Err(why.clone())).collect(),
            };
            for (step, output) in steps.drain(..).zip(outputs) {
                let _ = step.done.send(output);
            }
        }
    }

    async fn commit(&mut self, steps: &[Step]) -> Result<Vec<Output>, String> {
        for _ in 0..MAX_CONFLICTS {
            let mut stored = host::text(self.host.load()).await?;
            let ledger = match self.known.take() {
                Some((text, ledger)) if text == stored => ledger,
                _ => read(stored.as_deref())?,
            };
            let outputs = steps.iter().map(|step| (step.work)(&ledger)).collect();
            if steps.iter().any(|step| step.access == Access::Write) {
                let next = json(&ledger.dehydrate(KEPT));
                let is_stored = stored.as_ref() == Some(&next)
                    || host::settled(self.host.swap(stored.as_deref(), &next)).await?.is_truthy();
                if !is_stored {
                    continue;
                }
                stored = Some(next);
            }
            self.known = Some((stored, ledger));
            return Ok(outputs);
        }
        Err(format!("the storage's swap gave false {MAX_CONFLICTS} times in a row"))
    }
}

/// A text that cannot be read is left as it is, since it may be a newer version's.
fn read(stored: Option<&str>) -> Result<MemoryLedger, String> {
    let Some(text) = stored.filter(|text| !text.trim().is_empty()) else { return Ok(MemoryLedger::default()) };
    let saved: SavedLedger = serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|why| {
        format!("the storage holds something other than a fleet's ledger ({why}); clear it or use another")
    })?;
    Ok(saved.into())
}

impl Ledger for StoredLedger {
    fn record(&self, entry: AuditEntry) -> LedgerFuture<'_, ()> {
        self.step(Access::Write, move |ledger| ledger.record(entry.clone()).now_or_never())
    }

    fn audit(&self, before: Option<u64>, limit: usize) -> LedgerFuture<'_, Vec<AuditEntry>> {
        self.step(Access::Read, move |ledger| ledger.audit(before, limit).now_or_never())
    }

    fn remember(&self, task: SentTask) -> LedgerFuture<'_, ()> {
        self.step(Access::Write, move |ledger| ledger.remember(task.clone()).now_or_never())
    }

    fn update<'a>(&'a self, agent: &'a str, task_id: &'a str, state: TaskState) -> LedgerFuture<'a, ()> {
        let (agent, task_id) = (agent.to_owned(), task_id.to_owned());
        self.step(Access::Write, move |ledger| ledger.update(&agent, &task_id, state).now_or_never())
    }

    fn forget<'a>(&'a self, agent: &'a str, task_id: &'a str) -> LedgerFuture<'a, ()> {
        let (agent, task_id) = (agent.to_owned(), task_id.to_owned());
        self.step(Access::Write, move |ledger| ledger.forget(&agent, &task_id).now_or_never())
    }

    fn sent(&self, filter: SentFilter) -> LedgerFuture<'_, Vec<SentTask>> {
        self.step(Access::Read, move |ledger| ledger.sent(filter.clone()).now_or_never())
    }

    fn approval_of<'a>(&'a self, agent: &'a str, task_id: &'a str) -> LedgerFuture<'a, Option<Approval>> {
        let (agent, task_id) = (agent.to_owned(), task_id.to_owned());
        self.step(Access::Read, move |ledger| ledger.approval_of(&agent, &task_id).now_or_never())
    }

    fn approval<'a>(&'a self, id: &'a str) -> LedgerFuture<'a, Option<Approval>> {
        let id = id.to_owned();
        self.step(Access::Read, move |ledger| ledger.approval(&id).now_or_never())
    }

    fn open_approvals(&self) -> LedgerFuture<'_, Vec<Approval>> {
        self.step(Access::Read, |ledger| ledger.open_approvals().now_or_never())
    }

    fn swap(&self, swap: Swap) -> LedgerFuture<'_, bool> {
        self.step(Access::Write, move |ledger| ledger.swap(swap.clone()).now_or_never())
    }

    fn locator<'a>(&'a self, agent: &'a str, key: &'a str) -> LedgerFuture<'a, Option<String>> {
        let (agent, key) = (agent.to_owned(), key.to_owned());
        self.step(Access::Read, move |ledger| ledger.locator(&agent, &key).now_or_never())
    }

    fn keep_locator<'a>(&'a self, agent: &'a str, keys: &'a [String], json: &'a str) -> LedgerFuture<'a, ()> {
        let (agent, keys, json) = (agent.to_owned(), keys.to_vec(), json.to_owned());
        self.step(Access::Write, move |ledger| ledger.keep_locator(&agent, &keys, &json).now_or_never())
    }
}
