//! The faults of particular agents that a single call works around. Each file names the peer and version that has them.
//!
//! Those that show only over the life of a task are in `watch::quirks`.

pub(crate) mod agno;
mod double_base64;
mod langgraph;
pub(super) mod one_text;
pub(super) mod voltagent;
