//! What a hub's agents and operators see of retention. It goes by the real clock.

use std::time::Duration;

use a2ax_hub::{Hub, Roster};
use a2ax_proto::{ListTasks, TaskState, approval::Verdict};

use crate::rig::*;

#[tokio::test]
async fn an_open_approval_expires_in_the_audit_and_its_agent_is_told() {
    let agent = mock();
    let roster = Roster::new(access()).agent("agent", upstream(&agent));
    let builder = Hub::builder(roster).server(|server| server.public_url(URL).retention(Duration::from_millis(50)));
    let rig = Rig { hub: builder.start().await.unwrap() };
    let paused = rig.send("ana", "ask").await;

    until(async || rig.client("ana").get_task(&*paused.id).await.is_err()).await;
    assert_eq!(rig.verdicts().await, [by(Verdict::Expired, "")]);
    let at_agent = async || agent.client().list_tasks(ListTasks::default()).await.unwrap().tasks[0].status.state;
    until(async || at_agent().await == TaskState::Canceled).await;
}
