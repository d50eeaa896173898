//! For how long a message may be sent again to an agent that ignores repeats.

use std::time::Duration;

use a2ax_proto::{AgentCard, DEDUPE_EXTENSION};

/// For a card that declares deduplication, and does not say for how long.
const ASSUMED_WINDOW: Duration = Duration::from_secs(20 * 60);

/// How long after a message the agent is sure to take another with its id for a repeat, if its card says that it does.
/// That is half of its window, which leaves time for the repeat to arrive.
pub fn resend_window(card: &AgentCard) -> Option<Duration> {
    let declared = card.capabilities.extensions.iter().find(|extension| extension.uri == DEDUPE_EXTENSION)?;
    Some(declared.params.parse("windowSeconds").map_or(ASSUMED_WINDOW, Duration::from_secs) / 2)
}
