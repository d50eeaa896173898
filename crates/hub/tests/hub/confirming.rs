//! The checkpoint that names the agent's task shares its commit with that task's first events.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use a2ax_client::{Error, Interceptor, Next};
use a2ax_proto::{Context, Reply, Request, StatusUpdate, TaskState};
use a2ax_server::{Outcome, Run};
use a2ax_store::{Append, Entry, Expect, Lease, Store, TaskKey};
use futures_util::future::BoxFuture;
use tokio::time::sleep;

use crate::rig::*;

async fn key_of(rig: &Rig, id: &str) -> TaskKey {
    rig.hub.store().find("agent".into(), id.into()).await.unwrap().unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_forwarded_task_takes_three_commits_until_it_waits_or_ends() {
    for text in ["hello", "slow 600"] {
        let agent = mock();
        let rig = Rig::of(upstream(&agent)).await;
        let id = rig.client("ana").start(text).await.unwrap().task().unwrap().id.clone();
        sleep(Duration::from_secs(1)).await;

        // The store in memory gives a batch for each commit.
        let key = key_of(&rig, &id).await;
        let mut ends = vec![0];
        while let Some(batch) = rig.hub.store().read(&key, ends[ends.len() - 1]).await.unwrap() {
            ends.push(batch.end());
        }
        assert_eq!(ends.len() - 1, 3, "{text}: {ends:?}");
    }
}

/// Cancels the hub's task in its store just as the agent's reply comes, before the run can learn of that.
struct CancelsAtTheReply(Arc<OnceLock<(Arc<dyn Store>, TaskKey)>>);

impl Interceptor for CancelsAtTheReply {
    fn intercept<'a>(
        &'a self,
        context: Context,
        request: Request,
        next: &'a Next,
    ) -> BoxFuture<'a, Result<Reply<Error>, Error>> {
        Box::pin(async move {
            let is_send = request.message().is_some();
            let reply = next.call(context, request).await;
            if is_send {
                let (store, key) = self.0.get().unwrap();
                let status = TaskState::Canceled.into();
                let canceled =
                    Entry::Status(StatusUpdate { task_id: key.id.to_string(), status, ..Default::default() });
                store.append(Append::new(key.clone(), Expect::Unfinished, [canceled], Lease::Release)).await.unwrap();
            }
            reply
        })
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancel_that_comes_before_the_checkpoint_still_reaches_the_agent() {
    // By the time that it names its task, the hub has given its caller one.
    let agent = plain(Behaves(async |run: Run| {
        sleep(Duration::from_secs(60)).await;
        run.accept();
        run.stopped().await;
        Ok(Outcome::done())
    }));
    let task = Arc::new(OnceLock::new());
    let rig = Rig::of(through(agent.client_builder().interceptor(CancelsAtTheReply(task.clone())))).await;
    let id = rig.client("ana").start("go").await.unwrap().task().unwrap().id.clone();
    task.set((rig.hub.store().clone(), key_of(&rig, &id).await)).ok();

    until(async || agent.tasks().await.unwrap().iter().any(|theirs| theirs.status.state == TaskState::Canceled)).await;
}
