//! Feeds an upstream's health and timeline from its client's traffic. They hold no message and no secret.

use a2ax_client::{
    ClientBuilder, Notice,
    health::{AgentHealth, AgentState},
    net::{Exchange, Phase},
    timeline::Timeline,
};

use super::refusal::for_log;

const ENTRIES_KEPT: usize = 500;

pub(super) fn new_timeline() -> Timeline {
    Timeline::new(ENTRIES_KEPT)
}

/// The health of one address. An upstream's addresses share their `timeline`.
pub(super) fn new_health(agent: &str, timeline: &Timeline) -> AgentHealth {
    AgentHealth::new(agent, timeline.clone()).describing_errors(for_log)
}

/// Makes the client report its requests, retries and dropped streams to `health`.
pub(super) fn attach(health: &AgentHealth, client: ClientBuilder) -> ClientBuilder {
    let for_notices = health.clone();
    let for_requests = health.clone();
    client
        .on_notice(move |notice| {
            // The hub never stops trying an upstream that is down, which would make its state flap.
            let is_still_down = matches!(notice, Notice::Retrying { .. }) && for_notices.state() == AgentState::Closed;
            if !is_still_down {
                for_notices.notice(notice);
            }
        })
        .on_wire(move |exchange, phase| record(&for_requests, exchange, phase))
}

fn record(health: &AgentHealth, exchange: &Exchange, phase: Phase) {
    // The card is read over and over, which would crowd all else out of the timeline. So only the first read is shown.
    let is_card = exchange.method == "GetAgentCard";
    if !is_card || health.state() == AgentState::Idle {
        health.timeline().record_wire(health.name(), exchange, phase);
    }
    if !is_card && matches!(phase, Phase::Answered { status: 200..300, .. }) {
        health.answered();
    }
}
