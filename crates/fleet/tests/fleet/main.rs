//! The application layer against the real server, in process.
#![allow(clippy::unwrap_used)]

mod aftermath;
mod approvals;
mod cache;
mod decisions;
mod dropped_sends;
mod fleet;
mod handles;
mod journal;
mod orchestration;
mod paid_tasks;
mod payments;
mod pruning;
mod restarts;
mod saved_ledger;
mod tool;
mod webhook;

use std::time::Duration;

use a2ax_fleet::{Approval, Fleet, FleetBuilder, TaskHandle};
use a2ax_proto::Operation;
use a2ax_testkit::{Harness, Script};
use futures_util::StreamExt;

fn builder(agent: &Harness) -> FleetBuilder {
    Fleet::builder().client("a", agent.client_builder())
}

fn fleet(agent: &Harness) -> Fleet {
    builder(agent).build().unwrap()
}

/// Asks whether it may deploy to `prod`, and answers `declined` or with the call that it ran.
fn deployer() -> Script {
    Script::new().confirm_editable("deploy", serde_json::json!({"to": "prod"}).into())
}

const DEPLOYED: &str = r#"ran deploy with {"to":"prod"}"#;

async fn start(fleet: &Fleet) -> TaskHandle {
    fleet.send("a", "go").await.unwrap().task().unwrap()
}

/// The oldest open prompt, once there is one.
async fn prompt(fleet: &Fleet) -> Approval {
    fleet.approvals().prompts().next().await.unwrap().unwrap()
}

/// The audit, oldest first, as `OUTCOME by WHO: DETAIL`.
async fn audit(fleet: &Fleet) -> Vec<String> {
    let entries = fleet.approvals().audit(None, 1000).await.unwrap().into_iter().rev();
    entries
        .map(|entry| {
            format!("{} by {}: {}", entry.outcome, entry.by.as_deref().unwrap_or("-"), entry.detail.unwrap_or_default())
        })
        .collect()
}

fn calls(agent: &Harness, operation: Operation) -> usize {
    agent.calls().iter().filter(|call| call.request.operation() == operation).count()
}

/// On a paused clock this ends only once everything else has run out of things to do.
async fn pass(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}
