//! What this process has seen of its connection to an agent. It holds no message and no secret.

use std::sync::Arc;

use a2ax_client::{
    ClientBuilder, Error, Notice,
    health::{AgentState, AgentStatus},
    net::Phase,
    timeline::{Kind, Timeline},
};
use a2ax_proto::Timestamp;
use parking_lot::Mutex;

use super::refusal::for_log;

const ENTRIES_KEPT: usize = 500;

#[derive(Debug)]
pub(crate) struct Tap {
    pub timeline: Timeline,
    pub status: Mutex<AgentStatus>,
    agent: String,
}

impl Tap {
    pub fn new(agent: &str) -> Arc<Self> {
        let status = Mutex::new(AgentStatus::idle());
        Arc::new(Self { timeline: Timeline::new(ENTRIES_KEPT), status, agent: agent.to_owned() })
    }

    pub fn attach(self: &Arc<Self>, client: ClientBuilder) -> ClientBuilder {
        let (wire, notices) = (self.clone(), self.clone());
        client.on_notice(move |notice| notices.notice(notice)).on_wire(move |exchange, phase| {
            // The card is read over and over, which would crowd out all else. The status tells of that.
            let is_card = exchange.method == "GetAgentCard";
            if !is_card || wire.status.lock().state == AgentState::Idle {
                wire.timeline.record_wire(&wire.agent, exchange, phase);
            }
            if matches!(phase, Phase::Answered { status: 200..300, .. }) && !is_card {
                wire.set(AgentState::Ready, 0, None, None);
            }
        })
    }

    pub fn card_read<T>(&self, result: &Result<T, Error>) {
        match result {
            Ok(_) => self.set(AgentState::Ready, 0, None, None),
            Err(error) => self.set(AgentState::Closed, 0, None, Some(for_log(error))),
        }
    }

    fn notice(&self, notice: &Notice) {
        let (task, change) = match notice {
            // An agent that is down stays so while it is tried again.
            Notice::Retrying { .. } if self.status.lock().state == AgentState::Closed => return,
            Notice::Retrying { attempt, delay, error } => {
                let due = Timestamp::now().checked_add(*delay).ok();
                return self.set(AgentState::Degraded, *attempt, due, Some(for_log(error)));
            }
            Notice::StreamDropped { task_id } => (task_id, "drop"),
            Notice::Resubscribed { task_id } => (task_id, "resubscribe"),
            Notice::Polling { task_id } => (task_id, "fallback"),
            _ => return,
        };
        self.timeline.record(&self.agent, Some(task), Kind::Stream { change });
        if matches!(notice, Notice::StreamDropped { .. }) {
            self.set(AgentState::Degraded, 0, None, Some("a stream ended early".into()));
        }
    }

    fn set(&self, state: AgentState, attempt: u32, retry_at: Option<Timestamp>, last_error: Option<String>) {
        let mut status = self.status.lock();
        if status.state != state {
            status.since = Timestamp::now();
            self.timeline.record(&self.agent, None, Kind::Status { state });
        }
        *status = AgentStatus { state, since: status.since, attempt, retry_at, last_error };
    }
}
