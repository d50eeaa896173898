//! A fleet: its settings, its agents, sending, and the approvals.

use std::pin::pin;

use a2ax_client::Outcome;
use a2ax_fleet::{
    Approval, AuditEntry, Cache, Decision, FleetBuilder, Sent, SentFilter, TaskHandle, cache::Limits, x402::Challenge,
};
use a2ax_proto::{Message, SendMessage, TaskState, Timestamp};
use futures_util::{StreamExt, TryStreamExt, future::select};
use send_wrapper::SendWrapper;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use wasm_bindgen::prelude::*;

use crate::{
    call::{Call, Stream, json, parse},
    client::Client,
    decision,
    failure::{ChallengeView, Failure},
    fleet_cache::cached_task,
    handle::Handle,
    host::{self, AgentHost, FleetHost},
    reading::Reading,
    settings::{Count, Millis, WatchSettings, client_builder, send_message, set},
    storage::StoredLedger,
    topics,
    view::{self, ApprovalView, wire},
};

#[wasm_bindgen]
pub struct Fleet {
    pub(crate) fleet: a2ax_fleet::Fleet,
    /// Set by `close`. The garbage collector may drop this object while tasks are still followed.
    is_closed: watch::Sender<bool>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
struct Settings {
    has: HostFunctions,
    watching: WatchSettings,
    cache: CacheSettings,
    approvals_expire_ms: Option<Millis>,
    max_streams: Option<Count>,
    wire_log: bool,
    revalidate_every_ms: Option<Millis>,
}

/// Which of the host's functions the user gave.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct HostFunctions {
    policy: bool,
    on_audit: bool,
    pay: bool,
    storage: bool,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
struct CacheSettings {
    max_bytes: Option<Count>,
    stale_after_ms: Option<Millis>,
    keep_unused_ms: Option<Millis>,
}

#[derive(Serialize)]
struct DirectReply<'a> {
    message: &'a Message,
    reading: Reading<'a>,
    view: wire::Message,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TaskRef {
    agent: String,
    task_id: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SentTask {
    agent: String,
    task_id: String,
    context_id: String,
    state: TaskState,
    preview: String,
    sent_at: Timestamp,
}

impl Settings {
    fn into_builder(self, host: FleetHost) -> Result<FleetBuilder, Failure> {
        let mut limits = Limits::default();
        limits.max_bytes = self.cache.max_bytes.map_or(limits.max_bytes, |Count(bytes)| bytes);
        set(&mut limits.stale_after, self.cache.stale_after_ms);
        set(&mut limits.keep_unused, self.cache.keep_unused_ms);

        let mut builder = a2ax_fleet::Fleet::builder().cache(Cache::new(limits));
        builder = builder.watching(|options| self.watching.apply_to(options));
        if let Some(Millis(after)) = self.approvals_expire_ms {
            builder = builder.approvals_expire(after);
        }
        if let Some(Count(streams)) = self.max_streams {
            builder = builder.max_streams(streams);
        }
        if let Some(Millis(interval)) = self.revalidate_every_ms {
            if interval.as_millis() == 0 {
                return Err(Failure::setting("revalidateEveryMs must be at least 1; leave it out to turn it off"));
            }
            builder = builder.revalidate_every(interval);
        }
        if self.wire_log {
            builder = builder.wire_log();
        }
        Ok(self.has.added_to(builder, SendWrapper::new(host)))
    }
}

impl HostFunctions {
    fn added_to(self, mut builder: FleetBuilder, host: SendWrapper<FleetHost>) -> FleetBuilder {
        if self.storage {
            builder = builder.ledger(StoredLedger::new(FleetHost::clone(&host)));
        }
        if self.policy {
            let host = host.clone();
            builder = builder.policy(move |approval: Approval| {
                let decided = host::text(host.decide(&json(&ApprovalView::from(approval))));
                SendWrapper::new(async move {
                    let text = decided.await.ok().flatten().unwrap_or_default();
                    decision::read(&text).unwrap_or(Decision::Ask)
                })
            });
        }
        if self.pay {
            let host = host.clone();
            builder = builder.payments(move |challenge: Challenge| {
                SendWrapper::new(host::text(host.pay(&json(&ChallengeView::from(challenge)))))
            });
        }
        if self.on_audit {
            builder =
                builder.on_audit(move |entry: &AuditEntry| host.audit(&json(&wire::AuditEntry::from(entry.clone()))));
        }
        builder
    }
}

#[wasm_bindgen]
impl Fleet {
    #[wasm_bindgen(constructor)]
    pub fn new(settings: &str, host: FleetHost) -> Result<Self, Failure> {
        let builder = parse::<Settings>("the fleet's options", settings)?.into_builder(host)?;
        Ok(Self { fleet: builder.build()?, is_closed: watch::Sender::default() })
    }

    /// Lets go of the tasks that are followed without a handle.
    pub fn close(&self) {
        self.is_closed.send_replace(true);
    }

    pub fn add(&self, name: &str, settings: &str, host: AgentHost) -> Result<(), Failure> {
        Ok(self.fleet.add(name, client_builder(settings, host)?)?)
    }

    pub fn remove(&self, name: &str) {
        self.fleet.remove(name);
    }

    pub fn agents(&self) -> String {
        json(&self.fleet.agents())
    }

    pub fn client(&self, agent: &str) -> Result<Client, Failure> {
        Ok(Client(self.fleet.client(agent)?))
    }

    pub fn card(&self, agent: String, refresh: bool) -> Call {
        let fleet = self.fleet.clone();
        Call::new(async move {
            let card = if refresh { fleet.refresh_card(&agent).await? } else { fleet.card(&agent).await? };
            Ok(json(&*card).into())
        })
    }

    pub fn status(&self, agent: &str) -> Result<String, Failure> {
        Ok(json(&self.fleet.status(agent)?))
    }

    pub fn statuses(&self, agent: &str) -> Result<Stream, Failure> {
        Ok(Stream::of(self.fleet.subscribe_status(agent)?))
    }

    pub fn send(&self, agent: String, send: &str) -> Result<Call, Failure> {
        Ok(Call::new(deliver(self.fleet.clone(), agent, send_message(send)?, self.is_closed.subscribe())))
    }

    pub fn retry(&self, agent: String, task_id: String) -> Call {
        let fleet = self.fleet.clone();
        let closed = self.is_closed.subscribe();
        Call::new(async move {
            let task = fleet.task(&agent, &task_id).await?.outline().task;
            let message = task.retry_message().map_err(|why| Failure::setting(why.to_string()))?;
            deliver(fleet, agent, message.into(), closed).await
        })
    }

    pub fn task(&self, agent: String, task_id: String) -> Call {
        let fleet = self.fleet.clone();
        Call::new(async move { Ok(Handle::new(fleet.task(&agent, &task_id).await?).into()) })
    }

    pub fn tasks(&self) -> Call {
        let fleet = self.fleet.clone();
        Call::json(async move {
            let tasks = sent_tasks(&fleet).await?.into_iter().map(|task| SentTask {
                agent: task.agent,
                task_id: task.id,
                context_id: task.context_id,
                state: task.state,
                preview: task.preview,
                sent_at: task.sent_at,
            });
            Ok(Vec::from_iter(tasks))
        })
    }

    pub fn recover(&self) -> Call {
        let fleet = self.fleet.clone();
        Call::json(async move {
            let recovered = fleet.recover().await?.into_iter();
            Ok(Vec::from_iter(recovered.map(|(agent, task_id)| TaskRef { agent, task_id })))
        })
    }

    pub fn revalidate(&self) -> Call {
        let fleet = self.fleet.clone();
        Call::json(async move {
            fleet.revalidate().await;
            Ok(())
        })
    }

    pub fn approvals(&self) -> Call {
        let approvals = self.fleet.approvals();
        Call::json(async move { Ok(views(approvals.list().await?)) })
    }

    #[wasm_bindgen(js_name = approvalLists)]
    pub fn approval_lists(&self) -> Stream {
        Stream::of_results(self.fleet.approvals().subscribe().map_ok(views))
    }

    pub fn prompts(&self) -> Stream {
        Stream::of_results(self.fleet.approvals().prompts().map_ok(ApprovalView::from))
    }

    /// Gives the task's state afterwards.
    pub fn decide(&self, id: String, by: String, decision: &str) -> Result<Call, Failure> {
        let decision = decision::read(decision)?;
        let fleet = self.fleet.clone();
        Ok(Call::json(async move {
            let approval = fleet.ledger().approval(&id).await?;
            match decision {
                Decision::Pay => fleet.approvals().pay(&id, &by).await?,
                Decision::Deny(reason) => fleet.approvals().deny(&id, &by, &reason).await?,
                decision => return Ok(fleet.approvals().decide(&id, &by, decision).await?.state()),
            }
            let task = approval.and_then(|approval| cached_task(&fleet, &approval.agent, &approval.task_id?));
            Ok(task.map(|task| task.status.state).unwrap_or_default())
        }))
    }

    pub fn audit(&self, before: Option<f64>, limit: f64) -> Call {
        let approvals = self.fleet.approvals();
        Call::json(async move {
            let entries = approvals.audit(before.map(|before| before as u64), limit as usize).await?;
            Ok(Vec::from_iter(entries.into_iter().map(wire::AuditEntry::from)))
        })
    }

    pub fn timeline(&self) -> String {
        json(&Vec::from_iter(self.fleet.timeline().entries().iter().map(|entry| &**entry)))
    }

    #[wasm_bindgen(js_name = timelineEntries)]
    pub fn timeline_entries(&self) -> Stream {
        Stream::new(self.fleet.timeline().subscribe().map(|entry| Ok(json(&*entry))).boxed_local())
    }

    pub fn topic(&self, topic: &str) -> Result<Stream, Failure> {
        Ok(Stream::new(topics::entries(self.fleet.clone(), parse("the topic", topic)?).map(Ok).boxed_local()))
    }
}

fn views(approvals: Vec<Approval>) -> Vec<ApprovalView> {
    approvals.into_iter().map(Into::into).collect()
}

/// The ledger's tasks, newest first. It lags behind the cache for a task that runs, so the cache gives that one's state.
pub async fn sent_tasks(fleet: &a2ax_fleet::Fleet) -> Result<Vec<a2ax_fleet::SentTask>, Failure> {
    let mut tasks = fleet.ledger().sent(SentFilter::default()).await?;
    // A direct reply is noted without an id.
    tasks.retain(|task| !task.id.is_empty());
    for task in tasks.iter_mut().filter(|task| !task.state.is_terminal()) {
        if let Some(cached) = cached_task(fleet, &task.agent, &task.id) {
            task.state = cached.status.state;
        }
    }
    Ok(tasks)
}

/// Gives a [`Handle`], or a direct reply as JSON.
async fn deliver(
    fleet: a2ax_fleet::Fleet,
    agent: String,
    send: SendMessage,
    closed: watch::Receiver<bool>,
) -> Result<JsValue, Failure> {
    match fleet.send(&agent, send).await? {
        Sent::Task(task) => {
            wasm_bindgen_futures::spawn_local(follow(task.clone(), closed));
            Ok(Handle::new(task).into())
        }
        Sent::Message(message) => {
            let outcome = Outcome::Message(Message::clone(&message));
            let view = view::message(&message, 0);
            Ok(json(&DirectReply { message: &message, reading: Reading::of(&outcome), view }).into())
        }
    }
}

/// Holds a task until it ends or asks. Otherwise the garbage collector would decide whether its question is ever seen.
async fn follow(task: TaskHandle, mut closed: watch::Receiver<bool>) {
    let mut changes = task.changes();
    let settled = async {
        while let Some(Ok(())) = changes.next().await {
            if task.state().is_terminal() || task.approval().is_some() {
                return;
            }
        }
    };
    let closing = async {
        if closed.wait_for(|is_closed| *is_closed).await.is_err() {
            std::future::pending::<()>().await;
        }
    };
    select(pin!(settled), pin!(closing)).await;
}
